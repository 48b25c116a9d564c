"""One page of a long list, which says how much more there is."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Page(Generic[_T]):
    items: Sequence[_T]
    total: int
    offset: int
    size: int
    address: Callable[[int | None], str]
    """Of the page that starts at an offset."""

    @classmethod
    def of(
        cls, every: Sequence[_T], offset: int, size: int, address: Callable[[int | None], str]
    ) -> "Page[_T]":
        """A list may have shrunk, so a page past its end is the last."""
        offset = offset if offset < len(every) else max(0, len(every) - 1) // size * size
        return cls(every[offset : offset + size], len(every), offset, size, address)

    @property
    def previous(self) -> str | None:
        start = min(self.offset - self.size, max(0, self.total - 1) // self.size * self.size)
        return self.address(max(0, start) or None) if self.offset else None

    @property
    def next(self) -> str | None:
        end = self.offset + self.size
        return self.address(end) if end < self.total else None

    @property
    def summary(self) -> str:
        if not self.items:
            return f"There are only {self.total:,}."
        return f"{self.offset + 1:,} to {self.offset + len(self.items):,} of {self.total:,}"
