"""The write lock among all nodes, and a cache of what its holder reads.

The lock is on the one row of the table `turn`, and has a connection of its own. It only forms a
queue: if it is lost, the chain of commits still lets just one writer through.
"""

import threading
from collections.abc import Callable, Collection, Sequence
from typing import Any

from kg.ledger.fair_lock import FairLock
from kg.ledger.postgres.connection import READ_COMMITTED, Connection, waiting_at_most
from kg.ledger.postgres.pool import ConnectionPool
from kg.ledger.postgres.sql import ParsedSql, SqlStatement, statement
from kg.model.limits import MEBIBYTE

BEGIN = READ_COMMITTED
"""Reads after the lock is taken have to see the commits of its earlier holders."""
LOCK = statement("SELECT only_row FROM turn FOR UPDATE")


class SharedWriteLock:
    """`queue` runs the statements that take the lock, or gives `None` if they ran out of time."""

    def __init__(
        self, pool: ConnectionPool, queue: Callable[[list[SqlStatement]], Connection | None]
    ) -> None:
        self._pool, self._queue = pool, queue
        self._among_threads = FairLock()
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
                self._pool.roll_back_unawaited(connection)
        finally:
            self._among_threads.release()

    def __enter__(self) -> bool:
        return self.acquire()

    def __exit__(self, *exception: object) -> None:
        self.release()


_MOST_BYTES = 8 * MEBIBYTE
"""The cache is emptied once this much has been added to it."""
_BYTES_OF_A_ROW = 500
_MOST_ROWS = 20


class ReadCache:
    """No one else writes while the lock is held, so an answer stays right until the holder writes.

    An answer may be about one subject, and then outlasts writes that are about others.
    """

    def __init__(self) -> None:
        self._answers: dict[ParsedSql, dict[str | None, dict[Sequence[object], list[Any]]]] = {}
        self._bytes = 0

    def recall(
        self, sql: ParsedSql, parameters: Sequence[object], subject: str | None = None
    ) -> list[Any] | None:
        found = self._answers.get(sql, {}).get(subject, {}).get(parameters)
        return None if found is None else list(found)

    def keep(
        self,
        sql: ParsedSql,
        parameters: Sequence[object],
        rows: list[Any],
        subject: str | None = None,
    ) -> None:
        if self._bytes >= _MOST_BYTES:
            self.clear()
        if len(rows) <= _MOST_ROWS:
            self._answers.setdefault(sql, {}).setdefault(subject, {})[parameters] = list(rows)
            values = (value for row in (parameters, *rows) for value in row)
            self._bytes += sum(len(value) for value in values if isinstance(value, str | bytes))
            self._bytes += _BYTES_OF_A_ROW * (1 + len(rows))

    def forget(self, table: str, subjects: Collection[str] | None) -> None:
        """Drops what a write to a table may change. Without `subjects`, that is all of its rows."""
        for sql in [sql for sql in self._answers if table in sql.reads]:
            if subjects is not None:
                for subject in (None, *subjects):
                    self._answers[sql].pop(subject, None)
            if subjects is None or not self._answers[sql]:
                del self._answers[sql]

    def clear(self) -> None:
        self._answers, self._bytes = {}, 0
