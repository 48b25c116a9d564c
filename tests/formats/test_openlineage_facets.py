"""The facets `lineage` and `lifecycleStateChange`."""

import itertools
import random

import pytest

from kg import Catalog, NotFoundError
from kg.formats.openlineage import runs
from tests.builders import PG, counts, dataset, event, live, load, names, refusals, table, upstream
from tests.ledgers import ledger_bytes


def end(name, **more):
    return {"type": "DATASET", "namespace": PG, "name": f"db.public.{name}"} | more


def job(name=None, **more):
    return {"type": "JOB"} | ({"namespace": "etl", "name": name} if name else {}) | more


def entries(**sources):
    return {"entries": [end(made, inputs=[*map(end, read)]) for made, read in sources.items()]}


def declared(*arguments, **more):
    return {k: v for k, v in event(*arguments, **more).items() if k not in ("run", "eventType")}


def about(told, at=0):
    return {"eventTime": event("", at=at)["eventTime"], "dataset": told}


def change(name, state, *columns, was=None):
    facet = {"lifecycleStateChange": state}
    facet |= {"previousIdentifier": {"namespace": PG, "name": f"db.public.{was}"}} if was else {}
    return dataset(name, *columns, lifecycleStateChange=facet)


def drop(name, at, state="COMPLETE"):
    return event("drop", [], [change(name, "DROP")], state, f"drop {name} {at}", at)


def rename(old, new, at, state="COMPLETE"):
    return event("rename", [], [change(new, "RENAME", was=old)], state, f"to {new} {at}", at)


def copy(start, made, at=0):
    lineage = {"fields": {"id": {"inputFields": [end(start, field="id")]}}}
    output = dataset(made, "id", columnLineage=lineage)
    return event(f"{start}_to_{made}", [start], [output], run=f"{made} {at}", at=at)


def feed(catalog, events):
    for each in events:
        load(catalog, each)


def tables(catalog):
    return [each.rpartition(".")[2] for each in live(catalog)]


def affected(catalog, ref):
    return sorted(node.full_name.rpartition(".")[2] for node in catalog.impact(ref).nodes)


APART = entries(x="a", y="b")


@pytest.mark.parametrize(
    "events",
    [
        [event("j", "ab", "xy", lineage=APART)],
        [event("j", lineage=APART)],
        [declared("j", "ab", "xy", lineage=APART)],
        [event("j", "ab", "xy", "START"), event("j", at=1, lineage=APART)],
        [event("j", state="START", lineage=APART), event("j", "ab", "xy", at=1)],
        [event("j", "ab", "xy"), event("j", "ab", "xy", run="2", at=1, lineage=APART)],
        [event("j", "ab", "xy", lineage=APART), event("j", "ab", "xy", "START", "2", at=1)],
        [declared("j", "ab", "xy", lineage=APART), event("j", "ab", "xy", at=1)],
        [declared("j", lineage=entries(x="b", y="a")), declared("j", at=1, lineage=APART)],
        [event("j", "ab", [dataset(m, lineage={"inputs": [end(s)]}) for s, m in ("ax", "by")])],
        [about(dataset(m, lineage={"inputs": [end(s)]})) for s, m in ("ax", "by")],
    ],
)
def test_the_lineage_facet_links_only_what_it_lists(events):
    for order in itertools.permutations(events):
        with Catalog.open(None) as catalog:
            feed(catalog, order)
            assert (upstream(catalog, "x", None), upstream(catalog, "y", None)) == (["a"], ["b"])
            assert counts(load(catalog, order))[:2] == (0, 0)


def test_an_input_that_feeds_nothing_still_breaks_the_job_and_no_inputs_means_none(catalog):
    load(catalog, event("j", "ab", "xy"))
    load(catalog, event("j", "ab", "xy", run="2", at=1, lineage=entries(x="a", y="")))
    assert (affected(catalog, "b"), upstream(catalog, "y", None)) == (["j"], [])


