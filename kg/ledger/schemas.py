"""The registry's schemas, subjects and settings. Writes belong inside a transaction."""

import threading
from dataclasses import astuple

import msgspec
import orjson

from kg.ledger.database import Database
from kg.model.structure import Document
from kg.model.subjects import Content, Setting, StoredSchema, SubjectVersion

_SCHEMAS = "SELECT id, guid, digest, body FROM schemas WHERE body IS NOT NULL"
_VERSIONS = "SELECT subject, version, schema_id, deleted, time, author FROM subject_versions"
_NEXT_EDITION = "(SELECT coalesce(max(edition), 0) + 1 FROM schemas)"
_decode = msgspec.json.Decoder(Content).decode


class StoredSchemas:
    def __init__(self, database: Database) -> None:
        self._db = database
        self._memory: dict[int | str, StoredSchema] = {}
        self._edition = 0
        self._following = threading.Lock()

    def remembered(self, key: int | str) -> StoredSchema | None:
        """Finds a schema by id or guid in memory. One that is being committed may be missing."""
        return self._memory.get(key)

    def remember(self) -> None:
        """Keeps all schemas in memory from now on."""
        self._db.watch("schemas", self._follow)
        self._follow()

    def _follow(self) -> None:
        sql = "SELECT id, guid, digest, body, edition FROM schemas WHERE edition > ?"
        with self._following:
            for schema_id, guid, digest, body, edition in self._db.rows(
                f"{sql} ORDER BY edition", self._edition
            ):
                if body:
                    schema = StoredSchema(schema_id, guid, digest, _decode(body))
                    self._memory[schema_id] = self._memory[guid] = schema
                elif self._memory.pop(schema_id, None):
                    self._memory.pop(guid, None)
                self._edition = edition

    def _schemas(self, clause: str, *parameters: object) -> list[StoredSchema]:
        rows = self._db.rows(f"{_SCHEMAS} {clause} ORDER BY id", *parameters)
        return [StoredSchema(i, guid, digest, _decode(body)) for i, guid, digest, body in rows]

    def by_id(self, schema_id: int) -> StoredSchema | None:
        return next(iter(self._schemas("AND id = ?", schema_id)), None)

    def by_guid(self, guid: str) -> StoredSchema | None:
        return next(iter(self._schemas("AND guid = ?", guid)), None)

    def alike(self, digest: str) -> list[StoredSchema]:
        """The schemas with this digest. An import can give one schema several ids."""
        return self._schemas("AND digest = ?", digest)

    def digest_of(self, schema_id: int) -> str | None:
        """Works for an erased schema too."""
        rows = self._db.rows("SELECT digest FROM schemas WHERE id = ?", schema_id)
        return rows[0][0] if rows else None

    def guid_of(self, schema_id: int) -> str | None:
        """Works for an erased schema too."""
        rows = self._db.rows("SELECT guid FROM schemas WHERE id = ?", schema_id)
        return rows[0][0] if rows else None

    @property
    def highest_id(self) -> int:
        return int(self._db.rows("SELECT coalesce(max(id), 0) FROM schemas")[0][0])

    def add(self, schema: StoredSchema) -> None:
        self._db.run(
            f"""INSERT INTO schemas VALUES (?, ?, ?, ?, {_NEXT_EDITION})
            ON CONFLICT (id) DO UPDATE SET body = excluded.body, edition = excluded.edition""",
            *(schema.id, schema.digest, schema.guid),
            msgspec.json.encode(schema.content),
        )
        self._db.announce("schemas")
        rows = {(each.subject, each.version, schema.id) for each in schema.content.references}
        self._db.run_many("INSERT INTO schema_references VALUES (?, ?, ?)", rows)

    def _versions(self, clause: str, *parameters: object) -> list[SubjectVersion]:
        rows = self._db.rows(f"{_VERSIONS} {clause} ORDER BY subject, version", *parameters)
        return [SubjectVersion(s, v, i, bool(gone), *rest) for s, v, i, gone, *rest in rows]

    def versions(self, subject: str) -> list[SubjectVersion]:
        """A subject's versions. Like every read here, it includes the soft-deleted ones."""
        return self._versions("WHERE subject = ?", subject)

    def versions_under(self, prefix: str) -> list[SubjectVersion]:
        return self._versions("WHERE substr(subject, 1, length(CAST(?1 AS TEXT))) = ?1", prefix)

    def uses(self, schema_id: int) -> list[SubjectVersion]:
        return self._versions("WHERE schema_id = ?", schema_id)

    def referrers(self, subject: str, version: int) -> list[SubjectVersion]:
        ids = "SELECT schema_id FROM schema_references WHERE subject = ? AND version = ?"
        return self._versions(f"WHERE schema_id IN ({ids})", subject, version)

    def content(self, subject: str, version: int) -> Content | None:
        ids = "SELECT schema_id FROM subject_versions WHERE subject = ? AND version = ?"
        return next((s.content for s in self._schemas(f"AND id = ({ids})", subject, version)), None)

    def add_version(self, version: SubjectVersion) -> None:
        self._db.run("INSERT INTO subject_versions VALUES (?, ?, ?, ?, ?, ?)", *astuple(version))

    def hide(self, version: SubjectVersion) -> None:
        sql = "UPDATE subject_versions SET deleted = TRUE WHERE subject = ? AND version = ?"
        self._db.run(sql, version.subject, version.version)

    def erase(self, version: SubjectVersion) -> None:
        """Deletes a version, and its schema unless another version uses it."""
        sql = "DELETE FROM subject_versions WHERE subject = ? AND version = ?"
        self._db.run(sql, version.subject, version.version)
        if self.uses(version.schema_id):
            return
        sql = f"UPDATE schemas SET body = NULL, edition = {_NEXT_EDITION} WHERE id = ?"
        self._db.run(sql, version.schema_id)
        self._db.announce("schemas")
        self._db.run("DELETE FROM schema_references WHERE schema_id = ?", version.schema_id)

    def setting(self, kind: Setting, subject: str) -> Document | None:
        sql = "SELECT body FROM subject_settings WHERE subject = ? AND kind = ?"
        return next((orjson.loads(body) for (body,) in self._db.rows(sql, subject, kind)), None)

    def set(self, kind: Setting, subject: str, body: Document | None) -> None:
        self._db.run("DELETE FROM subject_settings WHERE subject = ? AND kind = ?", subject, kind)
        if body is not None:
            row = (subject, kind, orjson.dumps(body))
            self._db.run("INSERT INTO subject_settings VALUES (?, ?, ?)", *row)
