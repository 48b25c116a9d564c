"""The ledger as plain tables of rows: what a backup holds."""

import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from kg.ledger.database import Database

Row = Sequence[Any]

LEFT_OUT = frozenset({"commits", "turn", "leases", "sessions", "inputs"})
"""Of running nodes and browsers, and a cache. Every other table of the schema is in a backup."""

_KINDS = {"INTEGER": int, "TEXT": str, "BLOB": bytes, "BOOLEAN": bool}
_FACT = "SELECT value FROM facts WHERE name = ?"
_BATCH_BYTES = 1 << 20


@dataclass(frozen=True, slots=True)
class Column:
    name: str
    kind: type
    is_required: bool


@dataclass(frozen=True, slots=True)
class Table:
    name: str
    columns: tuple[Column, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


@cache
def tables() -> tuple[Table, ...]:
    """In the schema's order. SQLite reads the schema for us, whichever database has the ledger."""
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.executescript(Path(__file__).with_name("schema.sql").read_text("utf-8"))

        def columns(table: str) -> Iterator[Column]:
            for _, name, kind, not_null, _, key in empty.execute(f"PRAGMA table_info({table})"):
                yield Column(name, _KINDS[kind], bool(not_null or key))

        names = empty.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        return tuple(Table(name, (*columns(name),)) for (name,) in names if name not in LEFT_OUT)


class Contents:
    def __init__(self, database: Database) -> None:
        self._db = database

    def rows(self, table: Table) -> Iterator[Row]:
        """Call it inside a snapshot."""
        return self._db.stream(f"SELECT {', '.join(table.column_names)} FROM {table.name}")

    def fill(self, rows: Iterable[tuple[Table, Row]]) -> None:
        """Of a new ledger, inside a transaction. It keeps its own id."""
        [(own_id,)] = self._db.rows(_FACT, "id")
        self._db.run_many("DELETE FROM facts WHERE name = ?", [("id",)])
        for table, group in groupby(rows, itemgetter(0)):
            names, marks = ", ".join(table.column_names), ", ".join("?" * len(table.columns))
            sql = f"INSERT INTO {table.name} ({names}) VALUES ({marks})"
            for batch in _batches(row for _, row in group):
                self._db.run_many(sql, batch)
        [(former_id,)] = self._db.rows(_FACT, "id")
        [(head,)] = self._db.rows("SELECT coalesce(max(sequence), 0) FROM log")
        former = orjson.dumps([*self._former_ids(), (head, former_id)]).decode()
        sql = """INSERT INTO facts VALUES (?, ?)
            ON CONFLICT (name) DO UPDATE SET value = excluded.value"""
        self._db.run_many(sql, [("id", own_id), ("former ids", former)])

    def id_at(self, sequence: int) -> str:
        """Of the ledger that recorded a change. With the sequence, it names that change alone.

        The ledger that was backed up may have gone on, and given later sequences to other changes.
        """
        return next(each for through, each in self._ids if sequence <= through)

    @cached_property
    def _ids(self) -> list[tuple[int, str]]:
        return [*self._former_ids(), (sys.maxsize, self._db.rows(_FACT, "id")[0][0])]

    def _former_ids(self) -> list[tuple[int, str]]:
        """Oldest first, each after the last sequence that it recorded."""
        found = self._db.rows(_FACT, "former ids")
        return orjson.loads(found[0][0]) if found else []


def _batches(rows: Iterable[Row]) -> Iterator[list[Row]]:
    """By weight, since one row may hold a proposal's files."""
    batch, weight = [], 0
    for row in rows:
        batch.append(row)
        weight += sum(map(sys.getsizeof, row))
        if weight >= _BATCH_BYTES:
            yield batch
            batch, weight = [], 0
    if batch:
        yield batch
