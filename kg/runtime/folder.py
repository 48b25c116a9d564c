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
"""Seconds for which others wait for such a holder."""


class BusyError(UnavailableError):
    """Another process holds the folder."""


def has_catalog(folder: Path, url: str | None = None) -> bool:
    if url:
        from kg.ledger.postgres import tables  # psycopg is slow to import.

        if tables.has_ledger(url):
            return True
    return any(os.path.lexists(folder / name) for name in (LEDGER_FILE, _BOOKMARK_FILE))


def ledger_of(folder: Path, url: str | None) -> Path | str:
    """A folder has a ledger of its own or follows a shared one, and never changes sides."""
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
        _require_follower(folder, url)
    return url or folder / LEDGER_FILE


def clear_leftovers(folder: Path) -> None:
    """Whoever holds the lock knows that these are from a process that was killed."""
    for name in ("scratch", "graph.new", "graph.old", "search.new"):
        shutil.rmtree(folder / name, ignore_errors=True)
    with suppress(OSError):
        (folder / SERVER_FILE).unlink()


def hold(folder: Path, progress: Progress, *, is_brief: bool) -> FileLock:
    """The system releases the lock when its process dies, however that happens."""
    lock, holder = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"
    try:
        # Only the owner may read it, because it holds samples and the key to the secrets.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        deadline = time.monotonic() + _LONGEST_CALL
        while who := _try(lock, holder):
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


def _try(lock: FileLock, holder: Path) -> str | None:
    """Takes the lock, or says who has it. One who has only just taken it gets time to sign."""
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
    """The server's own, as PEM. It is then trusted under any name, and no other is."""


def announce(folder: Path, address: ServerAddress) -> None:
    """Only the owner can read the file. It appears whole."""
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


def _require_follower(folder: Path, url: str) -> None:
    """Before the ledger is opened, since that would start one in an empty database."""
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
    """To make one checks that the folder is of no later state of the ledger."""

    def __init__(self, folder: Path, ledger: "Ledger") -> None:
        self._file, self._ledger, self._id = folder / _BOOKMARK_FILE, ledger, ledger.id
        self._lock = threading.Lock()
        self._sequence, self._mark = -1, ""
        self.purged = 0
        """The last erasure that this folder is known to be rid of."""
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
