"""Making a backup, and making a new ledger from one. Either appears whole or not at all."""

import os
import tempfile
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from kg.errors import UnavailableError, UnreadableError, UsageError, Warn, warn
from kg.ledger import dump, keys
from kg.ledger.dump import DumpTable, Row, restored_rows
from kg.ledger.ledger import Ledger
from kg.model.actors import LOCAL, Actor, local_admin
from kg.model.reports import Backup
from kg.model.times import iso, now
from kg.progress import Progress, silent, tracked
from kg.runtime import archive
from kg.runtime.folder import LEDGER_FILE, clear_leftovers, has_catalog, hold
from kg.runtime.purging import encrypt_stored
from kg.runtime.store import Store


def send(store: Store, actor: Actor, open_output: Callable[[], BinaryIO], warn: Warn) -> None:
    """Writes a backup. It is audited first, so that no secret leaves unrecorded."""
    ledger = store.ledger
    try:
        with ledger.transaction():
            ledger.audit.note(actor, "backup.started", None)
    except UnavailableError as error:
        if actor.protocol != LOCAL:
            raise
        # A backup has to work on a full disk, and a local caller could read the ledger anyway.
        warn(f"The backup is not in the audit log. {error}")
    for problem in ledger.encryption.problems():
        warn(problem)

    def rows_of(table: DumpTable) -> Iterator[Row]:
        return tracked(
            dump.rows_of(ledger.database, table), store.progress, f"Backing up {table.name}"
        )

    with ledger.snapshot():
        archive.write(open_output(), now(), ledger.head, rows_of)


def save(path: Path, write: Callable[[Callable[[], BinaryIO]], None]) -> Backup:
    """Saves a backup. The file is read back and synced before it replaces an earlier one."""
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
    """A temporary file that only its owner can read. It replaces `path` on success."""
    descriptor, name = tempfile.mkstemp(".partial", f".{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "w+b") as draft:
            yield cast(BinaryIO, draft)
        _put_in_place(Path(name), path)
    finally:
        Path(name).unlink(missing_ok=True)


def _put_in_place(draft: Path, path: Path) -> None:
    """Renames durably: a power cut leaves the old file or the new one, never a part."""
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


_LEFTOVERS = ("lock", "lock.holder", "scratch")
"""The files that a killed restore leaves behind."""


def restore(file: Path, folder: Path, url: str | None, progress: Progress) -> Backup:
    """Restores a backup. With a `url`, the folder is only checked: a node needs it empty."""
    with _opened(file) as stream:
        try:
            _require_empty(folder)
            key_file = None if url else folder / keys.FILE
            keys.Keyring(key_file, may_make=False)  # A malformed key is refused at once.
            backup = check(stream, str(file), progress)
            rows_format = archive.format_of(stream)
            read = tracked(
                archive.BackupReader(stream, str(file)), progress, "Restoring", backup.rows
            )
            detail = f"made {iso(backup.time)}, SHA-256 {backup.checksum}"
            rows = restored_rows(read, rows_format, local_admin(), detail)
            if url:
                from kg.ledger.postgres import tables

                tables.fill(url, rows_format, rows)
                _encrypt(url, key_file)
            else:
                with _draft_in(folder, progress) as draft:
                    dump.fill(draft, rows_format, rows)
                    _encrypt(draft, key_file)
        except OSError as error:
            raise UnavailableError(f"Cannot restore into {folder}: {error.strerror}.") from error
    return backup


def _opened(file: Path) -> BinaryIO:
    try:
        if file.exists() and not file.is_file():
            raise UnreadableError(f"{file} is not a plain file. Give a backup's file.")
        return file.open("rb")
    except OSError as error:
        raise UnreadableError(f"Cannot read {file}: {error.strerror}.") from error


def _require_empty(folder: Path) -> None:
    """Refuses even a stray journal, which SQLite would replay into the new ledger."""
    found = {each.name for each in folder.iterdir()} if folder.exists() else set()
    if others := found - {*_LEFTOVERS, keys.FILE, "lost+found"}:
        held = "a catalog" if has_catalog(folder) else min(others)
        raise UsageError(
            f"{folder} holds {held}, and a restore replaces nothing. "
            "Give a new folder with --data, or move this one away."
        )


def _encrypt(place: Path | str, key_file: Path | None) -> None:
    """Encrypts the secrets. An older backup has plain text, and a newer may have another key."""
    with closing(Ledger(place, key_file)) as ledger:
        encrypt_stored(ledger)
        ledger.database.empty_journal()
        for problem in ledger.encryption.problems():
            warn(problem)


@contextmanager
def _draft_in(folder: Path, progress: Progress) -> Iterator[Path]:
    """A draft ledger in a locked folder, so nobody starts an empty catalog there meanwhile."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    draft = folder / "scratch" / LEDGER_FILE
    with ExitStack() as stack:
        stack.callback(hold(folder, progress, is_brief=False).release)
        _require_empty(folder)
        clear_leftovers(folder)
        try:
            draft.parent.mkdir()
            draft.touch(0o600)
            yield draft
            _put_in_place(draft, folder / LEDGER_FILE)
        finally:
            clear_leftovers(folder)
            if not has_catalog(folder):
                _remove_made(folder, made)


def _remove_made(folder: Path, made: list[Path]) -> None:
    with suppress(OSError):
        for name in _LEFTOVERS:
            (folder / name).unlink(missing_ok=True)
        for each in made:
            each.rmdir()
