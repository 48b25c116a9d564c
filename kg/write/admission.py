"""Runs the passes over a batch, and works out which of its records to refuse, and why."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from kg.errors import RefusedError, UnavailableError
from kg.findings import Finding
from kg.governance.violations import ValidationResult
from kg.model import identity, names
from kg.model.documents import PartIndex, named_parts
from kg.model.references import fitting_types, suggest
from kg.runtime.store import Store
from kg.write.batch import Batch, RecordBatch
from kg.write.placement import MissingError
from kg.write.planning import Plan, PlannedRecord
from kg.write.schema import FaultError, Submission

_MOST_SUGGESTIONS = 200
"""Looking for a near name is slow, and no one reads more suggestions than this."""


def admit(store: Store, batch: Batch, passes: Sequence[Callable[[Batch], None]]) -> None:
    """Runs the passes again without the records at fault, until what is left conforms.

    Raises `RefusedError` for a violation that no record can be blamed for.
    """
    if isinstance(batch, RecordBatch) and batch.state.model is not store.ledger.model:
        raise UnavailableError("The model changed during the ingestion. Run it again.")
    batch.store = store
    while True:
        batch.results = []
        for each in passes:
            each(batch)
            if batch.has_failed:
                break
        if not batch.has_failed:
            break
        if not (
            _refuse_records(batch) if isinstance(batch, RecordBatch) else batch.leave_out_faulty()
        ):
            break
    if violations := [each for each in batch.results if each.result.is_violation]:
        raise RefusedError([each.finding(batch.draft) for each in violations])
    batch.entry = batch.draft.entry(batch.merger.changes())
    if isinstance(batch, RecordBatch):
        batch.state.names.note(batch.plan.listed)
        batch.state.local_ids |= batch.plan.local_ids
        batch.warnings = warnings_of(batch.plan, batch.results)
    else:
        batch.warnings = [each.finding(batch.draft) for each in batch.results]
        batch.warnings += batch.draft.warnings


def _refuse_records(batch: RecordBatch) -> bool:
    """Returns whether any record was at fault."""
    plan, violations = batch.plan, [each for each in batch.results if each.result.is_violation]
    failed = _explain(batch, plan.faults) or _blame(plan, violations, most=None)
    batch.refused |= _explain(batch, _dependent(plan, failed)) | failed
    return bool(failed)


def _explain(
    batch: RecordBatch, faults: dict[Submission, list[FaultError]]
) -> dict[Submission, list[Finding]]:
    return {
        submission: [submission.finding(f.path, f.message + _hint(batch, f)) for f in found]
        for submission, found in faults.items()
    }


def _hint(batch: RecordBatch, fault: FaultError) -> str:
    if not (batch.is_last_try and isinstance(fault, MissingError)) or fault.reference.name is None:
        return ""
    draft, hints = batch.draft, batch.state.hints
    name, types = fault.reference.name, draft.model.expand_targets(fault.types)
    fitting = fitting_types(draft.model, names.split(name), types)
    if any(batch.state.names.lists(kind, names.join(parts)) for kind, parts in fitting):
        return " Its own record was refused; fix that first."
    key = (name, fault.types)
    if key not in hints and len(hints) < _MOST_SUGGESTIONS:
        hints[key] = suggest(draft, name, types)
    return hints.get(key) or " Add a record for it, or correct the name."


def warnings_of(plan: Plan, results: list[ValidationResult]) -> list[Finding]:
    found = [finding for blamed in _blame(plan, results, most=1).values() for finding in blamed]
    found += [each.finding(plan.draft) for each in results if not plan.planned]
    return [*plan.warnings, *found, *_outdated(plan), *_unobserved(plan)]


def _outdated(plan: Plan) -> Iterator[Finding]:
    """Warns of an unchanged record that names a column which has gone since it was stored."""
    parts: dict[str, PartIndex] = {}
    for planned in (each for each in plan.planned if each.entity_id not in plan.draft.claims):
        gone = []
        for iri, path in planned.columns:
            holder = plan.draft[identity.id_of(iri)]
            if holder.id not in parts:
                parts[holder.id] = plan.draft.parts(holder.id)
            if parts[holder.id].find(iri) is None:
                gone.append((path, holder, names.join(identity.path_of(iri))))
        if gone and planned.submission.record.partial:
            path, holder, name = gone[0]
            more = f", with {len(gone) - 1} more," if len(gone) > 1 else ""
            message = f'the {holder} is not known to have "{name}", so this{more} is left out.'
            yield planned.submission.finding(path, message)
            continue
        for path, holder, name in gone:
            message = f'the {holder} no longer has "{name}", so this is left out. Update it.'
            yield planned.submission.finding(path, message)


def _unobserved(plan: Plan) -> Iterator[Finding]:
    """Warns of a record that describes a column which the observer of its asset does not see."""
    for planned in plan.planned:
        record, entity = planned.submission.record, plan.draft[planned.entity_id]
        if record.partial or record.observed or entity.deleted:
            continue
        said = plan.draft.statements(entity.id).values()
        if observers := sorted({each.source for each in said if each.observed is not None}):
            parts = plan.draft.parts(entity.id)
            for iri, place in named_parts(entity.type.structure, planned.body, entity.iri).items():
                if parts.find(iri) is None:
                    message = (
                        f'{" and ".join(observers)} sees no "{names.join(identity.path_of(iri))}" '
                        "there, so this is left out. Correct its name, or remove it."
                    )
                    yield planned.submission.finding(place.pointer, message)


def _blame(
    plan: Plan, results: list[ValidationResult], most: int | None
) -> dict[Submission, list[Finding]]:
    """Attributes each result to the records that led to it, or to the first `most` of them."""
    own: dict[str, list[PlannedRecord]] = defaultdict(list)
    for planned in plan.planned if results else ():
        own[planned.entity_id].append(planned)
    implying = _implying(plan) if results else {}
    direct = {result.entity.id for result in results}
    blamed: dict[Submission, list[Finding]] = defaultdict(list)
    for result in results:
        ids = result.causes or [result.entity.id]
        causes = {plan.draft.touched[each].entity_id for each in ids}
        if result.entity.id in causes.intersection(own):
            for each in own[result.entity.id]:
                finding = result.finding(plan.draft, each.submission.record.origin, each.body)
                blamed[each.submission].append(finding.replace(entity=each.submission.name))
            continue
        records = [each for i in ids if i not in own for each in implying.get(i, ())]
        records = records or [each for cause in sorted(causes) for each in own.get(cause, ())]
        other = result.finding(plan.draft)
        message = f"this affects the {other.entity_type} {other.entity}: {other.detail}"
        for each in (records or plan.planned)[:most]:
            if result.policy or each.entity_id not in direct:
                finding = each.submission.finding("", message, other.shacl)
                blamed[each.submission].append(finding.replace(policy=other.policy))
    return blamed


def _implying(plan: Plan) -> dict[str, list[PlannedRecord]]:
    """For each new entity, the records that make it by naming it, or something inside it."""
    draft, found = plan.draft, defaultdict(list)
    for planned in plan.planned:
        named = {planned.entity_id, *(needed for needed, _, _ in planned.needs)}
        new = [draft[each] for each in named if not draft.stored(each)]
        for made in {e.id for entity in new for e in (entity, *draft.ancestors(entity))}:
            if not draft.stored(made):
                found[made].append(planned)
    return found


def _dependent(
    plan: Plan, failed: dict[Submission, list[Finding]]
) -> dict[Submission, list[FaultError]]:
    """The records that refer to a new entity whose own record failed, directly or in a chain.

    The next attempt would find them too, but only one link of a chain at a time.
    """
    dependants = defaultdict(list)
    for planned in plan.planned:
        for needed, path, reference in planned.needs:
            dependants[needed].append((planned.submission, path, reference))
    makers = defaultdict(set)
    for submission, entity in plan.placed.items():
        for made in (entity, *plan.draft.ancestors(entity)):
            makers[made.id].add(submission)
    dependent: dict[Submission, list[FaultError]] = {}
    lost = list(failed)
    while lost:
        gone = plan.placed.get(submission := lost.pop())
        if gone is None or plan.draft.stored(gone.id):
            continue
        makers[gone.id].discard(submission)
        for dependant, path, reference in () if makers[gone.id] else dependants.pop(gone.id, ()):
            if dependant not in failed and dependant not in dependent:
                dependent[dependant] = [MissingError(path, reference, (gone.type.name,))]
                lost.append(dependant)
    return dependent
