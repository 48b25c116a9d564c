"""The routes under `/api/v1/`. Every type of entity gets the same ones."""

from collections.abc import Iterator

from api.http.openapi import json_list_of, json_of, named
from api.http.routing import Handler, Lane, Route, Routes
from api.protocols.openmetadata import lineage, patches, search, system
from api.protocols.openmetadata.annexes import Annexes
from api.protocols.openmetadata.quality import cases, definitions, results, suites
from api.protocols.openmetadata.reading import Reading
from api.protocols.openmetadata.schemas import title
from api.protocols.openmetadata.writing import Writing
from kg.formats.openmetadata.entities import Collection, collections
from kg.model.model import Model
from kg.model.quality import CASE, DEFINITION, SUITE
from kg.model.structure import Document

_HANDLERS: dict[str, tuple[type[Reading], type[Writing]]] = {
    DEFINITION: (Reading, definitions.DefinitionWriting),
    CASE: (cases.CaseReading, cases.CaseWriting),
    SUITE: (suites.SuiteReading, suites.SuiteWriting),
}


def routes(model: Model) -> Iterator[Route]:
    for module in (system, search, lineage, results, suites):
        yield from module.routes
    for collection in collections(model).values():
        yield from _of(collection)


def _of(collection: Collection) -> Routes:
    name = title(collection)
    on = Routes(
        f"/api/v1/{collection.path}",
        f"OpenMetadata: {collection.path}",
        protocol="openmetadata",
        is_lenient=True,
    )
    reading, writing = _HANDLERS.get(collection.type.name, (Reading, Writing))
    read, write, annexes = reading(collection), writing(collection), Annexes(collection)
    page: Handler = read.filtered if isinstance(read, cases.CaseReading) else read.page
    one, bulk = json_of(f"om.{name}"), json_of("om.BulkResult")
    request, patch = json_of(f"om.Create{name}"), {patches.MEDIA_TYPE: named("om.Patch")}

    # To ignore a filter would be dangerous: a client may delete all that it is listed.
    on("GET", "reader", Lane.READ, gives=json_of(f"om.{name}Page"), is_lenient=False)(page)
    on("GET /{id}", "reader", Lane.QUICK, gives=one)(read.by_id)
    on("GET /name/{fqn*}", "reader", Lane.QUICK, gives=one)(read.by_name)
    on("GET /{id}/versions", "reader", Lane.READ, gives=json_of("om.Versions"))(read.versions)
    on("GET /{id}/versions/{version}", "reader", Lane.READ, gives=one)(read.version)
    writes: list[tuple[str, Handler, Document, Document]] = [
        ("POST", write.create, request, one),
        ("PUT", write.upsert, request, one),
        ("PUT /bulk", write.bulk, json_list_of(f"om.Create{name}"), bulk),
        ("PATCH /{id}", write.patch_by_id, patch, one),
        ("PATCH /name/{fqn*}", write.patch_by_name, patch, one),
        ("DELETE /{id}", write.delete_by_id, {}, one),
        ("DELETE /name/{fqn*}", write.delete_by_name, {}, one),
        ("PUT /restore", write.restore, json_of("om.Restoring"), one),
        ("DELETE /deleteStale", write.delete_stale, json_of("om.Stale"), bulk),
    ]
    if "sampleData" in collection.type.structure.fields:
        on("GET /{id}/sampleData", "admin", Lane.READ, gives=one)(annexes.sample_data)
        writes.append(("PUT /{id}/sampleData", annexes.put_sample_data, json_of("om.Object"), one))
    if collection.type.name == "table":
        model = json_of("om.CreateTable.dataModel")
        writes.append(("PUT /{id}/dataModel", annexes.put_data_model, model, one))
    for line, handler, takes, gives in writes:
        on(line, "editor", Lane.WRITE, takes=takes, gives=gives)(handler)
    return on
