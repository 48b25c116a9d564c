"""What readers have worked out, kept in the data folder so that the next ingestion need not."""

import hashlib
import shutil
import threading
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger


class Cache:
    """Bytes by name. Any may be missing, so a file that cannot be read or written is no error."""

    def __init__(self, folder: Path | None, ledger: Ledger) -> None:
        self._folder, self._ledger = folder, ledger
        self._in_memory: dict[str, bytes] = {}
        self._writing = threading.Lock()

    def get(self, name: str) -> bytes | None:
        if self._folder is None:
            return self._in_memory.get(name)
        with suppress(OSError, zlib.error):  # zlib's checksum tells a damaged file.
            return zlib.decompress((self._folder / _file_name(name)).read_bytes())
        return None

    def update(self, contents: Mapping[str, bytes], last_erasure: int) -> None:
        """`last_erasure` is from before they were made. After a later one they are not kept."""
        if not contents:
            return
        with self._writing, suppress(OSError, UnavailableError):
            if self._ledger.last_erasure != last_erasure:
                return
            if self._folder is None:
                self._in_memory |= contents
                return
            self._folder.mkdir(exist_ok=True)
            for name, content in contents.items():
                (self._folder / _file_name(name)).write_bytes(zlib.compress(content, 1))

    def clear(self) -> None:
        with self._writing:
            self._in_memory.clear()
            if self._folder:
                shutil.rmtree(self._folder, ignore_errors=True)


def _file_name(name: str) -> str:
    return hashlib.sha256(ascii(name).encode()).hexdigest()
