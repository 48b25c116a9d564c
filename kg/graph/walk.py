"""A breadth-first walk of the graph, one SPARQL query a level.

A property path finds the same nodes, but says neither how far away they are nor by what way.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from pyoxigraph import Store

from kg.graph.library import query


@dataclass(frozen=True, slots=True)
class Course:
    """Which way a walk goes, as names of `.rq` files."""

    step: str
    first_steps: tuple[str, ...] = ()
    """Steps that only the root takes."""
    side_step: str | None = None
    """A further step that every column takes. It has a condition, so no path can hold it."""
    dead_end: str | None = None
    """A step that only the root takes, to what is listed and not gone on from."""


COLUMN_IMPACT = Course("column_impact", side_step="column_rows")


@dataclass(slots=True)
class Walk:
    """Nodes are IRIs."""

    course: Course
    depths: dict[str, int] = field(default_factory=dict)
    """Every node that is listed, without the root."""
    ways: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The neighbours from which each node is reached at its depth."""
    hops: list[tuple[list[str], str]] = field(default_factory=list)
    """The edges: some nearer ends, and the farther end that they share."""
    pipelines: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    used_first_steps: list[str] = field(default_factory=list)
    side_steps: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """What the side step has reached, by depth."""
    dead_ends: set[str] = field(default_factory=set)
    stopped_at: int | None = None
    """The depth limit, if it cut the walk short."""


_PEEK = 20
_Hops = list[tuple[list[str], str]]


def walk(store: Store, root: str, course: Course, limit: int | None, *, with_edges: bool) -> Walk:
    result = Walk(course)
    travelled, frontier, depth = {root}, {root}, 1
    while frontier:
        if limit is not None and depth > limit:
            rim, inside = list(frontier), {root, *result.depths}
            if with_edges:
                _step(store, rim, result, depth, inside)
            result.stopped_at = limit if _goes_on(store, course, rim, travelled, inside) else None
            break
        onward, listed = _step(store, list(frontier), result, depth)
        if depth == 1 and course.dead_end:
            result.dead_ends = {far for _, far in query(course.dead_end).run(store, [root])} - {
                root
            }
            listed += [([root], far) for far in result.dead_ends]
        for name in course.first_steps if depth == 1 else ():
            if first := [([near], far) for near, far in query(name).run(store, frontier)]:
                result.used_first_steps.append(name)
                onward += first
        frontier = {far for _, far in onward} - travelled
        for nears, far in (*onward, *listed):
            if far != root and result.depths.setdefault(far, depth) == depth:
                result.ways[far] += nears
        travelled |= frontier
        depth += 1
    return result


def _step(
    store: Store, frontier: list[str], result: Walk, depth: int, ends: set[str] | None = None
) -> tuple[_Hops, _Hops]:
    """The hops that go on, and those that end at a pipeline which an edge only names."""
    onward, listed = [], []
    for positions, (far, *pipeline) in query(result.course.step).gather(store, frontier, ends):
        nears = [frontier[position] for position in set(positions)]
        if any(pipeline):
            listed.append((nears, pipeline[0]))
            for near in nears:
                result.pipelines[near, far].append(pipeline[0])
        else:
            onward.append((nears, far))
    if side_step := result.course.side_step:
        known = {(near, far) for nears, far in onward if "#" not in far for near in nears}
        for near, far in query(side_step).run(store, [iri for iri in frontier if "#" in iri]):
            if (near, far) not in known and (ends is None or far in ends):
                onward.append(([near], far))
                result.side_steps[depth].add(far)
    result.hops += onward
    return onward, listed


def _goes_on(
    store: Store, course: Course, rim: list[str], travelled: set[str], inside: set[str]
) -> bool:
    """Looks past the limit only until it knows that there is more."""
    for start in range(0, len(rim), _PEEK):
        onward, listed = _step(store, rim[start : start + _PEEK], Walk(course), 0)
        if {far for _, far in onward} - travelled or {made_by for _, made_by in listed} - inside:
            return True
    return False
