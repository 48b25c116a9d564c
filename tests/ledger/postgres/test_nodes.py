"""A write that one node acknowledges is visible on every other at once."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from kg import CatagraphError, Catalog, NotFoundError, UsageError
from tests.builders import ROOT, edge, entity, full, load, policy_file, reached, table, triples
from tests.ledger.test_erasure import NAME, holding
from tests.protocols.registry.calls import record
from tests.servers import eventually

pytestmark = pytest.mark.integration

AT_MOST_ONE_IN_CHARGE = """
<urn:one> a sh:NodeShape ; sh:targetClass om:Team ;
    sh:property [ sh:path [ sh:inversePath om:hasOwner ] ; sh:maxCount 1 ] .
"""


def at_once(*works):
    start = threading.Barrier(len(works))

    def run(work):
        start.wait()
        return work()

    with ThreadPoolExecutor(len(works)) as threads:
        return list(threads.map(run, works))


@pytest.fixture(scope="module")
def clients(servers):
    token = servers[0].token("both", "admin")
    with (
        Catalog.connect(servers[0].url, token) as one,
        Catalog.connect(servers[1].url, token) as two,
    ):
        yield one, two


@pytest.fixture(params=["pair", "clients"])
def both(request):
    """Two programs that open the ledger themselves, or two servers."""
    return request.getfixturevalue(request.param)


def test_every_kind_of_read_sees_the_write_of_another_node(both):
    reads = [
        lambda reader, name: reader.get(name)["description"] == f"{name}text",
        lambda reader, name: reader.search(f"{name}text").total == 1,
        lambda reader, name: name in reached(reader.impact("seen")),
        lambda reader, name: reader.sparql(f'SELECT ?s {{ ?s ?p "{name}text" }}').rows,
        lambda reader, name: f"{name}text" in str(reader.history(name)),
    ]
    load(both[0], table("seen"))
    for n, read in enumerate(reads * 2):
        name = f"seen{n}"
        load(both[n % 2], table(name, description=f"{name}text"), edge("seen", name))
        assert read(both[1 - n % 2], name), n
    assert triples(both[0]) == triples(both[1])
    assert both[0].events(limit=1000) == both[1].events(limit=1000)


def test_a_model_reaches_the_other_node_with_its_records(both):
    both[0].add_model(ROOT / "examples" / "reporting" / "reporting")
    load(both[1], table("costly", extension={"costCentre": "CC-42"}))
    assert len(both[0].sparql('SELECT ?s { ?s ?p "CC-42" }').rows) == 1
    assert both[0].verify().problems == both[1].verify().problems == []


def test_a_policy_holds_when_each_of_two_writes_alone_would_meet_it(pair, tmp_path):
    load(pair[0], *(entity("team", f"team{n}") for n in range(10)))
    pair[0].add_policy(policy_file(tmp_path, AT_MOST_ONE_IN_CHARGE))

    def claim(side, number):
        return lambda: pair[side].ingest(table(f"t{side}_{number}", owners=[f"team{number}"]))

    for number in range(10):
        reports = at_once(claim(0, number), claim(1, number))
        assert sorted(len(each.refused) for each in reports) == [0, 1]
    assert pair[1].policy_report().conforms


def test_one_of_two_racing_incompatible_schemas_is_refused(servers):
    callers = [each.owner() for each in servers]
    rivals = [record("id:int", f"extra:{kind}") for kind in ("int", "boolean")]

    def register(side, subject, schema):
        path = f"/registry/subjects/{subject}/versions"
        return lambda: callers[side].post(path, json={"schema": schema})

    ids = set()
    for number in range(10):
        answers = at_once(*(register(n, f"race{number}", rivals[n]) for n in (0, 1)))
        assert sorted(each.status_code for each in answers) == [200, 409]
        apart = at_once(
            *(register(n, f"own{n}_{number}", record(f"f{n}_{number}:int")) for n in (0, 1))
        )
        for side, answer in enumerate(apart):
            ids.add(schema_id := answer.json()["id"])
            assert (
                f"f{side}_{number}"
                in callers[1 - side].get(f"/registry/schemas/ids/{schema_id}").text
            )
    assert len(ids) == 20


def test_a_token_is_revoked_everywhere_at_once(servers):
    paths = ["/api/kg/sources", "/registry/subjects", "/registry/schemas/ids/999999"] * 2
    for number, path in enumerate(paths):
        here, there = servers[number % 2], servers[1 - number % 2]
        caller = there.client(here.token(f"brief{number}", "editor"))
        assert caller.get(path).status_code in (200, 404)
        with Catalog.open(here.folder) as owner:
            owner.revoke_token(f"brief{number}")
        assert caller.get(path).status_code == 401


def test_a_revoked_token_writes_nothing_on_another_node(servers):
    with Catalog.connect(servers[1].url, servers[0].token("gone", "editor")) as caller:
        load(caller, table("before"))
        with Catalog.open(servers[0].folder) as owner:
            owner.revoke_token("gone")
            with pytest.raises(CatagraphError, match="revoked"):
                caller.edit("before", description="After.")
            assert owner.get("before")["version"] == 1


def test_racing_edits_each_make_one_version(pair):
    load(pair[0], table("a"))

    def edit(side):
        return lambda: [
            pair[side].edit("a", description=f"{side} {n}")["version"] for n in range(15)
        ]

    here, there = at_once(edit(0), edit(1))
    assert sorted(here + there) == list(range(2, 32))


def test_a_program_purges_its_folder_of_what_another_node_erased(node, tmp_path):
    one, two = node("one"), node("two")
    load(one, table(NAME))
    assert two.search(NAME).total == 1 and "search" in holding(tmp_path / "two")
    one.delete(NAME, hard=True)
    assert two.search(NAME).total == 0
    two.close()
    assert holding(tmp_path / "two") <= {"graph"}


def test_a_server_purges_its_folder_of_what_another_node_erased(servers, clients):
    load(clients[0], table(NAME))
    assert clients[1].search(NAME).total == 1
    eventually(lambda: "search" in holding(servers[1].folder))
    clients[0].delete(NAME, hard=True)
    eventually(lambda: holding(servers[1].folder) <= {"graph"})


@pytest.mark.parametrize("text", ["a\0b", "\1\2", "\1\1", "?", "$1", "%s", "\\u0000"])
def test_text_that_postgresql_or_its_driver_could_mistake_stays_text(pair, text):
    load(
        pair[0],
        table("a", description=text),
    )
    pair[0].edit("a", description=f"{text}!")
    assert [each.document["description"] for each in pair[1].history("a")] == [f"{text}!", text]
    with pytest.raises(CatagraphError) as missing:
        pair[1].get(f"no{text}where")
    assert isinstance(missing.value, NotFoundError | UsageError)
    assert pair[1].get("a")["fullyQualifiedName"] == full("a")


def test_a_name_too_long_for_an_index_is_refused_whole(pair):
    parts = [random.Random(n).randbytes(500).hex() for n in range(4)]
    with pytest.raises(UsageError, match=r"too long.*Shorten it"):
        pair[0].ingest(table("short"), table(".".join(parts)))
    assert pair[1].search("type:table").total == 0


def test_a_patch_that_tests_the_version_is_safe_to_send_again(servers, clients):
    load(clients[0], table("guarded"))
    path = f"/api/v1/tables/name/{full('guarded')}"
    patch = [
        {"op": "test", "path": "/version", "value": servers[0].owner().ok("GET", path)["version"]},
        {"op": "add", "path": "/description", "value": "Once."},
    ]
    assert [each.owner().patch(path, json=patch).is_success for each in servers] == [True, False]
