"""Lineage: one edge at a time, and the graph around an entity."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.errors import HttpError
from api.http.openapi import json_of, named
from api.http.routing import AsOf, Lane, Routes, Whole, convert
from api.protocols.openmetadata import lookup, patches
from api.protocols.openmetadata.mappings import MANUAL, is_partial
from api.protocols.openmetadata.requests import fields_of
from kg import NotFoundError, UsageError
from kg.formats.openmetadata.entities import details_from, edge_details
from kg.graph.lineage import lineage
from kg.graph.results import Direction, Lineage
from kg.ledger.view import View
from kg.model import identity
from kg.model.entities import Entity
from kg.model.finder import Subject
from kg.model.presentation import Lookup, present, reference
from kg.model.records import Record
from kg.model.references import Reference, candidates
from kg.model.statements import EDITS, PATCHES, PEOPLE, Key
from kg.model.structure import Document
from kg.model.times import parse_time
from kg.model.types import LINEAGE, EntityType

routes = Routes(
    "/api/v1/lineage", "OpenMetadata: lineage", protocol="openmetadata", is_lenient=True
)

_PEOPLES = (PEOPLE, EDITS)

_BY_ID = "/{fromType}/{start}/{toType}/{end}"
_BY_NAME = "/{fromType}/name/{start}/{toType}/name/{end}"
_EDGE = {"gives": json_of("om.EdgeAnswer")}
_PUT = {"takes": json_of("om.LineageDetails"), **_EDGE}
_PATCH = {"takes": {patches.MEDIA_TYPE: named("om.Patch")}, **_EDGE}
_NOTHING = {"gives": json_of("om.Object")}


class _Edge(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    from_entity: dict[str, Any]
    to_entity: dict[str, Any]
    description: str | None = None
    lineage_details: dict[str, Any] | None = None


class _Adding(msgspec.Struct, forbid_unknown_fields=True):
    edge: _Edge


def _type(call: Call, name: str) -> EntityType:
    if (found := call.ledger.model.type_named(name)) is None or found.name == LINEAGE:
        raise NotFoundError(f'No type of entity is named "{name}".')
    return found


def _end(call: Call, type_name: str, text: str) -> Entity:
    """A name that looks like an id is tried as both."""
    wanted = _type(call, type_name)
    is_id = (entity_id := identity.parse_id(text)) and call.ledger.entity(entity_id)
    return (lookup.by_id if is_id else lookup.by_name)(call, wanted, text)


def _referred(call: Call, given: Document) -> Entity:
    text = {key: value for key, value in given.items() if isinstance(value, str)}
    found = Reference.of(text, call.ledger.model)
    if entities := candidates(call.ledger, found):
        return lookup.by_id(call, entities[0].type, entities[0].id)
    raise NotFoundError(f'No {found.type or "entity"} has the name or id "{found.text}".')


def _edge(call: Call, start_id: str, end_id: str) -> Entity:
    edge = call.ledger.entity(identity.edge_id(start_id.lower(), end_id.lower()))
    if edge is None or edge.deleted:
        raise NotFoundError("No edge runs from the one to the other.")
    return edge


def _details(edge: Entity, entities: Lookup) -> Document:
    return details_from(present(edge, entities))


def _add(call: Call, start: Entity, end: Entity, given: Any) -> Document:
    """A connector tells how it found an edge, so it is no person even with a person's token."""
    if not isinstance(given, dict):
        raise UsageError("An edge's details are an object.")
    author = lookup.writer(call).author
    if not author.is_bot and given.get("source") in (None, MANUAL):
        return _put(call, start, end, given | {"source": MANUAL}, _PEOPLES)
    return _put(call, start, end, given, (author.name, ""))


