"""Records that arrive in a request, each of which is owed an answer of its own."""

from contextlib import suppress
from dataclasses import dataclass, field

from kg.findings import Finding
from kg.ledger.ledger import Ledger
from kg.model.entities import ChangeKind, Entity
from kg.model.records import Record
from kg.model.times import now
from kg.write import schema, users
from kg.write.admission import Admission, Gate
from kg.write.authorizer import WriteContext
from kg.write.draft import Draft
from kg.write.enforcement import watch
from kg.write.placement import Placement
from kg.write.planning import Run
from kg.write.removals import Removals
from kg.write.schema import FaultError, Submission
from kg.write.staging import NameIndex
from kg.writing.commit import join_users, tell
from kg.writing.performing import Operation


@dataclass(frozen=True, slots=True)
class Outcome:
    """The entity as a record left it, or why the record was refused."""

    entity: Entity | None = None
    is_new: bool = False
    refused: list[Finding] = field(default_factory=list)


class Put(Operation, frozen=True, tag="Put"):
    """Stores the valid records in one commit. The outcomes are in the records' order."""

    records: list[Record]
    beside: str | None

    def run(self, oversight: WriteContext) -> list[Outcome]:
        store, ledger, removals = oversight.store, oversight.ledger, Removals()
        oversight.expect_report()
        with store.writing() as additions:
            beside = ledger.entity(self.beside) if self.beside else None
            listed = [Submission(Record({}), beside.type, beside.full_name)] if beside else []
            checked = [schema.check(record, ledger.model) for record in self.records]
            batch = [each for each in checked if isinstance(each, Submission)]
            batch.sort(key=lambda each: (each.type.rank, each.name))
            run = Run(NameIndex(listed + batch), watch(store), oversight.actor.name)
            admission = Gate(ledger, run).admit(batch, last_chance=True)
            oversight.append(admission.plan.draft, admission.verdict.entry)
            additions += admission.verdict.additions
            removals.add(admission.plan.draft, admission.verdict.entry.changes)
            joined = join_users(oversight, users.gained(admission.verdict.entry.changes))
            settled = _outcomes(admission)
            outcomes = [
                settled[each] if isinstance(each, Submission) else Outcome(refused=each)
                for each in checked
            ]
            refused = [finding for outcome in outcomes for finding in outcome.refused]
            oversight.conclude(refused)
            oversight.note_refusals(refused)
            for source in {record.source for record in self.records}:
                ledger.sources.note_run(source, now(), refused)
        tell(oversight.warn, [*admission.warnings, *joined, *removals.warnings])
        return outcomes


def meant_by(ledger: Ledger, record: Record) -> Entity | None:
    """The entity that a record would update. One that would be refused means none."""
    submission = schema.check(record, ledger.model)
    if not isinstance(submission, Submission):
        return None
    with suppress(FaultError):
        return ledger.entity(Placement(Draft(ledger), NameIndex(), {}).place(submission, None).id)
    return None


def _outcomes(admission: Admission) -> dict[Submission, Outcome]:
    changes, plan = admission.verdict.entry.changes, admission.plan
    new = {change.after.id for change in changes if change.kind is ChangeKind.CREATED}
    return {
        **{each: Outcome(refused=findings) for each, findings in admission.refused.items()},
        **{
            p.submission: Outcome(plan.draft[p.entity_id], p.entity_id in new) for p in plan.planned
        },
    }
