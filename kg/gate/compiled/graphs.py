"""What a compiled shape asks of a graph, and the paths that it follows there."""

from collections.abc import Callable, Collection, Iterable
from typing import Protocol

from kg.model.terms import Description, Nodes, Term


class UnknownError(Exception):
    """A shape uses something that only pySHACL can judge."""


class Graph(Protocol):
    def about(self, node: Term) -> Description: ...
    def classes(self, node: Term) -> Collection[Term]:
        """With their superclasses."""


Path = Callable[[Graph, Term], Collection[Term]]
"""From a node to its distinct value nodes."""


def step(predicate: Term) -> Path:
    return lambda graph, start: graph.about(start).get(predicate, ())


def sequence(steps: list[Path]) -> Path:
    def follow(graph: Graph, start: Term) -> Collection[Term]:
        nodes = {start}
        for each in steps:
            nodes = {value for node in nodes for value in each(graph, node)}
        return nodes

    return follow


def either(paths: list[Path]) -> Path:
    return lambda graph, start: {value for path in paths for value in path(graph, start)}


def itself(graph: Graph, start: Term) -> Collection[Term]:
    return (start,)


def repeated(path: Path) -> Path:
    """Once or more."""

    def follow(graph: Graph, start: Term) -> Collection[Term]:
        reached: set[Term] = set()
        frontier = {start}
        while frontier := {value for node in frontier for value in path(graph, node)} - reached:
            reached |= frontier
        return reached

    return follow


def around(graph: Graph, nodes: Iterable[Term], properties: Collection[Term] | None) -> Nodes:
    """The triples that can be reached from these nodes along these properties, or along any."""
    found: Nodes = {}
    waiting = list(nodes)
    while waiting:
        if (node := waiting.pop()) not in found and node[0] != '"':
            about = graph.about(node)
            found[node] = {p: about[p] for p in about if properties is None or p in properties}
            waiting += (value for values in found[node].values() for value in values)
    return found
