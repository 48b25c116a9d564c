"""Runs operations on a server. Each request is made from the operation's row in the table."""

import ssl
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from typing import Any, BinaryIO, TypeVar, cast
from urllib.parse import quote, unquote

import httpx
import msgspec

from kg import results
from kg.errors import UnavailableError, UsageError, warn
from kg.findings import reading_order
from kg.model.model import BUILT_IN
from kg.model.references import Reference
from kg.model.reports import ValidationReport
from kg.model.sparql import QueryResult
from kg.model.times import for_a_server
from kg.operations import wire
from kg.operations.base import Operation, Parameter, Spec
from kg.operations.lineage import Sparql
from kg.runtime.folder import ServerAddress

_R = TypeVar("_R")

_READ_TIMEOUT = 300
"""Seconds of silence after which a GET is given up. A write may rightly take longer."""


class Client:
    def __init__(self, address: ServerAddress, *, is_local: bool, via: str | None = None) -> None:
        """A server that `is_local` is on this machine, and so is not reached through a proxy.

        `via` is the protocol by which writes have come to this process, for the audit log.
        """
        if address.token and not (address.token.isascii() and address.token.isprintable()):
            raise UsageError("The token holds characters that no token has. Copy it again.")
        headers = {"accept": "application/json", wire.EXTRAS_HEADER: "true"}
        if address.token:
            headers["authorization"] = f"Bearer {address.token.strip()}"
        try:
            url = httpx.URL(address.url.rstrip("/").removesuffix("/api"))
        except httpx.InvalidURL:
            url = httpx.URL()
        if url.scheme not in ("http", "https") or not url.host:
            raise UsageError("A server's address is a URL, such as http://127.0.0.1:8585.")
        self._name, self._via = str(url.copy_with(userinfo=b"")), via
        self._http = httpx.Client(
            base_url=url,
            headers=headers,
            verify=_trust(url, address.certificate),
            trust_env=not is_local,
        )

    def close(self) -> None:
        self._http.close()

    def run(self, operation: Operation[_R]) -> _R:
        if isinstance(operation, Sparql):
            return cast(_R, self._sparql(operation))
        spec = operation.spec
        path, query, body = _arguments(operation)
        if spec.takes_via:
            query["via"] = self._via
        if spec.is_upload:
            return cast(_R, self._upload(operation, path, query))
        content = _encode(body) if spec.body else None
        with self._request(spec.method, path, query, content) as response:
            if open_output := getattr(operation, "output", None):
                return cast(_R, self._download(spec, response, open_output))
            return cast(_R, self._result(spec, response, response.read()))

    def _upload(self, operation: Operation[Any], path: str, query: dict[str, Any]) -> Any:
        """The report also gets the warnings about files that were not sent."""
        from kg.formats import bundles

        spec, files = operation.spec, operation.upload()
        with tempfile.TemporaryFile() as archive:
            warnings = bundles.pack(files.inputs, files.shapes, archive, reads_sql=files.reads_sql)
            archive.seek(0)
            with self._request(spec.method, path, query, archive, wire.ARCHIVE) as response:
                report = self._result(spec, response, response.read())
        return report.replace(warnings=sorted(warnings + report.warnings, key=reading_order))

    def _download(
        self, spec: Spec, response: httpx.Response, open_output: Callable[[], BinaryIO]
    ) -> Any:
        stream, chunks, last = open_output(), response.iter_bytes(), bytearray()
        if spec.result is None:
            return stream.writelines(chunks)
        for chunk in chunks:
            content, end, rest = chunk.rpartition(wire.END_OF_STREAM)
            if end:
                stream.write(last + content)
                last = bytearray(end + rest)
            elif last:
                last += chunk
            else:
                stream.write(chunk)
        return self._result(spec, response, bytes(last[1:]))

    def _sparql(self, operation: Sparql) -> QueryResult:
        query = asdict(operation.limits) if operation.limits else {}
        query["asOf"] = for_a_server(operation.as_of)
        content = operation.query.encode(errors="surrogatepass")
        request = ("POST", operation.spec.path, query, content, "application/sparql-query")
        with self._request(*request) as response:
            return QueryResult.of(response.headers["content-type"], response.read())

    @contextmanager
    def _request(
        self,
        method: str,
        path: str,
        query: dict[str, Any],
        content: Any,
        media_type: str = "application/json",
    ) -> Iterator[httpx.Response]:
        """Yields a successful response, unread. Any other is raised as the library's own error."""
        params = {name: value for name, value in query.items() if value is not None}
        headers = {} if content is None else {"content-type": media_type}
        timeout = httpx.Timeout(_READ_TIMEOUT if method == "GET" else None, connect=10)
        try:
            with self._http.stream(
                method, path, params=params, content=content, headers=headers, timeout=timeout
            ) as response:
                if _is_failure(response):
                    raise self._decode(response, response.read(), wire.Failure).as_error()
                if warning := response.headers.get(wire.WARNING_HEADER):
                    warn(unquote(warning))
                yield response
        except (UnicodeEncodeError, httpx.InvalidURL) as error:
            raise UsageError(f"This cannot be sent: {error}. Use less text, in UTF-8.") from None
        except httpx.HTTPError as error:
            cause = str(error).rstrip(".") or type(error).__name__
            raise UnavailableError(f"Cannot use the server at {self._name}: {cause}.") from error

    def _result(self, spec: Spec, response: httpx.Response, content: bytes) -> Any:
        if response.headers.get("content-type", "").startswith("image/svg+xml"):
            return content.decode()
        if spec.result is ValidationReport:
            return self._decode(response, content, wire.ShaclReport).as_report()
        decoded = self._decode(response, content, spec.response)
        return getattr(decoded, spec.result_key) if spec.result_key else decoded

    def _decode(self, response: httpx.Response, content: bytes, wanted: type[_R]) -> _R:
        try:
            return results.decode(content, wanted)
        except msgspec.DecodeError:
            raise UnavailableError(
                f"{self._name} answered {response.status_code}, and not as Catagraph does. "
                "Check the address."
            ) from None


