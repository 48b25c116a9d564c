"""Cases, their results, and what lineage and impact say of them."""

import io
import random
from contextlib import closing

import pytest

from kg import Catalog, NotFoundError, UsageError
from kg.graph import walk
from kg.model.actors import local_admin
from kg.model.quality import Result
from kg.model.records import Record
from kg.model.times import now
from kg.operations.base import Session
from kg.operations.records import Put
from tests.builders import (
    SCHEMA,
    dataset,
    edge,
    entity,
    event,
    exported,
    full,
    load,
    reached,
    refusals,
    table,
)
from tests.ledgers import ledger_in
from tests.write.test_identity_histories import correct, random_message


def case(name, of="a", **fields):
    return {"entityType": "testCase", "entity": full(of), "name": name, **fields}


def failed(name, of="a", **fields):
    return case(name, of, testCaseStatus="Failed", **fields)


def run(catalog, time, status, name="t", by="runner", **fields):
    record = Record(case(name, **fields), source=by, result=Result(time, status, {}))
    store = catalog._backend.store  # noqa: SLF001 - No file can bring a result.
    return Session(store, local_admin(name=by), pytest.fail).run(Put([record]))[0]


def runs(catalog, ref="t"):
    return [(each.timestamp, each.status) for each in catalog.tests(ref).cases[0].results]


def listed(catalog, ref=None, **options):
    return [each.name for each in catalog.tests(ref, **options).cases]


def failing(answer):
    return [test.name for test in answer.failing_tests]


def marks(answer):
    return {n.full_name.removeprefix(f"{SCHEMA}."): failing(n) for n in answer.nodes if failing(n)}


def test_the_latest_result_decides_and_only_a_change_makes_a_version(catalog):
    load(catalog, table("a"))
    for time, status in [(10, "Success"), (30, "Success"), (20, "Failed"), (30, "Success")]:
        assert run(catalog, time, status).entity.version == 1
    assert runs(catalog) == [(30, "Success"), (20, "Failed"), (10, "Success")]
    for time, status, by in [(40, "Failed", "x"), (50, "Success", "y"), (60, "Failed", "x")]:
        assert run(catalog, time, status, by=by).entity.document["testCaseStatus"] == status
    assert len(catalog.history("t")) == 4
    assert run(catalog, 60, "Success").entity.document["testCaseStatus"] == "Success"


def test_a_result_overrules_a_status_that_a_file_stated_since(catalog):
    load(catalog, table("a"))
    run(catalog, 10, "Success")
    load(catalog, failed("t"))
    assert listed(catalog, failing=True) == ["t"]
    run(catalog, 20, "Success")
    load(catalog, failed("t"))
    assert listed(catalog, failing=True) == []


def test_a_stated_status_does_not_clear_a_failed_run(catalog):
    load(catalog, table("a"))
    run(catalog, 10, "Success")
    older = exported(catalog, "jsonl")
    run(catalog, 20, "Failed")
    [warning] = load(catalog, io.BytesIO(older)).warnings
    assert "latest result is Failed" in warning.message and failing(catalog.impact("a")) == ["t"]
    run(catalog, 30, "Success")
    assert listed(catalog, failing=True) == []


def test_a_queued_run_keeps_the_last_status_which_does_not_expire(catalog):
    load(catalog, table("a"))
    assert run(catalog, 15, "Queued").entity.document["testCaseStatus"] == "Queued"
    run(catalog, 10, "Failed")
    run(catalog, 20, "Queued")
    catalog.set_retention("results", "1d")
    catalog.apply_retention()
    run(catalog, 30, "Queued")
    assert runs(catalog) == [(30, "Queued"), (20, "Queued"), (10, "Failed")]
    assert failing(catalog.impact("a")) == ["t"]


@pytest.mark.parametrize(
    ("time", "expected"),
    [
        (20, [(20, "Failed"), (10, "Success")]),
        (10, [(10, "Failed")]),
        (5, [(10, "Success"), (5, "Failed")]),
    ],
)
def test_merged_cases_have_the_results_of_both(catalog, time, expected):
    load(catalog, table("a"), table("b"))
    run(catalog, time, "Failed")
    run(catalog, 10, "Success", of="b")
    catalog.merge("a", "b")
    assert runs(catalog, "b.t") == expected
    assert catalog.get("b.t")["testCaseStatus"] == expected[0][1]


