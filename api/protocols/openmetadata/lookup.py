"""Finding the entity that a URL names, and writing as the caller."""

from typing import Literal

from api.http.calls import Call
from api.http.errors import HttpError
from kg import NotFoundError, RefusedError
from kg.formats.openmetadata.entities import case_named, version_of
from kg.ledger.past import PastLedger
from kg.model import identity, names, references
from kg.model.entities import Entity
from kg.model.quality import CASE
from kg.model.types import EntityType
from kg.operations.records import Outcome
from kg.writing.piecemeal import Piecemeal

Include = Literal["non-deleted", "deleted", "all"]


def deleted_as(include: Include) -> bool | None:
    return None if include == "all" else include == "deleted"


def by_id(call: Call, wanted: EntityType, text: str, include: Include = "non-deleted") -> Entity:
    entity_id = identity.parse_id(text)
    return _checked(
        references.by_id(call.ledger, entity_id) if entity_id else None, wanted, text, include
    )


def by_name(call: Call, wanted: EntityType, text: str, include: Include = "non-deleted") -> Entity:
    return _checked(located(call, wanted, text), wanted, text, include)


def located(call: Call, wanted: EntityType, full_name: str) -> Entity | None:
    if wanted.name == CASE:
        return case_named(call.ledger, full_name)
    parts = wanted.fit(names.split(full_name))
    return references.locate(call.ledger, wanted, parts) if parts else None


def then(
    past: PastLedger, wanted: EntityType, text: str, include: Include = "non-deleted"
) -> Entity:
    """By an id, by a full name of the time, or else by one of today."""
    entity_id, parts = identity.parse_id(text), wanted.fit(names.split(text))
    found = references.by_id(past, entity_id) if entity_id else None
    if not found and parts and not (found := references.locate(past, wanted, parts)):
        today = references.locate(past.present, wanted, parts)
        found = today and references.by_id(past, today.id)
    return _checked(found, wanted, text, include)


def _checked(entity: Entity | None, wanted: EntityType, text: str, include: Include) -> Entity:
    if entity is None or entity.type.name != wanted.name:
        raise NotFoundError(f'No {wanted.name} has the name or id "{text}".')
    if deleted_as(include) not in (None, entity.deleted):
        raise NotFoundError(
            f"The {entity} is {'' if entity.deleted else 'not '}deleted. Use include=all."
        )
    return entity


def writer(call: Call) -> Piecemeal:
    return Piecemeal(call.writer)


def stored(outcome: Outcome) -> Entity:
    if outcome.entity is None:
        raise RefusedError(outcome.refused)
    return outcome.entity


def etag(entity: Entity) -> str:
    return f'W/"{version_of(entity.version)}"'


def check_version(call: Call, entity: Entity | None) -> None:
    """`If-Match`. The client sends weak tags, so they are compared as if they were strong."""
    if "if-match" not in call.headers:
        return
    wanted = {
        tag.strip().removeprefix("W/").strip('"') for tag in call.headers["if-match"].split(",")
    }
    if entity is None:
        raise HttpError(412, "If-Match was given, but there is no such entity yet.")
    if wanted.isdisjoint(["*", etag(entity)[3:-1]]):
        raise HttpError(412, f"The {entity} has changed: it is at {etag(entity)}. Read it again.")
