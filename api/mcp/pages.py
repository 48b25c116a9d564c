"""Text that fits a model's context, and says what it leaves out."""

from collections.abc import Callable, Iterable, Sequence
from hashlib import sha256
from typing import TypeVar

from kg.model.names import counted

ROOM = 12_000
"""The characters that an answer is made to fit: some 3,000 to 4,000 tokens."""
INCOMPLETE = "INCOMPLETE:"

_T = TypeVar("_T")


def clipped(text: str, most: int, cure: str = "", left_out: int = 0) -> str:
    """`left_out` is what the text has lost already."""
    if not (more := max(len(text) - most, 0) + left_out):
        return text
    return f"{text[:most]}… [{counted(more, 'more character')}{cure and f': {cure}'}]"


def line(text: str, most: int, cure: str = "", left_out: int = 0) -> str:
    """Puts text on one line, so that no one's text can pass for a line of the answer."""
    return clipped(" ".join(text.split()), most, cure, left_out)


def some(items: Iterable[str], most: int, cure: str = "", left_out: int = 0) -> str:
    every = list(items)
    left_out += len(every[most:])
    more = f" and {left_out:,} more{cure and f' ({cure})'}" if left_out else ""
    return ", ".join(every[:most]) + more


def page(
    head: Sequence[str],
    items: Sequence[_T],
    row: Callable[[_T], str],
    offset: int,
    noun: str,
    *,
    narrow: str = "",
    total: int | None = None,
    seen: str | None = None,
) -> str:
    """The head, then the rows that fit. What is left out is told before them, where no one who
    stops reading early can miss it. With a `total`, `items` start at the offset.

    `seen` is the checksum that the last page gave of the rows so far, or empty for none.
    """
    earlier = [clipped(row(each), ROOM // 2) for each in items[: 0 if seen is None else offset]]
    if seen and seen != _checksum(earlier):
        changed = "the earlier rows have changed, so you may have missed some. Start at offset=0."
        head = [*head, f"{INCOMPLETE} {changed}"]
    if total is None:
        total, items = len(items), items[offset:]
    rows, room = list[str](), max(ROOM - sum(len(each) + 1 for each in head) - 300, ROOM // 4)
    for item in items:
        text = clipped(row(item), ROOM // 2)
        if (room := room - len(text) - 1) < 0 and rows:
            break
        rows.append(text)
    mark = "" if seen is None else f" and seen={_checksum([*earlier, *rows])}"
    return "\n".join([*head, *left_out(offset, len(rows), total, noun, narrow, mark), *rows])


def _checksum(rows: list[str]) -> str:
    """It starts with a letter, so that no client sends it as a number."""
    return "r" + sha256("\n".join(rows).encode(errors="replace")).hexdigest()[:7]


def left_out(
    offset: int, shown: int, total: int, noun: str, narrow: str = "", mark: str = ""
) -> list[str]:
    if shown == total:
        return []
    if not shown:
        return [f"{INCOMPLETE} offset={offset} is past all {counted(total, noun)}. Lower it."]
    end = offset + shown
    cure = f"For the next, repeat with offset={end}{mark}{narrow and f', or {narrow}'}."
    place = f"{noun}s {offset + 1:,} to {end:,} of {total:,}"
    return [f"{INCOMPLETE} these are {place}. {cure if end < total else 'They are the last.'}"]
