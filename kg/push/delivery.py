"""What every target's protocol has to do, and the HTTP calls that it does it with."""

import re
import ssl
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import httpx
import orjson

from kg.errors import CatagraphError, DeniedError, UnavailableError, UsageError
from kg.findings import Finding
from kg.model.pushes import TOKEN_VARIABLE, Item, Target
from kg.model.structure import Document
from kg.operations.wire import PROPOSED

Outcome = tuple[Item, str | None]
"""An item, and why the target has refused it, if it has."""

_TIMEOUT = httpx.Timeout(120, connect=10)
_LONGEST_MESSAGE = 500
_PASSING = (408, 429)
_NOT_EMPTY = re.compile(r" is not empty| holds \d+ more, such as ")


class TargetRefusedError(CatagraphError):
    """The target does not take one request, and may take others."""


class Delivery:
    """A failure that concerns the whole target is raised, and ends the push."""

    peer = ""
    """The target's own id, if it tells one."""

    def __init__(self, target: Target, token: str | None) -> None:
        self.target, self.token = target, (token or "").strip()
        if not (self.token.isascii() and self.token.isprintable()):
            raise UsageError(
                "The target's token holds characters that no token has. Copy it again."
            )
        self.sources: tuple[str, ...] = (target.to,)
        """The sources under which the target writes here, unless the user names others."""
        self.warnings: list[Finding] = []
        headers = {"authorization": f"Bearer {self.token}"} if self.token else {}
        # Loading the usual authorities takes longer than most calls do, and plain HTTP needs none.
        verify = target.url.startswith("https:") or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self._http = httpx.Client(headers=headers, timeout=_TIMEOUT, verify=verify)

    def close(self) -> None:
        self._http.close()

    def greet(self) -> None:
        """Makes sure that the address is that of the right tool."""
        raise NotImplementedError

    def update(self, items: Sequence[Item]) -> Iterator[Outcome]:
        raise NotImplementedError

    def remove(self, items: Sequence[Item]) -> Iterator[Outcome]:
        raise NotImplementedError

    def has(self, place: Document, full_name: str) -> bool:
        """Whether an entity has this name now. A former name does not count."""
        raise NotImplementedError

    def rename(self, place: Document, full_name: str, name: str) -> None:
        raise NotImplementedError

    def each(self, items: Sequence[Item], send: Callable[[Item], object]) -> Iterator[Outcome]:
        for item in items:
            yield item, refusal_of(partial(send, item))

    def call(
        self, method: str, path: str, body: Any = None, *, media_type: str = "", **query: Any
    ) -> Any:
        """The answer's JSON. It is `None` if a GET or a DELETE finds nothing."""
        headers = {"content-type": media_type or "application/json", **self.headers()}
        content, url = None if body is None else orjson.dumps(body), self.target.url + path
        try:
            answer = self._http.request(method, url, content=content, params=query, headers=headers)
        except httpx.InvalidURL as error:
            raise TargetRefusedError(f"this cannot be sent: {error}") from None
        except httpx.HTTPError as error:
            raise self.unavailable(str(error).rstrip(".") or type(error).__name__) from None
        status, data = answer.status_code, None
        with suppress(orjson.JSONDecodeError):
            data = orjson.loads(answer.content)
        if status == PROPOSED and isinstance(data, dict) and "message" in data:
            self.warnings.append(Finding(self.hidden(str(data["message"]))))
            return None
        if answer.is_success or (status == httpx.codes.NOT_FOUND and method in ("GET", "DELETE")):
            return data if answer.is_success else None
        said = data.get("message") if isinstance(data, dict) else None
        cause = self.hidden(f"{status} {said or answer.reason_phrase}")
        if status in (httpx.codes.UNAUTHORIZED, httpx.codes.FORBIDDEN):
            raise self.denied(cause)
        if answer.is_client_error and status not in _PASSING:
            raise TargetRefusedError(cause)
        raise self.unavailable(f"it answered {cause}")

    def headers(self) -> dict[str, str]:
        return {}

    def hidden(self, message: str) -> str:
        """A target's words, shortened, and without the token if it has repeated that."""
        message = message.replace(self.token, "***") if self.token else message
        return " ".join(message.split())[:_LONGEST_MESSAGE].rstrip(".")

    def denied(self, cause: str) -> DeniedError:
        return DeniedError(
            f"The push to {self.target} was denied: {cause}. "
            f"Give a token that may write there, in {TOKEN_VARIABLE}."
        )

    def unavailable(self, cause: str) -> UnavailableError:
        return UnavailableError(
            f"Cannot push to {self.target}: {self.hidden(cause)}. The next push goes on from here."
        )

    def wrong_address(self, example: str) -> UsageError:
        return UsageError(
            f"{self.target.url} does not answer as {self.target.to} does. "
            f"Check --to, and give an address such as {example}."
        )


def refusal_of(send: Callable[[], object]) -> str | None:
    try:
        send()
    except TargetRefusedError as error:
        return str(error)
    return None


def is_not_empty(refusal: str) -> bool:
    """Whether OpenMetadata or a Catagraph has kept a container because of what it holds."""
    return _NOT_EMPTY.search(refusal) is not None


def body_of(item: Item) -> Document:
    assert item.body is not None
    return item.body
