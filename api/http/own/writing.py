"""The routes that change the catalog, and those that try a change out."""

from typing import Annotated, Literal

import msgspec
from starlette.responses import Response

from api.http import responses
from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.routing import Lane, Routes, convert
from kg.check.answers import CheckOptions, CheckReport
from kg.findings import describe
from kg.formats import bundles
from kg.model.foreign.names import LocationAlias
from kg.model.reports import IngestReport, ValidationReport
from kg.model.structure import Document
from kg.operations import wire
from kg.writing.requests import Edit, IngestOptions

routes = Routes("/api/kg", "Writing")

_SUFFIXES = {
    "application/json": ".json",
    "application/ld+json": ".jsonld",
    "application/jsonl": ".jsonl",
    "application/x-ndjson": ".jsonl",
    "application/yaml": ".yaml",
    "text/turtle": ".ttl",
    "application/n-triples": ".nt",
    "application/rdf+xml": ".rdf",
}
"""A body of any other type is told by its first line."""
_FILE = {"type": "string", "format": "binary"}
_UPLOAD = {
    "takes": dict.fromkeys([*_SUFFIXES, bundles.MEDIA_TYPE], _FILE) | json_list_of("Record"),
    "is_upload": True,
}
_Via = Annotated[Literal["mcp"], msgspec.Meta(description="An assistant makes this write.")]


class _Edit(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    description: str | None = None
    tags: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    remove_tags: tuple[str, ...] = ()
    remove_owners: tuple[str, ...] = ()
    reset: tuple[str, ...] = ()


def _bundle(body: Body) -> bundles.Bundle:
    if body.media_type == bundles.MEDIA_TYPE:
        return bundles.unpack(body.file(), body.meter)
    return bundles.single(f"body{_SUFFIXES.get(body.media_type, '')}", body.file(), body.meter)


@routes("POST /ingest", "editor", Lane.BULK, gives=json_of("IngestReport"), **_UPLOAD)
def ingest(
    call: Call,
    body: Body,
    source: str | None = None,
    service: str | None = None,
    sync: bool = False,
    force: bool = False,
    atomic: bool = False,
    dry_run: bool = False,
    topic: str | None = None,
    moved: bool = False,
    via: _Via | None = None,
) -> IngestReport | Response:
    """Stores each valid record, and lists the others under `refused`. With no valid one, a 400.

    The body is a file in any format that `catagraph ingest` reads, or a tar archive of such.
    """
    call.protocol = via or call.protocol
    options = IngestOptions(source, service, sync, force, atomic, dry_run, topic, moved)
    report = call.catalog.ingest(_bundle(body).inputs, options)
    is_taken = report.created or report.updated or report.unchanged or not report.refused
    if is_taken or call.headers.get("accept") == wire.MEDIA_TYPE:
        return report
    return responses.json(
        {"code": 400, "message": describe(report.refused)} | report.as_json(), 400
    )


@routes("POST /validate", "editor", Lane.BULK, gives=json_of("ValidationReport"), **_UPLOAD)
def validate(call: Call, body: Body) -> ValidationReport:
    """Checks as `ingest` would, and stores nothing."""
    bundle = _bundle(body)
    return call.catalog.validate(bundle.inputs, bundle.shapes)


@routes("POST /check", "reader", Lane.EXPORT, gives=json_of("CheckReport"), **_UPLOAD)
def check(
    call: Call,
    body: Body,
    source: str | None = None,
    service: str | None = None,
    sync: bool = False,
    subject: str | None = None,
    waive: tuple[str, ...] = (),
    strict: bool = False,
) -> CheckReport:
    """What the files would break, and whom to tell. Stores nothing."""
    options = CheckOptions(source, service, sync, subject, waive, strict)
    return call.catalog.check(_bundle(body).inputs, options)


@routes("POST /edit", "editor", Lane.WRITE, takes=json_of("Edit"), gives=json_of("Entity"))
def edit(call: Call, body: Body, ref: str, via: _Via | None = None) -> Document:
    """A person's change to an entity or a column."""
    call.protocol = via or call.protocol
    return call.catalog.edit(ref, Edit(*msgspec.structs.astuple(convert(body.json(), _Edit))))


@routes("POST /rename", "editor", Lane.WRITE, gives=json_of("Entity"))
def rename(call: Call, ref: str, name: str) -> Document:
    """Renames an entity within its parent, or a column."""
    return call.catalog.rename(ref, name)


@routes("POST /merge", "editor", Lane.BULK, gives=json_of("Entity"))
def merge(call: Call, ref: str, into: str) -> Document:
    """Makes one entity part of another, with its lineage and history."""
    return call.catalog.merge(ref, into)


@routes("GET /aliases", "reader", Lane.READ, gives=json_list_of("Binding"))
def aliases(call: Call) -> list[LocationAlias]:
    """The service of each tool's location."""
    return call.catalog.aliases()


@routes("POST /aliases", "editor", Lane.BULK, gives=json_of("Moved"))
def alias(call: Call, location: str, service: str) -> dict[str, int]:
    """Binds a location to a service, and moves there what its tools have said."""
    return {"moved": call.catalog.alias(location, service)}


@routes("DELETE /entity", "editor", Lane.WRITE, gives=json_of("Deleted"))
def delete(call: Call, ref: str, hard: bool = False, recursive: bool = False) -> dict[str, int]:
    """Takes an entity out of the graph, or erases it."""
    return {"deleted": call.catalog.delete(ref, hard=hard, recursive=recursive)}


@routes("POST /undelete", "editor", Lane.WRITE, gives=json_of("Entity"))
def undelete(call: Call, ref: str) -> Document:
    """Brings a deleted entity back."""
    return call.catalog.undelete(ref)


@routes("DELETE /sources/{name}", "editor", Lane.BULK, gives=json_of("IngestReport"))
def remove_source(call: Call, name: str) -> IngestReport:
    """Retracts all that a source said."""
    return call.catalog.remove_source(name)
