"""Pushes by the command, and on a schedule by a server."""

import doctest
import logging
import re
import shlex

import pytest

from kg import Catalog, UnreadableError, UsageError
from kg.connectors import configuration
from kg.runtime.server import Background
from tests.builders import ROOT, SHOP, live, load, table
from tests.servers import InProcessServer, eventually


def test_the_command_pushes_with_the_token_of_its_variable(cli, server, monkeypatch):
    token = server.token("peer", "editor", bot=True)
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("CATAGRAPH_TOKEN", token)  # This one is never sent to a target.
    cli("ingest", SHOP)
    push = ("push", server.url, "--to", "openmetadata")
    assert "CATAGRAPH_PUSH_TOKEN" in cli(*push, code=2).err
    monkeypatch.setenv("CATAGRAPH_PUSH_TOKEN", token)
    assert "0 renamed, 0 deleted, 0 refused.\nLeft out: " in cli(*push).out
    report = cli(*push, "--json").json
    assert " ".join(report) == "sent renamed deleted fromTarget leftOut refused warnings cursor"
    assert report["sent"] == 0
    assert "Forgot" in cli(*push, "--forget").out
    assert cli(*push, "--json").json["sent"] > 20


def test_the_guides_example_gives_what_it_shows(cli, server, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "*")
    section = (ROOT / "docs" / "knowledge-graph.md").read_text().partition("## Keep another")[2]
    calls = re.findall(r"(?m)^\$ catagraph (.*)\n((?:(?!\$ |```).*\n)*)", section)
    assert len(calls) > 4
    for call, shown in calls:
        words = call.replace("http://localhost:8586", server.url).replace(
            "examples", str(ROOT / "examples")
        )
        printed = cli(*shlex.split(words)).out
        assert doctest.OutputChecker().check_output(shown, printed, doctest.ELLIPSIS), printed


def test_a_server_pushes_on_its_schedule(tmp_path, server, monkeypatch, caplog):
    caplog.set_level(logging.INFO, "catagraph.pushing")
    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setenv("PEER", token := server.token("peer", "editor", bot=True))
    (file := tmp_path / "catagraph.yaml").write_text(
        f"pushes:\n- {{url: '{server.url}', to: catagraph, token: '${{PEER}}', every: 1s}}"
    )
    with (
        InProcessServer(tmp_path / "first", config=file) as first,
        Catalog.open(first.folder) as here,
        Catalog.open(server.folder) as there,
    ):
        for count, name in enumerate("ab", 1):
            load(here, table(name, "x"))
            eventually(lambda count=count: len(live(there)) == count)
    assert {each.message for each in caplog.records if each.name == "catagraph.pushing"} == {
        "pushed"
    }
    files = (each for each in (tmp_path / "first").rglob("*") if each.is_file())
    assert not any(token.encode() in each.read_bytes() for each in files)


@pytest.mark.parametrize(
    ("pushes", "message"),
    [
        ("{url: a}", "/pushes: this has to be a list"),
        ("[{url: 'http://h'}]", '/pushes/0: a push needs a "url", and "to"'),
        ("[{url: 'http://h', to: datahb}]", 'Did you mean "datahub"'),
        ("[{url: 'http://h', to: datahub, token: hunter2}]", "/pushes/0/token: a token may not"),
        ("[{url: 'http://h', to: datahub, every: often}]", "/pushes/0/every: this is not a period"),
        ("[{url: 'http://h', to: datahub}, {url: 'http://H/', to: datahub}]", "an earlier one"),
    ],
)
def test_a_mistake_in_the_file_is_named(tmp_path, pushes, message):
    (file := tmp_path / "catagraph.yaml").write_text(f"pushes: {pushes}")
    with pytest.raises(UnreadableError, match=message) as error:
        configuration.load(file)
    assert "hunter2" not in str(error.value)


def test_a_token_that_is_not_set_stops_the_start_of_a_server_but_not_a_crawl(tmp_path):
    file = tmp_path / "catagraph.yaml"
    file.write_text("pushes: [{url: 'http://h', to: datahub, token: '${NOT_SET}'}]")
    assert len(configuration.load(file).pushes) == 1
    with pytest.raises(UsageError, match="NOT_SET, which is not set"):
        Background(file, None, "")
