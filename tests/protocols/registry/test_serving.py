"""Tokens, cache headers, and schemas by id while the ledger is down."""

from contextlib import ExitStack, closing

import pytest
from starlette.testclient import TestClient

from api.app import create_app
from api.http.access import Authenticator
from api.http.settings import Settings
from kg.model.actors import local_admin
from kg.progress import silent
from kg.runtime.opening import open_store
from kg.runtime.server import ServerRuntime
from tests.protocols.registry.calls import record
from tests.servers import LoggedErrors

SCHEMA = {"schema": record("id:int")}


def test_basic_authentication_takes_a_token_and_roles_hold(server):
    editor, reader = server.token("producer", "editor"), server.token("consumer", "reader")

    def status(line, auth, body=SCHEMA):
        method, path = line.split()
        response = server.http.request(method, path, json=body, auth=auth)
        return response.json().get("error_code", response.status_code)

    register = "POST /registry/subjects/t-value/versions"
    assert [status(register, auth) for auth in (None, ("x", "wrong"), ("x", reader))] == [
        401,
        401,
        403,
    ]
    assert [status(register, auth) for auth in (("x", editor), (editor, ""))] == [200, 200]
    assert status("POST /registry/subjects/t-value", ("x", reader)) == 200
    assert status("PUT /registry/mode", ("x", editor), {"mode": "READONLY"}) == 403
    assert status("GET /api/kg/search?q=t", ("x", reader), None) == 401
    assert server.owner().ok("GET", "/api/kg/entity", ref="kafka.t")["updatedBy"] == "producer"


def test_a_schema_by_id_may_be_cached_and_a_subject_may_not(registry, subject):
    path = f"/registry/schemas/ids/{registry.register(subject, record('cached:int'))['id']}"
    headers = registry.http.get(path).headers
    assert headers["cache-control"] == "private, max-age=86400, immutable"
    assert registry.http.get(path, headers={"if-none-match": headers["etag"]}).status_code == 304
    for other in (f"/registry/subjects/{subject}/versions/1", "/registry/schemas/ids/999"):
        assert registry.http.get(other).headers["cache-control"] == "no-store"


@pytest.mark.filterwarnings("error::pytest.PytestUnhandledThreadExceptionWarning")
@pytest.mark.parametrize("restarted", [False, True])
def test_schemas_by_id_are_served_while_the_ledger_is_down(tmp_path, monkeypatch, restarted):
    def application():
        runtime = stack.enter_context(closing(ServerRuntime(store)))
        authenticator = Authenticator(runtime, on_loopback=True)
        made = create_app(runtime, Settings(), authenticator)
        stack.callback(made.state.close)
        return made

    with closing(open_store(tmp_path, silent)) as store, ExitStack() as stack:
        stack.enter_context(LoggedErrors().collected())  # The outage is logged.
        ledger, probe = store.ledger, store.ledger.database.probe()
        monkeypatch.setattr(ledger.database, "probe", lambda: probe)
        client = TestClient(application())
        good, bad = (
            store.tokens.create(local_admin(), n, "editor", bot=False, expires_in=None)
            for n in "ab"
        )
        store.tokens.revoke(local_admin(), "b")
        client.post("/registry/subjects/s/versions", json=SCHEMA, auth=("", good.token))
        if restarted:
            client = TestClient(application())
        ledger.close()
        if probe:  # On PostgreSQL it has a connection of its own.
            probe.close()

        def get(path, token):
            return client.get(f"/registry{path}", auth=("", token))

        assert get("/schemas/ids/1", good.token).json()["schema"] == SCHEMA["schema"]
        assert get("/schemas/ids/1", bad.token).status_code == 401
        # Another node may have made that token.
        assert get("/schemas/ids/1", "unknown").status_code == (503 if ledger.is_shared else 401)
        assert get("/subjects", good.token).json()["error_code"] == 50001
