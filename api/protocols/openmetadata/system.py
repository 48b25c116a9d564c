"""The handshake, the connection test, and change events."""

from kg import ChangeKind, Event
from kg.formats.openmetadata.entities import collections, version_of
from kg.model import filters, identity
from kg.model.model import Model
from kg.operations.entities import ListEvents
from kg.operations.view import View

from ...http.calls import Call
from ...http.parameters import Whole
from ...http.routing import Router
from .bodies import (
    ChangeEvent,
    ConnectionTest,
    Events,
    Paging,
    Version,
    described,
)
from .responses import change_description

router = Router("/api/v1", "OpenMetadata: system", role="reader", is_lenient=True)

_EVENT_TYPES = {
    ChangeKind.CREATED: "entityCreated",
    ChangeKind.UPDATED: "entityUpdated",
    ChangeKind.RESTORED: "entityRestored",
    ChangeKind.DELETED: "entitySoftDeleted",
    ChangeKind.ERASED: "entityDeleted",
}


@router.get("/system/version", pool="loop", gives=described(Version))
def version(call: Call) -> Version:
    """The version that is spoken. A client wants its own major and minor numbers."""
    return {"version": call.state.settings.openmetadata_version}


@router.get(
    "/services/testConnectionDefinitions/name/{name}", pool="loop", gives=described(ConnectionTest)
)
def connection_test(name: str) -> ConnectionTest:
    """A test of no steps, so that a connector goes straight on."""
    return {"name": name.removesuffix(".testConnectionDefinition"), "steps": []}


@router.get("/events", gives=described(Events))
def events(
    call: Call,
    timestamp: Whole = 0,
    after: Whole | None = None,
    limit: Whole = 100,
    entity_created: str = "",
    entity_updated: str = "",
    entity_restored: str = "",
    entity_deleted: str = "",
) -> Events:
    """Changes to entities since a time. Each filter lists types, or is `*`; with none, all come."""
    lists = [entity_created, entity_updated, entity_restored, entity_deleted, entity_deleted]
    wanted = {
        kind: _types(listed if any(lists) else "*", call.state.model)
        for kind, listed in zip(_EVENT_TYPES, lists, strict=True)
    }
    with call.session.view() as view:
        page = ListEvents(view.sequence_before(timestamp) if after is None else after, limit).run(
            view
        )
        data = [_event(view, event) for event in page.events if event.type in wanted[event.kind]]
    paging: Paging = {"total": len(data)}
    if page.more:
        paging["after"] = str(page.cursor)
    return {"data": data, "paging": paging}


def _types(listed: str, model: Model) -> tuple[str, ...]:
    if listed == "*":
        return tuple(collections(model))
    return tuple(filters.choice("type", name, model.types) for name in listed.split(",") if name)


def _event(view: View, event: Event) -> ChangeEvent:
    result: ChangeEvent = {
        "id": identity.fixed_id(view.id_at(event.sequence), str(event.sequence)),
        "eventType": _EVENT_TYPES[event.kind],
        "entityType": event.type,
        "entityId": event.id,
        "timestamp": event.time,
    }
    if event.full_name is not None:
        result["entityFullyQualifiedName"] = event.full_name
    if event.author is not None:
        result["userName"] = event.author
    if event.version:
        result["currentVersion"] = version_of(event.version)
        result["previousVersion"] = version_of(max(event.version - 1, 1))
        if event.changes:
            result["changeDescription"] = change_description(event.changes, event.version)
    return result
