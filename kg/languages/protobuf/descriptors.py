"""File descriptors: their forms, their pool and comments, and the types of their fields."""

import base64
import re
from collections.abc import Iterator, Mapping
from graphlib import TopologicalSorter
from typing import Any

from google.protobuf.descriptor_pb2 import (
    DescriptorProto,
    FieldDescriptorProto,
    FileDescriptorProto,
)
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError
from google.protobuf.message_factory import GetMessageClass

from kg.languages.errors import InvalidSchemaError, excerpt, in_reference

_BASE64 = re.compile(r"[A-Za-z0-9+/]+={0,2}")
_MARGIN = re.compile(r"(?m)^[*/]* ?")
_IN_FILE = {"message_type": 4, "enum_type": 5, "service": 6, "extension": 7}
_IN_MESSAGE = {"field": 2, "nested_type": 3, "enum_type": 4, "extension": 6, "oneof_decl": 8}
_PARTS = {
    "FileDescriptorProto": _IN_FILE,
    "DescriptorProto": _IN_MESSAGE,
    "EnumDescriptorProto": {"value": 2},
    "ServiceDescriptorProto": {"method": 2},
}


def from_base64(text: str, reference: str | None) -> FileDescriptorProto | None:
    """Decodes a descriptor.

    None for .proto text, which always has a character that base64 lacks.
    """
    packed = text.replace("\n", "").replace("\r", "").strip()
    if not _BASE64.fullmatch(packed):
        return None
    try:
        file = FileDescriptorProto.FromString(base64.b64decode(packed))
    except (ValueError, DecodeError):
        file = FileDescriptorProto()
    names = [file.name, file.package, *file.dependency, *(name for name, _, _ in parts(file, ""))]
    if not file.ListFields() or not all(isinstance(name, str) for name in names):
        raise InvalidSchemaError(
            f"{in_reference(reference)}whole schema: it is neither .proto text nor a "
            "FileDescriptorProto in base64. Send one of the two."
        )
    return file


def parts(
    holder: Any, scope: str, path: tuple[int, ...] = ()
) -> Iterator[tuple[str, Any, tuple[int, ...]]]:
    """Yields each declaration's full name, its descriptor, and its path for finding comments."""
    for attribute, number in _PARTS.get(holder.DESCRIPTOR.name, {}).items():
        for index, part in enumerate(getattr(holder, attribute)):
            name = f"{scope}.{part.name}" if scope else part.name
            yield name, part, (*path, number, index)
            yield from parts(part, name, (*path, number, index))


def comments(file: FileDescriptorProto) -> dict[str, str]:
    """The comment before each declaration, or else the one after it, by full name."""
    by_path = {
        tuple(location.path): comment
        for location in file.source_code_info.location
        if (comment := location.leading_comments or location.trailing_comments)
    }
    found = {}
    for name, _, path in parts(file, file.package) if by_path else ():
        if isinstance(said := by_path.get(path), str):
            lines = _MARGIN.sub("", said.replace("\0", "")).strip().splitlines()
            found[name] = "\n".join(line.rstrip() for line in lines)
    return found


def json_name(name: str) -> str:
    first, *rest = name.split("_")
    return first + "".join(word[:1].upper() + word[1:] for word in rest)


def plain(file: FileDescriptorProto) -> FileDescriptorProto:
    """A copy as a client sends it: without comments, and without default JSON names."""
    copy = FileDescriptorProto()
    copy.CopyFrom(file)
    copy.ClearField("source_code_info")
    for _, part, _ in parts(copy, ""):
        if getattr(part, "json_name", None) == json_name(part.name):
            part.ClearField("json_name")
    return copy


def message_order(file: FileDescriptorProto) -> list[str]:
    return [name for name, part, _ in parts(file, "") if isinstance(part, DescriptorProto)]


def pool_of(files: Mapping[str, FileDescriptorProto]) -> DescriptorPool:
    pool = DescriptorPool()
    try:
        graph = {name: list(file.dependency) for name, file in files.items()}
        for name in TopologicalSorter(graph).static_order():
            pool.AddSerializedFile(files[name].SerializePartialToString())
    except (TypeError, ValueError) as error:
        cause = str(error).removeprefix("Couldn't build proto file into descriptor pool: ")
        raise InvalidSchemaError(
            f"whole schema: the descriptor is not valid ({excerpt(cause, 300)}). Correct the "
            ".proto file, or add the reference that it lacks."
        ) from None
    return pool


def with_options(file: FileDescriptorProto, pool: DescriptorPool) -> Any:
    """The same file, with the custom options that only its own pool can read."""
    kind = GetMessageClass(pool.FindMessageTypeByName(FileDescriptorProto.DESCRIPTOR.full_name))
    try:
        return kind.FromString(file.SerializePartialToString())
    except DecodeError:
        raise InvalidSchemaError(
            "whole schema: an option is nested too deeply, or does not match its type. Simplify it."
        ) from None


DATA_TYPES = {
    **dict.fromkeys(("int32", "sint32", "sfixed32"), "INT"),
    **dict.fromkeys(("int64", "sint64", "sfixed64"), "LONG"),
    **dict.fromkeys(("uint32", "fixed32", "uint64", "fixed64"), "UINT"),
    **dict.fromkeys(("message", "group"), "RECORD"),
    **{kind: kind.upper() for kind in ("double", "float", "string", "bytes", "enum")},
    "bool": "BOOLEAN",
}
_WRAPPED = ("Double", "Float", "Int64", "UInt64", "Int32", "UInt32", "Bool", "String", "Bytes")
WRAPPERS = {f"google.protobuf.{kind}Value": DATA_TYPES[kind.lower()] for kind in _WRAPPED}
LEAVES = WRAPPERS | {
    "google.protobuf.Timestamp": "TIMESTAMP",
    "google.protobuf.Duration": "INTERVAL",
    "google.protobuf.FieldMask": "STRING",
    "google.protobuf.Struct": "JSON",
    "google.protobuf.Value": "JSON",
    "google.protobuf.ListValue": "JSON",
}
"""Messages that stand for one value, so they have no fields in the catalog."""


def kind_of(field: Any) -> str:
    return FieldDescriptorProto.Type.Name(field.type).removeprefix("TYPE_").lower()


def entry_of(field: Any) -> tuple[Any, Any] | None:
    """The key and the value, if the field is a map."""
    entry = field.message_type
    if entry is None or not entry.GetOptions().map_entry:
        return None
    return entry.fields_by_number[1], entry.fields_by_number[2]


def local_name(named: Any) -> str:
    """The name of a message or an enum, without its package."""
    return str(named.full_name).removeprefix(f"{named.file.package}.")


def messages_of(file: Any) -> list[Any]:
    """The messages that a producer can send: the top-level ones, then the nested ones."""
    messages = list(file.message_types_by_name.values())
    for message in messages:
        messages += [each for each in message.nested_types if not each.GetOptions().map_entry]
    return messages


def display(field: Any) -> str:
    if entry := entry_of(field):
        return f"map<{display(entry[0])}, {display(entry[1])}>"
    named = field.message_type or field.enum_type
    return ("repeated " if field.is_repeated else "") + (
        named.full_name if named else kind_of(field)
    )
