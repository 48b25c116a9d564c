"""Of the assets that an impact reaches: which are certain, and why they are listed."""

from collections import defaultdict
from dataclasses import dataclass

from pyoxigraph import Store

from kg.graph.answers import Reason
from kg.graph.library import query
from kg.graph.walk import Walk


@dataclass(frozen=True, slots=True)
class Consequences:
    """Nodes are IRIs."""

    hops: dict[tuple[str, str], Reason]
    """The steps from a column to an asset that it affects as a whole."""
    assets: set[str]
    """Those assets, and all that they feed: what reads a view that cannot be built breaks too."""


def consequences(store: Store, column: str, found: Walk) -> Consequences:
    """`found` is the column's impact, with its edges."""
    if all("#" in iri for iri in found.depths):
        return Consequences({}, set())
    columns = [column, *(iri for iri in found.depths if "#" in iri)]
    steps: tuple[tuple[str, Reason], ...] = (("column_rows", "rows"), ("column_readers", "read"))
    hops = {
        (near, far): reason
        for name, reason in steps
        for near, far in query(name).run(store, columns)
        if far in found.depths
    }
    onward = defaultdict(list)
    for nears, far in found.hops if hops else ():
        for near in nears:
            onward[near].append(far)
    assets, waiting = set(), [far for _, far in hops]
    while waiting:
        assets.add(asset := waiting.pop())
        waiting += onward.pop(asset, [])
    return Consequences(hops, assets)
