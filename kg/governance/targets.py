"""Which nodes of the catalog a shape is about."""

from collections.abc import Iterator
from functools import cached_property

from kg.governance.catalog_graph import DERIVED_FROM, CatalogGraph, holder_id
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.terms import TYPE, Term
from kg.model.vocabulary import term
from kg.shacl.graphs import Parameters


class Targets:
    def __init__(self, declared: Parameters, model: Model) -> None:
        self._model = model
        wanted = set(declared.get("targetClass", ()))
        below = {str(quad.subject) for quad in model.hierarchy}
        self.classes = wanted | {
            each
            for each in below
            if any(f"<{c}>" in wanted for c in model.superclasses(each[1:-1]))
        }
        self.nodes = set(declared.get("targetNode", ()))
        self.subjects_of = set(declared.get("targetSubjectsOf", ()))
        self.objects_of = set(declared.get("targetObjectsOf", ()))

    @cached_property
    def types(self) -> set[str]:
        """Of the entities that can hold such nodes."""
        model = self._model
        if self.nodes or self.objects_of or DERIVED_FROM in self.subjects_of:
            return set(model.types)
        found = {name for each in self.subjects_of for name in model.types_with(each[1:-1])}
        for name, each in model.types.items():
            parts = (term(f.inner.rdf_class or "", model.prefixes) for f in each.predicates)
            if any(f"<{iri}>" in self.classes for iri in (*each.class_iris, *parts)):
                found.add(name)
        return found

    @property
    def pattern(self) -> str:
        """SPARQL that binds `?this` to each."""
        patterns = [f"?this a {each}" for each in sorted(self.classes)]
        patterns += [f"VALUES ?this {{ {each} }}" for each in sorted(self.nodes)]
        patterns += [f"?this {each} []" for each in sorted(self.subjects_of)]
        patterns += [f"[] {each} ?this" for each in sorted(self.objects_of)]
        return " UNION ".join(f"{{ {each} }}" for each in patterns)

    def has(self, graph: CatalogGraph, node: Term) -> bool:
        return (
            node in self.nodes
            or not self.classes.isdisjoint(graph.classes(node))
            or any(graph.values(node, each) for each in self.subjects_of)
            or any(graph.subjects(each, node) for each in self.objects_of)
        )

    def within(self, graph: CatalogGraph, entity: Entity) -> Iterator[Term]:
        """Those that are the entity's own nodes, and those of its values that are no entity's."""
        is_plain = not (self.nodes or self.objects_of or DERIVED_FROM in self.subjects_of)
        for node, about in graph.triples(entity).items():
            if is_plain:
                if not (
                    self.classes.isdisjoint(about.get(TYPE, ()))
                    and self.subjects_of.isdisjoint(about)
                ):
                    yield node
            elif holder_id(node) == entity.id:
                yield from [node] * self.has(graph, node)
                values = (value for each in self.objects_of for value in about.get(each, ()))
                yield from (value for value in values if holder_id(value) is None)
