"""The manual's examples run, its links lead somewhere, and it leaves nothing out."""

import doctest
import re
import shlex
import shutil
from pathlib import Path

import click
import pytest

from api.cli.app import main
from kg.model.types import entity_types
from tests.builders import ROOT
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
        row = next(row for row in rows if re.match(rf"\| `{' '.join(path)}[ `]", row))
        options = {p.opts[-1] for p in command.params if isinstance(p, click.Option)}
        assert set(re.findall(r"--[\w-]+", row)) == options - {"--json", "--data"}, path


def test_every_type_is_in_the_manual():
    page = (ROOT / "docs" / "records.md").read_text()
    assert [name for name in entity_types() if f"`{name}`" not in page] == []
