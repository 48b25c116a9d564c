"""An entity's versions, each with what it changed."""

from dataclasses import dataclass

from kg.model.differences import Difference, differences
from kg.model.entities import Change, ChangeKind, Entity
from kg.model.presentation import Lookup, present
from kg.model.structure import Document


@dataclass(frozen=True, slots=True)
class Version:
    document: Document
    kind: ChangeKind
    changes: list[Difference]

    def as_json(self) -> Document:
        changes = [change.as_json() for change in self.changes]
        return self.document | {"change": self.kind.value, "changes": changes}


def history(versions: list[Entity], lookup: Lookup) -> list[Version]:
    """Newest first, as `versions` are. References show the names that they have today."""
    result: list[Version] = []
    before = None
    for entity in reversed(versions):
        document = present(entity, lookup)
        changes = (
            differences(entity.type.structure, result[-1].document, document) if result else []
        )
        result.append(Version(document, Change(before, entity).kind, changes))
        before = entity
    return result[::-1]
