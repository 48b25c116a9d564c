"""The failing tests that bear on an answer of lineage or impact, read from the graph alone."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from operator import attrgetter

from pyoxigraph import Store

from kg.graph.answers import Asset, FailingTest, Lineage
from kg.graph.library import query
from kg.graph.walk import Course, walk
from kg.model import identity, names

_NAME = attrgetter("full_name")


def with_failing_tests(store: Store, answer: Lineage, upstream: Course | None = None) -> Lineage:
    """Marks the nodes. An answer that has not looked upstream of its root gives the course."""
    root = _iri(answer.root)
    if not any(query("any_failing_test").run(store, [root])):
        return answer
    above = {_iri(node) for node in answer.nodes if node.direction != "down"}
    if upstream:
        # Column lineage may have gaps, so all that feeds the column's asset counts.
        above = {*walk(store, _holder(root), upstream, None, with_edges=False).depths}
    failing = failing_by_asset(
        store, {_holder(iri) for iri in (root, *above, *map(_iri, answer.nodes))}
    )

    def of(iri: str) -> tuple[FailingTest, ...]:
        tests = failing.get(_holder(iri), ())
        return tuple(test for test in tests if _bears_on(test, identity.path_of(iri)))

    nodes = [
        replace(node, failing_tests=tests) if (tests := of(_iri(node))) else node
        for node in answer.nodes
    ]
    own = of(root)
    others = {test for iri in above for test in of(iri)}.difference(own)
    return replace(answer, nodes=nodes, failing_tests=(*own, *sorted(others, key=_NAME)))


def _iri(asset: Asset) -> str:
    return identity.SCHEME + asset.id


def _holder(iri: str) -> str:
    return iri.partition("#")[0]


def _bears_on(test: FailingTest, path: list[str]) -> bool:
    """A column has its own tests, those of what it holds or is held by, and the whole asset's."""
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
