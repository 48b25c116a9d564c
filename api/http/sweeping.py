"""Applies the time limits and `expiresAt` while a server runs, and purges after erasures."""

import logging
import threading
import time

from kg import CatagraphError, UnavailableError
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
        self._lease = store.ledger.leases.seek("retention")
        self._next_purge = 0.0
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="retention", daemon=True)
        self._thread.start()

    def close(self) -> None:
        self._stopping.set()
        self._thread.join()

    def _run(self) -> None:
        pause, cause = _EVERY, ""
        while not self._stopping.wait(pause):
            try:
                self._round()
                pause, cause = _EVERY, ""
            except CatagraphError as error:
                if str(error) != cause:
                    _log.warning("retention is held up", extra={"cause": str(error)})
                is_passing = isinstance(error, UnavailableError)
                pause, cause = _EVERY if is_passing else _AFTER_FAILURE, str(error)
            except Exception:  # It has to go on, whatever that was.
                _log.exception("retention is held up")
                pause = _AFTER_FAILURE

    def _round(self) -> None:
        """One node expires for all. Each purges its own folder."""
        if self._lease.is_held():
            self._expire()
        if not self._stopping.is_set() and (start := time.monotonic()) >= self._next_purge:
            self._store.purge()
            self._next_purge = start + _REST * (time.monotonic() - start)

    def _expire(self) -> None:
        for kind, count in self._retention.batches():
            if count:
                level = logging.WARNING if kind == "deliveries" else logging.DEBUG
                _log.log(level, "expired", extra={"kind": kind, "count": count})
                if self._stopping.wait(_BETWEEN_BATCHES) or not self._lease.is_held():
                    return
        self._store.ledger.sessions.expire()
