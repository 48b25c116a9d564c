"""The tools that find entities, and read one."""

from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from typing import Annotated, Any

import orjson
from msgspec import Meta

from kg import Case, Catalog, HealthReport, Hit, UsageError
from kg.model import names
from kg.model.contracts import FLAG
from kg.model.names import counted
from kg.model.quality import CASE, FAILING, SUITE
from kg.model.structure import Document
from kg.operations.entities import Get, Search

from .health import in_brief
from .pages import ROOM, left_out, line, page, some
from .tool import Context, Offset, Seen, Tool

_NAME = "fullyQualifiedName"
_IN_HEADING = ("entityType", "name", _NAME, "version", "updatedAt", "updatedBy", "deleted")
_ON_A_ROW = ("name", _NAME, "dataType", "dataTypeDisplay", "ordinalPosition", "description")
_FIRST = (
    FLAG,
    "failingTests",
    "health",
    "tests",
    "deprecated",
    "deprecationNote",
    "description",
)
_TESTED = ("table", "topic", "column", CASE, SUITE)
_MOST_TESTS = 100_000


def search(
    context: Context,
    query: Annotated[str, Meta(description="Words and filters. Empty lists everything.")] = "",
    limit: Annotated[int, Meta(ge=1, le=200, description="The most hits to list.")] = 20,
    offset: Offset = 0,
) -> str:
    """Finds tables, topics, dashboards, teams, terms and other entities by words in their names,
    columns and descriptions, the best first. A typo or a part of a name will do. Filters:
    type:table, kind:view, service:NAME, schema:NAME, project:DBT, in:CONTAINER, owner:TEAM,
    tag:PII, domain:NAME, name:WORD, column:WORD, has:description. Also "a phrase", OR, -word."""
    found = context.catalog.search(
        query, limit=limit, offset=offset, health=True, facets=not offset
    )
    head = [f"{found.total:,} found.", *(line(each, 300) for each in found.warnings[:5])]
    if found.total > len(found.hits):
        head += [
            f"Commonest {name}: " + ", ".join(f"{k} ({n:,})" for k, n in [*counts.items()][:5])
            for name, counts in found.facets.items()
            if counts
        ]
    return page(head, found.hits, _hit_row, offset, "hit", narrow="add a filter", total=found.total)


def _hit_row(hit: Hit) -> str:
    notes = (
        hit.display_name and f'"{line(hit.display_name, 80)}"',
        hit.columns and f"has {some(hit.columns, 5, left_out=hit.more_columns)}",
        hit.description and line(hit.description, 160, "get it", hit.more_characters),
        line("; ".join(filter(None, [hit.special_kinds, *hit.notes])), 200),
    )
    return " | ".join([f"{hit.type} {hit.full_name}", *(str(each) for each in notes if each)])


def get(
    context: Context,
    ref: str,
    as_of: str | None,
    columns: Annotated[str, Meta(description="List only columns whose names hold this.")] = "",
    field: Annotated[str, Meta(description="Give this one field, in full.")] = "",
    offset: Offset = 0,
    seen: Seen = "",
) -> str:
    """Reads an entity: its description, owners, tags, failing tests, broken contracts, and its
    columns, fields or tasks. For all about one column, give ASSET.COLUMN as the ref. To list
    what a service or a schema holds, search for in:NAME."""
    document = context.catalog.get(ref, as_of=as_of)
    heading = _heading(document, as_of)
    if as_of is None:
        document = document | _tests(context.catalog, ref, document)
    if health := HealthReport.within(document):
        document["health"] = in_brief(health)
    fields = dict(_fields({k: v for k, v in document.items() if k not in _IN_HEADING}))
    if field:
        return _one_field(heading, fields, field, offset)
    parts = [part for held in fields.values() if _is_parts(held) for part in _nested(held)]
    plain = {name: held for name, held in fields.items() if not _is_parts(held)}
    wanted = [(_name_within(document, part), part) for part in parts]
    wanted = [each for each in wanted if columns.casefold() in each[0].casefold()]
    head = [heading] if offset or columns else [heading, *_lines(plain)]
    noun = "task" if "tasks" in fields else "column"
    if columns:
        head.append(f'{len(wanted):,} of {counted(len(parts), noun)} match "{line(columns, 80)}":')
    elif parts:
        head.append(f"{counted(len(parts), noun)}:")
    return page(head, wanted, _row, offset, noun, narrow="pick some with columns=TEXT", seen=seen)


