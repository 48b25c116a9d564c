"""Proposals, open and decided. Writes belong inside a transaction."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import msgspec

from kg.ledger.database import Database
from kg.ledger.erased_names import ErasedNames
from kg.model.actors import Actor
from kg.model.contracts import FLAG
from kg.model.proposals import Decision, Effect, State

_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SELECT = "SELECT number, state, time, actor, guards, decisions, effects FROM proposals"


@dataclass(frozen=True, slots=True)
class Filed:
    """A proposal as it is stored."""

    number: int
    state: State
    time: int
    actor: Actor
    guards: list[str]
    """The keys of all that it needs approval for."""
    decisions: list[Decision] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)


_decode = msgspec.json.decode


class Proposals:
    def __init__(self, database: Database) -> None:
        self._db = database

    def _read(self, clause: str, *parameters: object) -> list[Filed]:
        rows = self._db.rows(f"{_SELECT} {clause} ORDER BY number DESC", *parameters)
        return [
            Filed(
                *row[:3],
                _decode(row[3], type=Actor),
                _decode(row[4], type=list[str]),
                _decode(row[5], type=list[Decision]),
                _decode(row[6] or b"[]", type=list[Effect]),
            )  # type: ignore[call-arg]
            for row in rows
        ]

    def all(self, state: State | None) -> list[Filed]:
        """Newest first."""
        return self._read("WHERE state = ?", state) if state else self._read("")

    def numbered(self, number: int) -> Filed | None:
        return next(iter(self._read("WHERE number = ?", number)), None)

    def operation(self, number: int) -> bytes:
        """Only an open one has it."""
        [(found,)] = self._db.rows("SELECT operation FROM proposals WHERE number = ?", number)
        return bytes(found)

    def add(self, filed: Filed, operation: bytes) -> tuple[Filed, bool]:
        """Gives it a number. Says too whether it is new, for a client may send its write again."""
        same = self._read("WHERE state = 'open' AND operation = ?", operation)
        if earlier := next((each for each in same if each.actor.name == filed.actor.name), None):
            return earlier, False
        [(number,)] = self._db.rows("SELECT coalesce(max(number), 0) + 1 FROM proposals")
        row = (number, filed.time, msgspec.json.encode(filed.actor), operation)
        self._db.run("INSERT INTO proposals VALUES (?, 'open', ?, ?, '', '', NULL, ?)", *row)
        self.update(filed := replace(filed, number=number))
        return filed, True

    def update(self, filed: Filed) -> None:
        guards, decisions, effects = map(
            msgspec.json.encode, (filed.guards, filed.decisions, filed.effects)
        )
        self._db.run(
            """UPDATE proposals SET state = ?1, guards = ?2, decisions = ?3, effects = ?4,
                operation = CASE ?1 WHEN 'open' THEN operation END WHERE number = ?5""",
            *(filed.state, guards, decisions, effects, filed.number),
        )
        self._db.run_many(
            "INSERT INTO proposal_mentions VALUES (?, ?) ON CONFLICT DO NOTHING",
            ((each, filed.number) for each in set(_ID.findall(effects.decode()))),
        )

    def erase(self, ids: Iterable[str], erased: ErasedNames) -> None:
        """Empties those that mention these entities. An open one can then not be approved.

        It reads them all, since what one would have created may have come with another id.
        """
        sql = "SELECT number FROM proposal_mentions WHERE id = ?"
        numbers = {number for each in ids for (number,) in self._db.rows(sql, each)}
        sql = "SELECT number, time, effects FROM proposals WHERE effects IS NOT NULL"
        for number, time, effects in self._db.stream(sql):
            if any(_names(erased, time, each) for each in _decode(effects, type=list[Effect])):
                numbers.add(number)
        self._db.run_many(
            """UPDATE proposals SET effects = NULL, operation = NULL,
                state = CASE state WHEN 'open' THEN 'withdrawn' ELSE state END WHERE number = ?""",
            zip(numbers),
        )


def _names(erased: ErasedNames, time: int, effect: Effect) -> bool:
    flags = (side or () for c in effect.changes if c.route == (FLAG,) for side in (c.old, c.new))
    return erased.cover(effect.type, effect.name, time) or any(
        erased.cover_breach(breach, time) for flag in flags for breach in flag
    )
