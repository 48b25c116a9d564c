import json

import pytest

from kg import DeniedError, MetadataWarning, NotFoundError, UsageError
from tests.builders import dataset, entity, event, load, project, triples
from tests.governance.stewardship.test_approvals import WRITES, avro


@pytest.fixture
def bot(c):
    made = c.catalog(f"bot{c.n}", bot=True)
    c.admin.set_limit(f"bot{c.n}", domains=[c.sales])
    return made


@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_write_beyond_the_limit_is_denied_whole(c, bot, write):
    head = next(c.admin.audit(action="entity")).sequence
    with pytest.raises(DeniedError, match=f"being limited to: domain {c.sales}"):
        write(c, bot)
    assert c.admin.events(head).events == []


@pytest.mark.parametrize(
    "record",
    [
        lambda c: entity("table", f"{c.schema}.new", domains=[c.sales]),
        lambda c: entity("table", f"{c.schema}.new", domains=[c.sales], placeholder=True),
        lambda c: entity("table", f"{c.schema}.new", placeholder=True),
        lambda c: entity("databaseSchema", f"{c.service}.db.new", domains=[c.sales]),
        lambda c: entity("table", f"lake{c.n}.db.raw.new", domains=[c.sales]),
        lambda c: entity("databaseService", f"lake{c.n}", domains=[c.sales]),
        lambda c: entity("databaseService", f"lake{c.n}", placeholder=True),
        lambda c: entity("team", f"new{c.n}", domains=[c.sales]),
        lambda c: entity("user", f"new{c.n}", domains=[c.sales]),
    ],
)
def test_limit_applies_to_a_new_entitys_container_whatever_its_domain(c, bot, record):
    head = next(c.admin.audit(action="entity")).sequence
    with pytest.raises(DeniedError, match="being limited to"):
        bot.ingest(record(c))
    assert c.admin.events(head).events == []


def test_other_protocols_cannot_bypass_a_limit_by_setting_a_domain(c, bot):
    http, own = c.http(f"bot{c.n}", bot=True), {"name": f"new{c.n}", "domains": [c.sales]}
    table = own | {"columns": []}
    http.ok("PUT", "/api/v1/tables", table | {"databaseSchema": c.schema}, status=403)
    http.ok("PUT", "/api/v1/services/databaseServices", own | {"serviceType": "Mysql"}, status=403)
    http.ok("PUT", "/api/v1/tables", table | {"databaseSchema": c.other_schema}, status=201)


def test_limit_covers_entities_assigned_to_its_domain_and_new_ones_with_no_container(c, bot):
    load(c.admin, entity("table", f"{c.schema}.given", domains=[c.sales]))
    load(bot, entity("table", f"{c.schema}.given", description="Mine."))
    assert load(bot, entity("dataProduct", f"leads{c.n}", domains=[c.sales])).created == 1


def test_limited_caller_writes_inside_the_limit_and_may_refer_outside_it(c, bot):
    mine = f"{c.other_schema}.mine"
    load(
        bot,
        entity("table", mine),
        {"entityType": "lineage", "fromEntity": c.orders, "toEntity": mine},
    )
    bot.edit(c.leads, tags=["PII.Sensitive"], owners=[c.payments])
    assert bot.delete(mine, hard=True) == 1
    assert bot.remove_source(f"bot{c.n}") == 0


def test_side_effects_of_a_write_may_lie_beyond_the_limit(c):
    c.admin.set_limit(f"team:{c.payments}", domains=[c.finance])
    c.catalog(c.olga).delete(c.orders)  # Its edge into the other domain goes with it.
    assert c.admin.lineage(c.leads).nodes == []


def test_team_limit_holds_for_members_of_its_teams_and_limits_add_up(c):
    load(c.admin, entity("team", f"sub{c.n}", parents=[c.payments], users=[c.eve]))
    c.admin.set_limit(f"team:{c.payments}", domains=[c.finance])
    eve = c.catalog(c.eve)
    eve.edit(c.orders, description="Mine.")
    with pytest.raises(DeniedError):
        eve.edit(c.leads, description="Not mine.")
    c.admin.set_limit(c.eve, domains=[c.sales])
    eve.edit(c.leads, description="Mine too.")
    eve.edit(c.orders, description="Still mine.")


