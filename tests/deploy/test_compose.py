"""The Compose file, through Compose, and its nodes and proxy as processes."""

import json
import re
import shutil
import tomllib
from contextlib import ExitStack, closing

import pytest

from api.http.settings import Settings
from tests.builders import ROOT
from tests.databases import PASSWORD, free_port
from tests.deploy.containers import Container, answers, instruction, output, run, running
from tests.servers import Client, eventually


@pytest.fixture
def folder(tmp_path):
    copy = tmp_path / "deploy" / "compose"
    return shutil.copytree(ROOT / "deploy" / "compose", copy, ignore=shutil.ignore_patterns(".env"))


def services_of(folder, *settings):
    (folder / ".env").write_text("\n".join([f"POSTGRES_PASSWORD='{PASSWORD}'", *settings]))
    done = run("docker-compose", "config", "--format=json", home=folder)
    assert done.stderr == ""
    return json.loads(output(done))["services"]


def test_there_is_no_default_password(folder):
    done = run("docker-compose", "config", home=folder)
    assert done.returncode != 0 and "Choose a password" in done.stderr


@pytest.mark.parametrize(
    ("settings", "address"), [([], "127.0.0.1:8585"), (["PUBLISH=0.0.0.0:80"], "0.0.0.0:80")]
)
def test_only_the_proxy_is_published(folder, settings, address):
    assert [
        (name, f"{port['host_ip']}:{port['published']}")
        for name, service in services_of(folder, *settings).items()
        for port in service.get("ports", [])
    ] == [("proxy", address)]


def test_a_node_has_its_own_volume_the_users_settings_and_time_to_drain(folder):
    services = services_of(folder, "CATAGRAPH_PUBLISHER=Shop")
    nodes = [service for service in services.values() if "build" in service]
    assert len({node["volumes"][0]["source"] for node in nodes}) == 3
    for node in nodes:
        drain = int(node["environment"]["CATAGRAPH_DRAIN_SECONDS"])
        assert int(node["stop_grace_period"].removesuffix("s")) > drain == Settings().drain_seconds
        assert node["environment"]["CATAGRAPH_PUBLISHER"] == "Shop"


def test_the_image_asks_for_extras_that_exist():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    extras = instruction("ARG").removeprefix("EXTRAS=").split(",")
    assert set(extras) <= set(project["optional-dependencies"])


def start_node(root, service, ledger):
    environment = service["environment"] | {"CATAGRAPH_LEDGER": ledger}
    return Container(root, environment, [volume["target"] for volume in service["volumes"]])


def is_healthy(node, service):
    _, *command = service["healthcheck"]["test"]
    command = [part.replace(f":{node.inner_port}/", f":{node.port}/") for part in command]
    return node.execute(*command).returncode == 0


def test_the_nodes_serve_as_one_behind_the_proxy_and_one_may_stop(folder, postgres):
    services, port = services_of(folder), free_port()
    database = postgres.database("GRANT ALL ON SCHEMA public TO guarded")
    ledger = database.replace("//postgres@", "//guarded@")
    with ExitStack() as stack:
        nodes = {
            name: stack.enter_context(closing(start_node(folder / name, service, ledger)))
            for name, service in services.items()
            if "build" in service
        }
        text = (folder / "Caddyfile").read_text()
        assert re.findall(r"(\w+):8585", text) == list(nodes)
        for name, node in nodes.items():
            node.await_answer("/health/ready")
            text = text.replace(f"{name}:{node.inner_port}", f"127.0.0.1:{node.port}")
        (folder / "Caddyfile").write_text(text.replace(":8585 {", f":{port} {{\nbind 127.0.0.1"))
        stack.enter_context(running("caddy", "run", home=folder))
        url, first = f"http://127.0.0.1:{port}", nodes["node1"]
        eventually(lambda: answers(f"{url}/health/ready"))
        http = Client(base_url=url, headers=first.token(), trust_env=False, timeout=60)
        stack.enter_context(http)

        def write_and_read(name):
            http.ok("POST", "/api/kg/ingest", {"entityType": "team", "name": f"{name}/eu"})
            for _ in nodes:
                assert http.ok("GET", f"/api/v1/teams/name/{name}%2Feu")["name"] == f"{name}/eu"

        write_and_read("payments")
        assert is_healthy(first, services["node1"])
        first.stop()
        for name in ("risk", "sales", "tax"):
            write_and_read(name)
        assert not is_healthy(first, services["node1"])
