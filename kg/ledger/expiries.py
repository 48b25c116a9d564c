"""The live entities that have an `expiresAt`, in the order in which they fall due."""

from collections.abc import Sequence

from kg.ledger.database import Database
from kg.model.entities import EXPIRES_AT, Change, Entity, expiry_of

_KEY = f'"{EXPIRES_AT}"'.encode()


def _due(entity: Entity) -> int | None:
    """The search of the text spares most entities the parsing."""
    return expiry_of(entity.document) if _KEY in entity.encoded and not entity.deleted else None


class Expiries:
    """Change them inside a transaction."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def follow(self, changes: Sequence[Change]) -> None:
        self._db.run_many(
            "DELETE FROM expiries WHERE id = ?",
            ((c.after.id,) for c in changes if c.before and _KEY in c.before.encoded),
        )
        self._db.run_many(
            "INSERT INTO expiries VALUES (?, ?, NULL)",
            ((c.after.id, t) for c in changes if not c.erased and (t := _due(c.after)) is not None),
        )

    def due(self, time: int, limit: int) -> list[str]:
        sql = "SELECT id FROM expiries WHERE due <= ? ORDER BY due LIMIT ?"
        return [entity_id for (entity_id,) in self._db.rows(sql, time, limit)]

    def put_off(self, entity_id: str, until: int, refusal: str) -> None:
        sql = "UPDATE expiries SET due = ?, refusal = ? WHERE id = ?"
        self._db.run(sql, until, refusal, entity_id)

    def refusals(self) -> list[str]:
        sql = "SELECT refusal FROM expiries WHERE refusal IS NOT NULL ORDER BY refusal"
        return [refusal for (refusal,) in self._db.rows(sql)]

    def try_again(self) -> None:
        """Makes those due that were put off."""
        self._db.run("UPDATE expiries SET due = 0, refusal = NULL WHERE refusal IS NOT NULL")
