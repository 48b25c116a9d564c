"""The routes that read one collection."""

import base64
from collections.abc import Callable
from functools import lru_cache, partial

import msgspec
import orjson
from starlette.responses import Response

from api.http import linked_data, responses
from api.http.calls import Call
from api.http.routing import AsOf, Whole
from api.protocols.openmetadata import lookup
from api.protocols.openmetadata.lookup import Include
from kg import ExpiredError, NotFoundError, UsageError
from kg.formats.openmetadata.entities import (
    Collection,
    answer,
    suite_reference,
    version_of,
    versioned,
)
from kg.ledger.listing import Position, Selection
from kg.ledger.view import View
from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.model.quality import CASE, SUITE, Run
from kg.model.structure import Document
from kg.model.times import parse_time
from kg.operations import quality

_LARGE = 32_000
"""Bytes. An entity beyond this takes too long to answer on the event loop."""
MOST_IN_A_PAGE = 1000


class Reading:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._type = collection.type

    def by_id(
        self,
        call: Call,
        id: str,
        fields: str = "",
        include: Include = "non-deleted",
        as_of: AsOf | None = None,
    ) -> Response | Callable[[], Response]:
        """The entity with this id.

        It has every field. Only an admin gets `connection`, and `fields` adds `changeDescription`.
        """
        if as_of is not None:
            return self._as_of(call, id, fields, include, as_of)
        return _promptly(call, lookup.by_id(call, self._type, id, include), fields)

    def by_name(
        self,
        call: Call,
        fqn: str,
        fields: str = "",
        include: Include = "non-deleted",
        as_of: AsOf | None = None,
    ) -> Response | Callable[[], Response]:
        """The entity that has, or had, this full name."""
        if as_of is not None:
            return self._as_of(call, fqn, fields, include, as_of)
        return _promptly(call, lookup.by_name(call, self._type, fqn, include), fields)

    def _as_of(self, call: Call, text: str, fields: str, include: Include, as_of: str) -> Response:
        with call.ledger.as_of(parse_time(as_of)) as past:
            entity = lookup.then(past, self._type, text, include)
            return _respond(call, past, entity, fields, secrets=False)

    def versions(self, call: Call, id: str) -> Document:
        """Each version as JSON text, newest first. A header says if older ones have expired."""
        found, entities = self._versions(call, id), lru_cache(call.ledger.entity)
        texts = [
            orjson.dumps(versioned(found[n : n + 2], entities)).decode() for n in range(len(found))
        ]
        if found[-1].version > 1:
            call.warnings.append(_expired(found))
        return {"entityType": self._type.name, "versions": texts}

    def version(self, call: Call, id: str, version: float) -> Document:
        """One version."""
        found = self._versions(call, id)
        for position, entity in enumerate(found):
            if version_of(entity.version) == version:
                return versioned(found[position : position + 2], call.ledger.entity)
        if version_of(1) <= version < version_of(found[-1].version):
            raise ExpiredError(_expired(found))
        raise NotFoundError(f"The {found[0]} has no version {version}.")

    def _versions(self, call: Call, entity_id: str) -> list[Entity]:
        with call.ledger.snapshot():
            return call.ledger.versions(lookup.by_id(call, self._type, entity_id, "all").id)

    def page(
        self,
        call: Call,
        limit: Whole = 10,
        after: str = "",
        before: str = "",
        fields: str = "",
        include: Include = "non-deleted",
        service: str | None = None,
        database: str | None = None,
        database_schema: str | None = None,
        api_collection: str | None = None,
        glossary: str | None = None,
        parent: str | None = None,
    ) -> Document:
        """A page of at most 1,000, by full name. A filter is the full name of a container."""
        if after and before:
            raise UsageError("Give `after` or `before`, not both.")
        filters = {"service": service, "database": database, "databaseSchema": database_schema}
        filters |= {"apiCollection": api_collection, "glossary": glossary, "parent": parent}
        ledger, size = call.ledger, min(limit, MOST_IN_A_PAGE)
        with ledger.snapshot():
            within = self._within(call, filters)
            selection = Selection(self._type.name, within, lookup.deleted_as(include))
            start = (
                to_position(after or before) if after or before else Position(ledger.head, "", "")
            )
            found = ledger.listing.page(selection, start, size + 1, backwards=bool(before))
            shown = sorted(found[:size], key=lambda each: each[0])
            paging: Document = {"total": ledger.listing.count(selection)}
            if shown and (before or len(found) > size):
                paging["after"] = to_cursor(shown[-1][0])
            if shown and (after or (before and len(found) > size)):
                paging["before"] = to_cursor(shown[0][0])
            entities, secrets = lru_cache(ledger.entity), call.caller.may("admin")
            secrets = secrets and _asks_for(fields, "connection")
            shown = [(place, _revealed(call, e) if secrets else e) for place, e in shown]
            data = [answer(e, entities, secrets=secrets) | latest_result(call, e) for _, e in shown]
        return {"data": data, "paging": paging}

    def _within(self, call: Call, filters: dict[str, str | None]) -> str | None:
        """The innermost container. Filters that exclude each other give one that holds nothing."""
        holders = self._collection.holders
        containers = []
        for key, name in ((k, v) for k, v in filters.items() if v is not None):
            nesting = (
                [self._type, *holders.values()] if key == "parent" and self._type.nests else []
            )
            types = nesting or [holders[key]] if nesting or key in holders else []
            if not types:
                raise UsageError(f'The filter "{key}" does not apply to a {self._type.name}.')
            found = filter(None, (lookup.located(call, each, name) for each in types))
            containers.append(next((each.full_name for each in found), name))
        innermost = max(containers, key=len, default=None)
        return innermost if all(f"{innermost}.".startswith(f"{c}.") for c in containers) else "\0"


