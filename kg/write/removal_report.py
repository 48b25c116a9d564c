"""The part of a report that lists what a write removed, and warns of people's work on it."""

import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator

from kg.findings import Finding
from kg.model import identity, mappings, names
from kg.model.documents import have_same_parts, named_parts, places
from kg.model.entities import ENDS, EXPIRES_AT, Change, ChangeKind, Entity, expiry_of
from kg.model.presentation import edits_of_missing_columns
from kg.model.renames import RenamedParts
from kg.model.reports import MOST_NAMED, CountedNames, RemovedContent
from kg.model.statements import EDITS, MISSING, PEOPLE, SYSTEM, is_listed
from kg.write import deletion
from kg.write.draft import Draft

_NEW_NAME = "NEW_NAME"


class RemovalReport:
    """Adds up the batches of one write. What a later batch puts back was not removed."""

    def __init__(self) -> None:
        self._gone: dict[str, dict[object, str]] = defaultdict(dict)
        """By kind, and then by IRI or IRIs, the name of each."""
        self._warnings: list[Finding] = []
        self._edited: list[Entity] = []
        """Entities that went with people's work on them."""
        self._created: dict[str, list[str]] = defaultdict(list)
        """By type, the first few full names."""

    def copy(self) -> "RemovalReport":
        same = RemovalReport()
        same._gone.update({kind: {**gone} for kind, gone in self._gone.items()})
        same._created.update({kind: [*made] for kind, made in self._created.items()})
        same._warnings, same._edited = [*self._warnings], [*self._edited]
        return same

    def add(self, draft: Draft, changes: Iterable[Change]) -> None:
        for change in changes:
            before, after = change.before, change.after
            is_new = before is None or change.kind is ChangeKind.RESTORED
            if is_new and len(created := self._created[after.type.name]) <= MOST_NAMED:
                created.append(after.full_name)
            if before is None:
                continue
            if change.kind is ChangeKind.DELETED:
                self._deleted(draft, before)
            elif change.kind is ChangeKind.RESTORED:
                self._gone["edges" if after.is_edge else "assets"].pop(after.id, None)
            elif change.kind is ChangeKind.UPDATED and not after.deleted:
                (self._remapped if after.is_edge else self._updated)(draft, before, after)
                self._warnings += _expiring(draft, before, after)

    @property
    def removed(self) -> RemovedContent:
        return RemovedContent(
            **{kind: CountedNames.of(gone.values()) for kind, gone in self._gone.items()}
        )

    @property
    def warnings(self) -> list[Finding]:
        return [*self._warnings, *map(self._kept_with, self._edited)]

    def _deleted(self, draft: Draft, entity: Entity) -> None:
        if entity.is_edge:
            self._gone["edges"][entity.id] = _arrow(draft, *(entity.document[e] for e in ENDS))
            return
        if entity.id in draft.identity_changes.merges:
            return
        self._gone["assets"][entity.id] = entity.full_name
        said = draft.statements(entity.id).values()
        of_edges = [s for e in _edges_at(draft, entity) for s in draft.statements(e.id).values()]
        if (PEOPLE, EDITS) in draft.statements(entity.id) or PEOPLE in {s.source for s in of_edges}:
            self._edited.append(entity)
        naming = {s.source for s in (*said, *of_edges) if s.lists and not s.is_stand_in} - {SYSTEM}
        if naming and not (entity.type.is_attached or is_listed(said)):
            message = f"{why_gone(draft, entity)} It is still named by {', '.join(sorted(naming))}."
            self._warnings.append(entity.finding(message))

    def _remapped(self, draft: Draft, before: Entity, after: Entity) -> None:
        had, has = (set(mappings.derivations(each.document)) for each in (before, after))
        for pair in has:
            self._gone["mappings"].pop(pair, None)
        for made, read in had - has:
            if "#" in made and (_today(draft, made), _today(draft, read)) not in has:
                self._gone["mappings"][made, read] = _arrow(draft, read, made)

    def _updated(self, draft: Draft, before: Entity, after: Entity) -> None:
        structure, said = after.type.structure, draft.statements(after.id)
        old, new = before.document, after.document
        if old.get("tags") == new.get("tags") and have_same_parts(structure, old, new):
            return
        parts = RenamedParts(after, new, said.values())
        had = named_parts(structure, old, after.iri).keys()
        lost = [iri for iri in had if parts.find(iri) is None]
        self._gone["columns"] |= {iri: _name(draft, iri) for iri in lost}
        tags = set(_tags(after))
        for pair in tags:
            self._gone["tags"].pop(pair, None)
        for node, tag in _tags(before):
            if (node if node == after.iri else parts.find(node), tag) not in tags:
                self._gone["tags"][node, tag] = f"{_name(draft, tag)} on {_name(draft, node)}"
        arrived = [identity.path_of(iri) for iri in parts.iris if iri not in had]
        for iri, fields in edits_of_missing_columns(after, said).items():
            if RenamedParts(before, old, ()).find(iri):
                path = identity.path_of(iri)
                alike = [each[-1] for each in arrived if each[:-1] == path[:-1]]
                message = _kept(
                    f'it no longer has "{names.join(path)}". What people wrote on that '
                    f"({', '.join(fields)})",
                    _name(draft, iri),
                    alike[0] if len(alike) == len(lost) == 1 else _NEW_NAME,
                )
                self._warnings.append(after.finding(message))

    def _kept_with(self, entity: Entity) -> Finding:
        created, own = self._created[entity.type.name], names.split(entity.full_name)[-1]
        alike = [each for each in created if names.split(each)[-1] == own]
        if not alike and len(self._edited) == 1:
            alike = created
        successor = alike[0] if len(alike) == 1 else _NEW_NAME
        message = _kept("it has gone. What people wrote on it", entity.typed_name, successor)
        return entity.finding(message)


