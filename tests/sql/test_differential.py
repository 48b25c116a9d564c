"""Impact against what real databases do when a column is dropped or changed."""

import json
import random
import re
from collections import Counter
from contextlib import closing, suppress

import duckdb
import psycopg
import pytest

from kg.sql.lineage import Relation, trace
from tests.builders import load, shared
from tests.sql.generation import TABLES, Generator
from tests.sql.projects import built, project

COLUMNS = [(table, column) for table, columns in TABLES.items() for column in columns]
RUNS = [(0, 40), *(pytest.param(seed, 200, marks=pytest.mark.full) for seed in range(1, 6))]


def views_in(database, dialect, seed, count):
    """Makes the tables, and a view of each generated query that the database takes."""
    rng, generator, views = random.Random(seed), Generator(seed, dialect), {}
    for table, columns in TABLES.items():
        rows = (tuple(rng.randrange(4) for _ in columns) for _ in range(6))
        database.execute(f"create table {table} ({', '.join(f'{c} integer' for c in columns)})")
        database.execute(f"insert into {table} values {', '.join(map(str, rows))}")
    for number in range(count):
        sql, _ = generator.query()
        with suppress(duckdb.Error, psycopg.Error):
            database.execute(sql).fetchall()
            database.execute(f"create view v{number} as {sql}")
            views[f"v{number}"] = sql
    assert len(views) > 0.8 * count
    return views


def impacts(catalog, schema, views):
    """The views, and their columns, that impact lists for each input column. All are certain."""
    listed = {}
    for table, column in COLUMNS:
        nodes = catalog.impact(f"{schema}.{table}.{column}").nodes
        names = {node.full_name.removeprefix(f"{schema}."): node.certainty for node in nodes}
        listed[table, column] = {name for name in names if name.partition(".")[0] in views}
        assert {names[name] for name in listed[table, column]} <= {"certain"}
    return listed


def compare(listed, broken, views, share_wrong):
    pairs = {(column, name.partition(".")[0]) for column in listed for name in listed[column]}
    assert [(column, views[view]) for column, view in sorted(broken - pairs)] == []
    assert len(views) < len(broken) < 0.7 * len(views) * len(COLUMNS)
    wrong = [(column, views[view]) for column, view in sorted(pairs - broken)]
    assert len(wrong) <= share_wrong * len(broken), wrong


def as_models(catalog, folder, adapter, views):
    files = built(folder, project(adapter, TABLES, **views), **TABLES)
    assert load(catalog, files, service="wh").warnings == []
    return impacts(catalog, "wh.db.public", views)


def answers(database, views, table):
    """For each view that names the table: its outputs' values, or nothing if it fails."""
    found = {}
    for view in (name for name, sql in views.items() if re.search(rf"\b{table}\b", sql)):
        found[view] = {}
        with suppress(duckdb.Error):
            rows = database.execute(views[view]).fetchall()
            for position, (name, *_) in enumerate(database.description):
                found[view][name] = Counter(row[position] for row in rows)
    return found


@pytest.mark.parametrize(("seed", "count"), RUNS)
def test_impact_lists_what_duckdb_breaks_or_answers_otherwise(catalog, tmp_path, seed, count):
    broken, changed = set(), set()
    with closing(duckdb.connect(tmp_path / "lake.duckdb", config={"threads": 1})) as database:
        database.execute("pragma disable_optimizer")  # It takes most of the time.
        views = views_in(database, "duckdb", seed, count)
        before = {table: answers(database, views, table) for table in TABLES}
        for table, column in COLUMNS:
            database.execute(f"create table kept as from {table}")
            database.execute(f"update {table} set {column} = ({column} * 2 + rowid) % 4")
            for view, outputs in answers(database, views, table).items():
                differing = (n for n, was in before[table][view].items() if outputs[n] != was)
                changed |= {((table, column), f"{view}.{name}") for name in differing}
            database.execute(
                f"create or replace table {table} as select * exclude ({column}) from kept"
            )
            after = answers(database, views, table)
            broken |= {((table, column), v) for v in after if after[v] != before[table][v]}
            database.execute(f"drop table {table}; alter table kept rename to {table}")
    assert len(changed) > len(views)
    assert catalog.crawl(f"duckdb:///{tmp_path / 'lake.duckdb'}", service="duck").warnings == []
    crawled = impacts(catalog, "duck.lake.main", views)
    for listed in (crawled, as_models(catalog, tmp_path, "duckdb", views)):
        # DuckDB skips a CTE that nothing reads, and six rows do not show every effect of a column.
        compare(listed, broken, views, share_wrong=0.1)
        assert [(c, name) for c, name in sorted(changed) if name not in listed[c]] == []


@pytest.mark.parametrize("is_crawled", [False, True], ids=["from the text alone", "crawled"])
@pytest.mark.parametrize(("seed", "count"), RUNS)
def test_impact_lists_what_postgres_drops(catalog, tmp_path, postgres, seed, count, is_crawled):
    url, broken = postgres.database("select"), set()
    stored = "select viewname, definition from pg_views where schemaname = 'public'"
    with psycopg.connect(url, autocommit=True) as database:
        made = views_in(database, "postgres", seed, count)
        views = {name: sql for name, sql in database.execute(stored) if name in made}
        for table, column in COLUMNS:
            with database.transaction(force_rollback=True):
                database.execute(f"alter table {table} drop column {column} cascade")
                left = database.execute("select relname from pg_class where relkind = 'v'")
                broken |= {((table, column), v) for v in views.keys() - {name for (name,) in left}}
    if is_crawled:
        assert catalog.crawl(url, service="pg").warnings == []
        listed = impacts(catalog, f"pg.{url.rpartition('/')[2]}.public", views)
    else:
        listed = as_models(catalog, tmp_path, "postgres", views)
    compare(listed, broken, views, share_wrong=0.02)


def test_the_text_of_a_real_pipeline_shows_all_that_postgres_says_its_views_need():
    folder = shared("sql/mimic-iv")
    expected = json.loads((folder / "expected.json").read_text())
    columns, found = expected["columns"], set()
    needed = {
        (view, table, c)
        for view, reads in expected["reads"].items()
        for table in reads
        for c in reads[table]
    }

    def lookup(parts):
        return Relation(".".join(parts), columns[".".join(parts)])

    for script in sorted(folder.glob("concepts/*/*.sql")):
        view = f"mimiciv_derived.{script.stem}"
        sql = re.split(r"CREATE TABLE \S+ AS", script.read_text())[1]
        lineage = trace(sql, "postgres", lookup, columns[view])
        assert lineage.problems == [], view
        used = lineage.indirect.union(lineage.read, *lineage.outputs.values())
        found |= {(view, source.relation, source.column) for source in used}
    assert len(needed) == 868
    assert found == needed
