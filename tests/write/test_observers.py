"""A source removes only what it is in a position to see."""

import sqlite3
from contextlib import closing

import pytest

from kg import NotFoundError, UsageError
from kg.model.actors import local_admin
from kg.model.records import Record
from kg.operations.base import Session
from kg.operations.records import Put
from tests.builders import (
    counts,
    described,
    edge,
    entity,
    json_lines,
    live,
    load,
    names,
    project,
    proposal,
    reached,
    table,
    triples,
    urn,
)

CUSTOMERS = "app.default.main.customers"
FLOWS = entity("classification", "PII", propagates=True)


@pytest.fixture
def crawl(catalog, tmp_path):
    def run(sql=""):
        with closing(sqlite3.connect(tmp_path / "app.db")) as database:
            database.executescript(sql)
        report = catalog.crawl(f"sqlite:///{tmp_path / 'app.db'}", service="app")
        assert report.refused == []
        return report

    run("CREATE TABLE customers (id int, email text, phone varchar(20)); CREATE TABLE other (x)")
    return run


def columns(catalog, name):
    return names(catalog.get(name).get("columns", []))


def tags(catalog, name):
    return names(catalog.get(name).get("tags", []))


def warning_text(report):
    return "\n".join(each.message for each in report.warnings)


def test_a_record_that_annotates_one_column_annotates_one(catalog, crawl):
    report = load(catalog, table(CUSTOMERS, {"name": "EMAIL", "description": "Theirs."}, "emial"))
    assert columns(catalog, CUSTOMERS) == ["id", "email", "phone"]
    assert catalog.get("customers.email")["description"] == "Theirs."
    assert [(each.path, 'sees no "emial"' in each.message) for each in report.warnings] == [
        ("/columns/1", True)
    ]


def test_without_an_observer_a_source_takes_back_only_its_own_columns(catalog):
    load(catalog, table("t", {"name": "a", "description": "From a."}, "b"), source="a")
    load(catalog, table("t", "a", "c"), source="b")
    assert columns(catalog, "t") == ["a", "b", "c"]
    report = load(catalog, table("t", "d"), source="a")
    assert columns(catalog, "t") == ["d", "a", "c"]
    assert report.removed.columns.names == ["wh.db.public.t.b"]


@pytest.mark.parametrize("sync", [False, True])
@pytest.mark.parametrize("is_first", [False, True])
def test_a_table_that_its_crawl_no_longer_sees_is_gone(catalog, crawl, is_first, sync):
    record = table("app.default.main.coupons", description="Of the stewards.")
    if is_first:
        load(catalog, record, source="stewards", sync=sync)
    crawl("CREATE TABLE coupons (code)")
    load(catalog, record, source="stewards", sync=sync)
    report = crawl("DROP TABLE coupons")
    assert report.removed.assets.names == ["app.default.main.coupons"]
    assert "It is still named by stewards" in warning_text(report)
    changed = record | {"description": "Changed."}
    assert "no longer sees it" in warning_text(load(catalog, changed, source="stewards", sync=sync))
    assert counts(crawl())[3] == 0
    assert "app.default.main.coupons" not in live(catalog)
    crawl("CREATE TABLE coupons (code)")
    assert catalog.get("coupons")["description"] == "Changed."


def test_a_source_that_only_has_an_edge_at_a_dropped_table_is_told(catalog, crawl):
    lineage = edge(CUSTOMERS, "app.default.main.other")
    load(catalog, lineage, source="etl")
    assert "still named by etl" in warning_text(crawl("DROP TABLE customers"))


def test_a_table_that_a_crawl_never_saw_is_left_to_its_maker(catalog, crawl):
    load(catalog, table("app.default.main.planned"))
    crawl("DROP TABLE other")
    assert live(catalog) == [CUSTOMERS, "app.default.main.planned"]


def test_a_person_can_bring_back_what_a_crawl_no_longer_sees(catalog, crawl):
    crawl("DROP TABLE customers")
    assert names(catalog.undelete(CUSTOMERS)["columns"]) == ["id", "email", "phone"]


