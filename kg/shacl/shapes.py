"""Shapes compiled into functions, and the results that they give."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from kg.findings import ShaclResult
from kg.model.terms import Term
from kg.shacl import graphs, values
from kg.shacl.graphs import (
    TARGETS,
    DataGraph,
    Parameters,
    Path,
    PredicatePath,
    Sequence,
    ShapesGraph,
    UndecidedError,
)
from kg.shacl.queries import SparqlConstraint
from kg.shacl.values import Offenders


class Breach(NamedTuple):
    """The identity of a validation result.

    `component` is its parameter's name, such as `minCount`.
    """

    source: Term
    """The shape, or the SPARQL-based constraint."""
    component: str
    focus: Term
    value: Term | None
    parameter: Term | None = None
    """The parameter's value. pySHACL does not report it."""


@dataclass(frozen=True, slots=True)
class ShapeResult:
    breach: Breach
    path: str | None
    """The property, where the path is a single one."""
    message: str
    is_violation: bool
    rdf: ShaclResult | None = None

    @property
    def focus_node(self) -> str:
        return self.breach.focus.removeprefix("<").removesuffix(">")

    @property
    def value(self) -> str | None:
        """The offending value, where it is an IRI."""
        value = self.breach.value
        return value[1:-1] if value and value[0] == "<" else None


Check = Callable[[DataGraph, Term, Collection[Term]], Offenders]
"""Takes the graph, the focus node and the value nodes."""

NO_EFFECT = {"path", "message", "severity", "name", "description", "order", "group", *TARGETS}
NO_EFFECT |= {"deactivated", "defaultValue", "flags", "prefixes", "declare", "ignoredProperties"}
NO_EFFECT |= {"qualifiedValueShape", "qualifiedValueShapesDisjoint"}
"""The parameters that are not constraints by themselves."""
_NEEDS_VALUES = {"minCount", "hasValue", "equals", "sparql", "qualifiedMinCount"}
"""The constraints that can fail where a path leads to nothing."""
ONLY_ON_PATHS = {"minCount", "maxCount", "lessThan", "lessThanOrEquals", "qualifiedValueShape"}
_ENOUGH: dict[str, Callable[[Iterable[bool]], bool]] = {
    "node": all,
    "property": all,
    "and": all,
    "or": any,
    "xone": lambda conforms: sum(conforms) == 1,
    "not": lambda conforms: not any(conforms),
}


@dataclass(frozen=True, slots=True)
class Constraint:
    name: str
    parameter: Term
    check: Check
    members: tuple["Shape", ...] = ()


@dataclass(frozen=True, slots=True)
class Shape:
    node: Term
    path: Path | None = None
    constraints: tuple[Constraint, ...] = ()
    only_with: Term | None = None
    """If set, a node that lacks this property always conforms."""

    def holds(self, graph: DataGraph, focus: Term) -> bool:
        nodes = self.path.follow(graph, focus) if self.path else (focus,)
        for constraint in self.constraints:  # noqa: SIM110 - A generator would double the cost.
            if constraint.check(graph, focus, nodes):
                return False
        return True

    def can_fail_on_addition(self, constraint: Constraint) -> bool:
        """Whether adding a triple could break this constraint of the shape."""
        if self.path:
            return constraint.name not in ("minCount", "hasValue")
        return constraint.name not in ("class", "node", "property", "and", "or") or any(
            member.can_fail_on_addition(each)
            for member in constraint.members
            for each in member.constraints
        )

    def breaches(
        self, graph: DataGraph, focus: Term, only: Iterable[Constraint] | None = None
    ) -> Iterator[Breach]:
        nodes = self.path.follow(graph, focus) if self.path else (focus,)
        for constraint in self.constraints if only is None else only:
            if constraint.name == "property":
                for node in nodes:
                    yield from constraint.members[0].breaches(graph, node)
                continue
            for value in constraint.check(graph, focus, nodes):
                values.require_one_spelling(nodes if value and len(nodes) > 1 else ())
                yield Breach(self.node, constraint.name, focus, value, constraint.parameter)


def _undecided(graph: DataGraph, focus: Term, nodes: Collection[Term]) -> Offenders:
    raise UndecidedError


