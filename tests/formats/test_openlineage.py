import json
import random

import pytest

from kg import Catalog
from kg.formats import datasets
from kg.formats.openlineage import columns, runs
from tests.builders import (
    PG,
    counts,
    dataset,
    event,
    exported,
    json_lines,
    live,
    load,
    names,
    shared,
    table,
    upstream,
)
from tests.ledgers import ledger_bytes

FILES = [
    "airflow_bigquery_gcs.jsonl",
    "databricks_mergeinto_start_event.json",
    "dbt_pagila.jsonl",
    "debezium_event.json",
    "marquez_food_delivery.json",
    "redshift_mixed_case_lineage_spark.json",
    "sample_glue.json",
    "spark_bigquery.jsonl",
    "spark_column_lineage.jsonl",
    "spark_hive.jsonl",
]


def cites(name, column, *subtypes):
    steps = [{"type": "INDIRECT", "subtype": each} for each in subtypes]
    return {"namespace": PG, "name": f"db.public.{name}", "field": column, "transformations": steps}


def derivations(catalog):
    query = "SELECT ?a ?b { [ om:fullyQualifiedName ?b ] prov:wasDerivedFrom [ om:fullyQualifiedName ?a ] }"
    return {(row["a"], row["b"]) for row in catalog.sparql(query).rows}


@pytest.mark.parametrize("name", FILES)
def test_a_real_file_ingests_and_a_repeat_changes_nothing(catalog, name):
    assert sorted(each.name for each in shared("openlineage").iterdir()) == FILES
    assert load(catalog, shared(f"openlineage/{name}")).created > 0
    created, updated, _, deleted = counts(load(catalog, shared(f"openlineage/{name}")))
    assert (created, updated, deleted) == (0, 0, 0)


@pytest.mark.parametrize(
    "name", ["airflow_bigquery_gcs.jsonl", "spark_hive.jsonl", "spark_column_lineage.jsonl"]
)
def test_real_events_one_by_one_and_in_any_order_end_the_same(catalog, name):
    load(catalog, path := shared(f"openlineage/{name}"))
    events = [json.loads(line) for line in path.read_text().splitlines()] * 2
    random.Random(7).shuffle(events)
    with Catalog.open(None) as other:
        for each in events:
            load(other, each)
        assert derivations(other) == derivations(catalog) != set()
        assert live(other, "cg:Asset") == live(catalog, "cg:Asset")


def test_a_runs_inputs_and_outputs_add_up(catalog):
    for each in (
        event("job", [], ["c"], at=9),
        event("job", ["a"], state="START"),
        event("job", ["b"], state="RUNNING", at=5),
    ):
        load(catalog, each)
    assert upstream(catalog, "c") == ["a", "b"]
    job = catalog.get("job")
    assert (job["lastOutcome"], job["pipelineStatus"]["eventType"]) == ("Successful", "COMPLETE")
    assert {e.pipelines[0].full_name for e in catalog.lineage("c").edges} == {"etl.job"}


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    ("later", "inputs"),
    [
        (event("job", ["b"], ["c"], run="2", at=9), ["b"]),
        (event("job", ["b"], ["c"], "FAIL", run="2", at=9), ["a", "b"]),
        (event("job", ["b"], ["c"], "START", run="2", at=9), ["a", "b"]),
        (event("job", run="2", at=9), ["a"]),
    ],
    ids=["completed", "failed", "running", "silent"],
)
def test_only_a_newer_completed_run_replaces_the_edges(catalog, later, inputs, backwards):
    for each in [event("job", ["a"], ["c"]), later][:: -1 if backwards else 1]:
        load(catalog, each)
    assert upstream(catalog, "c") == inputs


def test_a_failure_shows_with_its_message(catalog):
    failed = event("job", state="FAIL", run="2", at=9)
    failed["run"]["facets"]["errorMessage"] = {"message": "No space."}
    load(catalog, event("job", ["a"], ["b"]), failed)
    job = catalog.get("job")
    assert (job["lastOutcome"], job["pipelineStatus"]["error"]) == ("Failed", "No space.")
    load(catalog, job)


def test_many_failed_runs_retire_nothing_until_one_completes(catalog):
    for n in range(runs.KEPT + 5):
        load(catalog, event("job", [f"t{n}"], ["out"], "FAIL", run=str(n), at=n))
    assert len(upstream(catalog, "out")) == runs.KEPT + 5
    load(catalog, event("job", ["t0"], ["out"], run="last", at=99))
    assert upstream(catalog, "out") == ["t0"]


