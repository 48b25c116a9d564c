import pytest

from kg import Catalog, ExpiredError
from tests.builders import load, table
from tests.runtime.test_webhooks import LOOPBACK, names_in, receiver
from tests.servers import eventually


def test_a_server_expires_versions_and_entities_and_says_so(server):
    with Catalog.open(server.folder) as catalog:
        load(catalog, table("a"), table("b"), table("gone", expiresAt="2999-01-01T00:00:00Z"))
        cursor = server.http.ok("GET", "/api/v1/tables", limit=1)["paging"]["after"]
        path = f"/api/v1/tables/{catalog.edit('a', description='Two.')['id']}/versions"
        patch = [{"op": "add", "path": "/expiresAt", "value": "2001-01-01T00:00:00Z"}]
        server.http.ok("PATCH", f"/api/v1/tables/{catalog.get('gone')['id']}", patch)
        assert catalog.set_retention("versions", "1s").limits["versions"] == "1s"
        eventually(lambda: catalog.get("gone", deleted=True)["deleted"])
        eventually(lambda: catalog.history("a")[-1].earlier_expired)
        with pytest.raises(ExpiredError, match="earliest event cursor"):
            catalog.events()
        for route in ("/api/kg/events", "/api/kg/events/stream?after=1", "/api/v1/events"):
            assert "expired" in server.http.fails(410, "GET", route)
        assert "first page" in server.http.fails(410, "GET", "/api/v1/tables", after=cursor)
        assert "before 0.2" in server.http.fails(410, "GET", f"{path}/0.1")
        server.http.fails(404, "GET", f"{path}/0.3")
        assert "expired" in server.http.get(path).headers["catagraph-warning"]
        catalog.undelete("gone")
        assert catalog.apply_retention().expired["entities"] == 0
    editor = server.client(server.token("editor", "editor"))
    editor.fails(403, "GET", "/api/kg/retention")
    editor.fails(403, "POST", "/api/kg/retention", {"kind": "runs", "limit": "1d"})
    editor.fails(403, "POST", "/api/kg/retention/apply")


def test_a_failing_webhook_gives_up_its_backlog_and_goes_on(server):
    status = [500]
    with receiver(lambda _: status[0]) as (url, requests), Catalog.open(server.folder) as catalog:
        catalog.add_webhook("hook", url, types="table", allow=LOOPBACK)
        load(catalog, table("a"), table("b"))
        end = catalog.events().cursor
        catalog.set_retention("versions", "1s")
        catalog.set_retention("deliveries", "1s")
        eventually(lambda: catalog.retention().earliest_cursor == end)
        catalog.set_retention("deliveries", "forever")
        status[0] = 204
        load(catalog, table("c"))
        eventually(lambda: catalog.webhooks()[0].delivered > end)
        [hook] = catalog.webhooks()
        assert (hook.given_up, hook.given_up_through, hook.failures) == (5, end, 0)
        assert set(names_in(requests)) == {"a", "c"}


def test_the_retention_commands_set_show_and_apply_limits(cli):
    assert "no catalog" in cli("retention", "set", "runs", "1d", code=2).err
    cli("token", "create", "me", "--role", "admin")
    assert cli("retention", "set", "runs", "48h", "--json").json["limits"]["runs"] == "2d"
    assert "2d" in cli("retention").out
    assert cli("retention", "apply", "--json").json["expired"] == {"entities": 0, "runs": 0}
