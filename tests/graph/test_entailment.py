"""Queries and policies find what the ontology entails, in the words of the standards."""

import re
import shutil
import time
from types import SimpleNamespace
from unittest.mock import Mock

import pyshacl
import pytest
import rdflib
from pyoxigraph import RdfFormat, parse
from rdflib.namespace import SH

from kg import Catalog, LimitError, RefusedError, UsageError
from kg.graph.rewriting import rewrite
from kg.graph.scans import FilteredScan
from kg.model.model import BUILT_IN
from kg.model.terms import PREFIXES, iri
from tests.builders import (
    EVERYTHING,
    ROOT,
    edge,
    entity,
    exported,
    load,
    policy_file,
    shared,
    table,
)
from tests.entailed import entailed


@pytest.fixture(scope="module")
def everything():
    with Catalog.open(None) as catalog:
        load(catalog, EVERYTHING)
        yield catalog, entailed(catalog)


def assert_same_rows(everything, query):
    catalog, store = everything
    solutions = store.query(query, prefixes=PREFIXES)
    names = [each.value for each in solutions.variables]
    wanted = [[(n, row[n].value) for n in sorted(names) if row[n] is not None] for row in solutions]
    assert wanted, query
    assert sorted(sorted(row.items()) for row in catalog.sparql(query).rows) == sorted(wanted), (
        query
    )


def test_every_term_answers_as_if_all_that_is_entailed_were_stored(everything):
    for name in sorted({str(quad.subject) for quad in BUILT_IN.ontology}):
        if BUILT_IN.entailment.is_entailed(name):
            assert_same_rows(everything, f"SELECT * {{ ?s {name} ?o }}")
        elif len(BUILT_IN.entailment.subclasses(name)) > 1:
            assert_same_rows(everything, f"SELECT * {{ ?s a {name} }}")


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * { ?s a ?class }",
        "SELECT * { ?s rdf:type om:Table, cg:Entity ; dct:isPartOf ?in, ?too ;; . }",
        "SELECT * { cg:Entity ^a ?s }",
        "SELECT * { ?s dct:isPartOf+/a om:Service }",
        "SELECT * { ?s ^(dct:hasPart|om:owns)/(dct:title) ?o }",
        "SELECT * { ?s a om:Table;dct:isPartOf? ?o.?o dct:identifier?id}",
        "SELECT * { [ a prov:Entity ; prov:wasGeneratedBy [ prov:used ?in ] ] om:title ?t }",
        "SELECT * { [] dcat:theme [] , ?t . OPTIONAL { ?t skos:narrower ?n } ?t a om:Entity }",
        "SELECT * { ?s om:concurrency ?n FILTER(1<?n||1<2&&?n>-1) ?s dct:isPartOf ?o }",
        "SELECT * { ?s a om:Table FILTER(1<2&&EXISTS{?s om:description[]}&&2>1) }",
        "SELECT * { ?s a cg:Asset FILTER NOT EXISTS { ?s prov:wasAttributedTo [] } }",
        "SELECT * { ?s a cg:Asset FILTER isIRI(?s) MINUS { ?s dcat:keyword ?k } }",
        "SELECT * { ?s a om:Table BIND (EXISTS { ?s a om:Entity } AS ?is) ?s om:version ?v }",
        "SELECT * { VALUES (?a ?b) { (om:Table dct:isPartOf) } ?s a ?a ; dct:hasPart ?c }",
        "SELECT * { VALUES ?a { om:Table dct:isPartOf } } VALUES (?b ?c) { (om:owns om:owns) }",
        "SELECT * { { SELECT ?s (COUNT(*) AS ?n) { ?s dct:hasPart [] } GROUP BY ?s } ?s om:title ?t }",
        "SELECT ?s (EXISTS { ?s om:owns [] } AS ?owns) { { ?s a foaf:Agent } UNION { ?s a om:Task } }",
        "SELECT * { dct:isPartOf rdfs:label ?l . ?p rdfs:subPropertyOf dct:isPartOf, dct:isPartOf }",
        "SELECT * { ?s om:title ?t # } a '\n BIND ('''' a } \"''' AS ?x) ?s a om:Entity }",
        'SELECT * { ?s om:title ?t FILTER (?t != "a \\" {"@select) ?s dct:isPartOf ?o }',
        "PREFIX : <http://purl.org/dc/terms/> PREFIX dct: <urn:x> select*{?s :isPartOf ?o}",
        "BASE <http://www.w3.org/ns/> PREFIX p: <prov#> SELECT * { ?s p:used ?o ; a <prov#Activity> }",
        "SELECT * { ?s cg:position 0. ?s a om:Entity }",
        "SELECT * { ?t a om:Table ; ?p ?o }",
        "SELECT * { ?s ?p ?o FILTER (?p = dct:isPartOf) }",
        "SELECT * { ?s ?p ?o } VALUES ?p { om:owns rdfs:label }",
        "SELECT * { VALUES (?p ?n) { (om:owns 1) (rdfs:label 2) } ?s ?p ?o . ?o a om:Table }",
        "SELECT * { VALUES ?p { om:owns UNDEF } ?s a om:Team ; $p ?o }",
        "SELECT * { ?t a om:Team { ?t ?p ?o } UNION { ?o ?p ?t } }",
        "SELECT * { ?t a om:Team . ?p rdfs:subPropertyOf om:hasOwners OPTIONAL { ?s ?p ?t } }",
        "SELECT * { ?t a om:Team OPTIONAL { ?t a ?p } OPTIONAL { ?t ?p ?o } }",
        "SELECT * { ?t a om:Table VALUES ?p { om:owns dct:isPartOf } FILTER NOT EXISTS { ?t ?p [] } }",
        "SELECT * { [ a om:Table ; ?p [ a om:DatabaseSchema ; ?q [], ?o ] ] dct:isPartOf+ ?in }",
        "SELECT DISTINCT * { [] a om:Table ; ?p [] ; . }",
        "SELECT ?p { _:t a om:Table . ?s ?p _:t . _:t rdfs:label ?name }",
        "SELECT * { ?s ?p '1'^^xsd:integer, +1 # ;\n ; a om:Entity }",
        "SELECT * { ?s ?p prov:Entity OPTIONAL { ?s ?q ?q } }",
    ],
)
def test_a_property_is_rewritten_wherever_it_stands_and_nowhere_else(everything, query):
    assert_same_rows(everything, query)


