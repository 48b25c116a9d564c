"""OpenLineage's HTTP transport."""

from kg import IngestReport
from kg.model.foreign.names import OPENLINEAGE

from ..http.application import SubApplication
from ..http.bodies import Body
from ..http.calls import Call
from ..http.parameters import convert
from ..http.responses import JSON
from ..http.routing import Router
from . import store_messages

_router = Router(
    "/api/v1/lineage", "OpenLineage", role="editor", is_lenient=True, gives={JSON: IngestReport}
)
_EVENT = {"type": "object", "required": ["eventTime"]}


@_router.post("", pool="write", takes={JSON: _EVENT})
def event(call: Call, body: Body) -> IngestReport:
    """Stores a run, job or dataset event, whole or not at all."""
    return store_messages(call, [body.json()])


@_router.post("/batch", pool="bulk", takes={JSON: {"type": "array", "items": _EVENT}})
def batch(call: Call, body: Body) -> IngestReport:
    """Stores these events, all or none."""
    return store_messages(call, convert(body.json(), list[object]))


# The other methods under this prefix are OpenMetadata's.
app = SubApplication(OPENLINEAGE, ["/api/v1/lineage"], [_router], methods=["POST"])
