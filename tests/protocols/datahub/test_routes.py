from urllib.parse import quote

import pytest
from graphql import build_client_schema, get_introspection_query

from kg import Catalog
from tests.builders import edge, entity, live, load, proposal, table, urn

SEARCH = '{ search(input: {type: DATASET, query: "%s", start: %d, count: %d %s}) { total searchResults { entity { urn } } } }'


@pytest.fixture(scope="module")
def served(shared_server):
    with Catalog.open(shared_server.folder) as catalog:
        load(
            catalog,
            [entity("databaseService", name, serviceType="Snowflake") for name in ("eu", "us")],
            [
                table(f"{name}.DB.S.ORDERS", "ID", description=name, owners=["core"])
                for name in ("eu", "us")
            ],
            [
                entity("team", "core"),
                entity("topic", 'bus."a.b"'),
                table("wide", *(f"c{n}" for n in range(3000))),
            ],
            [table(f"t{n}") for n in range(5)] + [edge(f"t{n}", f"t{n + 1}") for n in range(4)],
        )
        yield catalog


@pytest.fixture
def ask(shared_server, served):
    return lambda query, **variables: shared_server.http.ok(
        "POST", "/api/graphql", {"query": query, "variables": variables}
    )


def aspects_of(server, about):
    found = server.http.ok("GET", f"/datahub/entitiesV2/{quote(about, safe='')}")["aspects"]
    return {name: each["value"] for name, each in found.items()}


def send(server, *proposals, status=200):
    return server.http.ok(
        "POST",
        "/datahub/aspects",
        {"proposals": proposals},
        status=status,
        action="ingestProposalBatch",
    )


def test_services_of_one_platform_are_instances(ask):
    found = ask(SEARCH % ("orders", 0, 10, ""))["data"]["search"]
    every = [each["entity"]["urn"] for each in found["searchResults"]]
    assert (found["total"], sorted(every)) == (
        2,
        [urn(f"{each}.db.s.orders", "snowflake") for each in ("eu", "us")],
    )
    query = """query($urn: String!) { dataset(urn: $urn) { platform { name } properties { description }
        schemaMetadata { fields { fieldPath } } ownership { owners { owner { ... on CorpGroup { name } } } } } }"""
    assert ask(query, urn=urn("us.db.s.orders", "snowflake"))["data"]["dataset"] == {
        "platform": {"name": "snowflake"},
        "properties": {"description": "us"},
        "schemaMetadata": {"fields": [{"fieldPath": "ID"}]},
        "ownership": {"owners": [{"owner": {"name": "core"}}]},
    }
    assert ask(query, urn=urn("nothing")) == {"data": {"dataset": None}}


def test_search_pages_and_filters(ask):
    only = ', orFilters: [{and: [{field: "platform", values: ["urn:li:dataPlatform:wh"]}]}]'
    found = ask(SEARCH % ("*", 4, 10, only))["data"]["search"]
    assert (found["total"], len(found["searchResults"])) == (6, 2)


def test_lineage_goes_by_degree(ask):
    query = """query($urn: String!, $degrees: [String!]) { searchAcrossLineage(input: {urn: $urn, direction: DOWNSTREAM,
        orFilters: [{and: [{field: "degree", values: $degrees}]}]}) { searchResults { degree paths { path { urn } } } } }"""
    for degrees, expected in ((["1"], [1]), (["1", "2", "3+"], [1, 2, 3, 4])):
        found = ask(query, urn=urn("t0", "wh"), degrees=degrees)["data"]["searchAcrossLineage"][
            "searchResults"
        ]
        assert (
            [each["degree"] for each in found]
            == [len(each["paths"][0]["path"]) - 1 for each in found]
            == expected
        )


WIDE = f'dataset(urn: "{urn("wide", "wh")}") {{ schemaMetadata {{ fields {{ {" ".join(f"f{n}: fieldPath" for n in range(100))} }} }} }}'
BOMB = "{ ...f0 } " + " ".join(
    f"fragment f{n} on Query {{ ...f{n + 1} ...f{n + 1} }}" for n in range(40)
)


@pytest.mark.parametrize(
    ("query", "says"),
    [
        ("{ nope }", "Cannot query field"),
        ("{", "Syntax Error"),
        ("{ a " * 20 + "}" * 20, "levels deep"),
        ("{ a " * 600 + "}" * 600, "deep"),
        (BOMB, "more than 500 fields"),
        ("{ ...f } fragment f on Query { ...f }", "more than 500 fields"),
        (
            "{ " + " ".join(f'a{n}: dataset(urn: "x") {{ urn }}' for n in range(11)) + " }",
            "10 questions",
        ),
        (f"{{ {WIDE} }}", "250,000 values"),
        (SEARCH % ("*", 0, 10_001, ""), "0 to 10,000"),
        (
            SEARCH % ("*", 0, 1, ', filters: [{field: "colour", values: ["red"]}]'),
            "no filter on 'colour'",
        ),
        ('{ dataset(urn: "orders") { urn } }', "urn:li:<type>:<id>"),
    ],
    ids=range(11),
)
def test_a_wrong_or_costly_query_gets_errors(ask, query, says):
    assert says in ask(query)["errors"][0]["message"]


def test_introspection_works(ask):
    assert "search" in build_client_schema(ask(get_introspection_query())["data"]).query_type.fields


def test_unmodelled_aspects_are_returned_unchanged(shared_server, served):
    odd, query = {"nested": [{"string": "é"}, None], "n": 1.5}, "urn:li:query:q1"
    send(
        shared_server, proposal(urn("kept"), "madeUp", odd), proposal(query, "queryProperties", odd)
    )
    assert (
        aspects_of(shared_server, urn("kept"))["madeUp"]
        == aspects_of(shared_server, query)["queryProperties"]
        == odd
    )
    assert aspects_of(shared_server, urn("nothing")) == {}


def test_what_was_sent_comes_back_with_what_people_have_changed(shared_server, served):
    owners = [
        {"owner": f"urn:li:corpuser:{name}", "type": "DATA_STEWARD"} for name in ("ann", "bob")
    ]
    send(shared_server, proposal(urn("owned"), "ownership", {"owners": owners}))
    served.edit(urn("owned"), remove_owners=["bob"], owners=["core"])
    assert aspects_of(shared_server, urn("owned"))["ownership"]["owners"] == [
        owners[0],
        {"owner": "urn:li:corpGroup:core", "type": "TECHNICAL_OWNER"},
    ]


@pytest.mark.parametrize(
    ("about", "name"),
    [(urn("a.b", "bus"), 'bus."a.b"'), (urn("us.db.s.orders", "snowflake"), "us.DB.S.ORDERS")],
)
def test_a_urn_that_the_catalog_gave_can_be_written_to(shared_server, served, about, name):
    before = live(served, "cg:Asset")
    send(shared_server, proposal(about, "deprecation", {"deprecated": True}))
    assert (served.get(name)["deprecated"], live(served, "cg:Asset")) == (True, before)


def test_one_bad_proposal_refuses_its_batch(shared_server, served):
    bad = proposal(urn("half"), "ownership", {"owners": 7})
    assert (
        "/ownership/owners"
        in send(shared_server, proposal(urn("half"), "status", {}), bad, status=400)["message"]
    )
    assert aspects_of(shared_server, urn("half")) == {}


@pytest.mark.parametrize("action", ["ingestProposal", "ingestProposalBatch"])
def test_a_reader_cannot_write(server, action):
    guest = server.client(server.token("guest", "reader"))
    guest.fails(
        403,
        "POST",
        "/datahub/aspects",
        {"proposal": proposal(urn("a"), "status", {})},
        action=action,
    )
