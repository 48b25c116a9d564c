"""Export, and reading RDF."""

import io
import json
from pathlib import Path

import pytest
import rdflib
from pyld import jsonld
from pyoxigraph import RdfFormat, parse

from kg import Catalog, UnreadableError, UsageError
from kg.formats import bundles
from kg.formats.export import native
from kg.formats.export.options import FORMATS, Job
from kg.formats.file_system import FileLocation
from kg.formats.inputs import Reader
from kg.model import labels
from kg.model.expansion import expand
from kg.model.model import BUILT_IN
from kg.model.presentation import present
from kg.model.records import Record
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
from tests.write.test_records import nested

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


def test_pyld_and_rdflib_read_the_json_ld_with_no_other_file(full):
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


def test_the_export_is_the_graph_less_the_ontology_and_the_added_labels(full):
    ontology = set(parse(BUILT_IN.turtle("ontology"), RdfFormat.TURTLE))
    graph = set(parse(full.sparql("CONSTRUCT WHERE { ?s ?p ?o }").turtle, RdfFormat.TURTLE))
    export = list(parse(exported(full), RdfFormat.N_TRIPLES))
    added = {q for q in graph - set(export) if str(q.predicate) in labels.PROPERTIES}
    stated = graph - ontology - added
    assert (set(export), len(export)) == (stated, len(stated))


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


def test_contexts_are_files_beside_the_document_here_and_on_a_server(tmp_path, monkeypatch):
    files = {
        "contexts/base.jsonld": {"om": "https://open-metadata.org/ontology/"},
        "contexts/team.jsonld": {"@import": "base.jsonld", "name": "om:fullyQualifiedName"},
        "contexts/all.jsonld": ["base.jsonld", "team.jsonld"],
    }
    for name, context in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(json.dumps({"@context": context}))
    (tmp_path / "teams").mkdir()
    monkeypatch.chdir(tmp_path / "teams")
    node = {"@context": "../contexts/all.jsonld", "@id": "a team", "@type": "om:Team", "name": "a"}
    Path("a.json").write_text(json.dumps(node))
    bundles.pack("a.json", [], archive := io.BytesIO())
    archive.seek(0)
    for given in ("a.json", bundles.unpack(archive, lambda size: None).inputs):
        [record] = [each for each in Reader().read(given) if isinstance(each, Record)]
        assert (record.body["entityType"], record.body["fullyQualifiedName"]) == ("team", "a")
    secret = json.dumps(node | {"@context": (tmp_path / "contexts/all.jsonld").as_uri()}).encode()
    sent = bundles.sent({Path("a.json"): lambda: io.BytesIO(secret)})
    with pytest.raises(UnreadableError, match="not sent along"):
        list(Reader().read([FileLocation(Path("a.json"), sent)]))


@pytest.mark.parametrize("export_format", ["jsonld", "dcat"])
def test_our_own_exports_are_read_without_pyld(shop, monkeypatch, export_format):
    document = exported(shop, export_format)
    monkeypatch.delattr(jsonld, "expand")
    assert any(isinstance(each, Record) for each in Reader().read(io.BytesIO(document)))


def test_an_entity_is_compacted_under_its_context_with_the_same_triples(catalog):
    def read(document):
        return {quad.triple for quad in parse(document, RdfFormat.JSON_LD)}

    load(catalog, EVERYTHING)
    ledger = catalog._backend.store.ledger  # noqa: SLF001
    for each in ledger.live_entities():
        job = Job([each], ledger, io.BytesIO(), "https://catalog.example")
        FORMATS["jsonld"].write(job)
        document = native.compacted(each, job)
        assert read(document) == read(job.output.getvalue()), each
        if each.type.name == "table" and len(columns := each.document.get("columns", ())) > 1:
            assert names(json.loads(document)["columns"]) == names(columns)


