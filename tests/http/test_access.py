import json
import re
import stat
import time
from contextlib import closing

import pytest

from api.http.access import Authenticator
from kg import DeniedError
from kg.progress import silent
from kg.runtime.opening import open_store
from kg.runtime.server import ServerRuntime
from tests.http.routes import API, PAGES, example
from tests.ledgers import ledger_bytes
from tests.servers import Server, as_process

PASSWORD = "hunter2-secret"


def test_every_route_denies_by_default(server):
    reader, editor = (server.client(server.token(role, role)) for role in ("reader", "editor"))
    strangers = [server.client(), server.client("cg_wrong")]
    statuses = {}
    for route in (*API, *PAGES):
        refused = [client.request(route.method, example(route)) for client in strangers]
        statuses[route.method, route.path] = {each.status_code for each in refused} - {401}
        needs_more = {"editor": [reader], "admin": [reader, editor]}.get(route.role, [])
        for client in needs_more:
            if route in PAGES:
                page = client.request(route.method, example(route))
                assert (page.status_code, f"role {route.role}" in page.text) == (403, True)
                continue
            error = client.ok(route.method, example(route), status=403)
            code = error["error_code" if route.path.startswith("/registry") else "code"]
            assert (code, route.role in error["message"]) == (403, True)
    assert {path for (_, path), others in statuses.items() if others} == {
        "/.well-known/oauth-protected-resource/mcp",
        "/health/live",
        "/health/ready",
        "/static/{name}",
        "/sign-in",
        "/sign-in/provider",
        "/sign-in/callback",
    }
    assert strangers[0].get("/no/such/route").headers["www-authenticate"].startswith("Bearer")


def test_a_reader_has_no_route_that_writes_and_an_editor_none_that_administers():
    assert {
        r.path for r in API if r.method not in ("GET", "HEAD") and r.role not in ("editor", "admin")
    } == {
        "/sparql",
        "/mcp",  # Each tool asks for its own role.
        "/api/graphql",
        "/api/kg/check",
        "/api/kg/follows",  # These two change only the caller's own inbox.
        "/api/kg/inbox/read",
        "/registry/subjects/{subject}",
        "/registry/compatibility/subjects/{subject}/versions",
        "/registry/compatibility/subjects/{subject}/versions/{version}",
        "/datahub/api/graphql",
        "/datahub/openapi/v3/entity/{type}/batchGet",
        "/datahub/aspects",  # This route also reads, and checks the role for each action.
    }
    assert {
        r.role for r in API if re.search("tokens|webhooks|channels|rebuild|verify", r.path)
    } == {"admin"}
    rules = [r for r in API if re.search("kg/(models|policies)", r.path)]
    assert {r.role for r in rules if r.method != "GET"} == {"admin"}


@as_process
def test_a_token_is_stored_hashed_and_ends_by_expiry_or_revocation(server, cli):
    made = cli("token", "create", "job", "--role", "reader", "--json", "--data", server.folder).json
    brief = server.client(server.token("brief", "reader", expiresIn=0.05))
    lasting = server.client(made["token"])
    lasting.ok("GET", "/api/kg/sources")
    time.sleep(0.06)
    assert "expired" in brief.fails(401, "GET", "/api/kg/sources")
    cli("token", "revoke", "job", "--data", server.folder)
    assert "revoked" in lasting.fails(401, "GET", "/api/kg/sources")
    server.http.fails(401, "GET", "/api/kg/sources")
    stored = ledger_bytes(server.folder)
    assert made["id"].encode() in stored and made["token"].encode() not in stored
    assert made["token"] not in server.log_text + json.dumps(
        server.owner().ok("GET", "/api/kg/tokens")
    )
    assert stat.S_IMODE((server.folder / "server.json").stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"authorization": "Bearer anything"}, 200),
        (
            {
                "host": "localhost:1",
                "origin": "http://localhost:1",
                "sec-fetch-site": "same-origin",
            },
            200,
        ),
        ({"host": "[::1]:1"}, 200),
        ({"host": "rebound.example"}, 403),
        ({"host": "127.0.0.1.example:1"}, 403),
        ({"origin": "https://page.example"}, 403),
        ({"origin": "http://localhost:3000"}, 403),
        ({"origin": "null"}, 403),
        ({"sec-fetch-site": "cross-site", "sec-fetch-dest": "script"}, 403),
        ({"x-forwarded-for": "203.0.113.1"}, 403),
    ],
    ids=str,
)
def test_an_open_server_refuses_requests_from_other_sites(shared_server, headers, status):
    assert shared_server.http.get("/api/kg/sources", headers=headers).status_code == status


