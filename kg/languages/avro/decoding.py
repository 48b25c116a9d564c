"""Turns Avro's binary encoding into a JSON value."""

import base64
import math
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from kg.languages.avro.types import UNDEFINED, Type
from kg.languages.cursor import Cursor
from kg.languages.errors import UndecodableError
from kg.languages.fields import field_name
from kg.languages.limits import MAX_VALUE_DEPTH, MAX_VALUES

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FLOATS = {"float": struct.Struct("<f"), "double": struct.Struct("<d")}
_MICROSECONDS = {"millis": 1000, "micros": 1}
_MAX_DECIMAL_BYTES = 512


def decode(root: Type, payload: bytes) -> object:
    cursor = Cursor(payload)
    value = _Decoder(cursor).value(root, 0)
    if rest := cursor.rest():
        raise UndecodableError(f"{len(rest)} bytes are left over at its end")
    return value


class _Decoder:
    """Unlike the libraries' readers, it bounds the work that a few bytes can ask for."""

    def __init__(self, cursor: Cursor) -> None:
        self._cursor = cursor
        self._values = 0

    def value(self, expected: Type, depth: int) -> object:
        self._values += 1
        if depth > MAX_VALUE_DEPTH or self._values > MAX_VALUES:
            raise UndecodableError(
                f"it has more than {MAX_VALUE_DEPTH} levels or {MAX_VALUES:,} values"
            )
        if expected.kind == "union":
            expected = expected.inner[self._index(len(expected.inner), "branch of a union")]
        if expected.kind == "record":
            return {field_name(f.name): self.value(f.type, depth + 1) for f in expected.fields}
        if expected.kind == "array":
            return [self.value(expected.inner[0], depth + 1) for _ in self._items()]
        if expected.kind == "map":
            return {self._string(): self.value(expected.inner[0], depth + 1) for _ in self._items()}
        if expected.kind == UNDEFINED:
            raise UndecodableError(f"the schema does not define {expected.name}")
        return self._scalar(expected)

    def _scalar(self, expected: Type) -> object:
        kind, cursor = expected.kind, self._cursor
        if kind in ("int", "long"):
            number = cursor.zigzag()
            if kind == "int" and not -(1 << 31) <= number < 1 << 31:
                raise UndecodableError(f"the number before byte {cursor.position} is no int")
            return _moment(number, expected.logical) if expected.logical else number
        if kind == "string":
            return self._string()
        if layout := _FLOATS.get(kind):
            [real] = layout.unpack(cursor.take(layout.size))
            return real if math.isfinite(real) else str(Decimal(real))
        if kind == "boolean":
            if (byte := cursor.take(1)[0]) > 1:
                raise UndecodableError(f"byte {cursor.position} is no boolean")
            return byte == 1
        if kind == "enum":
            symbols = expected.attributes["symbols"]
            return symbols[self._index(len(symbols), f"symbol of {expected.name}")]
        if kind == "null":
            return None
        data = cursor.take(expected.attributes["size"] if kind == "fixed" else cursor.zigzag())
        if expected.decimal and max(len(data), expected.decimal[1]) <= _MAX_DECIMAL_BYTES:
            return f"{Decimal(f'{int.from_bytes(data, signed=True)}e-{expected.decimal[1]}'):f}"
        return base64.b64encode(data).decode()

    def _string(self) -> str:
        try:
            return self._cursor.take(self._cursor.zigzag()).decode()
        except UnicodeDecodeError:
            raise UndecodableError(
                f"the string that ends at byte {self._cursor.position} is not UTF-8"
            ) from None

    def _index(self, count: int, what: str) -> int:
        if not 0 <= (index := self._cursor.zigzag()) < count:
            raise UndecodableError(f"{index}, at byte {self._cursor.position}, is no {what}")
        return index

    def _items(self) -> Iterator[int]:
        while count := self._cursor.zigzag():
            if count < 0:
                self._cursor.zigzag()  # The block's size serves only to skip it.
            yield from range(abs(count))


def _moment(number: int, logical: str) -> object:
    """ISO 8601 for a date or a time that Python can hold, else the number."""
    what, _, unit = logical.rpartition("-")
    try:
        if logical == "date":
            return (_EPOCH + timedelta(days=number)).date().isoformat()
        moment = _EPOCH + timedelta(microseconds=number * _MICROSECONDS[unit])
    except (KeyError, OverflowError):
        return number
    forms = {"timestamp": moment, "local-timestamp": moment.replace(tzinfo=None)}
    if what in forms:
        return forms[what].isoformat()
    return moment.time().isoformat() if what == "time" else number
