"""Edits: changes to some of an entity's fields. A person's edits outlive every ingestion."""

from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import replace

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.findings import Finding
from kg.model import amendments, names
from kg.model.actors import Actor
from kg.model.documents import Place, flatten, places
from kg.model.entities import Entity
from kg.model.finder import Ref, Subject, find_entity
from kg.model.merging import membership_key, removal_key
from kg.model.records import Record
from kg.model.references import suggest
from kg.model.statements import EDITS, IMPLIED, PATCHES, PEOPLE, Statement
from kg.model.structure import Document, Field
from kg.write import class_terms, schema
from kg.write.batch import Batch, Batches, StagedWrite, WriteContext
from kg.write.draft import Cause, Draft
from kg.write.linking import RecordLinker
from kg.write.placement import MissingError, Placement
from kg.write.schema import FaultError, Submission


class EntityEdit(StagedWrite[Document]):
    """A write of one batch that changes one entity, and returns it."""

    def __init__(
        self,
        context: WriteContext,
        plan: Callable[[Draft, str], Entity],
        show: Callable[[Entity], Document],
    ) -> None:
        super().__init__(context)
        self._plan, self._show = plan, show

    def batches(self) -> Batches[None]:
        draft = self.context.draft()
        self._entity = self._plan(draft, self.context.actor.name)
        yield Batch(draft)

    def finish(self) -> None:
        """Shows the entity only now, since a user may just have been joined with another."""
        self._shown = self._show(self._entity)

    def result(self) -> Document:
        self.warn(self.warnings)
        return self._shown


def edit(
    draft: Draft,
    subject: Subject,
    author: str,
    description: str | None,
    members: Mapping[str, tuple[Sequence[Ref], Sequence[Ref]]],
) -> None:
    """`members` has what to add and what to remove, for fields such as `tags`."""
    entity = subject.entity
    found = places(entity.type.structure, entity.document, entity.iri)
    place = next(place for place in found if place.node == subject.iri)
    amendment: Document = {}
    mine = _same_place(amendment, entity.document, place.pointer)
    if description is not None:
        if description != description.encode(errors="replace").decode():
            raise UsageError("The description is not valid Unicode. Use UTF-8.")
        mine["description"] = description or None
    for name, (added, removed) in members.items():
        if added or removed:
            field = _field(subject, place, name)
            for ref in added if field.label else ():
                if isinstance(ref, str) and class_terms.class_named(draft, ref):
                    _linked(draft, entity, {name: [ref]}, author)  # This makes the class's term.
            mine |= _members(field, *(_iris(draft, subject, field, r) for r in (added, removed)))
    _amend(draft, entity, (PEOPLE, EDITS), amendment, author)


def reset(draft: Draft, subject: Subject, fields: Sequence[str], author: str) -> None:
    """Takes back what people have set or removed there, and the author's own patches."""
    entity, said = subject.entity, draft.statements(subject.entity.id)
    structure, cause = entity.type.structure, Cause(entity.id, author)
    theirs = [said[key] for key in ((PEOPLE, EDITS), (author, PATCHES)) if key in said]
    bodies = [deepcopy(each.body) for each in theirs]
    found = [
        place
        for body in (entity.document, *bodies)
        for place in places(structure, body, entity.iri)
        if place.node.casefold() == subject.iri.casefold()
    ]
    known = {name.casefold(): name for place in found for name in place.structure.fields}
    for written in fields if found else ():
        if (name := known.get(written.casefold())) is None or name == "name":
            hint = names.did_you_mean(written, [*known.values()])
            raise UsageError(f'{subject.full_name} has no field "{written}" to reset.{hint}')
        for body in bodies:
            for place in [*places(structure, body, entity.iri)]:
                if place.node.casefold() == subject.iri.casefold():
                    for key in (name, removal_key(name), membership_key(name)):
                        place.value.pop(key, None)
    for statement, body in zip(theirs, bodies, strict=True):
        if rest := amendments.pruned(structure, body):
            draft.state(entity, replace(statement, body=rest), cause)
        else:
            draft.withdraw(entity.id, statement.key, cause)


