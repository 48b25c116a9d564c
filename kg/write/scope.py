"""What a write is about, as against what merely follows from it, and where that lies."""

from collections.abc import Iterator

from kg.ledger.entries import Entry
from kg.model import identity, samples
from kg.model.entities import EXPIRES_AT, Change, Entity
from kg.model.presentation import Lookup
from kg.model.quality import DEFINITION
from kg.model.statements import REVIVED, SYSTEM, Statement
from kg.model.structure import Document, Structure
from kg.model.types import EntityType
from kg.write.draft import Draft

_BELONGS_TO = {"lineage": "toEntity", "dataContract": "entity"}
"""These lie where the assets in that field do."""
_MENTIONED = ("placeholder", "iri", "email", "contact")
"""All that readers tell of an asset or an owner that they only name."""
_MENTIONED_OF = {
    DEFINITION: ("appliesTo", "dataQualityDimension", "testPlatforms", "toolData"),
    "user": ("displayName",),
}
_LABELS = ("classification", "tag", "glossary", "glossaryTerm")
_OF_ALL_DOMAINS = ("user", "team", "classification")


def written(draft: Draft, entry: Entry) -> list[Change]:
    """A statement that is outvoted today may not be tomorrow, so it counts, with no difference."""
    changes = {change.after.id: change for change in entry.changes}
    ids = {i: None for i, change in changes.items() if _is_displaced(change)}
    ids |= dict.fromkeys([*entry.results, *entry.identities.merges.values()])
    for (entity_id, *key), new in entry.statements.items():
        old = draft.stored_statements(entity_id).get((key[0], key[1]))
        said = [each for each in (old, new) if each]
        if not (
            key[0] == SYSTEM
            or key[1] == REVIVED
            or entity_id in draft.erased
            or _is_masking(draft, entity_id, old, new)
            or _only_names(draft, draft[entity_id], said, is_changed=entity_id in changes)
        ):
            ids[entity_id] = None
    return [changes.get(each) or Change(draft[each], draft[each]) for each in ids]


def _is_displaced(change: Change) -> bool:
    """An edge is only ever erased with one of its ends."""
    before, after = change.before, change.after
    is_renamed = before is not None and before.full_name != after.full_name
    return not after.is_edge and (change.erased or is_renamed)


def _is_masking(draft: Draft, entity_id: str, old: Statement | None, new: Statement | None) -> bool:
    if not (old and new and samples.FIELD in new.body) or old.retired != new.retired:
        return False
    hidden = {samples.FIELD: None}
    return (
        draft.touched[entity_id].entity_id != entity_id and old.body | hidden == new.body | hidden
    )


def _only_names(draft: Draft, entity: Entity, said: list[Statement], *, is_changed: bool) -> bool:
    """Naming a thing, as an edge does its far end, may make a placeholder or a container of it."""
    if not all(s.is_stand_in and _is_mention(entity.type, s) for s in said):
        return False
    every = [*draft.stored_statements(entity.id).values(), *draft.statements(entity.id).values()]
    return not is_changed or all(s.is_stand_in or s.is_amendment for s in every)


def _is_mention(kind: EntityType, statement: Statement) -> bool:
    """Column lineage cites columns too, in a list that is partial."""
    usual = (*_MENTIONED, *_MENTIONED_OF.get(kind.name, ()))
    rest = {key: held for key, held in statement.body.items() if key not in usual}
    return not rest or (statement.partial and _has_only_names(kind.structure, rest))


def _has_only_names(structure: Structure, body: Document) -> bool:
    for key in body.keys() - {"name"}:
        field = structure.fields.get(key)
        if not (field and field.is_nested):
            return False
        parts = body[key] if field.many else [body[key]]
        if not all(_has_only_names(field.inner, part) for part in parts):
            return False
    return True


def is_bare_label(draft: Draft, change: Change) -> bool:
    """DataHub's connectors list each tag and term that they use, and say nothing of it."""
    before, after = change.before, change.after
    if after.type.name not in _LABELS or after.deleted or _is_displaced(change):
        return False
    old, new = draft.stored_statements(after.id), draft.statements(after.id)
    keys = [key for key, each in new.items() if old.get(key) is not each]
    said = [side[key] for side in (old, new) for key in keys if key in side]
    is_kept = old.keys() <= new.keys() and not (before and before.deleted)
    return is_kept and bool(said) and all(each.lists and not each.body for each in said)


def sides(draft: Draft, change: Change) -> Iterator[set[str]]:
    """Where an entity lies before a change and after it. Each of several assets is a side too."""
    if _expiry(change.after) not in (None, change.before and _expiry(change.before)):
        inside = draft.descendants(change.after)  # They will go with it.
        yield from (places(each, draft.__getitem__) for each in inside if not each.deleted)
    for entity, lookup in ((change.before, draft.stored), (change.after, draft.__getitem__)):
        if entity:
            yield from lies(entity, lookup)


def lies(entity: Entity, lookup: Lookup) -> list[set[str]]:
    return [places(each, lookup) for each in _assets(entity, lookup) or [entity]]


def arrival(draft: Draft, change: Change) -> list[set[str]]:
    """Where a new or a moved entity comes to stand. A domain of its own does not count here."""
    before, after = change.before, change.after
    if before and (after.deleted or before.parent_id == after.parent_id):
        return []
    if after.parent_id:
        return [places(draft[after.parent_id], draft.__getitem__)]
    return [{after.id}] if after.type.name in (*draft.model.services, *_OF_ALL_DOMAINS) else []


def own_places(draft: Draft, change: Change) -> set[str]:
    """These have a say and give no right: a contract's own domain, and a new entity's container."""
    before, after = change.before, change.after
    found = places(after, draft.__getitem__)
    if before:
        return found | places(before, draft.stored)
    return found | places(draft[after.parent_id or after.id], draft.__getitem__)


def losing(draft: Draft, change: Change) -> set[str]:
    """Where the entities lie that lose an owner, a tag or the like by its deletion."""
    before, after = change.before, change.after
    if not before or before.deleted or not (after.deleted or change.erased):
        return set()
    if after.is_edge or after.type.root.name in draft.model.services:
        return set()
    users = filter(None, map(draft.stored, draft.ledger.referrers(after.id)))
    live = (each for each in users if not each.deleted and after.iri.encode() in each.encoded)
    return {place for each in live for side in lies(each, draft.stored) for place in side}


def _expiry(entity: Entity) -> object:
    return entity.document.get(EXPIRES_AT)


def _assets(entity: Entity, lookup: Lookup) -> list[Entity]:
    held = entity.document.get(_BELONGS_TO.get(entity.type.name, ""), [])
    iris = [held] if isinstance(held, str) else held
    return [*filter(None, (lookup(identity.id_of(iri)) for iri in iris))]


def places(entity: Entity, lookup: Lookup) -> set[str]:
    """The ids of an entity, its containers, and the domains of the nearest of them that has any."""
    line = [*_with_containers(entity, lookup)]
    named = next(filter(None, (each.document.get("domains") for each in line)), ())
    domains = filter(None, (lookup(identity.id_of(iri)) for iri in named))
    return {each.id for each in line} | {
        each.id for domain in domains for each in _with_containers(domain, lookup)
    }


def _with_containers(entity: Entity | None, lookup: Lookup) -> Iterator[Entity]:
    while entity:
        yield entity
        entity = lookup(entity.parent_id) if entity.parent_id else None
