"""A push keeps a second Catagraph in step, through each of the three protocols."""

import sqlite3
from contextlib import closing

import httpx
import pytest

from kg import Catalog, DeniedError, NotFoundError, UnavailableError, UsageError
from kg.push.delivery import TargetRefusedError
from tests.builders import (
    EVERYTHING,
    SHOP,
    edge,
    entity,
    exported,
    full,
    live,
    load,
    names,
    policy_file,
    table,
)
from tests.servers import InProcessServer

SERVICE = entity("databaseService", "wh", serviceType="Postgres")
only = lambda *tools: pytest.mark.parametrize("to", tools)  # noqa: E731
by_name = only("openmetadata", "catagraph")


def tables(catalog):
    """The tables by their own names, since DataHub's protocol does not carry a service's."""
    return sorted(name.rpartition(".")[2] for name in live(catalog))


def upstream(catalog, ref):
    return sorted(node.full_name.rpartition(".")[2] for node in catalog.lineage(ref).nodes)


def tags(document):
    return sorted(each["tagFQN"] for each in document.get("tags", ()))


@pytest.fixture
def pair(catalog, link):
    """Two tables and an edge, already pushed."""
    load(catalog, SERVICE, table("a", "x"), table("b", "y"), edge("a", "b", {"y": ["x"]}))
    link.push()
    return link


def test_the_first_push_sends_the_catalog_and_the_next_sends_nothing(shop, link):
    assert link.push()[0] > 10
    assert tables(link.there) == tables(shop)
    here, there = (each.get("fact_orders") for each in (shop, link.there))
    assert there["description"] == here["description"]
    assert [c["name"] for c in there["columns"]] == [c["name"] for c in here["columns"]]
    assert {"fact_orders", "load_orders"} <= {*upstream(link.there, "daily_revenue")}
    assert (link.push(), link.writes) == ((0, 0, 0), [])


def test_every_type_is_taken_or_counted_as_left_out(catalog, link, monkeypatch):
    monkeypatch.setattr("kg.push.pushing.BATCH", 3)
    load(catalog, EVERYTHING)
    report = link.try_push()
    assert report.refused == []
    assert ("application" in report.left_out) == (link.to != "catagraph")
    assert (link.push(), link.writes) == ((0, 0, 0), [])
    if link.to == "catagraph":
        assert content(link.there) == content(catalog)


def content(catalog):
    found = exported(catalog).decode().splitlines()
    return {
        line
        for line in found
        if not any(w in line.lower() for w in ("version", "modified", "updated"))
    }


def test_only_what_changed_is_sent(catalog, pair):
    catalog.edit("a", description="New.")
    assert pair.push() == (1, 0, 0)
    assert pair.there.get("a")["description"] == "New."
    [request] = pair.writes
    assert b"public.b" not in request.content


@pytest.mark.parametrize("bot", [True, False])
def test_values_that_are_changed_or_taken_away_follow(catalog, server, linked, to, bot):
    link, teams = linked(catalog, server, to, bot=bot), [entity("team", n) for n in "pq"]
    column = {"name": "x", "dataType": "INT", "tags": ["PII.Sensitive"], "description": "X."}
    said = {"description": "A.", "owners": ["p"], "tags": ["Tier.Tier1"]}
    first = entity("table", full("a"), columns=[column], **said)
    load(catalog, SERVICE, *teams, first)
    link.push()
    load(catalog, table("a", "x", owners=["q"]))
    link.push()
    there = link.there.get("a")
    assert (there.get("description"), tags(there), names(there["owners"])) == (None, [], ["q"])
    assert (there["columns"][0].get("description"), tags(there["columns"][0])) == (None, [])
    load(catalog, first)
    link.push()
    there = link.there.get("a")
    assert (there["description"], tags(there), names(there["owners"])) == (
        "A.",
        ["Tier.Tier1"],
        ["p"],
    )
    assert tags(there["columns"][0]) == ["PII.Sensitive"]


def test_a_tag_gives_way_to_one_that_excludes_it(catalog, link):
    for tier in ("Tier.Tier1", "Tier.Tier2"):
        load(catalog, SERVICE, table("a", "x", tags=[tier]))
        link.push()
        assert tags(link.there.get("a")) == [tier]


