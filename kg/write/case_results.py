"""Adds a test's results to a draft. The latest one gives the test case its status."""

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
_MOST_AHEAD = 24 * 3600 * 1000
_IN_SECONDS = range(10**9, 10**10)
"""This century's times in seconds. Read as milliseconds, they would lie early in 1970."""


def faults(draft: Draft, result: Result) -> list[FaultError]:
    """Refuses a time in the future, which would hide later results, and one in seconds."""
    time = result.timestamp
    if 0 <= time <= draft.time + _MOST_AHEAD and time not in _IN_SECONDS:
        return []
    when = (
        "before 1970" if time < 0 else "in 1970" if time in _IN_SECONDS else "more than a day ahead"
    )
    message = f"the result lies {when}. Give milliseconds, and check the clock."
    return [FaultError("/timestamp", message)]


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
    for case_id in draft.ledger.results.forget(source):
        _decide(draft, case_id, Cause(case_id, source))


def outweighed(draft: Draft, entity_id: str, body: Document) -> str | None:
    """Why the status that a record states does not count."""
    own = draft.statements(entity_id).get(_KEY) if STATUS in body else None
    if own and own.body[STATUS] in FAILING and body[STATUS] not in FAILING:
        return f"its latest result is {own.body[STATUS]}, so that stays. Run the test again."
    return None


def _decide(draft: Draft, case_id: str, cause: Cause) -> None:
    case, pending = draft[case_id], draft.results.get(case_id, {})
    draft.touch(case_id, cause)
    stored = draft.ledger.results.deciding(case_id) if draft.stored(case_id) else None
    earlier = [stored] if stored and stored.timestamp not in pending else []
    if not (pending or earlier):
        draft.withdraw(case_id, _KEY, cause)
        return
    status = max([*(r.result for r in pending.values()), *earlier], key=attrgetter("rank")).status
    statement = Statement(*_KEY, {STATUS: status})
    draft.state(case, statement, cause)
    # A record may have stated another status since, as an export's does.
    if merge(case.type.structure, draft.statements(case_id).values()).get(STATUS) != status:
        draft.state(case, statement, cause, [(STATUS,)])
