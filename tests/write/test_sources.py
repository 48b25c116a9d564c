"""How the statements of several sources, and people's edits, merge into one entity."""

import pytest

from kg import NotFoundError, RefusedError, UsageError
from tests.builders import counts, edge, entity, load, names, reached, table, triples


def columns(catalog, name="t"):
    return names(catalog.get(name).get("columns", []))


def test_an_unchanged_statement_makes_no_version_and_no_graph_write(shop, monkeypatch):
    from kg.graph import projection
    from tests.builders import SHOP

    monkeypatch.setattr(projection.Projection, "_take", None)
    before = shop.history("fact_orders")
    assert counts(load(shop, SHOP)) == (0, 0, 26, 0)
    assert shop.history("fact_orders") == before


def test_a_description_that_only_the_source_wrote_follows_the_source(catalog):
    for description in ("First.", "Second.", None):
        load(catalog, table("t", description=description))
        assert catalog.get("t").get("description") == description


def test_reingest_keeps_what_a_person_wrote(catalog):
    load(catalog, entity("team", "core"), table("t", "a", description="Source."))
    catalog.edit("t", description="Mine.", owners=["core"])
    catalog.edit("t.a", description="My column.", tags=["PII.Sensitive"])
    load(catalog, table("t", "new", {"name": "A", "description": "Source."}, description="Again."))
    document = catalog.get("t")
    assert (document["description"], names(document["owners"])) == ("Mine.", ["core"])
    assert document["columns"][1]["description"] == "My column."
    assert names(document["columns"][1]["tags"]) == ["PII.Sensitive"]


def test_reingest_does_not_restore_what_a_person_removed(catalog):
    fields = {"tags": ["Tier.Tier1"], "owners": ["core"]}
    load(catalog, entity("team", "core"), table("t", description="Wrong.", **fields))
    catalog.edit("t", description="", remove_tags=["Tier.Tier1"], remove_owners=["core"])
    load(catalog, table("t", description="Still wrong.", **fields))
    load(catalog, table("t", **fields), source="other")
    assert not {"description", "tags", "owners"} & catalog.get("t").keys()
    assert names(catalog.edit("t", tags="Tier.Tier1")["tags"]) == ["Tier.Tier1"]


def test_a_persons_note_does_not_keep_a_dropped_column(catalog):
    load(catalog, table("t", "a", "b"))
    catalog.edit("t.b", description="Mine.")
    load(catalog, table("t", "a"))
    assert columns(catalog) == ["a"]


def test_an_edit_that_cannot_be_made_says_why(catalog):
    load(catalog, table("t", "a"), entity("team", "core"))
    with pytest.raises(RefusedError, match=r'Did you mean "PII\.Sensitive"'):
        catalog.edit("t", tags=["PII.Sensitiv"])
    with pytest.raises(UsageError, match="has no owners"):
        catalog.edit("t.a", owners=["core"])
    with pytest.raises(UsageError, match="Nothing to change"):
        catalog.edit("t")


def test_two_sources_that_disagree_make_no_new_versions(catalog):
    said = {
        "a": table("t", {"name": "x", "dataType": "INT"}, description="A."),
        "b": table("t", {"name": "x", "dataType": "TEXT"}, "y", description="B."),
    }
    for source in "ababab":
        load(catalog, said[source], source=source)
    assert [version.document["description"] for version in catalog.history("t")] == ["B.", "A."]


def test_the_source_that_changed_a_field_last_wins_that_field_alone(catalog):
    load(
        catalog,
        table("t", description="A.", displayName="A", extension={"a": 1, "c": 1}),
        source="a",
    )
    load(
        catalog,
        table("t", description="B.", displayName="B", extension={"b": 2, "c": 2}),
        source="b",
    )
    load(
        catalog,
        table("t", description="A again.", displayName="A", extension={"a": 1, "c": 1}),
        source="a",
    )
    document = catalog.get("t")
    assert (document["description"], document["displayName"]) == ("A again.", "B")
    assert document["extension"] == {"a": 1, "b": 2, "c": 2}


def test_tags_and_owners_are_the_union(catalog):
    load(catalog, entity("team", "x"), entity("team", "y"))
    load(catalog, table("t", owners=["x"], tags=["Tier.Tier1"]), source="a")
    load(catalog, table("t", owners=["y", "x"], tags=["PII.None"]), source="b")
    document = catalog.get("t")
    assert (names(document["owners"]), names(document["tags"])) == (
        ["x", "y"],
        ["Tier.Tier1", "PII.None"],
    )


def test_a_dropped_column_takes_its_lineage_and_keys_along(catalog):
    key = {
        "constraintType": "FOREIGN_KEY",
        "columns": ["y"],
        "referredColumns": ["wh.db.public.a.y"],
    }
    mapping = edge("a", "b", {"x": ["x", "y"], "y": ["y"]})
    load(catalog, table("a", "x", "y"), table("b", "x", "y", tableConstraints=[key]), mapping)
    load(catalog, table("a", "x"))
    assert reached(catalog.lineage("b.x")) == {"a.x": 1}
    assert reached(catalog.lineage("b.y")) == {}
    assert "tableConstraints" not in catalog.get("b")
    assert not any(
        b"#y>" in line and catalog.get("a")["id"].encode() in line for line in triples(catalog)
    )
    assert counts(load(catalog, mapping)) == (0, 0, 1, 0)


