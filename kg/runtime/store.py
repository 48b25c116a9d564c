"""A ledger, and the projections in a data folder that follow it."""

import logging
import sys
import threading
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kg.errors import UnavailableError
from kg.graph.lineage import EntityGoneError
from kg.graph.past import PastGraphs
from kg.graph.projection import BULK_CHARACTERS, Projection
from kg.ledger.database import DivergedError
from kg.ledger.ledger import Ledger
from kg.model.finder import Ref, Subject, find
from kg.model.model import Model
from kg.model.sparql import QueryLimits
from kg.progress import Progress
from kg.runtime.folder import Bookmark, clear_leftovers, hold, ledger_of
from kg.runtime.worker import Worker
from kg.search.projection import SearchProjection

if TYPE_CHECKING:
    import pyoxigraph

    from kg.graph.sandbox import Sandbox

_T = TypeVar("_T")
_log = logging.getLogger("catagraph.store")

_FEW_CHANGES = 20
"""A server acknowledges this many before it projects them. More would keep readers waiting."""
_SERVED_CHARACTERS = BULK_CHARACTERS // 8
"""In a server, another's write may have to wait for this much to be loaded."""
_GATHERING = 0.2
"""Seconds for which the follower lets writes gather."""
_LOOKING = 0.25
"""Seconds after which a server asks a shared ledger for news, whether or not a request has."""
_NEARLY_THERE = 1000
"""Changes that a node may yet have to take in when it becomes ready, since writes go on."""