def _put(call: Call, start: Entity, end: Entity, given: Document, key: Key) -> Document:
    details = fields_of(edge_details(), given)
    tool_data = details.pop("toolData", {})
    if not all(map(_has_columns, (start, end))) and details.get("columnsLineage"):
        # The client takes a dashboard's charts for its columns.
        tool_data["columnsLineage"] = details.pop("columnsLineage")
    elif details.get("columnsLineage") and is_partial(call.ledger, start, end, details):
        details["partial"] = True
    body = {"entityType": LINEAGE, "fromEntity": reference(start), "toEntity": reference(end)}
    body |= {"lineageDetails": details, "toolData": tool_data}
    [outcome] = lookup.writer(call).put([Record(body, source=key[0], part=key[1])])
    return {"edge": _details(lookup.stored(outcome), call.ledger.entity)}


def _has_columns(entity: Entity) -> bool:
    return any(field.inner.is_field for field in entity.type.predicates)


@routes("PUT", "editor", Lane.WRITE, takes=json_of("om.AddLineage"), **_EDGE)
def add(call: Call, body: Body) -> Document:
    """Adds an edge, or replaces what the caller says about it."""
    edge = convert(body.json(), _Adding).edge
    details = {"description": edge.description} | (edge.lineage_details or {})
    with call.ledger.write_lock:
        return _add(
            call, _referred(call, edge.from_entity), _referred(call, edge.to_entity), details
        )


@routes(f"PUT {_BY_ID}", "editor", Lane.WRITE, **_PUT)
@routes(f"PUT {_BY_NAME}", "editor", Lane.WRITE, **_PUT)
def put(call: Call, body: Body, from_type: str, start: str, to_type: str, end: str) -> Document:
    """Adds an edge, or replaces what the caller says about it."""
    details = body.json()
    with call.ledger.write_lock:
        return _add(call, _end(call, from_type, start), _end(call, to_type, end), details)


@routes(f"PATCH {_BY_ID}", "editor", Lane.WRITE, **_PATCH)
@routes(f"PATCH {_BY_NAME}", "editor", Lane.WRITE, **_PATCH)
def patch(call: Call, body: Body, from_type: str, start: str, to_type: str, end: str) -> Document:
    """Applies a JSON Patch to an edge's details. It changes only what the caller says of it."""
    operations = body.json()
    with call.ledger.write_lock:
        first, second = _end(call, from_type, start), _end(call, to_type, end)
        edge = _edge(call, first.id, second.id)
        shown = _details(edge, call.ledger.entity)
        before = patches.applied(edge_details(), shown, [])
        after = patches.applied(edge_details(), shown, operations)
        writer = lookup.writer(call)
        key = _PEOPLES if _patches_as_person(call, edge) else (writer.author.name, "")
        stated = writer.as_stated(edge, key)
        mine = _patched(_own_details(stated, call.ledger.entity) if stated else {}, before, after)
        if before == after:
            return {"edge": shown}
        if key != _PEOPLES and not stated and mine.get("columnsLineage"):
            mine["partial"] = True  # A connector's patch does not tell how it found the mapping.
        if key != _PEOPLES and not (stated or mine.keys() - {"description"}):
            key = (writer.author.name, PATCHES)  # To describe an edge is not to vouch for it.
        return _put(call, first, second, mine, key)


def _patches_as_person(call: Call, edge: Entity) -> bool:
    """Connectors patch the edges that they have found, and on an open server have no name."""
    writer = lookup.writer(call)
    if writer.author.is_bot or writer.as_stated(edge):
        return False
    return bool(call.caller.name or writer.as_stated(edge, _PEOPLES))


def _own_details(stated: Entity, entities: Lookup) -> Document:
    """With what the client is not shown, such as whether the mapping is partial."""
    document = present(stated, entities)
    return {**document.get("toolData", {}), **document.get("lineageDetails", {})}


def _patched(mine: Document, before: Document, after: Document) -> Document:
    """The caller's own details, with the difference between two forms of everyone's."""
    for key in (key for key in before | after if before.get(key) != after.get(key)):
        old, new = before.get(key), after.get(key)
        if key == "columnsLineage" and isinstance(old, list) and isinstance(new or [], list):
            own, new = mine.get(key, []), new or []
            is_anothers = any(each not in new and each not in own for each in old)
            new = [each for each in new if each in own or each not in old]
        else:
            is_anothers = new is None and key not in mine
        if is_anothers:
            raise HttpError(409, f'Another source gave this "{key}", so change it there.')
        mine = mine | {key: new}
    return mine


