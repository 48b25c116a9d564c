"""PostgreSQL behind the ledger: reads, writes, and following what other nodes commit."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from kg.errors import CatagraphError, UnavailableError, UsageError
from kg.ledger.database import HEAD, LAST_TIME, Database, DivergedError
from kg.ledger.postgres import commits, tables
from kg.ledger.postgres.commits import Commit
from kg.ledger.postgres.connection import ANSWER_TIMEOUT, CURES, Connection, DatabaseError
from kg.ledger.postgres.pool import ConnectionPool
from kg.ledger.postgres.sql import DIALECT, SqlStatement, parsed, statement
from kg.ledger.postgres.transaction import ROWS_AT_A_TIME, Transaction, UnknownOutcomeError
from kg.ledger.postgres.write_lock import ReadCache, SharedWriteLock

_TOO_LONG = "54000"


class _Thread(threading.local):
    transaction: Transaction | None = None
    subjects: set[str] | None = None


class PostgresDatabase(Database):
    dialect = DIALECT
    is_shared = True

    def __init__(self, url: str) -> None:
        self._pool = ConnectionPool(url)
        super().__init__(f"the ledger {self._pool.location}")
        self.write_lock: SharedWriteLock = SharedWriteLock(self._pool, self._queue)
        self._thread, self._cache = _Thread(), ReadCache()
        self._following, self._has_diverged = threading.RLock(), False
        with ExitStack() as stack, self._reporting("Check CATAGRAPH_LEDGER, and the database."):
            stack.callback(self.close)
            self._require_known(tables.prepare(self._pool))
            self._known = Commit(*self._pool.execute(commits.last())[0][:-1])
            """The last commit that this node's caches reflect."""
            self._require_known(self._known.format)
            stack.pop_all()
        self._base = self._known
        """The last commit, for whoever holds the write lock."""
        self.high_water_mark.advance(self._known.sequence)

    def close(self) -> None:
        self._pool.close()

    @contextmanager
    def _reporting(self, cure: str = "Try again.") -> Iterator[None]:
        try:
            yield
        except DatabaseError as error:
            raise self._reported(error, cure) from error

    def _reported(self, error: DatabaseError, cure: str = "Try again.") -> CatagraphError:
        if isinstance(error, UnknownOutcomeError):
            cure = "The outcome is unknown. Look whether the write is there before you repeat it."
        if error.state == _TOO_LONG:
            return UsageError(f"A name is too long for {self.description}: {error}. Shorten it.")
        cure = CURES.get(error.state, cure)
        return UnavailableError(f"Cannot use {self.description}: {error}. {cure}")

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return self.rows_about(None, sql, *parameters)

    def rows_about(self, subject: str | None, sql: str, *parameters: object) -> list[Any]:
        known, transaction = parsed(sql), self._thread.transaction
        if known.writes:
            return self._write((known, parameters))
        is_caching = self._is_caching and DIALECT.clock not in sql
        if is_caching and (found := self._cache.recall(known, parameters, subject)) is not None:
            return found
        try:
            found = (transaction or self._pool).execute((known, parameters))
        except DatabaseError as error:
            raise self._reported(error) from error
        if is_caching:
            self._cache.keep(known, parameters, found, subject)
        return found

    @property
    def _is_caching(self) -> bool:
        """A snapshot may have begun before the lock was taken, so it may not use the cache."""
        transaction = self._thread.transaction
        return self.write_lock.is_mine and (transaction is None or transaction.is_writing)

    def note_about(self, subject: str, sql: str, rows: list[Any]) -> None:
        known, parameters = parsed(sql), (subject,)
        if self._is_caching and self._cache.recall(known, parameters, subject) is None:
            self._cache.keep(known, parameters, rows, subject)

    @contextmanager
    def writing_about(self, subjects: Iterable[str]) -> Iterator[None]:
        self._thread.subjects = set(subjects)
        try:
            yield
        finally:
            self._thread.subjects = None

    def _write(self, write: SqlStatement) -> list[Any]:
        transaction = self._writing(write[0].writes)
        with self._reporting():
            if write[0].has_rows:
                return transaction.write_and_read(write)
            transaction.write([write])
            return []

    def _writing(self, table: str | None) -> Transaction:
        transaction = self._thread.transaction
        assert table and transaction and transaction.is_writing, "a write needs a transaction"
        self._cache.forget(table, self._thread.subjects)
        return transaction

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        known, remaining = parsed(sql), iter(rows)
        if (row := next(remaining, None)) is not None:
            with self._reporting():
                statements = ((known, each) for each in itertools.chain([row], remaining))
                self._writing(known.writes).write(statements)

    def note_logged(self, head: int) -> None:
        self._cache.keep(parsed(HEAD), (), [(head,)])
        self._cache.keep(parsed(LAST_TIME), (), [(self._commit_time,)])

    def rows_autocommitted(self, sql: str, *parameters: object) -> list[Any]:
        with self._reporting():
            return commits.at_once(self._pool, statement(sql, *parameters))

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        if len(few := self.rows(f"{sql} LIMIT {ROWS_AT_A_TIME}", *parameters)) < ROWS_AT_A_TIME:
            yield from few
            return
        transaction = self._thread.transaction or Transaction(self._pool)
        is_own = transaction is not self._thread.transaction
        try:
            with self._reporting():
                yield from transaction.stream(statement(sql, *parameters))
        finally:
            if is_own:
                transaction.end()

    @contextmanager
    def _inside(self, transaction: Transaction | None) -> Iterator[None]:
        outer, self._thread.transaction = self._thread.transaction, transaction
        try:
            yield
        finally:
            self._thread.transaction = outer
            if transaction:
                transaction.end()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        with ExitStack() as stack:
            if self._thread.transaction is None:
                stack.enter_context(self._inside(Transaction(self._pool)))
            yield

    @contextmanager
    def transaction(self) -> Iterator[None]:
        outer = self._thread.transaction
        assert not (outer and outer.is_writing), "transactions do not nest"
        with self.write_lock:
            self._follow(base := self._base)
            self._commit_time, self._announced = None, set()
            try:
                with self._inside(transaction := Transaction(self._pool, base)):
                    yield
                    if self._thread.transaction is transaction:
                        with self._reporting("This commit was not stored. Try again."):
                            self._base = transaction.commit(self._announced)
            finally:
                if self._base is base:
                    self._cache.clear()
            with suppress(UnavailableError):  # The commit stands. The next request tries again.
                self._follow(self._base)

    def roll_back(self) -> None:
        if transaction := self._thread.transaction:
            self._thread.transaction = None
            transaction.end()
            if transaction.is_writing:
                self._cache.clear()

    def _queue(self, locking: list[SqlStatement]) -> Connection | None:
        known = self._known
        try:
            connection, [row] = self._pool.begin(*locking, commits.last(known))
        except DatabaseError as error:
            if error.is_blocked:
                return None
            raise self._reported(error) from error
        with ExitStack() as stack:
            stack.callback(self._pool.roll_back, connection)
            self._follow(last := self._descendant(row, known))
            stack.pop_all()
        if last != self._base:
            self.commits_of_others += last.number - self._base.number
            self._base = last
            self._cache.clear()
        return connection

    def size(self) -> int:
        sql = """SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relkind = 'r'
            AND relnamespace = (SELECT relnamespace FROM pg_class WHERE oid = 'log'::regclass)"""
        return int(self.column(sql)[0])

    def catch_up(self) -> None:
        known = self._known
        try:
            [row] = self._pool.execute(commits.last(known), timeout=ANSWER_TIMEOUT)
        except DatabaseError as error:
            raise self._reported(error) from error
        self._follow(self._descendant(row, known))

    def probe(self) -> "PostgresProbe":
        return PostgresProbe(self._pool, lambda: self._known.nonce)

    def _descendant(self, row: tuple[Any, ...], known: Commit) -> Commit:
        self._require_known((last := Commit(*row[:-1])).format)
        self._has_diverged = not commits.descends(row, known, is_in_doubt=self._has_diverged)
        if self._has_diverged:
            raise DivergedError(
                f"Cannot use {self.description}: it has lost commits that this node has seen, as "
                "after a failover to a standby that was behind. If that state is the one to keep, "
                "start this node again with an empty data folder."
            )
        return last

    def _follow(self, commit: Commit) -> None:
        """Reloads the caches first, so that whoever sees a change has the model that it needs."""
        if commit.number > self._known.number:
            with self._following, self._inside(None):
                if commit.number > self._known.number:
                    self._reload(commit.topics_since(self._known))
                    self.high_water_mark.advance(commit.sequence)
                    self._known = commit


_LAST = statement("SELECT nonce FROM commits ORDER BY number DESC LIMIT 1")
_REST_OF_AN_ANSWER = 0.005
"""Seconds to wait for the rest of an answer that has begun to arrive."""


class PostgresProbe:
    """Asks for the last commit without blocking, so that an event loop can.

    It reports no failure. The caller then calls `catch_up`, which does.
    """

    def __init__(self, pool: ConnectionPool, known_nonce: Callable[[], str]) -> None:
        self._pool, self._known_nonce = pool, known_nonce
        self._connection: Connection | None = None

    def prepare(self) -> None:
        if self._connection is None or self._connection.is_closed:
            with suppress(DatabaseError):
                self._connection = self._pool.open()

    def ask(self) -> int | None:
        if self._connection is None or self._connection.is_closed:
            return None
        self._connection.send(_LAST)
        return None if self._connection.is_closed else self._connection.socket

    def finds_nothing_new(self) -> bool:
        assert self._connection
        with suppress(DatabaseError):
            return self._connection.receive(_REST_OF_AN_ANSWER) == [(self._known_nonce(),)]
        self.close()
        return False

    def close(self) -> None:
        if self._connection:
            self._connection.close()
