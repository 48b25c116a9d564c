"""Change events, polled or as server-sent events."""

import asyncio
from contextlib import suppress
from functools import partial

import orjson
from starlette.types import Receive, Scope, Send

from api.http import responses
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes, Whole, convert
from kg import ExpiredError
from kg.model.events import EventFilter, EventPage

routes = Routes("/api/kg", "Events")

_MEDIA_TYPE = "text/event-stream"
_HEARTBEAT = 15
"""Seconds. It keeps proxies from closing a quiet stream."""


@routes("GET /events", "reader", Lane.READ, gives=json_of("EventPage"))
def poll(
    call: Call,
    after: Whole = 0,
    limit: Whole = 100,
    type: tuple[str, ...] = (),
    kind: tuple[str, ...] = (),
    within: str | None = None,
) -> EventPage:
    """The changes after a cursor, oldest first."""
    return call.catalog.events(after, limit, EventFilter(type, kind, within))


@routes("GET /events/stream", "reader", Lane.READ, gives={_MEDIA_TYPE: {}})
def stream(
    call: Call,
    after: Whole | None = None,
    type: tuple[str, ...] = (),
    kind: tuple[str, ...] = (),
    within: str | None = None,
) -> "_EventStream":
    """The changes as they happen: after `Last-Event-ID`, or after `after`, or from now on."""
    if resumed := call.headers.get("last-event-id"):
        after = convert(resumed, int, strict=False)
    wanted = EventFilter(type, kind, within).resolved(call.ledger)
    cursor = call.ledger.high_water_mark.sequence if after is None else after
    return _EventStream(call, wanted, call.catalog.events(cursor, 100, wanted))


class _EventStream:
    """Ends when the client leaves, its token or its cursor expires, or the server drains."""

    def __init__(self, call: Call, wanted: EventFilter, first: EventPage) -> None:
        self._call, self._wanted, self._first = call, wanted, first

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, news = self._call, asyncio.Event()
        notify = partial(asyncio.get_running_loop().call_soon_threadsafe, news.set)
        await send(responses.start({"content-type": _MEDIA_TYPE, "x-accel-buffering": "no"}))
        with responses.departure(receive) as gone, call.ledger.high_water_mark.watched(notify):
            draining = asyncio.ensure_future(call.state.draining.wait())
            for ending in (gone, draining):
                ending.add_done_callback(lambda _: news.set())
            try:
                page = self._first
                while not (gone.done() or draining.done()) and call.is_still_allowed():
                    await send(
                        {"type": "http.response.body", "body": _text(page), "more_body": True}
                    )
                    if page.cursor >= call.ledger.high_water_mark.sequence:
                        with suppress(TimeoutError):
                            await asyncio.wait_for(news.wait(), _HEARTBEAT)
                    news.clear()
                    page = await call.read_later(
                        partial(call.catalog.events, page.cursor, 100, self._wanted)
                    )
            except ExpiredError:
                pass  # The client is told when it reconnects.
            finally:
                draining.cancel()
        await send({"type": "http.response.body"})


def _text(page: EventPage) -> bytes:
    """It ends with the cursor, so that a client resumes beyond what its filter passed over."""
    events = (
        b"id: %d\ndata: %b\n\n" % (e.sequence, orjson.dumps(e.as_json())) for e in page.events
    )
    return b"".join(events) + b"id: %d\n\n" % page.cursor
