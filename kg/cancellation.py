"""Stops a read whose caller has gone. Long work calls `checkpoint` as it goes."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar


class CancelledError(BaseException):
    """Like asyncio's error, this passes `except Exception`, so it is never turned into a result."""


_is_cancelled = ContextVar[Callable[[], bool]]("is_cancelled", default=lambda: False)


@contextmanager
def cancelled_when(condition: Callable[[], bool]) -> Iterator[None]:
    token = _is_cancelled.set(condition)
    try:
        yield
    finally:
        _is_cancelled.reset(token)


def shielded() -> AbstractContextManager[None]:
    """Turns cancellation off, for a write or for work that other callers also wait for."""
    return cancelled_when(lambda: False)


def checkpoint() -> None:
    if _is_cancelled.get()():
        raise CancelledError
