import time

import pytest

from kg.model.times import iso


class Clock:
    """A clock that advances a millisecond on each reading, so that a write spans several."""

    def __init__(self):
        self.time = time.time_ns() // 1_000_000

    def time_ns(self):
        self.time += 1
        return self.time * 1_000_000

    def moment(self):
        return iso(self.time)


@pytest.fixture
def clock(monkeypatch):
    monkeypatch.setattr("kg.model.times.time", made := Clock())
    return made


@pytest.fixture
def zone_behind_utc(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "EST5")
        time.tzset()
        yield
    time.tzset()
