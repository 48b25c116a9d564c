"""The part of the graph that the shapes look at: a record's triples, and what they point to."""

from collections.abc import Collection, Iterable, Iterator, Mapping

from pyoxigraph import NamedNode, Quad

from kg.gate.draft import Draft
from kg.model import identity
from kg.model.entities import Entity
from kg.model.expansion import expand
from kg.model.triples import Description, Value, index
from kg.model.vocabulary import RDF_TYPE


class Neighbourhood:
    """A draft as a graph. An entity is expanded when it is first looked at."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._triples: dict[str, list[Quad]] = {}
        self._nodes: dict[str, dict[str, Description]] = {}

    def triples(self, entity: Entity) -> list[Quad]:
        if entity.id not in self._triples:
            self._triples[entity.id] = expand(entity)
        return self._triples[entity.id]

    def nodes(self, entity: Entity) -> Mapping[str, Description]:
        """The entity's own node and the nodes nested in it."""
        if entity.id not in self._nodes:
            nodes = index(self.triples(entity)).items()
            self._nodes[entity.id] = {n: about for n, about in nodes if n.startswith(entity.iri)}
        return self._nodes[entity.id]

    def _holder(self, node: Value) -> Entity | None:
        if isinstance(node, str) and node.startswith(identity.SCHEME):
            return self._draft.entity(identity.id_of(node))
        return None

    def about(self, node: Value) -> Description:
        entity = self._holder(node)
        return self.nodes(entity).get(str(node), {}) if entity else {}

    def classes(self, node: Value) -> Collection[Value]:
        entity = self._holder(node)
        if entity and entity.iri == node:
            return entity.type.class_iris  # Most references need no more, so skip the expansion.
        return self.about(node).get(RDF_TYPE, ())

    def around(self, nodes: Iterable[Value], properties: Collection[str]) -> Iterator[Quad]:
        """The triples that can be reached from these nodes along these properties."""
        waiting = [node for node in nodes if isinstance(node, str)]
        seen = set(waiting)
        while waiting:
            node = waiting.pop()
            for name, values in self.about(node).items():
                for value in values if name in properties else ():
                    if isinstance(value, str) and value not in seen:
                        seen.add(value)
                        waiting.append(value)
                    held = NamedNode(value) if isinstance(value, str) else value
                    yield Quad(NamedNode(node), NamedNode(name), held)