def test_an_annotation_keeps_neither_a_model_nor_its_containers_alive(catalog):
    load(catalog, project("postgres", "orders", "old"), service="wh")
    load(catalog, table("old", tags=["Tier.Tier1"]), source="stewards")
    load(catalog, project("postgres", "orders"), service="wh")
    assert live(catalog) == ["wh.db.public.orders"]
    report = load(catalog, table("old", tags=["Tier.Tier2"]), source="stewards")
    assert "dbt:shop:wh no longer lists it" in warning_text(report)
    load(catalog, project("postgres", "orders", "old"), service="wh")
    assert tags(catalog, "old") == ["Tier.Tier2"]


def test_the_source_that_made_an_asset_keeps_it_alive(catalog):
    load(catalog, table("t"), source="maker")
    load(catalog, table("t"), source="snapshot", sync=True)
    assert load(catalog, [], source="snapshot", sync=True).deleted == 0


def test_the_winning_type_brings_its_own_display_name_and_length(catalog, crawl):
    assert catalog.get("customers.phone")["dataLength"] == 20
    load(catalog, table(CUSTOMERS, {"name": "phone", "dataType": "BIGINT"}))
    assert not {"dataTypeDisplay", "dataLength"} & catalog.get("customers.phone").keys()
    load(catalog, table(CUSTOMERS, {"name": "phone", "dataType": "VARCHAR"}))
    assert catalog.get("customers.phone")["dataLength"] == 20


def test_a_tools_partial_mapping_does_not_spoil_a_proven_one(catalog, crawl):
    crawl("CREATE VIEW calls AS SELECT phone FROM customers")
    start, end = (urn(f"default.main.{name}", "sqlite") for name in ("customers", "calls"))
    fields = {
        side: [f"urn:li:schemaField:({name},phone)"]
        for side, name in (("upstreams", start), ("downstreams", end))
    }
    lineage = {"upstreams": [{"dataset": start}], "fineGrainedLineages": [fields]}
    load(catalog, proposal(end, "upstreamLineage", lineage), service="app")
    assert reached(catalog.impact("customers.email")) == {}
    catalog.remove_source("crawl:app/default")
    load(catalog, table(CUSTOMERS, "email", "phone"), table("app.default.main.calls", "phone"))
    assert reached(catalog.impact("customers.email")) == {"app.default.main.calls": 1}


def test_reset_hands_a_field_back_to_its_sources(catalog):
    column = {"name": "a", "description": "Its.", "tags": ["Tier.Tier1"]}
    load(catalog, table("t", column, description="Theirs."))
    before = triples(catalog)
    catalog.edit("t", description="Mine.")
    catalog.edit("t.a", description="", tags=["PII.None"], remove_tags=["Tier.Tier1"])
    assert catalog.edit("t", reset="description")["description"] == "Theirs."
    assert "description" not in catalog.get("t.a")
    catalog.edit("t.a", reset=["Description", "tags"])
    assert triples(catalog) == before
    with pytest.raises(UsageError, match='Did you mean "description"'):
        catalog.edit("t", reset=["descripton"])


def test_what_people_wrote_on_a_lost_column_is_kept_reported_and_moved(catalog, crawl):
    catalog.edit("customers.phone", description="Mobile.", tags=["PII.Sensitive"])
    report = crawl("ALTER TABLE customers RENAME phone TO mobile")
    assert warning_text(report).endswith(f"catagraph rename {CUSTOMERS}.phone mobile")
    assert report.removed.tags.names == [f"PII.Sensitive on {CUSTOMERS}.phone"]
    document = catalog.get(CUSTOMERS)
    assert document["editsOfMissingColumns"] == [
        {"name": "phone", "description": "Mobile.", "tags": ["PII.Sensitive"]}
    ]
    assert catalog.ingest(document, dry_run=True).refused == []
    with pytest.raises(NotFoundError, match='Did you mean "mobile"'):
        catalog.rename("customers.phone", "mobil")
    assert "editsOfMissingColumns" not in catalog.rename(f"{CUSTOMERS}.phone", "mobile")
    assert tags(catalog, "customers.mobile") == ["PII.Sensitive"]
    crawl("ALTER TABLE customers ADD phone text")
    assert (tags(catalog, "customers.phone"), tags(catalog, "customers.mobile")) == (
        [],
        ["PII.Sensitive"],
    )


