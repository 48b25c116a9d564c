"""A large snapshot is stored in batches, while others write between them."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from kg import Catalog
from kg.errors import CatagraphError, RefusedError, UnavailableError
from kg.findings import Finding, Origin
from kg.formats.dbt.artifacts import Projects
from kg.formats.inputs import Reader
from kg.model.records import Record, Snapshot
from kg.model.reports import RemovedContent
from kg.runtime import copies
from kg.write import commits, ingestion, pipeline, repetition, users
from tests.builders import (
    counts,
    edge,
    entity,
    full,
    json_lines,
    live,
    load,
    policy_file,
    project,
    table,
    triples,
)
from tests.model.test_types import REPORTING


def tables(numbers, **fields):
    return [table(f"t{n:02}", "id", **fields) for n in numbers]


def chain(numbers):
    return [edge(f"t{n:02}", f"t{n + 1:02}") for n in numbers]


def sync(catalog, *records, **options):
    return catalog.ingest(*records, source="crawler", sync=True, **options)


def numbers(catalog):
    return sorted(int(name[-2:]) for name in live(catalog))


@pytest.fixture
def between(catalog, monkeypatch):
    """Starts with 60 tables. Calls what it is given after that commit of a write, in a thread."""
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 10)
    assert not sync(catalog, tables(range(60)), chain(range(59))).refused
    commit, plans, made = vars(commits.Commits)["_commit"], {}, []

    def watched(self):
        return Watched(commit(self))

    class Watched:
        def __init__(self, inner):
            self.inner = inner

        def __enter__(self):
            self.inner.__enter__()

        def __exit__(self, *error):
            self.inner.__exit__(*error)
            made.append(1)
            if action := plans.pop(len(made), None):
                with ThreadPoolExecutor(1) as other:
                    other.submit(action).result(timeout=60)

    def plan(number=0, action=None):
        made.clear()
        plans[number] = action
        return made

    monkeypatch.setattr(commits.Commits, "_commit", watched)
    return plan


def interrupt():
    raise KeyboardInterrupt


def test_people_edit_between_the_batches(catalog, between):
    between(2, lambda: catalog.edit("t50", description="By hand."))
    report = sync(catalog, tables(range(5, 65), description="New."), chain(range(5, 64)))
    assert counts(report) == (10, 54, 55, 10)  # The edit hides one update.
    assert numbers(catalog) == [*range(5, 65)]
    assert catalog.get("t50")["description"] == "By hand."
    assert not catalog.verify().problems


@pytest.mark.parametrize("after", [1, 4, 7])
def test_a_run_that_is_cut_short_retires_nothing_and_the_next_finishes(catalog, between, after):
    records = tables(range(5, 65), description="New."), chain(range(5, 64))
    between(after, interrupt)
    with pytest.raises(KeyboardInterrupt):
        sync(catalog, *records)
    assert numbers(catalog)[:60] == [*range(60)]
    assert catalog.get("t05")["description"] == "New."
    assert sync(catalog, *records).deleted == 10
    assert numbers(catalog) == [*range(5, 65)]


@pytest.mark.parametrize(
    ("records", "loss"),
    [
        ([*tables(range(40), description="New."), *chain(range(39))], "20 of the 60 assets"),
        ([*tables(range(60), description="New."), *chain(range(40))], "19 of the 59 edges"),
    ],
)
def test_a_snapshot_that_the_guard_refuses_stores_nothing(catalog, between, records, loss):
    before = catalog.events(limit=1000).events
    report = sync(catalog, records)
    assert not report.stored
    assert loss in report.refused[0].message
    assert catalog.events(limit=1000).events == before


def test_only_a_large_snapshot_that_cannot_be_undone_is_several_commits(catalog, between):
    def commits_of(records, **options):
        made = between()
        assert sync(catalog, records, **options).stored
        return len(made)

    assert commits_of(tables(range(60), description="A."), force=True) > 6
    assert commits_of(tables(range(60), description="B."), atomic=True) == 1
    assert commits_of(tables(range(5), description="C."), force=True) == 1


@pytest.mark.parametrize("later", [range(3), range(2, 62)], ids=["small", "large"])
def test_of_two_runs_of_a_source_the_later_wins_whole(catalog, between, later):
    between(2, lambda: sync(catalog, tables(later, description="Later."), force=True))
    with pytest.raises(UnavailableError, match='replaced the source "crawler"'):
        sync(catalog, tables(range(70), description="Earlier."), chain(range(59)))
    assert numbers(catalog) == [*later]
    assert {catalog.get(f"t{n:02}")["description"] for n in later} == {"Later."}


REPLACEMENTS = {
    "assets": [*tables(range(24, 84)), *chain(range(24, 59))],
    "edges": [
        *tables(range(60)),
        *chain(range(24, 59)),
        *(edge(f"t{n:02}", f"t{n + 2:02}") for n in range(24)),
    ],
}


def before_the_last_commit(monkeypatch, action):
    """Calls `action` once, in a thread, when a run has stored its records and retired nothing."""
    unlisted, actions = ingestion.SnapshotRun.unlisted, [action]

    def watched(self, snapshots):
        if actions:
            with ThreadPoolExecutor(1) as other:
                other.submit(actions.pop()).result(timeout=60)
        return unlisted(self, snapshots)

    monkeypatch.setattr(ingestion.SnapshotRun, "unlisted", watched)


def cut_short(catalog, monkeypatch, records):
    before_the_last_commit(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        sync(catalog, records)


@pytest.mark.parametrize("way", ["alone", "served", "atomic"])
@pytest.mark.parametrize(("kind", "deleted"), [("assets", 48), ("edges", 24)])
def test_what_a_run_added_before_it_was_cut_short_makes_up_for_losses(
    tmp_path, monkeypatch, way, kind, deleted
):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 10)
    monkeypatch.setattr(copies, "_may_delay_writers", lambda _: True)
    with Catalog.open(tmp_path / "store") as catalog:
        sync(catalog, tables(range(60)), chain(range(59)))
        for _ in range(2):
            cut_short(catalog, monkeypatch, REPLACEMENTS[kind])
        assert not sync(catalog, tables(range(40)), chain(range(39))).stored
        monkeypatch.setattr(copies, "_may_delay_writers", lambda _: way == "served")
        report = sync(catalog, REPLACEMENTS[kind], atomic=way == "atomic")
        assert (report.refused, report.deleted) == ([], deleted)


def test_what_a_replaced_run_added_makes_up_for_losses(catalog, between, monkeypatch):
    before_the_last_commit(monkeypatch, lambda: sync(catalog, REPLACEMENTS["assets"]))
    with pytest.raises(UnavailableError, match="retired nothing"):
        sync(catalog, REPLACEMENTS["assets"], force=True)
    assert numbers(catalog) == [*range(24, 84)]


def test_what_a_finished_run_added_makes_up_for_nothing(catalog, between, monkeypatch):
    cut_short(catalog, monkeypatch, tables(range(85)) + chain(range(59)))
    assert sync(catalog, tables(range(85)), chain(range(59))).stored
    report = sync(catalog, tables(range(60)), chain(range(59)))
    assert "25 of the 85 assets" in report.refused[0].message


def test_a_first_run_that_was_cut_short_makes_the_guard_no_stricter(catalog, monkeypatch):
    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 10)
    cut_short(catalog, monkeypatch, tables(range(90)))
    assert "60 of the 90 assets" in sync(catalog, tables(range(30))).refused[0].message
    assert sync(catalog, tables(range(75))).deleted == 15


def test_a_file_that_is_sent_again_wins_over_an_open_run(catalog, between, tmp_path, monkeypatch):
    monkeypatch.setattr(repetition, "WORTHWHILE_BYTES", 0)
    file = json_lines(tmp_path / "all.jsonl", [*tables(range(60)), *chain(range(59))])
    sync(catalog, file)
    before_the_last_commit(monkeypatch, lambda: sync(catalog, file))
    with pytest.raises(UnavailableError, match="retired nothing"):
        sync(catalog, tables(range(55)), chain(range(54)))
    assert numbers(catalog) == [*range(60)]


def test_a_run_stops_when_its_source_is_removed(catalog, between):
    between(2, lambda: catalog.remove_source("crawler"))
    with pytest.raises(UnavailableError, match="retired nothing"):
        sync(catalog, tables(range(60), description="New."), chain(range(59)))
    assert numbers(catalog) == []


def test_what_others_add_or_erase_meanwhile_is_left_alone(catalog, between):
    def meanwhile():
        load(catalog, tables([99]), source="crawler")
        catalog.delete(full("t00"), hard=True)

    between(2, meanwhile)
    report = sync(catalog, tables(range(2, 60), description="New."), chain(range(2, 59)))
    assert (report.deleted, numbers(catalog)) == (2, [*range(2, 60), 99])


NAMES = ["a", "b", "c", "d"]
TABLES = st.builds(
    lambda name, columns, fields: table(name, *columns, **fields),
    st.sampled_from(NAMES),
    st.sampled_from([["x"], ["x", "y"]]),
    st.sampled_from([{}, {"description": "Told."}, {"owners": ["core"]}, {"owners": ["nobody"]}]),
)
EDGES = st.builds(
    edge, st.sampled_from(NAMES), st.sampled_from(NAMES), st.sampled_from([None, {"y": ["y"]}])
)
MEANWHILE = [
    lambda catalog: None,
    lambda catalog: catalog.edit("a", description="By hand."),
    lambda catalog: catalog.delete("b"),
    lambda catalog: catalog.delete("c", hard=True),
    lambda catalog: catalog.rename("a", "e"),
    lambda catalog: catalog.rename("wh.db.public", "private"),
    lambda catalog: catalog.ingest(table("d", "z"), source="other"),
    lambda catalog: catalog.add_model(REPORTING),
]
STEPS = st.tuples(
    st.sampled_from(MEANWHILE),
    st.lists(TABLES | EDGES, max_size=2),
    st.sets(st.integers(0, 9), max_size=2),
)


def outcome(steps, *, in_batches):
    """What a history of syncs reports and stores, with ids replaced by names."""
    records = [entity("team", "core"), *(table(name, "x", "y", owners=["core"]) for name in NAMES)]
    records += [edge("a", "b"), edge("b", "c", {"y": ["y"]}), edge("c", "d"), edge("a", "d")]
    with pytest.MonkeyPatch.context() as patch, Catalog.open(None) as catalog:
        patch.setattr(ingestion, "BATCH_RECORDS", 3)
        patch.setattr(ingestion, "MANY_EDGES", 1)
        if not in_batches:
            patch.setattr(ingestion.Ingestion, "allow_batches", lambda *_: None)
        seen = [sync(catalog, records).as_json()]
        for meanwhile, added, dropped in steps:
            with suppress(CatagraphError):
                meanwhile(catalog)
            kept = [each for n, each in enumerate(records) if n not in dropped]
            records = kept + added
            seen += [sync(catalog, records).as_json() for _ in range(2)]
        events = catalog.events(limit=1000).events
        seen.append(sorted((e.version or 0, e.kind, e.author) for e in events))
        seen.append([(source.name, source.entities) for source in catalog.sources()])
        seen.append(sorted(re.sub(rb"[0-9a-f-]{36}", b"", line) for line in triples(catalog)))
        assert not catalog.verify().problems
        return [re.sub("[0-9a-f-]{36}", "", repr(each)) for each in seen]


@settings(max_examples=30, phases=[Phase.generate])
@given(st.lists(STEPS, min_size=1, max_size=3))
def test_batches_without_the_unchanged_records_do_what_one_commit_of_all_does(steps):
    assert outcome(steps, in_batches=True) == outcome(steps, in_batches=False)


def test_only_what_has_changed_is_planned_under_the_lock(catalog, between, monkeypatch):
    stored, admit = [], pipeline.admit

    def watched(store, batch, passes):
        stored.extend(each.name for each in getattr(batch, "records", ()))
        admit(store, batch, passes)

    monkeypatch.setattr(pipeline, "admit", watched)
    made = between()
    report = sync(catalog, tables(range(59)), tables([59], description="New."), chain(range(59)))
    assert (counts(report), stored, len(made)) == ((0, 1, 118, 0), [full("t59")], 2)


@pytest.mark.parametrize(
    ("meanwhile", "readings"),
    [
        (lambda catalog: catalog.edit("t00", description="By hand."), 1),
        (lambda catalog: catalog.rename("t00", "t99"), 2),
        (lambda catalog: catalog.ingest(project("postgres", "t00", "t01", "t02")), 2),
    ],
    ids=["edit", "rename", "another run"],
)
def test_a_dbt_project_is_read_without_the_lock_and_again_if_a_write_interferes(
    catalog, tmp_path, monkeypatch, meanwhile, readings
):
    manifest = tmp_path / "manifest.json"
    manifest.write_bytes(project("postgres", "t00", "t01").read())
    load(catalog, manifest)
    read, reads, own = Projects.readings, [], threading.get_ident()

    def watched(self, dbt_project):
        yield from read(self, dbt_project)
        if threading.get_ident() == own:
            reads.append(1)
            if len(reads) == 1:
                with ThreadPoolExecutor(1) as other:
                    other.submit(meanwhile, catalog).result(timeout=60)

    monkeypatch.setattr(Projects, "readings", watched)
    load(catalog, manifest)
    assert (len(reads), len(live(catalog))) == (readings, 2)


def test_people_edit_between_the_batches_of_a_dbt_project(catalog, between):
    between(2, lambda: catalog.edit(full("t50"), description="By hand."))
    load(catalog, project("postgres", *(f"m{n}" for n in range(30))))
    assert (len(live(catalog)), catalog.get("t50")["description"]) == (90, "By hand.")


def test_where_others_write_the_guard_is_tried_on_a_copy(tmp_path, monkeypatch):
    def reports(folder):
        with Catalog.open(folder) as catalog:
            sync(catalog, tables(range(60)), chain(range(59)))
            halved = sync(catalog, tables(range(30), description="New."), edge("t00", "nothing"))
            held = [source.held for source in catalog.sources()]
            replaced = sync(
                catalog, tables(range(20, 80), description="New."), chain(range(20, 79))
            )
            return halved.as_json(), held, counts(replaced), numbers(catalog)

    monkeypatch.setattr(ingestion, "BATCH_RECORDS", 10)
    in_one_commit = reports(tmp_path / "alone")
    assert (in_one_commit[0]["stored"], len(in_one_commit[0]["refused"])) == (False, 2)
    is_atomic, note = [], commits.Commits.open

    def watched(self):
        staged = vars(self)["_staged"]
        if (
            isinstance(staged, ingestion.Ingestion)
            and "table" in staged.types
            and not staged.is_dry_run
        ):
            is_atomic.append(staged.is_atomic)
        return note(self)

    monkeypatch.setattr(commits.Commits, "open", watched)
    monkeypatch.setattr(copies, "_may_delay_writers", lambda _: True)
    assert reports(tmp_path / "served") == in_one_commit
    assert is_atomic == [False] * 3


def test_a_policy_that_refuses_the_retirements_leaves_the_records_stored(
    catalog, between, tmp_path
):
    load(catalog, entity("dashboard", "bi.sales"), edge("t00", "dashboard:bi.sales"), source="bi")
    fed = ":Fed sh:targetClass om:Dashboard ; sh:path prov:wasDerivedFrom ; sh:minCount 1 ."
    catalog.add_policy(policy_file(tmp_path, fed))
    report = sync(catalog, tables(range(1, 60), description="New."), chain(range(1, 59)))
    assert (counts(report), report.stored) == ((0, 59, 58, 0), True)
    assert [each.policy for each in report.refused] == ["rule"]
    assert "nothing was retired" in report.warnings[-1].message
    assert numbers(catalog) == [*range(60)]
    assert {each.name: each.refused for each in catalog.sources()} == {"bi": 0, "crawler": 1}


def test_a_report_has_nothing_of_a_last_commit_that_was_undone(
    catalog, between, tmp_path, monkeypatch
):
    load(catalog, entity("dashboard", "bi.sales"), source="dashboards")
    load(catalog, edge("t30", "dashboard:bi.sales"), source="bi")
    fed = ":Fed sh:targetClass om:Dashboard ; sh:path prov:wasDerivedFrom ; sh:minCount 1 ."
    catalog.add_policy(policy_file(tmp_path, fed))
    origin = Origin("input")
    records = [*tables(range(1, 60), description="New."), *chain(range(1, 59))]
    records.append(table("t70", "id", owners=["nobody"]))
    readings = [
        Snapshot("crawler"),
        Snapshot("bi"),
        *(Record(r, origin, "crawler") for r in records),
    ]
    monkeypatch.setattr(Reader, "read", lambda *_: readings)
    report = catalog.ingest([], force=True)
    assert numbers(catalog) == [*range(60)]
    assert (counts(report), report.removed) == ((0, 59, 58, 0), RemovedContent())
    assert {each.entity for each in report.refused} == {full("t70"), "bi.sales"}
    assert "The other records were stored" in report.warnings[-1].message


def test_a_report_says_when_later_batches_were_never_tried(catalog, between, monkeypatch):
    def refuse(*_):
        raise RefusedError([Finding("No record is to blame.")])

    between(2, lambda: monkeypatch.setattr(pipeline, "admit", refuse))
    report = sync(catalog, tables(range(1, 60), description="New."), chain(range(1, 59)))
    assert counts(report) == (0, 20, 0, 0)
    assert "Only some of the 117 records were tried" in report.warnings[-1].message


def test_a_refusal_after_the_last_commit_leaves_its_retirements_in_the_report(
    catalog, between, monkeypatch
):
    def refuse(*_):
        raise RefusedError([Finding("These users must stay apart.")])

    monkeypatch.setattr(users, "join", refuse)
    user = entity("user", "ann", email="ann@example.com")
    report = sync(catalog, user, tables(range(1, 60)), chain(range(1, 59)))
    assert (report.deleted, numbers(catalog)) == (2, [*range(1, 60)])
    assert "The snapshot was stored, but users" in report.warnings[-1].message
