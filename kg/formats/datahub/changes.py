"""DataHub's changes to aspects, parsed from a file or a request, and its patches.

A patch looks like JSON Patch, but addresses an array's items by their keys.
"""

from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from typing import Any, Literal

import msgspec

from kg.formats import json_text
from kg.formats.datahub import aspects
from kg.formats.messages import MalformedError, convert, require_storable
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document
from kg.model.times import now

ChangeType = Literal["UPSERT", "PATCH", "CREATE", "CREATE_ENTITY", "UPDATE", "RESTATE", "DELETE"]
_Keys = Mapping[str, Sequence[str]]
_BY_DESTINATION = (
    "input",
    "inputDataset",
    "outputDataset",
    "inputDatajob",
    "chart",
    "dataset",
    "dashboard",
)
_IMPLIED: _Keys = {
    **{f"{name}Edges": ("destinationUrn",) for name in _BY_DESTINATION},
    "dashboards": ("destinationUrn",),
    "assets": ("destinationUrn",),
    "upstreams": ("dataset",),
    "tags": ("tag",),
    "terms": ("urn",),
    "owners": ("owner", "type"),
    "properties": ("propertyUrn",),
    "editableSchemaFieldInfo": ("fieldPath",),
    "fields": ("fieldPath",),
}
_OF_TEXTS = (
    "domains",
    "siblings",
    "inputDatasetFields",
    "outputDatasetFields",
    "charts",
    "datasets",
)
_UNKNOWN = {"time": 0, "actor": "urn:li:corpuser:unknown"}
_CHANGED = {
    "title": "",
    "description": "",
    "lastModified": {"created": _UNKNOWN, "lastModified": _UNKNOWN},
}
_REQUIRED: dict[str, Document] = {
    "glossaryTerms": {"terms": [], "auditStamp": _UNKNOWN},
    "globalTags": {"tags": []},
    "ownership": {"owners": []},
    "upstreamLineage": {"upstreams": []},
    "dataJobInputOutput": {"inputDatasets": [], "outputDatasets": []},
    "dataJobInfo": {"name": "", "type": {"string": ""}},
    "chartInfo": _CHANGED,
    "dashboardInfo": _CHANGED,
}
"""The fields that clients require in an aspect that a patch has created."""


@dataclass(frozen=True, slots=True)
class MetadataChangeProposal:
    urn: Urn
    change: ChangeType
    aspect: str
    value: Any
    observed: int | None = None
    """When the client saw it, if it says so."""


class _Payload(msgspec.Struct):
    json: Any = None
    value: str | None = None


class _Message(msgspec.Struct, rename="camel"):
    entity_urn: str | None = None
    entity_type: str = ""
    entity_key_aspect: _Payload | None = None
    change_type: ChangeType = "UPSERT"
    aspect_name: str | None = None
    aspect: _Payload | None = None


class _EntitySnapshot(msgspec.Struct):
    urn: str
    aspects: list[dict[str, dict[str, Any]]]


def parse(data: Any) -> list[MetadataChangeProposal]:
    require_storable(data)
    data = _with_wire_names(data)
    if isinstance(data, dict) and "proposedSnapshot" in data:
        return list(_of_snapshot(data["proposedSnapshot"], _observed(data)))
    given = convert(data, _Message)
    urn = _parse_urn(given.entity_urn or _by_key(given), "/entityUrn")
    if given.change_type == "DELETE":
        return [MetadataChangeProposal(urn, "DELETE", given.aspect_name or "", None)]
    if not (given.aspect_name and given.aspect):
        raise MalformedError("/aspect", 'a proposal needs "aspectName" and "aspect". Add them.')
    value = _content(given.aspect, "/aspect")
    if given.change_type != "PATCH":
        value = convert(value, dict[str, Any], "/aspect")
    return [
        MetadataChangeProposal(urn, given.change_type, given.aspect_name, value, _observed(data))
    ]


def _observed(data: Document) -> int | None:
    """When the client saw the aspect. `lastModified` is no use: it is 0, or the last DDL's time."""
    match data.get("systemMetadata"):
        case {"lastObserved": int(time)} if 0 < time <= now():
            return time
    return None


def _parse_urn(text: str, path: str) -> Urn:
    try:
        return urns.parse(text)
    except urns.UrnError as error:
        raise MalformedError(path, str(error)) from None


def _of_snapshot(given: object, observed: int | None) -> Iterator[MetadataChangeProposal]:
    for snapshot in convert(given, dict[str, _EntitySnapshot], "/proposedSnapshot").values():
        urn = _parse_urn(snapshot.urn, "/proposedSnapshot")
        for name, value in (pair for each in snapshot.aspects for pair in each.items()):
            yield MetadataChangeProposal(urn, "UPSERT", aspects.name_of(name), value, observed)


def _by_key(given: _Message) -> str:
    if given.entity_key_aspect is None or given.entity_type not in aspects.KEY_FIELDS:
        raise MalformedError("/entityUrn", "missing. Add it.")
    key = convert(_content(given.entity_key_aspect, "/entityKeyAspect"), dict[str, str])
    return urns.make(
        given.entity_type, *(key.get(f, "") for f in aspects.KEY_FIELDS[given.entity_type][1:])
    )