def test_a_run_adds_the_inputs_that_its_job_did_not_declare(catalog):
    feed(catalog, [declared("j", lineage=APART), event("j", "abc", "xy", at=1)])
    assert upstream(catalog, "x") == ["a", "c"]
    load(catalog, declared("j", at=2, lineage={"_deleted": True}))
    assert upstream(catalog, "x") == ["a", "b", "c"]


@pytest.mark.parametrize("step", [1, -1])
def test_a_later_job_event_replaces_the_inputs(catalog, step):
    feed(catalog, [declared("j", "a", "x"), declared("j", "b", "x", at=1)][::step])
    assert upstream(catalog, "x") == ["b"]


def test_the_lineage_facets_fields_supersede_column_lineage(catalog):
    old = {n: {"inputFields": [end(s, field=f)]} for n, s, f in ("paw", "qaq", "rbr")}
    told = end("x", inputs=[end("a", field="key")], fields={"p": {"inputs": [end("a", field="p")]}})
    output = dataset("x", columnLineage={"fields": old})
    load(catalog, event("j", "ab", [output], lineage={"entries": [told]}))
    assert [upstream(catalog, ref) for ref in ("x", "x.p", "x.q")] == [["a"], ["key", "p"], ["key", "q"]]  # fmt: skip
    assert {"p", "q"} <= set(affected(catalog, "a.key"))


def test_jobs_can_be_ends_of_edges_and_a_named_job_resolves_to_a_task(catalog):
    told = [job(inputs=[end("a"), job("dag.first")]), end("x", inputs=[job()])]
    load(catalog, event("j", lineage={"entries": told}))
    assert affected(catalog, "a") == ["j", "x"]
    load(catalog, event("dag.first", parent="dag"))
    assert live(catalog, "om:Pipeline") == ["etl.dag", "etl.j"]
    assert affected(catalog, "etl.dag") == ["j", "x"]


@pytest.mark.parametrize(
    "facets",
    [
        {"lineage": {"fields": {"id": {"inputs": [end("a", field="id")]}}}},
        {"columnLineage": {"fields": {"id": {"inputFields": [end("a", field="id")]}}}},
    ],
)
def test_a_dataset_event_gives_lineage_until_it_takes_that_back(catalog, facets):
    feed(catalog, [about(dataset("x", **facets)), about(dataset("x", "id"), at=1)])
    assert upstream(catalog, "x.id") == ["id"]
    load(catalog, about(dataset("x", **{name: {"_deleted": True} for name in facets}), at=2))
    assert upstream(catalog, "x") == []


def test_an_end_without_its_name_is_refused_with_its_place(catalog):
    [said] = refusals(catalog, event("j", lineage={"entries": [{"type": "JOB", "name": "k"}]}))
    assert '/job/facets/lineage/entries/0: it needs both "namespace" and "name"' in said


def test_erasing_a_dataset_takes_its_name_out_of_the_facets(tmp_path):
    told = {"inputs": [end("hush")]}
    with Catalog.open(tmp_path) as catalog:
        feed(catalog, [declared("j", lineage=entries(x=["hush"])), about(dataset("y", lineage=told))])  # fmt: skip
        catalog.delete("hush", hard=True)
        feed(catalog, [event("j", at=1), about(dataset("y"), at=1)])
        assert tables(catalog) == ["x", "y"]
    assert b"public.hush" not in ledger_bytes(tmp_path)


def test_an_empty_or_a_long_name_of_a_field_loses_nothing(catalog):
    lineage = {"fields": {"": {"inputFields": [end("a", field="")]}}}
    load(catalog, event("j", [dataset("a", "", "n" * 2000)], [dataset("x", "", "b", columnLineage=lineage)]))  # fmt: skip
    assert names(catalog.get("x")["columns"]) == ["(empty)", "b"]
    assert (upstream(catalog, "x.(empty)"), len(catalog.get("a")["columns"])) == (["(empty)"], 2)