class Store:
    """One process holds a folder at a time. With no folder, the store lives in memory."""

    def __init__(
        self,
        folder: Path | None,
        progress: Progress,
        *,
        url: str | None = None,
        is_brief: bool = False,
    ) -> None:
        """`url` names a shared ledger. Others wait only for a holder that `is_brief`."""
        self.folder = folder
        self.progress = progress
        self.query_limits = QueryLimits()
        """For the queries in policies."""
        self.trouble: UnavailableError | None = None
        """Why the follower last failed to reach a shared ledger, unless it has since."""
        self._is_followed = self._has_caught_up = False
        self._cleared = 0
        """The last erasure that the projections have been rid of since they were opened."""
        self._purging, self._is_rewriting = threading.Lock(), False
        self._sandbox: Sandbox | None = None
        self._making_sandbox = threading.Lock()
        with ExitStack() as stack:
            if folder:
                stack.callback(hold(folder, progress, is_brief=is_brief).release)
                clear_leftovers(folder)
            self.ledger = Ledger(ledger_of(folder, url) if folder else url)
            stack.callback(self.ledger.close)
            self.tokens, self.sessions = self.ledger.tokens, self.ledger.sessions
            self._bookmark = Bookmark(folder, self.ledger) if folder and url else None
            self._keeper = self._bookmark or self.ledger  # Each node has files of its own.
            stack.callback(self._note_place)
            self._model = self.ledger.model
            self.graph = Projection(folder and folder / "graph", self.ledger, progress)
            stack.callback(self.graph.close)
            self.past = PastGraphs(
                self.graph, self.ledger, folder and folder.absolute() / "scratch"
            )
            stack.callback(self.past.forget)
            self.search = SearchProjection(folder and folder / "search", self.ledger, progress)
            stack.callback(self.search.close)
            stack.callback(self._purge_at_last)
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()

    def _note_place(self) -> None:
        if self._bookmark:
            with suppress(UnavailableError):
                self._bookmark.advance()

    def catch_up(self) -> None:
        """Every later read sees every write that any node has acknowledged by now."""
        known = self.ledger.high_water_mark.sequence
        self.ledger.catch_up()
        if self.ledger.is_shared and self.ledger.high_water_mark.sequence > known:
            self.discard_erased()
        if self.ledger.is_shared and self._model is not (model := self.ledger.model):
            self._forget_checkpoints()
            self._model = model

    @property
    def model(self) -> Model:
        return self.ledger.model

    @property
    def has_new_model(self) -> bool:
        """Whether the ledger has learnt of one since the last `catch_up`."""
        return self._model is not self.ledger.model

    @property
    def sandbox(self) -> "Sandbox":
        from kg.graph.sandbox import Sandbox

        with self._making_sandbox:
            if self._sandbox is None:
                scratch = self.folder and self.folder.absolute() / "scratch"
                self._sandbox = Sandbox(self.graph, self.ledger, scratch)
                self._closing.callback(self._sandbox.close)
        return self._sandbox

    @property
    def is_purging(self) -> bool:
        """Whether this folder's files may still hold text that has been erased."""
        return bool(self.folder) and self.ledger.last_erasure > self._keeper.purged

    def purge(self) -> None:
        """Rids this folder's files of what has been erased, for any number of erasures at once."""
        with self._purging:
            if self.is_purging:
                erasure = self._clear_projections()
                self.ledger.scrub()
                if self.ledger.empty_journal():
                    self._keeper.note_purged(erasure)

    def discard_erased(self) -> None:
        """The quick part of a purge. A server leaves all of it to the background."""
        with suppress(UnavailableError):  # A write stands, and the next one tries again.
            if not self._is_followed and self.is_purging:
                self._clear_projections()
                self.ledger.empty_journal()

    def _clear_projections(self) -> int:
        """Returns the last erasure. A server replaces their files, and others only delete them."""
        if (erasure := self.ledger.last_erasure) > self._cleared:
            self._is_rewriting = self._is_followed
            try:
                for projection in (self.graph, self.search):
                    if self._is_followed:
                        projection.rewrite()
                    else:
                        projection.discard()
            finally:
                self._is_rewriting = False
            if self._is_followed:
                self.past.forget_all()
            self._forget_checkpoints()
            self._cleared = erasure
        return erasure

    def _purge_at_last(self) -> None:
        """A server that stops has no time to build new files, so its next start does."""
        self._is_followed = False
        with suppress(UnavailableError):  # The next to open the folder tries again.
            self.purge()

    @property
    def load_characters(self) -> int:
        """How much N-Triples text a long write commits before the graph starts to load it."""
        if not self.folder:  # In memory, a loader could not share the ledger's one connection.
            return sys.maxsize
        return _SERVED_CHARACTERS if self._is_followed else BULK_CHARACTERS

    def publish(self, through: int, changes: int) -> None:
        """A small write that follows a large one waits for it here, so that no reader has to."""
        try:
            if not self._is_followed:
                if not self.graph.is_discarded:  # So that erasures in a row build it only once.
                    self.graph.follow(through)
            elif max(changes, through - self.ledger.high_water_mark.sequence) > _FEW_CHANGES:
                self.graph.follow(through)
                self.search.follow(through)
        finally:
            self.ledger.high_water_mark.advance(through)
            self.past.forget_erased()

    def walk(self, ref: Ref, walk: Callable[["pyoxigraph.Store", Subject], _T]) -> _T:
        """A walk waits for no write, unless one has pulled the ground from under it."""
        root = find(self.ledger, ref)
        with suppress(EntityGoneError), self.graph.reading() as graph:
            return walk(graph, root)
        with self.ledger.write_lock, self.graph.still() as graph:
            return walk(graph, find(self.ledger, ref))

    def rebuild(self) -> None:
        self.graph.rebuild()
        self._forget_checkpoints()
        self.search.rebuild()
        if self.ledger.last_erasure or self.ledger.retention.limits():
            self.ledger.vacuum()
            if not self.ledger.empty_journal():
                self.ledger.note_purged(0)  # So that `purge` tries again.

    def follow_model(self) -> None:
        """After a change of the model, which may have changed any triple."""
        self._forget_checkpoints()
        try:
            self.graph.follow(self.ledger.head)
            if self._is_followed:
                self.search.follow(self.ledger.head)
        finally:
            self.ledger.high_water_mark.advance(self.ledger.head)

    def _forget_checkpoints(self) -> None:
        self.past.forget()
        if self._sandbox:
            self._sandbox.checkpoints.forget()

    @property
    def is_ready(self) -> bool:
        """Whether both projections are open and have caught up once. An outage changes nothing."""
        is_open = self._is_rewriting or (self.graph.sequence and self.search.sequence)
        return bool(self._has_caught_up and is_open and not isinstance(self.trouble, DivergedError))

    def follow_in_background(self) -> None:
        """For a server: has a thread bring both projections up to date, and keep them so."""
        with suppress(UnavailableError):  # The follower meets it again, and reports it.
            self.graph.open_for_writing()

        def follow() -> None:
            self._follow()
            follower.idle()

        def look() -> None:
            self._look()
            if self._lag > 0 and not self.trouble:
                follower.wake()

        follower = Worker("projections", follow, pause=_GATHERING, finish=self._follow)
        self._closing.enter_context(self.ledger.high_water_mark.watched(follower.wake))
        self._closing.callback(follower.start().close)
        if self.ledger.is_shared:
            self._closing.callback(Worker("ledger", look, pause=_LOOKING).start().close)
        self._is_followed = True

    def _look(self) -> None:
        try:
            self.catch_up()
        except UnavailableError as error:
            if type(error) is not type(self.trouble):
                _log.warning("the ledger is away", extra={"cause": str(error)})
            self.trouble = error
        else:
            if self.trouble:
                _log.info("the ledger is back")
            self.trouble = None

    @property
    def _lag(self) -> int:
        return self.ledger.high_water_mark.sequence - min(self.graph.sequence, self.search.sequence)

    def _follow(self) -> None:
        wanted = self.ledger.high_water_mark.sequence
        self._note_place()
        for projection in (self.graph, self.search):
            try:
                projection.follow(wanted)
            except UnavailableError as error:  # A read will meet it too.
                _log.warning("a projection is behind", extra={"cause": str(error)})
            except Exception:  # It has to go on, whatever that was.
                _log.exception("a projection is behind")
        if min(self.graph.sequence, self.search.sequence) >= wanted:
            self._has_caught_up |= self._lag <= _NEARLY_THERE or not self.ledger.is_shared