def _content(payload: _Payload, path: str) -> Any:
    """The payload's value. Over HTTP it comes as JSON inside a string."""
    if payload.value is None:
        return payload.json
    parsed = json_text.parse(payload.value)
    if parsed.fault:
        raise MalformedError(f"{path}/value", parsed.fault)
    require_storable(parsed.data)
    return _with_wire_names(parsed.data)


def _with_wire_names(value: Any) -> Any:
    """In a file, a class's name also has `pegasus2avro`. This removes it."""
    if isinstance(value, list):
        return [*map(_with_wire_names, value)]
    if not isinstance(value, dict):
        return value
    return {
        key.replace(f"{aspects.PACKAGE}pegasus2avro.", aspects.PACKAGE): _with_wire_names(held)
        for key, held in value.items()
    }


class _PatchOperation(msgspec.Struct):
    op: Literal["add", "replace", "remove"]
    path: str
    value: Any = None


class _AspectPatch(msgspec.Struct, rename="camel"):
    patch: list[_PatchOperation]
    array_primary_keys: dict[str, list[str]] = {}


def apply_patch(name: str, aspect: Document | None, given: object) -> Document:
    patch = convert({"patch": given} if isinstance(given, list) else given, _AspectPatch, "/aspect")
    patched, keys = (
        deepcopy(_REQUIRED.get(name, {}) | (aspect or {})),
        {**_IMPLIED, **patch.array_primary_keys},
    )
    for position, operation in enumerate(patch.patch):
        steps = [s.replace("~1", "/").replace("~0", "~") for s in operation.path.split("/")[1:]]
        try:
            if steps[0] == "fineGrainedLineages" and len(steps) > 1:
                _change_field_lineage(patched, steps[1:], operation)
            else:
                _change(patched, steps, operation, keys)
        except (AttributeError, IndexError, TypeError, ValueError, RecursionError):
            message = f"the path {operation.path[:200]!r} leads nowhere in {name}. Correct it."
            raise MalformedError(f"/aspect/{position}/path", message) from None
    return patched


def _change(holder: Document, steps: list[str], operation: _PatchOperation, keys: _Keys) -> None:
    name, *rest = steps
    is_removal = operation.op == "remove"
    if is_removal and holder.get(name) is None:
        return
    if not rest:
        holder.pop(name) if is_removal else holder.update({name: operation.value})
    elif keys.get(name):
        holder[name] = _changed_items(holder.get(name) or [], keys[name], rest, operation, keys)
    elif name in _OF_TEXTS:
        others = [each for each in holder.get(name) or () if each != rest[0]]
        holder[name] = others if is_removal else [*others, rest[0]]
    else:
        holder[name] = holder.get(name) or deepcopy(_REQUIRED.get(name, {}))
        _change(holder[name], rest, operation, keys)


def _changed_items(
    items: list[Document],
    own: Sequence[str],
    steps: list[str],
    operation: _PatchOperation,
    keys: _Keys,
) -> list[Document]:
    """A removal may give only the first keys, and then takes all that have those."""
    wanted, rest = dict(zip(own, steps, strict=False)), steps[len(own) :]
    found = [item for item in items if all(_key(item, k) == v for k, v in wanted.items())]
    if rest:
        if not found and operation.op != "remove":
            found = [dict(wanted)]
            items = [*items, *found]
        for item in found:
            _change(item, rest, operation, keys)
        return items
    if operation.op == "remove":
        return [item for item in items if item not in found]
    new = {
        key: value for key, value in wanted.items() if value and "␟" not in key
    } | operation.value
    return [new if item is found[0] else item for item in items] if found else [*items, new]


def _key(item: Any, key: str) -> str:
    """An empty segment stands for a value that is absent."""
    for step in key.split("␟"):
        item = (item or {}).get(step)
    return "" if item is None else str(item)


def _change_field_lineage(aspect: Document, steps: list[str], operation: _PatchOperation) -> None:
    transform, downstream, query, *upstream = steps
    entries = aspect["fineGrainedLineages"] = aspect.get("fineGrainedLineages") or []
    named = {"transformOperation": transform, "query": query}
    entry = next(
        (
            each
            for each in entries
            if each.get("downstreams") == [downstream]
            and all((each.get(key) or "NONE") == value for key, value in named.items())
        ),
        None,
    )
    if entry is None:
        entry = {
            "upstreamType": "FIELD_SET",
            "downstreamType": "FIELD",
            "downstreams": [downstream],
        }
        entries.append(entry := entry | {k: v for k, v in named.items() if v != "NONE"})
    upstreams = entry.get("upstreams") or []
    if operation.op == "remove":
        entry["upstreams"] = [each for each in upstreams if upstream and each != upstream[0]]
    else:
        entry |= (operation.value or {}) | {
            "upstreams": [*dict.fromkeys([*upstreams, upstream[0]])]
        }
    if not entry["upstreams"]:
        entries.remove(entry)
