"""The routes for probes and for Prometheus."""

from typing import TypedDict

from starlette.responses import Response

from kg import UnavailableError

from . import monitoring, responses
from .application import SubApplication, json_error
from .calls import Call
from .routing import OWN, Router

_router = Router("", "Operation", is_lenient=True)


class Health(TypedDict):
    status: str


@_router.head("/health/live", role=None, pool="loop")
@_router.get("/health/live", role=None, pool="loop", gives={responses.JSON: Health})
def live() -> Health:
    """Answers for as long as the process does."""
    return {"status": "live"}


@_router.head("/health/ready", role=None, pool="loop")
@_router.get("/health/ready", role=None, pool="loop", gives={responses.JSON: Health})
def ready(call: Call) -> Response:
    """Answers 503 while the graph or search catches up, the disk is full, or the server drains."""
    runtime = call.state.runtime
    if cause := runtime.lack_of_room():
        message = f"The disk of the data folder is full: {cause}. Free some space."
    elif not runtime.is_ready or call.state.draining.is_set():
        message = "The server is not ready."
    else:
        return responses.json({"status": "ready"})
    return json_error(call, UnavailableError(message), 503)


@_router.get("/metrics", role="reader", outlasts_outage=True, gives={"text/plain": {}})
def prometheus(call: Call) -> Response:
    """Metrics for Prometheus."""
    return Response(call.state.metrics.text(), media_type=monitoring.METRICS_MEDIA_TYPE)


app = SubApplication(OWN, ["/health", "/metrics"], [_router])
