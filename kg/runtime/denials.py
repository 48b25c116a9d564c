"""Writes denied calls to the audit log in the background, so no response waits for the lock."""

import threading

from kg.model.audit import AuditEntry
from kg.model.times import now
from kg.runtime.store import Store
from kg.runtime.worker import Worker

_FLUSH_INTERVAL = 10
"""Seconds in which similar calls become one entry, so that a stranger cannot fill the disk."""
_MOST_KINDS = 200
_MOST_OF_STRANGERS = 10

_Kind = tuple[str | None, str, str | None, str]


class Denials:
    def __init__(self, store: Store) -> None:
        self._ledger = store.ledger
        self._pending: dict[_Kind, tuple[int, int]] = {}
        """For each kind of call, the time of the first one, and how many there are."""
        self._lock, self._storing = threading.Lock(), threading.Lock()
        self._worker = Worker("denials", self._step, pause=_FLUSH_INTERVAL, finish=self.flush)
        self._worker.start()

    def note(self, caller: str | None, protocol: str, subject: str | None, detail: str) -> None:
        kind: _Kind = (caller, protocol, subject, detail)
        most = _MOST_KINDS if caller else _MOST_OF_STRANGERS
        with self._lock:
            if kind not in self._pending and len(self._pending) >= most:
                kind = (caller, protocol, None, "various calls")
            time, count = self._pending.get(kind, (now(), 0))
            self._pending[kind] = (time, count + 1)
        self._worker.wake()

    def flush(self) -> None:
        """Stores the pending entries. If that fails, they are kept for the next flush."""
        with self._storing:
            with self._lock:
                taken = dict(self._pending)
            if not taken:
                return
            with self._ledger.transaction():
                for (caller, protocol, subject, detail), (time, count) in taken.items():
                    entry = AuditEntry(0, time, caller, protocol, "attempt.denied", subject)
                    counted = detail + f", {count:,} times" * (count > 1)
                    self._ledger.audit.note_attempt(entry.replace(detail=counted))
            with self._lock:
                for kind, (_, stored) in taken.items():
                    if later := self._pending.pop(kind)[1] - stored:
                        self._pending[kind] = (now(), later)

    def _step(self) -> None:
        while not (self._pending or self._worker.is_stopping):
            self._worker.idle()
        self.flush()

    def close(self) -> None:
        self._worker.close()
