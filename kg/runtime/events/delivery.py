"""Delivers events to webhooks, in order and at least once. Each has a thread of its own."""

import logging
import random
import time
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import orjson

from kg.errors import CatagraphError
from kg.ledger.leases import Lease
from kg.ledger.ledger import Ledger
from kg.ledger.webhooks import Webhook
from kg.model.events import Event
from kg.runtime.events import feed, signing, targets
from kg.runtime.worker import Worker

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 300.0
TIMEOUT = 15.0
"""Seconds that a receiver has to accept the connection, and again to answer."""
_INTERVAL = 0.5
"""Seconds within which a webhook that is added or removed, through any node, is noticed."""

_log = logging.getLogger("catagraph.webhooks")


def pause_after(failures: int) -> float:
    """Doubles with each failure. It varies, so that senders do not return all at once."""
    return min(LONGEST_PAUSE, FIRST_PAUSE * 2.0 ** min(failures - 1, 20)) * random.uniform(0.8, 1)


class Dispatcher:
    """While this node has the lease, it serves the webhooks that the ledger has."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lease = ledger.leases.seek("webhooks")
        self._senders: dict[str | None, Worker] = {}
        self._worker = Worker("webhooks", self._refresh, pause=_INTERVAL, finish=self._stop_senders)
        self._worker.start()

    def close(self, wait: float = 2) -> None:
        """A delivery that takes longer than `wait` is made again by the next holder."""
        deadline = time.monotonic() + wait
        self._worker.close(wait)
        for sender in list(self._senders.values()):
            sender.close(max(0, deadline - time.monotonic()))

    def _stop_senders(self) -> None:
        for sender in self._senders.values():
            sender.stop()

    def _refresh(self) -> None:
        """A sender is replaced only once it has ended, so a webhook never has two here."""
        webhooks = self._ledger.webhooks.all() if self._lease.is_held() else []
        if any(each.is_locked for each in webhooks) and self._ledger.encryption.lacks_key:
            self._ledger.leases.forgo(self._lease.name)  # Another node may have the key.
        wanted = {webhook.secret: webhook for webhook in webhooks if not webhook.is_locked}
        self._senders = {key: each for key, each in self._senders.items() if each.is_alive}
        for secret in self._senders.keys() - wanted.keys():
            self._senders[secret].stop()
        for secret in wanted.keys() - self._senders.keys():
            self._senders[secret] = _Sender(
                self._ledger, wanted[secret], self._lease
            ).worker.start()


class _Sender:
    """Delivers to one webhook."""

    def __init__(self, ledger: Ledger, webhook: Webhook, lease: Lease) -> None:
        self._ledger, self._lease = ledger, lease
        self._webhook = self._noted = webhook
        self.worker = Worker(f"webhook {webhook.name}", self._round, finish=self._finish)
        self._resources = ExitStack()
        self._client = self._resources.enter_context(
            httpx.Client(timeout=TIMEOUT, follow_redirects=False, trust_env=False)
        )
        self._resources.enter_context(ledger.high_water_mark.watched(self.worker.wake))

    def _finish(self) -> None:
        with self._resources:
            self._note(FIRST_PAUSE)

    def _round(self) -> None:
        if (cursor := self._ledger.webhooks.cursor(self._webhook)) is None:
            return self.worker.stop()
        self._webhook = replace(self._webhook, delivered=cursor)
        page = feed.follow(self._ledger, cursor, 100, self._webhook.filter)
        for event in page.events:
            if self.worker.is_stopping or not self._lease.is_held():
                return self.worker.stop()
            if error := self._attempt(event):
                return self._back_off(error)
            self._webhook = replace(
                self._webhook, delivered=event.sequence, failures=0, last_error=None
            )
        self._webhook = replace(self._webhook, delivered=page.cursor)
        self._note()
        if not page.more:
            self.worker.idle(None if self._webhook == self._noted else FIRST_PAUSE)
        return None

    def _back_off(self, error: str) -> None:
        failures = self._webhook.failures + 1
        self._webhook = replace(self._webhook, failures=failures, last_error=error)
        facts = {"webhook": self._webhook.name, "failures": failures, "error": error}
        _log.warning("delivery failed", extra=facts)
        self._note()
        self.worker.sleep(pause_after(failures))

    def _note(self, seconds: float = 0.1) -> None:
        """It does not wait out a long write. What is not noted is at worst delivered again."""
        if self._webhook != self._noted and self._ledger.write_lock.acquire(timeout=seconds):
            try:
                self._ledger.webhooks.note(self._lease, self._webhook)
                self._noted = self._webhook
            finally:
                self._ledger.write_lock.release()

    def _attempt(self, event: Event) -> str | None:
        """Returns what went wrong, without the URL, which may hold a secret."""
        try:
            url = targets.parse(self._webhook.url)
            *others, last = targets.addresses(url, self._webhook.allow)
            for address in others:
                try:
                    return self._post(url, address, event)
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    continue
            return self._post(url, last, event)
        except (httpx.HTTPError, OSError, CatagraphError) as error:
            return str(error) or type(error).__name__

    def _post(self, url: httpx.URL, address: str, event: Event) -> str | None:
        moment = datetime.fromtimestamp(event.time / 1000, UTC)
        body = orjson.dumps(
            {"type": f"{event.type}.{event.kind}", "timestamp": moment, "data": event.as_json()}
        )
        message_id = f"{self._ledger.id_at(event.sequence)}_{event.sequence}"
        headers = signing.headers(str(self._webhook.secret), message_id, int(time.time()), body)
        headers |= {"host": url.netloc.decode(), "content-type": "application/json"}
        with self._client.stream(
            "POST",
            url.copy_with(host=address),
            content=body,
            headers=headers,
            extensions={"sni_hostname": url.raw_host.decode()},
        ) as response:
            if response.is_success:
                return None
            cure = " Redirects are not followed." if response.is_redirect else ""
            return f"The receiver answered {response.status_code}.{cure}"
