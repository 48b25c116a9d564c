"""The routes by which DataHub's client reads entities and aspects."""

from typing import Any, Literal

import msgspec
import orjson

from api.http.bodies import Body
from api.http.calls import Call
from api.http.responses import JSON
from api.http.routing import Lane, Routes, Whole, convert
from kg import NotFoundError, UsageError
from kg.formats.datahub import aspects
from kg.formats.datahub.answers import Answers
from kg.model import identity
from kg.model.foreign import urns
from kg.model.foreign.urns import Urn
from kg.model.structure import Document
from kg.model.types import LINEAGE

routes = Routes("/datahub", "DataHub", protocol="datahub", is_lenient=True)

OBJECT: dict[str, Document] = {JSON: {"type": "object"}}
LIST: dict[str, Document] = {JSON: {"type": "array", "items": {"type": "object"}}}


class _Series(msgspec.Struct):
    urn: str
    aspect: str


def urn_of(text: str) -> Urn:
    try:
        return urns.parse(text)
    except urns.UrnError as error:
        raise UsageError(f"A URN is wrong: {error}") from None


def _aspects(call: Call, text: str) -> Document:
    with call.ledger.snapshot():
        return Answers(call.ledger, is_admin=call.caller.may("admin")).aspects(urn_of(text))


@routes("GET /config", "reader", Lane.LOOP, gives=OBJECT)
def configuration(call: Call) -> Document:
    """What the client asks first. This version keeps it on the routes that are served best."""
    return {
        "noCode": "true",
        "versions": {"acryldata/datahub": {"version": "v1.0.0"}},
        "statefulIngestionCapable": True,
        "patchCapable": True,
        "supportsImpactAnalysis": True,
        "telemetry": {"enabledCli": False},
    }


@routes("GET /aspects/{urn*}", "reader", Lane.READ, gives=OBJECT)
def one_aspect(call: Call, urn: str, aspect: str, version: Whole = 0) -> Document:
    """An aspect's latest version."""
    found = _aspects(call, urn)
    if version or aspect not in found:
        raise NotFoundError(
            f"{urn} has no aspect {aspect!r}{' of an earlier version' * bool(version)}."
        )
    return {"version": 0, "aspect": {aspects.class_of(aspect): found[aspect]}}


@routes("GET /entitiesV2/{urn*}", "reader", Lane.READ, gives=OBJECT)
def entity(call: Call, urn: str, aspects_: str = "") -> Document:
    """An entity's aspects, or those in `List(a,b)`. For an unknown one there are none."""
    wanted = set(filter(None, aspects_.removeprefix("List(").removesuffix(")").split(",")))
    return {
        "urn": urn,
        "entityName": urn_of(urn).type,
        "aspects": {
            name: {"name": name, "type": "VERSIONED", "version": 0, "value": value}
            for name, value in _aspects(call, urn).items()
            if name not in aspects.TIME_SERIES and (not wanted or name in wanted)
        },
    }


def time_series(call: Call, request: object) -> Document:
    """The latest value alone is kept."""
    wanted = convert(request, _Series)
    found = _aspects(call, wanted.urn).get(wanted.aspect)
    values = [] if found is None else [{"aspect": {"value": orjson.dumps(found).decode()}}]
    return {"value": {"values": values}}


@routes("POST /openapi/v3/entity/{type}/batchGet", "reader", Lane.READ, takes=LIST, gives=LIST)
def several(call: Call, body: Body, type: str) -> list[Document]:
    """The named aspects of each entity that exists, or all if none is named."""
    answers = []
    for wanted in convert(body.json(), list[dict[str, Any]]):
        if found := _aspects(call, urn := str(wanted.pop("urn", ""))):
            chosen = {name: {"value": v} for name, v in found.items() if name in (wanted or found)}
            answers.append({"urn": urn} | chosen)
    return answers


@routes("GET /openapi/v3/entity/platformresource", "reader", Lane.LOOP, gives=OBJECT)
def platform_resources(call: Call) -> Document:
    """SQL sources ask for these as they start. The catalog has none."""
    return {"entities": []}


@routes("GET /openapi/relationships/v1", "reader", Lane.READ, gives=OBJECT)
def relationships(
    call: Call,
    urn: str,
    direction: Literal["INCOMING", "OUTGOING"],
    relationship_types: tuple[str, ...],
    start: Whole = 0,
    count: Whole = 200,
) -> Document:
    """The datasets next to one in its lineage. `DownstreamOf` is the one type that is served."""
    if set(relationship_types) != {"DownstreamOf"}:
        raise UsageError(
            "Of relationships, DownstreamOf alone is served. Read the aspects instead."
        )
    near, far = ("toEntity", "fromEntity")[:: 1 if direction == "OUTGOING" else -1]
    with call.ledger.snapshot():
        answers = Answers(call.ledger)
        found = answers.entity(urn_of(urn))
        edges = call.ledger.referring(found.id, [LINEAGE], fields_only=False) if found else []
        ids = (
            identity.id_of(e.document[far])
            for e in edges
            if found and e.document[near] == found.iri
        )
        others = map(answers.renderer.urn_finder.of_id, ids)
        texts = sorted(each.text for each in others if each and each.type == "dataset")
    page = [{"urn": each, "relationshipType": "DownstreamOf"} for each in texts[start:][:count]]
    return {"start": start, "count": len(page), "total": len(texts), "entities": page}
