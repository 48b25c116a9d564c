"""How far the acknowledged writes reach."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class HighWaterMark:
    """A read has to see every change up to `sequence`. Later ones are still on their way."""

    def __init__(self, sequence: int) -> None:
        self.sequence = sequence
        self._lock = threading.Lock()
        self._watchers: list[Callable[[], object]] = []

    def advance(self, sequence: int) -> None:
        with self._lock:
            if sequence > self.sequence:
                self.sequence = sequence
                for notify in self._watchers:
                    notify()

    @contextmanager
    def watched(self, notify: Callable[[], object]) -> Iterator[None]:
        """`notify` is called by the writing thread, so it has to be quick."""
        with self._lock:
            self._watchers.append(notify)
        try:
            yield
        finally:
            with self._lock:
                self._watchers.remove(notify)
