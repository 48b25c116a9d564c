"""One page of a list that is in memory."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Slice(Generic[_T]):
    items: Sequence[_T]
    start: int
    total: int
    previous: int | None
    next: int | None


def sliced(items: Sequence[_T], page: int, size: int) -> Slice[_T]:
    """Pages count from 1. A list may have shrunk, so a page past its end is the last."""
    last = max(1, -(-len(items) // size))
    page = min(max(page, 1), last)
    start, following = (page - 1) * size, page + 1 if page < last else None
    return Slice(items[start : start + size], start, len(items), page - 1 or None, following)
