"""Enough of the words of a .proto text to guard the compiler and to mend a snippet."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

_TOKEN = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)
    |("(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?|[\w.]+|[^\s])""",
    re.DOTALL | re.VERBOSE | re.ASCII,
)


@dataclass(frozen=True)
class Token:
    text: str
    start: int
    end: int

    @property
    def is_string(self) -> bool:
        return self.text[0] in "\"'"


@dataclass(frozen=True)
class Import:
    path: str
    start: int
    end: int


Edit = tuple[int, int, str]
"""A span of the text, and what takes its place."""


def tokens(text: str) -> list[Token]:
    return [Token(match[1], *match.span()) for match in _TOKEN.finditer(text) if match[1]]


def imports(words: list[Token]) -> Iterator[Import]:
    for index, word in enumerate(words):
        if word.text != "import":
            continue
        first = index + 1 + (text_at(words, index + 1) in ("public", "weak", "option"))
        last = first
        while last < len(words) and words[last].is_string:
            last += 1
        if last > first:
            path = "".join(piece.text[1:-1] for piece in words[first:last])
            yield Import(path, word.start, words[last - (text_at(words, last) != ";")].end)


def depth(words: list[Token]) -> int:
    level = deepest = 0
    for word in words:
        level += (word.text in ("{", "<", "[")) - (word.text in ("}", ">", "]"))
        deepest = max(deepest, level)
    return deepest


def text_at(words: list[Token], index: int) -> str:
    return words[index].text if 0 <= index < len(words) else ""


def line_at(text: str, offset: int) -> int:
    return text.count("\n", 0, offset) + 1


def edited(text: str, edits: Iterable[Edit]) -> str:
    """Every line keeps its number, so that a later error names the right one."""
    pieces, position = [], 0
    for start, end, replacement in sorted(edits):
        pieces += [text[position:start], replacement, "\n" * text.count("\n", start, end)]
        position = end
    return "".join(pieces) + text[position:]
