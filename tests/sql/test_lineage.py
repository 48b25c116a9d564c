import itertools
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from kg.formats.inputs import Reader
from kg.ledger.ledger import Ledger
from kg.sql import lineage as sql_lineage
from kg.sql.lineage import Relation, SourceColumn, tables, trace
from tests.builders import ROOT, load, names, reached, shared
from tests.sql.projects import built, project

CASES = yaml.safe_load(Path(__file__).with_name("sql_cases.yaml").read_text())
TABLES = {"a": ["id", "x", "y"], "b": ["id", "z"], "u": None, "v": None}
TABLES |= {"n": ["id", "home", "params"], "twins": ["k", "K"]}
FIELDS = {"home": {"town": {}, "geo": {"lat": {}, "lon": {}}}, "params": {"key": {}, "value": {}}}


def lookup(parts):
    name = parts[-1].lower()
    return Relation(name, TABLES[name], FIELDS) if name in TABLES else None


def listed(sources):
    return (
        None
        if sources is None
        else sorted(".".join([s.relation, s.column, *s.path]) for s in sources)
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["sql"])
def test_each_query_gives_the_expected_column_lineage(case):
    found = trace(
        case["sql"],
        case.get("platform", "postgres"),
        lookup,
        case.get("view", ()),
        case.get("functions"),
    )
    outputs = {name: listed(sources) for name, sources in found.outputs.items()}
    assert list(outputs.items()) == list(case["outputs"].items())
    if "problem" in case:
        assert case["problem"] in "".join(found.problems[:1])
    else:
        assert found.problems == []
        assert listed(found.indirect) == case.get("rows", [])
        assert listed(found.read) == case.get("read", [])


def test_a_long_union_and_a_long_filter_are_traced():
    union = " union all ".join(["select x from a"] * 1500)
    found = trace(f"{union} where {' or '.join(['y = 1'] * 1500)}", "postgres", lookup)
    assert (found.problems, listed(found.outputs["x"]), listed(found.indirect)) == (
        [],
        ["a.x"],
        ["a.y"],
    )


def test_names_that_are_certainly_missing_are_reported():
    sql = "with c as (select x, gone from a) select y, u.maybe from c join b on b.lost = 1, u"
    assert trace(sql, "postgres", lookup).missing == {"gone", "lost"}


def test_the_tables_of_a_query_are_not_its_ctes():
    sql = "with a as (select 1 from a union all select 1 from s.b), c as (select 1 from a) select 1 from c"
    assert sorted(tables(sql, "postgres")) == [["a"], ["s", "b"]]
    assert tables(
        "with c as (select 1 from a union all select 1 from c) select 1 from c", "sqlite"
    ) == [["a"]]


def answer(sql, rows):
    with closing(sqlite3.connect(":memory:")) as database:
        for name in "ab":
            database.execute(f"CREATE TABLE {name} ({', '.join(TABLES[name])})")
            marks = ", ".join("?" * len(TABLES[name]))
            database.executemany(f"INSERT INTO {name} VALUES ({marks})", rows[name])
        return [sorted(column, key=repr) for column in zip(*database.execute(sql), strict=True)]


def test_no_column_that_is_ruled_out_changes_what_sqlite_answers():
    rng, ruled_out = random.Random(1), 0
    for case in (each for each in CASES if "problem" not in each and "platform" not in each):
        if re.search(r"(?i)\bdb\b|\bu\b|create", case["sql"]):
            continue
        found = trace(case["sql"], "sqlite", lookup)
        for name, position, _ in itertools.product("ab", range(3), range(5)):
            if (
                position == len(TABLES[name])
                or SourceColumn(name, TABLES[name][position]) in found.indirect
            ):
                continue
            rows = {t: [[rng.randrange(3) for _ in TABLES[t]] for _ in range(6)] for t in "ab"}
            before = answer(case["sql"], rows)
            for row in rows[name]:
                row[position] = rng.randrange(3)
            after = answer(case["sql"], rows)
            for index, sources in enumerate(found.outputs.values()):
                if SourceColumn(name, TABLES[name][position]) not in sources:
                    ruled_out += 1
                    assert before[index : index + 1] == after[index : index + 1], case["sql"]
    assert ruled_out > 300


