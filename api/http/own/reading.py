"""The routes that ask the catalog something."""

import os
from functools import cache, partial
from pathlib import Path
from typing import Annotated

import msgspec
from starlette.responses import Response

from api.http import linked_data
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.responses import JSON, Opener, Stream
from api.http.routing import AsOf, Lane, Routes, Whole
from kg import NotFoundError
from kg.formats.export.options import FORMATS, ExportOptions
from kg.graph.answers import Direction, Lineage
from kg.ledger.past import PastLedger
from kg.ledger.sources import SourceStatus
from kg.ledger.view import View
from kg.model import identity
from kg.model.entities import Entity
from kg.model.finder import find_entity
from kg.model.foreign.names import Crawled
from kg.model.history import Version
from kg.model.presentation import present
from kg.model.structure import Document
from kg.operations import wire
from kg.past.finder import find_then
from kg.search.answers import SearchResult

routes = Routes("/api/kg", "Reading")

_SVG = "image/svg+xml"
_AS_RDF: dict[str, Document] = {media_type: {} for media_type in linked_data.SYNTAXES}
_AS_EXPORT: dict[str, Document] = {each.media_type: {} for each in FORMATS.values()}
_Format = Annotated[str, msgspec.Meta(extra_json_schema={"enum": list(FORMATS)})]


@routes("GET /entity", "reader", Lane.READ, gives=json_of("Entity") | _AS_RDF)
def entity(
    call: Call, ref: str, deleted: bool = False, secrets: bool = False, as_of: AsOf | None = None
) -> Document | Response:
    """An entity or a column. By `Accept`, an entity's triples."""
    if secrets:
        call.caller.require("admin", "Reading secrets")
    if syntax := linked_data.wanted(call):
        with call.ledger_at(as_of) as ledger:
            return linked_data.response(ledger, _found(ledger, ref, deleted=deleted), syntax)
    return call.catalog.get(ref, deleted=deleted, secrets=secrets, as_of=as_of)


def _found(ledger: View, ref: str, *, deleted: bool = False) -> Entity:
    if isinstance(ledger, PastLedger):
        ref = find_then(ledger, ref, deleted=deleted).iri
    return find_entity(ledger, ref, deleted=deleted)


@routes("GET /id/{id}", "reader", Lane.READ, gives=json_of("Entity") | _AS_RDF)
def by_id(call: Call, id: str, as_of: AsOf | None = None) -> Document | Response:
    """The entity or edge that an export links to. By `Accept`, its triples."""
    if (entity_id := identity.parse_id(id)) is None:
        raise NotFoundError(f'"{id}" is not an id. For a name, use /api/kg/entity?ref=.')
    with call.ledger_at(as_of) as ledger:
        found = ledger.entity(entity_id)
        if found is None or not found.is_edge:
            found = _found(ledger, entity_id)
        elif found.deleted:
            raise NotFoundError("This edge has been removed.")
        if syntax := linked_data.wanted(call):
            return linked_data.response(
                ledger, found, syntax, identity.server_address(call.visit.origin)
            )
        return present(found, ledger.entity)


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
    as_of: AsOf | None = None,
) -> Lineage:
    """Where an asset or a column comes from, or goes."""
    return call.catalog.lineage(ref, direction, depth, edges=edges, as_of=as_of)


@routes("GET /picture", "reader", Lane.PROJECTED, gives={_SVG: {}})
def picture(
    call: Call,
    ref: str,
    direction: Direction = "up",
    depth: Whole | None = None,
    as_of: AsOf | None = None,
) -> str | Response:
    """Lineage as SVG."""
    drawn = call.catalog.picture(ref, direction, depth, as_of)
    is_ours = call.headers.get("accept") == wire.MEDIA_TYPE
    return drawn if is_ours else Response(drawn, media_type=_SVG)


@routes("GET /impact", "reader", Lane.PROJECTED, gives=json_of("Lineage"))
def impact(
    call: Call,
    ref: str,
    depth: Whole | None = None,
    type: str | None = None,
    owner: str | None = None,
    tag: str | None = None,
    edges: bool = True,
    as_of: AsOf | None = None,
) -> Lineage:
    """What a change would break, and who to tell."""
    return call.catalog.impact(ref, depth, type, owner, tag, edges=edges, as_of=as_of)


@routes("GET /search", "reader", Lane.PROJECTED, gives=json_of("SearchResult"))
def search(call: Call, q: str = "", limit: Whole = 20, offset: Whole = 0) -> SearchResult:
    """The entities that match, the best first, with facets."""
    return call.catalog.search(q, limit, offset)


@routes("GET /sources", "reader", Lane.READ, gives=json_list_of("Source"))
def sources(call: Call) -> list[SourceStatus]:
    """Each source's last success and errors."""
    return call.catalog.sources()


@routes("GET /crawled", "reader", Lane.READ, gives={JSON: {"type": "object"}})
def crawled(call: Call, source: str) -> Crawled:
    """The locations, topics and subjects that a crawl's source has, for its next crawl."""
    return call.catalog.crawled(source)


@routes("GET /export", "reader", Lane.READ, gives=_AS_EXPORT)
def export(
    call: Call,
    format: _Format = "jsonld",
    service: tuple[str, ...] = (),
    domain: tuple[str, ...] = (),
    type: tuple[str, ...] = (),
    lineage: str | None = None,
    base_iri: str | None = None,
    publisher: str | None = None,
    report: bool = False,
    as_of: AsOf | None = None,
) -> Stream:
    """Streams the live catalog, or what passes the filters, as it was at one moment.

    With `report`, the answer is the count of what such an export holds and leaves out.
    """
    publisher = publisher or call.state.settings.publisher or None
    options = ExportOptions(format, service, domain, type, lineage, base_iri, publisher, as_of)
    is_ours = call.headers.get("accept") == wire.MEDIA_TYPE
    if not is_ours:
        call.warnings += options.warnings

    def produce(open_body: Opener) -> None:
        body = cache(partial(open_body, {"content-type": FORMATS[format].media_type}))
        outcome = call.catalog.export(body, options)
        if is_ours:
            body().write(wire.END_OF_STREAM + msgspec.json.encode(outcome))

    def produce_report(open_body: Opener) -> None:
        with Path(os.devnull).open("wb") as nowhere:
            outcome = call.catalog.export(lambda: nowhere, options)
        open_body({"content-type": JSON}).write(msgspec.json.encode(outcome.as_json()))

    return Stream(produce_report if report else produce)
