"""Confluent's Schema Registry API: how its clients sign in, and its error body."""

import base64

from starlette.responses import Response
from starlette.types import Scope

from kg import CatagraphError, RefusedError
from kg.model.actors import local_admin
from kg.model.foreign.names import REGISTRY
from kg.registry.subjects import Code, RegistryError

from ...http import errors
from ...http.application import SubApplication
from ...http.calls import AppState, Call
from .. import schemas_of
from . import bodies, schemas, subjects

_STORE_FAILURE = 50001


def _cache_schemas(state: AppState) -> None:
    """A schema is served by its id from memory, even while the ledger is away."""
    with state.runtime.session(local_admin()).view(snapshot=False) as view:
        view.subjects.keep_in_memory()


def _basic_as_bearer(scope: Scope) -> None:
    scope["headers"] = [
        (name, _as_bearer(value) if name == b"authorization" else value)
        for name, value in scope["headers"]
    ]


def _as_bearer(header: bytes) -> bytes:
    """In basic authentication the token is the password, or else the user."""
    scheme, _, encoded = header.partition(b" ")
    if scheme.lower() != b"basic":
        return header
    try:
        user, _, password = base64.b64decode(encoded).partition(b":")
    except ValueError:
        return header
    return b"Bearer " + (password or user)


def _error_response(call: Call, error: CatagraphError, status: int) -> Response:
    if isinstance(error, RefusedError):
        message = f"The catalog refuses what this would make of the topic.\n{error}"
        error = RegistryError(Code.NOT_PERMITTED, message)
    code, details = _STORE_FAILURE if status >= 500 else status, {}
    if isinstance(error, RegistryError):
        code, status, details = error.code.value, error.code.status, error.details
    body = {"error_code": code, "message": str(error).encode(errors="replace").decode(), **details}
    return bodies.answer(body, status, errors.headers_of(error))


app = SubApplication(
    REGISTRY,
    ["/registry"],
    [subjects.router, schemas.router],
    start=_cache_schemas,
    repair=_basic_as_bearer,
    error_response=_error_response,
    error_content=bodies.described(bodies.Error),
    owns_unknown_paths=True,
    schemas=lambda model: schemas_of("registry", bodies.TYPES),
)
