import pytest
import rdflib
from rdflib.namespace import SH

from kg import Catalog, MetadataWarning, NotFoundError, RefusedError, UnreadableError, UsageError
from kg.governance import catalog_graph, core_constraints
from kg.write import ingestion
from tests.builders import edge, entity, load, policy_file, refusals, table

FED = """:Fed sh:targetClass om:Dashboard ; sh:path prov:wasDerivedFrom ;
    sh:node [ sh:property [ sh:path om:hasOwner ; sh:minCount 1 ] ] ; sh:message "its tables need owners" ."""
OWNED = ":Owned sh:targetClass om:Table ; sh:property [ sh:path om:hasOwner ; sh:minCount 1 ] ."
BOARD = "dashboard:bi.sales"


@pytest.fixture(autouse=True)
def _some_assets(catalog):
    load(catalog, entity("team", "core"), entity("dashboard", "bi.sales"))
    load(catalog, table("owned", owners=["core"]), table("orphan"))


def test_both_adding_the_edge_and_removing_the_owner_are_refused(catalog, rule):
    rule(FED)
    report = catalog.ingest(edge("orphan", BOARD), edge("owned", BOARD))
    [refused] = report.refused
    assert (report.created, refused.policy) == (1, "rule")
    assert refused.message == (
        'this affects the dashboard bi.sales: policy "rule": its tables need owners (table wh.db.public.orphan).'
    )
    with pytest.raises(RefusedError, match="its tables need owners"):
        catalog.edit("owned", remove_owners=["core"])
    with pytest.raises(RefusedError, match="its tables need owners"):
        catalog.delete("team:core")
    assert refusals(catalog, table("owned"))
    assert catalog.get("owned")["version"] == 1


def test_adding_a_policy_reports_old_violations_and_they_block_no_other_change(catalog, rule):
    added = rule(OWNED)
    assert [(f.entity, f.detail) for f in added.report.violations] == [
        ("wh.db.public.orphan", '/owners: policy "rule": om:hasOwner needs at least 1.')
    ]
    catalog.edit("orphan", description="Still has no owner.")
    catalog.rename("orphan", "waif")
    load(catalog, table("waif", "id"), edge("waif", BOARD))
    assert refusals(catalog, table("another"))
    catalog.edit("waif", owners=["core"])
    with pytest.raises(RefusedError):
        catalog.edit("waif", remove_owners=["core"])


def test_a_warning_policy_lets_the_write_happen_and_says_so(catalog, rule):
    rule(OWNED, mode="warn")
    [warning] = load(catalog, table("new")).warnings
    assert (warning.entity, warning.policy) == ("wh.db.public.new", "rule")
    with pytest.warns(MetadataWarning, match="om:hasOwner needs at least 1"):
        assert "owners" not in catalog.edit("owned", remove_owners=["core"])
    assert len(catalog.policy_report().violations) == 3


def test_an_audit_policy_shows_only_in_the_report(catalog, rule):
    rule(OWNED, mode="audit")
    assert load(catalog, table("new")).warnings == []
    assert not catalog.policy_report().conforms


def test_a_shape_of_lower_severity_warns_even_when_enforced(catalog, rule):
    added = rule(OWNED.replace("sh:minCount 1", "sh:minCount 1 ; sh:severity sh:Warning"))
    assert (added.report.conforms, len(added.report.warnings)) == (True, 1)
    assert len(load(catalog, table("new")).warnings) == 1


@pytest.mark.parametrize("batch", [1000, 1])
def test_an_entity_and_its_edges_in_one_write_are_validated_together(
    catalog, rule, monkeypatch, batch
):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", batch)
    rule(":Sourced sh:targetClass om:Dashboard ; sh:path prov:wasDerivedFrom ; sh:minCount 1 .")
    boards = [entity("dashboard", f"bi.{name}") for name in ("fed", "unfed")]
    report = catalog.ingest(boards, edge("owned", "dashboard:bi.fed"), edge("owned", "orphan"))
    assert (report.created, [f.entity for f in report.refused]) == (3, ["bi.unfed"])


def test_the_fast_path_for_plain_edges_checks_the_policies(catalog, rule):
    rule(FED)
    load(catalog, [table(f"t{n}", owners=["core"]) for n in range(60)])
    report = catalog.ingest([edge(f"t{n}", BOARD) for n in range(60)], edge("orphan", BOARD))
    assert (report.created, len(report.refused)) == (60, 1)


def test_a_container_that_would_break_a_policy_refuses_just_the_records_that_imply_it(
    catalog, rule
):
    rule(':Plain sh:targetClass om:DatabaseSchema ; sh:path rdfs:label ; sh:pattern "^[a-z]+$" .')
    report = catalog.ingest([table(f"wh.db.Bad.t{n}") for n in range(3)], table("fine"))
    assert (report.created, len(report.refused)) == (1, 3)