def test_a_refused_write_stores_no_result(catalog):
    load(catalog, table("a"))
    run(catalog, 10, "Success")
    assert "column that exists" in run(catalog, 20, "Failed", column="none").refused[0].message
    assert "day ahead" in run(catalog, now() * 1000, "Failed").refused[0].message
    assert "Give milliseconds" in run(catalog, now() // 1000, "Failed").refused[0].message
    assert runs(catalog) == [(10, "Success")]


def test_results_expire_but_for_the_latest_and_are_erased_with_their_asset(tmp_path):
    with Catalog.open(tmp_path) as catalog, closing(ledger_in(tmp_path)) as ledger:
        load(catalog, table("a"))
        old = run(catalog, 5, "Failed", "old").entity.id
        for time in (10, 20, 30, 40, 50):
            run(catalog, time, "Success")
        with ledger.transaction():
            assert [ledger.results.expire(40, 2) for _ in range(3)] == [2, 1, 0]
        assert (runs(catalog), runs(catalog, "old")) == (
            [(50, "Success"), (40, "Success")],
            [(5, "Failed")],
        )
        catalog.set_retention("results", "1d")
        assert catalog.apply_retention().expired["results"] == 1
        assert catalog.delete("a", hard=True) == 3
        assert ledger.results.latest(old) is None and listed(catalog) == []


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (case("t", "aa"), 'no table named "wh.db.public.aa"'),
        (entity("testCase", "kafka.none.t"), 'no topic named "kafka.none"'),
        (case("t") | {"entity": "dashboard:bi.x"}, "must be a table or topic, not a dashboard"),
        (entity("testCase", "a.b"), "is not of the form"),
    ],
)
def test_a_case_needs_its_asset(catalog, record, said):
    load(catalog, table("a"))
    assert said in refusals(catalog, record)[0]


def test_a_case_follows_its_asset_through_a_rename_and_a_merge(catalog):
    load(catalog, table("a", "x"), table("b", "x"))
    run(catalog, 10, "Failed", column="x")
    catalog.rename("a", "c")
    assert run(catalog, 20, "Failed", column="x").entity.full_name == f"{SCHEMA}.c.t"
    catalog.merge("c", "b")
    assert catalog.get("t")["column"] == f"{SCHEMA}.b.x" and len(runs(catalog)) == 2
    assert failing(catalog.lineage("b")) == ["t"]


def test_a_case_goes_and_comes_back_with_its_asset_and_never_keeps_it(catalog):
    load(catalog, table("a"), table("b"), source="db", sync=True)
    load(catalog, failed("t"), case("gone"), entity("testSuite", "s", tests=[f"{SCHEMA}.a.t"]))
    catalog.delete("gone")
    catalog.delete("a")
    load(catalog, failed("t", description="Changed."))
    assert listed(catalog) == listed(catalog, "s") == []
    with pytest.raises(NotFoundError):
        catalog.get("a")
    catalog.undelete("a")
    assert listed(catalog) == listed(catalog, "s") == ["t"]
    assert load(catalog, table("b"), source="db", sync=True).deleted == 2
    load(catalog, table("a"), table("b"), source="db", sync=True)
    assert listed(catalog, "s") == ["t"]


def test_a_source_retires_its_table_though_another_tests_it_and_check_says_so(catalog):
    load(catalog, table("a"), table("b"), edge("a", "b"), source="db", sync=True)
    load(catalog, case("t"), edge("a", "b"))
    [found] = catalog.check(table("b"), source="db", sync=True).as_json()["breaking"]
    assert [each["fullyQualifiedName"] for each in found["impacted"]] == [full("b")]


def test_cases_do_not_count_towards_the_retirement_guard(catalog):
    tables, cases = [table(f"a{n}") for n in range(12)], [case(f"t{n}", "a0") for n in range(30)]
    load(catalog, tables, cases, source="s", sync=True)
    assert "11 of the 12" in refusals(catalog, tables[0], cases, source="s", sync=True)[0]
    assert load(catalog, tables, source="s", sync=True).deleted == 30


def test_tests_are_listed_by_asset_container_column_or_definition(catalog):
    topic = entity("topic", "wh.db", messageSchema={"schemaFields": [{"name": "f"}]})
    of_topic = {"entityType": "testCase", "entity": "wh.db", "name": "m", "column": "f"}
    cases = [case("p", column="x", testDefinition="d"), failed("q"), case("r", "b"), of_topic]
    load(catalog, table("a", "x"), table("b"), topic, entity("testDefinition", "d"), cases)
    assert listed(catalog) == ["q", "m", "p", "r"]
    assert listed(catalog, "database:wh.db") == ["q", "p", "r"]
    assert (listed(catalog, "topic:wh.db"), listed(catalog, "a.x")) == (["m"], ["p"])
    assert listed(catalog, "d") == ["p"]
    report = catalog.tests(limit=1)
    assert (report.counts, report.truncated) == ({"Failed": 1, "NotRun": 3}, True)
    with pytest.raises(UsageError, match="has no tests"):
        catalog.tests("PII")


def test_lineage_marks_nodes_and_impact_looks_upstream(catalog):
    tables = [table(name, "x", "y") for name in ("a", "b", "c", "d", "aside")]
    edges = [edge(*ends, {"x": ["x"], "y": ["y"]}) for ends in ("ab", "bc", "cd")]
    cases = [failed("on_x", column="x"), case("whole", "b", testCaseStatus="Aborted")]
    cases += [failed("own", "c", column="y"), failed("below", "d"), failed("other", "aside")]
    load(catalog, tables, edges, cases, case("fine", testCaseStatus="Success"))
    up, down = catalog.lineage("c"), catalog.impact("c", depth=1)
    assert marks(up) == {"a": ["on_x"], "b": ["whole"]} and marks(down) == {"d": ["below"]}
    assert failing(up) == failing(down) == ["own", "on_x", "whole"]
    assert marks(catalog.lineage("c.y")) == {"b.y": ["whole"]}
    assert failing(catalog.impact("c.x")) == ["on_x", "whole"]
    assert set(reached(catalog.impact(SCHEMA))) == {"a", "b", "c", "d", "aside"}


