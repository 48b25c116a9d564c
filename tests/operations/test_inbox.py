"""Who is told of what. Most tests need no server, since reading the inbox works out the news."""

import pytest

from kg import Catalog, NotFoundError, ProposedError, UsageError
from kg.governance.recipients import recipient_key
from kg.ledger.news import Span
from kg.model.actors import Actor
from kg.model.news import TOPICS
from kg.model.times import now
from kg.operations import news
from kg.operations.approvals import DecideProposal
from kg.operations.base import Session
from kg.operations.editing import Edit
from kg.operations.inbox import (
    CountInbox,
    Follow,
    GetFollowing,
    GetInbox,
    ListFollowing,
    MarkRead,
    Unfollow,
)
from tests.builders import PG, edge, entity, event, full, load, table

PII = [{"tagFQN": "PII.Sensitive"}]


def column(name, kind="INT", **more):
    return {"name": name, "dataType": kind, **more}


def raw(*columns, **fields):
    return table("raw", *(columns or (column("id"), column("email", "TEXT"))), **fields)


def records():
    """Ann's team owns `mart`, which is made from `raw` through `stage`."""
    return [
        entity("team", "analytics"),
        entity("user", "ann", teams=["analytics"], email="ann@example.com"),
        entity("user", "bo", teams=["analytics"]),
        entity("databaseService", "wh", serviceType="Postgres"),
        table("stage", column("id"), column("email", "TEXT")),
        table("mart", column("id"), owners=["analytics"]),
        table("other", column("id")),
        edge("raw", "stage", {"email": ["email"]}),
        edge("stage", "mart"),
    ]


@pytest.fixture
def wh(catalog):
    load(catalog, raw(), source="crawl")
    load(catalog, *records())
    return catalog


def store_of(catalog):
    return catalog._backend.store  # noqa: SLF001


def run(catalog, name, operation):
    return Session(store_of(catalog), Actor(name, "api")).run(operation)


def told(catalog, name="ann"):
    """The unread news, oldest first, which is then marked as read."""
    found = run(catalog, name, GetInbox(unread=True)).news
    run(catalog, name, MarkRead())
    return [f"{each.subject.rpartition('.')[2]}: {each.text}" for each in reversed(found)]


@pytest.mark.parametrize(
    ("changed", "expected"),
    [
        (raw(), []),
        (raw(description="Better."), []),
        (raw(column("ID"), column("email", "TEXT")), []),
        (
            raw(column("id", "TEXT"), column("email", "TEXT"), column("age")),
            ["raw: Types changed: id from int to text. Columns added: age."],
        ),
        (raw(column("email", "TEXT")), ["raw: Columns removed: id."]),
        (raw(deprecated=True, deprecationNote="Use\nv2."), ["raw: It was deprecated. Use v2."]),
        (
            raw(column("id"), column("email", "TEXT", tags=PII)),
            ["raw: New personal data: email.", "stage: New personal data: email."],
        ),
        (raw(column("id"), column("email", "TEXT", tags=[{"tagFQN": "PII.None"}])), []),
        (raw(tags=PII), ["raw: It was tagged as personal data."]),
    ],
)
def test_owners_are_told_of_changes_upstream_once(wh, changed, expected):
    load(wh, changed, source="crawl")
    assert sorted(told(wh)) == expected
    load(wh, changed, source="crawl")
    assert told(wh) == told(wh, "stranger") == []


def test_renames_and_deletions_upstream_are_told(wh):
    wh.rename("raw.id", "key")
    wh.rename("raw", "events")
    wh.delete("stage")
    assert told(wh) == [
        "events: Columns renamed: id to key.",
        "events: It was renamed from raw.",
        "stage: It was deleted.",
    ]
    wh.edit("events", tags=["PII.Sensitive"])
    assert told(wh) == []


@pytest.mark.parametrize("atomic", [False, True])
def test_a_first_load_is_not_news(catalog, atomic):
    load(catalog, raw(column("email", tags=PII)), *records(), atomic=atomic)
    assert catalog.get("stage")["columns"][1]["tags"]
    load(catalog, table("late", "id", owners=["ann"]))
    load(catalog, table("late", column("id"), column("more")))
    assert told(catalog) == []