def test_limit_follows_a_rename_and_can_be_lifted(c, bot):
    c.admin.rename(f"domain:{c.sales}", f"trade{c.n}")
    [limit] = (each for each in c.admin.limits() if each.holder == f"bot{c.n}")
    assert limit.domains == (f"trade{c.n}",)
    bot.edit(c.leads, description="Mine.")
    c.admin.delete(f"domain:trade{c.n}", hard=True)
    with pytest.raises(DeniedError, match="limited to: nothing"):
        bot.edit(c.leads, description="No longer.")
    c.admin.remove_limit(f"bot{c.n}")
    bot.edit(c.orders, description="Anywhere.")
    with pytest.raises(NotFoundError, match="has no limit"):
        c.admin.remove_limit(f"bot{c.n}")


def test_limit_is_not_carried_elsewhere_by_its_holders_merge(c, bot):
    load(c.admin, entity("databaseService", f"own{c.n}", placeholder=True))
    c.admin.set_limit(f"bot{c.n}", services=[f"own{c.n}"])
    with pytest.raises(DeniedError, match=f"may not write the databaseService {c.service}"):
        bot.merge(f"databaseService:own{c.n}", f"databaseService:{c.service}")


def test_limit_holds_for_a_renamed_user_and_an_email_in_any_case(c):
    c.admin.set_limit(f"team:{c.payments}", domains=[c.finance])
    c.admin.rename(f"user:{c.olga}", f"helga{c.n}")
    callers = [c.catalog(c.olga), c.catalog(f"Ann{c.n}@example.com")]
    with pytest.warns(MetadataWarning, match="No token"):
        c.admin.set_limit(f"ann{c.n}@example.com", domains=[c.finance])
    for who in callers:
        with pytest.raises(DeniedError, match="being limited to"):
            who.edit(c.leads, description="Not mine.")


def test_job_may_name_its_inputs_and_their_columns_beyond_the_limit(c, bot):
    c.admin.alias(place := f"postgres://db{c.n}:5432", c.service)
    c.admin.alias(f"jobs:ns{c.n}", f"jobs{c.n}")
    c.admin.set_limit(f"bot{c.n}", domains=[c.sales], services=[f"jobs{c.n}"])
    inputs = [{"namespace": place, "name": f"db.books.{each}"} for each in ("orders", "unknown")]
    inputs.append({"namespace": f"kafka://k{c.n}:9092", "name": "clicks"})
    flows = {"id": {"inputFields": [each | {"field": "id"} for each in inputs]}}
    output = dataset("db.leads.leads", namespace=place, columnLineage={"fields": flows})
    job = {"namespace": f"ns{c.n}", "name": "job"}
    load(bot, event("job") | {"job": job, "inputs": inputs, "outputs": [output]})
    assert len(c.admin.lineage(c.leads).nodes) >= len(inputs)
    assert c.admin.get(f"{c.schema}.unknown")["placeholder"]


def test_datahub_may_list_a_tag_and_not_describe_it(c, bot):
    def tell(aspect, value, status):
        told = {"contentType": "application/json", "value": json.dumps(value)}
        proposal = {"entityType": "tag", "entityUrn": f"urn:li:tag:t{c.n}", "changeType": "UPSERT"}
        body = {"proposal": proposal | {"aspectName": aspect, "aspect": told}}
        http.ok("POST", "/datahub/aspects", body, status=status, action="ingestProposal")

    http = c.http(f"bot{c.n}", bot=True)
    tell("tagKey", {"name": f"t{c.n}"}, 200)
    tell("status", {"removed": False}, 200)
    tell("tagProperties", {"name": f"t{c.n}", "description": "Mine."}, 403)
    with pytest.raises(DeniedError):
        bot.delete(f"tag:t{c.n}")
    load(c.admin, entity("tag", f"Kinds{c.n}.Old", description="Kept."))
    with pytest.raises(DeniedError):
        bot.ingest(entity("tag", f"Kinds{c.n}.Old"), source="files")


def test_denial_in_a_late_batch_undoes_the_earlier_ones(c, bot):
    before = triples(c.admin)
    tables = [entity("table", f"{c.other_schema}.t{n}") for n in range(1001)]
    with pytest.raises(DeniedError):
        bot.ingest(tables, entity("dashboard", f"bi{c.n}.sales"))
    assert triples(c.admin) == before


def test_many_plain_edges_are_held_to_the_limit(c, bot):
    tables = [f"{c.other_schema}.t{n}" for n in range(60)]
    load(bot, [entity("table", each) for each in tables])
    with pytest.raises(DeniedError, match="and 59 more"):
        bot.ingest(
            [{"entityType": "lineage", "fromEntity": t, "toEntity": c.orders} for t in tables]
        )


