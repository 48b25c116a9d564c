"""A registry's subjects: what their names say, and how their schemas refer to each other."""

from typing import Any, Literal

from msgspec import Struct

VALUE, KEY = "-value", "-key"
DOSSIER = "subject:"
"""Starts the key of the dossier of another registry's subject."""
LATEST = -1
"""As a reference's version."""
OTHER_MESSAGE = "message "
"""Starts the type of a topic's field that stands for another message of its Protobuf file."""


class Reference(Struct, frozen=True):
    name: str
    """As the schema that refers writes it: an Avro full name, a `$ref` or an import's path."""
    subject: str
    version: int


class Content(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What an id stands for."""

    language: Literal["AVRO", "JSON", "PROTOBUF"]
    text: str
    serialized: str | None = None
    """Where that differs from the text."""
    references: tuple[Reference, ...] = ()
    metadata: dict[str, Any] | None = None
    rule_set: dict[str, Any] | None = None


def topic_named_by(subject: str, suffixes: tuple[str, ...] = (VALUE,)) -> str | None:
    stems = (subject.removesuffix(suffix) for suffix in suffixes if subject.endswith(suffix))
    return next(filter(None, stems), None)
