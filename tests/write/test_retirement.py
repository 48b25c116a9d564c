"""The retirement guard, the report of what a write removes, and removing a source."""

import io
from itertools import permutations

import pytest

from kg import Catalog
from kg.write import ingestion
from tests.builders import (
    counts,
    edge,
    entity,
    event,
    exported,
    json_lines,
    live,
    load,
    names,
    reached,
    table,
    triples,
)

PAST = {"expiresAt": "2020-01-01T00:00:00Z"}


def tables(start, end):
    return [table(f"t{n:03}") for n in range(start, end)]


def chain(start, end):
    return [edge(f"t{n:03}", f"t{n + 1:03}") for n in range(start, end)]


@pytest.mark.parametrize(
    ("had", "lost", "added", "is_stored"),
    [
        (100, 20, 0, True),
        (100, 21, 0, False),
        (100, 41, 1, False),
        (100, 41, 21, True),
        (100, 51, 51, False),
        (20, 10, 0, True),
        (20, 11, 0, False),
    ],
)
def test_the_guard_stops_a_large_loss_of_assets(catalog, had, lost, added, is_stored):
    load(catalog, tables(0, had), source="x", sync=True)
    report = catalog.ingest(tables(lost, had + added), source="x", sync=True)
    assert (report.stored, len(live(catalog))) == (is_stored, had + (added - lost) * is_stored)
    assert bool(catalog.sources()[0].held) != is_stored
    load(catalog, tables(lost, had + added), source="x", sync=True, force=True)
    assert (len(live(catalog)), catalog.sources()[0].held) == (had + added - lost, None)


@pytest.mark.parametrize(
    ("records", "is_stored"),
    [
        (tables(0, 100), False),
        (tables(0, 100) + chain(19, 99), True),
        (tables(0, 100) + chain(20, 99), False),
        (tables(0, 100) + [edge(f"t{n:03}", "t000") for n in range(1, 100)], True),
    ],
)
def test_the_guard_stops_a_large_loss_of_edges(catalog, records, is_stored):
    load(catalog, tables(0, 100), chain(0, 99), source="x", sync=True)
    report = catalog.ingest(records, source="x", sync=True)
    assert report.stored == is_stored
    assert is_stored or "of the 99 edges" in report.refused[0].message


def test_edges_that_go_with_an_asset_do_not_count(catalog):
    spokes = [edge("hub", f"t{n:03}") for n in range(50)]
    load(catalog, table("hub"), tables(0, 50), spokes, source="x", sync=True)
    removed = load(catalog, tables(0, 50), source="x", sync=True).removed
    assert (removed.assets.names, removed.edges.count) == (["wh.db.public.hub"], 50)
    assert removed.edges.names == [f"wh.db.public.hub -> wh.db.public.t{n:03}" for n in range(20)]


def test_the_guard_stops_an_expiry_that_is_already_past(catalog):
    load(catalog, tables(0, 50), source="good")
    report = catalog.ingest(entity("databaseService", "wh", **PAST), table("new"), source="bad")
    assert "already past would delete 50 of the 50" in report.refused[0].message
    assert len(live(catalog)) == 50
    assert load(catalog, table("t000", **PAST), source="bad").stored


def test_the_report_names_what_a_past_expiry_deletes(catalog):
    load(catalog, tables(0, 2), source="good")
    [warning] = load(catalog, entity("databaseSchema", "wh.db.public", **PAST)).warnings
    assert warning.message.endswith("holds: wh.db.public.t000, wh.db.public.t001.")


def test_the_report_names_columns_mappings_and_tags(cli, tmp_path):
    def ingest(*records):
        return cli("ingest", json_lines(tmp_path / "r.jsonl", records)).out.splitlines()[1:]

    ingest(table("a", "x", "y", tags=["Tier.Tier1"]), table("b", "x"), edge("a", "b", {"x": ["x"]}))
    assert ingest(table("a", "x"), edge("a", "b")) == [
        "Removed 1 column: wh.db.public.a.y",
        "Removed 1 column mapping: wh.db.public.a.x -> wh.db.public.b.x",
        "Removed 1 tag: Tier.Tier1 on wh.db.public.a",
    ]


def _expire(catalog):
    load(catalog, entity("databaseService", "wh", **PAST), source="bad", force=True)
    catalog.apply_retention()
    assert live(catalog) == []


def _revive(catalog):
    load(catalog, table("deleted", description="Wrong."), source="bad")
    assert "wh.db.public.deleted" in live(catalog)


def _tag(catalog):
    leak = table("leak", {"name": "x", "tags": ["PII.Sensitive"]})
    load(catalog, leak, edge("leak", "t", {"x": ["x"]}), source="bad")
    assert names(catalog.get("t.x")["tags"]) == ["PII.Sensitive"]


