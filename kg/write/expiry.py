"""The writes that time makes: an entity's deletion, and a sample's removal. Both pass the gate."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TypeVar

from kg.errors import RefusedError, UsageError, Warn
from kg.ledger.retention import Sample, without_sample
from kg.model.actors import SCHEDULE, local_admin
from kg.model.statements import DELETION, PEOPLE
from kg.runtime.store import Store
from kg.write import deletion
from kg.write.authorizer import WriteContext
from kg.write.draft import Cause, Draft
from kg.writing.commit import single_write

AUTHOR = "retention"
_PAUSE = 3_600_000
"""Milliseconds until a refused write is tried again."""

_T = TypeVar("_T")


def delete_due(store: Store, time: int, limit: int, warn: Warn) -> int:
    """Returns how many of those that were due have gone, not counting what they held."""
    ledger = store.ledger
    with ledger.write_lock:
        due = ledger.expiries.due(time, limit)
        refused = _write(store, due, _delete, warn)
        with ledger.transaction():
            for entity_id, cause in refused.items():
                refusal = f"The {ledger.entity(entity_id)} has expired, but stays:\n{cause}"
                ledger.expiries.put_off(entity_id, time + _PAUSE, refusal)
                warn(refusal)
    return len(due) - len(refused)


def _delete(draft: Draft, entity_id: str) -> None:
    if (PEOPLE, DELETION) not in draft.statements(entity_id):  # Or it went with its container.
        deletion.expire(draft, draft[entity_id], AUTHOR)


def drop_samples(store: Store, before: int, limit: int, warn: Warn) -> int:
    """If it is interrupted between its two commits, the next call makes the second."""
    ledger = store.ledger
    with ledger.write_lock:
        old = ledger.samples.older_than(before, limit)
        refused = _write(store, old, _unsay, warn)
        with ledger.transaction():
            for sample in old:
                if cause := refused.get(sample):
                    ledger.samples.put_off(sample, before + _PAUSE)
                    warn(f"The {ledger.entity(sample.id)} keeps an expired sample:\n{cause}")
                else:
                    ledger.samples.forget(sample)
    return len(old) - len(refused)


def _unsay(draft: Draft, sample: Sample) -> None:
    said = draft.statements(sample.id)
    if holding := [each for each in said.values() if sample.is_in(each.body)]:
        rest = {each.key: replace(each, body=without_sample(each.body)) for each in holding}
        draft.restate(sample.id, said | rest, Cause(sample.id, AUTHOR))


def _write(
    store: Store, items: Sequence[_T], plan: Callable[[Draft, _T], None], warn: Warn
) -> dict[_T, str]:
    """All at once, or else by halves. Returns those that are refused, each with the cause."""
    if not items:
        return {}
    try:
        with single_write(WriteContext(store, local_admin(SCHEDULE, AUTHOR), warn)) as draft:
            for item in items:
                plan(draft, item)
    except (RefusedError, UsageError) as error:
        if len(items) == 1:
            return {items[0]: str(error)}
        half = len(items) // 2
        return _write(store, items[:half], plan, warn) | _write(store, items[half:], plan, warn)
    return {}
