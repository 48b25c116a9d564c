import pytest

from kg import Catalog, LimitError, RefusedError, UsageError
from kg.graph.sandbox import Sandbox
from kg.write import ingestion
from tests.builders import edge, entity, load, policy_file, refusals, table
from tests.servers import Server

UNOWNED = """SELECT $this ?value ?name { $this prov:wasDerivedFrom ?value . ?value rdfs:label ?name
    FILTER NOT EXISTS { ?value om:hasOwner [] } }"""
CONSTRAINT = (
    f'sh:sparql [ sh:message "{{?name}} has no owner" ; sh:prefixes : ; sh:select """{UNOWNED}""" ]'
)
DECLARED = """: sh:declare [ sh:prefix "om" ; sh:namespace "https://open-metadata.org/ontology/"^^xsd:anyURI ],
    [ sh:prefix "prov" ; sh:namespace "http://www.w3.org/ns/prov#"^^xsd:anyURI ],
    [ sh:prefix "rdfs" ; sh:namespace "http://www.w3.org/2000/01/rdf-schema#"^^xsd:anyURI ] ."""
ON_DASHBOARDS = f"{DECLARED} :S a sh:NodeShape ; sh:targetClass om:Dashboard ;"
FORMS = {
    "direct": f"{ON_DASHBOARDS} {CONSTRAINT} .",
    "on a path": f"{ON_DASHBOARDS} sh:property [ sh:path prov:wasDerivedFrom ; {CONSTRAINT.replace('prov:wasDerivedFrom', '$PATH')} ] .",
    "nested": f"{ON_DASHBOARDS} sh:property [ sh:path prov:wasDerivedFrom ; sh:node [ sh:sparql [ sh:prefixes : ; "
    'sh:select "SELECT $this { FILTER NOT EXISTS { $this om:hasOwner [] } }" ] ] ] .',
    "component": f"""{ON_DASHBOARDS} sh:property [ sh:path prov:wasDerivedFrom ;  <urn:test#having> om:hasOwner ] .
        :Having a sh:ConstraintComponent ; sh:parameter [ sh:path <urn:test#having> ] ;
        sh:validator [ a sh:SPARQLAskValidator ; sh:ask "ASK {{ $value $having [] }}" ] .""",
}
BOARD = "dashboard:bi.sales"
START = [
    entity("team", "core"),
    entity("dashboard", "bi.sales"),
    table("owned", owners=["core"]),
    table("old"),
    table("orphan"),
    edge("old", BOARD),
]


@pytest.fixture(params=["memory", "disk"])
def catalog(request, tmp_path):
    with Catalog.open(None if request.param == "memory" else tmp_path / "data") as opened:
        load(opened, START)
        yield opened
        assert opened.verify().problems == []


@pytest.mark.parametrize("form", FORMS)
def test_a_query_sees_the_graph_after_the_write(catalog, rule, form):
    added = rule(FORMS[form])
    assert (added.warnings, len(added.report.violations)) == ([], 1)
    load(catalog, edge("owned", BOARD))
    report = catalog.ingest(edge("orphan", BOARD), edge("owned", "old"))
    [refused] = report.refused
    assert (report.created, refused.entity) == (1, "wh.db.public.orphan -> dashboard:bi.sales")
    assert "orphan has no owner" in refused.message or form in ("nested", "component")
    with pytest.raises(RefusedError, match='policy "rule"'):
        catalog.edit("owned", remove_owners=["core"])


def test_a_query_sees_the_earlier_batches_of_a_write_that_is_all_or_nothing(
    catalog, rule, monkeypatch
):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 1)
    rule(FORMS["direct"])
    assert refusals(catalog, table("a"), table("new"), edge("new", BOARD), atomic=True)
    load(catalog, table("a"), table("new", owners=["core"]), edge("new", BOARD), atomic=True)


def test_a_change_that_no_query_reads_runs_none(catalog, rule, monkeypatch):
    rule(FORMS["direct"])
    monkeypatch.setattr(Sandbox, "work", None)
    catalog.edit("owned", description="No query reads this.")


def test_a_query_with_any_property_runs_on_every_change(catalog, rule):
    rule(
        """:S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT $this { $this ?p 'TODO' }" ] ."""
    )
    with pytest.raises(RefusedError):
        catalog.edit("owned", description="TODO")


@pytest.mark.parametrize("form", ["direct", "nested"])
def test_a_query_may_not_reach_other_hosts(rule, form):
    with pytest.raises(UsageError, match="SERVICE is refused"):
        rule(FORMS[form].replace("FILTER NOT EXISTS", "SERVICE <urn:test:nowhere>"))


def test_a_runaway_query_is_stopped_and_nothing_is_written(tmp_path):
    endless = ':S sh:targetClass om:%s ; sh:sparql [ sh:select "SELECT $this { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i FILTER (CONCAT(STR(?c), STR(?f), STR(?i)) = STR($this)) }" ] .'
    with (
        Server(tmp_path / "data", "--query-seconds", 1) as server,
        Catalog.connect(server.url) as catalog,
    ):
        with pytest.raises(LimitError, match=r'The policy "rule" could not be checked.*1 seconds'):
            catalog.add_policy(policy_file(tmp_path, endless % "Tag"))
        assert catalog.policies() == []
        catalog.add_policy(policy_file(tmp_path, endless % "Table"))
        with pytest.raises(LimitError):
            catalog.ingest(table("t"))
        assert catalog.search("type:table").total == 0
        catalog.add_policy(policy_file(tmp_path, endless % "Table"), mode="warn")
        assert "was stopped" in load(catalog, table("t")).warnings[0].message
