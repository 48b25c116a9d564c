"""An entity's versions, each with what it changed."""

from collections.abc import Callable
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
    earlier_expired: bool = False
    """Whether the versions before it have expired, so that its `changes` are not known."""

    def as_json(self) -> Document:
        changes = [change.as_json() for change in self.changes]
        expired = {"earlierExpired": True} if self.earlier_expired else {}
        return self.document | {"change": self.kind.value, "changes": changes} | expired


def history(
    lines: list[list[Entity]], lookup: Lookup, oldest_kind: Callable[[str], ChangeKind]
) -> list[Version]:
    """Of an entity, and then of those merged into it. Newest first, as each of these lines is.

    References show the names that they have today.
    """
    own, *merged = lines
    # The last version of a merged entity only marks its place, unless the others have expired.
    lines = [own, *(each[1:] or each for each in merged)]
    versions = [v for line in lines if line for v in _steps(line, lookup, oldest_kind(line[0].id))]
    return sorted(versions, key=lambda version: -version.document["updatedAt"])


def _steps(versions: list[Entity], lookup: Lookup, oldest_kind: ChangeKind) -> list[Version]:
    result: list[Version] = []
    before = None
    for entity in reversed(versions):
        document = present(entity, lookup)
        changes = (
            differences(entity.type.structure, result[-1].document, document) if result else []
        )
        kind = Change(before, entity).kind if before else oldest_kind
        result.append(Version(document, kind, changes, not before and entity.version > 1))
        before = entity
    return result[::-1]
