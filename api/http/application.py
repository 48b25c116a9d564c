"""The path of a request: route, caller, parameters, body, lane, response, log."""

import asyncio
import logging
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import partial
from typing import Any
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from api.http import errors, logs, responses
from api.http.access import STRANGER
from api.http.bodies import Body
from api.http.calls import Call, Site
from api.http.openmetadata.quirks import mended
from api.http.registry import protocol as registry
from api.http.routing import OWN, WEB, Lane, Route
from api.http.table import router
from api.web.rendering import error_page
from kg import CatagraphError, DeniedError, ProposedError, UnavailableError
from kg.remote import wire

_log = logging.getLogger("catagraph.http")
_WARNING_BYTES = 1000
_NO_SNIFFING = (b"x-content-type-options", b"nosniff")
_NO_CACHING = (b"cache-control", b"no-store")


class _Exchange:
    """One request, and what has become of it so far."""

    def __init__(self, scope: Scope, receive: Receive, send: Send) -> None:
        self.scope, self.receive, self._send = scope, receive, send
        self.headers = {name.decode("latin-1"): v.decode("latin-1") for name, v in scope["headers"]}
        self.is_of_registry = registry.is_called(scope["raw_path"])
        if self.is_of_registry:
            self.headers = registry.with_bearer(self.headers)
        self.accept = self.headers.get("accept", "")
        self.route: Route | None = None
        self.caller = STRANGER
        self.warnings: list[str] = []
        self.status = 0

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status = message["status"]
            message["headers"] = headers = [*message["headers"], _NO_SNIFFING]
            if all(name != _NO_CACHING[0] for name, _ in headers):
                headers.append(_NO_CACHING)
            if self.warnings:
                headers.append(_warning_header("\n".join(self.warnings)))
        await self._send(message)

    async def fail(self, error: CatagraphError, status: int | None = None) -> None:
        """Once a stream has begun, leaving it unfinished is the only way to say so."""
        if not self.status:
            await self._response_to(error, status)(self.scope, self.receive, self.send)

    def _response_to(self, error: CatagraphError, status: int | None) -> Response:
        if self.is_of_registry:
            return registry.response_to(error, status)
        if self.route.protocol == WEB if self.route else "text/html" in self.accept:
            return error_page(error, status or errors.status_of(error), self.caller)
        return errors.response_to(error, self.accept, status)


