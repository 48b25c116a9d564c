"""Every protocol's write is subject to the same policy, limit, approval and audit."""

import itertools
import json
import re
import sqlite3
from contextlib import closing

import pytest

from kg import CatagraphError, Catalog
from tests.builders import dataset, described, entity, event, exported, load, policy_file, urn
from tests.http.routes import API, PAGES, PROTOCOL_OF
from tests.mcp_clients import over_http
from tests.servers import InProcessServer

_SECONDS = itertools.count()


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    with InProcessServer(tmp_path_factory.mktemp("server") / "data", mcp_writes=True) as running:
        yield running


def ingest(c, http, text):
    return http.post("/api/kg/ingest", json=[entity("table", c.orders, description=text)])


def edit(c, http, text):
    return http.post("/api/kg/edit", params={"ref": c.orders}, json={"description": text})


def crawl(c, http, text):
    """The text goes in a view's SQL, since SQLite has no comments."""
    path = c.server.folder.with_name(f"shop{c.n}.db")
    with closing(sqlite3.connect(path)) as database:
        database.executescript(f"DROP VIEW IF EXISTS v; CREATE VIEW v AS SELECT '{text}' AS a")
    token = http.headers["authorization"].split()[1]
    with Catalog.connect(c.server.url, token) as catalog:
        try:
            return catalog.crawl(f"sqlite:///{path}", service=c.service, full=True).as_json()
        except CatagraphError as error:
            return str(error)


def _request(c, text):
    return {"name": "orders", "databaseSchema": c.schema, "description": text, "columns": []}


def put(c, http, text):
    return http.put("/api/v1/tables", json=_request(c, text))


def bulk(c, http, text):
    return http.put("/api/v1/tables/bulk", json=[_request(c, text)])


def patch(c, http, text):
    operations = [{"op": "add", "path": "/description", "value": text}]
    return http.patch(f"/api/v1/tables/name/{c.orders}", json=operations)


def datahub(c, http, text):
    c.admin.alias(f"datahub:postgres:E{c.n}", c.service)
    told = described(urn("db.books.orders", environment=f"E{c.n}"), text)
    return http.post("/datahub/aspects?action=ingestProposal", json={"proposal": told})


def openlineage(c, http, text):
    c.admin.alias(place := f"postgres://db{c.n}:5432", c.service)
    output = dataset("db.books.orders", namespace=place, documentation={"description": text})
    when = event("job", at=next(_SECONDS))["eventTime"]
    return http.post("/api/v1/lineage", json={"eventTime": when, "dataset": output})


def registry(c, http, text):
    load(c.admin, entity("topic", f"kafka{c.n}.orders{c.n}", domains=[c.finance]))
    fields = [{"name": "id", "type": "int", "doc": text}]
    schema = json.dumps({"type": "record", "name": "Order", "fields": fields})
    return http.post(f"/registry/subjects/orders{c.n}-value/versions", json={"schema": schema})


def _by_mcp(c, http, tool, **arguments):
    with over_http(c.server, http.headers["authorization"].split()[1]) as assistant:
        return assistant.call(tool, **arguments)[0]


def mcp_edit(c, http, text):
    return _by_mcp(c, http, "edit", ref=c.orders, description=text)


def mcp_ingest(c, http, text):
    return _by_mcp(c, http, "ingest", records=[entity("table", c.orders, description=text)])


def page(c, http, text):
    was = re.search(
        r'name="was" value="(\w+)"', http.get(f"/entity/{c.orders}?edit=description").text
    )
    form = {"field": "description", "value": text, "was": was[1]}
    answer = http.post(f"/entity/{c.orders}", data=form, follow_redirects=True)
    return re.sub("<[^>]*>", "", answer.text)


WAYS = {
    ingest: "api",
    edit: "api",
    crawl: "api",
    put: "openmetadata",
    bulk: "openmetadata",
    patch: "openmetadata",
    datahub: "datahub",
    openlineage: "openlineage",
    registry: "registry",
    page: "web",
    mcp_edit: "mcp",
    mcp_ingest: "mcp",
}


def test_no_protocol_that_writes_is_left_out():
    every = [*API, *PAGES]
    writing = {PROTOCOL_OF[r] for r in every if r.role == "editor" or r.path == "/mcp"}
    assert writing == set(WAYS.values())
    assert not [r for r in API if "/v1/" in r.path and PROTOCOL_OF[r] == "api"]


@pytest.mark.parametrize("way", WAYS)
def test_bot_reports_without_approval_and_edits_with_it(c, way):
    load(c.admin, entity("databaseService", c.service, domains=[c.finance]))
    c.admin.require_approval(f"domain:{c.finance}")
    answer = way(c, c.http(f"bot{c.n}", bot=True), f"seen{c.n}")
    is_edit = way in (edit, mcp_edit, page)
    assert ("is now proposal" in str(getattr(answer, "text", answer))) == is_edit
    assert (f"seen{c.n}".encode() in exported(c.admin)) != is_edit


@pytest.mark.parametrize(("way", "protocol"), WAYS.items(), ids=[each.__name__ for each in WAYS])
def test_protocol_meets_policy_limit_approval_and_audit(c, way, protocol, tmp_path):
    load(c.admin, entity("databaseService", c.service, domains=[c.finance]))
    shape = """[] sh:targetSubjectsOf {0} ;
        sh:property [ sh:path {0} ; sh:not [ sh:pattern "rude" ] ] ."""
    shapes = "".join(map(shape.format, ("dct:description", "om:hasSchemaDefinition")))
    c.admin.add_policy(policy_file(tmp_path, shapes, "polite"))
    http = c.http(c.eve)
    way(c, http, "Usual.")

    def attempt(word):
        """Returns the response, whether the write was stored, and the new audit actions."""
        text, seen = f"{word}{c.n}", len([*c.admin.audit(actor=c.eve)])
        answer = way(c, http, text)
        entries = [*c.admin.audit(actor=c.eve)][::-1][seen:]
        assert {each.protocol for each in entries} == {protocol}
        return str(getattr(answer, "text", answer)), is_stored(text), {e.action for e in entries}

    def is_stored(text):
        return text.encode() in exported(c.admin)

    told, stored, actions = attempt("rude")
    assert ("polite" in told, stored, actions) == (True, False, {"attempt.refused"})

    c.admin.set_limit(c.eve, domains=[c.sales])
    told, stored, actions = attempt("foreign")
    assert ("being limited to" in told, stored, actions) == (True, False, {"attempt.denied"})

    c.admin.set_limit(c.eve, domains=[c.finance])
    told, stored, actions = attempt("own")
    assert stored
    assert actions & {"entity.created", "entity.updated"}

    c.admin.require_approval(f"domain:{c.finance}")
    told, stored, actions = attempt("waiting")
    assert ("is now proposal" in told, stored, actions) == (True, False, {"proposal.made"})
    c.catalog(c.olga).approve_proposal(c.admin.proposals()[0].number)
    assert is_stored(f"waiting{c.n}")
    assert next(c.admin.audit(action="entity")).protocol == protocol
