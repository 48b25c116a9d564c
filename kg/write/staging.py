"""A write's input before anything is stored: checked for form, and sorted on disk."""

import sqlite3
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import Any

import orjson

from kg.findings import Finding, Origin
from kg.ledger.database import as_list
from kg.ledger.ledger import Ledger
from kg.ledger.sqlite import unavailable
from kg.model.entities import expiry_of
from kg.model.foreign.names import Naming
from kg.model.model import Model
from kg.model.quality import Result
from kg.model.records import (
    Correction,
    NewBinding,
    RawGraph,
    Reading,
    Record,
    Rejection,
    Renaming,
    SheetRow,
    Snapshot,
    SourceState,
)
from kg.model.runs import RunReport
from kg.model.statements import PLACEHOLDER
from kg.model.times import now
from kg.model.types import LINEAGE, EntityType
from kg.model.usage import Coverage, Use
from kg.progress import Progress, tracked
from kg.write import schema
from kg.write.schema import Submission

StatementKey = tuple[str, str, str]
"""An entity's id, a source and a part."""

_HELD_BYTES = 1 << 20
_ASKED_AT_ONCE = 1000


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        raise unavailable("a temporary file (set SQLITE_TMPDIR to move it)", error) from error


def _packed(submission: Submission) -> bytes:
    r = submission.record
    rest = (r.source, r.part, r.partial, r.placeholders, r.keeps_curated)
    place, namings = (r.origin.file, r.origin.line), r.names and [*map(tuple, r.names)]
    evidence = (r.defines, r.observed, r.stable_ids, r.former_names)
    packed = (r.body, place, rest, namings, r.result, evidence, submission.unknown_fields)
    return orjson.dumps(packed)


class NameIndex:
    """Which entities a write lists, and which statements it has made so far."""

    def __init__(self, submissions: Iterable[Submission] = ()) -> None:
        self._ids = {
            (each.type.rank, each.name): each.record.body.get("id") for each in submissions
        }

    def lists(self, entity_type: EntityType, full_name: str) -> bool:
        return (entity_type.rank, full_name) in self._ids

    def id_for(self, entity_type: EntityType, full_name: str) -> str | None:
        """The id that the entity's own record brings."""
        return self._ids.get((entity_type.rank, full_name))

    def note(self, stated: dict[StatementKey, Origin | None]) -> None:
        """Records the statements of a batch. A write of one batch has no need to."""

    def stated(self, key: StatementKey) -> list[Origin | None]:
        """Where an earlier batch read a statement, if one made it. It is `None` if implied."""
        return []

    def unstated(self, keys: Iterable[StatementKey]) -> Iterator[StatementKey]:
        """The keys of the statements that no earlier batch has made."""
        return iter(keys)