def revise(draft: Draft, entity: Entity, before: Document, after: Document, author: Actor) -> None:
    """Changes what differs between two forms of some fields, each written as in a record.

    What a person says about curated fields outlives every ingestion. The rest, and all that a
    bot says, is an ordinary statement of that source, which a later one may overrule.
    """
    structure = entity.type.structure
    old, new = (_linked(draft, entity, each, author.name) for each in (before, after))
    amendment = amendments.between(structure, old, new)
    draft.claim(entity, amendment)
    if not author.is_bot:
        _amend(
            draft, entity, (PEOPLE, EDITS), amendments.curated(structure, amendment), author.name
        )
        amendment = amendments.uncurated(structure, amendment)
    _amend(draft, entity, (author.name, PATCHES), amendment, author.name)


def _amend(
    draft: Draft, entity: Entity, key: tuple[str, str], amendment: Document, author: str
) -> None:
    if amendment:
        structure, earlier = entity.type.structure, draft.statements(entity.id).get(key)
        body = amendments.combine(structure, earlier.body if earlier else {}, amendment)
        renewed = {route for route, _ in flatten(structure, amendment)}
        statement = Statement(*key, body, partial=True)
        if any(route[-1].startswith(membership_key("")) for route in renewed):
            statement = replace(statement, observed=draft.time)
        elif earlier:
            statement = replace(statement, observed=earlier.observed)
        draft.state(entity, statement, Cause(entity.id, author), renewed)


def _same_place(amendment: Document, document: Document, pointer: str) -> Document:
    """Makes the object in an empty amendment that stands for one in the document."""
    steps = iter(pointer.split("/")[1:])
    for name in steps:
        if isinstance(document[name], dict):
            document, amendment = document[name], amendment.setdefault(name, {})
        else:
            document = document[name][int(next(steps))]
            [amendment] = amendment.setdefault(name, [{"name": document["name"]}])
    return amendment


def _field(subject: Subject, place: Place, name: str) -> Field:
    if name not in place.structure.fields:
        kind = "column" if subject.path else subject.entity.type.name
        raise UsageError(f"{subject.full_name} is a {kind}, which has no {name}.")
    return place.structure.fields[name]


def _iris(draft: Draft, subject: Subject, field: Field, refs: Sequence[Ref]) -> list[str]:
    try:
        classes = (isinstance(ref, str) and class_terms.class_named(draft, ref) for ref in refs)
        wanted = [named.iri if named else ref for named, ref in zip(classes, refs, strict=True)]
        types = draft.model.expand_targets(field.targets)
        return [find_entity(draft, ref, types).iri for ref in wanted]
    except NotFoundError as error:
        entity_type = subject.entity.type.name
        finding = Finding(str(error), f"/{field.name}", subject.full_name, entity_type)
        raise RefusedError([finding]) from error


def _members(field: Field, added: list[str], removed: list[str]) -> Document:
    if set(added) & set(removed):
        raise UsageError(f"One of the {field.name} is both added and removed. Choose one.")
    values = [{field.label: iri} if field.label else iri for iri in added]
    return amendments.members(field, values, removed)


def _linked(draft: Draft, entity: Entity, fields: Document, source: str) -> Document:
    """The fields with an IRI for each reference."""
    named = {"entityType": entity.type.name, "fullyQualifiedName": entity.full_name}
    submission = schema.check(Record(fields | named), draft.model)
    if not isinstance(submission, Submission):
        raise RefusedError(submission)

    def stand_in(other: Entity, part: str, known: Document) -> None:
        draft.state(other, Statement(source, IMPLIED, known), Cause(entity.id, source))

    linker = RecordLinker(draft, Placement(draft), submission, stand_in)
    body = linker.link(entity)
    faults = [*submission.unknown_fields, *((f.path, _with_hint(draft, f)) for f in linker.faults)]
    if faults:
        raise RefusedError([submission.finding(*fault) for fault in faults])
    return body


def _with_hint(draft: Draft, fault: FaultError) -> str:
    if not isinstance(fault, MissingError) or fault.reference.name is None:
        return fault.message
    hint = suggest(draft, fault.reference.name, draft.model.expand_targets(fault.types))
    return fault.message + (hint or " Create it first, or correct the name.")
