"""A test's result joins a draft, and the latest one gives the case its status."""

from operator import attrgetter

from kg.gate.draft import Cause, Draft
from kg.gate.submissions import FaultError
from kg.model.merging import merge
from kg.model.quality import FAILING, STATUS, Result
from kg.model.records import Record
from kg.model.statements import ANNEX, SYSTEM, Statement
from kg.model.structure import Document

_KEY = (SYSTEM, f"{ANNEX}status")
"""The catalog's own statement, so that the time of a run decides, and not who reported it."""
_MOST_AHEAD = 24 * 3600 * 1000
_IN_SECONDS = range(10**9, 10**10)
"""This century's times, which as milliseconds would lie early in 1970."""
_ALL = 2**31 - 1


def faults(draft: Draft, result: Result) -> list[FaultError]:
    """A result from the future would hide every real one, and one in seconds would be hidden."""
    time = result.timestamp
    if 0 <= time <= draft.time + _MOST_AHEAD and time not in _IN_SECONDS:
        return []
    when = (
        "before 1970" if time < 0 else "in 1970" if time in _IN_SECONDS else "more than a day ahead"
    )
    message = f"the result lies {when}. Give milliseconds, and check the clock."
    return [FaultError("/timestamp", message)]


def note(draft: Draft, case_id: str, record: Record) -> None:
    """The case counts as touched even if its status stays."""
    assert record.result
    draft.results.setdefault(case_id, {})[record.result.timestamp] = record.result
    _decide(draft, case_id, Cause(case_id, record.source))


def join(draft: Draft, case_id: str, survivor_id: str, cause: Cause) -> None:
    """A case that becomes part of another brings its results. Of one time, a failure is kept."""
    if theirs := draft.ledger.results.of(case_id, _ALL):
        taken = {each.timestamp for each in draft.ledger.results.of(survivor_id, _ALL)}
        brought = (each for each in theirs if each.status in FAILING or each.timestamp not in taken)
        if new := {each.timestamp: each for each in brought}:
            draft.results.setdefault(survivor_id, {}).update(new)
            _decide(draft, survivor_id, cause)


def outweighed(draft: Draft, entity_id: str, body: Document) -> str | None:
    """Why the status that a record states does not count."""
    own = draft.statements(entity_id).get(_KEY) if STATUS in body else None
    if own and own.body[STATUS] in FAILING and body[STATUS] not in FAILING:
        return f"its latest result is {own.body[STATUS]}, so that stays. Run the test again."
    return None


def _decide(draft: Draft, case_id: str, cause: Cause) -> None:
    case, pending = draft[case_id], draft.results[case_id]
    draft.touch(case_id, cause)
    stored = draft.ledger.results.deciding(case_id) if draft.stored(case_id) else None
    earlier = [stored] if stored and stored.timestamp not in pending else []
    status = max([*pending.values(), *earlier], key=attrgetter("rank")).status
    statement = Statement(*_KEY, {STATUS: status})
    draft.state(case, statement, cause)
    # A record may have stated another status since, as an export's does.
    if merge(case.type.structure, draft.statements(case_id).values()).get(STATUS) != status:
        draft.state(case, statement, cause, [(STATUS,)])