def test_a_rename_keeps_the_lineage(catalog, pair):
    before = pair.there.get("a")["id"]
    catalog.rename("a", "c")
    assert pair.push()[1:] == (1, 0)
    assert (tables(pair.there), upstream(pair.there, "b")) == (["b", "c"], ["c"])
    assert (pair.there.get("c")["id"] == before) == (pair.to != "datahub")


def test_a_container_is_renamed_with_what_it_holds(catalog, pair):
    catalog.rename("wh.db.public", "sales")
    catalog.rename("a", "c")
    pair.push()
    assert sorted(n.partition(".")[2] for n in live(pair.there)) == ["db.sales.b", "db.sales.c"]
    assert upstream(pair.there, "b") == ["c"]


def test_two_entities_can_swap_names(catalog, pair):
    for old, new in (("a", "t"), ("b", "a"), ("t", "b")):
        catalog.rename(full(old), new)
    pair.push()
    assert (tables(pair.there), upstream(pair.there, "a")) == (["a", "b"], ["b"])
    assert upstream(pair.there, "b") == []
    assert [each["name"] for each in pair.there.get("a")["columns"]] == ["y"]


def test_a_new_entity_can_take_a_former_name(catalog, pair):
    catalog.rename("a", "c")
    pair.push()
    load(catalog, table("c", "x"), table("a", "z"))
    pair.push()
    assert tables(pair.there) == ["a", "b", "c"]
    assert [each["name"] for each in pair.there.get("c")["columns"]] == ["x"]


@only("openmetadata")
def test_what_the_target_cannot_rename_is_deleted_and_made_again(catalog, pair, monkeypatch):
    def refuse(*_):
        raise TargetRefusedError("400 name cannot be changed")

    monkeypatch.setattr("kg.push.openmetadata.OpenMetadataDelivery.rename", refuse)
    catalog.rename("wh.db.public", "sales")
    pair.push()
    assert sorted(live(pair.there)) == ["wh.db.sales.a", "wh.db.sales.b"]
    assert upstream(pair.there, "wh.db.sales.b") == ["a"]
    assert (pair.push(), pair.writes) == ((0, 0, 0), [])


@pytest.mark.parametrize("bot", [True, False])
def test_a_deletion_and_its_undoing_follow(catalog, server, linked, to, bot):
    link, line = linked(catalog, server, to, bot=bot), edge("a", "b", source="QueryLineage")
    load(catalog, SERVICE, table("a", "x"), table("b", "y"), line)
    link.push()
    catalog.delete("a")
    assert link.push()[2] >= 1
    assert (tables(link.there), upstream(link.there, "b")) == (["b"], [])
    catalog.undelete("a")
    link.push()
    assert (tables(link.there), upstream(link.there, "b")) == (["a", "b"], ["a"])


def test_an_edge_that_has_gone_is_removed_and_can_return(catalog, pair):
    both = SERVICE, table("a", "x"), table("b", "y")
    load(catalog, *both, sync=True, source="files")
    pair.push()
    assert (tables(pair.there), upstream(pair.there, "b")) == (["a", "b"], [])
    load(catalog, *both, edge("a", "b"), sync=True, source="files")
    pair.push()
    assert upstream(pair.there, "b") == ["a"]


@pytest.mark.parametrize("hard", [False, True])
def test_other_types_are_deleted_too(catalog, link, hard):
    flow = entity("pipeline", "airflow.load", tasks=[{"name": "copy"}])
    others = entity("domain", "sales"), entity("team", "ops"), entity("glossaryTerm", "G.term")
    load(catalog, entity("pipelineService", "airflow", serviceType="Airflow"), flow, *others)
    link.push()
    kinds = ("om:Pipeline", "om:Domain", "om:Team", "om:GlossaryTerm")
    assert [len(live(link.there, kind)) for kind in kinds] == [1] * 4
    for each in (flow, *others):
        catalog.delete(each["fullyQualifiedName"], hard=hard)
    assert link.push() == (0, 0, 4)
    assert [len(live(link.there, kind)) for kind in kinds] == [0] * 4


