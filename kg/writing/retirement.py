"""Retracts what a source no longer says, or all that it ever said."""

from collections import defaultdict
from collections.abc import Iterable

from kg.errors import NotFoundError, RefusedError
from kg.findings import Finding
from kg.gate.admission import Prelude
from kg.gate.draft import Cause, Draft, links_of
from kg.gate.naming import written_name
from kg.gate.submissions import FaultError
from kg.governance.oversight import Oversight
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.entities import ENDS, ChangeKind, Entity
from kg.model.records import Record, Snapshot
from kg.model.references import Reference, candidates, locate
from kg.model.statements import IMPLIED, PLACEHOLDER, SYSTEM
from kg.model.types import LINEAGE
from kg.writing.commit import append, tell
from kg.writing.intake import Intake

ALWAYS_ALLOWED = 10
"""Retiring more assets than this needs force, if they are also more than half of the source's."""

_STAND_INS = {IMPLIED, PLACEHOLDER}
_Parts = dict[str, set[str]]
"""The parts of one source's statements, by entity id."""


def count_assets(ledger: Ledger, source: str) -> int:
    return ledger.count_stated(source, without_parts=(IMPLIED, PLACEHOLDER))


def due(
    ledger: Ledger, snapshot: Snapshot, intake: Intake, waiting: list[Record], guard: int | None
) -> Prelude | None:
    """Retires, in a draft, what a snapshot left out. `None` if that cannot be told.

    `guard` is how many assets the source had. Without it, any number may go.
    """
    draft, source = Draft(ledger), snapshot.source
    spared = _spared(draft, [*intake.refused_records, *waiting], source)
    if spared is None or (source in intake.unreadable_sources and snapshot.parts is None):
        return None
    missed: _Parts = defaultdict(set)
    unread = {*snapshot.spared, *(snapshot.out_of_sight if guard is not None else ())}
    stored = ((i, source, part) for i, part in ledger.stated_by(source, snapshot.parts))
    for entity_id, _, part in intake.spool.unstated(stored):
        if entity_id not in spared and not (unread and _lies_in(draft, draft[entity_id], unread)):
            missed[entity_id].add(part)
    stated = {
        entity_id: {
            s.part
            for s in draft.statements(entity_id).values()
            if s.source == source and not s.retired
        }
        for entity_id in missed
    }
    going: _Parts = {}
    families = tuple(part for part in snapshot.unread_parts if part.endswith(":"))
    for entity_id, unlisted in missed.items():
        if stated[entity_id] - unlisted - _STAND_INS:
            unlisted -= set(snapshot.unread_parts)
            unlisted = {part for part in unlisted if not part.startswith(families)}
        if unlisted:
            going[entity_id] = unlisted
    _keep_what_is_needed(draft, source, going)
    assets = sum(
        not draft[i].is_edge and bool(parts - _STAND_INS) and not stated[i] - parts - _STAND_INS
        for i, parts in going.items()
        if not draft[i].type.is_attached
    )
    if guard is not None and assets > max(ALWAYS_ALLOWED, guard / 2):
        message = (
            f'This would retire {assets} of the {guard} assets of the source "{source}", so '
            "nothing was stored. If the input is complete, use --force."
        )
        raise RefusedError([Finding(message)])
    return lambda draft: _set_aside(draft, source, going)


def _lies_in(draft: Draft, entity: Entity, full_names: set[str]) -> bool:
    if entity.is_edge:
        entity = draft[identity.id_of(entity.document["toEntity"])]
    return any(each.full_name in full_names for each in (entity, *draft.ancestors(entity)))


def remove_source(oversight: Oversight, source: str) -> int:
    """Returns how many entities and edges that deleted."""
    ledger = oversight.ledger
    with oversight.store.writing():
        known = [status.name for status in ledger.sources.all()]
        if source not in known:
            cure = names.did_you_mean(source, known) or " List them with: catagraph sources"
            raise NotFoundError(f"No source named {source!r}.{cure}")
        _set_aside(
            draft := Draft(ledger, oversight.actor.signature), source, _stated(ledger, source)
        )
        oversight.note("source.removed", f"source:{source}")
        verdict, warnings = append(oversight, draft)
        ledger.sources.forget(source)
        ledger.identities.forget(source)
    tell(oversight.warn, warnings)
    return sum(change.kind is ChangeKind.DELETED for change in verdict.entry.changes)


