"""Schemas as numbered lines, and the lines in which two of them differ."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher

import msgspec

_CONTEXT = 3
_MOST_PAIRS = 4_000_000
"""To compare more lines with each other takes too long, so such a stretch is replaced whole."""


@dataclass(frozen=True, slots=True)
class Line:
    mark: str
    """`+`, `-`, nothing, or `…` in place of lines that are the same."""
    text: str
    old: int | None = None
    new: int | None = None


def lines_of(text: str | None) -> list[str]:
    """JSON is registered on one line, and is laid out here."""
    with suppress(msgspec.DecodeError, RecursionError):
        text = msgspec.json.format(text or "", indent=2)
    return text.removesuffix("\n").split("\n") if text else []


def compared(old_text: str | None, new_text: str | None) -> list[Line]:
    """Empty if they are the same."""
    old, new, found = lines_of(old_text), lines_of(new_text), list[Line]()
    if old == new:
        return found
    for is_same, gone, come in _stretches(old, new):
        if is_same:
            same = [Line("", old[i], i + 1, j + 1) for i, j in zip(gone, come, strict=True)]
            is_last = gone.stop == len(old) and come.stop == len(new)
            found += _folded(same, _CONTEXT * bool(found), _CONTEXT * (not is_last))
        else:
            found += (Line("-", old[i], old=i + 1) for i in gone)
            found += (Line("+", new[j], new=j + 1) for j in come)
    return found


def _stretches(old: list[str], new: list[str]) -> Iterator[tuple[bool, range, range]]:
    start = _alike(old, new)
    end = _alike(old[start:][::-1], new[start:][::-1])
    gone, come = range(start, len(old) - end), range(start, len(new) - end)
    yield True, range(start), range(start)
    if len(gone) * len(come) > _MOST_PAIRS:
        yield False, gone, come
    else:
        matcher = SequenceMatcher(None, old[start : gone.stop], new[start : come.stop])
        for step, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield step == "equal", gone[old_start:old_end], come[new_start:new_end]
    yield True, range(gone.stop, len(old)), range(come.stop, len(new))


def _alike(old: list[str], new: list[str]) -> int:
    """How many lines both begin with."""
    shorter = min(len(old), len(new))
    return next((i for i in range(shorter) if old[i] != new[i]), shorter)


def _folded(same: list[Line], first: int, last: int) -> list[Line]:
    hidden = len(same) - first - last
    if hidden < 2:
        return same
    return [*same[:first], Line("…", f"{hidden:,} unchanged lines"), *same[first + hidden :]]
