import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from kg import Catalog
from kg.formats.openmetadata.entities import collections
from kg.model.model import BUILT_IN
from tests.builders import described, live, load, names, table, urn
from tests.protocols.openmetadata.api import Api, label, op


@pytest.mark.parametrize("name", collections(BUILT_IN))
def test_every_type_has_the_whole_life_cycle(person, name):
    collection = collections(BUILT_IN)[name]
    full_name = ".".join(
        part if part[0] != "<" else f"{name}{n}" for n, part in enumerate(collection.type.pattern)
    )
    if collection.type.is_attached:
        person.ok("PUT", "tables", {"fullyQualifiedName": full_name.rpartition(".")[0]})
    made = person.ok("POST", collection.path, {"fullyQualifiedName": full_name}, status=201)
    one = f"{collection.path}/{made['id']}"
    assert person.ok("GET", f"{collection.path}/name/{full_name}") == made
    assert person.ok("PATCH", one, [op("add", "/description", "New.")])["version"] == 0.2
    assert made["id"] in [
        each["id"] for each in person.ok("GET", collection.path, limit=1000)["data"]
    ]
    person.ok("DELETE", one)
    person.fails(404, "GET", one)
    assert (
        person.ok("PUT", f"{collection.path}/restore", {"id": made["id"]})["description"] == "New."
    )
    person.ok("DELETE", one, hardDelete=True)
    person.fails(404, "GET", one, include="all")


def test_put_creates_then_updates_and_post_only_creates(person):
    request = person.request("t", "a")
    made = person.ok("PUT", "tables", request, status=201)
    assert person.ok("PUT", "tables", request, status=200) == made
    assert "Use PUT" in person.fails(409, "POST", "tables", request | {"description": "x"})
    assert (made["version"], made["updatedBy"], made["serviceType"]) == (
        0.1,
        "person",
        "CustomDatabase",
    )
    assert [made[key]["type"] for key in ("service", "database", "databaseSchema")] == [
        "databaseService",
        "database",
        "databaseSchema",
    ]
    assert made["columns"] == [
        {"name": "a", "fullyQualifiedName": f"{person.schema}.t.a", "dataType": "INT", "tags": []}
    ]


def test_a_new_source_hash_alone_changes_nothing(bot):
    assert bot.put("t", "a", sourceHash="1") == bot.put("t", "a", sourceHash="2")


def test_put_keeps_curated_fields_and_replaces_the_rest(bot):
    column = {"name": "a", "dataType": "INT", "description": "A.", "tags": [label("PII.None")]}
    bot.put("t", column, "b", description="T.", tags=[label("Tier.Tier1")], schemaDefinition="x")
    table = bot.put("t", "a", tags=[label("PII.None")])
    assert (table["description"], names(table["tags"])) == ("T.", ["Tier.Tier1", "PII.None"])
    assert [(c["name"], c["description"], names(c["tags"])) for c in table["columns"]] == [
        ("a", "A.", ["PII.None"])
    ]
    assert "schemaDefinition" not in table


def test_a_persons_patch_outlives_ingestion_and_a_bots_does_not(person, bot):
    bot.put("t", "a", "b", description="First.", tags=[label("Tier.Tier1")])
    person.patch("t", op("add", "/columns/0/description", "Mine."), op("remove", "/tags/0"))
    assert bot.patch("t", op("replace", "/description", "Patched."))["description"] == "Patched."
    assert (
        bot.patch("t", op("add", "/columns/0/description", "Bot's."))["columns"][0]["description"]
        == "Mine."
    )
    table = bot.put(
        "t",
        "b",
        {"name": "a", "description": "Crawled."},
        description="Second.",
        tags=[label("Tier.Tier1")],
    )
    assert (table["description"], table["tags"], table["columns"][1]["description"]) == (
        "Second.",
        [],
        "Mine.",
    )


def test_a_repeated_patch_overrides_another_callers_patch(bot, caller):
    bot.put("t")
    for who, text in ((bot, "One."), (caller("other_bot"), "Two."), (bot, "One.")):
        assert who.patch("t", op("add", "/description", text))["description"] == text


def test_a_tag_that_a_bot_removes_stays_away_until_it_is_stated_again(person, bot):
    bot.put("t", "a", tags=[label("PII.None")])
    person.patch("t", op("add", "/tags/-", label("Tier.Tier2")))
    assert names(bot.patch("t", op("replace", "/tags", []))["tags"]) == ["Tier.Tier2"]
    assert names(bot.put("t", "a", "b")["tags"]) == ["Tier.Tier2"]
    assert names(bot.put("t", "a", "b", tags=[label("PII.None")])["tags"]) == [
        "PII.None",
        "Tier.Tier2",
    ]


