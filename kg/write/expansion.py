"""The pass `expand_json_ld`: turns a batch's new versions into triples."""

from collections.abc import Collection
from functools import cache

from kg.model import identity, kept, labels, terms
from kg.model.entities import Entity
from kg.model.expansion import describe_fields
from kg.model.terms import TYPE, Description, Nodes, Term
from kg.model.types import EntityType
from kg.shacl.graphs import UndecidedError
from kg.write.batch import Batch
from kg.write.draft import Draft

_START = f"<{identity.SCHEME}"


def expand_json_ld(batch: Batch) -> None:
    """New entities are expanded now, and the others when a shape first looks at them."""
    batch.graph = graph = Neighbourhood(batch.draft)
    new = (each.after for each in batch.merger.changes() if not (each.before or each.erased))
    batch.additions = [n_triples(graph, each) for each in new]


def n_triples(graph: "Neighbourhood", entity: Entity) -> str:
    return "" if entity.deleted else "".join(terms.lines(graph.triples(entity)))


@cache
def _classes(entity_type: EntityType) -> frozenset[Term]:
    return frozenset(f"<{each}>" for each in entity_type.class_iris)


class Neighbourhood:
    """A draft as a graph. An entity is expanded when it is first looked at."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._described: dict[str, Nodes] = {}
        self._classes: dict[Term, Collection[Term]] = {}

    def triples(self, entity: Entity) -> Nodes:
        return labels.added_to(kept.added_to(self.of_fields(entity), entity), entity)

    def of_fields(self, entity: Entity) -> Nodes:
        """The built-in shapes see these triples, since kept ones state no fact of the catalog's."""
        if entity.id not in self._described:
            self._described[entity.id] = describe_fields(entity)
        return self._described[entity.id]

    def nodes(self, entity: Entity) -> Nodes:
        """The entity's own node and the nodes nested in it."""
        nodes = self.of_fields(entity)
        return (
            {n: about for n, about in nodes.items() if entity.id in n} if entity.is_edge else nodes
        )

    def _holder(self, node: Term) -> Entity | None:
        return self._draft.entity(identity.id_of(node[1:-1])) if node.startswith(_START) else None

    def about(self, node: Term) -> Description:
        described = self._described.get(node[len(_START) : len(_START) + 36])
        if described is None and (entity := self._holder(node)):
            described = self.of_fields(entity)
        return described.get(node, {}) if described else {}

    def values(self, node: Term, predicate: Term) -> Collection[Term]:
        return self.about(node).get(predicate, ())

    def subjects(self, predicate: Term, value: Term) -> Collection[Term]:
        raise UndecidedError  # A built-in shape only looks forward.

    def classes(self, node: Term) -> Collection[Term]:
        if node not in self._classes:
            # Most references need no more than the type, so skip the expansion.
            entity = None if "#" in node else self._holder(node)
            self._classes[node] = (
                _classes(entity.type) if entity else self.about(node).get(TYPE, ())
            )
        return self._classes[node]
