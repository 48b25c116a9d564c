import json
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from api.cli.app import main
from kg import Catalog
from tests.builders import SHOP, load

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture
def catalog():
    """Whatever a test does to it, its graph has to equal its ledger afterwards."""
    with Catalog.open(None) as opened:
        yield opened
        assert opened.verify().problems == []


@pytest.fixture
def shop(catalog):
    load(catalog, SHOP)
    return catalog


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
    monkeypatch.delenv("CATAGRAPH_DATA", raising=False)

    def run(*arguments, code=0):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        outcome = Outcome(stop.value.code or 0, *capfd.readouterr())
        assert outcome.code == code, outcome
        return outcome

    return run
