"""Crashes, full disks, competing processes and damaged files."""

import contextlib
import os
import random
import resource
import shutil
import signal
import sqlite3
import subprocess
import sys
import time

import pyoxigraph
import pytest

from kg import Catalog, UnavailableError
from kg.graph import projection
from kg.ledger.migrations import FORMAT_VERSION
from tests.builders import ROOT, SHOP, edge, json_lines, load, reached, table, triples
from tests.ledgers import environment_of, opening, url_of
from tests.servers import InProcessServer

WRITER = """
import itertools, sys
from kg import Catalog
from kg.write import ingestion
from tests.builders import edge, table

ingestion.BATCH_RECORDS = 7
print("ready", flush=True)
with Catalog.open(sys.argv[1], ledger=sys.argv[3] or None) as catalog:
    for step in itertools.count(int(sys.argv[2])):
        tables = [table(f"t{n}", "x", f"c{step}", description=str(step)) for n in range(20)]
        edges = [edge(f"t{n}", f"t{(n + step) % 20}", {"x": [f"c{step}"]}) for n in range(20)]
        report = catalog.ingest(tables, edges, table(f"step{step}"), source="s", atomic=step % 3 == 0)
        assert not report.refused
        print(step, flush=True)
        if step % 4 == 0:
            catalog.rebuild()
"""


@pytest.mark.parametrize("kills", [8, pytest.param(80, marks=pytest.mark.full)])
def test_kill_9_loses_no_acknowledged_write(tmp_path, kills):
    rng, acknowledged = random.Random(kills), []
    for attempt in range(kills):
        folder = tmp_path / str(attempt // 8)
        acknowledged = acknowledged if attempt % 8 else []
        command = [sys.executable, "-c", WRITER, str(folder), str(1000 * attempt + 1)]
        command.append(url_of(folder) or "")
        with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, text=True) as writer:
            assert writer.stdout.readline() == "ready\n"
            # The first kill of a folder lands while the store is being made.
            acknowledged += [int(writer.stdout.readline()) for _ in range(attempt % 4)]
            time.sleep(rng.uniform(0, 0.25))
            writer.kill()
            acknowledged += map(int, writer.stdout.read().split())
        assert writer.returncode == -signal.SIGKILL
        with Catalog.open(folder, wait=0) as catalog:
            assert catalog.verify().problems == []
            for step in acknowledged:
                assert not catalog.get(f"step{step}")["deleted"]
            if acknowledged:
                assert int(catalog.get("t19")["description"]) >= acknowledged[-1]


def command(folder, *arguments, **options):
    program = [sys.executable, "-c", "from api.cli.app import main; main()", "--data", folder]
    options["env"] = os.environ | environment_of(folder)
    return subprocess.run(
        [*program, *arguments], cwd=ROOT, capture_output=True, text=True, **options
    )


@pytest.mark.parametrize("room", [0, 30_000, 300_000, 1_500_000])
@pytest.mark.sqlite
def test_a_full_disk_is_a_clear_error(tmp_path, room):
    """A limit on the size of files fails writes as a full disk does, and needs no privilege."""
    folder = tmp_path / "store"
    with Catalog.open(folder) as catalog:
        load(catalog, table("first"))
    big = json_lines(tmp_path / "big.jsonl", [table(f"t{n}", *"abcdefgh") for n in range(1500)])
    limit = lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))  # noqa: E731
    result = command(folder, "ingest", big, preexec_fn=limit)
    assert (result.returncode, "Traceback" in result.stderr) == (3, False), result.stderr
    assert "disk" in result.stderr
    with Catalog.open(folder) as catalog:
        assert catalog.get("first")["version"] == 1
        assert catalog.verify().problems == []


def test_a_second_process_is_told_who_holds_the_store(tmp_path):
    with Catalog.open(tmp_path):
        result = command(tmp_path, "get", "PII")
        with pytest.raises(UnavailableError, match="in use"):
            Catalog.open(tmp_path, wait=0)
    assert result.returncode == 3
    assert f"in use by process {os.getpid()}" in result.stderr


