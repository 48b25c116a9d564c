"""The live catalog as a graph that is read from the ledger, and can be followed either way.

Oxigraph would not do: it may be behind, and it knows nothing of a write that is being validated.
`values`, `subjects` and `classes` answer with what the ontology entails.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property

from kg.ledger.ledger import Ledger
from kg.model import identity, kept, labels, mappings, terms
from kg.model.documents import references
from kg.model.entailment import Chain, inverse
from kg.model.entities import Change, Entity
from kg.model.expansion import describe
from kg.model.model import Model
from kg.model.terms import TYPE, Description, Nodes, Term
from kg.model.types import LINEAGE

DERIVED_FROM = terms.iri("prov:wasDerivedFrom")
"""The one property whose triples belong to an edge, and not to their subject's entity."""
_START = f"<{identity.SCHEME}"

_Index = dict[Term, list[Term]]


def holder_id(node: Term) -> str | None:
    return node[len(_START) : len(_START) + 36] if node.startswith(_START) else None


@cache
def _hierarchy(model: Model) -> Nodes:
    return terms.index(model.hierarchy)


@cache
def _with_superclasses(model: Model, *classes: str) -> frozenset[Term]:
    return frozenset(above for c in classes for above in model.entailment.superclasses(f"<{c}>"))


def types_having(model: Model, predicate: Term) -> frozenset[str]:
    """The names of the types whose stored triples can have this property."""
    is_label = predicate in labels.PROPERTIES
    entities = (name for name in model.types if is_label and name != LINEAGE)
    return model.types_with(predicate[1:-1]).union(entities)


@cache
def _upward(model: Model) -> set[str]:
    """The properties that lead to a container. The ledger keeps no links for those."""
    fields = (
        (t, t.structure.fields[name]) for t in model.types.values() for name in t.parent_fields
    )
    added = (terms.iri("cg:parent")[1:-1], labels.TOP_CONCEPT_OF[1:-1])
    return {*added, *(t.predicates[field] for t, field in fields)}


