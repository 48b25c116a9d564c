"""Takes an intake through the gate and into the ledger, a batch at a time."""

from collections import Counter
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import replace
from functools import partial

from kg.errors import RefusedError, UnavailableError, UnreadableError
from kg.findings import Finding, in_reading_order
from kg.ledger.ledger import Ledger
from kg.model.entities import ChangeKind, Entity
from kg.model.limits import MEBIBYTE
from kg.model.records import Snapshot
from kg.model.reports import IngestReport, Named
from kg.model.statements import DELETION, PEOPLE, SYSTEM, is_listed
from kg.model.times import now
from kg.write import contracts, identities, plain_edges, renames, retirement, users
from kg.write.admission import Admission, Gate, Prelude
from kg.write.authorizer import WriteContext
from kg.write.commits import Batches
from kg.write.draft import Draft
from kg.write.enforcement import watch
from kg.write.planning import Run
from kg.write.removals import Removals, why_gone
from kg.write.schema import Submission
from kg.write.staging import RecordBuffer, StagedInput
from kg.writing.requests import IngestOptions

BATCH_RECORDS = 1000
BATCH_BYTES = MEBIBYTE // 2
MANY_EDGES = 50


def ingest(oversight: WriteContext, intake: StagedInput, options: IngestOptions) -> IngestReport:
    """Each batch is committed by itself, unless the write may have to be undone as a whole."""
    store = oversight.store
    oversight.expect_report()
    for graph in intake.graphs:
        if not graph.has_records:
            message = (
                "nothing here is in the catalog's vocabulary. Use om:Table, skos:Concept or such."
            )
            raise UnreadableError(f"{graph.file}: {message}")
    held = None
    try:
        if not options.force:
            retirement.check_expiries(oversight.ledger, intake.expired)
        is_whole = options.atomic or options.dry_run or intake.snapshots
        if is_whole or oversight.may_undo(intake.types):
            report = _in_one_transaction(oversight, intake, options)
        else:
            with store.batches() as batches:
                report = Ingestion(oversight, intake, oversight.actor.signature, batches).run()
    except retirement.GuardError as error:
        refused = [*in_reading_order(intake.all_refused), *error.findings]
        held, report = error, IngestReport(refused=refused, warnings=intake.warnings, stored=False)
    if not options.dry_run:
        try:
            _note_run(oversight, intake, report, held)
        except UnavailableError as error:
            if not report.stored:
                raise
            raise type(error)(
                f"The records were stored, but noting that failed. {error}"
            ) from error
    return report


def _note_run(
    oversight: WriteContext,
    intake: StagedInput,
    report: IngestReport,
    held: retirement.GuardError | None,
) -> None:
    ledger = oversight.ledger
    with ledger.transaction():
        oversight.note_refusals(report.refused)
        for source, refused in intake.refused.items():
            errors = refused if report.stored else report.refused
            command = held.command if held and held.source == source else None
            ledger.sources.note_run(source, now(), errors, command)
            snapshot = intake.snapshots.get(source)
            if snapshot and snapshot.watermark and report.stored and not refused:
                ledger.sources.note_watermark(source, snapshot.watermark)


def _in_one_transaction(
    oversight: WriteContext, intake: StagedInput, options: IngestOptions
) -> IngestReport:
    ledger = oversight.ledger
    with ledger.transaction() if options.dry_run else oversight.store.writing():
        ingestion = Ingestion(oversight, intake, oversight.actor.signature)
        try:
            report = ingestion.run(force=options.force)
            if options.atomic and report.refused:
                raise RefusedError([])
            _keep_dossiers(ledger, intake)
            if not options.dry_run:
                oversight.conclude(report.refused)
        except retirement.GuardError:
            raise
        except RefusedError as error:
            ledger.roll_back()
            report = ingestion.report
            refused = [*dict.fromkeys(report.refused + error.findings)]
            return IngestReport(refused=refused, warnings=ingestion.warnings, stored=False)
        if options.dry_run:
            ledger.roll_back()
            held = (f"This would be proposed to the owners of the {g}." for g in oversight.guards)
            report = report.replace(warnings=[*report.warnings, *map(Finding, held)])
    return report.replace(stored=not options.dry_run)


def _keep_dossiers(ledger: Ledger, intake: StagedInput) -> None:
    """What led to a refusal is not kept, or it would spoil whatever comes next."""
    refused = {(record.source, record.part) for record in intake.refused_records}
    for source, snapshot in intake.snapshots.items():
        if snapshot.parts is None and source not in intake.unreadable_sources:
            ledger.identities.forget(source, [each.key for each in intake.dossiers])
    ledger.identities.keep(d for d in intake.dossiers if (d.source, d.key) not in refused)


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


