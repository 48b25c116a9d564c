"""A warehouse's own spelling of a column type, as the catalog's fields."""

import re
from functools import lru_cache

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
    """A type that is not known is `UNKNOWN`. Its spelling is always kept."""
    known = BUILT_IN.types["table"].structure.fields["columns"].inner.fields["dataType"].choices
    base = " ".join(re.split(r"[(<]", _SIZES.sub("", spelling.upper()))[0].split())
    data_type = "ARRAY" if spelling.endswith("]") else _STANDARD.get(base, base)
    fields: Document = {"dataType": known.get(data_type, "UNKNOWN"), "dataTypeDisplay": spelling}
    if sizes := _SIZES.search(spelling):
        named = zip(_SIZE_FIELDS.get(data_type, ()), sizes.groups(), strict=False)
        fields |= {name: int(size) for name, size in named if size}
    return fields
