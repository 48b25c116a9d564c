"""A data folder: its lock, its ledger, and the projections that follow the ledger."""

import logging
import os
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from filelock import FileLock, Timeout

from kg.errors import UnavailableError
from kg.graph.batches import Batches
from kg.graph.lineage import OvertakenError
from kg.graph.past import PastGraphs
from kg.graph.projection import BULK_CHARACTERS, Projection
from kg.graph.sparql import QueryLimits
from kg.ledger.ledger import Ledger
from kg.model.finder import Ref, Subject, find
from kg.progress import Progress
from kg.search.projection import SearchProjection

if TYPE_CHECKING:
    import pyoxigraph

    from kg.graph.sandbox import Sandbox

_T = TypeVar("_T")

LEDGER_FILE = "ledger.sqlite"
SERVER_FILE = "server.json"

_FEW_CHANGES = 20
"""A server acknowledges this many before it projects them. More would keep readers waiting."""
_SERVED_CHARACTERS = BULK_CHARACTERS // 8
"""In a server, another's write may have to wait for this much to be loaded."""
_GATHERING = 0.2
"""Seconds for which the follower lets writes gather."""
_BRIEF_HOLDER = "an assistant's call"
_LONGEST_CALL = 300
"""Seconds for which others wait for such a holder."""
GLANCE = 0.02
"""Seconds within which one who waits sees that the folder is free."""


class BusyError(UnavailableError):
    """Another process holds the folder."""


class Store:
    """One process holds a folder at a time. With no folder, the store lives in memory."""

    def __init__(self, folder: Path | None, progress: Progress, *, is_brief: bool = False) -> None:
        """Others wait for a holder that `is_brief`, where they would give up on any other."""
        self.folder = folder
        self.progress = progress
        self.query_limits = QueryLimits()
        """For the queries in policies."""
        self._is_followed = False
        self._unindexed = 0
        """The last erasure that the search index has been purged of since it was opened."""
        self._sandbox: Sandbox | None = None
        self._making_sandbox = threading.Lock()
        with ExitStack() as stack:
            if folder:
                stack.callback(lock_folder(folder, progress, is_brief=is_brief).release)
                _clear_leftovers(folder)
            self.ledger = Ledger(folder and folder / LEDGER_FILE)
            stack.callback(self.ledger.close)
            self.graph = Projection(folder and folder / "graph", self.ledger, progress)
            stack.callback(self.graph.close)
            self.past = PastGraphs(
                self.graph, self.ledger, folder and folder.absolute() / "scratch"
            )
            stack.callback(self.past.forget)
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
                self._sandbox = Sandbox(self.graph, self.ledger, scratch)
                self._closing.callback(self._sandbox.close)
        return self._sandbox

    @contextmanager
    def writing(self) -> Iterator[list[str]]:
        """A transaction, which every later read sees. Put each verdict's `additions` in."""
        with self.batches() as batches, batches.writing() as additions:
            yield additions
        if not self._is_followed:
            with suppress(UnavailableError):  # The write stands, and the next one tries again.
                self.purge()

    def purge(self) -> None:
        """Rids the search index, the checkpoints and the ledger's journal of what was erased."""
        if not self.folder or (erasure := self.ledger.last_erasure) <= self.ledger.purged:
            return
        if erasure > self._unindexed:
            if self._is_followed:
                self.search.rewrite()
            else:
                self.search.discard()
            self._forget_checkpoints()
            self._unindexed = erasure
        if self.ledger.empty_journal():
            self.ledger.note_purged(erasure)

    @contextmanager
    def batches(self) -> Iterator[Batches]:
        """Transactions, all of which every read sees once the block has ended."""
        size = _SERVED_CHARACTERS if self._is_followed else BULK_CHARACTERS
        # In memory there is one connection to the ledger, which a loader could not share.
        batches = Batches(
            self.ledger, self.graph, self._publish, size if self.folder else sys.maxsize
        )
        try:
            yield batches
        finally:
            batches.finish()

    def _publish(self, through: int) -> None:
        """A small write that follows a large one waits for it here, so that no reader has to."""
        try:
            if not self._is_followed:
                self.graph.follow(through)
            elif through - self.ledger.horizon.sequence > _FEW_CHANGES:
                self.graph.follow(through)
                self.search.follow(through)
        finally:
            self.ledger.horizon.advance(through)
            self.past.forget_erased()

    def walk(self, ref: Ref, walk: Callable[["pyoxigraph.Store", Subject], _T]) -> _T:
        """A walk waits for no write, unless one has pulled the ground from under it."""
        root = find(self.ledger, ref)
        with suppress(OvertakenError), self.graph.reading() as graph:
            return walk(graph, root)
        with self.ledger.turn, self.graph.still() as graph:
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
            self.ledger.horizon.advance(self.ledger.head)

    def _forget_checkpoints(self) -> None:
        self.past.forget()
        if self._sandbox:
            self._sandbox.checkpoints.forget()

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
            except Exception:  # It has to go on, whatever that was. A read will meet it too.
                logging.getLogger("catagraph.store").exception("a projection is behind")


def _clear_leftovers(folder: Path) -> None:
    """Whoever holds the lock knows that these are from a process that was killed."""
    shutil.rmtree(folder / "scratch", ignore_errors=True)
    with suppress(OSError):
        (folder / SERVER_FILE).unlink()


def lock_folder(folder: Path, progress: Progress, *, is_brief: bool) -> FileLock:
    """The system releases the lock when its process dies, however that happens."""
    lock, holder = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"
    try:
        # Only the owner may read it, because the ledger holds connection settings.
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
        lock.acquire(timeout=GLANCE, poll_interval=GLANCE / 4)
        return None
    with suppress(OSError):
        return holder.read_text("utf-8") or "another process"
    return "another process"
