"""Changes the model: refuses what stored entities would violate, and converts the rest."""

from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import zip_longest
from typing import Any, TypeVar

from kg.errors import RefusedError, UnavailableError
from kg.findings import Finding
from kg.governance import administration, policies
from kg.governance.report import report
from kg.governance.results import Addition
from kg.ledger import model_changes
from kg.ledger.definitions import Definition
from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.documents import map_references, places, pointer_to, target
from kg.model.entities import Change, Entity
from kg.model.filters import Selection
from kg.model.model import Files, Model
from kg.model.records import Record
from kg.model.references import Reference, candidates
from kg.model.statements import NOTES
from kg.model.structure import Document, Field, Structure
from kg.model.types import EntityType
from kg.runtime.store import Store
from kg.write import schema
from kg.write.batch import Batch, Batches, StagedWrite, WriteContext
from kg.write.draft import Cause, Draft
from kg.write.enforcement import new_results_of
from kg.write.pipeline import try_on_copy
from kg.write.schema import Submission

R = TypeVar("R")

_BATCH_ENTITIES = 500
_MOST_BEYOND = 10_000
"""More changes than this since the copy are not held in memory: all is checked again."""


class _ModelChange(StagedWrite[R]):
    """Adds or replaces a user's model. With no `files`, it removes the model.

    The policies are checked on the whole catalog, since any triple may change. Where others may
    be waiting, that is done on a copy, and the lock is only held to check what they have written.
    """

    is_bulk = changes_model = True

    def __init__(self, context: WriteContext, name: str, files: Files) -> None:
        super().__init__(context)
        self._name, self._files = name, files
        self.audit_detail = f"model {name}"
        context.store.catch_up()
        self._prepare()
        self._copy = self._checked_copy()
        if self._is_changed and not context.store.graph.is_discarded:
            with suppress(UnavailableError):  # Only a graph that is open follows by steps.
                context.store.graph.follow(context.ledger.high_water_mark.sequence)

    def _prepare(self) -> None:
        ledger, name, files = self.context.ledger, self._name, self._files
        self._in_force, self._erased = ledger.definitions.current, ledger.last_erasure
        if not files:
            ledger.definitions.find("model", name)
        self._old = old = ledger.model
        added = {key: each for key, each in sorted({**old.added, name: files}.items()) if each}
        new, self._drift = administration.checked_model(old.added, added, name)
        self._new = new = old if added == old.added else new
        self._refuse_orphans()
        self._is_changed = new.fingerprint != old.fingerprint
        watched = [
            each
            for each in self._in_force
            if self._is_changed
            and each.mode != "audit"
            and (each.kind, each.name) != ("model", name)
        ]
        # A query needs the graph, which only follows once the model has been stored.
        self._refusing = [
            each
            for each in watched
            if each.mode == "enforce" and not policies.of(each, new).queries
        ]
        self._only_warning = [each for each in watched if each not in self._refusing]
        self._warned = _violations(self.context.store, self._only_warning)
        self._checked = [Definition(name, 0, 0, "", dict(files)), *self._refusing]
        """What may refuse the change: the model's own shapes, and those policies."""

    def _refuse_orphans(self) -> None:
        with self.context.ledger.snapshot():
            _refuse(list(_orphans(self.context.ledger, self._new)))

    def _checked_copy(self) -> Store | None:
        """A private copy of the store that has taken the change, if checking it may take long."""
        checked = [policies.of(each, self._new) for each in self._checked]
        targets = (each for policy in checked for each in policy.targets.values())
        if self._new is self._old or all(
            self._old.types.keys().isdisjoint(t.types) for t in targets
        ):
            return None
        if any(each.queries for each in checked):
            return None
        copy = self.context.on_a_copy().store
        if copy is self.context.store or copy.ledger.definitions.current != self._in_force:
            return None
        self._copied = copy.ledger.head
        before = _violations(copy, self._refusing)
        with copy.ledger.definitions.changing(self._new):
            try_on_copy(copy, self._batches(copy.ledger))
            _refuse(_new_violations(copy, self._checked, before))
        return copy

    def confirmed_model(self) -> Model:
        ledger = self.context.ledger
        if (ledger.definitions.current, ledger.last_erasure) != (self._in_force, self._erased):
            self._copy = None
            self._prepare()
        if self._copy and ledger.head - self._copied > _MOST_BEYOND:
            self._copy = None
        self._refuse_orphans()
        self._violations = [] if self._copy else _violations(self.context.store, self._refusing)
        return self._new

    def batches(self) -> Batches[None]:
        return self._batches(self.context.ledger)

    def _batches(self, ledger: Ledger) -> Generator[Batch, None, None]:
        actor = self.context.actor
        self._definition = administration.define(
            ledger, "model", self._name, "enforce", self._files, actor
        )
        if self._is_changed:
            yield from _migrate(ledger, self._old, actor.name)

    def finish(self) -> None:
        if self._copy:
            _refuse(self._violations_beyond(self._copy))
        elif self._new is not self._old:
            _refuse(_new_violations(self.context.store, self._checked, self._violations))

    def _violations_beyond(self, copy: Store) -> list[Finding]:
        """The violations in what the ledger has, and the copy that was checked does not."""
        ledger, since = self.context.ledger, self._copied
        ids = model_changes.changed_since(ledger, since)
        ids |= model_changes.changed_since(copy.ledger, since)
        changes = [
            Change(copy.ledger.entity(i), now) for i in sorted(ids) if (now := ledger.entity(i))
        ]
        results = new_results_of(copy, [policies.of(d, self._new) for d in self._checked], changes)
        return [each.finding(ledger) for each in results if each.result.is_violation]

    def _warnings(self) -> list[Finding]:
        store = self.context.store
        warnings = self._drift + _new_violations(store, self._only_warning, self._warned)
        for each in store.ledger.definitions.current:
            if each.kind == "policy":
                warnings += administration.lint(store, policies.of(each, self._new))
        return warnings


