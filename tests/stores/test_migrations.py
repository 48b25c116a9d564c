"""What a migration changes, and what it leaves when interrupted or beside other nodes."""

import json
import shutil
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest

from kg import Catalog, UnavailableError
from kg.ledger import definitions, migrations
from kg.ledger.ledger import Ledger
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.postgres import commits, tables
from kg.model.model import Model, built_in_files
from kg.runtime.purging import encrypt_stored
from tests.builders import ROOT, load, names, table
from tests.servers import Server, eventually
from tests.stores.recording import STORES, content_of, postgres_dump_of

pytestmark = pytest.mark.sqlite  # Each test chooses its databases itself.

FIRST = STORES / "format-1"
CACHES = """UPDATE sources SET watermark = 'yesterday';
    INSERT INTO inputs SELECT source, body, 1, 1 FROM statements LIMIT 1"""


@pytest.fixture
def url(postgres):
    """The URL of a ledger of format 1, with a watermark for each source and a hashed input."""
    made = postgres.database(content_of(postgres_dump_of(FIRST)))
    postgres.execute(made, CACHES)
    return made


@pytest.fixture(params=["SQLite", "PostgreSQL"])
def place(request, tmp_path):
    if request.param == "PostgreSQL":
        return request.getfixturevalue("url")
    file = shutil.copyfile(FIRST / "ledger.sqlite", tmp_path / "ledger.sqlite")
    with closing(sqlite3.connect(file)) as database:
        database.executescript(CACHES)
    return file


def contents(place):
    """Each table's rows as dicts, in a fixed order, and the format."""
    if isinstance(place, str):
        database = psycopg.connect(place)
        listing = "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
        numbering = "SELECT value::int FROM facts WHERE name = 'format'"
    else:
        database = sqlite3.connect(place)
        listing = "SELECT name FROM sqlite_master WHERE type = 'table'"
        numbering = "PRAGMA user_version"
    with closing(database):
        found = {"format": database.execute(numbering).fetchone()[0]}
        for (name,) in database.execute(listing).fetchall():
            rows = database.execute(f"SELECT * FROM {name}")
            columns = [each[0] for each in rows.description]
            found[name] = [dict(zip(columns, row, strict=True)) for row in sorted(rows, key=repr)]
    return found


def flat(stored_edit):
    if stored_edit is None:
        return None
    edit = json.loads(stored_edit)
    edit |= edit.pop("change")
    return json.dumps(edit, separators=(",", ":")).encode()


_OF_NOTIFICATIONS = (
    "follows news news_recipients inboxes told_problems channels ingestions proposal_events"
)


def test_format_2_keeps_who_decides_on_columns_and_forgets_hashes_and_watermarks(place):
    before = contents(place)
    Ledger(place).close()
    after = contents(place)

    assert {bool(row["partial"]) for row in before["statements"]} == {True, False}
    assert before["inputs"] and before["sources"]
    assert any(row["operation"] for row in before["proposals"])
    [job] = (row for row in before["entities"] if row["full_name"] == "etl.copy")
    [state] = (row for row in before["dossiers"] if b'"runs"' in bytes(row["body"]))
    run = dict.fromkeys(("loaded_at", "allowed_age", "nominal_time")) | {"task": "", "message": ""}
    run |= {"entity_id": job["id"], "source": "openlineage", "received": state["time"]}
    run |= {"id": "1", "kind": "run", "status": "Successful", "event": "COMPLETE"}
    run |= {"start": 1_700_000_000_000, "time": 1_700_000_000_000, "superseded": False}
    cursor = {"name": "news of log", "value": str(len(before["log"]))}
    after["facts"].sort(key=str)
    gained = {"annotates": False, "stable_ids": None}
    expected = before | {
        "format": 2,
        "inputs": [],
        "mentions": [],
        "runs": [run],
        **{table: [] for table in _OF_NOTIFICATIONS.split()},
        "facts": sorted([*before["facts"], cursor], key=str),
        "crawls": [],
        "crawl_requests": [],
        "usage_counts": [],
        "usage_coverage": [],
        "proposals": [row | {"operation": flat(row["operation"])} for row in before["proposals"]],
        "sources": [row | {"watermark": None, "held": None} for row in before["sources"]],
        "dossiers": [row | {"last_seen": None} for row in before["dossiers"]],
        "results": [row | {"source": None} for row in before["results"]],
        "erasures": [row | {"holders": None} for row in before["erasures"]],
        "statements": [
            row | gained | {"observed": None if row["partial"] else 0}
            for row in before["statements"]
        ],
    }
    if isinstance(place, str):
        expected["facts"] = [
            row | {"value": "2"} if row["name"] == "format" else row for row in expected["facts"]
        ]
        del expected["commits"], after["commits"]
    assert after == expected