class Application:
    """An ASGI application."""

    def __init__(self, site: Site) -> None:
        self._site = site
        router(site.store.ledger.model)
        sizes = {Lane.READ: 8, Lane.PROJECTED: 8, Lane.WRITE: 4, Lane.BULK: 2, Lane.EXPORT: 4}
        sizes |= {Lane.QUERY: site.settings.query_workers, Lane.PAST: 4}
        self._lanes = {lane: ThreadPoolExecutor(size, lane.name) for lane, size in sizes.items()}

    def close(self) -> None:
        for threads in self._lanes.values():
            threads.shutdown(cancel_futures=True)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        exchange, start = _Exchange(scope, receive, send), time.perf_counter()
        try:
            await self._serve(exchange)
        except ProposedError as error:
            # Another tool's client would take a 202 to mean that its write is stored.
            is_own = exchange.route is not None and exchange.route.protocol == OWN
            await exchange.fail(error, wire.PROPOSED if is_own else None)
        except CatagraphError as error:
            if isinstance(error, DeniedError):
                self._note_denial(exchange, error)
            if errors.status_of(error) >= 500:
                _log.error("unavailable", extra={"error": str(error)})
            await exchange.fail(error)
        except ConnectionAbortedError:
            pass
        except asyncio.CancelledError:
            await exchange.fail(UnavailableError("The server is shutting down. Try again."))
        except Exception:
            _log.exception("failed")
            await exchange.fail(UnavailableError("The server failed. Its log says why."), 500)
        self._record(exchange, time.perf_counter() - start)

    async def _serve(self, exchange: _Exchange) -> None:
        scope, headers = exchange.scope, exchange.headers
        path, query = mended(scope["raw_path"], scope["query_string"])
        try:
            route, in_path = router(self._site.store.ledger.model).find(scope["method"], path)
        except CatagraphError:
            await self._site.doorkeeper.admit(headers)  # A stranger is not told which routes exist.
            raise
        exchange.route, caller = route, STRANGER
        if route.role:
            caller = await self._site.doorkeeper.admit(headers)
            exchange.caller = caller
            caller.require(route.role)
        arguments = route.arguments(in_path, query.decode(errors="replace"))
        with ExitStack() as stack:
            if route.takes:
                settings = self._site.settings
                limit = settings.max_upload_mib if route.is_upload else settings.max_body_mib
                body = arguments["body"] = stack.enter_context(closing(Body(headers, limit)))
                await body.receive(exchange.receive)
            call = Call(
                self._site,
                caller,
                headers,
                scope["scheme"],
                route.protocol,
                warnings=exchange.warnings,
            )
            if route.lane is Lane.QUERY:
                call.is_abandoned = stack.enter_context(responses.departure(exchange.receive)).done
            is_past = arguments.get("as_of") is not None and route.lane is not Lane.QUERY
            lane = Lane.PAST if is_past else route.lane
            await self._answer(exchange, lane, partial(route.handler, call, **arguments))

    async def _answer(self, exchange: _Exchange, lane: Lane, work: Callable[[], Any]) -> None:
        if lane is Lane.LOOP:
            result = _outcome(work, exchange.accept)
        else:
            loop = asyncio.get_running_loop()
            result = await loop.run_in_executor(self._lanes[lane], _outcome, work, exchange.accept)
        if isinstance(result, partial):
            await self._answer(exchange, Lane.READ, result)
        elif isinstance(result, responses.Stream):
            await result.send(self._lanes[Lane.EXPORT], exchange.receive, exchange.send)
        else:
            await result(exchange.scope, exchange.receive, exchange.send)

    def _note_denial(self, exchange: _Exchange, error: DeniedError) -> None:
        """By the route's pattern, since a path may hold anything."""
        route, address = exchange.route, (exchange.scope.get("client") or ["nowhere"])[0]
        call = f"{route.method} {route.path}" if route else "an unknown route"
        detail = f"{errors.status_of(error)} for {call}, from {address}"
        protocol = route.protocol if route else OWN
        self._site.denials.note(exchange.caller.name or None, protocol, error.subject, detail)

    def _record(self, exchange: _Exchange, seconds: float) -> None:
        """Neither the query nor the body is logged, because either may hold a secret."""
        route, status = exchange.route, exchange.status
        labels = (route.method, route.path) if route else ("", "")
        self._site.metrics.requests(*labels, str(status)).observe(seconds)
        is_probe = route is not None and route.role is None
        facts = {
            "method": exchange.scope["method"],
            "path": exchange.scope["raw_path"].decode("latin-1"),
            "status": status,
            "ms": round(seconds * 1000, 2),
            "caller": exchange.caller.name or None,
        }
        logs.write(_log, logging.DEBUG if is_probe else logging.INFO, "request", facts)


def _warning_header(text: str) -> tuple[bytes, bytes]:
    """Proxies take only so much, so a long one says that it is cut short."""
    if len(whole := text.encode()) > _WARNING_BYTES:
        start = whole[:_WARNING_BYTES].decode(errors="ignore")
        text = f"{start}...\nThere is more. Run: catagraph policy report"
    return wire.WARNING_HEADER.encode(), quote(text, safe=" !\"#'()*+,/:;<=>?@[]").encode()


def _outcome(work: Callable[[], Any], accept: str) -> Any:
    """What can be called either sends itself, as a response does, or is more work."""
    result = work()
    is_ready = callable(result) or isinstance(result, responses.Stream)
    return result if is_ready else responses.rendered(result, accept)
