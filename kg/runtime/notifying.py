"""A server's work for people's news: working it out, and sending it to the channels."""

import logging
import sys
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress

from kg.errors import UnavailableError
from kg.governance import recipients
from kg.ledger.leases import Leases
from kg.ledger.ledger import Ledger
from kg.ledger.news import StoredChannel
from kg.model.names import counted
from kg.model.news import News
from kg.model.times import now
from kg.operations.news import collect
from kg.runtime import messages
from kg.runtime.schedule import ScheduledWorker
from kg.runtime.store import Store
from kg.runtime.webhooks import pause_after

QUIET = 5_000
"""Milliseconds without more news, after which a message goes. Some tools write in many calls."""
_LONGEST_WAIT = 60_000
_MOST_LINES = 15
_LONGEST_LINE = 500
_MOST_AT_ONCE = 8
"""Each message under way has a process of its own."""
_PATIENCE = 0.1
_SHUTDOWN_TIMEOUT = 5

_ChannelKey = tuple[str, str]
"""A channel's name and URL, since one that is added again with another URL starts afresh."""

_log = logging.getLogger("catagraph.messages")


class _Delivery(threading.Thread):
    """Sends one message, so that a channel that does not answer holds up no other."""

    def __init__(
        self, channel: StoredChannel, through: int, url: str, title: str, items: messages.Items
    ) -> None:
        super().__init__(name=f"channel {channel.name}", daemon=True)
        self._through, self._url, self._title, self._items = through, url, title, items
        self.channel = channel
        """Once the thread has ended, it has the outcome."""
        self.retry_at = 0.0

    def run(self) -> None:
        channel = self.channel
        if error := messages.send(self._url, channel.allow.split(), self._title, self._items):
            self.channel = channel._replace(failures=channel.failures + 1, last_error=error)
            self.retry_at = time.monotonic() + pause_after(self.channel.failures)
            facts = {"channel": channel.name, "failures": self.channel.failures, "error": error}
            _log.warning("message failed", extra=facts)
        else:
            self.channel = channel._replace(delivered=self._through, failures=0, last_error=None)


class Notifier:
    """The node that has the lease works out the news. Other threads send it."""

    def __init__(self, store: Store, leases: Leases, origin: str) -> None:
        """`origin` starts the links in messages."""
        self._store, self._origin, self._leases = store, origin, leases
        self._news_lease, self._lease = leases.request("news"), leases.request("messages")
        self._deliveries: dict[_ChannelKey, _Delivery] = {}
        """Each stays until its outcome is stored, so no message is sent twice meanwhile."""
        self._retry_at: dict[_ChannelKey, float] = {}
        self._collecting = ScheduledWorker("news", self._collect, store)
        self._sending = ScheduledWorker("messages", self._send_what_is_due, store)
        self._collecting.start()
        self._sending.start()

    def close(self) -> None:
        """A message that is still under way after a short wait is sent again by the next server."""
        deadline = time.monotonic() + _SHUTDOWN_TIMEOUT
        self._sending.stop()
        self._collecting.close()
        self._sending.close()
        for delivery in self._deliveries.values():
            delivery.join(max(0, deadline - time.monotonic()))
        with suppress(UnavailableError):
            self._store_outcomes()

    def _collect(self) -> None:
        if self._news_lease.is_held():
            with self._collecting.using_store():
                collect(self._store, patience=_PATIENCE)

    def _send_what_is_due(self) -> None:
        ledger = self._store.ledger
        with self._sending.using_store():
            self._store_outcomes()
            if not self._lease.is_held():
                return
            with ledger.snapshot():
                last, with_nothing = ledger.notifications.last, []
                for channel in sorted(ledger.notifications.channels(), key=lambda c: c.failures):
                    if channel.delivered == last or not self._is_ready(channel):
                        continue
                    person = recipients.person_at(ledger, channel.recipient)
                    if numbers := ledger.notifications.numbers(
                        person, channel.delivered, last + 1, sys.maxsize, with_requests=True
                    ):
                        self._start(channel, numbers, last)
                    else:
                        with_nothing.append(channel._replace(delivered=last))
            self._note(with_nothing)

    def _is_ready(self, channel: StoredChannel) -> bool:
        key = channel.name, channel.url
        is_free = key not in self._deliveries and len(self._deliveries) < _MOST_AT_ONCE
        return is_free and time.monotonic() >= self._retry_at.get(key, 0)

    def _start(self, channel: StoredChannel, numbers: Mapping[int, str], last: int) -> None:
        ledger = self._store.ledger
        url = ledger.encryption.decrypted(channel.url)
        if ledger.encryption.why_locked("It is", [url]):
            if ledger.encryption.lacks_key:
                self._leases.abandon(self._lease.name)  # Another node may have the key.
        elif _has_settled(ledger, min(numbers), max(numbers)):
            first = {number: numbers[number] for number in sorted(numbers)[:_MOST_LINES]}
            items = _items([*recipients.shown(ledger, first)], len(numbers), self._origin)
            title = f"Catagraph: {counted(len(numbers), 'update')}"
            delivery = _Delivery(channel, last, url, title, items)
            delivery.start()
            self._deliveries[channel.name, channel.url] = delivery

    def _store_outcomes(self) -> None:
        ended = {key: each for key, each in self._deliveries.items() if not each.is_alive()}
        if self._note([each.channel for each in ended.values()]):
            for key, delivery in ended.items():
                self._retry_at[key] = delivery.retry_at
                del self._deliveries[key]

    def _note(self, channels: Sequence[StoredChannel]) -> bool:
        """Stores cursors, unless the lock is busy. They never go back, so it needs no lease."""
        ledger = self._store.ledger
        if not (channels and ledger.write_lock.acquire(timeout=_PATIENCE)):
            return False
        try:
            with ledger.transaction():
                for channel in channels:
                    ledger.notifications.note_delivery(channel)
        finally:
            ledger.write_lock.release()
        return True


def _has_settled(ledger: Ledger, oldest: int, newest: int) -> bool:
    first, last = (now() - ledger.notifications.numbered(each).time for each in (oldest, newest))
    return last >= QUIET or first >= _LONGEST_WAIT


def _items(news: Sequence[News], count: int, origin: str) -> messages.Items:
    items = [(each.sentence[:_LONGEST_LINE], origin + each.page) for each in news]
    if count > len(news):
        items.append((f"And {count - len(news):,} more.", f"{origin}/inbox"))
    return items
