"""Crawls the sources of `catagraph.yaml` on their schedules, one at a time.

Each source has a lease of its own, because nodes may have different files.
"""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from kg.connectors import configuration
from kg.connectors.configuration import ScheduledSource
from kg.connectors.crawling import crawl, source_name
from kg.errors import CatagraphError, UnavailableError
from kg.findings import Finding
from kg.ledger.leases import Lease, Leases
from kg.ledger.sources import Polls
from kg.model.actors import SCHEDULE, local_admin
from kg.model.times import now
from kg.operations.base import Operation, R, Read, Session
from kg.operations.editing import Bind
from kg.runtime.store import Store
from kg.runtime.worker import Worker

_log = logging.getLogger("catagraph.polling")

_SHUTDOWN_TIMEOUT = 2
"""Seconds that a shutdown waits for a database to answer."""
_INTERVAL = 0.5
_LONGEST_RETRY = 60
"""The most seconds until a poll is repeated, if the ledger could not record it."""


@dataclass(slots=True)
class _Job:
    source: ScheduledSource
    lease: Lease
    not_before: float = 0.0
    """The earliest next poll, by this node's clock. It is 0 until this node's first poll."""


class Poller:
    def __init__(self, file: Path) -> None:
        self.configuration = configuration.load(file)
        self._using_store = threading.Lock()
        self._worker = Worker("polling", self._poll_what_is_due, pause=_INTERVAL)

    def start(self, store: Store, leases: Leases) -> None:
        self._store, self._session = store, Session(store, local_admin(SCHEDULE), _log.warning)
        for location, service in self.configuration.bindings.items():
            self._session.run(Bind(location, service))
        sources = self.configuration.sources
        self._jobs = [_Job(source, leases.request(source.name)) for source in sources]
        self._worker.start()

    def close(self) -> None:
        """A poll that still waits for its database is left behind, and cannot reach the store."""
        self._worker.stop()
        with self._using_store:
            pass
        self._worker.close(_SHUTDOWN_TIMEOUT)

    def _run(self, operation: Operation[R]) -> R:
        """Runs an operation. A write needs the lease, or it could overwrite a later snapshot."""
        is_read = isinstance(operation, Read)
        with self._access(), nullcontext() if is_read else self._job.lease.fence():
            return self._session.run(operation)

    @contextmanager
    def _access(self) -> Iterator[None]:
        with self._using_store:
            if self._worker.is_stopping:
                raise UnavailableError("The server is shutting down.")
            yield

    def _poll_what_is_due(self) -> None:
        while job := self._most_overdue():
            self._job = job
            job.not_before = time.monotonic() + min(job.source.every, _LONGEST_RETRY)
            self._poll(job.source)

    def _most_overdue(self) -> _Job | None:
        own = [d for d in self._jobs if d.lease.is_held() and time.monotonic() >= d.not_before]
        with self._access():
            ages = Polls(self._store.ledger.database).ages() if own else {}

        def overdue(job: _Job) -> float:
            if not (job.not_before or self._store.ledger.is_shared):
                return math.inf  # A lone server's start may follow a change of the file.
            return ages.get(job.source.name, math.inf) - job.source.every

        return max((job for job in own if overdue(job) >= 0), key=overdue, default=None)

    def _poll(self, source: ScheduledSource) -> None:
        facts: dict[str, object] = {"source": source.name}
        try:
            report = crawl(self._run, source.url, source.options)
        except CatagraphError as error:
            if not self._worker.is_stopping:
                _log.warning("poll failed", extra=facts | {"cause": str(error)})
                self._note(str(error))
        except Exception:
            _log.exception("poll failed", extra=facts)
            self._note("The poll failed unexpectedly. See the server's log.")
        else:
            self._note(None)
            counts = {k: len(v) if isinstance(v, list) else v for k, v in report.as_json().items()}
            level = logging.WARNING if report.refused else logging.INFO
            _log.log(level, "polled", extra=facts | {"report": counts})

    def _note(self, failure: str | None) -> None:
        ledger, source = self._store.ledger, self._job.source
        name = source_name(self._run, source.url, source.options.service) if failure else None
        with self._access(), self._job.lease.fence(), ledger.transaction():
            if name and failure:
                ledger.sources.note_run(name, now(), [Finding(failure)])
            Polls(ledger.database).note(source.name)
