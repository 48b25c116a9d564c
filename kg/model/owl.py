"""Reading a user's ontology: stable blank nodes, and the subclasses that definitions imply."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pyoxigraph import BlankNode, NamedNode, Quad, RdfFormat, parse

from kg.model.terms import term

_SUBCLASS_OF, _EQUIVALENT, _INTERSECTION, _UNION, _FIRST, _REST = (
    NamedNode(term(name))
    for name in (
        *("rdfs:subClassOf", "owl:equivalentClass", "owl:intersectionOf", "owl:unionOf"),
        *("rdf:first", "rdf:rest"),
    )
)


def triples_of(turtle: str) -> list[Quad]:
    """One file's triples. Its blank nodes have the same labels each time, as `verify` needs."""
    digest = hashlib.sha256(turtle.encode()).hexdigest()[:16]
    return with_stable_labels(parse(turtle, RdfFormat.TURTLE), f"o{digest}n")


def with_stable_labels(quads: Iterable[Quad], prefix: str) -> list[Quad]:
    """Numbers the blank nodes in the order of their first mention."""
    labels: dict[BlankNode, BlankNode] = {}

    def stable(node: Any) -> Any:
        if type(node) is not BlankNode:
            return node
        return labels.setdefault(node, BlankNode(f"{prefix}{len(labels)}"))

    return [Quad(stable(q.subject), q.predicate, stable(q.object)) for q in quads]


def implied_subclasses(ontology: list[Quad]) -> Iterator[Quad]:
    """A class is below each class of its intersection, and above each class of its union."""
    values: dict[tuple[Any, NamedNode], list[Any]] = defaultdict(list)
    for quad in ontology:
        values[quad.subject, quad.predicate].append(quad.object)

    def members(expression: Any, operator: NamedNode) -> Iterator[NamedNode]:
        waiting, seen = [*values.get((expression, operator), ())], set()
        while waiting:
            if (cell := waiting.pop()) not in seen:
                seen.add(cell)
                yield from (v for v in values.get((cell, _FIRST), ()) if isinstance(v, NamedNode))
                waiting += values.get((cell, _REST), ())

    for name, predicate, value, _ in ontology:
        if not isinstance(name, NamedNode):
            continue
        expression = name if predicate in (_INTERSECTION, _UNION) else value
        if predicate in (_SUBCLASS_OF, _EQUIVALENT, _INTERSECTION):
            yield from (Quad(name, _SUBCLASS_OF, c) for c in members(expression, _INTERSECTION))
        if predicate in (_EQUIVALENT, _UNION):
            yield from (Quad(c, _SUBCLASS_OF, name) for c in members(expression, _UNION))
