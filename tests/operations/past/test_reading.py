import io
import json
import sqlite3
import subprocess
import sys
import threading
from datetime import UTC, datetime

import pytest

from kg import Catalog, NotFoundError, UsageError
from kg.graph import past as past_graphs
from kg.graph import steps
from kg.graph.projection import Projection
from kg.model.times import iso, parse_time
from kg.write import ingestion
from tests.builders import (
    REPORTING,
    SHOP,
    edge,
    entity,
    event,
    full,
    load,
    names,
    reached,
    table,
)
from tests.ledgers import opening

TABLES = "SELECT ?n { [] a om:Table ; rdfs:label ?n } ORDER BY ?n"


def tables(catalog, as_of):
    return [row["n"] for row in catalog.sparql(TABLES, as_of=as_of).rows]


def chain(catalog):
    load(
        catalog,
        entity("team", "sales"),
        table("a", "x", description="First."),
        table("b", "x", owners=["sales"], tags=["Tier.Tier1"]),
        table("c", "x"),
        edge("a", "b", {"x": ["x"]}),
        edge("b", "c"),
    )


@pytest.fixture
def then(clock, catalog):
    chain(catalog)
    return clock.moment()


def test_a_past_read_accepts_the_name_of_that_time_and_todays(catalog, then):
    first = catalog.get("a")
    catalog.rename("a", "z")
    catalog.rename("c", "a")
    catalog.rename("wh.db.public", "private")
    for ref in ("a", full("a"), "A", "z", "wh.db.private.z", first["id"]):
        assert catalog.get(ref, as_of=then) == first
    assert catalog.get("z.x", as_of=then)["fullyQualifiedName"] == full("a.x")
    assert reached(catalog.lineage("z.x", direction="down", as_of=then)) == {"b.x": 1}


def test_filters_and_owners_are_those_of_the_time(catalog, then):
    catalog.edit("b", remove_owners=["sales"], remove_tags=["Tier.Tier1"])
    catalog.rename("team:sales", "revenue")
    for filters in ({"owner": "sales"}, {"owner": "revenue"}, {"tag": "Tier1"}):
        [node] = catalog.impact("a", as_of=then, **filters).nodes
        assert (node.full_name, node.owners[0].name) == (full("b"), "sales")
    with pytest.raises(NotFoundError):
        catalog.impact("a", owner="", as_of=then)
    catalog.rename("databaseService:wh", "lake")
    stream = io.BytesIO()
    catalog.export(stream, format="jsonl", services=["lake"], lineage="c", as_of=then)
    assert full("a") in stream.getvalue().decode() and b"lake" not in stream.getvalue()


def test_an_entity_that_did_not_exist_then_gets_an_error_with_the_reason(catalog, clock, then):
    catalog.delete("c")
    without = clock.moment()
    catalog.undelete("c")
    load(catalog, table("d"), table("a", "x", "y"))
    for ref, cause in (("c", "was deleted as of"), ("d", "did not exist"), ("a.y", "did not exi")):
        with pytest.raises(NotFoundError, match=cause):
            catalog.get(ref, as_of=without)
    assert catalog.get("c", deleted=True, as_of=without)["deleted"]
    with pytest.raises(NotFoundError, match="There was no catalog as of 2001"):
        catalog.sparql(TABLES, as_of="2001-06-01")
    assert tables(catalog, "2999-01-01") == ["a", "b", "c", "d"]


def test_a_merged_id_resolves_to_the_survivor_of_the_time(catalog, clock, then):
    ids = {name: catalog.get(name)["id"] for name in "abc"}
    catalog.merge("a", "b")
    between = clock.moment()
    catalog.merge("b", "c")
    meant = [catalog.get(ids["a"], as_of=each)["id"] for each in (then, between, "now")]
    assert meant == list(ids.values())


def test_no_moment_falls_inside_a_commit(catalog, clock, monkeypatch):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 1)
    start = clock.time
    load(catalog, *map(table, "abcd"), atomic=True)
    assert len({catalog.get(name)["updatedAt"] for name in "abcd"}) > 1
    sizes = {len(catalog.diff(iso(start), iso(t)).entries) for t in range(start, clock.time + 1)}
    assert sizes == {0, 7}


def test_a_version_is_there_as_of_its_own_time(catalog, then):
    version = catalog.edit("a", description="Second.")
    assert catalog.get("a", as_of=str(version["updatedAt"])) == version
    assert catalog.get("a", as_of=str(version["updatedAt"] - 1))["description"] == "First."


