"""What a compiled shape asks of the data graph, and of the shapes graph."""

from collections.abc import Collection, Iterable
from typing import Protocol

from pyoxigraph import Quad

from kg.model import terms
from kg.model.terms import Description, Nodes, Term
from kg.model.vocabulary import PREFIXES

SH = f"<{PREFIXES['sh']}"
TRUE = f'"true"^^{terms.BOOLEAN}'
TARGETS = ("targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf")

_FIRST, _REST = terms.iri("rdf:first"), terms.iri("rdf:rest")
_CLASSES = {terms.iri("rdfs:Class"), terms.iri("owl:Class")}

Parameters = dict[str, list[Term]]
"""A node's values for the properties of SHACL, by their local names."""


class DoubtError(Exception):
    """Only pySHACL can judge this."""


class Graph(Protocol):
    def about(self, node: Term) -> Description: ...
    def values(self, node: Term, predicate: Term) -> Collection[Term]: ...
    def subjects(self, predicate: Term, value: Term) -> Collection[Term]: ...
    def classes(self, node: Term) -> Collection[Term]:
        """With their superclasses."""


class ShapesGraph:
    def __init__(self, triples: Iterable[Quad]) -> None:
        self.nodes: Nodes = terms.index(triples)

    def parameters(self, node: Term) -> Parameters:
        about = self.nodes.get(node, {})
        return {name[len(SH) : -1]: held for name, held in about.items() if name.startswith(SH)}

    def items(self, head: Term) -> list[Term]:
        """Of an RDF list."""
        items: list[Term] = []
        while _FIRST in (cell := self.nodes.get(head, {})):
            if _REST not in cell or len(items) > len(self.nodes):
                raise DoubtError
            items.append(cell[_FIRST][0])
            head = cell[_REST][0]
        return items

    def targets(self, node: Term) -> Parameters:
        """A shape that is a class as well has its instances for targets."""
        parameters = self.parameters(node)
        found = {kind: parameters[kind] for kind in TARGETS if kind in parameters}
        if parameters and _CLASSES.intersection(self.nodes[node].get(terms.TYPE, ())):
            found["targetClass"] = [*found.get("targetClass", ()), node]
        return found

    def is_off(self, node: Term) -> bool:
        return self.parameters(node).get("deactivated") == [TRUE]

    def targeted(self) -> list[Term]:
        return [node for node in self.nodes if self.targets(node) and not self.is_off(node)]

    def members(self, name: str, value: Term) -> list[Term]:
        """The shapes that a parameter holds the value nodes against."""
        if name in ("and", "or", "xone"):
            return self.items(value)
        return [value] if name in ("node", "property", "not", "qualifiedValueShape") else []

    def members_of(self, node: Term) -> list[Term]:
        given = ((name, value) for name, held in self.parameters(node).items() for value in held)
        return [member for name, value in given for member in self.members(name, value)]

    def siblings(self, node: Term) -> list[Term]:
        """The shapes that a value may not conform to, if it is to count for a qualified one."""
        own = self.parameters(node)
        if own.get("qualifiedValueShapesDisjoint") != [TRUE]:
            return []
        families = (self.parameters(parent).get("property", []) for parent in self.nodes)
        return [
            shape
            for family in families
            if node in family
            for each in family
            for shape in self.parameters(each).get("qualifiedValueShape", ())
            if shape not in own.get("qualifiedValueShape", ())
        ]
