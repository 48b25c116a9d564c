"""One entity's ordinary JSON, with the `@context` and the ids that make it JSON-LD.

Some fields are not their own triples: a column is named where the graph has its IRI, and a time is
a number. The context maps those to null, and their triples are added under prefixed names.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

import orjson
from pyoxigraph import RdfFormat, parse

from kg.formats.export.options import Job
from kg.model import identity, terms
from kg.model.documents import part_iri, references
from kg.model.entities import Entity
from kg.model.presentation import present
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.terms import Nodes
from kg.model.types import EntityType

_OF_A_REFERENCE = dict.fromkeys(("type", "name", "fullyQualifiedName"))
_OF_A_LABEL = dict.fromkeys(("tagFQN", "source", "labelType", "state", "reason", "derivedFrom"))


def nested(
    entity: Entity,
    triples: Nodes,
    job: Job,
    prefixes: Document,
    flatten: Callable[[Nodes], Iterator[Document]],
) -> Document:
    """A document that expands to exactly `triples`. `flatten` writes triples as node objects."""
    document, own = present(entity, job.lookup), dict[str, Document]()
    _Identifier(entity, job, own).node(entity.type.structure, document, entity.iri)
    barred: set[str] = set()
    while True:
        terms_of_type = _terms(entity.type, entity.type.structure, entity.type.context, barred)
        context = {"@version": 1.1} | prefixes | terms_of_type
        made = terms.index(parse(orjson.dumps({"@context": context} | document), RdfFormat.JSON_LD))
        surplus = {name[1:-1] for about in _without(made, triples).values() for name in about}
        if surplus <= barred:
            break
        barred |= surplus
    others = []
    for node in flatten(_without(triples, made)):
        if node["@id"] in own:
            own[node["@id"]] |= node
        else:
            others.append(node)
    return {"@context": context} | document | ({"@included": others} if others else {})


def _without(nodes: Nodes, others: Nodes) -> Nodes:
    found: Nodes = {}
    for subject, description in nodes.items():
        for name, values in description.items():
            known = set(others.get(subject, {}).get(name, ()))
            if rest := [value for value in values if value not in known]:
                found.setdefault(subject, {})[name] = rest
    return found


def _terms(
    entity_type: EntityType, structure: Structure, context: Document, barred: Collection[str]
) -> Document:
    """A term for each field of a node. No term stands for one of the `barred` properties."""
    found: Document = {}
    for field in _fields(structure):
        predicate, given = entity_type.predicates.get(field), context.get(field.name)
        spelt = given if isinstance(given, dict) else {}
        term: Document | str | None = None
        if predicate == "@nest":
            term = predicate
        elif predicate is None or predicate in barred or field.name == "id":
            pass
        elif field.kind is Kind.VALUE:
            term = {"@id": predicate, "@type": spelt["@type"]} if "@type" in spelt else predicate
        elif field.kind is Kind.REFERENCE:
            term = {"@id": predicate, "@context": _OF_A_LABEL if field.label else _OF_A_REFERENCE}
        elif field.kind is Kind.PART and field.inner is structure:
            term = predicate
        elif field.kind is Kind.PART:
            inner = _terms(entity_type, field.inner, context | spelt.get("@context", {}), barred)
            term = {"@id": predicate, "@context": inner}
        found[field.name] = found.get(field.name) or term
    return found


def _fields(structure: Structure) -> Iterable[Field]:
    """The fields of a node, with those of the objects that only group some of them."""
    for field in structure.fields.values():
        yield field
        if field.kind is Kind.GROUP and field.in_graph:
            yield from _fields(field.inner)


class _Identifier:
    """Gives an `@id` to a presented entity, to its parts, and to what it refers to."""

    def __init__(self, entity: Entity, job: Job, own: dict[str, Document]) -> None:
        """`own` is filled with the entity and its parts, by their `@id`."""
        self._job, self._own = job, own
        stated = references(entity.type.structure, entity.document)
        labels = (job.lookup(identity.id_of(iri)) for field, iri in stated if field.label)
        self._labels = {(e.full_name, e.type.name == "glossaryTerm"): e.iri for e in labels if e}

    def node(self, structure: Structure, value: Document, iri: str) -> None:
        self._within(structure, value, iri)
        value["@id"] = self._job.link(iri)
        self._own[value["@id"]] = value

    def _within(self, structure: Structure, value: Document, iri: str) -> None:
        for name in structure.composite.intersection(value):
            field = structure.fields[name]
            for position, each in enumerate(field.values(value[name])):
                if not (field.in_graph and isinstance(each, dict)):
                    continue
                if field.kind is Kind.PART:
                    self.node(field.inner, each, part_iri(iri, field, each, position))
                elif field.kind is Kind.GROUP:
                    self._within(field.inner, each, iri)
                elif field.label:
                    label = self._labels[each[field.label], each["source"] == "Glossary"]
                    each["@id"] = self._job.link(label)
                elif field.kind is Kind.REFERENCE:
                    each["@id"] = self._job.link(identity.iri(each["id"]))
