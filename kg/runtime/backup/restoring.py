"""From a backup to a new ledger, which appears whole or not at all."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from kg.errors import UnavailableError, UnreadableError, UsageError, warn
from kg.ledger import keys
from kg.ledger.dump import Rows, insertions, succeeding
from kg.ledger.ledger import Ledger
from kg.ledger.sqlite import SqliteDatabase
from kg.model.actors import local_admin
from kg.model.times import iso
from kg.progress import Progress, tracked
from kg.runtime.backup.answers import Backup
from kg.runtime.backup.archive import BackupReader, format_of
from kg.runtime.backup.making import check, put_in_place
from kg.runtime.folder import LEDGER_FILE, clear_leftovers, has_catalog, hold

_LEFTOVERS = ("lock", "lock.holder", "scratch")
"""What a restore that was killed leaves."""


def restore(file: Path, folder: Path, url: str | None, progress: Progress) -> Backup:
    """With a `url` the folder is only looked at, since a node would refuse one that is in use."""
    with _opened(file) as stream:
        try:
            _require_empty(folder)
            key_file = None if url else folder / keys.FILE
            keys.Keyring(key_file, may_make=False)  # A malformed key is refused at once.
            backup = check(stream, str(file), progress)
            of_rows = format_of(stream)
            read = tracked(BackupReader(stream, str(file)), progress, "Restoring", backup.rows)
            detail = f"made {iso(backup.time)}, SHA-256 {backup.checksum}"
            rows = succeeding(read, of_rows, local_admin(), detail)
            if url:
                from kg.ledger.postgres import tables

                tables.fill(url, of_rows, rows)
                _encrypt(url, key_file)
            else:
                with _draft_in(folder, progress) as draft:
                    _fill(draft, of_rows, rows)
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
    """A journal that has lost its ledger would be played into the new one."""
    found = {each.name for each in folder.iterdir()} if folder.exists() else set()
    if others := found - {*_LEFTOVERS, keys.FILE, "lost+found"}:
        held = "a catalog" if has_catalog(folder) else min(others)
        raise UsageError(
            f"{folder} holds {held}, and a restore replaces nothing. "
            "Give a new folder with --data, or move this one away."
        )


def _fill(file: Path, of_rows: int, rows: Rows) -> None:
    with closing(SqliteDatabase(file, of_rows)) as database:
        with database.transaction():
            database.run("DELETE FROM facts")
            for sql, batch in insertions(rows):
                database.run_many(sql, batch)
        database.migrate()
        database.empty_journal()  # Closing does so too, and would not tell of a full disk.


def _encrypt(place: Path | str, key_file: Path | None) -> None:
    """An older backup has its secrets in plain text. A newer one may have another key."""
    with closing(Ledger(place, key_file)) as ledger:
        ledger.encrypt_stored()
        ledger.empty_journal()
        for trouble in ledger.encryption.troubles():
            warn(trouble)


@contextmanager
def _draft_in(folder: Path, progress: Progress) -> Iterator[Path]:
    """The folder is held, so nobody starts an empty catalog in it meanwhile."""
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
            put_in_place(draft, folder / LEDGER_FILE)
        finally:
            clear_leftovers(folder)
            if not has_catalog(folder):
                _take_back(folder, made)


def _take_back(folder: Path, made: list[Path]) -> None:
    with suppress(OSError):
        for name in _LEFTOVERS:
            (folder / name).unlink(missing_ok=True)
        for each in made:
            each.rmdir()
