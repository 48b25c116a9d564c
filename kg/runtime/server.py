"""What a server runs on: its store, its checks of health, and its work between requests."""

import errno
import logging
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from kg.connectors import passwords
from kg.connectors.streams import endpoints
from kg.errors import UnavailableError, UsageError, Warn, warn
from kg.ledger.leases import Leases
from kg.ledger.subscribers import Outbox, Outboxes, Webhook, Webhooks
from kg.model.actors import Actor
from kg.model.limits import MEBIBYTE
from kg.model.model import Model
from kg.model.sparql import QueryLimits
from kg.operations.base import Session
from kg.operations.retention import Retention
from kg.progress import Progress
from kg.runtime.denials import Denials
from kg.runtime.folder import LEDGER_FILE, ServerAddress, announce, withdraw
from kg.runtime.freshness import Freshness
from kg.runtime.kafka import EventTopic, Publisher
from kg.runtime.notifying import Notifier
from kg.runtime.opening import open_store
from kg.runtime.polling import Poller
from kg.runtime.store import Store
from kg.runtime.webhooks import Dispatcher
from kg.runtime.worker import Worker

_log = logging.getLogger("catagraph.retention")

_EXPIRY_INTERVAL = 1.0
"""Seconds between rounds. A round that finds nothing due costs a few indexed queries."""
_BETWEEN_BATCHES = 0.02
"""Seconds in which other writes can take the lock."""
_PURGE_INTERVAL = 0.5
_PURGE_REST = 4
"""A purge builds the graph and the index, so the next waits this many times as long as it took.
It then serves all the erasures that came meanwhile."""


@dataclass(frozen=True, slots=True)
class Backlog:
    """The ledger's last change, and how far each projection, webhook and topic has followed."""

    is_up: bool
    head: int
    projections: dict[str, int]
    webhooks: Sequence[Webhook] = ()
    topics: Sequence[Outbox] = ()


class ServerRuntime:
    """All that the requests to one server use of its store."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.tokens, self.browser_sessions = store.tokens, store.sessions
        self.denials = Denials(store)
        self.freshness = Freshness.of(store)

    @classmethod
    @contextmanager
    def opened(
        cls,
        folder: Path,
        ledger_url: str | None,
        query_limits: QueryLimits,
        progress: Progress,
        warn: Warn,
    ) -> Iterator[Self]:
        with closing(open_store(folder, progress, warn, url=ledger_url)) as store:
            store.query_limits = query_limits
            with closing(cls(store)) as runtime:
                yield runtime

    def close(self) -> None:
        """Leaves the store open."""
        if self.freshness:
            self.freshness.close()
        self.denials.close()

    @property
    def model(self) -> Model:
        return self.store.model

    def session(self, actor: Actor, warn: Warn = warn) -> Session:
        return Session(self.store, actor, warn)

    @contextmanager
    def announced(self, url: str, token: str, certificate: str | None) -> Iterator[None]:
        """Tells this machine's commands, by a file in the data folder, how to reach the server."""
        folder = self.store.folder
        assert folder is not None
        announce(folder, ServerAddress(url, token, certificate))
        try:
            yield
        finally:
            withdraw(folder)

    @property
    def is_ready(self) -> bool:
        """Whether the graph and the search index have caught up."""
        return self.store.follower.is_ready

    def lack_of_room(self) -> str | None:
        """Why writes to the data folder would fail for want of space, if they would."""
        return _lack_of_room(self.store.folder) if self.store.folder else None

    def key_problems(self) -> Sequence[str]:
        """What is wrong with the encryption key. An outage is left to the follower to report."""
        with suppress(UnavailableError):
            return [*self.store.ledger.encryption.problems()]
        return []

    def backlog(self) -> Backlog:
        """While a shared ledger is away, this gives only what the node knew last."""
        store, ledger = self.store, self.store.ledger
        projections = {"graph": store.graph.sequence, "search": store.search.sequence}
        if not store.follower.outage:
            with suppress(UnavailableError):
                webhooks, topics = Webhooks(ledger).all(), Outboxes(ledger.database).all()
                return Backlog(True, ledger.head, projections, webhooks, topics)
        return Backlog(False, ledger.high_water_mark.sequence, projections)


