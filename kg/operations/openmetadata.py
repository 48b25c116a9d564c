"""What OpenMetadata's API does to entities. A write has its preconditions as fields.

Each write reads the catalog, decides, and makes an ordinary write, which a proposal can store.
"""

from collections import defaultdict
from dataclasses import replace
from typing import Any, Literal

import msgspec

from kg.errors import NotFoundError, RefusedError, UsageError
from kg.formats.openmetadata import requests
from kg.formats.openmetadata.entities import (
    Collection,
    OpenMetadataError,
    answer,
    collections,
    etag,
    located,
    version_of,
)
from kg.ledger.past import PastLedger
from kg.model import identity, names, references, samples
from kg.model.entities import Entity, Lookup, encode
from kg.model.filters import Selection
from kg.model.history import Difference, differences
from kg.model.presentation import present, values_of
from kg.model.quality import CASE, DEFINITION, SUITE, Result
from kg.model.records import Record
from kg.model.statements import PARTIAL, Key
from kg.model.structure import Document
from kg.model.times import now
from kg.operations.base import Operation, Read, ReadModifyWrite, Session
from kg.operations.editing import Delete, Undelete
from kg.operations.records import Outcome, Put, Retire, Revise, Unlist, meant_by
from kg.operations.view import View
from kg.write import retirement

Include = Literal["non-deleted", "deleted", "all"]
IfMatch = frozenset[str] | None
"""The versions that the entity may have, such as `0.3`, or `*` for any. `None` asks for nothing."""

_CODE = "storedProcedureCode"
_NAME_FIELDS = ("fullyQualifiedName", "databaseSchema", "name")
FORCE_HEADER = "Catagraph-Force"
"""A header, since that is all that a connector's settings can add to a request."""


def deleted_as(include: Include) -> bool | None:
    return None if include == "all" else include == "deleted"


class EntityKey(msgspec.Struct, frozen=True):
    """An entity as a request names it."""

    type: str
    text: str
    by: Literal["id", "name", "either"] = "id"

    def find(self, view: View, include: Include = "non-deleted") -> Entity:
        entity = self._now(view) if view.time is None else self._then(view)
        if entity is None or entity.type.name != self.type:
            raise NotFoundError(f'No {self.type} has the name or id "{self.text}".')
        if deleted_as(include) not in (None, entity.deleted):
            raise NotFoundError(
                f"The {entity} is {'' if entity.deleted else 'not '}deleted. Use include=all."
            )
        return entity

    def _now(self, view: View) -> Entity | None:
        entity_id = None if self.by == "name" else identity.parse_id(self.text)
        if self.by == "id" or (entity_id and view.entity(entity_id)):
            return references.by_id(view.directory, entity_id) if entity_id else None
        return located(view.directory, view.model.types[self.type], self.text)

    def _then(self, view: View) -> Entity | None:
        """By an id, by a full name of the time, or else by one of today."""
        past = view.directory
        assert isinstance(past, PastLedger)
        wanted = past.present.model.types[self.type]
        entity_id, parts = identity.parse_id(self.text), wanted.fit(names.split(self.text))
        found = references.by_id(past, entity_id) if entity_id else None
        if not found and parts and not (found := references.locate(past, wanted, parts)):
            today = references.locate(past.present, wanted, parts)
            found = today and references.by_id(past, today.id)
        return found


class CreateEntity(ReadModifyWrite[Entity], frozen=True):
    """Refuses a name that is taken. A former name of another entity is free."""

    type: str
    request: Any

    def run(self, view: View, session: Session) -> Entity:
        session = session.having_checked(self.request)
        record = _record(view, self.type, self.request)
        existing = meant_by(view.ledger, record)
        name = existing and existing.document["name"]
        if existing and record.body.get("name", name) == name:
            state = "is deleted, but still has its name" if existing.deleted else "exists"
            raise OpenMetadataError(409, f"The {existing} {state}. Use PUT to update it.")
        return stored(*session.run(Put([record], existing.id if existing else None)))


class UpsertEntity(ReadModifyWrite[tuple[Entity, bool]], frozen=True):
    """Returns the entity, and whether it is new. A person's request also restores it."""

    type: str
    request: Any
    if_match: IfMatch = None

    def run(self, view: View, session: Session) -> tuple[Entity, bool]:
        session = session.having_checked(self.request)
        record = _record(view, self.type, self.request)
        if self.if_match is not None:
            _check_version(meant_by(view.ledger, record), self.if_match)
        [outcome] = session.run(Put([record], None))
        entity = stored(outcome)
        if entity.deleted and not view.actor.is_bot:
            entity = _restored(view, session, entity)
        return entity, outcome.is_new


