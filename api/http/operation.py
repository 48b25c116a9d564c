"""Probes and metrics."""

from starlette.responses import Response

from api.http import metrics, responses
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes

routes = Routes("", "Operation", is_lenient=True)


@routes("HEAD /health/live", None, Lane.LOOP)
@routes("GET /health/live", None, Lane.LOOP, gives=json_of("Health"))
def live(call: Call) -> dict[str, str]:
    """Answers for as long as the process does."""
    return {"status": "live"}


@routes("HEAD /health/ready", None, Lane.LOOP)
@routes("GET /health/ready", None, Lane.LOOP, gives=json_of("Health"))
def ready(call: Call) -> Response:
    """Answers 503 while the graph or the search index is catching up, and while draining."""
    if call.site.store.is_ready and not call.site.draining.is_set():
        return responses.json({"status": "ready"})
    return responses.json({"code": 503, "message": "The server is not ready."}, 503)


@routes("GET /metrics", "reader", Lane.READ, outlasts_outage=True, gives={"text/plain": {}})
def prometheus(call: Call) -> Response:
    """Metrics for Prometheus."""
    return Response(call.site.metrics.text(), media_type=metrics.MEDIA_TYPE)
