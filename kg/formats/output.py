"""A file that appears whole or not at all."""

import gzip
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from kg.errors import UsageError

Output = str | os.PathLike[str] | BinaryIO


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
