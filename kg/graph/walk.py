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


@dataclass(slots=True)
class Walk:
    """Nodes are IRIs."""

    course: Course
    depths: dict[str, int] = field(default_factory=dict)
    """Every node that is listed, without the root."""
    ways: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The neighbours from which each node is reached at its depth."""
    hops: list[tuple[str, str]] = field(default_factory=list)
    """Each edge, from its nearer end."""
    pipelines: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    used_first_steps: list[str] = field(default_factory=list)
    stopped_at: int | None = None
    """The depth limit, if it cut the walk short."""


def walk(store: Store, root: str, course: Course, limit: int | None) -> Walk:
    result = Walk(course)
    travelled, frontier, depth = {root}, {root}, 1
    while frontier:
        onward, listed = _step(store, frontier, result)
        for name in course.first_steps if depth == 1 else ():
            if first := [(near, far) for near, far in query(name).run(store, frontier)]:
                result.used_first_steps.append(name)
                onward += first
        frontier = {far for _, far in onward} - travelled
        if limit is not None and depth > limit:
            return _stop(result, root, limit, frontier, listed)
        for near, far in (*onward, *listed):
            if far != root and result.depths.setdefault(far, depth) == depth:
                result.ways[far].append(near)
        travelled |= frontier
        depth += 1
    return result


def _step(
    store: Store, frontier: set[str], result: Walk
) -> tuple[list[tuple[str, str]], list[tuple[str, str]]]:
    """The hops that go on, and those that end at a pipeline which an edge only names."""
    onward, listed = [], []
    for near, far, *pipeline in query(result.course.step).run(store, frontier):
        if any(pipeline):
            listed.append((near, pipeline[0]))
            result.pipelines[near, far].append(pipeline[0])
        else:
            onward.append((near, far))
    result.hops += onward
    return onward, listed


def _stop(
    result: Walk, root: str, limit: int, beyond: set[str], listed: list[tuple[str, str]]
) -> Walk:
    inside = {root, *result.depths}
    if beyond or not inside.issuperset(pipeline for _, pipeline in listed):
        result.stopped_at = limit
    result.hops = [(near, far) for near, far in result.hops if far in inside]
    return result
