"""Whether a column has the type that a contract promises. `None` is "cannot be told"."""

import re

from kg.model.contracts import inner_types
from kg.model.structure import Document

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
_LOGICAL = {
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
"""Some warehouses' catalogs spell a type so, whatever its size."""
_DEEPEST = 50


def has_type(promise: Document) -> bool:
    return not promise.keys().isdisjoint(_TYPING) or _kind(promise) is not None


def spelt(column: Document) -> str:
    """As its author wrote it."""
    sizes = ", ".join(str(column[key]) for key in SIZES if key in column)
    name = column.get("dataTypeDisplay") or column.get("dataType") or column.get("logicalType")
    inner = inner_types.stated_in(column).held
    name = name or ("array" if "items" in inner else "map")
    if inner and name.lower() in ("array", "map", "object"):
        return f"{name}<{', '.join(spelt(inner[key]) for key in sorted(inner))}>"
    return f"{name}({sizes})" if sizes and "dataTypeDisplay" not in column else str(name)


def fits(promise: Document, column: Document, *, is_message: bool, depth: int = 0) -> bool | None:
    """With all that it holds, however deep."""
    outer = _outside_fits(promise, column, is_message=is_message)
    if outer is False:
        return False
    return _all(outer, _inside_fits(promise, column, is_message=is_message, depth=depth))


def _outside_fits(promise: Document, column: Document, *, is_message: bool) -> bool | None:
    """A physical type has the last word, where the catalog knows it."""
    wanted, found = _kind(promise), _kind(column)
    written = promise.get("dataTypeDisplay", "").lower()
    if written in _spellings(column, is_message=is_message):
        return True
    if not (wanted or written or "logicalType" in promise):  # It promises only what is inside.
        return True
    if found is None:  # A database's own type, such as an enumeration, is none of the known ones.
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
    """Some spellings have another width on each platform."""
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
    return _kind(column) in _LOGICAL[logical]


def _sizes_fit(promise: Document, column: Document) -> bool | None:
    if promise.keys().isdisjoint(SIZES):
        return True
    if column.keys().isdisjoint(SIZES):
        return None if column.get("dataTypeDisplay", "TEXT") in _OF_ANY_SIZE else False
    return all(promise.get(key, 0) == column.get(key, 0) for key in SIZES)


def _inside_fits(
    promise: Document, column: Document, *, is_message: bool, depth: int
) -> bool | None:
    """A physical type gives all of a struct's fields, so one more is another type."""
    if depth >= _DEEPEST:
        return None
    found, verdicts = inner_types.of_column(column), []
    for wanted in (inner_types.spelt_in(promise), inner_types.stated_in(promise)):
        if wanted.fields and found.fields and wanted.fields.keys() != found.fields.keys():
            return False
        for ours, theirs in zip(wanted, found, strict=True):
            verdicts += [
                fits(each, theirs[key], is_message=is_message, depth=depth + 1)
                if key in theirs
                else None
                for key, each in ours.items()
                if has_type(each)
            ]
    return _all(*verdicts)


def _all(*verdicts: bool | None) -> bool | None:
    return False if False in verdicts else None if None in verdicts else True
