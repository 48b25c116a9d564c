"""Helpers that make databases and read what a crawl did."""

import sqlite3
from contextlib import closing, contextmanager

import duckdb
from sqlalchemy import Engine, event


def file_database(platform, path, sql):
    """Runs the SQL in a SQLite or DuckDB file, and returns its URL."""
    if platform == "sqlite":
        with closing(sqlite3.connect(path)) as database:
            database.executescript(sql)
    else:
        with duckdb.connect(path) as database:
            database.execute(sql)
    return f"{platform}:///{path}"


def crawled(catalog, url, **options):
    report = catalog.crawl(url, **{"service": "wh"} | options)
    assert report.refused == []
    return report


def tables(catalog):
    """The catalog's tables, as schema.table."""
    query = "SELECT ?name { ?table a om:Table ; om:fullyQualifiedName ?name }"
    return {str(row["name"]).split(".", 2)[2] for row in catalog.sparql(query).rows}


def upstream(catalog, ref):
    """The upstream names, without their service, database and schema."""
    return {node.full_name.split(".", 3)[3] for node in catalog.lineage(ref, depth=1).nodes}


def impact(catalog, ref):
    return {node.full_name.split(".", 3)[3]: node.certainty for node in catalog.impact(ref).nodes}


def keys(table):
    def short(columns):
        return [column.split(".", 3)[3] for column in columns]

    return [
        (key["constraintType"], key["columns"], *short(key.get("referredColumns", ())))
        for key in table.get("tableConstraints", ())
    ]


def warnings(report):
    return [f"{each.entity or ''}: {each.message}" for each in report.warnings]


def head(catalog):
    page = catalog.events(limit=1000)
    while page.events:
        page = catalog.events(page.cursor, limit=1000)
    return page.cursor


@contextmanager
def statements():
    """Each statement that a crawl sends, with its values."""
    sent = []

    def note(connection, cursor, statement, values, *_):
        sent.append(f"{statement} {values}")

    event.listen(Engine, "before_cursor_execute", note)
    try:
        yield sent
    finally:
        event.remove(Engine, "before_cursor_execute", note)
