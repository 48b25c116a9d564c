"""The SPARQL 1.1 Protocol, for queries alone, and the descriptions of the service and its graph."""

from dataclasses import astuple
from typing import Any
from urllib.parse import quote

from pyoxigraph import NamedNode, Quad, RdfFormat, parse, serialize
from starlette.responses import Response

from kg import QueryLimits, UsageError
from kg.model import terms, void
from kg.model.sparql import GRAPH_FORMATS, SOLUTION_FORMATS, QueryResult
from kg.model.structure import Document

from ..http.application import SubApplication
from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import HttpError
from ..http.parameters import AsOf, Whole, is_as_of, parse_query
from ..http.responses import JSON, OpenFile
from ..http.routing import OWN, Router

_REFUSED = {
    name: f'The catalog is one graph, with no name, so "{name}" can choose none. Leave it out.'
    for name in ("default-graph-uri", "named-graph-uri")
}

_router = Router(
    "/sparql", "SPARQL", role="reader", pool="query", is_lenient=True, refuses=_REFUSED
)
_VOID = "/.well-known/void"
_void_router = Router(_VOID, "SPARQL", role="reader", pool="query", is_lenient=True)

_FORM = "application/x-www-form-urlencoded"
_DIRECT = "application/sparql-query"
_ALIASES = {JSON: SOLUTION_FORMATS[0]}
_ALIASES |= {"application/xml": SOLUTION_FORMATS[1]}
_GIVES: dict[str, Document] = {media_type: {} for media_type in (*SOLUTION_FORMATS, *GRAPH_FORMATS)}
_TAKES = {
    _DIRECT: {"type": "string"},
    _FORM: {"type": "object", "properties": {"query": {"type": "string"}}},
}
_NO_UPDATES = "An update is refused. SPARQL only reads; write with ingest or edit."
_DESCRIPTION = """
@prefix sd: <http://www.w3.org/ns/sparql-service-description#> .
@prefix formats: <http://www.w3.org/ns/formats/> .
<> a sd:Service ;
    sd:endpoint <> ;
    sd:supportedLanguage sd:SPARQL11Query ;
    sd:resultFormat formats:SPARQL_Results_JSON, formats:SPARQL_Results_XML,
        formats:SPARQL_Results_CSV, formats:SPARQL_Results_TSV,
        formats:Turtle, formats:N-Triples, formats:RDF_XML, formats:JSON-LD ;
    sd:defaultDataset [ a sd:Dataset ; sd:defaultGraph </.well-known/void#catalog> ] .
</.well-known/void#catalog> a sd:Graph .
"""


@_router.get("", gives=_GIVES)
def by_get(
    call: Call,
    query: str | None = None,
    update: str | None = None,
    seconds: float | None = None,
    mebibytes: Whole | None = None,
    rows: Whole | None = None,
    as_of: AsOf | None = None,
) -> Response | OpenFile:
    """Runs a query. With none, describes the service.

    `seconds`, `mebibytes` and `rows` lower the server's limits.
    """
    if update is not None:
        raise UsageError(_NO_UPDATES)
    if query is None:
        return _description(call)
    return _run(call, query, _limits(call, seconds, mebibytes, rows), as_of)


@_router.post("", takes=_TAKES, gives=_GIVES)
def by_post(
    call: Call,
    body: Body,
    seconds: float | None = None,
    mebibytes: Whole | None = None,
    rows: Whole | None = None,
    as_of: AsOf | None = None,
) -> OpenFile:
    """Runs a query, sent by itself or in a form."""
    if body.media_type == _FORM:
        fields = parse_query(body.text())
    elif body.media_type in (_DIRECT, "application/sparql-update"):
        fields = [(body.media_type.rpartition("-")[2], body.text())]
    else:
        raise HttpError(415, f"Send a query as {_DIRECT}, or in a form.")
    if any(name == "update" for name, _ in fields):
        raise UsageError(_NO_UPDATES)
    for name in (name for name, value in fields if value and name in _REFUSED):
        raise UsageError(_REFUSED[name])
    queries = [value for name, value in fields if name == "query"]
    if len(queries) != 1:
        raise UsageError('A form needs one field "query".')
    for value in (value for name, value in fields if is_as_of(name)):
        if as_of is not None:
            raise UsageError('The parameter "asOf" is given twice. Keep one.')
        as_of = value
    return _run(call, queries[0], _limits(call, seconds, mebibytes, rows), as_of)


def _limits(call: Call, *wanted: Any) -> QueryLimits:
    most = astuple(call.state.settings.query_limits)
    return QueryLimits(*(m if w is None else min(w, m) for w, m in zip(wanted, most, strict=True)))


def _run(call: Call, query: str, limits: QueryLimits, as_of: str | None) -> OpenFile:
    """The query's form is not known beforehand, so a format is chosen for each form."""
    for_solutions = [*SOLUTION_FORMATS, *_ALIASES]
    call.negotiate([*for_solutions, *GRAPH_FORMATS])
    solutions_as = call.preferred(for_solutions) or SOLUTION_FORMATS[0]
    graphs_as = call.preferred(GRAPH_FORMATS) or GRAPH_FORMATS[0]
    with call.session.view(as_of) as view:
        answer = view.sparql(query, limits, _ALIASES.get(solutions_as, solutions_as), graphs_as)
    media_type = f"{answer.media_type}; charset=utf-8"
    return OpenFile(answer.content, {"content-type": media_type, "vary": "accept"})


def _description(call: Call) -> Response:
    endpoint = f"{_origin(call)}/sparql"
    return _as_rdf(call, list(parse(_DESCRIPTION, RdfFormat.TURTLE, base_iri=endpoint)))


@_void_router.get("", gives={media_type: {} for media_type in GRAPH_FORMATS})
def void_description(call: Call) -> Response:
    """Describes the graph in VoID: its size, vocabularies, classes and properties."""
    origin, limits = _origin(call), call.state.settings.query_limits
    with call.session.view(None) as view:
        answer = view.sparql(void.COUNTS, limits, SOLUTION_FORMATS[0], GRAPH_FORMATS[0])
    with answer.content as content:
        counts = QueryResult.of(answer.media_type, content.read()).rows
    nodes = void.describe(f"{origin}{_VOID}#catalog", f"{origin}/sparql", call.state.model, counts)
    return _as_rdf(call, terms.quads(nodes))


def _origin(call: Call) -> str:
    try:
        return NamedNode(quote(call.page_request.origin, safe="/:[]")).value
    except ValueError:
        raise UsageError("The Host header is not a host's name.") from None


def _as_rdf(call: Call, triples: list[Quad]) -> Response:
    media_type = call.preferred(GRAPH_FORMATS) or GRAPH_FORMATS[0]
    syntax = RdfFormat.from_media_type(media_type)
    prefixes = call.state.model.prefixes | {"void": void.VOID}
    return Response(serialize(triples, format=syntax, prefixes=prefixes), media_type=media_type)


app = SubApplication(OWN, ["/sparql", _VOID], [_router, _void_router], allows_origins=True)
