"""Every page."""

from api.http.routing import Route
from api.web import (
    audit,
    editing,
    finding,
    impact,
    lineage,
    ontology,
    overview,
    policies,
    proposals,
    provenance,
    signing_in,
    static,
    subjects,
    workbench,
)

_MODULES = (
    static,
    signing_in,
    finding,
    overview,
    editing,
    provenance,
    impact,
    workbench,
    ontology,
    policies,
    proposals,
    audit,
    subjects,
    lineage,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
