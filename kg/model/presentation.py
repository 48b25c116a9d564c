"""Entities as users read them: names in place of IRIs, and fields in the schema's order."""

from collections.abc import Collection, Mapping
from functools import lru_cache
from typing import Any

import orjson

from kg.model import identity, names, samples
from kg.model.documents import PartIndex, Place, fitting, map_references, named_parts, target
from kg.model.entities import ENDS, ORIGINS, PROPAGATED, Entity, Lookup
from kg.model.finder import Subject
from kg.model.statements import EDITS, PEOPLE, Key, Statement
from kg.model.structure import Document, Field, Kind, Structure

_DERIVED_FROM = "Derived from "


def full_names(entity: Entity, lookup: Lookup) -> list[str]:
    """The entity's name. An edge has none, and goes by the names of its ends."""
    if not entity.is_edge:
        return [entity.full_name]
    ends = (lookup(identity.id_of(entity.document[end])) for end in ENDS)
    return [end.full_name for end in ends if end]


def present(entity: Entity, lookup: Lookup, *, secrets: bool = False) -> Document:
    """The entity as JSON, which is also a record that can be ingested again.

    It holds no data values, even with `secrets`. `values_of` returns those.
    """

    def named(field: Field, value: Any, _: str) -> Any:
        iri = target(field, value)
        if not (isinstance(iri, str) and iri.startswith(identity.SCHEME)):
            return value  # The version predates the model that made this field a reference.
        other = lookup(identity.id_of(iri))
        if other is None:
            return None
        if field.kind is Kind.FIELD_REFERENCE:
            path = identity.path_of(iri)
            if field.scope == "self" and other.id == entity.id and len(path) == 1:
                return path[0]
            return _field_name(iri, lookup)
        if field.label:
            source = "Glossary" if other.type.name == "glossaryTerm" else "Classification"
            label = {field.label: "", "source": source} | value | {field.label: other.full_name}
            if ORIGINS in label:
                origins = (_field_name(each, lookup) for each in label[ORIGINS])
                label |= _explained(sorted(filter(None, origins)))
            return label
        return reference(other)

    structure, stored = entity.type.structure, entity.document
    document = map_references(
        structure, fitting(structure, stored) if entity.type.is_added else stored, named
    )
    document |= {"entityType": entity.type.name, "id": entity.id}
    document.pop(samples.FIELD, None)
    if samples.TOOL_DATA in document:
        document[samples.TOOL_DATA] = samples.mask_tool_data(document[samples.TOOL_DATA])
    if not entity.is_edge:
        document["fullyQualifiedName"] = entity.full_name
    ordered = _ordered(entity.type.structure, document, entity.full_name, secrets)
    if entity.is_edge:
        return ordered
    return ordered | {
        "version": entity.version,
        "updatedAt": entity.updated_at,
        "updatedBy": entity.updated_by,
        "deleted": entity.deleted,
    }


def _explained(origins: list[str]) -> Document:
    """The fields that explain a derived tag, given the full names of its origins."""
    named = ", ".join(origins) or "a column that has been erased"
    return {ORIGINS: origins, "reason": f"{_DERIVED_FROM}{named}."}


def without_derived_tags(structure: Structure, body: Document) -> Document:
    """Drops the derived tags that a record has copied from `present`. It does not state them."""

    def if_stated(field: Field, value: Any, _: str) -> Any:
        is_propagated = field.label and value.get("labelType") == PROPAGATED
        is_copied = is_propagated and value.get("reason", "").startswith(_DERIVED_FROM)
        return None if is_copied else value

    if PROPAGATED.encode() not in orjson.dumps(body):
        return body
    return map_references(structure, body, if_stated)


def values_of(entity: Entity, said: Collection[Statement], lookup: Lookup) -> Document:
    """The fields that hold data values, with personal values masked. They are for admins only."""
    mask, document = samples.mask_of(entity, said, lookup), entity.document
    values = {
        samples.FIELD: (sample := document.get(samples.FIELD)) and mask.over(sample),
        samples.TOOL_DATA: samples.mask_tool_data(document.get(samples.TOOL_DATA, {}), mask.hides),
        samples.UNTAGGED: samples.untagged(entity, said),
    }
    return {name: held for name, held in values.items() if held}


def _field_name(iri: str, lookup: Lookup) -> str | None:
    holder = lookup(identity.id_of(iri))
    return f"{holder.full_name}.{names.join(identity.path_of(iri))}" if holder else None


def present_subject(subject: Subject, lookup: Lookup, *, secrets: bool) -> Document:
    """The entity, or the one column of it that was asked for."""
    entity = subject.entity
    document = present(entity, lookup, secrets=secrets)
    if not subject.path:
        return document
    return named_parts(entity.type.structure, document, entity.iri)[subject.iri].value


def reference(entity: Entity) -> Document:
    return {
        "id": entity.id,
        "type": entity.type.name,
        "name": entity.document["name"],
        "fullyQualifiedName": entity.full_name,
    }


@lru_cache(4096)
def _order(structure: Structure, keys: tuple[str, ...], secrets: bool) -> tuple[str, ...]:
    fields = structure.fields.values()
    return tuple(f.name for f in fields if f.name in keys and (secrets or not f.secret))


def _ordered(structure: Structure, value: Document, full_name: str, secrets: bool) -> Document:
    """Puts the fields in the schema's order. It changes `value`, so pass a copy."""
    if structure.is_named:
        full_name = value["fullyQualifiedName"] = f"{full_name}.{names.quote(value['name'])}"
    result = {name: value[name] for name in _order(structure, tuple(value), secrets)}
    for name in structure.composite.intersection(result):
        field, held = structure.fields[name], result[name]
        if field.is_nested and field.many:
            result[name] = [_ordered(field.inner, part, full_name, secrets) for part in held]
        elif field.is_nested:
            inner_name = f"{full_name}.{name}" if field.kind is Kind.PART else full_name
            result[name] = _ordered(field.inner, held, inner_name, secrets)
    return result


MISSING_EDITS = "editsOfMissingColumns"


def edits_of_missing_columns(
    entity: Entity, statements: Mapping[Key, Statement]
) -> dict[str, list[str]]:
    """The fields that people have set on columns that no longer exist, by the column's IRI."""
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


def present_missing_edits(
    entity: Entity, statements: Mapping[Key, Statement], lookup: Lookup
) -> Document:
    """The field that shows people's edits of missing columns, or nothing if there are none."""
    if not (missing := edits_of_missing_columns(entity, statements)):
        return {}
    structure = entity.type.structure

    def named(field: Field, value: Any, _: str) -> str | None:
        other = lookup(identity.id_of(target(field, value)))
        return other.full_name if other else None

    body = map_references(structure, statements[PEOPLE, EDITS].body, named)
    parts = named_parts(structure, body, entity.iri)
    return {
        MISSING_EDITS: [
            {"name": names.join(identity.path_of(iri))}
            | {name: held for name, held in parts[iri].value.items() if name in fields}
            for iri, fields in missing.items()
        ]
    }
