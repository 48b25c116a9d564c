"""The routes that ask the catalog something."""

from starlette.responses import Response

from api.http import linked_data
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.responses import Opener, Stream
from api.http.routing import Lane, Routes, Whole
from kg.formats.export import ExportFormat
from kg.graph.answers import Direction, Lineage
from kg.ledger.sources import SourceStatus
from kg.model.finder import find_entity
from kg.model.history import Version
from kg.model.structure import Document
from kg.remote import wire
from kg.search.answers import SearchResult

routes = Routes("/api/kg", "Reading")

_AS_RDF: dict[str, Document] = {media_type: {} for media_type in linked_data.FORMATS}


@routes("GET /entity", "reader", Lane.READ, gives=json_of("Entity") | _AS_RDF)
def entity(
    call: Call, ref: str, deleted: bool = False, secrets: bool = False
) -> Document | Response:
    """An entity or a column. By `Accept`, an entity's triples."""
    if secrets:
        call.caller.require("admin", "Reading secrets")
    if syntax := linked_data.wanted(call):
        return linked_data.response(call, find_entity(call.ledger, ref, deleted=deleted), syntax)
    return call.catalog.get(ref, deleted=deleted, secrets=secrets)


@routes("GET /history", "reader", Lane.READ, gives=json_list_of("Entity"))
def history(call: Call, ref: str) -> list[Version]:
    """An entity's versions, newest first, each with its `changes`."""
    return call.catalog.history(ref)


@routes("GET /lineage", "reader", Lane.PROJECTED, gives=json_of("Lineage"))
def lineage(
    call: Call,
    ref: str,
    direction: Direction = "up",
    depth: Whole | None = None,
    edges: bool = True,
) -> Lineage:
    """Where an asset or a column comes from, or goes."""
    return call.catalog.lineage(ref, direction, depth, edges=edges)


@routes("GET /impact", "reader", Lane.PROJECTED, gives=json_of("Lineage"))
def impact(
    call: Call,
    ref: str,
    depth: Whole | None = None,
    type: str | None = None,
    owner: str | None = None,
    tag: str | None = None,
    edges: bool = True,
) -> Lineage:
    """What a change would break, and who to tell."""
    return call.catalog.impact(ref, depth, type, owner, tag, edges=edges)


@routes("GET /search", "reader", Lane.PROJECTED, gives=json_of("SearchResult"))
def search(call: Call, q: str = "", limit: Whole = 20, offset: Whole = 0) -> SearchResult:
    """The entities that match, the best first, with facets."""
    return call.catalog.search(q, limit, offset)


@routes("GET /sources", "reader", Lane.READ, gives=json_list_of("Source"))
def sources(call: Call) -> list[SourceStatus]:
    """Each source's last success and errors."""
    return call.catalog.sources()


@routes("GET /export", "reader", Lane.LOOP, gives=_AS_RDF | {"application/jsonl": {}})
def export(call: Call, format: ExportFormat = "jsonld") -> Stream:
    """Streams the live catalog, as it was at one moment."""

    def produce(open_body: Opener) -> None:
        with call.ledger.snapshot():
            headers = {"content-type": linked_data.MEDIA_TYPES[format]}
            headers[wire.COUNT_HEADER] = str(call.ledger.count_live())
            call.catalog.export(open_body(headers), format)

    return Stream(produce)
