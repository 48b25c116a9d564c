"""Every page."""

from api.http.routing import Route
from api.web import editing, finding, impact, overview, provenance, static

_MODULES = (
    static,
    finding,
    overview,
    editing,
    provenance,
    impact,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
