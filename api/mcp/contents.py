"""What a tool is sent, as the files that the catalog's readers take. They never reach the disk."""

import io
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import orjson
from msgspec import Meta

from kg import UsageError
from kg.formats import bundles
from kg.formats.file_system import Located
from kg.model.structure import Document

Records = Annotated[
    tuple[Document, ...],
    Meta(
        description='Entities, as {"entityType": "table", "fullyQualifiedName": '
        '"service.database.schema.name", "columns": [{"name": "id", "dataType": "INT"}]}, or '
        'edges, as {"entityType": "lineage", "fromEntity": NAME, "toEntity": NAME}.'
    ),
]
Files = Annotated[
    dict[str, str],
    Meta(description='Texts by file name, as in {"orders.yaml": "..."}. The suffix is the format.'),
]
Paths = Annotated[
    tuple[str, ...],
    Meta(description="Absolute paths on this machine: files, folders, or a dbt project."),
]

_RECORDS = "<records>.jsonl"
"""A finding's line there is its record's place in the list."""


def inputs(
    records: Sequence[Document], files: Mapping[str, str] | None = None, paths: Sequence[str] = ()
) -> list[Any]:
    for name in (*(files or ()), *paths):
        if not (name.isprintable() and name.strip()):
            raise UsageError(f"{name!r} is not a file's name. Give one of printable characters.")
    given = {Path(name): text.encode() for name, text in (files or {}).items()}
    if len(given) < len(files or ()) or Path(_RECORDS) in given:
        raise UsageError("Two of the files have one name. Rename one.")
    if records:
        given[Path(_RECORDS)] = b"".join(map(_line, records))
    if not (given or paths):
        raise UsageError("There is nothing to read. Give records, or files.")
    sent = bundles.sent({path: partial(io.BytesIO, content) for path, content in given.items()})
    return [*(Located(path, sent) for path in given), *paths]


def _line(record: Document) -> bytes:
    try:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError as error:
        raise UsageError(f"A record cannot be read: {error}. Mend it.") from None
