"""A transaction that retries after a conflict or a lost connection, if no one else has written."""

import itertools
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from kg.ledger.postgres import commits
from kg.ledger.postgres.commits import Commit
from kg.ledger.postgres.connection import (
    COMMIT,
    Connection,
    DatabaseError,
    SilenceError,
    waiting_at_most,
)
from kg.ledger.postgres.pool import LONGEST_SILENCE, ConnectionPool, attempts
from kg.ledger.postgres.sql import SqlStatement, statement
from kg.model.limits import MEBIBYTE

_MOST_UNSENT = MEBIBYTE
_MOST_KEPT = 16 * MEBIBYTE
"""A transaction that has written more is not run again."""
_BYTES_OF_A_STATEMENT = 300
ROWS_AT_A_TIME = 256
LONGEST_COMMIT = 20.0
"""Seconds to wait for a commit's answer. A primary waits for its standby for ever."""
_WRITING = commits.BEGIN, waiting_at_most(LONGEST_SILENCE + 2)
"""With the write lock, only a frozen node or a commit that awaits the standby can be in the way."""
_READING = (statement("BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY"),)
"""Writes are in one order, so any snapshot of them is serializable."""
_NUMBER_TAKEN = ("23502", "23505")


class ConcurrentWriteError(DatabaseError):
    def __init__(self, cause: DatabaseError) -> None:
        cause_text = "" if cause.state in _NUMBER_TAKEN else f"{cause}, and "
        super().__init__(f"{cause_text}another node has written meanwhile", "40000")


class UnknownOutcomeError(DatabaseError):
    """A commit was sent, and the database cannot say whether it stands."""


class Transaction:
    """A write transaction if `base`, the last commit, is given. It begins at its first query.

    All that it has read follows from that commit and its own writes. So while that commit is still
    the last, sending the same writes again is the same as running its code again.
    """

    def __init__(self, pool: ConnectionPool, base: Commit | None = None) -> None:
        self.base = base
        self.is_writing = base is not None
        self.is_over = False
        self._pool = pool
        self._connection: Connection | None = None
        self._has_begun = False
        self._cursors: set[int] = set()
        self._sent: list[SqlStatement] | None = []
        self._unsent: list[SqlStatement] = []
        self._sent_bytes = self._unsent_bytes = 0

    def write(self, statements: Iterable[SqlStatement]) -> None:
        for each in statements:
            self._unsent.append(each)
            sizes = (len(value) for value in each[1] if isinstance(value, bytes))
            self._unsent_bytes += _BYTES_OF_A_STATEMENT + sum(sizes)
            if self._unsent_bytes > _MOST_UNSENT:
                self.execute()

    def execute(self, *statements: SqlStatement) -> list[Any]:
        """Sends the buffered writes, and then these statements."""
        for is_last in attempts():
            try:
                rows = self._send(*statements)
                break
            except DatabaseError as error:
                self._recover(error, is_last=is_last)
        self._sent_bytes += self._unsent_bytes
        if self._sent is not None and self._sent_bytes <= _MOST_KEPT:
            self._sent += self._unsent
        else:
            self._sent = None
        self._unsent, self._unsent_bytes = [], 0
        return rows

    def write_and_read(self, write: SqlStatement) -> list[Any]:
        self._unsent.append(write)
        self._unsent_bytes += _BYTES_OF_A_STATEMENT
        return self.execute()

    def stream(self, query: SqlStatement) -> Iterator[Any]:
        number = next(n for n in itertools.count() if n not in self._cursors)
        sql, parameters = query
        declaring = replace(sql, text=b"DECLARE c%d CURSOR FOR %b" % (number, sql.text))
        fetching = statement(f"FETCH {ROWS_AT_A_TIME} c{number}")
        rows = self.execute((declaring, parameters), fetching)
        self._cursors.add(number)
        yield from rows
        while len(rows) == ROWS_AT_A_TIME:
            yield from (rows := self.execute(fetching))
        self.execute(statement(f"CLOSE c{number}"))
        self._cursors.remove(number)

    def commit(self, topics: set[str]) -> Commit:
        """Returns the last commit. It is `base` if nothing was written."""
        assert self.base is not None
        if not (self._sent_bytes or self._unsent):
            return self.base
        nonce = commits.new_nonce()
        ending = *commits.after(self.base, nonce, topics), COMMIT
        for is_last in attempts():
            connection = self._connection = self._connection or self._pool.take()
            was_open = not connection.is_closed
            try:
                made = Commit(*self._send(*ending, timeout=LONGEST_COMMIT)[0])
            except DatabaseError as error:
                if error.is_loss and was_open:
                    return self._settle(nonce, error)
                self._recover(error, is_last=is_last)
            else:
                self._connection = None
                self._pool.give_back(connection)
                return made
        raise AssertionError

    def end(self) -> None:
        """Undoes what has not been committed."""
        self.is_over = True
        self._drop()

    def _drop(self) -> None:
        connection, self._connection, self._has_begun = self._connection, None, False
        if connection:
            self._pool.roll_back(connection)

    def _send(self, *statements: SqlStatement, timeout: float | None = None) -> list[Any]:
        if self.is_over:
            raise DatabaseError("the transaction has ended", "25000")
        if self.base is None:
            self._connection, [row] = self._pool.begin(*_READING, commits.last())
            self.base, self._has_begun = Commit(*row[:-1]), True
        self._connection = self._connection or self._pool.take()
        beginning = () if self._has_begun else _WRITING
        self._has_begun = True
        return self._connection.execute(*beginning, *self._unsent, *statements, timeout=timeout)

    def _recover(self, error: DatabaseError, *, is_last: bool) -> None:
        """Begins anew, and queues all that was sent to be sent again. Raises if that is unsafe."""
        self._drop()
        is_transient = error.is_conflict or error.is_loss or error.state in _NUMBER_TAKEN
        if self.is_over or self.base is None or not is_transient or isinstance(error, SilenceError):
            self.is_over = True
            raise error
        self.is_over = True
        beginning = _WRITING if self.is_writing else _READING
        self._connection, [row] = self._pool.begin(*beginning, commits.last())
        if Commit(*row[:-1]) != self.base:
            raise ConcurrentWriteError(error)
        if is_last or self._sent is None or self._cursors or error.state in _NUMBER_TAKEN:
            raise error
        self._unsent, self._sent = self._sent + self._unsent, []
        self._unsent_bytes, self._sent_bytes = self._unsent_bytes + self._sent_bytes, 0
        self.is_over, self._has_begun = False, True

    def _settle(self, nonce: str, cause: DatabaseError) -> Commit:
        assert self.base is not None
        self.end()
        try:
            found = commits.settle(self._pool, self.base)
        except DatabaseError as error:
            raise UnknownOutcomeError(str(error)) from error
        if found.nonce != nonce:
            raise cause
        return found
