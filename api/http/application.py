"""The ASGI application. It passes each request to the FastAPI sub-application of its protocol."""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from urllib.parse import quote_from_bytes, unquote_to_bytes

from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.middleware.cors import CORSMiddleware
from starlette.responses import RedirectResponse, Response
from starlette.routing import Match
from starlette.types import ASGIApp, Receive, Scope, Send

from kg import (
    CatagraphError,
    DeniedError,
    NotFoundError,
    ProposedError,
    UnavailableError,
    UsageError,
)
from kg.cancellation import CancelledError, shielded
from kg.model.model import Model
from kg.model.structure import Document
from kg.operations import wire

from . import errors, monitoring, parameters, responses, sessions
from .calls import AppState, Call
from .errors import HttpError
from .routing import OWN, Content, Route

_log = logging.getLogger("catagraph.http")

_CLIENT_CLOSED = 499
"""What the log has for a request that was not answered, as nginx's does."""
_ASCII = bytes(range(128))

ErrorResponse = Callable[[Call, CatagraphError, int], Response]
"""Makes the response to an error, given its status."""


def json_error(call: Call, error: CatagraphError, status: int) -> Response:
    return responses.json(wire.Failure.of(error, status), status, errors.headers_of(error))


class SubApplication(FastAPI):
    """One protocol: its routes, its error body and its quirks. It holds no state of a server.

    - `protocol` is its name in the audit log.
    - It gets the requests whose paths are under `prefixes`, and with `methods` only those.
    - `start` is called once for each server, before its first request.
    - `repair` changes a request's ASGI scope before it is routed or authenticated.
    - `error_response` answers errors, and `error_content` describes that body for OpenAPI.
      With `owns_unknown_paths`, it also answers a request that has no route.
    - `schemas` gives the JSON Schemas that its routes refer to by name.
    - With `takes_cookie`, a browser's session counts, and forms are checked against forgery.
    - With `allows_origins`, pages of the sites in `--allow-origin` may call it with a token.
    """

    def __init__(
        self,
        protocol: str,
        prefixes: Sequence[str],
        routers: Iterable[APIRouter],
        *,
        methods: Sequence[str] = (),
        start: Callable[[AppState], None] | None = None,
        repair: Callable[[Scope], None] | None = None,
        error_response: ErrorResponse = json_error,
        error_content: Content | None = None,
        owns_unknown_paths: bool = False,
        schemas: Callable[[Model], Document] | None = None,
        takes_cookie: bool = False,
        allows_origins: bool = False,
        include_in_schema: bool = True,
    ) -> None:
        super().__init__(
            openapi_url=None,
            redirect_slashes=False,
            exception_handlers=dict.fromkeys(
                (CatagraphError, RequestValidationError, Exception), self._handle
            ),
            telemetry={"tracing": False, "metrics": False, "logs": False},
        )
        self.protocol, self.methods, self.start, self.repair = protocol, methods, start, repair
        self.prefixes = tuple(f"{each}/" for each in prefixes)
        self.error_response, self.error_content = error_response, error_content
        self.owns_unknown_paths, self.takes_cookie = owns_unknown_paths, takes_cookie
        self.allows_origins = allows_origins
        self.schemas, self.include_in_schema = schemas, include_in_schema
        self.declared = [r for router in routers for r in router.routes if isinstance(r, Route)]
        # `include_router` would match each request twice, and not sort across routers.
        self.router.routes += sorted(self.declared, key=lambda route: route.precedence)
        self.router.default = _leave_unanswered

    async def _handle(self, request: Request, error: Exception) -> Response:
        return self.response_to(request.scope["call"], error)

    def response_to(self, call: Call, error: Exception) -> Response:
        if isinstance(error, RequestValidationError):
            error = parameters.explained(error.errors()[0])
        if not isinstance(error, CatagraphError):
            failure = UnavailableError("The server failed. Its log says why.")
            return self.error_response(call, failure, 500)
        if isinstance(error, sessions.NotSignedInError) and call.page_request.is_navigation:
            asked = (call.scope[each] for each in ("method", "raw_path", "query_string"))
            return RedirectResponse(call.page_request.sign_in_url(*asked), 303)
        status = errors.status_of(error)
        if isinstance(error, ProposedError):
            # Another tool's client would take a 202 to mean that its write is stored.
            status = wire.PROPOSED if self.protocol == OWN else status
        elif isinstance(error, DeniedError):
            route = f"{call.route.method} {call.pattern}" if call.route else "an unknown route"
            call.note_denial(error, route)
        elif status >= 500:
            _log.error("unavailable", extra={"error": str(error)})
        return self.error_response(call, error, status)


async def _leave_unanswered(scope: Scope, receive: Receive, send: Send) -> None:
    """`Application` answers a request that has no route."""


