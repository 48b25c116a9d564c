"""Where approval is required, a bot reports what it sees, and proposes the rest."""

import json

import pytest

from kg import NotFoundError
from kg.write import authorizer
from tests.builders import dataset, described, entity, event, load, project, urn
from tests.governance.stewardship.test_approvals import WRITES, avro

_LATER = "2999-01-01T00:00:00Z"


@pytest.fixture
def bot(c):
    c.admin.require_approval(f"domain:{c.finance}")
    return c.catalog(f"bot{c.n}", bot=True)


def _latest(c):
    return next(c.admin.audit(action="entity")).sequence


DECISIONS = {
    name: WRITES[name]
    for name in (
        *("column", "rename", "rename of a container", "deletion", "deletion of a container"),
        *("expiry of a container", "hard deletion", "merge out", "moving in", "moving out"),
        *("becoming an owner", "as another source"),
    )
} | {
    "owner": lambda c, bot: bot.ingest(entity("table", c.orders, owners=[c.eve])),
    "owner of a container": lambda c, bot: bot.ingest(
        entity("databaseSchema", c.schema, owners=[c.eve])
    ),
    "owner of the domain": lambda c, bot: bot.ingest(entity("domain", c.finance, owners=[c.eve])),
    "expiry": lambda c, bot: bot.ingest(entity("table", c.orders, expiresAt=_LATER)),
    "new table of another domain": lambda c, bot: bot.ingest(
        entity("table", f"{c.schema}.new", domains=[c.sales])
    ),
    "description": lambda c, bot: bot.edit(c.orders, description="Final."),
}


@pytest.mark.parametrize("write", DECISIONS.values(), ids=DECISIONS)
def test_curation_by_a_bot_needs_an_owners_approval(c, bot, proposed, write):
    start = _latest(c)
    number = proposed(write, c, bot)
    assert c.admin.events(start).events == []
    assert c.catalog(c.olga).approve_proposal(number).state == "approved"
    assert c.admin.events(start).events


def test_bot_keeps_its_own_assets_up_to_date(c, bot):
    def report(*records):
        load(
            bot,
            entity("table", c.orders, description="Seen."),
            *records,
            source=f"s{c.n}",
            sync=True,
        )

    name, columns = f"{c.schema}.new", [{"name": "id"}, {"name": "phone"}]
    edge = {"entityType": "lineage", "fromEntity": c.leads, "toEntity": name}
    report(entity("table", name, owners=[c.eve], columns=columns), edge)
    c.catalog(c.olga).edit(f"{name}.phone", description="Hers.")
    report(entity("table", name, owners=[c.eve], columns=columns[:1], description="Narrower."))
    assert [each["name"] for each in c.admin.get(name)["columns"]] == ["id"]
    report()
    assert c.admin.get(name, deleted=True)["deleted"]
    report(entity("table", name, owners=[c.eve]))
    assert not c.admin.get(name).get("deleted")


def test_dbt_project_is_ingested_twice_without_approval(c, bot):
    load(c.admin, entity("databaseService", c.service, domains=[c.finance]))
    assert load(bot, project(name=f"shop{c.n}"), service=c.service).created
    assert load(bot, project(name=f"shop{c.n}"), service=c.service).unchanged


def test_first_owners_of_its_own_asset_are_reported_and_later_ones_proposed(c, bot, proposed):
    name = f"{c.schema}.new"
    load(bot, entity("table", name))
    load(bot, entity("table", name, owners=[c.eve]))
    proposed(bot.ingest, entity("table", name, owners=[c.olga]))
    proposed(bot.ingest, entity("table", name))


def test_bot_cannot_retire_the_domain_from_under_its_assets(c, proposed):
    bot = c.catalog(f"bot{c.n}", bot=True)
    load(bot, entity("domain", f"own{c.n}", owners=[c.payments]))
    c.admin.require_approval(f"domain:own{c.n}")
    proposed(bot.ingest, [], source=f"bot{c.n}", sync=True)


def test_what_a_person_sent_as_a_record_is_theirs(c, bot, proposed):
    load(c.catalog(c.olga), entity("table", c.orders, description="Hers."))
    load(bot, entity("table", c.orders, columns=[{"name": "id", "description": "Seen."}]))
    proposed(bot.ingest, entity("table", c.orders, description="Its own."))
    proposed(bot.ingest, entity("table", c.orders), source=c.olga)
    proposed(bot.remove_source, c.olga)
    assert c.admin.get(c.orders)["description"] == "Hers."


def test_bot_neither_resets_an_edit_nor_undoes_a_deletion(c, bot, proposed):
    c.admin.edit(c.orders, description="Hers.")
    load(bot, entity("table", c.orders, description="Seen."))
    proposed(bot.edit, c.orders, reset=["description"])
    c.admin.delete(c.orders)
    proposed(bot.undelete, c.orders)


def test_bot_of_the_owning_team_needs_no_approval(c, bot):
    load(c.admin, entity("user", f"bot{c.n}", isBot=True, teams=[c.payments]))
    assert bot.delete(c.orders, hard=True) == 1