@pytest.mark.parametrize(
    ("constraints", "narrows"),
    [
        ('FILTER CONTAINS(STR(?o), "order")', ["o"]),
        ('FILTER regex(STR($o), "#.{2,3}$") .', ["o"]),
        ("FILTER (isNumeric(?o) && ?o<2&&?o>=0 # ) &&\n)", ["o"]),
        ('FILTER (isLiteral(?o) && (CONTAINS(STR(?o), "\\n") || ?o = true))', ["o"]),
        ("FILTER (?o = prov:Entity || ?o = om:Table && ?p = rdf:type)", ["o"]),
        ('FILTER (CONTAINS(STR(?s), "#id") || (CONTAINS(STR(?o), "id")) || ?p = om:owns)', ["sop"]),
        ("FILTER (?p != rdf:type) FILTER (?o IN (own:Entity, om:Table))", ["o", "p"]),
        ('FILTER (?s != ?o && CONTAINS(STR(?s), "#id"))', ["s"]),
        ("FILTER (?p IN (rdf:type, om:owns, rdfs:label) && !BOUND(?other))", ["p"]),
        ("FILTER (?p = rdfs:label)", ["p"]),
        ("FILTER (isIRI(?o) || isLiteral(?o))", ["o"]),
        ("FILTER (?o = om:Table && (RAND() < 2 || ?s = 1))", ["o"]),
        ("FILTER (?o = om:Table || !BOUND(?other))", []),
        ("FILTER (?o = om:Table || 1 < 2 || ?s = 1)", []),
        ("FILTER ((?o = om:Table && ?p = rdf:type) = false)", []),
        ("FILTER (!(?o = om:Table && ?p = rdf:type))", []),
        ("BIND (1 AS ?one) FILTER (?o = ?one)", []),
        ("FILTER (?o = om:Team && EXISTS { ?s om:owns [] })", []),
    ],
)
def test_a_filter_over_all_triples_tests_each_term_once(everything, constraints, narrows):
    query = f"PREFIX own: <{PREFIXES['prov']}> SELECT * {{ ?s ?p ?o {constraints} }}"
    assert_same_rows(everything, query)
    scan = rewrite(query, PREFIXES, BUILT_IN.entailment).scan
    assert ["".join(each).replace("?", "") for each in (scan.choices if scan else [])] == narrows


