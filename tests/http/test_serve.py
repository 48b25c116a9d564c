import dataclasses
import json
import signal
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import jsonschema
import psutil
import pytest
import rdflib
import trustme
from prometheus_client.parser import text_string_to_metric_families
from pyld import jsonld

from api.http.settings import Settings
from kg import Catalog
from tests.builders import ROOT, SCHEMA, table
from tests.http.test_freshness import RUNAWAY
from tests.servers import Server, as_process, eventually


@as_process
def test_a_server_has_probes_metrics_and_logs(server):
    eventually(lambda: server.http.get("/health/ready").is_success)
    server.http.ok("GET", "/health/live")
    server.http.get("/api/v1/tables/name/a.b.c.d?token=in-the-query")
    samples = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(server.http.get("/metrics").text)
        for sample in family.samples
    }
    assert (
        samples["catagraph_request_seconds_count", "GET", "/api/v1/tables/name/{fqn*}", "404"] == 1
    )
    assert samples["catagraph_projection_lag", "graph"] == 0
    [line] = [line for line in server.log if line.get("status") == 404]
    assert (line["level"], line["method"], line["path"]) == (
        "info",
        "GET",
        "/api/v1/tables/name/a.b.c.d",
    )


@pytest.mark.sqlite
@as_process
def test_a_full_disk_makes_the_server_unready_until_there_is_room(server):
    """A limit on the size of files fails writes as a full disk does, and needs no privilege."""
    http, process = server.http, psutil.Process(server.process.pid)
    eventually(lambda: http.get("/health/ready").is_success)
    http.ok("POST", "/api/kg/ingest", table("first", *(f"c{n}" for n in range(200))))
    http.ok("GET", "/api/kg/impact", ref="first")
    usual = process.rlimit(psutil.RLIMIT_FSIZE)
    process.rlimit(psutil.RLIMIT_FSIZE, (8000, usual[1]))
    assert "disk" in http.fails(503, "POST", "/api/kg/ingest", table("a"))
    assert "disk" in http.fails(503, "GET", "/sparql", query="ASK {}")
    assert "disk of the data folder is full" in http.fails(503, "GET", "/health/ready")
    http.ok("GET", "/api/kg/entity", ref="PII")
    process.rlimit(psutil.RLIMIT_FSIZE, usual)
    http.ok("GET", "/health/ready")
    http.ok("POST", "/api/kg/ingest", table("a"))
    assert http.ok("GET", "/sparql", query='ASK { ?t rdfs:label "a" }')["boolean"]
    assert http.ok("POST", "/api/kg/verify")["problems"] == []
    assert server.stop() == 0


def test_a_setting_comes_from_its_flag_or_else_the_environment(tmp_path):
    environment = {"CATAGRAPH_OPENMETADATA_VERSION": "2.1.0", "CATAGRAPH_QUERY_ROWS": "1"}
    with Server(tmp_path / "data", "--query-rows", 2, **environment) as server:
        assert server.http.ok("GET", "/api/v1/system/version") == {"version": "2.1.0"}
        assert "2 rows" in server.http.fails(
            422, "GET", "/sparql", query="SELECT * { ?s ?p ?o }", rows=10_000
        )


def test_every_setting_is_in_the_manual_with_its_default():
    page = (ROOT / "docs" / "server.md").read_text()
    for setting in dataclasses.fields(Settings):
        default = "|" if setting.default == () else setting.default
        assert f"| `--{setting.name.replace('_', '-')}` | {default}" in page


@pytest.mark.parametrize(
    ("flags", "code", "says"),
    [
        (["--port", "70000"], 2, "--port"),
        (["--query-seconds", "0"], 2, "above 0"),
        (["--tls-cert", "nothing.pem"], 2, "Cannot use the certificate"),
        (["--tls-key", "key.pem"], 2, "needs --tls-cert"),
        (["--port", "TAKEN"], 3, "Address already in use"),
        (["--port", "0", "--data", "HELD"], 3, "in use by process"),
    ],
    ids=range(6),
)
def test_a_server_that_cannot_start_says_why(cli, shared_server, flags, code, says):
    real = {"TAKEN": httpx.URL(shared_server.url).port, "HELD": shared_server.folder}
    assert says in cli("serve", *(real.get(flag, flag) for flag in flags), code=code).err


