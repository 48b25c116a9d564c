"""Requests to a server, with its errors raised as the library's own."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import unquote

import httpx
import msgspec

from kg.errors import CatagraphError, UnavailableError, UsageError, warn
from kg.operations import wire
from kg.runtime.folder import Address

_T = TypeVar("_T")

_PATIENCE = 300
"""Seconds of silence after which a read is given up. A write may rightly take longer."""


class Connection:
    def __init__(self, address: Address, *, is_near: bool) -> None:
        """A server that `is_near` is on this machine, and so is not reached through a proxy."""
        if address.token and not (address.token.isascii() and address.token.isprintable()):
            raise UsageError("The token holds characters that no token has. Copy it again.")
        headers = {"accept": wire.MEDIA_TYPE}
        if address.token:
            headers["authorization"] = f"Bearer {address.token.strip()}"
        try:
            url = httpx.URL(address.url.rstrip("/").removesuffix("/api"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError("A server's address is a URL, such as http://127.0.0.1:8585.")
        self._name = str(url.copy_with(userinfo=b""))
        self._client = httpx.Client(
            base_url=url,
            headers=headers,
            verify=_trust(url, address.certificate),
            trust_env=not is_near,
        )

    def close(self) -> None:
        self._client.close()

    def call(self, result: type[_T], method: str, path: str, body: Any = None, **query: Any) -> _T:
        content = None if body is None else _encode(body)
        with self.exchange(method, path, query, content, "application/json") as response:
            return self.decode(response, result)

    def decode(self, response: httpx.Response, result: type[_T], rest: bytes | None = None) -> _T:
        """`rest` is the end of a body whose start has been read."""
        try:
            return msgspec.json.decode(response.read() if rest is None else rest, type=result)
        except msgspec.DecodeError:
            raise self._stranger(response) from None

    @contextmanager
    def exchange(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        content: Any = None,
        media_type: str = "",
    ) -> Iterator[httpx.Response]:
        """A successful response, whose body is still to be read."""
        params = {name: value for name, value in query.items() if value is not None}
        headers = {} if content is None else {"content-type": media_type}
        timeout = httpx.Timeout(_PATIENCE if method == "GET" else None, connect=10)
        try:
            with self._client.stream(
                method, path, params=params, content=content, headers=headers, timeout=timeout
            ) as response:
                if not response.is_success or response.status_code == wire.PROPOSED:
                    raise self._failure(response)
                if warning := response.headers.get(wire.WARNING_HEADER):
                    warn(unquote(warning))
                yield response
        except (UnicodeEncodeError, httpx.InvalidURL) as error:
            raise UsageError(f"This cannot be sent: {error}. Use less text, in UTF-8.") from None
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise UnavailableError(f"Cannot use the server at {self._name}: {cause}.") from error

    def _failure(self, response: httpx.Response) -> CatagraphError:
        return self.decode(response, wire.Failure).as_error()

    def _stranger(self, response: httpx.Response) -> UnavailableError:
        return UnavailableError(
            f"{self._name} answered {response.status_code}, and not as Catagraph does. "
            "Check the address."
        )


def _encode(body: Any) -> bytes:
    try:
        return msgspec.json.encode(body)
    except (TypeError, UnicodeEncodeError) as error:
        raise UsageError(f"This cannot be sent: {error}. Use text, in UTF-8.") from None


def _trust(url: httpx.URL, certificate: str | None) -> ssl.SSLContext | bool:
    if certificate:
        context = ssl.create_default_context(cadata=certificate)
        context.check_hostname = False
        context.verify_flags = ssl.VERIFY_X509_PARTIAL_CHAIN
        return context
    # Loading the usual authorities takes longer than most calls do, and this trusts none.
    return True if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
