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


def history(lines: list[list[Entity]], lookup: Lookup) -> list[Version]:
    """Of an entity, and then of those merged into it. Newest first, as each of these lines is.

    References show the names that they have today.
    """
    own, *merged = lines
    # The last version of a merged entity only marks its place.
    versions = [v for line in (own, *(each[1:] for each in merged)) for v in _steps(line, lookup)]
    return sorted(versions, key=lambda version: -version.document["updatedAt"])


def _steps(versions: list[Entity], lookup: Lookup) -> list[Version]:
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