def _expired(kept: list[Entity]) -> str:
    return f"The versions before {version_of(kept[-1].version)} have expired."


def _asks_for(fields: str, name: str) -> bool:
    return not {"*", name}.isdisjoint(each.strip() for each in fields.split(","))


def _promptly(call: Call, entity: Entity, fields: str) -> Response | Callable[[], Response]:
    """Answers on the event loop, unless that would take long."""
    has_secrets = "connection" in entity.type.structure.fields and call.caller.may("admin")
    has_more = fields and (_asks_for(fields, "changeDescription") or SUITE in fields)
    is_usual = not (has_secrets or has_more or entity.type.name == CASE)
    if len(entity.encoded) > _LARGE or not is_usual or linked_data.wanted(call):
        return partial(
            _respond, call, call.ledger, entity, fields, secrets=call.caller.may("admin")
        )
    content = call.state.renderings.of(entity, _rendered)
    return Response(content, headers={"etag": lookup.etag(entity)}, media_type=responses.JSON)


def _revealed(call: Call, entity: Entity) -> Entity:
    """Settings that are locked are left out, or a connector would log in with ciphertext."""
    return call.ledger.encryption.revealed(entity, call.warnings.append, hides_locked=True)


def _rendered(entity: Entity, entities: Lookup) -> bytes:
    return orjson.dumps(answer(entity, entities))


def _respond(call: Call, ledger: View, entity: Entity, fields: str, *, secrets: bool) -> Response:
    if syntax := linked_data.wanted(call):
        return linked_data.response(ledger, entity, syntax)
    entities = lru_cache(ledger.entity)
    result = answer(_revealed(call, entity) if secrets else entity, entities, secrets=secrets)
    if _asks_for(fields, "changeDescription"):
        earlier = call.ledger.version(entity.id, entity.version - 1)
        result = versioned([entity, *filter(None, [earlier])], entities) | result
    if entity.type.name == "table" and SUITE in fields:
        result[SUITE] = suite_reference(entity)
    if ledger is call.ledger:  # The latest result is today's.
        result |= latest_result(call, entity)
    return responses.json(result, headers={"etag": lookup.etag(entity)})


def latest_result(call: Call, entity: Entity) -> Document:
    if entity.type.name != CASE or not (latest := call.ledger.results.of(entity.id, 1)):
        return {}
    [result] = quality.shown(call.ledger, entity, latest, is_admin=call.caller.may("admin"))
    return {"testCaseResult": Run.of(result)}


def to_cursor(position: Position) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(tuple(position))).decode().rstrip("=")


def to_position(cursor: str) -> Position:
    try:
        encoded = base64.urlsafe_b64decode(f"{cursor}==")
        return Position(*msgspec.json.decode(encoded, type=tuple[Whole, str, str]))
    except (ValueError, msgspec.DecodeError):
        raise UsageError("This is no cursor. Send back one from `paging`.") from None