@routes(f"DELETE {_BY_ID}", "editor", Lane.WRITE, **_NOTHING)
@routes(f"DELETE {_BY_NAME}", "editor", Lane.WRITE, **_NOTHING)
def delete(call: Call, from_type: str, start: str, to_type: str, end: str) -> Document:
    """Removes an edge. One that a person removes stays away until a person adds it again."""
    with call.ledger.write_lock:
        ends = _end(call, from_type, start).id, _end(call, to_type, end).id
        lookup.writer(call).unlink(_edge(call, *ends))
    return {}


@routes("DELETE /{type}/{entity}/type/{source}", "editor", Lane.WRITE, **_NOTHING)
@routes("DELETE /source/name/{type}/{entity}/type/{source}", "editor", Lane.WRITE, **_NOTHING)
def delete_of_source(call: Call, type: str, entity: str, source: str) -> Document:
    """Retracts the caller's edges of one `source` that lead to an entity, or that it makes."""
    with call.ledger.write_lock:
        meant = _end(call, type, entity)

        def is_meant(edge: Document) -> bool:
            details = edge.get("lineageDetails", {})
            named_by = (edge["toEntity"], *details.get("pipeline", ()))
            return details.get("source") == source and meant.iri in named_by

        writer = lookup.writer(call)
        writer.retract_edges(meant, is_meant)
        if source == MANUAL and not writer.author.is_bot:
            writer.retract_edges(meant, is_meant, _PEOPLES)
    return {}


@routes("GET /getLineageEdge/{start}/{end}", "reader", Lane.READ, **_EDGE)
def edge_by_ids(call: Call, start: str, end: str) -> Document:
    """The details of the edge between two ids."""
    return {"edge": _details(_edge(call, start, end), call.ledger.entity)}


@routes(f"GET /getLineageEdge{_BY_NAME}", "reader", Lane.READ, **_EDGE)
def edge_by_names(call: Call, from_type: str, start: str, to_type: str, end: str) -> Document:
    """The details of the edge between two names."""
    return edge_by_ids(call, _end(call, from_type, start).id, _end(call, to_type, end).id)


@routes("GET /{type}/{entity}", "reader", Lane.PROJECTED, gives=json_of("om.Lineage"))
@routes("GET /{type}/name/{entity}", "reader", Lane.PROJECTED, gives=json_of("om.Lineage"))
def around(
    call: Call,
    type: str,
    entity: str,
    upstream_depth: Whole = 1,
    downstream_depth: Whole = 1,
    as_of: AsOf | None = None,
) -> Document:
    """The edges around an entity, to any depth."""
    depths = upstream_depth, downstream_depth
    if as_of is None:
        root = _end(call, type, entity)
        return _around(call.ledger, root, partial(call.catalog.lineage, root.id), *depths)
    with call.state.store.past.at(parse_time(as_of)) as (past, graph):
        root = lookup.then(past, _type(call, type), entity)
        walk = partial(lineage, graph.store, past, Subject(root), with_edges=True)
        return _around(past, root, walk, *depths)


def _around(
    ledger: View,
    root: Entity,
    walk: Callable[[Direction, int], Lineage],
    upstream_depth: int,
    downstream_depth: int,
) -> Document:
    entities = lru_cache(None)(ledger.entity)

    def edges(direction: Direction, depth: int) -> list[Document]:
        walked = walk(direction, depth).edges if depth else []
        ends = ((each.upstream.id, each.downstream.id) for each in walked)
        return [
            {"fromEntity": start, "toEntity": end, "lineageDetails": _details(edge, entities)}
            for start, end in ends
            if (edge := entities(identity.edge_id(start, end)))
        ]

    up, down = edges("up", upstream_depth), edges("down", downstream_depth)
    ids = dict.fromkeys(edge[end] for edge in (*up, *down) for end in ("fromEntity", "toEntity"))
    nodes = [reference(node) for node in map(entities, ids) if node and node.id != root.id]
    return {"entity": reference(root), "nodes": nodes, "upstreamEdges": up, "downstreamEdges": down}
