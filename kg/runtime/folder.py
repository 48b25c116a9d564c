"""A data folder: its files, its lock, its server's address, and its place in a shared ledger."""

import json
import os
import shutil
import sys
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson
from filelock import FileLock, Timeout

from kg.errors import UnavailableError
from kg.model.limits import FOLDER_POLL_SECONDS
from kg.progress import Progress

if TYPE_CHECKING:
    from kg.ledger.ledger import Ledger

LEDGER_FILE = "ledger.sqlite"
SERVER_FILE = "server.json"
_BOOKMARK_FILE = "bookmark.json"

_BRIEF_HOLDER = "an assistant's call"
_LONGEST_CALL = 300
"""Seconds for which other processes wait for a brief holder of the folder."""


class BusyError(UnavailableError):
    """Another process holds the folder."""


def has_catalog(folder: Path, url: str | None = None) -> bool:
    if url:
        from kg.ledger.postgres import tables  # psycopg is slow to import.

        if tables.has_ledger(url):
            return True
    return any(os.path.lexists(folder / name) for name in (LEDGER_FILE, _BOOKMARK_FILE))


def ledger_of(folder: Path, url: str | None) -> Path | str:
    """The folder's own ledger, or the shared one at `url`. A folder never switches between them."""
    if url and os.path.lexists(folder / LEDGER_FILE):
        raise UnavailableError(
            f"The folder {folder} has a ledger of its own, and CATAGRAPH_LEDGER names another. "
            "Use an empty folder. To move this catalog there, see: catagraph restore --help"
        )
    if not url and os.path.lexists(folder / _BOOKMARK_FILE):
        raise UnavailableError(
            f"The folder {folder} follows a ledger on PostgreSQL. Set CATAGRAPH_LEDGER to its URL."
        )
    if url:
        _require_same_ledger(folder, url)
    return url or folder / LEDGER_FILE


def clear_leftovers(folder: Path) -> None:
    """Deletes what a killed process left behind. Call it only while holding the folder's lock."""
    for name in ("scratch", "graph.new", "graph.old", "search.new"):
        shutil.rmtree(folder / name, ignore_errors=True)
    with suppress(OSError):
        (folder / SERVER_FILE).unlink()


def hold(folder: Path, progress: Progress, *, is_brief: bool) -> FileLock:
    """Locks the folder. The system releases the lock when the process dies, however it does."""
    lock, holder = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"
    try:
        # Only the owner may read it, because it holds samples and the key to the secrets.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        deadline = time.monotonic() + _LONGEST_CALL
        while who := _try_lock(lock, holder):
            if not who.startswith(_BRIEF_HOLDER) or time.monotonic() > deadline:
                raise BusyError(
                    f"The catalog in {folder} is in use by {who}. Try again when that has finished."
                )
            progress(f"Waiting for {_BRIEF_HOLDER}", 0, None)
    except OSError as error:
        raise UnavailableError(f"Cannot open the catalog in {folder}: {error.strerror}.") from error
    with suppress(OSError):  # A full disk should not stop a read.
        program = Path(sys.argv[0]).name if sys.argv else "python"
        since = datetime.now().astimezone().isoformat(" ", "seconds")
        process = f"process {os.getpid()} ({program}, since {since})"
        holder.write_text(f"{_BRIEF_HOLDER} in {process}" if is_brief else process, "utf-8")
    return lock


def _try_lock(lock: FileLock, holder: Path) -> str | None:
    """Takes the lock, or names its holder. The wait gives a new holder time to write its name."""
    with suppress(Timeout):
        lock.acquire(timeout=FOLDER_POLL_SECONDS, poll_interval=FOLDER_POLL_SECONDS / 4)
        return None
    with suppress(OSError):
        return holder.read_text("utf-8") or "another process"
    return "another process"


@dataclass(frozen=True, slots=True)
class ServerAddress:
    url: str
    token: str | None = None
    certificate: str | None = None
    """The server's certificate, as PEM. A client trusts it under any name, and no other."""


def announce(folder: Path, address: ServerAddress) -> None:
    """Writes the server's address atomically, to a file that only the owner can read."""
    draft = folder / f"{SERVER_FILE}.partial"
    draft.unlink(missing_ok=True)
    with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as file:
        json.dump(asdict(address), file)
    draft.replace(folder / SERVER_FILE)


def withdraw(folder: Path) -> None:
    (folder / SERVER_FILE).unlink(missing_ok=True)


def server_of(folder: Path) -> ServerAddress | None:
    try:
        return ServerAddress(**json.loads((folder / SERVER_FILE).read_text("utf-8")))
    except (OSError, ValueError, TypeError):
        return None


_CURE = "delete the folder, which is made anew from the ledger."


def _require_same_ledger(folder: Path, url: str) -> None:
    """Call it before opening the ledger, which would create one in an empty database."""
    if noted := _read_bookmark(folder):
        from kg.ledger.postgres import tables  # psycopg is slow to import.

        location, ledger_id = tables.find(url)
        if noted["ledger"] != ledger_id:
            raise UnavailableError(
                f"The folder {folder} belongs to another ledger than {location}. "
                f"Check CATAGRAPH_LEDGER and CATAGRAPH_DATA, or {_CURE}"
            )


def _read_bookmark(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):  # The projections have marks of their own.
        return dict(orjson.loads((folder / _BOOKMARK_FILE).read_bytes()))
    return None


class Bookmark:
    """How far a folder has followed a shared ledger. Opening it fails if the ledger is behind."""

    def __init__(self, folder: Path, ledger: "Ledger") -> None:
        self._file, self._ledger, self._id = folder / _BOOKMARK_FILE, ledger, ledger.id
        self._lock = threading.Lock()
        self._sequence, self._mark = -1, ""
        self.purged = 0
        """The last erasure that has been purged from this folder."""
        if noted := _read_bookmark(folder):
            self._require_reached(noted["mark"])
            self.purged = noted["purged"]
        if not (self.purged or any((folder / name).exists() for name in ("graph", "search"))):
            self.purged = ledger.last_erasure
        self.advance()

    def _require_reached(self, mark: str) -> None:
        if self._ledger.log.sequence_of(mark) is None:
            raise UnavailableError(
                f"The folder {self._file.parent} has changes, up to {mark.rpartition('/')[2]}, "
                f"that {self._ledger} lacks. The database may be an old copy, or a standby that "
                f"was behind. Use the right one, or else {_CURE}"
            )

    def advance(self) -> None:
        with self._lock:
            if (sequence := self._ledger.high_water_mark.sequence) > self._sequence:
                self._sequence, self._mark = sequence, self._ledger.log.mark(sequence)
                self._write()

    def note_purged(self, sequence: int) -> None:
        with self._lock:
            self.purged = sequence
            self._write()

    def _write(self) -> None:
        noted = {"ledger": self._id, "mark": self._mark, "purged": self.purged}
        with suppress(OSError):  # A full disk should not stop a read.
            (draft := self._file.with_suffix(".partial")).write_bytes(orjson.dumps(noted))
            draft.replace(self._file)
