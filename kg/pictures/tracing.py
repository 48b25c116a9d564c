"""A column's path: its lineage upstream, and its impact downstream."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from pyoxigraph import Store

from kg.graph.consequences import consequences
from kg.graph.library import query
from kg.graph.walk import COLUMN_IMPACT, Course, Walk, walk
from kg.pictures.viewpoint import Viewpoint, Way

Bond = Literal["derived", "indirect", "whole", "possible"]
_COURSES: dict[Way, Course] = {"up": Course("column_upstream"), "down": COLUMN_IMPACT}


def holder(iri: str) -> str:
    return iri.partition("#")[0]


@dataclass(slots=True)
class Trace:
    """Nodes are IRIs. With no column it is empty."""

    columns: set[str] = field(default_factory=set)
    derived: set[str] = field(default_factory=set)
    """Those that no filter or join stands between."""
    joins: set[str] = field(default_factory=set)
    """The other columns upstream, whether or not they are part of the path."""
    certain: set[str] = field(default_factory=set)
    """The assets that hold the columns."""
    whole: set[str] = field(default_factory=set)
    """The assets that are surely affected as a whole, as one that only reads the column is."""
    possible: set[str] = field(default_factory=set)
    """The assets that no mapping rules out."""
    hops: dict[tuple[str, str], Bond] = field(default_factory=dict)
    """Upstream first. What bears on all of an asset ends at the asset."""
    onward: dict[tuple[str, Way], set[str]] = field(default_factory=lambda: defaultdict(set))
    """The neighbours that the path brings into the picture."""
    assets: set[str] = field(default_factory=set)
    goes_on: bool = False
    """Beyond the depth that was asked for."""


def trace(store: Store, viewpoint: Viewpoint, depth: int | None) -> Trace:
    if (column := viewpoint.column) is None:
        return Trace()
    found = Trace({column}, {column})
    for way, course in _COURSES.items():
        walked = walk(store, column, course, depth, with_edges=True)
        found.goes_on |= way in viewpoint.ways and walked.stopped_at is not None
        _add(found, store, viewpoint, column, way, walked)
    found.certain = {*map(holder, found.columns), *found.whole}
    found.assets = found.certain | found.possible
    return found


def _add(
    found: Trace, store: Store, viewpoint: Viewpoint, column: str, way: Way, walked: Walk
) -> None:
    columns = {column, *(iri for iri in walked.depths if "#" in iri)}
    steps = [(near, far) for nears, far in walked.hops for near in nears]
    direct = set(query("column_derivation").run(store, {near for near, _ in steps} & columns))
    derived = {*_reached(column, [step for step in steps if step in direct])}
    if way == "up":
        found.joins = columns - derived
        if not viewpoint.joins:  # The keys of every join would bury where the values come from.
            columns, steps = (
                derived,
                [step for step in steps if step[0] in derived and step in direct],
            )
    found.columns |= columns
    found.derived |= derived
    whole = consequences(store, column, walked)
    found.whole |= whole.assets
    for near, far in steps:
        start, end = (near, far) if way == "down" else (far, near)
        if (near, far) in whole.hops or near in whole.assets:
            found.hops[start, end] = "whole"
        elif "#" not in far:
            found.possible |= {far} - whole.assets
            found.hops[start, end] = "possible"
        elif (near, far) not in direct:
            found.hops[start, holder(end)] = "indirect"
        elif found.hops.get((start, end)) != "derived":
            found.hops[start, end] = "derived" if near in derived else "indirect"
        if way in viewpoint.ways:
            found.onward[holder(near), way].add(holder(far))


def _reached(start: str, steps: list[tuple[str, str]]) -> Iterator[str]:
    onward = defaultdict(list)
    for near, far in steps:
        onward[near].append(far)
    waiting = [start]
    while waiting:
        yield (near := waiting.pop())
        waiting += onward.pop(near, [])