def test_two_tasks_of_one_dag_do_not_link_each_others_tables(catalog):
    tasks = [
        ("one", ["a"], ["b"]),
        ("two", ["c"], ["d"]),
        ("reads", ["e"], []),
        ("writes", [], ["f"]),
    ]
    load(catalog, [event(f"dag.{name}", i, o, parent="dag") for name, i, o in tasks])
    assert live(catalog, "om:Pipeline") == ["etl.dag"]
    assert derivations(catalog) == {
        (f"postgres.db.public.{a}", f"postgres.db.public.{b}") for a, b in ("ab", "cd")
    } | {("postgres.db.public.e", "etl.dag")}
    dag = catalog.get("dag")
    assert (
        sorted(names(dag["tasks"]))
        == names(dag["pipelineStatus"]["taskStatus"])
        == ["one", "reads", "two", "writes"]
    )


def test_a_job_that_only_reads_is_downstream_of_what_it_reads(catalog):
    load(catalog, event("audit", ["a"]))
    assert [node.full_name for node in catalog.impact("a").nodes] == ["etl.audit"]


@pytest.mark.parametrize(
    ("count", "each_alone"),
    [(60, True), (10_000, False), pytest.param(10_000, True, marks=pytest.mark.full)],
)
def test_many_runs_of_one_job_do_not_grow_the_graph_or_the_history(
    catalog, tmp_path, count, each_alone
):
    def run(n):
        return [
            event("job", [dataset("a", "x")], ["b"], s, str(n), 2 * n + i)
            for i, s in enumerate(("START", "COMPLETE"))
        ]

    load(catalog, run(0))
    before, head = exported(catalog), catalog.events(limit=1000).cursor
    events = [each for n in range(1, count) for each in run(n)]
    for given in events if each_alone else [json_lines(tmp_path / "runs.jsonl", events)]:
        load(catalog, given)
    assert (exported(catalog), catalog.events(head).events) == (before, [])
    assert catalog.get("job")["pipelineStatus"]["runId"] == str(count - 1)
    [state] = catalog._backend.store.ledger.identities.source_states("jobs:etl/job").values()  # noqa: SLF001
    assert len(state["runs"]) == runs.KEPT


def test_column_lineage_marks_certain_dependants_and_rules_no_column_out(catalog):
    fields = {
        "total": {"inputFields": [cites("a", "amount"), cites("a", "day", "FILTER")]},
        "one": {"inputFields": []},
    }
    made = dataset("b", "total", "one", columnLineage={"fields": fields})
    load(catalog, event("job", [dataset("a", "amount", "day", "unused")], [made]))

    def hit(column, certainty):
        nodes = (n for n in catalog.impact(f"a.{column}").nodes if n.type != "pipeline")
        return sorted(n.full_name.rpartition(".")[2] for n in nodes if n.certainty == certainty)

    assert (hit("amount", "certain"), hit("day", "certain")) == (["total"], ["one", "total"])
    assert (hit("unused", "certain"), hit("unused", "possible")) == ([], ["b"])


def copy_of(start, name, *copied, listed=None):
    fields = {each: {"inputFields": [cites(start, each)]} for each in copied}
    return dataset(name, *(copied if listed is None else listed), columnLineage={"fields": fields})


def wrote(job, at, made, state="COMPLETE", inputs=("a",)):
    return event(job, inputs, [made] if made else [], state, run=f"{job}{at}", at=at)


