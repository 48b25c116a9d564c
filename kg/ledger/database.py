"""The interface that the ledger needs from a database.

SQL is written once, in what both SQLite and PostgreSQL take, with `?` for a parameter.
`LedgerDialect` has the few parts that they spell differently.
"""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from typing import Any, Protocol

import orjson

from kg.errors import UnavailableError
from kg.ledger.migrations import FORMAT_VERSION


class HighWaterMark:
    """The last acknowledged `sequence`. A read has to see every change up to it."""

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
        """Calls `notify` at each advance, on the writing thread, so it has to be quick."""
        with self._lock:
            self._watchers.append(notify)
        try:
            yield
        finally:
            with self._lock:
                self._watchers.remove(notify)


HEAD = "SELECT coalesce(max(sequence), 0) FROM log"
LAST_TIME = """SELECT max(time) FROM (SELECT time FROM definitions UNION ALL
    SELECT time FROM log WHERE sequence = (SELECT max(sequence) FROM log)) AS times"""


@dataclass(frozen=True, slots=True)
class LedgerDialect:
    clock: str
    """The database's own time, in milliseconds since 1970."""
    wanted: str
    """A table `wanted` with a column `value`, from a parameter that `as_list` has made."""
    ordered_join: str
    """An inner join in which SQLite reads the left table first."""
    document_has: str
    """Whether `document` contains a parameter's bytes."""
    document_has_in_any_case: str
    """Whether `document` contains a parameter's text, ignoring case."""


def as_list(texts: Iterable[str]) -> str:
    return orjson.dumps([*texts]).decode()


class DivergedError(UnavailableError):
    """The ledger has lost commits or has a newer format, so this process cannot follow it."""


class WriteLock(AbstractContextManager[object], Protocol):
    """Excludes all other writers. It is reentrant, and waiting threads get it in turn."""

    @property
    def is_mine(self) -> bool: ...
    def acquire(self, *, timeout: float = ...) -> bool: ...
    def release(self) -> None: ...


class Probe(Protocol):
    """A quick check of whether `catch_up` is needed. Only `prepare` blocks."""

    def prepare(self) -> None: ...
    def close(self) -> None: ...
    def ask(self) -> int | None:
        """Sends the query, and returns the socket to wait on. `None` means `prepare` first."""

    def finds_nothing_new(self) -> bool:
        """Reads the answer. Call it when the socket is readable, or the wait has timed out."""


class Database(ABC):
    """One thread writes at a time, and commits are synced. Threads read independently."""

    write_lock: WriteLock
    dialect: LedgerDialect
    is_shared = False
    """Whether other processes write to it too."""
    commits_of_others = 0
    """How many commits of other processes this one has learnt of."""

    def __init__(self, description: str) -> None:
        self.description = description
        self.high_water_mark = HighWaterMark(0)
        self._watchers: dict[str, Callable[[], object]] = {}
        self._announced: set[str] = set()
        self._commit_time: int | None = None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def rows(self, sql: str, *parameters: object) -> list[Any]: ...

    def column(self, sql: str, *parameters: object) -> list[Any]:
        """The values of a query that selects one column."""
        return [value for (value,) in self.rows(sql, *parameters)]

    @abstractmethod
    def stream(self, sql: str, *parameters: object) -> Iterator[Any]:
        """Yields the rows without holding them all in memory. The query must have no LIMIT."""

    @abstractmethod
    def run_many(self, sql: str, rows: Iterable[Sequence[object]]) -> None: ...

    def run(self, sql: str, *parameters: object) -> None:
        """A write, inside a transaction. It may be sent only with the next read or the commit."""
        self.rows(sql, *parameters)

    def rows_about(self, subject: str, sql: str, *parameters: object) -> list[Any]:
        """A cacheable read that concerns one `subject`: an id, a full name or a type."""
        return self.rows(sql, *parameters)

    def note_about(self, subject: str, sql: str, rows: list[Any]) -> None:
        """Caches the rows that a query would give with `subject` as its one parameter."""
        return

    def writing_about(self, subjects: Iterable[str]) -> AbstractContextManager[None]:
        """Declares that the block's writes concern only these subjects, so other caches stay."""
        return nullcontext()

    @abstractmethod
    def rows_autocommitted(self, sql: str, *parameters: object) -> list[Any]:
        """Runs in a commit of its own. Only for tables that no `transaction` writes: `leases`."""

    @abstractmethod
    def snapshot(self) -> AbstractContextManager[None]:
        """All that this thread reads in the block comes from one consistent state."""

    @abstractmethod
    def transaction(self) -> AbstractContextManager[None]:
        """Commits at the end, unless the block fails or has called `roll_back`."""

    @abstractmethod
    def roll_back(self) -> None: ...

    def note_logged(self, head: int) -> None:
        """Caches the head of the log that this transaction has written."""
        return

    def catch_up(self) -> None:
        """Learns of what other processes have committed."""
        return

    def probe(self) -> Probe | None:
        """Makes a probe for new commits, if the database is shared."""
        return None

    @abstractmethod
    def size(self) -> int:
        """How many bytes the tables and their indexes take."""

    def check_integrity(self) -> list[str]:
        """Describes any damage to the database's files, if the database can report it."""
        return []

    def vacuum(self) -> None:
        """Overwrites the remains of deleted rows, if the database allows it."""
        return

    def empty_journal(self) -> bool:
        """Empties the write-ahead log. Returns `False` at once if a reader still needs it."""
        return True

    def watch(self, topic: str, reload: Callable[[], object]) -> None:
        """Calls `reload` after any commit that announces the topic, to refresh a cache."""
        self._watchers[topic] = reload

    def announce(self, topic: str) -> None:
        """Marks a topic as changed by the current transaction."""
        self._announced.add(topic)

    def _reload(self, topics: Iterable[str]) -> None:
        for reload in filter(None, map(self._watchers.get, topics)):
            reload()

    def _require_known(self, found: int) -> None:
        if found > FORMAT_VERSION:
            raise DivergedError(
                f"Cannot use {self.description}: it has format {found}, which is newer than this "
                f"version of Catagraph reads ({FORMAT_VERSION}). Upgrade Catagraph."
            )

    def fact(self, name: str) -> int:
        """The number that the table `facts` has under this name, or 0."""
        found = self.rows("SELECT value FROM facts WHERE name = ?", name)
        return int(found[0][0]) if found else 0

    def set_fact(self, name: str, number: int) -> None:
        sql = """INSERT INTO facts VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET value = excluded.value"""
        self.run(sql, name, str(number))

    def commit_time(self, proposed: int) -> int:
        """The timestamp for all that this transaction records. It never precedes an earlier one.

        So no point in time falls inside a commit, and a clock that steps back reorders nothing.
        """
        if self._commit_time is None:
            [(last,)] = self.rows(LAST_TIME)
            self._commit_time = max(proposed, last or 0)
        return self._commit_time
