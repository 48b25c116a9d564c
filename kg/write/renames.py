"""Decides on renames: those that a person asks for, and those that a snapshot's ids show.

`Draft` then renames an entity, and `column_renames.py` a column.
"""

from collections import defaultdict
from contextlib import suppress
from dataclasses import replace

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.model import amendments, names
from kg.model.documents import PartIndex, paths_in
from kg.model.entities import Entity
from kg.model.finder import Ref, Subject, find, find_entity
from kg.model.records import Snapshot
from kg.model.references import Reference, locate
from kg.model.statements import EDITS, KEPT_TAGS, PEOPLE, RENAMED, SYSTEM, Statement
from kg.write.column_renames import rename_column
from kg.write.deletion import refuse_built_in
from kg.write.draft import Cause, Draft
from kg.write.edges import edge_between
from kg.write.moves import Moves, redirected
from kg.write.removal_report import edited_edges
from kg.write.schema import FaultError, check_name
from kg.write.staging import RecordBuffer


def find_even_gone(draft: Draft, ref: Ref) -> Subject:
    """As `find`, but also a column that a live asset used to have, or a deleted entity."""
    try:
        return find(draft, ref)
    except NotFoundError:
        parts = names.split(Reference.of(ref, draft.model).name or "")
        for length in range(len(parts) - 1, 0, -1):
            with suppress(UsageError):
                holder = find_entity(draft, names.join(parts[:length]))
                bodies = [each.document for each in draft.ledger.versions(holder.id)]
                bodies += [each.body for each in draft.statements(holder.id).values()]
                path = tuple(parts[length:])
                if any(path in paths_in(holder.type.structure, body) for body in bodies):
                    return Subject(holder, path)
        with suppress(NotFoundError):
            return find(draft, ref, deleted=True)
        raise


def rename(draft: Draft, subject: Subject, written: str, author: str) -> Entity:
    """Renames an entity or a column, and returns the entity.

    If the subject has gone, people's work on it moves to what has the new name.
    """
    entity = subject.entity
    if subject.path and not entity.deleted:
        _rename_column(draft, subject, _checked(entity, _column_name(subject, written)), author)
    elif entity.deleted:
        return _move_edits_to_successor(draft, subject, written, author)
    else:
        _rename_entity(draft, entity, written, author)
    return entity


def _rename_entity(draft: Draft, entity: Entity, written: str, author: str) -> None:
    refuse_built_in(draft, entity, "renamed")
    name = _checked(entity, _entity_name(draft, entity, _checked_text(entity, written)))
    full_name = names.join([*names.split(entity.full_name)[:-1], name])
    if full_name == entity.full_name:
        return
    for other in draft.named(full_name):
        if other.type is entity.type:
            holder = f"deleted {other.in_words}" if other.deleted else other.in_words
            cure = f", or run: delete --hard {other.typed_name}" if other.deleted else "."
            raise _refusal(entity, f"the {holder} has that name. Choose another{cure}")
    draft.rename_whole(entity, full_name, Cause(entity.id, author))


def _bare(written: str) -> str:
    parts = names.split(written)
    return parts[0] if len(parts) == 1 and names.quote(parts[0]) == written else written


def _entity_name(draft: Draft, entity: Entity, written: str) -> str:
    """The last part of the new name. People write that alone, even with dots, or the full name."""
    parts = names.split(written)
    fitted = entity.type.fit(parts) if entity.parent_id else None
    above = entity.type.parent_of(fitted) if fitted and len(parts) > 1 else None
    if above and (parent := locate(draft, *above)):
        if parent.id != entity.parent_id:
            raise UsageError(f"A rename cannot move the {entity} to the {parent}.")
        return parts[-1]
    return _bare(written)


def _column_name(subject: Subject, written: str) -> str:
    """A column's new name may also follow the end of its table's, as in `orders.total`."""
    *holder, name = names.split(written) or [""]
    is_within = holder and names.split(subject.full_name)[-1 - len(holder) : -1] == holder
    return name if is_within else _bare(written)


def _checked_text(entity: Entity, written: str) -> str:
    if written != written.encode(errors="replace").decode():
        raise _refusal(entity, "the new name is not valid Unicode. Use UTF-8.")
    return written


def _checked(entity: Entity, name: str) -> str:
    try:
        check_name(_checked_text(entity, name), "/name")
    except FaultError as fault:
        raise _refusal(entity, fault.message) from None
    return name


def _refusal(entity: Entity, message: str) -> RefusedError:
    return RefusedError([entity.finding(message, "/name")])


def _rename_column(draft: Draft, subject: Subject, name: str, author: str) -> None:
    entity = subject.entity
    parts = PartIndex(entity.type.structure, entity.document, entity.iri)
    new = Subject(entity, (*subject.path[:-1], name))
    if new == subject:
        return
    if subject.iri in parts.iris and new.iri in parts.iris:
        raise _refusal(entity, f'it already has "{names.join(new.path)}". Choose another name.')
    if subject.iri not in parts.iris:
        name = find(draft, new.full_name, [entity.type.name]).path[-1]
    rename_column(draft, entity, subject.path, name, PEOPLE, Cause(entity.id, author))