def test_a_backup_is_migrated_as_its_ledger_is(place, tmp_path, request, key):
    url = request.getfixturevalue("postgres").database() if isinstance(place, str) else None
    Catalog.restore(FIRST / "catalog.backup", tmp_path / "restored", ledger=url)
    with closing(Ledger(place)) as ledger:
        encrypt_stored(ledger)
    restored, migrated = contents(url or tmp_path / "restored" / "ledger.sqlite"), contents(place)
    for name in ("format", "statements", "sources"):
        assert restored[name] == migrated[name]


def test_format_2_gives_people_the_edges_that_were_added_in_the_browser(place):
    before = contents(place)
    edges = {row["id"] for row in before["entities"] if row["type"] == "lineage"}
    edge = next(row for row in before["statements"] if row["id"] in edges and not row["part"])
    made = min(row["sequence"] for row in before["log"] if row["id"] == edge["id"])
    entry = f"999999, 1, '{edge['source']}', 'web', NULL, NULL, '', {made}, {made}"
    with closing((psycopg.connect if isinstance(place, str) else sqlite3.connect)(place)) as old:
        old.execute(f"INSERT INTO audit VALUES ({entry})")
        old.commit()
    Ledger(place).close()
    said = [row for row in contents(place)["statements"] if row["id"] in edges]
    peoples = [(row["id"], row["part"]) for row in said if row["source"] == "people"]
    assert peoples == [(edge["id"], "edits")]


def test_a_migration_that_fails_at_its_end_changes_nothing(place, monkeypatch):
    before, usual = contents(place), migrations.between
    with monkeypatch.context() as patch:
        patch.setattr(migrations, "between", lambda *a, **k: [*usual(*a, **k), "DROP TABLE absent"])
        with pytest.raises(UnavailableError, match="absent"):
            Ledger(place)
    assert contents(place) == before
    Ledger(place).close()
    assert contents(place)["format"] == FORMAT_VERSION


KILLED_BEFORE_THE_COMMIT = """
import os, pathlib, signal, sys
from kg.ledger.ledger import Ledger
from kg.ledger.postgres import commits
from kg.ledger.sqlite import SqliteDatabase

def die():
    os.kill(os.getpid(), signal.SIGKILL)

rows = SqliteDatabase.rows
SqliteDatabase.rows = lambda self, sql, *values: die() if sql == "COMMIT" else rows(self, sql, *values)
commits.of_migration = die
Ledger(sys.argv[1] if "://" in sys.argv[1] else pathlib.Path(sys.argv[1]))
"""


def test_a_migration_that_is_killed_leaves_the_old_format(place):
    before = contents(place)
    command = [sys.executable, "-c", KILLED_BEFORE_THE_COMMIT, place]
    assert subprocess.run(command, cwd=ROOT).returncode == -9
    assert contents(place) == before
    Ledger(place).close()
    assert contents(place)["format"] == FORMAT_VERSION


def test_the_first_ingestions_after_format_1_lose_no_column(tmp_path):
    """In format 1 the latest list of columns won. Restating an older one must not undo that."""
    with Catalog.open(tmp_path) as catalog:
        load(catalog, table("t", "id"), source="older")
        load(catalog, table("t", "id", "email"), source="later")
    with closing(sqlite3.connect(tmp_path / "ledger.sqlite")) as database, database:
        database.execute("UPDATE statements SET observed = 0")

    with Catalog.open(tmp_path) as catalog:

        def columns_after(record, source):
            load(catalog, record, source=source)
            return names(catalog.get("t")["columns"])

        assert columns_after(table("t", "id", "email"), "later") == ["id", "email"]
        assert columns_after(table("t", "new"), "another") == ["id", "email", "new"]
        assert columns_after(table("t", "id"), "older") == ["id", "email", "new"]