def test_personal_data_in_a_new_asset_is_told_without_a_flood(wh):
    run(wh, "cy", Follow("wh"))
    load(wh, table("plain", column("id")), table("leads", column("phone", tags=PII), column("id")))
    assert told(wh, "cy") == ["leads: It is new, with personal data: phone."]
    load(wh, table("copy", column("tel")), edge("leads", "copy", {"tel": ["phone"]}))
    load(wh, table("bare"))
    load(wh, table("bare", column("ssn", tags=PII)), table("whole", tags=PII))
    assert sorted(told(wh, "cy")) == [
        "bare: New personal data: ssn.",
        "copy: It is new, with personal data: tel.",
        "whole: It is new, and tagged as personal data.",
    ]
    load(wh, *(table(f"wh.db.s{n % 3}.t{n}", column("ssn", tags=PII)) for n in range(30)))
    assert told(wh, "cy") == ["db: New personal data in 30 of its assets."]
    assert told(wh) == []


def test_no_one_is_told_of_their_own_edit(wh):
    run(wh, "ann@example.com", Edit("raw.id", tags=("PII.Sensitive",)))
    run(wh, "ann", Edit("raw.email", tags=("PII.Sensitive",)))
    assert (told(wh), len(told(wh, "bo"))) == ([], 3)


def test_a_follower_chooses_the_reach_and_the_topics(wh):
    wh.edit("stage.id", tags=["PII.Sensitive"])
    run(wh, "one", Follow("stage"))
    run(wh, "above", Follow("stage.id", upstream=True, topics=("Schema",)))
    run(wh, "all", Follow("wh.db.public"))
    load(wh, raw(column("email", "TEXT"), deprecated=True), source="crawl")
    assert told(wh, "one") == []
    assert told(wh, "above") == ["raw: Columns removed: id."]
    assert [each.upstream_of for each in run(wh, "all", GetInbox()).news] == [None, None]
    run(wh, "all", Unfollow("wh.db.public"))
    wh.rename("other", "another")
    assert len(told(wh, "all")) == 2
    with pytest.raises(NotFoundError, match="do not follow"):
        run(wh, "all", Unfollow("raw"))
    with pytest.raises(UsageError, match="schema"):
        wh.follow("raw", topics="shema")


def test_a_new_owner_is_not_told_of_earlier_changes(wh):
    wh.rename("other.id", "key")
    wh.edit("other", owners=["ann"])
    wh.rename("other.key", "code")
    assert told(wh) == ["other: Columns renamed: key to code."]


def test_an_owner_silences_one_asset_for_themselves_alone(wh):
    run(wh, "ann", Unfollow("mart"))
    wh.rename("raw.id", "key")
    assert (len(told(wh)), len(told(wh, "bo"))) == (0, 1)
    load(wh, table("report", owners=["analytics"]), edge("mart", "report"))
    wh.rename("raw.key", "code")
    assert [each.upstream_of for each in run(wh, "ann", GetInbox()).news] == [full("report")]


def test_an_owner_silences_a_schema_but_not_what_has_owners_of_its_own(wh):
    wh.edit("wh.db.public", owners=["analytics"])
    run(wh, "ann", Unfollow("wh.db.public"))
    wh.rename("other.id", "key")
    wh.rename("mart.id", "key")
    assert told(wh) == ["mart: Columns renamed: id to key."]
    assert len(told(wh, "bo")) == 2
    assert [followed(wh, "ann", ref) for ref in ("other", "mart")] == [(), TOPICS]


def followed(catalog, name, ref):
    entity = store_of(catalog).ledger.entity(catalog.get(ref)["id"])
    return run(catalog, name, GetFollowing(entity)).topics


