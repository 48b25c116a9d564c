"""The SPARQL workbench, and the reference of the ontology."""

import re
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import msgspec
from starlette.responses import JSONResponse, Response

from kg import UsageError
from kg.model.ontology import misspellings, terms_of
from kg.model.sparql import GRAPH_FORMATS, SOLUTION_FORMATS, ResultFile
from kg.model.terms import TYPE
from kg.operations.ontology import DrawOntology, clipped

from .. import csv_files
from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import status_of
from ..http.responses import Opener, OpenFile, Stream
from . import rendering
from .query_results import LINE_FORMATS, ResultReader

router = rendering.router()

_PLACE = re.compile(r"The query is not valid SPARQL at line (\d+), column (\d+)")
_AROUND = 80
"""How many characters are quoted on each side of a syntax error."""
_TYPE = {"iri": TYPE[1:-1], "kind": "property", "about": "A class that it belongs to."}
"""The ontology does not declare `rdf:type`."""


class _QueryForm(msgspec.Struct, rename="camel"):
    query: str = ""
    as_of: str = ""
    format: Literal["csv", "standard"] = "csv"

    @property
    def moment(self) -> str | None:
        return self.as_of.strip() or None


@dataclass(frozen=True, slots=True)
class _ErrorPlace:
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


@router.get("/query", role="reader", pool="query")
def workbench(call: Call, query: str = "", as_of: str = "") -> Response:
    return _page(call, _QueryForm(query.replace("\r\n", "\n"), as_of))


@router.post("/query", role="reader", pool="query")
def long_query(call: Call, body: Body) -> Response:
    """For a query that is too long for a URL."""
    return _page(call, rendering.read_form(body, _QueryForm))


@router.post("/query/download", role="reader", pool="query")
def download(call: Call, body: Body) -> OpenFile | Stream:
    """The whole result: as CSV with the page's names, or as JSON or Turtle with IRIs."""
    form = rendering.read_form(body, _QueryForm)
    if form.format == "standard":
        answer = _run(call, form, SOLUTION_FORMATS[0], GRAPH_FORMATS[0])
        name = "result.ttl" if answer.media_type == GRAPH_FORMATS[0] else "result.json"
        return OpenFile(answer.content, rendering.download_headers(name, answer.media_type))
    answer = _run(call, form, *LINE_FORMATS)

    def produce(open_body: Opener) -> None:
        with answer.content:
            result = ResultReader(answer)
            file = open_body(rendering.download_headers("result.csv", csv_files.CSV))
            file.write(csv_files.csv_line(result.heading).encode())
            for lines in result.chunks():
                with call.session.view(form.moment) as view:
                    rows = result.rows(view, lines)
                file.writelines(csv_files.csv_line(c.value for c in row).encode() for row in rows)

    return Stream(produce)


@router.get("/query/terms", role="reader")
def vocabulary(call: Call) -> Response:
    """What the editor completes. Short names come first, since they are the common ones."""
    model = call.state.model
    terms = [
        {
            "iri": each.iri,
            "kind": "class" if each.is_class else "property",
            "about": each.definition,
        }
        for each in sorted(terms_of(model).values(), key=lambda each: (len(each.name), each.name))
    ]
    return JSONResponse({"prefixes": model.prefixes, "terms": [_TYPE, *terms]})


def _run(call: Call, form: _QueryForm, solutions_as: str, graphs_as: str) -> ResultFile:
    with call.session.view(form.moment) as view:
        return view.sparql(form.query, call.state.settings.query_limits, solutions_as, graphs_as)


def _page(call: Call, form: _QueryForm) -> Response:
    status, outcome = 200, dict[str, Any](table=None, error=None, place=None)
    try:
        if form.query.strip():
            answer = _run(call, form, *LINE_FORMATS)
            with answer.content, call.session.view(form.moment) as view:
                outcome["table"] = ResultReader(answer).start(view)
    except UsageError as error:
        status = status_of(error)
        outcome |= {"error": str(error), "place": _error_place(str(error), form.query)}
    return rendering.page(
        call,
        "query/workbench.html",
        status,
        form=form,
        misspellings=misspellings(form.query, call.state.model) if outcome["table"] else [],
        questions=questions(),
        prefixes=call.state.model.prefixes,
        limits=call.state.settings.query_limits,
        **outcome,
    )


def _error_place(message: str, query: str) -> _ErrorPlace | None:
    if not (found := _PLACE.match(message)):
        return None
    line, column = map(int, found.groups())
    text = query.split("\n")[line - 1]
    return _ErrorPlace(line, column, text[: column - 1][-_AROUND:], text[column - 1 :][:_AROUND])


@router.get("/ontology", role="reader")
def ontology(call: Call) -> Response:
    model = call.state.model
    terms = sorted(terms_of(model).values(), key=lambda each: (each.label.casefold(), each.name))
    return rendering.page(
        call,
        "query/ontology.html",
        classes=[each for each in terms if each.is_class],
        properties=[each for each in terms if not each.is_class],
        known={each.name for each in terms},
        prefixes=model.prefixes,
        diagram=call.session.run(DrawOntology()),
        clipped=clipped,
    )
