"""The routes that DataHub's sink and SDK write to."""

import re
from typing import Any, Literal

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.datahub.reading import LIST, OBJECT, time_series, urn_of
from api.http.routing import Lane, Routes, convert
from api.http.tools import store
from kg.formats.datahub.answers import Answers
from kg.model.foreign.names import DATAHUB
from kg.model.structure import Document

routes = Routes("/datahub", "DataHub", protocol=DATAHUB, is_lenient=True)

_ESCAPE = re.compile(r"\\u(?!00[0-7])(1f[0-9a-f]{3}|[0-9a-f]{4})")


class _Proposals(msgspec.Struct):
    proposals: list[Any]


class _Proposal(msgspec.Struct):
    proposal: dict[str, Any]


class _Value(msgspec.Struct):
    value: Any


class _Snapshot(msgspec.Struct):
    entity: _Value


class _Deletion(msgspec.Struct):
    urn: str


@routes("POST /aspects", "reader", Lane.WRITE, takes=OBJECT, gives=OBJECT)
def aspects(
    call: Call,
    body: Body,
    action: Literal["ingestProposal", "ingestProposalBatch", "getTimeseriesAspectValues"],
) -> Document:
    """Stores proposals, all or none, which needs the role editor. Or reads a time series."""
    if action == "getTimeseriesAspectValues":
        return time_series(call, body.json())
    call.caller.require("editor")
    if action == "ingestProposal":
        store(call, DATAHUB, [_unescaped(convert(body.json(), _Proposal).proposal)])
    else:
        store(call, DATAHUB, convert(body.json(), _Proposals).proposals)
    return {"value": "success"}


def _unescaped(proposal: Document) -> Document:
    """On this route alone, the client escapes what is not ASCII in a URN twice."""
    if not isinstance(urn := proposal.get("entityUrn"), str):
        return proposal
    return proposal | {"entityUrn": _ESCAPE.sub(lambda code: chr(int(code[1], 16)), urn)}


@routes("POST /entities", "editor", Lane.WRITE, takes=OBJECT, gives=OBJECT)
def entities(call: Call, body: Body, action: Literal["ingest", "delete"]) -> Document:
    """Stores a snapshot. Or forgets a URN, and erases its entity if no other source lists it."""
    if action == "ingest":
        store(call, DATAHUB, [{"proposedSnapshot": convert(body.json(), _Snapshot).entity.value}])
        return {}
    urn = urn_of(convert(body.json(), _Deletion).urn)
    with call.ledger.turn:
        rows = len(call.ledger.identities.dossiers(urn.text))
        store(call, DATAHUB, [{"entityUrn": urn.text, "changeType": "DELETE"}])
        entity = Answers(call.ledger).entity(urn)
        if rows and entity and entity.deleted and not call.ledger.contents(entity.id):
            call.catalog.delete(entity.id, hard=True, recursive=False)
    return {"value": {"rows": rows, "timeseriesRows": 0}}


def _by_entity(call: Call, body: Body, change: str) -> list[Document]:
    given = convert(body.json(), list[dict[str, Any]])
    proposals = [
        {"entityUrn": each.get("urn"), "changeType": change, "aspectName": name}
        | {"aspect": {"json": convert(held, _Value).value}}
        for each in given
        for name, held in each.items()
        if name != "urn"
    ]
    store(call, DATAHUB, proposals)
    return [{"urn": each.get("urn")} for each in given]


@routes("POST /openapi/v3/entity/{type}", "editor", Lane.WRITE, takes=LIST, gives=LIST)
def upsert(call: Call, body: Body, type: str) -> list[Document]:
    """Stores entities' aspects, all or none."""
    return _by_entity(call, body, "UPSERT")


@routes("PATCH /openapi/v3/entity/{type}", "editor", Lane.WRITE, takes=LIST, gives=LIST)
def patch(call: Call, body: Body, type: str) -> list[Document]:
    """Patches entities' aspects, all or none."""
    return _by_entity(call, body, "PATCH")