def _rename(catalog):
    own = {"id": catalog.get("t")["id"]}
    load(catalog, table("t", **own), source="bad", sync=True)
    assert load(catalog, table("wrong", **own), source="bad", sync=True).renamed.count == 1


@pytest.mark.parametrize("mistake", [_expire, _revive, _tag, _rename])
def test_removing_a_source_leaves_the_catalog_as_if_it_had_never_written(catalog, mistake):
    flows = entity("classification", "PII", propagates=True)
    load(catalog, flows, table("t", "x"), table("deleted"), source="good")
    catalog.delete("deleted")
    before = triples(catalog)
    mistake(catalog)
    catalog.remove_source("bad")
    assert triples(catalog) == before


def test_removing_a_source_names_what_goes(catalog):
    load(catalog, table("t", "x"), source="good")
    load(catalog, table("t", "y"), table("u"), edge("t", "u"), source="bad")
    assert catalog.retract("bad").removed.lines() == [
        "Removed 1 asset: wh.db.public.u",
        "Removed 1 column: wh.db.public.t.y",
        "Removed 1 edge: wh.db.public.t -> wh.db.public.u",
    ]


def test_a_revived_entity_stays_if_another_source_would_have_revived_it_too(catalog):
    load(catalog, table("deleted"), source="good")
    catalog.delete("deleted")
    _revive(catalog)
    load(catalog, table("deleted", description="Changed."), source="good")
    catalog.remove_source("bad")
    assert live(catalog) == ["wh.db.public.deleted"]


@pytest.mark.parametrize("order", [*permutations(["bad", "second", "third"])])
def test_removing_the_source_that_created_an_asset_hands_it_to_the_next(catalog, order):
    for source in order:
        load(catalog, table("t", source, description=source), source=source)
    catalog.remove_source("bad")
    kept = [each for each in order if each != "bad"]
    assert names(catalog.get("t")["columns"]) == kept
    load(catalog, [], source=kept[0], sync=True)
    assert live(catalog) == live(catalog, "om:DatabaseSchema") == []


def test_without_its_record_an_asset_is_a_placeholder_again(catalog):
    load(catalog, event("copy", ["raw"], ["clean"]), service="wh")
    before = triples(catalog)
    load(catalog, table("raw", "x"), source="bad")
    catalog.remove_source("bad")
    assert triples(catalog) == before


class Mirror:
    def __init__(self, origin, copy):
        self.origin, self.copy = origin, copy

    def sync(self):
        stream = io.BytesIO(exported(self.origin, "jsonl"))
        return load(self.copy, stream, source="up", sync=True)


@pytest.fixture(params=["its ids", "other ids"])
def mirror(catalog, request):
    records = [table("raw", "x"), table("orders", "x"), edge("raw", "orders", {"x": ["x"]})]
    with Catalog.open(None) as origin:
        load(origin, records)
        if request.param == "other ids":
            load(catalog, records, source="up")
        (made := Mirror(origin, catalog)).sync()
        catalog.edit("orders", description="Ours.")
        yield made


def test_an_id_in_an_export_is_evidence_of_a_rename(catalog, mirror):
    own = catalog.get("orders")["id"]
    for old, new in (("orders", "v2"), ("v2", "orders"), ("orders", "v3")):
        mirror.origin.rename(old, new)
        report = mirror.sync()
        assert report.renamed.names == [f"wh.db.public.{old} -> wh.db.public.{new}"]
        assert (report.deleted, catalog.get(new)["name"], catalog.get(new)["id"]) == (0, new, own)
    mirror.origin.rename("wh.db.public", "main")
    assert mirror.sync().renamed.names == ["wh.db.public -> wh.db.main"]
    assert reached(catalog.impact("raw.x")) == {"wh.db.main.v3.x": 1}
    assert catalog.get("v3")["description"] == "Ours."


def test_a_sync_does_not_undo_a_persons_rename(catalog, mirror):
    catalog.rename("orders", "ours")
    assert mirror.sync().renamed.count == 0
    assert catalog.get("ours")["name"] == "ours"


def test_an_edge_under_two_names_in_two_batches_does_not_flap(catalog, monkeypatch):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 1)
    load(catalog, tables(0, 9), table("a", "x", "y"), table("b", "x", "y"))
    catalog.rename("a", "z")
    records = [edge("a", "b", {"x": ["x"]}), *chain(0, 8), edge("z", "b", {"y": ["y"]})]
    load(catalog, records)
    assert counts(load(catalog, records))[:2] == (0, 0)
    assert [reached(catalog.impact(f"z.{each}")) for each in "xy"] == [{"b.x": 1}, {"b.y": 1}]
    load(catalog, records[:-1])
    assert reached(catalog.impact("z.y")) == {}