@pytest.mark.parametrize("how", ["sync", "source", "undelete", "validate", "dry run"])
def test_every_kind_of_write_is_checked_against_the_policies(catalog, rule, how):
    load(catalog, table("orphan", owners=["core"]), source="people-db")
    load(catalog, table("gone"))
    catalog.delete("gone")
    rule(OWNED)
    if how in ("source", "undelete"):
        with pytest.raises(RefusedError, match="needs at least 1"):
            catalog.remove_source("people-db") if how == "source" else catalog.undelete("gone")
    elif how == "validate":
        report = catalog.validate(table("new"))
        graph = rdflib.Graph().parse(data=report.as_turtle(), format="turtle")
        assert [*graph.objects(None, SH.sourceConstraintComponent)] == [
            SH.MinCountConstraintComponent
        ]
    elif how == "sync":
        assert not catalog.ingest([], source="people-db", sync=True).stored
    else:
        assert refusals(catalog, table("new"), dry_run=True)
    assert catalog.policy_report().conforms


@pytest.mark.parametrize("atomic", [False, True])
@pytest.mark.parametrize(
    ("shapes", "first", "second"),
    [
        (
            ":S sh:targetClass om:Dashboard ; sh:path prov:wasDerivedFrom ; sh:maxCount 1 .",
            [edge("owned", BOARD)],
            [edge("orphan", BOARD)],
        ),
        (FED, [table("t", owners=["core"]), edge("t", BOARD)], [table("t")]),
        (
            """:S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT $this { $this dct:description ?d . ?t dct:description ?d FILTER (?t != $this) }" ] .""",
            [table("p", description="Same.")],
            [table("q", description="Same.")],
        ),
    ],
)
def test_a_snapshot_is_validated_with_what_it_retires(catalog, rule, shapes, first, second, atomic):
    rule(shapes)
    load(catalog, first, source="nightly", sync=True)
    report = load(catalog, second, source="nightly", sync=True, atomic=atomic)
    assert (report.created + report.updated, report.deleted) == (1, 1)


@pytest.mark.parametrize(
    "shapes",
    [
        ':S sh:targetClass om:Table ; sh:path ( om:hasOwner rdfs:label ) ; sh:hasValue "core", "other" .',
        ":S sh:targetClass om:Table ; sh:or ( [ sh:path om:hasOwner ; sh:minCount 1 ] ), ( [ sh:path om:hasTag ; sh:minCount 1 ] ) .",
        """:S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT $this { VALUES ?p { om:hasOwner om:hasTag } FILTER NOT EXISTS { $this ?p [] } }" ] .""",
    ],
)
def test_a_new_violation_does_not_hide_behind_an_old_one_that_reads_alike(catalog, rule, shapes):
    assert "wh.db.public.owned" in [f.entity for f in rule(shapes).report.violations]
    with pytest.raises(RefusedError):
        catalog.edit("owned", remove_owners=["core"])


def test_policies_are_versioned_in_the_ledger(tmp_path):
    path = policy_file(tmp_path, OWNED)
    with Catalog.open(tmp_path / "data") as catalog:
        versions = [
            catalog.add_policy(path, mode=m).definition.version for m in ("warn", "warn", "enforce")
        ]
        assert versions == [1, 1, 2]
    with Catalog.open(tmp_path / "data") as catalog:
        assert refusals(catalog, table("new"))
        catalog.remove_policy("rule")
        load(catalog, table("new"))
        assert catalog.policies() == []
        history = catalog.policies(history=True)
        assert [(d.version, [*d.files.values()]) for d in history] == [
            (1, [path.read_text()]),
            (2, [path.read_text()]),
            (3, []),
        ]
        with pytest.raises(NotFoundError, match="No policy named"):
            catalog.remove_policy("rule")


@pytest.mark.parametrize(
    ("shapes", "said"),
    [
        (
            OWNED.replace("om:Table", "om:Tabel"),
            "om:Tabel is not in the ontology, so nothing has it. Did you mean om:Table?",
        ),
        (
            OWNED.replace("om:hasOwner", "( cg:parent [ sh:inversePath om:hasOwnr ] )"),
            "Did you mean om:hasOwner?",
        ),
        (OWNED.replace("om:hasOwner", "cg:hasOwner"), "Did you mean om:hasOwner?"),
        (
            OWNED.replace("sh:minCount", "sh:minCoun"),
            "sh:minCoun is not in SHACL, so it does nothing. Did you mean sh:minCount?",
        ),
        (OWNED.replace("sh:minCount 1", "sh:class om:Teem"), "Did you mean om:Team?"),
        (OWNED + ":Stray sh:path om:hasTag ; sh:minCount 1 .", "has no target"),
        (":S sh:targetClass om:Table ; sh:node :Missing .", "is not defined here"),
        (
            ':S sh:targetClass om:Table ; sh:path om:hasTag ; sh:not [ sh:hasValue "PII.Sensitive" ] .',
            "( om:hasTag om:fullyQualifiedName )",
        ),
        (OWNED.replace("sh:minCount", "om:minCount"), "om:minCount does nothing"),
        (OWNED.replace("om:Table", "om:hasOwner"), "needs a class, and om:hasOwner is none"),
        (OWNED.replace("om:hasOwner", "om:Team"), "needs a property, and om:Team is none"),
        (":S sh:targetClass om:Table ; sh:path om:hasOwner .", "demands nothing"),
        (
            ':S sh:targetClass om:Table ; sh:path ( om:hasTag om:fullyQualifiedName ) ; sh:hasValue "Tier.Teir1" .',
            'Did you mean "Tier.Tier1"?',
        ),
        (
            ':S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT $this { $this om:hasTagg [] }" ] .',
            "Did you mean om:hasTag?",
        ),
    ],
)
def test_a_misspelling_is_pointed_out(rule, shapes, said):
    [warning] = rule(shapes).warnings
    assert said in warning.message


