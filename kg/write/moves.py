"""Moves an entity to another container, or merges two. Statements and references follow."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from kg.model import amendments, identity, mappings, names
from kg.model.documents import fitting
from kg.model.entities import ENDS, Entity
from kg.model.foreign.names import KnownName
from kg.model.merging import merge
from kg.model.quality import CASE
from kg.model.references import locate
from kg.model.statements import (
    DELETION,
    IMPLIED,
    MERGED,
    MISSING,
    PEOPLE,
    PLACEHOLDER,
    SYSTEM,
    Key,
    Statement,
    is_listed,
)
from kg.model.types import EntityType
from kg.write import case_results, runs
from kg.write.draft import Cause, Draft
from kg.write.edges import edge_between
from kg.write.placement import Placement

Texts = Collection[str] | None
"""A tool's names for an entity. `None` stands for all that was ever said of it."""
Moves = Mapping[str, list[tuple[Texts, str]]]
"""By an entity's id, the names that leave it, and the id that they go to."""


class EntityMover:
    """Moves entities to other containers, or merges them. Plan every move, and then `finish`."""

    def __init__(self, draft: Draft, author: str) -> None:
        self._draft = draft
        self._author = author
        self._placement = Placement(draft)
        self._moves: dict[str, list[tuple[Texts, str]]] = defaultdict(list)
        self._gone: dict[str, str] = {}
        """The entities that become part of others."""
        self._arrived: dict[str, set[str]] = defaultdict(set)
        """By the id of a container, those that have come into it."""
        self._left: dict[str, str | None] = {}
        """The containers that have lost something, each with the one that it went to."""
        self._merged: str | None = None
        """The id of the entity that a person merges."""

    def merge(self, entity: Entity, survivor: Entity) -> None:
        """Merges two entities and their contents. The first one's name then means the second."""
        self._merged = entity.id
        self._absorb(entity, survivor)
        self._draft.set_former_name(entity, names.split(entity.full_name)[-1], kept=True)
        self._left.pop(entity.parent_id or "", None)

    def join(self, user: Entity, survivor: Entity) -> None:
        """As `merge`, but frees the first name, or a token of that name would act as `survivor`."""
        self._merged = user.id
        self._absorb(user, survivor)
        for alias in self._draft.ledger.aliases_in(""):
            if alias.id == user.id:
                self._draft.set_alias(alias, kept=False)

    def move(
        self,
        known: Collection[KnownName],
        kind: EntityType,
        parts: list[str],
        *,
        with_contents: bool,
    ) -> None:
        """Makes some names of one entity mean the one at `parts`, and takes their statements along.

        If nothing else speaks of the entity, it goes there whole, with its id and history.
        """
        draft, texts = self._draft, {each.text for each in known}
        entity, target = draft[next(iter(known)).id], locate(draft, kind, parts)
        if entity.id in self._gone or (target and target.id == entity.id):
            return
        said = [s for s in draft.statements(entity.id).values() if s.lists and s.part != IMPLIED]
        is_whole = all(_is_about(s, entity.id, texts) for s in said) and (
            with_contents or all(child.type.is_attached for child in self._children(entity))
        )
        if is_whole and target is None and kind is entity.type:
            above = kind.parent_of(parts)
            self._put_under(entity, above and self._placement.ensure(*above), parts[-1])
            return
        target = target or self._placement.ensure(kind, parts)
        if is_whole and (kind is entity.type or not self._children(entity)):
            self._absorb(entity, target)
        else:
            self._moves[entity.id].append((texts, target.id))
            self._note_move(entity, target)
            self._rename(known, target)

    def _children(self, entity: Entity) -> list[Entity]:
        stored = (child.id for child in self._draft.ledger.children(entity.id))
        found = (self._draft.entity(each) for each in {*stored, *self._arrived[entity.id]})
        return sorted(
            (e for e in found if e and e.parent_id == entity.id and e.id not in self._gone),
            key=lambda child: child.full_name,
        )

    def _note_move(self, entity: Entity, to: Entity) -> None:
        if entity.parent_id:
            self._left.setdefault(entity.parent_id, to.parent_id)
        for each in (to, *self._draft.ancestors(to)):
            self._arrived[each.parent_id or ""].add(each.id)

    def _rename(self, known: Collection[KnownName], target: Entity) -> None:
        for each in known:
            self._draft.identity_changes.names[each._replace(id=target.id)] = True

    def _put_under(self, entity: Entity, parent: Entity | None, name: str) -> None:
        parts = entity.type.name_under(names.split(parent.full_name) if parent else [], name)
        placed = replace(entity, parent_id=parent.id if parent else None)
        self._draft.rename(placed, names.join(parts), Cause(entity.id, self._author))
        self._note_move(entity, self._draft[entity.id])
        for child in self._children(entity):
            self._put_under(child, self._draft[entity.id], names.split(child.full_name)[-1])

    def _absorb(self, entity: Entity, survivor: Entity) -> None:
        draft = self._draft
        for child in self._children(entity):
            name = names.split(child.full_name)[-1]
            parts = child.type.name_under(names.split(survivor.full_name), name)
            twin = locate(draft, child.type, parts)
            if twin and twin.id != child.id and twin.id not in self._gone:
                self._absorb(child, twin)
            else:
                self._put_under(child, survivor, name)
        for alias in draft.ledger.aliases_in(entity.id):
            if not draft.aliases(survivor.id, alias.name):
                draft.set_alias(alias._replace(scope=survivor.id), kept=True)
        self._gone[entity.id] = survivor.id
        self._moves[entity.id] = [(None, survivor.id)]
        self._note_move(entity, survivor)
        self._rename(draft.identities.names_of(entity.id), survivor)

    def finish(self) -> None:
        """Carries out the moves. A merged stand-in is erased, unless a person merged it."""
        draft = self._draft
        draft.keeps_tags = False
        self._merge_emptied_containers()
        to_erase = {each for each in self._gone if not self._merged and self._is_bare(each)}
        for entity_id, survivor_id in self._gone.items():
            if entity_id not in to_erase and draft[entity_id].type is not draft[survivor_id].type:
                # Its history stays where it was.
                to_erase -= {each.id for each in draft.ancestors(draft[entity_id])}
        _move_statements(draft, self._moves, self._author, self._merged)
        draft.usage.merges |= self._gone
        for entity_id, survivor_id in self._gone.items():
            if draft[entity_id].type.name == CASE:
                case_results.join(draft, entity_id, survivor_id, Cause(survivor_id, self._author))
            runs.join(draft, entity_id, survivor_id, Cause(survivor_id, self._author))
            if entity_id in to_erase:
                draft.erase(entity_id, Cause(entity_id, self._author))
            else:
                self._keep_for_history(draft[entity_id], draft[survivor_id])
        self._imply_containers()

    def _is_bare(self, entity_id: str) -> bool:
        said = self._draft.stored_statements(entity_id).values()
        is_bare = all(s.is_stand_in or s.source == SYSTEM for s in said)
        return is_bare and not self._draft.identities.merged_into(entity_id)

    def _merge_emptied_containers(self) -> None:
        """Merges each implied container that is now empty into the one that has its contents."""
        draft = self._draft
        while self._left:
            deepest = max(self._left, key=lambda each: len(draft[each].full_name))
            container, successor = draft[deepest], self._left.pop(deepest)
            said = draft.statements(deepest).values()
            is_stated = any(s.lists and s.part != IMPLIED for s in said)
            if deepest in self._gone or is_stated or self._children(container) or not successor:
                continue
            is_edited = any(s.source == PEOPLE for s in said)
            if successor != deepest and (draft[successor].type is container.type or not is_edited):
                self._absorb(container, draft[successor])

    def _keep_for_history(self, entity: Entity, survivor: Entity) -> None:
        """Keeps a merged entity for its history, under a name that nothing else will take."""
        draft, cause = self._draft, Cause(entity.id, self._author)
        name = f"{names.split(entity.full_name)[-1][:900]} (merged {entity.id})"
        home = survivor if survivor.type is entity.type else entity
        moved = replace(entity, parent_id=home.parent_id)
        draft.rename(moved, names.join([*names.split(home.full_name)[:-1], name]), cause)
        draft.restate(entity.id, {}, cause)
        draft.identity_changes.merges[entity.id] = survivor.id

    def _imply_containers(self) -> None:
        """Each source that lists a moved entity also implies its new containers."""
        draft = self._draft
        arrived = [draft[each] for held in self._arrived.values() for each in held]
        arrived = [entity for entity in arrived if not entity.type.is_attached]
        for entity in arrived:
            sources = {s.source for s in draft.statements(entity.id).values() if s.lists}
            for container in draft.ancestors(entity):
                for source in sources:
                    cause = Cause(container.id, self._author)
                    draft.state(container, Statement(source, IMPLIED, {}), cause)
        for entity in arrived:  # What is retired has a new container that is retired too.
            retired = [s.source for s in draft.statements(entity.id).values() if s.retired]
            for container in draft.ancestors(entity):
                if retired and not draft.statements(container.id):
                    implied = Statement(retired[0], IMPLIED, {}, retired=True)
                    draft.state(container, implied, Cause(container.id, self._author))


