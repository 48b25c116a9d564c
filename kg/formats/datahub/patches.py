"""DataHub's patches. They look like JSON Patch, but address an array's items by their keys."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from typing import Any, Literal

import msgspec

from kg.formats.forms import MalformedError, convert
from kg.model.structure import Document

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
"""What a client needs of an aspect that a patch has made."""


class _Operation(msgspec.Struct):
    op: Literal["add", "replace", "remove"]
    path: str
    value: Any = None


class _Patch(msgspec.Struct, rename="camel"):
    patch: list[_Operation]
    array_primary_keys: dict[str, list[str]] = {}


def apply(name: str, aspect: Document | None, given: object) -> Document:
    patch = convert({"patch": given} if isinstance(given, list) else given, _Patch, "/aspect")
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


def _change(holder: Document, steps: list[str], operation: _Operation, keys: _Keys) -> None:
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
    items: list[Document], own: Sequence[str], steps: list[str], operation: _Operation, keys: _Keys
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


def _change_field_lineage(aspect: Document, steps: list[str], operation: _Operation) -> None:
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
