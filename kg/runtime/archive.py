"""A backup's file: JSON Lines in gzip, which end with their checksum. See docs/backup.md."""

import gzip
import hashlib
import zlib
from base64 import b64decode, b64encode
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec
import orjson

from kg.errors import UnreadableError
from kg.ledger.dump import DumpColumn, DumpTable, Row, tables
from kg.ledger.encryption import KEY_FACT
from kg.ledger.migrations import FORMAT_VERSION
from kg.model.reports import Backup

MEDIA_TYPE = "application/gzip"

_START = b'{"catagraph":"backup",'
_PIECE_BYTES = 1 << 16
_COMPRESSION = 3
"""Higher levels take twice as long, for a fifth less."""


class _Format(msgspec.Struct):
    """The one key that the first line has in every format, including future ones."""

    format: int


class _Header(_Format):
    time: int
    sequence: int


def write(
    stream: BinaryIO, time: int, sequence: int, rows_of: Callable[[DumpTable], Iterable[Row]]
) -> None:
    header = {"catagraph": "backup", "format": FORMAT_VERSION, "time": time, "sequence": sequence}
    digest, count, piece = hashlib.sha256(), 0, bytearray(_line(header))
    packer = zlib.compressobj(_COMPRESSION, wbits=16 + zlib.MAX_WBITS)
    for table in tables(FORMAT_VERSION):
        piece += _heading(table)
        for row in rows_of(table):
            count += 1
            piece += _line([*map(_written, table.columns, row)])
            if len(piece) >= _PIECE_BYTES:
                digest.update(piece)
                stream.write(packer.compress(piece))
                piece.clear()
    digest.update(piece)
    stream.write(packer.compress(piece + _ending(count, digest.hexdigest())) + packer.flush())


def is_backup(stream: BinaryIO) -> bool:
    """Whether a file starts like a backup."""
    with suppress(OSError, EOFError, zlib.error), gzip.open(stream) as lines:
        return lines.read(len(_START)) == _START
    return False


def format_of(stream: BinaryIO) -> int:
    """The format of a backup that has already been checked."""
    stream.seek(0)
    with gzip.open(stream) as lines:
        return msgspec.json.decode(lines.readline(), type=_Format).format


class BackupReader:
    """Yields a backup's rows. Trust none of them until it has ended without an error."""

    backup: Backup
    """Set once all rows have been read."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._digest = hashlib.sha256()
        self._number = 1

    def __iter__(self) -> Iterator[tuple[DumpTable, Row]]:
        self._stream.seek(0)
        if not is_backup(self._stream):
            raise UnreadableError(
                f"{self._name} is not a backup, or its start is damaged. "
                "Give a file as `catagraph backup` wrote it."
            )
        self._stream.seek(0)
        try:
            with gzip.GzipFile(fileobj=self._stream, mode="rb") as lines:
                yield from self._rows(lines)
        except EOFError:
            raise self._damaged("it is cut short") from None
        except (gzip.BadGzipFile, zlib.error):
            raise self._damaged("it cannot be unpacked") from None
        except (ValueError, msgspec.DecodeError):
            raise self._damaged(f"line {self._number:,} is not what belongs there") from None
        except OSError as error:
            raise UnreadableError(f"Cannot read {self._name}: {error.strerror}.") from error

    def _rows(self, lines: gzip.GzipFile) -> Iterator[tuple[DumpTable, Row]]:
        def after(line: bytes) -> bytes:
            self._digest.update(line)
            self._number += 1
            if not (following := lines.readline()):
                raise EOFError
            return following

        header, count = self._header(line := lines.readline()), 0
        line, key = after(line), None
        for table in tables(header.format):
            if line != _heading(table):
                raise ValueError
            while (line := after(line)).startswith(b"["):
                count += 1
                cells = zip(table.columns, orjson.loads(line), strict=True)
                row = [_read(column, value) for column, value in cells]
                if table.name == "facts" and row[0] == KEY_FACT:
                    key = f"{int(row[1]):08x}"
                yield table, row
        if line != _ending(count, checksum := self._digest.hexdigest()):
            raise self._damaged("its checksum does not match")
        if lines.read(1):
            raise self._damaged("it goes on after its checksum")
        self.backup = Backup(header.time, header.sequence, count, checksum, key)

    def _header(self, line: bytes) -> _Header:
        if (found := msgspec.json.decode(line, type=_Format).format) > FORMAT_VERSION:
            raise UnreadableError(
                f"{self._name} has format {found}, which is newer than this version of Catagraph "
                f"reads ({FORMAT_VERSION}). Upgrade Catagraph."
            )
        if found < 1:
            raise ValueError
        return msgspec.json.decode(line, type=_Header)

    def _damaged(self, cause: str) -> UnreadableError:
        return UnreadableError(f"{self._name} is damaged: {cause}. Use or make another.")


def _line(value: object) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_APPEND_NEWLINE)


def _heading(table: DumpTable) -> bytes:
    return _line({"table": table.name, "columns": table.column_names})


def _ending(rows: int, checksum: str) -> bytes:
    return _line({"rows": rows, "sha256": checksum})


def _written(column: DumpColumn, value: Any) -> Any:
    if column.kind is bool and value is not None:
        return bool(value)  # SQLite gives 0 and 1.
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return {"base64": b64encode(value).decode()}


def _read(column: DumpColumn, value: Any) -> Any:
    if type(value) is column.kind or (value is None and not column.is_required):
        return value
    match value:
        case str() if column.kind is bytes:
            return value.encode()
        case {"base64": str(text)} if column.kind is bytes:
            return b64decode(text, validate=True)
    raise ValueError
