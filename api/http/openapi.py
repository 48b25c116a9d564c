"""The OpenAPI document, made from the routes and the model."""

import re
from collections.abc import Iterable
from functools import cache
from importlib.metadata import version
from operator import attrgetter

import msgspec
import orjson
from fastapi.openapi.utils import get_openapi

from kg.model.model import Model
from kg.model.structure import Document
from kg.operations import wire

from .application import SubApplication
from .responses import JSON
from .routing import Content, Route

_PLACE = "#/components/schemas/"


def named(name: str) -> Document:
    return {"$ref": _PLACE + name}


def json_of(name: str) -> dict[str, Document]:
    return {JSON: named(name)}


def json_list_of(name: str) -> dict[str, Document]:
    return {JSON: {"type": "array", "items": named(name)}}


def document(applications: Iterable[SubApplication], model: Model) -> Document:
    """FastAPI describes the parameters. It never sees the bodies, so those are added here."""
    paths: dict[str, Document] = {}
    schemas, types = _model(model), list[Document]()
    for application in filter(attrgetter("include_in_schema"), applications):
        errors = application.error_content or {JSON: wire.Failure}
        for route in application.declared:
            for each in route.listed(model):
                operation = _operation(each, _generated(route), errors, types)
                paths.setdefault(each.path_format, {}).setdefault(each.method.lower(), operation)
        schemas |= application.schemas(model) if application.schemas else {}
    described, components = msgspec.json.schema_components(
        [each["schema"] for each in types],
        ref_template=_PLACE + "{name}",
        schema_hook=wire.schema_hook,
    )
    for content, schema in zip(types, described, strict=True):
        content["schema"] = schema
    return {
        "openapi": "3.1.0",
        "info": {"title": "Catagraph", "version": version("catagraph")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": components | schemas,
        },
    }


@cache
def _generated(route: Route) -> Document:
    """Describes one route at a time, because two families of routes may share a path."""
    paths = get_openapi(title="Catagraph", version="0", routes=[route])["paths"]
    operation: Document = paths[route.path_format][route.method.lower()]
    return operation


def _operation(
    route: Route, generated: Document, errors: Content, types: list[Document]
) -> Document:
    """Adds to `types` each media type whose schema is still a Python type."""

    def content(bodies: Content) -> Document:
        found = {media_type: {"schema": schema} for media_type, schema in bodies.items()}
        types.extend(each for each in found.values() if not isinstance(each["schema"], dict))
        return found

    operation = generated | {
        "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", route.path_format)]),
        "tags": [route.tag],
        "description": generated.get("description", ""),
        "x-role": route.role,
        "parameters": [
            each | {"schema": _when_given(each["schema"])}
            for each in generated.get("parameters", ())
        ],
        "responses": {
            "2XX": {"description": "Done.", "content": content(route.gives)},
            "default": {"description": "An error.", "content": content(errors)},
        },
    }
    if route.takes:
        operation["requestBody"] = {"required": True, "content": content(route.takes)}
    return operation if route.role else operation | {"security": []}


def _when_given(schema: Document) -> Document:
    """A parameter may be left out, but a URL cannot hold a null."""
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    return choices[0] if choices else {k: v for k, v in schema.items() if k != "title"}


def _model(model: Model) -> Document:
    """The model's own JSON Schemas, with their references pointing into this document."""
    found: Document = {}
    for file, schema in model.schemas.items():
        text = orjson.dumps(schema).decode().replace('"$ref":"#', f'"$ref":"{file}#')
        text = re.sub(r'"\$ref":"([\w.-]+)\.json#/\$defs/', rf'"$ref":"{_PLACE}model.\1.', text)
        moved = orjson.loads(
            re.sub(r'"\$ref":"([\w.-]+)\.json#?', rf'"$ref":"{_PLACE}model.\1', text)
        )
        moved.pop("$schema", None)
        found |= {_name(file, name): each for name, each in moved.pop("$defs", {}).items()}
        if moved.keys() & {"properties", "$ref"}:
            found[_name(file)] = moved
    records = [
        {
            "allOf": [named(_name(entity_type.schema_file))],
            "properties": {"entityType": {"const": name}},
            "required": ["entityType"],
        }
        for name, entity_type in model.types.items()
    ]
    return found | {"Record": {"anyOf": records}}


def _name(file: str, *inner: str) -> str:
    return ".".join(["model", file.removesuffix(".json"), *inner])
