"""Which triples of the graph belong to which record."""

from collections.abc import Iterator

from pyoxigraph import DefaultGraph, NamedNode, Quad, Store

from kg.model import identity
from kg.model.vocabulary import DERIVED_FROM, term

_DERIVED_FROM = NamedNode(DERIVED_FROM)
_DERIVATIONS = [
    (NamedNode(term(made)), NamedNode(term(source)))
    for made, source in (("cg:downstream", "cg:upstream"), ("om:toColumn", "om:fromColumn"))
]


def owned_triples(store: Store, entity_id: str) -> set[Quad]:
    """The triples in the graph that belong to one record.

    They are those of its node and the nodes under it. `prov:wasDerivedFrom` is the exception:
    it is about an edge's ends, and belongs to the edge.
    """
    root = identity.iri(entity_id)
    owned: set[Quad] = set()
    waiting, seen = [NamedNode(root)], {root}
    while waiting:
        quads = [
            quad
            for quad in store.quads_for_pattern(waiting.pop(), None, None, DefaultGraph())
            if quad.predicate != _DERIVED_FROM
        ]
        owned.update(quads)
        owned.update(quad for quad in _derivations(quads) if quad in store)
        for quad in quads:
            node = quad.object
            if (
                isinstance(node, NamedNode)
                and node.value.startswith(root)
                and node.value not in seen
            ):
                seen.add(node.value)
                waiting.append(node)
    return owned


def _derivations(quads: list[Quad]) -> Iterator[Quad]:
    for made, source in _DERIVATIONS:
        for end in (quad.object for quad in quads if quad.predicate == made):
            for start in (quad.object for quad in quads if quad.predicate == source):
                assert isinstance(end, NamedNode)
                yield Quad(end, _DERIVED_FROM, start)
