"""Every route of the server. The pages are not in the OpenAPI document."""

from functools import cache
from typing import Any

from starlette.responses import Response

from api.http import openapi, operation, pages
from api.http.calls import Call
from api.http.own import (
    administration,
    events,
    governance,
    model_files,
    past,
    reading,
    retention,
    stewardship,
    writing,
)
from api.http.own import quality as own_quality
from api.http.responses import JSON
from api.http.routing import Lane, Route, Router, Routes
from api.mcp import discovery
from api.mcp import route as mcp
from api.protocols import openlineage, sparql
from api.protocols.datahub import graphql
from api.protocols.datahub import reading as datahub_reading
from api.protocols.datahub import writing as datahub_writing
from api.protocols.openmetadata import table as openmetadata
from api.protocols.openmetadata.schemas import schemas
from api.protocols.registry import schemas as registry_schemas
from api.protocols.registry import settings as registry_settings
from api.protocols.registry import subjects as registry_subjects
from api.web import table as web
from kg.model.model import Model
from kg.model.structure import Document

_routes = Routes("", "Operation", is_lenient=True, takes_cookie=True)


@cache
def all_routes(model: Model) -> list[Route]:
    modules: tuple[Any, ...] = (
        reading,
        past,
        writing,
        own_quality,
        events,
        model_files,
        governance,
        stewardship,
        administration,
        retention,
        sparql,
        mcp,
        discovery,
        operation,
        openlineage,
        datahub_writing,
        datahub_reading,
        graphql,
        registry_subjects,
        registry_schemas,
        registry_settings,
    )
    return [
        *(r for module in modules for r in module.routes),
        *_routes,
        *openmetadata.routes(model),
    ]


@cache
def router(model: Model) -> Router:
    return Router([*all_routes(model), *web.ROUTES])


@cache
def document(model: Model) -> Document:
    return openapi.document(all_routes(model), model, schemas(model))


@_routes("GET /openapi.json", "reader", Lane.READ, gives={JSON: {"type": "object"}})
def open_api(call: Call) -> Document:
    """These routes, as OpenAPI 3.1."""
    return document(call.ledger.model)


@_routes("GET /docs", "reader", Lane.READ, gives={"text/html": {}})
def docs(call: Call) -> Response:
    """These routes, as a page."""
    return pages.routes_page(call, document(call.ledger.model))