def test_tls_serves_clients_and_the_command_line(tmp_path, cli):
    ca, trust = trustme.CA(), ssl.create_default_context()
    ca.configure_trust(trust)
    trust.check_hostname = False
    ca.issue_cert("catalog.example").private_key_and_cert_chain_pem.write_to_path(
        tmp_path / "tls.pem"
    )
    with Server(tmp_path / "data", "--tls-cert", tmp_path / "tls.pem", verify=trust) as server:
        assert server.url.startswith("https://")
        assert (
            server.http.ok("GET", "/api/kg/entity", ref="PII")
            == cli("get", "PII", "--json", "--data", server.folder).json
        )


@as_process
def test_a_shutdown_answers_what_is_under_way_and_ends_streams(server):
    begun, draining = threading.Event(), threading.Event()

    def slowly():
        yield json.dumps(table("first")).encode()
        begun.set()
        draining.wait()
        yield json.dumps(table("second")).encode()

    with (
        ThreadPoolExecutor(1) as threads,
        server.client().stream("GET", "/api/kg/events/stream") as stream,
    ):
        upload = threads.submit(server.client().post, "/api/kg/ingest", content=slowly())
        begun.wait()
        server.http.ok("GET", "/health/live")
        server.process.terminate()
        eventually(lambda: "draining" in server.log_text)
        draining.set()
        stream.read()
    assert (upload.result().json()["created"], server.process.wait(30)) == (2, 0)
    assert not (server.folder / "server.json").exists()
    with Catalog.open(server.folder) as catalog:
        assert catalog.get("second") and catalog.verify().consistent


def test_a_shutdown_does_not_wait_for_ever(tmp_path):
    server = Server(tmp_path / "data", "--drain-seconds", 1, "--query-seconds", 600)
    with ThreadPoolExecutor(1) as threads:
        runaway = threads.submit(server.http.fails, 503, "GET", "/sparql", query=RUNAWAY)
        [worker] = eventually(psutil.Process(server.process.pid).children)
        assert server.stop() == 0
    assert "shutting down" in runaway.result()
    assert not worker.is_running()


@as_process
def test_what_was_acknowledged_survives_a_kill(server, cli):
    for number in range(10):
        server.http.ok("PUT", "/api/v1/tables", {"name": f"t{number}", "databaseSchema": SCHEMA})
    server.stop(signal.SIGKILL)
    assert cli("search", "type:table", "--json", "--data", server.folder).json["total"] == 10
    with Server(server.folder) as again:
        assert again.http.ok("GET", "/sparql", query='ASK { ?t rdfs:label "t9" }')["boolean"]


def test_the_model_is_served(shared_server):
    http = shared_server.http
    for path in ("ontology", "shapes"):
        assert (
            len(rdflib.Graph().parse(data=http.get(f"/api/kg/{path}").text, format="turtle")) > 100
        )
    assert "table.json" in http.ok("GET", "/api/kg/schemas")

    def loader(url, options):
        return {"contextUrl": None, "documentUrl": url, "document": http.ok("GET", url)}

    document = {"@context": f"{shared_server.url}/api/kg/contexts/table.jsonld", "name": "t"}
    assert jsonld.expand(document, {"documentLoader": loader}) == [
        {str(rdflib.RDFS.label): [{"@value": "t"}]}
    ]


def test_the_openapi_document_has_the_real_schemas(shared_server):
    document = shared_server.http.ok("GET", "/openapi.json")

    def takes(name, value):
        return jsonschema.Draft202012Validator(
            document | {"$ref": f"#/components/schemas/{name}"}
        ).is_valid(value)

    request = {
        "name": "t",
        "databaseSchema": SCHEMA,
        "columns": [{"name": "a", "children": [{"name": "b", "dataType": "INT"}]}],
    }
    assert takes("om.CreateTable", request) and takes(
        "om.Table", shared_server.http.ok("PUT", "/api/v1/tables", request)
    )
    assert not takes(
        "om.CreateTable", request | {"columns": [{"name": "a", "dataType": "NOT_A_TYPE"}]}
    )
    assert takes("Record", table("t", "a")) and not takes("Record", table("t", partitions=3))
    assert all(
        operation["summary"] for path in document["paths"].values() for operation in path.values()
    )
    assert "/api/v1/tables/{id}" in shared_server.http.get("/docs").text