def test_a_patch_of_the_structure_lasts_until_the_source_says_something_new(bot):
    bot.put("t", "a", "b")
    patched = bot.patch(
        "t",
        op("remove", "/columns/0"),
        op("add", "/columns/-", {"name": "c", "dataType": "TEXT"}),
        op("add", "/processedLineage", True),
    )
    assert (names(patched["columns"]), patched["processedLineage"]) == (["b", "c"], True)
    assert bot.put("t", "a", "b") == patched
    table = bot.put("t", "a", "b", "d")
    assert (names(table["columns"]), table.get("processedLineage")) == (["a", "b", "d"], None)


def test_a_patch_removes_values(person):
    person.ok("PUT", "teams", {"name": "removable"})
    person.put(
        "t",
        description="T.",
        extension={"a": 1, "b": 2},
        owners=[{"type": "team", "name": "removable"}],
        schemaDefinition="x",
    )
    table = person.patch(
        "t",
        *(
            op("remove", path)
            for path in ("/description", "/extension/a", "/owners/0", "/schemaDefinition")
        ),
    )
    assert table["extension"] == {"b": 2}
    assert table.keys() & {"description", "owners", "schemaDefinition"} == set()


def test_a_patch_of_the_name_renames(person):
    made = person.put("t")
    assert (
        person.patch("t", op("replace", "/name", "u.v"))["fullyQualifiedName"]
        == f'{person.schema}."u.v"'
    )
    assert person.get("t")["id"] == made["id"]


@pytest.mark.parametrize(
    ("operations", "status", "says"),
    [
        ([op("add", "/descriptio", "x")], 400, 'Did you mean "description"?'),
        ([op("add", "/description", 7)], 400, "must be text"),
        ([op("add", "/tags/0", label("PII.Sensitiv"))], 400, 'Did you mean "PII.Sensitive"?'),
        (
            [op("add", "/tags", [label("Tier.Tier1"), label("Tier.Tier2")])],
            400,
            "exclude each other",
        ),
        ([op("add", "/columns/-", {"name": "a"})], 400, "two siblings"),
        ([op("replace", "/id", "x")], 400, 'cannot change "id"'),
        ([op("replace", "/deleted", True)], 400, 'cannot change "deleted"'),
        ([op("add", "/description", "x"), op("remove", "/columns/9")], 400, "Operation 1"),
        ([op("test", "/name", "u")], 409, "test failed"),
        ([op("replace", "", [1])], 400, "object"),
        ([{"op": "copy", "from": "/columns", "path": "/columns/-"}] * 40, 413, "larger than"),
        ({"description": "x"}, 400, "list of operations"),
    ],
    ids=range(12),
)
def test_a_bad_patch_changes_nothing(person, operations, status, says):
    made = person.put("t", "a")
    assert says in person.fails(status, "PATCH", person.path("t"), operations)
    assert person.get("t") == made


def test_if_match_guards_every_kind_of_write(person):
    person.put("t")
    person.patch("t", op("add", "/description", "x"), headers={"if-match": 'W/"0.1"'})
    stale = {"headers": {"if-match": 'W/"0.1"'}}
    person.fails(412, "PATCH", person.path("t"), [op("add", "/description", "y")], **stale)
    person.fails(412, "PUT", "tables", person.request("t", "a"), **stale)
    person.fails(412, "PUT", "tables", person.request("new"), **stale)
    person.fails(412, "DELETE", person.path("t"), **stale)
    assert person.http.get(f"/api/v1/{person.path('t')}").headers["etag"] == 'W/"0.2"'


def test_concurrent_patches_of_different_fields_all_stay(caller):
    columns = [f"c{n}" for n in range(12)]
    caller("bot").put("t", *columns)

    def patch(n):
        caller(["person", "bot"][n % 2]).patch("t", op("add", f"/columns/{n}/description", f"{n}"))

    with ThreadPoolExecutor(12) as threads:
        list(threads.map(patch, range(12)))
    assert [c["description"] for c in caller("bot").get("t")["columns"]] == [
        f"{n}" for n in range(12)
    ]


def test_of_concurrent_writes_with_one_precondition_only_one_is_stored(caller):
    apis = [caller("person") for _ in range(4)]

    def create(api):
        return api.http.post("/api/v1/tables", json=api.request("t", "id")).status_code

    def describe(api):
        patch = [op("add", "/description", str(id(api)))]
        return api.http.patch(f"/api/v1/{api.path('t')}", json=patch, headers={"if-match": "0.1"})

    with ThreadPoolExecutor(len(apis)) as threads:
        assert sorted(threads.map(create, apis)) == [201, 409, 409, 409]
        assert sorted(each.status_code for each in threads.map(describe, apis)) == [200, *[412] * 3]