def test_dbt_project_fits_a_limit_to_its_service(c, bot):
    c.admin.set_limit(f"bot{c.n}", services=[c.service])
    assert load(bot, project(name=f"shop{c.n}"), service=c.service).created
    with pytest.raises(DeniedError):
        bot.ingest(project(name=f"other{c.n}"), service=f"lake{c.n}")
    with pytest.raises(DeniedError, match="steers the writes of others"):
        bot.alias(f"postgres://h{c.n}:5432", c.service)


def test_subject_is_written_by_its_pattern_or_its_topic(c):
    http = c.http(f"app{c.n}", bot=True)
    load(c.admin, entity("topic", f"kafka{c.n}.leads{c.n}", domains=[c.sales]))
    c.admin.set_limit(f"app{c.n}", domains=[c.sales], subjects=[f"own{c.n}.*"])
    for subject, status in (
        (f"leads{c.n}-value", 200),
        (f"leads{c.n}-key", 200),
        (f"own{c.n}.Common", 200),
        (f"own{c.n}.events-value", 200),
        (f"orders{c.n}-value", 403),
        (f"orders{c.n}-key", 403),
    ):
        http.ok("POST", f"/registry/subjects/{subject}/versions", avro("a"), status=status)
        http.ok("PUT", f"/registry/config/{subject}", {"compatibility": "FULL"}, status=status)
    http.ok("GET", f"/registry/subjects/orders{c.n}-value/versions", status=404)


def test_wrong_limit_is_reported(c):
    with pytest.raises(UsageError, match="Give a domain"):
        c.admin.set_limit("someone")
    with pytest.raises(NotFoundError):
        c.admin.set_limit("team:nobody", domains=[c.sales])
    with pytest.warns(MetadataWarning, match=f'Did you mean "team:{c.payments}"'):
        c.admin.set_limit(c.payments, domains=[c.sales])


def test_tests_and_their_results_are_in_the_scope_of_their_asset(c, bot):
    def case(table):
        return {"name": "filled", "entityLink": f"<#E::table::{table}>", "testDefinition": "rows"}

    def report(table, status, at):
        result = {"timestamp": at, "testCaseStatus": "Failed"}
        http.ok("POST", f"{cases}/testCaseResults/{table}.filled", result, status=status)

    http, cases = c.http(f"bot{c.n}", bot=True), "/api/v1/dataQuality/testCases"
    load(c.admin, entity("testDefinition", "rows"))
    http.ok("PUT", cases, case(c.leads))
    standard = {"name": "counted", "testDefinition": "tableRowCountToEqual"}
    http.ok("PUT", cases, case(c.leads) | standard)
    http.ok("PUT", cases, case(c.orders), status=403)
    report(c.leads, (200, 201), 1000)
    c.admin.set_limit(f"bot{c.n}", domains=[c.finance])
    report(c.leads, 403, 2000)  # Denied, although it would change no status.


def test_results_outside_the_limit_cannot_be_taken_back(c, bot):
    load(c.admin, {"entityType": "testCase", "entity": c.leads, "name": "filled"})
    path = f"/api/v1/dataQuality/testCases/testCaseResults/{c.leads}.filled"
    result = {"timestamp": 1000, "testCaseStatus": "Failed"}
    c.http(f"bot{c.n}", bot=True).ok("POST", path, result, status=(200, 201))
    c.admin.set_limit(f"bot{c.n}", domains=[c.finance])
    with pytest.raises(DeniedError):
        bot.remove_source(f"bot{c.n}")
    assert c.admin.tests(c.leads).counts == {"Failed": 1}


def test_a_large_snapshot_that_leaves_the_limit_late_is_denied_whole(c, bot, monkeypatch):
    monkeypatch.setattr("kg.write.ingestion.BATCH_RECORDS", 2)
    c.admin.set_limit(f"bot{c.n}", services=[c.service])
    inside = [entity("table", f"{c.schema}.new{n}") for n in range(6)]
    head = next(c.admin.audit(action="entity")).sequence
    with pytest.raises(DeniedError, match="being limited to"):
        bot.ingest(inside, entity("table", f"zzz{c.n}.db.raw.new"), source=f"bot{c.n}", sync=True)
    assert c.admin.events(head).events == []
    assert bot.ingest(inside, source=f"bot{c.n}", sync=True).created == 6
