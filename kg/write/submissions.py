"""A record that has passed its JSON Schema, and what can still be wrong with one."""

from dataclasses import dataclass

from kg.findings import Finding, ShaclResult
from kg.model.entities import ENDS
from kg.model.model import Model
from kg.model.records import Record
from kg.model.references import Reference
from kg.model.types import LINEAGE, EntityType


class FaultError(Exception):
    """Something wrong at one place in a record."""

    def __init__(self, path: str, message: str) -> None:
        super().__init__(message)
        self.path = path
        self.message = message


@dataclass(frozen=True, slots=True, eq=False)
class Submission:
    """`record.body` is tidy and well formed. Its references are still names."""

    record: Record
    type: EntityType
    name: str
    """The full name as far as the record alone tells it; for an edge, both ends."""
    unknown_fields: tuple[tuple[str, str], ...] = ()
    """Paths and messages. The record is refused, but goes on to have its references checked."""

    @property
    def is_edge(self) -> bool:
        return self.type.name == LINEAGE

    def finding(self, path: str, message: str, shacl: ShaclResult | None = None) -> Finding:
        return Finding(message, path, self.name, self.type.name, self.record.origin, shacl)


def label(body: object, model: Model) -> tuple[str | None, str | None]:
    """A name and a type to report a record under, however malformed it is."""
    if not isinstance(body, dict):
        return None, None
    entity_type = model.type_named(body.get("entityType"))
    if entity_type and entity_type.name == LINEAGE:
        return " -> ".join(_text(body.get(end), model) for end in ENDS), LINEAGE
    name = body.get("fullyQualifiedName") or body.get("name")
    printable = name.encode(errors="replace").decode()[:1024] if isinstance(name, str) else None
    return printable, entity_type.name if entity_type else None


def _text(value: object, model: Model) -> str:
    if isinstance(value, str) and value.isascii():
        return value
    if isinstance(value, dict):
        value = {key: held for key, held in value.items() if isinstance(held, str)}
    text = Reference.of(value, model).text if isinstance(value, str | dict) else "?"
    return text.encode(errors="replace").decode()
