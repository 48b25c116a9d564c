"""The audit log as a file."""

from collections.abc import Iterable, Iterator
from typing import Literal

import orjson

from kg.formats import spreadsheets
from kg.model.audit import AuditEntry
from kg.model.times import iso

Format = Literal["jsonl", "csv"]
MEDIA_TYPES = {"jsonl": "application/jsonl", "csv": spreadsheets.MEDIA_TYPE}
_COLUMNS = (
    "number",
    "time",
    "actor",
    "protocol",
    "action",
    "subject",
    "fields",
    "detail",
    "id",
    "sequence",
)


def lines(entries: Iterable[AuditEntry], form: Format) -> Iterator[bytes]:
    if form == "jsonl":
        yield from (orjson.dumps(each.as_json()) + b"\n" for each in entries)
        return
    yield spreadsheets.line(_COLUMNS).encode()
    for each in entries:
        row = each.as_json() | {"time": iso(each.time), "fields": ", ".join(each.fields)}
        yield spreadsheets.line(row[key] for key in _COLUMNS).encode()
