"""From a ledger to a backup, and from there to a file that is known to be whole."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, cast

from kg.errors import UnavailableError, UnreadableError, UsageError, Warn
from kg.ledger.dump import DumpTable, Row
from kg.model.actors import LOCAL, Actor
from kg.model.times import now
from kg.progress import Progress, silent, tracked
from kg.runtime.backup import archive
from kg.runtime.backup.answers import Backup
from kg.runtime.store import Store


def send(store: Store, actor: Actor, open_output: Callable[[], BinaryIO], warn: Warn) -> None:
    """The audit log is told first, so that no secret leaves unseen."""
    ledger = store.ledger
    try:
        with ledger.transaction():
            ledger.audit.note(actor, "backup.started", None)
    except UnavailableError as error:
        if actor.protocol != LOCAL:
            raise
        # A full disk is a time for a backup, and this caller could read the ledger anyway.
        warn(f"The backup is not in the audit log. {error}")
    for trouble in ledger.encryption.troubles():
        warn(trouble)

    def rows_of(table: DumpTable) -> Iterator[Row]:
        return tracked(ledger.dump.rows(table), store.progress, f"Backing up {table.name}")

    with ledger.snapshot():
        archive.write(open_output(), now(), ledger.head, rows_of)


def save(path: Path, write: Callable[[Callable[[], BinaryIO]], None]) -> Backup:
    """It is read back and synced before it takes the place of an earlier one."""
    try:
        _require_replaceable(path)
        with _draft_of(path.resolve()) as draft:
            write(lambda: draft)
            return _read_back(draft)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror or error}.") from error


def check(stream: BinaryIO, name: str, progress: Progress = silent) -> Backup:
    reader = archive.BackupReader(stream, name)
    deque(tracked(reader, progress, "Checking the backup"), maxlen=0)
    return reader.backup


def _read_back(draft: BinaryIO) -> Backup:
    try:
        return check(draft, "The new backup")
    except UnreadableError as error:
        raise UnavailableError(f"{error} It has not been kept.") from None


def _require_replaceable(path: Path) -> None:
    if not path.exists():
        return
    if path.is_file():
        with path.open("rb") as earlier:
            if not path.stat().st_size or archive.is_backup(earlier):
                return
    raise UsageError(f"{path} exists, and is not a backup. Give the name of a new file.")


@contextmanager
def _draft_of(path: Path) -> Iterator[BinaryIO]:
    """Only its owner can read it."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as draft:
            yield cast(BinaryIO, draft)
        put_in_place(Path(name), path)
    finally:
        Path(name).unlink(missing_ok=True)


def put_in_place(draft: Path, path: Path) -> None:
    """A power cut leaves the old file or the new one, and after this the new one."""
    _sync(draft, os.O_RDWR)
    draft.replace(path)
    if os.name == "posix":
        _sync(path.parent, os.O_RDONLY)


def _sync(path: Path, mode: int) -> None:
    descriptor = os.open(path, mode)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
