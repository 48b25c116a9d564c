"""Formats and connectors of other packages, and the manual's example of one."""

import doctest
import json
import os
import re
import shlex
import subprocess
import sys
import threading
import tomllib
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

from kg import UsageError, entry_points
from kg.connectors.base import connector_for
from kg.formats import inputs
from kg.plugins import Connector, Format
from tests.builders import ROOT, entity

MODULE = """
from kg.plugins import Connector, Format, Record

class Teams(Format):
    suffixes = (".teams", ".ttl")
    keys = ("teamNamed", "eventTime")

    def read_file(self, file):
        return [Record({"entityType": "team", "name": line.strip()}) for line in file.lines()]

    def read_object(self, data, origin, file):
        return [Record({"entityType": "team", "name": data["teamNamed"]}, origin)]

class Directory(Connector):
    def fetch(self, request):
        return {"teamNamed": "fetched"}
"""
WORKING = "[catagraph.formats]\nteams = {0}:Teams\n[catagraph.connectors]\nsqlite = {0}:Directory\ndir = {0}:Directory"


@pytest.fixture
def install(tmp_path, monkeypatch):
    def forget():
        entry_points.installed.cache_clear()
        inputs.installed_formats.cache_clear()

    def add(package, code=MODULE):
        info = tmp_path / "site" / f"{package}-1.dist-info"
        info.mkdir(parents=True)
        (info / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (info / "entry_points.txt").write_text(WORKING.format(package))
        (info.parent / f"{package}.py").write_text(code)
        monkeypatch.syspath_prepend(info.parent)
        forget()

    yield add
    forget()


def teams(catalog):
    return {row["name"] for row in map(catalog.get, ["team:a", "team:b", "team:fetched"])}


def test_the_built_in_plugins_are_those_that_the_project_declares():
    declared = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    for group, base in (("catagraph.formats", Format), ("catagraph.connectors", Connector)):
        own = [each for each in entry_points.installed(group, base) if each.is_built_in]
        assert {each.name: each.entry_point.value for each in own} == declared[group]
        assert all(issubclass(each.load(), base) for each in own)


def test_another_packages_plugin_wins_over_a_built_in_one(catalog, install, tmp_path):
    install("winner")
    (tmp_path / "a.ttl").write_text("a\n")
    catalog.ingest(tmp_path / "a.ttl", {"teamNamed": "b", "eventTime": "now"})
    catalog.crawl("sqlite:///missing.db")
    assert teams(catalog) == {"a", "b", "fetched"}


def test_what_two_other_packages_claim_is_refused_and_nothing_else(catalog, install, tmp_path):
    install("first")
    install("second")
    (tmp_path / "a.teams").write_text("a\n")
    for given in (tmp_path / "a.teams", {"teamNamed": "a"}):
        with pytest.raises(UsageError, match=r"package first and .* package second claim"):
            catalog.ingest(given)
    with pytest.raises(UsageError, match=r"package first and .* package second claim dir://"):
        catalog.crawl("dir://here")
    assert catalog.ingest(entity("team", "a")).created == 1


@pytest.mark.parametrize(
    ("package", "code", "cause"),
    [
        ("lacking", "import absent_driver", "No module named 'absent_driver'"),
        ("unfinished", "def (", "SyntaxError"),
        ("mistaken", "Teams = Directory = dict", "is not a subclass of"),
    ],
)
def test_a_broken_plugin_is_named_and_stops_only_what_may_be_its_own(
    catalog, install, tmp_path, package, code, cause
):
    install(package, code)
    (folder := tmp_path / "files").mkdir()
    (folder / "a.json").write_text(json.dumps(entity("team", "a")))
    report, says = catalog.ingest(folder), rf"of the package {package} \(.*{cause}"
    assert report.created == 1 and re.search(says, report.warnings[0].message)
    assert connector_for("kafka://broker").locations == ["kafka://broker:9092"]
    (folder / "b.teams").write_text("b\n")
    with pytest.raises(UsageError, match=rf"b\.teams: .*{says}"):
        catalog.ingest(folder, source="files", sync=True)
    with pytest.raises(UsageError, match=says):
        catalog.crawl("dir://here")


def test_a_connector_gets_no_secret_in_its_source_and_no_option_it_would_ignore(catalog, install):
    install("plain")
    for url in ("dir://token@host/a?key=1", "dir://me:pass/word@host/a"):
        assert connector_for(url).source_name(None) == "crawl:dir://host/a"
    with pytest.raises(UsageError, match="takes no patterns"):
        catalog.crawl("dir://host", exclude=["secret"])


@pytest.mark.integration
def test_the_manuals_plugin_installs_and_crawls(tmp_path):
    page = (ROOT / "docs" / "plugins.md").read_text()
    blocks = re.findall(r"```(\w+)\n(.*?)```", page, re.DOTALL)
    code = dict(blocks)
    (package := tmp_path / "package").mkdir()
    (package / "catagraph_reportbox.py").write_text(code["python"])
    (package / "pyproject.toml").write_text(code["toml"])
    (tmp_path / "all.teams").write_text(code["csv"], encoding="cp1252")
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--disable-pip-version-check"]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline]
    subprocess.run([*pip, "--target", tmp_path / "site", package], check=True)
    answer, asked = json.loads(code["json"]), []

    class Reportbox(BaseHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(answer).encode())

    def run(command):
        command = command.replace("localhost:8000", f"127.0.0.1:{tool.server_port}")
        path = os.pathsep.join(map(str, (tmp_path / "site", ROOT)))
        variables = {"PYTHONPATH": path, "CATAGRAPH_DATA": "data", "NO_PROXY": "*"}
        program = [Path(sys.executable).with_name("catagraph"), *shlex.split(command)]
        done = subprocess.run(
            program, cwd=tmp_path, env=os.environ | variables, capture_output=True, text=True
        )
        return done.stderr + done.stdout

    with HTTPServer(("127.0.0.1", 0), Reportbox) as tool:
        threading.Thread(target=tool.serve_forever, daemon=True).start()
        shown = "".join(text for language, text in blocks if language == "text")
        for command, expected in re.findall(r"\$ catagraph (.*)\n((?:(?!\$ ).*\n)*)", shown):
            output = run(command)
            assert doctest.OutputChecker().check_output(expected, output, doctest.ELLIPSIS), output
        answer |= {"revision": "8", "changed": [], "unchanged": ["revenue"]}
        assert run("crawl reportbox://localhost:8000").startswith("0 created, 0 updated")
        assert "reportbox.revenue" in run("impact warehouse.shop.marts.fact_orders")
        answer["unchanged"] = []
        assert "Removed 2 assets: reportbox, reportbox.revenue" in run(
            "crawl reportbox://localhost:8000 --force"
        )
        tool.shutdown()
    assert asked == [f"/reports?since={revision}" for revision in (0, 7, 8)]
    assert "Diseño" in run("get team:design")
