import io
import itertools
import json
import random
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from kg.findings import Origin
from kg.formats.inputs import Reader
from kg.ledger.ledger import Ledger
from kg.model.records import Record
from kg.sql import lineage as sql_lineage
from kg.sql.lineage import Relation, Source, trace
from tests.builders import ROOT, load, names, reached, shared, table

CASES = yaml.safe_load(Path(__file__).with_name("sql_cases.yaml").read_text())
TABLES = {"a": ["id", "x", "y"], "b": ["id", "z"], "u": None, "v": None}


def lookup(parts):
    name = parts[-1].lower()
    return Relation(name, TABLES[name]) if name in TABLES else None


def listed(sources):
    return (
        None
        if sources is None
        else sorted(".".join([s.relation, s.column, *s.path]) for s in sources)
    )


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["sql"])
def test_what_a_query_reads(case):
    found = trace(case["sql"], case.get("platform", "postgres"), lookup)
    outputs = {name: listed(sources) for name, sources in found.outputs.items()}
    assert outputs == case.get("outputs", outputs)
    if "problem" in case:
        assert case["problem"] in found.problems[0]
    else:
        assert (found.problems, listed(found.indirect)) == ([], case.get("rows", []))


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
                or Source(name, TABLES[name][position]) in found.indirect
            ):
                continue
            rows = {t: [[rng.randrange(3) for _ in TABLES[t]] for _ in range(6)] for t in "ab"}
            before = answer(case["sql"], rows)
            for row in rows[name]:
                row[position] = rng.randrange(3)
            after = answer(case["sql"], rows)
            for index, sources in enumerate(found.outputs.values()):
                if Source(name, TABLES[name][position]) not in sources:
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


def project(**models):
    """Each model is its SQL, and reads the tables that it names."""
    place = {"database": "db", "schema": "public"}
    nodes = {
        name: place
        | {"resource_type": "model", "name": name, "compiled_code": sql}
        | {"depends_on": {"nodes": re.findall(r"(?:from|join) (\w+)", sql)}}
        for name, sql in models.items()
    }
    metadata = {
        "dbt_schema_version": "dbt/manifest/v12.json",
        "adapter_type": "postgres",
        "project_name": "p",
    }
    sources = {"raw": place | {"resource_type": "source", "name": "raw"}}
    return io.BytesIO(
        json.dumps({"metadata": metadata, "nodes": nodes, "sources": sources}).encode()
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


def test_a_column_that_the_warehouse_lacks_so_far_does_not_cost_the_edge(catalog):
    load(catalog, Record(table("clean", "id"), Origin("crawl"), "warehouse", observed=1))
    [warning] = load(catalog, project(clean="select id, mail from raw"), service="wh").warnings
    assert '"mail"' in warning.message
    assert reached(catalog.impact("raw.id")) == {"clean.id": 1}
