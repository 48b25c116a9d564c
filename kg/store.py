"""A data folder: its lock, its ledger, and the projections that follow the ledger."""

import logging
import os
import shutil
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock, Timeout
from pyoxigraph import Quad

from kg.errors import CatagraphError, UnavailableError
from kg.graph.projection import Projection
from kg.ledger.ledger import Ledger
from kg.progress import Progress
from kg.search.projection import SearchProjection

if TYPE_CHECKING:
    from kg.graph.sandbox import Sandbox

LEDGER_FILE = "ledger.sqlite"
SERVER_FILE = "server.json"

_FEW_CHANGES = 20
"""A server acknowledges this many before it projects them. More would keep readers waiting."""
_GATHERING = 0.05
"""Seconds for which the follower lets writes gather."""


class BusyError(UnavailableError):
    """Another process holds the folder."""


class Store:
    """One process holds a folder at a time. With no folder, the store lives in memory."""

    def __init__(self, folder: Path | None, progress: Progress) -> None:
        self.folder = folder
        self.progress = progress
        self._is_followed = False
        self._sandbox: Sandbox | None = None
        self._making_sandbox = threading.Lock()
        with ExitStack() as stack:
            if folder:
                stack.callback(_lock(folder).release)
                _clear_leftovers(folder)
            self.ledger = Ledger(folder and folder / LEDGER_FILE)
            stack.callback(self.ledger.close)
            self.graph = Projection(folder and folder / "graph", self.ledger, progress)
            stack.callback(self.graph.close)
            self.search = SearchProjection(folder and folder / "search", self.ledger, progress)
            stack.callback(self.search.close)
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()

    @property
    def sandbox(self) -> "Sandbox":
        from kg.graph.sandbox import Sandbox

        with self._making_sandbox:
            if self._sandbox is None:
                scratch = self.folder and self.folder.absolute() / "scratch"
                self._sandbox = Sandbox(self.graph, self.ledger.horizon, scratch)
                self._closing.callback(self._sandbox.close)
        return self._sandbox

    @contextmanager
    def writing(self) -> Iterator[dict[str, list[Quad]]]:
        """A transaction, which every later read sees. Put in the triples that the gate made."""
        triples: dict[str, list[Quad]] = {}
        with self.ledger.transaction():
            start = self.ledger.head
            yield triples
            end = self.ledger.head
        try:
            if not self._is_followed:
                self.graph.follow(end, triples)
            elif end - start > _FEW_CHANGES:
                self.graph.follow(end, triples)
                self.search.follow(end)
        finally:
            self.ledger.horizon.advance(end)

    def rebuild(self) -> None:
        self.graph.rebuild()
        self.sandbox.checkpoints.forget()
        self.search.rebuild()

    @property
    def is_ready(self) -> bool:
        """Whether both projections are open and have caught up once."""
        return bool(self.graph.sequence and self.search.sequence)

    def follow_in_background(self) -> None:
        """For a server: has a thread bring both projections up to date, and keep them so."""
        with suppress(UnavailableError):  # The follower meets it again, and reports it.
            self.graph.open_for_writing()
        news, closing = threading.Event(), threading.Event()

        def keep_up() -> None:
            while True:
                news.clear()
                is_last = closing.is_set()
                self._follow()
                if is_last:
                    return
                if not closing.is_set():
                    news.wait()
                closing.wait(_GATHERING)

        follower = threading.Thread(target=keep_up, name="follower", daemon=True)
        self._closing.enter_context(self.ledger.horizon.watched(news.set))
        follower.start()
        for last_step in (follower.join, news.set, closing.set):
            self._closing.callback(last_step)
        self._is_followed = True

    def _follow(self) -> None:
        for projection in (self.graph, self.search):
            try:
                projection.follow(self.ledger.horizon.sequence)
            except CatagraphError as error:
                log = logging.getLogger("catagraph.store")
                log.error("a projection is behind", extra={"error": str(error)})


def _clear_leftovers(folder: Path) -> None:
    """Whoever holds the lock knows that these are from a process that was killed."""
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    with suppress(OSError):
        (folder / SERVER_FILE).unlink()


def _lock(folder: Path) -> FileLock:
    """The system releases the lock when its process dies, however that happens."""
    lock, holder = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"
    try:
        # Only the owner may read it, because the ledger holds connection settings.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=0)
    except Timeout:
        who = "another process"
        with suppress(OSError):
            who = holder.read_text("utf-8") or who
        raise BusyError(
            f"The catalog in {folder} is in use by {who}. Try again when that has finished."
        ) from None
    except OSError as error:
        raise UnavailableError(f"Cannot open the catalog in {folder}: {error.strerror}.") from error
    with suppress(OSError):  # A full disk should not stop a read.
        program = Path(sys.argv[0]).name if sys.argv else "python"
        since = datetime.now().astimezone().isoformat(" ", "seconds")
        holder.write_text(f"process {os.getpid()} ({program}, since {since})", "utf-8")
    return lock
