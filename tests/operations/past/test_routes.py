import io
import time
from datetime import UTC, datetime

import pytest

from kg import Catalog, NotFoundError
from tests.builders import edge, full, load, reached, table

NAMES = "SELECT ?n { [] a om:Table ; rdfs:label ?n } ORDER BY ?n"


@pytest.fixture(scope="module")
def then(shared_server):
    with Catalog.connect(shared_server.url) as catalog:
        load(catalog, table("a", "x", description="First."), table("b", "x"), edge("a", "b"))
        moment = datetime.now(UTC)
        time.sleep(0.002)
        catalog.edit("a", description="Second.")
        catalog.rename("a", "z")
        catalog.delete("b")
    return moment


def test_the_library_reads_the_past_through_a_server(shared_server, then):
    with Catalog.connect(shared_server.url) as catalog:
        assert catalog.get("z", as_of=then)["description"] == "First."
        assert catalog.get("z", as_of="0s")["description"] == "Second."
        assert reached(catalog.lineage("b", as_of=then)) == {"a": 1}
        assert reached(catalog.impact("a", as_of=then)) == {"b": 1}
        assert catalog.sparql(NAMES, as_of=then).rows == [{"n": "a"}, {"n": "b"}]
        catalog.export(stream := io.BytesIO(), format="turtle", as_of=then)
        assert b"First." in stream.getvalue()
        removed, renamed, _ = catalog.diff(then).entries
        assert (renamed.former_name, renamed.changes[-1].old) == (full("a"), "First.")
        assert removed.kind == "removed"
        with pytest.raises(NotFoundError, match="no catalog"):
            catalog.export(io.BytesIO(), as_of="7d")


def test_the_command_line_reads_the_past(shared_server, then, cli):
    def run(*arguments):
        return cli(*arguments, "--data", shared_server.folder).out

    when = then.isoformat()
    assert "First." in run("get", "a", "--as-of", when) and "First." in run(
        "export", "--as-of", when
    )
    assert full("a") in run("lineage", "b", "--as-of", when)
    assert full("b") in run("impact", "a", "--as-of", when)
    assert "(2 rows)" in run("sparql", NAMES, "--as-of", when)
    assert run("diff", when).splitlines()[:-1] == [
        f"removed table {full('b')}",
        f"renamed table {full('z')}, from {full('a')}",
        "  description: First. -> Second.",
        f"removed lineage {full('z')} -> {full('b')}",
    ]


def test_other_routes_honour_the_time(shared_server, then):
    http, when = shared_server.http, {"asOf": then.isoformat()}
    for name in "az":
        found = http.ok("GET", f"/api/v1/tables/name/{full(name)}", **when)
        assert (found["name"], found["description"]) == ("a", "First.")
    for path in (f"/api/v1/tables/{found['id']}", f"/api/kg/id/{found['id']}"):
        assert http.ok("GET", path, **when)["description"] == "First."
        assert "First." in http.get(path, params=when, headers={"accept": "text/turtle"}).text
    around = http.ok("GET", f"/api/v1/lineage/table/{found['id']}", **when)
    assert [node["name"] for node in around["nodes"]] == ["b"]
    for answer in (
        http.get("/sparql", params={"query": NAMES} | when),
        http.post("/sparql", data={"query": NAMES} | when),
        http.post("/sparql", data={"query": NAMES}, params=when),
    ):
        assert len(answer.json()["results"]["bindings"]) == 2
    found = http.ok("GET", "/api/kg/diff", type="lineage", **{"from": then.isoformat()})
    assert [(e["kind"], e["to"]) for e in found["entries"]] == [("removed", full("b"))]


@pytest.mark.parametrize(
    "url",
    [
        "/api/kg/search?asOf=1d",
        "/api/v1/tables?asOf=1d",
        "/api/v1/search/query?q=a&asOf=1d",
        "/registry/subjects?asOf=1d",
        "/sparql?query=ASK{}&as_of=1d",
        "/api/kg/entity?ref=z&asOf=",
    ],
)
def test_a_time_is_never_ignored(shared_server, then, url):
    answer = shared_server.http.get(url)
    assert answer.is_client_error and ("no parameter" in answer.text or "not a time" in answer.text)
