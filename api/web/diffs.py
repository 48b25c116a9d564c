"""Differences for people to read: of a text by lines or words, and of a list by members."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import msgspec
import orjson
from markupsafe import Markup, escape

from kg import Difference
from kg.model.names import counted

from . import fields
from .fields import FieldLabel, ShownValue

Piece = tuple[str, str]
"""`+`, `-` or nothing, and some text."""

_CONTEXT = 3
_ESCAPES = re.compile(r"\\(?:ud[89ab]..\\u....|u....|.)", re.IGNORECASE)
"""Each escape in JSON text. A surrogate pair is one."""
_WORD = re.compile(r"\w+|\W")
_MOST_LINE_PAIRS, _MOST_WORD_PAIRS = 4_000_000, 250_000
"""To compare more with each other takes too long, so such a stretch is replaced whole."""


@dataclass(frozen=True, slots=True)
class DiffLine:
    mark: str
    """`+`, `-`, nothing, or `…` in place of lines that are the same."""
    text: str
    old: int | None = None
    new: int | None = None
    pieces: Sequence[Piece] = ()
    """The text with the words that changed marked, if most of them did not."""
    folded: Sequence[str] = ()
    """The lines that a `…` stands for."""

    @property
    def folded_items(self) -> Markup:
        """As the items of an HTML list. A template's loop is too slow for thousands of lines."""
        return Markup("<li>") + escape("\n".join(self.folded)).replace("\n", Markup("<li>"))


@dataclass(frozen=True, slots=True)
class FieldDiff:
    """One field's change, in whichever of these forms suits it."""

    label: FieldLabel
    pieces: Sequence[Piece] = ()
    lines: Sequence[DiffLine] = ()
    members: Sequence[tuple[str, ShownValue]] = ()
    """What went, with `-`, and what came, with `+`."""
    note: str = ""


def readable(changes: Iterable[Difference], type_name: str = "") -> list[FieldDiff]:
    return [_field_diff(each, type_name) for each in changes if each.field != "deleted"]


def _field_diff(change: Difference, type_name: str) -> FieldDiff:
    route, sides = change.route, (change.old, change.new)
    label = fields.label(route)
    old, new = (fields.shown(route, side, type_name) for side in sides)
    if old == new and not _is_reordered(*sides):  # The change lies in what is usually left out.
        old, new = (fields.shown(route, side, type_name, exact=True) for side in sides)
    if any(isinstance(side, list) for side in sides) or any(each.ref for each in old + new):
        went, came = Counter(old) - Counter(new), Counter(new) - Counter(old)
        members = [*(("-", each) for each in went), *(("+", each) for each in came)]
        return FieldDiff(label, members=members, note="" if members else "The order changed.")
    before, after = ("".join(each.text for each in side) for side in (old, new))
    if any(lines_of(side)[1:] for side in (before, after)):
        lines = line_diff(before, after)
        return FieldDiff(label, lines=lines, note="" if lines else "Only white space changed.")
    whole = [("-", before), ("", " " * bool(before and after)), ("+", after)]
    is_text = all(isinstance(side, str) for side in sides)
    pieces = _word_diff(before, after) if is_text else []
    return FieldDiff(label, pieces or [each for each in whole if each[1]])


def _is_reordered(old: Any, new: Any) -> bool:
    are_lists = isinstance(old, list) and isinstance(new, list)
    return are_lists and sorted(map(repr, old)) == sorted(map(repr, new))


def _word_diff(old_text: str, new_text: str) -> list[Piece]:
    """Empty if the texts have less than half in common, since marks would then be noise."""
    old, new, found = _WORD.findall(old_text), _WORD.findall(new_text), list[Piece]()
    for is_same, removed, added in _blocks(old, new, _MOST_WORD_PAIRS):
        went, came = "".join(old[i] for i in removed), "".join(new[j] for j in added)
        if not is_same and found[2:] and found[-1] == ("", " "):  # Neighbours read as one phrase.
            (_, earlier_went), (_, earlier_came), _ = found[-3:]
            found[-3:] = [("-", f"{earlier_went} {went}"), ("+", f"{earlier_came} {came}")]
        elif went or came:
            found += [("", went)] if is_same else [("-", went), ("+", came)]
    common = sum(len(text) for mark, text in found if not mark)
    is_alike = common and common * 2 >= min(len(old_text), len(new_text))
    return [each for each in found if each[1]] if is_alike else []


