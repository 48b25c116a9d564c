"""Turns a message's bytes into the text of a sample."""

import base64
from typing import NamedTuple
from uuid import UUID

import msgspec

from kg.connectors.streams.registry import Registry
from kg.languages import InvalidSchemaError, Schema, UndecodableError, parse

_LARGEST = 1 << 16
HEADER = "__value_schema_id"
"""Where Confluent's serializers can name the schema, in place of the start of the value."""
_FRAME = 5
"""Confluent's: a zero, and the schema's id in four bytes."""
_GUID_FRAME = 17
"""In a header: a one, and the schema's guid."""


class Message(NamedTuple):
    time: int
    """In milliseconds."""
    value: bytes | None
    header: bytes | None


class Decoder:
    def __init__(self, registry: Registry | None) -> None:
        self._registry = registry
        self._schemas: dict[int | UUID, Schema | str] = {}
        """Each with its schema, or with why there is none."""
        self._troubles: dict[str, str] = {}

    def text(self, topic: str, message: Message) -> str:
        """JSON where that can be had, or else the text itself, or else Base64."""
        if (value := message.value) is None:
            return "null"
        text = self._decoded(topic, value, message.header) if len(value) <= _LARGEST else None
        if text is None or len(text) > 2 * _LARGEST:
            return f"[left out: a message of {len(value):,} bytes]"
        return text

    def warnings(self) -> list[str]:
        return [
            f"a sample of {topic} is not decoded. {why}" for topic, why in self._troubles.items()
        ]

    def _decoded(self, topic: str, message: bytes, header: bytes | None) -> str:
        if not (frame := unframed(message, header)):
            return _plain(message)
        schema = self.schema(frame[0])
        try:
            if isinstance(schema, Schema):
                return msgspec.json.encode(schema.decode(frame[1])).decode()
            self._troubles.setdefault(topic, schema)
        except (UndecodableError, UnicodeEncodeError):
            # The cause may quote the message, and warnings are not masked.
            self._troubles.setdefault(topic, "It does not fit its schema. Check its producer.")
        # JSON needs no schema to be read, and has no frame if a header names the schema.
        return _plain(message) if message.startswith(b"{") else _opaque(message)

    def schema(self, schema_id: int | UUID) -> Schema | str:
        if self._registry is None:
            return "It names a schema. Give a Confluent-compatible registry with --registry."
        if schema_id not in self._schemas:
            try:
                source = self._registry.source(schema_id)
                missing = f"The registry has no schema {schema_id}. Check that it is the right one."
                self._schemas[schema_id] = parse(source, lenient=True) if source else missing
            except InvalidSchemaError as error:
                self._schemas[schema_id] = f"The schema {schema_id} cannot be read: {error}"
        return self._schemas[schema_id]


def unframed(message: bytes, header: bytes | None) -> tuple[int | UUID, bytes] | None:
    """The id or the guid of the schema that a message names, and what follows that.

    A header ends with Protobuf's message indexes, as a frame does.
    """
    if header and header[0] == 1 and len(header) >= _GUID_FRAME:
        return UUID(bytes=header[1:_GUID_FRAME]), header[_GUID_FRAME:] + message
    frame, rest = (header, message) if header else (message, b"")
    is_framed = frame[:1] == b"\0" and len(frame) >= _FRAME
    return (int.from_bytes(frame[1:_FRAME]), frame[_FRAME:] + rest) if is_framed else None


def _plain(message: bytes) -> str:
    try:
        return message.decode()
    except UnicodeDecodeError:
        return _opaque(message)


def _opaque(message: bytes) -> str:
    return f"base64:{base64.b64encode(message).decode()}"
