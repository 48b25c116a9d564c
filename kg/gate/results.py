"""A test's result joins a draft, and the latest one gives the case its status."""

from kg.gate.draft import Cause, Draft
from kg.gate.submissions import FaultError
from kg.model.quality import STATUS, Result
from kg.model.records import Record
from kg.model.statements import ANNEX, SYSTEM, Statement

_PART = f"{ANNEX}status"
"""The catalog's own statement, so that the time of a run decides, and not who reported it."""
_MOST_AHEAD = 24 * 3600 * 1000


def faults(draft: Draft, result: Result) -> list[FaultError]:
    """A result from the future would hide every real one."""
    if 0 <= result.timestamp <= draft.time + _MOST_AHEAD:
        return []
    when = "before 1970" if result.timestamp < 0 else "more than a day ahead"
    message = f"the result lies {when}. Give milliseconds, and check the clock."
    return [FaultError("/timestamp", message)]


def note(draft: Draft, case_id: str, record: Record) -> None:
    """The case counts as touched even if its status stays."""
    assert record.result
    pending = draft.results.setdefault(case_id, {})
    pending[record.result.timestamp] = record.result
    case, cause, latest = draft[case_id], Cause(case_id, record.source), pending[max(pending)]
    draft.touch(case_id, cause)
    stored = draft.stored(case_id) and draft.ledger.results.latest(case_id)
    if stored and stored.timestamp > latest.timestamp:
        latest = stored
    # A record may have stated another status since, as an export's does.
    is_overruled = record.body.get(STATUS, case.document.get(STATUS)) != latest.status
    statement = Statement(SYSTEM, _PART, {STATUS: latest.status})
    draft.state(case, statement, cause, [(STATUS,)] if is_overruled else ())
