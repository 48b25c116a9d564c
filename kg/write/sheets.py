"""The rows of spreadsheets as a person's edits. A row is stored whole, or refused by itself."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.findings import Finding
from kg.model import amendments, identity, names, sheets
from kg.model.documents import Place
from kg.model.entities import Entity
from kg.model.finder import Subject, find, find_entity
from kg.model.limits import MAX_NAME_PARTS
from kg.model.records import SheetCell, SheetRow
from kg.model.references import locate
from kg.model.sheets import COLUMN, CREATED_TYPES, GLOSSARY_TYPES, OWNER_TYPES
from kg.model.statements import EDITS, PEOPLE
from kg.model.structure import Document
from kg.model.types import EntityType
from kg.progress import tracked
from kg.write import cells, curation
from kg.write.batch import Batch, Batches, WriteContext
from kg.write.cells import CellReader, RowChange
from kg.write.draft import Draft
from kg.write.editing import amend, linked

BATCH_ROWS = 2000
_OF_PARTS = (COLUMN, "field", "task")
_GLOSSARY, _TERM = GLOSSARY_TYPES


@dataclass(eq=False, slots=True)
class _Edit:
    row: SheetRow
    subject: Subject | None
    """`None` for an entity that is still to be made."""
    change: RowChange = field(default_factory=RowChange)

    def finding(self, message: str) -> Finding:
        row, subject = self.row, self.subject
        if subject is None:
            name = ".".join(filter(None, (row.name, row.column)))
            return Finding(message, entity=name or None).at(row.origin)
        kind = COLUMN if subject.path else subject.entity.type.name
        return Finding(message, "", subject.full_name, kind).at(row.origin)

    def blamed(self, message: str, path: str = "") -> Finding:
        """A finding that names the changed cell that a JSON Pointer leads to, or else all."""
        steps, changed = {*map(sheets.loose, path.split("/"))}, self.change.cells
        meant = [c for c in changed if sheets.loose(c.key.removeprefix(sheets.PROPERTY)) in steps]
        labels = ", ".join(each.label for each in meant or changed)
        return self.finding(f"{labels}: {message}" if labels else message)


class SheetEdits:
    """The rows of one ingestion. Its batches have to be asked for within one transaction."""

    def __init__(self, context: WriteContext, rows: Sequence[SheetRow]) -> None:
        self._context, self._rows = context, rows
        self.refused: list[Finding] = []

    def batches(self) -> Batches[list[Finding]]:
        """Terms and owners come first and together, as any row may name one. Returns warnings."""
        context, outdated = self._context, []
        edits, done = self._located(), 0
        for some in _in_batches(edits):
            context.progress("Storing rows", done, len(edits))
            yield (batch := SheetBatch(context, some, self.refused))
            outdated += [(each, cell) for each in batch.edits for cell in each.change.outdated]
            done += len(some)
        return _of_outdated(outdated)

    def _located(self) -> list[_Edit]:
        """Of two rows that contradict each other, neither is stored."""
        finder = _RowFinder(self._context.draft())
        said: dict[tuple[str, str], tuple[SheetCell, _Edit]] = {}
        found: dict[_Edit, list[str]] = {}
        for row in tracked(self._rows, self._context.progress, "Matching rows", len(self._rows)):
            edit, faults = _Edit(row, None), [row.fault] if row.fault else []
            edited = [cell for cell in row.cells if cells.is_edited(row, cell)]
            try:
                edit.subject = None if faults else finder.subject(row)
            except UsageError as error:
                if row.exported and not edited:
                    continue  # What it was about has gone since the export, and nothing is lost.
                faults.append(f"{row.label}: {error}")
            if row.exported and not (edited or edit.subject or faults):
                continue
            found[edit] = faults
            for cell in () if faults else edited:
                about = edit.subject.iri if edit.subject else row.name
                first, other = said.setdefault((about, cell.key), (cell, edit))
                if first.text != cell.text:
                    faults.append(_contradiction(cell, other.row))
                    found[other] = found[other] or [_contradiction(first, row)]
        self.refused += (edit.finding(each) for edit, faults in found.items() for each in faults)
        return [edit for edit, faults in found.items() if not faults]


def _contradiction(cell: SheetCell, other: SheetRow) -> str:
    return f"{cell.label}: {other.origin} says otherwise. Keep one row."


def _in_batches(edits: list[_Edit]) -> Iterator[list[_Edit]]:
    """The rows of one entity stay together, so that it gets one version."""
    first, by_entity = [], defaultdict(list)
    for edit in edits:
        if edit.subject is None or edit.subject.entity.type.name in CREATED_TYPES:
            first.append(edit)
        else:
            by_entity[edit.subject.entity.id].append(edit)
    if first:
        yield first
    batch: list[_Edit] = []
    for own in by_entity.values():
        batch += own
        if len(batch) >= BATCH_ROWS:
            yield batch
            batch = []
    if batch:
        yield batch


def _of_outdated(outdated: list[tuple[_Edit, SheetCell]]) -> list[Finding]:
    if not outdated:
        return []
    (edit, cell), others = outdated[0], len(outdated) - 1
    more = f" So it is with {names.counted(others, 'more cell')}." if others else ""
    message = "this was changed in the catalog after the export, and not in the sheet, so it stays."
    return [edit.finding(f"{cell.label}: {message}{more}")]


class _RowFinder:
    """Finds what rows are about. Most are about columns, so it looks for each table only once."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._types = {sheets.loose(name): name for name in draft.model.types} | {"term": _TERM}
        self._with_parts = [n for n, each in draft.model.types.items() if each.has_named_parts]
        self._holder = cache(self._find_holder)
        self._parts = cache(draft.parts)
        self._missing: dict[tuple[str, ...], str] = {}

    def subject(self, row: SheetRow) -> Subject | None:
        """`None` for a new glossary, term, team or user."""
        kind = self._types.get(sheets.loose(row.type))
        if row.column:
            if isinstance(holder := self._holder(row.name), str):
                cure = "" if holder.endswith("?") else ' Give its name under "table".'
                raise UsageError(holder + cure)
            found = self._part(holder, [row.column]) or self._part(holder, names.split(row.column))
            return found or self._former_part(holder, row.column)
        if kind in GLOSSARY_TYPES:
            return self._term(row, kind)
        if kind in OWNER_TYPES:
            known = _existing(self._draft, *_to_create(self._draft, row))
            return find(self._draft, known.id) if known else None
        if row.within and self._draft.named(row.within):
            return find(self._draft, f"{row.within}.{names.quote(row.name)}")
        *above, last = names.split(row.name)
        if above and not kind and (row.type in _OF_PARTS or not self._draft.named(row.name)):
            holder = self._holder(names.join(above))
            if not isinstance(holder, str) and (found := self._part(holder, [last])):
                return found
        if (cause := self._missing.get(tuple(above))) and not self._draft.ending_like(row.name):
            raise NotFoundError(cause)
        try:
            return find(self._draft, row.name, [kind] if kind else None)
        except NotFoundError:
            if not (kind or above):
                return find(self._draft, row.name, ["table"])  # Its error suggests a table.
            self._note_if_missing(above)
            raise

    def _note_if_missing(self, above: list[str]) -> None:
        """Looking for near names is slow, so the other columns of a missing table are spared it."""
        if above and ":" not in (name := names.join(above)) and isinstance(self._holder(name), str):
            try:
                find(self._draft, name)
            except NotFoundError as error:
                self._missing[tuple(above)] = str(error)

    def _find_holder(self, name: str) -> Entity | str:
        """The asset, or else why there is none."""
        try:
            with suppress(NotFoundError):
                return find_entity(self._draft, name, self._with_parts)
            return find_entity(self._draft, name, ["table"])
        except UsageError as error:
            return str(error)

    def _part(self, holder: Entity, path: list[str]) -> Subject | None:
        iri = self._parts(holder.id).find(identity.iri(holder.id, path))
        return Subject(holder, tuple(identity.path_of(iri))) if iri else None

    def _former_part(self, holder: Entity, name: str) -> Subject:
        """The column that has been renamed, or is spelt a little otherwise."""
        with suppress(NotFoundError):
            return find(self._draft, f"{holder.typed_name}.{name}")
        known = [names.join(identity.path_of(iri)) for iri in holder.parts]
        hint = names.did_you_mean(name, known) or " Correct the name: a sheet adds no column."
        raise NotFoundError(f'The {holder} has no column "{name}".{hint}')

    def _term(self, row: SheetRow, kind: str) -> Subject | None:
        if len(parts := names.split(row.name)) > MAX_NAME_PARTS:
            raise UsageError(f"A full name has at most {MAX_NAME_PARTS} parts. Shorten it.")
        if kind == _TERM and len(parts) == 1:
            with suppress(NotFoundError):
                return find(self._draft, row.name, GLOSSARY_TYPES)
            raise UsageError(
                f'No term named "{row.name}". To create it, name its glossary under "glossary".'
            )
        if kind == _GLOSSARY and parts[1:]:
            raise UsageError("A glossary's name that holds a dot needs double quotes around it.")
        known = _existing(self._draft, *_to_create(self._draft, row))
        return find(self._draft, known.id) if known else None


