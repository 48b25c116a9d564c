"""Removes erased text from the files that still hold it: the projections and the ledger."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from kg.errors import UnavailableError
from kg.ledger.approvals import Proposals
from kg.ledger.encryption import VACUUMED
from kg.ledger.ledger import Ledger
from kg.runtime.folder import Bookmark
from kg.runtime.follower import Follower

_PURGED = "purged"
"""A fact of a ledger that is not shared: the last erasure that was purged from its folder."""


class Purger:
    """Purges one folder. With a shared ledger, each node's bookmark records its progress."""

    def __init__(
        self,
        ledger: Ledger,
        follower: Follower,
        bookmark: Bookmark | None,
        drop_copies: Callable[[], None],
        *,
        has_files: bool,
    ) -> None:
        """`drop_copies` deletes what was made from the projections' old files."""
        self._ledger, self._follower, self._bookmark = ledger, follower, bookmark
        self._drop_copies, self._has_files = drop_copies, has_files
        self._lock = threading.Lock()
        self._cleared = 0
        """The last erasure that was removed from the projections since they were opened."""
        self._scrubbed = 0
        """The last erasure that was removed from the ledger's file too."""
        self._open_copies: list[int] = []
        """For each private copy, what `_scrubbed` was before it was made."""

    @property
    def is_due(self) -> bool:
        """Whether the folder's files may still hold text that has been erased."""
        return self._has_files and self._ledger.last_erasure > self._purged

    def purge(self) -> None:
        """Removes the text of all erasures so far from the projections and the ledger's file."""
        with self._lock:
            if self.is_due:
                erasure = self._clear_projections()
                _scrub(self._ledger)
                self._scrubbed = erasure
                is_copied = min(self._open_copies.copy(), default=erasure) < erasure
                if self._ledger.database.empty_journal() and not is_copied:
                    self._note_purged(erasure)

    @contextmanager
    def awaiting_a_copy(self) -> Iterator[None]:
        """Spans the life of a copy of the folder's files. A purge that it predates stays due."""
        self._open_copies.append(scrubbed := self._scrubbed)
        try:
            yield
        finally:
            self._open_copies.remove(scrubbed)

    def discard_erased(self) -> None:
        """The quick part of a purge. A server leaves all of it to the background."""
        with suppress(UnavailableError):  # A write stands, and the next one tries again.
            if not self._follower.is_running and self.is_due:
                self._clear_projections()
                self._ledger.database.empty_journal()

    def vacuum(self) -> None:
        """Overwrites what erasures and time limits have left in the ledger's file."""
        self._ledger.database.vacuum()
        if not self._ledger.database.empty_journal():
            self._note_purged(0)  # So that `purge` tries again.

    def close(self) -> None:
        """Call it once the follower has stopped, so that it builds no new files."""
        with suppress(UnavailableError):  # The next to open the folder tries again.
            self.purge()

    def _clear_projections(self) -> int:
        """Replaces the projections' files if they hold erased text. Returns the last erasure."""
        if (erasure := self._ledger.last_erasure) > self._cleared:
            self._follower.replace_files()
            self._drop_copies()
            self._cleared = erasure
        return erasure

    @property
    def _purged(self) -> int:
        return self._bookmark.purged if self._bookmark else self._ledger.database.fact(_PURGED)

    def _note_purged(self, erasure: int) -> None:
        if self._bookmark:
            self._bookmark.note_purged(erasure)
        else:
            with self._ledger.transaction():
                self._ledger.database.set_fact(_PURGED, erasure)


def encrypt_stored(ledger: Ledger) -> None:
    """Encrypts the secrets that an older release has stored, and overwrites the plain text.

    It also finishes the erasures of that release, which noted them as purged.
    """
    ledger.encryption.encrypt_stored()
    purged = ledger.last_erasure if ledger.is_shared else ledger.database.fact(_PURGED)
    if ledger.database.fact(VACUUMED) < purged:
        _scrub(ledger)


def _scrub(ledger: Ledger) -> None:
    """Vacuums the ledger, if anything has been erased or encrypted since the last vacuum."""
    database = ledger.database
    if database.fact(VACUUMED) < (erasure := ledger.last_erasure):
        with database.transaction():
            Proposals(ledger).drop_comments()  # Format 1 kept them.
        database.vacuum()
        database.empty_journal()
        with database.transaction():
            database.set_fact(VACUUMED, erasure)
