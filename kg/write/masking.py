"""Keeps what is known to be personal out of stored samples, also once its field is renamed."""

from collections.abc import Iterator
from dataclasses import replace

from kg.model import identity, renames, samples
from kg.model.documents import Path, have_same_parts
from kg.model.entities import Entity
from kg.model.merging import merge, removal_key
from kg.model.samples import Mask, fields_in, is_under, plain
from kg.model.statements import EDITS, MASKED, PEOPLE, SYSTEM, Statement, stamp
from kg.model.structure import Document, Structure
from kg.write.draft import Draft

_NOTE = (SYSTEM, MASKED)
_Noted = dict[Path, bool]
"""The fields that are masked without a tag. True for one that has gone and has no successor yet."""
_VERSIONS_BACK = 100
_FEW_FIELDS = 5
"""When more come at once, a source has listed the asset in full for the first time."""


def masked(draft: Draft, entity: Entity, statement: Statement) -> Statement:
    """A new statement with its sample masked, by the entity's tags in the draft so far."""
    if not statement.body.get(samples.FIELD):
        return statement
    structure, said = entity.type.structure, draft.statements(entity.id)
    every = (said | {statement.key: stamp(structure, statement, said.values())}).values()
    return _under(Mask(structure, merge(structure, every), every, draft.entity), statement)


def _under(mask: Mask, statement: Statement) -> Statement:
    """The statement with its sample masked. It is the same object if nothing is hidden."""
    sample = statement.body.get(samples.FIELD)
    if not sample or (hidden := mask.over(sample)) == sample:
        return statement
    return replace(statement, body=statement.body | {samples.FIELD: hidden})


def mask_statements(draft: Draft, entity: Entity, merged: Document) -> bool:
    """Masks stored samples, since a tag may come later. Returns whether it changed any."""
    before = draft.statements(entity.id)
    if not any(samples.FIELD in each.body for each in before.values()):
        return False
    mask = Mask(entity.type.structure, merged, before.values(), draft.entity)
    after = {key: _under(mask, statement) for key, statement in before.items()}
    if after != before:
        draft.restate(entity.id, after, draft.touched[entity.id])
    return after != before


def follow_masks(draft: Draft, entity: Entity, merged: Document) -> None:
    """Notes the masked fields that go, and masks those that may have taken their place.

    Few sources tell a rename from a drop and an addition, so each new field may be the old one.
    """
    if not entity.type.has_named_parts or entity.id in draft.erased:
        return
    structure, before = entity.type.structure, draft.stored(entity.id)
    joined = (old for old, new in draft.identity_changes.merges.items() if new == entity.id)
    notes = (draft.stored_statements(each).get(_NOTE) for each in (entity.id, *joined))
    noted = {tuple(path): awaits for note in notes if note for path, awaits in note.note}
    if not (noted or (before and b'"tagFQN"' in before.encoded)):
        return
    if before and not have_same_parts(structure, before.document, merged):
        noted = _with_successors(draft, before, merged, noted)
    if noted:
        tagged, decided = Mask(structure, merged, (), draft.entity), _decided(draft, entity)
        fields = {plain(path) for path, _ in fields_in(structure, merged)}
        noted = {
            path: awaits
            for path, awaits in noted.items()
            if plain(path) not in fields
            or not (tagged.covers(path) or is_under(plain(path), decided))
        }
    note = [[list(path), awaits] for path, awaits in sorted(noted.items())]
    draft.note(entity.id, _NOTE, note, draft.touched[entity.id])


def _with_successors(draft: Draft, before: Entity, merged: Document, noted: _Noted) -> _Noted:
    structure, noted = before.type.structure, dict(noted)
    stored, said = draft.stored_statements(before.id), draft.statements(before.id)
    mask, log = samples.mask_of(before, stored.values(), draft.entity), renames.of(said.values())

    def changes(old: Document, new: Document) -> tuple[list[Path], list[Path]]:
        """The masked fields that went, and all that came. A known rename is neither."""
        had, has, gone = _leaves(structure, old), _leaves(structure, new), []
        still = {plain(path) for path, _ in fields_in(structure, new)}
        for path in (path for key, path in had.items() if key not in still):
            today = has.pop(plain(renames.todays_path(path, log)), None)
            if mask.covers(path) and today:
                noted.update({path: False, today: False})
            elif mask.covers(path):
                gone.append(path)
        return gone, [path for key, path in has.items() if key not in had and key not in existed]

    existed, known = _leaves(structure, before.document), {*map(plain, noted)}
    gone, came = changes(before.document, merged)
    for old, new in _restated(draft, before):  # Another source may still list the old name.
        dropped, added = changes(old, new)
        if dropped and added:
            noted |= dict.fromkeys(added, False)
    if gone and not came:
        noted = dict.fromkeys(_last_added(draft, before, gone), False) | noted
    noted |= dict.fromkeys(gone, True)
    back = {*map(plain, came)}
    noted = {path: awaits and plain(path) not in back for path, awaits in noted.items()}
    if any(noted.values()) and (new_paths := [p for p in came if plain(p) not in known]):
        # Each new field may be the successor of one that went. The others stay noted.
        waiting = [path for path, awaits in noted.items() if awaits]
        noted |= dict.fromkeys([*waiting[: len(new_paths)], *new_paths], False)
    return noted


def _last_added(draft: Draft, entity: Entity, gone: list[Path]) -> list[Path]:
    """The fields last added beside those that now go, as a migration in two steps adds them."""
    structure = entity.type.structure
    now = _leaves(structure, entity.document)
    for number in reversed(range(max(1, entity.version - _VERSIONS_BACK), entity.version)):
        if not (earlier := draft.ledger.version(entity.id, number)):
            break
        had = _leaves(structure, earlier.document)
        if had.keys().isdisjoint(map(plain, gone)):
            break
        if added := [path for key, path in now.items() if key not in had and path not in gone]:
            return added if len(added) <= _FEW_FIELDS else []
    return []


def _leaves(structure: Structure, document: Document) -> dict[Path, Path]:
    """The paths of the fields that have no children, by their plain spelling."""
    found = fields_in(structure, document)
    return {plain(path): path for path, field in found if not field.get("children")}


def _restated(draft: Draft, entity: Entity) -> Iterator[tuple[Document, Document]]:
    stored = draft.stored_statements(entity.id)
    for key, new in draft.statements(entity.id).items():
        if key in stored and new is not stored[key] and not new.is_amendment:
            yield stored[key].body, new.body


def _decided(draft: Draft, entity: Entity) -> set[Path]:
    """The fields of which a person has said whether they are personal."""
    edits, found = draft.statements(entity.id).get((PEOPLE, EDITS)), set()
    for path, field in fields_in(entity.type.structure, edits.body) if edits else ():
        given = (label["tagFQN"] for label in field.get("tags") or ())
        tags = map(identity.id_of, (*given, *field.get(removal_key("tags"), ())))
        if any(samples.is_about_privacy(tag, draft.entity) for tag in tags):
            found.add(plain(path))
    return found
