"""Shapes as functions, and which of them a node calls for."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from functools import lru_cache
from typing import NamedTuple

from pyoxigraph import Quad

from kg.gate.compiled import graphs, values
from kg.gate.compiled.graphs import Graph, Path, UnknownError
from kg.gate.compiled.queries import Query
from kg.model import terms
from kg.model.terms import TYPE, Description, Term
from kg.model.vocabulary import PREFIXES

Constraint = Callable[[Graph, Term, Collection[Term]], bool]
"""Takes the graph, the focus node and the value nodes."""

_SH = f"<{PREFIXES['sh']}"
_FIRST, _REST = terms.iri("rdf:first"), terms.iri("rdf:rest")
_TRUE = f'"true"^^{terms.BOOLEAN}'
_TARGETS = ("targetClass", "targetNode", "targetSubjectsOf", "targetObjectsOf")
_NO_EFFECT = {"path", "message", "severity", "name", "description", "order", "group", *_TARGETS}
_NEEDS_VALUES = {"minCount", "hasValue", "equals", "sparql"}
"""The constraints that can fail where a path leads to nothing."""
_CLASSES = {terms.iri("rdfs:Class"), terms.iri("owl:Class")}
_EXTENSIONS = {terms.iri(name) for name in ("sh:target", "sh:parameter", "rdfs:subClassOf")}
"""Any of these in the shapes can make targets or constraints that are not seen here."""


class _Shape(NamedTuple):
    holds: Callable[[Graph, Term], bool]
    only_with: Term | None = None
    """A property without which any node conforms."""


_DOUBT = _Shape(lambda graph, focus: False)


class CompiledShapes:
    def __init__(self, shapes: Iterable[Quad]) -> None:
        self._triples = terms.index(shapes)
        self._reach = {TYPE}
        self._is_all_known = True
        self._compiling: list[Term] = []
        self._by_class, self._by_node, self._by_subject, self._by_object = map(
            self._targeted, _TARGETS
        )
        self._is_plain = not any(
            about.keys() & _EXTENSIONS or _CLASSES.intersection(about.get(TYPE, ()))
            for about in self._triples.values()
        )
        self._called_for = lru_cache(4096)(self._select)

    @property
    def reach(self) -> Collection[Term] | None:
        """The properties that the shapes read beyond the focus node, if that is known."""
        return self._reach if self._is_all_known and self._is_plain else None

    @property
    def target_nodes(self) -> Collection[Term]:
        return self._by_node.keys()

    def conforms(self, graph: Graph, nodes: Mapping[Term, Description]) -> bool:
        """Whether these nodes surely give no result, not even a warning.

        Each has to list its superclasses among its types.
        """
        for node, description in nodes.items():
            for shape in self._called_for(*description, None, *description.get(TYPE, ())):
                if not shape.holds(graph, node):
                    return False
        if self._by_node or self._by_object:
            return self._is_plain and all(s.holds(graph, n) for s, n in self._rarer_targets(nodes))
        return self._is_plain

    def _select(self, *key: Term | None) -> list[_Shape]:
        """The key is a node's properties, `None`, and its types."""
        properties, types = key[: key.index(None)], key[key.index(None) + 1 :]
        shapes = [s for name in properties for s in self._by_subject.get(str(name), ())]
        shapes += [s for kind in types for s in self._by_class.get(str(kind), ())]
        return [shape for shape in shapes if shape.only_with in (None, *properties)]

    def _rarer_targets(self, nodes: Mapping[Term, Description]) -> Iterator[tuple[_Shape, Term]]:
        for node, description in nodes.items():
            yield from ((shape, node) for shape in self._by_node.get(node, ()))
            for name in description.keys() & self._by_object.keys():
                yield from (
                    (s, value) for s in self._by_object[name] for value in description[name]
                )

    def _targeted(self, kind: str) -> dict[Term, list[_Shape]]:
        targets: dict[Term, list[_Shape]] = {}
        for node, about in self._triples.items():
            for value in about.get(f"{_SH}{kind}>", ()):
                targets.setdefault(value, []).append(self._shape(node, at_focus=True))
        return targets

    def _parameters(self, node: Term) -> dict[str, list[Term]]:
        about = self._triples.get(node, {})
        return {name[len(_SH) : -1]: held for name, held in about.items() if name.startswith(_SH)}

    def _items(self, head: Term) -> list[Term]:
        items: list[Term] = []
        while _FIRST in (cell := self._triples.get(head, {})):
            if _REST not in cell or len(items) > len(self._triples):
                raise UnknownError
            items.append(cell[_FIRST][0])
            head = cell[_REST][0]
        return items

    def _shape(self, node: Term, *, at_focus: bool) -> _Shape:
        parameters = self._parameters(node)
        if parameters.get("deactivated") == [_TRUE]:
            return _Shape(lambda graph, focus: True)
        if node in self._compiling or len(parameters.get("path", ())) > 1:
            self._is_all_known = False
            return _DOUBT
        self._compiling.append(node)
        try:
            if "path" in parameters:
                return self._property_shape(parameters, at_focus)
            return self._node_shape(parameters, at_focus)
        except UnknownError:
            self._is_all_known = False
            return _DOUBT
        finally:
            self._compiling.pop()

    def _constraints(
        self, parameters: dict[str, list[Term]], values_at_focus: bool, at_focus: bool
    ) -> Constraint:
        each = [
            self._constraint(name, value, values_at_focus, at_focus)
            for name, held in parameters.items()
            if name not in _NO_EFFECT
            for value in held
        ]
        if len(each) == 1:
            return each[0]
        return lambda graph, focus, nodes: all(holds(graph, focus, nodes) for holds in each)

    def _node_shape(self, parameters: dict[str, list[Term]], at_focus: bool) -> _Shape:
        if parameters.keys() & {"minCount", "maxCount", "lessThan", "lessThanOrEquals"}:
            raise UnknownError  # The shape is ill-formed.
        holds = self._constraints(parameters, at_focus, at_focus)
        only_with = None
        if parameters.keys() - _NO_EFFECT == {"or"} and len(parameters["or"]) == 1:
            members = (self._shape(m, at_focus=at_focus) for m in self._items(parameters["or"][0]))
            only_with = next((member.only_with for member in members if member.only_with), None)
        return _Shape(lambda graph, focus: holds(graph, focus, (focus,)), only_with)

    def _property_shape(self, parameters: dict[str, list[Term]], at_focus: bool) -> _Shape:
        [written] = parameters["path"]
        path, holds = self._path(written, at_focus), self._constraints(parameters, False, at_focus)
        first = [*self._items(written), written][0]
        only_with = first if first[0] == "<" and _NEEDS_VALUES.isdisjoint(parameters) else None
        return _Shape(lambda graph, focus: holds(graph, focus, path(graph, focus)), only_with)

    def _path(self, node: Term, at_focus: bool) -> Path:
        if node[0] == "<":
            if not at_focus:
                self._reach.add(node)
            return graphs.step(node)
        if (steps := self._items(node)) and not self._parameters(node):
            return graphs.sequence([self._path(s, at_focus and not n) for n, s in enumerate(steps)])
        match [*self._parameters(node).items()] if not steps else None:
            case [("alternativePath", [choices])]:
                return graphs.either([self._path(each, at_focus) for each in self._items(choices)])
            case [("zeroOrOnePath", [inner])]:
                return graphs.either([graphs.itself, self._path(inner, at_focus)])
            case [("oneOrMorePath", [inner])]:
                return graphs.repeated(self._path(inner, at_focus=False))
            case [("zeroOrMorePath", [inner])]:
                return graphs.either([graphs.itself, graphs.repeated(self._path(inner, False))])
        raise UnknownError

    def _constraint(
        self, name: str, value: Term, values_at_focus: bool, at_focus: bool
    ) -> Constraint:
        """The flags say whether the value nodes, and the shape's focus, are the target itself."""
        match name:
            case "class":
                return _of_class(value)
            case "node" | "property" | "or" | "and":
                members = self._items(value) if name in ("or", "and") else [value]
                shapes = [self._shape(member, at_focus=values_at_focus).holds for member in members]
                enough = any if name == "or" else all
                return lambda graph, _, nodes: all(
                    enough(s(graph, n) for s in shapes) for n in nodes
                )
            case "in":
                allowed = set(self._items(value))
                return lambda graph, _, nodes: allowed.issuperset(nodes)
            case _ if name in values.COMPARISONS:
                others, compare = self._path(value, at_focus), values.COMPARISONS[name]
                return lambda graph, focus, nodes: compare(nodes, others(graph, focus))
            case "sparql" if values_at_focus:
                return self._query(self._parameters(value))
        test = values.test(name, value)
        return lambda graph, _, nodes: test(nodes)

    def _query(self, parameters: dict[str, list[Term]]) -> Constraint:
        if parameters.keys() - {"message"} != {"select"} or len(parameters["select"]) > 1:
            raise UnknownError
        query = Query(terms.lexical(parameters["select"][0]))
        self._reach |= query.properties
        return lambda graph, focus, _: query.finds_nothing(graph, focus)


def _of_class(wanted: Term) -> Constraint:
    def holds(graph: Graph, focus: Term, nodes: Collection[Term]) -> bool:
        for node in nodes:  # noqa: SIM110 - A generator would double the cost of checking an edge.
            if wanted not in graph.classes(node):
                return False
        return True

    return holds
