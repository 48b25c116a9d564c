"""A change as subscribers see it, and how they choose among changes."""

from dataclasses import dataclass
from typing import Any

from kg.errors import UsageError
from kg.model import names
from kg.model.differences import Difference
from kg.model.entities import ChangeKind
from kg.model.model import Model
from kg.model.structure import Document


@dataclass(frozen=True, slots=True)
class Event:
    """Once an entity has been erased, its events say no more than its id and type."""

    sequence: int
    time: int
    """Milliseconds since 1970."""
    kind: ChangeKind
    type: str
    id: str
    full_name: str | None
    """For an edge, its ends, as in `a -> b`."""
    version: int | None
    author: str | None
    changes: list[Difference]
    entity: Document | None
    """As the change left it, without secrets."""

    def as_json(self) -> dict[str, Any]:
        return {
            "sequence": self.sequence,
            "time": self.time,
            "kind": self.kind.value,
            "entityType": self.type,
            "id": self.id,
            "fullyQualifiedName": self.full_name,
            "version": self.version,
            "author": self.author,
            "changes": [change.as_json() for change in self.changes],
            "entity": self.entity,
        }


@dataclass(frozen=True, slots=True)
class EventPage:
    events: list[Event]
    cursor: int
    """The sequence to go on after."""
    more: bool
    """Whether the log goes on beyond the cursor."""

    def as_json(self) -> dict[str, Any]:
        events = [event.as_json() for event in self.events]
        return {"events": events, "cursor": self.cursor, "more": self.more}


@dataclass(frozen=True, slots=True)
class EventFilter:
    """What is left empty lets everything through."""

    types: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    within: str | None = None
    """A full name. It takes that entity, what it holds, and their edges."""

    def checked(self, model: Model) -> "EventFilter":
        """A misspelt filter is an error, for it would pass as a quiet catalog."""
        types = tuple(found.name if (found := model.type_named(n)) else n for n in self.types)
        for noun, given, known in (
            ("type", types, list(model.types)),
            ("kind", self.kinds, [kind.value for kind in ChangeKind]),
        ):
            if (wrong := next((name for name in given if name not in known), None)) is not None:
                cure = names.did_you_mean(wrong, known) or f" Use one of: {', '.join(known)}."
                raise UsageError(f"Unknown {noun} {wrong!r}.{cure}")
        within = names.join(names.split(self.within)) if self.within else None
        return EventFilter(types, self.kinds, within)

    def takes(self, kind: ChangeKind, type_name: str, full_names: list[str]) -> bool:
        """An erased entity has no name left, so it could have been within anything."""
        inside = (f"{name}.".startswith(f"{self.within}.") for name in full_names)
        return (
            (not self.kinds or kind in self.kinds)
            and (not self.types or type_name in self.types)
            and (self.within is None or not full_names or any(inside))
        )