class UpsertEntities(Operation[list[Outcome]], frozen=True):
    """Stores the valid requests in one commit. The outcomes are in the requests' order.

    It has no precondition, so it converts the requests without the write lock.
    """

    type: str
    requests: list[Any]

    def run_in(self, session: Session) -> list[Outcome]:
        records, outcomes = dict[int, Record](), dict[int, Outcome]()
        with session.view(snapshot=False) as view:
            for number, request in enumerate(self.requests):
                try:
                    session.having_checked(request)
                    records[number] = _record(view, self.type, request)
                except RefusedError as error:
                    outcomes[number] = Outcome(refused=error.findings)
        put = Put(_with_overloads([*records.values()]), None)
        outcomes |= zip(records, replace(session, is_checked=True).run(put), strict=True)
        return [outcomes[number] for number in range(len(self.requests))]


class PatchEntity(ReadModifyWrite[Entity], frozen=True):
    """Applies a JSON Patch to the current version, in the form that the caller is shown."""

    target: EntityKey
    patch: Any
    if_match: IfMatch = None

    def run(self, view: View, session: Session) -> Entity:
        entity, is_admin = self.target.find(view), view.actor.is_admin
        _check_version(entity, self.if_match)
        shown = view.revealed(entity) if is_admin else entity
        current = answer(shown, view.entity, secrets=is_admin)
        collection = collections(view.model)[entity.type.name]
        return session.run(Revise(entity.id, *requests.revision(collection, current, self.patch)))


class DeleteEntity(ReadModifyWrite[Entity], frozen=True):
    """Deletes softly. A bot only stops listing the entity."""

    target: EntityKey
    recursive: bool = False
    if_match: IfMatch = None

    def run(self, view: View, session: Session) -> Entity:
        entity = self.target.find(view)
        _check_version(entity, self.if_match)
        if view.actor.is_bot:
            return session.run(Unlist(entity.id, self.recursive))
        session.run(Delete(entity.id, hard=False, recursive=self.recursive))
        return self.target.find(view, "all")


class EraseEntity(ReadModifyWrite[Document], frozen=True):
    """Returns the entity as it last was, while what it refers to could still be named."""

    target: EntityKey
    recursive: bool = False
    if_match: IfMatch = None

    def run(self, view: View, session: Session) -> Document:
        entity = self.target.find(view, "all")
        _check_version(entity, self.if_match)
        last = answer(entity, view.entity)
        session.run(Delete(entity.id, hard=True, recursive=self.recursive))
        return last | {"deleted": True} if "deleted" in last else last


class RestoreEntity(ReadModifyWrite[Entity], frozen=True):
    target: EntityKey

    def run(self, view: View, session: Session) -> Entity:
        return _restored(view, session, self.target.find(view, "all"))


class RetireUnseen(ReadModifyWrite[list[Entity]], frozen=True):
    """Retires what the actor once listed in a scope, and has not seen this time."""

    type: str
    scope_type: str
    scope: str
    seen: frozenset[str]
    hard: bool = False
    recursive: bool = False
    dry_run: bool = False
    force: bool = False

    def run(self, view: View, session: Session) -> list[Entity]:
        collection = collections(view.model)[self.type]
        kind = collection.holders.get(self.scope_type) or view.model.type_named(self.scope_type)
        if kind is None:
            raise UsageError(f"Unknown scopeEntityType {self.scope_type!r}.")
        scope = located(view.directory, kind, self.scope)
        if scope is None or not self.seen:
            return []
        seen = {e.id for n in self.seen if (e := located(view.directory, collection.type, n))}
        with session.view() as snapshot:
            inside = snapshot.every(Selection(self.type, scope.full_name))
            unseen = [entity for entity in inside if entity.id not in seen]
        if not (self.dry_run or self.force):
            _refuse_mass_retirement(view, scope, unseen, len(seen))
        ids = [entity.id for entity in unseen]
        return session.run(Retire(ids, self.hard, self.recursive, self.dry_run))


