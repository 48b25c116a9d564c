"""Every page."""

from api.http.routing import Route
from api.web import finding, signing_in, static

_MODULES = (
    static,
    signing_in,
    finding,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
