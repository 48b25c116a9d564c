"""Finds the records of a batch that say what is stored, on a read snapshot and without the lock.

A write that comes after the comparison counts as coming after those records.
"""

from collections.abc import Iterator
from dataclasses import replace

from kg.ledger.entries import LedgerEntry
from kg.model import connections, identity
from kg.runtime.store import Store
from kg.write import plain_edges
from kg.write.admission import warnings_of
from kg.write.batch import RecordBatch
from kg.write.draft import Draft
from kg.write.planning import Plan, PlannedRecord, resolve_names


def take_out(store: Store, batch: RecordBatch) -> RecordBatch:
    """Moves the unchanged records into a batch of their own, which needs no storing."""
    same = replace(batch, records=[])
    same.store, same.plan, same.entry = store, Plan(same), LedgerEntry([], {}, {}, {})
    with store.ledger.snapshot():
        if batch.state.model is not store.ledger.model:
            return same
        if batch.has_many_edges:
            same.plain_unchanged = plain_edges.drop_unchanged(store.ledger, batch)
        if not any(connections.FIELD in each.record.body for each in batch.records):
            _move_unchanged(batch, same)
    return same


def _move_unchanged(batch: RecordBatch, same: RecordBatch) -> None:
    trial = replace(batch)
    trial.store = same.store
    resolve_names(trial)
    plan, draft = trial.plan, trial.draft
    if plan.faults or plan.warnings or plan.deferred or plan.local_ids != batch.state.local_ids:
        return
    touched = {*draft.touched, *(cause.entity_id for cause in draft.touched.values())}
    renamed = {known.text for known in draft.identity_changes.names}
    changing = {
        each.entity_id
        for each in plan.planned
        if each.submission.record.result
        or "iri" in each.body
        or not renamed.isdisjoint(naming.text for naming in each.submission.record.names)
        or (touched and not touched.isdisjoint(_involved(draft, each)))
    }
    plan.planned = [each for each in plan.planned if each.entity_id not in changing]
    if changing:
        involved = {i for each in plan.planned for i in _involved(draft, each)}
        plan.listed = {
            key: origin
            for key, origin in plan.listed.items()
            if key[0] in involved and not (origin and key[0] in changing)
        }
    plan.renamed = []
    batch.state.names.note(plan.listed)
    same.draft, same.plan, same.warnings = draft, plan, warnings_of(plan, [])
    same.records = [each.submission for each in plan.planned]
    moved = set(same.records)
    batch.records = [each for each in batch.records if each not in moved]


def _involved(draft: Draft, planned: PlannedRecord) -> Iterator[str]:
    """The ids of a record's entity and of all that it refers to, with their containers."""
    named = {planned.entity_id, *(needed for needed, _, _ in planned.needs)}
    for entity_id in named.union(identity.id_of(iri) for iri, _ in planned.columns):
        yield entity_id
        yield from (each.id for each in draft.ancestors(draft[entity_id]))
