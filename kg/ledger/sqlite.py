"""The SQLite file behind the ledger: opening it, its format, transactions and its errors."""

import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakSet

from kg.errors import UnavailableError
from kg.ledger import migrations
from kg.ledger.database import HEAD, Database, LedgerDialect
from kg.ledger.fair_lock import FairLock
from kg.ledger.migrations import FORMAT_VERSION
from kg.model import identity

_CURES = {
    "SQLITE_FULL": "The disk is full. Free some space and try again; nothing was half written.",
    "SQLITE_IOERR": "The disk may be full or failing. Nothing was half written.",
    "SQLITE_CANTOPEN": "Check the folder's permissions and the free space on its disk.",
    "SQLITE_READONLY": "Check the folder's permissions.",
    "SQLITE_NOTADB": "The file is damaged or is not a ledger. Restore it from a backup.",
    "SQLITE_CORRUPT": "The file is damaged. Restore it from a backup.",
}


def unavailable(description: str, error: sqlite3.Error) -> UnavailableError:
    code = getattr(error, "sqlite_errorname", "")
    cure = next((cure for prefix, cure in _CURES.items() if code.startswith(prefix)), "")
    return UnavailableError(f"Cannot use {description}: {error}. {cure}".strip())


class _Connection(sqlite3.Connection):
    """A subclass can be weakly referenced, so the connection closes when its thread ends."""

    streams: WeakSet[sqlite3.Cursor]


class SqliteDatabase(Database):
    """With no path, the database is in memory, with one connection and so no isolation."""

    dialect = LedgerDialect(
        clock="CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)",
        wanted="json_each(?) AS wanted",
        ordered_join="CROSS JOIN",
        document_has="instr(document, ?) > 0",
        document_has_in_any_case="instr(lower(CAST(document AS TEXT)), lower(?)) > 0",
    )

    def __init__(self, path: Path | None, wanted_format: int = FORMAT_VERSION) -> None:
        """`wanted_format` is older than the current one only when restoring an older backup."""
        super().__init__(f"the ledger {path}" if path else "the ledger")
        self.write_lock = FairLock()
        self._path = path
        self._connections: WeakSet[_Connection] = WeakSet()
        self._thread = threading.local()
        self._writer = self._thread.connection = self._connect()
        try:
            self._prepare(wanted_format)
        except BaseException:
            self.close()
            raise
        self.high_water_mark.advance(self.rows(HEAD)[0][0])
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
            raise unavailable(self.description, error) from error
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

    def _prepare(self, wanted_format: int) -> None:
        [(found,)] = self.rows("PRAGMA user_version")
        self._require_known(found)
        # secure_delete makes a hard deletion overwrite the content that it frees.
        for pragma in (
            "journal_mode=WAL",
            "synchronous=FULL",
            "cache_size=-65536",
            "journal_size_limit=67108864",
            "secure_delete=ON",
        ):
            self.rows(f"PRAGMA {pragma}")
        if found < wanted_format:
            self.migrate(wanted_format)

    def migrate(self, wanted_format: int = FORMAT_VERSION) -> None:
        """Runs the migrations and sets the format's number, in one transaction."""
        with self.transaction():
            [(found,)] = self.rows("PRAGMA user_version")
            for statement in migrations.between(found, wanted_format):
                self.rows(statement)
            if found == 0:
                self.rows("INSERT INTO facts VALUES ('id', ?)", identity.new_id())
            self.rows(f"PRAGMA user_version={wanted_format}")

    def close(self) -> None:
        # The last connection to close checkpoints the WAL, and only the writer has secure_delete.
        for connection in sorted(self._connections, key=lambda each: each is self._writer):
            connection.close()
        self._path = None

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        try:
            return self._connection.execute(sql, parameters).fetchall()
        except sqlite3.Error as error:
            raise unavailable(self.description, error) from error

    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        try:
            cursor = self._connection.execute(sql, parameters)
            self._connection.streams.add(cursor)
            while rows := cursor.fetchmany(256):
                yield from rows
        except sqlite3.Error as error:
            raise unavailable(self.description, error) from error

    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            self._connection.executemany(sql, rows)
        except sqlite3.Error as error:
            raise unavailable(self.description, error) from error

    def rows_autocommitted(self, sql: str, *parameters: object) -> list[Any]:
        with self.transaction():
            return self.rows(sql, *parameters)

    def copy_to(self, target: Path) -> None:
        """Copies one consistent state, while others go on writing."""
        try:
            with closing(sqlite3.connect(target)) as copy:
                copy.executescript("PRAGMA synchronous=OFF; PRAGMA journal_mode=OFF")
                self._connection.backup(copy)
        except sqlite3.Error as error:
            raise unavailable(str(target), error) from error

    def size(self) -> int:
        return int(self.column("PRAGMA page_count")[0] * self.column("PRAGMA page_size")[0])

    def check_integrity(self) -> list[str]:
        return [text for text in self.column("PRAGMA quick_check") if text != "ok"]

    def vacuum(self) -> None:
        """SQLite overwrites a deleted row, but not the copies that it left when it moved one."""
        with self.write_lock:
            self.rows("VACUUM")

    def empty_journal(self) -> bool:
        with self.write_lock:
            [(timeout,)] = self.rows("PRAGMA busy_timeout")
            self.rows("PRAGMA busy_timeout=0")
            try:
                return not self.rows("PRAGMA wal_checkpoint(TRUNCATE)")[0][0]
            finally:
                self.rows(f"PRAGMA busy_timeout={timeout}")

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        connection = self._connection
        if connection.in_transaction:
            yield
            return
        self.rows("BEGIN")
        try:
            yield
        finally:
            # A cursor that was left half read would keep this thread's snapshot open.
            for cursor in connection.streams:
                cursor.close()
            self.roll_back()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.write_lock:
            reader, self._thread.connection = self._connection, self._writer
            try:
                self.rows("BEGIN IMMEDIATE")
                self._commit_time, self._announced = None, set()
                yield
                if self._writer.in_transaction:
                    self.rows("COMMIT")
                    self._reload(self._announced)
            finally:
                self.roll_back()
                self._thread.connection = reader

    def roll_back(self) -> None:
        with suppress(sqlite3.ProgrammingError):  # Closing the connection has done so.
            if self._connection.in_transaction:
                self.rows("ROLLBACK")
