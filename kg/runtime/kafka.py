"""Publishes events to a topic, in order and at least once. The log is the outbox."""

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

import orjson

from kg.ledger.leases import Leases
from kg.ledger.ledger import Ledger
from kg.ledger.subscribers import Outboxes
from kg.model.events import Event, EventFilter
from kg.runtime import feed
from kg.runtime.webhooks import pause_after
from kg.runtime.worker import Worker

_BATCH = 256
_EVERY = 1.0
"""Seconds between saves of the cursor, each of which takes the write lock."""
_LONGEST_PAUSE = 30.0
_SHUTDOWN_TIMEOUT = 2.0
"""Seconds that a shutdown waits for the broker, and again for the write lock to note the cursor."""

_log = logging.getLogger("catagraph.kafka")


@dataclass(frozen=True, slots=True)
class EventMessage:
    key: str
    sequence: int
    body: bytes


@dataclass(frozen=True, slots=True)
class Receipt:
    acknowledged: int
    """How many messages were acknowledged, from the first on and with no gap."""
    error: str | None = None
    is_too_large: bool = False
    """Whether the broker refused the next message, or its batch, for its size."""


class EventTopic(Protocol):
    name: str

    def send(self, messages: Sequence[EventMessage], go_on: Callable[[], bool]) -> Receipt: ...
    def close(self) -> None:
        """Drops the connections, and what is unsent. The next `send` makes new ones."""


class Publisher:
    def __init__(self, ledger: Ledger, leases: Leases, topic: EventTopic) -> None:
        self._ledger, self._topic = ledger, topic
        self._outboxes = Outboxes(ledger.database)
        outbox = self._outboxes.attend(topic.name)  # Before retention can think it abandoned.
        self._lease = leases.request(outbox.name)
        self._cursor, self._failures = self._noted = outbox.delivered, outbox.failures
        self._batch, self._next_note = _BATCH, 0.0
        self._deadline = float("inf")
        self._worker = Worker("kafka", self._step, finish=self._finish)
        self._resources = ExitStack()
        self._resources.callback(topic.close)
        self._resources.enter_context(ledger.high_water_mark.watched(self._worker.wake))
        self._worker.start()

    def close(self) -> None:
        self._deadline = time.monotonic() + _SHUTDOWN_TIMEOUT
        self._worker.close(3 * _SHUTDOWN_TIMEOUT)

    def _may_continue(self) -> bool:
        return self._lease.is_held() and time.monotonic() < self._deadline

    def _finish(self) -> None:
        with self._resources:
            self._note(_SHUTDOWN_TIMEOUT)

    def _step(self) -> None:
        if not self._lease.is_held():
            self._topic.close()
            self._worker.sleep(_EVERY / 4)
            return
        stored = self._outboxes.attend(self._topic.name)
        self._noted = stored.delivered, stored.failures
        self._cursor = max(self._cursor, stored.delivered)
        page = feed.follow(self._ledger, self._cursor, self._batch, EventFilter())
        error = self._publish(page.events) if page.events else None
        if error and not self._may_continue():
            return
        self._failures = self._failures + 1 if error else 0
        if error or time.monotonic() >= self._next_note:
            self._note(0.1)
        if error:
            facts = {"topic": self._topic.name, "failures": self._failures, "error": error}
            _log.warning("publishing failed", extra=facts)
            self._worker.sleep(min(_LONGEST_PAUSE, pause_after(self._failures)))
        elif self._cursor == page.cursor and not page.more:
            self._worker.idle(_EVERY)

    def _publish(self, events: list[Event]) -> str | None:
        """Sends events. If a batch is refused for its size, the next step sends one event alone."""
        receipt = self._topic.send([_message(each) for each in events], self._may_continue)
        if receipt.is_too_large and len(events) == 1:
            receipt = self._topic.send([_message(events[0], is_whole=False)], self._may_continue)
            if receipt.acknowledged:
                facts = {"topic": self._topic.name, "sequence": events[0].sequence}
                _log.warning("an event was too large, and went without its content", extra=facts)
        if receipt.acknowledged:
            self._cursor = events[receipt.acknowledged - 1].sequence
        self._batch = 1 if receipt.is_too_large else min(_BATCH, 2 * self._batch)
        return None if receipt.is_too_large and len(events) > 1 else receipt.error

    def _note(self, seconds: float) -> None:
        """Saves the cursor, unless the lock is busy. At worst, some events are published again."""
        progress = self._cursor, self._failures
        if progress != self._noted and self._ledger.write_lock.acquire(timeout=seconds):
            try:
                self._outboxes.note(self._lease, self._topic.name, *progress)
                self._noted, self._next_note = progress, time.monotonic() + _EVERY
            finally:
                self._ledger.write_lock.release()


def _message(event: Event, *, is_whole: bool = True) -> EventMessage:
    if is_whole:
        body = event.as_json()
    else:
        body = event.replace(changes=[], entity=None).as_json() | {"truncated": True}
    return EventMessage(event.id, event.sequence, orjson.dumps(body))
