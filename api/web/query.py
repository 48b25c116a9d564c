"""The SPARQL workbench, its results as a table, and the reference of the ontology."""

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from starlette.responses import Response

from kg import UsageError
from kg.model import identity, names
from kg.model.model import Model
from kg.model.ontology import misspellings, terms_of
from kg.model.presentation import full_names
from kg.model.sparql import GRAPH_FORMATS, SOLUTION_FORMATS, ResultFile
from kg.operations.view import View

from .. import csv_files
from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import status_of
from ..http.responses import Opener, OpenFile, Stream
from . import links, rendering

router = rendering.router()

_PLACE = re.compile(r"The query is not valid SPARQL at line (\d+), column (\d+)")
_AROUND = 80
"""How many characters are quoted on each side of a syntax error."""
_LINE_FORMATS = ("text/tab-separated-values", "application/n-triples")
"""For solutions and for graphs. Each gives a row one line, and writes terms as Turtle does."""
_MOST_ROWS = 1000
_MOST_CELLS = 10_000
_MOST_BYTES = 4 << 20
_ESCAPES = {"t": "\t", "b": "\b", "n": "\n", "r": "\r", "f": "\f"}
_ESCAPE = re.compile(r"\\(u[0-9A-Fa-f]{4}|U[0-9A-Fa-f]{8}|.)")
_NUMBER = re.compile(r"[+-]?[0-9]*\.?[0-9]+(?:[eE][+-]?[0-9]{1,4})?")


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
    answer = _run(call, form, *_LINE_FORMATS)

    def produce(open_body: Opener) -> None:
        with answer.content:
            result = _ResultReader(answer)
            file = open_body(rendering.download_headers("result.csv", csv_files.CSV))
            file.write(csv_files.csv_line(result.heading).encode())
            for lines in result.chunks():
                with call.session.view(form.moment) as view:
                    rows = result.rows(view, lines)
                file.writelines(csv_files.csv_line(c.value for c in row).encode() for row in rows)

    return Stream(produce)


def _run(call: Call, form: _QueryForm, solutions_as: str, graphs_as: str) -> ResultFile:
    with call.session.view(form.moment) as view:
        return view.sparql(form.query, call.state.settings.query_limits, solutions_as, graphs_as)


def _page(call: Call, form: _QueryForm) -> Response:
    status, outcome = 200, dict[str, Any](table=None, error=None, place=None)
    try:
        if form.query.strip():
            answer = _run(call, form, *_LINE_FORMATS)
            with answer.content, call.session.view(form.moment) as view:
                outcome["table"] = _ResultReader(answer).start(view)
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


@dataclass(frozen=True, slots=True)
class Cell:
    text: str
    address: str | None = None
    note: str = ""
    """An entity's type, or a text's language."""
    is_number: bool = False

    @property
    def value(self) -> str | Decimal:
        return Decimal(self.text) if self.is_number else self.text


@dataclass(frozen=True, slots=True)
class ResultTable:
    heading: list[str]
    rows: list[list[Cell]]
    total: int
    is_graph: bool
    boolean: bool | None = None
    """The result of an ASK."""


class _ResultReader:
    """Reads a result once, with names in place of ids. The caller closes the answer.

    It splits lines and uses no parser, because a deeply nested term could crash one.
    """

    def __init__(self, answer: ResultFile) -> None:
        self._content, self._is_graph = answer.content, answer.media_type == _LINE_FORMATS[1]
        first = "" if self._is_graph else self._content.readline().decode().strip()
        self._boolean = {"true": True, "false": False}.get(first)
        self.heading = [name.removeprefix("?") for name in first.split()]
        if self._is_graph:
            self.heading = ["subject", "predicate", "object"]

    def start(self, view: View) -> ResultTable:
        """As many rows as a page can show, and the count of all."""
        *lines, _ = self._content.read(_MOST_BYTES).split(b"\n")
        chunks = iter(partial(self._content.read, _MOST_BYTES), b"")
        total = len(lines) + sum(chunk.count(b"\n") for chunk in chunks)
        most = min(_MOST_ROWS, _MOST_CELLS // max(len(self.heading), 1))
        rows = self.rows(view, lines[:most])
        return ResultTable(self.heading, rows, total, self._is_graph, self._boolean)

    def chunks(self) -> Iterator[list[bytes]]:
        while lines := list(itertools.islice(self._content, _MOST_ROWS)):
            yield lines

    def rows(self, view: View, lines: Iterable[bytes]) -> list[list[Cell]]:
        rows = [self._terms(line.decode().removesuffix("\n")) for line in lines]
        cells = _cells(view, {term for row in rows for term in row})
        return [[cells[term] for term in row] for row in rows]

    def _terms(self, line: str) -> Sequence[str]:
        return line.removesuffix(" .").split(" ", 2) if self._is_graph else line.split("\t")


def _cells(view: View, terms: set[str]) -> dict[str, Cell]:
    iris = {term: term[1:-1] for term in terms if term[:1] == "<" and term[:2] != "<<"}
    ids = {iri: identity.parse_id(iri.partition("#")[0]) for iri in iris.values()}
    labels = {row[0]: row for row in view.labels([*set(filter(None, ids.values()))])}

    def cell(term: str) -> Cell:
        if term not in iris:
            return _literal(term)
        iri = iris[term]
        if label := labels.get(ids[iri] or ""):
            return _named(view, iri, *label)
        return Cell(view.model.shorten(iri), _term_url(view.model, iri))

    return {term: cell(term) for term in terms}


def _named(view: View, iri: str, entity_id: str, type_name: str, full_name: str) -> Cell:
    path, address = identity.path_of(iri), links.entity(entity_id)
    if not full_name and (edge := view.entity(entity_id)):
        full_name = " -> ".join(full_names(edge, view.entity))
        address = links.entity(identity.id_of(edge.document["toEntity"]), "lineage")
    if not path:
        return Cell(full_name, address, type_name)
    if "@" in iri:  # A part that has no name, and so no row on a page.
        return Cell(f"{full_name} {'/'.join(path)}", address)
    return Cell(f"{full_name}.{names.join(path)}", links.entity(iri.removeprefix(identity.SCHEME)))


def _literal(term: str) -> Cell:
    """A blank node and a triple stay as they are written."""
    if not term.startswith('"'):
        return Cell(term, is_number=bool(_NUMBER.fullmatch(term)))
    text, _, suffix = term[1:].rpartition('"')
    return Cell(_ESCAPE.sub(_unescaped, text), note=suffix if suffix.startswith("@") else "")


def _unescaped(escape: re.Match[str]) -> str:
    code = escape[1]
    return chr(int(code[1:], 16)) if len(code) > 1 else _ESCAPES.get(code, code)


def _term_url(model: Model, iri: str) -> str | None:
    """The URL of a term's entry in the ontology's page, if it has one."""
    term = terms_of(model).get(iri)
    return f"/ontology#{quote(term.name, safe=':')}" if term else None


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
    )
