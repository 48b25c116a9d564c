"""Request bodies: received within a limit, then unpacked and parsed off the event loop."""

import gzip
import tempfile
import zlib
from collections.abc import Mapping
from typing import Any, BinaryIO, cast

import orjson
from starlette.types import Receive

from kg import UnavailableError, UsageError
from kg.formats import json_text
from kg.model.limits import MEBIBYTE

from .errors import HttpError

_MOST_INFLATION = 250
"""Metadata shrinks to a fiftieth at best, and a gzip bomb to a thousandth."""


def _temporary_file() -> BinaryIO:
    return cast(BinaryIO, tempfile.SpooledTemporaryFile(MEBIBYTE))


class Body:
    """The body of a request. A large one is kept in a temporary file."""

    def __init__(self, headers: Mapping[str, str], kibibytes: int) -> None:
        self.media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
        self._encoding = headers.get("content-encoding", "identity").lower()
        self._kibibytes = kibibytes
        self._received = self._read = 0
        self._file = _temporary_file()
        if self._encoding not in ("identity", "gzip"):
            raise HttpError(415, "A body is sent as it is, or with Content-Encoding: gzip.")
        self._check(int(headers.get("content-length", 0)))

    def close(self) -> None:
        self._file.close()

    def _check(self, size: int) -> None:
        if size > (most := self._kibibytes) * 1024:
            told = f"{most:,} KiB. Send less" if most % 1024 else f"{most // 1024:,} MiB. Split it"
            raise HttpError(413, f"The body is larger than {told}.")

    async def receive(self, receive: Receive) -> None:
        while True:
            message = await receive()
            if message["type"] != "http.request":
                raise UsageError("The body was cut short.")
            self._received += len(message.get("body", b""))
            self._check(self._received)
            _write(self._file, message.get("body", b""))
            if not message.get("more_body"):
                return

    def meter(self, size: int) -> None:
        """Counts unpacked bytes against the limit, including those of an archive in the body."""
        self._read += size
        self._check(self._read)
        if self._read > max(self._received * _MOST_INFLATION, 8 * MEBIBYTE):
            message = f"The body unpacks to over {_MOST_INFLATION} times its size. Send it plain."
            raise HttpError(413, message)

    def file(self) -> BinaryIO:
        """The body, unpacked if it was sent with gzip."""
        self._file.seek(0)
        if self._encoding == "gzip":
            with self._file as packed, gzip.GzipFile(fileobj=packed, mode="rb") as source:
                self._file, self._encoding = _temporary_file(), "identity"
                try:
                    while chunk := source.read(MEBIBYTE):
                        self.meter(len(chunk))
                        _write(self._file, chunk)
                except (EOFError, zlib.error, gzip.BadGzipFile) as error:
                    raise UsageError(f"The body is not whole gzip data: {error}.") from None
            self._read = 0
            self._file.seek(0)
        return self._file

    def text(self) -> str:
        try:
            return self.file().read().decode()
        except UnicodeDecodeError as error:
            raise UsageError(f"The body is not UTF-8 at byte {error.start}.") from None

    def json(self) -> Any:
        if not (text := self.text()).strip():
            raise UsageError("The body is empty. Send JSON.")
        return parse_json(text, "The body")


def parse_json(text: str, subject: str) -> Any:
    value = json_text.parse(text)
    if value.fault:
        line = f", line {value.origin.line}" if value.origin.line else ""
        raise UsageError(f"{subject}{line}: {value.fault}")
    try:
        orjson.dumps(value.data)
    except TypeError as error:
        cure = "Use valid Unicode, and integers of at most 64 bits."
        raise UsageError(f"{subject} cannot be stored ({error}). {cure}") from None
    return value.data


def _write(file: BinaryIO, chunk: bytes) -> None:
    try:
        file.write(chunk)
    except OSError as error:
        raise UnavailableError(f"The server cannot hold the body: {error.strerror}.") from error