def _is_about(statement: Statement, entity_id: str, texts: Texts) -> bool:
    return texts is None or any(statement.names.get(text) == entity_id for text in texts)


class _Arrival(NamedTuple):
    statement: Statement
    origin: Entity
    mark: str
    """What tells its source's later records from those about the entity that it joins."""


def _move_statements(draft: Draft, moves: Moves, author: str, merged: str | None) -> None:
    """Moves statements between entities, and redirects each reference to them."""
    referrers = (other for each in moves for other in draft.ledger.referrers(each))
    arriving: dict[str, list[_Arrival]] = defaultdict(list)
    for holder in [draft[each] for each in dict.fromkeys([*moves, *referrers])]:
        before, staying = draft.statements(holder.id), {}
        for key, statement in before.items():
            moved = statement if key[0] == SYSTEM else redirected(statement, moves)
            home = _destination(draft, holder, moved, _mapping(statement, [holder.id], moves))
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
    """If only annotations are left about an entity, they keep it alive from now on."""
    if any(each.keeps_alive or each.retired for each in statements.values()):
        return statements
    return {key: replace(each, annotates=False) for key, each in statements.items()}


def _mapping(statement: Statement, ids: Collection[str], moves: Moves) -> dict[str, str]:
    return {
        old: new
        for old in ids
        for texts, new in moves.get(old, ())
        if _is_about(statement, old, texts)
    }


def redirected(statement: Statement, moves: Moves) -> Statement:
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


def _destination(
    draft: Draft, holder: Entity, moved: Statement, mapping: dict[str, str]
) -> str | None:
    """The id that a statement goes to. `None` for an edge whose two ends become one."""
    if not holder.is_edge:
        return mapping.get(holder.id, holder.id)
    ends = [identity.id_of(moved.body.get(end) or holder.document[end]) for end in ENDS]
    if identity.edge_id(*ends) == holder.id:
        return holder.id
    was_loop = holder.document[ENDS[0]] == holder.document[ENDS[1]]
    return edge_between(draft, *ends).id if ends[0] != ends[1] or was_loop else None


def _fitted(statement: Statement, origin: Entity, home: Entity) -> Statement:
    """Fits a statement to an entity of another type. A tool's statement becomes a placeholder."""
    if home.type is origin.type or not statement.body:
        return statement
    if statement.is_amendment:
        return replace(statement, body=fitting(home.type.structure, statement.body))
    return replace(statement, body={PLACEHOLDER: True})


def _joined(draft: Draft, entity: Entity, arriving: list[_Arrival]) -> dict[Key, Statement]:
    """Joins statements. The entity's own count as later, and win. It is live if any part was."""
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