def _is_failure(response: httpx.Response) -> bool:
    """An ingestion that takes no record has the status 400, but its body is still a report."""
    if response.status_code == httpx.codes.BAD_REQUEST:
        with suppress(msgspec.DecodeError):
            return "stored" not in msgspec.json.decode(response.read(), type=dict)
    return not response.is_success or response.status_code == wire.PROPOSED


def _arguments(operation: Operation[Any]) -> tuple[str, dict[str, Any], dict[str, Any]]:
    """The path, the query and the body."""
    spec, in_path, query, body = operation.spec, {}, {}, {}
    for parameter in spec.parameters:
        value = _plain(parameter, getattr(operation, parameter.name))
        if parameter.name in spec.body:
            body[parameter.http_name] = value
        elif f"{{{parameter.name}}}" in spec.path:
            in_path[parameter.name] = _segment(value)
        else:
            query[parameter.http_name] = value
    return spec.path.format_map(in_path), query, body


def _plain(parameter: Parameter, value: Any) -> Any:
    """A time or a reference object becomes text."""
    if parameter.is_time:
        return for_a_server(value)
    if isinstance(value, tuple):
        return [_plain(parameter, each) for each in value]
    if isinstance(value, dict) and parameter.type != dict[str, str]:
        known = Reference.of(value, BUILT_IN)
        return known.id or (f"{known.type}:{known.name}" if known.type else known.text)
    return value


def _segment(value: object) -> str:
    if value in ("", None):
        raise UsageError("Give a name.")
    return quote(str(value), safe="", errors="replace").replace(".", "%2E")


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
    # Loading the usual authorities takes longer than most calls do, and plain HTTP needs none.
    return True if url.scheme == "https" else ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
