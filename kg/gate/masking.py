"""Keeps what is known to be personal out of the sample messages that are stored."""

from dataclasses import replace

from kg.gate.draft import Draft
from kg.model import samples
from kg.model.entities import Entity
from kg.model.merging import merge
from kg.model.statements import Statement


def masked(draft: Draft, entity: Entity, statement: Statement) -> Statement:
    """By the tags that the entity has in the draft so far. It is the same object if none apply."""
    sample = statement.body.get(samples.FIELD)
    if not sample or entity.type.name != "topic":
        return statement
    said = draft.statements(entity.id).values()
    mask = samples.Mask(merge(entity.type.structure, said), draft.entity, (s.body for s in said))
    if (hidden := mask.over(sample)) == sample:
        return statement
    return replace(statement, body=statement.body | {samples.FIELD: hidden})


def mask_statements(draft: Draft, entity: Entity) -> None:
    """A tag may come with a sample, or after it."""
    if entity.type.name == "topic":
        before = draft.statements(entity.id)
        after = {key: masked(draft, entity, statement) for key, statement in before.items()}
        if after != before:
            draft.restate(entity.id, after, draft.touched[entity.id])