def test_a_message_that_python_printed_is_stored_as_json_and_so_can_be_masked(bot, caller):
    fields = [{"name": "id"}, {"name": "email", "tags": [label("PII.Sensitive")]}]
    request = {
        "name": "t",
        "service": f"k_{bot.service}",
        "messageSchema": {"schemaFields": fields},
    }
    path = f"topics/{bot.ok('PUT', 'topics', request)['id']}/sampleData"
    answered = bot.ok("PUT", path, {"messages": [repr({"id": 1, "email": "jo@example.org"})]})
    masked = {"messages": ['{"id":1,"email":"[masked]"}']}
    assert answered["sampleData"] == caller("admin").ok("GET", path)["sampleData"] == masked


def test_versions_say_what_changed(person):
    made = person.put("t", description="One.")
    person.patch("t", op("replace", "/description", "Two."))
    newest, first = map(json.loads, person.ok("GET", f"tables/{made['id']}/versions")["versions"])
    assert first == made == person.ok("GET", f"tables/{made['id']}/versions/0.1")
    assert newest["changeDescription"]["fieldsUpdated"] == [
        {"name": "description", "oldValue": "One.", "newValue": "Two."}
    ]
    assert person.get("t", fields="changeDescription") == newest
    person.fails(404, "GET", f"tables/{made['id']}/versions/0.3")


def test_bulk_stores_the_valid_and_names_the_refused(bot):
    result = bot.ok(
        "PUT", "tables/bulk", [bot.request("z"), bot.request("bad", colour=1), 7, bot.request("a")]
    )
    assert (result["status"], result["numberOfRowsPassed"], result["numberOfRowsFailed"]) == (
        "partialSuccess",
        2,
        2,
    )
    assert [row["request"] for row in result["failedRequest"]] == [f"{bot.schema}.bad", "request 2"]
    assert bot.listed() == ["a", "z"]


def test_the_overloads_of_a_routine_in_one_bulk_become_one_entity(bot):
    place = {"name": "pick", "databaseSchema": bot.schema}
    overloads = [place | {"storedProcedureCode": {"code": f"SELECT {n}"}} for n in (2, 1)]
    assert bot.ok("PUT", "storedProcedures/bulk", overloads)["numberOfRowsPassed"] == 2
    stored = bot.ok("GET", f"storedProcedures/name/{bot.schema}.pick")
    assert stored["storedProcedureCode"]["code"] == "SELECT 1;\n\nSELECT 2;"


def test_deleting_a_container_needs_recursive_and_restore_brings_all_back(person):
    schema = person.put("t")["databaseSchema"]["id"]
    assert "recursive" in person.fails(400, "DELETE", f"databaseSchemas/{schema}")
    assert person.ok("DELETE", f"databaseSchemas/{schema}", recursive=True)["deleted"]
    assert [person.listed(include=each) for each in ("non-deleted", "deleted", "all")] == [
        [],
        ["t"],
        ["t"],
    ]
    assert person.ok("GET", f"{person.path('t')}&include=all")["deleted"]
    person.ok("PUT", "databaseSchemas/restore", {"id": schema})
    assert person.listed() == ["t"]


def test_who_deleted_it_decides_what_revives_it(person, bot):
    bot.put("t")
    assert bot.ok("DELETE", bot.path("t"))["deleted"]
    assert not bot.put("t")["deleted"]
    person.ok("DELETE", bot.path("t"))
    assert bot.put("t")["deleted"]
    assert not person.put("t")["deleted"]


def test_delete_stale_retires_only_what_the_caller_alone_listed(bot, caller):
    for name in ("kept", "dropped", "shared"):
        bot.put(name)
    for name in ("shared", "theirs"):
        caller("other_bot").put(name)
    assert bot.delete_stale() == bot.delete_stale("kept", scopeFqn="no.such.schema") == []
    assert bot.delete_stale("kept", dryRun=True) == ["dropped"]
    assert len(bot.listed()) == 4
    assert bot.delete_stale("kept", scopeFqn=bot.service, scopeEntityType="service") == ["dropped"]
    assert bot.listed() == ["kept", "shared", "theirs"]
    assert not bot.put("dropped")["deleted"]
    assert bot.delete_stale("kept", hardDelete=True) == ["dropped"]
    assert bot.listed(include="deleted") == []


