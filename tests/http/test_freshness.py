"""No read is stale, and none is held up by long work."""

import json
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import psutil
import pytest

from kg import Catalog
from kg.model.actors import local_admin
from kg.operations.base import Session
from kg.progress import silent
from kg.runtime.opening import open_store
from tests.builders import SCHEMA, edge, entity, load, table
from tests.servers import as_process, eventually

RUNAWAY = "SELECT (COUNT(*) AS ?n) { ?a ?b ?c . ?d ?e ?f . ?g ?h ?i . ?j ?k ?l }"


def visibility(http, name):
    """Whether each kind of read sees a table, which lies downstream of `root`."""
    full = f"{SCHEMA}.{name}"
    return {
        "entity": http.get(f"/api/v1/tables/name/{full}").is_success,
        "list": name
        in [each["name"] for each in http.ok("GET", "/api/v1/tables", limit=1000)["data"]],
        "lineage": full
        in [
            node["fullyQualifiedName"]
            for node in http.ok("GET", "/api/kg/impact", ref="root")["nodes"]
        ],
        "search": http.ok("GET", "/api/kg/search", q=f'"{name}"')["total"] == 1,
        "sparql": http.ok("GET", "/sparql", query=f'ASK {{ ?t om:fullyQualifiedName "{full}" }}')[
            "boolean"
        ],
    }


@pytest.mark.parametrize("rounds", [3, pytest.param(40, marks=pytest.mark.full)])
def test_the_next_read_sees_a_write_on_every_route(server, rounds):
    server.http.ok("POST", "/api/kg/ingest", [table("root")])

    def write_and_read(writer):
        http = server.client()
        for number in range(rounds):
            name = f"w{writer}n{number}"
            http.ok("PUT", "/api/v1/tables", {"name": name, "databaseSchema": SCHEMA})
            http.ok(
                "PUT", f"/api/v1/lineage/table/name/{SCHEMA}.root/table/name/{SCHEMA}.{name}", {}
            )
            assert all((seen := visibility(http, name)).values()), seen
            http.ok("DELETE", f"/api/v1/tables/name/{SCHEMA}.{name}", hardDelete=bool(number % 2))
            assert not any((seen := visibility(http, name)).values()), seen

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(write_and_read, range(4)))


def test_reads_go_on_while_an_ingestion_holds_the_write_lock(server):
    server.http.ok("POST", "/api/kg/ingest", [table("root"), table("old"), edge("root", "old")])
    many = [table(f"t{n}", *"abcdefghij") for n in range(1500)]
    with ThreadPoolExecutor(1) as threads:
        ingestion = threads.submit(server.client().ok, "POST", "/api/kg/ingest", many, atomic=True)
        rounds = 0
        while not ingestion.done():
            assert all(visibility(server.http, "old").values())
            server.http.ok("GET", "/health/ready")
            rounds += 1
    assert ingestion.result()["created"] == 1500
    assert rounds > 5


@as_process
def test_reads_and_writes_go_on_beside_a_runaway_query_and_a_stuck_export(server):
    records = [table(f"t{n}", description=f"{n} " * 100_000) for n in range(40)]
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("root"), records)
    with (
        ThreadPoolExecutor(1) as threads,
        server.client().stream("GET", "/api/kg/export?format=jsonl") as export,
    ):
        runaway = threads.submit(
            server.client().fails, 422, "GET", "/sparql", query=RUNAWAY, seconds=600
        )
        [worker] = eventually(psutil.Process(server.process.pid).children)
        server.http.ok("POST", "/api/kg/ingest", [table("z"), edge("root", "z")])
        assert all(visibility(server.http, "z").values())
        assert not runaway.done()
        worker.kill()
        assert "crashed" in runaway.result()
        exported = [json.loads(line).get("name") for line in export.iter_lines()]
    assert "t39" in exported and "z" not in exported