class Application:
    """What is done for every request: the choice of a sub-application, the log and the metrics.

    Protocols share prefixes, so the first that fits gets the request. The last has to fit all.
    """

    def __init__(self, state: AppState, applications: Sequence[SubApplication]) -> None:
        self.state, self._applications = state, applications
        for each in applications:
            if each.start:
                each.start(state)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        application = self._application_for(scope)
        respond: ASGIApp = partial(self._respond, application)
        if application.allows_origins and (origins := self.state.settings.allowed_origins):
            respond = CORSMiddleware(
                respond, origins, ("GET", "POST"), ("*",), allow_private_network=True
            )
        await respond(scope, receive, send)

    async def _respond(
        self, application: SubApplication, scope: Scope, receive: Receive, send: Send
    ) -> None:
        start, raw_path = time.perf_counter(), scope["raw_path"]
        if application.repair:
            application.repair(scope)
        call = scope["call"] = Call(self.state, scope, receive, send)
        call.protocol, call.takes_cookie = application.protocol, application.takes_cookie
        try:
            # uvicorn may start a request in the context of the last one on its connection.
            with shielded(), call.cleanup:
                await self._serve(application, call)
        except (CancelledError, ConnectionAbortedError):
            call.status = call.status or _CLIENT_CLOSED
        except asyncio.CancelledError:
            stopping = UnavailableError("The server is shutting down. Try again.")
            await call.answer(application.error_response(call, stopping, 503))
        except Exception as error:
            # Starlette wraps an error that comes when a stream has begun, which stays unfinished.
            if not (call.status and isinstance(error.__cause__, CatagraphError)):
                _log.exception("failed")
            elif errors.status_of(error.__cause__) >= 500:
                _log.error("unavailable", extra={"error": str(error.__cause__)})
            await call.answer(application.response_to(call, error))
        self._record(call, raw_path, time.perf_counter() - start)
        del scope["call"]  # The cycle would keep the request until the next garbage collection.

    def _application_for(self, scope: Scope) -> SubApplication:
        path, method = scope["path"] + "/", scope["method"]
        for each in self._applications:
            if path.startswith(each.prefixes) and (not each.methods or method in each.methods):
                return each
        return self._applications[-1]

    async def _serve(self, application: SubApplication, call: Call) -> None:
        scope, model = call.scope, self.state.model
        if not scope["query_string"].isascii():  # Starlette would read it as Latin-1.
            scope["query_string"] = quote_from_bytes(scope["query_string"], _ASCII).encode()
        scope["path"] = routed_path(scope["raw_path"])
        await application(scope, call.receive, call.send)
        if call.status or call.route:
            return None
        try:
            if self.state.runtime.freshness:
                await self.state.runtime.freshness.reached()
            if self.state.model is not model:  # Another node has added types, and so routes.
                return await self._serve(application, call)
            # A stranger is not told which routes exist. A browser is answered with a page.
            if not application.owns_unknown_paths:
                application = self._applications[-1]
                call.takes_cookie = "text/html" in call.accept
            call.protocol = OWN
            await sessions.authenticate(call)
            raise self._no_route(scope)
        except CatagraphError as error:
            await call.answer(application.response_to(call, error))

    def _no_route(self, scope: Scope) -> CatagraphError:
        if not scope["path"]:
            return UsageError("The path is not UTF-8.")
        allowed = {
            route.method
            for application in self._applications
            for route in application.declared
            if route.matches({**scope, "method": route.method})[0] is Match.FULL
        }
        if listed := ", ".join(sorted(allowed)):
            return HttpError(405, f"This route takes {listed}.", {"allow": listed})
        return NotFoundError("There is no such route. /docs lists them.")

    def _record(self, call: Call, raw_path: bytes, seconds: float) -> None:
        """Neither the query nor the body is logged, because either may hold a secret."""
        method = call.scope["method"]
        labels = (method, call.pattern) if call.route else ("", "")
        self.state.metrics.requests(*labels, str(call.status)).observe(seconds)
        facts = {
            "method": method,
            "path": raw_path.decode("latin-1"),
            "status": call.status,
            "ms": round(seconds * 1000, 2),
            "caller": call.caller.name or None,
        }
        is_probe = call.route is not None and call.route.is_probe
        monitoring.log_quickly(_log, logging.DEBUG if is_probe else logging.INFO, "request", facts)


def routed_path(raw_path: bytes) -> str:
    """The path to match routes against, or empty if it is not UTF-8. A last slash is dropped.

    A name may hold a slash, so within a segment `/` and `%` stay encoded until a route has matched.
    So does a line end, at which a route's regex would stop.
    """
    if len(raw_path) > 1:
        raw_path = raw_path.removesuffix(b"/")
    if b"%" in raw_path:
        raw_path = b"/".join(
            unquote_to_bytes(each).replace(b"%", b"%25").replace(b"/", b"%2F")
            for each in raw_path.split(b"/")
        ).replace(b"\n", b"%0A")
    try:
        return raw_path.decode()
    except UnicodeDecodeError:
        return ""
