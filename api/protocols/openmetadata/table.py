"""The routes under `/api/v1/`. Every type of entity gets the same ones."""

import inspect
from typing import Any

from api.http.openapi import json_list_of, json_of, named
from api.http.routing import Handler, Router
from api.protocols.openmetadata import lineage, patches, search, system
from api.protocols.openmetadata.annexes import Annexes
from api.protocols.openmetadata.family import CollectionRoute, InPath
from api.protocols.openmetadata.quality import cases, definitions, results, suites
from api.protocols.openmetadata.reading import Reading
from api.protocols.openmetadata.writing import Writing
from kg.formats.openmetadata.entities import Collection
from kg.ledger.credentials import Role
from kg.model.quality import CASE, DEFINITION, SUITE
from kg.model.structure import Document

_HANDLERS: dict[str, tuple[type[Reading], type[Writing]]] = {
    DEFINITION: (Reading, definitions.DefinitionWriting),
    CASE: (cases.CaseReading, cases.CaseWriting),
    SUITE: (suites.SuiteReading, suites.SuiteWriting),
}


router = Router(
    "/api/v1/{collection:collection}", "OpenMetadata", route_class=CollectionRoute, is_lenient=True
)


def _add(line: str, role: Role, pool: str, method: Handler, **options: Any) -> None:
    """Until the handlers are functions that take `collection: InPath`."""

    def handler(collection: Collection, **arguments: Any) -> Any:
        reading, writing = _HANDLERS.get(collection.type.name, (Reading, Writing))
        owner = next(c for c in (reading, writing, Annexes) if hasattr(c, method.__name__))
        return getattr(owner(collection), method.__name__)(**arguments)

    own, *others = inspect.signature(method).parameters.values()
    first = own.replace(name="collection", annotation=InPath)
    handler.__signature__ = inspect.Signature([first, *others])  # type: ignore[attr-defined]
    handler.__doc__ = method.__doc__
    verb, _, path = line.partition(" ")
    router.add(verb, path, role=role, pool=pool, **options)(handler)


def _has_samples(collection: Collection) -> bool:
    return "sampleData" in collection.type.structure.fields


one, bulk = json_of("om.{Type}"), json_of("om.BulkResult")
request, patch = json_of("om.Create{Type}"), {patches.MEDIA_TYPE: named("om.Patch")}
# To ignore a filter would be dangerous: a client may delete all that it is listed.
page = {"gives": json_of("om.{Type}Page"), "is_lenient": False}
_add("GET", "reader", "read", Reading.page, only=lambda c: c.type.name != CASE, **page)
_add("GET /{id}", "reader", "quick", Reading.by_id, gives=one)
_add("GET /name/{fqn:path}", "reader", "quick", Reading.by_name, gives=one)
_add("GET /{id}/versions", "reader", "read", Reading.versions, gives=json_of("om.Versions"))
_add("GET /{id}/versions/{version}", "reader", "read", Reading.version, gives=one)
_add("GET /{id}/sampleData", "admin", "read", Annexes.sample_data, gives=one, only=_has_samples)
_writes: list[tuple[str, Handler, Document, Document]] = [
    ("POST", Writing.create, request, one),
    ("PUT", Writing.upsert, request, one),
    ("PUT /bulk", Writing.bulk, json_list_of("om.Create{Type}"), bulk),
    ("PATCH /{id}", Writing.patch_by_id, patch, one),
    ("PATCH /name/{fqn:path}", Writing.patch_by_name, patch, one),
    ("DELETE /{id}", Writing.delete_by_id, {}, one),
    ("DELETE /name/{fqn:path}", Writing.delete_by_name, {}, one),
    ("PUT /restore", Writing.restore, json_of("om.Restoring"), one),
    ("DELETE /deleteStale", Writing.delete_stale, json_of("om.Stale"), bulk),
]
for line, method, takes, gives in _writes:
    _add(line, "editor", "write", method, takes=takes, gives=gives)
for line, method, takes, only in (
    ("PUT /{id}/sampleData", Annexes.put_sample_data, json_of("om.Object"), _has_samples),
    (
        "PUT /{id}/dataModel",
        Annexes.put_data_model,
        json_of("om.CreateTable.dataModel"),
        lambda c: c.type.name == "table",
    ),
):
    _add(line, "editor", "write", method, takes=takes, gives=one, only=only)
_add(
    "GET", "reader", "read", cases.CaseReading.filtered, only=lambda c: c.type.name == CASE, **page
)

ROUTERS = [*(module.routes for module in (system, search, lineage, results, suites)), router]
