"""A SHACL result in the user's terms: a place in their record, and names in place of IRIs."""

from typing import TYPE_CHECKING

from kg.model import identity, names
from kg.model.documents import named_parts, places, pointer_to, target
from kg.model.entities import Entity
from kg.model.references import Directory
from kg.model.structure import Document
from kg.model.vocabulary import shorten, term

if TYPE_CHECKING:
    from kg.gate.shacl import Result

_POSITION = term("cg:position")


def pointer(result: "Result", entity: Entity, document: Document) -> str | None:
    """Where in a document the result's focus node, property and value are, if it has them."""
    focused = [
        place
        for place in places(entity.type.structure, document, entity.iri)
        if place.node == result.focus_node
    ]
    if not focused:
        return None
    if result.path == _POSITION:
        return f"{focused[-1].pointer}/name"
    for place in focused:
        for field in place.structure.fields.values():
            if result.path and entity.type.predicates.get(field) == result.path:
                held = field.values(place.value[field.name]) if field.name in place.value else []
                iris = [target(field, value) for value in held if field.is_reference]
                if result.value in iris:
                    return pointer_to(place.pointer, field, iris.index(result.value))
                return f"{place.pointer}/{field.name}"
    return focused[0].pointer


def message(result: "Result", directory: Directory) -> str:
    """The shape's message, with what is known of the value that broke it."""
    text = result.message.rstrip(".")
    if result.path == _POSITION:
        return f'"{identity.path_of(result.focus_node)[-1]}": {text}.'
    if not result.value or result.value == result.focus_node:
        return f"{text}."
    other = directory.entity(identity.id_of(result.value))
    if other is None:
        return f"{text} ({shorten(result.value)})."
    path = names.join(identity.path_of(result.value))
    if not path:
        return f"{text}, but this is the {other}."
    parts = named_parts(other.type.structure, other.document, other.iri)
    if result.value in parts:
        return f'{text}, but this is "{path}" of the {other}.'
    known = (names.join(identity.path_of(node)) for node in parts)
    return f'{text}, but the {other} has no "{path}".{names.did_you_mean(path, known)}'
