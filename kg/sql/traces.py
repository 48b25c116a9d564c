"""Traces a query again only if its text, the tables that it reads or the tracer have changed."""

import hashlib
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from importlib.resources import files

import msgspec

from kg.cancellation import checkpoint
from kg.sql.rows import QueryLineage, Relation

_Lookup = Callable[[list[str]], Relation | None]


class _Trace(msgspec.Struct, array_like=True):
    query: bytes
    """A digest of the SQL, its dialect and the tracer."""
    lookups: list[tuple[list[str], bytes]]
    """Each name that the tracer looked up, in order, and a digest of the answer."""
    lineage: QueryLineage


class QueryTraces:
    """The traces of one dialect's queries, each under a name.

    The tracer learns of tables only through its lookup. So a trace still holds if the same
    questions get the same answers, wherever those come from.
    """

    def __init__(self, platform: str, earlier: bytes | None = None) -> None:
        """`earlier` is what `encoded` gave."""
        self._platform = platform
        self._earlier: dict[bytes, bytes] = {}
        self._current: dict[bytes, bytes] = {}
        with suppress(msgspec.DecodeError):
            self._earlier = msgspec.msgpack.decode(earlier or b"", type=dict[bytes, bytes])

    def trace(self, name: str, sql: str, lookup: _Lookup) -> QueryLineage:
        """Gives what `lineage.trace` would, and asks `lookup` for the same names."""
        checkpoint()
        key, query = _digest(name), _digest((sql, self._platform, tracer_version()))
        if recalled := self._recall(key, query, lookup):
            self._current[key] = self._earlier[key]
            return recalled
        from kg.sql.lineage import trace  # sqlglot is slow to import.

        lookups = []

        def noting(parts: list[str]) -> Relation | None:
            found = lookup(parts)
            lookups.append(([*parts], _digest(found)))
            return found

        lineage = trace(sql, self._platform, noting)
        # A trace that failed as a whole may succeed next time, as when a lookup raised.
        if lineage != QueryLineage(problems=lineage.problems):
            with suppress(UnicodeEncodeError):
                self._current[key] = msgspec.msgpack.encode(_Trace(query, lookups, lineage))
        return lineage

    def encoded(self) -> bytes | None:
        """The traces that were asked for, or `None` if they are the earlier ones."""
        return None if self._current == self._earlier else msgspec.msgpack.encode(self._current)

    def _recall(self, key: bytes, query: bytes, lookup: _Lookup) -> QueryLineage | None:
        with suppress(Exception):  # If a lookup raises, tracing tells why.
            earlier = msgspec.msgpack.decode(self._earlier[key], type=_Trace)
            answers = (_digest(lookup(parts)) == answer for parts, answer in earlier.lookups)
            if earlier.query == query and all(answers):
                return earlier.lineage
        return None


@cache
def tracer_version() -> bytes:
    """A digest of this package, with its lists of built-in functions, and of what it runs on."""
    own = (each for each in files("kg.sql").iterdir() if each.is_file())
    sources = sorted(hashlib.sha256(each.read_bytes()).digest() for each in own)
    return _digest((sources, version("catagraph"), version("sqlglot"), sys.version))


def _digest(value: object) -> bytes:
    return hashlib.sha256(ascii(value).encode()).digest()[:16]
