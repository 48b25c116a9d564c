import pytest

from kg import Catalog, LimitError, QueryLimits, UsageError
from tests.builders import load, table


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
        ("PREFIX xERVICE: <urn:a> PREFIX : <urn:b> ASK { SERVICE:x {} }", "SERVICE is refused"),
        ("SELECT * FROM <urn:none> { ?s ?p ?o }", "FROM is refused"),
        ("PREFIX : <urn:none> SELECT*from named:x{}", "FROM is refused"),
        ("DESCRIBE om:Table From om:Table", "FROM is refused"),
        ("SELECT ?from { ?from ?p }", "not valid SPARQL at line 1, column 25"),
        ("PREFIX a: <urn:a> LOAD <urn:nowhere>", "LOAD is refused"),
        ('ASK { ?s ?p "service x:" . ?s no:prefix 1 }', "not valid SPARQL"),
        ("SELECT ?service { ?service ?p }", "not valid SPARQL"),
        ("SELECT * " + "{" * 99_000, "nested too deeply"),
        ("SELECT * { ?s " + "(" * 99_000, "nested too deeply"),
        ("SELECT * { FILTER" + "(" * 99_000, "nested too deeply"),
        ("SELECT * { FILTER(" + "!" * 99_000, "nested too deeply"),
        ("SELECT * {} #" + "." * 100_000, "longer than"),
    ],
    ids=lambda value: value[:40],
)
def test_a_query_that_cannot_run_is_a_clear_error(catalog, query, says):
    with pytest.raises(UsageError, match=says):
        catalog.sparql(query)


def test_from_in_a_name_or_a_string_is_only_a_word(catalog):
    query = r"""PREFIX from: <urn:from> # FROM <urn:a>
        SELECT ?from ?FROM { BIND ("\from" AS ?from) BIND (from:from AS ?FROM) }"""
    assert catalog.sparql(query).rows == [{"from": "\from", "FROM": "urn:fromfrom"}]


def test_keywords_in_names_and_strings_are_only_words(shop):
    query = """SELECT ?service { ?service a om:DatabaseService . # SERVICE
        ?delete om:belongsToService ?service FILTER (?service != <urn:service> && "SERVICE" != 'load') }"""
    assert len(shop.sparql(query).rows) == 1


def test_names_that_differ_only_in_the_case_of_service_stay_apart(catalog):
    assert catalog.sparql("SELECT * { BIND (1 AS ?service) BIND (2 AS ?Service) }").rows == [
        {"service": "1", "Service": "2"}
    ]


EVERY_FOUR = "{ ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


@pytest.mark.parametrize(
    ("query", "limits", "says"),
    [
        (f"SELECT (COUNT(*) AS ?n) {EVERY_FOUR}", QueryLimits(seconds=0.5), "limit of 0.5 seconds"),
        (f"SELECT * {EVERY_FOUR} ORDER BY ?c", QueryLimits(mebibytes=100), "100 MiB of memory"),
        (f"SELECT * {EVERY_FOUR}", QueryLimits(mebibytes=100), "100 MiB of results"),
        ("SELECT * { VALUES ?n { 1 2 3 } }", QueryLimits(rows=2), "limit of 2 rows"),
        ("CONSTRUCT WHERE { ?s ?p ?o }", QueryLimits(rows=2), "limit of 2 rows"),
    ],
    ids=["time", "memory", "size", "rows", "triples"],
)
def test_a_query_is_stopped_at_its_limit_and_the_next_one_runs(catalog, query, limits, says):
    with pytest.raises(LimitError, match=says):
        catalog.sparql(query, limits=limits)
    assert (
        len(catalog.sparql("SELECT * { VALUES ?n { 1 2 } }", limits=QueryLimits(rows=2)).rows) == 2
    )


def test_a_query_sees_each_write_and_leaves_no_copy_behind(tmp_path):
    for name in "ab":
        with Catalog.open(tmp_path) as catalog:
            query = f'ASK {{ ?t rdfs:label "{name}" }}'
            assert not catalog.sparql(query).results["boolean"]
            load(catalog, table(name))
            assert catalog.sparql(query).results["boolean"]
            assert len(list((tmp_path / "scratch").iterdir())) == 1
    assert not (tmp_path / "scratch").exists()


def test_there_is_one_graph(catalog):
    assert catalog.sparql("SELECT * { GRAPH ?g { ?s ?p ?o } }").rows == []


@pytest.mark.parametrize(
    ("query", "told"),
    [
        ("SELECT ?x {\n ?x a om:Table\n ?y\n}\n\n\n", 'line 3, column 2. "?y" is not expected'),
        ("SELECT * {\n ?x ?y ?z .\n FILTR\n(\n?x) }", 'line 3, column 2. "FILTR" is not'),
        ("SELEC\n?x {}", 'line 1, column 1. "SELEC" is not'),
        ('ASK { ?x ?y "😀é" x }', 'line 1, column 18. "x" is not'),
        ("ASK {\r\n ?x a no:Table\r\n}", 'line 2, column 7. The prefix "no:" is not known'),
        ('ASK {\n?x ?y "open .\n ?a ?b ?c }', "line 2, column 7. This text is not closed"),
        ("ASK { ?x a <Table> }", "line 1, column 12. This is no whole IRI"),
        ("ASK {\n ?x a om:Table\n\n", "line 2, column 15. It ends too early"),
        ("ASK { ?service ?p }\n# a b c", 'line 1, column 19. "}" is not'),
        ("SELECT * { ?a ?b ?c } GROUP BY ?a", "SELECT * is not authorized with GROUP BY"),
    ],
)
def test_fault_is_reported_at_its_own_line_and_column(catalog, query, told):
    with pytest.raises(UsageError) as raised:
        catalog.sparql(query)
    assert told in str(raised.value)
