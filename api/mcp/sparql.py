"""The tool that runs a query."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated

import orjson
from msgspec import Meta

from api.mcp.pages import clipped, page
from api.mcp.tool import AsOf, Offset, Seen, Session
from api.mcp.vocabulary import model_of
from kg.model.lexicon import misspellings
from kg.model.names import counted
from kg.model.structure import Document
from kg.model.vocabulary import shorten

_MOST_ROWS = 10_000
"""A result is held in memory, and no model reads more."""
_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
"""Those that JSON and Turtle leave as they are."""


def sparql(
    session: Session,
    query: Annotated[str, Meta(description="SELECT, ASK, CONSTRUCT or DESCRIBE.")],
    offset: Offset = 0,
    seen: Seen = "",
    as_of: AsOf | None = None,
) -> str:
    """Runs a read-only SPARQL 1.1 query on the catalog's graph, for counts and questions that the
    other tools do not answer. Read vocabulary first. Its prefixes are declared already. A result
    may have 10,000 rows. To page one, give it an ORDER BY."""
    limits = replace(session.limits, rows=min(session.limits.rows, _MOST_ROWS))
    result = session.catalog.sparql(query, limits=limits, as_of=as_of)
    model = model_of(session.catalog)
    notes = [f"As of {as_of}."] * bool(as_of)
    notes += [f"Warning: {each}" for each in misspellings(query, model)]
    if result.results is None:
        lines = [each.translate(_BREAKS) for each in (result.turtle or "").split("\n") if each]
        head = [f"{counted(len(lines), 'line')} of Turtle.", *notes]
        return page(head, lines, str, offset, "line", narrow="narrow the query", seen=seen)
    if "boolean" in result.results:
        return "\n".join([str(result.results["boolean"]).lower(), *notes])
    variables, rows = result.results["head"]["vars"], result.results["results"]["bindings"]
    columns = clipped(", ".join(f"?{name}" for name in variables), 2000)
    head = [f"{counted(len(rows), 'row')} of {columns}, parted by tabs.", *notes]

    def row(solution: Document) -> str:
        return "\t".join(_cell(solution.get(name), model.prefixes) for name in variables)

    return page(head, rows, row, offset, "row", narrow="narrow the query", seen=seen)


def _cell(value: Document | None, prefixes: Mapping[str, str]) -> str:
    """Text is quoted only where it could be taken for something else."""
    if value is None:
        return ""
    text = value["value"]
    if value["type"] == "uri":
        return short if (short := shorten(text, prefixes)) != text else f"<{text}>"
    if value["type"] != "literal":
        return f"_:{text}" if value["type"] == "bnode" else orjson.dumps(text).decode()
    text = clipped(text, 500, "use SUBSTR")
    is_plain = text.isprintable() and text[:1] not in '"<'
    return text if is_plain else orjson.dumps(text).decode().translate(_BREAKS)