class PutDataModel(ReadModifyWrite[Entity], frozen=True):
    """Says which dbt model makes a table. Its owners and tags go to the table and its columns."""

    target: EntityKey
    model: Any

    def run(self, view: View, session: Session) -> Entity:
        given = self.model if isinstance(self.model, dict) else {}
        fields = {key: given.get(key) for key in ("owners", "tags")} | {"dataModel": self.model}
        if isinstance(given.get("columns"), list):
            fields["columns"] = [
                {key: each.get(key) for key in ("name", "tags")} if isinstance(each, dict) else each
                for each in given["columns"]
            ]
        return _put_partial(view, session, self.target, "dataModel", fields)


def has_samples(collection: Collection) -> bool:
    return samples.FIELD in collection.type.structure.fields


class GetSampleData(Read[Document], frozen=True):
    """The entity with its sample rows or messages, masked."""

    target: EntityKey

    def run(self, view: View) -> Document:
        entity = self.target.find(view)
        values = values_of(entity, view.statements(entity.id), view.entity)
        return answer(entity, view.entity) | {samples.FIELD: values.get(samples.FIELD)}


class PutSampleData(ReadModifyWrite[tuple[Entity, Any]], frozen=True):
    """Returns the entity, and the sample as it is masked."""

    target: EntityKey
    sample: Any

    def run(self, view: View, session: Session) -> tuple[Entity, Any]:
        sample = requests.with_json_messages(self.sample)
        entity = _put_partial(view, session, self.target, samples.FIELD, {samples.FIELD: sample})
        return entity, samples.mask_of(entity, view.statements(entity.id), view.entity).over(sample)


class AddTestResult(ReadModifyWrite[Entity], frozen=True):
    """Returns the test case, which `case` gives the full name of."""

    case: str
    result: Result

    def run(self, view: View, session: Session) -> Entity:
        case = EntityKey(CASE, self.case, "name").find(view)
        body = {"entityType": CASE, "fullyQualifiedName": case.full_name}
        source, part = view.actor.name, f"{PARTIAL}results"
        record = Record(body, source=source, part=part, partial=True, result=self.result)
        stored(*session.run(Put([record], None)))
        return case


class ChangeSuite(ReadModifyWrite[Entity], frozen=True):
    """Adds test cases to a suite, or removes them, by their ids."""

    suite: str
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()

    def run(self, view: View, session: Session) -> Entity:
        suite = EntityKey(SUITE, self.suite).find(view)
        added = [EntityKey(CASE, each).find(view).iri for each in self.add]
        removed = {EntityKey(CASE, each).find(view).iri for each in self.remove}
        had = suite.document.get("tests", [])
        tests = [iri for iri in dict.fromkeys([*had, *added]) if iri not in removed]
        return session.run(Revise(suite.id, {"tests": had}, {"tests": tests}, None))


class AddToQuery(ReadModifyWrite[Entity], frozen=True):
    """Adds references to `queryUsedIn` or `users`. They outlast the next PUT of the query."""

    query: EntityKey
    field: str
    added: list[Any]

    def run(self, view: View, session: Session) -> Entity:
        had = present(self.query.find(view), view.entity).get(self.field, [])
        fields = {self.field: [*had, *self.added]}
        return _put_partial(view, session, self.query, self.field, fields)


def queries_using(view: View, asset_id: str, selection: Selection) -> list[Entity]:
    """Those of the selected queries that have the asset in `queryUsedIn`."""
    entity_id = identity.parse_id(asset_id)
    if not (asset := references.by_id(view.directory, entity_id) if entity_id else None):
        return []
    naming = view.every(replace(selection, having=asset.iri))
    return [each for each in naming if asset.iri in each.document.get("queryUsedIn", ())]


def tested_asset_by_id(view: View, text: str) -> Entity | None:
    """The live table or topic with this id, which its own test suite shares."""
    entity_id = identity.parse_id(text)
    found = references.by_id(view.directory, entity_id) if entity_id else None
    is_tested = found and found.type in view.model.types[CASE].containers
    return found if found and is_tested and not found.deleted else None


def tested_asset_named(view: View, full_name: str) -> Entity | None:
    found = (located(view.directory, kind, full_name) for kind in view.model.types[CASE].containers)
    return next((each for each in found if each and not each.deleted), None)


def child_cases(view: View, asset: Entity) -> list[Entity]:
    cases = (each for each in view.children(asset.id) if each.type.name == CASE)
    return sorted(cases, key=lambda case: case.full_name)