class Ingestion:
    """Without `batches`, the caller holds the transaction."""

    def __init__(
        self,
        oversight: WriteContext,
        intake: StagedInput,
        author: str | None,
        batches: Batches | None = None,
        *,
        tolerant: bool = False,
    ) -> None:
        self._run = Run(intake.spool, None, author, tolerant, snapshots=intake.snapshots)
        self._context, self._store = oversight, oversight.store
        self._intake = intake
        self._batches = batches
        self._gate = Gate(oversight.ledger, self._run)
        self._counts: Counter[str] = Counter()
        self._implied: set[str] = set()
        self._warnings = list(intake.warnings)
        self._removals = Removals()
        self._renamed: list[tuple[str, str]] = []
        self._addresses: set[str] = set()
        """Of the users that the write has named."""
        self._done = 0

    def run(self, *, retires: bool = True, force: bool = False) -> IngestReport:
        """Also retires what the snapshots no longer list. Only `force` passes the guard."""
        spool, model, ledger = self._intake.spool, self._intake.model, self._store.ledger
        snapshots = [*self._intake.snapshots.values()] if retires else []
        kept = {n: ledger.named(n) for s in snapshots for n in (*s.spared, *s.out_of_sight)}
        self._settle_names()
        snapshots = [_with_todays_names(ledger, each, kept) for each in snapshots]
        guarded = (each.source for each in snapshots if each.parts is None and not force)
        sizes = {source: retirement.Size.of(ledger, source) for source in guarded}
        # A record may refer to one in a later batch, so the refused get further chances. A policy
        # has to see the whole write, so then their last comes together with edges and retirements.
        is_joint = bool(spool.edges or snapshots) and watch(self._store) is not None
        with closing(RecordBuffer(model)) as waiting, closing(RecordBuffer(model)) as last:
            self._try_entities(spool, waiting, may_wait=is_joint)
            self._try_entities(waiting, last, may_wait=is_joint)
            if not is_joint and (entities := last.whole()):
                self._write(entities, last_chance=True)
            self._try_edges(spool, last, is_last=not is_joint)
            rest = last.whole() if is_joint else []
            for snapshot in snapshots:
                rest = self._retire(snapshot, rest, sizes.get(snapshot.source), force=force)
            if rest:
                self._write(rest, last_chance=True)
        self._join_users()
        self._warnings += contracts.warnings(ledger, self._intake.snapshots.values())
        return self.report

    @property
    def warnings(self) -> list[Finding]:
        """About the records. The report adds those about what was removed."""
        return in_reading_order(self._warnings)

    @property
    def report(self) -> IngestReport:
        return IngestReport(
            created=self._counts["created"],
            updated=self._counts["updated"],
            unchanged=self._counts["unchanged"],
            deleted=self._counts["deleted"],
            implied=len(self._implied),
            refused=in_reading_order(self._intake.all_refused),
            warnings=[*self.warnings, *in_reading_order(self._removals.warnings)],
            removed=self._removals.removed,
            renamed=Named.of(f"{old} -> {new}" for old, new in self._renamed),
        )

    def _settle_names(self) -> None:
        intake = self._intake
        if intake.bindings:
            prelude = partial(identities.bind, bindings=intake.bindings)
            self._write([], last_chance=True, prelude=prelude)
        if intake.corrections:
            author = self._run.author or next(iter(intake.snapshots))
            prelude = partial(identities.correct, corrections=intake.corrections, author=author)
            self._write([], last_chance=True, prelude=prelude)
        for snapshot in (each for each in intake.snapshots.values() if each.parts is None):
            follow = partial(renames.follow, snapshot=snapshot, spool=intake.spool)
            if renamed := follow(Draft(self._store.ledger)):
                self._write([], last_chance=True, prelude=follow)
                self._renamed += renamed

    def _join_users(self) -> None:
        author = self._run.author or SYSTEM
        join = partial(users.join, among=set(self._addresses), author=author)
        self._warnings += join(draft := Draft(self._store.ledger))
        if draft.touched:
            self._write([], last_chance=True, prelude=join)

    def _try_entities(
        self, records: RecordBuffer, waiting: RecordBuffer, *, may_wait: bool
    ) -> None:
        for batch in records.batches(edges=False, size=BATCH_RECORDS, weight=BATCH_BYTES):
            is_last = len(batch) == records.entities and not may_wait
            for submission in self._write(batch, last_chance=is_last):
                waiting.add(submission)

    def _try_edges(self, records: RecordBuffer, waiting: RecordBuffer, *, is_last: bool) -> None:
        """An edge that changes is written last, with its records under other names."""
        size, weight = BATCH_RECORDS * 5, BATCH_BYTES * 4
        with closing(RecordBuffer(self._intake.model)) as changed:
            for spool in (records, changed):
                for batch in spool.batches(edges=True, size=size, weight=weight):
                    self._run.defers_edges = spool is records and len(batch) < records.edges
                    for each in self._write(batch, last_chance=is_last, deferred=changed):
                        waiting.add(each)
        self._run.defers_edges = False

    def _retire(
        self,
        snapshot: Snapshot,
        waiting: list[Submission],
        size: retirement.Size | None,
        *,
        force: bool,
    ) -> list[Submission]:
        """With the source's `size` before the write, the guard holds. Returns what still waits."""
        ledger, records = self._store.ledger, [each.record for each in waiting]
        due = retirement.due(ledger, snapshot, self._intake, records, force=force)
        if due is None:
            message = (
                f'Nothing of the source "{snapshot.source}" was retired, because a refused record '
                "does not say what it is about. Mend it and ingest again."
            )
            self._warnings.append(Finding(message))
            return waiting
        if size and due.going:
            retirement.check_guard(ledger, due, size)
        self._warnings += due.warnings
        return self._write(waiting, last_chance=False, prelude=due.apply)

    def _write(
        self,
        batch: list[Submission],
        *,
        last_chance: bool,
        prelude: Prelude | None = None,
        deferred: RecordBuffer | None = None,
    ) -> list[Submission]:
        """Returns the records that are to be tried again."""
        store, ledger, spool = self._store, self._store.ledger, self._intake.spool
        store.progress("Storing", self._done, spool.entities + spool.edges)
        writing: AbstractContextManager[list[str]] = nullcontext([])
        with self._batches.writing() if self._batches else writing as additions:
            if ledger.model is not self._intake.model:
                raise UnavailableError("The model changed during the ingestion. Run it again.")
            self._run.watch = watch(store)
            is_plain = len(batch) >= MANY_EDGES and batch[0].is_edge and not prelude
            if is_plain and not self._context.reviews_new_edges:
                batch = self._plain_edges(batch, additions)
            admission = self._gate.admit(batch, last_chance=last_chance, prelude=prelude)
            self._context.append(admission.plan.draft, admission.verdict.entry)
            additions += admission.verdict.additions
        self._count(admission)
        listed = (entity_id for entity_id, _, _ in admission.plan.listed)
        self._addresses |= users.named(self._context, admission.plan.draft, listed)
        self._addresses |= users.gained(admission.verdict.entry.changes)
        if deferred:
            for submission in admission.plan.deferred:
                deferred.add(submission)
        self._done -= len(admission.plan.deferred)
        self._done += len(batch) - (0 if last_chance else len(admission.refused))
        if not last_chance:
            return [submission for submission in batch if submission in admission.refused]
        for submission, findings in admission.refused.items():
            self._intake.refuse(submission.record, findings)
        return []

    def _plain_edges(self, batch: list[Submission], additions: list[str]) -> list[Submission]:
        """Returns the others."""
        passage = plain_edges.admit(self._store.ledger, self._run, batch)
        self._context.append(Draft(self._store.ledger), passage.entry)
        additions += passage.additions
        self._counts.update(created=len(passage.additions), unchanged=passage.unchanged)
        self._done += len(batch) - len(passage.others)
        return passage.others

    def _count(self, admission: Admission) -> None:
        plan = admission.plan
        kinds = {change.after.id: change.kind for change in admission.verdict.entry.changes}
        listed = {
            each.entity_id: each.submission
            for each in plan.planned
            if not (each.submission.record.part and each.submission.record.body.get("placeholder"))
        }
        for entity_id, submission in listed.items():
            kind = kinds.pop(entity_id, None)
            is_new = kind is ChangeKind.CREATED or entity_id in self._implied
            self._implied.discard(entity_id)
            self._counts["created" if is_new else "updated" if kind else "unchanged"] += 1
            if submission.is_edge and (PEOPLE, DELETION) in plan.draft.statements(entity_id):
                message = "a person removed this edge. It stays away until a person adds it again."
                self._warnings.append(submission.finding("", message))
            elif plan.draft[entity_id].deleted and (kind or not submission.is_edge):
                self._warnings.append(_still_deleted(plan.draft, entity_id, submission))
        self._implied.update(i for i, kind in kinds.items() if kind is ChangeKind.CREATED)
        self._counts["deleted"] += sum(kind is ChangeKind.DELETED for kind in kinds.values())
        self._warnings += admission.warnings
        self._removals.add(plan.draft, admission.verdict.entry.changes)
        self._renamed += plan.renamed


def _still_deleted(draft: Draft, entity_id: str, submission: Submission) -> Finding:
    if submission.is_edge:
        return submission.finding("", "one of its ends is deleted. It will come back with that.")
    if not is_listed(draft.statements(entity_id).values()):
        cure = "Remove this record, or correct its name."
        return submission.finding("", f"{why_gone(draft, draft[entity_id])} {cure}")
    return submission.finding(
        "", "a person deleted it, and it has not changed since. Use undelete."
    )
