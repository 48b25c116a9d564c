"""A quick SHACL check, compiled from the shapes. It says "conforms" or "ask pySHACL".

`True` is a promise and `False` is only a doubt, so a construct that is not known here compiles
to `False`. That is sound because nothing here negates: `sh:not`, `sh:xone` and qualified
shapes are among the unknown.
"""

import re
from collections.abc import Callable, Collection, Iterator, Mapping

from pyoxigraph import Literal, NamedNode, QuerySolutions, RdfFormat, Store, Variable, parse

from kg.gate.neighbourhood import Neighbourhood
from kg.model.triples import Description, Value, index
from kg.model.vocabulary import PREFIXES, RDF_TYPE, term

Path = Callable[[Neighbourhood, Value], Collection[Value]]
Shape = Callable[[Neighbourhood, Value], bool]
Constraint = Callable[[Neighbourhood, Value, Collection[Value]], bool]
"""Takes the graph, the focus node and the value nodes."""

_SH = PREFIXES["sh"]
_FIRST, _REST = term("rdf:first"), term("rdf:rest")
_STRING, _INTEGER = NamedNode(term("xsd:string")), NamedNode(term("xsd:integer"))
_NO_EFFECT = {
    "path",
    "message",
    "severity",
    "name",
    "description",
    "targetClass",
    "targetSubjectsOf",
}
_OTHER_TARGETS = {_SH + name for name in ("target", "targetNode", "targetObjectsOf")}
_CLASS_SHAPES = {term("rdfs:Class"), term("owl:Class")}


class _UnknownError(Exception):
    """A shape uses something that only pySHACL can judge."""


class CompiledShapes:
    def __init__(self, turtle: str) -> None:
        self._shapes: dict[Value, Description] = {}
        self._shapes.update(index(parse(turtle, RdfFormat.TURTLE)).items())
        self.reach = {RDF_TYPE}
        """The properties that the shapes read on nodes other than the focus node."""
        self._compiling: list[Value] = []
        self._by_class = self._targets("targetClass")
        self._by_property = self._targets("targetSubjectsOf")
        self._knows_targets = not any(
            shape.keys() & _OTHER_TARGETS or _CLASS_SHAPES.intersection(shape.get(RDF_TYPE, ()))
            for shape in self._shapes.values()
        )

    def conforms(self, graph: Neighbourhood, nodes: Mapping[str, Description]) -> bool:
        """Whether these focus nodes surely give no result, not even a warning."""
        for node, description in nodes.items():
            for name in description.keys() & self._by_property.keys():
                if not all(shape(graph, node) for shape in self._by_property[name]):
                    return False
            for kind in self._by_class.keys() & description.get(RDF_TYPE, ()):
                if not all(shape(graph, node) for shape in self._by_class[kind]):
                    return False
        return self._knows_targets

    def _targets(self, kind: str) -> dict[Value, list[Shape]]:
        targets: dict[Value, list[Shape]] = {}
        for node, shape in self._shapes.items():
            for value in shape.get(_SH + kind, ()):
                targets.setdefault(value, []).append(self._shape(node, at_focus=True))
        return targets

    def _shape(self, node: Value, *, at_focus: bool) -> Shape:
        if node in self._compiling:
            return lambda graph, focus: False
        shape = self._shapes.get(node, {})
        self._compiling.append(node)
        try:
            path = self._path(shape[_SH + "path"][0], at_focus) if _SH + "path" in shape else None
            constraints = [
                self._constraint(name.removeprefix(_SH), value, at_focus and path is None, at_focus)
                for name, values in shape.items()
                if name.startswith(_SH) and name.removeprefix(_SH) not in _NO_EFFECT
                for value in values
            ]
        except _UnknownError:
            return lambda graph, focus: False
        finally:
            self._compiling.pop()

        def holds(graph: Neighbourhood, focus: Value) -> bool:
            values = path(graph, focus) if path else (focus,)
            return all(constraint(graph, focus, values) for constraint in constraints)

        return holds

    def _items(self, head: Value) -> Iterator[Value]:
        while _FIRST in (cell := self._shapes.get(head, {})):
            yield cell[_FIRST][0]
            head = cell[_REST][0]

    def _path(self, node: Value, at_focus: bool) -> Path:
        if isinstance(node, str) and not node.startswith("_:"):
            if not at_focus:
                self.reach.add(node)
            return lambda graph, start: set(graph.about(start).get(node, ()))
        parts = self._shapes.get(node, {})
        if _FIRST in parts:
            steps = enumerate(self._items(node))
            return _sequence([self._path(step, at_focus and n == 0) for n, step in steps])
        if _SH + "oneOrMorePath" in parts:
            return _closure(self._path(parts[_SH + "oneOrMorePath"][0], at_focus=False))
        raise _UnknownError

    def _constraint(
        self, name: str, value: Value, values_at_focus: bool, at_focus: bool
    ) -> Constraint:
        """The flags say whether the value nodes, and the shape's focus, are the target itself."""
        match name:
            case "class":
                return lambda graph, _, values: all(value in graph.classes(v) for v in values)
            case "node" | "property" | "or":
                members = self._items(value) if name == "or" else [value]
                shapes = [self._shape(member, at_focus=values_at_focus) for member in members]
                return lambda graph, _, values: all(
                    any(s(graph, v) for s in shapes) for v in values
                )
            case "in":
                allowed = set(self._items(value))
                return lambda graph, _, values: allowed.issuperset(values)
            case "equals" | "disjoint" | "lessThanOrEquals":
                others, compare = self._path(value, at_focus), _COMPARISONS[name]
                return lambda graph, focus, values: compare(set(values), set(others(graph, focus)))
            case "sparql" if values_at_focus:
                return self._sparql(self._shapes.get(value, {}))
        return _plain_constraint(name, value)

    def _sparql(self, constraint: Description) -> Constraint:
        """Oxigraph runs the query on what the focus node reaches by the properties it names."""
        [query] = constraint.get(_SH + "select", [""])
        if not isinstance(query, Literal) or _SH + "prefixes" in constraint:
            raise _UnknownError
        text = query.value
        prefixes = dict(re.findall(r"PREFIX\s+(\w+):\s*<([^>]*)>", text))
        used = re.findall(r"\b(\w+):(\w+)", text)
        properties = {prefixes[prefix] + local for prefix, local in used if prefix in prefixes}
        self.reach |= properties

        def finds_nothing(graph: Neighbourhood, focus: Value, _: Collection[Value]) -> bool:
            store = Store()
            store.extend(graph.around([focus], properties))
            rows = store.query(text, substitutions={Variable("this"): NamedNode(str(focus))})
            return isinstance(rows, QuerySolutions) and next(rows, None) is None

        return finds_nothing


