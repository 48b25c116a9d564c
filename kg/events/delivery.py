"""Delivers events to webhooks, in order and at least once. Each has a thread of its own."""

import logging
import random
import threading
import time
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import orjson

from kg.errors import CatagraphError
from kg.events import feed, signing, targets
from kg.ledger.ledger import Ledger
from kg.ledger.webhooks import Webhook
from kg.model.events import Event

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 300.0
PATIENCE = 15.0
"""Seconds that a receiver has to accept the connection, and again to answer."""

_log = logging.getLogger("catagraph.webhooks")


def pause_after(failures: int) -> float:
    """Doubles with each failure. It varies, so that senders do not return all at once."""
    return min(LONGEST_PAUSE, FIRST_PAUSE * 2.0 ** min(failures - 1, 20)) * random.uniform(0.8, 1)


class Dispatcher:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._lock = threading.Lock()
        self._couriers: dict[str | None, _Courier] = {}

    def refresh(self) -> None:
        """Serves the webhooks that the ledger has now, and no others."""
        with self._lock:
            wanted = {webhook.secret: webhook for webhook in self._ledger.webhooks.all()}
            for secret in self._couriers.keys() - wanted.keys():
                self._couriers.pop(secret).stop()
            for secret in wanted.keys() - self._couriers.keys():
                self._couriers[secret] = _Courier(self._ledger, wanted[secret])
                self._couriers[secret].start()

    def close(self, wait: float = 2) -> None:
        """A delivery that takes longer than `wait` is made again at the next start."""
        deadline = time.monotonic() + wait
        for courier in self._couriers.values():
            courier.stop()
        for courier in self._couriers.values():
            courier.join(max(0, deadline - time.monotonic()))


class _Courier(threading.Thread):
    def __init__(self, ledger: Ledger, webhook: Webhook) -> None:
        super().__init__(name=f"webhook {webhook.name}", daemon=True)
        self._ledger = ledger
        self._webhook = self._noted = webhook
        self._stopping = threading.Event()
        self._news = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()

    def run(self) -> None:
        client = httpx.Client(timeout=PATIENCE, follow_redirects=False, trust_env=False)
        with client, self._ledger.horizon.watched(self._news.set):
            while not self._stopping.is_set():
                try:
                    self._round(client)
                except Exception:  # It has to go on, whatever that was.
                    _log.exception("webhook is held up", extra={"webhook": self._webhook.name})
                    self._stopping.wait(PATIENCE)

    def _round(self, client: httpx.Client) -> None:
        self._news.clear()
        cursor = self._ledger.webhooks.cursor(self._webhook)
        page = feed.read(self._ledger, cursor, 100, self._webhook.filter)
        for event in page.events:
            if self._stopping.is_set():
                return self._note()
            if error := self._attempt(client, event):
                return self._back_off(error)
            self._webhook = replace(
                self._webhook, delivered=event.sequence, failures=0, last_error=None
            )
        self._webhook = replace(self._webhook, delivered=page.cursor)
        self._note()
        if not page.more and not self._stopping.is_set():
            self._news.wait(None if self._webhook == self._noted else FIRST_PAUSE)
        return None

    def _back_off(self, error: str) -> None:
        failures = self._webhook.failures + 1
        self._webhook = replace(self._webhook, failures=failures, last_error=error)
        facts = {"webhook": self._webhook.name, "failures": failures, "error": error}
        _log.warning("delivery failed", extra=facts)
        self._note()
        self._stopping.wait(pause_after(failures))

    def _note(self) -> None:
        """It does not wait out a long write. What is not noted is at worst delivered again."""
        if self._webhook != self._noted and self._ledger.turn.acquire(timeout=0.1):
            try:
                self._ledger.webhooks.note(self._webhook)
                self._noted = self._webhook
            finally:
                self._ledger.turn.release()

    def _attempt(self, client: httpx.Client, event: Event) -> str | None:
        """Returns what went wrong, without the URL, which may hold a secret."""
        try:
            url = targets.parse(self._webhook.url)
            *others, last = targets.addresses(url, self._webhook.allow)
            for address in others:
                try:
                    return self._post(client, url, address, event)
                except (httpx.ConnectError, httpx.ConnectTimeout):
                    continue
            return self._post(client, url, last, event)
        except (httpx.HTTPError, OSError, CatagraphError) as error:
            return str(error) or type(error).__name__

    def _post(self, client: httpx.Client, url: httpx.URL, address: str, event: Event) -> str | None:
        moment = datetime.fromtimestamp(event.time / 1000, UTC)
        body = orjson.dumps(
            {"type": f"{event.type}.{event.kind}", "timestamp": moment, "data": event.as_json()}
        )
        message_id = f"{self._ledger.id_at(event.sequence)}_{event.sequence}"
        headers = signing.headers(str(self._webhook.secret), message_id, int(time.time()), body)
        headers |= {"host": url.netloc.decode(), "content-type": "application/json"}
        with client.stream(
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
