"""A parsed Protobuf file: its fields, and the decoding of its messages in Confluent's framing."""

import base64
import math
from collections.abc import Iterator
from copy import copy
from decimal import Decimal
from functools import cached_property
from typing import Any, Self

from google.protobuf import json_format
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet

from kg.languages.encoding import Cursor
from kg.languages.errors import MAX_VALUES, UndecodableError
from kg.languages.protobuf import descriptors
from kg.languages.protobuf.compatibility import Comparison, unreserved
from kg.languages.protobuf.compiler import is_known
from kg.languages.protobuf.descriptors import (
    DATA_TYPES,
    LEAVES,
    WRAPPERS,
    display,
    entry_of,
    kind_of,
    local_name,
    messages_of,
)
from kg.languages.protobuf.loader import Loader
from kg.languages.protobuf.printer import print_file
from kg.languages.schema import (
    Closure,
    Conflict,
    Outline,
    RecordMember,
    Schema,
    SchemaSides,
    digest,
    field_name,
    unfold,
)
from kg.model.subjects import OTHER_MESSAGE


def decode(file: Any, payload: bytes, undefined: set[str]) -> tuple[Any, object]:
    """Decodes a message, and returns its type and its value."""
    cursor = Cursor(payload)
    kind = _indexed(file, cursor)
    try:
        message: Any = GetMessageClass(kind).FromString(cursor.rest())
    except DecodeError:
        raise UndecodableError(f"its bytes are not a {kind.full_name}") from None
    if missing := message.FindInitializationErrors():
        raise UndecodableError(f"the required field {missing[0]} is missing")
    return kind, _ProtobufDecoder(undefined).record(message)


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


class _ProtobufDecoder:
    def __init__(self, undefined: set[str]) -> None:
        self._undefined = undefined
        self._values = 0

    def record(self, message: Any) -> dict[str, object]:
        kind = message.DESCRIPTOR
        self._values += 1 + len(kind.fields)
        if self._values > MAX_VALUES:
            raise UndecodableError(f"it has more than {MAX_VALUES:,} values")
        # The library treats a value of the wrong type as unknown, and would show the default.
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


_META = ("confluent.field_meta", "confluent.message_meta")


