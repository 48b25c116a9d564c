"""Finds, in a hit's texts, the words that a search looked for."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby
from unicodedata import normalize


@lru_cache(256)
def _pattern(word: str) -> re.Pattern[str]:
    """A word has no separators, so any may stand between its letters. A plural is marked whole."""
    letters = r"[\W_]{0,3}".join(map(re.escape, word))
    return re.compile(rf"{letters}(?:e?s(?![a-z]))?" + rf"|{letters[:-1]}ies" * word.endswith("y"))


def spans(text: str, words: Sequence[str], *, is_name: bool) -> list[range]:
    """Matches at the start of a word. A name without any is also marked in mid-word."""
    folded = "".join(normalize("NFKD", c)[0].lower()[0] if c < "\u0250" else c for c in text)
    folded = folded.lower() if len(folded.lower()) == len(text) else folded
    marked = []
    for word in words:
        found = [range(*match.span()) for match in _pattern(word).finditer(folded)]
        marked += [each for each in found if _starts_word(text, each.start)] or found * is_name
    return marked


def _starts_word(text: str, at: int) -> bool:
    before, first = text[at - 1 : at], text[at]
    is_cased = before.lower() != before.upper()
    return not is_cased or not first.isalpha() or (before.islower() and first.isupper())


def pieces(text: str, words: Sequence[str], *, is_name: bool = True) -> list[tuple[str, bool]]:
    """The text in pieces, each with whether it is marked."""
    marked = {n for span in spans(text, words, is_name=is_name) for n in span}
    runs = groupby(range(len(text)), marked.__contains__)
    return [("".join(text[n] for n in run), is_marked) for is_marked, run in runs]
