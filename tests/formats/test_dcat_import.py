"""Reading DCAT catalogs."""

import io
import json

import pytest
import rdflib

from kg import Catalog
from tests.builders import FIXTURES, counts, entity, exported, load, names, reached, shared

TOWN = FIXTURES / "dcat" / "town.ttl"
PREFIXES = TOWN.read_text().partition("\n\n")[0] + "\n"
PUBLISHED = ["govdata_reference.ttl", "govdata_reference.jsonld", "protezione_civile.rdf"]


def turtle(text):
    return io.BytesIO((PREFIXES + text).encode())


def contents(catalog):
    """The records, without what differs from one catalog to the next."""

    def plain(value):
        return {key: held for key, held in value.items() if key not in ("id", "updatedAt")}

    lines = exported(catalog, "jsonl").splitlines()
    return sorted(json.dumps(json.loads(line, object_hook=plain)) for line in lines)


def ingested(file):
    with Catalog.open(None) as catalog:
        load(catalog, file)
        return contents(catalog)


def test_a_dataset_becomes_a_container_that_its_iri_refers_to(catalog):
    load(catalog, TOWN)
    trees = catalog.get("https://town.example/trees")
    assert (trees["entityType"], trees["fullyQualifiedName"]) == ("container", "Town.Trees")
    assert trees["description"] == "Each tree in a street."
    assert trees["sourceUrl"] == "https://town.example/pages/trees"
    assert names(trees["owners"]) == ["Town council", "A. Ash"]
    assert catalog.get(trees["owners"][1])["email"] == "ash@town.example"
    assert set(names(trees["tags"])) == {
        "Keywords.grün",
        'Keywords."St. Mary"',
        "Subjects.Nature",
        "Themes.ENVI",
    }
    assert len(trees["distributions"][0].pop("rdfTriples")) == 5
    assert trees["distributions"] == [
        {
            "title": "As CSV",
            "accessUrl": "https://town.example/files",
            "downloadUrl": "https://town.example/files/trees.csv",
            "format": "CSV",
            "mediaType": "https://www.iana.org/assignments/media-types/text/csv",
            "byteSize": 2048,
            "license": "https://town.example/terms",
        }
    ]
    assert catalog.get("https://town.example/trees-2019")["name"] == "Trees (trees-2019)"
    assert catalog.get("https://town.example/catalog")["entityType"] == "storageService"
    assert catalog.get("https://town.example/api")["endpointURL"] == "https://town.example/maps"
    assert catalog.get("https://themes.example/ENVI")["placeholder"]


def test_lineage_is_read_and_an_unknown_upstream_is_a_placeholder(catalog):
    load(catalog, TOWN)
    assert reached(catalog.lineage("Canopy")) == {"Town.Trees": 1, "Town.photographs": 1}
    assert catalog.get("https://sky.example/photographs")["placeholder"]
    load(catalog, turtle('<https://sky.example/photographs> a dcat:Dataset ; dct:title "Sky" .'))
    filled = catalog.get("Town.photographs")
    assert (filled["displayName"], "placeholder" in filled) == ("Sky", False)


def test_what_is_not_stored_is_counted(catalog):
    assert load(catalog, TOWN).warnings == []
    report = load(catalog, turtle(':d a dcat:Dataset . :stray dct:title "S", "T" .'))
    assert [each.message.partition(": ")[0] for each in report.warnings] == [
        "dct:title was left out 2 times"
    ]


def test_a_dataset_keeps_its_name_when_its_title_changes(catalog):
    load(catalog, TOWN)
    load(catalog, io.BytesIO(TOWN.read_bytes().replace(b'"Canopy"', b'"Shade"')))
    assert catalog.get("Town.Canopy")["displayName"] == "Shade"


@pytest.mark.parametrize("syntax", ["xml", "json-ld", "nt"])
def test_every_syntax_is_detected_and_gives_the_same(syntax):
    text = rdflib.Graph().parse(TOWN).serialize(format=syntax)
    assert ingested(io.BytesIO(text.encode())) == ingested(TOWN)


@pytest.mark.parametrize("name", [None, *PUBLISHED])
def test_a_second_import_changes_nothing(catalog, name):
    file = shared(f"dcat/catalogs/{name}") if name else TOWN
    created = load(catalog, file, source="portal", sync=True).created
    before = exported(catalog, "jsonl")
    assert created >= 3
    assert counts(load(catalog, file, source="portal", sync=True)) == (0, 0, created, 0)
    assert exported(catalog, "jsonl") == before
    assert b"file:" not in before


