"""What we add to FastAPI's routing, and that each protocol's quirks stay its own."""

from urllib.parse import quote

import pytest

from api.app import APPLICATIONS
from tests.builders import entity
from tests.servers import InProcessServer

NAMES = ["a/b", "a%2Fb", "100%25", "é &?#", "name", "versions"]


@pytest.fixture(scope="module")
def http(tmp_path_factory):
    with InProcessServer(tmp_path_factory.mktemp("routing") / "data") as server:
        server.http.ok("POST", "/api/kg/ingest", [entity("team", each) for each in NAMES])
        server.http.ok("POST", "/registry/subjects/s/versions", {"schema": '"int"'})
        yield server.http


@pytest.mark.parametrize("name", NAMES)
def test_any_name_fits_in_a_segment(http, name):
    assert http.ok("GET", f"/api/v1/teams/name/{quote(name, safe='')}")["name"] == name


def test_the_rest_of_a_path_may_hold_slashes_and_a_last_one_is_dropped(http):
    assert http.ok("GET", "/api/v1/teams/name/a/b/")["name"] == "a/b"
    assert "a\nb" in http.fails(404, "GET", "/api/v1/teams/name/a%0Ab").replace("\\n", "\n")
    assert "no such route" in http.fails(404, "GET", "/api/v1/teams%2Fname/versions/x")


@pytest.mark.parametrize(
    ("line", "status", "allowed"),
    [
        ("GET /api/v1/lineage", 405, "POST, PUT"),  # Two protocols share this path.
        ("POST /api/v1/teams/x", 405, "DELETE, GET, PATCH"),
        ("DELETE /health/live", 405, "GET, HEAD"),
        ("POST /search", 405, "GET"),
        ("POST /api/v1/nothings/x", 404, None),
        ("GET /api/v1/teams/x/sampleData", 404, None),
    ],
)
def test_a_wrong_method_gets_the_allowed_ones(http, line, status, allowed):
    response = http.request(*line.split())
    assert (response.json()["code"], response.headers.get("allow")) == (status, allowed)


def test_only_openmetadata_repairs_a_path_and_only_the_registry_has_its_errors(http):
    assert http.ok("GET", "/api/v1/teams/name/name&include=all")["name"] == "name"
    assert "s&include=all" in http.get("/registry/subjects/s&include=all/versions").text
    as_page = {"accept": "text/html"}
    assert http.get("/registry/nothing", headers=as_page).json()["error_code"] == 404
    assert "no page at this address" in http.get("/api/v1/nothing", headers=as_page).text


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("depth=deep", "`depth` should be a valid integer."),
        ("depth=-1", "`depth` should be greater than or equal to 0."),
        ("direction=left", "`direction` cannot be 'left'. Use one of: both, down, up."),
    ],
)
def test_a_wrong_value_names_its_parameter(http, query, message):
    assert http.fails(400, "GET", f"/api/kg/lineage?ref=a&{query}") == message


def test_metrics_name_a_route_by_its_pattern_and_collection(http):
    http.get("/api/v1/services/databaseServices/name/x")
    assert 'route="/api/v1/services/databaseServices/name/{fqn*}"' in http.get("/metrics").text


@pytest.mark.parametrize(
    "target",
    [
        "/api/v1/teams/name/a%2Fb",
        "/api/v1/teams/name/name?fields=changeDescription&include=all&other=1",
        "/api/v1/teams/name/name?include=deleted",
        "/api/v1/teams/name/name?include=some",
        "/api/v1/teams/name/name?include=",
        "/api/v1/teams/name/name?asOf=never",
        "/api/v1/teams/name/name?fields=a&fields=b",
        "/registry/schemas/ids/1?fetchMaxId=true",
        "/registry/schemas/ids/1?fetchMaxId=perhaps",
        "/registry/schemas/ids/x",
    ],
)
def test_the_fast_path_answers_as_fastapi_does(http, monkeypatch, target):
    quick = http.get(target)
    routes = [route for each in APPLICATIONS for route in each.declared if route.shortcut]
    assert any(route.path_regex.match(target.partition("?")[0]) for route in routes)
    for route in routes:
        monkeypatch.setattr(route, "shortcut", None)
    usual = http.get(target)
    assert (quick.status_code, quick.text) == (usual.status_code, usual.text)