NARROW = dataset("b", "id")
LATER_COLUMNS = {
    "a narrow read": ([event("reads", [NARROW], at=9)], "id email"),
    "a read of another": ([event("reads", [dataset("b", "age")], at=9)], "id email age"),
    "another job's narrow write": ([wrote("other", 9, NARROW)], "id email"),
    "a dataset event": ([{"eventTime": wrote("", 9, "b")["eventTime"], "dataset": NARROW}], "id email"),
    "a failed run": ([wrote("job", 9, NARROW, "FAIL")], "id email"),
    "a start alone": ([wrote("job", 9, NARROW, "START")], "id email"),
    "no schema": ([wrote("job", 9, "b")], "id email"),
    "an empty schema": ([wrote("job", 9, dataset("b", schema={"fields": []}))], "id email"),
    "lineage names it": ([wrote("job", 9, copy_of("a", "b", "email", listed=["id"]))], "id email"),
    "taken back": ([wrote("job", 9, NARROW)], "id"),
    "told at the start": ([wrote("job", 9, NARROW, "START"), wrote("job", 9, None, inputs=())], "id"),
    "another job writes it": ([wrote("other", 5, dataset("b", "email")), wrote("job", 9, NARROW)], "id email"),
    "read before": ([event("reads", [dataset("b", "email")], at=5), wrote("job", 9, NARROW)], "id"),
    "read since": ([wrote("job", 5, NARROW), event("reads", [dataset("b", "email")], at=9)], "id email"),
}  # fmt: skip


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize("case", LATER_COLUMNS)
def test_only_the_completed_run_of_a_job_that_wrote_a_column_takes_it_back(
    catalog, case, backwards
):
    later, left = LATER_COLUMNS[case]
    for each in [wrote("job", 1, copy_of("a", "b", "id", "email")), *later][
        :: -1 if backwards else 1
    ]:
        load(catalog, each)
    assert sorted(names(catalog.get("b")["columns"])) == sorted(left.split())
    if "email" in left:
        assert upstream(catalog, "b.email") == ["email"]


def test_a_narrow_read_keeps_nested_fields_types_and_descriptions(catalog):
    def address(*inner, **more):
        fields = [{"name": "address", "fields": [{"name": each} for each in inner], **more}]
        return dataset("b", schema={"fields": fields})

    load(catalog, wrote("job", 1, address("zip", "town", type="struct", description="Home.")))
    before = catalog.get("b")
    load(catalog, event("reads", [address("town")], at=5))
    assert catalog.get("b") == before
    load(catalog, wrote("job", 9, address("town")))
    [column] = catalog.get("b")["columns"]
    assert (names(column["children"]), column["description"]) == (["town"], "Home.")


@pytest.mark.parametrize(
    "later",
    [
        wrote("job", 9, copy_of("a", "b", "id", listed=())),
        wrote("job", 9, "b", inputs=()),
        wrote("job", 9, "c"),
        wrote("job", 9, None),
    ],
    ids=["other columns", "no input", "another output", "no output"],
)
def test_a_completed_run_that_says_less_erases_no_mapping(catalog, later):
    load(catalog, wrote("job", 1, copy_of("a", "b", "id", "email")))
    load(catalog, [later | {"run": {"runId": str(n)}} for n in range(runs.KEPT + 1)])
    load(catalog, later)
    assert upstream(catalog, "b.email") == ["email"]


def test_a_later_run_replaces_the_mapping_of_a_column_or_of_an_input_that_has_gone(catalog):
    load(catalog, wrote("job", 1, copy_of("a", "b", "id", "email")))
    load(catalog, wrote("job", 5, copy_of("c", "b", "id", listed=()), inputs=("a", "c")))
    assert [n.full_name for n in catalog.lineage("b.id").nodes] == ["postgres.db.public.c.id"]
    load(catalog, wrote("job", 9, "b", inputs=("c",)))
    assert (upstream(catalog, "b"), upstream(catalog, "b.id")) == (["c"], ["id"])


def test_an_output_that_later_runs_leave_out_keeps_its_own_sql(catalog):
    for at, made in enumerate("bc"):
        load(catalog, event("job", ["a"], [made], run=made, at=at, sql={"query": f"fill {made}"}))
    query = "SELECT ?q { [] om:sqlQuery ?q }"
    assert sorted(row["q"] for row in catalog.sparql(query).rows) == ["fill b", "fill c"]


@pytest.mark.parametrize("at_once", [False, True])
def test_a_job_that_writes_to_a_new_table_each_time_keeps_every_edge(catalog, monkeypatch, at_once):
    monkeypatch.setattr(runs, "KEPT_OUTPUTS", 1)
    monkeypatch.setattr(runs, "KEPT", 1)
    days = [
        event(
            "job", ["a"], [copy_of("a", f"day{n}", "id")], run=f"{n}", at=n, sql={"query": f"q{n}"}
        )
        for n in range(5)
    ]
    for given in [days] if at_once else days:
        load(catalog, given)
    assert [upstream(catalog, f"day{n}.id") for n in range(5)] == [["id"]] * 5
    queries = catalog.sparql("SELECT ?q { [] om:sqlQuery ?q }").rows
    assert sorted(row["q"] for row in queries) == [f"q{n}" for n in range(5)]
    load(catalog, event("job", ["b"], ["day0"], "FAIL", "failed", 6))
    assert upstream(catalog, "day0") == ["a", "b"]
    load(catalog, event("job", [], ["day2"], run="says less", at=7))
    load(catalog, event("job", ["b"], ["day0"], run="again", at=8))
    assert [upstream(catalog, f"day{n}") for n in range(5)] == [["b"], *[["a"]] * 4]


