"""The routes that change one collection."""

from dataclasses import replace
from typing import Any

import msgspec
from starlette.responses import Response

from api.http import responses
from api.http.bodies import Body
from api.http.calls import Call
from api.http.errors import HttpError
from api.http.routing import convert
from api.protocols.openmetadata import lookup, patches
from api.protocols.openmetadata.requests import to_record
from kg import RefusedError, UsageError
from kg.findings import describe
from kg.formats.openmetadata.entities import Collection, answer
from kg.ledger.listing import Selection
from kg.model.entities import Entity
from kg.model.presentation import present
from kg.model.records import Record
from kg.model.structure import Document
from kg.model.times import now
from kg.operations.records import Outcome
from kg.write import retirement

_MOST_IN_BULK = 10_000
_FORCE = "Catagraph-Force"
"""A header, since that is all that a connector's settings can add to a request."""


class _Restoring(msgspec.Struct):
    id: str


class _Stale(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    scope_fqn: str
    scope_entity_type: str
    seen_fqns: frozenset[str] = frozenset()
    recursive: bool = False
    dry_run: bool = False
    hard_delete: bool = False


class Writing:
    def __init__(self, collection: Collection) -> None:
        self._collection = collection
        self._type = collection.type

    def _record(self, call: Call, request: Any) -> Record:
        """A connector observes, and a person describes. Only connectors send a `sourceHash`."""
        writer, body = lookup.writer(call), to_record(self._collection, request)
        record = Record(body, source=writer.author.name, keeps_curated=True)
        if not (writer.author.is_bot or request.get("sourceHash")):
            return record
        if body.get("columns") == []:  # That is what it sends when it could not read them.
            existing = writer.meant_by(record)
            if stated := existing and writer.as_stated(existing):
                body = body | {"columns": present(stated, call.ledger.entity).get("columns", [])}
        return replace(record, body=body, defines=True, observed=now())

    def create(self, call: Call, body: Body) -> Response:
        """Creates an entity, or answers 409 if one has its name. A former name is free for this."""
        request, writer = body.json(), lookup.writer(call)
        with call.ledger.write_lock:
            record = self._record(call, request)
            existing = writer.meant_by(record)
            name = existing and existing.document["name"]
            if existing and record.body.get("name", name) == name:
                state = "is deleted, but still has its name" if existing.deleted else "exists"
                raise HttpError(409, f"The {existing} {state}. Use PUT to update it.")
            return _answered(call, lookup.stored(*writer.put([record], existing)), 201)

    def upsert(self, call: Call, body: Body) -> Response:
        """Creates or updates an entity. Descriptions, tags and owners that are left out stay."""
        request, writer = body.json(), lookup.writer(call)
        with call.ledger.write_lock:
            record = self._record(call, request)
            if "if-match" in call.headers:
                lookup.check_version(call, writer.meant_by(record))
            [outcome] = writer.put([record])
            entity = lookup.stored(outcome)
            if entity.deleted and not call.caller.is_bot:
                entity = writer.restore(entity)
            return _answered(call, entity, 201 if outcome.is_new else 200)

    def bulk(self, call: Call, body: Body) -> Document:
        """Creates or updates many in one commit, and lists those that are refused."""
        requests = body.json()
        if not isinstance(requests, list) or len(requests) > _MOST_IN_BULK:
            raise UsageError(f"Send a list of create requests, {_MOST_IN_BULK:,} at most.")
        records, outcomes = dict[int, Record](), dict[int, Outcome]()
        for number, request in enumerate(requests):
            try:
                records[number] = self._record(call, request)
            except RefusedError as error:
                outcomes[number] = Outcome(refused=error.findings)
        outcomes |= zip(records, lookup.writer(call).put(list(records.values())), strict=True)
        return _bulk_result([(n, outcomes[n]) for n in range(len(requests))])

    def patch_by_id(self, call: Call, body: Body, id: str) -> Response:
        """Applies a JSON Patch. What a person sets this way outlives every ingestion."""
        operations = body.json()
        with call.ledger.write_lock:
            return self._patch(call, lookup.by_id(call, self._type, id), operations)

    def patch_by_name(self, call: Call, body: Body, fqn: str) -> Response:
        """Applies a JSON Patch."""
        operations = body.json()
        with call.ledger.write_lock:
            return self._patch(call, lookup.by_name(call, self._type, fqn), operations)

    def _patch(self, call: Call, entity: Entity, operations: Any) -> Response:
        lookup.check_version(call, entity)
        is_admin = call.caller.may("admin")
        shown = (
            call.ledger.encryption.revealed(entity, call.warnings.append) if is_admin else entity
        )
        answered = answer(shown, call.ledger.entity, secrets=is_admin)
        revision = patches.revision(self._collection, answered, operations)
        return _answered(call, lookup.writer(call).revise(entity, *revision))

    def delete_by_id(
        self, call: Call, id: str, recursive: bool = False, hard_delete: bool = False
    ) -> Response:
        """Soft-deletes an entity, or erases it."""
        with call.ledger.write_lock:
            entity = lookup.by_id(call, self._type, id, "all" if hard_delete else "non-deleted")
            return _delete(call, entity, hard=hard_delete, recursive=recursive)

    def delete_by_name(
        self, call: Call, fqn: str, recursive: bool = False, hard_delete: bool = False
    ) -> Response:
        """Soft-deletes an entity, or erases it."""
        with call.ledger.write_lock:
            entity = lookup.by_name(call, self._type, fqn, "all" if hard_delete else "non-deleted")
            return _delete(call, entity, hard=hard_delete, recursive=recursive)

    def restore(self, call: Call, body: Body) -> Response:
        """Brings a soft-deleted entity back, with its edges."""
        entity_id = convert(body.json(), _Restoring).id
        with call.ledger.write_lock:
            entity = lookup.by_id(call, self._type, entity_id, "all")
            return _answered(call, lookup.writer(call).restore(entity))

    def delete_stale(self, call: Call, body: Body) -> Document:
        """Retires what the caller once listed in a scope, and has not seen this time.

        What another source observes stays. With nothing seen, nothing is retired. So many that
        it is more likely a mistake are a 409, unless the header `Catagraph-Force` is `true`.
        """
        stale = convert(body.json(), _Stale)
        holders = self._collection.holders
        scope_type = holders.get(stale.scope_entity_type) or call.ledger.model.type_named(
            stale.scope_entity_type
        )
        if scope_type is None:
            raise UsageError(f"Unknown scopeEntityType {stale.scope_entity_type!r}.")
        with call.ledger.write_lock:
            scope = lookup.located(call, scope_type, stale.scope_fqn)
            if scope is None or not stale.seen_fqns:
                return _bulk_result([])
            with call.ledger.snapshot():
                seen = {e.id for n in stale.seen_fqns if (e := lookup.located(call, self._type, n))}
                inside = [*call.ledger.listing.every(Selection(self._type.name, scope.full_name))]
                unseen = [entity for entity in inside if entity.id not in seen]
            if not stale.dry_run and call.headers.get(_FORCE.lower()) != "true":
                _check_guard(call, scope, unseen, len(seen))
            gone = lookup.writer(call).retire(
                unseen, hard=stale.hard_delete, recursive=stale.recursive, dry_run=stale.dry_run
            )
        return _bulk_result([(0, Outcome(entity)) for entity in gone])


def _check_guard(call: Call, scope: Entity, unseen: list[Entity], seen: int) -> None:
    """A connector does not tell what was dropped from what a filter or a lost grant leaves out."""
    writer = lookup.writer(call)
    lost = sum(writer.as_stated(each) is not None for each in unseen)
    if lost <= retirement.ALWAYS_ALLOWED:
        return
    if lost > seen or lost > retirement.Size.of(call.ledger, writer.author.name).assets / 5:
        raise HttpError(
            409,
            f"This would retire {lost:,} of the {lost + seen:,} in the {scope}, so nothing was "
            f'retired. If that is right, run once with extraHeaders: {{{_FORCE}: "true"}}.',
        )


def _delete(call: Call, entity: Entity, *, hard: bool, recursive: bool) -> Response:
    lookup.check_version(call, entity)
    if not hard:
        return _answered(call, lookup.writer(call).delete(entity, hard=False, recursive=recursive))
    last = answer(entity, call.ledger.entity)  # While what it refers to can still be named.
    lookup.writer(call).delete(entity, hard=True, recursive=recursive)
    if "deleted" in last:
        last["deleted"] = True
    return responses.json(last)


def _answered(call: Call, entity: Entity, status: int = 200) -> Response:
    return responses.json(answer(entity, call.ledger.entity), status, {"etag": lookup.etag(entity)})


def _bulk_result(outcomes: list[tuple[int, Outcome]]) -> Document:
    passed = [{"request": o.entity.full_name, "status": 200} for _, o in outcomes if o.entity]
    failed = [
        {
            "request": o.refused[0].entity or f"request {n}",
            "status": 400,
            "message": describe(o.refused),
        }
        for n, o in outcomes
        if o.refused
    ]
    return {
        "status": "success" if not failed else "partialSuccess" if passed else "failure",
        "numberOfRowsProcessed": len(outcomes),
        "numberOfRowsPassed": len(passed),
        "numberOfRowsFailed": len(failed),
        "successRequest": passed,
        "failedRequest": failed,
    }
