import pytest

from kg import UsageError


def test_the_vocabulary_answers_lineage_with_predeclared_prefixes(shop):
    result = shop.sparql(
        """SELECT ?name WHERE {
          ?source om:fullyQualifiedName "warehouse.shop.marts.daily_revenue" ; a om:Table, dcat:Dataset .
          ?asset prov:wasDerivedFrom+ ?source ; om:fullyQualifiedName ?name .
        }"""
    )
    assert result.results["results"]["bindings"] == [
        {"name": {"type": "literal", "value": "bi.sales"}}
    ]


def test_the_ontology_is_in_the_graph(catalog):
    assert catalog.sparql("SELECT ?label { om:Table rdfs:label ?label }").rows == [
        {"label": "table"}
    ]


def test_construct_gives_turtle(shop):
    assert "om:Dashboard" in shop.sparql("CONSTRUCT WHERE { ?d a om:Dashboard }").turtle


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("SELECT * { ?s ?p }", "not valid SPARQL"),
        ("DELETE WHERE { ?s ?p ?o }", "only reads"),
        ("SELECT * { service <urn:nowhere> { ?s ?p ?o } }", "SERVICE is refused"),
        ("SELECT * { ?s ?p 1SERVICE<urn:nowhere>{} }", "SERVICE is refused"),
        ("PREFIX : <urn:nowhere> SELECT * { SERVICE:x {} }", "SERVICE is refused"),
        ("SELECT * { FILTER(1<2)SERVICE?x#>\n{} }", "SERVICE is refused"),
        ("SELECT * { \\u0053ERVICE <urn:nowhere> {} }", "not valid SPARQL"),
        ("SELECT ?service { ?service ?p }", "not valid SPARQL"),
        ("SELECT * " + "{" * 99_000, "not valid SPARQL"),
        ("SELECT * { ?s " + "(" * 99_000, "not valid SPARQL"),
        ("SELECT * { FILTER" + "(" * 99_000, "not valid SPARQL"),
        ("SELECT * { FILTER(" + "!" * 99_000, "not valid SPARQL"),
        ("SELECT * {} #" + "." * 100_000, "longer than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_query_that_cannot_run_is_a_clear_error(catalog, query, says):
    with pytest.raises(UsageError, match=says):
        catalog.sparql(query)


def test_keywords_in_names_and_strings_are_only_words(shop):
    query = """SELECT ?service { ?service a om:DatabaseService . # SERVICE
        ?delete om:belongsToService ?service FILTER (?service != <urn:service> && "SERVICE" != 'load') }"""
    assert len(shop.sparql(query).rows) == 1
