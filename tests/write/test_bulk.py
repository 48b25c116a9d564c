"""The fast paths of a large ingestion give the same catalog as the ordinary path."""

import enum
import gc
import os
import random
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks import catalogs
from kg import Catalog
from kg.formats.inputs import Reader
from kg.graph import projection, steps
from kg.write import ingestion, pipeline, plain_edges, repetition
from tests.builders import ROOT, counts, edge, entity, exported, json_lines, load, table, triples
from tests.ledgers import environment_of

NAMES = ["a", "b", "c", "gone", "old", "nothing", "team:core"]
DETAILS = [
    {},
    {},
    {},
    {"source": "Manual"},
    {"partial": True},
    {"mapping": {"x": ["x"]}},
    {"colour": 1},
]
EDGES = st.builds(
    lambda start, end, details: edge(start, end, **details),
    *map(st.sampled_from, (NAMES, NAMES, DETAILS)),
)
EDGES |= EDGES.map(
    lambda e: (
        e
        | {
            "fromEntity": {"fullyQualifiedName": e["fromEntity"]},
            "lineageDetails": {"description": "By an object."},
        }
    )
)
WRITES = st.tuples(st.lists(EDGES, max_size=8), st.sampled_from(["one", "two"]), st.booleans())


def outcome(writes, many_edges):
    with pytest.MonkeyPatch.context() as patch, Catalog.open(None) as catalog:
        patch.setattr(ingestion, "MANY_EDGES", many_edges)
        ids = (f"00000000-0000-4000-8000-00000000000{n}" for n in range(9))
        containers = [
            ("databaseService", "wh"),
            ("database", "wh.db"),
            ("databaseSchema", "wh.db.public"),
            ("team", "core"),
        ]
        load(
            catalog,
            [entity(*each, id=next(ids)) for each in containers],
            [table(name, "x", id=next(ids)) for name in NAMES[:5]],
        )
        catalog.delete("gone")
        catalog.rename("old", "new")
        reports = [
            catalog.ingest(edges, source=source, sync=sync).as_json()
            for edges, source, sync in writes * 2
        ]
        events = sorted(
            (e.id, e.version, e.kind, e.author)
            for e in catalog.events(types="lineage", limit=1000).events
        )
        sources = [(source.name, source.entities) for source in catalog.sources()]
        catalog.delete("a", hard=True)
        return reports, events, sources, triples(catalog), catalog.verify().problems


@settings(max_examples=40)
@given(st.lists(WRITES, min_size=1, max_size=3))
def test_the_fast_path_for_plain_edges_gives_the_same_catalog(writes):
    assert outcome(writes, many_edges=1) == outcome(writes, many_edges=10**9)


def test_nearly_every_edge_of_a_large_catalog_is_plain(catalog, monkeypatch):
    others, take_out = [], plain_edges.take_out

    def watched(store, batch):
        plain = take_out(store, batch)
        others.extend(batch.records)
        return plain

    monkeypatch.setattr(plain_edges, "take_out", watched)
    report = catalog.ingest(catalogs.records(range(50)), edge(catalogs.name(1), "team:team_1"))
    assert (report.created, len(report.refused), len(others)) == (20 + 1 + 50 + 445, 1, 4 + 1)


@pytest.fixture
def again(catalog, tmp_path, monkeypatch):
    """Ingests one file again, and says whether it had to be read."""
    monkeypatch.setattr(repetition, "WORTHWHILE_BYTES", 0)
    file = json_lines(
        tmp_path / "tables.jsonl",
        [
            table("a", description="A."),
            table("b"),
            entity("dashboard", "bi.x"),
            edge("a", "b") | {"toEntity": "bi.x"},
        ],
    )
    load(catalog, file)
    reads, read = [], Reader.read
    monkeypatch.setattr(Reader, "read", lambda *arguments: reads.append(1) or read(*arguments))

    def ingest(**options):
        reads.clear()
        report = catalog.ingest(file, **options)
        return report, bool(reads)

    return ingest


def test_the_same_file_is_not_read_again(catalog, again, tmp_path):
    load(catalog, table("unrelated"), source="other")
    report, was_read = again()
    assert (counts(report), was_read) == ((0, 0, 4, 0), False)
    assert again(source="other")[1]
    json_lines(tmp_path / "tables.jsonl", [table("a", description="B.")])
    assert counts(again()[0]) == (0, 1, 0, 0)


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda catalog: load(catalog, table("a", description="Overwritten.")),
        lambda catalog: catalog.delete("b", hard=True),
        lambda catalog: catalog.delete("b"),
        lambda catalog: catalog.rename("wh.db.public", "private"),
        lambda catalog: catalog.remove_source("files"),
        lambda catalog: catalog.edit("a", description="Edited."),
        lambda catalog: load(catalog, entity("chart", "bi.x"), source="other"),
    ],
    ids=["overwritten", "erased", "deleted", "renamed", "removed", "edited", "namesake"],
)
def test_the_same_file_is_read_again_after_anything_that_bears_on_it(catalog, again, meanwhile):
    meanwhile(catalog)
    assert again()[1]


def test_a_file_with_a_refusal_is_always_read(catalog, tmp_path, monkeypatch):
    monkeypatch.setattr(repetition, "WORTHWHILE_BYTES", 0)
    file = json_lines(tmp_path / "tables.jsonl", [table("a", owners=["core"])])
    assert catalog.ingest(file).refused
    load(catalog, entity("team", "core"), source="other")
    assert load(catalog, file).created == 1


