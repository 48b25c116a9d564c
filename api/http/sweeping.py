"""Applies the time limits and `expiresAt` while a server runs, and purges after erasures."""

import logging
import threading
import time
from collections.abc import Callable

from kg import CatagraphError, UnavailableError
from kg.runtime.store import Store
from kg.writing.retention import Retention

_log = logging.getLogger("catagraph.retention")

_EVERY = 1.0
"""Seconds. A round that finds nothing due costs a few indexed queries."""
_BETWEEN_BATCHES = 0.02
"""Seconds in which other writes take their turns."""
_AFTER_FAILURE = 60.0
_LOOKING = 0.5
"""Seconds between looks for an erasure."""
_REST = 4
"""A purge builds the graph and the index, so the next waits this many times as long as it took.
It then serves all the erasures that came meanwhile."""


class Sweeper:
    """One node expires for all. Each purges its own folder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._retention = Retention(store, _log.warning)
        self._lease = store.ledger.leases.seek("retention")
        self._next_purge = 0.0
        self._stopping = threading.Event()
        self._threads = [
            threading.Thread(target=self._run, args=(name, *rest), name=name, daemon=True)
            for name, *rest in (
                ("retention", self._round, _EVERY),
                ("purging", self._purge, _LOOKING),
            )
        ]
        for thread in self._threads:
            thread.start()

    def close(self) -> None:
        self._stopping.set()
        for thread in self._threads:
            thread.join()

    def _run(self, name: str, work: Callable[[], None], every: float) -> None:
        pause, cause = every, ""
        while not self._stopping.wait(pause):
            try:
                work()
                pause, cause = every, ""
            except CatagraphError as error:
                if str(error) != cause:
                    _log.warning(f"{name} is held up", extra={"cause": str(error)})
                is_passing = isinstance(error, UnavailableError)
                pause, cause = every if is_passing else _AFTER_FAILURE, str(error)
            except Exception:  # It has to go on, whatever that was.
                _log.exception(f"{name} is held up")
                pause = _AFTER_FAILURE

    def _purge(self) -> None:
        if self._store.is_purging and (start := time.monotonic()) >= self._next_purge:
            try:
                self._store.purge()
            finally:
                end = time.monotonic()
                self._next_purge = end + _REST * (end - start)
            if not self._store.is_purging:
                _log.info("erased text has left the files")

    def _round(self) -> None:
        if self._lease.is_held():
            self._expire()

    def _expire(self) -> None:
        for kind, count in self._retention.batches():
            if count:
                level = logging.WARNING if kind == "deliveries" else logging.DEBUG
                _log.log(level, "expired", extra={"kind": kind, "count": count})
                if self._stopping.wait(_BETWEEN_BATCHES) or not self._lease.is_held():
                    return
        self._store.ledger.sessions.expire()
