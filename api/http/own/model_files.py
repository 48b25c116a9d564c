"""The model's files: the built-in ones, and those that users have added."""

import orjson
from starlette.responses import Response

from api.http.calls import Call
from api.http.responses import JSON
from api.http.routing import Lane, Routes
from kg import NotFoundError
from kg.model import names
from kg.model.model import Model

routes = Routes("/api/kg", "The model")

_TURTLE = "text/turtle"
_FILE_NAMES = {JSON: {"type": "array", "items": {"type": "string"}}}


@routes("GET /ontology", "reader", Lane.READ, gives={_TURTLE: {}})
def ontology(call: Call) -> Response:
    """The classes and properties."""
    return Response(call.ledger.model.turtle("ontology"), media_type=_TURTLE)


@routes("GET /shapes", "reader", Lane.READ, gives={_TURTLE: {}})
def shapes(call: Call) -> Response:
    """The SHACL shapes that every write is held against."""
    return Response(call.ledger.model.turtle("shapes"), media_type=_TURTLE)


@routes("GET /contexts", "reader", Lane.READ, gives=_FILE_NAMES)
def contexts(call: Call) -> list[str]:
    """The names of the JSON-LD contexts."""
    return sorted(call.ledger.model.texts("contexts"))


@routes("GET /contexts/{name}", "reader", Lane.READ, gives={"application/ld+json": {}})
def context(call: Call, name: str) -> Response:
    """One context. Those that it imports are beside it."""
    return _file(call.ledger.model.texts("contexts"), name, "application/ld+json")


@routes("GET /schemas", "reader", Lane.READ, gives=_FILE_NAMES)
def schemas(call: Call) -> list[str]:
    """The names of the JSON Schemas."""
    return sorted(_schemas(call.ledger.model))


@routes("GET /schemas/{name}", "reader", Lane.READ, gives={JSON: {}})
def schema(call: Call, name: str) -> Response:
    """One JSON Schema. Those that it refers to are beside it."""
    return _file(_schemas(call.ledger.model), name, JSON)


def _schemas(model: Model) -> dict[str, str]:
    whole = model.schemas | {"types.json": model.rows}
    return {name: orjson.dumps(schema).decode() for name, schema in whole.items()}


def _file(texts: dict[str, str], name: str, media_type: str) -> Response:
    known = {key: text for file, text in texts.items() for key in (file, file.rpartition(".")[0])}
    if name not in known:
        raise NotFoundError(f"No file named {name!r}.{names.did_you_mean(name, known)}")
    return Response(known[name], media_type=media_type)
