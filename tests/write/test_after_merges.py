"""Ingesting again after a person has merged entities or moved a location."""

import sqlite3

import pytest

from kg import MetadataWarning
from tests.builders import (
    PG,
    counts,
    dataset,
    described,
    edge,
    entity,
    event,
    live,
    load,
    project,
    proposal,
    table,
    urn,
)


def service(name):
    return entity("databaseService", name, serviceType="Postgres")


def hit(catalog, column):
    return [node.full_name.rpartition("public.")[2] for node in catalog.impact(column).nodes]


@pytest.mark.parametrize(
    "steps",
    [
        [("rename", "old", "older"), ("merge", "older", "new")],
        [("merge", "old", "new"), ("rename", "new", "newer")],
        [("merge", "old", "new"), ("merge", "wh.db.a", "wh.db.b")],
        [("merge", "wh.db.a", "wh.db.b"), ("merge", "old", "new")],
    ],
)
@pytest.mark.parametrize("source", ["files", "another"])
def test_a_source_may_go_on_listing_both_of_two_merged_tables(catalog, steps, source):
    records = [table(f"wh.db.{n}", description=n) for n in ("a.new", "a.old", "b.other")]
    load(catalog, records)
    for verb, *refs in steps:
        getattr(catalog, verb)(*refs)
    if source == "files":
        assert counts(load(catalog, records)) == (0, 0, 2, 0)
        assert catalog.get("wh.db.a.old")["description"] == "a.new"
    load(catalog, records, source=source)
    assert counts(load(catalog, records[::-1], source=source)) == (0, 0, 2, 0)


@pytest.mark.parametrize(("gone", "kept"), [("old", "new"), ("new", "old")])
def test_merged_models_keep_the_survivors_description(catalog, gone, kept):
    load(catalog, project("postgres", "old", "new", describe=True))
    catalog.merge(gone, kept)
    assert counts(load(catalog, project("postgres", "old", "new", describe=True))) == (0, 0, 1, 0)
    assert catalog.get(kept)["description"] == f"Of {kept}."


