"""The full name that a record gives its entity, by `fullyQualifiedName` or by name and parent."""

import hashlib
import re

from kg.model import names
from kg.model.references import Reference
from kg.model.structure import Document
from kg.model.types import EntityType
from kg.write.submissions import FaultError

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")
_LONGEST_PART = 1024


def written_name(entity_type: EntityType, body: Document) -> list[str] | None:
    """The parts of the name, or `None` if they depend on a parent that is given by its id."""
    if "fullyQualifiedName" in body:
        parts = name_parts(entity_type, body["fullyQualifiedName"], "/fullyQualifiedName")
        if body.get("name", parts[-1]) != parts[-1]:
            message = f'"{body["name"]}" is not the last part of fullyQualifiedName. Drop one.'
            raise FaultError("/name", message)
        return parts
    name = own_name(entity_type, body)
    for field in entity_type.parent_fields:
        if field in body:
            parent = parent_name(entity_type, field, Reference.of(body[field], entity_type.model))
            return entity_type.name_under(parent, name) if parent else None
    if entity_type.container_field:
        field = entity_type.container_field
        raise FaultError(f"/{field}", 'missing. Add it, or give "fullyQualifiedName".')
    return [name]


def own_name(entity_type: EntityType, body: Document) -> str:
    if "name" in body:
        return str(body["name"])
    if entity_type.name_from in body:
        text = body[str(entity_type.name_from)].encode()
        return hashlib.md5(text, usedforsecurity=False).hexdigest()
    raise FaultError("/name", 'missing. Add it, or give "fullyQualifiedName".')


def parent_types(entity_type: EntityType, field: str) -> tuple[EntityType, ...]:
    return (entity_type,) if field == "parent" else entity_type.containers


def either(types: tuple[EntityType, ...]) -> str:
    return " or ".join(each.name for each in types)


def parent_name(entity_type: EntityType, field: str, reference: Reference) -> list[str] | None:
    allowed = parent_types(entity_type, field)
    meant = [each for each in allowed if reference.type in (None, each.name)]
    if not meant:
        raise FaultError(f"/{field}", f"must be a {either(allowed)}, not a {reference.type}.")
    if reference.name is None or (reference.id and reference.name.endswith(reference.id)):
        return None
    written = names.split(reference.name)
    expected = next((each for each in meant if each.fit(written)), meant[0])
    return name_parts(expected, reference.name, f"/{field}")


def name_parts(entity_type: EntityType, full_name: str, path: str) -> list[str]:
    written = names.split(full_name)
    parts = entity_type.fit(written)
    if parts is None:
        pattern = ".".join(entity_type.pattern)
        too_many = len(written) > len(entity_type.pattern) and not entity_type.nests
        cure = " Put a part that holds a dot in double quotes." if too_many else ""
        raise FaultError(path, f'"{full_name[:200]}" is not of the form {pattern}.{cure}')
    for part in parts:
        check_name(part, path)
    return parts


def check_name(name: str, path: str) -> None:
    if not name:
        raise FaultError(path, "a name, and each part of a full name, must not be empty.")
    if _CONTROL.search(name):
        raise FaultError(path, f"{name!r} holds a control character. Remove it.")
    if len(name) > _LONGEST_PART:
        raise FaultError(path, f"a name is longer than {_LONGEST_PART} characters. Shorten it.")
