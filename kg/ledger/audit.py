"""Who did what. Writes belong in the transaction of the thing done."""

from collections.abc import Collection

from kg.ledger.database import Database
from kg.model.actors import Actor
from kg.model.audit import AuditEntry, AuditFilter
from kg.model.clock import now
from kg.model.entities import Entity
from kg.model.proposals import SUBJECT
from kg.model.subjects import KEY, VALUE

_NUMBER = "audit.number - coalesce(audit.last - log.sequence, 0)"
_ACTION = "coalesce('entity.' || log.kind, audit.action)"


class Audit:
    """One row stands for all the changes of a commit, and takes a number for each of them."""

    def __init__(self, database: Database) -> None:
        self._db = database

    def note(self, actor: Actor, action: str, subject: str | None, detail: str = "") -> None:
        self._add(1, now(), actor.name, actor.protocol, action, subject, detail, None, None)

    def note_attempt(self, entry: AuditEntry) -> None:
        """One that was made earlier, and maybe by no one who is known."""
        known = (entry.time, entry.actor, entry.protocol, entry.action, entry.subject, entry.detail)
        self._add(1, *known, None, None)

    def note_changes(self, actor: Actor, after: int, through: int, detail: str) -> None:
        if through > after:
            who = (actor.name, actor.protocol)
            self._add(through - after, now(), *who, None, None, detail, after + 1, through)

    def _add(self, count: int, *row: object) -> None:
        number = "(SELECT coalesce(max(number), 0) FROM audit) + ?"
        self._db.rows(f"INSERT INTO audit VALUES ({number}, {'?, ' * 7}?)", count, *row)

    def read(
        self, wanted: AuditFilter, entity: tuple[str, str] | None, before: int | None, limit: int
    ) -> list[AuditEntry]:
        """Newest first. `entity` is an id and a typed name. A change comes without its subject."""
        actions = wanted.actions()
        given: dict[str, object] = {
            "audit.time >= ?": wanted.since,
            "audit.time <= ?": wanted.until,
            "actor = ?": wanted.actor,
            "protocol = ?": wanted.protocol,
        }
        conditions: dict[str, list[object]] = {c: [v] for c, v in given.items() if v is not None}
        if actions:
            conditions[f"{_ACTION} IN ({', '.join('?' * len(actions))})"] = [*actions]
        if entity:
            conditions["(log.id = ? OR subject = ?)"] = [*entity]
        if before is not None:
            holding = "(SELECT min(number) FROM audit WHERE number >= ?)"
            conditions[f"audit.number <= coalesce({holding}, ?) AND {_NUMBER} < ?"] = [before] * 3
        rows = self._db.rows(
            f"""SELECT {_NUMBER}, audit.time, actor, protocol, {_ACTION}, subject, detail,
                log.id, log.sequence
            FROM audit LEFT JOIN log ON log.sequence BETWEEN audit.first AND audit.last
            WHERE {" AND ".join(conditions) or "TRUE"}
            ORDER BY audit.number DESC, log.sequence DESC LIMIT ?""",
            *(value for values in conditions.values() for value in values),
            limit,
        )
        return [AuditEntry(*row) for row in rows]

    def erase(self, entities: Collection[Entity]) -> None:
        """Their names, which those of a topic's subjects spell too."""
        topics = [each.document["name"] for each in entities if each.type.name == "topic"]
        named = [f"{SUBJECT}:{topic}{suffix}" for topic in topics for suffix in (KEY, VALUE)]
        named += [each.typed_name for each in entities if not each.is_edge]
        self._db.run_many("UPDATE audit SET subject = NULL WHERE subject = ?", zip(named))

    def expire(self, before: int, limit: int) -> int:
        """The newest row stays, so that no number is given twice."""
        oldest = "SELECT number FROM audit ORDER BY number LIMIT ?"
        sql = f"""DELETE FROM audit WHERE number IN ({oldest}) AND time < ?
            AND number < (SELECT max(number) FROM audit) RETURNING time"""
        with self._db.transaction():
            if times := [time for (time,) in self._db.rows(sql, limit, before)]:
                self._db.set_fact("audited since", max(self.earliest_time, max(times) + 1))
        return len(times)

    @property
    def earliest_time(self) -> int:
        """From which on no entry has expired."""
        return self._db.fact("audited since")
