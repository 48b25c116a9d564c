import re
import shutil
from urllib.parse import unquote

import pytest

from kg import Catalog, MetadataWarning, RefusedError, UsageError
from tests.builders import REPORTING, SHACL_PREFIXES, SHOP, entity, load
from tests.servers import Server, as_process

MODEL = REPORTING / "reporting"
TABLE = "/api/v1/tables/name/warehouse.shop.marts.daily_revenue"
REPORT = {"name": "vat", "service": "bi", "frequency": "Monthly"}


@pytest.fixture
def remote(server):
    with Catalog.connect(server.url) as catalog:
        load(catalog, SHOP)
        yield catalog


@as_process
def test_a_new_type_gets_its_collection_at_once_and_after_a_restart(server, remote, tmp_path):
    """The example's type has the name of a built-in one, so this adds it under another."""
    model = shutil.copytree(MODEL, tmp_path / "filings")
    for path in [*model.glob("*/*")]:
        text = re.sub(r"\breport\b", "filing", path.read_text())
        path.unlink()
        path.with_name(path.name.replace("report.", "filing.")).write_text(text)
    server.http.fails(404, "GET", "/api/v1/filings")
    with pytest.raises(UsageError, match="Unknown type 'filing'"):
        remote.search("type:filing")
    assert len(remote.sparql("SELECT * { ?c rdfs:label 'filing' }").rows) == 0
    remote.add_model(model)
    assert remote.search("type:filing").total == 0
    assert len(remote.sparql("SELECT * { ?c rdfs:label 'filing' }").rows) == 1
    made = server.http.ok(
        "POST", "/api/v1/filings", REPORT | {"figuresFrom": ["warehouse.shop.marts.daily_revenue"]}
    )
    operations = [{"op": "add", "path": "/regulator", "value": "Tax office"}]
    server.http.ok("PATCH", f"/api/v1/filings/{made['id']}", operations)
    assert "needs a frequency" in server.http.fails(
        400, "PUT", "/api/v1/filings", {"name": "x", "service": "bi"}
    )
    assert len(server.http.ok("GET", "/api/v1/lineage/filing/name/bi.vat")["upstreamEdges"]) == 1
    assert remote.search("tax").total == 1
    document = server.http.get("/openapi.json")
    known = document.json()["components"]["schemas"]
    assert "/api/v1/filings" in document.json()["paths"]
    assert set(re.findall(r'"#/components/schemas/([^"/]+)', document.text)) <= known.keys()
    assert "costCentre" in server.http.get("/api/kg/ontology").text
    server.stop()
    with Server(server.folder) as again:
        assert [each["regulator"] for each in again.http.ok("GET", "/api/v1/filings")["data"]] == [
            "Tax office"
        ]


def test_a_patch_meets_the_model_and_the_policies(server, remote):
    def patch(op, key, **value):
        return server.http.patch(TABLE, json=[{"op": op, "path": f"/extension/{key}", **value}])

    remote.add_model(MODEL)
    remote.add_policy(REPORTING / "costed-reports.ttl")
    assert patch("add", "costCentre", value=7).status_code == 400
    assert patch("add", "paidBy", value="finance").json()["extension"]["paidBy"]["type"] == "team"
    load(remote, REPORTING / "metadata.yaml", source="finance")
    [refused] = patch("remove", "costCentre").json()["refused"]
    assert (refused["entity"], refused["policy"]) == ("bi.vat_return", "costed-reports")
    remote.add_policy(REPORTING / "costed-reports.ttl", mode="warn")
    assert "needs a costCentre" in unquote(
        patch("remove", "costCentre").headers["catagraph-warning"]
    )


def test_policies_by_the_api_and_through_a_server(server, remote):
    shapes = (
        SHACL_PREFIXES
        + ':S sh:targetClass om:Team ; sh:path dct:description ; sh:maxLength 3 ; sh:message "zu lang ✗" .'
    )
    headers = {"content-type": "text/turtle"}
    assert server.http.post("/api/kg/policies?name=brief", content=shapes, headers=headers).json()[
        "conforms"
    ]
    with pytest.raises(RefusedError, match="zu lang ✗"):
        remote.edit("team:finance", description="Money.")
    server.http.ok("POST", "/api/kg/policies", {"name": "brief", "shapes": shapes, "mode": "warn"})
    with pytest.warns(MetadataWarning, match="zu lang ✗"):
        remote.edit("team:finance", description="Money.")
    assert remote.policy_report().as_json() == server.http.ok("GET", "/api/kg/policies/report")
    assert [(d.version, d.mode) for d in remote.policies(history=True)] == [
        (1, "enforce"),
        (2, "warn"),
    ]
    remote.remove_policy("brief")
    assert remote.policy_report().policies == []
    assert server.http.ok("GET", "/api/kg/policies/report")["conforms"] is None


def test_a_client_that_sends_a_derived_tag_back_does_not_state_it(server, remote):
    load(remote, entity("classification", "PII", propagates=True))
    name = "warehouse.shop.marts.customer_value"
    columns = server.http.ok("GET", f"/api/v1/tables/name/{name}")["columns"]
    assert columns[1]["tags"][0].keys() == {"tagFQN", "source", "labelType", "state", "reason"}
    server.http.ok(
        "PUT",
        "/api/v1/tables",
        {"name": "customer_value", "databaseSchema": "warehouse.shop.marts", "columns": columns},
    )
    load(remote, entity("classification", "PII", propagates=False))
    assert "tags" not in remote.get(f"{name}.email")
