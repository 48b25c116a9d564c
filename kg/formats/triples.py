"""Triples as plain dictionaries, for code that looks them up by subject."""

from collections.abc import Iterable, Mapping

from pyoxigraph import Literal, NamedNode, Quad, Triple

from kg.model import identity

Value = str | Literal
"""An IRI, a blank node's `_:` label, or a literal."""
Description = Mapping[str, list[Value]]
"""One node's values, by property."""


def index(triples: Iterable[Quad | Triple]) -> dict[str, dict[str, list[Value]]]:
    """A link that an export made of an id is that id's IRI again."""
    nodes: dict[str, dict[str, list[Value]]] = {}
    for triple in triples:
        subject, predicate, held = triple.subject, triple.predicate.value, triple.object
        value: Value
        if type(held) is NamedNode:
            value = (
                held.value
                if predicate in identity.ADDRESS_PROPERTIES
                else identity.from_link(held.value)
            )
        else:
            value = held if type(held) is Literal else str(held)
        node = identity.from_link(subject.value) if type(subject) is NamedNode else str(subject)
        nodes.setdefault(node, {}).setdefault(predicate, []).append(value)
    return nodes


def is_iri(text: str) -> bool:
    try:
        return bool(text and NamedNode(text))
    except ValueError:
        return False
