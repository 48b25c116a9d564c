"""An ingestion: staged records as batches, then the retirements, and the report."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace

import msgspec

from kg.errors import RefusedError
from kg.findings import Finding, Origin, in_reading_order
from kg.ledger.ledger import Ledger
from kg.model.entities import Entity
from kg.model.limits import MEBIBYTE
from kg.model.proposals import ApprovalRule
from kg.model.records import Snapshot
from kg.model.reports import IngestReport
from kg.model.times import now
from kg.model.types import LINEAGE, USER
from kg.write import contracts, identities, renames, retirement, runs, unchanged, usage, users
from kg.write.batch import (
    Batch,
    Batches,
    BatchGroup,
    RecordBatch,
    StagedWrite,
    WriteContext,
    WriteState,
)
from kg.write.draft import Draft
from kg.write.enforcement import has_policies
from kg.write.ingest_counts import IngestCounts
from kg.write.repetition import Repetition
from kg.write.schema import Submission
from kg.write.sheets import SheetEdits
from kg.write.snapshots import SnapshotRun
from kg.write.staging import RecordBuffer, StagedInput, StatementKey

BATCH_RECORDS = 1000
SHORT_BATCH_RECORDS = 100
"""For a catalog that others write to, since an edit may have to wait for a batch."""
BATCH_BYTES = MEBIBYTE // 2
MANY_EDGES = 50
WITH_SQL = frozenset({"storedProcedure", "query"})
StatedSql = tuple[str, str, Origin]
"""The id of a procedure or a query, a source that has stated it, and the place where it did."""


class Ingestion(StagedWrite[IngestReport]):
    """Each batch is committed by itself, unless the write may have to be undone as a whole."""

    is_bulk = has_records = True

    def __init__(
        self,
        context: WriteContext,
        staged: StagedInput,
        author: str | None,
        *,
        force: bool = False,
        atomic: bool = False,
        dry_run: bool = False,
        tolerant: bool = False,
        retires: bool = True,
    ) -> None:
        """`force` skips the retirement guard. With `atomic`, a refused record refuses them all."""
        super().__init__(context)
        self.author, self.types, self.is_dry_run = author, staged.types, dry_run
        if not WITH_SQL.isdisjoint(staged.types):
            self.types = staged.types | {LINEAGE, "table"}
        self.is_atomic = atomic or dry_run or bool(staged.runs) or not staged.has_only_records
        self.has_edits = bool(staged.rows)
        self.is_atomic |= self.has_edits
        self._sheets = SheetEdits(context, staged.rows)
        self.warnings += staged.warnings
        self.repetition: Repetition | None = None
        """Remembers the inputs, if they are stored without a refusal or a warning."""
        self.unlock: Callable[[], object] = lambda: None
        """Frees the write lock that a reader took, before a snapshot is stored in batches."""
        self.with_sql: list[StatedSql] = []
        """The entities whose SQL is to be traced."""
        self._ledger, self._input = context.ledger, staged
        self._force, self._is_all_or_nothing, self._retires = force, atomic, retires
        self._state = WriteState(staged.model, staged.buffer, author, tolerant, staged.snapshots)
        self._counts = IngestCounts()
        self._committed: tuple[IngestCounts, list[Finding]] | None = None
        """The counts and warnings to go back to, once a run has come to its last commit."""
        self._undone: list[Submission] = []
        """The records that are retried in that commit."""
        self._done = 0
        self._is_tracing = False
        """Whether the batches come from traced SQL. What they make counts as implied."""
        is_contended = context.store.follower.is_running or context.ledger.is_shared
        self._batch_size = (
            min(BATCH_RECORDS, SHORT_BATCH_RECORDS) if is_contended else BATCH_RECORDS
        )
        self._run: SnapshotRun | None = None
        self.error: RefusedError | None = None
        """What refused the write as a whole, or its trial."""
        self._refused_in_trial: dict[str, list[Finding]] = {}

    def allow_batches(self, try_on_a_copy: Callable[[StagedInput], "Ingestion | None"]) -> None:
        """Lets a large snapshot commit batch by batch, if the guard's verdict is known beforehand.

        Counting settles that for most. For the others a dry run does, if it can be made on a copy.
        """
        staged, records = self._input, self._input.buffer
        is_large = records.entities + records.edges / 5 > self._batch_size
        is_one_commit = self._is_all_or_nothing or self.is_dry_run or self.has_edits
        if is_large and staged.whole_sources and not (is_one_commit or staged.corrections):
            run = SnapshotRun(self._ledger, staged)
            if not (self._force or run.passes_guards()):
                with staged.for_a_trial() as same:
                    trial = try_on_a_copy(same)
                if not (trial and isinstance(trial.error, retirement.GuardError | None)):
                    return
                self.error, self._refused_in_trial = trial.error, same.refused
            self._run, self.is_atomic = run, False

    def batches(self) -> Batches[None]:
        """Renames first, then entities, edges, what snapshots omit, sheets, usage and runs."""
        records, model, ledger = self._input.buffer, self._input.model, self._ledger
        if self._retires and not self._force:
            retirement.check_expiries(ledger, self._input.expired)
        snapshots = [*self._input.snapshots.values()] if self._retires else []
        kept = {n: ledger.named(n) for s in snapshots for n in (*s.spared, *s.out_of_sight)}
        if self.is_atomic:
            self._run = None  # It could be denied or proposed.
        if run := self._run:
            if self.error:
                self._input.refused = self._refused_in_trial
                raise self.error
            run.open()
            self.unlock()
            if self._input.bindings or self._has_renames():
                yield BatchGroup(self._renames())
        else:
            yield from self._renames()
        snapshots = [_with_todays_names(ledger, each, kept) for each in snapshots]
        measured = (s.source for s in snapshots if s.parts is None and (run or not self._force))
        sizes = {source: retirement.SourceSize.of(ledger, source) for source in measured}
        if run:
            run.note_sizes(sizes)
        # Retry records with unresolved references. With policies, the last retry goes in the
        # final batch, with the edges and retirements, so that they see the whole write.
        is_joint = bool(records.edges or snapshots) and has_policies(self.context.store)
        with closing(RecordBuffer(model)) as waiting, closing(RecordBuffer(model)) as last:
            yield from self._entities(records, waiting, may_wait=is_joint)
            yield from self._entities(waiting, last, may_wait=is_joint)
            if not is_joint and (entities := last.whole()):
                yield self._batch(entities, is_last_try=True)
            yield from self._edges(records, last, is_last_try=not is_joint)
            if self.with_sql:
                snapshots += yield from self._traced_sql(last, is_last_try=not is_joint)
            rest = last.whole() if is_joint else []
        if run:
            self._committed, self._undone = (self._counts.copy(), [*self.warnings]), rest
            yield BatchGroup(self._last(snapshots, rest, sizes, run.unlisted(snapshots)))
            self._committed, self._undone = (self._counts.copy(), [*self.warnings]), []
        else:
            yield from self._last(snapshots, rest, sizes)

    def _last(
        self,
        snapshots: list[Snapshot],
        rest: list[Submission],
        sizes: dict[str, retirement.SourceSize],
        unlisted: list[list[StatementKey]] | None = None,
    ) -> Batches[None]:
        """What a run that is cut short must not have stored. `unlisted` was read without a lock."""
        ledger, records = self._ledger, self._input.buffer
        if self._run:
            self._run.check()
        for n, snapshot in enumerate(snapshots):
            if unlisted is None:
                keys = retirement.unlisted(ledger, snapshot, records)
            else:
                keys = retirement.still_stated(ledger, records.unstated(unlisted[n]))
            if due := self._due(snapshot, keys, rest, sizes.get(snapshot.source)):
                yield (batch := self._batch(rest, is_last_try=False, due=due))
                rest = _to_retry(batch)
        if rest:
            yield self._batch(rest, is_last_try=True)
        if self.has_edits:
            self.warnings += yield from self._sheets.batches()
        if self._input.usage:
            self.warnings += usage.count(draft := self._draft(), self._input.usage)
            yield Batch(draft, may_need_approval=usage.tells_of_reads(self._input.usage))
        if self._input.runs:
            self.warnings += runs.note(draft := self._draft(), self._input.runs, self.context.actor)
            if draft.runs:
                yield Batch(draft, may_need_approval=False)
        if self._run:
            self._keep_source_states()
            self._run.is_open = False

    def _traced_sql(self, waiting: RecordBuffer, *, is_last_try: bool) -> Batches[list[Snapshot]]:
        """Stores the lineage of procedures and queries, now that the write's tables are stored.

        Returns the snapshots that retire what their SQL no longer says.
        """
        from kg.formats import stored_sql

        found = ((self._ledger.entity(i), source, origin) for i, source, origin in self.with_sql)
        live = [(each, source, origin) for each, source, origin in found if each]
        with closing(StagedInput(self._input.model)) as traced:
            traced.take(stored_sql.readings(self._ledger, live), self.context.progress)
            self.warnings += [*traced.warnings, *traced.all_refused]
            self._is_tracing = True
            yield from self._entities(traced.buffer, waiting, may_wait=not is_last_try)
            yield from self._edges(traced.buffer, waiting, is_last_try=is_last_try)
            self._is_tracing = False
        whole = self._input.whole_sources
        return [each for each in traced.snapshots.values() if each.source not in whole]

    def _renames(self) -> Batches[None]:
        staged = self._input
        if staged.bindings:
            identities.bind(draft := self._draft(), staged.bindings)
            yield Batch(draft)
        if staged.corrections:
            author = self.author or next(iter(staged.snapshots))
            identities.correct(draft := self._draft(), staged.corrections, author)
            yield Batch(draft)
        for snapshot in (each for each in staged.snapshots.values() if each.parts is None):
            if renamed := renames.follow(draft := self._draft(), snapshot, staged.buffer):
                yield Batch(draft)
                self._counts.renamed += renamed

    def _has_renames(self) -> bool:
        staged = self._input
        with self._ledger.snapshot():
            whole = (staged.snapshots[source] for source in staged.whole_sources)
            return any(renames.follow(self._draft(), each, staged.buffer) for each in whole)

    def _entities(
        self, records: RecordBuffer, waiting: RecordBuffer, *, may_wait: bool
    ) -> Batches[None]:
        size = BATCH_RECORDS if self.is_atomic else self._batch_size
        for some in records.batches(edges=False, size=size, weight=_weight(size)):
            is_only = len(some) == records.entities
            batch = self._batch(some, is_last_try=is_only and not may_wait)
            if self._has_news(batch):
                yield batch
                waiting.extend(_to_retry(batch))

    def _has_news(self, batch: RecordBatch) -> bool:
        """Takes a large snapshot's unchanged records out of a batch. Returns whether any remain."""
        if self._run and self._run.has_earlier:
            self._count(unchanged.take_out(self.context.store, batch))
        return bool(batch.records)

    def _edges(
        self, records: RecordBuffer, waiting: RecordBuffer, *, is_last_try: bool
    ) -> Batches[None]:
        """An edge that changes is written last, together with its records under other names."""
        unit = BATCH_RECORDS if self.is_atomic else self._batch_size
        size, weight = unit * 5, _weight(unit) * 4
        with closing(RecordBuffer(self._input.model)) as changed:
            for buffer in (records, changed):
                for some in buffer.batches(edges=True, size=size, weight=weight):
                    batch = self._batch(some, is_last_try=is_last_try)
                    batch.defers_edges = buffer is records and len(some) < records.edges
                    if self._has_news(batch):
                        yield batch
                        changed.extend(batch.plan.deferred)
                        waiting.extend(_to_retry(batch))

    def _due(
        self,
        snapshot: Snapshot,
        keys: list[StatementKey],
        waiting: list[Submission],
        size: retirement.SourceSize | None,
    ) -> retirement.Retirement | None:
        """What a snapshot retires. Given the source's `size` before the write, checks the guard."""
        records = [each.record for each in waiting]
        due = retirement.due(self._ledger, snapshot, self._input, records, keys, force=self._force)
        if due is None:
            message = (
                f'Nothing of the source "{snapshot.source}" was retired, because a refused record '
                "does not say what it is about. Fix it and ingest again."
            )
            self.warnings.append(Finding(message))
            return None
        if size and due.going and not self._force:
            retirement.check_guard(self._ledger, due, size)
        self.warnings += due.warnings
        return due

    def _draft(self) -> Draft:
        return Draft(self._ledger, self.author)

    def _batch(
        self,
        records: list[Submission],
        *,
        is_last_try: bool,
        due: retirement.Retirement | None = None,
    ) -> RecordBatch:
        buffer = self._input.buffer
        self.context.progress("Storing", self._done, buffer.entities + buffer.edges)
        return RecordBatch(
            self._draft(),
            records=records,
            state=self._state,
            is_last_try=is_last_try,
            retirement=due,
            has_many_edges=len(records) >= MANY_EDGES and records[0].is_edge and not due,
        )

    def add(self, batch: Batch) -> None:
        if self._run and self._run.is_open:
            self._run.check()
        self._count(batch)

    def _count(self, batch: Batch) -> None:
        self.warnings += self._counts.add(batch, is_traced=self._is_tracing)
        if isinstance(batch, RecordBatch):
            self._note_records(batch)
        self.warnings += identities.left_without_database(self._ledger, batch.changes)
        super().add(batch)

    def _note_records(self, batch: RecordBatch) -> None:
        plan = batch.plan
        self.with_sql += stated_sql(batch) if self._retires else []
        for entity in (batch.draft[entity_id] for entity_id, _, _ in plan.listed):
            if entity.type.name == USER:
                self.listed_addresses |= users.live_addresses(entity)
        self._done += batch.plain_created + batch.plain_unchanged + len(batch.records)
        self._done -= len(plan.deferred) + len(_to_retry(batch))
        if batch.is_last_try:
            for submission, findings in batch.refused.items():
                self._input.refuse(submission.record, findings)

    def finish(self) -> None:
        self.warnings += contracts.broken(self._ledger, self._input.snapshots.values())
        if self._is_all_or_nothing and self.refused:
            raise RefusedError([])
        if not (self._input.has_only_records or self._run):
            self._keep_source_states()

    def _keep_source_states(self) -> None:
        """A state that led to a refusal is not kept, or it would spoil the next write too."""
        staged, stored = self._input, self._ledger.identities
        refused = {(record.source, record.part) for record in staged.refused_records}
        for source, snapshot in staged.snapshots.items():
            if snapshot.parts is None and source not in staged.unreadable_sources:
                stored.forget(source, [each.key for each in staged.source_states])
        stored.keep(each for each in staged.source_states if (each.source, each.key) not in refused)
        for source in {*staged.whole_sources, *(each.source for each in staged.source_states)}:
            self._ledger.sources.close_run(source)

    @property
    def refused(self) -> list[Finding]:
        return in_reading_order([*self._input.all_refused, *self._sheets.refused])

    def report(self, *, stored: bool = True, last_warnings: Iterable[Finding] = ()) -> IngestReport:
        return self._counts.report(self.refused, self.warnings, last_warnings, stored=stored)

    def result(self) -> IngestReport:
        return self._noted(self.report())

    def result_of_dry_run(self, rules: Sequence[ApprovalRule]) -> IngestReport:
        held = (Finding(f"This would be proposed to the owners of the {each}.") for each in rules)
        return self.report(stored=False, last_warnings=held)

    def result_of_refusal(self, error: RefusedError) -> IngestReport:
        self.error = error
        if self._run and self.span_start is not None:
            return self._noted(self._report_of_a_part(self._run, error))
        if self._done and not (self.is_atomic or self._run):  # Earlier batches have been committed.
            raise error
        guard = error if isinstance(error, retirement.GuardError) else None
        refused = [*dict.fromkeys(self.refused + error.findings)]
        warnings = self._input.warnings if guard else in_reading_order(self.warnings)
        report = IngestReport(refused=refused, warnings=warnings, stored=False)
        return report if self.is_dry_run else self._noted(report, guard)

    def _report_of_a_part(self, run: SnapshotRun, error: RefusedError) -> IngestReport:
        """What a run had committed when one of its commits was refused, as by a policy."""
        staged = self._input
        if self._committed:
            self._counts, self.warnings = self._committed
        refused = set(map(id, staged.refused_records))
        for each in (each for each in self._undone if id(each.record) not in refused):
            message = "it was not stored, because it had to wait for a commit that was refused."
            staged.refuse(each.record, [each.finding("", message)])
        for source in staged.snapshots:
            staged.refused[source] += error.findings
        if not self._committed:
            stored = f"Only some of the {staged.buffer.entities + staged.buffer.edges:,} records"
            outcome = f"{stored} were tried, and nothing was retired"
        elif run.is_open:
            stored = "The other records" if staged.refused_records else "The records"
            activity = ", and no usage or runs were stored" * bool(staged.usage or staged.runs)
            outcome = f"{stored} were stored, but nothing was retired{activity}"
        else:
            outcome = "The snapshot was stored, but users who share an address were not joined"
        report = self.report(last_warnings=[Finding(f"{outcome}. Fix that and ingest again.")])
        return msgspec.structs.replace(report, refused=[*dict.fromkeys(report.refused)])

    def _noted(
        self, report: IngestReport, guard: retirement.GuardError | None = None
    ) -> IngestReport:
        """Notes the run for each source, which `catagraph sources` shows."""
        sources = self._ledger.sources
        with self._ledger.transaction():
            if self.span_start is not None:
                self._ledger.notifications.end_span(self.span_start)
            for source, refused in self._input.refused.items():
                errors = refused if report.stored else report.refused
                command = guard.command if guard and guard.source == source else None
                sources.note_run(source, now(), errors, command)
                snapshot = self._input.snapshots.get(source)
                if snapshot and snapshot.watermark and report.stored and not refused:
                    sources.note_watermark(source, snapshot.watermark)
        if self.repetition:
            self.repetition.remember(report)
        return report


