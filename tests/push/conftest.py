"""A second Catagraph as the target, reached through each protocol."""

import json
from contextlib import ExitStack

import httpx
import pytest

from kg import Catalog
from kg.model.pushes import TOOLS


class Link:
    """Pushes from one catalog to a server, and records the requests that write."""

    def __init__(self, catalog, server, to, token):
        self.catalog, self.to, self.token = catalog, to, token
        self.url = server.url + "/datahub" * (to == "datahub")
        self.there = Catalog.open(server.folder)
        self.writes, self.before_request = [], lambda request: None

    def try_push(self, **options):
        self.writes.clear()
        return self.catalog.push(self.url, to=self.to, token=self.token, **options)

    def push(self, **options):
        report = self.try_push(**options)
        assert report.refused == []
        return report.sent, report.renamed, report.deleted

    def note(self, request):
        if str(request.url).startswith(self.url) and "/pushes" not in request.url.path:
            self.before_request(request)
            if request.method != "GET" and "graphql" not in request.url.path:
                self.writes.append(request)

    @property
    def bodies(self):
        return [json.loads(each.content) for each in self.writes if each.content]


@pytest.fixture
def linked(monkeypatch):
    """Makes links. With `bot`, the target is closed, and the push has a bot's token."""
    links, send = [], httpx.Client.send

    def recording(client, request, **options):
        request.read()
        for each in links:
            each.note(request)
        return send(client, request, **options)

    monkeypatch.setenv("NO_PROXY", "*")
    monkeypatch.setattr(httpx.Client, "send", recording)
    with ExitStack() as stack:

        def link(catalog, server, to, *, bot=True):
            token = (
                server.token(to.replace("catagraph", "peer"), "editor", bot=True) if bot else None
            )
            links.append(Link(catalog, server, to, token))
            stack.enter_context(links[-1].there)
            return links[-1]

        yield link


@pytest.fixture(params=TOOLS)
def to(request):
    return request.param


@pytest.fixture
def link(catalog, server, linked, to):
    return linked(catalog, server, to)
