"""A real OWL ontology as a model: its classes type and tag assets and columns."""

import pytest
import rdflib

from kg import Catalog, RefusedError, UnreadableError
from tests.builders import REPORTING, entity, load, names, policy_file, refusals, shared, table

BIZ = "https://biz.example/#"
OWL = f"""@prefix biz: <{BIZ}> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> . @prefix om: <http://units.example/> .
@prefix shop: <https://other-shop.example/> . @prefix meta: <https://open-metadata.org/ontology/> .
<https://biz.example/> a owl:Ontology ; owl:imports <http://www.w3.org/2004/02/skos/core> .
<http://purl.org/dc/terms/description> a owl:AnnotationProperty .
biz:Party a owl:Class .
biz:Customer a owl:Class ; rdfs:label "customer"@en ; rdfs:comment "Who buys." ;
    rdfs:subClassOf biz:Party, [ a owl:Restriction ; owl:onProperty biz:buys ; owl:minCardinality 1 ] .
biz:Member a owl:Class ; owl:equivalentClass [ a owl:Class ; owl:intersectionOf ( biz:Customer
    [ a owl:Restriction ; owl:onProperty biz:holds ; owl:someValuesFrom biz:Card ] ) ] .
biz:Anyone a owl:Class ; owl:equivalentClass [ owl:unionOf ( biz:Party biz:Robot ) ] .
biz:Crew a owl:Class ; owl:equivalentClass meta:Team .
biz:boss a owl:ObjectProperty ; rdfs:subPropertyOf meta:hasOwner .
[] a owl:AllDisjointClasses ; owl:members ( biz:Party biz:Robot ) ."""


@pytest.fixture
def biz(tmp_path):
    (tmp_path / "biz.owl").write_text(OWL)
    return tmp_path / "biz.owl"


def found(catalog, pattern):
    rows = catalog.sparql(f"SELECT DISTINCT ?n {{ ?x rdfs:label ?n ; {pattern} }}").rows
    return sorted(row["n"] for row in rows)


@pytest.mark.parametrize("syntax", [None, "xml", "json-ld"])
def test_a_query_for_a_superclass_finds_typed_assets_and_columns(tmp_path, biz, syntax):
    if syntax:
        biz.write_text(rdflib.Graph().parse(data=OWL, format="turtle").serialize(format=syntax))
    member = [f"<> a <{BIZ}Member>"]
    with Catalog.open(tmp_path / "catalog") as catalog:
        assert catalog.add_model(biz).warnings == []
        assert catalog.add_model(biz).version == 1
        load(catalog, table("t", {"name": "c", "rdfTriples": member}, "d", rdfTriples=member))
        assert found(catalog, f"a <{BIZ}Anyone>") == ["c", "t"]
        assert found(catalog, "rdfs:subClassOf/owl:minCardinality 1") == ["customer"]
    with Catalog.open(tmp_path / "catalog") as catalog:
        assert catalog.verify().problems == []


def test_an_import_has_to_be_in_the_model_or_in_another(catalog, biz):
    biz.write_text(OWL + "<https://biz.example/> owl:imports <https://upper.example/> .")
    with pytest.raises(UnreadableError, match=r"imports https://upper.example/.* as a model first"):
        catalog.add_model(biz)
    assert catalog.models() == []
    upper = biz.with_name("upper.ttl")
    upper.write_text("<https://upper.example/> a <http://www.w3.org/2002/07/owl#Ontology> .")
    catalog.add_model(upper)
    assert catalog.add_model(biz).version == 1
    still_imported = "the model biz imports https://upper.example/, which only upper has"
    with pytest.raises(RefusedError, match=still_imported):
        catalog.remove_model("upper")
    upper.write_text(upper.read_text().replace("upper.example", "lower.example"))
    with pytest.raises(RefusedError, match=still_imported):
        catalog.add_model(upper)
    assert [(each.name, each.version) for each in catalog.models()] == [("biz", 1), ("upper", 1)]
    catalog.remove_model("biz")
    catalog.remove_model("upper")
    assert catalog.models() == []


def test_a_class_tags_an_asset_or_a_column_through_a_term(catalog, biz):
    catalog.add_model(biz)
    load(catalog, table("t", {"name": "c", "tags": [f"{BIZ}Customer"]}), table("u"), table("v"))
    assert names(catalog.edit("u", tags=["biz:Member"])["tags"]) == ["biz.Member"]
    catalog.edit("v", tags=["biz:Customer"])
    assert catalog.get("biz.customer")["iri"] == f"{BIZ}Customer"
    by_class = "om:hasTag/owl:sameAs/rdfs:subClassOf* biz:Party"
    assert found(catalog, by_class) == ["c", "u", "v"]
    catalog.edit("v", remove_tags=["biz:Customer"])
    assert found(catalog, by_class) == ["c", "u"]
    assert "biz:Nothing" in refusals(catalog, table("w", tags=["biz:Nothing"]))[0]


def test_a_policy_on_a_superclass_sees_a_typed_asset(catalog, biz, tmp_path):
    catalog.add_model(biz)
    shapes = f"[] a sh:NodeShape ; sh:targetClass <{BIZ}Party> ; sh:property [ sh:path om:hasOwner ; sh:minCount 1 ] ."
    catalog.add_policy(policy_file(tmp_path, shapes))
    typed = table("t", rdfTriples=["<> a biz:Member", "<> biz:boss <https://biz.example/me>"])
    assert "om:hasOwner needs at least 1" in refusals(catalog, typed)[0]
    load(catalog, entity("team", "core"), typed | {"owners": ["core"]})


def test_no_axiom_lets_a_kept_triple_give_an_owner_or_a_type(catalog, biz):
    catalog.add_model(biz)
    lines = ["<> a biz:Crew", "<> biz:boss <https://biz.example/me>"]
    load(catalog, table("t", rdfTriples=lines))
    assert found(catalog, "a om:Team") == found(catalog, "om:hasOwner ?anyone") == []


def test_an_ontologys_prefixes_give_way_to_the_catalogs_and_a_models(catalog, biz):
    catalog.add_model(REPORTING / "reporting")
    catalog.add_model(biz, name="zoo")
    load(catalog, entity("report", "bi.vat", frequency="monthly"), table("t"))
    assert (found(catalog, "a shop:Report"), found(catalog, "a om:Table")) == (["vat"], ["t"])


@pytest.mark.parametrize(
    ("axiom", "says"),
    [
        ("meta:Table rdfs:subClassOf biz:Crew", "makes each om:Table a om:Team"),
        ("<urn:catagraph:Asset> rdfs:subClassOf biz:Party", "Asset> is defined already"),
    ],
)
def test_an_ontology_cannot_redefine_the_catalogs_types(catalog, biz, axiom, says):
    biz.write_text(f"{OWL} {axiom} .")
    with pytest.raises(RefusedError, match=says):
        catalog.add_model(biz)


def test_openmetadatas_own_ontology_is_a_model(shop):
    before = found(shop, "a om:Table"), shop.impact("fact_orders").as_json()
    shop.add_model(shared("standards/openmetadata/ontology/openmetadata.ttl"))
    assert (found(shop, "a om:Table"), shop.impact("fact_orders").as_json()) == before
    assert "fact_orders" in found(shop, "a om:DataAsset")
    assert shop.verify().problems == []


def test_an_empty_file_does_not_replace_an_ontology(catalog, tmp_path):
    (file := tmp_path / "business.ttl").write_text("\n")
    with pytest.raises(UnreadableError, match="the file is empty"):
        catalog.add_model(file)