def test_paging_goes_both_ways(person):
    person.ok("PUT", "tables/bulk", [person.request(name) for name in "abcde"])
    first = person.page(limit=2)
    second = person.page(limit=2, after=first["paging"]["after"])
    third = person.page(limit=2, after=second["paging"]["after"])
    assert [names(page["data"]) for page in (first, second, third)] == [
        ["a", "b"],
        ["c", "d"],
        ["e"],
    ]
    assert (third["paging"].keys(), third["paging"]["total"]) == ({"total", "before"}, 5)
    assert person.page(limit=2, before=third["paging"]["before"]) == second
    assert person.page(limit=2, before=second["paging"]["before"]) == first
    assert person.page(limit=0) == {"data": [], "paging": {"total": 5}}


def test_paging_skips_and_repeats_nothing_that_is_renamed_meanwhile(person):
    made = [person.put(name)["id"] for name in "bcdefg"]
    changes = iter([[("b", "z"), ("g", "a")], [("z", "c2"), ("f", "a2")], []])
    seen, after = [], ""
    while after is not None:
        page = person.page(limit=2, after=after)
        seen += [table["id"] for table in page["data"]]
        after = page["paging"].get("after")
        for old, new in next(changes):
            person.patch(old, op("replace", "/name", new))
            person.put(f"a_{new}")
    assert seen == made


def test_a_filter_is_never_ignored(person):
    person.put("t")
    assert person.listed(service=person.service) == ["t"]
    assert (
        person.listed(service="another") == person.listed(databaseSchema=person.schema[:-1]) == []
    )
    assert 'Did you mean "database"?' in person.fails(400, "GET", "tables", databse="x")
    assert "does not apply" in person.fails(400, "GET", "tables", glossary="x")
    assert "no cursor" in person.fails(400, "GET", "tables", after="3")


def test_a_slash_in_a_name_may_come_encoded_or_not(bot):
    made = bot.put("a/b")
    assert bot.get("a/b") == made
    assert (
        bot.ok("PATCH", f"tables/name/{bot.schema}.a/b", [op("add", "/processedLineage", True)])[
            "id"
        ]
        == made["id"]
    )


def test_fields_that_the_model_lacks_come_back(bot):
    column = {"name": "a.b", "dataType": "INT", "customMetrics": [{"name": "m", "expression": "1"}]}
    bot.put("t", column, aliases=["u"])
    table = bot.get("t")
    assert (table["aliases"], table["columns"][0]["customMetrics"]) == (
        ["u"],
        column["customMetrics"],
    )
    assert "/aliases" in bot.fails(400, "PUT", "tables", bot.request("t", aliases="u"))


def test_a_dbt_model_tags_the_table_and_outlasts_a_crawl(bot):
    made = bot.put("t", "id")
    model = {
        "modelType": "DBT",
        "path": "t.sql",
        "columns": [{"name": "ID", "dataType": "INT", "tags": [label("PII.None")]}],
    }
    bot.ok("PUT", f"tables/{made['id']}/dataModel", model)
    table = bot.put("t", "id", "more")
    assert (table["dataModel"], names(table["columns"][0]["tags"])) == (model, ["PII.None"])
    assert bot.delete_stale("other") == ["t"]


def test_an_entity_is_turtle_or_json_ld_by_accept(person):
    made, path = person.put("t"), f"/api/v1/{person.path('t')}"
    assert (
        f"<urn:uuid:{made['id']}>" in person.http.get(path, headers={"accept": "text/turtle"}).text
    )
    linked = person.http.get(
        path, headers={"accept": "application/json;q=0.5, application/ld+json"}
    )
    assert "om:Table" in linked.json()["@type"] and linked.json()["name"] == "t"


def test_a_bot_cannot_delete_what_only_others_list(bot, caller):
    for source in (bot, caller("other_bot")):
        source.put("t")
    assert not bot.ok("DELETE", bot.path("t"))["deleted"]
    assert "listed by: other" in bot.fails(400, "DELETE", bot.path("t"))
    assert bot.listed() == ["t"]


def test_post_takes_a_former_name_for_a_new_entity(person):
    old = person.put("t", "a")
    person.patch("t", op("replace", "/name", "t_old"))
    assert person.ok("POST", "tables", person.request("t", "b"))["id"] != old["id"]
    assert [names(person.get(name)["columns"]) for name in ("t_old", "t")] == [["a"], ["b"]]


