"""Everything that the readers yield, checked for form and set aside before anything is stored."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace

from kg.findings import Finding
from kg.model.entities import expiry_of
from kg.model.model import Model
from kg.model.records import (
    Correction,
    NewBinding,
    RawGraph,
    Reading,
    Record,
    Rejection,
    Renaming,
    Snapshot,
    SourceState,
)
from kg.model.times import now
from kg.progress import Progress, tracked
from kg.write import schema
from kg.write.spool import RecordBuffer
from kg.write.submissions import Submission


class StagedInput:
    """A file that cannot be read fails here, so it never leaves a write half done."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self.spool = RecordBuffer(model)
        self.types: set[str] = set()
        self.snapshots: dict[str, Snapshot] = {}
        self.bindings: list[NewBinding] = []
        self.corrections: list[Correction | Renaming] = []
        self.dossiers: list[SourceState] = []
        self.graphs: list[RawGraph] = []
        self.warnings: list[Finding] = []
        self.refused: dict[str, list[Finding]] = defaultdict(list)
        """By source. Every source that was read has an entry."""
        self.refused_records: list[Record] = []
        self.unreadable_sources: set[str] = set()
        self.expired: list[Submission] = []
        """The records whose `expiresAt` has passed."""

    def close(self) -> None:
        self.spool.close()

    def take(self, readings: Iterable[Reading], progress: Progress) -> None:
        for reading in tracked(readings, progress, "Reading"):
            match reading:
                case Record():
                    self._check(reading)
                case Rejection():
                    self.refused[reading.source].append(reading.finding)
                    if not reading.is_spared:
                        self.unreadable_sources.add(reading.source)
                case Snapshot():
                    self._note(reading)
                case NewBinding():
                    self.bindings.append(reading)
                case Correction() | Renaming():
                    self.corrections.append(reading)
                case SourceState():
                    self.dossiers.append(reading)
                case RawGraph():
                    self.graphs.append(reading)
                case Finding():
                    self.warnings.append(reading)

    def _note(self, snapshot: Snapshot) -> None:
        """Several of one source add up."""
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
            self.spool.add(checked)
            self.types.add(checked.type.name)
            if (time := expiry_of(checked.record.body)) is not None and time <= now():
                self.expired.append(checked)
        else:
            self.refuse(record, checked)
            if (entity_type := self.model.type_named(checked[0].entity_type)) and checked[0].entity:
                self.spool.add_refused(entity_type, checked[0].entity)

    def refuse(self, record: Record, findings: list[Finding]) -> None:
        self.refused[record.source] += findings
        self.refused_records.append(record)

    @property
    def all_refused(self) -> list[Finding]:
        return [finding for findings in self.refused.values() for finding in findings]
