"""Counts, and the names of types and fields, as people read them."""

import re
from functools import cache

_WORDS = {"mlmodel": "ML model"} | {w: w.upper() for w in ("api", "iri", "odcs", "sql", "url")}


@cache
def words(name: str) -> str:
    """`databaseSchema` is `database schema`."""
    parts = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", " ", name).lower().split()
    return " ".join(_WORDS.get(each, each) for each in parts)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