@pytest.mark.parametrize(
    ("query", "tests_terms"),
    [
        ("SELECT * { ?s ?p ?o FILTER (?p != rdf:type) } LIMIT 5", False),
        ("ASK { ?s ?p ?o FILTER (isLiteral(?o) || ?p = rdf:type) }", False),
        ('SELECT * { ?s ?p ?o FILTER (?o = "orders") } LIMIT 1', True),
        ("SELECT * { ?s ?p ?o FILTER (?p != rdf:type) } ORDER BY ?s LIMIT 5", True),
        ("SELECT (COUNT(*) AS ?n) { ?s ?p ?o FILTER (?p != rdf:type) } LIMIT 5", True),
    ],
)
def test_a_query_that_ends_soon_does_not_test_every_term_first(
    everything, monkeypatch, query, tests_terms
):
    narrowed = Mock(return_value=None)
    monkeypatch.setattr(FilteredScan, "narrowed", narrowed)
    everything[0].sparql(query)
    assert narrowed.called == tests_terms


def test_terms_that_are_too_long_to_list_are_still_found(everything, monkeypatch):
    monkeypatch.setattr("kg.graph.sandbox._MOST_TERM_BYTES", 50)
    assert_same_rows(everything, 'SELECT * { ?s ?p ?o FILTER CONTAINS(STR(?o), "order") }')


def test_the_time_spent_on_testing_terms_counts_against_the_limit(everything, monkeypatch):
    def narrowed(*_):
        clock = time.monotonic
        later = SimpleNamespace(monotonic=lambda: clock() + 10**6)
        monkeypatch.setattr("kg.graph.sandbox.time", later)

    monkeypatch.setattr(FilteredScan, "narrowed", narrowed)
    with pytest.raises(LimitError, match=r"limit of \d+ seconds"):
        everything[0].sparql('SELECT * { ?s ?p ?o FILTER (?o = "orders") }')


def test_a_text_that_a_filter_lets_through_stays_text(catalog):
    text = 'odd \\u0041 "} SERVICE <urn:x> {\t\r\n\u2028\x01 😀 '
    load(catalog, table("orders", description=text))
    rows = catalog.sparql('SELECT ?o { ?s ?p ?o FILTER STRSTARTS(?o, "odd ") }').rows
    assert rows == [{"o": text}] * 2  # As dct:description, and as om:description.


def test_a_filter_over_all_triples_may_pass_nothing_or_be_wrong(everything):
    catalog, _ = everything
    for name in "spo":
        count = f"SELECT (COUNT(*) AS ?n) {{ FILTER (?{name} = <urn:none>) ?s ?p ?o }}"
        assert catalog.sparql(count).rows == [{"n": "0"}]
    with pytest.raises(UsageError, match="line 1, column 29"):
        catalog.sparql("ASK { ?s ?p ?o FILTER (?o = ) }")