def test_a_clock_that_steps_back_reorders_nothing(catalog, clock, then):
    clock.time += 1000
    catalog.edit("a", description="Second.")
    clock.time -= 2000
    load(catalog, table("d"))
    times = [each.time for each in catalog.events(limit=1000).events]
    assert times == sorted(times)
    assert tables(catalog, then) == ["a", "b", "c"]


def test_what_keeps_no_history_is_left_out_or_refused(catalog, clock):
    load(catalog, event("load", ["a"], ["b"]))
    assert "pipelineStatus" in catalog.get("load")
    assert "pipelineStatus" not in catalog.get("load", as_of="now")
    with pytest.raises(UsageError, match="Secrets and samples"):
        catalog.get("load", secrets=True, as_of="now")
    with pytest.raises(UsageError, match="keeps no history"):
        catalog.export(io.BytesIO(), format="datahub", as_of="now")


def test_the_past_is_read_by_the_model_of_its_time(tmp_path, clock):
    everything = "SELECT * { ?s ?p ?o }"

    def state(as_of=None):
        rows = catalog.sparql(everything, as_of=as_of).rows
        return sorted(map(str, rows)), catalog.get("daily_revenue", as_of=as_of)

    with Catalog.open(tmp_path) as catalog:
        load(catalog, SHOP)
        recorded = {clock.moment(): state()}
        catalog.add_model(REPORTING / "reporting")
        load(catalog, REPORTING / "metadata.yaml", source="finance")
        recorded[modelled := clock.moment()] = state()
        assert [state(moment) for moment in recorded] == list(recorded.values())
        catalog.remove_source("finance")
        catalog.delete("bi.vat_return", hard=True)
        catalog.remove_model("reporting")
        assert catalog.get("daily_revenue", as_of=modelled) == recorded[modelled][1]
        assert "CC-42" in str(state(modelled)[0]) and "vat_return" not in str(state(modelled))
        assert "extension.costCentre" in json.dumps(catalog.diff(modelled).as_json())


def test_few_graphs_are_kept_and_none_outlives_a_hard_deletion(tmp_path, clock):
    def kept():
        return len(list(tmp_path.glob("scratch/*past*")))

    with Catalog.open(tmp_path) as catalog:
        chain(catalog)
        for number in range(past_graphs.MOST_KEPT + 2):
            catalog.edit("a", description=str(number))
            catalog.impact("a", as_of=(moment := clock.moment()))
        assert kept() == past_graphs.MOST_KEPT
        catalog.delete("team:sales", hard=True)
        assert kept() == 0
        assert catalog.impact("a", as_of=moment).nodes[0].owners == ()
        assert "owners" not in catalog.get("b", as_of=moment)
    assert kept() == 0


def test_writes_and_reads_go_on_while_a_past_graph_is_made(tmp_path, clock, monkeypatch):
    with Catalog.open(tmp_path) as catalog:
        chain(catalog)
        moment, update, seen = clock.moment(), steps.Step.as_update, []
        catalog.edit("a", description="To be undone.")

        def meanwhile():
            catalog.delete("c", hard=True)
            seen.append(reached(catalog.impact("a")))

        def update_later(step, store):
            monkeypatch.setattr(steps.Step, "as_update", update)
            (thread := threading.Thread(target=meanwhile)).start()
            thread.join(30)
            return update(step, store)

        monkeypatch.setattr(steps.Step, "as_update", update_later)
        assert reached(catalog.impact("a", as_of=moment)) == {"b": 1, "c": 2}
        assert seen == [{"b": 1}] and not list(tmp_path.glob("scratch/*past*"))


def test_a_write_between_the_fork_and_the_snapshot_is_accounted_for(catalog, then, monkeypatch):
    fork = Projection.fork

    def overtaken(graph, target):
        forked = fork(graph, target)
        catalog.delete("b", hard=True)
        load(catalog, table("d"))
        return forked

    monkeypatch.setattr(Projection, "fork", overtaken)
    assert tables(catalog, "2999-01-01") == ["a", "c", "d"]


def test_a_fork_holds_what_a_killed_process_had_not_flushed(tmp_path):
    with Catalog.open(tmp_path) as catalog:
        chain(catalog)
    script = f"import kg, os; (c := {opening(tmp_path)}).delete('c'); os._exit(0)"
    subprocess.run([sys.executable, "-c", script], check=True)
    with Catalog.open(tmp_path) as catalog:
        assert tables(catalog, "now") == ["a", "b"]


