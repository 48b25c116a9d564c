"""The ledger as plain tables of rows: what a backup holds."""

import sqlite3
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from itertools import groupby
from operator import itemgetter
from pathlib import Path
from typing import Any

import orjson

from kg.ledger import migrations
from kg.ledger.database import Database
from kg.ledger.sqlite import SqliteDatabase, unavailable
from kg.model import identity
from kg.model.actors import Actor
from kg.model.limits import MEBIBYTE
from kg.model.times import now

Row = Sequence[Any]

LEFT_OUT = frozenset({"commits", "turn", "leases", "polls", "crawl_requests", "sessions", "inputs"})
"""Tables that a backup omits: the state of running nodes and browsers, and a cache."""

_KINDS = {"INTEGER": int, "TEXT": str, "BLOB": bytes, "BOOLEAN": bool}
_FORMER_IDS = "former ids"
"""A fact with the last sequence and the id of each ledger that this one was restored from."""


@dataclass(frozen=True, slots=True)
class DumpColumn:
    name: str
    kind: type
    is_required: bool


@dataclass(frozen=True, slots=True, eq=False)
class DumpTable:
    name: str
    columns: tuple[DumpColumn, ...]

    @property
    def column_names(self) -> list[str]:
        return [column.name for column in self.columns]


Rows = Iterable[tuple[DumpTable, Row]]


@cache
def tables(of_format: int) -> tuple[DumpTable, ...]:
    """The tables of a format, in order. SQLite parses the schema, even for PostgreSQL."""
    with closing(sqlite3.connect(":memory:")) as empty:
        empty.executescript(";".join(migrations.between(0, of_format)))

        def columns(table: str) -> Iterator[DumpColumn]:
            for _, name, kind, not_null, _, key in empty.execute(f"PRAGMA table_info({table})"):
                yield DumpColumn(name, _KINDS[kind], bool(not_null or key))

        names = empty.execute("SELECT name FROM sqlite_master WHERE type = 'table' ORDER BY rowid")
        return tuple(
            DumpTable(name, (*columns(name),)) for (name,) in names if name not in LEFT_OUT
        )


def rows_of(database: Database, table: DumpTable) -> Iterator[Row]:
    """Call it inside a snapshot. It omits the fact `format`, which only PostgreSQL has."""
    which = " WHERE name <> 'format'" if table.name == "facts" else ""
    return database.stream(f"SELECT {', '.join(table.column_names)} FROM {table.name}{which}")


def ledger_ids(database: Database) -> list[tuple[int, str]]:
    """The last sequence and the id of each ledger that this was restored from, and then its own."""
    sql = "SELECT name, value FROM facts WHERE name IN ('id', ?)"
    facts = dict(database.rows(sql, _FORMER_IDS))
    return [*orjson.loads(facts.get(_FORMER_IDS, "[]")), (sys.maxsize, facts["id"])]


def restored_rows(rows: Rows, of_format: int, actor: Actor, detail: str) -> Rows:
    """The backup's rows, with a new ledger id and an audit entry for the restore.

    The id is new because the original may have gone on, and given later sequences to other changes.
    """
    ids, last = {"id": "", _FORMER_IDS: "[]"}, {"log": 0, "audit": 0}
    for table, row in rows:
        if table.name == "facts" and row[0] in ids:
            ids[row[0]] = row[1]
            continue
        if table.name in last:
            last[table.name] = max(last[table.name], row[0])
        yield table, row
    named = {table.name: table for table in tables(of_format)}
    former = [*orjson.loads(ids[_FORMER_IDS]), (last["log"], ids["id"])]
    yield named["facts"], ("id", identity.new_id())
    yield named["facts"], (_FORMER_IDS, orjson.dumps(former).decode())
    who = actor.name, actor.protocol
    yield (
        named["audit"],
        (last["audit"] + 1, now(), *who, "backup.restored", None, detail, None, None),
    )


def insertions(rows: Rows) -> Iterator[tuple[str, list[Row]]]:
    """Groups rows into batches by size in bytes, since one row may hold a proposal's files."""
    for table, group in groupby(rows, itemgetter(0)):
        names, marks = ", ".join(table.column_names), ", ".join("?" * len(table.columns))
        sql, batch, size = f"INSERT INTO {table.name} ({names}) VALUES ({marks})", [], 0
        for _, row in group:
            batch.append(row)
            if (size := size + sum(map(sys.getsizeof, row))) >= MEBIBYTE:
                yield sql, batch
                batch, size = [], 0
        if batch:
            yield sql, batch


def fill(file: Path, rows_format: int, rows: Rows) -> None:
    """Makes a SQLite ledger of these rows."""
    SqliteDatabase(file, rows_format).close()
    try:
        with closing(sqlite3.connect(file)) as connection, connection:
            # A write-ahead log would hold every new page a second time.
            connection.executescript("PRAGMA journal_mode=DELETE; PRAGMA cache_size=-65536")
            connection.execute("DELETE FROM facts")
            for sql, batch in insertions(rows):
                connection.executemany(sql, batch)
    except sqlite3.Error as error:
        raise unavailable(f"the ledger {file}", error) from error
    with closing(SqliteDatabase(file, rows_format)) as database:
        database.migrate()
        database.empty_journal()  # Closing does so too, but would not report a full disk.
