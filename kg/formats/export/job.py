"""What a writer is given."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import BinaryIO

from kg.ledger.view import View
from kg.model import identity
from kg.model.entities import Entity
from kg.model.presentation import Lookup


@dataclass
class Job:
    entities: Iterable[Entity]
    """To be read once: by type and name, and then edges. They hold no secret, and refer only to
    each other."""
    ledger: View
    output: BinaryIO
    base_iri: str | None = None
    publisher: str | None = None
    left_out: Counter[str] = field(default_factory=Counter)
    """By a type's name for whole entities, and by `type.field` for values."""
    skipped: int = 0

    @cached_property
    def lookup(self) -> Lookup:
        return lru_cache(4096)(self.ledger.entity)

    def link(self, iri: str) -> str:
        """The identifier to write for an entity's or a column's IRI."""
        return identity.to_link(iri, self.base_iri)

    def skip(self, type_name: str) -> None:
        """Notes that one of the entities or edges is not written."""
        self.left_out[type_name] += 1
        self.skipped += 1

    def lose(self, entity: Entity, name: str, held: object) -> None:
        """Notes that the value of a field, or its list of values, is not written."""
        self.left_out[f"{entity.type.name}.{name}"] += len(held) if isinstance(held, list) else 1
