"""Reads of the graph: lineage, impact, pictures and SPARQL."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from itertools import chain
from typing import TYPE_CHECKING, Annotated, TypeVar

from kg.graph import lineage
from kg.graph.equivalent_query import Filters
from kg.graph.paging import PageSelection
from kg.graph.results import Direction, Lineage
from kg.model import identity, mappings
from kg.model.sparql import GRAPH_FORMATS, SOLUTION_FORMATS, QueryLimits, QueryResult
from kg.model.times import iso
from kg.operations.base import Read, operation
from kg.operations.fields import AsOf, Depth, Doc, Edges, Ref
from kg.operations.health import health_of
from kg.operations.view import View, find_in

if TYPE_CHECKING:
    from kg.model.scenes import PictureOptions, Scene

_T = TypeVar("_T")
_Direction = Annotated[Direction, Doc("Upstream, downstream, or both.")]
_Limit = Annotated[int | None, Doc("How many nodes to list on a page. By default, all.")]
_After = Annotated[str | None, Doc("The cursor that the page before gave.")]


@operation("impact", http="GET /impact", role="reader", pool="projected")
class Impact(Read[Lineage], frozen=True):
    """What a change would break, and who to tell."""

    ref: Ref
    depth: Depth = None
    type: Annotated[str | None, Doc("Only assets of this type, and their columns.")] = None
    owner: Annotated[Ref | None, Doc("Only what this user or team owns.")] = None
    tag: Annotated[Ref | None, Doc("Only what has this tag or term, or one under it.")] = None
    edges: Edges = True
    as_of: AsOf = None
    unowned: Annotated[bool, Doc("Only what has no owner.")] = False
    limit: _Limit = None
    after: _After = None

    def run(self, view: View) -> Lineage:
        paging, filters = PageSelection(self.limit, self.after), self.filters(view)
        found = self.walk(view, lambda walked: walked.answer(filters, with_warnings=True))
        return _with_usage(paging.of(found), view)

    def filters(self, view: View) -> Filters:
        return Filters.of(
            view.directory, self.type, self.owner, self.tag, find_in, unowned=self.unowned
        )

    def walk(self, view: View, read: Callable[[lineage.ImpactWalk], _T]) -> _T:
        walk = partial(lineage.walk_impact, depth=self.depth, with_edges=self.edges)
        return view.walk(self.ref, lambda *place: read(walk(*place)))


class ImpactBesideUnfiltered(Read[tuple[Lineage, Lineage]], frozen=True):
    """An impact with its filters and without them, from one walk."""

    impact: Impact

    @property
    def as_of(self) -> AsOf:
        return self.impact.as_of

    def run(self, view: View) -> tuple[Lineage, Lineage]:
        filters = self.impact.filters(view)

        def both(walked: lineage.ImpactWalk) -> tuple[Lineage, Lineage]:
            kept = walked.answer(filters, with_warnings=True)
            return kept, walked.answer(Filters()) if kept.hidden else kept

        kept, unfiltered = self.impact.walk(view, both)
        return _with_usage(kept, view), unfiltered


@operation("lineage", http="GET /lineage", role="reader", pool="projected")
class GetLineage(Read[Lineage], frozen=True):
    """Where an asset or a column comes from, or goes."""

    ref: Ref
    direction: _Direction = "up"
    depth: Depth = None
    edges: Edges = True
    as_of: AsOf = None
    limit: _Limit = None
    after: _After = None

    def run(self, view: View) -> Lineage:
        paging = PageSelection(self.limit, self.after)
        walk = partial(
            lineage.walk_lineage, direction=self.direction, depth=self.depth, with_edges=self.edges
        )
        found = _with_last_seen(paging.of(view.walk(self.ref, walk)), view)
        return found.replace(health=health_of(view, view.entity(found.root.id.partition("#")[0])))


def _with_usage(result: Lineage, view: View) -> Lineage:
    """Adds to an impact what query logs know."""
    result = _with_last_seen(result, view)
    if view.time is not None or not view.ledger.usage.edition:
        return result
    from kg.usage.window import Window

    root = view.find(identity.SCHEME + result.root.id, deleted=True)
    return result.replace(queried_by=(*Window(view.ledger).readers(root),))


def _with_last_seen(result: Lineage, view: View) -> Lineage:
    """Dates the edges that are known only from query logs."""
    of_nodes = [
        (n.via.id, n.id) if n.direction == "down" else (n.id, n.via.id) for n in result.nodes
    ]
    of_edges = [(each.upstream.id, each.downstream.id) for each in result.edges]
    if not (seen := _last_seen(view, chain(of_nodes, of_edges))):
        return result
    return result.replace(
        nodes=[
            n.replace(last_seen=seen.get(i)) for n, i in zip(result.nodes, of_nodes, strict=True)
        ],
        edges=[
            e.replace(last_seen=seen.get(i)) for e, i in zip(result.edges, of_edges, strict=True)
        ],
    )


def _last_seen(view: View, pairs: Iterable[tuple[str, str]]) -> dict[tuple[str, str], int]:
    """By the ids or IRIs of two assets or columns. These times have no history."""
    identities = view.directory.identities
    if view.time is not None or not identities.aged("last_seen", sys.maxsize, 1):
        return {}
    ends = {
        pair: [identity.SCHEME + e.removeprefix(identity.SCHEME) for e in pair] for pair in pairs
    }
    edge_ids = {pair: identity.edge_id(*map(identity.id_of, iris)) for pair, iris in ends.items()}
    logged, found = identities.logged_edges({*edge_ids.values()}), {}
    for pair, edge_id in edge_ids.items():
        if statements := logged.get(edge_id):
            own = [time for time, edge in statements if mappings.connects(edge, *ends[pair])]
            found[pair] = max(own or [time for time, _ in statements])
    return found


class GetScene(Read["Scene"], frozen=True):
    """Lineage laid out for drawing."""

    ref: Ref
    options: "PictureOptions"
    as_of: AsOf = None

    def run(self, view: View) -> "Scene":
        from kg.pictures.composition import compose

        last_seen = partial(_last_seen, view)
        return view.walk(self.ref, partial(compose, options=self.options, last_seen=last_seen))


@operation("picture", http="GET /picture", role="reader", pool="projected")
class GetPicture(Read[str], frozen=True):
    """Lineage as SVG."""

    ref: Ref
    direction: _Direction = "up"
    depth: Depth = None
    as_of: AsOf = None

    def run(self, view: View) -> str:
        from kg.model.scenes import PictureOptions
        from kg.pictures import svg

        options = PictureOptions(self.direction, self.depth, is_static=True)
        scene = GetScene(self.ref, options).run(view)
        return svg.as_file(scene, None if view.time is None else iso(view.time))


@operation("sparql", http="POST /sparql", prefix="", role="reader", pool="query")
class Sparql(Read[QueryResult], frozen=True):
    """Runs a SPARQL query. Over HTTP it goes by the SPARQL Protocol."""

    query: Annotated[str, Doc("A SELECT, ASK, CONSTRUCT or DESCRIBE query.")]
    limits: QueryLimits | None = None
    as_of: AsOf = None

    def run(self, view: View) -> QueryResult:
        limits = self.limits or QueryLimits()
        answer = view.sparql(self.query, limits, SOLUTION_FORMATS[0], GRAPH_FORMATS[0])
        with answer.content as content:
            return QueryResult.of(answer.media_type, content.read())
