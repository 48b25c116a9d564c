"""Turns a message's bytes into the text of a sample."""

import base64

import msgspec

from kg.connectors.streams.registry import Registry
from kg.languages import InvalidSchemaError, Schema, UndecodableError, parse

_LARGEST = 1 << 16
_FRAME = 5
"""Confluent's: a zero, and the schema's id in four bytes."""


class Decoder:
    def __init__(self, registry: Registry | None) -> None:
        self._registry = registry
        self._schemas: dict[int, Schema | str] = {}
        """Each with its schema, or with why there is none."""
        self._troubles: dict[str, str] = {}

    def text(self, topic: str, message: bytes | None) -> str:
        """JSON where that can be had, or else the text itself, or else Base64."""
        if message is None:
            return "null"
        text = self._decoded(topic, message) if len(message) <= _LARGEST else None
        if text is None or len(text) > 2 * _LARGEST:
            return f"[left out: a message of {len(message):,} bytes]"
        return text

    def warnings(self) -> list[str]:
        return [
            f"a sample of {topic} is not decoded. {why}" for topic, why in self._troubles.items()
        ]

    def _decoded(self, topic: str, message: bytes) -> str:
        if not (frame := unframed(message)):
            try:
                return message.decode()
            except UnicodeDecodeError:
                return _opaque(message)
        schema = self.schema(frame[0])
        try:
            if isinstance(schema, Schema):
                return msgspec.json.encode(schema.decode(frame[1])).decode()
            self._troubles.setdefault(topic, schema)
        except (UndecodableError, UnicodeEncodeError):
            # The cause may quote the message, and warnings are not masked.

            self._troubles.setdefault(topic, "It does not fit its schema. Check its producer.")
        return _opaque(message)

    def schema(self, schema_id: int) -> Schema | str:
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


def unframed(message: bytes) -> tuple[int, bytes] | None:
    """The id of the schema that a message names, and what follows that."""
    is_framed = message[:1] == b"\0" and len(message) >= _FRAME
    return (int.from_bytes(message[1:_FRAME]), message[_FRAME:]) if is_framed else None


def _opaque(message: bytes) -> str:
    return f"base64:{base64.b64encode(message).decode()}"
