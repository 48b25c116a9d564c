"""Ways to walk a document by its structure."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple
from urllib.parse import unquote

from kg.model import identity, names
from kg.model.structure import Document, Field, Kind, Structure

Route = tuple[str, ...]
"""The position of a value: field names, with the names of the columns that it is inside."""
Path = tuple[str, ...]
"""The name of a column, after those of the columns that hold it."""


class Place(NamedTuple):
    """An object in a document, the node that it describes, and its JSON Pointer."""

    structure: Structure
    value: Document
    node: str
    pointer: str


def part_iri(holder: str, field: Field, part: Document, position: int) -> str:
    if field.kind is not Kind.PART:
        return holder
    if not field.many:
        return identity.named_part(holder, field.name)
    if field.inner.is_named:
        return identity.named_part(holder, part["name"])
    return identity.listed_part(holder, field.name, position)


def pointer_to(holder: str, field: Field, position: int) -> str:
    return f"{holder}/{field.name}/{position}" if field.many else f"{holder}/{field.name}"


def places(structure: Structure, value: Document, node: str, pointer: str = "") -> Iterator[Place]:
    """The document and every object nested in it."""
    yield Place(structure, value, node, pointer)
    for name, held in value.items():
        field = structure.fields.get(name)
        if field and field.has_fields and held is not None:
            for position, part in enumerate(field.values(held)):
                inner = part_iri(node, field, part, position)
                yield from places(field.inner, part, inner, pointer_to(pointer, field, position))


def named_parts(structure: Structure, document: Document, node: str) -> dict[str, Place]:
    """The columns, fields and tasks in a document, by IRI."""
    return {p.node: p for p in places(structure, document, node) if p.structure.is_named}


def same_place(body: Document, document: Document, pointer: str) -> Document:
    """Finds or makes the object in `body` that stands for this place of `document`."""
    steps = iter(pointer.split("/")[1:])
    for key in steps:
        if isinstance(document[key], list):
            document, listed = document[key][int(next(steps))], body.setdefault(key, [])
            if not any(each["name"] == document["name"] for each in listed):
                listed.append({"name": document["name"]})
            body = next(each for each in listed if each["name"] == document["name"])
        else:
            document, body = document[key], body.setdefault(key, {})
    return body


def paths_in(structure: Structure, document: Document) -> set[Path]:
    """The paths of the columns, fields and tasks in a document."""
    return {tuple(identity.path_of(iri)) for iri in named_parts(structure, document, "")}


def have_same_parts(structure: Structure, one: Document, other: Document) -> bool:
    """Whether two documents agree in every object that is nested in them."""
    fields = (name for name in structure.composite if structure.fields[name].has_fields)
    return all(one.get(name) == other.get(name) for name in fields)


class PartIndex:
    """The columns, fields and tasks of one entity, by IRI."""

    def __init__(self, structure: Structure, document: Document, node: str) -> None:
        self.iris = named_parts(structure, document, node).keys()

    def find(self, iri: str) -> str | None:
        """The part with this IRI, or else the only one whose name differs from it in case alone."""
        if iri in self.iris:
            return iri
        alike = self._folded.get(names.fold(unquote(iri)), [])
        return alike[0] if len(alike) == 1 else None

    @cached_property
    def _folded(self) -> dict[str, list[str]]:
        folded: dict[str, list[str]] = {}
        for iri in self.iris:
            folded.setdefault(names.fold(unquote(iri)), []).append(iri)
        return folded


def target(field: Field, value: Any) -> str:
    """The IRI in one stored value of a reference field."""
    return value[field.label] if field.label else value  # type: ignore[no-any-return]


def references(structure: Structure, document: Document) -> Iterator[tuple[Field, str]]:
    """Yields each IRI that a stored document refers to, with the field that holds it."""
    for name, held in document.items():
        if name not in structure.composite or held is None:
            continue
        field = structure.fields[name]
        for value in field.values(held):
            if field.is_reference:
                yield field, target(field, value)
            elif not field.inner.composite.isdisjoint(value):
                yield from references(field.inner, value)


def map_references(
    structure: Structure,
    document: Document,
    convert: Callable[[Field, Any, str], Any],
    pointer: str = "",
) -> Document:
    """A copy with each reference converted, given its field and JSON Pointer.

    `None` drops a reference. If that empties a list of columns in a nameless part, such as a
    constraint or a column mapping, the part is dropped too.
    """
    result = dict(document)
    if structure.composite.isdisjoint(document):
        return result
    for name, held in document.items():
        if name not in structure.composite or held is None:
            continue
        field = structure.fields[name]
        values = []
        for position, value in enumerate(field.values(held)):
            here = pointer_to(pointer, field, position)
            if field.is_reference:
                converted = convert(field, value, here)
            else:
                converted = map_references(field.inner, value, convert, here)
                if _lost_its_columns(field, value, converted):
                    continue
            if converted is not None and not (field.is_reference and converted in values):
                values.append(converted)
        if values:
            result[name] = values if field.many else values[0]
        else:
            del result[name]
    return result


def _lost_its_columns(field: Field, before: Document, after: Document) -> bool:
    if len(before) == len(after) or field.kind is not Kind.PART or field.inner.is_named:
        return False
    return any(
        field.inner.fields[name].kind is Kind.FIELD_REFERENCE
        for name in before.keys() - after.keys()
    )


def flatten(
    structure: Structure, document: Document, route: Route = ()
) -> Iterator[tuple[Route, Any]]:
    """The values that change independently. A list of columns counts as its names."""
    for name, held in document.items():
        field, here = structure.fields.get(name), (*route, name)
        if field is None:
            yield here, held
        elif field.kind is Kind.JSON:
            yield from (((*here, key), value) for key, value in held.items())
        elif field.is_nested and not field.many:
            yield from flatten(field.inner, held, here)
        elif field.is_named_list:
            yield here, [part["name"] for part in held]
            for part in held:
                yield from flatten(field.inner, part, (*here, part["name"]))
        else:
            yield here, held


def fitting(structure: Structure, document: Document) -> Document:
    """Drops the values that no longer fit their field, in a version from an earlier model."""
    kept = {}
    for name, held in document.items():
        if (field := structure.fields.get(name)) is None:
            continue
        values = field.values(held)
        if field.is_nested or field.label or field.kind is Kind.JSON:
            needed = field.inner.required
            are_objects = all(isinstance(each, dict) and each.keys() >= needed for each in values)
            if not are_objects or field.many != isinstance(held, list):
                continue
        parts = [fitting(field.inner, each) for each in values] if field.is_nested else values
        kept[name] = held if not field.is_nested else parts if field.many else parts[0]
    return kept
