"""The commands of docs/tutorial.md, run with dbt itself on the example project."""

import doctest
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.builders import ROOT
from tests.servers import Server, tool

PAGE = (ROOT / "docs" / "tutorial.md").read_text()
BEFORE_THE_SERVER, WITH_THE_SERVER = PAGE.split("**In pull requests**")
PULL_REQUEST, PRODUCTION = WITH_THE_SERVER.split("**In production's job**")


def dbt(arguments):
    quiet = os.environ | {"DO_NOT_TRACK": "1"}
    command = [tool("dbt", "dbt"), *arguments]
    run = subprocess.run(command, env=quiet, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stdout
    return run.stdout


def follow(cli, part):
    """Does what a part of the page says, and returns what the commands printed."""
    printed, status = [], None
    for language, text in re.findall(r"```(\w+)\n(.*?)```", part, re.DOTALL):
        if language == "sql":
            Path(text.split()[1]).write_text(text.partition("\n")[2])
        for command, expected in re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", text):
            match shlex.split(command):
                case ["dbt", *arguments]:
                    found = dbt(arguments)
                case ["echo", "$?"]:
                    found = f"{status}\n"
                case ["catagraph", *arguments]:
                    outcome = cli(*arguments, code=None)
                    found, status = outcome.err + outcome.out, outcome.code
                case _:
                    raise AssertionError(f"The test cannot run: {command}")
            assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found
            printed.append(found)
    return "".join(printed)


@pytest.mark.sqlite  # It moves the data folder, and the test's database goes by the folder's path.
def test_the_tutorial_gives_what_it_shows(cli, monkeypatch):
    shutil.copytree(ROOT / "examples" / "dbt", Path.cwd(), dirs_exist_ok=True)
    loading, checking = BEFORE_THE_SERVER.split("## 3.")
    assert "7 created" in follow(cli, loading)
    shutil.copytree("target", "production")
    reader, editor = re.findall(r"(?m)^cg_\S+", follow(cli, checking))

    without_a_server = cli("check", "target/manifest.json", "--base", "production", code=1)
    assert "breaks dashboard shop.sales" in without_a_server.out

    with Server(Path(".catagraph").rename("served").absolute()) as server:
        monkeypatch.setenv("CATAGRAPH_URL", server.url)
        monkeypatch.setenv("CATAGRAPH_TOKEN", reader)
        assert "### Failed" in follow(cli, PULL_REQUEST)
        monkeypatch.setenv("CATAGRAPH_TOKEN", editor)
        assert "Removed 1 column" in follow(cli, PRODUCTION)
