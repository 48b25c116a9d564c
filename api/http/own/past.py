"""The route that compares two times."""

from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes
from kg.operations.diff import Diff

routes = Routes("/api/kg", "Reading")


@routes("GET /diff", "reader", Lane.PAST, gives=json_of("Diff"))
def diff(
    call: Call, from_: str, to: str = "now", type: tuple[str, ...] = (), within: str | None = None
) -> Diff:
    """All that was added, removed, renamed and changed between two times."""
    return call.catalog.diff(from_, to, type, within)
