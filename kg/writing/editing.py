"""A person's descriptions, tags and owners, which outlive every ingestion."""

import copy
from collections.abc import Sequence

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.findings import Finding
from kg.gate.draft import Cause, Draft
from kg.model.documents import Place, places, target
from kg.model.finder import Ref, Subject, find_entity
from kg.model.merging import removal_key
from kg.model.statements import EDITS, PEOPLE, Statement
from kg.model.structure import Document, Field
from kg.model.types import expand_targets
from kg.writing.requests import Edit


def edit(draft: Draft, subject: Subject, change: Edit, author: str) -> None:
    if change == Edit():
        raise UsageError("Nothing to change. Give a description, a tag or an owner.")
    entity = subject.entity
    found = places(entity.type.structure, entity.document, entity.iri)
    place = next(place for place in found if place.node == subject.iri)
    earlier = draft.statements(entity.id).get((PEOPLE, EDITS))
    body = copy.deepcopy(earlier.body) if earlier else {}
    mine = _same_place(body, entity.document, place.pointer)
    if change.description is not None:
        if change.description != change.description.encode(errors="replace").decode():
            raise UsageError("The description is not valid Unicode. Use UTF-8.")
        mine["description"] = change.description or None
    for name, added, removed in (
        ("tags", change.tags, change.remove_tags),
        ("owners", change.owners, change.remove_owners),
    ):
        if added or removed:
            field = _field(subject, place, name)
            iris = [_iris(draft, subject, field, refs) for refs in (added, removed)]
            _change_members(mine, field, *iris)
    draft.state(entity, Statement(PEOPLE, EDITS, body, partial=True), Cause(entity.id, author))


def _same_place(body: Document, document: Document, pointer: str) -> Document:
    """The object in a person's statement that stands for one in the document. Made if need be."""
    steps = iter(pointer.split("/")[1:])
    for name in steps:
        if isinstance(document[name], dict):
            document, body = document[name], body.setdefault(name, {})
            continue
        document = document[name][int(next(steps))]
        siblings = body.setdefault(name, [])
        if not any(sibling["name"] == document["name"] for sibling in siblings):
            siblings.append({"name": document["name"]})
        body = next(sibling for sibling in siblings if sibling["name"] == document["name"])
    return body


def _field(subject: Subject, place: Place, name: str) -> Field:
    if name not in place.structure.fields:
        kind = "column" if subject.path else subject.entity.type.name
        raise UsageError(f"{subject.full_name} is a {kind}, which has no {name}.")
    return place.structure.fields[name]


def _iris(draft: Draft, subject: Subject, field: Field, refs: Sequence[Ref]) -> list[str]:
    try:
        return [find_entity(draft, ref, expand_targets(field.targets)).iri for ref in refs]
    except NotFoundError as error:
        entity_type = subject.entity.type.name
        finding = Finding(str(error), f"/{field.name}", subject.full_name, entity_type)
        raise RefusedError([finding]) from error


def _change_members(mine: Document, field: Field, added: list[str], removed: list[str]) -> None:
    if set(added) & set(removed):
        raise UsageError(f"One of the {field.name} is both added and removed. Choose one.")
    kept = [target(field, value) for value in mine.get(field.name, ())]
    members = [iri for iri in dict.fromkeys([*kept, *added]) if iri not in removed]
    mine[field.name] = [{field.label: iri} if field.label else iri for iri in members]
    key = removal_key(field.name)
    mine[key] = sorted({*mine.get(key, ()), *removed} - set(added))