def test_sync_removes_its_own_edge_and_keeps_another_sources(catalog):
    tables = [table(name) for name in "abc"]
    load(catalog, tables, edge("a", "c"), edge("b", "c"), source="x")
    load(catalog, edge("b", "c"), source="y")
    assert counts(load(catalog, tables, source="x", sync=True)) == (0, 0, 3, 1)
    assert reached(catalog.lineage("c")) == {"b": 1}


def test_sync_soft_deletes_only_what_no_other_source_has_as_its_own(catalog):
    load(
        catalog,
        table("kept"),
        table("shared", description="X."),
        table("wh.db.old.gone", description="Old."),
        source="x",
    )
    load(catalog, table("shared"), source="y", sync=True)
    catalog.edit("gone", tags=["Tier.Tier1"])
    assert load(catalog, table("kept"), source="x", sync=True).deleted == 2
    assert "description" not in catalog.get("shared")
    assert catalog.get("wh.db.old", deleted=True)["deleted"]
    gone = catalog.get("gone", deleted=True)
    assert (gone["deleted"], gone["description"]) == (True, "Old.")
    load(catalog, table("wh.db.old.gone"), source="x")
    assert (catalog.get("gone")["id"], names(catalog.get("gone")["tags"])) == (
        gone["id"],
        ["Tier.Tier1"],
    )


@pytest.mark.parametrize(
    ("had", "kept", "allowed"), [(30, 14, False), (30, 19, True), (11, 0, False), (11, 1, True)]
)
def test_retiring_too_much_needs_force_and_stores_nothing(catalog, had, kept, allowed):
    tables = [table(f"t{n}") for n in range(had)]
    load(catalog, tables, source="x")
    report = catalog.ingest(tables[:kept], table("new"), source="x", sync=True)
    assert (report.stored, report.deleted) == (allowed, (had - kept) * allowed)
    if not allowed:
        assert "--force" in report.refused[0].message
        with pytest.raises(NotFoundError):
            catalog.get("new")
        assert (
            load(catalog, tables[:kept], table("new"), source="x", sync=True, force=True).deleted
            == had - kept
        )


@pytest.mark.parametrize("fault", [{"colour": "red"}, {"columns": 7}, {"owners": ["nobody"]}])
def test_sync_does_not_retire_an_asset_whose_record_was_refused(catalog, fault):
    load(catalog, table("t"), table("dropped"), source="x")
    report = catalog.ingest(table("t", **fault), source="x", sync=True)
    assert (len(report.refused), report.deleted) == (1, 1)
    assert not catalog.get("t")["deleted"]


def test_sync_retires_nothing_when_a_refused_record_has_no_name(catalog):
    load(catalog, table("t"), source="x")
    report = catalog.ingest({"entityType": "table", "nam": "t"}, source="x", sync=True)
    assert report.deleted == 0
    assert "Nothing of the source" in report.warnings[0].message


@pytest.mark.parametrize("options", [{"sync": True}, {"source": "people"}, {"source": ""}])
def test_a_source_has_to_be_named_and_the_users_own(catalog, options):
    with pytest.raises(UsageError, match="source"):
        catalog.ingest(table("t"), **options)


def test_removing_a_source_undoes_its_load(shop):
    before = triples(shop)
    fact_orders = "warehouse.shop.marts.fact_orders"
    mistake = [
        table(fact_orders, "wrong", description="Wrong."),
        table("stray"),
        edge("stray", fact_orders),
    ]
    load(shop, mistake, entity("topic", "kafka.t", consumers=["stray", "shipping"]), source="oops")
    assert [source.name for source in shop.sources()] == ["files", "oops"]
    shop.remove_source("oops")
    assert triples(shop) == before
    assert [source.name for source in shop.sources()] == ["files"]
    with pytest.raises(NotFoundError, match='Did you mean "files"'):
        shop.remove_source("file")


def test_sources_tell_their_last_success_and_errors(catalog):
    load(catalog, table("t"), source="x")
    [good] = catalog.sources()
    catalog.ingest(table("t", colour="red"), source="x")
    [bad] = catalog.sources()
    assert (good.errors, good.entities, good.last_success) == ([], 4, good.last_run)
    assert (bad.last_success, [error["path"] for error in bad.errors]) == (
        good.last_success,
        ["/colour"],
    )


def test_producers_and_consumers_become_applications_and_edges(catalog):
    load(
        catalog,
        entity("team", "billing"),
        entity("topic", "kafka.t", producers=["till"], consumers=["billing", "mail"]),
    )
    assert [(n.type, n.full_name) for n in catalog.impact("till").nodes] == [
        ("topic", "kafka.t"),
        ("application", "billing"),
        ("application", "mail"),
    ]
    load(catalog, entity("topic", "kafka.t", producers=["till"], consumers=["mail"]))
    assert reached(catalog.impact("kafka.t")) == {"mail": 1}


def test_secrets_and_samples_stay_in_the_ledger(catalog):
    from tests.builders import EVERYTHING, exported

    load(catalog, EVERYTHING)
    for export_format in ("jsonld", "turtle", "ntriples", "jsonl"):
        assert b"top-secret" not in exported(catalog, export_format)
    assert "top-secret" not in str(
        [catalog.get("wh"), catalog.history("wh"), catalog.sparql("SELECT * {?s ?p ?o}")]
    )
    assert catalog.get("wh", secrets=True)["connection"] == {"password": "top-secret"}
