"""What all exports share: filters, links and the report."""

import io
import json

import pytest
import rdflib

from kg import Catalog, UsageError
from kg.formats.export.options import FORMATS
from tests.builders import (
    EVERYTHING,
    REPORTING,
    SHOP,
    edge,
    entity,
    load,
    short,
    table,
    triples,
)
from tests.servers import Server

OURS = ["jsonld", "turtle", "ntriples", "jsonl"]
FILTERS = [
    {"services": ["wh"]},
    {"services": ["kafka", "bi"]},
    {"domains": ["Retail"]},
    {"types": ["dashboard", "mlmodel", "metric", "query", "topic"]},
    {"types": ["glossaryTerm", "user"]},
    {"lineage": "wh.db.public.customers"},
    {"lineage": "wh.db.public.customers.id", "types": ["table"]},
]


@pytest.fixture(scope="module")
def full():
    with Catalog.open(None) as catalog:
        load(catalog, EVERYTHING)
        yield catalog


def export(catalog, format="jsonl", **options):
    stream = io.BytesIO()
    report = catalog.export(stream, format=format, **options)
    return stream.getvalue(), report


def listed(catalog, kind, **options):
    records = map(json.loads, export(catalog, **options)[0].splitlines())
    return [short(r["fullyQualifiedName"]) for r in records if r["entityType"] == kind]


@pytest.mark.parametrize("filters", FILTERS, ids=str)
@pytest.mark.parametrize("export_format", [*OURS, "dcat"])
def test_a_filtered_export_is_self_contained(full, catalog, export_format, filters):
    text, report = export(full, export_format, **filters)
    outcome = load(catalog, io.BytesIO(text))
    assert 0 < report.count < export(full, export_format)[1].count
    assert outcome.created + outcome.updated + outcome.unchanged == report.count


def test_a_filtered_export_includes_referenced_entities_and_counts_what_is_cut(catalog):
    key = {"constraintType": "FOREIGN_KEY", "columns": ["x"], "referredColumns": ["far.d.s.b.x"]}
    load(
        catalog,
        entity("classification", "PII", propagates=True),
        entity("team", "core"),
        entity("team", "idle"),
        entity("pipeline", "airflow.load", tasks=[{"name": "run"}]),
        table("far.d.s.b", {"name": "x", "tags": ["PII.Sensitive"]}),
        table("a", "x", owners=["core"], tags=["Tier.Tier1"], tableConstraints=[key]),
        table("c"),
        edge("far.d.s.b", "a", {"x": ["x"]}),
        edge("a", "c", pipeline="airflow.load", task="run"),
    )
    assert listed(catalog, "team", services="wh") == ["core"]
    assert listed(catalog, "tag", services="wh") == ["PII.Sensitive", "Tier.Tier1"]
    text, report = export(catalog, services="wh")
    assert text.count(b'"lineage"') == 1
    assert report.left_out == {"edges cut": 1, "origins of derived tags": 1, "references cut": 3}
    for export_format in ("jsonl", "turtle"):
        with Catalog.open(None) as other:
            load(other, io.BytesIO(export(catalog, format=export_format, services="wh")[0]))
            assert [each["tagFQN"] for each in other.get("a.x")["tags"]] == ["PII.Sensitive"]


def test_filters_of_one_kind_are_a_union_and_of_two_kinds_an_intersection(catalog):
    load(
        catalog,
        [entity("domain", name) for name in ("Sales", "Sales.Web", "Ops")],
        entity("databaseSchema", "wh.db.public", domains=["Sales.Web"]),
        [table("inherits"), table("own", domains=["Ops"]), table("x.d.s.t", domains=["Sales"])],
        [table("aside"), edge("inherits", "own"), edge("own", "x.d.s.t"), edge("aside", "x.d.s.t")],
    )
    for filters, expected in [
        ({"domains": "Sales"}, ["aside", "inherits", "x.d.s.t"]),
        ({"domains": ["Sales.Web", "Ops"]}, ["aside", "inherits", "own"]),
        ({"domains": "Sales", "services": "x"}, ["x.d.s.t"]),
        ({"lineage": "own"}, ["inherits", "own", "x.d.s.t"]),
    ]:
        assert listed(catalog, "table", **filters) == expected
    assert export(catalog, types="topic")[1].warnings == ["Nothing passes all the filters."]


