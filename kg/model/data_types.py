"""Column types: parsing a warehouse's type text, its nested types, and whether two agree.

A comparison returns `None` when there is too little to decide on.
"""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from kg.model.model import BUILT_IN
from kg.model.structure import Document

_SYNONYMS = {
    "INT": "INTEGER, INT4, INT32, MEDIUMINT, SERIAL, UINTEGER",
    "BIGINT": "INT8, INT64, BIGSERIAL, UBIGINT",
    "SMALLINT": "INT2, INT16, SMALLSERIAL, USMALLINT",
    "LARGEINT": "HUGEINT, INT128",
    "BOOLEAN": "BOOL",
    "FLOAT": "REAL, FLOAT4, FLOAT32",
    "DOUBLE": "DOUBLE PRECISION, FLOAT8, FLOAT64",
    "NUMERIC": "BIGNUMERIC",
    "VARCHAR": "CHARACTER VARYING, NVARCHAR, VARCHAR2, NVARCHAR2",
    "CHAR": "CHARACTER, BPCHAR, NCHAR",
    "TIMESTAMP": "TIMESTAMP WITHOUT TIME ZONE, TIMESTAMP_NTZ",
    "TIMESTAMPZ": "TIMESTAMP WITH TIME ZONE, TIMESTAMPTZ, TIMESTAMP_TZ, TIMESTAMP_LTZ",
    "TIME": "TIME WITHOUT TIME ZONE, TIME WITH TIME ZONE, TIMETZ",
    "DATETIME": "DATETIME2, DATETIME64, SMALLDATETIME",
    "JSON": "JSONB, OBJECT",
    "STRUCT": "ROW",
    "BIT": "BIT VARYING, VARBIT",
    "UUID": "UNIQUEIDENTIFIER",
}
_STANDARD = {other: name for name, others in _SYNONYMS.items() for other in others.split(", ")}
_SIZES = re.compile(r"\(\s*(\d{1,10})\s*(?:,\s*(\d{1,10})\s*)?\)")
_SIZE_FIELDS = {
    **dict.fromkeys(("VARCHAR", "CHAR", "STRING", "BINARY", "VARBINARY"), ("dataLength",)),
    **dict.fromkeys(("DECIMAL", "NUMERIC", "NUMBER"), ("precision", "scale")),
}


@lru_cache(maxsize=4096)
def type_fields(spelling: str) -> Document:
    """The column fields for a type text. An unknown type is `UNKNOWN`, and the text is kept."""
    known = BUILT_IN.types["table"].structure.fields["columns"].inner.fields["dataType"].choices
    base = " ".join(re.split(r"[(<]", _SIZES.sub("", spelling.upper()))[0].split())
    data_type = "ARRAY" if spelling.endswith("]") else _STANDARD.get(base, base)
    fields: Document = {"dataType": known.get(data_type, "UNKNOWN"), "dataTypeDisplay": spelling}
    if sizes := _SIZES.search(spelling):
        named = zip(_SIZE_FIELDS.get(data_type, ()), sizes.groups(), strict=False)
        fields |= {name: int(size) for name, size in named if size}
    return fields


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
    """The types nested in a column's type. Each is a document in the form of a column."""

    held: dict[str, Document]
    """An array's `items`, or a map's `key` and `value`."""
    fields: dict[str, Document]
    """A struct's fields, by their names in lower case."""


def spelt_in(column: Document) -> InnerTypes:
    """The inner types in a column's type text. A union needs exactly one branch besides `null`."""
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
    """The inner types that `innerTypes` and `arrayDataType` state."""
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
    """All the inner types. An array's or a map's `children` belong to the struct that it holds."""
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
    """The fields of the struct in a column's type text, even inside arrays and maps."""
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
    """Splits a text at the separators that are outside brackets and quotes."""
    depth = start = 0
    for token in _TOKENS.finditer(text):
        depth += (token[0] in "<(") - (token[0] in ">)")
        if token[0] == separator and depth == 0:
            yield text[start : token.start()].strip()
            start = token.end()
    yield text[start:].strip()


_ALIKE = {
    "STRING": "CHAR VARCHAR TEXT NTEXT MEDIUMTEXT CLOB",
    "BIGINT": "LONG",
    "TINYINT": "BYTEINT",
    "DECIMAL": "NUMERIC NUMBER",
    "BYTES": "BINARY VARBINARY BYTEA BLOB MEDIUMBLOB LONGBLOB",
    "TIMESTAMP": "DATETIME",
    "RECORD": "STRUCT",
    "JSON": "VARIANT SUPER",
}
_USUAL = {other: name for name, others in _ALIKE.items() for other in others.split()}
_INTEGERS = {"TINYINT", "SMALLINT", "INT", "UINT", "BIGINT", "LARGEINT"}
_FLOATS = {"FLOAT", "DOUBLE"}
_ODCS_KINDS = {
    "string": {"STRING", "ENUM", "UUID", "XML", "JSON", "INET", "CIDR", "MACADDR", "IPV4", "IPV6"},
    "integer": _INTEGERS,
    "number": {*_INTEGERS, *_FLOATS, "DECIMAL", "MONEY"},
    "boolean": {"BOOLEAN", "BIT"},
    "date": {"DATE", "TIMESTAMP", "TIMESTAMPZ", "TIME"},  # ODCS 3.0 has no other word for a time.
    "timestamp": {"TIMESTAMP", "TIMESTAMPZ"},
    "time": {"TIME"},
    "object": {"RECORD", "MAP", "JSON"},
    "map": {"MAP", "JSON"},
    "array": {"ARRAY", "SET", "JSON"},
}
_TYPING = ("logicalType", "dataTypeDisplay", "innerTypes")
SIZES = ("dataLength", "precision", "scale")
_OF_ANY_SIZE = ("TEXT", "STRING", "NUMBER", "NUMERIC")
"""Some warehouses report these types without their size."""
_DEEPEST = 50


