"""Whether a column's new type holds every value of its old one."""

from math import inf
from typing import NamedTuple

from kg.model.structure import Document

_DIGITS = {
    "TINYINT": 3, "BYTEINT": 3, "SMALLINT": 5, "INT": 10, "UINT": 10, "BIGINT": 19, "LONG": 19,
    "LARGEINT": 38,
}  # fmt: skip
_EXACT_DIGITS = {"FLOAT": 7, "DOUBLE": 15}
_FAMILIES = {
    "decimal": "DECIMAL NUMERIC NUMBER",
    "text": "CHAR VARCHAR STRING TEXT NTEXT MEDIUMTEXT CLOB",
    "bytes": "BINARY VARBINARY BYTES BYTEA BLOB MEDIUMBLOB LONGBLOB",
    "moment": "DATE DATETIME TIMESTAMP TIMESTAMPZ",
    "record": "STRUCT RECORD",
    "json": "JSON VARIANT SUPER",
}
_FAMILY = {name: family for family, names in _FAMILIES.items() for name in names.split()}
_DETAIL = {"DATE": 1, "DATETIME": 2, "TIMESTAMP": 2, "TIMESTAMPZ": 3}
_NUMBERS = {"decimal", "float"}
_LONGEST = 10_000_000
"""Warehouses report such a length for a text that was given none."""
_MOST_DIGITS = 38


class _Range(NamedTuple):
    family: str
    size: float = inf
    """Characters, bytes, or digits before the point."""
    scale: float = 0


def _range(column: Document) -> _Range:
    name, precision = str(column["dataType"]), column.get("precision")
    family = _FAMILY.get(name, name)
    if name in _DIGITS:
        return _Range("decimal", _DIGITS[name])
    if name in _EXACT_DIGITS:
        return _Range("float", _EXACT_DIGITS[name])
    if family == "decimal":
        scale = column.get("scale", 0)
        return _Range(family, precision - scale, scale) if precision else _Range(family, inf, inf)
    length = column.get("dataLength", 0) if family in ("text", "bytes") else 0
    return _Range(family, _DETAIL.get(name, length if 0 < length < _LONGEST else inf))


def is_narrowed(old: Document, new: Document, *, roughly: bool = False) -> bool:
    """A change of kind counts. A type that is not known on either side does not.

    `roughly` is for an old type that may have lost its size on the way.
    """
    if "UNKNOWN" in (old.get("dataType", "UNKNOWN"), new.get("dataType", "UNKNOWN")):
        return False
    if "arrayDataType" in old and "arrayDataType" in new:
        items = ({"dataType": each["arrayDataType"]} for each in (old, new))
        return is_narrowed(*items, roughly=roughly)
    before, after = _range(old), _range(new)
    if roughly and not old.keys() & {"dataLength", "precision"}:
        return len({before.family, after.family}) > 1 and {before.family, after.family} != _NUMBERS
    if (before.family, after.family) == ("decimal", "float"):
        return before.scale > 0 or before.size > after.size
    if before.family != after.family:
        return True
    if before.scale == inf and new.get("precision", 0) >= _MOST_DIGITS:
        return False  # That is how some warehouses spell a number of no stated size.
    return after.size < before.size or after.scale < before.scale


def spelt(column: Document) -> str:
    sizes = [str(column[k]) for k in ("dataLength", "precision", "scale") if k in column]
    if "arrayDataType" in column:
        return f"ARRAY<{column['arrayDataType']}>"
    return f"{column['dataType']}({', '.join(sizes)})" if sizes else str(column["dataType"])