def _plain_constraint(name: str, value: Value) -> Constraint:
    text = value.value if isinstance(value, Literal) else value
    match name:
        case "maxCount":
            most = int(text)
            return lambda graph, _, values: len(values) <= most
        case "minCount" if text == "1":
            return lambda graph, _, values: len(values) > 0
        case "hasValue":
            return lambda graph, _, values: value in values
        case "pattern":
            pattern = re.compile(text)
            return lambda graph, _, values: all(
                isinstance(v, Literal) and v.datatype == _STRING and pattern.search(v.value)
                for v in values
            )
    raise _UnknownError


def _sequence(steps: list[Path]) -> Path:
    def follow(graph: Neighbourhood, start: Value) -> Collection[Value]:
        nodes = {start}
        for step in steps:
            nodes = {value for node in nodes for value in step(graph, node)}
        return nodes

    return follow


def _closure(step: Path) -> Path:
    def follow(graph: Neighbourhood, start: Value) -> Collection[Value]:
        reached: set[Value] = set()
        frontier = {start}
        while frontier := {value for node in frontier for value in step(graph, node)} - reached:
            reached |= frontier
        return reached

    return follow


def _disjoint(values: set[Value], others: set[Value]) -> bool:
    # Two spellings of one number are one term to rdflib, so only text and IRIs are compared.
    comparable = all(isinstance(v, str) or v.datatype == _STRING for v in values | others)
    return comparable and values.isdisjoint(others)


def _at_most(values: set[Value], others: set[Value]) -> bool:
    def number(value: Value) -> float:
        is_integer = isinstance(value, Literal) and value.datatype == _INTEGER
        return int(value.value) if is_integer else float("nan")  # type: ignore[union-attr]

    return all(number(value) <= number(other) for value in values for other in others)


_COMPARISONS: dict[str, Callable[[set[Value], set[Value]], bool]] = {
    "equals": set.__eq__,
    "disjoint": _disjoint,
    "lessThanOrEquals": _at_most,
}