@pytest.mark.parametrize(
    ("shapes", "error", "said"),
    [
        (":a :b", UnreadableError, "rule:1: broken Turtle"),
        (
            ":S sh:targetClass om:Table ; sh:node [ sh:path om:hasOwner ] .",
            UsageError,
            "Write sh:node",
        ),
        (":S sh:targetClass om:Table ; sh:minCount 1 .", UsageError, "needs a sh:path"),
        (
            ":S sh:targetClass om:Table ; sh:property [ sh:path cg:parent ; sh:node :S ] .",
            UsageError,
            "refers to itself",
        ),
        (":a :b :c .", UsageError, "no shape has a target"),
        (
            OWNED.replace("sh:targetClass", "sh:targetClas"),
            UsageError,
            "Did you mean sh:targetClass?",
        ),
        (OWNED.replace("1", '"one"'), UsageError, "not well-formed SHACL. sh:minCount"),
        (OWNED.replace("sh:minCount 1", 'sh:pattern "("'), UsageError, "is broken"),
        (OWNED.replace("om:hasOwner", '"owners"'), UsageError, "not well-formed SHACL"),
        (":S sh:targetClass om:Table ; sh:rule [ ] .", UsageError, "not part of SHACL 1.0"),
        (
            ':S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT ?x { }" ] .',
            UsageError,
            "selects \\$this",
        ),
        (
            ':S sh:targetClass om:Table ; sh:sparql [ sh:select "SELECT $this { oops }" ] .',
            UsageError,
            "cannot be run",
        ),
    ],
)
def test_a_policy_that_cannot_work_is_not_added(catalog, rule, shapes, error, said):
    with pytest.raises(error, match=said):
        rule(shapes)
    assert catalog.policies(history=True) == []


def test_the_report_scores_by_policy_team_and_domain(catalog, rule):
    load(catalog, entity("team", "ops"), entity("user", "on.call", teams=["ops"]))
    load(
        catalog,
        entity("domain", "Sales", owners=["user:on.call"]),
        entity("databaseSchema", "wh.db.sales", domains=["Sales"]),
    )
    load(catalog, table("wh.db.sales.a", description="A."), table("wh.db.sales.b", owners=["core"]))
    rule(OWNED, "owned")
    rule(":S sh:targetClass om:Table ; sh:path dct:description ; sh:minCount 1 .", "described")
    report = catalog.policy_report(limit=1)
    scores = [
        [(s.name, s.checked, s.failing) for s in each]
        for each in (report.policies, report.teams, report.domains)
    ]
    assert scores == [
        [("described", 4, 3), ("owned", 4, 2)],
        [("core", 2, 2), ("ops", 1, 1), (None, 1, 1)],
        [("Sales", 2, 2), (None, 2, 2)],
    ]
    assert (len(report.violations), report.omitted, report.policies[0].score) == (2, 3, 0.25)
    assert [s.name for s in catalog.policy_report("owned").policies] == ["owned"]


@pytest.mark.parametrize("others", [5, 50])
def test_a_write_is_validated_at_its_own_focus_nodes_whatever_else_is_stored(
    catalog, rule, monkeypatch, others
):
    load(
        catalog,
        [table(f"t{n}", owners=["core"]) for n in range(others)],
        [edge(f"t{n}", "owned") for n in range(others)],
    )
    rule(FED + OWNED)
    validated, breaches, expanded = [], core_constraints.Rule.breaches, []
    monkeypatch.setattr(
        core_constraints.Rule,
        "breaches",
        lambda r, g, foci: validated.extend(foci) or breaches(r, g, foci),
    )
    triples = catalog_graph.CatalogGraph.triples
    monkeypatch.setattr(
        catalog_graph.CatalogGraph, "triples", lambda g, e: expanded.append(e.id) or triples(g, e)
    )
    catalog.edit("t1", description="No shape reads this.")
    assert validated == []
    load(catalog, edge("t1", BOARD))
    assert (len(validated), len(set(expanded))) == (1, 2)
