"""The files that clients import without sending them."""

import importlib
import pkgutil
from functools import cache

from google.protobuf.descriptor_pb2 import FileDescriptorProto

DESCRIPTOR = "google/protobuf/descriptor.proto"

_OPTIONS = {"File": "file", "Message": "message", "Field": "field"}
_OPTIONS |= {"Enum": "enum", "EnumValue": "enum_value"}

CONFLUENT = {
    "confluent/meta.proto": f"""
        syntax = "proto3";
        package confluent;
        import "{DESCRIPTOR}";
        message Meta {{
          string doc = 1;
          map<string, string> params = 2;
          repeated string tags = 3;
          repeated Rule rules = 4;
        }}
        message Rule {{ string name = 1; string doc = 2; string expr = 3; string sql = 4; }}
    """
    + "".join(
        f"extend google.protobuf.{holder}Options {{ Meta {prefix}_meta = 1088; }}"
        for holder, prefix in _OPTIONS.items()
    ),
    "confluent/type/decimal.proto": """
        syntax = "proto3";
        package confluent.type;
        message Decimal { bytes value = 1; uint32 precision = 2; int32 scale = 3; }
    """,
    "confluent/type/variant.proto": """
        syntax = "proto3";
        package confluent.type;
        message Variant { bytes metadata = 1; bytes value = 2; }
    """,
    # The Python client has used this path too.
    "confluent/types/decimal.proto": """
        syntax = "proto3";
        import public "confluent/type/decimal.proto";
    """,
}


@cache
def _modules() -> dict[str, str]:
    found = {"google/protobuf/compiler/plugin.proto": "google.protobuf.compiler.plugin_pb2"}
    for package in ("google.protobuf", "google.type"):
        folders = importlib.import_module(package).__path__
        for module in pkgutil.iter_modules(folders, f"{package}."):
            if module.name.endswith("_pb2"):
                found[module.name.removesuffix("_pb2").replace(".", "/") + ".proto"] = module.name
    return found


def is_known(path: str) -> bool:
    return path in CONFLUENT or path in _modules()


def known(path: str) -> str | FileDescriptorProto:
    if path in CONFLUENT:
        return CONFLUENT[path]
    module = importlib.import_module(_modules()[path])
    return FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)


@cache
def homes() -> dict[str, str]:
    """The file of each known type, by its full name."""
    found = {
        "confluent.type.Decimal": "confluent/type/decimal.proto",
        "confluent.type.Variant": "confluent/type/variant.proto",
    }
    for path, module in _modules().items():
        file = importlib.import_module(module).DESCRIPTOR
        for name in (*file.message_types_by_name, *file.enum_types_by_name):
            found[f"{file.package}.{name}"] = path
    return found
