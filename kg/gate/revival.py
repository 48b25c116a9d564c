"""What comes back from deletion, so that nothing returns only to expire again."""

from dataclasses import replace

from kg.gate.draft import Cause, Draft
from kg.model import expiry
from kg.model.entities import Entity
from kg.model.merging import merge
from kg.model.statements import DELETION, EDITS, PEOPLE, REPRIEVE, SYSTEM, Statement

EXPIRED = "expired"
"""Marks a deletion that `expiresAt` caused."""

_DELETION = (PEOPLE, DELETION)


def is_due(draft: Draft, entity: Entity) -> bool:
    """By its statements as the draft has them."""
    time = expiry.of(merge(entity.type.structure, draft.statements(entity.id).values()))
    return time is not None and time <= draft.time


def revive(draft: Draft, entity: Entity, cause: Cause) -> None:
    """After a changed statement: the entity and its containers, unless the time of one is up."""
    line = [entity] if entity.type.is_attached else [entity, *draft.ancestors(entity)]
    deleted = [(each, d) for each in line if (d := draft.statements(each.id).get(_DELETION))]
    if holding := next((deletion for each, deletion in deleted if is_due(draft, each)), None):
        if _DELETION not in draft.statements(entity.id):
            draft.state(entity, holding, cause)
        return
    for each, deletion in deleted:
        draft.withdraw(each.id, _DELETION, cause)
        if EXPIRED in deletion.body:
            _revive_contents(draft, each, deletion, cause)


def _revive_contents(draft: Draft, container: Entity, deletion: Statement, cause: Cause) -> None:
    for child in draft.ledger.children(container.id):
        theirs = draft.statements(child.id).get(_DELETION)
        if theirs and theirs.body == deletion.body and not is_due(draft, child):
            draft.withdraw(child.id, _DELETION, cause)
            _revive_contents(draft, child, deletion, cause)


def reprieve(draft: Draft, entity: Entity, cause: Cause) -> None:
    """Removes an `expiresAt` that has passed, until someone gives another."""
    if not is_due(draft, entity):
        return
    edits = draft.statements(entity.id).get((PEOPLE, EDITS))
    if edits and expiry.FIELD in edits.body:
        body = {key: held for key, held in edits.body.items() if key != expiry.FIELD}
        draft.state(entity, replace(edits, body=body), cause)
    removal = Statement(SYSTEM, REPRIEVE, {expiry.FIELD: None}, partial=True)
    draft.state(entity, removal, cause, renewed=[(expiry.FIELD,)])
