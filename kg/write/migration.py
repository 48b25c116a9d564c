"""What is stored, under a new model: what would violate it, and what it reads in a new way."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from typing import Any

from kg.findings import Finding
from kg.ledger.entries import Entry
from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.documents import map_references, places, pointer_to, target
from kg.model.entities import Entity
from kg.model.filters import Selection
from kg.model.model import Model
from kg.model.records import Record
from kg.model.references import Reference, candidates
from kg.model.statements import NOTES
from kg.model.structure import Document, Field, Structure
from kg.model.types import EntityType
from kg.write import schema
from kg.write.draft import Cause, Draft, links_of
from kg.write.schema import Submission
from kg.write.shapes import judge

_STRETCH = 500


def _about(entity: Entity, message: str, path: str = "") -> Finding:
    return Finding(message, path, entity.full_name, entity.type.name)


def orphans(ledger: Ledger, new: Model) -> Iterator[Finding]:
    """The entities, deleted ones too, whose type goes, or changes its place or its kind."""
    for name, old in ledger.model.types.items():
        if name not in new.types or _standing(new.types[name]) != _standing(old):
            for entity in ledger.listing.every(Selection(name, deleted=None)):
                cure = f"Keep that, or run: delete --hard {entity.typed_name}"
                yield _about(entity, f"the model no longer has its type as it was. {cure}")


def _standing(entity_type: EntityType) -> object:
    return entity_type.pattern, entity_type.parent_fields, "cg:Asset" in entity_type.classes


def migrate(ledger: Ledger, old: Model, author: str) -> list[Finding]:
    """Call it while the ledger reads by the new model. With any finding, undo the transaction."""
    findings: list[Finding] = []
    for name, new in ledger.model.types.items():
        if name not in old.types or not (_is_users(new) or _is_users(old.types[name])):
            continue
        ids = [each.id for each in ledger.listing.every(Selection(name, deleted=None))]
        for start in range(0, len(ids), _STRETCH):
            draft = Draft(ledger, author)
            for entity in filter(None, map(ledger.entity, ids[start : start + _STRETCH])):
                findings += _restate(draft, entity, old.types[name])
            if not findings:
                verdict = judge(draft, None)
                findings += [each.finding(draft) for each in verdict.violations]
                ledger.append(verdict.entry)
    return list(dict.fromkeys(findings))


def _is_users(entity_type: EntityType) -> bool:
    is_extended = any(field.inner.is_extension for field in entity_type.predicates)
    return is_extended or entity_type.is_added


def _restate(draft: Draft, entity: Entity, old: EntityType) -> list[Finding]:
    """Every statement counts, because one that is overruled today may not be tomorrow."""
    ledger, findings = draft.ledger, []
    before = {each.key: each for each in ledger.statements(entity.id)}
    after = dict(before)
    for key, statement in before.items():
        found = places(old.structure, statement.body, entity.iri)
        if statement.part in NOTES:
            continue
        if old.is_added or any("extension" in each.value for each in found):
            body, faults = _relinked(draft, entity, old, statement.body)
            after[key] = replace(statement, body=body)
            said = f"(from the source {statement.source})"
            findings += [_about(entity, f"{f.message} {said}", f.path) for f in faults]
            draft.touch(entity.id, Cause(entity.id, statement.source))
            draft.claims.setdefault(entity.id, set())
    if not findings and entity.id in draft.touched:
        was, now = links_of(replace(entity, type=old), before), links_of(entity, after)
        changed = {(entity.id, *key): each for key, each in after.items() if each != before[key]}
        ledger.append(Entry([], changed, {link: link in now for link in was ^ now}, {}))
    return findings


def _relinked(
    draft: Draft, entity: Entity, old: EntityType, body: Document
) -> tuple[Document, list[Finding]]:
    structure = entity.type.structure
    if faults := list(_redefined(old.structure, structure, body, "")):
        return body, faults
    named = {"entityType": entity.type.name, "fullyQualifiedName": entity.full_name}
    checked = schema.check(Record(_values(old.structure, body) | named), draft.model)
    if not isinstance(checked, Submission):
        return body, checked
    faults = [Finding(message, path) for path, message in checked.unknown_fields]

    def link(field: Field, value: Any, path: str) -> Any:
        text = target(field, value) if isinstance(value, dict) else value
        if not field.is_added or (isinstance(text, str) and text.startswith(identity.SCHEME)):
            return value
        reference, wanted = (
            Reference.of(text, draft.model),
            draft.model.expand_targets(field.targets),
        )
        found = [each for each in candidates(draft, reference, wanted) if each.type.name in wanted]
        if len(found) != 1:
            kind = " or ".join(field.targets)
            faults.append(Finding(f'"{reference.text}" does not name one {kind}.', path))
            return None
        return {field.label: found[0].iri} if field.label else found[0].iri

    return map_references(structure, _tidied(structure, body, checked.record.body), link), faults


def _redefined(old: Structure, new: Structure, body: Document, pointer: str) -> Iterator[Finding]:
    """A reference, an edge or a nested object cannot turn into something else."""
    for name, held in body.items():
        was, now = old.fields.get(name), new.fields.get(name)
        if was is None or held is None:
            continue
        if (was.is_reference or was.is_nested) and not (
            now and (now.kind, now.many) == (was.kind, was.many) and was.edge in (None, now.edge)
        ):
            message = (
                "the model no longer has this field as it was. Keep that, or remove the value."
            )
            yield Finding(message, f"{pointer}/{name}")
        elif now and was.has_fields:
            for position, part in enumerate(was.values(held)):
                yield from _redefined(
                    was.inner, now.inner, part, pointer_to(pointer, was, position)
                )


def _values(structure: Structure, body: Document) -> Document:
    """An amendment without its removals, which leaves what a record could say."""
    found = {}
    for name, held in body.items():
        field = structure.fields.get(name)
        if field and field.is_nested and held is not None:
            parts = [_values(field.inner, part) for part in field.values(held)]
            found[name] = parts if field.many else parts[0]
        elif field:
            found[name] = held
    return found


def _tidied(structure: Structure, body: Document, tidy: Document) -> Document:
    """The body, with the values of the users' fields as they would be stored today."""
    found = dict(body)
    for name, held in body.items():
        field = structure.fields.get(name)
        if field and field.has_fields and held is not None:
            pairs = zip_longest(field.values(held), field.values(tidy.get(name, [])))
            parts = [_tidied(field.inner, part, other or {}) for part, other in pairs]
            found[name] = parts if field.many else parts[0]
        elif field and field.is_added and name in tidy:
            found[name] = tidy[name]
        elif field and field.is_added and held is not None:
            del found[name]
    return found
