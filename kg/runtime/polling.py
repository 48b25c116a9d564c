"""Runs the crawls of `catagraph.yaml` and of the admins' pages on their schedules, one at a time.

Each crawl has a lease of its own, because nodes may have different files.
"""

import logging
import math
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from kg.connectors import configuration
from kg.connectors.configuration import Configuration, ScheduledSource
from kg.connectors.crawling import crawl, source_name
from kg.connectors.options import CrawlOptions
from kg.errors import CatagraphError, UsageError
from kg.findings import Finding
from kg.ledger.crawls import Crawls, RunRequest
from kg.ledger.leases import Lease, Leases
from kg.model.crawls import CrawlSettings
from kg.model.names import counted
from kg.model.reports import IngestReport
from kg.model.times import now
from kg.operations.base import Operation, R, Read
from kg.operations.editing import Bind
from kg.runtime.crawl_urls import TypedUrl
from kg.runtime.schedule import LONGEST_RETRY, ScheduledWorker, counts
from kg.runtime.store import Store

_log = logging.getLogger("catagraph.polling")

_ACCEPTING = "the button Accept on the page /admin/sources"
"""No command repeats a crawl that was added in the pages."""


@dataclass(slots=True)
class _Job:
    source: ScheduledSource
    lease: Lease
    allow: tuple[str, ...] | None = None
    """It is set if the crawl was added in the pages. The source's URL is then encrypted."""
    not_before: float = 0.0
    """The earliest next poll, by this node's clock. It is 0 until this node's first poll."""
    request: RunRequest | None = None
    """The request that this node has last taken up."""


class Poller:
    def __init__(self, file: Path | None) -> None:
        self.configuration = configuration.load(file) if file else Configuration([], {}, [])

    def start(self, store: Store, leases: Leases) -> None:
        self._store, self._leases = store, leases
        self._crawls = Crawls(store.ledger.database)
        self._worker = ScheduledWorker("polling", self._poll_what_is_due, store)
        for location, service in self.configuration.bindings.items():
            self._worker.run(Bind(location, service))
        sources = self.configuration.sources
        store.configured_crawls = [CrawlSettings(s.name, s.database, s.every) for s in sources]
        self._in_file = [_Job(source, leases.request(source.name)) for source in sources]
        self._added: dict[str, _Job] = {}
        self._worker.start()

    def close(self) -> None:
        self._worker.close()

    def _run(self, operation: Operation[R]) -> R:
        """Runs an operation. A write needs the lease, or it could overwrite a later snapshot."""
        return self._worker.run(operation, None if isinstance(operation, Read) else self._job.lease)

    def _poll_what_is_due(self) -> None:
        while job := self._next_job():
            self._job = job
            job.not_before = time.monotonic() + min(job.source.every, LONGEST_RETRY)
            self._poll(job)

    def _jobs(self) -> list[_Job]:
        """Follows what admins have added. If the file has the same database, the file wins."""
        earlier, self._added = self._added, {}
        taken = {job.source.database for job in self._in_file}
        for each, url in self._crawls.added():
            if each.database not in taken:
                options = CrawlOptions(each.service, each.include, each.exclude, command=_ACCEPTING)
                source = ScheduledSource(each.name, each.database, url, options, each.every)
                job = earlier.pop(each.name, None) or _Job(source, self._leases.request(each.name))
                self._added[each.name] = replace(job, source=source, allow=each.allow)
        for name in earlier:
            self._leases.abandon(name)
        return [*self._in_file, *self._added.values()]

    def _next_job(self) -> _Job | None:
        """A job that an admin has started, or else the most overdue."""
        with self._worker.using_store():
            # A crawl is saved with its request, so the jobs are read after the requests.
            requests = self._crawls.requests()
            own = [job for job in self._jobs() if job.lease.is_held()]
            polls = self._crawls.polls() if own else {}

        def overdue(job: _Job) -> float:
            if time.monotonic() < job.not_before:
                return -math.inf
            if job.source.name in requests or not (poll := polls.get(job.source.name)):
                return math.inf
            if not (job.not_before or self._store.ledger.is_shared or job.allow is not None):
                return math.inf  # A lone server's start may follow a change of the file.
            return poll.age - job.source.every

        started = [job for job in own if requests.get(job.source.name) not in (None, job.request)]
        due = started or [job for job in own if overdue(job) >= 0]
        if job := max(due, key=overdue, default=None):
            job.request = requests.get(job.source.name)
        return job

    def _poll(self, job: _Job) -> None:
        facts: dict[str, object] = {"source": job.source.name}
        url = None
        try:
            report = self._crawl(job, url := self._url(job))
        except CatagraphError as error:
            if not self._worker.is_stopping:
                _log.warning("poll failed", extra=facts | {"cause": str(error)})
                self._note_failure(url, str(error))
        except Exception:
            _log.exception("poll failed", extra=facts)
            self._note_failure(url, "The poll failed unexpectedly. See the server's log.")
        else:
            self._note(_refusals(report), report.held_loss)
            level = logging.WARNING if report.refused else logging.INFO
            _log.log(level, "polled", extra=facts | {"report": counts(report)})

    def _url(self, job: _Job) -> str:
        if job.allow is None:
            return job.source.url
        with self._worker.using_store():
            encryption = self._store.ledger.encryption
            url = encryption.decrypted(job.source.url)
            if why := encryption.why_locked("The crawl's URL is", [url]):
                raise UsageError(why)
        return TypedUrl.parse(url).checked(job.allow)

    def _crawl(self, job: _Job, url: str) -> IngestReport:
        """It overrules the retirement guard only if the loss is still the one that was accepted."""
        report = crawl(self._run, url, job.source.options)
        if job.request and report.held_loss and report.held_loss == job.request.accepted:
            return crawl(self._run, url, replace(job.source.options, force=True))
        return report

    def _note_failure(self, url: str | None, failure: str) -> None:
        """The crawl's source shows the failure too, if its name can be worked out."""
        name = None
        with suppress(UsageError):
            name = url and source_name(self._run, url, self._job.source.options.service)
        self._note(failure, None, name)

    def _note(self, failure: str | None, held: str | None, source: str | None = None) -> None:
        ledger, job = self._store.ledger, self._job
        with self._worker.using_store(job.lease), ledger.transaction():
            if source and failure:
                ledger.sources.note_run(source, now(), [Finding(failure)])
            self._crawls.note_poll(job.source.name, failure, held)
            if job.request:
                self._crawls.end_request(job.source.name, job.request)


def _refusals(report: IngestReport) -> str | None:
    if report.held_loss or not report.refused:
        return None
    first = report.refused[0]
    said = ": ".join(filter(None, (first.entity, first.message)))
    return f"{counted(len(report.refused), 'error')}, starting with {said}"
