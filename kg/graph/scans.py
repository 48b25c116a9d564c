"""Narrows `{ ?s ?p ?o FILTER (...) }` to the terms that its filters let through.

Most of such a query's time goes into fetching each triple's text for the filter, and more triples
are inferred than stored. But there are fewer terms than either. So a first query tests each term
once, and the user's query then looks up only the triples of those that passed.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from kg.graph.variable_properties import inferring, is_variable, matching
from kg.model.terms import Term

_FORMS = ("SELECT", "CONSTRUCT", "ASK", "DESCRIBE")
_VOLATILE = frozenset(("RAND", "NOW", "UUID", "STRUUID", "BNODE"))
_UNNAMED = re.compile("_:|<<")
"""VALUES cannot list a blank node, which may also be inside a quoted triple."""
_MOST_CHARACTERS = 5_000_000


@dataclass(frozen=True, slots=True)
class FilteredScan:
    prologue: str
    variables: tuple[str, ...]
    """The subject, the property and the object, each with `?`."""
    conditions: dict[str, list[str]]
    """The conditions that every solution meets and that read only one variable, by variable."""

    @classmethod
    def of(cls, tokens: Sequence[str], triple: Sequence[str]) -> "FilteredScan | None":
        """`tokens` spell the query, blanks included, and `triple` is all that it matches."""
        variables = tuple(f"?{each[1:]}" for each in triple if is_variable(each))
        words = [each.upper() for each in tokens]
        start = next((place for place, word in enumerate(words) if word in _FORMS), None)
        if start is None or "BIND" in words or not len(triple) == len(set(variables)) == 3:
            return None
        conditions: dict[str, list[str]] = {}
        for place in (place for place, word in enumerate(words) if word == "FILTER"):
            for part in _conjuncts(tokens[place + 1 :]):
                read = {f"?{each[1:]}" for each in part if is_variable(each)}
                if len(read) == 1 and _VOLATILE.isdisjoint(map(str.upper, part)):
                    conditions.setdefault(read.pop(), []).append("".join(part))
        return cls("".join(tokens[:start]), variables, conditions)

    def probes(self, paths: Mapping[Term, str], most: int) -> Iterator[tuple[str, str]]:
        """Each variable that has conditions, with a query for up to `most` terms that meet them."""
        subject, verb, value = self.variables
        for name in (name for name in (value, subject, verb) if name in self.conditions):
            stored = f"{subject} {verb} {value}"
            # An inverse property makes a subject an object, and an object a subject.
            others = f"VALUES {verb} {{ {' '.join(paths)} }}"
            others = others if name == verb else f"{value} {verb} {subject}"
            # Without its LIMIT, Oxigraph would move the filters in front of DISTINCT.
            terms = (
                f"SELECT DISTINCT {name} {{ {{ {stored} }} UNION {{ {others} }} }} LIMIT {2**31}"
            )
            filters = " ".join(f"FILTER ({each})" for each in self.conditions[name])
            yield name, f"{self.prologue} SELECT {name} {{ {{ {terms} }} {filters} }} LIMIT {most}"

    def pattern(self, paths: Mapping[Term, str], name: str, terms: Sequence[str]) -> str:
        """Matches the stored and inferred triples in which this variable is one of these terms."""
        subject, verb, value = self.variables
        if name != verb:
            union = matching(subject, verb, value, paths)
            return f"{{ VALUES {name} {{ {' '.join(terms)} }} LATERAL {{ {union} }} }}"
        listed = " ".join(each for each in terms if each not in paths)
        stored = f"{{ VALUES {verb} {{ {listed} }} LATERAL {{ {subject} {verb} {value} }} }}"
        inferred = inferring(subject, verb, value, {t: paths[t] for t in terms if t in paths})
        return " UNION ".join(filter(None, (stored, inferred)))


def can_list(terms: Sequence[str]) -> bool:
    return sum(map(len, terms)) < _MOST_CHARACTERS and not any(map(_UNNAMED.match, terms))


def _conjuncts(tokens: Sequence[str]) -> Iterator[Sequence[str]]:
    """The operands of `&&` in the constraint that these tokens start with, or else all of it."""
    depths = [*accumulate((each == "(") - (each == ")") for each in tokens)]
    end = next((n for n, each in enumerate(tokens) if each == ")" and not depths[n]), None)
    if end is None:
        return
    start = tokens.index("(") if "(" in tokens[:end] else end
    outer = [n for n in range(start, end) if depths[n] == 1]
    if "".join(tokens[:start]).strip() or any(tokens[n] == "|" for n in outer):
        yield tokens[: end + 1]
        return
    cuts = [start, *(n for n in outer if tokens[n] == "&"), end]
    yield from (tokens[left + 1 : right] for left, right in pairwise(cuts))