def _move_edits_to_successor(draft: Draft, subject: Subject, written: str, author: str) -> Entity:
    old, name = subject.entity, _checked_text(subject.entity, written)
    sibling = locate(draft, old.type, [*names.split(old.full_name)[:-1], _bare(name)])
    try:
        new = sibling or find_entity(draft, name, [old.type.name])
    except NotFoundError:
        new = old
    if subject.path or new.deleted:
        raise NotFoundError(
            f"{old} is deleted. Bring it back with: undelete {old.typed_name}, or rename it to "
            f"the live {old.type.name} that is to get what people wrote on it."
        )
    cause = Cause(new.id, author)
    moves: Moves = {old.id: [(None, new.id)]}
    for holder in (old, *edited_edges(draft, old)):
        home = new
        if holder.is_edge:
            start, end = (new.id if each == old.id else each for each in holder.end_ids)
            if start == end:
                continue
            home = edge_between(draft, start, end)
        for key, statement in draft.statements(holder.id).items():
            if key == (PEOPLE, EDITS) or (holder.is_edge and key[0] == PEOPLE):
                _add(draft, home, redirected(statement, moves), cause)
                draft.withdraw(holder.id, key, cause)
    for holder_id in draft.ledger.referrers(old.id, fields_only=True):
        if kept := draft.statements(holder_id).get((SYSTEM, KEPT_TAGS)):
            draft.note(holder_id, kept.key, redirected(kept, moves).note, cause)
    return new


def _add(draft: Draft, entity: Entity, statement: Statement, cause: Cause) -> None:
    """What people have written under the new name wins."""
    body = statement.body
    if own := draft.statements(entity.id).get(statement.key):
        body = amendments.combine(entity.type.structure, body, own.body)
    draft.state(entity, replace(statement, body=body, changed={}), cause)


def follow(draft: Draft, snapshot: Snapshot, records: RecordBuffer) -> list[tuple[str, str]]:
    """Renames what a snapshot lists under a new name. Returns each old and new full name."""
    source, listed = snapshot.source, records.stable_ids(snapshot.source)
    stored, renamed = defaultdict(set), []
    for entity_id, type_name, name, stable_id in (
        draft.ledger.sources.identified(source) if listed else ()
    ):
        for key in {entity_id, stable_id}:
            stored[type_name, key].add((entity_id, name))
    for (kind, stable_id), new_names in listed.items():  # Containers come first.
        had = stored.get((kind.name, stable_id), ())
        same = {name for _, name in had}.intersection(new_names)
        gone = [draft[entity_id] for entity_id, name in had if name not in same]
        new = [name for name in new_names if name not in same]
        if len(gone) == len(new) == 1 and _is_rename(draft, snapshot, records, gone[0], new[0]):
            entity, former = gone[0], gone[0].full_name
            name = names.join([*names.split(former)[:-1], names.split(new[0])[-1]])
            _forget_tool_names(draft, entity, source)
            draft.rename_by_source(entity, name, source)
            renamed.append((former, name))
    return renamed


def _is_rename(
    draft: Draft, snapshot: Snapshot, records: RecordBuffer, entity: Entity, name: str
) -> bool:
    """Whether the old name has gone, and the new one is new in the same container."""
    kind, parts, said = entity.type, names.split(name), draft.statements(entity.id)
    above, own = kind.parent_of(parts), names.split(entity.full_name)[-1]
    parent = above and locate(draft, *above)
    if (parent.id if parent else None) != entity.parent_id or (above and not parent):
        return False
    if entity.deleted or parts[-1] == own or records.lists(kind, names.join([*parts[:-1], own])):
        return False
    if entity.full_name in snapshot.spared:
        return False
    if not snapshot.observes and any(
        each.keeps_alive and each.observed is not None and each.source != snapshot.source
        for each in said.values()
    ):
        return False  # A crawl still sees the old one, as when dbt has left its table behind.
    if (holder := locate(draft, kind, parts)) is None:
        return True
    # A former name is new only to the source that took it away.
    note = said.get((snapshot.source, RENAMED))
    return holder.id == entity.id and note is not None and note.note[1] == own


def _forget_tool_names(draft: Draft, entity: Entity, source: str) -> None:
    """Frees the tool's old names, which the source may use for something else from now on."""
    for each in (entity, *draft.descendants(entity)):
        said = (s for s in draft.statements(each.id).values() if s.source == source)
        used = {text for statement in said for text in statement.names}
        for known in draft.identities.names_of(each.id):
            if known.text in used:
                draft.identity_changes.names[known] = False
