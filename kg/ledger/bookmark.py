"""What a data folder notes of a shared ledger: which one it follows, and how far it has."""

import threading
from contextlib import suppress
from pathlib import Path

import orjson

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger

FILE = "bookmark.json"


class Bookmark:
    """To make one checks that the folder is of this ledger, and of no later state of it."""

    def __init__(self, folder: Path, ledger: Ledger) -> None:
        self._file, self._ledger, self._id = folder / FILE, ledger, ledger.id
        self._lock = threading.Lock()
        self._sequence, self._mark = -1, ""
        self.purged = 0
        """The last erasure that this folder is known to be rid of."""
        with suppress(FileNotFoundError, ValueError):  # The projections have marks of their own.
            noted = orjson.loads(self._file.read_bytes())
            self._require_own(noted["ledger"], noted["mark"])
            self.purged = noted["purged"]
        if not (self.purged or (folder / "search").exists()):
            self.purged = ledger.last_erasure
        self.advance()

    def _require_own(self, ledger_id: str, mark: str) -> None:
        folder, cure = self._file.parent, "delete the folder, which is made anew from the ledger."
        if ledger_id != self._id:
            raise UnavailableError(
                f"The folder {folder} belongs to another ledger than {self._ledger}. "
                f"Check CATAGRAPH_LEDGER and CATAGRAPH_DATA, or {cure}"
            )
        if self._ledger.log.place_of(mark) is None:
            raise UnavailableError(
                f"The folder {folder} has changes, up to {mark.rpartition('/')[2]}, that "
                f"{self._ledger} lacks. The database may be an old copy, or a standby that was "
                f"behind. Use the right one, or else {cure}"
            )

    def advance(self) -> None:
        with self._lock:
            if (sequence := self._ledger.horizon.sequence) > self._sequence:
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
