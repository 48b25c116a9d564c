"""Changes to aspects, from the forms that files and the REST sink give them in."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from kg.formats import json_text
from kg.formats.datahub import aspects
from kg.formats.forms import MalformedError, convert, require_storable
from kg.model.clock import now
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document

ChangeType = Literal["UPSERT", "PATCH", "CREATE", "CREATE_ENTITY", "UPDATE", "RESTATE", "DELETE"]

KEY_FIELDS = {
    "dataset": ("datasetKey", "platform", "name", "origin"),
    "mlModel": ("mlModelKey", "platform", "name", "origin"),
    "dataFlow": ("dataFlowKey", "orchestrator", "flowId", "cluster"),
    "dataJob": ("dataJobKey", "flow", "jobId"),
    "chart": ("chartKey", "dashboardTool", "chartId"),
    "dashboard": ("dashboardKey", "dashboardTool", "dashboardId"),
    "schemaField": ("schemaFieldKey", "parent", "fieldPath"),
    "corpuser": ("corpUserKey", "username"),
    "container": ("containerKey", "guid"),
    **{kind: (f"{kind}Key", "id") for kind in ("domain", "dataProduct", "query")},
    **{
        kind: (f"{kind}Key", "name")
        for kind in ("corpGroup", "tag", "glossaryTerm", "glossaryNode")
    },
}
"""A type's key aspect, and the field that holds each part of the URN."""


@dataclass(frozen=True, slots=True)
class Proposal:
    urn: Urn
    change: ChangeType
    aspect: str
    value: Any
    observed: int | None = None
    """When the client saw it, if it says so."""


class _Payload(msgspec.Struct):
    json: Any = None
    value: str | None = None


class _Proposal(msgspec.Struct, rename="camel"):
    entity_urn: str | None = None
    entity_type: str = ""
    entity_key_aspect: _Payload | None = None
    change_type: ChangeType = "UPSERT"
    aspect_name: str | None = None
    aspect: _Payload | None = None


class _Snapshot(msgspec.Struct):
    urn: str
    aspects: list[dict[str, dict[str, Any]]]


def parse(data: Any) -> list[Proposal]:
    require_storable(data)
    data = _with_wire_names(data)
    if isinstance(data, dict) and "proposedSnapshot" in data:
        return list(_of_snapshot(data["proposedSnapshot"], _observed(data)))
    given = convert(data, _Proposal)
    urn = parse_urn(given.entity_urn or _by_key(given), "/entityUrn")
    if given.change_type == "DELETE":
        return [Proposal(urn, "DELETE", given.aspect_name or "", None)]
    if not (given.aspect_name and given.aspect):
        raise MalformedError("/aspect", 'a proposal needs "aspectName" and "aspect". Add them.')
    value = _content(given.aspect, "/aspect")
    if given.change_type != "PATCH":
        value = convert(value, dict[str, Any], "/aspect")
    return [Proposal(urn, given.change_type, given.aspect_name, value, _observed(data))]


def _observed(data: Document) -> int | None:
    """A schema's own `lastModified` will not do: it is 0, or the time of the last DDL."""
    match data.get("systemMetadata"):
        case {"lastObserved": int(time)} if 0 < time <= now():
            return time
    return None


def parse_urn(text: str, path: str) -> Urn:
    try:
        return urns.parse(text)
    except urns.UrnError as error:
        raise MalformedError(path, str(error)) from None


def key_aspect(urn: Urn) -> Document:
    name, *fields = KEY_FIELDS.get(urn.type, ("",))
    return {name: dict(zip(fields, urn.parts, strict=True))} if name else {}


def _of_snapshot(given: object, observed: int | None) -> Iterator[Proposal]:
    for snapshot in convert(given, dict[str, _Snapshot], "/proposedSnapshot").values():
        urn = parse_urn(snapshot.urn, "/proposedSnapshot")
        for name, value in (pair for each in snapshot.aspects for pair in each.items()):
            yield Proposal(urn, "UPSERT", aspects.name_of(name), value, observed)


def _by_key(given: _Proposal) -> str:
    if given.entity_key_aspect is None or given.entity_type not in KEY_FIELDS:
        raise MalformedError("/entityUrn", "missing. Add it.")
    key = convert(_content(given.entity_key_aspect, "/entityKeyAspect"), dict[str, str])
    return urns.make(
        given.entity_type, *(key.get(f, "") for f in KEY_FIELDS[given.entity_type][1:])
    )


def _content(payload: _Payload, path: str) -> Any:
    """On the wire it is JSON inside a string."""
    if payload.value is None:
        return payload.json
    parsed = json_text.parse(payload.value)
    if parsed.fault:
        raise MalformedError(f"{path}/value", parsed.fault)
    require_storable(parsed.data)
    return _with_wire_names(parsed.data)


def _with_wire_names(value: Any) -> Any:
    """Files put one more word into the names of classes."""
    if isinstance(value, list):
        return [*map(_with_wire_names, value)]
    if not isinstance(value, dict):
        return value
    return {
        key.replace(f"{aspects.PACKAGE}pegasus2avro.", aspects.PACKAGE): _with_wire_names(held)
        for key, held in value.items()
    }
