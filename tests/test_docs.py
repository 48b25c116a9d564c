"""The manual's examples run, its links lead somewhere, and it leaves nothing out."""

import doctest
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import click
import pytest

from api.cli.app import main
from kg.model.model import BUILT_IN
from tests.builders import ROOT, unavailable
from tests.cli.test_commands import all_commands

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"```(\w+)\n(.*?)```(?:\s+With that as `(\S+)`)?", re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [p for p in PAGES if re.search("```(console|python)", p.read_text())],
    ids=lambda p: p.name,
)
def test_examples_give_what_the_page_shows(page, tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("CATAGRAPH_DATA", raising=False)
    shutil.copytree(ROOT / "examples", "examples")
    for language, text, name in BLOCK.findall(page.read_text()):
        if file := name or "".join(re.findall(r"\A# (\S+\.\w+)\n", text)):
            Path(file).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "console":
            for command, expected in re.findall(
                r"(?m)^\$ catagraph (.*)\n((?:(?!\$ ).*\n)*)", text
            ):
                with pytest.raises(SystemExit):
                    main(shlex.split(command))
                out, err = capfd.readouterr()
                assert doctest.OutputChecker().check_output(
                    expected, err + out, doctest.ELLIPSIS
                ), err + out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\(([^)#:]+)(?:#([^)]+))?\)", page.read_text()):
        target = page.parent / path
        assert target.exists(), path
        if anchor:
            assert f"# {anchor.replace('-', ' ')}\n" in target.read_text().lower(), anchor


def test_every_command_and_option_is_in_the_manual():
    rows = (ROOT / "docs" / "commands.md").read_text().splitlines()
    for path, command in all_commands():
        if path == ("serve",) or (isinstance(command, click.Group) and not command.params):
            continue  # The settings have a page and a test of their own, and groups do nothing.
        row = next(row for row in rows if re.match(rf"\| `{' '.join(path)}[ `]", row))
        options = {p.opts[-1] for p in command.params if isinstance(p, click.Option)}
        assert set(re.findall(r"--[\w-]+", row)) == options - {"--json", "--data"}, path


def run_calls(page, server):
    if not shutil.which("curl"):
        unavailable("curl is not installed")
    [script] = re.findall(r"```sh\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    script = script.replace("localhost:8585", server.url).replace(
        "curl -s", "curl -sf --noproxy '*'"
    )
    return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, check=True).stdout


def test_the_calls_in_the_registrys_page_give_what_it_shows(server):
    [shown] = re.findall(r"```text\n(.*?)\n```", (ROOT / "docs" / "registry.md").read_text())
    assert shown in run_calls("registry.md", server)


def test_the_calls_in_the_servers_page_succeed(server):
    output = run_calls("server.md", server)
    assert (
        '"created":1' in output
        and " om:Table" in output
        and output.endswith("\nwarehouse.shop.public.orders\n")
    )


def test_every_type_is_in_the_manual():
    page = (ROOT / "docs" / "records.md").read_text()
    assert [name for name in BUILT_IN.types if f"`{name}`" not in page] == []