def test_a_name_resolves_to_a_lost_column_before_that_of_a_deleted_table(catalog, crawl):
    load(catalog, table("customers", "phone"))
    catalog.delete("wh.db.public.customers")
    catalog.edit("customers.phone", description="Mine.")
    crawl("ALTER TABLE customers RENAME phone TO mobile")
    catalog.rename("customers.phone", "mobile")
    assert catalog.get("customers.mobile")["description"] == "Mine."


def test_what_people_wrote_on_a_lost_column_can_be_discarded(catalog, crawl):
    catalog.edit("customers.phone", description="Mobile.")
    crawl("ALTER TABLE customers DROP phone")
    assert "editsOfMissingColumns" not in catalog.edit("customers.phone", reset=["description"])


def test_what_people_wrote_on_a_lost_table_is_reported_and_moved(catalog, crawl):
    catalog.edit("customers", description="Ours.")
    catalog.edit("customers.phone", tags=["PII.Sensitive"])
    report = crawl("ALTER TABLE customers RENAME TO clients")
    assert warning_text(report).endswith(
        f"catagraph rename table:{CUSTOMERS} app.default.main.clients"
    )
    assert (
        catalog.rename(f"table:{CUSTOMERS}", "app.default.main.clients")["description"] == "Ours."
    )
    assert tags(catalog, "clients.phone") == ["PII.Sensitive"]
    crawl("CREATE TABLE customers (phone)")
    assert "description" not in catalog.get(CUSTOMERS)


def test_the_command_names_a_table_that_has_come_back(catalog, crawl):
    catalog.edit("customers", description="Ours.")
    crawl("DROP TABLE other")
    report = crawl("ALTER TABLE customers RENAME TO other")
    assert warning_text(report).endswith(
        f"catagraph rename table:{CUSTOMERS} app.default.main.other"
    )


def test_moving_a_lost_column_brings_back_the_mappings_that_name_it(catalog):
    load(catalog, table("a", "x"), table("b", "x"), edge("a", "b", {"x": ["x"]}))
    load(catalog, table("a", "y"))
    catalog.rename("a.x", "y")
    assert reached(catalog.impact("a.y")) == {"b.x": 1}


def test_a_renamed_column_keeps_its_lineage_and_its_sources_may_use_the_old_name(catalog):
    records = [
        table("a", {"name": "s", "children": [{"name": "x", "description": "X."}]}, "y"),
        table("b", "x"),
        edge("a", "b", {"x": ["s.x"]}),
    ]
    load(catalog, records)
    catalog.edit("a.s.x", tags=["PII.None"])
    catalog.rename("a.s.x", "z")
    catalog.rename("a.s", "a.struct")
    report = load(catalog, records)
    assert (counts(report), report.warnings) == ((0, 0, 3, 0), [])
    assert (catalog.get("a.struct.z")["description"], tags(catalog, "a.struct.z")) == (
        "X.",
        ["PII.None"],
    )
    for name in ("a.struct.z", "a.s.x", "wh.db.public.a.s.x", "A.S.X"):
        assert reached(catalog.impact(name)) == {"b.x": 1}
    with pytest.raises(Exception, match='already has "y"'):
        catalog.rename("a.struct", "y")


def test_a_columns_new_name_does_not_make_its_values_win(catalog):
    def own(name, **more):
        return table("t", {"name": name, "description": "Old.", **more})

    load(catalog, own("x"), source="own")
    load(catalog, table("t", {"name": "x", "description": "Better."}), source="steward")
    catalog.rename("t.x", "y")
    load(catalog, own("y", displayName="Y"), source="own")
    assert [catalog.get("t.y")[key] for key in ("description", "displayName")] == ["Better.", "Y"]


