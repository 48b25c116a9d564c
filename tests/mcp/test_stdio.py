"""`catagraph mcp` shares the catalog with every other command."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import psutil

from kg import Catalog
from tests.builders import edge, load, table
from tests.http.test_freshness import RUNAWAY
from tests.ledgers import environment_of, url_of
from tests.mcp_clients import over_stdio
from tests.servers import CATAGRAPH, Server, eventually


def test_commands_and_a_later_server_use_the_catalog_meanwhile(tmp_path, cli):
    folder = tmp_path / "data"
    with over_stdio("--data", folder, "--allow-writes", mode="legacy") as assistant:
        place = "the database of CATAGRAPH_LEDGER" if url_of(folder) else folder
        assert f"no catalog in {place}" in assistant.fails("search")
        with Catalog.open(folder, wait=0) as catalog:
            load(catalog, table("a", "id"), table("b"), edge("a", "b"))
        calls = [assistant.start("get", ref="a") for _ in range(12)]
        calls[0].result()
        with Catalog.open(folder, wait=0) as catalog:
            catalog.edit("a", description="Between two calls.")
        assert "Between two calls." in calls[-1].result().content[0].text

        with Server(folder):
            dropped = {"a.json": json.dumps(table("a", "other"))}
            assert "affects table wh.db.public.b" in assistant.ok("check", files=dropped)
            assistant.ok("edit", ref="b", description="Through the server.")
            assistant.ok("ingest", records=[table("c")])
        assert "Through the server." in assistant.ok("get", ref="b")
    assert len(cli("audit", "--protocol", "mcp", "--json", "--data", folder).json) == 2


def test_others_wait_for_a_call_that_is_under_way(tmp_path):
    is_waiting = Event()

    def read():
        with Catalog.open(tmp_path, wait=0, progress=lambda *_: is_waiting.set()) as catalog:
            return catalog.get("PII")["name"]

    with ThreadPoolExecutor(1) as threads:
        with Catalog.open(tmp_path, assistant=True):
            reading = threads.submit(read)
            assert is_waiting.wait(30)
        assert reading.result() == "PII"


def test_a_token_keeps_its_role_and_writes_are_off(server):
    reader = {"CATAGRAPH_URL": server.url, "CATAGRAPH_TOKEN": server.token("ada", "reader")}
    with over_stdio(**reader) as assistant:
        assert all(tool.annotations.read_only_hint for tool in assistant.tools.values())
        assert "mcp --allow-writes" in assistant.fails("ingest", records=[table("a")])
        assert "needs the role editor" in assistant.fails("validate", records=[table("a")])
        assert "om:Table" in assistant.ok("vocabulary")


def test_the_command_prints_only_the_protocol_and_ends_with_its_input(tmp_path):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    line = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello})
    done = subprocess.run(
        [CATAGRAPH, "mcp"], input=f"{line}\n", capture_output=True, text=True, cwd=tmp_path
    )
    assert (done.returncode, done.stderr, [*tmp_path.iterdir()]) == (0, "", [])
    assert json.loads(done.stdout)["result"]["serverInfo"]["name"] == "catagraph"


def test_a_call_that_the_client_cancels_is_stopped(tmp_path):
    def send(**message):
        print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)

    Catalog.open(tmp_path).close()
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}}
    hello["clientInfo"] = {"name": "test", "version": "1"}
    command, env = [CATAGRAPH, "mcp", "--data", tmp_path], os.environ | environment_of(tmp_path)
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env
    ) as server:
        send(id=1, method="initialize", params=hello)
        server.stdout.readline()
        send(method="notifications/initialized")
        send(id=2, method="tools/call", params={"name": "sparql", "arguments": {"query": RUNAWAY}})
        [worker] = eventually(psutil.Process(server.pid).children)
        send(method="notifications/cancelled", params={"requestId": 2})
        eventually(lambda: not worker.is_running(), seconds=15)  # The query's limit is 30.
        send(id=3, method="tools/call", params={"name": "get", "arguments": {"ref": "PII"}})
        answer = next(each for each in map(json.loads, server.stdout) if each.get("id") == 3)
    assert "PII" in answer["result"]["content"][0]["text"] and server.returncode == 0
