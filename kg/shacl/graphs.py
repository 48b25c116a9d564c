"""The data graph and the shapes graph as a compiled shape reads them, and property paths."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Protocol

from pyoxigraph import Quad

from kg.model import terms
from kg.model.terms import PREFIXES, Description, Nodes, Term

SH = f"<{PREFIXES['sh']}"
TRUE = f'"true"^^{terms.BOOLEAN}'
TARGETS = ("targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf")

_FIRST, _REST = terms.iri("rdf:first"), terms.iri("rdf:rest")
_CLASSES = {terms.iri("rdfs:Class"), terms.iri("owl:Class")}

Parameters = dict[str, list[Term]]
"""A node's values for the properties of SHACL, by their local names."""


class UndecidedError(Exception):
    """The compiled shapes cannot decide this, so pySHACL has to."""


class DataGraph(Protocol):
    def about(self, node: Term) -> Description: ...
    def values(self, node: Term, predicate: Term) -> Collection[Term]: ...
    def subjects(self, predicate: Term, value: Term) -> Collection[Term]: ...
    def classes(self, node: Term) -> Collection[Term]:
        """A node's classes, with their superclasses."""


class ShapesGraph:
    def __init__(self, triples: Iterable[Quad]) -> None:
        self.nodes: Nodes = terms.index(triples)

    def parameters(self, node: Term) -> Parameters:
        about = self.nodes.get(node, {})
        return {name[len(SH) : -1]: held for name, held in about.items() if name.startswith(SH)}

    def items(self, head: Term) -> list[Term]:
        """The items of an RDF list."""
        items: list[Term] = []
        while _FIRST in (cell := self.nodes.get(head, {})):
            if _REST not in cell or len(items) > len(self.nodes):
                raise UndecidedError
            items.append(cell[_FIRST][0])
            head = cell[_REST][0]
        return items

    def targets(self, node: Term) -> Parameters:
        """A shape's targets by kind. A shape that is also a class targets its own instances."""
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
        """The shapes that a parameter validates the value nodes against."""
        if name in ("and", "or", "xone"):
            return self.items(value)
        return [value] if name in ("node", "property", "not", "qualifiedValueShape") else []

    def members_of(self, node: Term) -> list[Term]:
        given = ((name, value) for name, held in self.parameters(node).items() for value in held)
        return [member for name, value in given for member in self.members(name, value)]

    def siblings(self, node: Term) -> list[Term]:
        """SHACL's sibling shapes.

        A value that conforms to one does not count for this qualified shape.
        """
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


_DEEPEST = 50
_MARKS = {"zeroOrOnePath": "?", "zeroOrMorePath": "*", "oneOrMorePath": "+"}


@dataclass(frozen=True, slots=True)
class PredicatePath:
    predicate: Term
    is_inverse: bool = False

    def follow(self, graph: DataGraph, start: Term) -> Collection[Term]:
        if self.is_inverse:
            return graph.subjects(self.predicate, start)
        return graph.values(start, self.predicate)

    def __str__(self) -> str:
        return "^" * self.is_inverse + self.predicate


@dataclass(frozen=True, slots=True)
class Sequence:
    parts: tuple["Path", ...]

    def follow(self, graph: DataGraph, start: Term) -> Collection[Term]:
        nodes = {start}
        for part in self.parts:
            nodes = {value for node in nodes for value in part.follow(graph, node)}
        return nodes

    def __str__(self) -> str:
        return f"({'/'.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class Alternative:
    parts: tuple["Path", ...]

    def follow(self, graph: DataGraph, start: Term) -> Collection[Term]:
        return {value for part in self.parts for value in part.follow(graph, start)}

    def __str__(self) -> str:
        return f"({'|'.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class RepeatedPath:
    part: "Path"
    mark: str
    """`?`, `*` or `+`."""

    def follow(self, graph: DataGraph, start: Term) -> Collection[Term]:
        reached = set(self.part.follow(graph, start))
        frontier = set() if self.mark == "?" else reached
        while frontier := {v for node in frontier for v in self.part.follow(graph, node)} - reached:
            reached |= frontier
        return reached if self.mark == "+" else reached | {start}

    def __str__(self) -> str:
        return f"({self.part}){self.mark}"


Path = PredicatePath | Sequence | Alternative | RepeatedPath
"""`follow` gives the distinct value nodes, and `str` the path as SPARQL writes it."""


def read(shapes: ShapesGraph, node: Term, is_inverse: bool = False, depth: int = 0) -> Path:
    if node[0] == "<":
        return PredicatePath(node, is_inverse)
    if depth > _DEEPEST:
        raise UndecidedError

    def each(head: Term) -> tuple[Path, ...]:
        return tuple(read(shapes, item, is_inverse, depth + 1) for item in shapes.items(head))

    match [*shapes.parameters(node).items()], each(node):
        case [], (_, _, *_) as parts:
            return Sequence(parts[::-1] if is_inverse else parts)
        case [("alternativePath", [choices])], ():
            return Alternative(each(choices))
        case [("inversePath", [inner])], ():
            return read(shapes, inner, not is_inverse, depth + 1)
        case [(name, [inner])], () if name in _MARKS:
            return RepeatedPath(read(shapes, inner, is_inverse, depth + 1), _MARKS[name])
    raise UndecidedError
