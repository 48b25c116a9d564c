"""Lineage: one edge at a time, and the graph around an entity."""

from functools import lru_cache, partial
from typing import Literal

from kg import NotFoundError
from kg.formats.openmetadata.entities import details_from
from kg.model import identity
from kg.model.entities import Entity, Lookup
from kg.model.presentation import present, reference
from kg.model.structure import Document
from kg.operations.lineage import GetLineage
from kg.operations.openmetadata import EntityKey
from kg.operations.openmetadata_lineage import (
    DeleteEdge,
    PatchEdge,
    PutEdge,
    WithdrawEdges,
    edge_between,
)
from kg.operations.view import View

from ...http.bodies import Body
from ...http.calls import Call
from ...http.parameters import AsOf, Whole, convert
from ...http.routing import Router
from .. import tool_session
from .bodies import (
    OBJECT,
    PATCH,
    AddLineage,
    EdgeAnswer,
    EntityLineage,
    LineageDetails,
    LineageEdge,
    described,
)

router = Router(
    "/api/v1/lineage",
    "OpenMetadata: lineage",
    role="reader",
    is_lenient=True,
    gives=described(EdgeAnswer),
)
_write = partial(router.add, role="editor", pool="write")

_BY_ID = "/{fromType}/{start}/{toType}/{end}"
_BY_NAME = "/{fromType}/name/{start}/{toType}/name/{end}"


def _target(call: Call, type_name: str, text: str) -> EntityKey:
    """A name that looks like an id is tried as both."""
    if (found := call.state.model.type_named(type_name)) is None or found.is_edge:
        raise NotFoundError(f'No type of entity is named "{type_name}".')
    return EntityKey(found.name, text, "either")


def _rendered(edge: Entity, lookup: Lookup) -> Document:
    return details_from(present(edge, lookup))


def _answer(call: Call, edge: Entity) -> EdgeAnswer:
    with call.session.view(snapshot=False) as view:
        return {"edge": _rendered(edge, view.entity)}


@_write("PUT", "", takes=described(AddLineage))
def add(call: Call, body: Body) -> EdgeAnswer:
    """Adds an edge, or replaces what the caller says about it."""
    edge = convert(body.json(), AddLineage).edge
    details = {"description": edge.description} | (edge.lineage_details or {})
    return _answer(call, tool_session(call).run(PutEdge(edge.from_entity, edge.to_entity, details)))


@_write("PUT", _BY_ID, takes=described(LineageDetails))
@_write("PUT", _BY_NAME, takes=described(LineageDetails))
def put(call: Call, body: Body, from_type: str, start: str, to_type: str, end: str) -> EdgeAnswer:
    """Adds an edge, or replaces what the caller says about it."""
    ends = _target(call, from_type, start), _target(call, to_type, end)
    return _answer(call, tool_session(call).run(PutEdge(*ends, body.json())))


@_write("PATCH", _BY_ID, takes=PATCH)
@_write("PATCH", _BY_NAME, takes=PATCH)
def patch(call: Call, body: Body, from_type: str, start: str, to_type: str, end: str) -> EdgeAnswer:
    """Applies a JSON Patch to an edge's details. It changes only what the caller says of it."""
    ends = _target(call, from_type, start), _target(call, to_type, end)
    return _answer(call, tool_session(call).run(PatchEdge(*ends, body.json())))


@_write("DELETE", _BY_ID, gives=OBJECT)
@_write("DELETE", _BY_NAME, gives=OBJECT)
def delete(call: Call, from_type: str, start: str, to_type: str, end: str) -> Document:
    """Removes an edge. One that a person removes stays away until a person adds it again."""
    tool_session(call).run(DeleteEdge(_target(call, from_type, start), _target(call, to_type, end)))
    return {}


@_write("DELETE", "/{type}/{entity}/type/{source}", gives=OBJECT)
@_write("DELETE", "/source/name/{type}/{entity}/type/{source}", gives=OBJECT)
def delete_of_source(call: Call, type: str, entity: str, source: str) -> Document:
    """Retracts the caller's edges of one `source` that lead to an entity, or that it makes."""
    tool_session(call).run(WithdrawEdges(_target(call, type, entity), source))
    return {}


@router.get("/getLineageEdge/{start}/{end}")
def edge_by_ids(call: Call, start: str, end: str) -> EdgeAnswer:
    """The details of the edge between two ids."""
    with call.session.view() as view:
        return {"edge": _rendered(edge_between(view, start, end), view.entity)}


@router.get(f"/getLineageEdge{_BY_NAME}")
def edge_by_names(call: Call, from_type: str, start: str, to_type: str, end: str) -> EdgeAnswer:
    """The details of the edge between two names."""
    with call.session.view() as view:
        ends = _target(call, from_type, start).find(view), _target(call, to_type, end).find(view)
        return {"edge": _rendered(edge_between(view, ends[0].id, ends[1].id), view.entity)}


@router.get("/{type}/{entity}", pool="projected", gives=described(EntityLineage))
@router.get("/{type}/name/{entity}", pool="projected", gives=described(EntityLineage))
def around(
    call: Call,
    type: str,
    entity: str,
    upstream_depth: Whole = 1,
    downstream_depth: Whole = 1,
    as_of: AsOf | None = None,
) -> EntityLineage:
    """The edges around an entity, to any depth."""
    with call.session.view(as_of) as view:
        root, lookup = _target(call, type, entity).find(view), lru_cache(None)(view.entity)
        up = _edges(view, root, "up", upstream_depth, lookup)
        down = _edges(view, root, "down", downstream_depth, lookup)
        ids = dict.fromkeys(end for e in (*up, *down) for end in (e["fromEntity"], e["toEntity"]))
        nodes = [reference(node) for node in map(lookup, ids) if node and node.id != root.id]
    return {"entity": reference(root), "nodes": nodes, "upstreamEdges": up, "downstreamEdges": down}


def _edges(
    view: View, root: Entity, direction: Literal["up", "down"], depth: int, lookup: Lookup
) -> list[LineageEdge]:
    walked = GetLineage(root.id, direction, depth).run(view).edges if depth else []
    return [
        {"fromEntity": start, "toEntity": end, "lineageDetails": _rendered(edge, lookup)}
        for start, end in ((each.upstream.id, each.downstream.id) for each in walked)
        if (edge := lookup(identity.edge_id(start, end)))
    ]