class CatalogGraph:
    """The ledger with `changes` on top. It keeps what it has read, until told to `forget`."""

    def __init__(
        self,
        ledger: Ledger,
        changes: Sequence[Change] = (),
        expand: Callable[[Entity], Nodes] = labels.labelled,
    ) -> None:
        self.model = ledger.model
        self._entailment = self.model.entailment
        self._ledger = ledger
        self._expand = expand
        self._changed = {c.after.id: None if c.erased else c.after for c in changes}
        self._by_value = cache(self._index_all)
        self._by_kept_value = cache(lambda name: _index(name, (n for _, n in self._keeping)))
        self.forget()

    def forget(self) -> None:
        self._entities: dict[str, Entity | None] = dict(self._changed)
        self._triples: dict[str, Nodes] = {}
        self._pointing_at = cache(self._index_referrers)
        self._derivations = cache(self._index_derivations)

    def entity(self, entity_id: str | None) -> Entity | None:
        """The entity, or `None` unless it is live."""
        if entity_id is None:
            return None
        if entity_id not in self._entities:
            self._entities[entity_id] = self._ledger.entity(entity_id)
        found = self._entities[entity_id]
        return None if found is None or found.deleted else found

    def triples(self, entity: Entity) -> Nodes:
        if entity.id not in self._triples:
            self._entities[entity.id], self._triples[entity.id] = entity, self._expand(entity)
        return self._triples[entity.id]

    def _own(self, node: Term) -> Description:
        if (entity_id := holder_id(node)) is None:
            if not kept.is_foreign(node) or node in kept.defined_in(self.model):
                return _hierarchy(self.model).get(node, {})
            return self._outside.get(node, {})
        if entity_id in self._triples:
            return self._triples[entity_id].get(node, {})
        entity = self.entity(entity_id)
        return self.triples(entity).get(node, {}) if entity else {}

    @cached_property
    def _keeping(self) -> list[tuple[Entity, Nodes]]:
        """The triples of each entity that keeps some. The ledger has no index of these."""
        stored = self._unchanged(filter(kept.are_in, self._ledger.live_entities()))
        changed = filter(kept.are_in, filter(None, map(self.entity, self._changed)))
        return [(each, labels.labelled(each)) for each in (*stored, *changed)]

    @cached_property
    def _outside(self) -> Nodes:
        """What the entities keep about the things outside the catalog."""
        found: dict[Term, dict[Term, dict[Term, None]]] = defaultdict(lambda: defaultdict(dict))
        for node, about in (each for _, nodes in self._keeping for each in nodes.items()):
            for name, values in about.items() if kept.is_foreign(node) else ():
                found[node][name] |= dict.fromkeys(values)
        listed = {node: {p: [*held] for p, held in about.items()} for node, about in found.items()}
        # A kept link names an entity by its own IRI, so a policy follows it to that entity.
        return listed | {
            f"<{entity.document['iri']}>": nodes[f"<{entity.iri}>"]
            for entity, nodes in self._keeping
            if "iri" in entity.document
        }

    def about(self, node: Term) -> Description:
        """What a closed shape sees: the stated triples, with no label added and none inferred."""
        entity, sources = self.entity(holder_id(node)), list(self._values(node, DERIVED_FROM))
        stated = describe(entity).get(node, {}) if entity else self._own(node)
        return stated | ({DERIVED_FROM: sources} if sources else {})

    def values(self, node: Term, predicate: Term) -> Collection[Term]:
        if predicate == TYPE:
            return self.classes(node)
        if not self._entailment.is_entailed(predicate):
            return self._values(node, predicate)
        return {
            end for each in self._entailment.chains(predicate) for end in self.follow(node, each)
        }

    def subjects(self, predicate: Term, value: Term) -> Collection[Term]:
        if predicate == TYPE:
            classes = self._entailment.subclasses(value)
            return {node for each in classes for node in self._subjects(TYPE, each)}
        if not self._entailment.is_entailed(predicate):
            return self._subjects(predicate, value)
        chains = map(inverse, self._entailment.chains(predicate))
        return {end for each in chains for end in self.follow(value, each)}

    def follow(self, start: Term, chain: Chain) -> set[Term]:
        """Where a path over stored triples leads."""
        nodes = {start}
        for predicate, is_inverse in chain:
            ends = (
                self._subjects(predicate, node) if is_inverse else self._values(node, predicate)
                for node in nodes
            )
            nodes = set().union(*ends)
        return nodes

    def _values(self, node: Term, predicate: Term) -> Collection[Term]:
        if predicate != DERIVED_FROM:
            return self._own(node).get(predicate, ())
        return self._derivations(holder_id(node), "#" in node)[0].get(node, ())

    def _subjects(self, predicate: Term, value: Term) -> Collection[Term]:
        entity_id, is_part = holder_id(value), "#" in value
        if predicate == DERIVED_FROM:
            return self._derivations(entity_id, is_part)[1].get(value, ())
        if entity_id is None:
            return self._by_value(predicate).get(value, ())
        found = self._pointing_at(predicate, entity_id, is_part).get(value, ())
        if kept.may_point_at_entities(predicate):
            return {*found, *self._by_kept_value(predicate).get(value, ())}
        return found

    def classes(self, node: Term) -> Collection[Term]:
        entity = None if "#" in node else self.entity(holder_id(node))
        if entity and not kept.are_in(entity):
            return _with_superclasses(self.model, *entity.type.class_iris)
        return _with_superclasses(self.model, *(c[1:-1] for c in self._own(node).get(TYPE, ())))

    @cached_property
    def _changed_referrers(self) -> dict[str, list[Entity]]:
        found = defaultdict(list)
        for entity in filter(None, map(self.entity, self._changed)):
            named = references(entity.type.structure, entity.document)
            for target in {identity.id_of(iri) for _, iri in named}:
                found[target].append(entity)
        return found

    def _referrers(self, entity_id: str, types: Collection[str], is_part: bool) -> list[Entity]:
        stored = self._ledger.referring(entity_id, types, fields_only=is_part)
        changed = self._changed_referrers.get(entity_id, ())
        return [*self._unchanged(stored), *(each for each in changed if each.type.name in types)]

    def _unchanged(self, stored: Iterable[Entity]) -> Iterator[Entity]:
        return (each for each in stored if each.id not in self._changed and not each.deleted)

    def _inside(self, entity_id: str) -> Iterator[Entity]:
        """What may name it as its container: what it holds, and what nests in that."""
        for child in self._ledger.children(entity_id):
            yield child
            yield from self._inside(child.id) if child.type.nests else ()

    def _index_derivations(self, entity_id: str | None, is_part: bool) -> tuple[_Index, _Index]:
        sources, made = defaultdict(list), defaultdict(list)
        edges = self._referrers(entity_id, [LINEAGE], is_part) if entity_id else ()
        for end, start in {pair for edge in edges for pair in mappings.derivations(edge.document)}:
            sources[f"<{end}>"].append(f"<{start}>")
            made[f"<{start}>"].append(f"<{end}>")
        return sources, made

    def _index_referrers(self, predicate: Term, entity_id: str, is_part: bool) -> _Index:
        types, target = types_having(self.model, predicate), self.entity(entity_id)
        if target is None or not types:
            return {}
        found = [target, *self._referrers(entity_id, types, is_part)]
        if predicate[1:-1] in _upward(self.model):
            found += self._unchanged(self._inside(entity_id))
        distinct = {each.id: each for each in found if each.type.name in types}
        return _index(predicate, map(self.triples, distinct.values()))

    def _index_all(self, predicate: Term) -> _Index:
        """The ledger has no index of texts or classes, so this reads all that could have one."""
        types = types_having(self.model, predicate)
        stored = map(labels.labelled, self._unchanged(self._ledger.live_entities(types)))
        changed = map(self.triples, filter(None, map(self.entity, self._changed)))
        keeping = [nodes for _, nodes in self._keeping] if kept.may_use(predicate) else []
        pieces = itertools.chain(stored, changed, keeping, [_hierarchy(self.model)])
        return {value: [*dict.fromkeys(held)] for value, held in _index(predicate, pieces).items()}


def _index(predicate: Term, pieces: Iterable[Nodes]) -> _Index:
    found = defaultdict(list)
    for nodes in pieces:
        for subject, about in nodes.items():
            for value in about.get(predicate, ()):
                found[value].append(subject)
    return found
