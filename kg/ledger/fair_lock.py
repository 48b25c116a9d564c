"""A lock that threads get in the order in which they asked for it."""

import threading
from collections import deque


class FairLock:
    """A reentrant lock that is handed to the thread that has waited longest.

    With `threading.RLock`, a long write that releases it between batches takes it straight back.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition(threading.Lock())
        self._queue: deque[int] = deque()
        """The holder's thread, and then those that wait."""
        self._holder: int | None = None
        self._depth = 0

    @property
    def is_mine(self) -> bool:
        return self._holder == threading.get_ident()

    @property
    def waiting(self) -> int:
        return max(len(self._queue) - 1, 0)

    def acquire(self, *, timeout: float = -1) -> bool:
        thread = threading.get_ident()
        if self._holder == thread:
            self._depth += 1
            return True
        with self._changed:
            try:
                self._queue.append(thread)
                seconds = timeout if timeout >= 0 else None
                if self._changed.wait_for(lambda: self._queue[0] == thread, seconds):
                    self._holder, self._depth = thread, 1
            finally:
                if self._holder != thread:  # It ran out of time, or was interrupted.
                    self._queue.remove(thread)
                    self._changed.notify_all()
        return self._holder == thread

    def release(self) -> None:
        if not self.is_mine:
            raise RuntimeError("This thread does not hold the lock.")
        self._depth -= 1
        if not self._depth:
            with self._changed:
                self._holder = None
                self._queue.popleft()
                self._changed.notify_all()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()