class Compiler:
    def __init__(self, shapes: ShapesGraph) -> None:
        self._shapes = shapes
        self._compiled: dict[Term, Shape] = {}

    def shape(self, node: Term) -> Shape:
        if node not in self._compiled:
            # This entry stays if the shape cannot be compiled, and is used where it refers to
            # itself.
            self._compiled[node] = Shape(node, None, (Constraint("", node, _undecided),))
            with suppress(UndecidedError):
                self._compiled[node] = self._compile(node, self._shapes.parameters(node))
        return self._compiled[node]

    def _compile(self, node: Term, parameters: Parameters) -> Shape:
        if self._shapes.is_off(node):
            return Shape(node)
        written = parameters.get("path", [])
        if len(written) > 1 or (not written and parameters.keys() & ONLY_ON_PATHS):
            raise UndecidedError  # The shape is ill-formed.
        path = graphs.read(self._shapes, written[0]) if written else None
        constraints = tuple(
            self._constraint(node, name, value)
            for name, held in parameters.items()
            if name not in NO_EFFECT
            for value in held
        )
        return Shape(node, path, constraints, _only_with(path, constraints))

    def _constraint(self, node: Term, name: str, value: Term) -> Constraint:
        members = tuple(map(self.shape, self._shapes.members(name, value)))
        if name in ("node", "property") and bool(members[0].path) != (name == "property"):
            return Constraint(name, value, _undecided, members)
        if name in _ENOUGH:
            return Constraint(name, value, _conforming(members, _ENOUGH[name]), members)
        try:
            return Constraint(name, value, self._check(node, name, value))
        except UndecidedError:
            return Constraint(name, value, _undecided)

    def _check(self, node: Term, name: str, value: Term) -> Check:
        parameters = self._shapes.parameters(node)
        match name:
            case "class":
                return lambda graph, _, nodes: [n for n in nodes if value not in graph.classes(n)]
            case "in":
                allowed = set(self._shapes.items(value))
                return lambda graph, _, nodes: values.among(allowed, nodes)
            case _ if name in values.COMPARISONS:
                compare = values.COMPARISONS[name]
                return lambda graph, focus, nodes: compare(nodes, graph.values(focus, value))
            case "qualifiedMinCount" | "qualifiedMaxCount":
                return self._qualified(node, name, values.whole(value))
            case "sparql" if "path" not in parameters:
                query = SparqlConstraint.of(self._shapes.parameters(value))
                return lambda graph, focus, _: query.offenders(graph, focus)
            case "pattern":
                test = values.matching(value, parameters.get("flags", ()))
            case _:
                test = values.test(name, value)
        return lambda graph, _, nodes: test(nodes)

    def _qualified(self, node: Term, name: str, bound: int) -> Check:
        given = self._shapes.parameters(node).get("qualifiedValueShape", [])
        if len(given) != 1:
            raise UndecidedError
        wanted, others = self.shape(given[0]), [*map(self.shape, self._shapes.siblings(node))]
        least, most = (bound, float("inf")) if name == "qualifiedMinCount" else (0, bound)

        def check(graph: DataGraph, focus: Term, nodes: Collection[Term]) -> Offenders:
            conforming = (each for each in nodes if wanted.holds(graph, each))
            counted = [n for n in conforming if not any(s.holds(graph, n) for s in others)]
            return values.counted(counted, least, most)

        return check


def _conforming(members: tuple[Shape, ...], enough: Callable[[Iterable[bool]], bool]) -> Check:
    return lambda graph, _, nodes: [
        node for node in nodes if not enough(shape.holds(graph, node) for shape in members)
    ]


def _only_with(path: Path | None, constraints: tuple[Constraint, ...]) -> Term | None:
    kinds = [constraint.name for constraint in constraints]
    if path is None:
        members = constraints[0].members if kinds == ["or"] else ()
        return next((member.only_with for member in members if member.only_with), None)
    first = path.parts[0] if isinstance(path, Sequence) else path
    if (
        isinstance(first, PredicatePath)
        and not first.is_inverse
        and _NEEDS_VALUES.isdisjoint(kinds)
    ):
        return first.predicate
    return None
