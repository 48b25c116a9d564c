"""What the index holds of an entity.

It holds other entities by id, so that a change to a team or a tag leaves it right.
"""

from collections import defaultdict
from collections.abc import Iterator
from functools import cache

import tantivy

from kg.model import identity, names
from kg.model.documents import Place, places, references, target
from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.model.structure import Field, Kind
from kg.search.words import joined, singular, spelt, words

LAYOUT = 2
"""Raise it when the same entity would be indexed in another way."""

FACETS = ("type", "service", "owner", "tag", "domain")
_LINKS = {"owners": "owner", "tags": "tag", "domains": "domain"}


@cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    for field in ("name", "path", "column", "description", "property"):
        builder.add_text_field(field, tokenizer_name="whitespace")
    for field in ("id", "stamp", "exact", "fact", "in", "full_name", *FACETS):
        builder.add_text_field(
            field,
            stored=field in ("id", "stamp"),
            fast=field in ("full_name", *FACETS),
            tokenizer_name="raw",
            index_option="basic",
        )
    return builder.build()


def exact_forms(name: str) -> tuple[str, str]:
    """A name apart from its letter case, and apart from its punctuation too."""
    return f"={names.loosen(name)[-1000:]}", f"~{joined(name)}"


def document(entity: Entity, lookup: Lookup) -> tantivy.Document:
    body, structure = entity.document, entity.type.structure
    own = [body["name"], *filter(None, [body.get("displayName")]), *body.get("synonyms", ())]
    fields: dict[str, list[str]] = defaultdict(list)
    fields["name"] += _searchable(own)
    fields["exact"] += [
        *exact_forms(entity.full_name)[:1],
        *(f for n in own for f in exact_forms(n)),
    ]
    fields["path"] += _searchable(names.split(entity.full_name)[:-1])
    for place in places(structure, body, entity.iri):
        part = place.value
        if place.structure.is_named:
            fields["column"] += _searchable([part["name"], part.get("displayName", "")])
        if "description" in part and not place.structure.is_extension:
            fields["description"].append(" ".join(words(part["description"])))
        for added, value in _added_values(place):
            fields["fact"].append(fact(added.name, value))
            if isinstance(value, str) and not added.is_reference:
                fields["property"] += _searchable([value])
    for field, iri in dict.fromkeys((f.name, iri) for f, iri in references(structure, body)):
        if field in _LINKS:
            fields[_LINKS[field]].append(identity.id_of(iri))
    holders = [entity, *_ancestors(entity, lookup)]
    fields["in"] += [holder.id for holder in holders[1:]]
    fields["service"] += [each.id for each in holders[-1:] if "cg:Service" in each.type.classes]
    identified = {"id": entity.id, "stamp": str(entity.version), "type": entity.type.name}
    return tantivy.Document(full_name=entity.full_name[:1000], **identified, **fields)


def fact(name: str, value: object) -> str:
    """That a property of a user's model has a value, which for a reference is an IRI."""
    return f"{name}={value}".casefold()[:1000]


def _added_values(place: Place) -> Iterator[tuple[Field, object]]:
    for name, held in place.value.items():
        field = place.structure.fields.get(name)
        if (
            field
            and field.is_added
            and field.in_graph
            and (field.is_reference or field.kind is Kind.VALUE)
        ):
            yield from ((field, target(field, value)) for value in field.values(held))


def _searchable(texts: list[str]) -> Iterator[str]:
    for text in texts:
        if parts := spelt(text):
            yield " ".join(map(singular, parts))
            if len(parts) > 1 and text.isascii():
                yield singular(joined(text))


def _ancestors(entity: Entity, lookup: Lookup) -> Iterator[Entity]:
    while entity.parent_id and (parent := lookup(entity.parent_id)):
        yield (entity := parent)
