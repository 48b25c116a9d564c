"""What the holder of the turn has read. No one else writes, so it holds until the holder does."""

from collections.abc import Sequence
from typing import Any

from kg.ledger.postgres.dialect import Sql

_MOST_ANSWERS = 500
_MOST_ROWS = 20


class Memo:
    def __init__(self) -> None:
        self._answers: dict[Sql, dict[Sequence[object], list[Any]]] = {}
        self._count = 0

    def recall(self, sql: Sql, parameters: Sequence[object]) -> list[Any] | None:
        found = self._answers.get(sql, {}).get(parameters)
        return None if found is None else list(found)

    def keep(self, sql: Sql, parameters: Sequence[object], rows: list[Any]) -> None:
        if self._count >= _MOST_ANSWERS:
            self.clear()
        if len(rows) <= _MOST_ROWS:
            self._answers.setdefault(sql, {})[parameters] = list(rows)
            self._count += 1

    def forget(self, table: str) -> None:
        for sql in [sql for sql in self._answers if table in sql.reads]:
            self._count -= len(self._answers.pop(sql))

    def clear(self) -> None:
        self._answers, self._count = {}, 0
