"""Parts a batch into what may enter the catalog and what is refused."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from kg.errors import RefusedError
from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.documents import PartIndex, named_parts
from kg.model.references import fitting_types, suggest
from kg.model.renames import RenamedParts
from kg.write.draft import Draft
from kg.write.placement import MissingError
from kg.write.planning import Plan, Planned, Run
from kg.write.schema import FaultError, Submission
from kg.write.shapes import CheckedBatch, ValidationResult, judge

_MOST_SUGGESTIONS = 200
"""Looking for a near name is slow, and no one reads more of them than this."""

Prelude = Callable[[Draft], object]
"""Changes that are judged together with a batch, and that stand or fall as a whole."""


@dataclass(frozen=True, slots=True)
class Admission:
    plan: Plan
    verdict: CheckedBatch
    """On the accepted records alone, so it has no violation."""
    refused: dict[Submission, list[Finding]]
    warnings: list[Finding]


class Gate:
    """Admits the batches of one ingestion."""

    def __init__(self, ledger: Ledger, run: Run) -> None:
        self._ledger = ledger
        self._run = run
        self._hints: dict[tuple[str, tuple[str, ...]], str] = {}

    def admit(
        self, batch: list[Submission], *, last_chance: bool, prelude: Prelude | None = None
    ) -> Admission:
        """Judges the batch again without its refused records, until what is left conforms.

        Before their `last_chance`, refused records may be waiting for a later batch.
        """
        refused: dict[Submission, list[Finding]] = {}
        while True:
            plan = Plan(Draft(self._ledger, self._run.author), self._run, last_chance=last_chance)
            if prelude:
                prelude(plan.draft)
            plan.make([submission for submission in batch if submission not in refused])
            failed = self._explain(plan, plan.faults, last_chance)
            if not failed:
                verdict = judge(plan.draft, self._run.watch)
                failed = _blame(plan, verdict.violations, most=None)
                if not failed:
                    break
            refused |= self._explain(plan, _stranded(plan, failed), last_chance) | failed
        if verdict.violations:  # No record is left to refuse.
            raise RefusedError([each.finding(plan.draft) for each in verdict.violations])
        self._run.roster.note(plan.listed)
        self._run.local_ids |= plan.local_ids
        blamed = _blame(plan, verdict.warnings, most=1)
        warnings = [finding for found in blamed.values() for finding in found]
        warnings += [each.finding(plan.draft) for each in verdict.warnings if not plan.planned]
        warnings = [*plan.warnings, *warnings, *_outdated(plan), *_unobserved(plan)]
        return Admission(plan, verdict, refused, warnings)

    def _explain(
        self, plan: Plan, faults: dict[Submission, list[FaultError]], with_hints: bool
    ) -> dict[Submission, list[Finding]]:
        return {
            submission: [
                submission.finding(f.path, f.message + (self._hint(plan, f) if with_hints else ""))
                for f in found
            ]
            for submission, found in faults.items()
        }

    def _hint(self, plan: Plan, fault: FaultError) -> str:
        if not isinstance(fault, MissingError) or fault.reference.name is None:
            return ""
        name, types = fault.reference.name, plan.draft.model.expand_targets(fault.types)
        fitting = fitting_types(plan.draft.model, names.split(name), types)
        if any(self._run.roster.lists(kind, names.join(parts)) for kind, parts in fitting):
            return " Its own record was refused; mend that first."
        key = (name, fault.types)
        if key not in self._hints and len(self._hints) < _MOST_SUGGESTIONS:
            self._hints[key] = suggest(plan.draft, name, types)
        return self._hints.get(key) or " Add a record for it, or correct the name."


def _outdated(plan: Plan) -> Iterator[Finding]:
    """A record that was right once, and is unchanged, may name a column that has gone since."""
    parts: dict[str, PartIndex] = {}
    for planned in (each for each in plan.planned if each.entity_id not in plan.draft.claims):
        gone = []
        for iri, path in planned.columns:
            holder = plan.draft[identity.id_of(iri)]
            if holder.id not in parts:
                said = plan.draft.statements(holder.id).values()
                parts[holder.id] = RenamedParts(holder, holder.document, said)
            if parts[holder.id].find(iri) is None:
                gone.append((path, holder, names.join(identity.path_of(iri))))
        if gone and planned.submission.record.partial:
            (path, holder, name), more = gone[0], f", with {len(gone) - 1} more," * (len(gone) > 1)
            message = f'the {holder} is not known to have "{name}", so this{more} is left out.'
            yield planned.submission.finding(path, message)
            continue
        for path, holder, name in gone:
            message = f'the {holder} no longer has "{name}", so this is left out. Update it.'
            yield planned.submission.finding(path, message)


def _unobserved(plan: Plan) -> Iterator[Finding]:
    """A record may describe a column that the observer of its asset does not see."""
    for planned in plan.planned:
        record, entity = planned.submission.record, plan.draft[planned.entity_id]
        if record.partial or record.observed or entity.deleted:
            continue
        said = plan.draft.statements(entity.id).values()
        if observers := sorted({each.source for each in said if each.observed is not None}):
            parts = RenamedParts(entity, entity.document, said)
            for iri, place in named_parts(entity.type.structure, planned.body, entity.iri).items():
                if parts.find(iri) is None:
                    message = (
                        f'{" and ".join(observers)} sees no "{names.join(identity.path_of(iri))}" '
                        "there, so this is left out. Correct its name, or remove it."
                    )
                    yield planned.submission.finding(place.pointer, message)


def _blame(
    plan: Plan, objections: list[ValidationResult], most: int | None
) -> dict[Submission, list[Finding]]:
    """Lays each objection at the records that led to it, or at the first of them."""
    own: dict[str, list[Planned]] = defaultdict(list)
    for planned in plan.planned if objections else ():
        own[planned.entity_id].append(planned)
    implying = _implying(plan) if objections else {}
    direct = {objection.entity.id for objection in objections}
    blamed: dict[Submission, list[Finding]] = defaultdict(list)
    for objection in objections:
        ids = objection.causes or [objection.entity.id]
        causes = {plan.draft.touched[each].entity_id for each in ids}
        if objection.entity.id in causes.intersection(own):
            for each in own[objection.entity.id]:
                finding = objection.finding(plan.draft, each.submission.record.origin, each.body)
                blamed[each.submission].append(finding.replace(entity=each.submission.name))
            continue
        records = [each for i in ids if i not in own for each in implying.get(i, ())]
        records = records or [each for cause in sorted(causes) for each in own.get(cause, ())]
        other = objection.finding(plan.draft)
        message = f"this affects the {other.entity_type} {other.entity}: {other.detail}"
        for each in (records or plan.planned)[:most]:
            if objection.policy or each.entity_id not in direct:
                finding = each.submission.finding("", message, other.shacl)
                blamed[each.submission].append(finding.replace(policy=other.policy))
    return blamed


def _implying(plan: Plan) -> dict[str, list[Planned]]:
    """For each new entity, the records that make it by naming it, or something inside it."""
    draft, found = plan.draft, defaultdict(list)
    for planned in plan.planned:
        named = {planned.entity_id, *(needed for needed, _, _ in planned.needs)}
        new = [draft[each] for each in named if not draft.stored(each)]
        for made in {e.id for entity in new for e in (entity, *draft.ancestors(entity))}:
            if not draft.stored(made):
                found[made].append(planned)
    return found


def _stranded(
    plan: Plan, failed: dict[Submission, list[Finding]]
) -> dict[Submission, list[FaultError]]:
    """The records that refer to a new entity which will now not exist, and so on down the line.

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
    stranded: dict[Submission, list[FaultError]] = {}
    lost = list(failed)
    while lost:
        gone = plan.placed.get(submission := lost.pop())
        if gone is None or plan.draft.stored(gone.id):
            continue
        makers[gone.id].discard(submission)
        for dependant, path, reference in () if makers[gone.id] else dependants.pop(gone.id, ()):
            if dependant not in failed and dependant not in stranded:
                stranded[dependant] = [MissingError(path, reference, (gone.type.name,))]
                lost.append(dependant)
    return stranded
