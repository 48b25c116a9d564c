"""Turns Confluent's index path and a Protobuf message into a JSON value."""

import base64
import math
from decimal import Decimal
from typing import Any

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from kg.languages.cursor import Cursor
from kg.languages.errors import UndecodableError
from kg.languages.fields import field_name
from kg.languages.limits import MAX_VALUES
from kg.languages.protobuf.types import LEAVES, WRAPPERS, display, entry_of


def decode(file: Any, payload: bytes, undefined: set[str]) -> tuple[Any, object]:
    """The message's type, and its value."""
    cursor = Cursor(payload)
    kind = _indexed(file, cursor)
    try:
        message: Any = GetMessageClass(kind).FromString(cursor.rest())
    except DecodeError:
        raise UndecodableError(f"its bytes are not a {kind.full_name}") from None
    if missing := message.FindInitializationErrors():
        raise UndecodableError(f"the required field {missing[0]} is missing")
    return kind, _Decoder(undefined).record(message)


def _indexed(file: Any, cursor: Cursor) -> Any:
    choices = list(file.message_types_by_name.values())
    if (count := cursor.zigzag()) < 0:
        raise UndecodableError("it does not start with the index of a message")
    for _ in range(count or 1):
        index = cursor.zigzag() if count else 0
        if not 0 <= index < len(choices):
            raise UndecodableError(f"the schema has no message at the index {index}")
        kind = choices[index]
        choices = kind.nested_types
    return kind


class _Decoder:
    def __init__(self, undefined: set[str]) -> None:
        self._undefined = undefined
        self._values = 0

    def record(self, message: Any) -> dict[str, object]:
        kind = message.DESCRIPTOR
        self._values += 1 + len(kind.fields)
        if self._values > MAX_VALUES:
            raise UndecodableError(f"it has more than {MAX_VALUES:,} values")
        # The library puts a value of the wrong type aside, and would show a default for it.
        strays: Any = UnknownFieldSet(message)
        for stray in strays:
            field = kind.fields_by_number.get(stray.field_number)
            if field and not field.enum_type and not self._is_undefined(field):
                raise UndecodableError(f"{field.full_name} does not hold a {display(field)}")
        return {
            field_name(field.name): self._field(field, getattr(message, field.name))
            for field in kind.fields
            if not field.has_presence or message.HasField(field.name)
        }

    def _is_undefined(self, field: Any) -> bool:
        return bool(field.message_type) and field.message_type.full_name in self._undefined

    def _field(self, field: Any, held: Any) -> object:
        if entry := entry_of(field):
            return {_key(key): self._value(entry[1], held[key]) for key in sorted(held)}
        if field.is_repeated:
            return [self._value(field, item) for item in held]
        return self._value(field, held)

    def _value(self, field: Any, value: Any) -> object:
        if field.enum_type:
            symbol = field.enum_type.values_by_number.get(value)
            return symbol.name if symbol else value
        if not field.message_type:
            return _scalar(value)
        name = field.message_type.full_name
        if name not in LEAVES:
            return None if self._is_undefined(field) else self.record(value)
        try:
            return _scalar(value.value) if name in WRAPPERS else json_format.MessageToDict(value)
        except (AttributeError, ValueError, json_format.Error):
            raise UndecodableError(f"{field.full_name} does not hold a valid {name}") from None


def _scalar(value: object) -> object:
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if isinstance(value, float) and not math.isfinite(value):
        return str(Decimal(value))
    return value


def _key(key: object) -> str:
    return str(key).lower() if isinstance(key, bool) else str(_scalar(key))
