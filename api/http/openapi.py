"""The OpenAPI document, made from the routes and the model."""

import inspect
import re
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import orjson
import yaml

from api.http.responses import JSON
from api.http.routing import Route
from kg.model.model import Model
from kg.model.structure import Document

_PLACE = "#/components/schemas/"


def named(name: str) -> Document:
    return {"$ref": _PLACE + name}


def json_of(name: str) -> dict[str, Document]:
    return {JSON: named(name)}


def json_list_of(name: str) -> dict[str, Document]:
    return {JSON: {"type": "array", "items": named(name)}}


def read_yaml(path: Path) -> Any:
    return yaml.load(path.read_text("utf-8"), getattr(yaml, "CSafeLoader", yaml.SafeLoader))


def document(routes: Iterable[Route], model: Model, more_schemas: Document) -> Document:
    paths: dict[str, Document] = {}
    for route in routes:
        path = route.path.replace("*}", "}")
        paths.setdefault(path, {})[route.method.lower()] = _operation(route)
    own, registry = (
        read_yaml(Path(__file__).parents[1] / each / "schemas.yaml")
        for each in ("http/own", "protocols/registry")
    )
    return {
        "openapi": "3.1.0",
        "info": {"title": "Catagraph", "version": version("catagraph")},
        "paths": paths,
        "security": [{"token": []}],
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": own | registry | _model(model) | more_schemas,
        },
    }


def _operation(route: Route) -> Document:
    summary, _, description = (inspect.getdoc(route.handler) or "").partition("\n\n")
    operation: Document = {
        "operationId": "_".join([route.method.lower(), *re.findall(r"\w+", route.path)]),
        "tags": [route.tag],
        "summary": summary,
        "description": description,
        "x-role": route.role,
        "parameters": _parameters(route),
        "responses": {
            "2XX": {"description": "Done.", "content": _content(route.gives)},
            "default": {
                "description": "An error.",
                "content": _content(route.error or json_of("Error")),
            },
        },
    }
    if route.takes:
        operation["requestBody"] = {"required": True, "content": _content(route.takes)}
    return operation if route.role else operation | {"security": []}


def _content(schemas_by_type: Any) -> Document:
    return {media_type: {"schema": schema} for media_type, schema in schemas_by_type.items()}


def _parameters(route: Route) -> list[Document]:
    [schema] = msgspec.json.schema_components([route.parameters])[1].values()
    in_path = re.findall(r"{(\w+)", route.path)
    return [
        {
            "name": name,
            "in": "path" if name in in_path else "query",
            "required": name in in_path or name in schema["required"],
            "schema": _when_given(each),
        }
        for name, each in schema["properties"].items()
    ]


def _when_given(schema: Document) -> Document:
    choices = [each for each in schema.get("anyOf", ()) if each != {"type": "null"}]
    return choices[0] if choices else schema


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
