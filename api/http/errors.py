"""Errors as HTTP has them. Every body has `code` and `message`, as OpenMetadata's client needs."""

from collections.abc import Mapping

from kg import (
    CatagraphError,
    DeniedError,
    ExpiredError,
    LimitError,
    NotFoundError,
    ProposedError,
    RefusedError,
    UsageError,
)

_STATUSES: dict[type[CatagraphError], int] = {
    NotFoundError: 404,
    DeniedError: 403,
    ProposedError: 403,
    ExpiredError: 410,
    LimitError: 422,
    UsageError: 400,
    RefusedError: 400,
    CatagraphError: 503,
}


class HttpError(UsageError):
    """A wrong call that HTTP has a status of its own for."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.headers = headers


class UnauthenticatedError(HttpError, DeniedError):
    def __init__(self, message: str, subject: str | None = None) -> None:
        super().__init__(401, message, {"www-authenticate": 'Bearer realm="catagraph"'})
        self.subject = subject


def status_of(error: CatagraphError) -> int:
    if isinstance(error, HttpError):
        return error.status
    return next(status for kind, status in _STATUSES.items() if isinstance(error, kind))


def headers_of(error: CatagraphError) -> Mapping[str, str]:
    return (error.headers or {}) if isinstance(error, HttpError) else {}
