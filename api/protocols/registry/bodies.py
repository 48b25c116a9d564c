"""What the registry's clients send and are sent. OpenAPI has each type as `registry.ClassName`."""

from collections.abc import Mapping
from functools import partial
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar
from uuid import UUID

import msgspec
from starlette.responses import Response

from kg import UsageError
from kg.model.structure import Document
from kg.model.subjects import (
    LANGUAGES,
    LATEST,
    Content,
    SchemaRequest,
    StoredSchema,
    SubjectReference,
    SubjectVersion,
)
from kg.registry.subjects import HIGHEST_NUMBER, Code, RegistryError, Shown

from ...http import errors
from ...http.bodies import Body
from ...http.openapi import named
from ...http.parameters import convert
from ...http.routing import Router

MEDIA_TYPE = "application/vnd.schemaregistry.v1+json"

Limit = Annotated[int, msgspec.Meta(ge=-1, le=2**53)]
"""-1 is none."""
_Number = Annotated[int, msgspec.Meta(ge=-1, le=HIGHEST_NUMBER)]
_Language = Annotated[str, msgspec.Meta(extra_json_schema={"enum": [*LANGUAGES]})]
_T = TypeVar("_T")

new_router = partial(Router, "/registry", "Schema registry", role="reader", is_lenient=True)


class SchemaReference(msgspec.Struct):
    name: str
    subject: str
    version: Annotated[int, msgspec.Meta(ge=LATEST, le=HIGHEST_NUMBER)]


class Request(msgspec.Struct, rename="camel"):
    schema: str
    schema_type: _Language | None = None
    references: list[SchemaReference] | None = None
    metadata: Document | None = None
    rule_set: Document | None = None
    id: _Number | None = None
    version: _Number | None = None
    guid: UUID | None = None


class RegisteredId(TypedDict):
    id: int
    guid: str
    version: int


class Schema(TypedDict):
    id: int
    guid: str
    schemaType: _Language
    schema: str
    references: NotRequired[tuple[SubjectReference, ...]]
    metadata: NotRequired[Document]
    ruleSet: NotRequired[Document]
    maxId: NotRequired[int]


class Version(Schema):
    subject: str
    version: int
    ts: int
    deleted: bool


class Conflict(TypedDict):
    path: list[str]
    reason: str


class _Details(TypedDict, total=False):
    conflicts: list[Conflict]
    impacted: list[Document]


class CompatibilityCheck(_Details):
    is_compatible: bool
    messages: list[str]


class Error(_Details):
    error_code: int
    message: str


class Config(TypedDict, total=False):
    compatibility: str | None
    compatibilityLevel: str | None
    compatibilityGroup: str | None
    normalize: bool | None


class Mode(TypedDict):
    mode: str


TYPES = (Request, RegisteredId, Schema, Version, CompatibilityCheck, Error, Config, Mode)


def described(body: type) -> dict[str, Document]:
    """For a route's `takes` or `gives`."""
    return {MEDIA_TYPE: named(f"registry.{body.__name__}")}


def answer(value: Any, status: int = 200, headers: Mapping[str, str] | None = None) -> Response:
    return Response(msgspec.json.encode(value), status, headers, MEDIA_TYPE)


def parse_request(subject: str, body: Body, *, normalize: bool) -> SchemaRequest:
    """Clients send 0 or -1 for an id or a version that they leave to the registry."""
    try:
        given = convert(body.json(), Request)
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
        references=tuple(
            SubjectReference(r.name, r.subject, r.version) for r in given.references or ()
        ),
        metadata=given.metadata,
        rule_set=given.rule_set,
    )
    schema_id, version = (each if each and each > 0 else None for each in (given.id, given.version))
    return SchemaRequest(
        subject, content, normalize, schema_id, version, str(given.guid) if given.guid else None
    )


def text_of(schema: StoredSchema, wanted_format: str) -> str:
    content = schema.content
    return (content.serialized if wanted_format == "serialized" else None) or content.text


def of_schema(schema: StoredSchema, wanted_format: str) -> Schema:
    content = schema.content
    result: Schema = {
        "id": schema.id,
        "guid": schema.guid,
        "schemaType": content.language,
        "schema": text_of(schema, wanted_format),
    }
    if content.references:
        result["references"] = content.references
    if content.metadata:
        result["metadata"] = content.metadata
    if content.rule_set:
        result["ruleSet"] = content.rule_set
    return result


def of_version(version: SubjectVersion, schema: StoredSchema, wanted_format: str) -> Version:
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
