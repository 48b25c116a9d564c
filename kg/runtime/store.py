"""A ledger, and the projections in a data folder that follow it."""

import sys
import threading
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from kg.graph.equivalent_query import Filters
from kg.graph.lineage import walk_impact
from kg.graph.past import PastGraphs
from kg.graph.projection import BULK_CHARACTERS, Projection
from kg.graph.results import Lineage
from kg.graph.walk import EntityGoneError
from kg.ledger.credentials import Sessions, Tokens
from kg.ledger.ledger import Ledger
from kg.ledger.retention import TimeLimits
from kg.model.crawls import CrawlSettings
from kg.model.finder import Ref, Subject, find
from kg.model.model import Model
from kg.model.sparql import QueryLimits
from kg.progress import Progress
from kg.runtime.cache import Cache
from kg.runtime.folder import Bookmark, clear_leftovers, hold, ledger_of
from kg.runtime.follower import Follower
from kg.runtime.purging import Purger
from kg.search.projection import SearchProjection

if TYPE_CHECKING:
    import pyoxigraph

    from kg.graph.sandbox import Sandbox

_T = TypeVar("_T")

_FEW_CHANGES = 20
"""The most changes that a server acknowledges before projecting them. More would delay reads."""
_SERVED_CHARACTERS = BULK_CHARACTERS // 8
"""A server loads less at a time, because another client's write may have to wait for it."""


class Store:
    """One process holds a folder at a time. With no folder, the store lives in memory."""

    def __init__(
        self,
        folder: Path | None,
        progress: Progress,
        *,
        url: str | None = None,
        is_brief: bool = False,
        original: "Store | None" = None,
    ) -> None:
        """`url` names a shared ledger. Others wait only for a holder that `is_brief`.

        `original` is the store that this one is a private copy of.
        """
        self.folder = folder
        self.progress = progress
        self.query_limits: QueryLimits = original.query_limits if original else QueryLimits()
        """The limits for the SPARQL queries in policies."""
        self.configured_crawls: Sequence[CrawlSettings] = ()
        """The crawls in the `catagraph.yaml` of the server that has this store."""
        self.scratch = folder and folder.absolute() / "scratch"
        self.copying = threading.Lock()
        """Held while a private copy is made, so that two do not count on the same free space."""
        self.coverage_file = folder and folder / "coverage.json"
        """Where `kg.coverage` keeps what it has counted."""
        self._sandbox: Sandbox | None = None
        self._making_sandbox = threading.Lock()
        with ExitStack() as stack:
            if folder:
                stack.callback(hold(folder, progress, is_brief=is_brief).release)
                clear_leftovers(folder)
            place = ledger_of(folder, url) if folder else url
            self.ledger: Ledger = Ledger(place, original=original.ledger if original else None)
            stack.callback(self.ledger.close)
            self.cache = Cache(folder and folder / "cache", self.ledger)
            self.tokens = Tokens(self.ledger.database)
            self.sessions = Sessions(self.ledger.database)
            bookmark = Bookmark(folder, self.ledger) if folder and url else None
            self._model = self.ledger.model
            self.graph = Projection(folder and folder / "graph", self.ledger, progress)
            stack.callback(self.graph.close)
            self.past = PastGraphs(self.graph, self.ledger, self.scratch)
            stack.callback(self.past.forget)
            self.search = SearchProjection(folder and folder / "search", self.ledger, progress)
            stack.callback(self.search.close)
            self.follower = Follower(self.ledger, self.graph, self.search, bookmark, self.catch_up)
            has_files = bool(folder and not original)  # A copy is deleted as a whole.
            self.purger = Purger(
                self.ledger, self.follower, bookmark, self._drop_copies, has_files=has_files
            )
            stack.callback(self.purger.close)
            stack.callback(self.follower.close)
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()

    def before_closing(self, callback: Callable[[], object]) -> None:
        self._closing.callback(callback)

    def catch_up(self) -> None:
        """Learns of other nodes' commits, so later reads see every write acknowledged by now."""
        known = self.ledger.high_water_mark.sequence
        self.ledger.database.catch_up()
        if self.ledger.is_shared and self.ledger.high_water_mark.sequence > known:
            self.purger.discard_erased()
        if self.ledger.is_shared and self._model is not (model := self.ledger.model):
            self._forget_checkpoints()
            self._model = model

    @property
    def model(self) -> Model:
        return self.ledger.model

    @property
    def has_new_model(self) -> bool:
        """Whether the ledger's model has changed since the last `catch_up`."""
        return self._model is not self.ledger.model

    @property
    def sandbox(self) -> "Sandbox":
        from kg.graph.sandbox import Sandbox

        with self._making_sandbox:
            if self._sandbox is None:
                self._sandbox = Sandbox(self.graph, self.ledger, self.scratch)
                self._closing.callback(self._sandbox.close)
        return self._sandbox

    @property
    def load_characters(self) -> int:
        """How much N-Triples text a long write commits before the graph starts to load it."""
        if not self.folder:  # In memory, a loader could not share the ledger's one connection.
            return sys.maxsize
        return _SERVED_CHARACTERS if self.follower.is_running else BULK_CHARACTERS

    def publish(self, through: int, changes: int) -> None:
        """Acknowledges a commit. A large backlog is projected first, so that no reader waits."""
        try:
            if not self.follower.is_running:
                if not self.graph.is_discarded:  # So that erasures in a row build it only once.
                    self.graph.follow(through)
            elif max(changes, through - self.ledger.high_water_mark.sequence) > _FEW_CHANGES:
                self.graph.follow(through)
                self.search.follow(through)
        finally:
            self.ledger.high_water_mark.advance(through)
            self.past.forget_erased()

    def walk(self, ref: Ref, walk: Callable[["pyoxigraph.Store", Subject], _T]) -> _T:
        """Reads without the lock. If an entity is deleted meanwhile, reads again under it."""
        root = find(self.ledger, ref)
        with suppress(EntityGoneError), self.graph.reading() as graph:
            return walk(graph, root)
        with self.ledger.write_lock, self.graph.frozen() as graph:
            return walk(graph, find(self.ledger, ref))

    def dependants(self, root: Subject, *, with_edges: bool = False) -> Lineage:
        """All that is downstream of an asset or a column, with no limit and no filter."""
        return self.walk(
            root.entity.iri,
            lambda graph, _: walk_impact(
                graph, self.ledger, root, None, with_edges=with_edges
            ).answer(Filters()),
        )

    def rebuild(self) -> None:
        self.graph.rebuild()
        self._forget_checkpoints()
        self.search.rebuild()
        self.cache.clear()
        if self.coverage_file:
            self.coverage_file.unlink(missing_ok=True)
        if self.ledger.last_erasure or TimeLimits(self.ledger.database).limits():
            self.purger.vacuum()

    def follow_model(self) -> None:
        """Updates the projections after a change of the model. Writes go on meanwhile."""
        self._forget_checkpoints()
        self.ledger.high_water_mark.advance(head := self.ledger.head)
        self.graph.follow(head)
        if self.follower.is_running:
            self.search.follow(head)

    def _forget_checkpoints(self) -> None:
        self.past.forget()
        if self._sandbox:
            self._sandbox.forget()

    def _drop_copies(self) -> None:
        self.cache.clear()
        if self.follower.is_running:
            self.past.forget_all()
        self._forget_checkpoints()
