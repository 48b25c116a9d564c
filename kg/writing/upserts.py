"""Records that arrive in a request, each of which is owed an answer of its own."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from kg.errors import Warn
from kg.findings import Finding
from kg.gate import schema
from kg.gate.admission import Admission, Gate
from kg.gate.draft import Draft
from kg.gate.placement import Placement
from kg.gate.planning import Run
from kg.gate.spool import Roster
from kg.gate.submissions import FaultError, Submission
from kg.governance.enforcement import watch
from kg.ledger.ledger import Ledger
from kg.model.clock import now
from kg.model.entities import ChangeKind, Entity
from kg.model.records import Record
from kg.store import Store
from kg.writing.commit import tell


@dataclass(frozen=True, slots=True)
class Outcome:
    """The entity as a record left it, or why the record was refused."""

    entity: Entity | None = None
    is_new: bool = False
    refused: list[Finding] = field(default_factory=list)


def put(
    store: Store, records: Sequence[Record], author: str, beside: Entity | None, warn: Warn
) -> list[Outcome]:
    """Stores the valid records in one commit. The outcomes are in the records' order."""
    listed = [Submission(Record({}), beside.type, beside.full_name)] if beside else []
    with store.writing() as additions:
        checked = [schema.check(record, store.ledger.model) for record in records]
        batch = [each for each in checked if isinstance(each, Submission)]
        batch.sort(key=lambda each: (each.type.rank, each.name))
        admission = Gate(store.ledger, Run(Roster(listed + batch), watch(store), author)).admit(
            batch, last_chance=True
        )
        store.ledger.append(admission.verdict.entry)
        additions += admission.verdict.additions
        settled = _outcomes(admission)
        outcomes = [
            settled[each] if isinstance(each, Submission) else Outcome(refused=each)
            for each in checked
        ]
        refused = [finding for outcome in outcomes for finding in outcome.refused]
        for source in {record.source for record in records}:
            store.ledger.sources.note_run(source, now(), refused)
    tell(warn, admission.warnings)
    return outcomes


def meant_by(ledger: Ledger, record: Record) -> Entity | None:
    """The entity that a record would update. One that would be refused means none."""
    submission = schema.check(record, ledger.model)
    if not isinstance(submission, Submission):
        return None
    with suppress(FaultError):
        return ledger.entity(Placement(Draft(ledger), Roster(), {}).place(submission, None).id)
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
