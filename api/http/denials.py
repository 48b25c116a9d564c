"""Takes denied calls to the audit log, so that no answer waits for a turn to write."""

import logging
import threading
from dataclasses import replace

from kg import UnavailableError
from kg.ledger.ledger import Ledger
from kg.model.audit import AuditEntry
from kg.model.clock import now

_GATHERING = 10
"""Seconds in which like calls become one entry, so that a stranger cannot fill the disk."""
_MOST_KINDS = 200
_MOST_OF_STRANGERS = 10

_Kind = tuple[str | None, str, str | None, str]


class Denials:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._pending: dict[_Kind, tuple[int, int]] = {}
        """The time of the first of each kind, and how many there are."""
        self._lock, self._storing = threading.Lock(), threading.Lock()
        self._news, self._closing = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._run, name="denials", daemon=True)
        self._thread.start()

    def note(self, caller: str | None, protocol: str, subject: str | None, detail: str) -> None:
        kind: _Kind = (caller, protocol, subject, detail)
        most = _MOST_KINDS if caller else _MOST_OF_STRANGERS
        with self._lock:
            if kind not in self._pending and len(self._pending) >= most:
                kind = (caller, protocol, None, "various calls")
            time, count = self._pending.get(kind, (now(), 0))
            self._pending[kind] = (time, count + 1)
        self._news.set()

    def flush(self) -> None:
        """What cannot be stored now is kept for the next time."""
        with self._storing:
            with self._lock:
                taken = dict(self._pending)
            if not taken:
                return
            with self._ledger.transaction():
                for (caller, protocol, subject, detail), (time, count) in taken.items():
                    entry = AuditEntry(0, time, caller, protocol, "attempt.denied", subject)
                    told = detail + f", {count:,} times" * (count > 1)
                    self._ledger.audit.note_attempt(replace(entry, detail=told))
            with self._lock:
                for kind, (_, stored) in taken.items():
                    if later := self._pending.pop(kind)[1] - stored:
                        self._pending[kind] = (now(), later)

    def _run(self) -> None:
        while True:
            self._news.wait()
            self._news.clear()
            is_last = self._closing.is_set()
            try:
                self.flush()
            except UnavailableError as error:
                logging.getLogger("catagraph.audit").warning(str(error))
                self._news.set()
            if is_last:
                return
            self._closing.wait(_GATHERING)

    def close(self) -> None:
        self._closing.set()
        self._news.set()
        self._thread.join()