def stated_sql(batch: RecordBatch) -> Iterator[StatedSql]:
    """The procedures and queries of a batch. A crawl and SQL files have traced their own."""
    for planned in batch.plan.planned:
        record = planned.submission.record
        if planned.submission.type.name in WITH_SQL and not record.names:
            yield planned.entity_id, record.source, record.origin


class SqlTracing(Ingestion):
    """The lineage of procedures and queries that another kind of write has just stored."""

    def __init__(self, context: WriteContext, author: str | None, stated: list[StatedSql]) -> None:
        super().__init__(context, StagedInput(context.ledger.model), author)
        self.with_sql = stated

    def batches(self) -> Batches[None]:
        with closing(self._input):
            yield from super().batches()


def _weight(size: int) -> int:
    """The most bytes in a batch of this many entities."""
    return BATCH_BYTES * size // BATCH_RECORDS


def _to_retry(batch: RecordBatch) -> list[Submission]:
    return [] if batch.is_last_try else [each for each in batch.records if each in batch.refused]


def _with_todays_names(
    ledger: Ledger, snapshot: Snapshot, named: dict[str, list[Entity]]
) -> Snapshot:
    """What a snapshot keeps may just have been renamed with its service or its schema."""

    def today(full_names: tuple[str, ...]) -> tuple[str, ...]:
        found = (ledger.entity(each.id) for name in full_names for each in named[name])
        return (*full_names, *(each.full_name for each in found if each))

    return replace(
        snapshot, spared=today(snapshot.spared), out_of_sight=today(snapshot.out_of_sight)
    )
