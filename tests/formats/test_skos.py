import io

import pytest

from kg import Catalog
from tests.builders import exported, load, names, refusals, table, triples

PREFIXES = (
    "@prefix skos: <http://www.w3.org/2004/02/skos/core#> . @prefix : <https://words.example/> .\n"
)
WORDS = """
:scheme a skos:ConceptScheme ; skos:prefLabel "Finance" ; skos:hasTopConcept :income .
:income a skos:Concept ; skos:prefLabel "Einkommen"@de, "Income"@en ; skos:narrower :revenue .
:revenue a skos:Concept ; skos:prefLabel "Revenue" ; skos:altLabel "Turnover" ;
    skos:definition "What customers paid." ; skos:related :refund ; skos:notation "R1" .
:refund a skos:Concept ; skos:prefLabel "Refund"@en ; skos:inScheme :scheme .
"""
REVENUE = "https://words.example/revenue"


@pytest.fixture
def words(tmp_path):
    def write(text=WORDS):
        (tmp_path / "words.ttl").write_text(PREFIXES + text)
        return tmp_path / "words.ttl"

    return write


def terms(catalog):
    return sorted(hit.full_name for hit in catalog.search("type:glossaryTerm").hits)


def test_a_vocabulary_becomes_a_glossary(catalog, words):
    assert load(catalog, words()).warnings == []
    assert catalog.sparql("SELECT ?n { ?t skos:notation ?n }").rows == [{"n": "R1"}]
    assert terms(catalog) == ["Finance.Income", "Finance.Income.Revenue", "Finance.Refund"]
    term = catalog.get("Revenue")
    assert (term["description"], term["synonyms"], names(term["relatedTerms"])) == (
        "What customers paid.",
        ["Turnover"],
        ["Refund"],
    )
    assert catalog.get("Income")["synonyms"] == ["Einkommen"]
    assert load(catalog, words()).unchanged == 4


def test_a_vocabularys_iris_stay_as_references_in_the_graph_and_in_exports(catalog, words):
    load(catalog, words(), table("t", tags=[REVENUE]))
    assert catalog.get(REVENUE)["iri"] == REVENUE
    assert catalog.sparql(
        f"SELECT ?n {{ ?t om:hasTag/owl:sameAs <{REVENUE}> ; rdfs:label ?n }}"
    ).rows == [{"n": "t"}]
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, "turtle")))
        assert (triples(other), other.get(REVENUE)["name"]) == (triples(catalog), "Revenue")


def test_a_concept_with_a_new_label_is_the_same_term(catalog, words):
    load(catalog, words(), table("t", tags=[REVENUE]))
    assert load(catalog, words(WORDS.replace('"Revenue"', '"Sales"'))).created == 0
    assert (catalog.get(REVENUE)["displayName"], names(catalog.get("t")["tags"])) == (
        "Sales",
        ["Finance.Income.Revenue"],
    )


def test_an_iri_belongs_to_one_term_until_that_is_erased(catalog, words):
    load(catalog, words())
    rival = {"entityType": "glossaryTerm", "fullyQualifiedName": "Other.Sales", "iri": REVENUE}
    assert (
        "this is the IRI of the glossaryTerm Finance.Income.Revenue" in refusals(catalog, rival)[0]
    )
    assert "not a valid iri" in refusals(catalog, rival | {"iri": "a> <b"})[0]
    catalog.delete(REVENUE, hard=True)
    load(catalog, rival)
    assert catalog.get(REVENUE)["name"] == "Sales"


@pytest.mark.parametrize(
    ("text", "expected", "said"),
    [
        (":a a skos:Concept .", ["words.a"], None),
        (
            ':a a skos:Concept ; skos:prefLabel "v1.0" . :b a skos:Concept ; skos:prefLabel "v1.0" .',
            ['words."v1.0 (b)"', 'words."v1.0"'],
            None,
        ),
        (
            ":a a skos:Concept ; skos:broader :b . :b a skos:Concept ; skos:broader :a .",
            ["words.b", "words.b.a"],
            None,
        ),
        (
            ":a a skos:Concept . :b a skos:Concept . :c a skos:Concept ; skos:broader :a, :b .",
            ["words.a", "words.a.c", "words.b"],
            None,
        ),
        (":a a skos:Concept ; skos:broader :elsewhere .", ["words.a"], None),
        (
            ":s a skos:ConceptScheme . :t a skos:ConceptScheme . :a a skos:Concept ; skos:topConceptOf :t . :b a skos:Concept .",
            ["t.a"],
            "Add skos:inScheme",
        ),
    ],
)
def test_untidy_vocabularies_give_the_expected_terms_and_warnings(
    catalog, words, text, expected, said
):
    report = catalog.ingest(words(text))
    assert terms(catalog) == expected
    assert [said in f.message for f in report.warnings + report.refused] == [True] * bool(said)


def test_a_later_file_adds_to_a_vocabulary_and_overwrites_no_namesake(catalog, words):
    load(catalog, words())
    more = """:again a skos:Concept ; skos:prefLabel "Refund" ; skos:inScheme :scheme .
        :fees a skos:Concept ; skos:prefLabel "Fees" ; skos:broader :revenue ."""
    report = load(catalog, words(more), source="other")
    assert (report.created, report.updated, report.warnings) == (2, 0, [])
    assert {"Finance.Refund (again)", "Finance.Income.Revenue.Fees"} < set(terms(catalog))
    assert catalog.get("https://words.example/refund")["name"] == "Refund"