def test_a_job_with_many_outputs_restates_only_the_latest(catalog, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_OUTPUTS", 1)
    monkeypatch.setattr(runs, "KEPT", 1)
    edge, stated = datasets.edge, []
    monkeypatch.setattr(datasets, "edge", lambda *ends: stated.append(ends) or edge(*ends))
    for at in range(8):
        stated.clear()
        load(catalog, wrote("job", at, f"day{at}"))
    assert len(stated) == 3


@pytest.mark.parametrize("order", [1, -1])
def test_lineage_passes_through_an_ephemeral_model_of_dbt(catalog, order):
    def model(name, materialized):
        return dataset(name, dbt_model={"config": {"materialized": materialized}})

    sql = """with __dbt__cte__paid as (select * from "db"."public"."orders" join public.fees using (id))
        select * from __dbt__cte__paid join "db"."public"."people" using (id)"""
    inputs = [model("paid", "ephemeral"), model("people", "view")]
    for each in [event("test", ["paid"]), event("m", inputs, ["m"], sql={"query": sql})][::order]:
        load(catalog, each)
    assert upstream(catalog, "table:m") == ["fees", "orders", "people"]
    assert "postgres.db.public.paid" not in live(catalog)
    load(catalog, event("paid", ["orders"], [model("paid", "table")], at=9))
    assert upstream(catalog, "table:paid") == ["orders"]


@pytest.mark.parametrize("sql", [None, {"query": "selec ((("}])
def test_an_ephemeral_model_whose_tables_are_unknown_gets_a_warning(catalog, sql):
    paid = dataset("paid", dbt_model={"config": {"materialized": "ephemeral"}})
    [warning] = load(catalog, event("j", [paid], ["m"], sql=sql)).warnings
    assert "db.public.paid is an ephemeral model, and no table was found" in warning.message


def test_events_remove_no_column_of_another_source_and_do_not_keep_its_table_alive(catalog):
    own = table("postgres.db.public.b", "id", "email")
    load(catalog, own, source="team", sync=True)
    load(catalog, wrote("job", 1, dataset("b", "id", "email")), wrote("job", 9, NARROW))
    assert names(catalog.get("b")["columns"]) == ["id", "email"]
    load(catalog, table("postgres.db.public.other"), source="team", sync=True)
    load(catalog, wrote("job", 20, dataset("b", "id", "age")))
    assert "postgres.db.public.b" not in live(catalog)


def test_source_state_of_format_1_still_gives_the_same_columns():
    fields = [{"name": "id", "type": "int"}, {"name": "at", "fields": [{"name": "day"}]}]
    state = {"facets": {"schema": [5, {"fields": fields}]}, "cited": {"gone": 1, "email": 7}}
    columns.prepare(state)
    assert names(columns.of(state)) == ["id", "at", "email"]
    columns.add_schema(state, {"fields": fields[:1]}, 9, "job")
    columns.take_back(state, "job", 9)
    assert [(c["name"], names(c.get("children", []))) for c in columns.of(state)] == [
        ("id", []),
        ("at", ["day"]),
        ("email", []),
    ]


def test_a_dataset_that_only_column_lineage_cites_is_an_input(catalog):
    lineage = {"fields": {"x": {"inputFields": [cites("lookup", "y")]}}}
    load(catalog, event("job", ["a"], [dataset("b", columnLineage=lineage)]))
    assert upstream(catalog, "b") == ["a", "lookup"]
    assert upstream(catalog, "b.x") == ["y"]
    assert catalog.get("lookup")["placeholder"] is True


def test_job_and_dataset_events_describe_and_the_latest_facet_counts(catalog):
    def told(at, **facets):
        return {"eventTime": event("", at=at)["eventTime"], "dataset": dataset("b", **facets)}

    owners = {"owners": [{"name": "team:core"}, {"name": "ann"}]}
    static = {
        k: v
        for k, v in event("job", ["a"], ["b"], ownership=owners).items()
        if k not in ("run", "eventType")
    }
    for each in (
        static,
        told(5, documentation={"description": "New."}, ownership=owners),
        told(1, documentation={"description": "Old."}),
    ):
        load(catalog, each)
    assert (catalog.get("b")["description"], upstream(catalog, "b")) == ("New.", ["a"])
    assert [(o["type"], o["name"]) for o in catalog.get("job")["owners"]] == [
        ("team", "core"),
        ("user", "ann"),
    ]
    assert "lastOutcome" not in catalog.get("job")
    load(catalog, told(9, documentation={"_deleted": True}))
    assert "description" not in catalog.get("b")


def test_a_symlink_makes_a_path_its_table_for_earlier_jobs_too(catalog):
    path = dataset("/warehouse/t", namespace="s3a://lake")
    load(catalog, event("reads", [path], ["report"]))
    assert live(catalog, "om:Container") == ["s3.lake", "s3.lake.warehouse/t"]
    link = {"identifiers": [{"namespace": "hive://meta", "name": "sales.t", "type": "TABLE"}]}
    load(
        catalog,
        event(
            "writes", ["raw"], [dataset("warehouse/t", "id", namespace="s3://lake", symlinks=link)]
        ),
    )
    assert catalog.get("s3://lake/warehouse/t")["fullyQualifiedName"] == "hive.default.sales.t"
    assert (upstream(catalog, "report", depth=None), live(catalog, "om:Container")) == (
        ["raw", "t"],
        [],
    )


def test_a_password_in_a_namespace_and_a_jobs_configuration_are_not_kept(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        secret = dataset("db.public.a", namespace="postgres://me:hunter2@db")
        report = load(
            catalog, event("job", [secret], ["b"], spark_properties={"password": "hunter2"})
        )
        assert live(catalog) == ["postgres.db.public.a", "postgres.db.public.b"]
    assert "1 spark_properties" in report.warnings[0].message
    assert b"hunter2" not in ledger_bytes(tmp_path)


@pytest.mark.parametrize(
    ("change", "path"),
    [
        ({"eventTime": "noon"}, "/eventTime"),
        ({"eventType": "DONE"}, "/eventType"),
        ({"job": None}, "/job"),
        ({"inputs": [{"namespace": PG, "name": ""}]}, "/inputs/0/name"),
        (
            {"outputs": [dataset("b", schema={"fields": [{"name": 7}]})]},
            "/outputs/0/facets/schema/fields/0/name",
        ),
        ({"job": {"namespace": "etl", "name": "\ud800"}}, ""),
    ],
)
def test_a_malformed_event_is_refused_alone(catalog, change, path):
    report = catalog.ingest(event("bad", ["x"], ["y"]) | change, event("job", ["a"], ["b"]))
    assert [each.path for each in report.refused] == [path]
    assert len(live(catalog)) == 2


def test_removing_the_source_forgets_its_runs(catalog):
    load(catalog, event("job", ["a"], ["b"], at=9))
    catalog.remove_source("openlineage")
    assert live(catalog, "cg:Asset") == []
    load(catalog, event("job", ["c"], ["b"], run="0"))
    assert upstream(catalog, "b") == ["c"]


def test_tasks_that_only_read_or_only_write_are_listed_and_link_nothing(catalog):
    load(
        catalog,
        event("dag.export", ["a"], parent="dag"),
        event("dag.fetch", [], ["b"], parent="dag"),
    )
    assert [node.full_name for node in catalog.impact("a").nodes] == ["etl.dag"]
    assert [node.full_name for node in catalog.lineage("b").nodes] == ["etl.dag"]
    assert [node.full_name for node in catalog.impact("etl.dag").nodes] == ["postgres.db.public.b"]
    load(
        catalog,
        {"entityType": "lineage", "fromEntity": "etl.dag", "toEntity": "postgres.db.public.b"},
    )
    assert len(catalog.impact("a").nodes) == 2


def test_a_job_that_rewrites_a_table_depends_on_it(catalog):
    load(catalog, event("compact", ["a"], ["a"]))
    assert [node.full_name for node in catalog.impact("a").nodes] == ["etl.compact"]