def changes_between(old: Entity, new: Entity, lookup: Lookup) -> list[Difference]:
    return differences(new.type.structure, present(old, lookup), present(new, lookup))


def stored(outcome: Outcome) -> Entity:
    if outcome.entity is None:
        raise RefusedError(outcome.refused)
    return outcome.entity


def statement_of(view: View, entity_id: str, key: Key | None = None) -> Document | None:
    """The body of one statement about an entity: by default, of the actor's own."""
    key = key or (view.actor.name, "")
    return next((each.body for each in view.statements(entity_id) if each.key == key), None)


def as_stated(view: View, entity: Entity, key: Key | None = None) -> Document | None:
    """The entity, presented with the fields of that statement alone."""
    body = statement_of(view, entity.id, key)
    return None if body is None else present(replace(entity, encoded=encode(body)), view.entity)


def _record(view: View, type_name: str, request: Any) -> Record:
    """A connector observes, and a person describes. Only connectors send a `sourceHash`."""
    request = requests.adapted(view.directory, type_name, request)
    body = requests.to_record(collections(view.model)[type_name], request)
    record = Record(body, source=view.actor.name, keeps_curated=True)
    if type_name == CASE:
        record = replace(record, placeholders=requests.standard_definition(body.get(DEFINITION)))
    if not (view.actor.is_bot or request.get("sourceHash")):
        return record
    if body.get("columns") == []:  # A connector sends that when it could not read them.
        existing = meant_by(view.ledger, record)
        if existing and (stated := as_stated(view, existing)) is not None:
            body = body | {"columns": stated.get("columns", [])}
    return replace(record, body=body, defines=True, observed=now())


def _with_overloads(records: list[Record]) -> list[Record]:
    """A connector sends each overload of a routine by itself. They get the code of all of them."""

    def name_of(record: Record) -> str:
        return repr([record.body.get(key) for key in _NAME_FIELDS])

    overloads: dict[str, list[Record]] = defaultdict(list)
    for record in records:
        given = record.body.get(_CODE)
        if isinstance(given, dict) and isinstance(given.get("code"), str):
            overloads[name_of(record)].append(record)
    joined = {}
    for name, alike in overloads.items():
        texts = sorted({each.body[_CODE]["code"] for each in alike})
        if texts[1:]:
            code = "\n\n".join(f"{text.strip().rstrip(';')};" for text in texts)
            body = alike[0].body | {_CODE: alike[0].body[_CODE] | {"code": code}}
            joined[name] = replace(alike[0], body=body)
    return [joined.get(name_of(each), each) for each in records] if joined else records


def _put_partial(
    view: View, session: Session, target: EntityKey, part: str, fields: Document
) -> Entity:
    """Stores fields in a partial statement, which does not say that the entity exists."""
    request = fields | {"fullyQualifiedName": target.find(view).full_name}
    body = requests.to_record(collections(view.model)[target.type], request)
    record = Record(body, source=view.actor.name, part=PARTIAL + part, partial=True)
    return stored(*session.run(Put([record], None)))


def _restored(view: View, session: Session, entity: Entity) -> Entity:
    session.run(Undelete(entity.id))
    return EntityKey(entity.type.name, entity.id).find(view, "all")


def _check_version(entity: Entity | None, if_match: IfMatch) -> None:
    if if_match is None:
        return
    if entity is None:
        raise OpenMetadataError(412, "If-Match was given, but there is no such entity yet.")
    if if_match.isdisjoint(["*", str(version_of(entity.version))]):
        message = f"The {entity} has changed: it is at {etag(entity)}. Read it again."
        raise OpenMetadataError(412, message)


def _refuse_mass_retirement(view: View, scope: Entity, unseen: list[Entity], seen: int) -> None:
    """A connector does not tell what was dropped from what a filter or a lost grant leaves out."""
    lost = sum(statement_of(view, each.id) is not None for each in unseen)
    if lost <= retirement.ALWAYS_ALLOWED:
        return
    if lost > seen or lost > retirement.SourceSize.of(view.ledger, view.actor.name).assets / 5:
        raise OpenMetadataError(
            409,
            f"This would retire {lost:,} of the {lost + seen:,} in the {scope}, so nothing was "
            f'retired. If that is right, run once with extraHeaders: {{{FORCE_HEADER}: "true"}}.',
        )