@pytest.mark.parametrize(
    ("events", "exists"),
    [
        ([drop("x", 5)], False),
        ([about(change("x", "DROP"), at=5)], False),
        ([drop("x", 5, "START"), event("drop", run="drop x 5", at=6)], False),
        ([drop("x", 5, "START"), event("drop", [], "x", run="drop x 5", at=6)], False),
        ([drop("x", 5, "START")], True),
        ([drop("x", 5, "FAIL")], True),
        ([drop("x", -5)], True),
        ([drop("x", 5), copy("a", "x", at=9)], True),
        ([drop("x", 5), event("read", "x", at=9)], True),
        ([drop("x", 5), event("read", "x", state="FAIL", at=9)], False),
        ([drop("x", 5), declared("read", "x", at=9)], False),
        ([event("j", [], [change("x", "DROP"), change("x", "CREATE")], at=5)], True),
    ],
)
def test_the_latest_event_decides_whether_a_dataset_exists(events, exists):
    every = [copy("a", "x"), *events]
    for order in ([every], every * 2, every[::-1]):
        with Catalog.open(None) as catalog:
            feed(catalog, order)
            assert tables(catalog) == ["a", "x"][: 1 + exists]
            assert ("x" in affected(catalog, "a")) is exists


def test_a_drop_is_reported_and_peoples_work_returns_with_the_table(catalog):
    load(catalog, event("j", "a", [dataset("x", "old", "id")]))
    catalog.edit("x", description="By hand.")
    assert str(load(catalog, drop("x", 5)).removed.assets) == "postgres.db.public.x"
    load(catalog, event("other", [], [dataset("x", "id", "new")], at=9))
    made = catalog.get("x")
    assert (made["description"], names(made["columns"])) == ("By hand.", ["id", "new"])


def test_a_drop_makes_no_table_and_removes_none_of_another_source(catalog):
    load(catalog, table("postgres.db.public.x", "id"))
    feed(catalog, [copy("a", "x"), drop("x", 5), drop("y", 5, "START"), drop("y", 5)])
    assert (tables(catalog), upstream(catalog, "x")) == (["a", "x"], ["a"])
    with pytest.raises(NotFoundError):
        catalog.get("y", deleted=True)


def test_another_source_may_make_a_dropped_table_again(catalog):
    for each, source in [(copy("a", "x"), "one"), (copy("a", "x", 1), "two"), (drop("x", 5), "one")]:  # fmt: skip
        load(catalog, each, source=source)
    assert tables(catalog) == ["a"]
    load(catalog, copy("a", "x", 9), source="two")
    assert tables(catalog) == ["a", "x"]


def test_a_drop_by_one_name_holds_for_the_tables_other_names(catalog):
    link = {"identifiers": [end("x", type="TABLE")]}
    load(catalog, event("j", "a", [dataset("x", namespace="s3://lake", symlinks=link)]))
    load(catalog, drop("x", 5))
    assert tables(catalog) == ["a"]


@pytest.mark.parametrize(
    "events",
    [
        [copy("a", "tmp"), copy("tmp", "x", 1), drop("tmp", 2)],
        [copy("a", "tmp"), rename("tmp", "x", 2)],
        [copy("a", "tmp"), copy("a", "x", 1), rename("tmp", "x", 2)],
    ],
)
def test_lineage_leads_past_a_table_that_has_gone(events):
    for order in ([events], *itertools.permutations(events)):
        with Catalog.open(None) as catalog:
            feed(catalog, order)
            assert (tables(catalog), upstream(catalog, "x")) == (["a", "x"], ["a"])
            assert [n.full_name for n in catalog.lineage("x.id").nodes] == ["postgres.db.public.a.id"]  # fmt: skip


