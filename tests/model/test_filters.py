import io
import time

import orjson
import pytest

from kg import AmbiguousError, Catalog, UsageError
from kg.ledger.subscribers import Webhooks
from kg.model.times import now
from kg.runtime import feed
from tests.builders import edge, entity, load, reached, table

HOOK = {"url": "http://127.0.0.1/hook", "allow": "127.0.0.1"}


@pytest.fixture
def filled(catalog):
    load(
        catalog,
        [entity("classification", "dbtTags"), entity("tag", "dbtTags.pii")],
        [entity("glossary", "Terms"), entity("glossaryTerm", "Terms.Money")],
        entity("glossaryTerm", "Terms.Money.Fee"),
        [entity("team", "payments"), entity("domain", "Sales")],
        [table("a"), table("b", {"name": "x", "tags": ["PII.Sensitive"]})],
        [table("c", tags=["dbtTags.pii"]), table("d", tags=["Terms.Money.Fee"])],
        [edge("a", name) for name in "bcd"],
    )
    return catalog


@pytest.mark.parametrize(
    ("tag", "expected"),
    [
        ("PII", "b"),
        ("Sensitive", "b"),
        ("dbtTags", "c"),
        ("dbtTags.pii", "c"),
        ("Terms", "d"),
        ("Money", "d"),
        ("fee", "d"),
    ],
)
def test_a_tag_stands_for_all_under_it_in_impact_and_search(filled, tag, expected):
    answer = filled.impact("a", tag=tag)
    name = f"wh.db.public.{expected}"
    assert [node.full_name for node in answer.nodes] == [name]
    assert [row["fullyQualifiedName"] for row in filled.sparql(answer.query).rows] == [name]
    assert [hit.full_name for hit in filled.search(f"tag:{tag} type:table").hits] == [name]


def test_a_tag_of_the_past_is_resolved_alike(filled):
    time.sleep(0.002)
    assert reached(filled.impact("a", tag="PII", as_of=str(now()))) == {"b": 1}


def test_a_short_name_that_is_also_a_classifications_is_ambiguous(filled):
    with pytest.raises(AmbiguousError) as error:
        filled.impact("a", tag="pii")
    assert error.value.candidates == ["classification:PII", "tag:dbtTags.pii"]


def test_a_classifications_name_gives_no_column_another_tag(filled):
    with pytest.raises(UsageError, match="PII is a classification, and a tag is needed"):
        filled.edit("b.x", tags=["PII"])


ASKING = {
    "within": [
        lambda c, name: c.events(within=name),
        lambda c, name: c.add_webhook("hook", within=name, **HOOK),
        lambda c, name: c.diff("1d", within=name),
        lambda c, name: list(c.audit(entity=name)),
        lambda c, name: c.search(f"in:{name}"),
    ],
    "type": [
        lambda c, name: c.impact("a", type=name),
        lambda c, name: c.events(types=name),
        lambda c, name: c.diff("1d", types=name),
        lambda c, name: c.export(io.BytesIO(), types=name),
        lambda c, name: c.search(f"type:{name}"),
    ],
    "tag": [lambda c, name: c.impact("a", tag=name), lambda c, name: c.search(f"tag:{name}")],
    "owner": [lambda c, name: c.impact("a", owner=name), lambda c, name: c.search(f"owner:{name}")],
    "domain": [
        lambda c, name: c.export(io.BytesIO(), domains=name),
        lambda c, name: c.search(f"domain:{name}"),
    ],
}


@pytest.mark.parametrize(
    ("kind", "good", "bad", "meant"),
    [
        ("within", "DB.public", "publik", "wh.db.public"),
        ("type", "TABLE", "tabel", "table"),
        ("tag", "sensitive", "Sensitve", "PII.Sensitive"),
        ("owner", "Payments", "paymnts", "payments"),
        ("domain", "sales", "Salse", "Sales"),
    ],
)
def test_every_filter_takes_the_same_names_and_suggests_the_same(filled, kind, good, bad, meant):
    for ask in ASKING[kind]:
        with pytest.raises(UsageError, match=f'Did you mean "{meant}"'):
            ask(filled, bad)
        ask(filled, good)


@pytest.mark.parametrize("kind", ["tag", "owner", "domain"])
def test_the_id_of_another_kind_of_thing_is_an_error(filled, kind):
    for ask in ASKING[kind]:
        with pytest.raises(UsageError, match=f"is no {kind}"):
            ask(filled, filled.get("b")["id"])


def test_a_misspelt_actor_is_an_error(filled):
    [entry, *_] = filled.audit()
    with pytest.raises(UsageError, match=f'Did you mean "{entry.actor}"'):
        list(filled.audit(actor=f"{entry.actor}x"))
    load(filled, entity("user", "idle"))
    assert list(filled.audit(actor="idle")) == []


def test_events_within_a_short_name_go_on_across_a_rename_and_a_deletion(filled):
    filled.rename("b", "better")
    filled.delete("better")
    found = filled.events(within="better", types="table", limit=1000).events
    assert [(each.kind.value, each.full_name[13:]) for each in found] == [
        ("created", "b"),
        ("updated", "better"),
        ("deleted", "better"),
    ]


def due(catalog):
    """The names in the events that the webhook has yet to be sent."""
    [webhook] = catalog.webhooks()
    ledger = catalog._backend.store.ledger  # noqa: SLF001
    [stored] = Webhooks(ledger).all()
    return [e.full_name for e in feed.follow(ledger, webhook.delivered, 100, stored.filter).events]


@pytest.mark.parametrize("is_of_format_1", [False, True])
def test_a_webhook_follows_a_rename(tmp_path, is_of_format_1):
    with Catalog.open(tmp_path / "data") as catalog:
        load(catalog, table("a"), table("wh.db.other.b"))
        catalog.add_webhook("hook", within="public", types="table", kinds="created", **HOOK)
        if is_of_format_1:
            wanted = {"types": ["table"], "kinds": ["created"], "within": "wh.db.public"}
            stored = orjson.dumps([HOOK["url"], wanted, [HOOK["allow"]]])
            database = catalog._backend.store.ledger.database  # noqa: SLF001
            with database.transaction():
                database.run("UPDATE webhooks SET subscription = ?", stored)
        load(catalog, table("early"))
        catalog.rename("wh.db.public", "open")
        load(catalog, table("wh.db.open.late"), table("wh.db.other.beside"))
        assert due(catalog) == ["wh.db.public.early", "wh.db.open.late"]
        assert catalog.webhooks()[0].as_json()["within"] == "wh.db.open"


def test_a_webhook_follows_a_merge(catalog):
    load(catalog, table("a"), table("b"))
    catalog.add_webhook("hook", within="a", types="table", kinds="updated", **HOOK)
    catalog.merge("wh.db.public.a", "wh.db.public.b")
    catalog.edit("b", description="Both.")
    assert due(catalog)[-1] == "wh.db.public.b"
