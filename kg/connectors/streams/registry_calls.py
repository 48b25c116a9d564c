"""Bounded GET requests to one Confluent-compatible registry, and to no other host."""

import ssl
import time
from typing import TypeVar

import httpx
import msgspec

from kg.connectors.streams.endpoints import Endpoint
from kg.errors import UnavailableError, UsageError
from kg.model.limits import MEBIBYTE

_T = TypeVar("_T")

MAX_ANSWER_BYTES = 64 * MEBIBYTE
MAX_TOTAL_BYTES = 256 * MEBIBYTE
_TRIES = 4
_LONGEST_WAIT = 5


class BadAnswerError(UnavailableError):
    """The registry answered one request, but not with what was asked for."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


class _Fault(msgspec.Struct):
    message: str = ""


class Calls:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, self._bytes = endpoint, 0
        self._lost: str | None = None
        """Why it cannot be reached. Each further request would wait as long."""
        # A compressed answer could not be bounded as it arrives.
        headers = {"accept-encoding": "identity"}
        headers["accept"] = "application/vnd.schemaregistry.v1+json, application/json"
        if token := endpoint.parameters.get("token"):
            headers["authorization"] = f"Bearer {token}"
        self._client = httpx.Client(
            auth=(endpoint.user, endpoint.password or "") if endpoint.user else None,
            headers=headers,
            verify=_trust(endpoint),
            timeout=endpoint.timeout,
        )

    def close(self) -> None:
        self._client.close()

    def get(self, path: str, form: type[_T], **parameters: str | int) -> _T:
        if self._lost:
            raise UnavailableError(self._lost)
        try:
            status, body = self._fetch(httpx.URL(self._endpoint.address + path, params=parameters))
        except (httpx.HTTPError, httpx.InvalidURL, ssl.SSLError) as error:
            cause = self._endpoint.cause(error) or type(error).__name__
            raise self._lose(cause, "Check that it is running, and the URL.") from None
        try:
            if status == httpx.codes.OK:
                return msgspec.json.decode(body, type=form)
            said = f"{status} {msgspec.json.decode(body, type=_Fault).message}"
        except (ValueError, RecursionError) as error:
            said = f"what no registry would ({error})" if status == httpx.codes.OK else str(status)
        cure = "the user and password, or the token" if status in (401, 403) else "the URL"
        cause = self._endpoint.cause(f"GET {path} answered {said}")
        raise BadAnswerError(
            f"Cannot read {self._endpoint.address}: {cause}. Check {cure}.", status
        )

    def _fetch(self, url: httpx.URL) -> tuple[int, bytes]:
        for tries_left in reversed(range(_TRIES)):
            deadline = time.monotonic() + self._endpoint.timeout
            with self._client.stream("GET", url) as response:
                body = self._body(response, deadline)
            if response.next_request:
                target = response.next_request.url
                if (target.scheme, target.netloc) != (url.scheme, url.netloc):
                    cause = self._endpoint.cause(
                        f"it redirects to {target.scheme}://{target.netloc.decode()}"
                    )
                    raise self._lose(cause, "If you trust that place, crawl its URL.")
                url = target
            elif response.status_code == httpx.codes.TOO_MANY_REQUESTS and tries_left:
                asked = response.headers.get("retry-after", "")
                time.sleep(min(int(asked[:4]) if asked.isdecimal() else 1, _LONGEST_WAIT))
            else:
                break
        return response.status_code, body

    def _body(self, response: httpx.Response, deadline: float) -> bytes:
        body = bytearray()
        for chunk in response.iter_raw():
            body += chunk
            self._bytes += len(chunk)
            if len(body) > MAX_ANSWER_BYTES or self._bytes > MAX_TOTAL_BYTES:
                one, total = MAX_ANSWER_BYTES // MEBIBYTE, MAX_TOTAL_BYTES // MEBIBYTE
                cause = f"it sends more than {one} MiB at once, or {total} MiB in all"
                raise self._lose(cause, "Use a login that sees fewer subjects.")
            if time.monotonic() > deadline:
                raise self._lose("it answers too slowly", "Raise the URL's timeout.")
        return bytes(body)

    def _lose(self, cause: str, cure: str) -> UnavailableError:
        self._lost = f"Cannot read {self._endpoint.address}: {cause}. {cure}"
        return UnavailableError(self._lost)


def _trust(endpoint: Endpoint) -> ssl.SSLContext:
    given = endpoint.parameters
    if endpoint.scheme == "http":
        if given.keys() & {"ca", "cert", "key"}:
            raise UsageError('The URL\'s "ca", "cert" and "key" need https://. Correct it.')
        return ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    try:
        context = (
            ssl.create_default_context(cafile=given["ca"])
            if "ca" in given
            else httpx.create_ssl_context()
        )
        if "cert" in given:
            # With no password at all, OpenSSL would prompt for one.
            context.load_cert_chain(given["cert"], given.get("key"), given.get("key_password", ""))
    except OSError as error:
        raise UsageError(
            f"The certificates for {endpoint.address} cannot be read: {endpoint.cause(error)}. "
            'Give PEM files as "ca", "cert" and "key", and any "key_password".'
        ) from None
    return context
