"""The first page."""

from starlette.responses import Response

from api.http.calls import Call
from api.http.routing import Lane
from api.web import rendering

routes = rendering.routes()


@routes("GET /", "reader", Lane.PROJECTED)
def home(call: Call) -> Response:
    return rendering.page(call, "base.html")