def test_projections_of_an_older_built_in_model_are_rebuilt(tmp_path, monkeypatch):
    older = dict(built_in_files())
    older["ontology/properties.ttl"] += "<urn:test:former> a owl:Class ."
    with monkeypatch.context() as patch:
        patch.setattr("kg.model.model.built_in_files", lambda: older)
        patch.setattr(definitions, "BUILT_IN", Model({}))
        with Catalog.open(tmp_path) as catalog:
            load(catalog, table("orders"))
            assert catalog.search("orders").total == 1
    stages = set()
    with Catalog.open(tmp_path, progress=lambda stage, *_: stages.add(stage)) as catalog:
        assert catalog.search("orders").total == 1
        assert catalog.verify().problems == []
    assert stages >= {"Building the graph", "Indexing"}


def waiting(url):
    with psycopg.connect(url) as database:
        return database.execute("""SELECT count(*) FROM pg_stat_activity
            WHERE datname = current_database() AND wait_event_type = 'Lock'""").fetchone()[0]


def test_nodes_that_start_at_once_wait_for_a_write_and_migrate_once(url):
    with ThreadPoolExecutor() as nodes, psycopg.connect(url) as writer:
        writer.execute("SELECT only_row FROM turn FOR UPDATE")
        started = [nodes.submit(lambda: Ledger(url).close()) for _ in range(3)]
        eventually(lambda: waiting(url) == 3)
        writer.execute("INSERT INTO commits SELECT 2, 'late', max(sequence), '{}' FROM log")
    assert [each.result() for each in started] == [None] * 3
    assert [row["format"] for row in contents(url)["commits"]] == [1, 1, 1, FORMAT_VERSION]


def test_a_migration_gives_way_to_a_long_read(url, monkeypatch):
    monkeypatch.setattr(tables, "LONGEST_LOCK", 0.05)
    before = contents(url)
    with psycopg.connect(url) as reader:
        reader.execute("SELECT count(*) FROM statements")
        with pytest.raises(UnavailableError, match=r"from format 1 to .* such as a backup"):
            Ledger(url)
    assert contents(url) == before


def test_a_running_node_of_format_1_finds_its_last_commit_gone_and_can_make_no_other(url):
    """Runs a format 1 node's queries. It stops serving if the first gives an unknown nonce."""
    looking = "SELECT nonce FROM commits WHERE number = %s"
    committing = """INSERT INTO commits VALUES (
        (SELECT max(number) + 1 FROM commits), 'new', (SELECT max(sequence) FROM log), '{}')"""
    with psycopg.connect(url, autocommit=True) as node:
        node.execute(committing)
        assert node.execute(looking, [2]).fetchone() == ("new",)
        Ledger(url).close()
        assert node.execute(looking, [2]).fetchone()[0] != "new"
        with pytest.raises(psycopg.errors.NotNullViolation):
            node.execute(committing)


def test_a_running_node_stops_when_a_later_release_migrates(postgres, tmp_path, monkeypatch):
    url, later = postgres.database(), FORMAT_VERSION + 1
    server = Server(tmp_path / "served", CATAGRAPH_LEDGER=url)
    with Catalog.open(tmp_path / "embedded", ledger=url) as catalog:
        try:
            load(catalog, table("a"))
            eventually(lambda: server.http.get("/health/ready").is_success)
            with monkeypatch.context() as patch:
                patch.setattr(tables, "FORMAT_VERSION", later)
                patch.setattr(commits, "FORMAT_VERSION", later)
                with pytest.raises(UnavailableError, match="newer"):
                    Ledger(url)  # It migrates as that release would, and is then too old itself.
            before, message = contents(url)["log"], f"format {later}.*Upgrade Catagraph"
            with pytest.raises(UnavailableError, match=message):
                catalog.get("a")
            with pytest.raises(UnavailableError, match=message):
                catalog.ingest(table("b"))
            assert "Upgrade" in server.http.fails(503, "POST", "/api/kg/ingest", [table("c")])
            eventually(lambda: server.http.get("/health/ready").status_code == 503)
            assert contents(url)["log"] == before
        finally:
            server.stop()
