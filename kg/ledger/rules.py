"""What requires approval, and who is limited to what. Writes belong inside a transaction."""

from dataclasses import dataclass
from typing import Literal

import orjson

from kg.ledger.database import Database

RuleKind = Literal["guard", "team", "name"]
"""A guard, or the limit of a team or of a name."""


@dataclass(frozen=True, slots=True)
class Rule:
    kind: RuleKind
    key: str
    """A guard's key, a team's id or a name."""
    ids: tuple[str, ...] = ()
    """The owners of a guarded subject, or the domains and services of a limit."""
    subjects: tuple[str, ...] = ()


class Rules:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[Rule]:
        return [
            Rule(kind, key, *map(tuple, orjson.loads(body)))
            for kind, key, body in self._db.rows("SELECT * FROM rules ORDER BY kind, key")
        ]

    def put(self, rule: Rule) -> None:
        self.remove(rule)
        body = orjson.dumps([rule.ids, rule.subjects])
        self._db.run("INSERT INTO rules VALUES (?, ?, ?)", rule.kind, rule.key, body)

    def remove(self, rule: Rule) -> None:
        self._db.run("DELETE FROM rules WHERE kind = ? AND key = ?", rule.kind, rule.key)
