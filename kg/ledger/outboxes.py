"""How far the events have been published to each Kafka topic."""

from dataclasses import dataclass

from kg.ledger.audit import Audit
from kg.ledger.database import Database
from kg.ledger.leases import Lease
from kg.model.actors import Actor
from kg.model.times import now

ABANDONED_DAYS = 7
"""After so long with no server that publishes to it, a topic holds no versions back."""
_ATTENDED_EVERY = 3_600_000


@dataclass(frozen=True, slots=True)
class Outbox:
    topic: str
    delivered: int
    """The sequence up to which the broker has acknowledged events, or they were given up."""
    failures: int
    """In a row."""
    attended: int
    """When a server was last known to publish to it, to within an hour."""

    @property
    def name(self) -> str:
        return f"kafka:{self.topic}"

    @property
    def is_abandoned(self) -> bool:
        return now() - self.attended > ABANDONED_DAYS * 86_400_000


class Outboxes:
    def __init__(self, database: Database, audit: Audit) -> None:
        self._db, self._audit = database, audit

    def all(self) -> list[Outbox]:
        return [Outbox(*row) for row in self._db.rows("SELECT * FROM outboxes ORDER BY topic")]

    def find(self, topic: str) -> Outbox | None:
        return next((each for each in self.all() if each.topic == topic), None)

    def attend(self, topic: str) -> Outbox:
        """A new one starts at the earliest event that is kept. It seldom has to write."""
        if (found := self.find(topic)) and now() - found.attended < _ATTENDED_EVERY:
            return found
        with self._db.transaction():
            sql = """INSERT INTO outboxes VALUES (?, ?, 0, ?)
                ON CONFLICT (topic) DO UPDATE SET attended = excluded.attended RETURNING *"""
            return Outbox(*self._db.rows(sql, topic, self._db.fact("floor"), now())[0])

    def note(self, lease: Lease, topic: str, delivered: int, failures: int) -> None:
        """The cursor never goes back."""
        with lease.fence(), self._db.transaction():
            self._db.run(
                """UPDATE outboxes SET delivered = ?, failures = ?
                WHERE topic = ? AND delivered <= ?""",
                *(delivered, failures, topic, delivered),
            )

    def forget(self, actor: Actor, outbox: Outbox) -> bool:
        """False if a server has come back to it."""
        with self._db.transaction():
            if self.find(outbox.topic) != outbox:
                return False
            self._db.run("DELETE FROM outboxes WHERE topic = ?", outbox.topic)
            detail = f"published through {outbox.delivered}"
            self._audit.note(actor, "kafka.abandoned", outbox.name, detail)
        return True