def test_a_second_process_waits_for_a_short_piece_of_work(tmp_path):
    script = f"import kg; print(flush=True); {opening(tmp_path, wait=60)}.close()"
    with Catalog.open(tmp_path):
        waiting = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE)
        waiting.stdout.readline()
        time.sleep(0.2)
        assert waiting.poll() is None
    waiting.communicate()
    assert waiting.returncode == 0


@pytest.fixture
def folder(tmp_path):
    with Catalog.open(tmp_path / "store") as catalog:
        load(catalog, SHOP)
    return tmp_path / "store"


@pytest.mark.sqlite
def test_a_newer_format_is_refused_untouched(folder):
    with contextlib.closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (FORMAT_VERSION,)
        database.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    before = (folder / "ledger.sqlite").read_bytes()
    with pytest.raises(UnavailableError, match=rf"format {FORMAT_VERSION + 1}.*Upgrade"):
        Catalog.open(folder)
    assert (folder / "ledger.sqlite").read_bytes() == before


@pytest.mark.sqlite
def test_a_damaged_ledger_is_a_clear_error(folder):
    (folder / "ledger.sqlite").write_bytes(b"not a database" * 100)
    with pytest.raises(UnavailableError, match="damaged"):
        Catalog.open(folder)


@pytest.mark.parametrize("damage", ["missing", "extra", "stray", "stray derivation"])
def test_verify_finds_damage_and_rebuild_repairs_it(folder, damage):
    updates = {
        "missing": "DELETE WHERE { ?s <urn:catagraph:email> ?o }",
        "extra": "INSERT { ?s <urn:p> 1 } WHERE { ?s <urn:catagraph:email> ?o }",
        "stray": "INSERT DATA { <urn:s> <urn:p> 1 }",
        "stray derivation": "INSERT { ?s <http://www.w3.org/ns/prov#wasDerivedFrom> ?s } WHERE { ?s <urn:catagraph:email> ?o }",
    }
    pyoxigraph.Store(folder / "graph").update(updates[damage])
    with Catalog.open(folder) as catalog:
        assert not catalog.verify().consistent
        assert catalog.rebuild().consistent


def test_a_graph_that_does_not_open_is_repaired_by_rebuild(folder):
    (folder / "graph" / "CURRENT").write_text("nonsense")
    with Catalog.open(folder) as catalog:
        with pytest.raises(UnavailableError, match="rebuild"):
            catalog.impact("fact_orders")
        assert catalog.rebuild().consistent


@pytest.mark.parametrize(
    "graph", ["lost", "behind", pytest.param("ahead", marks=pytest.mark.sqlite), "another's"]
)
def test_a_graph_that_differs_from_its_ledger_is_brought_up_to_date(folder, tmp_path, graph):
    earlier = shutil.copytree(folder, tmp_path / "earlier")
    with Catalog.open(folder) as catalog:
        load(catalog, table("new"), edge("dashboard:bi.sales", "new"))
        catalog.delete("churn")
    Catalog.open(tmp_path / "other").close()
    ledger, donor = (earlier, folder) if graph == "ahead" else (folder, earlier)
    shutil.rmtree(ledger / "graph")
    if graph != "lost":
        shutil.copytree(
            (tmp_path / "other" if graph == "another's" else donor) / "graph", ledger / "graph"
        )
    with Catalog.open(ledger) as catalog:
        found = reached(catalog.impact("fact_orders"))
        assert ("new" in found, "mlflow.churn" in found) == (graph != "ahead", graph == "ahead")
        assert catalog.verify().consistent
        assert len(triples(catalog)) > 500


def test_a_new_server_opens_its_graph_once(tmp_path, monkeypatch):
    opened, usual = [], projection.Store
    monkeypatch.setattr(projection, "Store", lambda *path: opened.extend(path) or usual(*path))
    with InProcessServer(tmp_path / "data"):
        assert opened == [tmp_path / "data" / "graph"]