class ModelAddition(_ModelChange[Addition]):
    def result(self) -> Addition:
        return Addition.of(self._definition, self._warnings())


class ModelRemoval(_ModelChange[str]):
    def __init__(self, context: WriteContext, name: str) -> None:
        super().__init__(context, name, {})

    def result(self) -> str:
        self.warn(self._warnings())
        return self._name


def _violations(store: Store, definitions: list[Definition]) -> list[Finding]:
    return report(store, [policies.of(d, store.ledger.model) for d in definitions], None).violations


def _new_violations(
    store: Store, definitions: list[Definition], old: list[Finding]
) -> list[Finding]:
    """Where a result points to, and how it names a term, may have changed with the model."""
    now = _violations(store, definitions)
    more = Counter((f.policy, f.entity) for f in now) - Counter((f.policy, f.entity) for f in old)
    return [finding for finding in now if (finding.policy, finding.entity) in more]


def _refuse(findings: list[Finding]) -> None:
    if findings:
        raise RefusedError(findings)


def _orphans(ledger: Ledger, new: Model) -> Iterator[Finding]:
    """The entities, deleted ones too, whose type goes, or changes its place or its kind."""
    for name, old in ledger.model.types.items():
        if name not in new.types or _place_and_kind(new.types[name]) != _place_and_kind(old):
            for entity in ledger.listing.every(Selection(name, deleted=None)):
                cure = f"Keep that, or run: delete --hard {entity.typed_name}"
                yield entity.finding(f"the model no longer has its type as it was. {cure}")


def _place_and_kind(entity_type: EntityType) -> object:
    kind = ("cg:Asset" in entity_type.classes, entity_type.is_added)
    return entity_type.pattern, entity_type.parent_fields, kind


def _migrate(ledger: Ledger, old: Model, author: str) -> Generator[Batch, None, None]:
    """Runs while the ledger reads by the new model."""
    findings: list[Finding] = []
    for name in model_changes.redefined_types(old, ledger.model):
        ids = model_changes.to_convert(ledger, old.types[name])
        for start in range(0, len(ids), _BATCH_ENTITIES):
            draft = Draft(ledger, author)
            for entity in filter(None, map(ledger.entity, ids[start : start + _BATCH_ENTITIES])):
                findings += _restate(draft, entity, old.types[name])
            if not findings:
                yield Batch(draft, checks_policies=False)
    _refuse(list(dict.fromkeys(findings)))


def _restate(draft: Draft, entity: Entity, old: EntityType) -> list[Finding]:
    """Converts every statement, because one that is overruled today may win tomorrow."""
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
            findings += [entity.finding(f"{f.message} {said}", f.path) for f in faults]
            draft.touch(entity.id, Cause(entity.id, statement.source))
            draft.claims.setdefault(entity.id, set())
    if not findings and entity.id in draft.touched:
        draft.convert(entity, old, after)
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
        reference = Reference.of(text, draft.model)
        wanted = draft.model.expand_targets(field.targets)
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