def test_a_domain_is_followed_and_one_of_its_assets_is_silenced(wh):
    load(wh, entity("domain", "sales"), entity("domain", "sales.eu"))
    load(wh, entity("databaseSchema", "wh.db.public", domains=["sales.eu"]), source="x")
    run(wh, "cy", Follow("domain:sales", topics=("schema",)))
    run(wh, "cy", Unfollow("other"))
    wh.rename("other.id", "key")
    wh.rename("mart.id", "key")
    assert told(wh, "cy") == ["mart: Columns renamed: id to key."]
    assert [followed(wh, "cy", ref) for ref in ("other", "mart")] == [(), ("schema",)]
    with pytest.raises(UsageError, match="no news of the team"):
        wh.follow("team:analytics")


def test_a_schemas_rename_and_deprecation_reach_those_who_use_its_tables(wh):
    load(wh, table("wh.db.bi.report", owners=["user:dee"]), entity("user", "dee"))
    load(wh, edge("mart", "wh.db.bi.report"))
    wh.rename("wh.db.public", "gold")
    load(wh, entity("databaseSchema", "wh.db.gold", deprecated=True), source="x")
    places = [[n.upstream_of for n in run(wh, name, GetInbox()).news] for name in ("ann", "dee")]
    assert places == [[None] * 2, ["wh.db.bi.report"] * 2]
    assert told(wh) == ["gold: It was renamed from public.", "gold: It was deprecated."]


def test_a_mistyped_recipient_is_refused(wh):
    with pytest.raises(NotFoundError, match='Did you mean "analytics"'):
        recipient_key(store_of(wh).ledger, "analytcs")


def test_following_goes_to_the_survivor_of_a_merge(wh):
    run(wh, "cy", Follow("other"))
    wh.merge("other", "raw")
    assert [each.full_name for each in run(wh, "cy", ListFollowing())] == [full("raw")]
    wh.rename("raw.email", "mail")
    assert told(wh, "cy")[-1] == "raw: Columns renamed: email to mail."


def test_a_failing_run_is_told_once_until_it_recovers(wh):
    wh.alias(PG, "wh")
    run(wh, "cy", Follow("stage"))
    found = []
    for at, state in enumerate(["COMPLETE", "FAIL", "FAIL", "COMPLETE", "FAIL"]):
        sent = event("load", ["raw"], ["stage"], state, run=str(at), at=at)
        sent["run"]["facets"]["errorMessage"] = {"message": "a value of data"}
        load(wh, sent)
        found.append(told(wh))
        assert told(wh, "cy") == found[-1]
    failed = ["load: Its last run failed."]
    assert found == [[], failed, [], [], failed]


