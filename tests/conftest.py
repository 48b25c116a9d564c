import json
import os
import threading
from dataclasses import dataclass
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from hypothesis import HealthCheck, settings

from api.cli.app import main
from kg import Catalog
from tests.builders import SHOP, load
from tests.databases import Postgres
from tests.ledgers import KEY
from tests.servers import InProcessServer, Server

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def _no_settings_of_the_user(monkeypatch):
    for name in [name for name in os.environ if name.startswith("CATAGRAPH_")]:
        if os.environ[name] != KEY:  # That variable is for `--ledger postgres`.
            monkeypatch.delenv(name)


@pytest.fixture
def key(monkeypatch):
    """A secret key, for PostgreSQL or for secrets that another folder stored."""
    monkeypatch.setenv("CATAGRAPH_KEY", KEY)


@pytest.fixture
def catalog():
    """An empty catalog. After the test, its graph must equal its ledger."""
    with Catalog.open(None) as opened:
        yield opened
        assert opened.verify().problems == []


@pytest.fixture
def shop(catalog):
    load(catalog, SHOP)
    return catalog


@pytest.fixture
def server(tmp_path, request):
    """A server, in this process unless the test is marked `@as_process`."""
    if "server_process" in request.fixturenames:
        yield request.getfixturevalue("server_process")
        return
    with InProcessServer(tmp_path / "data") as running:
        yield running


@pytest.fixture
def server_process(tmp_path):
    with Server(tmp_path / "data") as running:
        yield running


@pytest.fixture(scope="module")
def shared_server(tmp_path_factory):
    """A server that several tests share, so each must use names of its own."""
    with InProcessServer(tmp_path_factory.mktemp("server") / "data") as running:
        yield running


@pytest.fixture(scope="session")
def postgres():
    with Postgres() as running:
        yield running


@dataclass
class Outcome:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli(tmp_path, monkeypatch, capfd):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)
    # `serve` would replace the logging of the whole process.
    monkeypatch.setattr("api.http.monitoring.configure_logs", lambda level: None)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capfd.readouterr())
        assert code in (None, outcome.code), outcome
        return outcome

    return run


@pytest.fixture
def publisher(tmp_path, monkeypatch):
    """A loopback server of the test's folder, which notes the paths that it is asked for."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    asked = []

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            pass

        def do_GET(self):
            asked.append(self.path)
            super().do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", asked
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()