def test_the_manual_gives_the_share_that_is_resolved_in_real_projects(monkeypatch):
    traced, page = [], (ROOT / "docs" / "sql.md").read_text()
    monkeypatch.setattr(
        sql_lineage, "trace", lambda *given: traced.append(trace(*given)) or traced[-1]
    )
    for folder in sorted(shared("dbt").iterdir()):
        traced.clear()
        with closing(Ledger(None)) as ledger:
            list(Reader(directory=ledger).read(folder))
        outputs = [sources for each in traced for sources in each.outputs.values()]
        whole, resolved = (
            sum(not each.problems for each in traced),
            len(outputs) - outputs.count(None),
        )
        assert (
            f"| `{folder.name}` | {whole} of {len(traced)} | {resolved:,} of {len(outputs):,} |"
            in page
        )


def test_a_manifest_alone_gives_columns_and_rules_others_out(catalog):
    models = {
        "clean": "select id, lower(mail) as email from raw",
        "copy": "select * from clean",
        "ids": "select id from copy",
    }
    assert load(catalog, project(**models), service="wh").warnings == []
    assert names(catalog.get("copy")["columns"]) == ["id", "email"]
    assert reached(catalog.impact("raw.mail")) == {"clean.email": 1, "copy.email": 2}


def test_sql_that_is_not_resolved_keeps_its_edge_and_rules_nothing_out(catalog):
    report = load(
        catalog,
        project(clean="select id from raw", wide="select id as key, * from raw"),
        service="wh",
    )
    [warning] = report.warnings
    assert (warning.entity, "partial" in warning.message) == ("wh.db.public.wide", True)
    found = {node.full_name[13:]: node.certainty for node in catalog.impact("raw.id").nodes}
    assert found == {"clean.id": "certain", "wide.key": "certain", "wide": "possible"}


def test_a_column_that_the_warehouse_lacks_so_far_does_not_drop_the_edge(catalog, tmp_path):
    files = built(tmp_path, project(clean="select id, mail from raw"), clean=["id"])
    [warning] = load(catalog, files, service="wh").warnings
    assert '"mail"' in warning.message
    assert reached(catalog.impact("raw.id")) == {"clean.id": 1}


def test_a_column_that_is_only_read_breaks_the_model_and_feeds_nothing(catalog, tmp_path):
    models = {
        "ids": "with c as (select id, mail from raw) select id from c",
        "imports": "with c as (select * from raw) select id from c",
        "total": "select count(*) as n from raw",
    }
    files = built(tmp_path, project(**models), raw=["id", "mail", "note"])
    assert load(catalog, files, service="wh").warnings == []
    [node] = catalog.impact("raw.mail").nodes
    assert (node.full_name, node.certainty) == ("wh.db.public.ids", "certain")
    assert catalog.lineage("raw.mail").nodes == catalog.impact("raw.note").nodes == []


def test_one_field_of_a_struct_is_not_its_siblings(catalog, tmp_path):
    manifest = project(towns="select (home).town from raw", homes="select home from raw")
    load(catalog, built(tmp_path, manifest, raw=["home", "home.town", "home.phone"]), service="wh")
    assert reached(catalog.impact("raw.home.phone")) == {"homes.home": 1}
    assert reached(catalog.impact("raw.home.town")) == {"homes.home": 1, "towns.town": 1}
    assert reached(catalog.impact("raw.home")) == {"homes.home": 1, "towns.town": 1}


def test_a_name_that_no_column_can_have_gets_nothing_refused(catalog):
    sql = f"""select id, "" as e, mail as {"m" * 2000} from raw"""
    assert len(load(catalog, project(odd=sql), service="wh").warnings) == 1
    assert reached(catalog.lineage("odd.id")) == {"raw.id": 1}


def test_an_untraced_column_does_not_affect_other_mappings(catalog):
    report = load(catalog, project(scored="select id, score(mail) as s from raw"), service="wh")
    [warning] = report.warnings
    assert "it calls score(), which may read tables" in warning.message
    assert reached(catalog.lineage("scored.id")) == {"raw.id": 1}
    assert reached(catalog.lineage("scored.s")) == {"raw.mail": 1}
