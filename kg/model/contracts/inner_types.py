"""The types inside an array, a map or a struct, in the spellings of warehouses and messages."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from kg.model.sql_types import type_fields
from kg.model.structure import Document

_TOKENS = re.compile(r"""`[^`]*`|"[^"]*"|'[^']*'|[<>(),|]""")
_ARRAY = re.compile(r"repeated (.+)|(.+)\[\d*\]", re.DOTALL | re.IGNORECASE)
_BRACKETS = re.compile(r"(\w+)\s*[<(](.*)[>)]", re.DOTALL)
_FIELD = re.compile(r"""(?:`([^`]*)`|"([^"]*)"|([^\s:]+))[\s:]+(.+)""", re.DOTALL)
_WRAPPED = re.compile(r"(?:Nullable|LowCardinality)\((.*)\)", re.DOTALL)
_REMARK = re.compile(
    r"""\s+(?:not null|(?:comment|collate) (?:'[^']*'|"[^"]*"|\w+))$""", re.IGNORECASE
)
_OF_MESSAGES = {
    **dict.fromkeys(("sint32", "uint32", "fixed32", "sfixed32"), "INT"),
    **dict.fromkeys(("sint64", "uint64", "fixed64", "sfixed64"), "BIGINT"),
    **dict.fromkeys(("date-time", "timestamp", "google.protobuf.timestamp"), "TIMESTAMP"),
    **{name: name.upper() for name in ("date", "time", "uuid")},
}
"""Protobuf's names, and the first words of Avro's logical types and JSON Schema's formats."""
_LOGICAL = re.compile(r"\w+ \((?:local-)?(date-time|[a-z]+)[\w-]*\)")


class InnerTypes(NamedTuple):
    """Each type has the form of a column."""

    held: dict[str, Document]
    """An array's `items`, or a map's `key` and `value`."""
    fields: dict[str, Document]
    """A struct's, by their names in lower case."""


def spelt_in(column: Document) -> InnerTypes:
    """By its physical type alone. Of a union, that is the one branch besides `null`."""
    present = _present(column.get("dataTypeDisplay", ""))
    spelling = present[0] if len(present) == 1 else ""
    if array := _ARRAY.fullmatch(spelling):
        return InnerTypes({"items": _type(array[1] or array[2])}, {})
    match = _BRACKETS.fullmatch(spelling)
    kind, parts = (match[1].lower(), [*_split(match[2], ",")]) if match else ("", [])
    if kind in ("array", "list", "set") and len(parts) == 1:
        return InnerTypes({"items": _type(parts[0])}, {})
    if kind == "map" and len(parts) <= 2:  # Avro's keys are always strings.
        key, value = ["string", *parts][-2:]
        return InnerTypes({"key": _type(key), "value": _type(value)}, {})
    fields = [*filter(None, map(_FIELD.fullmatch, parts))]
    if kind in ("struct", "row", "record", "object", "tuple") and len(fields) == len(parts):
        return InnerTypes(
            {}, {(f[1] or f[2] or f[3] or "").casefold(): _type(f[4]) for f in fields}
        )
    return InnerTypes({}, {})


def stated_in(column: Document) -> InnerTypes:
    """By its other fields."""
    held = {
        key: each | (_type(each["dataTypeDisplay"]) if "dataTypeDisplay" in each else {})
        for key, each in column.get("innerTypes", {}).items()
    }
    keys = {"dataType": "arrayDataType", "logicalType": "arrayLogicalType"}
    item = {key: column[name] for key, name in keys.items() if name in column}
    if item and "items" not in held | spelt_in(column).held:
        held["items"] = item
    return InnerTypes(held, {})


def of_column(column: Document) -> InnerTypes:
    """The children of an array or a map are those of the struct that it holds."""
    spelt, children = spelt_in(column), column.get("children")
    held = stated_in(column).held | spelt.held
    if column.get("dataType") == "ARRAY" and children:
        held.setdefault("items", {})
    for key in held.keys() - {"key"} if children else ():
        is_named = held[key].get("dataType", "UNKNOWN") == "UNKNOWN"
        held[key] = (
            held[key] | {"children": children} | ({"dataType": "STRUCT"} if is_named else {})
        )
    is_struct = column.get("dataType") in ("STRUCT", "RECORD")
    listed = {each["name"].casefold(): each for each in children or () if is_struct}
    return InnerTypes(held, spelt.fields or listed)


def fields_within(column: Document) -> dict[str, Document]:
    """Of the struct that its physical type spells, also inside arrays and maps."""
    inside = spelt_in(column)
    while inner := inside.held.get("items") or inside.held.get("value"):
        inside = spelt_in(inner)
    return inside.fields


def _type(spelling: str) -> Document:
    while (bare := _REMARK.sub("", spelling)) != spelling:
        spelling = bare
    while wrapped := _WRAPPED.fullmatch(spelling):
        spelling = wrapped[1]
    present = _present(spelling)
    if len(present) != 1:
        return {"dataType": "UNION" if present else "UNKNOWN", "dataTypeDisplay": spelling}
    logical = _LOGICAL.fullmatch(present[0])
    known = _OF_MESSAGES.get(logical[1] if logical else present[0].lower())
    return type_fields(present[0]) | ({"dataType": known} if known else {})


def _present(spelling: str) -> list[str]:
    return [each for each in _split(spelling, "|") if each not in ("null", "")]


def _split(text: str, separator: str) -> Iterator[str]:
    """Outside brackets and quotes."""
    depth = start = 0
    for token in _TOKENS.finditer(text):
        depth += (token[0] in "<(") - (token[0] in ">)")
        if token[0] == separator and depth == 0:
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()