def _name_within(document: Document, part: Document) -> str:
    return str(part[_NAME]).removeprefix(f"{document[_NAME]}.")


def _heading(document: Document, as_of: str | None) -> str:
    heading = f"{document.get('entityType', 'column')} {document[_NAME]}"
    if "version" in document:
        when = f"{datetime.fromtimestamp(document['updatedAt'] // 1000, UTC):%Y-%m-%dT%H:%MZ}"
        heading += f" (version {document['version']}, by {document['updatedBy']}, {when})"
    return heading + (f" as of {as_of}; tests are not looked up" if as_of else "")


def _tests(catalog: Catalog, ref: str, document: Document) -> Document:
    if document.get("entityType", "column") in _TESTED:
        with suppress(UsageError):  # Not all that has columns can have tests.
            report = catalog.tests(ref, failing=True, results=1, limit=_MOST_TESTS)
            counts = ", ".join(f"{count:,} {status}" for status, count in report.counts.items())
            failing = [_failure(case) for case in report.cases if case.status in FAILING]
            return {k: v for k, v in (("failingTests", failing), ("testResults", counts)) if v}
    return {}


def _failure(case: Case) -> str:
    message = case.results[0].get("result") if case.results else None
    return f"{case.name}{f' on {case.column}' * bool(case.column)} {case.status}" + (
        f" ({message})" if message else ""
    )


def _fields(value: Document, above: str = "") -> Iterator[tuple[str, Any]]:
    for name, held in value.items():
        if isinstance(held, dict) and "id" not in held and name != "extension" and not above:
            yield from _fields({k: v for k, v in held.items() if k != _NAME}, f"{name}.")
        else:
            yield above + name, held


def _is_parts(value: Any) -> bool:
    return isinstance(value, list) and all(
        isinstance(each, dict) and _NAME in each and "id" not in each for each in value
    )


def _nested(parts: list[Document]) -> Iterator[Document]:
    for part in parts:
        yield part
        for held in filter(_is_parts, part.values()):
            yield from _nested(held)


def _lines(fields: Document) -> list[str]:
    """Short values stay whole, and the long ones share the room that is left."""
    order = sorted(fields, key=lambda name: _FIRST.index(name) if name in _FIRST else len(_FIRST))
    texts = {name: _text(fields[name]) for name in order}
    share = min(ROOM // 2 // max(sum(len(text) > 100 for text in texts.values()), 1), 1500)
    lines = []
    for name, text in texts.items():
        most = max(share if name in _FIRST else min(share, 400), 100)
        many = (
            f" ({len(fields[name]):,})" if len(text) > most and type(fields[name]) is list else ""
        )
        lines.append(f"{name}{many}: {line(text, most, f'repeat with field={name}')}")
    return lines


def _text(value: Any, between: str = "; ") -> str:
    """References and tags go by their names."""
    if isinstance(value, list):
        return between.join(map(_text, value))
    if isinstance(value, dict) and "tagFQN" in value:
        return f"{value['tagFQN']}{' (by lineage)' * ('derivedFrom' in value)}"
    if isinstance(value, dict) and value.keys() == {"id", "type", "name", _NAME}:
        return f"{value['type']}:{value[_NAME]}"
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _row(named: tuple[str, Document]) -> str:
    name, part = named
    kind = line(part.get("dataTypeDisplay") or part.get("dataType", ""), 80, "get it")
    notes = [
        f"{key}: {line(_text(held), 200, 'get it')}"
        for key, held in part.items()
        if key not in _ON_A_ROW and not _is_parts(held)
    ]
    said = line(part.get("description", ""), 200, "get it")
    return " | ".join(filter(None, (f"{name} {kind}".rstrip(), *notes, said)))


def _one_field(heading: str, fields: Document, name: str, offset: int) -> str:
    if name not in fields:
        cure = names.did_you_mean(name, fields) or f" It has: {', '.join(fields)}."
        raise UsageError(f'This has no field "{name}".{cure}')
    whole = _text(fields[name], "\n")
    piece = whole[offset : offset + ROOM - len(heading) - 300]
    cut = left_out(offset, len(piece), len(whole), "character")
    return "\n".join([heading, *cut, f"{name}, to the end of this answer:", piece])


TOOLS = (
    Tool(search, "Search the catalog", Search, omit=("text", "filters", "health", "facets")),
    Tool(get, "Read an entity or a column", Get, omit=("deleted", "secrets")),
)
