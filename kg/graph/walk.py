"""A breadth-first walk of the graph, which runs one of the `.rq` files for each level.

A property path finds the same nodes, but says neither how far away they are nor by what way.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from pyoxigraph import NamedNode, QueryResultsFormat, QuerySolutions, Store

from kg.cancellation import checkpoint
from kg.errors import UnavailableError
from kg.graph.results import Asset, Reason
from kg.model import identity
from kg.model.references import LedgerView
from kg.model.terms import PREFIXES

_NODES_PER_QUERY = 2000
_MANY = 100
"""For this many nodes it pays to ask first what the graph holds, and to fit the query to that."""
_ROWS_PER_SEEK = 16
"""Oxigraph scans at least this many rows in the time that it takes to seek one node."""

Row = tuple[str, ...]
"""A solution's values. An unbound one is empty."""
_PEEK = 20
_NEAR = "VALUES ?near { UNDEF }"
_Hops = list[tuple[list[str], str]]


class EntityGoneError(UnavailableError):
    """A walk met an entity that a concurrent write has deleted."""

    def __init__(self) -> None:
        super().__init__("The graph links to an entity that is gone. Run: catagraph verify")


@dataclass(frozen=True, slots=True)
class QueryFile:
    """One of the `.rq` files in `queries/`."""

    text: str

    def run(self, store: Store, nodes: Collection[str]) -> Iterator[Row]:
        """Binds `?near` to each node. The nodes enter as serialised RDF terms."""
        listed = list(nodes)
        for start in range(0, len(listed), _NODES_PER_QUERY):
            values = _terms(listed[start : start + _NODES_PER_QUERY])
            yield from _rows(store, self.text.replace("UNDEF", values))

    def gather(
        self,
        store: Store,
        nodes: Sequence[str],
        ends: Collection[str] | None = None,
        seen: Container[str] = (),
    ) -> Iterator[tuple[list[str], str, str]]:
        """The nodes that lead to each `?far`, then that one, then the `?pipeline` or nothing.

        Looking a term up is most of what a row costs Oxigraph. This way it looks up one for each
        asset that a step reaches, and not two for each edge. With `ends`, `?far` is one of those.
        A `?far` that is `seen` comes only with a pipeline.
        """
        head, _, pattern = self.text.partition("WHERE")
        if len(nodes) >= _MANY and "?pipeline" in head and not _has_pipelines(store):
            pattern = pattern.rpartition("UNION")[0] + "}"  # The last branch finds the pipelines.
        kept = "" if ends is None else f"VALUES ?far {{ {_terms(ends)} }}"
        for start in range(0, len(nodes), _NODES_PER_QUERY):
            some = nodes[start : start + _NODES_PER_QUERY]
            yield from _groups(store, pattern, some, kept, seen)

    def inverted(self, store: Store, nodes: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
        """Each `?far`, maybe more than once, and nodes that lead to it.

        If the nodes are a large part of the graph, it scans every row in place of seeking each.
        """
        pattern = self.text.partition("WHERE")[2].replace(_NEAR, "")
        too_many = f"SELECT * {pattern} OFFSET {len(nodes) * _ROWS_PER_SEEK} LIMIT 1"
        if len(nodes) < _MANY or any(_rows(store, too_many)):
            groups = self.gather(store, nodes)
        else:
            groups = _groups(store, f"{{ {_NEAR} {{ SELECT DISTINCT * {pattern} }} }}", nodes)
        return ((far, nears) for nears, far, _ in groups)

    def path_to(self, variable: str) -> str | None:
        """The property path by which the query goes from `?near` to a variable."""
        match = re.search(rf"{{ \?near ([^{{}}]*?) \?{variable}\b", self.text)
        return " ".join(match[1].split()) if match else None


def _terms(nodes: Collection[str]) -> str:
    return " ".join(str(NamedNode(node)) for node in nodes)


def _solutions(store: Store, text: str) -> QuerySolutions:
    checkpoint()
    solutions = store.query(text, prefixes=PREFIXES)
    assert isinstance(solutions, QuerySolutions)
    return solutions


def _rows(store: Store, text: str) -> Iterator[Row]:
    for row in _solutions(store, text):
        yield tuple([value.value if value is not None else "" for value in row])


def _groups(
    store: Store, pattern: str, nodes: Sequence[str], kept: str = "", seen: Container[str] = ()
) -> Iterator[tuple[list[str], str, str]]:
    """Runs a pattern for `gather`. Its rows hold only IRIs and numbers, so TSV escapes nothing."""
    values = " ".join([f'({NamedNode(node)} "{n}")' for n, node in enumerate(nodes)])
    bound = pattern.replace(_NEAR, f"VALUES (?near ?position) {{ {values} }}")
    steps = f"SELECT (GROUP_CONCAT(?position) AS ?all) ?far ?pipeline {bound}"
    text = f"SELECT ?all ?far ?pipeline {{ {{ {steps} GROUP BY ?far ?pipeline }} {kept} }}"
    table = _solutions(store, text).serialize(format=QueryResultsFormat.TSV) or b""
    by_position = {str(n): node for n, node in enumerate(nodes)}
    for line in table.decode().split("\n")[1:-1]:
        positions, far, pipeline = line.split("\t")
        if pipeline or far[1:-1] not in seen:
            nears = [*map(by_position.__getitem__, set(positions[1:-1].split()))]
            yield nears, far[1:-1], pipeline[1:-1]


def _has_pipelines(store: Store) -> bool:
    return any(_rows(store, query("any_pipeline").text))


@cache
def query(name: str) -> QueryFile:
    text = (Path(__file__).with_name("queries") / f"{name}.rq").read_text("utf-8")
    return QueryFile(re.sub(r"(?m)^#.*\n", "", text))


@dataclass(frozen=True, slots=True)
class Traversal:
    """The steps that a walk takes, as names of `.rq` files."""

    step: str
    first_steps: tuple[str, ...] = ()
    """Steps that only the root takes."""
    side_step: str | None = None
    """A further step that every column takes. It has a condition, so no path can hold it."""
    dead_end: str | None = None
    """A step that only the root takes. The walk lists its results, and stops at them."""
    side_step_of_assets: bool = False
    """Whether assets take the side step, in the place of columns."""
    doubtful_steps: tuple[str, ...] = ()
    """Further steps that every node takes, to what may depend on it."""


COLUMN_IMPACT = Traversal("column_impact", side_step="column_rows")
CONTAINER_STEPS = ("container_readers", "content_readers")
"""The doubtful steps between a container, such as a folder, and what it holds."""


@dataclass(slots=True)
class Walk:
    """What a walk found. Nodes are IRIs."""

    traversal: Traversal
    depths: dict[str, int] = field(default_factory=dict)
    """Every node that is listed, without the root."""
    ways: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The neighbours from which each node is reached at its depth."""
    hops: list[tuple[list[str], str]] = field(default_factory=list)
    """The edges, grouped by their farther end: the nearer ends, and then that one.

    A walk without edges may leave out those that lead back to a node that it has visited.
    """
    pipelines: dict[tuple[str, str], list[str]] = field(default_factory=lambda: defaultdict(list))
    used_first_steps: list[str] = field(default_factory=list)
    side_steps: dict[int, set[str]] = field(default_factory=lambda: defaultdict(set))
    """What the side step and the doubtful steps have reached, by depth."""
    doubtful_hops: set[tuple[str, str]] = field(default_factory=set)
    dead_ends: set[str] = field(default_factory=set)
    stopped_at: int | None = None
    """The depth limit, if it cut the walk short."""


def asset_of(iri: str) -> str:
    """The IRI of the asset that holds a column. An asset's IRI is returned as it is."""
    return iri.partition("#")[0]


def described(ledger: LedgerView, entities: Collection[str]) -> dict[str, Asset]:
    """Reads types and names from the ledger, which is quicker than asking Oxigraph."""
    rows = ledger.labels([iri.removeprefix(identity.SCHEME) for iri in entities])
    found = {identity.SCHEME + row[0]: Asset(*row) for row in rows}
    if len(found) < len(entities):
        raise EntityGoneError
    return found


def walk(
    store: Store, root: str, traversal: Traversal, limit: int | None, *, with_edges: bool
) -> Walk:
    result = Walk(traversal)
    visited, frontier, depth = {root}, {root}, 1
    # A way back to a visited node matters only as an edge, or to rule out a further step.
    seen = () if with_edges or traversal.side_step or traversal.doubtful_steps else visited
    while frontier:
        if limit is not None and depth > limit:
            boundary, inside = list(frontier), {root, *result.depths}
            if with_edges:
                _step(store, boundary, result, depth, inside)
            if _has_more(store, traversal, boundary, visited, inside):
                result.stopped_at = limit
            break
        onward, listed = _step(store, list(frontier), result, depth, seen=seen)
        if depth == 1 and traversal.dead_end:
            rows = query(traversal.dead_end).run(store, [root])
            result.dead_ends = {far for _, far in rows if far != root}
            listed += [([root], far) for far in result.dead_ends]
        for name in traversal.first_steps if depth == 1 else ():
            if first := [([near], far) for near, far in query(name).run(store, frontier)]:
                result.used_first_steps.append(name)
                onward += first
        frontier = {far for _, far in onward} - visited
        for nears, far in (*onward, *listed):
            if far != root and result.depths.setdefault(far, depth) == depth:
                result.ways[far] += nears
        visited |= frontier
        depth += 1
    return result


def _step(
    store: Store,
    frontier: list[str],
    result: Walk,
    depth: int,
    ends: set[str] | None = None,
    seen: Container[str] = (),
) -> tuple[_Hops, _Hops]:
    """The hops that go on, and those that end at a pipeline which an edge only names."""
    onward, listed = [], []
    for nears, far, pipeline in query(result.traversal.step).gather(store, frontier, ends, seen):
        if pipeline:
            listed.append((nears, pipeline))
            for near in nears:
                result.pipelines[near, far].append(pipeline)
        else:
            onward.append((nears, far))
    further = dict.fromkeys(result.traversal.doubtful_steps, frontier)
    if side_step := result.traversal.side_step:
        of_assets = result.traversal.side_step_of_assets
        further[side_step] = [iri for iri in frontier if ("#" not in iri) == of_assets]
    for name, taking in further.items():
        known = {(near, far) for nears, far in onward if "#" not in far for near in nears}
        for near, far in query(name).run(store, taking):
            if (near, far) not in known and (ends is None or far in ends):
                onward.append(([near], far))
                result.side_steps[depth].add(far)
                if name != side_step:
                    result.doubtful_hops.add((near, far))
    result.hops += onward
    return onward, listed


def _has_more(
    store: Store, traversal: Traversal, boundary: list[str], visited: set[str], inside: set[str]
) -> bool:
    """Looks past the limit only until it knows that there is more."""
    for start in range(0, len(boundary), _PEEK):
        onward, listed = _step(store, boundary[start : start + _PEEK], Walk(traversal), 0)
        if {far for _, far in onward} - visited or {made_by for _, made_by in listed} - inside:
            return True
    return False


@dataclass(frozen=True, slots=True)
class AssetEffects:
    """The assets that a change to a column surely affects as a whole. Nodes are IRIs."""

    hops: dict[tuple[str, str], Reason]
    """The steps from a column to an asset that it affects as a whole."""
    assets: set[str]
    """Those assets, and all that they feed: what reads a view that cannot be built breaks too."""


def asset_effects(store: Store, column: str, found: Walk) -> AssetEffects:
    """`found` is the column's impact, with its edges."""
    if all("#" in iri for iri in found.depths):
        return AssetEffects({}, set())
    columns = [column, *(iri for iri in found.depths if "#" in iri)]
    steps: tuple[tuple[str, Reason], ...] = (("column_rows", "rows"), ("column_readers", "read"))
    hops = {
        (near, far): reason
        for name, reason in steps
        for near, far in query(name).run(store, columns)
        if far in found.depths
    }
    edges = ((near, far) for nears, far in found.hops for near in nears) if hops else ()
    sure = (edge for edge in edges if edge not in found.doubtful_hops)
    return AssetEffects(hops, reachable([far for _, far in hops], sure))


def reachable(starts: Iterable[str], edges: Iterable[tuple[str, str]]) -> set[str]:
    """The starts, and every node that these edges lead to from them."""
    onward = defaultdict(list)
    for near, far in edges:
        onward[near].append(far)
    found, waiting = set(), list(starts)
    while waiting:
        found.add(node := waiting.pop())
        waiting += onward.pop(node, [])
    return found
