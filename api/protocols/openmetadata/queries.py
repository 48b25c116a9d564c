"""The queries of an asset, and what OpenMetadata's usage workflow sends besides counts."""

from functools import partial

from starlette.responses import Response

from kg.formats.openmetadata.entities import collections
from kg.model.filters import Selection
from kg.model.structure import Document
from kg.operations.openmetadata import AddToQuery, EntityKey, Include, deleted_as, queries_using

from ...http.bodies import Body
from ...http.calls import Call
from ...http.openapi import json_of
from ...http.parameters import Whole, convert
from ...http.routing import Content, Router
from .. import tool_session
from . import entities
from .bodies import OBJECT
from .responses import written

_LIST: Content = {"application/json": {"type": "array", "items": {}}}

router = Router(
    "/api/v1", "OpenMetadata: usage", role="editor", is_lenient=True, gives=json_of("om.Query")
)
_put = partial(router.add, "PUT", pool="write", takes=_LIST)


@router.get("/queries", role="reader", gives=json_of("om.QueryPage"), is_lenient=False)
def page_of_queries(
    call: Call,
    limit: Whole = 10,
    after: str = "",
    before: str = "",
    fields: str = "",
    include: Include = "non-deleted",
    service: str | None = None,
    entity_id: str | None = None,
) -> Document:
    """A page of at most 1,000, by full name. With `entityId`, the queries that use that asset."""
    collection = collections(call.state.model)["query"]
    if entity_id is None:
        return entities.page(call, collection, limit, after, before, fields, include, service)
    with call.session.view() as view:
        within = entities.innermost_container(view, collection, {"service": service})
        found = queries_using(view, entity_id, Selection("query", within, deleted_as(include)))
        return entities.filtered_page(view, found, limit, after, before)


@_put("/queries/{id}/usage")
def add_assets(call: Call, body: Body, id: str) -> Response:
    """Adds references to the assets that a query uses."""
    return _add(call, id, "queryUsedIn", convert(body.json(), list[Document]))


@_put("/queries/{id}/users")
def add_users(call: Call, body: Body, id: str) -> Response:
    """Adds the catalog's users who ran a query, by name."""
    return _add(call, id, "users", convert(body.json(), list[str]))


def _add(call: Call, id: str, field: str, added: list[Document] | list[str]) -> Response:
    return written(call, tool_session(call).run(AddToQuery(EntityKey("query", id), field, added)))


@_put("/queries/{id}/usedBy", pool="read")
def used_by(call: Call, id: str) -> Response:
    """Changes nothing. Names that are no user's are not kept, since they could not be erased."""
    return _unchanged(call, EntityKey("query", id))


@_put("/tables/{id}/joins", pool="read", takes=OBJECT, gives=json_of("om.Table"))
def joins(call: Call, id: str) -> Response:
    """Changes nothing. The catalog keeps no counts of joins."""
    return _unchanged(call, EntityKey("table", id))


def _unchanged(call: Call, key: EntityKey) -> Response:
    with call.session.view() as view:
        entity = key.find(view)
    return written(call, entity)


@router.post("/queryCostRecord", takes=OBJECT, gives=OBJECT)
def cost() -> Document:
    """Changes nothing. The catalog keeps no costs."""
    return {}
