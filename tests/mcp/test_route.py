"""`/mcp` has the same authentication, roles and limits as the other routes."""

import gzip
import json
import subprocess
import sys

import pytest

from kg import Catalog
from tests.builders import load, table
from tests.mcp_clients import over_http
from tests.servers import InProcessServer

ACCEPT = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
LISTING = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


@pytest.fixture(scope="module")
def guarded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("guarded") / "data"
    with Catalog.open(folder) as catalog:
        load(catalog, table("orders", "id"))
    with InProcessServer(folder, max_body_mib=8, query_rows=3, mcp_writes=True) as server:
        yield server


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_reader_is_neither_offered_nor_allowed_an_editors_tools(guarded, mode):
    wanted = {"edit": {"ref": "orders", "description": "No."}, "ingest": {}, "validate": {}}
    with over_http(guarded, guarded.token(mode, "reader"), mode) as assistant:
        assert assistant.tools.keys().isdisjoint(wanted)
        assert "Passes" in assistant.ok("check", records=[table("orders", "id")])
        for tool, arguments in wanted.items():
            assert f"{tool} needs the role editor" in assistant.fails(tool, **arguments)
    with Catalog.open(guarded.folder) as catalog:
        assert "description" not in catalog.get("orders")
        assert {(e.protocol, e.detail) for e in catalog.audit(actor=mode, action="denied")} == {
            ("mcp", f"the tool {tool} at POST /mcp, from 127.0.0.1") for tool in wanted
        }


def test_the_servers_limits_hold(guarded):
    token = guarded.token("ada", "editor")
    with over_http(guarded, token) as assistant:
        assert "limit of 3 rows" in assistant.fails("sparql", query="SELECT * { ?s ?p ?o }")
        assistant.ok("validate", records=[table("large", schemaDefinition="x" * 5_000_000)])
    large = gzip.compress(b" " * 9_000_000)
    packed = ACCEPT | {"content-encoding": "gzip"}
    with guarded.client(token) as http:
        assert http.post("/mcp", content=large, headers=packed).status_code == 413
        small = gzip.compress(json.dumps(LISTING).encode())
        assert http.post("/mcp", content=small, headers=packed).json()["result"]["tools"]


def test_each_callers_records_are_a_source_of_their_own(guarded):
    with over_http(guarded, guarded.token("bea", "editor")) as assistant:
        assistant.ok("ingest", records=[table("new")])
    assert "mcp:bea" in [each["name"] for each in guarded.owner().ok("GET", "/api/kg/sources")]


def test_a_bad_message_is_the_callers_fault(guarded):
    http = guarded.owner()
    for content in (b"", b"{", b"[]", b"\xff", b'{"jsonrpc": "2.0"}', b"[" * 100_000):
        for version in ("2025-06-18", "2026-07-28"):
            headers = ACCEPT | {"mcp-protocol-version": version}
            assert http.post("/mcp", content=content, headers=headers).status_code == 400
    assert http.get("/mcp", headers=ACCEPT).status_code == 405


def test_no_request_holds_a_thread_to_listen(guarded):
    meta = {"protocolVersion": "2026-07-28", "clientCapabilities": {}}
    params = {"_meta": {f"io.modelcontextprotocol/{k}": v for k, v in meta.items()}}
    message = LISTING | {"method": "subscriptions/listen", "params": params | {"notifications": {}}}
    headers = ACCEPT | {"mcp-protocol-version": "2026-07-28", "mcp-method": message["method"]}
    assert (
        guarded.owner().post("/mcp", json=message, headers=headers).json()["error"]["code"]
        == -32601
    )


def test_an_open_server_only_reads_and_only_for_this_machine(server):
    with over_http(server) as assistant:
        assert all(tool.annotations.read_only_hint for tool in assistant.tools.values())
        assert "serve --mcp-writes" in assistant.fails("edit", ref="PII", description="No.")
    foreign = ACCEPT | {"origin": "https://elsewhere.example"}
    assert "another web page" in server.http.fails(403, "POST", "/mcp", LISTING, headers=foreign)


def test_the_sdk_is_not_imported_until_it_is_used():
    script = "import sys, api.cli.app, api.server; print(*sys.modules)"
    imported = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "api.mcp.route" in imported
    assert {"mcp", "api.mcp.tools"}.isdisjoint(imported)
