"""Applies the time limits and `expiresAt` while a server runs, and purges after erasures."""

import logging
import threading
import time

from kg import CatagraphError
from kg.store import Store
from kg.writing.retention import Retention

_log = logging.getLogger("catagraph.retention")

_EVERY = 1.0
"""Seconds. A round that finds nothing due costs a few indexed queries."""
_BETWEEN_BATCHES = 0.02
"""Seconds in which other writes take their turns."""
_AFTER_FAILURE = 60.0
_REST = 20
"""A purge indexes the whole catalog, so the next waits this many times as long as it took."""


class Sweeper:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._retention = Retention(store, _log.warning)
        self._next_purge = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="retention", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        pause = _EVERY
        while not self._stopping.wait(pause):
            pause = _AFTER_FAILURE
            try:
                self._round()
                pause = _EVERY
            except CatagraphError as error:
                _log.warning("retention is held up", extra={"cause": str(error)})
            except Exception:  # It has to go on, whatever that was.
                _log.exception("retention is held up")

    def _round(self) -> None:
        for kind, count in self._retention.batches():
            if count:
                level = logging.WARNING if kind == "deliveries" else logging.DEBUG
                _log.log(level, "expired", extra={"kind": kind, "count": count})
                if self._stopping.wait(_BETWEEN_BATCHES):
                    return
        self._store.ledger.sessions.expire()
        if (start := time.monotonic()) >= self._next_purge:
            self._store.purge()
            self._next_purge = start + _REST * (time.monotonic() - start)
