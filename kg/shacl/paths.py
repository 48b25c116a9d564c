"""SHACL's property paths."""

from collections.abc import Collection
from dataclasses import dataclass

from kg.model.terms import Term
from kg.shacl.graphs import DoubtError, Graph, ShapesGraph

_DEEPEST = 50
_MARKS = {"zeroOrOnePath": "?", "zeroOrMorePath": "*", "oneOrMorePath": "+"}


@dataclass(frozen=True, slots=True)
class Step:
    predicate: Term
    is_inverse: bool = False

    def follow(self, graph: Graph, start: Term) -> Collection[Term]:
        if self.is_inverse:
            return graph.subjects(self.predicate, start)
        return graph.values(start, self.predicate)

    def __str__(self) -> str:
        return "^" * self.is_inverse + self.predicate


@dataclass(frozen=True, slots=True)
class Sequence:
    parts: tuple["Path", ...]

    def follow(self, graph: Graph, start: Term) -> Collection[Term]:
        nodes = {start}
        for part in self.parts:
            nodes = {value for node in nodes for value in part.follow(graph, node)}
        return nodes

    def __str__(self) -> str:
        return f"({'/'.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class Alternative:
    parts: tuple["Path", ...]

    def follow(self, graph: Graph, start: Term) -> Collection[Term]:
        return {value for part in self.parts for value in part.follow(graph, start)}

    def __str__(self) -> str:
        return f"({'|'.join(map(str, self.parts))})"


@dataclass(frozen=True, slots=True)
class Repetition:
    part: "Path"
    mark: str
    """`?`, `*` or `+`."""

    def follow(self, graph: Graph, start: Term) -> Collection[Term]:
        reached = set(self.part.follow(graph, start))
        frontier = set() if self.mark == "?" else reached
        while frontier := {v for node in frontier for v in self.part.follow(graph, node)} - reached:
            reached |= frontier
        return reached if self.mark == "+" else reached | {start}

    def __str__(self) -> str:
        return f"({self.part}){self.mark}"


Path = Step | Sequence | Alternative | Repetition
"""`follow` gives the distinct value nodes, and `str` the path as SPARQL writes it."""


def read(shapes: ShapesGraph, node: Term, is_inverse: bool = False, depth: int = 0) -> Path:
    if node[0] == "<":
        return Step(node, is_inverse)
    if depth > _DEEPEST:
        raise DoubtError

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
            return Repetition(read(shapes, inner, is_inverse, depth + 1), _MARKS[name])
    raise DoubtError
