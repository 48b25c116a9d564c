"""Delivers events to webhooks, in order and at least once. Each has a thread of its own."""

import logging
import random
import threading
import time
from contextlib import suppress
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import orjson

from kg.errors import CatagraphError, UnavailableError
from kg.ledger.leases import Lease
from kg.ledger.ledger import Ledger
from kg.ledger.webhooks import Webhook
from kg.model.events import Event
from kg.runtime.events import feed, signing, targets

FIRST_PAUSE = 1.0
LONGEST_PAUSE = 300.0
PATIENCE = 15.0
"""Seconds that a receiver has to accept the connection, and again to answer."""
_GLANCE = 0.5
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
        self._couriers: dict[str | None, _Courier] = {}
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="webhooks", daemon=True)
        self._thread.start()

    def close(self, wait: float = 2) -> None:
        """A delivery that takes longer than `wait` is made again by the next holder."""
        deadline = time.monotonic() + wait
        self._stopping.set()
        self._thread.join(wait)
        for courier in list(self._couriers.values()):
            courier.join(max(0, deadline - time.monotonic()))

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self._refresh()
            except UnavailableError:
                pass  # The couriers report it.
            except Exception:  # It has to go on, whatever that was.
                _log.exception("webhooks are held up")
                self._stopping.wait(PATIENCE)
            self._stopping.wait(_GLANCE)
        for courier in self._couriers.values():
            courier.stop()

    def _refresh(self) -> None:
        """A courier is replaced only once it has ended, so a webhook never has two here."""
        webhooks = self._ledger.webhooks.all() if self._lease.is_held() else []
        if any(each.is_locked for each in webhooks) and self._ledger.encryption.lacks_key:
            self._ledger.leases.forgo(self._lease.name)  # Another node may have the key.
        wanted = {webhook.secret: webhook for webhook in webhooks if not webhook.is_locked}
        self._couriers = {key: each for key, each in self._couriers.items() if each.is_alive()}
        for secret in self._couriers.keys() - wanted.keys():
            self._couriers[secret].stop()
        for secret in wanted.keys() - self._couriers.keys():
            (courier := _Courier(self._ledger, wanted[secret], self._lease)).start()
            self._couriers[secret] = courier


class _Courier(threading.Thread):
    def __init__(self, ledger: Ledger, webhook: Webhook, lease: Lease) -> None:
        super().__init__(name=f"webhook {webhook.name}", daemon=True)
        self._ledger, self._lease = ledger, lease
        self._webhook = self._noted = webhook
        self._stopping = threading.Event()
        self._news = threading.Event()

    def stop(self) -> None:
        self._stopping.set()
        self._news.set()

    def run(self) -> None:
        client = httpx.Client(timeout=PATIENCE, follow_redirects=False, trust_env=False)
        is_held_up = False
        with client, self._ledger.high_water_mark.watched(self._news.set):
            while not self._stopping.is_set():
                try:
                    self._round(client)
                    is_held_up = False
                except CatagraphError as error:
                    if not is_held_up:
                        facts = {"webhook": self._webhook.name, "cause": str(error)}
                        _log.warning("webhook is held up", extra=facts)
                    is_held_up = True
                    self._stopping.wait(FIRST_PAUSE)
                except Exception:  # It has to go on, whatever that was.
                    _log.exception("webhook is held up", extra={"webhook": self._webhook.name})
                    self._stopping.wait(PATIENCE)
            with suppress(UnavailableError):
                self._note(FIRST_PAUSE)

    def _round(self, client: httpx.Client) -> None:
        self._news.clear()
        if (cursor := self._ledger.webhooks.cursor(self._webhook)) is None:
            return self.stop()
        self._webhook = replace(self._webhook, delivered=cursor)
        page = feed.follow(self._ledger, cursor, 100, self._webhook.filter)
        for event in page.events:
            if self._stopping.is_set() or not self._lease.is_held():
                return self.stop()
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

    def _note(self, seconds: float = 0.1) -> None:
        """It does not wait out a long write. What is not noted is at worst delivered again."""
        if self._webhook != self._noted and self._ledger.write_lock.acquire(timeout=seconds):
            try:
                self._ledger.webhooks.note(self._lease, self._webhook)
                self._noted = self._webhook
            finally:
                self._ledger.write_lock.release()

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
