"""Messages go through the real Apprise, and only ever to receivers on loopback."""

import email
import json
import socketserver
import ssl
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import trustme

from kg import Catalog, ProposedError, UsageError
from kg.runtime import messages
from tests.builders import entity, load, table
from tests.ledgers import ledger_bytes
from tests.operations.test_inbox import column, store_of
from tests.runtime.test_webhooks import LOOPBACK, receiver
from tests.servers import InProcessServer, eventually

pytestmark = pytest.mark.integration

MARKUP = "<!channel> <at>ann</at> [click](http://127.0.0.1/x) <b>bold</b>"
LINK = "http://127.0.0.1/entity/a-b"


@contextmanager
def serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@contextmanager
def mailbox(refusals=0, greets=None):
    """Yields a channel's URL, and the mails that it has taken after refusing some connections.

    It is silent until the event `greets` is set.
    """
    mails, connections = [], []

    class Handler(socketserver.StreamRequestHandler):
        def handle(self):
            connections.append(self)
            if len(connections) <= refusals:
                return self.wfile.write(b"421 later\r\n")
            if greets:
                greets.wait(30)
            self.wfile.write(b"220 here\r\n")
            for line in self.rfile:
                if line.upper().startswith(b"DATA"):
                    self.wfile.write(b"354 go on\r\n")
                    text = b"".join(iter(self.rfile.readline, b".\r\n"))
                    mails.append(email.message_from_bytes(text))
                self.wfile.write(
                    b"221 bye\r\n" if line.upper().startswith(b"QUIT") else b"250 ok\r\n"
                )
            return None

    with serving(socketserver.ThreadingTCPServer((LOOPBACK, 0), Handler)) as port:
        yield f"mailto://{LOOPBACK}:{port}?from=news@shop.example&to=in-the-url@shop.example", mails