class Background:
    """The work between requests: following the ledger, events, news, retention and schedules.

    Make it before opening the store, so that a mistake in the settings stops the start.
    """

    def __init__(self, config: Path | None, kafka_url: str | None, kafka_topic: str) -> None:
        self._poller, self._pusher = Poller(config), None
        if config:
            from kg.runtime.pushing import Pusher

            self._pusher = Pusher(self._poller.configuration.pushes)
        self._topic = _topic(kafka_url, kafka_topic) if kafka_url else None

    @contextmanager
    def running(self, runtime: ServerRuntime, origin: str) -> Iterator[None]:
        """`origin` starts the links in messages to people."""
        store = runtime.store
        store.follower.start()
        leases = Leases(store.ledger.database)
        with ExitStack() as stack:
            stack.callback(leases.close)
            stack.callback(Dispatcher(store.ledger, leases).close)
            stack.callback(Notifier(store, leases, origin).close)
            if self._topic:
                stack.callback(Publisher(store.ledger, leases, self._topic).close)
            stack.callback(_Sweeper(store, leases).close)
            stack.callback(store.sandbox.close)  # Ends any query that a write is waiting for.
            self._poller.start(store, leases)
            stack.callback(self._poller.close)
            if self._pusher:
                self._pusher.start(store, leases)
                stack.callback(self._pusher.close)
            yield


class _Sweeper:
    """One node applies the time limits and `expiresAt` for all. Each purges its own folder."""

    def __init__(self, store: Store, leases: Leases) -> None:
        self._store = store
        self._retention = Retention(store, _log.warning)
        self._lease = leases.request("retention")
        self._expiring = Worker("retention", self._expire, pause=_EXPIRY_INTERVAL)
        self._purging = Worker("purging", self._purge, pause=_PURGE_INTERVAL)
        self._expiring.start()
        self._purging.start()

    def close(self) -> None:
        self._purging.stop()
        self._expiring.close()
        self._purging.close()

    def _purge(self) -> None:
        if not self._store.purger.is_due:
            return
        start = time.monotonic()
        try:
            self._store.purger.purge()
            if not self._store.purger.is_due:
                _log.info("erased text has left the files")
        finally:
            self._purging.sleep(_PURGE_REST * (time.monotonic() - start))

    def _expire(self) -> None:
        if not self._lease.is_held():
            return
        for kind, count in self._retention.batches():
            if count:
                level = logging.WARNING if kind == "deliveries" else logging.DEBUG
                _log.log(level, "expired", extra={"kind": kind, "count": count})
                self._expiring.sleep(_BETWEEN_BATCHES)
                if self._expiring.is_stopping or not self._lease.is_held():
                    return
        self._store.sessions.expire()


def _topic(url: str, name: str) -> EventTopic:
    """Checks the Kafka settings. A mistake stops the server's start, and an outage does not."""
    if not passwords.expand(url).lower().startswith("kafka://"):
        raise UsageError("--kafka-url is as kafka://host:9092,other:9092.")
    if passwords.is_written_in(url) and url != os.environ.get("CATAGRAPH_KAFKA_URL"):
        raise UsageError(
            "Others can read a password in --kafka-url. Write ${NAME}, and set that variable."
        )
    if not re.fullmatch(r"(?!\.\.?$)[A-Za-z0-9._-]{1,249}", name):
        raise UsageError("--kafka-topic is 1 to 249 letters, digits, dots, _ and -.")
    endpoint = endpoints.parse(url)
    try:
        from kg.connectors.streams.producing import KafkaTopic
    except ImportError:
        raise UsageError(
            "--kafka-url needs a driver. Run: pip install 'catagraph[kafka]'"
        ) from None
    return KafkaTopic(endpoint, name)


def _lack_of_room(folder: Path) -> str | None:
    try:
        if shutil.disk_usage(folder).free < MEBIBYTE:
            return "less than 1 MiB is free"
        with tempfile.TemporaryFile(dir=folder) as probe:  # A quota shows in no other way.
            probe.write(b"\0")
    except OSError as error:
        return error.strerror if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG) else None
    if sys.platform != "win32":
        import resource

        most = resource.getrlimit(resource.RLIMIT_FSIZE)[0]
        for file in folder.glob(f"{LEDGER_FILE}*") if most != resource.RLIM_INFINITY else ():
            with suppress(OSError):
                if file.stat().st_size >= most:
                    return "the ledger has reached the limit on a file's size"
    return None