def _stated(ledger: Ledger, source: str) -> _Parts:
    stated: _Parts = defaultdict(set)
    for entity_id, part in ledger.stated_by(source):
        stated[entity_id].add(part)
    return stated


def _spared(draft: Draft, records: list[Record], source: str) -> set[str] | None:
    """A refused record still lists its entity. `None` if one cannot be told."""
    try:
        own = (record for record in records if record.source == source)
        return {entity_id for record in own for entity_id in _about(draft, record)}
    except (FaultError, AttributeError, KeyError, TypeError, UnicodeEncodeError):
        return None  # The record failed its schema, so it may have any form at all.


def _about(draft: Draft, record: Record) -> list[str]:
    entity_type = draft.model.type_named(record.body["entityType"])
    if entity_type and entity_type.name == LINEAGE:
        starts, ends = (
            candidates(draft, Reference.of(record.body[end], draft.model)) for end in ENDS
        )
        return [identity.edge_id(start.id, end.id) for start in starts for end in ends]
    parts = entity_type and written_name(entity_type, record.body)
    if not entity_type or not parts:
        raise FaultError("", "it has no name")
    entity = locate(draft, entity_type, parts)
    return [entity.id] if entity else []


def _is_last(draft: Draft, entity_id: str, source: str, parts: set[str]) -> bool:
    """Whether nothing but these statements lists the entity."""
    statements = draft.statements(entity_id).values()
    return all(s.source == source and s.part in parts for s in statements if s.lists)


def _keep_what_is_needed(draft: Draft, source: str, going: _Parts) -> None:
    """A container stays while it holds anything, and a placeholder while anything names it."""
    doomed = {i for i, parts in going.items() if _is_last(draft, i, source, parts)}

    def is_needed(entity_id: str) -> bool:
        if any(stays(child.id) for child in draft.ledger.contents(entity_id)):
            return True
        users = draft.ledger.referrers(entity_id) if going[entity_id] <= _STAND_INS else []
        return any(stays(user) and still_names(user, entity_id) for user in users)

    def stays(entity_id: str) -> bool:
        return entity_id not in doomed and not draft[entity_id].deleted

    def still_names(user: str, entity_id: str) -> bool:
        """The edge that another entity's field makes lasts only as long as that field's value."""
        kept = {
            key: s
            for key, s in draft.statements(user).items()
            if not (s.source == source and s.part in going.get(user, ()))
            and not (s.source == SYSTEM and draft[user].is_edge and s.part != entity_id)
        }
        return bool(kept) and any(
            link.target_id == entity_id for link in links_of(draft[user], kept)
        )

    while needed := {i for i in doomed if not draft[i].is_edge and is_needed(i)}:
        doomed -= needed
        for entity_id in needed:
            del going[entity_id]


def lists(draft: Draft, source: str, entity: Entity) -> bool:
    return any(s.source == source and s.lists for s in draft.statements(entity.id).values())


def unlist(draft: Draft, source: str, entities: Iterable[Entity]) -> None:
    """Makes a source list these no longer."""
    going: _Parts = {}
    for entity in entities:
        statements = draft.statements(entity.id).values()
        if parts := {s.part for s in statements if s.source == source and s.lists}:
            going[entity.id] = parts
    _keep_what_is_needed(draft, source, going)
    _set_aside(draft, source, going)


def _set_aside(draft: Draft, source: str, going: _Parts) -> None:
    for entity_id, parts in sorted(going.items()):
        cause = Cause(entity_id, source)
        keep_content = not draft[entity_id].is_edge and _is_last(draft, entity_id, source, parts)
        for part in parts:
            if keep_content:
                draft.retire(entity_id, (source, part), cause, retired=True)
            else:
                draft.withdraw(entity_id, (source, part), cause)
