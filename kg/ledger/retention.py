"""How long each kind of thing is kept, and the expiry of what only the ledger holds."""

from kg.ledger.database import Database
from kg.ledger.high_water_mark import HighWaterMark
from kg.ledger.log import Log

_CURSORS = """SELECT name, delivered FROM webhooks
    UNION ALL SELECT 'kafka:' || topic, delivered FROM outboxes"""


class Retention:
    """Each `expire` takes up to `limit` things from before a time, and returns how many."""

    def __init__(self, database: Database, log: Log, high_water_mark: HighWaterMark) -> None:
        self._db = database
        self._log = log
        self._high_water_mark = high_water_mark

    def limits(self) -> dict[str, int]:
        """In seconds, by kind. A kind that has none is kept for ever."""
        return dict(self._db.rows("SELECT kind, seconds FROM retention"))

    def set_limit(self, kind: str, seconds: int | None) -> None:
        """Call it inside a transaction."""
        self._db.run("DELETE FROM retention WHERE kind = ?", kind)
        if seconds is not None:
            self._db.run("INSERT INTO retention VALUES (?, ?)", kind, seconds)

    def expire_versions(self, before: int, limit: int) -> int:
        """Raises the floor over changes, and drops the versions that those replaced."""
        with self._db.transaction():
            floor = self._log.floor
            cursors = [cursor for _, cursor in self._db.rows(_CURSORS)]
            through = self._end_of_old(floor, min([floor + limit, *cursors]), before)
            if through == floor:
                return 0
            self._db.run_many(
                "DELETE FROM versions WHERE id = ? AND sequence < ?",
                ((row.id, row.sequence) for row in self._log.rows(floor, through)),
            )
            for table in ("moves", "redactions"):
                self._db.run(f"DELETE FROM {table} WHERE sequence <= ?", through)
            self._db.set_fact("floor", through)
            return through - floor

    def holding_back(self, before: int) -> list[str]:
        """The webhooks and topics that have yet to be sent a change from before this time."""
        return sorted(name for name, at in self._db.rows(_CURSORS) if self.is_behind(at, before))

    def is_behind(self, cursor: int, before: int) -> bool:
        return self._end_of_old(cursor, cursor + 1, before) > cursor

    def expire_deliveries(self, before: int, limit: int) -> int:
        """Only a webhook that fails gives anything up. One that merely waits loses nothing."""
        left = limit
        with self._db.transaction():
            for name, at in self._db.rows(
                "SELECT name, delivered FROM webhooks WHERE failures > 0"
            ):
                if (through := self._end_of_old(at, at + left, before)) > at:
                    self._db.run(
                        """UPDATE webhooks SET delivered = ?, given_up_through = ?,
                        given_up = given_up + ? WHERE name = ?""",
                        *(through, through, through - at, name),
                    )
                    left -= through - at
        return limit - left

    def _end_of_old(self, after: int, through: int, before: int) -> int:
        """How far the log goes on, within these bounds, with acknowledged changes that old."""
        through = max(after, min(through, self._high_water_mark.sequence))
        sql = """SELECT sequence - 1 FROM log WHERE sequence > ? AND sequence <= ? AND time >= ?
            ORDER BY sequence LIMIT 1"""
        found = self._db.rows(sql, after, through, before)
        return int(found[0][0]) if found else through