def test_entities_that_a_users_model_refers_to_are_exported_too(catalog):
    catalog.add_model(REPORTING / "reporting")
    load(catalog, SHOP)
    load(catalog, REPORTING / "metadata.yaml", source="finance")
    with Catalog.open(None) as other:
        other.add_model(REPORTING / "reporting")
        load(other, io.BytesIO(export(catalog, types="report")[0]))
        assert other.get("vat_return")["figuresFrom"] == catalog.get("vat_return")["figuresFrom"]
    assert export(catalog, "openmetadata")[1].left_out["report"] > 0


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"services": "kafak"}, 'No service named "kafak". Did you mean "kafka"'),
        ({"domains": "Retial"}, 'Did you mean "Retail"'),
        ({"types": "tabel"}, 'Did you mean "table"'),
        ({"types": "lineage"}, "Use one of: classification"),
        ({"lineage": "custmers"}, 'Did you mean "wh.db.public.customers"'),
        ({"lineage": "team:core"}, "not an asset"),
        ({"format": "dcta"}, 'Did you mean "dcat"'),
        ({"base_iri": "catalog.example"}, "such as https://"),
        ({"base_iri": "https://me:secret@catalog.example"}, "with no user"),
        ({"base_iri": "https://catalog.example/a b#"}, "such as https://"),
    ],
)
def test_a_wrong_option_is_an_error_and_writes_no_file(full, tmp_path, options, says):
    with pytest.raises(UsageError, match=says):
        full.export(tmp_path / "out", **options)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("export_format", FORMATS)
def test_secrets_are_counted_and_never_written(full, export_format):
    text, report = export(full, export_format)
    assert b"top-secret" not in text
    assert (
        report.left_out.items() >= {"databaseService.connection": 1, "table.sampleData": 1}.items()
    )


def test_the_graph_counts_the_fields_that_only_records_have(full):
    graph, records = (export(full, each)[1].as_json()["leftOut"] for each in ("turtle", "jsonl"))
    only = {"table.dataModel.sql", "table.columns.jsonSchema", "table.tags.state", "container.size"}
    assert only <= graph.keys() - records.keys()


@pytest.mark.parametrize("export_format", OURS)
def test_an_export_with_links_ingests_to_the_same_ids(full, catalog, export_format):
    text, _ = export(full, export_format, base_iri="https://example.com/catalog/")
    assert b"https://example.com/catalog/api/kg/id/0b7c7f0e" in text and b"urn:uuid:" not in text
    assert load(catalog, io.BytesIO(text)).warnings == []
    assert triples(catalog) == triples(full)


@pytest.fixture(scope="module")
def publishing(tmp_path_factory):
    folder = tmp_path_factory.mktemp("publishing") / "data"
    with Server(folder, CATAGRAPH_PUBLISHER="The server") as server:
        with Catalog.connect(server.url) as catalog:
            load(catalog, EVERYTHING, table("nul", description="a\0b"))
        yield server


@pytest.mark.parametrize("export_format", ["jsonld", "dcat"])
def test_every_link_resolves_at_the_server(publishing, export_format):
    query = {"format": export_format, "baseIri": publishing.url}
    text = publishing.http.get("/api/kg/export", params=query).text
    nodes = rdflib.Graph().parse(data=text, format="json-ld").all_nodes()
    links = [node for node in nodes if node.startswith(f"{publishing.url}/api/kg/id/")]
    assert len(links) > 40
    for link in links:
        assert publishing.http.ok("GET", str(link))["id"] in link
        if export_format == "jsonld":
            answer = publishing.http.get(str(link), headers={"accept": "text/turtle"})
            assert (link, None, None) in rdflib.Graph().parse(data=answer.text, format="turtle")


@pytest.mark.parametrize("export_format", FORMATS)
def test_a_server_gives_its_client_the_export_and_the_report(publishing, export_format):
    query = {"format": export_format, "service": ["wh", "bi"]}
    with Catalog.connect(publishing.url) as catalog:
        text, report = export(catalog, export_format, services=["wh", "bi"])
    assert text == publishing.http.get("/api/kg/export", params=query).content
    assert report.as_json() == publishing.http.ok("GET", "/api/kg/export", **query, report=True)
    assert report.left_out["edges cut"] > 0 and report.warnings == []


def test_the_servers_publisher_is_the_default(publishing):
    assert "The server" in publishing.http.get("/api/kg/export?format=dcat").text
    assert "The server" not in publishing.http.get("/api/kg/export?format=dcat&publisher=Us").text


def test_a_bad_request_gets_an_error_and_no_stream(publishing):
    assert "kafka" in publishing.http.fails(404, "GET", "/api/kg/export", service="kafak")
    assert "dcat" in publishing.http.fails(400, "GET", "/api/kg/export", format="dcta")
    assert "not an id" in publishing.http.fails(404, "GET", "/api/kg/id/orders")
    publishing.http.fails(404, "GET", "/api/kg/id/1b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11")


def test_the_command_reports_on_standard_error(cli, monkeypatch):
    cli("ingest", SHOP)
    outcome = cli("export", "--format", "dcat", "--service", "warehouse")
    assert outcome.json["@graph"][0]["@type"] == "dcat:Catalog"
    assert "table.columns" in outcome.err and "needs a publisher" in outcome.err
    monkeypatch.setenv("CATAGRAPH_PUBLISHER", "Shop Ltd")
    outcome = cli("export", "--format", "dcat")
    assert "Shop Ltd" in outcome.out and "publisher" not in outcome.err
