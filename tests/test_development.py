"""The steps in docs/development.md, applied to a copy of the code, do what the page says."""

import doctest
import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from kg.write.pipeline import PASSES
from tests.builders import ROOT

PAGE = (ROOT / "docs" / "development.md").read_text()
BLOCKS = re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL)
COPIED = ("api", "kg", "schemas", "contexts", "ontology", "shapes", "examples", "tests")


def apply_steps(checkout):
    for language, text in BLOCKS:
        heading, _, body = text.partition("\n")
        if language == "py":
            (checkout / heading.split()[1]).write_text(body)
        elif language == "diff":
            file, lines = checkout / heading.split()[1], body.splitlines(keepends=True)
            old, new = ("".join(each[1:] for each in lines if each[0] != sign) for sign in "+-")
            before = file.read_text() if old else ""
            assert before.count(old) == 1, f"{heading} no longer has:\n{old}"
            file.write_text(before.replace(old, new))


def install(checkout):
    """Declares the formats as `pip install -e .` would, and gives the copy a `.venv/bin`."""
    project = tomllib.loads((checkout / "pyproject.toml").read_text())["project"]
    (metadata := checkout / "catagraph-0.dist-info").mkdir()
    (metadata / "METADATA").write_text("Name: catagraph\nVersion: 0\n")
    lines = []
    for group, plugins in project["entry-points"].items():
        lines += [f"[{group}]", *(f"{name} = {target}" for name, target in plugins.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))
    (checkout / ".venv").symlink_to(sys.prefix)


@pytest.fixture(scope="module")
def shell(tmp_path_factory):
    checkout = tmp_path_factory.mktemp("checkout")
    for folder in COPIED:
        shutil.copytree(ROOT / folder, checkout / folder, ignore=lambda *_: ["__pycache__"])
    for file in ("catagraph.py", "pyproject.toml"):
        shutil.copy(ROOT / file, checkout)
    apply_steps(checkout)
    install(checkout)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    own = {name: value for name, value in os.environ.items() if not name.startswith("CATAGRAPH_")}
    environment = own | {"PATH": path, "PYTHONPATH": str(checkout)}

    def run(script):
        done = subprocess.run(
            ["sh", "-ec", script], cwd=checkout, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_the_new_commands_and_the_new_format_give_what_the_page_shows(shell):
    sessions = "".join(text for _, text in BLOCKS if text.startswith("$ "))
    steps = re.findall(r"(?m)^\$ (.*)\n((?:(?!\$ ).*\n)*)", sessions)
    assert len(steps) == 5
    for command, expected in steps:
        found = shell(command)
        assert doctest.OutputChecker().check_output(expected, found, doctest.ELLIPSIS), found


def test_the_new_operations_are_recorded_and_the_new_type_agrees_with_the_model(shell):
    [record_again] = [text for _, text in BLOCKS if "RECORD=1" in text]
    shell(record_again)
    assert "POST /api/kg/deprecation" in shell("cat tests/http/openapi.txt")
    assert '"note": "Unused"' in shell("cat tests/cli/recordings/json.json")
    assert '"deprecation"' in shell("cat tests/cli/recordings/tools.json")
    shell(
        "pytest tests/operations/test_table.py tests/stores/test_operations.py "
        "tests/write/test_pipeline.py tests/model/test_drift.py"
    )


def test_the_page_lists_the_passes_in_order():
    listed = re.findall(r"(?m)^   \| `(\w+)` \| `(\w+)\.py` \|", PAGE)
    assert listed == [(each.__name__, each.__module__.rpartition(".")[2]) for each in PASSES]


def test_every_path_that_the_page_names_exists():
    paths = set(re.findall(r"`((?:kg|api|tests|ontology|schemas)/[\w/.]*)`", PAGE))
    assert len(paths) > 40
    assert [each for each in paths if "000N" not in each and not (ROOT / each).exists()] == []
