"""A catalog with an open proposal of each operation, and how to tell that each has been done."""

import contextlib
import json

from kg import Catalog, ProposedError
from tests.builders import SCHEMA, edge, entity, event, full, live, load, names, table, upstream
from tests.servers import Server

_TABLES = "Edit Revise Rename Merge Delete Undelete Put Ingest Unlink Withdraw survivor raw"
_TYPE = {"type": "record", "name": "Order", "fields": [{"name": "id", "type": "int"}]}


def _registry(catalog):
    return {each.subject for each in catalog.audit(action="subject")}


def _is_gone(name):
    return lambda catalog: full(name) not in live(catalog)


IS_DONE = {
    "Edit": lambda c: names(c.get(full("Edit")).get("tags", ())) == ["PII.Sensitive"],
    "Revise": lambda c: c.get(full("Revise")).get("description") == "Patched.",
    "Rename": lambda c: c.get(full("Rename"))["name"] == "renamed",
    "Merge": lambda c: c.get(full("Merge"))["name"] == "survivor",
    "Delete": _is_gone("Delete"),
    "Undelete": lambda c: full("Undelete") in live(c),
    "Put": lambda c: names(c.get(full("Put"))["columns"]) == ["id", "added"],
    "Ingest": lambda c: names(c.get(full("Ingest"))["columns"]) == ["id", "added"],
    "Unlink": lambda c: upstream(c, full("Unlink")) == [],
    "Withdraw": lambda c: upstream(c, full("Withdraw")) == [],
    "Retire": lambda c: "wh.db.stale.gone" not in live(c),
    "RemoveSource": _is_gone("RemoveSource"),
    "Bind": lambda c: full("told") in live(c),
    "Register": lambda c: "subject:new-value" in _registry(c),
    "Configure": lambda c: any(c.audit(action="subject.configured")),
    "DeleteVersions": lambda c: any(c.audit(action="subject.deleted")),
}


def _prepare(admin, eve, http):
    load(admin, entity("domain", "guarded"))
    for kind, name in (("databaseService", "wh"), ("topic", "k.old"), ("topic", "k.new")):
        load(admin, entity(kind, name, domains=["guarded"]))
    load(admin, [table(name, "id") for name in _TABLES.split()], edge("raw", "Unlink"))
    load(admin, table("RemoveSource"), source="removed")
    admin.delete(full("Undelete"))
    load(eve, table("wh.db.stale.gone"), table("wh.db.stale.seen"), table("Put", "id"))
    load(eve, edge("raw", "Withdraw", source="Manual"))
    http.post("/api/v1/lineage", json=event("job", outputs=["told"])).raise_for_status()
    http.ok("POST", "/registry/subjects/old-value/versions", {"schema": json.dumps(_TYPE)})
    admin.require_approval("domain:guarded")


def _propose(eve, http):
    for write in (
        lambda: eve.edit(full("Edit"), tags=["PII.Sensitive"]),
        lambda: eve.rename(full("Rename"), "renamed"),
        lambda: eve.merge(full("Merge"), full("survivor")),
        lambda: eve.delete(full("Delete")),
        lambda: eve.undelete(full("Undelete")),
        lambda: eve.ingest(table("Ingest", "id", "added")),
        lambda: eve.remove_source("removed"),
        lambda: eve.alias("postgres://db:5432", "wh"),
    ):
        with contextlib.suppress(ProposedError):
            write()
    patch = [{"op": "add", "path": "/description", "value": "Patched."}]
    http.patch(f"/api/v1/tables/name/{full('Revise')}", json=patch)
    columns = [{"name": name, "dataType": "INT"} for name in ("id", "added")]
    http.put("/api/v1/tables", json={"name": "Put", "databaseSchema": SCHEMA, "columns": columns})
    http.delete(f"/api/v1/lineage/table/name/{full('raw')}/table/name/{full('Unlink')}")
    http.delete(f"/api/v1/lineage/source/name/table/{full('Withdraw')}/type/Manual")
    scope = {"scopeFqn": "wh.db.stale", "scopeEntityType": "databaseSchema"}
    stale = scope | {"seenFqns": ["wh.db.stale.seen"]}
    http.request("DELETE", "/api/v1/tables/deleteStale", json=stale)
    http.post("/registry/subjects/new-value/versions", json={"schema": json.dumps(_TYPE)})
    http.put("/registry/config/new-value", json={"compatibility": "NONE"})
    http.delete("/registry/subjects/old-value")


def record(folder, backup):
    with Server(folder) as server, Catalog.open(folder) as admin:
        token = admin.create_token("eve", "editor").token
        with Catalog.connect(server.url, token) as eve, server.client(token) as http:
            _prepare(admin, eve, http)
            _propose(eve, http)
        assert len(admin.proposals()) == len(IS_DONE)
        admin.backup(backup)
