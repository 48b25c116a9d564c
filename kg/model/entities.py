"""An entity or edge as the catalog holds it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from functools import cached_property
from typing import NamedTuple

import orjson

from kg.findings import Finding
from kg.model import identity, names
from kg.model.documents import Place, named_parts
from kg.model.structure import Document
from kg.model.types import LINEAGE, EntityType

ENDS = ("fromEntity", "toEntity")
"""The fields that hold an edge's upstream and downstream end."""
ORIGINS = "derivedFrom"
"""In the label of a derived tag, lists the columns that a source or a person gave the tag."""
PROPAGATED = "Propagated"
"""The `labelType` of a derived tag, which a column has only because of lineage."""


def encode(document: Document) -> bytes:
    """The form in which documents are stored and compared."""
    return orjson.dumps(document, option=orjson.OPT_SORT_KEYS)


@dataclass(frozen=True)
class Entity:
    """One version of an entity. An edge is an entity too, with no name and no parent."""

    id: str
    type: EntityType
    full_name: str = ""
    parent_id: str | None = None
    deleted: bool = False
    version: int = 0
    updated_at: int = 0
    """Milliseconds since 1970."""
    updated_by: str = ""
    encoded: bytes = b"{}"

    @cached_property
    def document(self) -> Document:
        """The merged fields, with an IRI for each reference. Do not change it."""
        return orjson.loads(self.encoded)  # type: ignore[no-any-return]

    @cached_property
    def parts(self) -> dict[str, Place]:
        """Its columns, fields and tasks, by IRI."""
        return named_parts(self.type.structure, self.document, self.iri)

    @property
    def iri(self) -> str:
        return identity.SCHEME + self.id

    @property
    def is_edge(self) -> bool:
        return self.type.name == LINEAGE

    @property
    def display_name(self) -> str:
        return str(self.document.get("displayName") or self.document["name"])

    @property
    def typed_name(self) -> str:
        """A reference that means this entity and no other."""
        return f"{self.type.name}:{self.full_name}"

    @property
    def addresses(self) -> set[str]:
        """A user's email, and their name if that is an email address. Both are in lower case."""
        return names.addresses_among(self.document.get("email"), names.split(self.full_name)[0])

    @property
    def end_ids(self) -> list[str]:
        """The ids of an edge's upstream and downstream end."""
        return [identity.id_of(self.document[end]) for end in ENDS]

    def finding(self, message: str, path: str = "") -> Finding:
        return Finding(message, path, self.full_name, self.type.name)

    def __str__(self) -> str:
        return f"{self.type.name} {self.full_name}"

    @property
    def in_words(self) -> str:
        """As a steward would say it: `glossary term Business.Revenue`."""
        return f"{names.words(self.type.name)} {self.full_name}"


Lookup = Callable[[str], Entity | None]
"""Finds an entity by its id."""


def ancestors(entity: Entity, lookup: Lookup) -> Iterator[Entity]:
    """An entity's containers, the nearest first."""
    while entity.parent_id and (parent := lookup(entity.parent_id)):
        yield (entity := parent)


def referenced(entity: Entity, field: str, lookup: Lookup) -> list[Entity]:
    """The entities that one of an entity's reference fields lists."""
    return [*filter(None, map(lookup, map(identity.id_of, entity.document.get(field, ()))))]


def inherited(entity: Entity, field: str, lookup: Lookup) -> list[tuple[Entity, Entity]]:
    """An entity's owners or domains: its own, or else those of its nearest container or domain.

    Each comes paired with the entity that lists it.
    """
    level, seen = [entity], {entity.id}
    while level:
        if found := {o.id: (o, each) for each in level for o in referenced(each, field, lookup)}:
            return list(found.values())
        parents = filter(None, (lookup(each.parent_id) for each in level if each.parent_id))
        above = [*parents, *(d for each in level for d in referenced(each, "domains", lookup))]
        level = [each for each in above if each.id not in seen]
        seen.update(each.id for each in level)
    return []


def makers_of(edge: Document) -> set[tuple[str, str]]:
    """The id of each pipeline that makes an edge, with its task's name, or else with ""."""
    details = edge.get("lineageDetails", {})
    tasks = {(identity.id_of(iri), identity.path_of(iri)[-1]) for iri in details.get("task", ())}
    whole = {*map(identity.id_of, details.get("pipeline", ()))} - {each for each, _ in tasks}
    return tasks | {(each, "") for each in whole}


ELSEWHERE = "*"
"""The scope of the aliases that hold an entity's IRIs outside the catalog."""


class Alias(NamedTuple):
    """A former name. `scope` is the id of the parent, and empty at the top level."""

    scope: str
    name: str
    type: str
    id: str


class ChangeKind(StrEnum):
    CREATED = "created"
    UPDATED = "updated"
    DELETED = "deleted"
    RESTORED = "restored"
    ERASED = "erased"


@dataclass(frozen=True, slots=True)
class Change:
    """A step from one version to the next. `before` is missing for a new entity."""

    before: Entity | None
    after: Entity
    erased: bool = False

    @property
    def kind(self) -> ChangeKind:
        if self.erased:
            return ChangeKind.ERASED
        if self.before is None:
            return ChangeKind.CREATED
        if self.before.deleted == self.after.deleted:
            return ChangeKind.UPDATED
        return ChangeKind.DELETED if self.after.deleted else ChangeKind.RESTORED


EXPIRES_AT = "expiresAt"


def expiry_of(document: Document) -> int | None:
    """When the entity expires, in milliseconds since 1970."""
    text = document.get(EXPIRES_AT)
    return round(datetime.fromisoformat(text.upper()).timestamp() * 1000) if text else None
