"""Every page."""

from api.http.routing import Route
from api.web import finding, lineage, static

_MODULES = (
    static,
    finding,
    lineage,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
