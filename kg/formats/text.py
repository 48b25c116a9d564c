"""Bytes to text: gzip, byte-order marks, UTF-16 and line endings, in one place."""

import codecs
import gzip
import io
import json
import zlib
from collections.abc import Callable, Iterator
from typing import BinaryIO

from kg.errors import UnreadableError
from kg.findings import Origin
from kg.model import limits

_CHUNK_BYTES = limits.MEBIBYTE
_GZIP = b"\x1f\x8b"

Meter = Callable[[int], None]
"""Is told the size of each piece that is read, after decompression, and raises to stop it."""


def unreadable(origin: Origin, message: str) -> UnreadableError:
    return UnreadableError(f"{origin}: {message}")


class Text:
    """A file's text as a window that moves forward. `buffer[position:]` is not yet used."""

    def __init__(self, stream: BinaryIO, name: str, meter: Meter | None = None) -> None:
        self.name = name
        self.buffer = ""
        self.position = 0
        self._line = 1
        self._chunks = _decode(stream, name, meter)

    @property
    def origin(self) -> Origin:
        return Origin(self.name, self._line)

    @property
    def available(self) -> int:
        return len(self.buffer) - self.position

    def advance(self, position: int) -> None:
        self._line += self.buffer.count("\n", self.position, position)
        self.position = position

    def fill(self, wanted: int) -> bool:
        """Reads on until this much is available. Says whether anything was added."""
        pieces = [self.buffer[self.position :]]
        size = before = self.available
        while size < wanted and (chunk := next(self._chunks, None)) is not None:
            pieces.append(chunk)
            size += len(chunk)
        if size > before:
            self.buffer, self.position = "".join(pieces), 0
        return size > before

    def whole(self) -> str:
        self.fill(limits.MAX_DOCUMENT_BYTES + 1)
        if self.available > limits.MAX_DOCUMENT_BYTES:
            raise self.too_large()
        return self.buffer[self.position :]

    def too_large(self) -> UnreadableError:
        limit = limits.MAX_DOCUMENT_BYTES // limits.MEBIBYTE
        message = f"one document is larger than {limit} MiB. Split it, or use JSON Lines."
        return unreadable(self.origin, message)


class _Rewound(io.RawIOBase):
    """A stream with the bytes that were looked at put back in front, for pipes cannot seek."""

    def __init__(self, head: bytes, rest: BinaryIO) -> None:
        self._head, self._rest = head, rest

    def read(self, size: int = -1) -> bytes:
        head, self._head = self._head[:size], self._head[size:]
        return head + self._rest.read(size - len(head))


def _decompressed(stream: BinaryIO) -> Iterator[bytes]:
    head = stream.read(len(_GZIP))
    rewound = _Rewound(head, stream)
    source = gzip.GzipFile(fileobj=rewound, mode="rb") if head == _GZIP else rewound
    while chunk := source.read(_CHUNK_BYTES):
        yield chunk


def _decode(stream: BinaryIO, name: str, meter: Meter | None) -> Iterator[str]:
    decoder, line = None, 1
    try:
        for chunk in _decompressed(stream):
            if meter:
                meter(len(chunk))
            if decoder is None:
                characters = codecs.getincrementaldecoder(json.detect_encoding(chunk))()
                decoder = io.IncrementalNewlineDecoder(characters, translate=True)
            text = decoder.decode(chunk)
            line += text.count("\n")
            yield text
        yield decoder.decode(b"", final=True) if decoder else ""
    except UnicodeDecodeError as error:
        line += error.object[: error.start].count(b"\n")
        message = f"this is not {error.encoding.upper()} text. Save the file as UTF-8."
        raise unreadable(Origin(name, line), message) from error
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise unreadable(
            Origin(name), f"the gzip data is damaged or cut short ({error})."
        ) from error
    except OSError as error:
        raise unreadable(Origin(name), f"{error.strerror}.") from error
