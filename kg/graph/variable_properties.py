"""Spells out triple patterns whose property is a variable, so that they match what is entailed.

A path cannot bind a variable. So such a pattern becomes a union, with a branch for each property.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import groupby
from typing import TypeVar

from kg.model.terms import Term

OPENING, CLOSING = ("(", "[", "{", "<<", "{|"), (")", "]", "}", ">>", "|}")
BLANK = "?_blank_"
"""The start of the variables that stand for blank nodes, which no two branches may share."""

_Tokens = list[str]
_T = TypeVar("_T")


def is_variable(token: str) -> bool:
    return token[0] in "?$" and len(token) > 1


def inferring(
    subject: str, variable: str, value: str, paths: Mapping[Term, str], *, is_bound: bool = False
) -> str:
    """The pattern that matches each property of `paths` by its path.

    Oxigraph is quick to join a union of BINDs. But BIND would replace a value that `is_bound`.
    """
    is_bound = is_bound or variable[1:] in (subject[1:], value[1:])
    return " UNION ".join(
        f"{{ VALUES {variable} {{ {name} }} {subject} {path} {value} }}"
        if is_bound
        else f"{{ {subject} {path} {value} BIND ({name} AS {variable}) }}"
        for name, path in paths.items()
    )


def matching(
    subject: str, variable: str, value: str, paths: Mapping[Term, str], *, is_bound: bool = False
) -> str:
    """As `inferring`, with the stored triples of all other properties."""
    others = f"FILTER ({variable} NOT IN ({', '.join(paths)}))"
    inferred = inferring(subject, variable, value, paths, is_bound=is_bound)
    return f"{{ {subject} {variable} {value} {others} }} UNION {inferred}"


@dataclass(frozen=True)
class Unions:
    paths: Mapping[Term, str]
    is_in_exists: bool
    """Whether variables may have values from outside the pattern."""
    numbers: Iterator[int]
    """They make the names of new variables."""
    counted: Callable[[str], str]
    """It is given each union, and raises if the query has become too long."""

    def of(self, tokens: _Tokens) -> str:
        """The patterns for the triples of one subject, as in `?s a om:Table ; ?p ?o`."""
        first = next(self.numbers)
        patterns = " ".join(self._patterns(tokens))
        if next(self.numbers) == first + 1:
            return patterns
        shown = " ".join(dict.fromkeys(filter(is_variable, tokens)))
        return f"{{ SELECT {shown} {{ {patterns} }} }}"  # It hides the new variables from `*`.

    def _patterns(self, tokens: _Tokens) -> list[str]:
        head, *rest = _pieces(tokens)
        subject, found = self._named(head) if head[0] == "[" else (_text(head), [])
        for said in _split(rest, [";"]):
            words = []
            for piece in said:
                is_described = piece[0] == "[" and len(piece) > 2
                word, inner = self._named(piece) if is_described else (_text(piece), [])
                words.append(word)
                found += inner
            if is_variable(verb := words[0]):
                found += (self._union(subject, verb, _text(v)) for v in _split(words[1:], ","))
            else:
                found.append(f"{subject} {_text(words)} .")
        return found

    def _named(self, blank: _Tokens) -> tuple[str, list[str]]:
        """A variable for a blank node in brackets, and the patterns of what is in them."""
        name = f"{BLANK}{next(self.numbers)}"
        return name, self._patterns([name, *blank[1:-1]])

    def _union(self, subject: str, variable: str, value: str) -> str:
        union = matching(subject, variable, value, self.paths, is_bound=self.is_in_exists)
        return self.counted(union)


def _text(tokens: _Tokens) -> str:
    """Joins tokens. A sign belongs to its number, and `^^` is one mark."""
    joined = (
        token if token in ("^", "-", "+") and after[:1] in "^.0123456789" else f"{token} "
        for token, after in zip(tokens, [*tokens[1:], " "], strict=True)
    )
    return "".join(joined)[:-1]


def _pieces(tokens: _Tokens) -> list[_Tokens]:
    """Each token, or each pair of brackets with all that is in them."""
    found: list[_Tokens] = []
    depth = 0
    for token in tokens:
        found += [] if depth else [[]]
        found[-1].append(token)
        depth += (token in OPENING) - (token in CLOSING)
    return found


def _split(items: list[_T], mark: _T) -> list[list[_T]]:
    return [[*run] for is_mark, run in groupby(items, lambda each: each == mark) if not is_mark]
