"""Assembles the HTTP application, and serves the list of its routes."""

from collections import defaultdict
from functools import cache

from starlette.responses import Response

from kg import CatagraphError
from kg.model.model import Model
from kg.model.structure import Document
from kg.runtime.server import ServerRuntime

from . import native
from .http import openapi, probes
from .http.access import Authenticator
from .http.application import Application, SubApplication, json_error
from .http.calls import AppState, Call
from .http.responses import JSON
from .http.routing import OWN, Router
from .http.settings import Settings
from .mcp import route as mcp_route
from .protocols import datahub, openlineage, openmetadata, registry, sparql
from .web import app as web
from .web import rendering

_router = Router("", "Operation", role="reader", is_lenient=True)


@_router.get("/openapi.json", gives={JSON: {"type": "object"}})
def open_api(call: Call) -> Document:
    """These routes, as OpenAPI 3.1."""
    return document(call.state.model)


@_router.get("/docs", gives={"text/html": {}})
def docs(call: Call) -> Response:
    """These routes, as a page."""
    sections = defaultdict(list)
    for path, operations in document(call.state.model)["paths"].items():
        for method, each in operations.items():
            sections[each["tags"][0]].append((method, path, each))
    return rendering.page(call, "routes.html", sections=sections)


def _page_or_json(call: Call, error: CatagraphError, status: int) -> Response:
    respond = web.error_page if "text/html" in call.accept else json_error
    return respond(call, error, status)


_documentation = SubApplication(
    OWN, ["/openapi.json", "/docs"], [_router], error_response=_page_or_json, takes_cookie=True
)

APPLICATIONS = (
    native.app,
    sparql.app,
    mcp_route.app,
    probes.app,
    openlineage.app,  # Before OpenMetadata, whose prefix it shares.
    datahub.app,
    registry.app,
    _documentation,
    openmetadata.app,
    web.app,  # Last, since it takes every other path.
)
"""They are built once, and serve every server of the process."""


def create_app(
    runtime: ServerRuntime, settings: Settings, authenticator: Authenticator
) -> Application:
    """Close its `state` afterwards."""
    return Application(AppState(runtime, settings, authenticator), APPLICATIONS)


@cache
def document(model: Model) -> Document:
    return openapi.document(APPLICATIONS, model)
