"""What an ingestion's batches have created, changed, removed and renamed, for its report."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from kg.findings import Finding, in_reading_order
from kg.model.entities import ChangeKind
from kg.model.reports import CountedNames, IngestReport
from kg.model.statements import DELETION, PEOPLE, is_listed
from kg.write.batch import Batch, RecordBatch
from kg.write.draft import Draft
from kg.write.removal_report import RemovalReport, why_gone
from kg.write.schema import Submission
from kg.write.sheets import SheetBatch


@dataclass(slots=True)
class IngestCounts:
    renamed: list[tuple[str, str]] = field(default_factory=list)
    _counts: Counter[str] = field(default_factory=Counter)
    _implied: set[str] = field(default_factory=set)
    _removals: RemovalReport = field(default_factory=RemovalReport)

    def copy(self) -> "IngestCounts":
        return IngestCounts(
            [*self.renamed], self._counts.copy(), {*self._implied}, self._removals.copy()
        )

    def add(self, batch: Batch, *, is_traced: bool) -> list[Finding]:
        """Returns warnings of records that stay deleted. What traced SQL makes is implied."""
        kinds = {change.after.id: change.kind for change in batch.changes}
        warnings = []
        if isinstance(batch, RecordBatch):
            if not is_traced:
                warnings = self._count_listed(batch, kinds)
            self.renamed += batch.plan.renamed
        elif isinstance(batch, SheetBatch):
            for kind in (kinds.pop(entity_id, None) for entity_id in batch.listed):
                is_new = kind is ChangeKind.CREATED
                self._counts["created" if is_new else "updated" if kind else "unchanged"] += 1
        self._implied.update(i for i, kind in kinds.items() if kind is ChangeKind.CREATED)
        self._counts["deleted"] += sum(kind is ChangeKind.DELETED for kind in kinds.values())
        self._removals.add(batch.draft, batch.changes)
        return warnings

    def _count_listed(self, batch: RecordBatch, kinds: dict[str, ChangeKind]) -> list[Finding]:
        """Counts what the records list, and takes that out of `kinds`."""
        draft, warnings = batch.draft, []
        listed = {
            each.entity_id: each.submission
            for each in batch.plan.planned
            if not (each.submission.record.part and each.submission.record.body.get("placeholder"))
        }
        for entity_id, submission in listed.items():
            kind = kinds.pop(entity_id, None)
            is_new = kind is ChangeKind.CREATED or entity_id in self._implied
            self._implied.discard(entity_id)
            self._counts["created" if is_new else "updated" if kind else "unchanged"] += 1
            if submission.is_edge and (PEOPLE, DELETION) in draft.statements(entity_id):
                message = "a person removed this edge. It stays away until a person adds it again."
                warnings.append(submission.finding("", message))
            elif draft[entity_id].deleted and (kind or not submission.is_edge):
                warnings.append(_still_deleted(draft, entity_id, submission))
        self._counts.update(created=batch.plain_created, unchanged=batch.plain_unchanged)
        return warnings

    def report(
        self,
        refused: list[Finding],
        warnings: list[Finding],
        last_warnings: Iterable[Finding],
        *,
        stored: bool,
    ) -> IngestReport:
        of_removals = in_reading_order(self._removals.warnings)
        return IngestReport(
            created=self._counts["created"],
            updated=self._counts["updated"],
            unchanged=self._counts["unchanged"],
            deleted=self._counts["deleted"],
            implied=len(self._implied),
            refused=refused,
            warnings=[*in_reading_order(warnings), *of_removals, *last_warnings],
            stored=stored,
            removed=self._removals.removed,
            renamed=CountedNames.of(f"{old} -> {new}" for old, new in self.renamed),
        )


def _still_deleted(draft: Draft, entity_id: str, submission: Submission) -> Finding:
    if submission.is_edge:
        return submission.finding("", "one of its ends is deleted. It will come back with that.")
    if not is_listed(draft.statements(entity_id).values()):
        cure = "Remove this record, or correct its name."
        return submission.finding("", f"{why_gone(draft, draft[entity_id])} {cure}")
    return submission.finding(
        "", "a person deleted it, and it has not changed since. Use undelete."
    )
