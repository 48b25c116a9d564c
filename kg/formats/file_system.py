"""The files beside an input: dbt's catalog, and JSON-LD contexts."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from kg.findings import Origin
from kg.formats.text import Meter, Text, unreadable


def printable(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class FileSystem:
    """The disk, or what was sent along with a file. A sender's paths never reach the disk."""

    open: Callable[[Path], BinaryIO] = lambda path: path.open("rb")
    has: Callable[[Path], bool] = os.path.isfile
    meter: Meter | None = None
    sent: tuple[Path, ...] = ()

    @contextmanager
    def text(self, path: Path) -> Iterator[Text]:
        try:
            stream = self.open(path)
        except OSError as error:
            raise unreadable(Origin(printable(path)), f"{error.strerror}.") from error
        with stream:
            yield Text(stream, printable(path), self.meter)

    def beside(self, path: Path, name: str) -> Path | None:
        siblings = (path.parent / name, path.parent / f"{name}.gz")
        return next(filter(self.has, siblings), None)


DISK = FileSystem()


@dataclass(frozen=True, slots=True)
class Located:
    """A file, and where it is to be looked for."""

    path: Path
    file_system: FileSystem = DISK

    @property
    def key(self) -> Path:
        """The same for every way to name one file."""
        return self.path.resolve() if self.file_system is DISK else self.path
