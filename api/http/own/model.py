"""The model's own files."""

from pathlib import Path

from starlette.responses import Response

from api.http.calls import Call
from api.http.responses import JSON
from api.http.routing import Lane, Routes
from kg import NotFoundError
from kg.model import files, names

routes = Routes("/api/kg", "The model")

_TURTLE = "text/turtle"
_FILE_NAMES = {JSON: {"type": "array", "items": {"type": "string"}}}


@routes("GET /ontology", "reader", Lane.READ, gives={_TURTLE: {}})
def ontology(call: Call) -> Response:
    """The classes and properties."""
    return Response(files.turtle(files.ONTOLOGY), media_type=_TURTLE)


@routes("GET /shapes", "reader", Lane.READ, gives={_TURTLE: {}})
def shapes(call: Call) -> Response:
    """The SHACL shapes that every write is held against."""
    return Response(files.turtle(files.SHAPES), media_type=_TURTLE)


@routes("GET /contexts", "reader", Lane.READ, gives=_FILE_NAMES)
def contexts(call: Call) -> list[str]:
    """The names of the JSON-LD contexts."""
    return sorted(path.name for path in files.CONTEXTS.iterdir())


@routes("GET /contexts/{name}", "reader", Lane.READ, gives={"application/ld+json": {}})
def context(call: Call, name: str) -> Response:
    """One context. Those that it imports are beside it."""
    return _file(files.CONTEXTS, name, "application/ld+json")


@routes("GET /schemas", "reader", Lane.READ, gives=_FILE_NAMES)
def schemas(call: Call) -> list[str]:
    """The names of the JSON Schemas."""
    return sorted(path.name for path in files.SCHEMAS.iterdir())


@routes("GET /schemas/{name}", "reader", Lane.READ, gives={JSON: {}})
def schema(call: Call, name: str) -> Response:
    """One JSON Schema. Those that it refers to are beside it."""
    return _file(files.SCHEMAS, name, JSON)


def _file(folder: Path, name: str, media_type: str) -> Response:
    known = {key: path for path in folder.iterdir() for key in (path.name, path.stem)}
    if name not in known:
        raise NotFoundError(f"No file named {name!r}.{names.did_you_mean(name, known)}")
    return Response(known[name].read_bytes(), media_type=media_type)