def test_a_second_file_does_not_retire_a_table_that_both_had(catalog, crawl, tmp_path):
    def second(sql):
        with closing(sqlite3.connect(tmp_path / "second.db")) as database:
            database.executescript(sql)
        return catalog.crawl(f"sqlite:///{tmp_path / 'second.db'}", service="app")

    second("CREATE TABLE other (x); CREATE TABLE own (x)")
    report = second("DROP TABLE other")
    assert (report.deleted, "sources remove crawl:app/default" in warning_text(report)) == (0, True)
    assert crawl("DROP TABLE other").removed.assets.count == 1


def test_a_crawl_can_rename_a_column_back(catalog, crawl):
    crawl("ALTER TABLE customers RENAME phone TO mobile")
    catalog.rename("customers.phone", "mobile")
    crawl("ALTER TABLE customers RENAME mobile TO phone")
    assert columns(catalog, CUSTOMERS) == ["id", "email", "phone"]


@pytest.fixture
def copies(catalog):
    chain = [edge(start, end, {"x": ["x"]}) for start, end in ("ab", "bc", "cd")]
    load(catalog, FLOWS, [table(name, "x", "k") for name in "abcd"], chain)
    catalog.edit("a.x", tags=["PII.Sensitive"])
    return lambda *wanted: [tags(catalog, f"{name}.x") == ["PII.Sensitive"] for name in wanted]


def test_copies_keep_the_tag_of_a_column_that_has_gone(catalog, copies):
    load(catalog, table("a", "renamed", "k"))
    assert copies("b", "c", "d") == [True, True, True]
    catalog.edit("c.x", remove_tags=["PII.Sensitive"])
    assert copies("b", "c", "d") == [True, False, False]
    catalog.rename("a.x", "renamed")
    assert copies("b") == [True]
    catalog.edit("a.renamed", remove_tags=["PII.Sensitive"])
    assert copies("b") == [False]


def test_copies_keep_a_tag_while_their_mapping_names_a_column_that_is_yet_unseen(catalog, copies):
    """As when dbt has built a renamed column, and `catalog.json` is still the old one."""
    renamed = [edge("a", "b", {"y": ["x"]}), edge("b", "c", {"x": ["y"]})]
    store = catalog._backend.store  # noqa: SLF001 - Only a tool's record may name such a column.
    Session(store, local_admin(), lambda _: None).run(
        Put([Record(e, partial=True) for e in renamed])
    )
    assert copies("b", "c", "d") == [False, True, True]
    catalog.edit("a.x", remove_tags=["PII.Sensitive"])
    assert copies("c", "d") == [False, False]


def test_copies_keep_a_tag_that_came_through_a_table_that_has_gone(catalog, copies):
    catalog.delete("b")
    assert copies("c", "d") == [True, True]
    catalog.edit("a.x", remove_tags=["PII.Sensitive"])
    assert copies("c", "d") == [False, False]


def test_a_tag_is_no_longer_kept_once_its_lineage_is_back(catalog, copies):
    catalog.delete("b")
    catalog.undelete("b")
    load(catalog, edge("b", "c", {"k": ["k"]}))
    assert copies("b", "c", "d") == [True, False, False]


def test_an_erased_table_leaves_no_tag_that_names_it(catalog, copies):
    catalog.delete("a")
    catalog.delete("a", hard=True)
    assert copies("b", "c", "d") == [False, False, False]


def test_datahubs_dev_does_not_take_productions_service_by_the_option(catalog, tmp_path):
    def ingest(environment):
        about = urn("db.public.t", environment=environment)
        file = json_lines(tmp_path / "file.jsonl", [described(about, environment)])
        return catalog.ingest(file, service="wh")

    ingest("PROD")
    with pytest.raises(UsageError, match="alias datahub:postgres:DEV wh"):
        ingest("DEV")
    assert catalog.get("t")["description"] == "PROD"
    catalog.alias("datahub:postgres:DEV", "wh")
    assert ingest("DEV").updated == 1
