"""Runs protoc on files in memory, with the well-known files that clients import and do not send."""

import importlib
import pkgutil
import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from kg.errors import UnavailableError
from kg.languages.errors import OversizedSchemaError, excerpt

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
def known_types() -> dict[str, str]:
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


Files = Mapping[str, str | FileDescriptorProto]

_SECONDS = 20
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); from grpc_tools._protoc_compiler import run_main; "
    "sys.exit(run_main([b'protoc', b'@#arguments']))"
)
_DIAGNOSTIC = re.compile(r"(?m)^([^:\n]+):(?:(\d+):\d+:)? (?!warning:)(.+)$")
_TOO_MUCH = "whole schema: it is too large or too deeply nested to compile. Split or flatten it."


@dataclass(frozen=True)
class Diagnostic:
    file: str
    line: int | None
    message: str


class CompileError(Exception):
    def __init__(self, diagnostics: list[Diagnostic]) -> None:
        self.diagnostics = diagnostics


def compile_files(files: Files) -> dict[str, FileDescriptorProto]:
    """Runs protoc. `files` must hold all their imports, or it looks in the system's include folder.

    protoc would take a tenth of the time in this process. But it prints to standard error, cannot
    be stopped, and would take the process with it when it aborts.
    """
    try:
        with tempfile.TemporaryDirectory(prefix="catagraph-") as name:
            return _compile_in(Path(name), files)
    except (subprocess.TimeoutExpired, DecodeError):
        raise OversizedSchemaError(_TOO_MUCH) from None
    except OSError as error:
        raise UnavailableError(
            f"The Protobuf compiler cannot run: {error}. It needs a temporary folder to write in."
        ) from None


def _compile_in(folder: Path, files: Files) -> dict[str, FileDescriptorProto]:
    arguments = ["--include_imports", "--include_source_info", "--descriptor_set_out=#out"]
    names = {name: name for name in files}
    given = FileDescriptorSet()
    for number, (name, content) in enumerate(files.items()):
        if isinstance(content, str):
            # Files are numbered, so an import's name never becomes a path. No import has a "#".
            (folder / f"#{number}").write_bytes(content.encode())
            names[f"#{number}"] = name
            arguments += [f"--proto_path={name}=#{number}", f"#{number}"]
        else:
            given.file.append(content)
    if given.file:
        (folder / "#given").write_bytes(given.SerializePartialToString())
        arguments.append("--descriptor_set_in=#given")
    (folder / "#arguments").write_bytes("\n".join(arguments).encode())
    spec = find_spec("grpc_tools")
    if not (spec and spec.origin):
        raise UnavailableError("The Protobuf compiler is missing. Install grpcio-tools.")
    run = subprocess.run(
        [sys.executable, "-I", "-S", "-c", _PROGRAM, Path(spec.origin).parent.parent],
        cwd=folder,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=_SECONDS,
    )
    if run.returncode == 0:
        compiled = FileDescriptorSet.FromString((folder / "#out").read_bytes())
        return {file.name: file for file in compiled.file}
    printed = run.stderr.decode(errors="replace")
    diagnostics = [
        Diagnostic(names[file], int(line) if line else None, message)
        for file, line, message in _DIAGNOSTIC.findall(printed)
        if file in names
    ]
    if diagnostics:
        raise CompileError(diagnostics)
    if run.returncode < 0:
        raise OversizedSchemaError(_TOO_MUCH)
    raise UnavailableError(
        f"The Protobuf compiler failed: {excerpt(printed.strip(), 300)}. Reinstall grpcio-tools."
    )
