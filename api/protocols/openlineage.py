"""OpenLineage's HTTP transport."""

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.responses import JSON
from api.http.routing import Lane, Routes, convert
from api.http.tools import store
from kg.model.foreign.names import OPENLINEAGE
from kg.model.reports import IngestReport

routes = Routes("/api/v1/lineage", "OpenLineage", protocol=OPENLINEAGE, is_lenient=True)

_EVENT = {"type": "object", "required": ["eventTime"]}


@routes("POST", "editor", Lane.WRITE, takes={JSON: _EVENT}, gives=json_of("IngestReport"))
def event(call: Call, body: Body) -> IngestReport:
    """Stores a run, job or dataset event, whole or not at all."""
    return store(call, OPENLINEAGE, [body.json()])


@routes(
    "POST /batch",
    "editor",
    Lane.BULK,
    takes={JSON: {"type": "array", "items": _EVENT}},
    gives=json_of("IngestReport"),
)
def batch(call: Call, body: Body) -> IngestReport:
    """Stores these events, all or none."""
    return store(call, OPENLINEAGE, convert(body.json(), list[object]))
