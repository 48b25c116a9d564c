"""`unused` leads people to drop tables, so each doubt has to make it say "not known"."""

from dataclasses import replace

import pytest

from kg import Catalog
from kg.model.mappings import ONLY_WRITTEN
from kg.model.records import Record
from kg.model.usage import DAY, EVERY_COLUMN
from tests.builders import SCHEMA, edge, entity, load, table
from tests.connectors.crawls import crawled, file_database
from tests.mcp.test_answers import ask
from tests.usage.logs import at, count, covering, use

pytestmark = pytest.mark.usefixtures("clock")

A, B, VIEW = table("a", "x", "y"), table("b", "x"), table("b", "x", tableType="View")
BOARD = entity("dashboard", "bi.sales")
TO_BOARD = edge("b", "dashboard:bi.sales")
MAPPED = edge("a", "b", {"x": ["x"]})
ALL, READ_A, READ_B = covering(), use("a", "x"), use("b", "x")
KEY = {"constraintType": "FOREIGN_KEY", "columns": ["x"], "referredColumns": [f"{SCHEMA}.a.x"]}
TEST = entity("testDefinition", "valid")
RELATED = [{"name": "to", "value": "source('raw', 'A')"}, {"name": "field", "value": "y"}]


def promise(name, **more):
    promised = {"entity": f"table:{SCHEMA}.{name}", "schema": [{"name": "x"}]}
    return entity("dataContract", "promise", **promised, **more)


def checked(name, **more):
    return entity("testCase", f"{SCHEMA}.{name}.t", column="x", testDefinition="valid", **more)


