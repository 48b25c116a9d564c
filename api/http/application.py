"""The path of a request: route, caller, parameters, body, lane, response, log."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, nullcontext, suppress
from functools import partial
from typing import Any

from starlette.types import Receive, Scope, Send

from api.http import errors, logs, responses
from api.http.access import UnknownTokenError, bearer
from api.http.bodies import Body
from api.http.browsers import sessions
from api.http.browsers.visits import SAFE_METHODS
from api.http.calls import AppState, Call
from api.http.exchange import Exchange
from api.http.freshness import Freshness
from api.http.pools import Pool, Quota
from api.http.routing import OWN, Lane, Route
from api.http.table import router
from api.protocols.openmetadata.quirks import mended
from api.web.rendering import see_other
from kg import CatagraphError, DeniedError, ProposedError, UnavailableError
from kg.cancellation import CancelledError, cancelled_when, shielded
from kg.operations import wire

_log = logging.getLogger("catagraph.http")

_DOWNLOADS = 16
"""Of exports, and of queries' results, that one caller may have on the server's disk at once."""
_CLIENT_CLOSED = 499
"""What the log has for a request that was not answered, as nginx's does."""


class Application:
    """An ASGI application."""

    def __init__(self, state: AppState) -> None:
        self._state, self._public_origin = state, state.settings.public_origin
        self._has_sign_on = bool(state.settings.oidc_issuer)
        router(state.store.ledger.model)
        sizes = {Lane.READ: 10, Lane.PROJECTED: 10, Lane.WRITE: 5, Lane.BULK: 3, Lane.EXPORT: 4}
        sizes |= {Lane.QUERY: state.settings.query_workers, Lane.PAST: 4, Lane.SIGN_IN: 8}
        self._lanes = {lane: Pool(lane.name, size) for lane, size in sizes.items()}
        self._streams, self._results = Quota(_DOWNLOADS), Quota(_DOWNLOADS)
        glance = state.store.ledger.glance()
        self._freshness = Freshness(state.store, glance) if glance else None

    def close(self) -> None:
        for pool in self._lanes.values():
            pool.close()
        if self._freshness:
            self._freshness.close()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # uvicorn may start a request in the context of the last one on its connection.
        with shielded():
            await self._respond(scope, receive, send)

    async def _respond(self, scope: Scope, receive: Receive, send: Send) -> None:
        start = time.perf_counter()
        exchange = Exchange(scope, receive, send, self._public_origin, self._has_sign_on)
        try:
            await self._serve(exchange)
        except ProposedError as error:
            # Another tool's client would take a 202 to mean that its write is stored.
            is_own = exchange.route is not None and exchange.route.protocol == OWN
            await exchange.fail(error, wire.PROPOSED if is_own else None)
        except DeniedError as error:
            await self._deny(exchange, error)
        except CatagraphError as error:
            if errors.status_of(error) >= 500:
                _log.error("unavailable", extra={"error": str(error)})
            await exchange.fail(error)
        except (CancelledError, ConnectionAbortedError):
            exchange.status = exchange.status or _CLIENT_CLOSED
        except asyncio.CancelledError:
            await exchange.fail(UnavailableError("The server is shutting down. Try again."))
        except Exception:
            _log.exception("failed")
            await exchange.fail(UnavailableError("The server failed. Its log says why."), 500)
        self._record(exchange, time.perf_counter() - start)

    async def _serve(self, exchange: Exchange) -> None:
        scope = exchange.scope
        path, query = mended(scope["raw_path"], scope["query_string"])
        route, in_path = await self._route(exchange, path)
        if route.role:
            await self._admit(exchange)
            exchange.caller.require(route.role)
        with ExitStack() as stack:
            is_form = exchange.is_for_browsers and route.method not in SAFE_METHODS
            body = await self._form(exchange, route, stack) if is_form else None
            arguments = route.arguments(in_path, query.decode(errors="replace"))
            if route.takes:
                arguments["body"] = body or await self._body(exchange, route, stack)
            call = Call(
                self._state,
                exchange.caller,
                exchange.headers,
                route.protocol,
                exchange.visit,
                partial(self._lanes[Lane.READ].run, exchange.requester),
                exchange.warnings,
            )
            is_past = arguments.get("as_of") is not None and route.lane is not Lane.QUERY
            lane = Lane.PAST if is_past else route.lane
            if lane is Lane.QUICK:
                lane = Lane.READ if self._freshness else Lane.LOOP
            if route.is_cancellable and lane is not Lane.LOOP:
                gone = stack.enter_context(responses.departure(exchange.receive))
                stack.enter_context(cancelled_when(gone.done))
            place = self._results.of(exchange.requester) if lane is Lane.QUERY else nullcontext()
            async with place:
                await self._answer(exchange, lane, partial(route.handler, call, **arguments))

    async def _route(self, exchange: Exchange, path: bytes) -> tuple[Route, dict[str, str]]:
        """On a shared ledger, news may bring a model, and that brings routes."""
        ledger, method = self._state.store.ledger, exchange.scope["method"]
        model, found = ledger.model, None
        with suppress(CatagraphError):
            exchange.route, _ = found = router(model).find(method, path)
        if self._freshness and found and found[0].outlasts_outage:
            exchange.is_fresh = await self._freshness.tried()
        elif self._freshness and not (found and found[0].is_probe):
            await self._freshness.reached()
        if found is None or ledger.model is not model:
            exchange.route = None
            try:
                exchange.route, _ = found = router(ledger.model).find(method, path)
            except CatagraphError:
                await self._admit(exchange)  # A stranger is not told which routes exist.
                raise
        return found

    async def _admit(self, exchange: Exchange) -> None:
        if exchange.is_for_browsers:
            exchange.caller = await sessions.admit(self._state, exchange.visit)
        else:
            try:
                exchange.caller = await self._state.authenticator.admit(exchange.headers)
            except UnknownTokenError:
                if exchange.is_fresh:
                    raise
                message = "The ledger is away, so a new token cannot be checked. Try again."
                raise UnavailableError(message) from None

    async def _body(self, exchange: Exchange, route: Route, stack: ExitStack) -> Body:
        settings = self._state.settings
        usual = settings.max_upload_mib if route.is_upload else settings.max_body_mib
        body = stack.enter_context(closing(Body(exchange.headers, route.most_kib or usual * 1024)))
        await body.receive(exchange.receive)
        return body

    async def _form(self, exchange: Exchange, route: Route, stack: ExitStack) -> Body:
        """The one check against forgery. A proxy may add a bearer token, so the origin counts."""
        exchange.visit.require_own_origin()
        body = await self._body(exchange, route, stack)
        if not (route.role and bearer(exchange.headers)):
            check = partial(exchange.visit.require_form_token, body)
            await self._lanes[Lane.READ].run(exchange.requester, check)
        return body

    async def _answer(self, exchange: Exchange, lane: Lane, work: Callable[[], Any]) -> None:
        requester, outcome = exchange.requester, partial(_outcome, work, exchange.accept)
        result = outcome() if lane is Lane.LOOP else await self._lanes[lane].run(requester, outcome)
        if isinstance(result, partial):
            await self._answer(exchange, Lane.READ, result)
        elif isinstance(result, responses.Stream):
            async with self._streams.of(requester):
                await result.send(partial(self._lanes[Lane.EXPORT].run, requester), exchange.send)
        else:
            await result(exchange.scope, exchange.receive, exchange.send)

    async def _deny(self, exchange: Exchange, error: DeniedError) -> None:
        scope, visit = exchange.scope, exchange.visit
        if isinstance(error, sessions.NotSignedInError) and visit.is_navigation:
            way = visit.way_to_sign_in(scope["method"], scope["raw_path"], scope["query_string"])
            await exchange.answer(see_other(way))
        else:
            self._note_denial(exchange, error)
            await exchange.fail(error)

    def _note_denial(self, exchange: Exchange, error: DeniedError) -> None:
        """By the route's pattern, since a path may hold anything."""
        route, address = exchange.route, exchange.visit.address
        call = f"{route.method} {route.path}" if route else "an unknown route"
        detail = f"{errors.status_of(error)} for {call}, from {address}"
        protocol = route.protocol if route else OWN
        self._state.denials.note(exchange.caller.name or None, protocol, error.subject, detail)

    def _record(self, exchange: Exchange, seconds: float) -> None:
        """Neither the query nor the body is logged, because either may hold a secret."""
        route, status = exchange.route, exchange.status
        labels = (route.method, route.path) if route else ("", "")
        self._state.metrics.requests(*labels, str(status)).observe(seconds)
        is_probe = route is not None and route.is_probe
        facts = {
            "method": exchange.scope["method"],
            "path": exchange.scope["raw_path"].decode("latin-1"),
            "status": status,
            "ms": round(seconds * 1000, 2),
            "caller": exchange.caller.name or None,
        }
        logs.write(_log, logging.DEBUG if is_probe else logging.INFO, "request", facts)


def _outcome(work: Callable[[], Any], accept: str) -> Any:
    """What can be called either sends itself, as a response does, or is more work."""
    result = work()
    is_ready = callable(result) or isinstance(result, responses.Stream)
    return result if is_ready else responses.rendered(result, accept)
