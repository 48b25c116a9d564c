"""DataHub's and OpenMetadata's own client models accept all that a push sends."""

import json
import os
import subprocess

import jsonpatch

from kg.formats.openmetadata.entities import collections
from kg.model.model import BUILT_IN
from tests.builders import EVERYTHING, ROOT, SHOP, edge, entity, load, table
from tests.servers import tool


def checked(name, script, payloads, folder):
    (file := folder / "payloads.json").write_text(json.dumps(payloads))
    script = ROOT / "tests" / "protocols" / name / "client_scripts" / script
    quiet = os.environ | {"DATAHUB_TELEMETRY_ENABLED": "false", "HOME": str(folder)}
    command = [tool(name, "python"), script, file]
    done = subprocess.run(command, env=quiet, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-5000:]
    return json.loads(done.stdout)


def a_life(catalog, link):
    """Pushes every type, and then takes values away, renames and deletes. Returns the requests."""
    said = {"tags": ["Tier.Tier1"], "owners": ["p"], "description": "É.", "deprecated": True}
    view = {"tableType": "View", "schemaDefinition": "select 1", "domains": ["d"]}
    others = entity("team", "p"), entity("domain", "d"), table("y", "c")
    requests = []
    for change in (
        lambda: load(catalog, EVERYTHING),
        lambda: load(catalog, SHOP, source="shop"),
        lambda: load(catalog, *others, table("z", "c", **said, **view), edge("y", "z"), source="s"),
        lambda: load(catalog, *others, table("z", "c"), source="s", sync=True),
        lambda: catalog.rename("fact_orders", "facts"),
        lambda: catalog.delete("wh.db.public.z"),
    ):
        change()
        link.push()
        requests += link.writes
    return requests


def test_datahubs_models_accept_each_proposal(catalog, server, linked, tmp_path):
    requests = a_life(catalog, linked(catalog, server, "datahub"))
    proposals = [each for request in requests for each in json.loads(request.content)["proposals"]]
    found = checked("datahub", "proposals.py", proposals, tmp_path)
    assert found["faults"] == []
    assert {"schemaMetadata", "dataJobInputOutput", "chartInfo", "domains"} <= {*found["aspects"]}


def test_openmetadatas_models_accept_each_request(catalog, server, linked, tmp_path):
    link, reader = linked(catalog, server, "openmetadata"), server.owner()
    kinds = {each.path: name for name, each in collections(BUILT_IN).items()}
    payloads = []

    def note(request):
        path = request.url.path.removeprefix("/api/v1/")
        if request.method in ("PUT", "POST"):
            payloads.append(["api", kinds.get(path, path), json.loads(request.content)])
        elif request.method == "PATCH":
            before = reader.get(request.url.path).json()
            patched = jsonpatch.apply_patch(before, json.loads(request.content))
            payloads.append(["entity", kinds[path.rpartition("/")[0]], patched])

    link.before_request = note
    a_life(catalog, link)
    link.before_request = lambda request: None
    assert checked("openmetadata", "pushed.py", payloads, tmp_path) == []
    assert len({name for _, name, _ in payloads}) > 30
    assert any(side == "entity" for side, _, _ in payloads)