def test_merged_tables_are_crawled_again_with_no_change(catalog, tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as database:
        database.executescript(
            "CREATE TABLE a (id INT); CREATE TABLE b (id INT REFERENCES a, x INT)"
        )
    catalog.crawl(url := f"sqlite:///{tmp_path}/shop.db")
    catalog.merge("a", "b")
    report = catalog.crawl(url)
    assert (report.refused, report.updated) == ([], 0)
    assert [column["name"] for column in catalog.get("b")["columns"]] == ["id", "x"]


@pytest.mark.parametrize("source", ["files", "another"])
def test_a_mapping_does_not_cover_an_edge_that_was_merged_into_it(catalog, source):
    tables = [table(name, "id", "x") for name in ("raw", "old", "new")]
    load(catalog, tables)
    for _ in range(2):
        load(catalog, edge("raw", "old"), source=source)
        load(
            catalog, [edge("raw", "old")] * (source == "files"), edge("raw", "new", {"id": ["id"]})
        )
        if len(live(catalog)) == 3:
            catalog.merge("old", "new")
        assert hit(catalog, "raw.x") == ["new"]


def test_a_column_that_a_merge_loses_is_reported_and_rules_nothing_out(catalog):
    tables = [table("raw", "x"), table("old", "id", "x"), table("new", "id"), table("report", "y")]
    load(catalog, tables, edge("raw", "old", {"x": ["x"]}), edge("old", "report", {"y": ["x"]}))
    schema = {"fields": [{"fieldPath": "id", "nativeDataType": "int"}]}
    load(catalog, proposal(urn("new"), "schemaMetadata", schema), service="wh")
    with pytest.warns(MetadataWarning, match="is not shown: x"):
        catalog.merge("old", "new")
    assert hit(catalog, "raw.x") == ["new", "report"]


def cites(column):
    return {"inputFields": [{"namespace": PG, "name": "db.public.a", "field": column}]}


def field(name):
    return [f"urn:li:schemaField:({urn(name)},id)"]


JOBS = [
    event("j", ["a"], [dataset("b", columnLineage={"fields": {"id": cites("id")}})]),
    proposal(
        "urn:li:dataJob:(urn:li:dataFlow:(airflow,dag,prod),t)",
        "dataJobInputOutput",
        {
            "inputDatasets": [urn("a")],
            "outputDatasets": [urn("b")],
            "fineGrainedLineages": [{"upstreams": field("a"), "downstreams": field("b")}],
        },
    ),
]


@pytest.mark.parametrize("job", JOBS)
def test_a_jobs_mapping_rules_no_column_out(catalog, job):
    load(catalog, service("main"), table("main.db.public.a", "id", "x"))
    load(catalog, job)
    assert "b" in hit(catalog, "a.x")


def test_a_mapping_is_partial_while_the_output_has_a_column_that_it_has_not_traced(catalog):
    mapping = edge("a", "b", {"id": ["id"]}, tracedColumns=["id"])
    load(catalog, table("a", "id", "x"), table("b", "id"), mapping)
    for columns, is_hit in ((["id"], False), (["id", "x"], True), (["id"], False)):
        load(catalog, table("b", *columns))
        assert ("b" in hit(catalog, "a.x")) is is_hit


def test_a_retired_table_moves_with_its_location(catalog):
    load(catalog, service("main"), table("main.db.public.kept"))
    load(catalog, event("j", ["db.old.a"], ["db.old.b"]))
    load(catalog, [], source="openlineage", sync=True)
    catalog.alias(PG, "staging")
    assert catalog.verify().problems == []
    assert catalog.get("staging.db.old.a", deleted=True)["databaseSchema"]["name"] == "old"


def test_an_edited_path_that_becomes_a_table_leaves_no_orphan(catalog):
    load(catalog, event("j", ["a"], [dataset("w/t", namespace="s3://lake")]))
    catalog.edit("s3://lake/w/t", description="Mine.")
    link = {"identifiers": [{"namespace": "hive://m", "name": "d.t", "type": "TABLE"}]}
    load(catalog, event("k", [dataset("w/t", "id", namespace="s3://lake", symlinks=link)], ["z"]))
    assert catalog.get("hive.default.d.t")["description"] == "Mine."
    assert catalog.verify().problems == []


@pytest.mark.parametrize("name", ["postgres", "postgres_prod"])
def test_a_service_that_a_person_named_is_not_taken_for_another(catalog, name):
    if name == "postgres":
        load(catalog, table("postgres.db.public.a"))
    load(catalog, event("j", ["a"], ["b"]))
    catalog.rename("databaseService:postgres", name)
    load(catalog, service("billing"))
    assert live(catalog) == [f"{name}.db.public.a", f"{name}.db.public.b"]


def test_alias_undoes_the_taking_of_a_service(catalog):
    load(catalog, event("j", ["a"], ["b"]))
    load(catalog, service("billing"))
    assert catalog.alias(PG, "postgres") == 2
    assert live(catalog) == ["postgres.db.public.a", "postgres.db.public.b"]


def test_a_persons_binding_keeps_a_second_location_out(catalog):
    load(catalog, service("main"))
    catalog.alias(PG, "main")
    load(catalog, event("j", [], [dataset("db.public.a", namespace="postgres://other")]))
    assert live(catalog) == ["postgres.db.public.a"]


def test_an_instance_that_is_stated_late_is_not_a_second_location(catalog):
    load(catalog, event("j", [dataset("orders", namespace="kafka://b")]))
    load(catalog, described(topic := urn("eu.orders", "kafka")))
    instance = "urn:li:dataPlatformInstance:(urn:li:dataPlatform:kafka,eu)"
    told = {"platform": "urn:li:dataPlatform:kafka", "instance": instance}
    load(catalog, proposal(topic, "dataPlatformInstance", told))
    assert live(catalog, "om:Topic") == ["kafka.orders"]


@pytest.mark.parametrize("at_once", [True, False])
def test_two_terms_with_one_name_stay_two(catalog, at_once):
    terms = [
        proposal(
            f"urn:li:glossaryTerm:{key}", "glossaryTermInfo", {"name": "Net", "definition": key}
        )
        for key in ("sales", "finance")
    ]
    for each in [terms] if at_once else terms:
        load(catalog, each)
    assert counts(load(catalog, terms[::-1])) == (0, 0, 2, 0)
    assert live(catalog, "om:GlossaryTerm") == ["DataHub.Net", "DataHub.Net (finance)"]


def test_the_properties_of_a_namespace_are_not_stored(catalog):
    load(catalog, event("j", [dataset("db.s.a", namespace="sqlserver://db;password=secret")]))
    assert "mssql://db:1433" in [each.location for each in catalog.aliases()]
