"""A data folder: its lock, its ledger and its graph."""

import os
import sys
from contextlib import ExitStack, suppress
from datetime import datetime
from pathlib import Path

from filelock import FileLock, Timeout

from kg.errors import UnavailableError
from kg.graph.projection import Projection
from kg.ledger.ledger import Ledger
from kg.progress import Progress

LEDGER_FILE = "ledger.sqlite"


class Store:
    """One process holds a folder at a time. With no folder, the store lives in memory."""

    def __init__(self, folder: Path | None, progress: Progress, wait: float) -> None:
        self.folder = folder
        self.progress = progress
        with ExitStack() as stack:
            if folder:
                stack.callback(_lock(folder, wait).release)
            self.ledger = Ledger(folder and folder / LEDGER_FILE)
            stack.callback(self.ledger.close)
            self.graph = Projection(folder and folder / "graph", self.ledger, progress)
            stack.callback(self.graph.close)
            self._closing = stack.pop_all()

    def close(self) -> None:
        self._closing.close()


def _lock(folder: Path, wait: float) -> FileLock:
    """The system releases the lock when its process dies, however that happens."""
    lock, holder = FileLock(folder / "lock", thread_local=False), folder / "lock.holder"
    try:
        # Only the owner may read it, because the ledger holds connection settings.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.acquire(timeout=wait)
    except Timeout:
        who = "another process"
        with suppress(OSError):
            who = holder.read_text("utf-8") or who
        raise UnavailableError(
            f"The catalog in {folder} is in use by {who}. Try again when that has finished."
        ) from None
    except OSError as error:
        raise UnavailableError(f"Cannot open the catalog in {folder}: {error.strerror}.") from error
    with suppress(OSError):  # A full disk should not stop a read.
        program = Path(sys.argv[0]).name if sys.argv else "python"
        since = datetime.now().astimezone().isoformat(" ", "seconds")
        holder.write_text(f"process {os.getpid()} ({program}, since {since})", "utf-8")
    return lock
