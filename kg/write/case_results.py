"""Adds a test's results to a draft. The latest one gives the test case its status.

A pass counts only until the asset is built again, or the test is skipped.
"""

from operator import attrgetter

from kg.ledger.results import SourcedResult
from kg.model.merging import merge
from kg.model.quality import FAILING, STATUS, Result
from kg.model.records import Record
from kg.model.statements import PARTIAL, SYSTEM, Statement
from kg.model.structure import Document
from kg.write.draft import Cause, Draft
from kg.write.schema import FaultError

_KEY = (SYSTEM, f"{PARTIAL}status")
"""The catalog's own statement, so that the time of a run decides, and not who reported it."""
_NO_RESULT = "no result"
_MOST_AHEAD = 24 * 3600 * 1000
_IN_SECONDS = range(10**9, 10**10)
"""This century's times in seconds. Read as milliseconds, they would lie early in 1970."""


def faults(draft: Draft, result: Result) -> list[FaultError]:
    fault = time_fault(draft, result.timestamp)
    return [FaultError("/timestamp", f"the result {fault}")] if fault else []


def time_fault(draft: Draft, time: int) -> str | None:
    """Refuses a time in the future, which would hide later results, and one in seconds."""
    if 0 <= time <= draft.time + _MOST_AHEAD and time not in _IN_SECONDS:
        return None
    when = (
        "before 1970" if time < 0 else "in 1970" if time in _IN_SECONDS else "more than a day ahead"
    )
    return f"lies {when}. Give milliseconds, and check the clock."


def note(draft: Draft, case_id: str, record: Record) -> None:
    """Adds a record's result. The case counts as touched even if its status stays."""
    assert record.result
    reported = SourcedResult(record.result, record.source)
    draft.results.setdefault(case_id, {})[record.result.timestamp] = reported
    _decide(draft, case_id, Cause(case_id, record.source))


def join(draft: Draft, case_id: str, survivor_id: str, cause: Cause) -> None:
    """Gives a merged case's results to the survivor. Of two at the same time, a failure wins."""
    if theirs := draft.ledger.results.reported(case_id):
        taken = draft.ledger.results.reported(survivor_id)
        if new := {t: r for t, r in theirs.items() if r.result.status in FAILING or t not in taken}:
            draft.results.setdefault(survivor_id, {}).update(new)
            _decide(draft, survivor_id, cause)


def retract(draft: Draft, source: str) -> None:
    """Deletes a source's results from the ledger at once, so call it in the draft's transaction."""
    if case_ids := draft.ledger.results.forget(source):
        draft.ledger.runs.note_change()  # Health shows a result even if the status stays.
    for case_id in case_ids:
        _decide(draft, case_id, Cause(case_id, source))


def outweighed(draft: Draft, entity_id: str, body: Document) -> str | None:
    """Why the status that a record states does not count."""
    own = draft.statements(entity_id).get(_KEY) if STATUS in body else None
    if own and own.body[STATUS] in FAILING and body[STATUS] not in FAILING:
        return f"its latest result is {own.body[STATUS]}, so that stays. Run the test again."
    return None


def reconsider(draft: Draft, case_id: str, cause: Cause) -> None:
    """Decides a case's status again after a run, and touches the case only if that changes."""
    own = draft.statements(case_id).get(_KEY)
    if _status(draft, case_id) not in (own and own.body[STATUS], _NO_RESULT):
        _decide(draft, case_id, cause)


def _status(draft: Draft, case_id: str) -> str | None:
    """The status of the deciding result, or `None` if that is a pass which no longer counts."""
    pending = draft.results.get(case_id, {})
    stored = draft.ledger.results.deciding(case_id) if draft.stored(case_id) else None
    earlier = [stored] if stored and stored.timestamp not in pending else []
    if not (pending or earlier):
        return _NO_RESULT
    latest = max([*(r.result for r in pending.values()), *earlier], key=attrgetter("rank"))
    if latest.status == "Success":
        for entity_id in filter(None, (case_id, draft[case_id].parent_id)):
            runs = (run for run, _, _ in draft.runs_of(entity_id) if run.kind == "run")
            if any(run.has_ended and run.start > latest.timestamp for run in runs):
                return None
    return latest.status


def _decide(draft: Draft, case_id: str, cause: Cause) -> None:
    case, status = draft[case_id], _status(draft, case_id)

    def merged() -> object:
        return merge(case.type.structure, draft.statements(case_id).values()).get(STATUS)

    draft.touch(case_id, cause)
    if status in (None, _NO_RESULT):
        draft.withdraw(case_id, _KEY, cause)
        if status or merged() != "Success":
            return
    # Only another status can overrule a pass that a record states.
    statement = Statement(*_KEY, {STATUS: status or "Queued"})
    draft.state(case, statement, cause)
    # A record may have stated another status since, as an export's does.
    if merged() != statement.body[STATUS]:
        draft.state(case, statement, cause, [(STATUS,)])
