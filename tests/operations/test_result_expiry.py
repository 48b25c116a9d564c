import sqlite3
from contextlib import closing

import pytest

from kg.ledger.ledger import Ledger
from kg.ledger.results import SourcedResult
from kg.model.quality import Result


def add(ledger, case_id, *times):
    results = {time: SourcedResult(Result(time, "Success", {}), "dbt") for time in times}
    ledger.results.append({case_id: results})


def test_all_but_the_latest_expire_in_whatever_order_they_came():
    with closing(Ledger(None)) as ledger, ledger.transaction():
        for times in ([30], [10], [50, 20], [50], [60, 70], [40]):
            add(ledger, "case", *times)
        assert ledger.results.expire(100, 100) == 6
        assert [each.timestamp for each in ledger.results.of("case", 100)] == [70]


@pytest.mark.sqlite
def test_a_sweep_does_not_read_the_old_results_that_stay(monkeypatch):
    connect, ticks = sqlite3.connect, []

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: ticks.append(1), 10)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    with closing(Ledger(None)) as ledger, ledger.transaction():
        for number in range(1000):
            add(ledger, str(number), 1)
        ticks.clear()
        assert ledger.results.expire(100, 200) == 0
        assert len(ticks) < 10
