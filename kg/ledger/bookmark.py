"""What a data folder notes of a shared ledger: which one it follows, and how far it has."""

import threading
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger

FILE = "bookmark.json"
_CURE = "delete the folder, which is made anew from the ledger."


def require_follower(folder: Path, url: str) -> None:
    """Before the ledger is opened, since that would start one in an empty database."""
    if noted := _read(folder):
        from kg.ledger.postgres import lookup  # psycopg is slow to import.

        location, ledger_id = lookup.find(url)
        if noted["ledger"] != ledger_id:
            raise UnavailableError(
                f"The folder {folder} belongs to another ledger than {location}. "
                f"Check CATAGRAPH_LEDGER and CATAGRAPH_DATA, or {_CURE}"
            )


def _read(folder: Path) -> dict[str, Any] | None:
    with suppress(OSError, ValueError):  # The projections have marks of their own.
        return dict(orjson.loads((folder / FILE).read_bytes()))
    return None


class Bookmark:
    """To make one checks that the folder is of no later state of the ledger."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self._file, self._ledger, self._id = folder / FILE, ledger, ledger.id
        self._lock = threading.Lock()
        self._sequence, self._mark = -1, ""
        self.purged = 0
        """The last erasure that this folder is known to be rid of."""
        if noted := _read(folder):
            self._require_reached(noted["mark"])
            self.purged = noted["purged"]
        if not (self.purged or any((folder / name).exists() for name in ("graph", "search"))):
            self.purged = ledger.last_erasure
        self.advance()

    def _require_reached(self, mark: str) -> None:
        if self._ledger.log.place_of(mark) is None:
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
