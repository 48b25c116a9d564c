"""The targets of pushes: each one's cursor, and what it has been told of each entity.

All of it is kept in the table `facts`. Writes belong inside a transaction.
"""

from collections.abc import Callable, Collection

import msgspec

from kg.ledger.database import Database
from kg.model.pushes import Note, PushCursor, SentState, Target, digest_of

_TARGETS = "push targets"
_PUT = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET value = excluded.value"


def _read(database: Database, name: str) -> str | None:
    return next(iter(database.column("SELECT value FROM facts WHERE name = ?", name)), None)


def _text(value: object) -> str:
    return msgspec.json.encode(value).decode()


def targets(database: Database) -> list[Target]:
    return msgspec.json.decode(_read(database, _TARGETS) or "[]", type=list[Target])


class PushState:
    """What is remembered of one target."""

    def __init__(self, database: Database, target: Target) -> None:
        self.target = target
        self._db = database
        self._prefix = f"push {digest_of([target.to, target.url])} "

    def cursor(self) -> PushCursor | None:
        found = _read(self._db, f"{self._prefix}cursor")
        return msgspec.json.decode(found, type=PushCursor) if found else None

    def set_cursor(self, cursor: PushCursor) -> None:
        if self.target not in (known := targets(self._db)):
            self._db.run(_PUT, _TARGETS, _text([*known, self.target]))
        self._db.run(_PUT, f"{self._prefix}cursor", _text(cursor))

    def sent(self, entity_id: str) -> SentState | None:
        found = _read(self._db, self._prefix + entity_id)
        return msgspec.json.decode(found, type=SentState) if found else None

    def address(self, sent: SentState) -> str:
        """An entity's full name at the target, or its URN."""
        return f"{self.address_of(sent.parent_id)}.{sent.name}" if sent.parent_id else sent.name

    def address_of(self, entity_id: str) -> str:
        """What was never sent has the same name there as here."""
        if sent := self.sent(entity_id):
            return self.address(sent)
        sql = "SELECT full_name FROM entities WHERE id = ?"
        return next(iter(self._db.column(sql, entity_id)), "")

    def note(self, notes: Collection[Note]) -> None:
        kept = [(self._prefix + each.id, _text(each.sent)) for each in notes if each.sent]
        self._db.run_many(_PUT, kept)
        gone = [(self._prefix + each.id,) for each in notes if not each.sent]
        self._db.run_many("DELETE FROM facts WHERE name = ?", gone)

    def without_name(self, sent: SentState) -> SentState:
        """The form that is kept of an erased entity, by which the target's can still be found."""
        erased = sent.erased or digest_of(self.address(sent))
        return sent.replace(name="", parent_id=None, digest="", parts={}, erased=erased)

    def forget(self) -> None:
        self._db.run("DELETE FROM facts WHERE name LIKE ?", f"{self._prefix}%")
        others = [each for each in targets(self._db) if each != self.target]
        self._db.run(_PUT, _TARGETS, _text(others))


def erase_names(database: Database, ids: Collection[str], is_bare: Callable[[str], bool]) -> None:
    """Call it before the entities are erased, while their containers still have names.

    A stand-in is also erased when it is merged, so the erasure of one never reaches a target.
    """
    for target in targets(database):
        pushed = PushState(database, target)
        notes = [
            Note(each, pushed.without_name(sent).replace(is_own=sent.is_own and not is_bare(each)))
            for each in ids
            if (sent := pushed.sent(each))
        ]
        pushed.note(notes)