def _expiring(draft: Draft, before: Entity, after: Entity) -> Iterator[Finding]:
    """Warns of an `expiresAt` in the past now, since the deletion itself will have no report."""
    time = expiry_of(after.document)
    if time is not None and time <= draft.time and time != expiry_of(before.document):
        inside = deletion.contents(draft, after, hard=False, recursive=True)
        listed = CountedNames.of(each.full_name for each in inside)
        held = f", with all that it holds: {listed}" * bool(inside)
        message = f"its {EXPIRES_AT} has passed, so it is about to be deleted{held}."
        yield after.finding(message)


def _kept(work: str, old: str, new: str) -> str:
    command = shlex.join(["catagraph", "rename", old, new])
    return f"{work} is kept. If it has a new name, move that there with: {command}"


def _edges_at(draft: Draft, entity: Entity) -> Iterator[Entity]:
    for other in map(draft.__getitem__, draft.ledger.referrers(entity.id)):
        if other.is_edge and entity.iri in (other.document[end] for end in ENDS):
            yield other


def edited_edges(draft: Draft, entity: Entity) -> Iterator[Entity]:
    """The edges at an entity that people have added, removed or described."""
    for edge in _edges_at(draft, entity):
        if any(source == PEOPLE for source, _ in draft.statements(edge.id)):
            yield edge


def why_gone(draft: Draft, entity: Entity) -> str:
    """Explains why an entity is deleted, if no person deleted it."""
    said = draft.statements(entity.id).values()
    if crawls := sorted(each.source for each in said if each.part == MISSING):
        return f"it is deleted, because {crawls[0]} no longer sees it."
    former = sorted({each.source for each in said if each.retired and not each.is_stand_in})
    return f"it is deleted, because {' and '.join(former) or 'its own source'} no longer lists it."


def _tags(entity: Entity) -> Iterator[tuple[str, str]]:
    for place in places(entity.type.structure, entity.document, entity.iri):
        if "tags" in place.structure.fields and place.structure.fields["tags"].label:
            yield from ((place.node, each["tagFQN"]) for each in place.value.get("tags", ()))


def _today(draft: Draft, column: str) -> str | None:
    return draft.parts(identity.id_of(column)).find(column)


def _name(draft: Draft, iri: str) -> str:
    return ".".join(
        [draft[identity.id_of(iri)].full_name, *map(names.quote, identity.path_of(iri))]
    )


def _arrow(draft: Draft, start: str, end: str) -> str:
    return f"{_name(draft, start)} -> {_name(draft, end)}"
