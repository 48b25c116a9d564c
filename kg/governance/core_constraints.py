"""A policy's constraints in SHACL Core: each shape's targets, and validating some of them."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from functools import cached_property

from pyoxigraph import Quad

from kg.governance.catalog_graph import DERIVED_FROM, CatalogGraph, holder_id, types_having
from kg.model import kept, terms
from kg.model.entailment import Entailment, inverse
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.terms import TYPE, Term, term
from kg.shacl.graphs import SH, TARGETS, Parameters, ShapesGraph, UndecidedError
from kg.shacl.reads import Reads
from kg.shacl.shapes import Breach, Constraint, Shape

_PATTERNS = {
    "targetClass": "?this a {}",
    "targetNode": "VALUES ?this {{ {} }}",
    "targetSubjectsOf": "?this {} []",
    "targetObjectsOf": "[] {} ?this",
}


class Targets:
    def __init__(self, declared: Parameters, model: Model) -> None:
        self._model = model
        self._declared, entailment = declared, model.entailment
        wanted = declared.get("targetClass", ())
        self.classes = {below for each in wanted for below in entailment.subclasses(each)}
        self.nodes = set(declared.get("targetNode", ()))
        self._chains = [
            inverse(chain) if kind == "targetObjectsOf" else chain
            for kind in ("targetSubjectsOf", "targetObjectsOf")
            for predicate in declared.get(kind, ())
            for chain in entailment.chains(predicate)
        ]
        """A node is a target if one of these paths leads anywhere from it."""
        self.long_chains = [chain for chain in self._chains if len(chain) > 1]
        self.subjects_of = {first.predicate for first, *_ in self._chains if not first.is_inverse}
        self.objects_of = {first.predicate for first, *_ in self._chains if first.is_inverse}
        """These two have the first links. With `long_chains`, a first link makes no target yet."""

    @cached_property
    def types(self) -> set[str]:
        """The types of the entities that can hold a target."""
        model = self._model
        if self.nodes or self.objects_of or DERIVED_FROM in self.subjects_of:
            return set(model.types)
        if any(map(kept.may_use, self.classes | self.subjects_of)):
            return set(model.types)
        found = {name for each in self.subjects_of for name in types_having(model, each)}
        for name, each in model.types.items():
            parts = (term(f.inner.rdf_class or "", model.prefixes) for f in each.predicates)
            if any(f"<{iri}>" in self.classes for iri in (*each.class_iris, *parts)):
                found.add(name)
        return found

    @property
    def pattern(self) -> str:
        """SPARQL that binds `?this` to each target."""
        patterns = (
            _PATTERNS[kind].format(each) for kind, held in self._declared.items() for each in held
        )
        return " UNION ".join(f"{{ {each} }}" for each in patterns)

    def has(self, graph: CatalogGraph, node: Term) -> bool:
        return (
            node in self.nodes
            or not self.classes.isdisjoint(graph.classes(node))
            or any(graph.follow(node, chain) for chain in self._chains)
        )

    def within(self, graph: CatalogGraph, entity: Entity) -> Iterator[Term]:
        """The targets among an entity's own nodes, and among its values that are no entity's."""
        is_plain = not (self.nodes or self.objects_of or DERIVED_FROM in self.subjects_of)
        for node, about in graph.triples(entity).items():
            if is_plain and not self.long_chains:
                if not (
                    self.classes.isdisjoint(about.get(TYPE, ()))
                    and self.subjects_of.isdisjoint(about)
                ):
                    yield node
            elif holder_id(node) in (entity.id, None):
                yield from [node] * self.has(graph, node)
                values = (value for each in self.objects_of for value in about.get(each, ()))
                outside = (value for value in values if holder_id(value) is None)
                yield from (v for v in outside if not self.long_chains or self.has(graph, v))


_TARGETING = {f"{SH}{kind}>" for kind in TARGETS}


class Rule:
    """One shape that has targets."""

    def __init__(
        self, shapes: ShapesGraph, shape: Shape, targets: Targets, entailment: Entailment
    ) -> None:
        self.shapes = shapes
        self.shape = shape
        self.targets = targets
        self._reads = Reads(shapes, shape.node)
        self.parts = [
            (
                each,
                Reads(
                    shapes,
                    shape.node,
                    (each.name, each.parameter) if each.name else None,
                    entailment,
                ),
            )
            for each in shape.constraints
        ]
        """Each constraint with the stored triples that it reads, so that other changes spare it."""

    def breaches(
        self, graph: CatalogGraph, foci: Mapping[Term, Collection[Constraint] | None]
    ) -> dict[Term, list[Breach]]:
        """The breaches by focus node. `foci` has the constraints to check, or `None` for all."""
        found, doubted = {}, []
        for focus, only in foci.items():
            try:
                if breaches := list(self.shape.breaches(graph, focus, only)):
                    found[focus] = breaches
            except UndecidedError:
                doubted.append(focus)
        return found | (self._ask_pyshacl(graph, doubted) if doubted else {})

    def new_breaches(
        self,
        before: CatalogGraph,
        after: CatalogGraph,
        foci: Mapping[Term, Collection[Constraint] | None],
    ) -> Iterator[tuple[Term, Breach]]:
        broken = dict.fromkeys(self.breaches(after, foci))
        earlier = self.breaches(before, {f: None for f in broken if self.targets.has(before, f)})
        for focus, new in self.breaches(after, broken).items():
            old = earlier.get(focus, [])
            if any(each.parameter is None for each in (*old, *new)):
                old, new = ([b._replace(parameter=None) for b in each] for each in (old, new))
            yield from ((focus, breach) for breach in Counter(new) - Counter(old))

    def _ask_pyshacl(self, graph: CatalogGraph, foci: list[Term]) -> dict[Term, list[Breach]]:
        from kg.shacl import validator

        data = [quad for focus in foci for quad in terms.quads(self._reads.triples(graph, focus))]
        targets = terms.quads({self.shape.node: {f"{SH}targetNode>": foci}})
        results = validator.validate(data + graph.model.hierarchy, self._untargeted + targets)
        if len(foci) == 1:
            return {foci[0]: [result.breach for result in results]} if results else {}
        found = defaultdict(list)
        for result in results:
            found[result.breach.focus].append(result.breach)
        if not (found and self._has_nested_properties):
            return found
        return {f: each for focus in foci for f, each in self._ask_pyshacl(graph, [focus]).items()}

    @cached_property
    def _has_nested_properties(self) -> bool:
        """Whether a property shape has its own, whose results are about other nodes."""
        parameters = map(self.shapes.parameters, self.shapes.nodes)
        return any("path" in each and "property" in each for each in parameters)

    @cached_property
    def _untargeted(self) -> list[Quad]:
        """The shapes without targets. Their types go too, since a class is an implicit target."""
        return terms.quads(
            {
                node: {p: held for p, held in about.items() if p not in (TYPE, *_TARGETING)}
                | ({TYPE: [_kind(self.shapes, node)]} if TYPE in about else {})
                for node, about in self.shapes.nodes.items()
            }
        )


def _kind(shapes: ShapesGraph, node: Term) -> Term:
    return f"{SH}{'Property' if 'path' in shapes.parameters(node) else 'Node'}Shape>"
