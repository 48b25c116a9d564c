"""Each source's statements and last run, and the inputs that it may skip."""

import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from typing import Any

import msgspec
import orjson

from kg.findings import Finding
from kg.ledger.database import Database, as_list
from kg.model.model import Model
from kg.model.statements import NOTES, PARTIAL, PEOPLE, PLACEHOLDER, SYSTEM, WEB, nameless
from kg.model.types import LINEAGE
from kg.results import JsonStruct

KEPT_ERRORS = 20
_OPEN_RUN = "open run of "
_SIZE_BEFORE = "size before the open run of "


class SourceStatus(JsonStruct, frozen=True, omit_defaults=True):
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
    """Where its next poll resumes."""
    held: str | None = None
    """If the retirement guard stopped its last run, the command that accepts that."""


class StoredSources:
    def __init__(self, database: Database, model: Callable[[], Model]) -> None:
        self._db, self._model = database, model

    def last_run(self, source: str) -> int | None:
        found = self._db.column("SELECT last_run FROM sources WHERE name = ?", source)
        return found[0] if found else None

    def last_runs(self) -> dict[str, int]:
        return dict(self._db.rows("SELECT name, last_run FROM sources"))

    def all(self) -> list[SourceStatus]:
        rows = self._db.rows(
            f"""SELECT name, (
                    SELECT count(DISTINCT id) FROM statements
                    WHERE source = name AND retired = FALSE
                    AND part NOT IN (SELECT value FROM {self._db.dialect.wanted})
                ), last_run, last_success, refused, errors, watermark, held
            FROM sources WHERE name NOT IN (?, ?, ?) ORDER BY name""",
            *(as_list(sorted(NOTES)), PEOPLE, SYSTEM, WEB),
        )
        return [
            SourceStatus(name, entities, run, success, refused, orjson.loads(errors), *rest)
            for name, entities, run, success, refused, errors, *rest in rows
        ]

    def stated_by(
        self, source: str, parts: Collection[str] | None = None
    ) -> Iterator[tuple[str, str]]:
        """The id and part of a source's statements that are not retired, in `parts` if given."""
        sql = "SELECT id, part FROM statements WHERE source = ? AND retired = FALSE"
        if parts is None:
            return self._db.stream(sql, source)
        sql += " AND part IN (?, ?)"
        return (row for part in parts for row in self._db.rows(sql, source, part, nameless(part)))

    def listing(self) -> Iterator[tuple[str, str]]:
        """The id of each live entity and edge, with each source that says that it exists.

        These are the statements for which `Statement.lists` holds, except placeholders.
        """
        sql = """SELECT DISTINCT id, source FROM statements JOIN entities USING (id)
            WHERE NOT (deleted OR retired) AND source <> ?
            AND part <> ? AND substr(part, 1, 1) <> ? ORDER BY id, source"""
        return self._db.stream(sql, PEOPLE, PLACEHOLDER, PARTIAL)

    def mentioned_by(self, source: str) -> list[str]:
        """The ids of all entities with a statement from the source, retired or not."""
        sql = "SELECT DISTINCT id FROM statements WHERE source = ? ORDER BY id"
        return [entity_id for (entity_id,) in self._db.stream(sql, source)]

    def count_statements(self, source: str) -> int:
        """How many of a source's statements are not retired."""
        sql = "SELECT count(*) FROM statements WHERE source = ? AND retired = FALSE"
        return int(self._db.column(sql, source)[0])

    def identified(self, source: str) -> set[tuple[str, str, str, str | None]]:
        """The id, type, full name and stable id of each entity that a source lists."""
        sql = """SELECT id, type, full_name, stable_ids FROM statements JOIN entities USING (id)
            WHERE source = ? AND retired = FALSE AND full_name IS NOT NULL"""
        return {
            (entity_id, kind, name, orjson.loads(stable_ids).get("") if stable_ids else None)
            for entity_id, kind, name, stable_ids in self._db.stream(sql, source)
        }

    def listed_by(self, source: str, without_parts: Collection[str]) -> Iterator[tuple[str, str]]:
        """The id and type of each entity and edge that a source lists."""
        sql = f"""SELECT DISTINCT id, type FROM statements JOIN entities USING (id)
            WHERE source = ? AND retired = FALSE
            AND part NOT IN (SELECT value FROM {self._db.dialect.wanted})"""
        return self._db.stream(sql, source, as_list(without_parts))

    def count_stated(self, source: str, without_parts: Collection[str]) -> tuple[int, int]:
        """How many entities and edges a source lists, not counting attached entities."""
        sql = f"""SELECT type, count(DISTINCT id) FROM statements JOIN entities USING (id)
            WHERE source = ? AND retired = FALSE
            AND part NOT IN (SELECT value FROM {self._db.dialect.wanted}) GROUP BY type"""
        counts = dict(self._db.rows(sql, source, as_list(without_parts)))
        edges = counts.pop(LINEAGE, 0)
        types = self._model().types
        return sum(n for kind, n in counts.items() if not types[kind].is_attached), edges

    def note_start(self, name: str, time: int) -> None:
        """Lists a source from its first write, so that an interrupted load can be undone."""
        sql = """INSERT INTO sources VALUES (?, ?, NULL, 0, ?, NULL, NULL)
            ON CONFLICT (name) DO NOTHING"""
        self._db.run(sql, name, time, b"[]")

    def note_run(
        self, name: str, time: int, refused: list[Finding], held: str | None = None
    ) -> None:
        errors = msgspec.json.encode(refused[:KEPT_ERRORS])
        self._db.run(
            """INSERT INTO sources VALUES (?, ?, ?, ?, ?, NULL, ?)
            ON CONFLICT (name) DO UPDATE SET held = excluded.held,
                last_run = excluded.last_run, refused = excluded.refused, errors = excluded.errors,
                last_success = coalesce(excluded.last_success, sources.last_success)""",
            *(name, time, None if refused else time, len(refused), errors, held),
        )

    def note_watermark(self, name: str, watermark: str) -> None:
        self._db.run("UPDATE sources SET watermark = ? WHERE name = ?", watermark, name)

    def open_run(self, name: str) -> int:
        """The number of the source's snapshot that is being stored in batches, or 0."""
        return self._db.fact(_OPEN_RUN + name)

    def note_open_run(self, name: str, number: int) -> None:
        self._db.set_fact(_OPEN_RUN + name, number)

    def size_before_run(self, name: str) -> list[int] | None:
        """What `count_stated` gave before the first of the source's runs that did not finish."""
        found = self._db.column("SELECT value FROM facts WHERE name = ?", _SIZE_BEFORE + name)
        return orjson.loads(found[0]) if found else None

    def note_size_before_run(self, name: str, assets: int, edges: int) -> None:
        sql = "INSERT INTO facts VALUES (?, ?) ON CONFLICT (name) DO NOTHING"
        self._db.run(sql, _SIZE_BEFORE + name, orjson.dumps([assets, edges]).decode())

    def close_run(self, name: str) -> None:
        sql = "DELETE FROM facts WHERE name IN (?, ?)"
        self._db.run(sql, _OPEN_RUN + name, _SIZE_BEFORE + name)

    def forget(self, name: str) -> None:
        self.close_run(name)
        self._db.run("DELETE FROM sources WHERE name = ?", name)
        self._db.run("DELETE FROM inputs WHERE source = ?", name)


_KEPT = 100
"""The most inputs that are remembered for each source."""


class Inputs:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._writes: Counter[int] = Counter()

    @property
    def writes_of_others(self) -> int:
        """Counts other threads' and nodes' writes, so an ingestion knows if it ran alone."""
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
        """How many entities and edges an input listed, or `None` if it has to be read again.

        It has to be after a statement of its source; a change to an entity that the source states;
        or any deletion, restoration, rename or namesake, since these change what a name means.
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
