import csv
import io

import pytest
import rdflib
from rdflib.namespace import VOID
from rdflib.plugins.stores.sparqlstore import SPARQLStore
from SPARQLWrapper import CSV, GET, JSON, POST, POSTDIRECTLY, TSV, XML, SPARQLWrapper

from api.http.settings import Settings
from kg import Catalog, UsageError
from tests.builders import SHOP, load, table
from tests.servers import InProcessServer

TOPICS = "SELECT ?name { ?t a om:Topic ; om:fullyQualifiedName ?name }"
TOPIC = 'kafka."orders.created"'
OM = rdflib.Namespace("https://open-metadata.org/ontology/")


@pytest.fixture(scope="module")
def server(shared_server):
    with Catalog.open(shared_server.folder) as catalog:
        load(catalog, SHOP)
    return shared_server


@pytest.mark.parametrize("method", [GET, POST, POSTDIRECTLY])
@pytest.mark.parametrize(
    ("results", "first"),
    [
        (JSON, lambda answer: answer["results"]["bindings"][0]["name"]["value"]),
        (XML, lambda answer: answer.getElementsByTagName("literal")[0].firstChild.data),
        (CSV, lambda answer: next(csv.DictReader(io.StringIO(answer.decode())))["name"]),
        (TSV, lambda answer: str(rdflib.util.from_n3(answer.decode().splitlines()[1]))),
    ],
    ids=["json", "xml", "csv", "tsv"],
)
def test_sparqlwrapper_can_query_the_endpoint(server, method, results, first):
    client = SPARQLWrapper(f"{server.url}/sparql", returnFormat=results)
    client.setMethod(GET if method == GET else POST)
    if method == POSTDIRECTLY:
        client.setRequestMethod(method)
    client.setQuery(TOPICS)
    assert first(client.queryAndConvert()) == TOPIC


def test_a_form_that_leaves_the_graph_empty_is_answered(server):
    empty = {"default-graph-uri": ""}
    assert server.http.post("/sparql", params=empty, data={"query": "ASK {}", **empty}).is_success


def test_rdflib_can_use_the_endpoint_as_a_store(server):
    graph = rdflib.Graph(SPARQLStore(f"{server.url}/sparql"))
    [topic] = graph.subjects(rdflib.RDF.type, OM.Topic)
    assert str(graph.value(topic, OM.fullyQualifiedName)) == TOPIC
    assert graph.query("ASK { ?t a om:Topic }").askAnswer
    assert len(graph) > 500


@pytest.mark.parametrize(
    "media_type",
    ["text/turtle", "application/n-triples", "application/rdf+xml", "application/ld+json"],
)
def test_construct_and_the_description_come_as_rdf(server, media_type):
    def graph(**params):
        response = server.http.get("/sparql", params=params, headers={"accept": media_type})
        assert response.headers["content-type"].startswith(media_type)
        return rdflib.Graph().parse(data=response.text, format=media_type)

    assert len(graph(query="CONSTRUCT WHERE { ?t a om:Topic }")) == 1
    assert rdflib.URIRef(f"{server.url}/sparql") in set(graph().objects())


def test_users_text_stays_text_in_each_format(server):
    text = 'a,"b"\n\t<c>&\\u0041 订单'
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("odd", description=text))
    query = 'SELECT ?d { ?t rdfs:label "odd" ; dct:description ?d }'
    for media_type, name in (
        ("application/sparql-results+json", "json"),
        ("application/sparql-results+xml", "xml"),
        ("text/csv", "csv"),
    ):
        content = server.http.get(
            "/sparql", params={"query": query}, headers={"accept": media_type}
        ).content
        assert [str(row.d) for row in rdflib.query.Result.parse(io.BytesIO(content), name)] == [
            text
        ]


@pytest.mark.parametrize(
    ("sent", "status", "says"),
    [
        ({"data": {"update": "CLEAR ALL"}}, 400, "only reads"),
        (
            {"content": "CLEAR ALL", "headers": {"content-type": "application/sparql-update"}},
            400,
            "only reads",
        ),
        ({"data": {"query": "LOAD <urn:nowhere>"}}, 400, "LOAD is refused"),
        ({"data": {"query": "ASK { SERVICE <urn:nowhere> {} }"}}, 400, "SERVICE is refused"),
        (
            {"data": {"query": "SELECT * { ?s ?p ?o }"}, "params": {"rows": 5}},
            422,
            "limit of 5 rows",
        ),
        ({"data": {"query": "ASK {}"}, "headers": {"accept": "image/png"}}, 406, "Accept one of"),
        ({"data": {"other": "x"}}, 400, "query"),
        ({"json": {"query": "ASK {}"}}, 415, "form"),
        ({"data": {"query": "ASK {}", "named-graph-uri": "urn:other"}}, 400, "one graph"),
        (
            {"data": {"query": "ASK {}"}, "params": {"default-graph-uri": "urn:other"}},
            400,
            "one graph",
        ),
    ],
    ids=range(10),
)
def test_a_forbidden_query_is_refused(server, sent, status, says):
    error = server.http.post("/sparql", **sent).json()
    assert (error["code"], says in error["message"]) == (status, True), error


def test_void_counts_what_the_endpoint_has(server):
    graph = rdflib.Graph().parse(data=server.http.get("/.well-known/void").text, format="turtle")
    [dataset] = graph.subjects(rdflib.RDF.type, VOID.Dataset)
    endpoint = graph.value(dataset, VOID.sparqlEndpoint)
    assert int(graph.value(dataset, VOID.triples)) == len(rdflib.Graph(SPARQLStore(str(endpoint))))
    assert int(graph.value(graph.value(None, VOID["class"], OM.Topic), VOID.entities)) == 1
    assert int(graph.value(graph.value(None, VOID.property, OM.hasPartition), VOID.triples)) == 1
    assert rdflib.URIRef(OM) in set(graph.objects(dataset, VOID.vocabulary))
    service = rdflib.Graph().parse(data=server.http.get("/sparql").text, format="turtle")
    assert dataset in set(service.objects())


def test_a_page_of_an_allowed_site_may_query_with_a_token(tmp_path):
    site, allow = "https://yasgui.example", "access-control-allow-origin"
    sites = ("https://other.example, HTTPS://YASGUI.example:443/",)
    with InProcessServer(tmp_path / "data", allow_origin=sites) as server:

        def preflight(path, origin):
            asked = {"access-control-request-method": "POST"}
            asked |= {"access-control-request-headers": "authorization", "origin": origin}
            return server.client().options(path, headers=asked)

        def ask(token=None, origin=site):
            headers = {"origin": origin}
            answer = server.client(token).post("/sparql", data={"query": "ASK {}"}, headers=headers)
            return answer.status_code, answer.headers.get(allow)

        assert ask() == (403, site)
        token = server.token("yasgui", "reader")
        allowed = preflight("/sparql", site)
        assert (allowed.status_code, allowed.headers[allow]) == (200, site)
        assert allowed.headers["access-control-allow-headers"] == "authorization"
        assert "access-control-allow-credentials" not in allowed.headers
        assert (ask(token), ask()) == ((200, site), (401, site))
        assert ask(token, "https://stranger.example")[1] is None
        assert allow not in preflight("/sparql", "https://stranger.example").headers
        assert allow not in preflight("/api/kg/tokens", site).headers


def test_no_site_is_allowed_by_default_and_a_site_has_no_path(server):
    answer = server.http.get("/sparql", headers={"origin": "https://yasgui.example"})
    assert "access-control-allow-origin" not in answer.headers
    with pytest.raises(UsageError, match="no path"):
        Settings(allow_origin=("https://yasgui.example/query",))