@pytest.mark.parametrize("template", ["", "{ ?s a prov:Entity ; dct:isPartOf ?o }"])
def test_construct_gives_entailed_triples(everything, template):
    catalog, store = everything
    query = f"CONSTRUCT {template} where {{ ?s a prov:Entity ; dct:isPartOf ?o }} LIMIT 999"
    found = {quad.triple for quad in parse(catalog.sparql(query).turtle, RdfFormat.TURTLE)}
    assert found == set(store.query(query, prefixes=PREFIXES)) != set()


def test_describe_gives_entailed_triples_once(everything):
    catalog, store = everything
    query = "DESCRIBE ?t om:Table { ?t a om:Table }"
    found = [quad.triple for quad in parse(catalog.sparql(query).turtle, RdfFormat.TURTLE)]
    wanted = set(store.query(query, prefixes=PREFIXES))
    assert (set(found), len(found)) == (wanted, len(wanted))
    assert f"{PREFIXES['dct']}isPartOf" in {each.predicate.value for each in found}


@pytest.mark.parametrize("pattern", ["?s ?p " + "?o, " * 9000 + "?o", "[ ?p " * 2000 + "]" * 2000])
def test_a_query_with_too_many_variable_properties_is_refused(catalog, pattern):
    with pytest.raises(LimitError, match=r"Split it|Flatten it"):
        catalog.sparql(f"ASK {{ {pattern} }}")


def test_a_variable_property_gets_no_path_that_cannot_match():
    entailment = BUILT_IN.entailment
    paths = entailment.paths_over({iri("om:hasTag"), iri("skos:broader")})
    wanted = "rdf:type dct:subject om:appliedTo skos:narrower dcat:theme om:theme"
    assert paths.keys() == set(map(iri, wanted.split()))


def test_the_whole_graph_and_a_negated_property_are_only_the_stored_triples(everything):
    catalog, _ = everything
    listed = {row["p"] for row in catalog.sparql("SELECT DISTINCT ?p { ?s ?p ?o . }").rows}
    assert f"{PREFIXES['dct']}title" in listed and f"{PREFIXES['dct']}isPartOf" not in listed
    others = "SELECT ?o {{ om:Table {} ?o }} ORDER BY ?o"
    assert catalog.sparql(others.format("!(a|dct:isPartOf)")).rows == (
        catalog.sparql(others.format("!a")).rows
    )


def test_a_syntax_error_is_reported_at_its_place_in_the_query_as_written(catalog):
    with pytest.raises(UsageError, match="line 1, column 42"):
        catalog.sparql("SELECT * { ?s dct:isPartOf ?o ; a ?class ?x }")


def answers(catalog, pattern):
    return sorted(row["x"] for row in catalog.sparql(f"SELECT ?x {{ {pattern} }}").rows)


def test_the_standards_words_answer(catalog):
    load(
        catalog,
        entity("team", "pay", displayName="Payments", email="pay@example.com"),
        entity("glossaryTerm", "Finance.Revenue", description="Money."),
        entity("glossaryTerm", "Finance.Revenue.Net"),
        table("raw", "a"),
        table(
            "sums", "a", displayName="Sums", owners=["pay"], tags=["Tier.Tier1", "Finance.Revenue"]
        ),
        edge("raw", "sums"),
    )
    email = "<http://www.w3.org/2006/vcard/ns#hasEmail>"
    for path, wanted in {
        "dct:isPartOf/dct:title": ["public"],
        "dct:hasPart/dct:title": ["a"],
        "dcat:keyword": ["Tier.Tier1"],
        "dcat:theme/skos:prefLabel": ["Revenue", "Tier1"],
        "dcat:theme/skos:narrower/skos:prefLabel": ["Net"],
        "dcat:theme/skos:narrower/skos:topConceptOf": [],
        "dcat:theme/^skos:hasTopConcept/skos:prefLabel": ["Finance", "Tier"],
        f"dcat:contactPoint/{email}": ["mailto:pay@example.com"],
        "prov:wasAttributedTo/foaf:name": ["Payments"],
        "prov:wasGeneratedBy/prov:used/dct:title": ["raw"],
        "om:upstream/om:downstream/dct:title": ["Sums"],
    }.items():
        assert answers(catalog, f'[] a prov:Entity ; dct:title "Sums" ; {path} ?x') == wanted, path
    assert answers(catalog, '[] skos:prefLabel "Revenue" ; skos:definition ?x') == ["Money."]
    catalog.rename("raw", "rough")
    assert answers(catalog, "[] a dcat:Dataset ; dct:title ?x") == ["Sums", "rough"]
    assert catalog.verify().problems == []


