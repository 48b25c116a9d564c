"""In a server, keeps the graph and the search index up to date in the background."""

import logging
from collections.abc import Callable
from contextlib import ExitStack, suppress

from kg.errors import UnavailableError
from kg.graph.projection import Projection
from kg.ledger.database import DivergedError
from kg.ledger.ledger import Ledger
from kg.runtime.folder import Bookmark
from kg.runtime.worker import Worker
from kg.search.projection import SearchProjection

_log = logging.getLogger("catagraph.store")

_BATCH_DELAY = 0.2
"""Seconds between runs of the projections, so that writes are projected in batches."""
_POLL_INTERVAL = 0.25
"""Seconds between polls of a shared ledger, in addition to those that requests cause."""
_READY_LAG = 1000
"""A node is ready once it is within this many changes of the head, since writes go on."""


class Follower:
    """Updates the projections in the background. Until it starts, each catches up when read."""

    def __init__(
        self,
        ledger: Ledger,
        graph: Projection,
        search: SearchProjection,
        bookmark: Bookmark | None,
        catch_up: Callable[[], None],
    ) -> None:
        """`catch_up` learns of what other nodes have written."""
        self._ledger, self._graph, self._search, self._bookmark = ledger, graph, search, bookmark
        self._catch_up = catch_up
        self._workers = ExitStack()
        self._has_caught_up = self._is_rewriting = False
        self.is_running = False
        self.outage: UnavailableError | None = None
        """The error from the last poll of a shared ledger, if that poll failed."""

    def start(self) -> None:
        with suppress(UnavailableError):  # The first step meets it again, and reports it.
            self._graph.open_for_writing()

        def project() -> None:
            self._project()
            projecting.idle()

        def poll() -> None:
            self._poll()
            if self._lag > 0 and not self.outage:
                projecting.wake()

        projecting = Worker("projections", project, pause=_BATCH_DELAY, finish=self._project)
        self._workers.enter_context(self._ledger.high_water_mark.watched(projecting.wake))
        self._workers.callback(projecting.start().close)
        if self._ledger.is_shared:
            self._workers.callback(Worker("ledger", poll, pause=_POLL_INTERVAL).start().close)
        self.is_running = True

    def close(self) -> None:
        self._workers.close()
        self.is_running = False
        self._move_bookmark()

    @property
    def is_ready(self) -> bool:
        """Whether both projections are open and have caught up once. An outage changes nothing."""
        is_open = self._is_rewriting or (self._graph.sequence and self._search.sequence)
        return bool(self._has_caught_up and is_open and not isinstance(self.outage, DivergedError))

    def replace_files(self) -> None:
        """A server builds new files while reads go on. Any other process only deletes the old."""
        self._is_rewriting = self.is_running
        try:
            for projection in (self._graph, self._search):
                if self.is_running:
                    projection.rewrite()
                else:
                    projection.discard()
        finally:
            self._is_rewriting = False

    def _poll(self) -> None:
        try:
            self._catch_up()
        except UnavailableError as error:
            if type(error) is not type(self.outage):
                _log.warning("the ledger is away", extra={"cause": str(error)})
            self.outage = error
        else:
            if self.outage:
                _log.info("the ledger is back")
            self.outage = None

    @property
    def _reached(self) -> int:
        return min(self._graph.sequence, self._search.sequence)

    @property
    def _lag(self) -> int:
        return self._ledger.high_water_mark.sequence - self._reached

    def _project(self) -> None:
        wanted = self._ledger.high_water_mark.sequence
        self._move_bookmark()
        for projection in (self._graph, self._search):
            try:
                projection.follow(wanted)
            except UnavailableError as error:  # A read will meet it too.
                _log.warning("a projection is behind", extra={"cause": str(error)})
            except Exception:  # The other projection may still work.
                _log.exception("a projection is behind")
        if self._reached >= wanted:
            self._has_caught_up |= self._lag <= _READY_LAG or not self._ledger.is_shared

    def _move_bookmark(self) -> None:
        if self._bookmark:
            with suppress(UnavailableError):
                self._bookmark.advance()
