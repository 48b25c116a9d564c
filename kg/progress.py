"""Progress reports from long work to its caller."""

from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from kg.cancellation import checkpoint

Progress = Callable[[str, int, int | None], None]
"""Takes the stage, how many records are done, and how many there are if that is known."""

_T = TypeVar("_T")


def silent(stage: str, done: int, total: int | None) -> None:
    """Discards progress reports."""


def tracked(
    items: Iterable[_T], progress: Progress, stage: str, total: int | None = None
) -> Iterator[_T]:
    for done, item in enumerate(items):
        if done % 200 == 0:
            checkpoint()
            progress(stage, done, total)
        yield item
