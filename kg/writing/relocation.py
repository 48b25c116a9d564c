"""Moves statements from one entity to another, with every reference that follows from them."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from kg.model import amendments, identity, mappings
from kg.model.documents import fitting
from kg.model.entities import ENDS, Entity
from kg.model.merging import merge
from kg.model.statements import (
    DELETION,
    MERGED,
    MISSING,
    PEOPLE,
    PLACEHOLDER,
    SYSTEM,
    Key,
    Statement,
    is_listed,
)
from kg.write.draft import Cause, Draft
from kg.write.merging import edge_between

Texts = Collection[str] | None
"""A tool's names for an entity. `None` stands for all that was ever said of it."""


def is_about(statement: Statement, entity_id: str, texts: Texts) -> bool:
    return texts is None or any(statement.names.get(text) == entity_id for text in texts)


class _Arrival(NamedTuple):
    statement: Statement
    origin: Entity
    mark: str
    """What tells its source's later records from those about the entity that it joins."""


def relocate(
    draft: Draft, moves: Mapping[str, list[tuple[Texts, str]]], author: str, merged: str | None
) -> None:
    """`moves` gives, for an id, the names that leave it and the id that they go to."""
    referrers = (other for each in moves for other in draft.ledger.referrers(each))
    arriving: dict[str, list[_Arrival]] = defaultdict(list)
    for holder in [draft[each] for each in dict.fromkeys([*moves, *referrers])]:
        before, staying = draft.statements(holder.id), {}
        for key, statement in before.items():
            moved = statement if key[0] == SYSTEM else redirected(statement, moves)
            home = _home(draft, holder, moved, _mapping(statement, [holder.id], moves))
            if home == holder.id:
                staying[key] = moved
            elif home and key[0] != SYSTEM:
                texts = (text for text, meant in statement.names.items() if meant == holder.id)
                mark = min(texts, default=merged or holder.id)
                arriving[home].append(_Arrival(_fitted(moved, holder, draft[home]), holder, mark))
        if staying != before:
            draft.restate(holder.id, _with_maker(staying), Cause(holder.id, author))
    for home, statements in arriving.items():
        joined = _joined(draft, draft[home], statements)
        draft.restate(home, _with_maker(joined), Cause(home, author))


def _with_maker(statements: dict[Key, Statement]) -> dict[Key, Statement]:
    """Annotations that are parted from the source of their entity make one of their own."""
    if any(each.keeps_alive or each.retired for each in statements.values()):
        return statements
    return {key: replace(each, annotates=False) for key, each in statements.items()}


def _mapping(
    statement: Statement, ids: Collection[str], moves: Mapping[str, list[tuple[Texts, str]]]
) -> dict[str, str]:
    return {
        old: new
        for old in ids
        for texts, new in moves.get(old, ())
        if is_about(statement, old, texts)
    }


def redirected(statement: Statement, moves: Mapping[str, list[tuple[Texts, str]]]) -> Statement:
    def redirect(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: redirect(held) for key, held in value.items()}
        if isinstance(value, list):
            return [redirect(held) for held in value]
        if isinstance(value, str) and value.startswith(identity.SCHEME):
            old = identity.id_of(value)
            return value.replace(old, _mapping(statement, [old], moves).get(old, old), 1)
        return value

    meant = {
        text: next((new for t, new in moves.get(old, ()) if t is None or text in t), old)
        for text, old in statement.names.items()
    }
    return replace(statement, body=redirect(statement.body), names=meant)


def _home(draft: Draft, holder: Entity, moved: Statement, mapping: dict[str, str]) -> str | None:
    """An edge whose two ends become one has none."""
    if not holder.is_edge:
        return mapping.get(holder.id, holder.id)
    ends = [identity.id_of(moved.body.get(end) or holder.document[end]) for end in ENDS]
    if identity.edge_id(*ends) == holder.id:
        return holder.id
    was_loop = holder.document[ENDS[0]] == holder.document[ENDS[1]]
    return edge_between(draft, *ends).id if ends[0] != ends[1] or was_loop else None


def _fitted(statement: Statement, origin: Entity, home: Entity) -> Statement:
    """In an entity of another type, a tool's statement holds a place until it is made anew."""
    if home.type is origin.type or not statement.body:
        return statement
    if statement.is_amendment:
        return replace(statement, body=fitting(home.type.structure, statement.body))
    return replace(statement, body={PLACEHOLDER: True})


def _joined(draft: Draft, entity: Entity, arriving: list[_Arrival]) -> dict[Key, Statement]:
    """What the entity already has counts as said later, and so wins. What is live stays so."""
    delay = max(max((s.since, *s.changed.values())) for s, _, _ in arriving)
    joined = {
        key: replace(s, since=s.since + delay, changed={r: t + delay for r, t in s.changed.items()})
        for key, s in draft.statements(entity.id).items()
    }
    structure = entity.type.structure
    for statement, _, mark in arriving:
        own = joined.get(statement.key)
        if own is None or own.retired:
            joined[statement.key] = statement
        elif own.part == DELETION:
            continue
        elif own.is_amendment:
            body = amendments.combine(structure, statement.body, own.body)
            joined[own.key] = replace(own, body=body)
        elif entity.is_edge:
            body = merge(structure, [statement, own])
            if mappings.is_mixed([statement.body, own.body]):
                body = mappings.as_partial(body)
            joined[own.key] = replace(own, body=body, names={**statement.names, **own.names})
        elif not statement.is_stand_in:
            part = f"{statement.part}{MERGED}{mark}"
            joined[statement.source, part] = replace(statement, part=part)
    parties = [entity] * bool(draft.statements(entity.id)) + [each.origin for each in arriving]
    if not all(party.deleted for party in parties):
        joined.pop((PEOPLE, DELETION), None)
        joined = {key: each for key, each in joined.items() if each.part != MISSING}
    if is_listed(joined.values()):
        return {key: each for key, each in joined.items() if not each.retired}
    return joined
