import gzip
import io
import os
import subprocess
import tarfile

import pytest

from kg import Catalog
from tests.builders import SHOP, load
from tests.servers import InProcessServer, as_process, tool

GZIP = {"content-encoding": "gzip"}
BOMB = gzip.compress(b" " * 30_000_000)
ROUTES = [
    "PUT /api/v1/tables",
    "PUT /api/v1/tables/bulk",
    "PUT /api/v1/lineage",
    "POST /api/kg/tokens",
    "POST /api/kg/edit?ref=PII",
]


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    with InProcessServer(
        tmp_path_factory.mktemp("small") / "data", max_body_mib=1, max_upload_mib=40
    ) as running:
        yield running


def refusal(response):
    assert response.json()["code"] == response.status_code
    return response.status_code, response.json()["message"]


@pytest.mark.parametrize(
    ("content", "headers", "status", "says"),
    [
        (b"", {}, 400, "empty"),
        (b'{"name":\n "a",}', {}, 400, "line 2: broken JSON"),
        (b"{} {}", {}, 400, "broken JSON"),
        (b"7", {}, 400, ""),
        (b'{"name": "\xff"}', {}, 400, "not UTF-8"),
        (b'{"name": "\\ud800"}', {}, 400, "valid Unicode"),
        (b'{"name": NaN}', {}, 400, "not a number"),
        (b'{"name": 1%b}' % (b"0" * 30), {}, 400, "64 bits"),
        (b'{"name": "a", "name": "b"}', {}, 400, "duplicate key"),
        (b"[" * 200 + b"]" * 200, {}, 400, "nested more than"),
        (b"[" * 500_000, {}, 400, "nested more than"),
        (b" " * 2_000_000, {}, 413, "larger than 1 MiB"),
        (BOMB, GZIP, 413, "larger than 1 MiB"),
        (BOMB[:100], GZIP, 400, "gzip"),
        (b"{}", {"content-encoding": "br"}, 415, "gzip"),
    ],
    ids=range(15),
)
def test_a_bad_body_is_a_clear_error_on_every_kind_of_route(small, content, headers, status, says):
    for route in ROUTES:
        found, message = refusal(
            small.http.request(*route.split(), content=content, headers=headers)
        )
        assert (found, says in message) == (status, True), (route, message)


def test_a_body_of_no_stated_length_is_held_to_the_limit_too(small):
    assert (
        refusal(small.http.put("/api/v1/tables", content=(b" " * 100_000 for _ in range(20))))[0]
        == 413
    )


def archive(*members):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w") as tar:
        for name, content in members:
            member = tarfile.TarInfo(name)
            if isinstance(content, str):
                member.type, member.linkname, content = tarfile.SYMTYPE, content, b""
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return stream.getvalue()


TAR = {"content-type": "application/x-tar"}


@pytest.mark.parametrize(
    ("content", "headers", "status", "says"),
    [
        (BOMB, GZIP, 413, "times its size"),
        (BOMB, {}, 413, "times its size"),
        (gzip.compress(BOMB), GZIP, 413, "times its size"),
        (archive(("a.json.gz", BOMB)), TAR, 413, "times its size"),
        (archive(("a.json", "elsewhere.json")), TAR, 400, "plain files"),
        (archive(("a.json", b" " * 5000))[:2000], TAR, 400, "tar archive"),
        (b"[{", {}, 400, "broken JSON"),
        (b"[7]", {}, 400, "must be an object"),
    ],
    ids=range(8),
)
def test_a_bad_upload_is_a_clear_error(small, content, headers, status, says):
    found, message = refusal(small.http.post("/api/kg/ingest", content=content, headers=headers))
    assert (found, says in message) == (status, True), message


@pytest.mark.parametrize("in_archive", [False, True])
def test_an_upload_cannot_make_the_server_read_its_own_files(small, tmp_path, in_archive):
    context = tmp_path / "context.jsonld"
    context.write_text('{"@context": {}}')
    content = b'{"@context": "%b", "@id": "urn:x"}' % bytes(context)
    content, headers = (
        (archive((f"{tmp_path}/a.jsonld", content)), TAR) if in_archive else (content, {})
    )
    assert (
        "not sent along"
        in refusal(small.http.post("/api/kg/ingest", content=content, headers=headers))[1]
    )


@pytest.mark.parametrize(
    ("request_line", "status", "says"),
    [
        ("POST /api/kg/ingest?dryrun=true", 400, 'Did you mean "dryRun"?'),
        ("GET /api/kg/lineage", 400, "Add `ref`"),
        ("GET /api/kg/lineage?ref=a&ref=b", 400, "twice"),
        ("GET /api/kg/lineage?ref=a&depth=deep", 400, "depth"),
        ("GET /api/kg/lineage?ref=%ff", 400, "UTF-8"),
        ("GET /api/kg/lineage?ref=nothing", 404, "No entity"),
        ("GET /api/kg/events?after=99999", 400, "not in this catalog's log"),
        ("GET /api/v1/tables/name/%ff", 400, "UTF-8"),
        ("GET /api/kg/contexts/..%2Fpyproject.toml", 404, "No file"),
        ("GET /api/v1/nothing", 404, "no such route"),
        ("PUT /sparql", 405, "GET, POST"),
    ],
)
def test_a_bad_url_is_a_clear_error(small, request_line, status, says):
    assert says in small.http.fails(status, *request_line.split())


@pytest.mark.parametrize(
    ("paths", "examples"),
    [
        pytest.param(
            "^/(api/kg|sparql|health|metrics|api/v1/(tables|lineage|search|events|system))",
            10,
            id="sample",
        ),
        pytest.param(".", 25, id="all", marks=pytest.mark.full),
    ],
)
@as_process
def test_schemathesis_finds_no_failure(server, tmp_path, paths, examples):
    with Catalog.open(server.folder) as catalog:
        load(catalog, SHOP)
    # A made-up webhook would send events to a made-up host, and the stream has no end.
    left_out = "post_api_kg_webhooks|events_stream|delete_api_kg_tokens"
    done = subprocess.run(
        [
            *(tool("schemathesis", "st"), "run", f"{server.url}/openapi.json"),
            *("--header", f"Authorization: Bearer {server.token('fuzz', 'admin')}"),
            *("--include-path-regex", paths, "--exclude-operation-id-regex", left_out),
            *(
                "--checks",
                "not_a_server_error,response_schema_conformance,content_type_conformance",
            ),
            *("--phases", "fuzzing", "--max-examples", str(examples), "--seed", "1"),
            *("--suppress-health-check", "all", "--no-color", "--generation-database", "none"),
        ],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "*"},
        capture_output=True,
        text=True,
    )
    failures = done.stdout.partition("= FAILURES =")[2][:6000] or done.stdout[-6000:]
    assert done.returncode == 0, failures + done.stderr
    assert len(server.log) > 20 * examples
