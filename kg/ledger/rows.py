"""An entity as a row of `entities` or of `versions`."""

import zlib
from collections.abc import Callable
from typing import Any

from kg.cancellation import checkpoint
from kg.model import names
from kg.model.entities import Entity
from kg.model.model import Model

COLUMNS = "id, type, full_name, parent_id, deleted, version, updated_at, updated_by, document"

ToEntity = Callable[[tuple[Any, ...]], Entity]


def to_entity(model: Model, row: tuple[Any, ...]) -> Entity:
    checkpoint()  # Every long read of the ledger passes here.
    entity_id, type_name, full_name, parent_id, deleted, *rest = row
    entity_type = model.types[type_name]
    return Entity(entity_id, entity_type, full_name or "", parent_id, bool(deleted), *rest)


def loose_keys(full_name: str) -> tuple[str, int]:
    return names.last_word(full_name), zlib.crc32(full_name.casefold().encode(errors="replace"))


def to_row(entity: Entity, sequence: int) -> tuple[object, ...]:
    """`COLUMNS`, then `sequence`, `last_word` and `folded`."""
    return (
        entity.id,
        entity.type.name,
        entity.full_name or None,
        entity.parent_id,
        entity.deleted,
        entity.version,
        entity.updated_at,
        entity.updated_by,
        entity.encoded,
        sequence,
        *(loose_keys(entity.full_name) if entity.full_name else (None, None)),
    )