@only("catagraph")
def test_a_write_that_needs_approval_there_is_proposed_once(catalog, link):
    load(link.there, entity("team", "ops"), entity("glossary", "G", owners=["ops"]))
    link.there.require_approval("glossary:G")
    link.token = link.there.create_token("someone", "editor").token
    load(catalog, entity("glossaryTerm", "G.term"))
    assert "proposal" in link.try_push().warnings[0].message
    assert (link.push(), len(link.there.proposals())) == ((0, 0, 0), 1)


@only("catagraph")
def test_a_catalog_behind_a_server_pushes_from_the_callers_machine(tmp_path, server, linked, to):
    with InProcessServer(tmp_path / "first") as first, Catalog.open(first.folder) as here:
        link, editor = linked(here, server, to), first.token("someone", "editor")
        load(here, table("a", "x"))
        assert link.push() == (4, 0, 0)
        with Catalog.connect(first.url, editor) as other, pytest.raises(DeniedError, match="admin"):
            other.push(link.url, to=to, token=link.token)


def test_a_merged_entity_leaves_and_its_lineage_moves(catalog, pair):
    load(catalog, table("c", "x"))
    catalog.merge("a", "c")
    pair.push()
    assert (tables(pair.there), upstream(pair.there, "b")) == (["b", "c"], ["c"])


def stored_text(folder):
    with closing(sqlite3.connect(folder / "ledger.sqlite")) as database:
        return "\n".join(database.iterdump())


@pytest.mark.sqlite
def test_an_erasure_follows_although_its_name_is_not_kept(tmp_path, server, linked, to):
    with Catalog.open(tmp_path / "here") as catalog:
        link = linked(catalog, server, to)
        load(catalog, SERVICE, table("payroll", "wage"), table("b", "y"), edge("payroll", "b"))
        link.push()
        catalog.delete("payroll", hard=True)
        text = stored_text(tmp_path / "here")
        assert not any(word in text for word in ("payroll", "wage", link.token))
        assert link.push()[2] == 1
    assert (tables(link.there), upstream(link.there, "b")) == (["b"], [])
    with pytest.raises(NotFoundError):
        link.there.get("payroll", deleted=True)


@by_name
def test_a_service_is_erased_with_all_that_it_holds(catalog, pair):
    load(catalog, entity("database", "wh.db"), entity("databaseSchema", "wh.db.public"))
    pair.push(full=True)
    catalog.delete("databaseService:wh", hard=True, recursive=True)
    assert pair.push() == (0, 0, 5)
    with pytest.raises(NotFoundError):
        pair.there.get("databaseService:wh", deleted=True)


def test_a_push_that_fails_is_resumed_and_not_repeated(catalog, link, monkeypatch):
    monkeypatch.setattr("kg.push.pushing.BATCH", 2)
    load(catalog, SERVICE, *(table(name, "x") for name in "abcdef"))

    def fail(request):
        if b"public.f" in request.content or request.url.path.endswith("public.f"):
            raise httpx.ConnectError("refused")

    link.before_request = fail
    with pytest.raises(UnavailableError, match="goes on from here"):
        link.push()
    arrived = len(tables(link.there))
    assert 0 < arrived < 6
    link.before_request = lambda request: None
    assert link.push() == (6 - arrived, 0, 0)
    assert tables(link.there) == [*"abcdef"]


def test_a_refused_entity_stops_no_other_and_is_tried_again(catalog, link, tmp_path):
    rule = """<urn:r> sh:targetClass om:Table ; sh:property [ sh:path rdfs:label ;
        sh:not [ sh:in ("bad") ] ; sh:message "not that name" ] ."""
    link.there.add_policy(policy_file(tmp_path, rule))
    load(catalog, SERVICE, table("bad", "x"), table("good", "x"))
    [refusal] = link.try_push().refused
    assert (refusal.entity, "not that name" in refusal.message) == (full("bad"), True)
    assert tables(link.there) == ["good"]
    link.there.remove_policy("rule")
    assert link.push() == (1, 0, 0)
    assert tables(link.there) == ["bad", "good"]