def test_the_impact_of_a_container_has_the_failures_in_it_and_upstream(catalog):
    raw = "wh.db.raw.r"
    load(catalog, table("a"), table(raw), edge(raw, "a"), failed("inside"), failed("above", raw))
    assert failing(catalog.impact(SCHEMA)) == ["inside", "above"]


def test_without_a_failing_test_a_walk_makes_only_one_query_about_tests(catalog, monkeypatch):
    load(catalog, table("a"), table("b"), edge("a", "b"), case("t", testCaseStatus="Success"))
    asked, rows = [], walk._rows  # noqa: SLF001
    monkeypatch.setattr(walk, "_rows", lambda g, text: asked.append(text) or rows(g, text))
    catalog.impact("a")
    assert sum("cg:test" in text for text in asked) == 1
    assert not any("cg:pipedTo" in text for text in asked)


def test_a_test_does_not_make_an_entity_of_the_same_name_ambiguous(catalog):
    load(catalog, table("a", "x"), table("unique"), case("x"), entity("testDefinition", "unique"))
    assert catalog.get("unique")["entityType"] == "table"
    assert "entityType" not in catalog.get(f"{SCHEMA}.a.x")
    assert catalog.get(f"testCase:{SCHEMA}.a.x")["entityType"] == "testCase"
    assert [hit.type for hit in catalog.search("unique").hits] == ["table"]
    assert catalog.search("x type:testCase").total == 1


@pytest.mark.parametrize("syntax", ["jsonl", "turtle"])
def test_an_export_brings_cases_back(catalog, syntax):
    of_topic = entity("testCase", "kafka.clicks.m")
    load(catalog, table("a", "x"), entity("topic", "kafka.clicks"), of_topic)
    run(catalog, 10, "Failed", column="x")
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, syntax)))
        assert [(c.name, c.column, c.status) for c in other.tests().cases] == [
            ("t", "x", "Failed"),
            ("m", None, None),
        ]


def test_openlineages_assertions_are_cases(catalog):
    def asserted(at, *outcomes, column="id"):
        listed = [{"assertion": "unique", "column": column, "success": each} for each in outcomes]
        facet = {"assertions": listed}
        return event("job", [dataset("a", "id", dataQualityAssertions=facet)], at=at, run=str(at))

    assert load(catalog, asserted(2, False, True), asserted(1, True)).warnings == []
    load(catalog, asserted(0, True))
    assert [status for _, status in runs(catalog, "unique_id")] == ["Failed", "Success", "Success"]
    assert "dataQualityAssertions/assertions/0/success" in refusals(catalog, asserted(3, "no"))[0]
    load(catalog, asserted(4, False, column="unseen"))
    assert [(c.name, c.column) for c in catalog.tests(failing=True).cases] == [
        ("unique_id", "id"),
        ("unique_unseen", None),
    ]


@pytest.mark.parametrize("seed", range(15))
def test_a_case_stays_with_its_table_whatever_people_correct(catalog, seed):
    chance, known, tested = random.Random(seed), [], []
    for number in range(12):
        if known and chance.random() < 0.5:
            correct(catalog, chance, known, number)
            continue
        message, ends = random_message(chance, number)
        load(catalog, message)
        known += ends
        holder = catalog.get(ends[0])["fullyQualifiedName"]
        load(catalog, failed(f"t{number}", holder))
        tested.append(f"t{number}")
    query = "SELECT ?c ?t { [] cg:testedAsset/om:fullyQualifiedName ?t ; om:fullyQualifiedName ?c }"
    pairs = [(*row["c"].rpartition("."), row["t"]) for row in catalog.sparql(query).rows]
    assert all(holder == asset for holder, _, _, asset in pairs)
    assert sorted(name for _, _, name, _ in pairs) == sorted(tested)


def test_health_forgets_a_removed_result_though_the_status_stays(catalog):
    load(catalog, table("a"), case("t"))
    run(catalog, 1, "Failed")
    before = catalog.health("a")
    run(catalog, 2, "Failed", by="bad")
    assert catalog.health("a") != before
    catalog.remove_source("bad")
    assert catalog.health("a") == before


def test_removing_a_source_takes_its_results_back(catalog):
    load(catalog, table("a"), case("t"), case("idle"))
    run(catalog, 1, "Failed")
    for time, name in ((1, "t"), (2, "t"), (2, "idle")):
        run(catalog, time, "Failed" if time == 1 else "Success", name, by="bad")
    assert listed(catalog, failing=True) == []
    catalog.remove_source("bad")
    assert (runs(catalog), runs(catalog, "idle")) == ([(1, "Failed")], [])
    assert catalog.tests().counts == {"Failed": 1, "NotRun": 1}
