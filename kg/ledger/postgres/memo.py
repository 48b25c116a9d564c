"""What the holder of the turn has read. No one else writes, so it holds until the holder does."""

from collections.abc import Collection, Sequence
from typing import Any

from kg.ledger.postgres.dialect import Sql
from kg.model.limits import MEBIBYTE

_MOST_BYTES = 8 * MEBIBYTE
"""Of all that has been kept since it was last empty."""
_BYTES_OF_A_ROW = 500
_MOST_ROWS = 20


class Memo:
    """An answer may be about one subject, and then outlasts writes that are about others."""

    def __init__(self) -> None:
        self._answers: dict[Sql, dict[str | None, dict[Sequence[object], list[Any]]]] = {}
        self._bytes = 0

    def recall(
        self, sql: Sql, parameters: Sequence[object], subject: str | None = None
    ) -> list[Any] | None:
        found = self._answers.get(sql, {}).get(subject, {}).get(parameters)
        return None if found is None else list(found)

    def keep(
        self, sql: Sql, parameters: Sequence[object], rows: list[Any], subject: str | None = None
    ) -> None:
        if self._bytes >= _MOST_BYTES:
            self.clear()
        if len(rows) <= _MOST_ROWS:
            self._answers.setdefault(sql, {}).setdefault(subject, {})[parameters] = list(rows)
            values = (value for row in (parameters, *rows) for value in row)
            self._bytes += sum(len(value) for value in values if isinstance(value, str | bytes))
            self._bytes += _BYTES_OF_A_ROW * (1 + len(rows))

    def forget(self, table: str, subjects: Collection[str] | None) -> None:
        """For a write to a table. Without `subjects`, it may be about anything."""
        for sql in [sql for sql in self._answers if table in sql.reads]:
            if subjects is not None:
                for subject in (None, *subjects):
                    self._answers[sql].pop(subject, None)
            if subjects is None or not self._answers[sql]:
                del self._answers[sql]

    def clear(self) -> None:
        self._answers, self._bytes = {}, 0
