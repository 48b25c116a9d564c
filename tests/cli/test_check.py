"""`catagraph check` as a pull request's job runs it."""

import json
import re
import shlex
from pathlib import Path

import pytest
import yaml

from api.cli.check import markdown
from kg import Catalog
from tests.builders import ROOT, edge, entity, load, table
from tests.check.projects import SHOP, manifest


@pytest.fixture
def builds(cli):
    changed = manifest("pr_17", SHOP | {"staged": "select id, email from {raw}"})
    for folder, data in (("main", manifest()), ("target", changed)):
        Path(folder).mkdir()
        Path(folder, "manifest.json").write_text(json.dumps(data))


def test_check_with_a_base_neither_needs_nor_creates_a_catalog(cli, builds):
    assert "no catalog" in cli("check", "target", code=2).err
    [found] = cli("check", "target", "--base", "main", "--json", code=1).json["breaking"]
    assert (found["entity"], found["change"]) == ("postgres.db.prod.staged.amount", "dropped")
    told = [(n["fullyQualifiedName"], [o["email"] for o in n["owners"]]) for n in found["impacted"]]
    assert told == [("postgres.db.prod.sales.amount", []), ("shop.board", ["finance@shop.example"])]
    assert "(waived)" in cli("check", "target", "--base", "main", "--waive", "staged.amount").out
    assert not Path(".catagraph").exists()


def test_the_manuals_workflow_works_with_a_readers_token(cli, builds, server, monkeypatch):
    [text] = re.findall(
        r"```yaml\n(name:.*?)```", (ROOT / "docs" / "check.md").read_text(), re.DOTALL
    )
    steps = yaml.safe_load(text)["jobs"]["check"]["steps"]
    [command] = [s["run"] for s in steps if s.get("run", "").startswith("catagraph")]
    cli("ingest", "main", "--data", server.folder)
    monkeypatch.setenv("CATAGRAPH_TOKEN", server.token("ci", "reader"))
    monkeypatch.setenv("CATAGRAPH_URL", server.url)
    arguments = shlex.split(command.partition(">")[0])[1:]
    comment = cli(*arguments, code=1).out
    assert comment.startswith("### Failed: 1 break with dependants.")
    assert "- breaks dashboard (possible) `shop.board`" in comment
    assert cli(*arguments, "--waive", "sales.id", "--waive", "staged").out.startswith("### Passed")


def test_names_stay_text_in_markdown_and_a_long_list_says_that_it_is_cut():
    hard = "`x` @all <img> [a](b)"
    with Catalog.open(None) as catalog:
        readers = [f"app{n:02}" for n in range(40)]
        links = [edge("t", f"application:{name}") for name in readers]
        load(
            catalog,
            table("t", "id", hard),
            [entity("application", name) for name in readers],
            links,
        )
        lines = markdown(catalog.check(table("t", "id"))).splitlines()
    assert lines[2] == f"**The column `` wh.db.public.t.{hard} `` is dropped**"
    assert lines[-1] == "- and 10 more. `--json` lists all."