def test_the_axioms_of_a_users_model_hold(catalog, tmp_path):
    folder = shutil.copytree(ROOT / "examples/reporting/reporting", tmp_path / "reporting")
    (folder / "ontology/more.ttl").write_text(
        "".join(f"@prefix {name}: <{iri}> .\n" for name, iri in PREFIXES.items())
        + """@prefix ex: <https://example.org/> .
        dct:identifier a owl:DatatypeProperty .
        ex:Sheet a owl:Class ; owl:equivalentClass om:Table ; rdfs:subClassOf ex:Record .
        ex:minds a owl:ObjectProperty ; owl:inverseOf om:hasOwner ; rdfs:subPropertyOf ex:knows .
        ex:knows a owl:SymmetricProperty ; owl:equivalentProperty ex:meets ."""
    )
    load(catalog, entity("team", "pay"), table("orders", owners=["pay"]))
    catalog.add_model(folder)
    assert answers(catalog, "[] a ex:Record ; rdfs:label ?x") == ["orders"]
    assert answers(catalog, "[] ex:minds/rdfs:label ?x") == ["orders"]
    assert answers(catalog, "[] ex:meets/rdfs:label ?x") == ["orders", "pay"]
    shape = """:s sh:targetClass <https://example.org/Record> ;
        sh:property [ sh:path <https://example.org/meets> ; sh:minCount 1 ] ."""
    catalog.add_policy(policy_file(tmp_path, shape, "met"))
    assert catalog.ingest(table("alone")).refused
    load(catalog, table("known", owners=["pay"]))


LACKING = "SELECT $this { FILTER NOT EXISTS { $this <http://www.w3.org/ns/dcat#contactPoint> [] } }"


@pytest.mark.parametrize(
    "constraint",
    [
        "sh:property [ sh:path dcat:contactPoint ; sh:minCount 1 ; sh:class prov:Agent ]",
        f'sh:sparql [ sh:select "{LACKING}" ]',
        f'sh:node [ sh:sparql [ sh:select "{LACKING}" ] ]',
        'sh:sparql [ sh:select "SELECT $this { VALUES ?p { dcat:contactPoint } FILTER NOT EXISTS { $this ?p [] } }" ]',
    ],
    ids=["core", "query", "nested query", "variable property"],
)
def test_each_kind_of_policy_sees_what_is_entailed(catalog, tmp_path, constraint):
    load(catalog, entity("team", "pay"), table("old"))
    shape = f"""@prefix dcat: <{PREFIXES["dcat"]}> . :s sh:targetClass dcat:Resource ; {constraint} ;
        sh:property [ sh:path dct:title ; sh:minCount 1 ; sh:maxCount 1 ] ."""
    catalog.add_policy(policy_file(tmp_path, shape, "contact"))
    load(catalog, table("owned", owners=["pay"]))
    assert catalog.ingest(table("alone")).refused
    with pytest.raises(RefusedError):
        catalog.delete("team:pay")
    assert [each.entity for each in catalog.policy_report().violations] == ["wh.db.public.old"]


