"""Prints a file descriptor as .proto text that compiles back to it."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import groupby
from typing import Any

from google.protobuf import text_encoding, text_format
from google.protobuf.descriptor_pb2 import Edition
from google.protobuf.descriptor_pb2 import FieldDescriptorProto as Field

from kg.languages.protobuf.descriptors import json_name

_LAST_FIELD = (1 << 29) - 1
_LAST_ENUM_VALUE = (1 << 31) - 1
_VISIBILITY = {1: "local ", 2: "export "}

Lines = Iterator[str]


def print_file(file: Any, comments: Mapping[str, str]) -> str:
    return "\n".join(_Printer(file, comments).lines()) + "\n"


class _Printer:
    def __init__(self, file: Any, comments: Mapping[str, str]) -> None:
        self._file = file
        self._comments = comments
        self._syntax = file.syntax or "proto2"

    def lines(self) -> Lines:
        file = self._file
        if self._syntax == "editions":
            yield f'edition = "{Edition.Name(file.edition).removeprefix("EDITION_")}";'
        else:
            yield f"syntax = {_quoted(self._syntax)};"
        if file.package:
            yield f"package {file.package};"
        modes = dict.fromkeys(file.public_dependency, "public ")
        modes |= dict.fromkeys(file.weak_dependency, "weak ")
        for index, path in enumerate(file.dependency):
            yield f"import {modes.get(index, '')}{_quoted(path)};"
        yield from (f"import option {_quoted(path)};" for path in file.option_dependency)
        yield from _option_lines(file)
        yield from self._scope(file, file.package, file.message_type, [])
        for service in file.service:
            name = _inside(file.package, service)
            yield from self._block(name, f"service {service.name}", self._service(service, name))

    def _scope(self, holder: Any, scope: str, messages: Any, fields: Any) -> Lines:
        """Prints a scope.

        A map or a group declares a message, and clients index messages by order.
        """
        nested = {f".{_inside(scope, message)}": message for message in messages}
        order = {name: index for index, name in enumerate(nested)}
        owned = {
            field.type_name: nested[field.type_name]
            for field in (*fields, *holder.extension)
            if field.type_name in nested
            and (field.type == Field.TYPE_GROUP or nested[field.type_name].options.map_entry)
        }
        waiting = [name for name in reversed(nested) if name not in owned]
        for (extendee, oneof), run in groupby((*fields, *holder.extension), _grouping):
            members = list(run)
            for batch in [members] if extendee or oneof is not None else [[m] for m in members]:
                first = min((order[f.type_name] for f in batch if f.type_name in owned), default=0)
                while waiting and order[waiting[-1]] < first:
                    yield from self._message(nested[waiting.pop()], scope)
                lines = [line for field in batch for line in self._field(field, scope, owned)]
                if extendee:
                    yield from self._block("", f"extend {extendee}", lines)
                elif oneof is not None:
                    choice = holder.oneof_decl[oneof]
                    lines = [*_option_lines(choice), *lines]
                    yield from self._block(_inside(scope, choice), f"oneof {choice.name}", lines)
                else:
                    yield from lines
        for name in reversed(waiting):
            yield from self._message(nested[name], scope)
        for enum in holder.enum_type:
            head = f"{_VISIBILITY.get(enum.visibility, '')}enum {enum.name}"
            name = _inside(scope, enum)
            yield from self._block(name, head, self._enum(enum, name))

    def _message(self, message: Any, scope: str) -> Lines:
        name = _inside(scope, message)
        head = f"{_VISIBILITY.get(message.visibility, '')}message {message.name}"
        yield from self._block(name, head, self._body(message, name))

    def _body(self, message: Any, name: str) -> Lines:
        yield from _option_lines(message)
        yield from self._scope(message, name, message.nested_type, message.field)
        for span in message.extension_range:
            numbers = _span(span.start, span.end - 1, _LAST_FIELD)
            yield f"extensions {numbers}{_bracketed(_options(span))};"
        for span in message.reserved_range:
            yield f"reserved {_span(span.start, span.end - 1, _LAST_FIELD)};"
        yield from self._reserved_names(message)

    def _field(self, field: Any, scope: str, owned: Mapping[str, Any]) -> Lines:
        name, inner = _inside(scope, field), owned.get(field.type_name)
        tail = f"= {field.number}{_bracketed([*_pseudo_options(field), *_options(field)])}"
        if inner is not None and field.type == Field.TYPE_GROUP:
            head = f"{self._label(field)}group {inner.name} {tail}"
            yield from self._block(name, head, self._body(inner, _inside(scope, inner)))
            return
        yield from self._comment(name)
        if inner is None:
            yield f"{self._label(field)}{_type(field)} {field.name} {tail};"
        else:
            yield f"map<{', '.join(map(_type, inner.field))}> {field.name} {tail};"

    def _label(self, field: Any) -> str:
        if field.label != Field.LABEL_OPTIONAL:
            return Field.Label.Name(field.label).removeprefix("LABEL_").lower() + " "
        is_spelled = self._syntax == "proto2" and not field.HasField("oneof_index")
        return "optional " if is_spelled or field.proto3_optional else ""

    def _enum(self, enum: Any, name: str) -> Lines:
        yield from _option_lines(enum)
        for value in enum.value:
            yield from self._comment(_inside(name, value))
            yield f"{value.name} = {value.number}{_bracketed(_options(value))};"
        for span in enum.reserved_range:
            yield f"reserved {_span(span.start, span.end, _LAST_ENUM_VALUE)};"
        yield from self._reserved_names(enum)

    def _service(self, service: Any, name: str) -> Lines:
        yield from _option_lines(service)
        for method in service.method:
            takes = "stream " * method.client_streaming + method.input_type
            gives = "stream " * method.server_streaming + method.output_type
            head = f"rpc {method.name}({takes}) returns ({gives})"
            if method.HasField("options"):
                yield from self._block(_inside(name, method), head, _option_lines(method))
            else:
                yield from (*self._comment(_inside(name, method)), f"{head};")

    def _reserved_names(self, holder: Any) -> Lines:
        for name in holder.reserved_name:
            yield f"reserved {name if self._syntax == 'editions' else _quoted(name)};"

    def _block(self, name: str, head: str, body: Iterable[str]) -> Lines:
        if self._file.package == name.rpartition(".")[0]:
            yield ""
        yield from self._comment(name)
        yield f"{head} {{"
        yield from (f"  {line}".rstrip() for line in body)
        yield "}"

    def _comment(self, name: str) -> Lines:
        yield from (f"// {line}".rstrip() for line in self._comments.get(name, "").splitlines())


def _grouping(field: Any) -> tuple[str, int | None]:
    is_member = field.HasField("oneof_index") and not field.proto3_optional
    return field.extendee, field.oneof_index if is_member else None


def _inside(scope: str, part: Any) -> str:
    return f"{scope}.{part.name}" if scope else str(part.name)


def _type(field: Any) -> str:
    return str(field.type_name) or Field.Type.Name(field.type).removeprefix("TYPE_").lower()


def _span(first: int, last: int, highest: int) -> str:
    return str(first) if first == last else f"{first} to {'max' if last == highest else last}"


def _quoted(text: Any) -> str:
    return f'"{text_encoding.CEscape(text, as_utf8=isinstance(text, str))}"'


def _pseudo_options(field: Any) -> Lines:
    if field.HasField("default_value"):
        # A descriptor holds the default of bytes escaped already.
        spellings = {Field.TYPE_STRING: _quoted, Field.TYPE_BYTES: '"{}"'.format}
        yield f"default = {spellings.get(field.type, str)(field.default_value)}"
    if field.HasField("json_name") and field.json_name != json_name(field.name):
        yield f"json_name = {_quoted(field.json_name)}"


def _options(holder: Any) -> Lines:
    for option, held in sorted(holder.options.ListFields(), key=lambda pair: pair[0].number):
        name = f"({option.full_name})" if option.is_extension else option.name
        for value in held if option.is_repeated else [held]:
            yield f"{name} = {_value(option, value)}"


def _value(option: Any, value: Any) -> str:
    if option.message_type:
        return f"{{ {text_format.MessageToString(value, as_one_line=True)} }}"
    if option.enum_type and value in option.enum_type.values_by_number:
        return str(option.enum_type.values_by_number[value].name)
    return _quoted(value) if isinstance(value, str | bytes) else str(value).lower()


def _option_lines(holder: Any) -> Lines:
    return (f"option {option};" for option in _options(holder))


def _bracketed(options: Iterable[str]) -> str:
    listed = ", ".join(options)
    return f" [{listed}]" if listed else ""
