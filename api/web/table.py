"""Every page."""

from api.http.routing import Route
from api.web import audit, finding, ontology, policies, proposals, static, subjects, workbench

_MODULES = (
    static,
    finding,
    workbench,
    ontology,
    policies,
    proposals,
    audit,
    subjects,
)
ROUTES: list[Route] = [route for module in _MODULES for route in module.routes]
