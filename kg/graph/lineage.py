"""Lineage and impact: walks of the graph, with names, owners and filters."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from operator import attrgetter

from pyoxigraph import Store

from kg.errors import UsageError
from kg.graph.equivalent_query import Filters, equivalent_query
from kg.graph.owners import NearestOwners, named_owners, ownership
from kg.graph.results import Asset, Direction, Edge, Lineage, Node, Reason
from kg.graph.walk import (
    COLUMN_IMPACT,
    CONTAINER_STEPS,
    Traversal,
    Walk,
    asset_effects,
    asset_of,
    described,
    query,
    walk,
)
from kg.graph.warnings import impact_gaps, lineage_gaps, with_failing_tests
from kg.model import identity, names
from kg.model.finder import Subject
from kg.model.references import LedgerView

_NAME = attrgetter("full_name")
_ASSET_LINEAGE = {
    "up": Traversal("upstream", ("inputs",)),
    "down": Traversal("downstream", ("outputs",)),
}
_METRIC_LINEAGE = Traversal("upstream", side_step="metric_columns", side_step_of_assets=True)
_COLUMN_LINEAGE = {"up": Traversal("column_upstream"), "down": Traversal("column_downstream")}
_ASSET_IMPACT = Traversal("downstream", ("outputs", "contents"))
_ALL_THAT_FEEDS = Traversal("upstream", ("inputs", "contents"))
_COLUMN_VALUES = Traversal("column_values")
_CONTAINER_READERS = "container_readers"
_DOUBTFUL_STEPS = (*CONTAINER_STEPS, "task_outputs")


def walk_lineage(
    store: Store,
    ledger: LedgerView,
    root: Subject,
    direction: Direction,
    depth: int | None,
    *,
    with_edges: bool,
) -> Lineage:
    require_direction(direction)
    traversals = _COLUMN_LINEAGE if is_column(root, depth) else _ASSET_LINEAGE
    if root.entity.type.name == "metric":
        traversals = traversals | {"up": _METRIC_LINEAGE}
    ways: list[Direction] = ["up", "down"] if direction == "both" else [direction]
    walks = {
        way: walk(store, root.iri, traversals[way], depth, with_edges=with_edges) for way in ways
    }
    assets = _assets(ledger, root, walks.values())
    nodes: dict[str, Node] = {}
    for way, each in walks.items():
        for iri in each.depths:
            node = Node(*_place(iri, each, way, assets))
            if other := nodes.get(iri):
                node = min(other, node, key=lambda n: n.depth).replace(direction="both")
            nodes[iri] = node
    found = [e for way, each in walks.items() if with_edges for e in _edges(each, way, assets)]
    edges = set(found) if direction == "both" else found
    sparql = equivalent_query(root.iri, list(walks.values()), Filters(), 0)
    result = _result(assets[root.iri], nodes.values(), edges, walks.values(), sparql)
    if not nodes and traversals is _COLUMN_LINEAGE:
        result = result.replace(warnings=(*lineage_gaps(store, ledger, root, direction),))
    return with_failing_tests(store, result)


@dataclass(frozen=True, slots=True)
class ImpactWalk:
    """All that depends on a root. It answers for any filters without walking again."""

    store: Store
    ledger: LedgerView
    root: Subject
    with_edges: bool
    found: Walk
    certain: set[str]
    reasons: dict[str, Reason]
    assets: dict[str, Asset]
    owned: dict[str, NearestOwners]

    def answer(self, filters: Filters, *, with_warnings: bool = False) -> Lineage:
        store, root, found, assets = self.store, self.root, self.found, self.assets
        kept = _filtered(store, set(found.depths), filters, assets, self.owned)
        owners = named_owners(store, self.ledger, map(asset_of, kept), self.owned)
        nodes = [
            Node(
                *_place(iri, found, "down", assets),
                owners.get(asset_of(iri), ()),
                "certain" if iri in self.certain else "possible",
                # A metric has no columns for values to flow into, so it needs no other reason.
                reason=None if assets[iri].type == "metric" else self.reasons.get(iri),
            )
            for iri in found.depths
            if iri in kept
        ]
        if hidden := len(found.depths) - len(kept):
            found = replace(found, hops=[hop for hop in found.hops if hop[1] in kept])
        farthest = max((each.steps for each in self.owned.values()), default=0)
        sparql = equivalent_query(root.iri, [found], filters, farthest)
        edges = _edges(found, "down", assets) if self.with_edges else []
        result = _result(assets[root.iri], nodes, edges, [found], sparql).replace(hidden=hidden)
        if with_warnings and not found.depths:
            result = result.replace(warnings=(*impact_gaps(store, self.ledger, root),))
        return with_failing_tests(store, result, _ALL_THAT_FEEDS)


def walk_impact(
    store: Store, ledger: LedgerView, root: Subject, depth: int | None, *, with_edges: bool
) -> ImpactWalk:
    of_column = is_column(root, depth)
    traversal = COLUMN_IMPACT if of_column else _ASSET_IMPACT
    first_steps = (*traversal.first_steps, _CONTAINER_READERS)
    traversal = replace(traversal, first_steps=first_steps, dead_end="foreign_keys")
    found = walk(store, root.iri, traversal, depth, with_edges=with_edges or of_column)
    certain, reasons = _certain(store, root.iri, found, depth, of_column=of_column)
    assets = _assets(ledger, root, [found])
    if _leaves_doubt(store, root.iri, found, assets):
        traversal = replace(traversal, doubtful_steps=_DOUBTFUL_STEPS)
        found = walk(store, root.iri, traversal, depth, with_edges=with_edges)
        assets = _assets(ledger, root, [found])
    owned = ownership(store, {*map(asset_of, found.depths)})
    return ImpactWalk(store, ledger, root, with_edges, found, certain, reasons, assets, owned)


def _certain(
    store: Store, root: str, found: Walk, depth: int | None, *, of_column: bool
) -> tuple[set[str], dict[str, Reason]]:
    """The nodes that are surely affected, and the reason where it is not a flow of values."""
    reasons: dict[str, Reason] = dict.fromkeys(found.dead_ends, "foreignKey")
    if of_column:
        whole = asset_effects(store, root, found)
        reasons = {far: reason for (_, far), reason in whole.hops.items()} | reasons
        columns = {iri for iri in found.depths if "#" in iri}
        # With no limit, since the values may come by a longer way than the filter does.
        derived = walk(store, root, _COLUMN_VALUES, None, with_edges=False).depths
        reasons |= dict.fromkeys(columns - derived.keys(), "rows")
        certain = whole.assets | columns
    elif _CONTAINER_READERS in found.used_first_steps:
        certain = {*walk(store, root, _ASSET_IMPACT, depth, with_edges=False).depths}
    else:
        certain = {*found.depths}
    return certain | found.dead_ends, reasons


def _leaves_doubt(store: Store, root: str, found: Walk, assets: dict[str, Asset]) -> bool:
    """Whether a doubtful step leads beyond what was found. Few do, and they slow a walk down."""
    beyond = {iri: asset for iri, asset in assets.items() if iri != root and "#" not in iri}
    one_of_each_container = {
        (asset.type, asset.full_name.rpartition(".")[0]): iri for iri, asset in beyond.items()
    }
    starts = (
        one_of_each_container.values(),
        [iri for iri, asset in beyond.items() if asset.type != "table"],
        [root] if assets[root].type == "task" else [],
    )
    return any(
        far != root and far not in found.depths
        for name, nodes in zip(_DOUBTFUL_STEPS, starts, strict=True)
        for _, far in query(name).run(store, nodes)
    )


def require_direction(direction: Direction) -> None:
    if direction not in ("up", "down", "both"):
        raise UsageError(f'The direction is "up", "down" or "both", not "{direction}".')


def is_column(root: Subject, depth: int | None) -> bool:
    """Whether the root is a column. Refuses a bad depth, and a root that is no asset."""
    entity = root.entity
    if depth is not None and depth < 1:
        raise UsageError("The depth is at least 1. Leave it out for no limit.")
    if not {"cg:Asset", "cg:Service"}.intersection(entity.type.classes):
        raise UsageError(f"The {entity} is not an asset, so it has no lineage.")
    return bool(root.path) and entity.parts[root.iri].structure.is_field


def _assets(ledger: LedgerView, root: Subject, walks: Collection[Walk]) -> dict[str, Asset]:
    iris = {root.iri}
    for each in walks:
        iris.update(each.depths, *each.pipelines.values())
    assets = described(ledger, {asset_of(iri) for iri in iris})
    for iri in iris - assets.keys():
        kind = "task" if assets[asset_of(iri)].type == "pipeline" else "column"
        name = f"{assets[asset_of(iri)].full_name}.{names.join(identity.path_of(iri))}"
        assets[iri] = Asset(iri.removeprefix(identity.SCHEME), kind, name)
    return assets


def _place(
    iri: str, found: Walk, direction: Direction, assets: dict[str, Asset]
) -> tuple[str, str, str, int, Direction, Asset]:
    asset, via = assets[iri], min(map(assets.__getitem__, found.ways[iri]), key=_NAME)
    return asset.id, asset.type, asset.full_name, found.depths[iri], direction, via


def _edges(found: Walk, direction: Direction, assets: dict[str, Asset]) -> list[Edge]:
    edges = []
    for nears, far in found.hops:
        end, holder = assets[far], asset_of(far)
        for near in nears:
            made_by = found.pipelines.get((near, holder)) if found.pipelines else None
            pipelines = (
                tuple(sorted(map(assets.__getitem__, made_by), key=_NAME)) if made_by else ()
            )
            start = assets[near]
            edges.append(
                Edge(start, end, pipelines) if direction == "down" else Edge(end, start, pipelines)
            )
    return edges


def _filtered(
    store: Store,
    iris: set[str],
    filters: Filters,
    assets: dict[str, Asset],
    owned: dict[str, NearestOwners],
) -> set[str]:
    if filters.type:
        iris = {
            iri for iri in iris if filters.type in (assets[iri].type, assets[asset_of(iri)].type)
        }
    if filters.owner:
        theirs = {entity for entity, each in owned.items() if filters.owner in each.holders}
        iris = {iri for iri in iris if asset_of(iri) in theirs}
    if filters.unowned:
        iris = {iri for iri in iris if asset_of(iri) not in owned}
    if filters.tag:
        iris = {iri for iri, tag in query("tags").run(store, iris) if tag == filters.tag}
    return iris


def _result(
    root: Asset,
    nodes: Collection[Node],
    edges: Collection[Edge],
    walks: Collection[Walk],
    sparql: str,
) -> Lineage:
    return Lineage(
        root=root,
        nodes=sorted(nodes, key=attrgetter("depth", "full_name", "type")),
        edges=sorted(edges, key=attrgetter("upstream_name", "downstream_name")),
        truncated=any(each.stopped_at is not None for each in walks),
        query=sparql,
    )
