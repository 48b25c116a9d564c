"""Opens inputs, on the disk or among a request's files, and writes outputs atomically."""

import gzip
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

from kg.errors import UsageError
from kg.findings import Origin
from kg.formats.text import Meter, Text, unreadable

Output = str | os.PathLike[str] | BinaryIO


def printable(path: Path) -> str:
    return str(path).encode(errors="replace").decode()


@dataclass(frozen=True, slots=True)
class FileSystem:
    """The disk, or the files that a request sent. A sender's path is never opened on the disk."""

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


class ScriptLocation(NamedTuple):
    """Where a script lies for the user who gives it, which tells it from other scripts."""

    path: str
    """In full."""
    name: str
    """From its Git repository, or else from the current folder, or else from the given folder."""
    depth: int = 0
    """How far below a given folder it was found. 0 if it was given itself."""

    @classmethod
    def of(cls, path: Path, depth: int) -> "ScriptLocation":
        whole = Path(os.path.abspath(path))  # noqa: PTH100 - A link keeps its own name.
        roots = (each for each in whole.parents if os.path.exists(each / ".git"))  # noqa: PTH110
        nearest = whole.parents[min(max(depth, 1), len(whole.parents) - 1)]
        root = next(roots, Path.cwd() if whole.is_relative_to(Path.cwd()) else nearest)
        return cls(printable(whole), printable(whole.relative_to(root)), depth)


@dataclass(frozen=True, slots=True)
class FileLocation:
    """A file, and where it is to be looked for."""

    path: Path
    file_system: FileSystem = DISK
    place: ScriptLocation | None = None
    """Only scripts have one."""

    @property
    def key(self) -> Path:
        """A path that is equal for all the ways to name one file."""
        return self.path.resolve() if self.file_system is DISK else self.path


@contextmanager
def writing_to(output: Output) -> Iterator[BinaryIO]:
    if not isinstance(output, str | os.PathLike):
        yield output
        return
    path = Path(output)
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.resolve().with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with (gzip.open if path.suffix == ".gz" else open)(draft, "wb") as stream:
            yield cast(BinaryIO, stream)
        if not is_device:
            draft.replace(path.resolve())
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        if not is_device and draft.exists():
            draft.unlink()
