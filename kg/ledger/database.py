"""The SQLite file behind the ledger: opening it, its format, transactions and its errors."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

from kg.errors import UnavailableError
from kg.model import identity

FORMAT_VERSION = 1

_CURES = {
    "SQLITE_FULL": "The disk is full. Free some space and try again; nothing was half written.",
    "SQLITE_IOERR": "The disk may be full or failing. Nothing was half written.",
    "SQLITE_CANTOPEN": "Check the folder's permissions and the free space on its disk.",
    "SQLITE_READONLY": "Check the folder's permissions.",
    "SQLITE_NOTADB": "The file is damaged or is not a ledger. Restore it from a backup.",
    "SQLITE_CORRUPT": "The file is damaged. Restore it from a backup.",
}


def unavailable(subject: str, error: sqlite3.Error) -> UnavailableError:
    code = getattr(error, "sqlite_errorname", "")
    cure = next((cure for prefix, cure in _CURES.items() if code.startswith(prefix)), "")
    return UnavailableError(f"Cannot use {subject}: {error}. {cure}".strip())


class _Connection(sqlite3.Connection):
    """Unlike its base, it can be held weakly, so that it ends with the thread that reads by it."""

    streams: WeakSet[sqlite3.Cursor]


class Database:
    """Threads take turns to write, and commits are synced. Each thread reads by itself.

    With no path it lives in memory, where there is one connection and so no isolation.
    """

    def __init__(self, path: Path | None) -> None:
        self.turn = threading.RLock()
        """Whoever holds it knows that no one else writes."""
        self._path = path
        self._subject = f"the ledger {path}" if path else "the ledger"
        self._connections: WeakSet[_Connection] = WeakSet()
        self._thread = threading.local()
        self._commit_time: int | None = None
        self._writer = self._thread.connection = self._connect()
        try:
            self._prepare()
        except BaseException:
            self.close()
            raise
        del self._thread.connection

    def _connect(self) -> _Connection:
        try:
            connection = sqlite3.connect(
                self._path or ":memory:",
                isolation_level=None,
                check_same_thread=False,
                factory=_Connection,
            )
        except sqlite3.Error as error:
            raise unavailable(self._subject, error) from error
        connection.streams = WeakSet()
        self._connections.add(connection)
        return connection

    @property
    def _connection(self) -> _Connection:
        try:
            return self._thread.connection  # type: ignore[no-any-return]
        except AttributeError:
            self._thread.connection = self._connect() if self._path else self._writer
            return self._connection

    def _prepare(self) -> None:
        [(found,)] = self.rows("PRAGMA user_version")
        if found > FORMAT_VERSION:
            raise UnavailableError(
                f"Cannot use {self._subject}: it has format {found}, which is newer than this "
                f"version of Catagraph reads ({FORMAT_VERSION}). Upgrade Catagraph."
            )
        # secure_delete makes a hard deletion overwrite the content that it frees.
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "cache_size=-65536",
            "journal_size_limit=67108864",
            "secure_delete=ON",
        ):
            self.rows(f"PRAGMA {pragma}")
        if found == 0:
            self._create()

    def _create(self) -> None:
        schema = Path(__file__).with_name("schema.sql").read_text("utf-8")
        with self.transaction():
            for statement in schema.split(";\n"):
                self.rows(statement)
            self.rows("INSERT INTO facts VALUES ('id', ?)", identity.new_id())
            self.rows(f"PRAGMA user_version={FORMAT_VERSION}")

    def close(self) -> None:
        # The last to close folds the write-ahead log in, and has to be one that overwrites.
        for connection in sorted(self._connections, key=lambda each: each is self._writer):
            connection.close()
        self._path = None

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise unavailable(self._subject, error) from error

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, parameters)
            self._connection.streams.add(cursor)
            while rows := cursor.fetchmany(256):
                yield from rows
        except sqlite3.Error as error:
            raise unavailable(self._subject, error) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise unavailable(self._subject, error) from error

    def fact(self, name: str) -> int:
        """A number that is noted under a name, or 0."""
        found = self.rows("SELECT value FROM facts WHERE name = ?", name)
        return int(found[0][0]) if found else 0

    def set_fact(self, name: str, number: int) -> None:
        sql = """INSERT INTO facts VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET value = excluded.value"""
        self.rows(sql, name, str(number))

    def vacuum(self) -> None:
        """SQLite overwrites a deleted row, but not the copies that it left when it moved one."""
        with self.turn:
            self.rows("VACUUM")

    def empty_journal(self) -> bool:
        """The write-ahead log has pages as they were. False, at once, while a read needs them."""
        with self.turn:
            [(patience,)] = self.rows("PRAGMA busy_timeout")
            self.rows("PRAGMA busy_timeout=0")
            try:
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                self.rows(f"PRAGMA busy_timeout={patience}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """What this thread reads in the block is of one moment."""
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        self.rows("BEGIN")
        try:
            yield
        finally:
            # A stream that was left half read would keep the thread in the past.
            for cursor in connection.streams:
                cursor.close()
            self.roll_back()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Commits at the end, unless the block fails or has called `roll_back`."""
        with self.turn:
            reader, self._thread.connection = self._connection, self._writer
            try:
                self.rows("BEGIN IMMEDIATE")
                self._commit_time = None
                yield
                if self._writer.in_transaction:
                    self.rows("COMMIT")
            finally:
                self.roll_back()
                self._thread.connection = reader

    def commit_time(self, proposed: int) -> int:
        """The one time of all that this transaction records, and never before an earlier one's.

        So no moment falls inside a commit, and a clock that steps back reorders nothing.
        """
        if self._commit_time is None:
            [(last,)] = self.rows(
                """SELECT max(time) FROM (SELECT time FROM definitions UNION ALL
                SELECT time FROM log WHERE sequence = (SELECT max(sequence) FROM log)) AS times"""
            )
            self._commit_time = max(proposed, last or 0)
        return self._commit_time

    def roll_back(self) -> None:
        if self._connection.in_transaction:
            self.rows("ROLLBACK")
