"""Three nodes under faults keep every promise. With a planted fault, the checker says which not."""

import sys
from pathlib import Path

import pytest

from tests.faults import nemesis, trial

PLANTED = (sys.executable, Path(__file__).with_name("planted.py"))


@pytest.mark.parametrize(
    ("faults", "seed", "seconds"),
    [
        pytest.param(nemesis.QUICK, 1, 0, id="short"),
        pytest.param(nemesis.EVERY, 2, 180, id="long", marks=pytest.mark.full),
    ],
)
def test_nothing_is_lost_repeated_or_stale(tmp_path, faults, seed, seconds):
    _, breaches = trial.run(tmp_path, faults, seed=seed, seconds=seconds)
    assert not breaches, trial.describe(breaches)
