"""Three nodes under faults keep every promise. With a planted fault, the checker says which not."""

import sys
from pathlib import Path

import pytest

from tests.faults import nemesis, trial
from tests.faults.calls import APPEND

PLANTED = (sys.executable, Path(__file__).with_name("planted.py"))


@pytest.mark.parametrize(
    ("faults", "seed", "seconds"),
    [
        pytest.param(nemesis.QUICK, 1, 0, id="short"),
        pytest.param(nemesis.EVERY, 2, 120, id="long", marks=pytest.mark.full),
    ],
)
def test_nothing_is_lost_repeated_or_stale(tmp_path, faults, seed, seconds):
    _, breaches = trial.run(tmp_path, faults, seed=seed, seconds=seconds)
    assert not breaches, trial.describe(breaches)


@pytest.mark.full
@pytest.mark.parametrize(
    ("setup", "faults", "broken"),
    [
        ({"is_synchronous": False}, ("kill_all_but_standby",), "lost"),
        ({"program": (*PLANTED, "skip_freshness")}, ("cut_at_random",) * 3, "stale"),
        ({"program": (*PLANTED, "guess_not_stored")}, ("lose_answer",) * 3, "applied_though_refused"),
        ({"program": (*PLANTED, "repeat_blindly")}, ("lose_answer",) * 3, "applied_twice"),
    ],
    ids=["asynchronous standby", "skip_freshness", "guess_not_stored", "repeat_blindly"],
)  # fmt: skip
def test_a_planted_fault_is_found(tmp_path, setup, faults, broken):
    _, breaches = trial.run(tmp_path, faults, seed=1, kinds=(APPEND,), **setup)
    assert broken in breaches, trial.describe(breaches)