CASES = {
    "no log": ([A], [], {"a": "no log covers it"}),
    "nobody reads": ([A], [ALL], {"a": None}),
    "only written": ([A], [ALL, use("a", "x", kind="write")], {"a": None}),
    "written by a script": ([A, entity("pipeline", "sql.load"), edge("a", "pipeline:sql.load", description=ONLY_WRITTEN)], [ALL], {"a": None}),
    "read before the window": ([A], [ALL, use("a", times=[at(31)])], {"a": None}),
    "read today": ([A], [ALL, use("a", "x", "y", times=[at(0, 1)])], {}),
    "a short log": ([A], [covering(days=29)], {"a": "only 29 of"}),
    "a log that has stopped": ([A], [covering(days=90, until=2)], {"a": "only 29 of the days, and not all of 2024-10-03"}),
    "two logs": ([A], [covering(until=9), covering(SCHEMA, 8, source="new")], {"a": None}),
    "another schema": ([table("wh.db.s.c"), A], [covering("wh.db.s")], {"a": "no log", "wh.db.s.c": None}),
    "not understood": ([A], [ALL, use("a", kind="unclear")], {"a": "not understood"}),
    "a column": ([A], [ALL, READ_A], {"a.y": None}),
    "select *": ([A], [ALL, use("a", columns=EVERY_COLUMN)], {}),
    "count(*)": ([A], [ALL, use("a")], {"a.x": None, "a.y": None}),
    "a log without columns": ([A], [covering(columns=False), READ_A], {"a.y": "columns"}),
    "a read without columns": ([A], [ALL, READ_A, use("a", columns=None)], {"a.y": "columns"}),
    "the same read elsewhere": ([A], [ALL, READ_A, use("a", columns=None, source="hub")], {"a.y": None}),
    "more reads elsewhere": ([A], [ALL, READ_A, use("a", columns=None, source="hub", each=2)], {"a.y": "columns"}),
    "read, and not understood": ([A], [ALL, READ_A, use("a", kind="unclear")], {"a.y": "not understood"}),
    "a used view": ([A, VIEW, MAPPED], [ALL, use("b")], {"a.y": None, "b.x": None}),
    "an unused view": ([A, VIEW, MAPPED], [ALL], {"a": None, "b": None}),
    "a view's filter": ([A, VIEW, edge("a", "b", {"x": ["x"]}, indirectColumns=["y"])], [ALL, READ_B], {}),
    "a partial mapping": ([A, B, edge("a", "b", {"x": ["x"]}, partial=True)], [ALL, READ_B], {}),
    "no mapping": ([A, B, edge("a", "b")], [ALL, READ_B], {}),
    "a cycle": ([A, B, MAPPED, edge("b", "a")], [ALL], {"a": None, "b": None}),
    "a view without lineage": ([A, VIEW], [ALL, READ_B], {"a": "has no lineage"}),
    "its columns": ([A, VIEW], [ALL, READ_A, READ_B], {"a.y": "has no lineage"}),
    "a dashboard": (
        [A, B, BOARD, MAPPED, TO_BOARD],
        [ALL],
        {"a": "dashboard bi.sales", "b": "dashboard bi.sales", "bi.sales": "no log"},
    ),
    "a dashboard's column": (
        [A, B, BOARD, MAPPED, TO_BOARD],
        [ALL, use("a")],
        {"a.x": "may be in use", "a.y": None, "b": "may be in use", "bi.sales": "no log"},
    ),
    "what reads a schema": (
        [A, BOARD, edge(f"databaseSchema:{SCHEMA}", "dashboard:bi.sales")],
        [ALL],
        {"a": "may be in use", "bi.sales": "no log"},
    ),
    "a procedure": (
        [A, B, entity("storedProcedure", f"{SCHEMA}.p"), edge("a", "b", pipeline=[f"storedProcedure:{SCHEMA}.p"])],
        [ALL],
        {"a": "stored procedure", "b": None},
    ),
    "a dashboard's chart": (
        [A, entity("chart", "bi.c"), BOARD | {"charts": ["bi.c"]}, edge("a", "chart:bi.c")],
        [ALL, covering("bi", asset_type="dashboard"), use("a", kind="write"), replace(use("a"), asset="bi.sales", asset_type="dashboard")],
        {},
    ),
    "a foreign key": ([A, table("b", "x", tableConstraints=[KEY])], [ALL, use("b")], {"a.y": None}),
    "a generated column": ([A, edge("a", "a", {"x": ["y"]})], [ALL, READ_A], {}),
    "a key to itself": ([table("a", "x", "y", tableConstraints=[KEY | {"columns": ["y"]}])], [ALL, use("a")], {}),
    "a view with a key": ([A, table("c", "x"), VIEW | {"tableConstraints": [KEY]}], [ALL, READ_B], {"c": "no lineage", "a.y": "no lineage"}),
    "a partition key": ([A | {"tablePartition": {"columns": [{"columnName": "Y"}]}}], [ALL, READ_A], {}),
    "an unknown partition key": ([A | {"tableType": "Partitioned"}], [ALL, READ_A], {"a.y": "partitioned"}),
    "a read of what is not described": ([A, table("b", placeholder=True)], [ALL, use("b")], {"a": "may be a view"}),
    "which the log made": ([A, table("b", placeholder=True)], [ALL, use("b"), use("b", kind="create")], {"a": None}),
    "a contract": ([A, B, MAPPED, promise("b")], [ALL], {"a": "data contract", "b": "data contract"}),
    "a promised column": ([A, promise("a")], [ALL, use("a")], {"a.x": "data contract", "a.y": None}),
    "a contract without an asset": ([A, entity("dataContract", "c")], [ALL], {"a": None}),
    "a draft contract": ([A, promise("a", entityStatus="Draft")], [ALL], {"a": None}),
    "a tested column": ([A, TEST, checked("a")], [ALL, use("a")], {"a.x": "test case", "a.y": None}),
    "a tested table": ([A, TEST, checked("a")], [ALL], {"a": None}),
    "a test of relationships": ([A, B, TEST, checked("b", parameterValues=RELATED)], [ALL, READ_B], {"a.x": None}),
    "a metric": ([A, entity("metric", "m", assets=[f"table:{SCHEMA}.a"])], [ALL], {"a": "metric m"}),
    "a saved query": ([A, entity("query", "wh.q", queryUsedIn=[f"table:{SCHEMA}.a"])], [ALL], {"a": "query"}),
    "made in the window": ([A], [ALL, use("a", kind="create")], {"a": "it is new since"}),
    "made again": ([A], [ALL, use("a", kind="create"), use("a", times=[at(40)])], {"a": None}),
    "a placeholder": ([table("a", placeholder=True)], [ALL], {"a": "placeholder"}),
}  # fmt: skip


def verdicts(catalog, ref=None):
    report = catalog.unused(ref)
    assert not any(each.reason for each in report.unused)
    found = (*report.unused, *report.not_known)
    return {each.full_name.removeprefix(f"{SCHEMA}."): each.reason for each in found}


@pytest.mark.parametrize(("records", "readings", "expected"), CASES.values(), ids=CASES)
def test_what_is_unused_and_what_is_not_known(catalog, records, readings, expected):
    load(catalog, *records)
    count(catalog, *readings)
    found = verdicts(catalog)
    assert found.keys() == expected.keys()
    for name, reason in expected.items():
        assert reason in (found[name] or "") if reason else found[name] is None, name