@pytest.mark.sqlite
def test_the_work_follows_the_changes_and_not_the_catalogs_size(tmp_path, clock, monkeypatch):
    connect, ticks = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: ticks.append(1), 10)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)

    def work(size):
        with Catalog.open(tmp_path / str(size)) as catalog, monkeypatch.context() as patch:
            chain(catalog)
            load(catalog, [table(f"t{n}", "x") for n in range(size)])
            moment, described = clock.moment(), []
            catalog.rename("b", "z")
            catalog.delete("c")
            describe = steps.labelled
            patch.setattr(steps, "labelled", lambda e: described.append(e) or describe(e))
            ticks.clear()
            assert reached(catalog.impact("a", as_of=moment)) == {"b": 1, "c": 2}
            cold = len(described)
            catalog.impact("b", as_of=moment)
            assert len(described) == cold
            assert names(catalog.get("b", as_of=moment)["owners"]) == ["sales"]
            assert len(catalog.diff(moment).entries) == 3
            return cold, len(ticks)

    small, large = work(10), work(400)
    assert small[0] == large[0] > 0 and 0 < large[1] < 1.1 * small[1]


def summary(found):
    return [(e.kind, *e.names, *(c.field for c in e.changes)) for e in found.entries]


def test_a_diff_lists_the_net_changes(catalog, clock, then):
    catalog.edit("a", description="Second.")
    catalog.rename("team:sales", "revenue")
    catalog.edit("b.x", tags=["PII.None"])
    catalog.delete("c")
    load(catalog, table("d"), table("brief"), edge("a", "d"), source="other")
    catalog.delete("brief")
    end = clock.moment()
    catalog.delete("d")
    assert summary(catalog.diff(then, end)) == [
        ("renamed", "revenue", "name", "fullyQualifiedName"),
        ("changed", full("a"), "description"),
        ("changed", full("b"), "columns.x.tags"),
        ("removed", full("c")),
        ("added", full("d")),
        ("added", full("a"), full("d")),
        ("removed", full("b"), full("c")),
    ]
    [changed] = catalog.diff(then, types="table", within="a").entries
    assert changed.changes == catalog.history("a")[0].changes
    assert [e.kind for e in catalog.diff(then, within="c").entries] == ["removed", "removed"]
    assert len(catalog.diff(then, end, types=["lineage"], within="wh.db").entries) == 2
    catalog.delete("c", hard=True)
    assert full("c") not in str(summary(catalog.diff(then))) and catalog.diff(then).erased == 2


def test_a_diff_from_before_the_catalog_adds_everything(catalog, then):
    assert catalog.diff("52w", types=["table"]).counts["added"] == 3
    with pytest.raises(UsageError, match="earlier time first"):
        catalog.diff("1d", "2d")
    with pytest.raises(UsageError, match="Unknown type 'tabel'"):
        catalog.diff("1d", types=["tabel"])


@pytest.mark.parametrize(
    ("written", "meant"),
    [
        ("2026-03-01", "2026-03-01T05:00:00.000Z"),
        ("2026-03-01 09:30", "2026-03-01T14:30:00.000Z"),
        ("2026-03-01T09:30:00.25z", "2026-03-01T09:30:00.250Z"),
        ("2026-03-01 09:30:00 UTC", "2026-03-01T09:30:00.000Z"),
        ("2026-03-01T09:30+01:00", "2026-03-01T08:30:00.000Z"),
        ("2026-03-01T09:30 01:00", "2026-03-01T08:30:00.000Z"),
        ("1772357400000", "2026-03-01T09:30:00.000Z"),
        ("999999999999w", "1970-01-01T00:00:00.000Z"),
        (datetime(2026, 3, 1, 9, 30, tzinfo=UTC), "2026-03-01T09:30:00.000Z"),
        (datetime.fromisoformat("2026-03-01T09:30"), "2026-03-01T14:30:00.000Z"),
    ],
)
def test_a_time_with_no_zone_is_local(written, meant, zone_behind_utc):
    assert iso(parse_time(written)) == meant


def test_an_age_counts_back_from_now(clock):
    assert parse_time("7d") == clock.time - 7 * 86_400_000


@pytest.mark.parametrize("written", ["", "yesterday", "7", "-7d", "2026-13-01", "\ud800", 7, None])
def test_an_invalid_time_is_refused(written):
    with pytest.raises(UsageError, match="is not a time"):
        parse_time(written)
