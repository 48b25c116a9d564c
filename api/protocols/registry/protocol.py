"""How the registry's clients sign in, and the forms of what they send and are sent."""

import base64
from collections.abc import Mapping
from typing import Annotated, Any, TypeVar
from uuid import UUID

import msgspec
import orjson
from starlette.responses import Response

from api.http import errors
from api.http.bodies import Body
from api.http.openapi import named
from api.http.routing import Routes, convert
from kg import CatagraphError, RefusedError, UsageError
from kg.languages import LANGUAGES
from kg.ledger.schemas import Registered, SubjectVersion
from kg.model.foreign.names import REGISTRY
from kg.model.structure import Document
from kg.model.subjects import LATEST, Content, Reference
from kg.registry.dependants import Compatibility, IncompatibleError
from kg.registry.registration import SchemaRequest
from kg.registry.subjects import HIGHEST_NUMBER, Code, RegistryError, Shown

PREFIX = "/registry"
MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"

Limit = Annotated[int, msgspec.Meta(ge=-1, le=2**53)]
"""-1 is none."""
_Number = Annotated[int, msgspec.Meta(ge=-1, le=HIGHEST_NUMBER)]
_T = TypeVar("_T")

_STORE_FAILURE = 50001


def routes() -> Routes:
    return Routes(
        PREFIX, "Schema registry", protocol=REGISTRY, is_lenient=True, error=form("Error")
    )


def form(name: str) -> dict[str, Document]:
    return {MEDIA_TYPE: named(f"registry.{name}")}


def list_of(items: Document) -> dict[str, Document]:
    return {MEDIA_TYPE: {"type": "array", "items": items}}


def is_called(raw_path: bytes) -> bool:
    return raw_path.startswith(b"/registry/") or raw_path == b"/registry"


def with_bearer(headers: dict[str, str]) -> dict[str, str]:
    """In basic authentication the token is the password, or else the user."""
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return headers
    try:
        user, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return headers
    return headers | {"authorization": f"Bearer {password or user}"}


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(orjson.dumps(value), status, headers, MEDIA_TYPE)


def response_to(error: CatagraphError, status: int | None) -> Response:
    if isinstance(error, RefusedError):
        message = f"The catalog refuses what this would make of the topic.\n{error}"
        error = RegistryError(Code.NOT_PERMITTED, message)
    status = status or errors.status_of(error)
    body: Document = {"error_code": _STORE_FAILURE if status >= 500 else status}
    if isinstance(error, RegistryError):
        body["error_code"], status = int(error.code), int(str(int(error.code))[:3])
    body["message"] = str(error).encode(errors="replace").decode()
    if isinstance(error, IncompatibleError):
        body |= details(error.compatibility)
    return answer(body, status, error.headers if isinstance(error, errors.HttpError) else None)


def details(verdict: Compatibility) -> Document:
    """Whole, where a message may be cut short. Confluent's clients ignore them."""
    return {
        "conflicts": [{"path": each.path, "reason": each.reason} for each in verdict.conflicts],
        "impacted": [node.as_json() for node in verdict.dependants],
    }


class _Reference(msgspec.Struct):
    name: str
    subject: str
    version: Annotated[int, msgspec.Meta(ge=LATEST, le=HIGHEST_NUMBER)]


class _Request(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: str | None = None
    references: list[_Reference] | None = None
    metadata: Document | None = None
    rule_set: Document | None = None
    id: _Number | None = None
    version: _Number | None = None
    guid: UUID | None = None


def offer(subject: str, body: Body, *, normalize: bool) -> SchemaRequest:
    """Clients send 0 or -1 for an id or a version that they leave to the registry."""
    try:
        given = convert(body.json(), _Request)
    except errors.HttpError:
        raise
    except UsageError as error:
        raise RegistryError(Code.INVALID_SCHEMA, str(error)) from None
    language = next((each for each in LANGUAGES if each == (given.schema_type or "AVRO")), None)
    if language is None:
        message = f"schemaType has to be one of: {', '.join(LANGUAGES)}."
        raise RegistryError(Code.INVALID_SCHEMA, message)
    content = Content(
        language=language,
        text=given.schema,
        references=tuple(Reference(r.name, r.subject, r.version) for r in given.references or ()),
        metadata=given.metadata,
        rule_set=given.rule_set,
    )
    schema_id, version = (each if each and each > 0 else None for each in (given.id, given.version))
    return SchemaRequest(
        subject, content, normalize, schema_id, version, str(given.guid) if given.guid else None
    )


def text_of(schema: Registered, wanted_format: str) -> str:
    content = schema.content
    return (content.serialized if wanted_format == "serialized" else None) or content.text


def of_schema(schema: Registered, wanted_format: str) -> Document:
    content = schema.content
    extras = {
        "references": msgspec.to_builtins(content.references),
        "metadata": content.metadata,
        "ruleSet": content.rule_set,
    }
    return {
        "id": schema.id,
        "guid": schema.guid,
        "schemaType": content.language,
        "schema": text_of(schema, wanted_format),
        **{key: value for key, value in extras.items() if value},
    }


def of_version(version: SubjectVersion, schema: Registered, wanted_format: str) -> Document:
    return {
        "subject": version.subject,
        "version": version.version,
        **of_schema(schema, wanted_format),
        "ts": version.time,
        "deleted": version.deleted,
    }


def shown(deleted: bool, *deleted_only: bool) -> Shown:
    return "deleted" if any(deleted_only) else "all" if deleted else "live"


def page(items: list[_T], offset: int, limit: int) -> list[_T]:
    return items[offset:] if limit < 0 else items[offset : offset + limit]