class RecordBuffer(NameIndex):
    """Records sorted on disk, so that neither a file's order nor its size matters."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self._model = model
        # SQLite keeps a nameless database in memory until it grows, and then in a private file.
        self._db = sqlite3.connect("")
        self._db.executescript(
            """PRAGMA journal_mode=OFF; PRAGMA cache_size=-32768;
            CREATE TABLE records (rank INTEGER, name TEXT, id TEXT, lister TEXT, record BLOB);
            CREATE TABLE stable_ids (source, rank, id, name);
            CREATE TABLE listed (id, source, PRIMARY KEY (id, source)) WITHOUT ROWID;
            CREATE TABLE earlier (id, source, part, PRIMARY KEY (id, source, part)) WITHOUT ROWID;
            CREATE TABLE stated (
                id, source, part, file, line, is_read, PRIMARY KEY (id, source, part)
            ) WITHOUT ROWID;"""
        )
        self._held: list[tuple[Any, ...]] = []
        self._held_ids: list[tuple[str, int, str, str]] = []
        self._held_bytes = 0
        self.entities = 0
        self.edges = 0

    def close(self) -> None:
        self._db.close()

    def add(self, submission: Submission) -> None:
        packed = _packed(submission)
        rank, entity_id = submission.type.rank, submission.record.body.get("id")
        record = submission.record
        lister = None if record.body.get(PLACEHOLDER) else record.source
        self._held.append((rank, submission.name, entity_id, lister, packed))
        self._held_bytes += len(packed)
        if (stable_id := record.stable_ids.get("", entity_id)) and not submission.is_edge:
            stable_id = stable_id.lower() if stable_id is entity_id else stable_id
            self._held_ids.append((record.source, rank, stable_id, submission.name))
        if submission.is_edge:
            self.edges += 1
        else:
            self.entities += 1
        if self._held_bytes > _HELD_BYTES:
            self._write()

    def extend(self, submissions: Iterable[Submission]) -> None:
        for each in submissions:
            self.add(each)

    def add_refused(self, entity_type: EntityType, full_name: str) -> None:
        """A record that fails its schema is never written, but it still lists its entity."""
        self._held.append((entity_type.rank, full_name, None, None, None))

    def _write(self) -> None:
        with _reporting():
            self._db.executemany("INSERT INTO records VALUES (?, ?, ?, ?, ?)", self._held)
            self._db.executemany("INSERT INTO stable_ids VALUES (?, ?, ?, ?)", self._held_ids)
        self._held, self._held_ids, self._held_bytes = [], [], 0

    @cached_property
    def _sorted(self) -> sqlite3.Connection:
        """Nothing may be added once this has been asked for."""
        self._write()
        with _reporting():
            self._db.execute("CREATE INDEX in_order ON records (rank, name)")
        return self._db

    def _rows(self, sql: str, *parameters: object) -> list[Any]:
        with _reporting():
            return self._sorted.execute(sql, parameters).fetchall()

    def lists(self, entity_type: EntityType, full_name: str) -> bool:
        sql = "SELECT 1 FROM records WHERE rank = ? AND name = ?"
        return bool(self._rows(sql, entity_type.rank, full_name))

    def id_for(self, entity_type: EntityType, full_name: str) -> str | None:
        sql = "SELECT max(id) FROM records WHERE rank = ? AND name = ?"
        return self._rows(sql, entity_type.rank, full_name)[0][0]  # type: ignore[no-any-return]

    def stable_ids(self, source: str) -> dict[tuple[EntityType, str], list[str]]:
        """The names that a source lists for each type and stable id. Containers come first."""
        sql = "SELECT DISTINCT rank, id, name FROM stable_ids WHERE source = ? ORDER BY rank, name"
        types, found = list(self._model.types.values()), defaultdict(list)
        for rank, stable_id, name in self._rows(sql, source):
            found[types[rank], stable_id].append(name)
        return found

    def note(self, stated: dict[StatementKey, Origin | None]) -> None:
        rows = ((*k, o.file, o.line, 1) if o else (*k, None, None, 0) for k, o in stated.items())
        with _reporting():
            self._db.executemany("INSERT OR REPLACE INTO stated VALUES (?, ?, ?, ?, ?, ?)", rows)

    def stated(self, key: StatementKey) -> list[Origin | None]:
        sql = "SELECT file, line, is_read FROM stated WHERE id = ? AND source = ? AND part = ?"
        return [Origin(*place) if is_read else None for *place, is_read in self._rows(sql, *key)]

    def unstated(self, keys: Iterable[StatementKey]) -> Iterator[StatementKey]:
        sql = "SELECT id, source, part FROM stated WHERE id IN (SELECT value FROM json_each(?))"
        keys = iter(keys)
        while some := [*islice(keys, _ASKED_AT_ONCE)]:
            made = set(self._rows(sql, orjson.dumps([key[0] for key in some]).decode()))
            yield from (key for key in some if key not in made)

    def forget_stated(self) -> None:
        with _reporting():
            self._db.execute("DELETE FROM stated")

    def note_listed(self, source: str, ids: Iterable[str]) -> None:
        """Records the stored entities that a source's records are about."""
        with _reporting():
            sql = "INSERT OR IGNORE INTO listed VALUES (?, ?)"
            self._db.executemany(sql, [(each, source) for each in ids])

    def not_listed(self, source: str, rows: Iterator[tuple[str, str]]) -> Iterator[tuple[str, str]]:
        """The rows whose first value, an id, has not been given to `note_listed`."""
        sql = "SELECT id FROM listed WHERE source = ? AND id IN (SELECT value FROM json_each(?))"
        while some := [*islice(rows, _ASKED_AT_ONCE)]:
            found = {i for (i,) in self._rows(sql, source, as_list(row[0] for row in some))}
            yield from (row for row in some if row[0] not in found)

    def note_earlier(self, keys: Iterable[StatementKey]) -> bool:
        """Records the statements that were stored before the write. Returns whether any were."""
        with _reporting():
            sql = "INSERT OR IGNORE INTO earlier VALUES (?, ?, ?)"
            return self._db.executemany(sql, keys).rowcount > 0

    def is_earlier(self, key: StatementKey) -> bool:
        sql = "SELECT 1 FROM earlier WHERE id = ? AND source = ? AND part = ?"
        return bool(self._rows(sql, *key))

    def names_of(self, source: str) -> Iterator[list[tuple[int, str]]]:
        """The rank and name of each of a source's records, a few at a time. No placeholder's."""
        with _reporting():
            rows = self._sorted.execute(
                "SELECT rank, name FROM records WHERE lister = ?", (source,)
            )
            while some := rows.fetchmany(_ASKED_AT_ONCE * 20):
                yield some

    def origins(self) -> dict[str, Origin]:
        """Where each entity and edge that the input lists was read."""
        rows = self._rows("SELECT id, file, line FROM stated WHERE is_read")
        return {entity_id: Origin(file, line) for entity_id, file, line in rows}

    def whole(self) -> list[Submission]:
        both = (self.batches(edges=e, size=sys.maxsize, weight=sys.maxsize) for e in (False, True))
        return [submission for batches in both for batch in batches for submission in batch]

    def batches(self, *, edges: bool, size: int, weight: int) -> Iterator[list[Submission]]:
        """Yields the records by type, then by name. A batch ends at `size` or at `weight` bytes.

        Records of one name stay in one batch.
        """
        types = list(self._model.types.values())
        sql = f"SELECT rank, name, record FROM records WHERE rank {'=' if edges else '<'} ?"
        batch: list[Submission] = []
        held = 0
        with _reporting():
            rows = self._sorted.execute(
                f"{sql} AND record IS NOT NULL ORDER BY rank, name, rowid",
                (self._model.types[LINEAGE].rank,),
            )
            for rank, name, packed in rows:
                if (len(batch) >= size or held >= weight) and name != batch[-1].name:
                    yield batch
                    batch, held = [], 0
                body, place, rest, namings, result, evidence, unknown_fields = orjson.loads(packed)
                rest += [tuple(map(Naming._make, namings)), result and Result(**result)]
                record = Record(body, Origin(*place), *rest, *evidence)
                batch.append(Submission(record, types[rank], name, unknown_fields))
                held += len(packed)
        if batch:
            yield batch