def test_the_published_serializations_give_the_same_entities():
    first, second = (ingested(shared(f"dcat/catalogs/{name}")) for name in PUBLISHED[:2])
    assert first == second
    assert sum('"distributions"' in record for record in first) == 2


def test_relative_iris_are_read_as_the_words_that_were_meant(catalog):
    text = """:d a dcat:Dataset ; dct:title "D" ;
        dcat:contactPoint [ vcard:fn "Desk" ; vcard:hasEmail <desk@town.example> ] ;
        dcat:distribution [ dcat:downloadURL "https://town.example/d.csv" ; dct:format <CSV> ],
            [ dcat:accessURL <here.csv> ] ."""
    report = load(catalog, turtle(text))
    [only] = catalog.get("https://town.example/d")["distributions"]
    assert (only["accessUrl"], only["format"]) == ("https://town.example/d.csv", "CSV")
    assert catalog.get("team:Desk")["email"] == "desk@town.example"
    assert report.warnings == []
    assert catalog.sparql('ASK { ?d dcat:distribution/dcat:accessURL "here.csv" }').results[
        "boolean"
    ]


def test_contacts_of_one_name_are_told_apart_by_their_addresses(catalog):
    dataset = ':{0} a dcat:Dataset ; dcat:contactPoint [ vcard:fn "Desk" ; vcard:hasEmail "{0}@x.example" ] .'
    load(catalog, turtle(dataset.format("a") + dataset.format("b")))
    assert names(catalog.get("https://town.example/b")["owners"]) == ["Desk (b@x.example)"]


@pytest.mark.parametrize(
    "text",
    [
        '[] a dcat:Dataset ; dct:title "Same" ; dct:description "1" . [] a dcat:Dataset ; dct:title "Same" ; dct:description "2" . [] a dcat:Dataset .',
        f':d a dcat:Dataset ; dct:title "\\"a\\".b\\n\\u0007{"x" * 2000}" ; dcat:keyword "", " ", "a\\tb", "\\"" .',
        ':d a dcat:Dataset ; dct:publisher "Someone", [], :nameless ; dcat:theme "Words", [], :d, [ skos:prefLabel "Loose" ] .',
        ':d a dcat:Dataset, dcat:DataService ; prov:wasDerivedFrom :d, "text", [], :c . :c a dcat:Catalog .',
        ':a a dcat:Catalog ; dct:title "C" ; dcat:dataset :d . :b a dcat:Catalog ; dct:title "C" ; dcat:dataset :d . :d a dcat:Dataset . :e a dcat:DatasetSeries .',
        ':d a dcat:Dataset ; dcat:distribution "text", :f, [ dcat:accessURL :g ; dcat:byteSize "1.5 MB", -1 ] .',
        ':d a dcat:Dataset ; dcat:theme _:t, :s . _:t a skos:Concept ; skos:prefLabel "T" ; skos:inScheme :s . :s a skos:ConceptScheme .',
        "<urn:uuid:0b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11> a dcat:Dataset ; dct:source <urn:uuid:1b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11> .",
    ],
)
def test_an_untidy_catalog_is_accepted_and_reimports_converge(catalog, text):
    assert load(catalog, turtle(text)).created
    before = exported(catalog, "jsonl")
    load(catalog, turtle(text))
    assert exported(catalog, "jsonl") == before


def test_a_publisher_that_the_catalog_has_keeps_its_details(catalog):
    load(catalog, entity("user", '"A. Ash"', email="own@town.example"), TOWN)
    assert catalog.get('user:"A. Ash"')["email"] == "own@town.example"


def test_a_file_may_hold_records_beside_a_catalog(catalog):
    text = """@prefix om: <https://open-metadata.org/ontology/> .
    :t a om:Table, dcat:Dataset ; om:fullyQualifiedName "a.b.c.t" .
    :d a dcat:Dataset ; dct:title "D" ; dcat:keyword "k" ."""
    assert load(catalog, turtle(text)).warnings == []
    assert [catalog.get(name)["entityType"] for name in ("t", "D")] == ["table", "container"]


def test_a_dataset_of_another_source_keeps_its_columns_and_goes_with_that_source(catalog):
    own = entity("container", "Town.Trees", dataModel={"columns": [{"name": "height"}]})
    load(catalog, own | {"iri": "https://town.example/trees"}, source="team", sync=True)
    load(catalog, TOWN)
    trees = catalog.get("Town.Trees")
    assert (names(trees["dataModel"]["columns"]), "description" in trees) == (["height"], True)
    load(catalog, entity("container", "Town.Other"), source="team", sync=True)
    load(catalog, TOWN)
    assert catalog.get("Town.Trees", deleted=True)["deleted"]
