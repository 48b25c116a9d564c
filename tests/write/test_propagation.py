import io
from contextlib import suppress

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kg import Catalog, UsageError
from tests.builders import edge, entity, exported, full, load, short, table, triples

SENSITIVE = "PII.Sensitive"


def switch(catalog, *, on):
    load(catalog, entity("classification", "PII", propagates=on))


def column(*tags, **fields):
    return {"name": "x", "tags": list(tags), **fields}


def flow(start, end):
    return edge(start, end, {"x": ["x"]})


def derived(catalog, name):
    """For each derived tag, the tables that it comes from."""
    labels = catalog.get(f"{full(name)}.x").get("tags", [])
    return {
        t["tagFQN"]: [short(o)[:-2] for o in t["derivedFrom"]] for t in labels if "derivedFrom" in t
    }


@pytest.fixture
def chain(catalog):
    switch(catalog, on=True)
    load(
        catalog, table("a", column(SENSITIVE, "Tier.Tier1")), table("b", "x", "y"), table("c", "x")
    )
    load(catalog, flow("a", "b"), flow("b", "c"), source="etl")
    return catalog


@pytest.mark.parametrize(
    ("tag", "switches", "follows"),
    [
        (SENSITIVE, {}, True),
        ("PersonalData.Personal", {}, True),
        ("PersonalData.SpecialCategory", {}, True),
        ("PII.None", {}, False),
        ("PII.NonSensitive", {}, False),
        ("Tier.Tier1", {}, False),
        (SENSITIVE, {"PII": False}, False),
        (SENSITIVE, {SENSITIVE: False}, False),
        ("PII.None", {"PII": True}, True),
        ("PersonalData.Personal", {"PersonalData.Personal": False}, False),
        ("Tier.Tier1", {"PersonalData": False, SENSITIVE: False, "Tier.Tier1": True}, True),
    ],
)
def test_personal_tags_follow_lineage_in_a_new_catalog(catalog, tag, switches, follows):
    load(catalog, table("a", column(tag)), table("b", "x"), table("c", "x"))
    load(catalog, flow("b", "c"), flow("a", "b"))
    for name, on in switches.items():
        load(catalog, entity("tag" if "." in name else "classification", name, propagates=on))
    assert derived(catalog, "c") == ({tag: ["a"]} if follows else {})


def test_a_derived_tag_says_where_it_came_from_and_is_found_like_any_other(chain):
    assert chain.get("c.x")["tags"] == [
        {
            "tagFQN": SENSITIVE,
            "source": "Classification",
            "labelType": "Propagated",
            "derivedFrom": ["wh.db.public.a.x"],
            "reason": "Derived from wh.db.public.a.x.",
        }
    ]
    assert "tags" not in chain.get("b.y")
    assert chain.search(f"tag:{SENSITIVE}").total == 3
    assert len(chain.sparql("SELECT ?c { ?c om:hasTag ?t ; cg:hasDerivedTag ?t }").rows) == 2
    chain.rename("a", "z")
    assert derived(chain, "c") == {SENSITIVE: ["z"]}


@pytest.mark.parametrize("has_cycle", [False, True])
@pytest.mark.parametrize(
    "undo",
    [
        lambda c: c.edit("a.x", remove_tags=[SENSITIVE]),
        lambda c: load(c, edge("a", "b"), source="etl"),
        lambda c: c.delete("a", hard=True),
        lambda c: switch(c, on=False),
        lambda c: load(c, table("b", column(masks=["PII"]))),
        lambda c: load(c, table("b", column(masks=[SENSITIVE]))),
        lambda c: c.edit("b.x", remove_tags=[SENSITIVE]),
    ],
)
def test_a_derived_tag_goes_with_its_origin_or_at_a_mask(chain, undo, has_cycle):
    load(chain, [flow("c", "b")] * has_cycle)
    version = chain.get("c")["version"]
    undo(chain)
    assert (derived(chain, "b"), derived(chain, "c"), chain.get("c")["version"]) == (
        {},
        {},
        version + 1,
    )


@pytest.mark.parametrize("has_cycle", [False, True])
@pytest.mark.parametrize("lose", [lambda c: load(c, table("a", "other")), lambda c: c.delete("a")])
def test_a_derived_tag_stays_when_its_origin_column_goes(chain, lose, has_cycle):
    load(chain, [flow("c", "b")] * has_cycle)
    lose(chain)
    load(chain, table("b", "x", "y", {"name": "z", "tags": [SENSITIVE]}))
    assert derived(chain, "b") == derived(chain, "c") == {SENSITIVE: ["a"]}
    switch(chain, on=False)
    assert derived(chain, "b") == derived(chain, "c") == {}


