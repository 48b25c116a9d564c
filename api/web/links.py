"""The URLs of pages, with every value encoded, and the pagination of long lists."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar
from urllib.parse import quote, urlencode

from kg.model import identity, names

_T = TypeVar("_T")


def to(path: str, **query: object) -> str:
    """`None` and empty text are left out, and a list repeats its name."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def segment(text: str) -> str:
    """Encodes a path segment. One of only dots is quoted, or a browser would resolve it."""
    return quote(text, safe=":@") if text.strip(".") else quote(f'"{text}"')


def entity(ref: str, tab: str = "", **query: object) -> str:
    """Prefer an id as `ref`, since it survives a rename. A column's URL leads to its row."""
    holder, is_column, _ = ref.partition("#")
    if is_column and not tab and identity.parse_id(holder):
        column = names.join(identity.path_of(ref))
        return to(f"/entity/{holder}", column=column, **query) + "#column"
    return to(f"/entity/{segment(ref)}{'/' * bool(tab)}{tab}", **query)


@dataclass(frozen=True, slots=True)
class Page(Generic[_T]):
    """One page of a long list."""

    items: Sequence[_T]
    total: int
    offset: int
    size: int
    address: Callable[[int | None], str]
    """Gives the URL of the page that starts at an offset."""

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
