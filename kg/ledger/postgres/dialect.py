"""The ledger's SQL and values, as PostgreSQL and CockroachDB take them."""

import itertools
import re
from dataclasses import dataclass
from functools import lru_cache

_REWRITES = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        # CockroachDB names the one column of such a function after its table, unless it is told.
        (
            r"json_each\((\$\d+)\)( AS wanted)?",
            r"json_array_elements_text(\1::jsonb::json) AS wanted(value)",
        ),
        (r"instr\((\w+), (\$\d+)\)", r"position(\2 IN \1)"),
        (r"CAST\(document AS TEXT\)", "convert_from(document, 'UTF8')"),
        (r"\binstr\(", "strpos("),
        # CockroachDB does not take a parameter for text where a function has several forms.
        (r"\b(length|lower)\((\$\d+)\)", r"\1(\2::text)"),
        # These two only steer SQLite's planner.
        (r"CROSS JOIN", "JOIN"),
        (r"(?<= )\+(?=\w)", ""),
    )
]
_TYPES = {"INTEGER": "BIGINT", "BLOB": "BYTEA", " WITHOUT ROWID": ""}
_AS_ONE_COMMIT = [
    "SET LOCAL autocommit_before_ddl = off",
    "SET LOCAL create_table_with_schema_locked = off",
]
"""Or CockroachDB commits each table by itself, and locks it against further changes."""
_WRITE = re.compile(r"\s*(?:INSERT INTO|UPDATE|DELETE FROM) (\w+)")
_SOURCE = re.compile(r"(?:FROM|JOIN)\s+(\w+)")


@dataclass(frozen=True, slots=True, eq=False)
class Sql:
    text: bytes
    reads: frozenset[str]
    """The names of tables, and maybe other words."""
    writes: str | None
    has_rows: bool


@lru_cache(1024)
def translated(sql: str) -> Sql:
    numbers = itertools.count(1)
    text = re.sub(r"\?(\d*)", lambda found: f"${found[1] or next(numbers)}", sql)
    for pattern, replacement in _REWRITES:
        text = pattern.sub(replacement, text)
    written = found[1] if (found := _WRITE.match(sql)) else None
    has_rows = written is None or "RETURNING" in sql
    return Sql(text.encode(), frozenset(_SOURCE.findall(sql)), written, has_rows)


def definitions(migration: list[str], *, is_cockroach: bool) -> list[str]:
    """Text has to sort by its bytes, as it does in SQLite and in CockroachDB."""
    types = _TYPES if is_cockroach else _TYPES | {"TEXT": 'TEXT COLLATE "C"'}
    statements = [re.sub("|".join(types), lambda found: types[found[0]], sql) for sql in migration]
    return _AS_ONE_COMMIT + statements if is_cockroach else statements


def escaped(text: str) -> str:
    """PostgreSQL's text cannot hold NUL. This keeps the order of texts, and their prefixes."""
    return text.replace("\1", "\1\2").replace("\0", "\1\1")


def unescaped(text: str) -> str:
    return (
        re.sub("\1([\1\2])", lambda found: chr(ord(found[1]) - 1), text) if "\1" in text else text
    )
