"""Errors as HTTP has them. Every body has `code` and `message`, as OpenMetadata's client needs."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import orjson
from starlette.responses import Response

from kg import errors
from kg.operations import wire

_STATUSES: dict[type[errors.CatagraphError], int] = {
    errors.NotFoundError: 404,
    errors.DeniedError: 403,
    errors.ProposedError: 403,
    errors.ExpiredError: 410,
    errors.LimitError: 422,
    errors.UsageError: 400,
    errors.RefusedError: 400,
    errors.CatagraphError: 503,
}


class HttpError(errors.UsageError):
    """A wrong call that HTTP has a status of its own for."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


class UnauthenticatedError(HttpError, errors.DeniedError):
    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(401, message, {"www-authenticate": 'Bearer realm="catagraph"'})
        self.subject = subject


def status_of(error: errors.CatagraphError) -> int:
    if isinstance(error, HttpError):
        return error.status
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def headers_of(error: errors.CatagraphError) -> Mapping[str, str]:
    return (error.headers or {}) if isinstance(error, HttpError) else {}


def response_to(error: errors.CatagraphError, accept: str, status: int | None = None) -> Response:
    status = status or status_of(error)
    headers = headers_of(error)
    failure = wire.Failure.of(error)
    failure = replace(failure, message=failure.message.encode(errors="replace").decode())
    if accept == wire.MEDIA_TYPE:
        return Response(msgspec.json.encode(failure), status, headers, wire.MEDIA_TYPE)
    body: dict[str, object] = {"code": status, "message": failure.message}
    if failure.findings:
        body["refused"] = [finding.as_json() for finding in failure.findings]
    if failure.proposal:
        body["proposal"] = failure.proposal
    if failure.candidates:
        body["candidates"] = failure.candidates
    return Response(orjson.dumps(body), status, headers, "application/json")
