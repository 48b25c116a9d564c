"""The chart, through Helm, Kubernetes' API server, and the server that its pods would run."""

import tomllib
from contextlib import closing
from pathlib import Path

import httpx
import pytest
import yaml

from api.http.settings import Settings
from tests.builders import ROOT
from tests.deploy.containers import Container, output, run
from tests.deploy.kubernetes import api_server, write_certificate
from tests.ledgers import KEY

CHART = ROOT / "deploy" / "chart"
EVERY_VALUE = Path(__file__).with_name("every_value.yaml")
IMAGE = "--set=image.repository=example/catagraph"
CASES = {
    "sqlite": [IMAGE, "--set=replicas=1"],
    "cluster": [IMAGE, "--set=ledger.secretName=ledger"],
    "everything": [f"--values={EVERY_VALUE}"],
}


def render(case, home):
    text = output(run("helm", "template", "catagraph", CHART, *CASES[case], home=home))
    return {each["kind"]: each for each in yaml.safe_load_all(text)}


def pod_of(objects):
    pod = objects["StatefulSet"]["spec"]["template"]["spec"]
    return pod, pod["containers"][0]


@pytest.mark.parametrize("case", CASES)
def test_helm_finds_nothing_to_warn_of(case, tmp_path):
    output(run("helm", "lint", "--strict", CHART, *CASES[case], home=tmp_path))


def test_the_chart_has_the_products_version():
    chart = yaml.safe_load((CHART / "Chart.yaml").read_text())
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert chart["appVersion"] == project["version"]


def test_every_value_is_tried():
    usual, tried = (yaml.safe_load(f.read_text()) for f in (CHART / "values.yaml", EVERY_VALUE))
    assert [name for name in usual if tried[name] == usual[name]] == []


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("image.repository=", "Set image.repository"),
        ("ledger.secretName=", "Several replicas need one ledger"),
        ("replica=2", "'replica' not allowed"),
        ("ledger.url=postgresql://db", "'url' not allowed"),
        ("drainSeconds=0", "/drainSeconds"),
        ("publicUrl=https://example.com/catalog", "/publicUrl"),
        ("ingress.enabled=true", "An ingress needs publicUrl"),
        ("env[0].name=CATAGRAPH_DRAIN_SECONDS", "Use the value drainSeconds"),
    ],
)
def test_wrong_values_are_refused(values, message, tmp_path):
    done = run("helm", "template", CHART, *CASES["cluster"], f"--set={values}", home=tmp_path)
    assert done.returncode != 0 and message in done.stderr


@pytest.mark.parametrize(
    ("case", "drain", "start", "budget"),
    [
        ("sqlite", Settings().drain_seconds, 3600, None),
        ("cluster", Settings().drain_seconds, 3600, 1),
        ("everything", 120, 7201, 2),
    ],
)
def test_nodes_get_their_time_to_start_and_to_stop(case, drain, start, budget, tmp_path):
    objects = render(case, tmp_path)
    pod, container = pod_of(objects)
    _, pause = container["lifecycle"]["preStop"]["exec"]["command"]
    probe = container["startupProbe"]
    assert {"name": "CATAGRAPH_DRAIN_SECONDS", "value": str(drain)} in container["env"]
    assert pod["terminationGracePeriodSeconds"] > int(pause) + drain
    assert probe["periodSeconds"] * probe["failureThreshold"] >= start
    assert objects.get("PodDisruptionBudget", {}).get("spec", {}).get("maxUnavailable") == budget


def test_kubernetes_takes_the_chart_and_its_pods_under_the_restricted_standard(tmp_path):
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    with api_server(tmp_path) as api:

        def make_pod(spec):
            spec = spec | {"volumes": [*spec["volumes"], {"name": "data", "emptyDir": {}}]}
            pod = {"metadata": {"name": "node"}, "spec": spec}
            return api.post("/api/v1/namespaces/data/pods?dryRun=All", json=pod)

        namespace = {"metadata": {"name": "data", "labels": labels}}
        api.post("/api/v1/namespaces", json=namespace).raise_for_status()
        for name, case in zip(("catagraph", "c" * 53, "all"), CASES, strict=True):
            install = ["upgrade", "--install", name, CHART, "--namespace=data", *CASES[case]]
            done = run("helm", *install, "--server-side=true", home=tmp_path)
            assert "token create" in output(done) and done.stderr == ""
        output(run("helm", *install, "--set=image.tag=next,replicas=2", home=tmp_path))

        sets = api.get("/apis/apps/v1/namespaces/data/statefulsets").json()["items"]
        pods = [each["spec"]["template"]["spec"] for each in sets]
        assert [make_pod(pod).status_code for pod in pods] == [201] * len(CASES)
        assert "violates PodSecurity" in make_pod(pods[0] | {"securityContext": {}}).text


@pytest.mark.parametrize(
    "case", [c if c == "cluster" else pytest.param(c, marks=pytest.mark.full) for c in CASES]
)
def test_a_pods_server_passes_its_probes_and_takes_a_write(case, tmp_path, postgres):
    pod, container = pod_of(render(case, tmp_path))
    ledger = postgres.database()
    secrets = {("ledger", "url"): ledger, ("database", "uri"): ledger}
    secrets["encryption", "current"] = KEY
    environment = {
        each["name"]: each.get("value") or secrets[*each["valueFrom"]["secretKeyRef"].values()]
        for each in container["env"]
    }
    assert pod["enableServiceLinks"] is False  # These variables would be mistaken for settings.
    mounts = [mount["mountPath"] for mount in container["volumeMounts"]]
    write_certificate(tmp_path / "tls")
    with closing(Container(tmp_path, environment, mounts, container["args"])) as node:
        for kind in ("startupProbe", "readinessProbe", "livenessProbe"):
            probe = container[kind]["httpGet"]
            assert {"name": probe["port"], "containerPort": node.inner_port} in container["ports"]
            node.await_answer(probe["path"], probe["scheme"].lower())
        written = httpx.post(
            f"{probe['scheme']}://127.0.0.1:{node.port}/api/kg/ingest",
            json={"entityType": "team", "name": "payments"},
            headers=node.token(),
            verify=False,
            trust_env=False,
            timeout=60,
        )
        assert written.json()["created"] == 1
        node.stop()
    assert any(tmp_path.glob("data/*/ledger.sqlite")) == (case == "sqlite")
