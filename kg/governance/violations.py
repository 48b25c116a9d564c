"""A SHACL result in the user's terms: a place in their record, and names in place of IRIs."""

from kg.model import identity, names
from kg.model.documents import named_parts, places, pointer_to, target
from kg.model.entities import Entity
from kg.model.references import Directory
from kg.model.structure import Document, Field
from kg.model.vocabulary import shorten, term
from kg.shacl.shapes import ShapeResult

_POSITION = term("cg:position")


def pointer(result: ShapeResult, entity: Entity, document: Document) -> str | None:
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
            if field.inner.is_extension and field.name not in place.value:
                absent = [n for n, f in field.inner.fields.items() if _is_about(result, entity, f)]
                if absent:
                    return f"{place.pointer}/{field.name}/{absent[0]}"
            if _is_about(result, entity, field):
                held = field.values(place.value[field.name]) if field.name in place.value else []
                iris = [target(field, value) for value in held if field.is_reference]
                if result.value in iris:
                    return pointer_to(place.pointer, field, iris.index(result.value))
                return f"{place.pointer}/{field.name}"
    return focused[0].pointer


def _is_about(result: ShapeResult, entity: Entity, field: Field) -> bool:
    return result.path is not None and entity.type.predicates.get(field) == result.path


def message(result: ShapeResult, directory: Directory) -> str:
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
