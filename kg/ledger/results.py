"""The results of test cases, as a series in time. A case's status is in its document."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

import orjson

from kg.ledger.database import Database
from kg.model.quality import Result, Status

_END_OF_TIME = 2**63 - 1


class SourcedResult(NamedTuple):
    result: Result
    source: str | None
    """`None` if it is not known, or if several sources have reported a result of that time."""


class Results:
    """The table of test results. Change it inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def append(self, results: Mapping[str, Mapping[int, SourcedResult]]) -> None:
        """Stores results by case id and time. A result replaces one with the same time."""
        self._db.run_many(
            """INSERT INTO results VALUES (?, ?, ?, ?, FALSE, ?) ON CONFLICT (case_id, time)
            DO UPDATE SET status = excluded.status, details = excluded.details,
                source = CASE WHEN results.source = excluded.source THEN results.source END""",
            (
                (case_id, time, result.status, orjson.dumps(result.details), source)
                for case_id, by_time in results.items()
                for time, (result, source) in by_time.items()
            ),
        )
        self._db.run_many(
            """UPDATE results SET superseded = TRUE WHERE case_id = ?1 AND NOT superseded
            AND time < (SELECT max(time) FROM results WHERE case_id = ?1) AND time >=
                coalesce((SELECT max(time) FROM results WHERE case_id = ?1 AND time < ?2), ?2)""",
            ((case_id, min(by_time)) for case_id, by_time in results.items() if by_time),
        )

    def of(self, case_id: str, limit: int, start: int = 0, end: int | None = None) -> list[Result]:
        """A case's results from `start` to `end` inclusive, newest first."""
        rows = self._db.rows(
            """SELECT time, status, details FROM results
            WHERE case_id = ? AND time BETWEEN ? AND ? ORDER BY time DESC LIMIT ?""",
            *(case_id, start, _END_OF_TIME if end is None else end, limit),
        )
        return [_result(*row) for row in rows]

    def reported(self, case_id: str) -> dict[int, SourcedResult]:
        """All of a case's results, by their time."""
        sql = "SELECT source, time, status, details FROM results WHERE case_id = ?"
        rows = self._db.rows(sql, case_id)
        return {row[0]: SourcedResult(_result(*row), source) for source, *row in rows}

    def latest(self, case_id: str) -> Result | None:
        return next(iter(self.of(case_id, 1)), None)

    def deciding(self, case_id: str) -> Result | None:
        """The result that sets a case's status: the latest, preferring one that is not queued."""
        rows = self._db.rows(
            """SELECT time, status, details FROM results
            WHERE case_id = ? AND status <> 'Queued' ORDER BY time DESC LIMIT 1""",
            case_id,
        )
        return _result(*rows[0]) if rows else self.latest(case_id)

    def erase(self, case_ids: Iterable[str]) -> None:
        self._db.run_many("DELETE FROM results WHERE case_id = ?", ((each,) for each in case_ids))

    def forget(self, source: str) -> list[str]:
        """Deletes the results that only this source reported. Returns the ids of their cases."""
        cases = self._db.column("SELECT DISTINCT case_id FROM results WHERE source = ?", source)
        self._db.run("DELETE FROM results WHERE source = ?", source)
        return sorted(cases)

    def expire(self, before: int, limit: int) -> int:
        """Deletes up to `limit` results from before a time, never the latest or the deciding."""
        due = self._db.rows(
            """SELECT case_id, time FROM results AS old WHERE superseded AND time < ? AND EXISTS (
                SELECT 1 FROM results WHERE case_id = old.case_id AND time > old.time
                AND (status <> 'Queued' OR old.status = 'Queued')
            ) ORDER BY time LIMIT ?""",
            *(before, limit),
        )
        self._db.run_many("DELETE FROM results WHERE case_id = ? AND time = ?", due)
        return len(due)


def _result(time: int, status: Status, details: bytes) -> Result:
    return Result(time, status, orjson.loads(details))
