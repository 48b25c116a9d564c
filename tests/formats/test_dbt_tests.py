"""dbt's data tests, and `run_results.json`."""

import json

import pytest

from kg import UnreadableError
from tests.builders import counts, live, load, shared


def model(name, *parents, **more):
    node = {"resource_type": "model", "database": "db", "schema": "s", "name": name}
    depends_on = {"nodes": [f"model.p.{each}" for each in parents]}
    return node | {"columns": {"id": {"name": "id"}}, "depends_on": depends_on} | more


def check(name, *read, kind=None, **arguments):
    depends_on = {"nodes": [f"model.p.{each}" for each in read]}
    generic = {"test_metadata": {"name": kind, "kwargs": arguments}} if kind else {}
    return {"resource_type": "test", "name": name, "depends_on": depends_on} | generic


NODES = {
    "model.p.a": model("a", compiled_code="select 1 as id"),
    "model.p.b": model("b", "a", compiled_code="select id from db.s.a"),
    "model.p.e": model("e", config={"materialized": "ephemeral"}),
    "test.p.filled.1": check("filled", "a", kind="not_null", column_name="ID"),
    "test.p.filled.2": check("filled", "a", kind="not_null", column_name="id + 1"),
    "test.p.known": check("known", "b", "a", kind="relationships", model="{{ ref('b') }}"),
    "test.p.sums": check("sums", "a", "b"),
    "test.p.passing": check("passing", "e", kind="unique"),
}


def write(file, kind, **content):
    metadata = {"dbt_schema_version": f"https://schemas.getdbt.com/dbt/{kind}/v6.json"}
    metadata |= {"adapter_type": "postgres", "project_name": "p"} | content.pop("metadata", {})
    file.write_text(json.dumps({"metadata": metadata} | content))
    return file


def results(folder, day=1, which="build", name="run_results.json", **outcomes):
    rows = [
        {"unique_id": f"test.p.{key.replace('_', '.')}", "status": status, "failures": 3}
        | {"message": "Got 3 results"}
        for key, status in outcomes.items()
    ]
    when = {"generated_at": f"2024-01-0{day}T00:00:00Z"}
    return write(folder / name, "run-results", metadata=when, args={"which": which}, results=rows)


@pytest.fixture
def target(tmp_path):
    (folder := tmp_path / "target").mkdir()
    write(folder / "manifest.json", "manifest", nodes=NODES)
    return folder


def statuses(catalog):
    return {
        ".".join(filter(None, (c.asset[-1], c.column, c.name))): c.status
        for c in catalog.tests().cases
    }


def test_tests_become_cases_and_a_run_gives_them_results(catalog, target):
    results(target, filled_1="fail", filled_2="skipped", known="error", sums="pass")
    assert load(catalog, target).warnings == []
    assert statuses(catalog) == {
        "a.id.filled": "Failed",
        "a.p_filled_2": None,
        "b.known": "Aborted",
        "a.sums": "Success",
        "b.sums": "Success",
    }
    [result] = catalog.tests("filled").cases[0].results
    assert result.details == {"result": "Got 3 results", "failedRows": 3}
    assert counts(load(catalog, target, target / "run_results.json")) == (0, 0, 8, 0)
    assert catalog.check(target).passed


def test_only_a_real_and_later_run_changes_a_status(catalog, target):
    results(target, 2, filled_1="warn")
    load(catalog, target)
    results(target, 3, "generate", filled_1="error")
    load(catalog, target)
    results(target, 4, filled_1="pass")
    load(catalog, target, dry_run=True)
    load(catalog, results(target, 1, name="older.json", filled_1="pass"))
    (target / "run_results.json").unlink()
    load(catalog, target)
    [case] = catalog.tests("filled").cases
    assert (case.status, [r.status for r in case.results]) == ("Failed", ["Failed", "Success"])


@pytest.mark.parametrize(
    ("said", "status"), [("runtime error", "Aborted"), ("FAIL", "Failed"), ("success", "Failed")]
)
def test_an_unusual_status_does_not_leave_a_test_passing(catalog, target, said, status):
    results(target, 1, filled_1="pass")
    load(catalog, target)
    load(catalog, results(target, 2, filled_1=said))
    assert statuses(catalog)["a.id.filled"] == status


def test_a_test_that_the_project_drops_is_retired_and_breaks_nothing(catalog, target):
    load(catalog, target)
    write(target / "manifest.json", "manifest", nodes={k: NODES[k] for k in [*NODES][:4]})
    assert catalog.check(target).passed
    load(catalog, target)
    assert [*statuses(catalog)] == ["a.id.filled"]
    assert live(catalog, "om:TestDefinition") == ["not_null"]


def test_results_that_match_no_case_are_reported(catalog, target):
    results(target, passing="fail", other="pass")
    said = " ".join(each.message for each in load(catalog, target).warnings)
    assert "'test.p.passing' fails, but it is of no table" in said and "lacks 1 of its" in said


def test_unreadable_results_store_nothing(catalog, target):
    write(target / "run_results.json", "run-results", results=[{"status": "pass"}])
    with pytest.raises(UnreadableError, match=r"run_results\.json.*Run dbt test again"):
        catalog.ingest(target)
    assert statuses(catalog) == {}


def test_a_server_is_sent_the_files_beside_the_one_named(cli, server, target):
    results(target, filled_1="pass")
    cli("ingest", target, "--data", server.folder)
    cli("ingest", results(target, 2, filled_1="fail"), "--data", server.folder)
    first, second, summary = cli("tests", "filled", "--data", server.folder).out.splitlines()
    assert first.split()[:3] == ["failed", "postgres.db.s.a.id", "filled"]
    assert second.startswith("passed") and summary == "1 test: 1 failed."
    answer = cli("lineage", "b", "--json", "--data", server.folder).json
    assert answer["nodes"][0]["failingTests"] == answer["failingTests"]
    assert [each["column"] for each in answer["failingTests"]] == ["id"]
    assert server.http.ok("GET", "/api/kg/tests", failing=True)["cases"][0]["name"] == "filled"


def test_a_run_is_not_shown_with_a_status_that_it_did_not_have(cli, target):
    results(target, filled_1="pass")
    cli("ingest", target)
    stated = {"entityType": "testCase", "fullyQualifiedName": "postgres.db.s.a.filled"}
    (file := target / "stated.json").write_text(json.dumps(stated | {"testCaseStatus": "Failed"}))
    cli("ingest", file)
    case, run, _ = cli("tests", "filled").out.splitlines()
    assert case.split() == ["failed", "postgres.db.s.a.id", "filled"] and run.startswith("passed")


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pagila_postgres_v11", {"Success": 7}),
        ("jaffle_shop_duckdb_v12", {"NotRun": 27}),
        ("jaffle_shop_bigquery_v1", {"NotRun": 21}),
    ],
)
def test_real_projects_give_their_expected_cases(catalog, name, expected):
    load(catalog, shared(f"dbt/{name}"))
    assert catalog.tests().counts == expected
    for case in catalog.tests("testDefinition:relationships").cases:
        table = case.asset.rpartition(".")[2]
        assert case.column and (case.name.startswith(f"relationships_{table}") or "alias" in table)
