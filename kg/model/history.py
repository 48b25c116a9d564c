"""An entity's versions, and the differences between them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from kg.model import names
from kg.model.documents import Route, flatten
from kg.model.entities import Change, ChangeKind, Entity
from kg.model.presentation import Lookup, present
from kg.model.structure import Document, Structure

_BOOKKEEPING = {"version", "updatedAt", "updatedBy"}


@dataclass(frozen=True, slots=True)
class Difference:
    """One field's change. A side where the field is absent holds `None`."""

    route: Route
    old: Any
    new: Any

    @property
    def field(self) -> str:
        """The field's name, as in `columns.email.tags`."""
        return names.join(self.route)

    def as_json(self) -> Document:
        return {"field": self.field, "old": self.old, "new": self.new}


def differences(structure: Structure, before: Document, after: Document) -> list[Difference]:
    """Compares presented documents. A column that came or went is one change, to its list."""
    old, new = dict(flatten(structure, before)), dict(flatten(structure, after))
    one_sided = {
        route[:-1] for route in old.keys() ^ new.keys() if route[-1] == "fullyQualifiedName"
    }
    return [
        Difference(route, old.get(route), new.get(route))
        for route in old | new
        if old.get(route) != new.get(route)
        and route[0] not in _BOOKKEEPING
        and not (len(route) > 1 and route[-1] == "fullyQualifiedName")
        and not any(route[:length] in one_sided for length in range(2, len(route)))
    ]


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
