"""The one kind of background thread: it repeats a step until it is stopped."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from kg.errors import CatagraphError, UnavailableError

_log = logging.getLogger("catagraph.worker")

_RETRY = 1.0
"""Seconds after a failed step, for a worker that has no pause of its own."""
_LONGEST_RETRY = 60.0


class Worker:
    """Calls `step` at once, and again after each `pause`. No error ends it.

    A step that should wait for news calls `idle`, and whoever has news calls `wake`.
    `finish` runs on the same thread, after the last step.
    """

    def __init__(
        self,
        name: str,
        step: Callable[[], object],
        *,
        pause: float = 0,
        finish: Callable[[], object] | None = None,
    ) -> None:
        self._name, self._step, self._pause, self._finish = name, step, pause, finish
        self._stopping, self._woken = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def start(self) -> Self:
        if self._thread.ident is None:
            self._thread.start()
        return self

    def stop(self) -> None:
        """Ends any `sleep` or `idle`. The current step runs to its end."""
        self._stopping.set()
        self._woken.set()

    def close(self, timeout: float | None = None) -> None:
        """Stops the worker, and waits for it. After `timeout` seconds it is left behind."""
        self.stop()
        if self._thread.is_alive():
            self._thread.join(timeout)

    @property
    def is_alive(self) -> bool:
        return self._thread.is_alive()

    @property
    def is_stopping(self) -> bool:
        return self._stopping.is_set()

    def wake(self) -> None:
        self._woken.set()

    def idle(self, timeout: float | None = None) -> None:
        """Waits for `wake`. It returns at once if `wake` was called since the last `idle`."""
        if not self.is_stopping:
            self._woken.wait(timeout)
            self._woken.clear()

    def sleep(self, seconds: float) -> None:
        self._stopping.wait(seconds)

    def _run(self) -> None:
        cause, failures = "", 0
        while not self.is_stopping:
            try:
                self._step()
            except Exception as error:
                self._report(error, cause)
                # An outage ends by itself, so keep looking. After any other error, back off.
                failures = 0 if isinstance(error, UnavailableError) else min(failures + 1, 10)
                cause = str(error)
                self.sleep(min((self._pause or _RETRY) * 2**failures, _LONGEST_RETRY))
            else:
                cause, failures = "", 0
                self.sleep(self._pause)
        if self._finish:
            with suppress(UnavailableError):
                self._finish()

    def _report(self, error: Exception, last_cause: str) -> None:
        message = f"work is held up: {self._name}"
        if not isinstance(error, CatagraphError):
            _log.error(message, exc_info=error)
        elif str(error) != last_cause and not self.is_stopping:
            _log.warning(message, extra={"cause": str(error)})
