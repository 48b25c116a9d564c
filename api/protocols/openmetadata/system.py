"""The handshake, the connection test, and change events."""

from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes, Whole
from kg.formats.openmetadata.entities import change_description, collections, version_of
from kg.model import filters, identity
from kg.model.entities import ChangeKind
from kg.model.events import Event, EventFilter
from kg.model.model import Model
from kg.model.structure import Document

routes = Routes("/api/v1", "OpenMetadata: system", protocol="openmetadata", is_lenient=True)

_EVENT_TYPES = {
    ChangeKind.CREATED: "entityCreated",
    ChangeKind.UPDATED: "entityUpdated",
    ChangeKind.RESTORED: "entityRestored",
    ChangeKind.DELETED: "entitySoftDeleted",
    ChangeKind.ERASED: "entityDeleted",
}


@routes("GET /system/version", "reader", Lane.LOOP, gives=json_of("om.Version"))
def version(call: Call) -> Document:
    """The version that is spoken. A client wants its own major and minor numbers."""
    return {"version": call.state.settings.openmetadata_version}


@routes(
    "GET /services/testConnectionDefinitions/name/{name}",
    "reader",
    Lane.LOOP,
    gives=json_of("om.ConnectionTest"),
)
def connection_test(call: Call, name: str) -> Document:
    """A test of no steps, so that a connector goes straight on."""
    return {"name": name.removesuffix(".testConnectionDefinition"), "steps": []}


@routes("GET /events", "reader", Lane.READ, gives=json_of("om.Events"))
def events(
    call: Call,
    timestamp: Whole = 0,
    after: Whole | None = None,
    limit: Whole = 100,
    entity_created: str = "",
    entity_updated: str = "",
    entity_restored: str = "",
    entity_deleted: str = "",
) -> Document:
    """Changes to entities since a time. Each filter lists types, or is `*`; with none, all come."""
    lists = [entity_created, entity_updated, entity_restored, entity_deleted, entity_deleted]
    wanted = {
        kind: _types(listed if any(lists) else "*", call.ledger.model)
        for kind, listed in zip(_EVENT_TYPES, lists, strict=True)
    }
    if after is None:
        after = min(call.ledger.log.last_before(timestamp), call.ledger.high_water_mark.sequence)
    page = call.catalog.events(after, limit, EventFilter())
    data = [_event(call, event) for event in page.events if event.type in wanted[event.kind]]
    more: Document = {"after": str(page.cursor)} if page.more else {}
    return {"data": data, "paging": {"total": len(data), **more}}


def _types(listed: str, model: Model) -> tuple[str, ...]:
    if listed == "*":
        return tuple(collections(model))
    return tuple(filters.choice("type", name, model.types) for name in listed.split(",") if name)


def _event(call: Call, event: Event) -> Document:
    result: Document = {
        "id": identity.fixed_id(call.ledger.id_at(event.sequence), str(event.sequence)),
        "eventType": _EVENT_TYPES[event.kind],
        "entityType": event.type,
        "entityId": event.id,
        "entityFullyQualifiedName": event.full_name,
        "timestamp": event.time,
        "userName": event.author,
    }
    if event.version:
        result["currentVersion"] = version_of(event.version)
        result["previousVersion"] = version_of(max(event.version - 1, 1))
        if event.changes:
            result["changeDescription"] = change_description(event.changes, event.version)
    return {key: value for key, value in result.items() if value is not None}
