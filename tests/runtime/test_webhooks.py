import json
import signal
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from standardwebhooks import Webhook

from kg import Catalog, UsageError
from kg.runtime import webhooks
from tests.builders import load, table
from tests.servers import Server, as_process, eventually

LOOPBACK = "127.0.0.1"


@contextmanager
def receiver(answer=lambda count: 200):
    """Yields its URL, and the headers and body of each request."""
    requests = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            requests.append(
                (dict(self.headers), self.rfile.read(int(self.headers["content-length"])))
            )
            self.send_response(answer(len(requests)))
            self.send_header("location", "/elsewhere")
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as listening:
        threading.Thread(target=listening.serve_forever, args=(0.02,), daemon=True).start()
        yield f"http://{LOOPBACK}:{listening.server_port}/hook?key=in-the-url", requests
        listening.shutdown()


def names_in(requests):
    return [json.loads(body)["data"]["entity"]["name"] for _, body in requests]


@as_process
def test_events_arrive_signed_filtered_and_in_order_after_a_failure(server):
    with (
        receiver(lambda count: 500 if count == 2 else 204) as (url, requests),
        Catalog.open(server.folder) as catalog,
    ):
        load(catalog, table("before"))
        secret = catalog.add_webhook(
            "hook", url, types="table", kinds="created", allow=LOOPBACK
        ).secret
        load(catalog, table("before", description="x"), table("a"), table("b"), table("c"))
        eventually(lambda: catalog.webhooks()[0].delivered == catalog.events().cursor)
        assert names_in(requests) == ["a", "b", "b", "c"]
        assert {Webhook(secret).verify(body, headers)["type"] for headers, body in requests} == {
            "table.created"
        }
        assert len({headers["webhook-id"] for headers, _ in requests}) == 3
        assert (catalog.webhooks()[0].secret, catalog.webhooks()[0].failures) == (None, 0)
    assert "in-the-url" not in server.log_text and secret not in server.log_text


@as_process
def test_delivery_goes_on_after_a_kill_with_what_was_written_meanwhile(server):
    is_up = threading.Event()
    with receiver(lambda count: 200 if is_up.is_set() else 503) as (url, requests):
        with Catalog.open(server.folder) as catalog:
            catalog.add_webhook("hook", url, types="table", allow=LOOPBACK)
            load(catalog, table("a"))
        eventually(lambda: requests)
        server.stop(signal.SIGKILL)
        requests.clear()
        is_up.set()
        with Catalog.open(server.folder) as catalog:
            load(catalog, table("b"))
        with Server(server.folder):
            eventually(lambda: len(requests) == 2)
    assert names_in(requests) == ["a", "b"]


def test_a_stuck_receiver_holds_up_no_one_and_a_redirect_is_a_failure(server):
    released = threading.Event()
    with (
        receiver(lambda count: released.wait() and 200) as (stuck, waiting),
        receiver(lambda count: 307) as (moved, redirected),
        receiver() as (fine, delivered),
        Catalog.open(server.folder) as catalog,
    ):
        try:
            for name, url in (("a", stuck), ("b", moved), ("c", fine)):
                catalog.add_webhook(name, url, types="table", allow=LOOPBACK)
            load(catalog, table("a"), table("b"))
            eventually(lambda: len(delivered) == 2 and waiting and catalog.webhooks()[1].failures)
            assert names_in(waiting) == ["a"] and set(names_in(redirected)) == {"a"}
            assert "Redirects are not followed" in catalog.webhooks()[1].last_error
            catalog.remove_webhook("a")
            assert [webhook.name for webhook in catalog.webhooks()] == ["b", "c"]
        finally:
            released.set()


def test_the_pause_doubles_up_to_a_limit():
    for failures, longest in ((1, 1), (2, 2), (5, 16), (10**6, 300)):
        assert 0.8 * longest <= webhooks.pause_after(failures) <= longest


def resolved(addresses, allow=()):
    """Runs only the address check, with a fake resolver."""
    return webhooks.addresses(
        webhooks.parse_url("https://hook.example/"), allow, lambda host: addresses
    )


@pytest.mark.parametrize(
    "address",
    [
        *(
            "127.0.0.1",
            "10.0.0.1",
            "172.16.0.1",
            "192.168.0.1",
            "169.254.0.1",
            "100.64.0.1",
            "0.0.0.0",
            "224.0.0.1",
        ),
        *(
            "::1",
            "::",
            "fe80::1",
            "fd00::1",
            "fec0::1",
            "ff02::1",
            "::ffff:10.0.0.1",
            "64:ff9b::10.0.0.1",
            "2002:a00:1::",
            "::10.0.0.1",
        ),
    ],
)
def test_a_private_address_needs_an_allowance(address):
    for found in ([address], ["93.184.216.34", address]):
        with pytest.raises(UsageError, match="not a public address"):
            resolved(found, ["198.51.100.0/24"])
    assert resolved([address], ["0.0.0.0/0", "::/0"]) == [address]


def test_public_addresses_need_no_allowance():
    assert len(resolved(["93.184.216.34", "2606:2800:220:1::1"])) == 2


@pytest.mark.parametrize(
    ("url", "options", "says"),
    [
        ("http://127.0.0.1/", {}, "--allow 127.0.0.1"),
        ("http://2130706433/", {}, "--allow 127.0.0.1"),
        ("file:///hook", {}, "http or https"),
        ("http://127.0.0.1:99999/", {}, "http or https"),
        ("http://127.0.0.1/", {"allow": "everything"}, "10.0.0.0/8"),
        ("http://127.0.0.1/", {"kinds": "deletd"}, 'Did you mean "deleted"'),
    ],
)
def test_a_bad_webhook_is_not_added(catalog, url, options, says):
    with pytest.raises(UsageError, match=says):
        catalog.add_webhook("hook", url, **options)
    assert catalog.webhooks() == []
