"""All that a server does between requests: following the ledger, events, retention and crawls."""

import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from kg.connectors import passwords
from kg.connectors.streams import endpoints
from kg.errors import UsageError
from kg.ledger.leases import Leases
from kg.operations.retention import Retention
from kg.runtime.kafka import EventTopic, Publisher
from kg.runtime.store import Store
from kg.runtime.webhooks import Dispatcher
from kg.runtime.worker import Worker

_log = logging.getLogger("catagraph.retention")

_EXPIRY_INTERVAL = 1.0
"""Seconds. A round that finds nothing due costs a few indexed queries."""
_BETWEEN_BATCHES = 0.02
"""Seconds in which other writes can take the lock."""
_PURGE_INTERVAL = 0.5
_PURGE_REST = 4
"""A purge builds the graph and the index, so the next waits this many times as long as it took.
It then serves all the erasures that came meanwhile."""


class Background:
    """Make it before opening the store, so that a mistake in the settings stops the start."""

    def __init__(self, config: Path | None, kafka_url: str | None, kafka_topic: str) -> None:
        self._poller = None
        if config:
            from kg.runtime.polling import Poller  # SQLAlchemy is slow to import.

            self._poller = Poller(config)
        self._topic = _topic(kafka_url, kafka_topic) if kafka_url else None

    @contextmanager
    def running(self, store: Store) -> Iterator[None]:
        store.follower.start()
        leases = Leases(store.ledger.database)
        with ExitStack() as stack:
            stack.callback(leases.close)
            stack.callback(Dispatcher(store.ledger, leases).close)
            if self._topic:
                stack.callback(Publisher(store.ledger, leases, self._topic).close)
            stack.callback(_Sweeper(store, leases).close)
            stack.callback(store.sandbox.close)  # Ends any query that a write is waiting for.
            if self._poller:
                self._poller.start(store, leases)
                stack.callback(self._poller.close)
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
    """A mistake stops the server at its start. A broker that is away does not."""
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
