"""The SPARQL workbench."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.http.errors import status_of
from api.http.responses import Opener, OpenFile, Stream
from api.http.routing import Lane
from api.web import downloads, forms, rendering, results
from kg import UsageError
from kg.formats import spreadsheets
from kg.graph.sparql import GRAPH_FORMATS, SOLUTION_FORMATS, Answer
from kg.model.lexicon import misspellings
from kg.past.reading import Past

routes = rendering.routes("/query")

_PLACE = re.compile(r"The query is not valid SPARQL at line (\d+), column (\d+)")
_AROUND = 80
"""The characters that are quoted on each side of a fault."""


class _Asked(msgspec.Struct, rename="camel"):
    query: str = ""
    as_of: str = ""
    format: Literal["csv", "standard"] = "csv"

    @property
    def moment(self) -> str | None:
        return self.as_of.strip() or None


@dataclass(frozen=True, slots=True)
class _Place:
    line: int
    column: int
    before: str
    after: str


@cache
def questions() -> dict[str, str]:
    """The examples. Each is a file that opens with its question."""
    files = sorted(Path(__file__).with_name("questions").glob("*.rq"))
    texts = (file.read_text("utf-8") for file in files)
    return {text.partition("\n")[0].removeprefix("# "): text for text in texts}


@routes("GET", "reader", Lane.QUERY)
def workbench(call: Call, query: str = "", as_of: str = "") -> Response:
    return _page(call, _Asked(query.replace("\r\n", "\n"), as_of))


@routes("POST", "reader", Lane.QUERY, takes=forms.TAKES)
def long_query(call: Call, body: Body) -> Response:
    """For one that no address can hold."""
    return _page(call, forms.read(body, _Asked))


@routes("POST /download", "reader", Lane.QUERY, takes=forms.TAKES)
def download(call: Call, body: Body) -> OpenFile | Stream:
    """The whole result: as CSV with the page's names, or as JSON or Turtle with IRIs."""
    asked = forms.read(body, _Asked)
    if asked.format == "standard":
        answer = _run(call, asked, SOLUTION_FORMATS[0], GRAPH_FORMATS[0])
        name = "result.ttl" if answer.media_type == GRAPH_FORMATS[0] else "result.json"
        return OpenFile(answer.content, downloads.headers(name, answer.media_type))
    answer = _run(call, asked, *results.FORMATS)

    def produce(open_body: Opener) -> None:
        with answer.content:
            result = results.Result(answer)
            file = open_body(downloads.headers("result.csv", spreadsheets.MEDIA_TYPE))
            file.write(spreadsheets.line(result.heading).encode())
            for lines in result.stretches():
                with call.ledger_at(asked.moment) as view:
                    rows = result.rows(view, lines)
                file.writelines(spreadsheets.line(c.value for c in row).encode() for row in rows)

    return Stream(produce)


def _run(call: Call, asked: _Asked, solutions_as: str, graphs_as: str) -> Answer:
    store, limits = call.state.store, call.state.settings.query_limits
    run = store.sandbox.run if asked.moment is None else Past(store, asked.moment).sparql
    return run(asked.query, limits, solutions_as, graphs_as)


def _page(call: Call, asked: _Asked) -> Response:
    status, outcome = 200, dict[str, Any](table=None, error=None, place=None)
    try:
        if asked.query.strip():
            answer = _run(call, asked, *results.FORMATS)
            with answer.content, call.ledger_at(asked.moment) as view:
                outcome["table"] = results.Result(answer).start(view)
    except UsageError as error:
        status = status_of(error)
        outcome |= {"error": str(error), "place": _place(str(error), asked.query)}
    return rendering.page(
        call,
        "query/workbench.html",
        status,
        asked=asked,
        misspellings=misspellings(asked.query, call.ledger.model) if outcome["table"] else [],
        questions=questions(),
        prefixes=call.ledger.model.prefixes,
        limits=call.state.settings.query_limits,
        **outcome,
    )


def _place(message: str, query: str) -> _Place | None:
    if not (found := _PLACE.match(message)):
        return None
    line, column = map(int, found.groups())
    text = query.split("\n")[line - 1]
    return _Place(line, column, text[: column - 1][-_AROUND:], text[column - 1 :][:_AROUND])
