"""Every page."""

from api.http.routing import Route
from api.web import (
    editing,
    governance,
    history,
    impact,
    lineage,
    overview,
    query,
    registry,
    search,
    sign_in,
    static,
)

_MODULES = (
    static,
    sign_in,
    search,
    overview,
    editing,
    history,
    impact,
    query,
    governance,
    registry,
    lineage,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
