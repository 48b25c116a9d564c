"""Differences as people read them: the words or the members that came and went."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from typing import Any

import orjson

from kg.model.history import Difference

Piece = tuple[str, str]
"""`+`, `-` or nothing, and some text."""

_MOST_WORDS = 2000
"""To compare more takes too long, so such texts are shown whole."""


@dataclass(frozen=True, slots=True)
class Readable:
    field: str
    pieces: list[Piece]


def readable(changes: Iterable[Difference]) -> list[Readable]:
    return [Readable(c.field, [*_pieces(c.old, c.new)]) for c in changes if c.field != "deleted"]


def brief(value: Any) -> str:
    """References, tags and columns go by their names."""
    if isinstance(value, list):
        return ", ".join(map(brief, value))
    if isinstance(value, dict):
        key = "tagFQN" if "tagFQN" in value else "fullyQualifiedName" if "id" in value else "name"
        value = value.get(key, value)
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _pieces(old: Any, new: Any) -> Iterator[Piece]:
    if isinstance(old or [], list) and isinstance(new or [], list):
        before, after = (dict.fromkeys(map(brief, side or [])) for side in (old, new))
        moved = [("-", f"\u2212 {each}") for each in before if each not in after]
        moved += [("+", f"+ {each}") for each in after if each not in before]
        if moved:
            yield from (piece for each in moved for piece in (each, ("", " ")))
            return
        if old and new and [*before] == [*after]:
            old, new = (orjson.dumps(side).decode() for side in (old, new))
    sides = (re.findall(r"\w+|\W", "" if each is None else brief(each)) for each in (old, new))
    yield from _compared(*sides)


def _compared(old: list[str], new: list[str]) -> Iterator[Piece]:
    matcher = SequenceMatcher(None, old, new) if len(old) + len(new) <= _MOST_WORDS else None
    if matcher is None or matcher.ratio() < 0.5:
        whole = [("-", "".join(old)), ("", " " * bool(old and new)), ("+", "".join(new))]
        yield from (piece for piece in whole if piece[1])
        return
    for step, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        gone, come = "".join(old[old_start:old_end]), "".join(new[new_start:new_end])
        pieces = [("", gone)] if step == "equal" else [("-", gone), ("+", come)]
        yield from (piece for piece in pieces if piece[1])
