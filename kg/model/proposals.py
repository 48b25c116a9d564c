"""Proposals, which are writes that wait for approval, and the rules on who may write where."""

import hashlib
from typing import Literal, get_args

from msgspec import field

from kg.model import samples
from kg.model.entities import ChangeKind
from kg.model.history import Difference
from kg.results import JsonStruct, always

State = Literal["open", "approved", "rejected", "withdrawn"]
STATES: tuple[State, ...] = get_args(State)
Verb = Literal["approve", "reject", "withdraw"]

SUBJECT = "subject"
"""Takes the place of an entity type, for a subject of the schema registry."""


class ApprovalRule(JsonStruct, frozen=True):
    """A domain, a glossary or a subject that requires approval."""

    key: str
    """The entity's id, or `subject:` and a name."""
    type: str
    name: str
    owners: tuple[str, ...]
    """The owners, as `type:name`. If there are none, the admins approve."""

    def __str__(self) -> str:
        return f"{self.type} {self.name}"


class WriteLimit(JsonStruct, frozen=True):
    holder: str
    """`team:` and a name, or the name that a token or a sign-on gives."""
    domains: tuple[str, ...]
    services: tuple[str, ...]
    subjects: tuple[str, ...]
    """Patterns, in which `*` stands for anything."""

    def __str__(self) -> str:
        kinds = {"domain": self.domains, "service": self.services, "subject": self.subjects}
        return ", ".join(f"{kind} {n}" for kind, named in kinds.items() for n in named) or "nothing"


class Effect(JsonStruct, frozen=True, omit_defaults=True):
    """What a write does to one entity, edge or subject."""

    type: str
    name: str = field(name="fullyQualifiedName")
    kind: ChangeKind = field(name="change")
    changes: list[Difference]
    id: str | None = None
    mentions: tuple[str, ...] = ()
    """The ids of the entities in its changes, for erasure. They are stored, and not shown."""


def fingerprint(effects: list[Effect]) -> str:
    """A digest that is the same for two attempts at one write, unless the catalog has changed.

    It leaves out the new values, since each attempt gives new entities other ids. It also leaves
    out samples, because any write masks a sample that was stored unmasked.
    """

    def old_values(effect: Effect) -> list[tuple[str, str]]:
        return [(c.field, repr(c.old)) for c in effect.changes if c.route[0] != samples.FIELD]

    outline = sorted((each.type, each.name, each.kind, old_values(each)) for each in effects)
    return hashlib.sha256(ascii(outline).encode()).hexdigest()


class Decision(JsonStruct, frozen=True, omit_defaults=True):
    by: str
    time: int
    state: State
    comment: str = always("")
    guards: tuple[str, ...] = ()
    """The keys of the rules that an approval meets. They are stored, and not shown."""


class Dependant(JsonStruct, frozen=True):
    type: str
    name: str = field(name="fullyQualifiedName")
    owners: tuple[str, ...]


class Proposal(JsonStruct, frozen=True, omit_defaults=True):
    number: int
    state: State
    author: str
    protocol: str
    time: int
    awaits: list[ApprovalRule]
    """The rules whose owners have yet to approve."""
    effects: list[Effect]
    """Emptied when an entity that the proposal names is erased."""
    decisions: list[Decision]
    impacted: list[Dependant] | None = None
    """The current dependants of what the proposal changes. Lists of proposals omit them."""