def test_a_rebuild_disturbs_no_reader(server):
    server.http.ok("POST", "/api/kg/ingest", [table("root"), table("t"), edge("root", "t")])
    done = threading.Event()

    def read():
        http = server.client()
        while not done.is_set():
            assert all(visibility(http, "t").values())

    with ThreadPoolExecutor(2) as threads:
        readers = [threads.submit(read) for _ in range(2)]
        try:
            assert all(server.http.ok("POST", "/api/kg/rebuild")["consistent"] for _ in range(5))
        finally:
            done.set()
    assert [reader.result() for reader in readers] == [None, None]


def test_a_response_reflects_changes_to_the_entities_that_it_names(server):
    def seen():
        answer = server.http.ok("GET", "/api/v1/tables/name/wh.db.public.t")
        return answer["owners"][0]["name"], answer["serviceType"], answer.get("description")

    made = table("t", owners=["core"], id="0b7c7f0e-5d1c-4d0a-9a54-0f3a6f6f2a11")
    with Catalog.open(server.folder) as catalog:
        load(catalog, entity("team", "core"), made)
        assert seen() == ("core", "CustomDatabase", None)
        catalog.rename("core", "platform")
        assert seen() == ("platform", "CustomDatabase", None)
        load(catalog, entity("databaseService", "wh", serviceType="Postgres"))
        assert seen() == ("platform", "Postgres", None)
        catalog.delete("t", hard=True)
        load(catalog, made | {"description": "The same id and version."})
        assert seen() == ("platform", "Postgres", "The same id and version.")


@pytest.mark.sqlite  # On a shared ledger, a batch has to be read as soon as it is committed.
def test_a_small_write_does_not_make_readers_wait_for_a_large_one(tmp_path, monkeypatch):
    store = open_store(tmp_path, silent)
    store.follower.start()
    with Catalog(Session(store)) as catalog, ThreadPoolExecutor(2) as threads:
        load(catalog, table("root"), table("old"), edge("root", "old"))
        catalog.impact("root")
        take, released = store.graph._take, threading.Event()  # noqa: SLF001
        monkeypatch.setattr(store.graph, "_take", lambda step: released.wait(20) and take(step))
        writes = [threads.submit(load, catalog, [table(f"t{n}") for n in range(50)])]
        head = eventually(lambda: store.ledger.head > 60 and store.ledger.head)
        writes.append(threads.submit(catalog.edit, "old", description="x"))
        eventually(lambda: store.ledger.head > head)
        assert len(catalog.impact("root").nodes) == 1
        assert not any(write.done() for write in writes)
        released.set()


@as_process
def test_a_query_ends_when_its_client_goes(server):
    with pytest.raises(httpx.ReadTimeout):
        server.http.get("/sparql", params={"query": RUNAWAY}, timeout=1)
    eventually(lambda: not psutil.Process(server.process.pid).children(), seconds=15)


def test_a_revocation_holds_while_it_waits_for_the_write_lock(tmp_path):
    with closing(open_store(tmp_path, silent)) as store, ThreadPoolExecutor(1) as threads:
        tokens = store.tokens
        leaked = tokens.create(local_admin(), "leaked", "editor", bot=False, expires_in=None)
        with store.ledger.write_lock:
            revocation = threads.submit(tokens.revoke, local_admin(), "leaked")
            eventually(lambda: tokens.find(leaked.token).state == "revoked")
        assert revocation.result() == 1


def test_a_write_is_not_cancelled_with_the_read_before_it_on_its_connection(server):
    host, body = server.url.removeprefix("http://"), json.dumps([table("t")])
    read = f"GET /api/kg/search?q=t HTTP/1.1\r\nhost: {host}\r\n\r\n"
    write = (
        f"POST /api/kg/ingest HTTP/1.1\r\nhost: {host}\r\nconnection: close\r\n"
        f"content-type: application/json\r\ncontent-length: {len(body)}\r\n\r\n{body}"
    )
    with socket.create_connection(host.split(":"), timeout=60) as connection:
        connection.sendall((read + write).encode())
        answers = connection.makefile("rb").read()
    assert answers.count(b"HTTP/1.1 200") == 2, answers
