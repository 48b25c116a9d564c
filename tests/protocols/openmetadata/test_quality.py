"""The routes under `dataQuality`, by hand and with OpenMetadata's own client."""

import json
import sqlite3
from contextlib import closing
from urllib.parse import quote

import pytest

from kg import Catalog
from tests.builders import load, table
from tests.protocols.openmetadata.api import op
from tests.protocols.openmetadata.test_client import run, script, workflow
from tests.servers import as_process

CASES, SUITES = "dataQuality/testCases", "dataQuality/testSuites"


def link(api, column=None, name="t"):
    return f"<#E::table::{api.schema}.{name}{f'::columns::{column}' if column else ''}>"


def put_case(api, name, *place):
    request = {"name": name, "entityLink": link(api, *place)}
    return api.ok("PUT", CASES, request | {"testDefinition": "columnValuesToBeUnique"})


def results(case):
    return f"{CASES}/testCaseResults/{quote(case['fullyQualifiedName'], safe='')}"


def test_one_name_serves_for_several_columns_and_the_table(person):
    columns = ("a", "b.c", "d/e: f")
    person.put("t", *columns)
    made = [put_case(person, "same", column) for column in (*columns, None)]
    assert [put_case(person, "same", column) for column in (*columns, None)] == made
    assert len({case["id"] for case in made}) == 4 and {case["name"] for case in made} == {"same"}
    for case in made:
        assert (
            person.ok("GET", f"{CASES}/name/{quote(case['fullyQualifiedName'], safe='')}") == case
        )
        assert person.ok("GET", CASES, entityLink=case["entityLink"])["data"] == [case]
    assert person.ok("GET", CASES, entityLink=link(person), includeAllTests=True)["paging"] == {
        "total": 4
    }


def test_a_case_of_a_topic_has_results_and_a_suite(bot):
    bot.ok("PUT", "topics", {"name": "a.b", "service": bot.service})
    case = bot.ok("PUT", CASES, {"name": "m", "entityLink": f'<#E::topic::{bot.service}."a.b">'})
    bot.ok("POST", results(case), {"timestamp": 1, "testCaseStatus": "Failed", "result": None})
    page = bot.ok("GET", CASES, testSuiteId=case["testSuite"]["id"], testCaseStatus="Failed")
    assert page["data"][0]["testCaseResult"] == {"timestamp": 1, "testCaseStatus": "Failed"}
    own = bot.ok("GET", f"{SUITES}/name/{case['testSuite']['fullyQualifiedName']}")
    assert [each["id"] for each in own["tests"]] == [case["id"]]


def test_a_case_is_taken_out_of_a_suite(person):
    person.put("t", "a")
    ids = [put_case(person, name)["id"] for name in "pq"]
    suite = person.ok("PUT", SUITES, {"name": person.service})["id"]
    person.ok("PUT", f"{CASES}/logicalTestCases", {"testSuiteId": suite, "testCaseIds": ids})
    left = person.ok("DELETE", f"{CASES}/logicalTestCases/{suite}/{ids[0]}")
    assert [each["id"] for each in left["tests"]] == ids[1:]


def test_wrong_requests_are_explained(person):
    person.put("t", "a")
    case, fine = put_case(person, "p", "a"), {"timestamp": 1, "testCaseStatus": "Failed"}
    for body, said in [
        ({"testCaseStatus": "Failed"}, "Add `timestamp`"),
        (fine | {"testCaseStatus": "Bad"}, "testCaseStatus"),
        (fine | {"failedRow": 1}, 'Did you mean "failedRows"'),
        (fine | {"failedRows": -1}, "failedRows"),
        (fine | {"timestamp": 2**53}, "day ahead"),
        ([], "object"),
    ]:
        assert said in person.fails(400, "POST", results(case), body)
    assert person.ok("GET", results(case))["data"] == []
    for written, said in [("t", "write <#E::"), (link(person, "z"), "column that exists")]:
        assert said in person.fails(400, "PUT", CASES, {"name": "q", "entityLink": written})
    missing = {"name": "q", "entityLink": link(person, name="u")}
    assert "no table named" in person.fails(400, "PUT", CASES, missing)
    patch = [op("add", "/testCaseStatus", "Success")]
    assert "cannot change" in person.fails(400, "PATCH", f"{CASES}/{case['id']}", patch)


def test_the_sdk_keeps_definitions_cases_suites_and_results(server):
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("orders", "id", "email"))
        script("quality.py", server)
        [case] = catalog.tests("nightly", results=5).cases
        assert (case.column, case.status, len(case.results)) == ("email", "Failed", 3)
        assert len(catalog.history(case.id)) == 2


@pytest.mark.full
@as_process
def test_the_test_suite_workflow_runs_new_cases_and_stored_ones(server, tmp_path):
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.executescript("create table t (a int); insert into t values (1), (null)")
    workflow(server, tmp_path, "any", "sqlite", "DatabaseMetadata")
    settings = json.loads((tmp_path / "workflow.json").read_text())
    tested = {"type": "TestSuite", "entityFullyQualifiedName": "lite.shop.main.t"}
    settings["source"] = {
        "type": "sqlite",
        "serviceName": "lite",
        "sourceConfig": {"config": tested},
    }
    filled = {"name": "filled", "testDefinitionName": "columnValuesToBeNotNull", "columnName": "a"}
    rows = {"name": "rows", "testDefinitionName": "tableRowCountToEqual"}
    rows["parameterValues"] = [{"name": "value", "value": "2"}]
    for config in ({"testCases": [filled, rows]}, {}):
        settings["processor"] = {"type": "orm-test-runner", "config": config}
        (tmp_path / "tests.json").write_text(json.dumps(settings))
        done = run("metadata", "test", "-c", "tests.json", cwd=tmp_path)
        assert "ERROR" not in done.stdout + done.stderr, done.stdout + done.stderr
    with Catalog.open(server.folder) as catalog:
        found = [(c.name, c.status, len(c.results)) for c in catalog.tests(results=5).cases]
    assert found == [("filled", "Failed", 2), ("rows", "Success", 2)]
