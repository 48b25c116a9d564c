"""What a Protobuf field holds, in its own words and in the catalog's."""

from typing import Any

from google.protobuf.descriptor_pb2 import FieldDescriptorProto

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
    """A message's or an enum's, within its package."""
    return str(named.full_name).removeprefix(f"{named.file.package}.")


def messages_of(file: Any) -> list[Any]:
    """Those that a producer can send: the top ones, then the nested ones."""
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
