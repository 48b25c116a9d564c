"""A parsed Avro schema: its fields, and the decoding of its binary messages."""

import base64
import math
import struct
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Self

from kg.languages import encoding
from kg.languages.avro.compatibility import resolve
from kg.languages.avro.parser import LOGICAL, UNDEFINED, Parser, Type, doc_of
from kg.languages.encoding import Cursor
from kg.languages.errors import MAX_VALUE_DEPTH, MAX_VALUES, UndecodableError
from kg.languages.schema import (
    Closure,
    Conflict,
    Outline,
    RecordMember,
    Schema,
    SchemaSides,
    SchemaSource,
    digest,
    field_name,
    unfold,
)

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FLOATS = {"float": struct.Struct("<f"), "double": struct.Struct("<d")}
_MICROSECONDS = {"millis": 1000, "micros": 1}
_MAX_DECIMAL_BYTES = 512


class _AvroDecoder:
    """Decodes a message. Unlike the libraries, it limits the work that a few bytes can cause."""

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


class AvroSchema(Schema):
    language = "AVRO"

    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        scopes: dict[SchemaSource, dict[str, Type]] = {}
        identities: dict[SchemaSource, str] = {}
        guesses = []
        for reference, source in sources:
            imports = source.imports.values()
            known = {name: named for i in imports for name, named in scopes[i].items()}
            # What a schema refers to directly wins over another version further down.
            known |= {n: scopes[i][n] for n, i in source.imports.items() if n in scopes[i]}
            parser = Parser(known, reference, lenient=lenient)
            self.root, self._normal = parser.read(encoding.load_json(source.text, reference))
            scopes[source] = parser.names
            identities[source] = digest(
                self.language,
                encoding.compact_json(self._normal, sort_keys=True),
                *(identities[i] for i in imports),
            )
            guesses += parser.guesses
        self.text = source.text
        self.identity = identities[source]
        self.name = self.root.name or None
        self.description = doc_of(self.root)
        self.guesses = tuple(guesses)

    @property
    def normalized(self) -> str:
        return encoding.compact_json(self._normal)

    def outline(self) -> Outline:
        return unfold(_records_in(self.root), _members)

    def decode(self, payload: bytes) -> object:
        cursor = Cursor(payload)
        value = _AvroDecoder(cursor).value(self.root, 0)
        if rest := cursor.rest():
            raise UndecodableError(f"{len(rest)} bytes are left over at its end")
        return value

    def conflicts_with(self, writer: Self, sides: SchemaSides) -> list[Conflict]:
        return resolve(self.root, writer.root, sides)


def _members(record: Type) -> Iterator[RecordMember[Type]]:
    for field in record.fields:
        present = [branch for branch in field.type.branches if branch.kind != "null"]
        only = present[0] if len(present) == 1 else field.type
        yield RecordMember(
            field.name,
            _data_type(only),
            field.type.display,
            doc_of(field) or doc_of(only),
            field.attributes.get("deprecated") is True,
            tuple(_records_in(field.type)),
            aliases=field.aliases,
        )


def _records_in(held: Type) -> Iterator[Type]:
    if held.kind == "record":
        yield held
    for inner in held.inner:
        yield from _records_in(inner)


def _data_type(held: Type) -> str:
    if held.kind == UNDEFINED:
        return "UNKNOWN"
    if held.decimal:
        return "DECIMAL"
    return LOGICAL.get((held.kind, held.logical or ""), held.kind.upper())
