"""People's work on an entity, and the part of it whose column has gone."""

from collections.abc import Mapping
from typing import Any

from kg.model import identity, names
from kg.model.documents import PartIndex, Place, map_references, named_parts, target
from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.model.statements import EDITS, PEOPLE, Key, Statement
from kg.model.structure import Document, Field

FIELD = "editsOfMissingColumns"


def on_missing_columns(entity: Entity, statements: Mapping[Key, Statement]) -> dict[str, list[str]]:
    """By each such column's IRI, the fields that people have set."""
    edits, structure = statements.get((PEOPLE, EDITS)), entity.type.structure
    if edits is None:
        return {}
    existing = PartIndex(structure, entity.document, entity.iri)
    edited = named_parts(structure, edits.body, entity.iri)
    found = {iri: _set_in(place) for iri, place in edited.items() if not existing.find(iri)}
    return {iri: fields for iri, fields in found.items() if fields}


def _set_in(place: Place) -> list[str]:
    fields = (place.structure.fields.get(key) for key, held in place.value.items() if held)
    return [each.name for each in fields if each and each.name != "name" and not each.is_named_list]


def shown(entity: Entity, statements: Mapping[Key, Statement], lookup: Lookup) -> Document:
    """The field that keeps them in sight, if there are any."""
    if not (missing := on_missing_columns(entity, statements)):
        return {}
    structure = entity.type.structure

    def named(field: Field, value: Any, _: str) -> str | None:
        other = lookup(identity.id_of(target(field, value)))
        return other.full_name if other else None

    body = map_references(structure, statements[PEOPLE, EDITS].body, named)
    parts = named_parts(structure, body, entity.iri)
    return {
        FIELD: [
            {"name": names.join(identity.path_of(iri))}
            | {name: held for name, held in parts[iri].value.items() if name in fields}
            for iri, fields in missing.items()
        ]
    }