CHECKED = "CREATE TABLE a (x int, y int CHECK (y > 0), z int, idle int, CHECK (Z <> 1));"
INDEX = "CREATE INDEX i ON a (idle);"
GUARDED = f"""CREATE TABLE a (x int, y int, z int, w int, idle int); {INDEX}
    CREATE TABLE members (id int); CREATE TABLE audit (n int); CREATE TABLE spare (n int);
    CREATE TABLE parent (x int); CREATE TABLE heir () INHERITS (parent);
    CREATE TABLE later (x int); ALTER TABLE heir INHERIT later;
    ALTER TABLE a ADD CONSTRAINT positive CHECK (y > 0);
    CREATE POLICY mine ON a FOR SELECT USING (z = 1);
    CREATE POLICY ours ON a USING (true) WITH CHECK (w IN (SELECT id FROM members));
    CREATE RULE copied AS ON INSERT TO heir DO ALSO INSERT INTO audit VALUES (NEW.x);"""


@pytest.mark.parametrize("platform", ["sqlite", "duckdb"])
def test_a_check_constraint_keeps_its_columns_in_use(catalog, tmp_path, platform):
    crawled(catalog, file_database(platform, tmp_path / "db.db", CHECKED + INDEX))
    name = catalog.get("main.a")["fullyQualifiedName"]
    count(catalog, ALL, use(name, "x"))
    assert verdicts(catalog) == {f"{name}.idle": None}


@pytest.mark.parametrize(
    "how", [pytest.param("crawl", marks=pytest.mark.integration), "file", "migrations"]
)
def test_policies_rules_and_heirs_keep_what_they_need(catalog, tmp_path, request, how):
    if how == "crawl":
        crawled(catalog, request.getfixturevalue("postgres").database(GUARDED))
    else:
        (folder := tmp_path / "sql").mkdir()
        for n, sql in enumerate([GUARDED] if how == "file" else GUARDED.split(";")[:-1]):
            (folder / f"{'V' * (how != 'file')}{n}__step.sql").write_text(sql)
        load(catalog, folder, dialect="postgres", service="wh", database="db")
    schema = catalog.get("public.a")["fullyQualifiedName"].removesuffix(".a")
    count(catalog, ALL, use(f"{schema}.a", "x"), use(f"{schema}.heir", "x"))
    report = catalog.unused()
    unused, doubted = (
        {each.full_name.removeprefix(f"{schema}.") for each in listed}
        for listed in (report.unused, report.not_known)
    )
    # A rule is not understood, so the script that has it may need any column of its tables.
    assert unused == ({"spare"} if how == "file" else {"spare", "a.idle"})
    needed_by_scripts = set() if how == "crawl" else {"members", "audit", "later"}
    assert doubted | unused == {"spare", "a.idle", *needed_by_scripts}


def test_what_came_after_the_first_load_is_not_known_until_it_is_as_old_as_the_window(
    catalog, clock
):
    def observed(**ids):
        return Record(table("a", *ids), source="crawl", observed=at(0), stable_ids=ids)

    count(catalog, observed(x="1", y="2"))
    load(catalog, table("soon"))
    count(catalog, ALL, READ_A)
    count(catalog, observed(x="1", renamed="2", added="3"))
    load(catalog, table("later"))
    found = verdicts(catalog)
    assert {name for name in found if found[name]} == {"a.added", "later"}
    assert {name for name in found if not found[name]} == {"a.renamed", "soon"}
    clock.now += 31 * DAY
    count(catalog, covering(until=-31), use("a", "x", times=[at(-31)]))
    assert verdicts(catalog) == dict.fromkeys(found)
    assert verdicts(catalog, "a.added") == {"a.added": None}
    report = catalog.unused(limit=1)
    assert (len(report.unused), report.counts["unused"], report.truncated) == (1, 4, True)


def test_the_command_and_the_assistant_tell_unused_from_not_known(cli, tmp_path):
    with Catalog.open(tmp_path / ".catagraph") as catalog:
        load(catalog, A, B, BOARD)
        count(catalog, ALL, READ_A, use("b", kind="write"))
        rows = ask(catalog, "unused").splitlines()[1:]
        assert "column y | reads 0 | writes 0" in ask(catalog, "usage", ref="a")
        assert "Queried directly by: ann (1 read" in ask(catalog, "impact", ref="a.x")
    assert [row.split(" | ")[1] for row in rows] == [
        *("unused", "unused", "not known, because no log covers it"),
    ]
    assert cli("usage", "--unused").out.splitlines()[:-1] == [
        "Unused:",
        f"  table   {SCHEMA}.b    still written",
        f"  column  {SCHEMA}.a.y",
        "",
        "Not known, because no log covers it:",
        "  bi.sales",
        "",
    ]
    assert "--unused" in cli("usage", code=2).err