def test_a_run_that_falls_silent_is_told_with_no_write(wh, monkeypatch):
    wh.alias(PG, "wh")
    load(wh, event("load", ["raw"], ["stage"], "START", at=now() // 1000 - 1_700_000_000))
    assert told(wh) == []
    monkeypatch.setattr(news, "now", lambda: now() + 2 * 86_400_000)
    assert told(wh) == ["load: Its last run started and never ended."]


def test_a_failing_test_is_told_once_until_it_passes(wh):
    found = []
    for status in ["Failed", "Failed", "Queued", "Failed", "Success", "Failed"]:
        case = {"entityType": "testCase", "name": "unique", "entity": full("raw")}
        load(wh, case | {"testCaseStatus": status})
        found.append(told(wh))
    failed = ["raw: The test unique fails."]
    assert found == [failed, [], [], [], [], failed]


def test_news_waits_for_the_end_of_an_ingestion_unless_that_has_crashed(wh, monkeypatch):
    ledger = store_of(wh).ledger
    with ledger.transaction():
        ledger.notifications.note_span(Span(ledger.head, ledger.head + 1, now(), False))
    wh.rename("raw.id", "key")
    assert told(wh) == []
    monkeypatch.setattr(news, "now", lambda: now() + 601_000)
    assert told(wh) == ["raw: Columns renamed: id to key."]


def test_news_is_told_once_across_restarts_a_backup_and_expiry(tmp_path):
    with Catalog.open(tmp_path / "a") as catalog:
        load(catalog, raw(), *records())
        catalog.rename("raw.id", "key")
    with Catalog.open(tmp_path / "a") as catalog:
        assert len(run(catalog, "ann", GetInbox()).news) == 1
        catalog.rename("raw.key", "code")
        catalog.backup(tmp_path / "backup")
    Catalog.restore(tmp_path / "backup", tmp_path / "b")
    with Catalog.open(tmp_path / "b") as catalog, pytest.MonkeyPatch.context() as patch:
        catalog.set_retention("versions", "1s")
        patch.setattr("kg.operations.retention.now", lambda: now() + 5000)
        assert catalog.apply_retention().expired["versions"]
        page = run(catalog, "ann", GetInbox(limit=1))
        older = run(catalog, "ann", GetInbox(before=page.cursor))
        assert [each.text[-5:] for each in page.news + older.news] == ["code.", " key."]


def test_erasure_reaches_the_inbox(wh):
    run(wh, "bo", Follow("other"))
    run(wh, "bo", Edit("stage.id", tags=("PII.Sensitive",)))
    load(wh, table("mart", deprecated=True, deprecationNote=f"See {full('raw')}."), source="x")
    wh.rename("raw.id", "secret_column")
    assert len(told(wh, "bo")) == 2
    wh.delete("raw", hard=True)
    wh.delete("user:bo", hard=True)
    database = store_of(wh).ledger.database
    tables = ("news", "news_recipients", "follows", "inboxes")
    left = repr([database.rows(f"SELECT * FROM {each}") for each in tables])
    assert not any(word in left for word in ("secret_column", "raw", "bo'"))
    assert len(told(wh)) == 2


def propose(catalog, name, ref, text):
    with pytest.raises(ProposedError) as raised:
        run(catalog, name, Edit(ref, description=text))
    return raised.value.number


@pytest.fixture
def guarded(wh):
    load(wh, entity("domain", "sales", owners=["analytics"]))
    load(wh, table("mart", domains=["sales"]), source="x")
    wh.require_approval("domain:sales")
    return wh


def test_a_proposal_waits_for_its_owners_and_its_outcome_reaches_its_author(guarded):
    first, second = (propose(guarded, "eve", ref, "New.") for ref in ("mart", "mart.id"))
    assert [each.number for each in run(guarded, "ann", GetInbox()).to_decide] == [second, first]
    assert [run(guarded, name, CountInbox()) for name in ("ann", "eve")] == [2, 0]
    assert [p.effects[0].changes[0].field for p in guarded.pending("mart")] == [
        "columns.id.description",
        "description",
    ]
    assert guarded.pending("stage") == guarded.pending("domain:sales") == []
    run(guarded, "ann", DecideProposal(first, "reject", "No."))
    own = run(guarded, "eve", GetInbox())
    assert [each.state for each in own.proposed] == ["open", "rejected"]
    assert [(n.proposal, n.text, n.author) for n in own.news] == [(1, "It was rejected.", "ann")]
    assert [run(guarded, name, CountInbox()) for name in ("ann", "eve")] == [1, 1]
    run(guarded, "eve", MarkRead())
    assert run(guarded, "eve", CountInbox()) == 0


def test_an_unchanged_count_costs_one_query(guarded, monkeypatch):
    propose(guarded, "eve", "mart", "New.")
    run(guarded, "ann", CountInbox())
    database, asked = store_of(guarded).ledger.database, []
    rows = database.rows
    monkeypatch.setattr(database, "rows", lambda *all: asked.append(all[0]) or rows(*all))
    assert run(guarded, "ann", CountInbox()) == 1
    assert len([sql for sql in asked if sql.startswith("SELECT")]) == 1


def test_proposals_make_events_only_for_those_who_ask(guarded):
    cursor = guarded.events(limit=1000).cursor
    run(guarded, "ann", DecideProposal(propose(guarded, "eve", "mart", "Secret."), "reject"))
    assert guarded.events(cursor).events == []
    page = guarded.events(types="proposal", within="wh.db")
    assert [(e.sequence, e.kind, e.author, e.entity["state"]) for e in page.events] == [
        (1, "created", "eve", "open"),
        (2, "updated", "ann", "rejected"),
    ]
    assert "Secret" not in repr(page)
    assert guarded.events(types="proposal", within="raw").events == []
    with pytest.raises(UsageError, match="by itself"):
        guarded.events(types=["proposal", "table"])
