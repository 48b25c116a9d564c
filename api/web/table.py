"""Every page."""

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
ROUTERS = [module.routes for module in _MODULES]
