"""Triples as plain dictionaries, for code that looks them up by subject."""

from collections.abc import Iterable, Mapping

from pyoxigraph import Literal, NamedNode, Quad, Triple

Value = str | Literal
"""An IRI, a blank node's `_:` label, or a literal."""
Description = Mapping[str, list[Value]]
"""One node's values, by property."""


def index(triples: Iterable[Quad | Triple]) -> dict[str, dict[str, list[Value]]]:
    nodes: dict[str, dict[str, list[Value]]] = {}
    for triple in triples:
        subject, held = triple.subject, triple.object
        value = (
            held if type(held) is Literal else held.value if type(held) is NamedNode else str(held)
        )
        node = subject.value if type(subject) is NamedNode else str(subject)
        nodes.setdefault(node, {}).setdefault(triple.predicate.value, []).append(value)
    return nodes
