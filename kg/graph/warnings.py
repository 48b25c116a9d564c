"""What lineage and impact warn of: failing tests, and gaps that may explain an empty result."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from operator import attrgetter

from pyoxigraph import Store

from kg.graph.results import Asset, Direction, FailingTest, Lineage
from kg.graph.walk import COLUMN_IMPACT, Traversal, asset_of, query, walk
from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.names import counted
from kg.model.references import LedgerView

_MOST_NAMED = 3
_NAME = attrgetter("full_name")


def impact_gaps(store: Store, ledger: LedgerView, root: Subject) -> Iterator[str]:
    entity = root.entity
    if not any(_neighbours(store, entity, step) for step in ("upstream", "downstream", "inputs")):
        yield f"No lineage is recorded for the {entity.in_words}."
    if views := _neighbours(store, entity, "untraced_views"):
        yield (
            f"What {counted(len(views), 'view')} of its database may read is not recorded: "
            f"{_named(ledger, views)}."
        )
    for other in ledger.ending_like(entity.full_name):
        if _may_stand_for(other, entity) and _neighbours(store, other, "downstream"):
            yield (
                f"The placeholder {other.typed_name} has dependants. If it is this "
                f"{entity.type.name}, run: catagraph merge {other.typed_name} {entity.typed_name}"
            )


def lineage_gaps(
    store: Store, ledger: LedgerView, column: Subject, direction: Direction
) -> Iterator[str]:
    """A column's lineage lists only columns, so it leaves out edges with no column mapping."""
    entity = column.entity
    if direction != "down" and (feeds := _neighbours(store, entity, "unmapped_upstream")):
        yield f"No complete column mapping says what comes from {_named(ledger, feeds)}."
    if direction != "up":
        hops = walk(store, column.iri, COLUMN_IMPACT, 1, with_edges=False).hops
        if users := {far for _, far in hops}:
            yield f"It may be used by {_named(ledger, users)}. Ask for its impact."


def _neighbours(store: Store, entity: Entity, step: str) -> set[str]:
    return {row[1] for row in query(step).run(store, [entity.iri])} - {entity.iri}


def _may_stand_for(other: Entity, entity: Entity) -> bool:
    """Whether `other` is a same-named placeholder, as from a tool that misnames the service."""
    own, theirs = (names.split(each.full_name.casefold())[-1] for each in (entity, other))
    is_alike = other.type is entity.type and other.id != entity.id and own == theirs
    return is_alike and not other.deleted and bool(other.document.get("placeholder"))


def _named(ledger: LedgerView, iris: set[str]) -> str:
    found = sorted(row[2] for row in ledger.labels([*set(map(identity.id_of, iris))]))
    return names.first_few(found, _MOST_NAMED)


def with_failing_tests(store: Store, result: Lineage, upstream: Traversal | None = None) -> Lineage:
    """Adds the failing tests. Pass `upstream` if the result has not looked upstream itself."""
    root = _iri(result.root)
    if not any(query("any_failing_test").run(store, [root])):
        return result
    above = {_iri(node) for node in result.nodes if node.direction != "down"}
    if upstream:
        # Column lineage may have gaps, so all that feeds the column's asset counts.
        above = {*walk(store, asset_of(root), upstream, None, with_edges=False).depths}
    failing = failing_by_asset(
        store, {asset_of(iri) for iri in (root, *above, *map(_iri, result.nodes))}
    )

    def of(iri: str) -> tuple[FailingTest, ...]:
        tests = failing.get(asset_of(iri), ())
        return tuple(test for test in tests if _applies_to(test, identity.path_of(iri)))

    nodes = [
        node.replace(failing_tests=tests) if (tests := of(_iri(node))) else node
        for node in result.nodes
    ]
    own = of(root)
    others = {test for iri in above for test in of(iri)}.difference(own)
    return result.replace(nodes=nodes, failing_tests=(*own, *sorted(others, key=_NAME)))


def _iri(asset: Asset) -> str:
    return identity.SCHEME + asset.id


def _applies_to(test: FailingTest, path: list[str]) -> bool:
    """A test applies to its column, that column's parents and children, or the whole asset."""
    tested = names.split(test.column) if test.column else []
    return all(one == other for one, other in zip(tested, path, strict=False))


def failing_by_asset(store: Store, assets: Collection[str]) -> dict[str, list[FailingTest]]:
    rows = list(query("failing_tests").run(store, assets))
    columns = {case: names.join(identity.path_of(iri)) for _, case, _, _, iri in rows if iri}
    found = defaultdict(list)
    for asset, case, full_name, status, _ in sorted(rows, key=lambda row: row[2]):
        if full_name:
            *holder, name = names.split(full_name)
            place = (names.join(holder), columns.get(case))
            found[asset].append(FailingTest(identity.id_of(case), name, full_name, *place, status))
    return found
