"""Runs protoc on files that are held in memory."""

import re
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from google.protobuf.descriptor_pb2 import FileDescriptorProto, FileDescriptorSet
from google.protobuf.message import DecodeError

from kg.errors import UnavailableError
from kg.languages.errors import OversizedSchemaError, excerpt

Files = Mapping[str, str | FileDescriptorProto]

_SECONDS = 20
_PROGRAM = (
    "import sys; sys.path.append(sys.argv[1]); from grpc_tools._protoc_compiler import run_main; "
    "sys.exit(run_main([b'protoc', b'@#arguments']))"
)
_COMPLAINT = re.compile(r"(?m)^([^:\n]+):(?:(\d+):\d+:)? (?!warning:)(.+)$")
_TOO_MUCH = "whole schema: it is too large or too deeply nested to compile. Split or flatten it."


@dataclass(frozen=True)
class Complaint:
    file: str
    line: int | None
    message: str


class CompileError(Exception):
    def __init__(self, complaints: list[Complaint]) -> None:
        self.complaints = complaints


def compile_files(files: Files) -> dict[str, FileDescriptorProto]:
    """`files` must hold all that they import: protoc also looks in the system's include folder.

    In this process protoc would take a tenth of the time, but it prints to standard error and
    can neither be stopped nor be survived when it aborts.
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
            # An import's name never becomes a path. No such name has a "#".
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
    complaints = [
        Complaint(names[file], int(line) if line else None, message)
        for file, line, message in _COMPLAINT.findall(printed)
        if file in names
    ]
    if complaints:
        raise CompileError(complaints)
    if run.returncode < 0:
        raise OversizedSchemaError(_TOO_MUCH)
    raise UnavailableError(
        f"The Protobuf compiler failed: {excerpt(printed.strip(), 300)}. Reinstall grpcio-tools."
    )
