import pytest
import rdflib
from rdflib.namespace import RDF, SH

from kg import Catalog, UnreadableError, UsageError
from tests.builders import SHOP, edge, entity, json_lines, load, shared, table

PREFIXES = """@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix om: <https://open-metadata.org/ontology/> .
@prefix cg: <urn:catagraph:> . @prefix ex: <http://shop.example/> .
"""


@pytest.fixture
def rules(tmp_path):
    path = tmp_path / "rules.ttl"
    path.write_text(
        PREFIXES
        + """[] sh:targetClass om:Table ;
            sh:property [ sh:path om:hasOwner ; sh:minCount 1 ; sh:message "a table needs an owner" ] ;
            sh:property [ sh:path ( om:hasOwner cg:email ) ; sh:minCount 1 ; sh:severity sh:Warning ] .
        [] sh:targetClass ex:Book ; sh:property [ sh:path ex:title ; sh:minCount 1 ] ."""
    )
    return path


def test_validate_stores_nothing(catalog):
    before = catalog.verify()
    report = catalog.validate(SHOP)
    assert (report.conforms, report.warnings) == (True, [])
    assert (catalog.verify(), catalog.sources()) == (before, [])


def test_a_reference_beyond_the_files_is_a_warning_only_with_no_store(catalog, tmp_path):
    records = [
        table("t", owners=["core"]),
        edge("t", "elsewhere"),
        {"entityType": "domain", "name": "a", "parent": "b"},
    ]
    report = catalog.validate(records)
    assert (report.conforms, len(report.warnings)) == (True, 3)
    with Catalog.open(tmp_path) as stored:
        assert len({f.entity for f in stored.validate(records).violations}) == 3
        load(stored, entity("team", "core"), table("elsewhere"), entity("domain", "b"))
        assert stored.validate(records).conforms


def test_a_users_shapes_validate_the_files_entities_with_what_they_refer_to(
    catalog, rules, tmp_path
):
    load(catalog, entity("team", "core", email="core@shop.example"), table("old"))
    path = json_lines(
        tmp_path / "t.jsonl",
        [table("owned", owners=["core"]), table("orphan"), edge("old", "orphan")],
    )
    report = catalog.validate(path, shapes=rules)
    [violation], [warning] = report.violations, report.warnings
    assert (violation.origin.line, violation.entity) == (2, "wh.db.public.orphan")
    assert violation.detail == "/owners: a table needs an owner."
    assert warning.entity == "wh.db.public.orphan"


def test_a_users_shapes_validate_any_rdf(catalog, rules, tmp_path):
    books = tmp_path / "books.ttl"
    books.write_text(PREFIXES + 'ex:a a ex:Book ; ex:title "A" . ex:b a ex:Book .')
    [violation] = catalog.validate(books, shapes=[rules]).violations
    assert (violation.entity, violation.origin.file) == ("http://shop.example/b", str(books))
    assert "no shape applied" in catalog.validate(books, table("t")).violations[0].message


@pytest.mark.parametrize(
    ("name", "text"), [("a.json", "[]"), ("a.yaml", "# Later."), ("a.ttl", PREFIXES + "ex:a a ex:Film .")]
)  # fmt: skip
def test_files_in_which_nothing_was_looked_at_do_not_conform(catalog, rules, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    for shapes in ([], [rules]):
        with pytest.raises(UnreadableError, match=r"nothing to validate|No shape targets"):
            catalog.validate(tmp_path / name, shapes=shapes)


@pytest.mark.parametrize(
    ("data", "shapes", "violations"),
    [
        ("protezione_civile.rdf", "2.1.1", 0),
        ("protezione_civile.rdf", "3.0.0", 1),
        ("govdata_reference.ttl", "2.1.1", 3),
        ("govdata_reference.jsonld", "2.1.1", 3),
        ("govdata_reference.ttl", "3.0.0", 0),
    ],
)
def test_published_dcat_catalogs_give_the_known_violations(catalog, data, shapes, violations):
    report = catalog.validate(
        shared(f"dcat/catalogs/{data}"), shapes=shared(f"dcat/shapes/dcat-ap-{shapes}-shapes.ttl")
    )
    assert len(report.violations) == violations


def test_the_report_is_a_standard_validation_report(catalog, rules):
    report = catalog.validate(
        table("a", "x", "x"), table("b"), table("c", colour="red"), shapes=rules
    )
    graph = rdflib.Graph().parse(data=report.as_turtle(), format="turtle")
    [node] = graph.subjects(RDF.type, SH.ValidationReport)
    assert graph.value(node, SH.conforms).toPython() is False
    results = list(graph.objects(node, SH.result))
    assert sorted(str(graph.value(r, SH.resultSeverity)).rpartition("#")[2] for r in results) == [
        *["Violation"] * 3,
        "Warning",
    ]
    for result in results:
        assert graph.value(result, SH.focusNode) and graph.value(
            result, SH.sourceConstraintComponent
        )
    clean = rdflib.Graph().parse(data=catalog.validate(table("b")).as_turtle(), format="turtle")
    assert [value.toPython() for value in clean.objects(None, SH.conforms)] == [True]


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("ex:a ex:b ex:c .", UnreadableError),
        ("ex:a ex:b", UnreadableError),
        (
            '[] sh:targetClass om:Table ; sh:property [ sh:path ex:p ; sh:minCount "many" ] .',
            UsageError,
        ),
        ('[] sh:targetClass om:Table ; sh:pattern "(" .', UsageError),
        ('[] sh:targetClass om:Table ; sh:sparql [ sh:select "SELEC" ] .', UsageError),
    ],
)
def test_broken_shapes_are_a_clear_error(catalog, tmp_path, text, error):
    (tmp_path / "rules.ttl").write_text(PREFIXES + text)
    with pytest.raises(error):
        catalog.validate(table("t"), shapes=tmp_path / "rules.ttl")
