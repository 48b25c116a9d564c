"""Export, and reading RDF."""

import io
import json

import pytest
import rdflib
from pyld import jsonld
from pyoxigraph import RdfFormat, parse

from kg import Catalog, UsageError
from kg.formats.export.options import FORMATS
from kg.model.model import BUILT_IN
from tests.builders import (
    EVERYTHING,
    SHOP,
    exported,
    load,
    names,
    reached,
    refusals,
    table,
    triples,
)
from tests.gate.test_records import nested

TURTLE = """@prefix om: <https://open-metadata.org/ontology/> . @prefix cg: <urn:catagraph:> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix prov: <http://www.w3.org/ns/prov#> .
@prefix ex: <http://shop.example/> .
"""


@pytest.fixture(scope="module")
def full():
    with Catalog.open(None) as catalog:
        load(
            catalog,
            EVERYTHING,
            table("deep", nested(30)),
            table('wh.db.public."a.#%<>\\ ""😀"', "/\u2028"),
        )
        yield catalog


def test_the_json_ld_stands_alone_for_pyld_and_rdflib(full):
    def no_network(url, options):
        raise AssertionError(url)

    text = exported(full, "jsonld")
    by_pyld = jsonld.to_rdf(
        json.loads(text), {"format": "application/n-quads", "documentLoader": no_network}
    )
    assert set(parse(by_pyld, RdfFormat.N_QUADS)) == set(parse(exported(full), RdfFormat.N_TRIPLES))
    expected = set(rdflib.Graph().parse(data=exported(full), format="nt"))
    assert set(rdflib.Graph().parse(data=text, format="json-ld")) == expected
    assert set(rdflib.Graph().parse(data=exported(full, "turtle"), format="turtle")) == expected


def test_the_export_is_the_graph_less_the_ontology(full):
    ontology = set(parse(BUILT_IN.turtle("ontology"), RdfFormat.TURTLE))
    graph = set(parse(full.sparql("CONSTRUCT WHERE { ?s ?p ?o }").turtle, RdfFormat.TURTLE))
    export = list(parse(exported(full), RdfFormat.N_TRIPLES))
    assert (set(export), len(export)) == (graph - ontology, len(graph - ontology))


@pytest.mark.parametrize("export_format", ["jsonld", "turtle", "ntriples", "jsonl"])
def test_an_export_ingests_to_the_same_ids_and_triples(full, catalog, export_format):
    report = load(catalog, io.BytesIO(exported(full, export_format)))
    assert report.warnings == []
    assert triples(catalog) == triples(full)


def test_json_ld_is_read_under_any_local_context(shop, catalog, tmp_path):
    context = {
        "@vocab": "https://open-metadata.org/ontology/",
        "title": "http://www.w3.org/2000/01/rdf-schema#label",
        "feeds": {"@reverse": "http://www.w3.org/ns/prov#wasDerivedFrom"},
        "kind": "@type",
    }
    document = jsonld.compact(json.loads(exported(shop, "jsonld")), context)
    (tmp_path / "terms.jsonld").write_text(json.dumps({"@context": context}))
    for form in (document, document | {"@context": "terms.jsonld"}, jsonld.expand(document)):
        (tmp_path / "shop.json").write_text(json.dumps(form))
        with Catalog.open(None) as copy:
            load(copy, tmp_path / "shop.json")
            assert triples(copy) == triples(shop)


def test_hand_written_turtle_needs_no_ids_and_no_edge_nodes(catalog):
    text = """
    ex:core a om:Team ; rdfs:label "core" ; ex:floor 3 .
    ex:public a om:DatabaseSchema ; om:fullyQualifiedName "wh.db.public" .
    ex:a a om:Table ; rdfs:label "a" ; om:belongsToSchema ex:public ; om:hasOwner ex:core ;
        om:hasColumn ex:ax, [ a om:Column ; rdfs:label "y" ; om:hasTag "PII.Sensitive" ] .
    ex:ax a om:Column ; rdfs:label "x" ; om:columnDataType "int" .
    [] a om:Table ; om:fullyQualifiedName "wh.db.public.b" ; prov:wasDerivedFrom ex:a ;
        om:hasColumn [ rdfs:label "x" ; prov:wasDerivedFrom ex:ax ] ."""
    [warning] = load(catalog, io.BytesIO((TURTLE + text).encode())).warnings
    assert "http://shop.example/floor" in warning.message
    document = catalog.get("a")
    assert (names(document["columns"]), names(document["owners"])) == (["x", "y"], ["core"])
    assert (reached(catalog.lineage("b")), reached(catalog.lineage("b.x"))) == (
        {"a": 1},
        {"a.x": 1},
    )


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ('ex:t a om:Tabel ; rdfs:label "t" .', 'Did you mean "om:Table"'),
        ('ex:t om:fullyQualifiedName "t" .', "it has no class"),
        ('ex:t a om:Metric ; rdfs:label "t" ; om:hasOwnr ex:o .', 'Did you mean "om:hasOwner"'),
        ('ex:t a om:Metric ; rdfs:label "t" ; om:hasOwner ex:o .', 'named "http://shop.example/o"'),
        (
            'ex:t a om:Metric ; rdfs:label "t" ; om:hasOwner ex:t .',
            "an owner must be a user or a team",
        ),
        ('ex:t a om:Metric ; rdfs:label "t", "u" .', "has 2 values of rdfs:label. Keep one"),
        ('ex:t a om:Domain ; rdfs:label "t" ; cg:parent ex:t .', "cycle"),
        (
            "ex:t a om:Table ; om:hasColumn ex:c . ex:c om:hasChildColumn ex:c .",
            "part of two things",
        ),
        (
            '{"@context": {}, "@type": "https://open-metadata.org/ontology/Team", "nme": "t"}',
            'the key "nme" is not in the context',
        ),
    ],
)
def test_rdf_that_is_at_fault_is_refused(catalog, text, says):
    source = text if text.startswith("{") else TURTLE + text
    [message] = refusals(catalog, io.BytesIO(source.encode()))
    assert says in message


def test_a_node_whose_id_is_no_iri_is_not_lost(catalog):
    node = {"@id": "my team", "@type": "om:Team", "om:fullyQualifiedName": "core"}
    load(
        catalog,
        io.BytesIO(
            json.dumps({"@context": {"om": "https://open-metadata.org/ontology/"}} | node).encode()
        ),
    )
    assert catalog.get("core")["entityType"] == "team"


@pytest.mark.parametrize("export_format", FORMATS)
def test_an_export_is_written_as_it_goes(catalog, export_format):
    class Sizes(io.RawIOBase):
        def write(self, data):
            sizes.append(len(data))
            return len(data)

    sizes = []
    load(catalog, [table(f"t{n}", "a") for n in range(300)])
    catalog.export(Sizes(), format=export_format)
    assert max(sizes) < sum(sizes) / 10


def test_a_failed_export_leaves_the_old_file(catalog, tmp_path, monkeypatch):
    def fail(job):
        job.output.write(b"half")
        raise OSError(28, "No space left on device")

    load(catalog, SHOP)
    (tmp_path / "out").write_text("old")
    monkeypatch.setattr("kg.formats.export.native.json_lines", fail)
    with pytest.raises(UsageError, match="No space left"):
        catalog.export(tmp_path / "out", format="jsonl")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
