"""The ledger's SQL and values, as PostgreSQL and CockroachDB take them."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

from kg.ledger.database import LedgerDialect

DIALECT = LedgerDialect(
    clock="CAST(extract(epoch FROM now()) * 1000 AS BIGINT)",
    # CockroachDB names the one column of such a function after its table, unless it is one.
    wanted="json_array_elements_text(?::jsonb::json) AS wanted(value)",
    ordered_join="JOIN",
    document_has="position(? IN document) > 0",
    document_has_in_any_case="strpos(lower(convert_from(document, 'UTF8')), lower(?::text)) > 0",
)
_AS_ONE_COMMIT = [
    "SET LOCAL autocommit_before_ddl = off",
    "SET LOCAL create_table_with_schema_locked = off",
]
"""Without these, CockroachDB commits each table by itself, and locks its schema."""


@dataclass(frozen=True, slots=True, eq=False)
class ParsedSql:
    text: bytes
    reads: frozenset[str]
    """The tables that it reads. The set may hold other words too."""
    writes: str | None
    has_rows: bool


SqlStatement = tuple[ParsedSql, Sequence[object]]


def statement(sql: str, *parameters: object) -> SqlStatement:
    return parsed(sql), parameters


@lru_cache(1024)
def parsed(sql: str) -> ParsedSql:
    """Finds a statement's tables, and turns the placeholders `?` and `?2` into `$1` and `$2`."""
    numbers = itertools.count(1)

    def numbered(code: str) -> str:
        first, *rest = code.split("?")
        return first + "".join(f"${'' if r[:1].isdigit() else next(numbers)}{r}" for r in rest)

    words = sql.replace("(", " ").replace(")", " ").replace(",", " ").split()
    reads = {name for word, name in itertools.pairwise(words) if word in ("FROM", "JOIN")}
    writes = None
    match words:
        case ["INSERT", "INTO", table, *_] | ["UPDATE", table, *_] | ["DELETE", "FROM", table, *_]:
            writes = table
    text = _outside_literals(sql, numbered).encode()
    return ParsedSql(text, frozenset(reads), writes, writes is None or "RETURNING" in words)


def migration(statements: list[str], *, is_cockroach: bool) -> list[SqlStatement]:
    """A migration's files name SQLite's column types. This gives the tables PostgreSQL's."""

    def typed(code: str) -> str:
        code = code.replace(" INTEGER", " BIGINT").replace(" BLOB", " BYTEA")
        code = code.removesuffix(" WITHOUT ROWID")
        # Text has to sort by its bytes, as it does in SQLite and in CockroachDB.
        return code if is_cockroach else code.replace(" TEXT", ' TEXT COLLATE "C"')

    texts = [
        _outside_literals(sql, typed) if sql.startswith(("CREATE TABLE", "ALTER TABLE")) else sql
        for sql in statements
    ]
    return [*map(statement, _AS_ONE_COMMIT + texts if is_cockroach else texts)]


def _outside_literals(sql: str, change: Callable[[str], str]) -> str:
    parts = sql.split("'")
    parts[::2] = map(change, parts[::2])
    return "'".join(parts)


def escaped(text: str) -> str:
    """PostgreSQL's text cannot hold NUL. This keeps the order of texts, and their prefixes."""
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def unescaped(text: str) -> str:
    return text.replace("\1\1", "\0").replace("\1\2", "\1") if "\1" in text else text
