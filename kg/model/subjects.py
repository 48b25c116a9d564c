"""A schema registry's subjects, their versions, and how their schemas refer to each other."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from msgspec import Struct

Language = Literal["AVRO", "JSON", "PROTOBUF"]
LANGUAGES: tuple[Language, ...] = get_args(Language)
Setting = Literal["config", "mode"]
VALUE, KEY = "-value", "-key"
STATE_PREFIX = "subject:"
"""Starts the key of the source state of another registry's subject."""
LATEST = -1
"""The version in a reference that means the subject's latest version."""
OTHER_MESSAGE = "message "
"""Starts the type of a topic's field that stands for another message of its Protobuf file."""


class SubjectReference(Struct, frozen=True):
    name: str
    """The name in the referring schema: an Avro full name, a `$ref` or an import's path."""
    subject: str
    version: int


class Content(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """The schema that an id stands for."""

    language: Language
    text: str
    serialized: str | None = None
    """The form that `format=serialized` returns, if it differs from the text."""
    references: tuple[SubjectReference, ...] = ()
    metadata: dict[str, Any] | None = None
    rule_set: dict[str, Any] | None = None


@dataclass(frozen=True, slots=True)
class StoredSchema:
    id: int
    guid: str
    digest: str
    content: Content


@dataclass(frozen=True, slots=True)
class SubjectVersion:
    subject: str
    version: int
    schema_id: int
    deleted: bool
    time: int
    author: str


@dataclass(frozen=True, slots=True)
class SchemaRequest:
    """A schema that a client sends, to register, look up or check."""

    subject: str
    content: Content
    normalize: bool = False
    id: int | None = None
    """Only an import sets the id."""
    version: int | None = None
    guid: str | None = None
    """Only an import keeps the GUID that the client sent."""


def topic_named_by(subject: str, suffixes: tuple[str, ...] = (VALUE,)) -> str | None:
    stems = (subject.removesuffix(suffix) for suffix in suffixes if subject.endswith(suffix))
    return next(filter(None, stems), None)
