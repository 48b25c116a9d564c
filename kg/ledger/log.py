"""The log, read back as the changes that it stands for."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from kg.errors import ExpiredError
from kg.ledger.database import Database, as_list
from kg.ledger.rows import COLUMNS, ToEntity
from kg.model.entities import ChangeKind, Entity
from kg.model.timeline import VersionStamp
from kg.model.types import LINEAGE


@dataclass(frozen=True, slots=True)
class LogRow:
    sequence: int
    time: int
    id: str
    kind: ChangeKind


class Log:
    def __init__(self, database: Database, to_entity: ToEntity) -> None:
        self._db = database
        self._to_entity = to_entity

    @property
    def floor(self) -> int:
        """The earliest sequence whose state can still be read. Older history has expired."""
        return self._db.fact("floor")

    @property
    def earliest_time(self) -> int | None:
        """The first whole second after the floor, if anything has expired."""
        found = self._db.rows("SELECT time FROM log WHERE sequence = ?", self.floor)
        return (int(found[0][0]) // 1000 + 1) * 1000 if found else None

    def require_kept(self, sequence: int) -> None:
        """Raises if the state at this sequence has expired. Call it in the reading snapshot."""
        if sequence < (floor := self.floor):
            time = datetime.fromtimestamp((self.earliest_time or 0) / 1000, UTC)
            raise ExpiredError(
                "That part of the history has expired. The earliest time that can be asked for is "
                f"{time:%Y-%m-%dT%H:%M:%SZ}, and the earliest event cursor is {floor}."
            )

    def redacted_after(self, sequence: int) -> set[str]:
        """The ids whose old versions an erasure has rewritten since."""
        sql = "SELECT id FROM redactions WHERE sequence > ?"
        return set(self._db.column(sql, sequence))

    def oldest_kind(self, entity_id: str) -> ChangeKind:
        """The kind of change that made the oldest version that an entity still has."""
        sql = """SELECT kind FROM log WHERE sequence = coalesce(
            (SELECT min(sequence) FROM versions WHERE id = ?),
            (SELECT sequence FROM entities WHERE id = ?))"""
        return ChangeKind(self._db.rows(sql, entity_id, entity_id)[0][0])

    def rows(self, after: int, through: int) -> list[LogRow]:
        sql = "SELECT * FROM log WHERE sequence > ? AND sequence <= ? ORDER BY sequence"
        return [
            LogRow(sequence, time, entity_id, ChangeKind(kind))
            for sequence, time, entity_id, kind in self._db.rows(sql, after, through)
        ]

    def changed_ids(self, after: int, through: int) -> list[str]:
        """The ids of the entities that changed in this range of the log, without edges."""
        sql = """SELECT DISTINCT id FROM log LEFT JOIN entities USING (id)
            WHERE log.sequence > ? AND log.sequence <= ? AND coalesce(type, '') <> ?"""
        return self._db.column(sql, after, through, LINEAGE)

    def later_or_tagged_versions(self, after: int, through: int) -> list[LogRow]:
        """The rows in this range that change an entity, or create one with tags. No edge's."""
        sql = f"""SELECT log.sequence, time, log.id, kind FROM log JOIN entities USING (id)
            WHERE log.sequence > ? AND log.sequence <= ? AND type <> ?
            AND (kind <> 'created' OR {self._db.dialect.document_has}) ORDER BY log.sequence"""
        rows = self._db.rows(sql, after, through, LINEAGE, b'"tagFQN"')
        return [LogRow(sequence, time, at, ChangeKind(kind)) for sequence, time, at, kind in rows]

    def has_changed(self, types: Collection[str], after: int, through: int) -> bool:
        """Whether an entity of one of these types changed in this range of the log."""
        sql = f"""SELECT 1 FROM log {self._db.dialect.ordered_join} entities USING (id)
            WHERE log.sequence > ? AND log.sequence <= ?
            AND type || '' IN (SELECT value FROM {self._db.dialect.wanted}) LIMIT 1"""
        return after < through and bool(self._db.rows(sql, after, through, as_list(types)))

    def arrivals(self, since: int) -> dict[str, int]:
        """When each entity was last created or restored, if that was at this time or later."""
        sql = """SELECT id, time FROM log WHERE sequence > ? AND kind IN ('created', 'restored')
            ORDER BY sequence"""
        return dict(self._db.stream(sql, self.last_before(since)))

    def ids_after(self, sequence: int) -> list[str]:
        """The ids of the entities and edges that have changed since."""
        return self._db.column("SELECT DISTINCT id FROM log WHERE sequence > ?", sequence)

    def moved_after(self, sequence: int) -> list[str]:
        """The ids of the entities whose full names have changed since, or since the floor."""
        return self._db.column("SELECT DISTINCT id FROM moves WHERE sequence > ?", sequence)

    def former_names(self, full_names: Sequence[str]) -> list[tuple[str, str]]:
        """Each of these names that an entity has given up, with that entity's id."""
        sql = f"""SELECT DISTINCT former_name, id FROM moves
            WHERE former_name IN (SELECT value FROM {self._db.dialect.wanted})"""
        return self._db.rows(sql, as_list(full_names))

    def end_of(self, after: int, through: int, size: int) -> int:
        """The sequence at which the changed entities' current documents reach `size` bytes."""
        sql = """SELECT log.sequence, length(document) FROM log LEFT JOIN entities USING (id)
            WHERE log.sequence > ? AND log.sequence <= ? ORDER BY log.sequence"""
        for sequence, length in self._db.rows(sql, after, through):
            if (size := size - (length or 0)) <= 0:
                return int(sequence)
        return through

    def mark(self, sequence: int) -> str:
        """Identifies a log row. A copy of the ledger that has diverged gives another mark."""
        found = self._db.rows("SELECT time, id FROM log WHERE sequence = ?", sequence)
        return f"{'/'.join(map(str, found[0])) if found else None}/{sequence}"

    def sequence_of(self, mark: str) -> int | None:
        """The sequence of a mark, if it is one of this log's."""
        digits = mark.rpartition("/")[2]
        return int(digits) if digits.isdecimal() and self.mark(int(digits)) == mark else None

    def last_before(self, time: int) -> int:
        """The sequence after which the changes of this time and later begin."""
        sql = "SELECT sequence FROM log WHERE time < ? ORDER BY sequence DESC LIMIT 1"
        return int(found[0][0]) if (found := self._db.rows(sql, time)) else 0

    def erased_after(self, sequence: int) -> list[str]:
        sql = "SELECT id FROM log WHERE sequence > ? AND kind = ?"
        return self._db.column(sql, sequence, ChangeKind.ERASED.value)

    def version_at(self, entity_id: str, sequence: int) -> Entity | None:
        """The entity as it was then, unless it has been erased since."""
        for table in ("entities", "versions"):
            sql = f"SELECT {COLUMNS} FROM {table} WHERE id = ? AND sequence <= ?"
            if found := self._db.rows(f"{sql} ORDER BY sequence DESC LIMIT 1", entity_id, sequence):
                return self._to_entity(found[0])
        return None

    def revisions(self, entity_id: str) -> list[VersionStamp]:
        """Each version of an entity that is kept."""
        return self._revisions("SELECT CAST(? AS TEXT) AS id", "TRUE", entity_id)

    def edge_revisions(self, asset: Entity) -> list[VersionStamp]:
        """Each kept version of the edges that start or end at an asset, while they were live."""
        edges = "SELECT id FROM links WHERE target_id = ? AND to_field = FALSE"
        wanted = f"""full_name IS NULL AND {self._db.dialect.document_has}
            AND (NOT deleted OR kind = 'deleted')"""
        # Both `fromEntity` and `toEntity` end so. An edge also links to the pipeline that makes it.
        return self._revisions(edges, wanted, asset.id, f'Entity":"{asset.iri}"'.encode())

    def _revisions(self, ids: str, condition: str, *parameters: object) -> list[VersionStamp]:
        join = self._db.dialect.ordered_join
        sql = " UNION ALL ".join(
            f"""SELECT log.sequence, log.id, kind, updated_at, updated_by, full_name IS NULL
            FROM ({ids}) AS ids {join} {table} AS kept ON kept.id = ids.id
            {join} log ON log.sequence = kept.sequence WHERE {condition}"""
            for table in ("entities", "versions")
        )
        return [*map(VersionStamp._make, self._db.rows(sql, *parameters * 2))]

    def versions(self, row: LogRow | VersionStamp) -> list[Entity]:
        """The version that a row made and the one before it, unless they have been erased."""
        found = (self.version_at(row.id, sequence) for sequence in (row.sequence, row.sequence - 1))
        return list(filter(None, found))

    def former_holders(self, entity_id: str) -> list[str] | None:
        """The ids of an erased entity's containers. `None` for format 1, which kept none."""
        found = self._db.column("SELECT holders FROM erasures WHERE id = ?", entity_id)
        return None if None in found else [each for holders in found for each in holders.split()]

    def erasure(self, row: LogRow) -> tuple[str, str]:
        """The type of a row's erased entity, and who erased it."""
        sql = (
            "SELECT type, erased_by FROM erasures WHERE id = ? AND sequence >= ? ORDER BY sequence"
        )
        return self._db.rows(sql, row.id, row.sequence)[0]  # type: ignore[no-any-return]
