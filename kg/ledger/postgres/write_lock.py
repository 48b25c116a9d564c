"""The turn to write, among all nodes: a lock on one row, held by a connection of its own.

The lock only forms a queue. If it is lost, the chain of commits still lets just one writer through.
"""

import threading
from collections.abc import Callable

from kg.ledger.postgres.connection import (
    READ_COMMITTED,
    Connection,
    Statement,
    statement,
    waiting_at_most,
)
from kg.ledger.postgres.pool import Pool

BEGIN = READ_COMMITTED
"""What follows the lock has to see the commits of those who had it before."""
LOCK = statement("SELECT only_row FROM turn FOR UPDATE")


class SharedWriteLock:
    """`queue` runs the statements that take the lock, or gives `None` if they ran out of time."""

    def __init__(self, pool: Pool, queue: Callable[[list[Statement]], Connection | None]) -> None:
        self._pool, self._queue = pool, queue
        self._among_threads = threading.RLock()
        self._connection: Connection | None = None
        self._holder: int | None = None
        self._depth = 0

    @property
    def is_mine(self) -> bool:
        return self._holder == threading.get_ident()

    def acquire(self, *, timeout: float = -1) -> bool:
        if not self._among_threads.acquire(timeout=timeout):
            return False
        if not self._depth:
            waiting = [waiting_at_most(timeout)] if timeout >= 0 else []
            connection = None
            try:
                self._connection = connection = self._queue([BEGIN, *waiting, LOCK])
            finally:
                if connection is None:
                    self._among_threads.release()
            if connection is None:
                return False
        self._holder, self._depth = threading.get_ident(), self._depth + 1
        return True

    def release(self) -> None:
        self._depth -= 1
        try:
            if not self._depth and (connection := self._connection):
                self._holder = self._connection = None
                self._pool.let_go(connection)
        finally:
            self._among_threads.release()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()
