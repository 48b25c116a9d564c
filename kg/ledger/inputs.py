"""Inputs that have been ingested whole, and would change nothing if they were ingested again."""

import threading
from collections import Counter
from collections.abc import Collection

from kg.ledger.database import Database

_KEPT = 100
"""For each source."""


class Inputs:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._writes: Counter[int] = Counter()

    @property
    def writes_of_others(self) -> int:
        """By other threads and nodes. It tells an ingestion whether it ran alone."""
        with self._db.write_lock:
            of_threads = self._writes.total() - self._writes[threading.get_ident()]
            return of_threads + self._db.commits_of_others

    def note_write(self, sources: Collection[str], *, changes_names: bool) -> None:
        self._writes[threading.get_ident()] += 1
        if changes_names:
            self._db.run("DELETE FROM inputs")
        self._db.run_many("DELETE FROM inputs WHERE source = ?", ((each,) for each in sources))

    def note(self, source: str, digest: bytes, sequence: int, records: int) -> None:
        """Call it inside a transaction."""
        sql = """INSERT INTO inputs VALUES (?, ?, ?, ?) ON CONFLICT (source, digest)
            DO UPDATE SET sequence = excluded.sequence, records = excluded.records"""
        self._db.run(sql, source, digest, sequence, records)
        newest = "SELECT digest FROM inputs WHERE source = ?1 ORDER BY sequence DESC LIMIT ?2"
        self._db.run(
            f"DELETE FROM inputs WHERE source = ?1 AND digest NOT IN ({newest})", source, _KEPT
        )

    def records_of(self, source: str, digest: bytes) -> int | None:
        """How many entities and edges an input listed, if nothing has happened that bears on it.

        That is a statement of its source; a change to an entity that the source states; and any
        deletion, restoration, rename or namesake, since these change what a name means.
        """
        found = self._db.rows(
            """SELECT records FROM inputs WHERE source = ?1 AND digest = ?2
            AND NOT EXISTS (
                SELECT 1 FROM log WHERE sequence > inputs.sequence AND (
                    kind NOT IN ('created', 'updated')
                    OR EXISTS (SELECT 1 FROM statements WHERE id = log.id AND source = ?1)
                    OR EXISTS (
                        SELECT 1 FROM entities AS one JOIN entities AS other USING (full_name)
                        WHERE one.id = log.id AND other.id != log.id
                    )
                )
            )""",
            *(source, digest),
        )
        return int(found[0][0]) if found else None
