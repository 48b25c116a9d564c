"""A write that waits for its owners, and the rules that say who may write where."""

from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from kg.model.entities import ChangeKind
from kg.model.history import Difference

State = Literal["open", "approved", "rejected", "withdrawn"]
STATES: tuple[State, ...] = get_args(State)
Verb = Literal["approve", "reject", "withdraw"]

SUBJECT = "subject"
"""Stands in for a type, where the thing is a subject of the registry."""


@dataclass(frozen=True, slots=True)
class ApprovalRule:
    """A domain, a glossary or a subject that requires approval."""

    key: str
    """The entity's id, or `subject:` and a name."""
    type: str
    name: str
    owners: tuple[str, ...]
    """Each as `type:name`. With none, the admins stand in."""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type, "name": self.name, "owners": [*self.owners]}


@dataclass(frozen=True, slots=True)
class WriteLimit:
    holder: str
    """`team:` and a name, or the name that a token or a sign-on gives."""
    domains: tuple[str, ...]
    services: tuple[str, ...]
    subjects: tuple[str, ...]
    """Patterns, in which `*` stands for anything."""

    def __str__(self) -> str:
        kinds = {"domain": self.domains, "service": self.services, "subject": self.subjects}
        return ", ".join(f"{kind} {n}" for kind, named in kinds.items() for n in named) or "nothing"

    def as_json(self) -> dict[str, Any]:
        return {
            "holder": self.holder,
            "domains": [*self.domains],
            "services": [*self.services],
            "subjects": [*self.subjects],
        }


@dataclass(frozen=True, slots=True)
class Effect:
    """What a write does to one entity, edge or subject."""

    type: str
    name: str
    kind: ChangeKind
    changes: list[Difference]
    id: str | None = None
    mentions: tuple[str, ...] = ()
    """The ids of the entities that its changes tell of, so that an erasure finds it."""

    def as_json(self) -> dict[str, Any]:
        return {
            "type": self.type,
            "fullyQualifiedName": self.name,
            "change": self.kind.value,
            "changes": [each.as_json() for each in self.changes],
        }


@dataclass(frozen=True, slots=True)
class Decision:
    by: str
    time: int
    state: State
    comment: str = ""
    guards: tuple[str, ...] = ()
    """The keys of those that an approval speaks for."""

    def as_json(self) -> dict[str, Any]:
        return {"by": self.by, "time": self.time, "state": self.state, "comment": self.comment}


@dataclass(frozen=True, slots=True)
class Dependant:
    type: str
    name: str
    owners: tuple[str, ...]

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type, "fullyQualifiedName": self.name, "owners": [*self.owners]}


@dataclass(frozen=True, slots=True)
class Proposal:
    number: int
    state: State
    author: str
    protocol: str
    time: int
    awaits: list[ApprovalRule]
    """Those whose owners have yet to approve."""
    effects: list[Effect]
    """Empty once something that it names has been erased."""
    decisions: list[Decision] = field(default_factory=list)
    impacted: list[Dependant] | None = None
    """What depends on it today. A list of proposals leaves this out."""

    def as_json(self) -> dict[str, Any]:
        impacted = [each.as_json() for each in self.impacted or ()]
        return {
            "number": self.number,
            "state": self.state,
            "author": self.author,
            "protocol": self.protocol,
            "time": self.time,
            "awaits": [each.as_json() for each in self.awaits],
            "effects": [each.as_json() for each in self.effects],
            "decisions": [each.as_json() for each in self.decisions],
            **({} if self.impacted is None else {"impacted": impacted}),
        }
