"""Which triples a shape reads, as an automaton whose steps start at the focus node.

Run forwards, it gives the part of the graph that pySHACL needs for a node. Run backwards, it gives
the focus nodes that a changed triple affects.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import NamedTuple

from kg.model.entailment import Entailment, inverse
from kg.model.terms import TYPE, Nodes, Term
from kg.shacl import graphs
from kg.shacl.graphs import (
    TRUE,
    Alternative,
    DataGraph,
    Path,
    PredicatePath,
    Sequence,
    ShapesGraph,
    UndecidedError,
)
from kg.shacl.queries import SparqlConstraint
from kg.shacl.values import COMPARISONS

ANY = "*"
"""Stands for every property, because a closed shape reads them all."""
_START, _END = 0, 1


class Move(NamedTuple):
    start: int
    step: PredicatePath | None
    """`None` changes the state and stays at the same node."""
    end: int


class Reads:
    """The automaton of one shape. `only` narrows it to one value of one parameter.

    With an `entailment`, its steps are along the stored properties that entail the shape's.
    """

    def __init__(
        self,
        shapes: ShapesGraph,
        node: Term,
        only: tuple[str, Term] | None = None,
        entailment: Entailment | None = None,
    ) -> None:
        self._shapes, self._entailment = shapes, entailment
        self._states = itertools.count(_END + 1)
        self._entries: dict[Term, int] = {}
        self._leaving: dict[int, list[Move]] = defaultdict(list)
        self._arriving: dict[int, list[Move]] = defaultdict(list)
        self.moves: list[tuple[int, PredicatePath]] = []
        """Every step of the automaton, with the state that it starts from."""
        self._shape(_START, node, only)

    def _add(self, start: int, step: PredicatePath | None, end: int) -> None:
        self._leaving[start].append(move := Move(start, step, end))
        self._arriving[end].append(move)
        if step:
            self.moves.append((start, step))

    def _step(self, start: int, step: PredicatePath, end: int) -> None:
        if self._entailment is None:
            self._add(start, step, end)
            return
        for chain in self._entailment.chains(step.predicate):
            states = [start, *(next(self._states) for _ in chain[1:]), end]
            for place, link in enumerate(inverse(chain) if step.is_inverse else chain):
                self._add(states[place], PredicatePath(*link), states[place + 1])

    def _shape(self, focus: int, node: Term, only: tuple[str, Term] | None = None) -> None:
        parameters, value = self._shapes.parameters(node), focus
        for written in parameters.get("path", ()):
            value = self._path(focus, graphs.read(self._shapes, written))
        for name, given in [only] if only else ((n, g) for n in parameters for g in parameters[n]):
            members = self._shapes.members(name, given)
            if name in ("qualifiedMinCount", "qualifiedMaxCount"):
                members = parameters.get("qualifiedValueShape", []) + self._shapes.siblings(node)
            for member in members:
                self._add(value, None, self._entry(member))
            self._directly(focus, value, name, given)

    def _directly(self, focus: int, value: int, name: str, given: Term) -> None:
        if name == "class":
            self._add(value, PredicatePath(TYPE), _END)
        elif name in COMPARISONS:
            self._step(focus, PredicatePath(given), _END)
        elif name == "closed" and given == TRUE:
            self._add(value, PredicatePath(ANY), _END)
        elif name == "sparql":
            with suppress(UndecidedError):  # The automaton cannot follow other queries.
                query, inside = (
                    SparqlConstraint.of(self._shapes.parameters(given)),
                    next(self._states),
                )
                self._add(focus, None, inside)
                for predicate in query.properties:
                    self._add(inside, PredicatePath(predicate), inside)

    def _entry(self, node: Term) -> int:
        if node not in self._entries:
            self._entries[node] = next(self._states)
            self._shape(self._entries[node], node)
        return self._entries[node]

    def _path(self, start: int, path: Path) -> int:
        """Adds the moves of a path, and returns the state in which it ends."""
        end = next(self._states)
        if isinstance(path, PredicatePath):
            self._step(start, path, end)
        elif isinstance(path, Sequence):
            for part in path.parts:
                start = self._path(start, part)
            self._add(start, None, end)
        elif isinstance(path, Alternative):
            for part in path.parts:
                self._add(self._path(start, part), None, end)
        else:
            self._add(start, None, before := next(self._states))
            self._add(after := self._path(before, path.part), None, end)
            if path.mark != "?":
                self._add(after, None, before)
            if path.mark != "+":
                self._add(start, None, end)
        return end

    def triples(self, graph: DataGraph, focus: Term) -> Nodes:
        """All the triples that the shape reads for one node, except the class hierarchy."""
        found: dict[Term, dict[Term, set[Term]]] = defaultdict(lambda: defaultdict(set))

        def onward(state: int, node: Term) -> Iterator[tuple[int, Term]]:
            for _, step, end in self._leaving.get(state, ()):
                if step is None:
                    yield end, node
                    continue
                for each in (
                    map(PredicatePath, graph.about(node)) if step.predicate == ANY else [step]
                ):
                    for other in each.follow(graph, node):
                        subject, value = (other, node) if each.is_inverse else (node, other)
                        found[subject][each.predicate].add(value)
                        yield end, other

        _reachable((_START, focus), onward)
        return {node: {p: list(held) for p, held in about.items()} for node, about in found.items()}

    def foci(
        self, graph: DataGraph, state: int, node: Term, is_fresh: Callable[[Term], bool]
    ) -> Iterable[Term]:
        """The focus nodes from which the shape reaches this node in this state.

        The search stops at a node that `is_fresh`. Only changed triples lead to such a node, and
        the caller follows those itself.
        """

        def back(state: int, node: Term) -> Iterator[tuple[int, Term]]:
            for start, step, _ in self._arriving.get(state, ()):
                if step is None:
                    yield start, node
                elif not is_fresh(node):
                    undone = PredicatePath(step.predicate, not step.is_inverse)
                    yield from ((start, other) for other in undone.follow(graph, node))

        return [node for state, node in _reachable((state, node), back) if state == _START]


_Place = tuple[int, Term]


def _reachable(first: _Place, onward: Callable[[int, Term], Iterable[_Place]]) -> set[_Place]:
    seen, waiting = {first}, [first]
    while waiting:
        fresh = set(onward(*waiting.pop())) - seen
        seen |= fresh
        waiting += fresh
    return seen
