"""How each source's last ingestion went."""

from dataclasses import dataclass
from typing import Any

import orjson

from kg.findings import Finding
from kg.ledger.database import Database
from kg.model.statements import NOTES, PEOPLE, SYSTEM

KEPT_ERRORS = 20


@dataclass(frozen=True, slots=True)
class SourceStatus:
    """Times are milliseconds since 1970."""

    name: str
    entities: int
    """How many entities and edges it lists."""
    last_run: int
    last_success: int | None
    """The last run in which nothing was refused."""
    refused: int
    errors: list[dict[str, Any]]
    """The first of the last run's `refused` findings, as JSON."""
    watermark: str | None = None
    """Where its next poll goes on from."""
    held: str | None = None
    """If the retirement guard stopped its last run, the command that accepts that."""

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "entities": self.entities,
            "lastRun": self.last_run,
            "lastSuccess": self.last_success,
            "refused": self.refused,
            "errors": self.errors,
            **({"held": self.held} if self.held else {}),
        }


class Sources:
    def __init__(self, database: Database) -> None:
        self._db = database

    def all(self) -> list[SourceStatus]:
        rows = self._db.rows(
            """SELECT name, (
                    SELECT count(DISTINCT id) FROM statements WHERE source = name
                    AND retired = FALSE AND part NOT IN (SELECT value FROM json_each(?))
                ), last_run, last_success, refused, errors, watermark, held
            FROM sources WHERE name NOT IN (?, ?) ORDER BY name""",
            *(orjson.dumps(sorted(NOTES)).decode(), PEOPLE, SYSTEM),
        )
        return [
            SourceStatus(name, entities, run, success, refused, orjson.loads(errors), *rest)
            for name, entities, run, success, refused, errors, *rest in rows
        ]

    def note_start(self, name: str, time: int) -> None:
        """Lists a source from its first write, so that an interrupted load can be undone."""
        sql = """INSERT INTO sources VALUES (?, ?, NULL, 0, ?, NULL, NULL)
            ON CONFLICT (name) DO NOTHING"""
        self._db.run(sql, name, time, b"[]")

    def note_run(
        self, name: str, time: int, refused: list[Finding], held: str | None = None
    ) -> None:
        errors = orjson.dumps([finding.as_json() for finding in refused[:KEPT_ERRORS]])
        self._db.run(
            """INSERT INTO sources VALUES (?, ?, ?, ?, ?, NULL, ?)
            ON CONFLICT (name) DO UPDATE SET held = excluded.held,
                last_run = excluded.last_run, refused = excluded.refused, errors = excluded.errors,
                last_success = coalesce(excluded.last_success, sources.last_success)""",
            *(name, time, None if refused else time, len(refused), errors, held),
        )

    def note_watermark(self, name: str, watermark: str) -> None:
        self._db.run("UPDATE sources SET watermark = ? WHERE name = ?", watermark, name)

    def forget(self, name: str) -> None:
        self._db.run("DELETE FROM sources WHERE name = ?", name)
