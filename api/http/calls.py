"""What a route is given: the request, who made it, and the server's own parts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack, closing
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar
from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from kg import DeniedError, UnavailableError
from kg.model.model import Model
from kg.operations import wire
from kg.operations.base import Session
from kg.runtime.server import ServerRuntime

from .access import ANONYMOUS, Authenticator
from .bodies import Body
from .errors import HttpError, status_of
from .monitoring import Metrics
from .page_requests import PageRequest
from .pools import PoolName, Pools
from .settings import Settings

if TYPE_CHECKING:
    from .routing import Route

_T = TypeVar("_T")

_WARNING_BYTES = 1000
_OF_ALL = {b"x-content-type-options": b"nosniff", b"cache-control": b"no-store"}
_OF_PAGES = _OF_ALL | {
    b"content-security-policy": (
        b"default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        b"connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    b"referrer-policy": b"same-origin",
    b"x-frame-options": b"DENY",
    b"cross-origin-opener-policy": b"same-origin",
    b"cross-origin-resource-policy": b"same-origin",
}


class AppState:
    """What the requests to one server share."""

    def __init__(
        self, runtime: ServerRuntime, settings: Settings, authenticator: Authenticator
    ) -> None:
        self.runtime, self.settings, self.authenticator = runtime, settings, authenticator
        self.public_origin = settings.public_origin
        self.metrics = Metrics(runtime)
        self.pools = Pools(settings.query_workers)
        self.draining = asyncio.Event()

    @property
    def model(self) -> Model:
        return self.runtime.model

    def close(self) -> None:
        self.pools.close()


class Call:
    """One request: who made it, and what its response has to carry."""

    protocol: str
    """The protocol's name in the audit log."""
    takes_cookie: bool
    """Whether a browser's session counts."""
    route: "Route | None" = None
    pattern = ""
    caller = ANONYMOUS
    is_fresh = True
    """Whether this node knows all that the ledger had when the request came."""
    status = 0
    """The response's status, once it has begun."""
    _body: Body | None = None

    def __init__(self, state: AppState, scope: Scope, receive: Receive, send: Send) -> None:
        self.state, self.scope, self.receive, self._send = state, scope, receive, send
        self.headers = _headers(scope)
        self.accept = self.headers.get("accept", "")
        self.warnings: list[str] = []
        """Sent in a header, for a write that returns no report."""
        self.cleanup = ExitStack()
        """Closed when the response has been sent."""

    @cached_property
    def page_request(self) -> PageRequest:
        return PageRequest(self.headers, self.scope["scheme"], self.state.public_origin)

    @property
    def address(self) -> str:
        """The IP address of the client, or of its proxy."""
        return str((self.scope.get("client") or ["nowhere"])[0])

    @property
    def requester(self) -> tuple[str | None, str]:
        """Whose share of the threads the call uses. Anonymous callers differ by address."""
        return self.caller.name, self.address if self.caller is ANONYMOUS else ""

    @property
    def session(self) -> Session:
        """Runs operations as the caller."""
        return self.state.runtime.session(
            self.caller.acting_by(self.protocol), self.warnings.append
        )

    def run_in(self, pool: PoolName, work: Callable[[], _T]) -> Awaitable[_T]:
        return self.state.pools[pool].run(self.requester, work)

    async def body(self, most_kib: int) -> Body:
        """The request's body, which the first call receives."""
        if self._body is None:
            self._body = self.cleanup.enter_context(closing(Body(self.headers, most_kib)))
            await self._body.receive(self.receive)
        return self._body

    async def send(self, message: Message) -> None:
        """Adds the headers that every response has."""
        if message["type"] == "http.response.start":
            self.status, own = message["status"], dict(message["headers"])
            usual = _OF_PAGES if own.get(b"content-type", b"").startswith(b"text/html") else _OF_ALL
            added = [header for header in usual.items() if header[0] not in own]
            if self.takes_cookie:
                added += self.page_request.cookies.headers()
            if self.status == 503:
                added.append((b"retry-after", b"1"))
            if self.warnings:
                added.append(_warning_header("\n".join(self.warnings)))
            message["headers"] = [*message["headers"], *added]
        await self._send(message)

    async def answer(self, response: Response) -> None:
        """Does nothing if a response has begun."""
        if not self.status:
            await response(self.scope, self.receive, self.send)

    def note_denial(self, error: DeniedError, route: str) -> None:
        """Records a denied call in the audit log."""
        detail = f"{status_of(error)} for {route}, from {self.address}"
        self.state.runtime.denials.note(
            self.caller.name or None, self.protocol, error.subject, detail
        )

    def is_still_allowed(self) -> bool:
        """Authenticates again, because a long call may outlast its token."""
        try:
            return self.state.authenticator.identify(self.headers) == self.caller
        except (DeniedError, UnavailableError):
            return False

    def preferred(self, offered: Sequence[str]) -> str | None:
        """The media type that `Accept` likes best. Of equals, the first that is offered."""
        accept = self.headers.get("accept") or "*/*"
        if accept in ("*/*", offered[0]):
            return offered[0]
        weights = dict(map(_weighed, accept.lower().split(",")))

        def weight(media_type: str) -> float:
            ranges = (media_type, f"{media_type.partition('/')[0]}/*", "*/*")
            return next((weights[each] for each in ranges if each in weights), 0)

        best = max(offered, key=weight)
        return best if weight(best) > 0 else None

    def negotiate(self, offered: Sequence[str]) -> str:
        if chosen := self.preferred(offered):
            return chosen
        raise HttpError(406, f"Accept one of: {', '.join(offered)}.")


def _weighed(entry: str) -> tuple[str, float]:
    media_range, *parameters = (part.strip() for part in entry.split(";"))
    try:
        return media_range, next((float(p[2:]) for p in parameters if p.startswith("q=")), 1.0)
    except ValueError:
        return media_range, 0


def _headers(scope: Scope) -> dict[str, str]:
    """Cookies that came by HTTP/2 may be passed on in several lines."""
    headers = {name.decode("latin-1"): v.decode("latin-1") for name, v in scope["headers"]}
    if "cookie" in headers:
        lines = (value for name, value in scope["headers"] if name == b"cookie")
        headers["cookie"] = b"; ".join(lines).decode("latin-1")
    return headers


def _warning_header(text: str) -> tuple[bytes, bytes]:
    """Proxies limit a header's size, so a long warning is cut short, and says so."""
    if len(whole := text.encode()) > _WARNING_BYTES:
        start = whole[:_WARNING_BYTES].decode(errors="ignore")
        text = f"{start}...\nThere is more. Run: catagraph policy report"
    return wire.WARNING_HEADER.encode(), quote(text, safe=" !\"#'()*+,/:;<=>?@[]").encode()