def test_long_report_is_proposed_by_what_needs_approval(c, bot, proposed):
    tables = [entity("table", f"{c.schema}.t{n}") for n in range(authorizer.MOST_EFFECTS + 1)]
    number = proposed(bot.ingest, tables, entity("table", c.orders, owners=[c.eve]))
    assert [each.name for each in bot.proposal(number).effects] == [c.orders]


def test_other_protocols_erase_and_change_owners_by_proposal(c, bot):
    def held(*call, **more):
        start = _latest(c)
        assert "is now proposal" in json.dumps(http.ok(*call, status=403, **more))
        assert c.admin.events(start).events == []

    http, table = c.http(f"bot{c.n}", bot=True), f"/api/v1/tables/name/{c.orders}"
    owners = [{"type": "user", "id": c.admin.get(f"user:{c.eve}")["id"]}]
    request = {"name": "orders", "databaseSchema": c.schema, "columns": [], "owners": owners}
    held("PUT", "/api/v1/tables", request)
    held("PATCH", table, [{"op": "add", "path": "/owners", "value": owners}])
    held("DELETE", table, hardDelete=True)

    c.admin.alias(f"datahub:postgres:E{c.n}", c.service)
    named = urn("db.books.orders", environment=f"E{c.n}")
    owned = {"owners": [{"owner": f"urn:li:corpuser:{c.eve}", "type": "DATAOWNER"}]}
    aspect = {"contentType": "application/json", "value": json.dumps(owned)}
    told = {"entityType": "dataset", "entityUrn": named, "changeType": "UPSERT", "aspect": aspect}
    body = {"proposal": told | {"aspectName": "ownership"}}
    held("POST", "/datahub/aspects", body, action="ingestProposal")
    own = urn("db.books.own", environment=f"E{c.n}")
    http.ok(
        "POST", "/datahub/aspects", {"proposal": described(own, "Seen.")}, action="ingestProposal"
    )
    held("POST", "/datahub/entities", {"urn": own}, action="delete")
    assert c.admin.get(f"{c.schema}.own")["description"] == "Seen."

    c.admin.alias(place := f"postgres://db{c.n}:5432", c.service)
    output = dataset("db.books.orders", namespace=place, ownership={"owners": [{"name": c.eve}]})
    held("POST", "/api/v1/lineage", {"eventTime": event("job")["eventTime"], "dataset": output})


def test_alias_that_moves_an_asset_out_is_proposed(c, bot, proposed):
    c.admin.alias(place := f"postgres://db{c.n}:5432", c.service)
    output = dataset("db.books.new", namespace=place, documentation={"description": "Seen."})
    load(bot, event("job") | {"outputs": [output]})
    proposed(bot.alias, place, f"lake{c.n}")


def test_bot_registers_a_schema_and_proposes_to_delete_or_configure_it(c, bot):
    load(c.admin, entity("topic", f"kafka{c.n}.pay{c.n}", domains=[c.finance]))
    http, subject = c.http(f"bot{c.n}", bot=True), f"pay{c.n}-value"
    http.ok("POST", f"/registry/subjects/{subject}/versions", avro("a"))
    http.ok("PUT", f"/registry/config/{subject}", {"compatibility": "NONE"}, status=403)
    http.ok("DELETE", f"/registry/subjects/{subject}", status=403)
    c.catalog(c.olga).approve_proposal(c.admin.proposals()[0].number)
    http.ok("DELETE", f"/registry/subjects/{subject}", permanent=True, status=403)


@pytest.mark.parametrize("kind", ["tag", "user"])
def test_owner_or_tag_is_not_taken_off_by_deleting_it(c, bot, proposed, kind):
    load(c.admin, entity("tag", f"Kinds{c.n}.Secret"))
    c.admin.edit(c.orders, tags=[f"Kinds{c.n}.Secret"], owners=[c.eve])
    ref = f"tag:Kinds{c.n}.Secret" if kind == "tag" else f"user:{c.eve}"
    proposed(bot.delete, ref, hard=True)
    number = proposed(c.catalog(c.eve).delete, ref)
    assert c.admin.get(c.orders).keys() >= {"tags", "owners"}
    c.catalog(c.olga).approve_proposal(number)
    assert not c.admin.get(c.orders).keys() >= {"tags", "owners"}


def test_datahubs_deletion_erases_only_what_no_other_source_lists(c):
    c.admin.alias(f"datahub:postgres:E{c.n}", c.service)
    http = c.http(f"bot{c.n}", bot=True)
    for name in ("own", "orders"):
        named = urn(f"db.books.{name}", environment=f"E{c.n}")
        body = {"proposal": described(named, "Seen.")}
        http.ok("POST", "/datahub/aspects", body, action="ingestProposal")
        http.ok("POST", "/datahub/entities", {"urn": named}, action="delete")
    assert c.admin.get(c.orders).get("description") != "Seen."
    with pytest.raises(NotFoundError):
        c.admin.get(f"{c.schema}.own", deleted=True)
