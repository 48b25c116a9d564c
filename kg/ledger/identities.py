"""Other tools' names and locations, source states (the table `dossiers`), and merged ids."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

import orjson

from kg.ledger.database import Database, as_list
from kg.ledger.rows import COLUMNS, ToEntity
from kg.model import names, renames
from kg.model.entities import Entity, encode
from kg.model.foreign.names import CRAWL, PERSON, REGISTRY, Binding, CrawledNames, KnownName
from kg.model.records import SourceState
from kg.model.statements import PARTIAL, PEOPLE, RENAMED_COLUMNS, Statement
from kg.model.structure import Document
from kg.model.subjects import STATE_PREFIX
from kg.model.times import now

_NAMES = "SELECT text, tool, location, path, id FROM foreign_names"


@dataclass(frozen=True, slots=True)
class IdentityChanges:
    names: dict[KnownName, bool] = field(default_factory=dict)
    """`True` adds one, and `False` removes it."""
    bindings: dict[Binding, str] = field(default_factory=dict)
    """The id of each binding's service."""
    merges: dict[str, str] = field(default_factory=dict)


class StoredIdentities:
    def __init__(self, database: Database, to_entity: ToEntity) -> None:
        self._db = database
        self._to_entity = to_entity

    def known(self, text: str) -> list[KnownName]:
        return self._known("text", text)

    def names_of(self, entity_id: str) -> list[KnownName]:
        return self._known("id", entity_id)

    def names_at(self, location: str) -> list[KnownName]:
        return self._known("location", location)

    def _known(self, column: str, value: str) -> list[KnownName]:
        sql = f"{_NAMES} WHERE {column} = ? ORDER BY text, tool, location"
        return [KnownName(*row) for row in self._db.rows(sql, value)]

    def sources_of(self, entity_id: str) -> set[str]:
        """The sources that have a statement about an entity, including `people`."""
        sql = "SELECT source FROM statements WHERE id = ? AND retired = FALSE"
        return set(self._db.column(sql, entity_id))

    def column_renames(self, entity_id: str) -> list[renames.ColumnRename]:
        sql = "SELECT source, part, body FROM statements WHERE id = ? AND part = ?"
        rows = self._db.rows(sql, entity_id, RENAMED_COLUMNS)
        return renames.of(Statement(s, part, orjson.loads(body)) for s, part, body in rows)

    def defining_sources(self, entity_id: str) -> set[str]:
        """The sources that define an entity, and so keep it from being retired."""
        sql = """SELECT source, part FROM statements
            WHERE id = ? AND retired = FALSE AND annotates = FALSE"""
        rows = self._db.rows(sql, entity_id)
        return {source for source, part in rows if not part.startswith(PARTIAL)} - {PEOPLE}

    def crawled(self, source: str) -> CrawledNames:
        rows = self._db.rows(
            """SELECT text, location, path, names FROM statements JOIN foreign_names USING (id)
            WHERE source = ? AND retired = FALSE AND tool IN (?, ?)""",
            *(source, CRAWL, REGISTRY),
        )
        own = [(place, path) for text, place, path, used in rows if text in orjson.loads(used)]
        paths = (path.partition(":") for _, path in own)
        topics = {names.split(name)[0] for kind, _, name in paths if kind == "topic"}
        rows = self._db.rows("SELECT key, body FROM dossiers WHERE source = ?", source)
        kept = [orjson.loads(body) for key, body in rows if key.startswith(STATE_PREFIX)]
        return CrawledNames(
            sorted({place for place, _ in own} | {each["location"] for each in kept}),
            sorted(topics),
            sorted(each["subject"]["name"] for each in kept if each["subject"]["versions"]),
        )

    def bindings(self) -> list[Binding]:
        rows = self._db.rows(
            """SELECT location, tool, platform, service_type, full_name, provisional, made_up
            FROM bindings JOIN entities ON id = service_id ORDER BY full_name, location, tool"""
        )
        return [replace(Binding(*row), provisional=bool(row[5])) for row in rows]

    def services(self, type_name: str) -> list[Entity]:
        """The live services of a type."""
        sql = f"SELECT {COLUMNS} FROM entities WHERE type = ? AND full_name IS NOT NULL"
        return [*map(self._to_entity, self._db.rows(f"{sql} AND NOT deleted", type_name))]

    def survivor(self, entity_id: str) -> str:
        """The id of the entity that this one was merged into, or else the id itself."""
        rows = self._db.rows("SELECT survivor_id FROM merges WHERE id = ?", entity_id)
        return rows[0][0] if rows else entity_id

    def merged_into(self, entity_id: str) -> list[str]:
        return self._db.column("SELECT id FROM merges WHERE survivor_id = ?", entity_id)

    def source_states(self, key: str) -> dict[str, Document]:
        """Each source's state under a key. The one that changed last comes last."""
        rows = self._db.rows("SELECT source, body FROM dossiers WHERE key = ? ORDER BY time", key)
        return {source: orjson.loads(body) for source, body in rows}

    def keep(self, states: Iterable[SourceState]) -> None:
        for each in states:
            self._db.run("DELETE FROM dossiers WHERE key = ? AND source = ?", each.key, each.source)
            if each.body is not None:
                row = (each.key, each.source, now(), each.oldest_run, each.oldest_sample)
                sql = "INSERT INTO dossiers VALUES (?, ?, ?, ?, ?, ?, ?)"
                self._db.run(sql, *row, encode(each.body), each.last_seen)

    def aged(
        self, by: Literal["oldest_run", "oldest_sample", "last_seen"], before: int, limit: int
    ) -> list[SourceState]:
        sql = f"SELECT source, key, body FROM dossiers WHERE {by} < ? ORDER BY {by} LIMIT ?"
        rows = self._db.rows(sql, before, limit)
        return [SourceState(source, key, orjson.loads(body)) for source, key, body in rows]

    def logged_edges(
        self, edge_ids: Iterable[str] | None = None
    ) -> dict[str, list[tuple[int, Document]]]:
        """The edges that only query logs speak of: each statement, after when it was last seen."""
        if edge_ids is None:
            edge_ids = self._db.column(
                """SELECT DISTINCT id FROM dossiers
                JOIN statements ON dossiers.key = part AND dossiers.source = statements.source
                WHERE last_seen IS NOT NULL"""
            )
        sql = f"""SELECT id, last_seen, CASE WHEN last_seen IS NOT NULL THEN statements.body END
            FROM statements
            LEFT JOIN dossiers ON dossiers.key = part AND dossiers.source = statements.source
            WHERE id IN (SELECT value FROM {self._db.dialect.wanted})"""
        rows = self._db.rows(sql, as_list(sorted(edge_ids)))
        of_others = {edge_id for edge_id, time, _ in rows if time is None}
        found: dict[str, list[tuple[int, Document]]] = {}
        for edge_id, time, body in (row for row in rows if row[0] not in of_others):
            found.setdefault(edge_id, []).append((time, orjson.loads(body)))
        return found

    def rewrite(self, states: Iterable[SourceState]) -> None:
        """As `keep`, but leaves each state's time as it was, since its source sent nothing."""
        for each in states:
            if each.body is None:
                self.keep([each])
            else:
                self._db.run(
                    """UPDATE dossiers SET oldest_run = ?, oldest_sample = ?, body = ?
                    WHERE key = ? AND source = ?""",
                    *(each.oldest_run, each.oldest_sample, encode(each.body)),
                    *(each.key, each.source),
                )

    def forget(self, source: str, but: Collection[str] = ()) -> None:
        """Deletes a source's states, except those whose keys are in `but`."""
        keys = self._db.column("SELECT key FROM dossiers WHERE source = ?", source)
        gone = set(keys).difference(but)
        sql = "DELETE FROM dossiers WHERE key = ? AND source = ?"
        self._db.run_many(sql, ((key, source) for key in gone))

    def unbind(self, service_ids: Iterable[str]) -> None:
        """Forgets the bindings that tools made to these services."""
        sql = "DELETE FROM bindings WHERE service_id = ? AND tool <> ?"
        self._db.run_many(sql, ((each, PERSON) for each in service_ids))

    def append(self, changes: IdentityChanges) -> None:
        run = self._db.run_many
        for known, kept in sorted(changes.names.items(), key=lambda each: each[1]):
            if kept:
                sql = """INSERT INTO foreign_names VALUES (?, ?, ?, ?, ?)
                    ON CONFLICT (text, tool, location)
                    DO UPDATE SET path = excluded.path, id = excluded.id"""
                self._db.run(sql, *known)
            else:
                clause = "text = ? AND tool = ? AND location = ? AND path = ? AND id = ?"
                self._db.run(f"DELETE FROM foreign_names WHERE {clause}", *known)
        for b, service_id in changes.bindings.items():
            row = (b.location, b.tool, b.service_type, b.platform, service_id, b.provisional)
            sql = "DELETE FROM bindings WHERE location = ? AND tool = ? AND service_type = ?"
            self._db.run(sql, *row[:3])
            self._db.run("INSERT INTO bindings VALUES (?, ?, ?, ?, ?, ?, ?)", *row, b.made_up)
        if merges := changes.merges.items():
            run("UPDATE merges SET survivor_id = ?2 WHERE survivor_id = ?1", merges)
            run("UPDATE bindings SET service_id = ?2 WHERE service_id = ?1", merges)
            run("INSERT INTO merges VALUES (?1, ?2, ?2, (SELECT max(sequence) FROM log))", merges)
