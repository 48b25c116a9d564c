"""From a backup to a new ledger, which appears whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kg.backup.answers import Backup
from kg.backup.archive import Reader
from kg.backup.making import check, put_in_place
from kg.errors import UnavailableError, UnreadableError, UsageError
from kg.ledger.ledger import Ledger
from kg.model.actors import keeper
from kg.model.moments import iso
from kg.progress import Progress, tracked
from kg.store import LEDGER_FILE, lock_folder

_LEFTOVERS = ("lock", "lock.holder", "scratch")
"""What a restore that was killed leaves."""


def restore(file: Path, folder: Path, url: str | None, progress: Progress) -> Backup:
    with _opened(file) as stream:
        try:
            _require_empty(folder)
            backup = check(stream, str(file), progress)
            with _new_file(folder, progress) as ledger, ledger.transaction():
                reader = Reader(stream, str(file))
                ledger.contents.fill(tracked(reader, progress, "Restoring", backup.rows))
                backup = reader.backup
                detail = f"made {iso(backup.time)}, SHA-256 {backup.checksum}"
                ledger.audit.note(keeper(), "backup.restored", None, detail)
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
    """A journal that has lost its ledger would be played into the new one."""
    found = {each.name for each in folder.iterdir()} if folder.exists() else set()
    if others := found - {*_LEFTOVERS, "lost+found"}:
        held = "a catalog" if LEDGER_FILE in others else min(others)
        raise UsageError(
            f"{folder} holds {held}, and a restore replaces nothing. "
            "Give a new folder with --data, or move this one away."
        )


@contextmanager
def _new_file(folder: Path, progress: Progress) -> Iterator[Ledger]:
    """The folder is held, so nobody starts an empty catalog in it meanwhile."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    scratch, lock = folder / "scratch", lock_folder(folder, progress, is_brief=False)
    try:
        _require_empty(folder)
        try:
            shutil.rmtree(scratch, ignore_errors=True)
            scratch.mkdir(mode=0o700)
            with closing(Ledger(scratch / LEDGER_FILE)) as ledger:
                yield ledger
                ledger.empty_journal()  # Closing does so too, and would not tell of a full disk.
            (scratch / LEDGER_FILE).chmod(0o600)
            put_in_place(scratch / LEDGER_FILE, folder / LEDGER_FILE)
        finally:
            shutil.rmtree(scratch, ignore_errors=True)
            if not (folder / LEDGER_FILE).exists():
                _take_back(folder, made)
    finally:
        lock.release()


def _take_back(folder: Path, made: list[Path]) -> None:
    with suppress(OSError):
        for name in _LEFTOVERS:
            (folder / name).unlink(missing_ok=True)
        for each in made:
            each.rmdir()