def lines_of(text: str | None) -> list[str]:
    """JSON is registered on one line, and is laid out here."""
    with suppress(msgspec.DecodeError, RecursionError):
        text = _ESCAPES.sub(_unescaped, msgspec.json.format(text or "", indent=2))
    return text.removesuffix("\n").split("\n") if text else []


def _unescaped(found: re.Match[str]) -> str:
    """A letter that JSON has as an escape. What cannot be seen stays an escape."""
    with suppress(orjson.JSONDecodeError):
        letter: str = orjson.loads(f'"{found[0]}"')
        if letter.isprintable() and not letter.isascii():
            return letter
    return found[0]


def line_diff(old_text: str | None, new_text: str | None) -> list[DiffLine]:
    """The lines that differ, with their context. Empty if the texts are the same."""
    old, new, found = lines_of(old_text), lines_of(new_text), list[DiffLine]()
    if old == new:
        return found
    for is_same, removed, added in _blocks(old, new, _MOST_LINE_PAIRS):
        if is_same:
            is_last = removed.stop == len(old) and added.stop == len(new)
            found += _same(old, removed, added, _CONTEXT * bool(found), _CONTEXT * (not is_last))
            continue
        went, came = [old[i] for i in removed], [new[j] for j in added]
        pieces = _word_diff("\n".join(went), "\n".join(came)) if went and came else []
        for i, marked in zip(removed, _by_line(pieces, "-", len(went)), strict=True):
            found.append(DiffLine("-", old[i], old=i + 1, pieces=marked))
        for j, marked in zip(added, _by_line(pieces, "+", len(came)), strict=True):
            found.append(DiffLine("+", new[j], new=j + 1, pieces=marked))
    return found


def _by_line(pieces: list[Piece], side: str, count: int) -> list[list[Piece]]:
    """One side's pieces, for each of its `count` lines."""
    lines, number = [list[Piece]() for _ in range(count)], 0
    for mark, text in (each for each in pieces if each[0] in ("", side)):
        for offset, part in enumerate(text.split("\n")):
            lines[number + offset] += [(mark, part)] * bool(part)
        number += text.count("\n")
    return lines


def _same(lines: list[str], old: range, new: range, first: int, last: int) -> list[DiffLine]:
    """Unchanged lines: the `first` and `last` few, and a fold for those between."""

    def shown(part: slice) -> list[DiffLine]:
        pairs = zip(old[part], new[part], strict=True)
        return [DiffLine("", lines[i], i + 1, j + 1) for i, j in pairs]

    end = len(old) - last
    if end - first < 2:
        return shown(slice(None))
    folded = lines[old.start + first : old.start + end]
    title = counted(len(folded), "unchanged line")
    fold = DiffLine("…", title, old[first] + 1, new[first] + 1, folded=folded)
    return [*shown(slice(first)), fold, *shown(slice(end, None))]


def _blocks(old: list[str], new: list[str], most_pairs: int) -> Iterator[tuple[bool, range, range]]:
    """The stretches of both, and whether they are the same in both."""
    start = _common_prefix(old, new)
    end = _common_prefix(old[start:][::-1], new[start:][::-1])
    removed, added = range(start, len(old) - end), range(start, len(new) - end)
    yield True, range(start), range(start)
    if len(removed) * len(added) > most_pairs:
        yield False, removed, added
    else:
        matcher = SequenceMatcher(None, old[start : removed.stop], new[start : added.stop])
        for step, old_start, old_end, new_start, new_end in matcher.get_opcodes():
            yield step == "equal", removed[old_start:old_end], added[new_start:new_end]
    yield True, range(removed.stop, len(old)), range(added.stop, len(new))


def _common_prefix(old: list[str], new: list[str]) -> int:
    """How many items both begin with."""
    shorter = min(len(old), len(new))
    return next((i for i in range(shorter) if old[i] != new[i]), shorter)