def test_an_admin_gets_a_connection_that_a_later_put_left_out(bot, caller):
    connection = {"config": {"password": "p"}}
    for more in ({"connection": connection}, {}):
        bot.ok("PUT", "services/databaseServices", {"name": bot.service, **more})
    path = f"services/databaseServices/name/{bot.service}"
    assert [who.ok("GET", path).get("connection") for who in (bot, caller("admin"), bot)] == [
        None,
        connection,
        None,
    ]


def test_a_connector_observes_the_columns_and_a_person_describes_them(bot, person):
    def columns():
        return names(bot.get("t")["columns"])

    bot.put("t", "a", "b", "c")
    person.put("t", {"name": "b", "dataType": "INT", "description": "Told."})
    assert (columns(), bot.get("t")["columns"][1]["description"]) == (["a", "b", "c"], "Told.")
    bot.put("t")  # The connector could not read the columns.
    assert columns() == ["a", "b", "c"]
    bot.ok("PUT", "tables/bulk", [bot.request("t", "a", "c")])
    assert columns() == ["a", "c"]
    bot.patch("t", op("remove", "/columns/1"))
    assert columns() == ["a"]
    person.put("t", "d", sourceHash="1")  # A connector, with a person's token.
    assert columns() == ["d"]


def test_a_stale_table_is_gone_whoever_described_it_first(bot, person):
    person.put("made", description="Told.")
    person.put("never_seen")
    for name in ("made", "described", "seen"):
        bot.put(name)
    person.put("described", description="Told.")
    assert sorted(bot.delete_stale("seen")) == ["described", "made"]
    assert bot.listed() == ["never_seen", "seen"]
    assert bot.put("made")["description"] == "Told."


def test_delete_stale_refuses_to_retire_most_of_a_scope_unless_forced(bot):
    bot.ok("PUT", "tables/bulk", [bot.request(f"t{n}") for n in range(13)])
    scope = {"scopeFqn": bot.schema, "scopeEntityType": "databaseSchema"}
    body = scope | {"seenFqns": [f"{bot.schema}.t0"]}
    assert "12 of the 13" in bot.fails(409, "DELETE", "tables/deleteStale", body)
    assert len(bot.listed()) == 13
    bot.ok("DELETE", "tables/deleteStale", body, headers={"Catagraph-Force": "true"})
    assert bot.listed() == ["t0"]


def test_a_connector_finds_what_an_inexact_tool_wrote_in_lower_case_and_no_other(server):
    bot = Api(server.client(server.token("bot", "editor", bot=True)), "postgres")
    with Catalog.open(server.folder) as catalog:
        load(catalog, described(urn("db.main.orders")), described(urn("db.main.pair")))
        load(catalog, table("postgres.db.main.exact"))
        first = catalog.get(urn("db.main.orders"))["id"]
        assert bot.put("Orders", "Id")["id"] == first
        for name in ("Exact", "Pair", "pair", "Pair"):
            bot.put(name, "id")
        load(
            catalog,
            described(urn("db.main.orders"), "Again."),
            described(urn("db.main.pair"), "Lower."),
        )
        assert [n.rpartition(".")[2] for n in live(catalog)] == [
            "Exact",
            "Orders",
            "Pair",
            "exact",
            "pair",
        ]
        assert (bot.get("Orders")["description"], bot.get("pair")["description"]) == (
            "Again.",
            "Lower.",
        )


def test_queries_are_listed_by_the_asset_that_they_use(person):
    t, u, unused = (person.put(name, "a") for name in ("t", "u", "unused"))
    made = {}
    for name, tables in {"p": [t], "q": [t, u], "r": [u], "s": [t]}.items():
        used = [{"id": each["id"], "type": "table"} for each in tables]
        request = {"name": name, "query": "select 1", "service": person.service}
        made[name] = person.ok("PUT", "queries", request | {"queryUsedIn": used})
    person.ok("DELETE", f"queries/{made['s']['id']}")

    def listed(**filters):
        return [each["name"] for each in person.ok("GET", "queries", **filters)["data"]]

    assert listed(service=person.service) == ["p", "q", "r"]
    assert (
        listed(entityId=t["id"]) == listed(entityId=t["id"], service=person.service) == ["p", "q"]
    )
    assert listed(entityId=t["id"], include="all") == ["p", "q", "s"]
    assert listed(entityId=t["id"], service="other") == []
    assert listed(entityId=unused["id"]) == listed(entityId="none") == []
    paging = person.ok("GET", "queries", entityId=u["id"], limit=1)["paging"]
    assert (paging["total"], listed(entityId=u["id"], after=paging["after"])) == (2, ["r"])
    person.fails(400, "GET", "tables", entityId=t["id"])
