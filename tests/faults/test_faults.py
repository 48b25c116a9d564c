"""Three nodes keep every property under faults, and the checker finds a planted bug."""

import sys
from pathlib import Path

import pytest

from tests.faults import nemesis, runner
from tests.faults.calls import APPEND, EDGE

PLANTED = (sys.executable, Path(__file__).with_name("planted.py"))


@pytest.mark.parametrize(
    ("faults", "seed", "seconds"),
    [
        pytest.param(nemesis.QUICK, 1, 0, id="short"),
        pytest.param(nemesis.EVERY, 2, 120, id="long", marks=pytest.mark.full),
    ],
)
def test_nothing_is_lost_repeated_or_stale(tmp_path, faults, seed, seconds):
    _, breaches = runner.run(tmp_path, faults, seed=seed, seconds=seconds)
    assert not breaches, runner.describe(breaches)


@pytest.mark.full
def test_an_asynchronous_standby_is_found_to_lose_writes(tmp_path):
    faults = ("kill_all_but_standby",)
    _, breaches = runner.run(tmp_path, faults, seed=1, kinds=(APPEND,), is_synchronous=False)
    assert "lost" in breaches, runner.describe(breaches)


@pytest.mark.full
@pytest.mark.parametrize(
    ("planted", "kind", "faults", "broken"),
    [
        ("skip_freshness", EDGE, ("cut_off_node",) * 4, "stale"),
        ("guess_not_stored", APPEND, ("lose_answer",) * 2, "applied_though_refused"),
        ("repeat_blindly", APPEND, ("lose_answer",) * 2, "applied_twice"),
    ],
)
def test_a_fault_planted_in_the_nodes_is_found(tmp_path, planted, kind, faults, broken):
    _, breaches = runner.run(tmp_path, faults, seed=1, kinds=(kind,), program=(*PLANTED, planted))
    assert broken in breaches, runner.describe(breaches)