def test_beyond_loopback_a_server_is_never_open():
    with closing(open_store(None, silent)) as store, closing(ServerRuntime(store)) as runtime:
        authenticator = Authenticator(runtime, on_loopback=False)
        with pytest.raises(DeniedError, match="needs a bearer token"):
            authenticator.identify({"host": "localhost"})
        own = {"authorization": f"Bearer {authenticator.credential}"}
        assert authenticator.identify(own).role == "admin"


def test_a_password_is_shown_to_admins_alone(tmp_path):
    with Server(tmp_path / "data", "--log-level", "debug") as server:
        admin, editor = (server.client(server.token(role, role)) for role in ("admin", "editor"))
        path, service = (
            "/api/v1/services/databaseServices",
            {"name": "pg", "serviceType": "Postgres"},
        )
        seen = [
            editor.put(path, json=service | {"connection": {"config": {"password": p}}})
            for p in ("first", PASSWORD)
        ]
        one = f"{path}/{seen[0].json()['id']}"
        table = editor.ok("PUT", "/api/v1/tables", {"name": "t", "databaseSchema": "pg.d.s"})
        editor.ok("PUT", f"/api/v1/tables/{table['id']}/sampleData", {"rows": [[PASSWORD]]})
        seen += [
            editor.put(path, json=service | {"connection": PASSWORD}),
            editor.put(
                "/api/v1/users",
                json={
                    "name": "u",
                    "password": PASSWORD,
                    "authenticationMechanism": {"config": PASSWORD},
                },
            ),
            editor.patch(one, json=[{"op": "copy", "from": "/connection", "path": "/extension"}]),
            editor.patch(
                one, json=[{"op": "test", "path": "/connection/config/password", "value": "x"}]
            ),
            editor.post("/sparql", data={"query": "SELECT * { ?s ?p ?o }"}),
            *(
                editor.get(f"{one}{rest}")
                for rest in ("?fields=*", "?fields=connection", "/versions", "/versions/0.2")
            ),
            *(
                admin.get("/api/kg/export", params={"format": each})
                for each in ("jsonl", "jsonld", "turtle")
            ),
            admin.get("/api/kg/events"),
            admin.get("/api/v1/events"),
            *map(
                editor.get,
                [
                    f"{path}?fields=*",
                    f"/api/v1/tables/{table['id']}?fields=*",
                    f"/api/v1/tables/{table['id']}/sampleData",
                    "/api/v1/users?fields=*",
                    "/api/v1/search/query?index=all&size=100",
                    "/api/kg/entity?ref=pg",
                    "/api/kg/entity?ref=pg&secrets=true",
                    "/api/kg/history?ref=pg",
                    "/api/kg/sources",
                    "/metrics",
                ],
            ),
        ]
        assert [str(response.url) for response in seen if PASSWORD in response.text] == []
        assert editor.ok("GET", "/api/kg/search", q=PASSWORD)["total"] == 0
        guess = editor.ok(
            "GET",
            "/api/v1/search/fieldQuery",
            index="all",
            fieldName="connection.config.password",
            fieldValue="h*",
        )
        assert guess["hits"]["hits"] == []
        assert (
            admin.ok("GET", one, fields="connection")["connection"]["config"]["password"]
            == PASSWORD
        )
        assert admin.ok("GET", f"/api/v1/tables/{table['id']}/sampleData")["sampleData"] == {
            "rows": [[PASSWORD]]
        }
    assert PASSWORD not in server.log_text