def test_no_secret_and_no_value_is_sent(catalog, link):
    sample = {"columns": ["x"], "rows": [["marker-row"]]}
    profile = {"columns.x.profile": {"name": "x", "min": "marker-min"}}
    load(
        catalog,
        SERVICE | {"connection": {"config": {"password": "marker-password", "host": "marker"}}},
        table("a", "x", sampleData=sample, toolData=profile),
    )
    assert link.push()[0] > 0
    assert not any(b"marker" in each.content or b"***" in each.content for each in link.writes)


@pytest.mark.parametrize("bot", [True, False])
def test_two_catalogs_that_push_to_each_other_come_to_rest(tmp_path, server, linked, to, bot):
    with InProcessServer(tmp_path / "first") as first, Catalog.open(first.folder) as here:
        out = linked(here, server, to, bot=bot)
        back = linked(out.there, first, to, bot=bot)
        load(here, SHOP)
        out.push()
        report = back.try_push()
        assert (back.writes, report.from_target > 10) == ([], True)
        out.there.edit("fact_orders", description="From there.")
        assert back.push() == (1, 0, 0)
        assert here.get("fact_orders")["description"] == "From there."
        assert (out.push(), out.writes) == ((0, 0, 0), [])
        here.rename("customer_value", "worth")
        here.delete("daily_revenue")
        out.push()
        assert (back.push(), back.writes) == ((0, 0, 0), [])
        assert tables(out.there) == tables(here)


@only("catagraph")
def test_a_catagraph_is_sent_only_the_values_that_it_did_not_send(catalog, link):
    load(link.there, table("a", "x", description="Theirs.", tags=["Tier.Tier1"]))
    load(catalog, table("a", "x", description="Theirs.", tags=["Tier.Tier1"]), source="from-there")
    catalog.edit("a.x", tags=["PII.Sensitive"])
    assert link.push(sources=["from-there"]) == (1, 0, 0)
    assert not any(word in link.writes[0].content for word in (b"Theirs", b"Tier1"))
    assert tags(link.there.get("a.x")) == ["PII.Sensitive"]
    catalog.delete("a")
    link.push(sources=["from-there"])
    assert (tables(link.there), tags(link.there.get("a.x"))) == (["a"], [])


def test_a_mistyped_source_is_warned_of(catalog, pair):
    [warning] = pair.try_push(sources=["filez"]).warnings
    assert warning.message == 'no source is named "filez" yet. Did you mean "files"?'


def test_full_and_forgetting_send_everything_again(catalog, pair):
    count = pair.push(full=True)[0]
    assert count >= 2
    catalog.forget_push(pair.url, to=pair.to)
    with pytest.raises(NotFoundError, match="Nothing has been pushed"):
        catalog.forget_push(pair.url, to=pair.to)
    assert pair.push()[0] == count


def test_a_wrong_token_or_address_is_explained(catalog, server, pair):
    with pytest.raises(DeniedError, match="CATAGRAPH_PUSH_TOKEN"):
        catalog.push(pair.url, to=pair.to, token="cg_wrong")
    with pytest.raises(UsageError, match=f"does not answer as {pair.to} does"):
        catalog.push(f"{server.url}/elsewhere", to=pair.to, token=pair.token)


@pytest.mark.parametrize(
    ("url", "to", "message"),
    [
        ("catalog:8585", "catagraph", "a server's URL"),
        ("http://127.0.0.1:x", "catagraph", "a server's URL"),
        ("http://me:hunter2@127.0.0.1", "datahub", "no user, password or query"),
        ("http://127.0.0.1?token=hunter2", "datahub", "no user, password or query"),
        ("http://127.0.0.1", "datahb", 'Did you mean "datahub"'),
    ],
)
def test_a_malformed_target_is_refused(catalog, url, to, message):
    with pytest.raises(UsageError, match=message) as error:
        catalog.push(url, to=to)
    assert "hunter2" not in str(error.value)


def test_a_catalog_does_not_push_to_itself(server, linked):
    with Catalog.connect(server.url) as remote, pytest.raises(UsageError, match="itself"):
        remote.push(server.url, to="catagraph")
