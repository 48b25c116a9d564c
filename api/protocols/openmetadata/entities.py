"""The routes that every collection has: `/api/v1/{collection}` and the paths under it."""

import base64
from collections.abc import Iterable
from functools import lru_cache, partial

import msgspec
import orjson
from starlette.responses import Response

from kg import ExpiredError, NotFoundError, RefusedError, UsageError
from kg.formats.openmetadata.entities import Collection, located, version_of
from kg.model.entities import Entity
from kg.model.filters import Position, Selection
from kg.model.quality import CASE, SUITE
from kg.model.structure import Document
from kg.operations import openmetadata as operations
from kg.operations.openmetadata import EntityKey, IfMatch, Include, deleted_as
from kg.operations.view import View

from ...http import responses
from ...http.bodies import Body
from ...http.calls import Call
from ...http.openapi import json_list_of, json_of
from ...http.parameters import AsOf, Whole, convert
from ...http.routing import Router
from .. import tool_session
from .bodies import (
    OBJECT,
    PATCH,
    BulkResult,
    BulkRow,
    Paging,
    Restoring,
    Stale,
    Versions,
    described,
)
from .family import CollectionRoute, InPath
from .responses import (
    asks_for,
    read_entity,
    versioned,
    with_extras,
    written,
)

MOST_IN_A_PAGE = 1000
_MOST_IN_BULK = 10_000
_CREATE = json_of("om.Create{Type}")

router = Router(
    "/api/v1/{collection:collection}",
    "OpenMetadata",
    route_class=CollectionRoute,
    role="reader",
    is_lenient=True,
    gives=json_of("om.{Type}"),
)
_write = partial(router.add, role="editor", pool="write")


# `quality.py` and `queries.py` have the routes that `only` leaves out here.
@router.get("/{id}", pool="quick", only=lambda each: each.type.name != SUITE)
def by_id(
    call: Call,
    collection: InPath,
    id: str,
    fields: str = "",
    include: Include = "non-deleted",
    as_of: AsOf | None = None,
) -> Response | partial[Response]:
    """The entity with this id.

    It has every field. Only an admin gets `connection`, and `fields` adds `changeDescription`.
    """
    return read_entity(call, EntityKey(collection.type.name, id), fields, include, as_of)


@router.get("/name/{fqn:path}", pool="quick", only=lambda each: each.type.name != SUITE)
def by_name(
    call: Call,
    collection: InPath,
    fqn: str,
    fields: str = "",
    include: Include = "non-deleted",
    as_of: AsOf | None = None,
) -> Response | partial[Response]:
    """The entity that has, or had, this full name."""
    return read_entity(call, EntityKey(collection.type.name, fqn, "name"), fields, include, as_of)


@router.get("/{id}/versions", gives=described(Versions))
def versions(call: Call, collection: InPath, id: str) -> Versions:
    """Each version as JSON text, newest first. A header says if older ones have expired."""
    with call.session.view() as view:
        found = view.versions(EntityKey(collection.type.name, id).find(view, "all").id)
        lookup = lru_cache(view.entity)
        shown = [versioned(found[n : n + 2], lookup) for n in range(len(found))]
    if found[-1].version > 1:
        call.warnings.append(_expired(found))
    texts = [orjson.dumps(each).decode() for each in shown]
    return {"entityType": collection.type.name, "versions": texts}


@router.get("/{id}/versions/{version}")
def one_version(call: Call, collection: InPath, id: str, version: float) -> Document:
    """One version."""
    with call.session.view() as view:
        found = view.versions(EntityKey(collection.type.name, id).find(view, "all").id)
        for position, entity in enumerate(found):
            if version_of(entity.version) == version:
                return versioned(found[position : position + 2], view.entity)
    if version_of(1) <= version < version_of(found[-1].version):
        raise ExpiredError(_expired(found))
    raise NotFoundError(f"The {found[0]} has no version {version}.")


def _expired(kept: list[Entity]) -> str:
    return f"The versions before {version_of(kept[-1].version)} have expired."


@router.get("/{id}/sampleData", role="admin", only=operations.has_samples)
def sample_data(call: Call, collection: InPath, id: str) -> Document:
    """The entity with its sample rows or messages."""
    return call.session.run(operations.GetSampleData(EntityKey(collection.type.name, id)))