def test_a_rename_keeps_the_entity_and_frees_its_name_for_later(catalog):
    feed(catalog, [copy("a", "x"), copy("x", "c")])
    catalog.edit("x", description="By hand.")
    own = catalog.get("x")["id"]
    feed(catalog, [rename("x", "y", 5, "START"), rename("x", "y", 5), rename("x", "y", 5), copy("a", "x")])  # fmt: skip
    assert (tables(catalog), catalog.get("y")["id"]) == (["a", "c", "y"], own)
    assert upstream(catalog, "c", None) == ["a", "y"]
    load(catalog, copy("b", "x", at=9999))
    # The first job writes to the name x, and so to the new table.
    assert (catalog.get("y")["description"], upstream(catalog, "x")) == ("By hand.", ["a", "b"])
    assert "description" not in catalog.get("x")


def test_a_swap_leaves_peoples_work_with_the_name(catalog):
    feed(catalog, [copy("a", "x"), copy("x", "c")])
    catalog.edit("x", description="By hand.")
    for at in (10, 100_000):
        swap = [rename("x", "old", at + 1), rename("tmp", "x", at + 2), drop("old", at + 3)]
        feed(catalog, [copy("a", "tmp", at), *swap])
        assert (tables(catalog), catalog.get("x")["description"]) == (["a", "c", "x"], "By hand.")
        assert upstream(catalog, "c", None) == ["a", "x"]


def test_a_drop_of_the_old_name_leaves_the_renamed_table(catalog):
    feed(catalog, [copy("a", "x"), rename("x", "y", 5), drop("x", 6)])
    assert (tables(catalog), upstream(catalog, "y")) == (["a", "y"], ["a"])


def test_a_rename_back_keeps_the_entity_too(catalog):
    load(catalog, copy("a", "x"))
    own = catalog.get("x")["id"]
    feed(catalog, [rename("x", "y", 5), rename("y", "x", 9999)])
    assert (tables(catalog), catalog.get("x")["id"]) == (["a", "x"], own)


@pytest.mark.parametrize("seed", range(6))
def test_after_any_history_the_tables_are_those_of_the_database(catalog, seed):
    rng, there, at, batch = random.Random(seed), {"a"}, 0, [event("read", "a")]
    for _ in range(16):
        at += rng.choice([1, 1, 9999])
        old, new = rng.choice(sorted(there)), rng.choice("wxyz")
        if old == "a" or (new in there and rng.random() < 0.5):
            batch.append(copy(old, new, at))
            there.add(new)
        elif new in there or rng.random() < 0.2:
            batch.append(drop(old, at))
            there.remove(old)
        else:
            batch.append(rename(old, new, at))
            there ^= {old, new}
        if rng.random() < 0.6:
            load(catalog, batch)
            assert tables(catalog) == sorted(there)
            assert {n.full_name[-1] for n in catalog.impact("a").nodes} >= there - {"a"}
            batch = [event("read", "a")]


def test_an_event_renames_no_table_of_another_source(catalog):
    load(catalog, table("postgres.db.public.x", "id"))
    feed(catalog, [copy("a", "x"), rename("x", "y", 5)])
    assert (tables(catalog), upstream(catalog, "y", None)) == (["a", "x", "y"], ["a", "x"])


def test_lineage_leads_past_a_temporary_table_that_its_writer_has_forgotten(catalog, monkeypatch):
    monkeypatch.setattr(runs, "KEPT_OUTPUTS", 1)
    monkeypatch.setattr(runs, "KEPT", 1)
    for n in range(4):
        for name, step in (
            ("fill", copy("a", f"tmp{n}", n)),
            ("use", copy(f"tmp{n}", f"b{n}", n + 0.2)),
        ):
            load(catalog, step | {"job": {"namespace": "etl", "name": name}})
        load(catalog, drop(f"tmp{n}", n + 0.4))
    assert [upstream(catalog, f"b{n}") for n in range(4)] == [["a"]] * 4
    assert upstream(catalog, "b0.id") == ["id"]