@contextmanager
def chat(tls=None):
    """Yields its port, and the JSON that was posted to it."""
    posted = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"ok")

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer((LOOPBACK, 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    with serving(server) as port:
        yield port, posted


def text_of(mail):
    assert mail.get_content_type() == "text/plain"
    return mail.get_payload(decode=True).decode().replace("\r\n", "\n")


def test_one_ingestion_makes_one_mail_after_a_failure_and_none_after_a_restart(
    tmp_path, monkeypatch
):
    monkeypatch.setattr("kg.runtime.notifying.QUIET", 0)
    monkeypatch.setattr("kg.runtime.schedule._INTERVAL", 0.005)
    monkeypatch.setattr("kg.write.ingestion.BATCH_RECORDS", 1)
    folder = tmp_path / "data"

    def tables(*columns):
        return [table(f"t{n}", *map(column, columns), owners=["etl"]) for n in range(20)]

    with mailbox(refusals=1) as (url, mails):
        with InProcessServer(folder) as server, Catalog.open(folder) as catalog:
            load(catalog, entity("team", "etl"))
            catalog.add_channel("mail", "team:etl", url, allow=LOOPBACK)
            load(catalog, *tables("id"))
            load(catalog, *tables("id", "more"))
            assert "Connection error" in eventually(lambda: catalog.channels()[0].last_error)
            eventually(lambda: not catalog.channels()[0].failures)
            [mail] = mails
            assert mail["subject"] == "Catagraph: 20 updates"
            assert f"{server.url}/entity/{catalog.get('t0')['id']}" in text_of(mail)
            assert f"And 5 more.\n{server.url}/inbox" in text_of(mail)
            assert "in-the-url" not in repr([catalog.channels(), *catalog.audit()])
        assert b"in-the-url" not in ledger_bytes(folder)
        with Catalog.open(folder) as catalog:
            load(catalog, table("t0", deprecated=True, deprecationNote=MARKUP), source="x")
        with InProcessServer(folder):
            eventually(lambda: mails[1:])
        assert [mail["subject"] for mail in mails[1:]] == ["Catagraph: 1 update"]
        assert MARKUP in text_of(mails[1])


def test_a_silent_channel_delays_no_other_and_a_stop_repeats_no_message(tmp_path, monkeypatch):
    monkeypatch.setattr("kg.runtime.notifying.QUIET", 0)
    folder, greets = tmp_path / "data", threading.Event()
    with mailbox(greets=greets) as (slow_url, slow), mailbox() as (url, mails):
        with InProcessServer(folder), Catalog.open(folder) as catalog:
            load(catalog, entity("team", "etl"), table("t", owners=["etl"]))
            catalog.add_channel("a-slow", "team:etl", slow_url, allow=LOOPBACK)
            catalog.add_channel("b-quick", "team:etl", url, allow=LOOPBACK)
            catalog.rename("t", "u")
            eventually(lambda: mails)
            assert (slow, catalog.channels()[0].failures) == ([], 0)
            greets.set()
            eventually(lambda: slow)
        with Catalog.open(folder) as catalog:
            stored = store_of(catalog).ledger.notifications.channels()
        assert [each.delivered for each in stored] == [1, 1]


def test_a_proposal_reaches_its_owners_channel_and_a_webhook(server, monkeypatch):
    monkeypatch.setattr("kg.runtime.notifying.QUIET", 0)
    with (
        mailbox() as (url, mails),
        receiver() as (hook, requests),
        Catalog.open(server.folder) as catalog,
    ):
        load(catalog, entity("user", "ann"), entity("domain", "sales", owners=["ann"]))
        catalog.require_approval("sales")
        catalog.add_channel("mail", "ann", url, allow=LOOPBACK)
        catalog.add_webhook("hook", hook, types="proposal", allow=LOOPBACK)
        eve = Catalog.connect(server.url, server.token("eve", "editor"))
        with eve, pytest.raises(ProposedError):
            eve.edit("sales", description="New.")
        assert text_of(eventually(lambda: mails)[0]).splitlines() == [
            "proposal 1, domain sales updated (description): It awaits your approval. (by eve)",
            f"{server.url}/proposals/1",
        ]
        catalog.reject_proposal(1)
        eventually(lambda: requests[1:])
        sent = [json.loads(body)["type"] for _, body in requests]
        assert sent == ["proposal.created", "proposal.updated"]


def test_text_stays_text_in_teams(tmp_path, monkeypatch):
    authority, tls = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert(LOOPBACK).configure_cert(tls)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(tmp_path / "ca.pem"))
    with chat(tls) as (port, posted):
        url = f"workflows://{LOOPBACK}:{port}/abc/signature"
        body = [(MARKUP, LINK)]
        assert "--allow 127.0.0.1" in messages.send(url, [], "Title", body)
        assert messages.send(url, [LOOPBACK], "Title", body) is None
    [card] = [each["attachments"][0]["content"] for each in posted]
    assert "entities" not in card["msteams"]
    assert "[click](" not in card["body"][-1]["text"]
    assert card["body"][-1]["text"].endswith(f"bold\\</b\\> [Open]({LINK})")


def test_text_stays_text_in_slack(monkeypatch):
    """Slack's URLs name no host, so the test gives the service its own."""
    monkeypatch.setenv("no_proxy", LOOPBACK)
    with chat() as (port, posted):
        service = messages.service_at("slack://T1/B2/token3")
        assert service.mode == "hook"
        monkeypatch.setattr(type(service), "webhook_url", f"http://{LOOPBACK}:{port}")
        assert messages.notify(service, "Title", [(MARKUP, LINK)])
    escaped = MARKUP.replace("<", "&lt;").replace(">", "&gt;")
    assert posted[0]["attachments"][0]["text"] == f"{escaped}\n{LINK}"


@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("dbus://", "Slack, Teams or email"),
        (f"json://{LOOPBACK}/secret", "Slack, Teams or email"),
        (f"https://{LOOPBACK}/secret", "Slack, Teams or email"),
        (f"workflows://{LOOPBACK}/a/secret?Templat%65=card.json", "only these options"),
        (f"mailto://me:secret@shop.example?smtp={LOOPBACK}", "add the channel with: --allow"),
    ],
)
def test_a_url_is_refused_without_being_shown(catalog, url, cause):
    with pytest.raises(UsageError, match=cause) as refused:
        catalog.add_channel("bad", "ann", url)
    assert "secret" not in str(refused.value)
    assert catalog.channels() == []


def test_the_events_of_proposals_are_streamed(server):
    with Catalog.open(server.folder) as catalog:
        load(catalog, entity("user", "ann"), entity("domain", "sales", owners=["ann"]))
        catalog.require_approval("sales")
    eve = server.client(server.token("eve", "editor"))
    with eve.stream("GET", "/api/kg/events/stream?type=proposal") as stream:
        eve.post("/api/kg/edit?ref=sales", json={"description": "New."})
        line = next(each for each in stream.iter_lines() if each.startswith("data:"))
    event = json.loads(line.removeprefix("data:"))
    assert (event["sequence"], event["entityType"], event["kind"]) == (1, "proposal", "created")


@pytest.mark.parametrize(
    ("url", "service"),
    [
        ("https://hooks.slack.com/services/T1/B2/token3", "NotifySlack"),
        (
            "https://a.westus.logic.azure.com:443/workflows/abc/triggers/manual/paths/invoke"
            "?api-version=2016-06-01&sp=%2Ftriggers%2Fmanual%2Frun&sv=1.0&sig=xyz",
            "NotifyWorkflows",
        ),
    ],
)
def test_a_url_is_understood_as_its_service_shows_it(url, service):
    """These URLs are only parsed. Nothing is sent, and no name is looked up."""
    assert type(messages.service_at(url)).__name__ == service