# To ignore a filter would be dangerous: a client may delete all that it is listed.
@router.get(
    "",
    gives=json_of("om.{Type}Page"),
    is_lenient=False,
    only=lambda each: each.type.name not in (CASE, "query"),
)
def page(
    call: Call,
    collection: InPath,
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
    size = min(limit, MOST_IN_A_PAGE)
    with call.session.view() as view:
        within = innermost_container(view, collection, filters)
        selection = Selection(collection.type.name, within, deleted_as(include))
        start = to_position(after or before) if after or before else None
        found = view.page(selection, start, size + 1, backwards=bool(before))
        shown = sorted(found[:size], key=lambda each: each[0])
        paging: Paging = {"total": view.count(selection)}
        if shown and (before or len(found) > size):
            paging["after"] = to_cursor(shown[-1][0])
        if shown and (after or (before and len(found) > size)):
            paging["before"] = to_cursor(shown[0][0])
        lookup = lru_cache(view.entity)
        secrets = view.actor.is_admin and asks_for(fields, "connection")
        data = [with_extras(view, entity, lookup, secrets=secrets) for _, entity in shown]
    return {"data": data, "paging": paging}


def filtered_page(
    view: View, found: Iterable[Entity], limit: int, after: str, before: str
) -> Document:
    """A page of entities that were picked by a filter which `Selection` does not have."""
    if before:
        raise UsageError("A list with this filter is paged with `after` alone.")
    placed = {Position(0, each.full_name, each.id): each for each in found}
    start = to_position(after) if after else Position(0, "", "")
    rest = sorted(place for place in placed if place[1:] > start[1:])
    shown, lookup = rest[: min(limit, MOST_IN_A_PAGE)], lru_cache(view.entity)
    onward = {"after": to_cursor(shown[-1])} if 0 < len(shown) < len(rest) else {}
    data = [with_extras(view, placed[place], lookup) for place in shown]
    return {"data": data, "paging": {"total": len(placed)} | onward}


def innermost_container(
    view: View, collection: Collection, filters: dict[str, str | None]
) -> str | None:
    """The container to list. Filters that exclude each other give one that holds nothing."""
    own, holders, containers = collection.type, collection.holders, []
    for key, name in ((k, v) for k, v in filters.items() if v is not None):
        if key == "parent" and own.nests:
            types = [own, *holders.values()]
        elif key in holders:
            types = [holders[key]]
        else:
            raise UsageError(f'The filter "{key}" does not apply to a {own.name}.')
        found = filter(None, (located(view.directory, each, name) for each in types))
        containers.append(next((each.full_name for each in found), name))
    innermost = max(containers, key=len, default=None)
    return innermost if all(f"{innermost}.".startswith(f"{c}.") for c in containers) else "\0"


def to_cursor(position: Position) -> str:
    return base64.urlsafe_b64encode(orjson.dumps(tuple(position))).decode().rstrip("=")


def to_position(cursor: str) -> Position:
    try:
        encoded = base64.urlsafe_b64decode(f"{cursor}==")
        return Position(*msgspec.json.decode(encoded, type=tuple[Whole, str, str]))
    except (ValueError, msgspec.DecodeError):
        raise UsageError("This is no cursor. Send back one from `paging`.") from None


@_write("POST", "", takes=_CREATE)
def create(call: Call, collection: InPath, body: Body) -> Response:
    """Creates an entity, or answers 409 if one has its name. A former name is free for this."""
    operation = operations.CreateEntity(collection.type.name, body.json())
    return written(call, tool_session(call).run(operation), 201)


@_write("PUT", "", takes=_CREATE)
def upsert(call: Call, collection: InPath, body: Body) -> Response:
    """Creates or updates an entity. Descriptions, tags and owners that are left out stay."""
    operation = operations.UpsertEntity(collection.type.name, body.json(), _if_match(call))
    entity, is_new = tool_session(call).run(operation)
    return written(call, entity, 201 if is_new else 200)


@_write("PUT", "/bulk", takes=json_list_of("om.Create{Type}"), gives=described(BulkResult))
def bulk(call: Call, collection: InPath, body: Body) -> BulkResult:
    """Creates or updates many in one commit, and lists those that are refused."""
    requests = body.json()
    if not isinstance(requests, list) or len(requests) > _MOST_IN_BULK:
        raise UsageError(f"Send a list of create requests, {_MOST_IN_BULK:,} at most.")
    outcomes = tool_session(call).run(operations.UpsertEntities(collection.type.name, requests))
    failed: list[BulkRow] = [
        {
            "request": each.refused[0].entity or f"request {number}",
            "status": 400,
            "message": str(RefusedError(each.refused)),
        }
        for number, each in enumerate(outcomes)
        if each.refused
    ]
    return _bulk_result([each.entity for each in outcomes if each.entity], failed)


@_write("PATCH", "/{id}", takes=PATCH)
def patch_by_id(call: Call, collection: InPath, body: Body, id: str) -> Response:
    """Applies a JSON Patch. What a person sets this way outlives every ingestion."""
    return _patch(call, EntityKey(collection.type.name, id), body)


@_write("PATCH", "/name/{fqn:path}", takes=PATCH)
def patch_by_name(call: Call, collection: InPath, body: Body, fqn: str) -> Response:
    """Applies a JSON Patch."""
    return _patch(call, EntityKey(collection.type.name, fqn, "name"), body)


def _patch(call: Call, target: EntityKey, body: Body) -> Response:
    operation = operations.PatchEntity(target, body.json(), _if_match(call))
    return written(call, tool_session(call).run(operation))


@_write("DELETE", "/{id}")
def delete_by_id(
    call: Call, collection: InPath, id: str, recursive: bool = False, hard_delete: bool = False
) -> Response:
    """Soft-deletes an entity, or erases it."""
    return _delete(call, EntityKey(collection.type.name, id), recursive, hard_delete)


@_write("DELETE", "/name/{fqn:path}")
def delete_by_name(
    call: Call, collection: InPath, fqn: str, recursive: bool = False, hard_delete: bool = False
) -> Response:
    """Soft-deletes an entity, or erases it."""
    return _delete(call, EntityKey(collection.type.name, fqn, "name"), recursive, hard_delete)


def _delete(call: Call, target: EntityKey, recursive: bool, hard: bool) -> Response:
    session, if_match = tool_session(call), _if_match(call)
    if hard:
        return responses.json(session.run(operations.EraseEntity(target, recursive, if_match)))
    return written(call, session.run(operations.DeleteEntity(target, recursive, if_match)))


@_write("PUT", "/restore", takes=described(Restoring))
def restore(call: Call, collection: InPath, body: Body) -> Response:
    """Brings a soft-deleted entity back, with its edges."""
    target = EntityKey(collection.type.name, convert(body.json(), Restoring).id)
    return written(call, tool_session(call).run(operations.RestoreEntity(target)))


@_write("DELETE", "/deleteStale", takes=described(Stale), gives=described(BulkResult))
def delete_stale(call: Call, collection: InPath, body: Body) -> BulkResult:
    """Retires what the caller once listed in a scope, and has not seen this time.

    What another source observes stays. With nothing seen, nothing is retired. So many that
    it is more likely a mistake are a 409, unless the header `Catagraph-Force` is `true`.
    """
    stale = convert(body.json(), Stale)
    operation = operations.RetireUnseen(
        collection.type.name,
        stale.scope_entity_type,
        stale.scope_fqn,
        frozenset(stale.seen_fqns),
        hard=stale.hard_delete,
        recursive=stale.recursive,
        dry_run=stale.dry_run,
        force=call.headers.get(operations.FORCE_HEADER.lower()) == "true",
    )
    return _bulk_result(tool_session(call).run(operation), [])


@_write(
    "PUT",
    "/{id}/dataModel",
    takes=json_of("om.CreateTable.dataModel"),
    only=lambda each: each.type.name == "table",
)
def put_data_model(call: Call, collection: InPath, body: Body, id: str) -> Response:
    """Says which dbt model makes a table. Its owners and tags go to the table and columns."""
    operation = operations.PutDataModel(EntityKey(collection.type.name, id), body.json())
    return written(call, tool_session(call).run(operation))


@_write("PUT", "/{id}/sampleData", takes=OBJECT, only=operations.has_samples)
def put_sample_data(call: Call, collection: InPath, body: Body, id: str) -> Response:
    """Keeps sample rows or messages, which only admins can read."""
    operation = operations.PutSampleData(EntityKey(collection.type.name, id), body.json())
    entity, masked = tool_session(call).run(operation)
    return written(call, entity, sampleData=masked)


def _if_match(call: Call) -> IfMatch:
    """The client sends weak tags, so they are compared as if they were strong."""
    if (header := call.headers.get("if-match")) is None:
        return None
    return frozenset(tag.strip().removeprefix("W/").strip('"') for tag in header.split(","))


def _bulk_result(passed: list[Entity], failed: list[BulkRow]) -> BulkResult:
    return {
        "status": "success" if not failed else "partialSuccess" if passed else "failure",
        "numberOfRowsProcessed": len(passed) + len(failed),
        "numberOfRowsPassed": len(passed),
        "numberOfRowsFailed": len(failed),
        "successRequest": [{"request": each.full_name, "status": 200} for each in passed],
        "failedRequest": failed,
    }