def _to_create(draft: Draft, row: SheetRow) -> tuple[EntityType, list[str]]:
    """The type and the name of a row that may create its entity. A user's name may hold dots."""
    parts = names.split(row.name)
    if (kind := sheets.loose(row.type)) in OWNER_TYPES:
        return draft.model.types[kind], [row.name] if parts[1:] else parts
    return _glossary_type(draft, parts), parts


def _glossary_type(draft: Draft, parts: list[str]) -> EntityType:
    return draft.model.types[_TERM if parts[1:] else _GLOSSARY]


def _existing(draft: Draft, kind: EntityType, parts: list[str]) -> Entity | None:
    """The entity that has or had this name, in any letter case."""
    alike = (each for each in draft.in_any_case(names.join(parts)) if each.type is kind)
    return locate(draft, kind, parts) or next(alike, None)


class SheetBatch(Batch):
    """Rows in a draft, which is made again whenever one of them is refused."""

    def __init__(self, context: WriteContext, edits: list[_Edit], refused: list[Finding]) -> None:
        super().__init__(context.draft())
        self._context, self._refused = context, refused
        self._author = context.actor.name
        self._new = {each for each in edits if each.subject is None}
        self.edits = edits
        self._plan()

    @property
    def listed(self) -> set[str]:
        """The ids of the entities that the remaining rows are about."""
        return {each.subject.entity.id for each in self.edits if each.subject}

    def _plan(self) -> None:
        while True:
            self.draft = self._context.draft()
            reader = CellReader(self.draft, self._author)
            faults = self._create() or self._revise(reader)
            self._leave_out(faults)
            if self._new.isdisjoint(faults) and not (faults and reader.has_made_users):
                return  # The refused rows have left nothing in the draft.

    def _leave_out(self, faults: dict[_Edit, list[Finding]]) -> None:
        self._refused += (finding for found in faults.values() for finding in found)
        self.edits = [each for each in self.edits if each not in faults]

    def _create(self) -> dict[_Edit, list[Finding]]:
        """Makes the new entities, each after its parent."""
        faults = {}
        new = (each for each in self.edits if each in self._new)
        for edit in sorted(new, key=lambda each: len(names.split(each.row.name))):
            edit.subject = None
            try:
                edit.subject = Subject(self._ensured(*_to_create(self.draft, edit.row)))
            except RefusedError as error:
                faults[edit] = [
                    edit.finding(f"{edit.row.label}: {e.message}") for e in error.findings
                ]
        return faults

    def _ensured(self, kind: EntityType, parts: list[str]) -> Entity:
        """Finds or makes an entity, and a term's glossary. A parent term has to be there."""
        draft, above, parent = self.draft, parts[:-1], None
        if found := _existing(draft, kind, parts):
            return found
        if len(above) == 1:
            parent = self._ensured(_glossary_type(draft, above), above)
        elif above and not (parent := _existing(draft, kind, above)):
            message = f'there is no term "{names.join(above)}". Give it a row, or correct the name.'
            raise RefusedError([Finding(message)])
        return curation.create(draft, kind, parts[-1], parent.id if parent else None, self._author)

    def _revise(self, reader: CellReader) -> dict[_Edit, list[Finding]]:
        faults = {}
        by_entity: dict[str, list[tuple[_Edit, Place]]] = defaultdict(list)
        for edit in self.edits:
            assert edit.subject is not None
            entity = self.draft[edit.subject.entity.id]
            whole = Place(entity.type.structure, entity.document, entity.iri, "")
            place = entity.parts[edit.subject.iri] if edit.subject.path else whole
            edit.change = reader.change(edit.row, place)
            if edit.change.faults:
                faults[edit] = [*map(edit.finding, edit.change.faults)]
            elif edit.change.cells:
                by_entity[entity.id].append((edit, place))
        for entity_id, changing in by_entity.items():
            if self._store(self.draft[entity_id], changing):  # Find out which rows are at fault.
                for edit, place in changing:
                    if found := self._store(self.draft[entity_id], [(edit, place)]):
                        faults[edit] = [edit.blamed(each.message, each.path) for each in found]
        return faults

    def _store(self, entity: Entity, changing: list[tuple[_Edit, Place]]) -> list[Finding]:
        """Puts the rows of one entity into the draft, or else returns what is wrong with them."""
        before = _nested(entity, ((place, edit.change.before) for edit, place in changing))
        after = _nested(entity, ((place, edit.change.after) for edit, place in changing))
        try:
            old, new = (linked(self.draft, entity, each, self._author) for each in (before, after))
        except RefusedError as error:
            return error.findings
        amendment = amendments.between(entity.type.structure, old, new)
        self.draft.claim(entity, amendment)
        amend(self.draft, entity, (PEOPLE, EDITS), amendment, self._author)
        return []

    def leave_out_faulty(self) -> bool:
        """A violation is blamed on the row of its column, or else on those of its entity."""
        by_node: dict[str, list[_Edit]] = defaultdict(list)
        for edit in self.edits:
            if edit.subject and (edit.change.cells or edit in self._new):
                by_node[edit.subject.iri].append(edit)
                by_node[edit.subject.entity.id].append(edit)
        faults: dict[_Edit, list[Finding]] = defaultdict(list)
        for result in (each for each in self.results if each.result.is_violation):
            found, touched = result.finding(self.draft), self.draft.touched
            ids = [
                touched[i].entity_id for i in result.causes or [result.entity.id] if i in touched
            ]
            own = by_node.get(result.result.focus_node)
            about = f"this affects the {found.entity_type} {found.entity}: "
            for edit in own or (each for i in ids for each in by_node.get(i, ())):
                blamed = edit.blamed(found.message if own else about + found.message, found.path)
                faults[edit].append(blamed.replace(policy=found.policy))
        if faults:
            self._leave_out(faults)
            self._plan()
        return bool(faults)


def _nested(entity: Entity, fields: Iterable[tuple[Place, Document]]) -> Document:
    """One document that has each row's fields where the entity has that row's column."""
    whole: Document = {}
    parts: dict[int, Document] = {}
    for place, own in fields:
        made, stored, steps = whole, entity.document, iter(place.pointer.split("/")[1:])
        for name in steps:
            if isinstance(stored[name], dict):
                made, stored = made.setdefault(name, {}), stored[name]
                continue
            stored = stored[name][int(next(steps))]
            if id(stored) not in parts:
                parts[id(stored)] = {"name": stored["name"]}
                made.setdefault(name, []).append(parts[id(stored)])
            made = parts[id(stored)]
        for name, value in own.items():
            if isinstance(value, dict):
                made.setdefault(name, {}).update(value)
            else:
                made[name] = value
    return whole
