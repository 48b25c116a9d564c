"""The routes that DataHub's sink and SDK write to."""

import re
from typing import Any, Literal

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.routing import Lane, Routes, convert
from api.http.tools import store
from api.protocols.datahub.reading import LIST, OBJECT, time_series, urn_of
from kg.formats.datahub.answers import Answers
from kg.formats.messages import Message
from kg.model.entities import Entity
from kg.model.foreign.names import DATAHUB
from kg.model.foreign.urns import Urn
from kg.model.structure import Document
from kg.writing.requests import IngestOptions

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
    forgetting = {"entityUrn": urn.text, "changeType": "DELETE"}
    with call.ledger.write_lock:
        rows = len(call.ledger.identities.dossiers(urn.text))
        if urn.type == "dataJob":  # Its edges would outlive the erasure of its pipeline.
            store(call, DATAHUB, [forgetting])
        # Otherwise an erasure is the only write, so that nothing is stored if it needs approval.
        if rows and (entity := _left_unlisted(call, urn, forgetting)):
            call.catalog.delete(entity.id, hard=True, recursive=False)
        else:
            store(call, DATAHUB, [forgetting])
    return {"value": {"rows": rows, "timeseriesRows": 0}}


def _left_unlisted(call: Call, urn: Urn, forgetting: Document) -> Entity | None:
    """The URN's entity, if it holds nothing and no source would list it without the URN."""
    entity = Answers(call.ledger).entity(urn)
    if not entity or call.ledger.contents(entity.id):
        return None
    if entity.deleted:
        return entity
    trial = call.catalog.ingest([Message(DATAHUB, forgetting)], IngestOptions(dry_run=True))
    return entity if entity.full_name in trial.removed.assets.names else None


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
