"""The routes that DataHub's sink and SDK read from and write to."""

import re
from typing import Any, Literal

import msgspec
import orjson

from kg import NotFoundError, UsageError
from kg.formats.datahub import aspects
from kg.model.structure import Document
from kg.operations.datahub import AspectReader, DeleteUrn, parse_urn

from ...http.bodies import Body
from ...http.calls import Call
from ...http.parameters import Whole, convert
from ...http.responses import JSON
from ...http.routing import Router
from .. import store_messages

_OBJECT = {JSON: {"type": "object"}}
_LIST = {JSON: {"type": "array", "items": {"type": "object"}}}
_ESCAPE = re.compile(r"\\u(?!00[0-7])(1f[0-9a-f]{3}|[0-9a-f]{4})")

router = Router("", "DataHub", role="reader", is_lenient=True, gives=_OBJECT)


class _IngestProposal(msgspec.Struct):
    proposal: dict[str, Any]


class _IngestProposalBatch(msgspec.Struct):
    proposals: list[Any]


class _GetTimeSeries(msgspec.Struct):
    urn: str
    aspect: str


class _Value(msgspec.Struct):
    value: Any


class _IngestEntity(msgspec.Struct):
    entity: _Value


class _DeleteEntity(msgspec.Struct):
    urn: str


class _GraphQlRequest(msgspec.Struct, rename="camel"):
    query: str
    variables: dict[str, Any] | None = None
    operation_name: str | None = None


@router.get("/datahub/config", pool="loop")
def configuration() -> Document:
    """What the client asks first. This version keeps it on the routes that are served best."""
    return {
        "noCode": "true",
        "versions": {"acryldata/datahub": {"version": "v1.0.0"}},
        "statefulIngestionCapable": True,
        "patchCapable": True,
        "supportsImpactAnalysis": True,
        "telemetry": {"enabledCli": False},
    }


@router.get("/datahub/aspects/{urn:path}")
def one_aspect(call: Call, urn: str, aspect: str, version: Whole = 0) -> Document:
    """An aspect's latest version."""
    found = _aspects(call, urn)
    if version or aspect not in found:
        raise NotFoundError(
            f"{urn} has no aspect {aspect!r}{' of an earlier version' * bool(version)}."
        )
    return {"version": 0, "aspect": {aspects.class_of(aspect): found[aspect]}}


@router.get("/datahub/entitiesV2/{urn:path}")
def entity(call: Call, urn: str, aspects_: str = "") -> Document:
    """An entity's aspects, or those in `List(a,b)`. For an unknown one there are none."""
    wanted = set(filter(None, aspects_.removeprefix("List(").removesuffix(")").split(",")))
    return {
        "urn": urn,
        "entityName": parse_urn(urn).type,
        "aspects": {
            name: {"name": name, "type": "VERSIONED", "version": 0, "value": value}
            for name, value in _aspects(call, urn).items()
            if name not in aspects.TIME_SERIES and (not wanted or name in wanted)
        },
    }


def _time_series(call: Call, request: object) -> Document:
    """The latest value alone is kept."""
    wanted = convert(request, _GetTimeSeries)
    found = _aspects(call, wanted.urn).get(wanted.aspect)
    values = [] if found is None else [{"aspect": {"value": orjson.dumps(found).decode()}}]
    return {"value": {"values": values}}


@router.post("/datahub/openapi/v3/entity/{type}/batchGet", takes=_LIST, gives=_LIST)
def several(call: Call, body: Body, type: str) -> list[Document]:
    """The named aspects of each entity that exists, or all if none is named."""
    answers = []
    for wanted in convert(body.json(), list[dict[str, Any]]):
        if found := _aspects(call, urn := str(wanted.pop("urn", ""))):
            chosen = {name: {"value": v} for name, v in found.items() if name in (wanted or found)}
            answers.append({"urn": urn} | chosen)
    return answers


@router.get("/datahub/openapi/v3/entity/platformresource", pool="loop")
def platform_resources() -> Document:
    """SQL sources ask for these as they start. The catalog has none."""
    return {"entities": []}


