"""Input files as one tar archive, so that a server reads them as the client would have."""

import errno
import os
import shutil
import tarfile
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, BinaryIO, cast

import msgspec
import orjson

from kg.errors import UnreadableError, UsageError
from kg.findings import Finding, Origin
from kg.formats.file_system import DISK, FileLocation, FileSystem, ScriptLocation, printable
from kg.formats.inputs import each_input, installed_formats
from kg.formats.text import Meter, unreadable
from kg.model.limits import MEBIBYTE
from kg.model.records import Inputs

_ROLE = "CATAGRAPH.role"
"""A pax header: `shapes`, or `companion` for a file that is read only if another names it."""
_PLACE = "CATAGRAPH.place"
"""A pax header: the `ScriptLocation` of a script, as JSON."""
_MOST_FILES = 100_000


@dataclass(slots=True)
class Bundle:
    inputs: list[FileLocation] = field(default_factory=list)
    shapes: list[FileLocation] = field(default_factory=list)


def pack(
    given: Inputs, shapes: Inputs, output: IO[bytes], *, reads_sql: bool = False
) -> list[Finding]:
    """Writes the archive. Returns warnings about the files that were skipped."""
    warnings = []
    with tarfile.open(fileobj=output, mode="w") as tar, tempfile.TemporaryFile() as records:
        for role, each in [
            *(("", i) for i in each_input(given, reads_sql=reads_sql)),
            *(("shapes", s) for s in each_input(shapes)),
        ]:
            if isinstance(each, Finding):
                warnings.append(each)
            elif isinstance(each, FileLocation) and each.file_system is DISK:
                _add_file(tar, each.path, role, each.place)
            elif isinstance(each, FileLocation):
                with each.file_system.open(each.path) as stream:
                    _add(tar, printable(each.path), stream, role, each.place)
            elif hasattr(each, "read"):
                _add(tar, "<stdin>", each, role)
            else:
                records.write(_line(each))
        if records.tell():
            records.seek(0)
            _add(tar, "<records>.jsonl", records, "")
    return warnings


def _line(record: object) -> bytes:
    try:
        return orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE)
    except TypeError as error:
        raise UsageError(f"A record cannot be sent as JSON: {error}.") from None


def _add_file(
    tar: tarfile.TarFile, path: Path, role: str, place: ScriptLocation | None = None
) -> None:
    try:
        with path.open("rb") as stream:
            _add(tar, printable(path), stream, role, place)
    except OSError as error:
        raise unreadable(Origin(printable(path)), f"{error.strerror}.") from error
    if role != "companion" and path.is_file():
        for companion in installed_formats().files_beside(path):
            _add_file(tar, companion, "companion")


def _add(
    tar: tarfile.TarFile,
    name: str,
    stream: IO[bytes],
    role: str,
    place: ScriptLocation | None = None,
) -> None:
    member = tarfile.TarInfo(name)
    headers = {_ROLE: role, _PLACE: orjson.dumps([*place]).decode() if place else ""}
    member.pax_headers = {key: value for key, value in headers.items() if value}
    with tempfile.SpooledTemporaryFile(MEBIBYTE) as copy:  # A pipe does not know its size.
        shutil.copyfileobj(stream, copy)
        member.size = copy.tell()
        copy.seek(0)
        tar.addfile(member, copy)


def single(name: str, content: BinaryIO, meter: Meter) -> Bundle:
    """One file, with nothing beside it."""
    path = Path(name)
    return Bundle([FileLocation(path, sent({path: partial(_rewound, content)}, meter))])


def _rewound(content: BinaryIO) -> BinaryIO:
    """A second handle on the file, at its start. Closing it leaves the first open."""
    content.seek(0)
    handle = os.fdopen(os.dup(content.fileno()), "rb")
    handle.seek(0)
    return handle


def unpack(content: BinaryIO, meter: Meter) -> Bundle:
    """Nothing is extracted: the members are read in place, for as long as `content` is open."""
    try:
        tar = tarfile.open(fileobj=content, mode="r:")  # noqa: SIM115 - It holds nothing of its own.
        members = [m for _, m in zip(range(_MOST_FILES + 1), tar, strict=False) if not m.isdir()]
    except (tarfile.TarError, ValueError, OverflowError, RecursionError) as error:
        raise UnreadableError(f"The body is not a whole tar archive: {error}.") from None
    if len(members) > _MOST_FILES or any(not m.isreg() or m.issparse() for m in members):
        raise UnreadableError(
            f"An archive may hold plain files alone, and {_MOST_FILES:,} at most."
        )
    openers = {Path(m.name): partial(_member, tar, m) for m in members}
    file_system, bundle = sent(openers, meter), Bundle()
    for member in members:
        role = member.pax_headers.get(_ROLE)
        if role != "companion":
            kept = bundle.shapes if role == "shapes" else bundle.inputs
            kept.append(FileLocation(Path(member.name), file_system, _place(member)))
    return bundle


def _place(member: tarfile.TarInfo) -> ScriptLocation | None:
    try:
        return msgspec.json.decode(
            member.pax_headers.get(_PLACE, "null"), type=ScriptLocation | None
        )
    except msgspec.MsgspecError as error:
        raise UnreadableError(f"{member.name}: its header {_PLACE} is wrong: {error}.") from None


def _member(tar: tarfile.TarFile, member: tarfile.TarInfo) -> BinaryIO:
    return cast(BinaryIO, tar.extractfile(member))


def sent(openers: Mapping[Path, Callable[[], BinaryIO]], meter: Meter | None = None) -> FileSystem:
    def open_sent(path: Path) -> BinaryIO:
        if path not in openers:
            raise FileNotFoundError(errno.ENOENT, "it was not sent along")
        return openers[path]()

    return FileSystem(open_sent, openers.__contains__, meter, tuple(openers))
