"""Takes secrets out of entities, and counts them with the fields that the graph lacks."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache

import orjson

from kg.formats.export.job import Job
from kg.model import labels
from kg.model.documents import places
from kg.model.entities import Entity, encode
from kg.model.structure import Field, Structure
from kg.model.types import EntityType

_LABEL_DETAILS = ("labelType", "state", "reason")


def screened(entity: Entity, job: Job, *, is_graph: bool) -> Entity:
    if not any(map(entity.encoded.__contains__, _signs(entity.type, is_graph))):
        return entity
    document, has_secrets = orjson.loads(entity.encoded), False
    for structure, value, _, pointer in list(places(entity.type.structure, document, entity.iri)):
        for field in filter(None, map(structure.fields.get, list(value))):
            held = value.pop(field.name) if field.secret else value[field.name]
            has_secrets |= field.secret
            if _is_lost(field, is_graph):
                job.lose(entity, _path(pointer, field.name), held)
            elif field.label and is_graph:
                stated = [label for label in field.values(held) if labels.ORIGINS not in label]
                for key in (key for label in stated for key in _LABEL_DETAILS if key in label):
                    job.lose(entity, _path(pointer, field.name, key), None)
    return replace(entity, encoded=encode(document)) if has_secrets else entity


def _path(pointer: str, *keys: str) -> str:
    return ".".join([*(step for step in pointer.split("/")[1:] if not step.isdigit()), *keys])


def _is_lost(field: Field, is_graph: bool) -> bool:
    return field.secret or (is_graph and not field.in_graph)


@cache
def _signs(entity_type: EntityType, is_graph: bool) -> set[bytes]:
    """The keys that call for a closer look. Searching for them is far quicker than a walk."""
    keys = [f.name for f in _fields(entity_type.structure, set()) if _is_lost(f, is_graph)]
    return {orjson.dumps(key) for key in (*keys, *_LABEL_DETAILS * is_graph)}


def _fields(structure: Structure, seen: set[Structure]) -> Iterator[Field]:
    seen.add(structure)
    for field in structure.fields.values():
        yield field
        if field.has_fields and field.inner not in seen:
            yield from _fields(field.inner, seen)
