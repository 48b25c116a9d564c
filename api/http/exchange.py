"""One request and its answer: the headers that every answer has, and the form of an error."""

from urllib.parse import quote

from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from api.http import errors
from api.http.access import STRANGER
from api.http.browsers.visits import PageRequest
from api.http.routing import WEB, Route
from api.mcp import discovery
from api.protocols.registry import protocol as registry
from api.web import rendering
from kg import CatagraphError, NotFoundError
from kg.model.actors import MCP
from kg.operations import wire

_WARNING_BYTES = 1000
_RETRY_AFTER = (b"retry-after", b"1")
_OF_ALL = {b"x-content-type-options": b"nosniff", b"cache-control": b"no-store"}
_OF_PAGES = _OF_ALL | {name.encode(): value.encode() for name, value in rendering.HEADERS.items()}


class Exchange:
    def __init__(
        self, scope: Scope, receive: Receive, send: Send, public_origin: str, has_sign_on: bool
    ) -> None:
        self._has_sign_on = has_sign_on
        self.scope, self.receive, self._send = scope, receive, send
        self.headers = _headers(scope)
        self.is_of_registry = registry.is_called(scope["raw_path"])
        if self.is_of_registry:
            self.headers = registry.with_bearer(self.headers)
        self.accept = self.headers.get("accept", "")
        address = (scope.get("client") or ["nowhere"])[0]
        self.visit = PageRequest(self.headers, scope["scheme"], public_origin, address)
        self.route: Route | None = None
        self.caller = STRANGER
        self.warnings: list[str] = []
        self.status = 0
        self.is_fresh = True
        """Whether this node knows all that the ledger had when the request came."""

    @property
    def is_for_browsers(self) -> bool:
        """Whether a cookie counts. With no route, all that it can get is a page which says so."""
        if self.route:
            return self.route.protocol == WEB or self.route.takes_cookie
        return "text/html" in self.accept and not self.is_of_registry

    @property
    def requester(self) -> tuple[str | None, str]:
        """Whose share of the threads it uses. Strangers are told apart by their addresses."""
        return self.caller.name, self.visit.address if self.caller is STRANGER else ""

    async def send(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            self.status, own = message["status"], dict(message["headers"])
            usual = _OF_PAGES if own.get(b"content-type", b"").startswith(b"text/html") else _OF_ALL
            added = [header for header in usual.items() if header[0] not in own]
            if self.is_for_browsers:
                added += self.visit.cookies.headers()
            if self.status == 503:
                added.append(_RETRY_AFTER)
            if self.warnings:
                added.append(_warning_header("\n".join(self.warnings)))
            message["headers"] = [*message["headers"], *added]
        await self._send(message)

    async def answer(self, response: Response) -> None:
        await response(self.scope, self.receive, self.send)

    async def fail(self, error: CatagraphError, status: int | None = None) -> None:
        """Once a stream has begun, leaving it unfinished is the only way to say so."""
        if not self.status:
            await self.answer(self._response_to(error, status))

    def _response_to(self, error: CatagraphError, status: int | None) -> Response:
        if self.is_of_registry:
            return registry.response_to(error, status)
        is_of_page = self.route is not None and self.route.protocol == WEB
        if is_of_page or (self.is_for_browsers and "text/html" in self.accept):
            if self.route is None and isinstance(error, NotFoundError):
                error = NotFoundError("There is no page at this address. Check it, or search.")
            status = status or errors.status_of(error)
            return rendering.error_page(error, status, self.caller, self.visit)
        response = errors.response_to(error, self.accept, status)
        is_of_mcp = self.route is not None and self.route.protocol == MCP
        if response.status_code == 401 and is_of_mcp and self._has_sign_on:
            response.headers["www-authenticate"] += f", {discovery.challenge(self.visit.origin)}"
        return response


def _headers(scope: Scope) -> dict[str, str]:
    """Cookies that came by HTTP/2 may be passed on in several lines."""
    headers = {name.decode("latin-1"): v.decode("latin-1") for name, v in scope["headers"]}
    if "cookie" in headers:
        lines = (value for name, value in scope["headers"] if name == b"cookie")
        headers["cookie"] = b"; ".join(lines).decode("latin-1")
    return headers


def _warning_header(text: str) -> tuple[bytes, bytes]:
    """Proxies take only so much, so a long one says that it is cut short."""
    if len(whole := text.encode()) > _WARNING_BYTES:
        start = whole[:_WARNING_BYTES].decode(errors="ignore")
        text = f"{start}...\nThere is more. Run: catagraph policy report"
    return wire.WARNING_HEADER.encode(), quote(text, safe=" !\"#'()*+,/:;<=>?@[]").encode()