@router.get("/datahub/openapi/relationships/v1")
def relationships(
    call: Call,
    urn: str,
    direction: Literal["INCOMING", "OUTGOING"],
    relationship_types: tuple[str, ...],
    start: Whole = 0,
    count: Whole = 200,
) -> Document:
    """The datasets next to one in its lineage, by `DownstreamOf`, or a flow's jobs."""
    kind = relationship_types[0] if len(set(relationship_types)) == 1 else None
    if kind != "DownstreamOf" and (kind, direction) != ("IsPartOf", "INCOMING"):
        raise UsageError(
            "Of relationships, only DownstreamOf and an incoming IsPartOf are served. "
            "Read the aspects instead."
        )
    with call.session.view() as view:
        reader, parsed = AspectReader(view), parse_urn(urn)
        if kind == "IsPartOf":
            texts = reader.jobs(parsed)
        else:
            texts = reader.neighbours(parsed, upstream=direction == "OUTGOING")
    page = [{"urn": each, "relationshipType": kind} for each in texts[start:][:count]]
    return {"start": start, "count": len(page), "total": len(texts), "entities": page}


def _aspects(call: Call, text: str) -> Document:
    with call.session.view() as view:
        return AspectReader(view, with_values=view.actor.is_admin).aspects(parse_urn(text))


@router.post("/datahub/aspects", pool="write", takes=_OBJECT)
def ingest_aspects(
    call: Call,
    body: Body,
    action: Literal["ingestProposal", "ingestProposalBatch", "getTimeseriesAspectValues"],
) -> Document:
    """Stores proposals, all or none, which needs the role editor. Or reads a time series."""
    if action == "getTimeseriesAspectValues":
        return _time_series(call, body.json())
    call.caller.require("editor")
    if action == "ingestProposal":
        store_messages(call, [_unescaped(convert(body.json(), _IngestProposal).proposal)])
    else:
        store_messages(call, convert(body.json(), _IngestProposalBatch).proposals)
    return {"value": "success"}


def _unescaped(proposal: Document) -> Document:
    """On this route alone, the client escapes what is not ASCII in a URN twice."""
    if not isinstance(urn := proposal.get("entityUrn"), str):
        return proposal
    return proposal | {"entityUrn": _ESCAPE.sub(lambda code: chr(int(code[1], 16)), urn)}


@router.post("/datahub/entities", role="editor", pool="write", takes=_OBJECT)
def ingest_or_delete(call: Call, body: Body, action: Literal["ingest", "delete"]) -> Document:
    """Stores a snapshot. Or forgets a URN, and erases its entity if no other source lists it."""
    if action == "ingest":
        store_messages(
            call, [{"proposedSnapshot": convert(body.json(), _IngestEntity).entity.value}]
        )
        return {}
    rows = call.session.run(DeleteUrn(parse_urn(convert(body.json(), _DeleteEntity).urn)))
    return {"value": {"rows": rows, "timeseriesRows": 0}}


@router.post(
    "/datahub/openapi/v3/entity/{type}", role="editor", pool="write", takes=_LIST, gives=_LIST
)
def upsert(call: Call, body: Body, type: str) -> list[Document]:
    """Stores entities' aspects, all or none."""
    return _by_entity(call, body, "UPSERT")


@router.patch(
    "/datahub/openapi/v3/entity/{type}", role="editor", pool="write", takes=_LIST, gives=_LIST
)
def patch(call: Call, body: Body, type: str) -> list[Document]:
    """Patches entities' aspects, all or none."""
    return _by_entity(call, body, "PATCH")


def _by_entity(call: Call, body: Body, change: str) -> list[Document]:
    given = convert(body.json(), list[dict[str, Any]])
    proposals = [
        {"entityUrn": each.get("urn"), "changeType": change, "aspectName": name}
        | {"aspect": {"json": convert(held, _Value).value}}
        for each in given
        for name, held in each.items()
        if name != "urn"
    ]
    store_messages(call, proposals)
    return [{"urn": each.get("urn")} for each in given]


@router.post("/datahub/api/graphql", pool="projected", takes=_OBJECT)
@router.post("/api/graphql", pool="projected", takes=_OBJECT)
def query(call: Call, body: Body) -> Document:
    """Search, datasets and lineage, as DataHub's GraphQL has them. A wrong query gives `errors`."""
    from .graphql import execute  # graphql-core is slow to import.

    request = convert(body.json(), _GraphQlRequest)
    return execute(call.session, request.query, request.variables, request.operation_name)