def has_type(promise: Document) -> bool:
    return not promise.keys().isdisjoint(_TYPING) or _kind(promise) is not None


def spelt(column: Document) -> str:
    """A column's type as its author wrote it."""
    sizes = ", ".join(str(column[key]) for key in SIZES if key in column)
    name = column.get("dataTypeDisplay") or column.get("dataType") or column.get("logicalType")
    inner = stated_in(column).held
    name = name or ("array" if "items" in inner else "map")
    if inner and name.lower() in ("array", "map", "object"):
        return f"{name}<{', '.join(spelt(inner[key]) for key in sorted(inner))}>"
    return f"{name}({sizes})" if sizes and "dataTypeDisplay" not in column else str(name)


def fits(promise: Document, column: Document, *, is_message: bool, depth: int = 0) -> bool | None:
    """Whether a column has the promised type, including nested types at any depth."""
    outer = _outside_fits(promise, column, is_message=is_message)
    if outer is False:
        return False
    return _all(outer, _inside_fits(promise, column, is_message=is_message, depth=depth))


def _outside_fits(promise: Document, column: Document, *, is_message: bool) -> bool | None:
    """Compares the outermost types. A known physical type overrules the logical type."""
    wanted, found = _kind(promise), _kind(column)
    written = promise.get("dataTypeDisplay", "").lower()
    if written in _spellings(column, is_message=is_message):
        return True
    if not (wanted or written or "logicalType" in promise):  # Only the inner types are promised.
        return True
    if found is None:  # A type that the database defines, such as an enum, is not a known one.
        is_told = "dataTypeDisplay" in column and not is_message
        return False if is_told and (wanted or "logicalType" not in promise) else None
    if wanted and written != "object":
        if not _is_kind(wanted, written, column, is_message=is_message):
            return False
        return is_message or _sizes_fit(promise, column)
    logical = promise.get("logicalType") or (written == "object" and written)
    if not logical:  # There is only its spelling to go by.
        return False if "dataTypeDisplay" in column else None
    is_spelt_so = logical in _spellings(column, is_message=is_message)
    return is_spelt_so or _is_logically(logical, column)


def branches(column: Document) -> list[str]:
    """The types that a message's field may have, without what they hold."""
    display, count = column.get("dataTypeDisplay", ""), 1
    while count:
        display, count = re.subn(r"<[^<>]*>", "", display)
    return [each for each in display.lower().split(" | ") if each]


def _kind(column: Document) -> str | None:
    name = str(column.get("dataType", "UNKNOWN"))
    return None if name == "UNKNOWN" else _USUAL.get(name, name)


def _spellings(column: Document, *, is_message: bool) -> set[str]:
    """Avro's `long (timestamp-millis)` is a `long` too."""
    if not is_message:
        return {column.get("dataTypeDisplay", "").lower()} - {""}
    present = [each for each in branches(column) if each != "null"]
    return {present[0], present[0].partition(" (")[0]} if len(present) == 1 else set()


def _is_kind(wanted: str, written: str, column: Document, *, is_message: bool) -> bool:
    """Whether a column is of this kind. Some type names differ in width between platforms."""
    found, spellings = _kind(column), _spellings(column, is_message=is_message)
    if is_message:
        is_of_any_width = not spellings.isdisjoint(("integer", "number"))  # JSON Schema's
    else:
        is_of_any_width = "float" in (written, *spellings) or column.get("dataType") == "NUMBER"
    if found == wanted or not is_of_any_width:
        return found == wanted
    if wanted in _INTEGERS:
        return _is_logically("integer", column)
    return wanted in _FLOATS and (found in _FLOATS or (is_message and found == "DECIMAL"))


def _is_logically(logical: str, column: Document) -> bool:
    if (logical, _kind(column)) == ("integer", "DECIMAL"):
        is_sized = "precision" in column or column.get("dataTypeDisplay") == "NUMBER"
        return is_sized and not column.get("scale")
    return _kind(column) in _ODCS_KINDS[logical]


def _sizes_fit(promise: Document, column: Document) -> bool | None:
    if promise.keys().isdisjoint(SIZES):
        return True
    if column.keys().isdisjoint(SIZES):
        return None if column.get("dataTypeDisplay", "TEXT") in _OF_ANY_SIZE else False
    return all(promise.get(key, 0) == column.get(key, 0) for key in SIZES)


def _inside_fits(
    promise: Document, column: Document, *, is_message: bool, depth: int
) -> bool | None:
    """Compares inner types. A type text lists all of a struct's fields, so an extra one differs."""
    if depth >= _DEEPEST:
        return None
    found, results = of_column(column), []
    for wanted in (spelt_in(promise), stated_in(promise)):
        if wanted.fields and found.fields and wanted.fields.keys() != found.fields.keys():
            return False
        for ours, theirs in zip(wanted, found, strict=True):
            results += [
                fits(each, theirs[key], is_message=is_message, depth=depth + 1)
                if key in theirs
                else None
                for key, each in ours.items()
                if has_type(each)
            ]
    return _all(*results)


def _all(*results: bool | None) -> bool | None:
    return False if False in results else None if None in results else True