def test_a_columns_own_tag_beats_an_exclusive_derived_one_and_two_derived_ones_both_stay(chain):
    load(chain, table("n", column("PII.NonSensitive")), flow("n", "c"))
    assert derived(chain, "c") == {SENSITIVE: ["a"], "PII.NonSensitive": ["n"]}
    chain.edit("b.x", tags=["PII.None"])
    assert derived(chain, "c") == {"PII.None": ["b"], "PII.NonSensitive": ["n"]}


def test_what_reads_a_struct_reads_its_fields_but_a_filter_passes_nothing_on(chain):
    fields = [{"name": "user", "children": [column(SENSITIVE)]}]
    load(
        chain,
        entity("topic", "kafka.t", messageSchema={"schemaFields": fields}),
        table("d", "x"),
        table("e", "x"),
    )
    load(chain, edge("topic:kafka.t", "d", {"x": ["user"]}), edge("a", "e", indirectColumns=["x"]))
    assert (derived(chain, "d"), derived(chain, "e")) == ({SENSITIVE: ["kafka.t.user"]}, {})


@pytest.mark.parametrize("export_format", ["jsonl", "turtle"])
def test_an_export_does_not_turn_a_derived_tag_into_a_stated_one(chain, export_format):
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(chain, export_format)))
        assert triples(other) == triples(chain)
        other.edit("a.x", remove_tags=[SENSITIVE])
        assert "tags" not in other.get("c.x")


NAMES = st.sampled_from("abcd")
STEPS = st.one_of(
    st.tuples(st.just("edges"), st.sets(st.tuples(NAMES, NAMES), max_size=7)),
    st.tuples(
        st.sampled_from(["plain", "tagged", "tagged", "masked", "delete", "undelete"]), NAMES
    ),
    st.tuples(st.just("switch"), st.booleans()),
)


@pytest.mark.parametrize("histories", [15, pytest.param(80, marks=pytest.mark.full)])
def test_derived_tags_are_those_that_lineage_brings_whatever_the_history(histories):
    settings(max_examples=histories)(given(st.lists(STEPS, min_size=4, max_size=12))(follow))()


def follow(steps):
    kinds, edges, is_on = dict.fromkeys("abcd", "plain") | {"a": "tagged"}, set(), True
    forms = {"plain": column(), "tagged": column(SENSITIVE), "masked": column(masks=["PII"])}
    with Catalog.open(None) as catalog:
        switch(catalog, on=True)
        load(catalog, [table(name, forms[kind]) for name, kind in kinds.items()])
        found, has_deleted = {}, False
        for verb, given_value in steps:
            if verb == "edges":
                edges = given_value
                load(catalog, [flow(*each) for each in edges], source="etl", sync=True, force=True)
            elif verb == "switch":
                switch(catalog, on=(is_on := given_value))
            elif verb in forms:
                kinds[given_value] = verb
                load(catalog, table(given_value, forms[verb]))
            else:
                with suppress(UsageError):
                    getattr(catalog, verb)(given_value)
            live = {name for name in kinds if not catalog.get(name, deleted=True)["deleted"]}
            origins = {name: [] for name in live}
            for origin in sorted(n for n in live if is_on and kinds[n] == "tagged"):
                reached = [origin]
                for near in reached:
                    reached += {
                        b for a, b in edges if a == near and b in live and kinds[b] == "plain"
                    } - {*reached}
                for name in reached[1:]:
                    origins[name].append(origin)
            before, found = found, {n: derived(catalog, n).get(SENSITIVE, []) for n in live}
            has_deleted |= verb == "delete"
            if verb == "delete" and before:
                assert found == {name: before[name] for name in live}
            assert has_deleted or found == origins
            for name in live:  # Besides, a copy keeps what it had through a deleted table.
                kept = {*found[name]} - {*origins[name]}
                assert {*origins[name]} <= {*found[name]}
                assert not kept or (is_on and kinds[name] == "plain")
                assert all(each not in live or kinds[each] == "tagged" for each in kept)
        assert catalog.verify().consistent