def test_an_entitys_json_ld_is_its_ordinary_json_with_more_keys(catalog):
    def plain(value):
        if isinstance(value, dict):
            return {k: plain(v) for k, v in value.items() if not (k[0] == "@" or ":" in k)}
        return [*map(plain, value)] if isinstance(value, list) else value

    load(catalog, EVERYTHING)
    ledger = catalog._backend.store.ledger  # noqa: SLF001
    documents = {}
    for each in ledger.live_entities():
        job = Job([each], ledger, io.BytesIO())
        document = documents[each.id] = json.loads(native.compacted(each, job))
        assert plain(document) == plain(present(each, job.lookup)), each
        by_pyld = jsonld.to_rdf(document, {"format": "application/n-quads"})
        assert set(parse(by_pyld, RdfFormat.N_QUADS)) == set(expand(each)), each
    orders = documents[catalog.get("table:orders")["id"]]
    assert orders.keys().isdisjoint(["om:hasOwner", "om:hasTag", "om:hasColumn"])
    with Catalog.open(None) as other:
        load(other, *documents.values())
        assert other.get("table:orders")["columns"][0] == catalog.get("table:orders")["columns"][0]


def test_a_frame_shapes_an_export(shop, tmp_path):
    terms = {"name": "rdfs:label", "columns": "om:hasColumn"}
    (tmp_path / "terms.jsonld").write_text(json.dumps({"@context": terms}))
    named = {"@explicit": True, "name": {}}
    frame = named | {"@type": "om:Table", "name": "fact_orders", "columns": named}
    (tmp_path / "frame.jsonld").write_text(json.dumps(frame | {"@context": "terms.jsonld"}))
    for given in (tmp_path / "frame.jsonld", frame | {"@context": terms}):
        shop.export(output := io.BytesIO(), frame=given)
        tables = json.loads(output.getvalue())["@graph"]
        [found] = [each for each in tables if each["name"] == "fact_orders"]
        assert names(found["columns"]) == names(shop.get("fact_orders")["columns"])
        assert found.keys() == {"@id", "@type", "name", "columns"}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"frame": {"@context": "https://context.invalid/"}}, "never fetched"),
        ({"frame": {"@embed": "sometimes"}}, "the frame: broken JSON-LD"),
        ({"frame": "missing.jsonld"}, "No such file"),
        ({"frame": {"@type": "om:Table"}, "format": "turtle"}, "shapes the format jsonld"),
    ],
)
def test_a_wrong_frame_writes_nothing(shop, tmp_path, options, says):
    with pytest.raises(UsageError, match=says):
        shop.export(tmp_path / "out.json", **options)
    assert [*tmp_path.glob("*out.json*")] == []


def test_hand_written_turtle_needs_no_ids_and_no_edge_nodes(catalog):
    text = """
    ex:core a om:Team ; rdfs:label "core" ; ex:floor 3 .
    ex:public a om:DatabaseSchema ; om:fullyQualifiedName "wh.db.public" .
    ex:a a om:Table ; rdfs:label "a" ; om:belongsToSchema ex:public ; om:hasOwner ex:core ;
        om:hasColumn ex:ax, [ a om:Column ; rdfs:label "y" ; om:hasTag "PII.Sensitive" ] .
    ex:ax a om:Column ; rdfs:label "x" ; om:columnDataType "int" .
    [] a om:Table ; om:fullyQualifiedName "wh.db.public.b" ; prov:wasDerivedFrom ex:a ;
        om:hasColumn [ rdfs:label "x" ; prov:wasDerivedFrom ex:ax ] ."""
    assert load(catalog, io.BytesIO((TURTLE + text).encode())).warnings == []
    assert catalog.sparql("SELECT ?n { ?t <http://shop.example/floor> ?n }").rows == [{"n": "3"}]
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
        (
            '{"@context": {"a": "@type"}, "a": "https://open-metadata.org/ontology/Team", "n m": "t"}',
            'the key "n m" is not in the context',
        ),
    ],
)
def test_invalid_rdf_is_refused(catalog, text, says):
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
def test_an_export_is_streamed(catalog, export_format):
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
