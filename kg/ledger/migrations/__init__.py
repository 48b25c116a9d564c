"""The ledger's formats. The SQL files numbered N turn format N - 1 into format N.

A new ledger has format 0, and goes through them all. A file named `*.postgres.sql` or
`*.sqlite.sql` is for that database alone. A file that has been released is never changed.
"""

import sqlite3
from collections.abc import Iterator
from pathlib import Path

_FILES = sorted(Path(__file__).parent.glob("*.sql"))


def _number(file: Path) -> int:
    return int(file.name.partition("_")[0])


FORMAT_VERSION = _number(_FILES[-1])


def between(start: int, end: int, *, on_postgres: bool = False) -> list[str]:
    """The statements that turn one format into a later one, in the order of the files' names."""
    other = ".sqlite" if on_postgres else ".postgres"
    return [
        statement
        for file in _FILES
        if start < _number(file) <= end and other not in file.suffixes
        for statement in _statements(file)
    ]


def _statements(file: Path) -> Iterator[str]:
    """Splits a file. Each statement has to end a line, and each comment to take a whole line."""
    text = ""
    for line in file.read_text("utf-8").splitlines(keepends=True):
        if not line.lstrip().startswith("--") and sqlite3.complete_statement(text := text + line):
            yield text.strip().removesuffix(";")
            text = ""
    assert not text.strip(), f"{file.name} lacks its last semicolon"