class ProtobufSchema(Schema):
    language = "PROTOBUF"

    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        loader = Loader(sources, lenient=lenient)
        files = loader.load()
        pool = descriptors.pool_of(files)
        self.file: Any = pool.FindFileByName(loader.root)
        self._docs: dict[str, str] = {}
        meanings = []
        for name in sorted(name for name in files if not is_known(name)):
            file = descriptors.with_options(descriptors.plain(files[name]), pool)
            self._docs |= dict(_stated_docs(file)) | descriptors.comments(files[name])
            if name == loader.root:
                self._printable = file
                file.ClearField("name")
            meanings.append(file.SerializePartialToString(deterministic=True))
        # Comments do not count: a client's descriptor has none, and is the same schema.
        self.identity = digest(self.language, *sorted(meanings))
        self._comments = descriptors.comments(files[loader.root])
        self._undefined = {
            f"{files[name].package}.{stand_in}".lstrip("."): written
            for (name, stand_in), written in loader.stand_ins.items()
        }
        text = sources[-1][1].text
        sent = descriptors.from_base64(text.removeprefix("\ufeff"), None)
        self.text = text if sent is None else self.normalized
        served = descriptors.plain(files[loader.root])
        served.name = (sent and sent.name) or loader.root
        self._serialized = base64.b64encode(served.SerializePartialToString()).decode()
        self._take_root(_outermost(self.file))
        self.guesses = tuple(loader.guesses)

    def _take_root(self, message: Any) -> None:
        self._roots = [message] if message else []
        self.name = message.full_name if message else None
        self.description = self._docs.get(self.name or "") or None

    def about(self, name: str | None) -> Self:
        found = [m for m in self.file.message_types_by_name.values() if m.full_name == name]
        if not found or name == self.name:
            return self
        other = copy(self)
        other.__dict__.pop("warnings", None)
        other._take_root(found[0])  # noqa: SLF001
        return other

    @property
    def serialized(self) -> str:
        return self._serialized

    @cached_property
    def normalized(self) -> str:
        return print_file(self._printable, self._comments)

    def outline(self) -> Outline:
        """The file's other messages follow the fields, each as a record of its name."""
        outline = unfold(self._roots, self._members)
        others = self._others()
        if not others:
            return outline
        return unfold(
            [self.file], lambda m: others if m is self.file else self._members(m), outline
        )

    def _others(self) -> list[RecordMember[Any]]:
        """The messages that the root does not hold.

        A nested one is listed only if no message holds it.
        """
        shown = _held_by(self._roots)
        messages = [m for m in messages_of(self.file) if m.full_name not in self._undefined]
        held = _held_by([each for each in messages if not each.containing_type])
        taken = {field.name.casefold() for root in self._roots for field in root.fields}
        others = []
        for message in messages:
            if message in (held if message.containing_type else shown):
                continue
            name = message.name
            while name.casefold() in taken:
                name += "_"
            taken.add(name.casefold())
            spelled, doc = OTHER_MESSAGE + message.full_name, self._docs.get(message.full_name)
            deprecated, number = message.GetOptions().deprecated, local_name(message)
            others.append(
                RecordMember(name, "RECORD", spelled, doc, deprecated, (message,), number)
            )
        return others

    def _members(self, message: Any) -> Iterator[RecordMember[Any]]:
        for field in message.fields:
            entry = entry_of(field)
            value = entry[1] if entry else field
            named = value.message_type or value.enum_type
            name = named.full_name if named else ""
            data_type, spelled = LEAVES.get(name, DATA_TYPES[kind_of(value)]), display(field)
            if name in self._undefined:
                data_type, spelled = "UNKNOWN", spelled.replace(name, self._undefined[name])
            yield RecordMember(
                field.name,
                "MAP" if entry else "ARRAY" if field.is_repeated else data_type,
                spelled,
                self._docs.get(field.full_name) or self._docs.get(name),
                field.GetOptions().deprecated,
                (value.message_type,) if data_type == "RECORD" else (),
                f"{message.name}.{field.number}",
                # With this alias, people's edits follow a message into a field that comes to hold
                # it.
                (named.name,) if data_type == "RECORD" and message in self._roots else (),
            )

    def decode(self, payload: bytes) -> object:
        """Decodes a message. One that is part of another message is returned under its name.

        Its fields then cannot be mistaken for the topic's fields of the same names, which may have
        other tags.
        """
        kind, value = decode(self.file, payload, set(self._undefined))
        is_part = kind not in self._roots and kind in self._parts
        return {kind.name: value} if is_part else value

    @cached_property
    def _parts(self) -> set[Any]:
        return _parts_in(self.file)

    def conflicts_with(self, writer: Self, sides: SchemaSides) -> list[Conflict]:
        paths: dict[Any, tuple[str, ...]] = dict.fromkeys(self._roots, ())
        paths |= {each.holds[0]: (field_name(each.name),) for each in self._others()}
        return Comparison(self.file, writer.file, sides).conflicts(paths)

    def reuses(self, latest: Self, label: str) -> list[Conflict]:
        return [*unreserved(self._printable, latest._printable, label)]


def _held_by(messages: list[Any]) -> set[Any]:
    """These messages, and all the messages that their fields lead to."""
    found, pending = set(messages), list(messages)
    while pending:
        inside = {field.message_type for field in pending.pop().fields} - found - {None}
        found |= inside
        pending += inside
    return found


def _parts_in(file: Any) -> set[Any]:
    """The messages that some other message has a field of."""
    held = set()
    for outer in file.message_types_by_name.values():
        inside = [outer]
        for message in inside:
            inside += message.nested_types
            held |= {field.message_type for field in message.fields} - {outer}
    return held


def _outermost(file: Any) -> Any:
    """The first message that no other holds. People often write its parts before it."""
    messages, held = list(file.message_types_by_name.values()), _parts_in(file)
    return next((each for each in messages if each not in held), next(iter(messages), None))


def _stated_docs(file: Any) -> Iterator[tuple[str, str]]:
    """Confluent's options are the only docs that a client's descriptor keeps."""
    for name, part, _ in descriptors.parts(file, file.package):
        for option, value in part.options.ListFields() if part.HasField("options") else ():
            if option.full_name in _META and isinstance(doc := getattr(value, "doc", None), str):
                yield name, doc