def test_memory_does_not_grow_with_the_file(tmp_path, monkeypatch):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 20)
    monkeypatch.setattr("kg.runtime.store.BULK_CHARACTERS", 50_000)
    monkeypatch.setattr("kg.write.staging._HELD_BYTES", 10_000)
    monkeypatch.setattr("kg.ledger.postgres.write_lock._MOST_BYTES", 10_000)

    def peak(count):
        records = (
            table(f"t{n // 2}") if n % 2 else edge(f"t{n // 2}", f"t{n // 4}") for n in range(count)
        )
        file = json_lines(tmp_path / f"{count}.jsonl", records)
        with Catalog.open(tmp_path / str(count)) as catalog:
            monkeypatch.setattr("kg.formats.text._CHUNK_BYTES", 10_000)
            gc.disable()  # In a large process, reference cycles are collected late.
            tracemalloc.start()
            try:
                load(catalog, file)
                _, most = tracemalloc.get_traced_memory()
            finally:
                tracemalloc.stop()
                gc.enable()
        return most

    peak(20)
    assert peak(6000) < 1.5 * peak(1000)


LOADER = """
import sys
from api.cli.app import main
from kg.runtime import store
from kg.graph import projection
from kg.write import ingestion

ingestion.BATCH_RECORDS, store.BULK_CHARACTERS, projection._FEW_CHARACTERS = 20, 100_000, 1000
main(["ingest", sys.argv[1], "--data", sys.argv[2]])
"""


@pytest.mark.parametrize("kills", [3, pytest.param(25, marks=pytest.mark.full)])
def test_kill_9_during_a_bulk_load_leaves_a_catalog_that_can_go_on(tmp_path, kills):
    file, rng = (
        catalogs.write(tmp_path / "catalog.jsonl", catalogs.records(range(300))),
        random.Random(kills),
    )
    for attempt in range(kills):
        folder = tmp_path / str(attempt)
        Catalog.open(folder).close()
        command = [sys.executable, "-c", LOADER, file, folder]
        with subprocess.Popen(command, cwd=ROOT, env=os.environ | environment_of(folder)) as loader:
            while loader.poll() is None and not any(folder.glob("graph/bulk-*")):
                time.sleep(0.001)
            time.sleep(rng.uniform(0, 0.3))
            loader.kill()
        assert loader.returncode == -signal.SIGKILL
        with Catalog.open(folder) as catalog:
            catalog.edit("team:team_1", description="After the crash.")
            assert catalog.verify().problems == []
            load(catalog, file)
            assert exported(catalog, "jsonl").count(b"\n") == 13 + 20 + 2 + 3 + 300 + 2945
            assert catalog.verify().problems == []
        assert not any(folder.glob("graph/bulk-*"))


def test_a_graph_that_is_behind_catches_up_through_any_history(tmp_path, monkeypatch):
    same = table("again", "x", id="0b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11")
    with Catalog.open(tmp_path) as catalog:
        load(catalog, same, table("kept", "x"), edge("again", "kept", {"x": ["x"]}))
        monkeypatch.setattr(projection.Projection, "follow", lambda *_: None)
        catalog.edit("again", description="Soon gone.")
        catalog.delete("again", hard=True)
        load(catalog, same | {"columns": [{"name": "y"}]}, table("brief"), edge("again", "brief"))
        catalog.rename("kept", "renamed")
        catalog.delete("brief")
    monkeypatch.undo()
    monkeypatch.setattr("kg.graph.steps._MOST_ROWS", 2)
    with Catalog.open(tmp_path) as catalog:
        assert catalog.verify().problems == []


def test_a_step_of_the_graph_is_bounded_by_size(catalog, monkeypatch):
    taken, read = [], steps.read
    monkeypatch.setattr(
        steps, "read", lambda *arguments: taken.append(read(*arguments)) or taken[-1]
    )
    monkeypatch.setattr(steps, "_MOST_BYTES", 1000)
    load(
        catalog,
        [table(f"t{n}", *(f"column_{c}" for c in range(60))) for n in range(10)],
        atomic=True,
    )
    assert max(step.added.count("/Table>") for step in taken) == 1


def test_forward_references_are_retried_in_batches(catalog, monkeypatch):
    sizes, admit = [], pipeline.admit
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 5)
    monkeypatch.setattr(
        pipeline,
        "admit",
        lambda store, batch, passes: (
            sizes.append(len(batch.records)) or admit(store, batch, passes)
        ),
    )
    assert (
        load(
            catalog,
            [table(f"t{n}", deprecated=True, replacedBy="wh.db.public.z") for n in range(20)],
            table("z"),
        ).created
        == 21
    )
    assert max(sizes) == 5


def test_subclasses_of_text_are_text(catalog):
    words = enum.StrEnum("Words", ["nightly"])
    load(catalog, table("t", description=words.nightly), source=words.nightly)
    assert (catalog.get("t")["description"], catalog.sources()[0].name) == ("nightly", "nightly")


@pytest.mark.sqlite
def test_an_older_copy_of_the_ledger_that_goes_on_gets_new_projections(tmp_path):
    def write(name):
        with Catalog.open(tmp_path / "data") as catalog:
            load(catalog, table(name))
            return [
                hit.full_name[-1] for hit in catalog.search("type:table").hits
            ], catalog.verify().problems

    write("a")
    shutil.copy(tmp_path / "data" / "ledger.sqlite", tmp_path / "copy")
    write("b")
    shutil.copy(tmp_path / "copy", tmp_path / "data" / "ledger.sqlite")
    assert write("c") == (["a", "c"], [])