class StagedInput:
    """All that the readers yield. A file that cannot be read fails here, before any commit."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.buffer = RecordBuffer(model)
        self.types: set[str] = set()
        self.snapshots: dict[str, Snapshot] = {}
        self.bindings: list[NewBinding] = []
        self.corrections: list[Correction | Renaming] = []
        self.source_states: list[SourceState] = []
        self.usage: list[Use | Coverage] = []
        self.runs: list[RunReport] = []
        self.graphs: list[RawGraph] = []
        self.rows: list[SheetRow] = []
        self.warnings: list[Finding] = []
        self.refused: dict[str, list[Finding]] = defaultdict(list)
        """By source. Every source that was read has an entry."""
        self.refused_records: list[Record] = []
        self.unreadable_sources: set[str] = set()
        self.expired: list[Submission] = []
        """The records whose `expiresAt` has passed."""

    def close(self) -> None:
        self.buffer.close()

    @contextmanager
    def for_a_trial(self) -> Iterator["StagedInput"]:
        """The same input for a dry run, whose refusals and statements leave no trace in this."""
        same = copy(self)
        same.refused = defaultdict(list, {s: [*found] for s, found in self.refused.items()})
        same.refused_records = [*self.refused_records]
        yield same
        self.buffer.forget_stated()

    def work(self, ledger: Ledger, *, retires: bool = True) -> int:
        """About how many records storing it handles: its own, and those it may move or retire."""
        moved = {c.entity_id if isinstance(c, Renaming) else c.known.id for c in self.corrections}
        stored = sum(1 for each in moved for _ in ledger.descendant_ids(each))
        if retires:
            stored += sum(map(ledger.sources.count_statements, self.whole_sources))
        others = len(self.rows) + len(self.usage) + len(self.runs) + len(self.corrections)
        return self.buffer.entities + self.buffer.edges + others + stored

    def take(self, readings: Iterable[Reading], progress: Progress) -> None:
        for reading in tracked(readings, progress, "Reading"):
            match reading:
                case Record():
                    self._check(reading)
                case Rejection():
                    self._note_rejection(reading)
                case Snapshot():
                    self._note(reading)
                case NewBinding():
                    self.bindings.append(reading)
                case Correction() | Renaming():
                    self.corrections.append(reading)
                case SourceState():
                    self.source_states.append(reading)
                case Use() | Coverage() | RunReport():
                    self._note_activity(reading)
                case SheetRow():
                    self.rows.append(reading)
                case RawGraph():
                    self.graphs.append(reading)
                case Finding():
                    self.warnings.append(reading)

    def _note_rejection(self, rejection: Rejection) -> None:
        self.refused[rejection.source].append(rejection.finding)
        if not rejection.is_spared:
            self.unreadable_sources.add(rejection.source)

    def _note_activity(self, reading: Use | Coverage | RunReport) -> None:
        self.refused.setdefault(reading.source, [])
        if isinstance(reading, RunReport):
            self.runs.append(reading)
        else:
            self.usage.append(reading)

    def _note(self, snapshot: Snapshot) -> None:
        """Adds a snapshot. Several snapshots of one source add up."""
        self.refused.setdefault(snapshot.source, [])
        first = self.snapshots.setdefault(snapshot.source, snapshot)
        is_whole = first.parts is None or snapshot.parts is None
        self.snapshots[snapshot.source] = replace(
            first,
            unread_parts=(*first.unread_parts, *snapshot.unread_parts),
            parts=None if is_whole else frozenset({*(first.parts or ()), *(snapshot.parts or ())}),
            spared=tuple({*first.spared, *snapshot.spared}),
            out_of_sight=tuple({*first.out_of_sight, *snapshot.out_of_sight}),
        )

    def _check(self, record: Record) -> None:
        checked = schema.check(record, self.model)
        if isinstance(checked, Submission):
            self.refused.setdefault(record.source, [])
            self.buffer.add(checked)
            self.types.add(checked.type.name)
            if (time := expiry_of(checked.record.body)) is not None and time <= now():
                self.expired.append(checked)
        else:
            self.refuse(record, checked)
            if (entity_type := self.model.type_named(checked[0].entity_type)) and checked[0].entity:
                self.buffer.add_refused(entity_type, checked[0].entity)

    def refuse(self, record: Record, findings: list[Finding]) -> None:
        self.refused[record.source] += findings
        self.refused_records.append(record)

    @property
    def has_only_records(self) -> bool:
        others = (self.snapshots, self.bindings, self.corrections, self.source_states, self.usage)
        return not any(others)

    @property
    def whole_sources(self) -> list[str]:
        """The sources of which it has a snapshot that covers every part."""
        return [source for source, each in self.snapshots.items() if each.parts is None]

    @property
    def all_refused(self) -> list[Finding]:
        return [finding for findings in self.refused.values() for finding in findings]
