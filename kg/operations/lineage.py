"""Reads of the graph: lineage, impact, pictures and SPARQL."""

from functools import partial
from typing import Annotated

from kg.graph import lineage
from kg.graph.answers import Lineage
from kg.graph.whole_query import Filters
from kg.operations.base import Read, operation
from kg.operations.fields import AsOf, Depth, Doc, Edges, Ref
from kg.operations.view import View, find_in


@operation("impact", http="GET /impact", role="reader", pool="projected", mcp=True)
class Impact(Read[Lineage], frozen=True):
    """What a change would break, and who to tell."""

    ref: Ref
    depth: Depth = None
    type: Annotated[str | None, Doc("Only assets of this type.")] = None
    owner: Annotated[Ref | None, Doc("Only what this user or team owns.")] = None
    tag: Annotated[Ref | None, Doc("Only what has this tag or term.")] = None
    edges: Edges = True
    as_of: AsOf = None

    def run(self, view: View) -> Lineage:
        filters = Filters.of(view.directory, self.type, self.owner, self.tag, find_in)
        walk = partial(
            lineage.impact,
            depth=self.depth,
            filters=filters,
            with_edges=self.edges,
            with_warnings=True,
        )
        return view.walk(self.ref, walk)
