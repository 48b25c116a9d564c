"""An asset's versions and the changes of its edges, in the steps in which they were made."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import lru_cache
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from kg.model import identity, names
from kg.model.documents import Route
from kg.model.entities import Entity, Lookup, encode
from kg.model.history import Difference
from kg.model.presentation import present

_PAUSE, _PER_CHANGE = 60_000, 5
"""The milliseconds that may pass between two batches of one ingestion, and how many more for each
change that the log has between them. A large ingestion writes its edges long after its tables."""
_COLUMN_LISTS = ("indirectColumns", "readColumns")
_MAPPINGS = "columnsLineage"


class VersionStamp(NamedTuple):
    """Who made a version of an entity or an edge, and when. It holds no content."""

    sequence: int
    id: str
    kind: str
    """The value of a `ChangeKind`."""
    time: int
    author: str
    is_edge: bool


def steps(
    revisions: Iterable[VersionStamp], is_source: Callable[[str], bool]
) -> list[list[VersionStamp]]:
    """Groups revisions by the write that made them, oldest first.

    The log does not say where a write ends. An ingestion stores entities before edges, so a batch
    of edges belongs to the step before it if it has the same author, follows soon, and changes
    nothing a second time. An author that is no source makes edits, and each edit is one batch.
    """
    found: list[list[VersionStamp]] = []
    changed: set[str] = set()
    for (_, author), together in groupby(sorted(revisions), attrgetter("time", "author")):
        batch = [*together]
        ids = {each.id for each in batch}
        follows = found and _follows(found[-1][-1], batch) and changed.isdisjoint(ids)
        if follows and is_source(author):
            found[-1] += batch
            changed |= ids
        else:
            found.append(batch)
            changed = ids
    return found


def _follows(last: VersionStamp, batch: list[VersionStamp]) -> bool:
    first = batch[0]
    is_soon = first.time - last.time <= _PAUSE + _PER_CHANGE * (first.sequence - last.sequence)
    return is_soon and first.author == last.author and all(each.is_edge for each in batch)


def edge_differences(before: Entity, after: Entity, lookup: Lookup) -> list[Difference]:
    """The changes of an edge's details. Each downstream column's mapping is a field of its own."""
    old, new = dict(_details(before, lookup)), dict(_details(after, lookup))
    return [
        Difference.of(route, old.get(route), new.get(route))
        for route in sorted(old | new, key=lambda route: route[0] != _MAPPINGS)
        if (old.get(route) or None) != (new.get(route) or None)
    ]


def mappings_of(edge: Entity) -> dict[str, list[str]]:
    """The names of the upstream columns that each downstream column is made from."""
    found: dict[str, set[str]] = {}
    for mapping in edge.document.get("lineageDetails", {}).get(_MAPPINGS, ()):
        sources = found.setdefault(_column(mapping["toColumn"]), set())
        sources.update(map(_column, mapping.get("fromColumns", ())))
    return {column: sorted(sources) for column, sources in found.items()}


def _details(edge: Entity, lookup: Lookup) -> Iterator[tuple[Route, Any]]:
    stored = edge.document.get("lineageDetails", {})
    for column, sources in mappings_of(edge).items():
        yield (_MAPPINGS, column, "fromColumns"), sources
    functions: dict[str, list[str]] = {}
    for mapping in (each for each in stored.get(_MAPPINGS, ()) if "function" in each):
        functions.setdefault(_column(mapping["toColumn"]), []).append(mapping["function"])
    for column, texts in functions.items():
        yield (_MAPPINGS, column, "function"), "\n".join(sorted(set(texts)))
    for name in _COLUMN_LISTS:
        yield (name,), sorted(map(_column, stored.get(name, ())))
    rest = {name: held for name, held in stored.items() if name not in (_MAPPINGS, *_COLUMN_LISTS)}
    presented = present(replace(edge, encoded=encode({"lineageDetails": rest})), lookup)
    yield from (((name,), held) for name, held in presented.get("lineageDetails", {}).items())


@lru_cache(8192)
def _column(iri: str) -> str:
    return names.join(identity.path_of(iri))