@pytest.mark.parametrize("in_memory", [True, False])
def test_a_query_can_ask_which_sources_say_that_a_thing_exists(tmp_path, in_memory):
    with Catalog.open(None if in_memory else tmp_path / "data") as catalog:
        of_orders = '[] rdfs:label "orders" ; cg:statedBy ?x'
        load(catalog, table("orders", "id"), table("other"), source="crawl")
        load(catalog, edge("orders", "other"), source="jobs")
        catalog.edit("orders", description="People only annotate.")
        assert answers(catalog, of_orders) == ["crawl"]
        assert answers(catalog, "[] a om:LineageDetails ; cg:statedBy ?x") == ["jobs"]
        load(catalog, table("orders", "id"), source='a "b"')  # This makes no new version.
        assert answers(catalog, of_orders) == ['a "b"', "crawl"]
        catalog.remove_source('a "b"')
        assert answers(catalog, of_orders) == ["crawl"]
        catalog.delete("orders")
        assert answers(catalog, "?x cg:statedBy [] FILTER NOT EXISTS { ?x a [] }") == []
        with pytest.raises(UsageError, match="as of a time"):
            catalog.sparql(f"ASK {{ {of_orders} }}", as_of="0s")
        assert catalog.verify().problems == []


def test_shapes_that_ask_for_sources_are_refused(catalog, tmp_path):
    shape = ":s sh:targetClass om:Table ; sh:property [ sh:path cg:statedBy ; sh:maxCount 1 ] ."
    path = policy_file(tmp_path, shape, "sources")
    for attempt in (catalog.add_policy, lambda path: catalog.validate(table("t"), shapes=path)):
        with pytest.raises(UsageError, match="no shape sees it"):
            attempt(path)


def test_shapes_given_to_validate_see_the_standard_words_that_they_name(catalog, tmp_path):
    load(catalog, entity("team", "pay"))
    shape = f"""@prefix dcat: <{PREFIXES["dcat"]}> . :s sh:targetClass dcat:Resource ; sh:property
        [ sh:path dct:title ; sh:minCount 1 ; sh:maxCount 1 ],
        [ sh:path ( dct:hasPart dct:title ) ; sh:hasValue "id" ],
        [ sh:path dcat:keyword ; sh:maxCount 0 ],
        [ sh:path dcat:contactPoint ; sh:minCount 1 ; sh:class prov:Agent ] ."""
    path = policy_file(tmp_path, shape, "words")
    assert catalog.validate(table("good", "id", owners=["pay"]), shapes=path).violations == []
    report = catalog.validate(table("bad", "id", tags=["Tier.Tier1"]), shapes=path)
    contact, keyword = sorted(each.message for each in report.violations)
    assert "contactPoint" in contact and "keyword" in keyword, (contact, keyword)


def test_the_manual_names_each_departure_from_openmetadatas_ontology_and_shapes(everything):
    folder = shared("standards/openmetadata")
    page = (ROOT / "docs/vocabulary.md").read_text()
    tables = page.partition("are not in that ontology")[2].split("An RDF export passes")
    first_cells = ("".join(re.findall(r"(?m)^\|[^|]*", each)) for each in tables)
    named = [set(re.findall(r"`om:(\w+)`", each)) for each in first_cells]
    theirs = rdflib.Graph()
    for path in (folder / "ontology").iterdir():
        theirs.parse(path)
    ours = {quad.subject.value for quad in BUILT_IN.ontology} - set(map(str, theirs.subjects()))
    om = PREFIXES["om"]
    assert {each.removeprefix(om) for each in ours if each.startswith(om)} == named[0]
    data = rdflib.Graph().parse(data=exported(everything[0]), format="nt")
    data += rdflib.Graph().parse(folder / "ontology/openmetadata.ttl")
    shapes = str(folder / "shapes/openmetadata-shapes.ttl")
    _, report, _ = pyshacl.validate(data, shacl_graph=shapes)
    paths = {report.value(each, SH.resultPath) for each in report.subjects(SH.focusNode)}
    assert {str(each).removeprefix(om) for each in paths} | {"hasColumn"} == named[1]
