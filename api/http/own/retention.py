"""Time limits."""

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes, convert
from kg.runtime.retention import RetentionReport, RetentionStatus

routes = Routes("/api/kg", "Retention")


class _Limit(msgspec.Struct, forbid_unknown_fields=True):
    kind: str
    limit: str


@routes("GET /retention", "admin", Lane.READ, gives=json_of("Retention"))
def retention(call: Call) -> RetentionStatus:
    """How long each kind of thing is kept, and how far back the history goes."""
    return call.catalog.retention()


@routes(
    "POST /retention", "admin", Lane.WRITE, takes=json_of("NewLimit"), gives=json_of("Retention")
)
def set_retention(call: Call, body: Body) -> RetentionStatus:
    """Sets one kind's limit, such as `90d` or `forever`. The server starts on it at once."""
    new = convert(body.json(), _Limit)
    return call.catalog.set_retention(new.kind, new.limit)


@routes("POST /retention/apply", "admin", Lane.BULK, gives=json_of("Retention"))
def apply_retention(call: Call) -> RetentionReport:
    """Expires all that is due, and counts it in `expired`."""
    return call.catalog.apply_retention()
