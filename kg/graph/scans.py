"""Narrows `{ ?s ?p ?o FILTER (...) }` to the terms that its filters let through.

Most of such a query's time goes into fetching each triple's text for the filter, and more triples
are inferred than stored. But there are fewer terms than either. So a first query tests each term
once, and the user's query then looks up only the triples of those that passed.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

from kg.graph.variable_properties import inferring, is_variable, matching
from kg.model.terms import Term

_FORMS = ("SELECT", "CONSTRUCT", "ASK", "DESCRIBE")
_VOLATILE = frozenset(("RAND", "NOW", "UUID", "STRUUID", "BNODE"))
_READING_ALL = frozenset(
    ("ORDER", "GROUP", "COUNT", "SUM", "MIN", "MAX", "AVG", "SAMPLE", "GROUP_CONCAT")
)
_DEEPEST = 8
_OFTEN = 10
"""A filter that this many triples of a sample pass lets a query with a LIMIT end soon."""

_Tokens = Sequence[str]
_Run = Callable[[str], list[str] | None]
"""Answers a query with the terms of its one column, or with `None` if it passed a limit."""
_Choice = dict[str, str]
"""Conditions of which every solution meets at least one. Each reads one variable, its key."""


@dataclass(frozen=True, slots=True)
class FilteredScan:
    prologue: str
    variables: tuple[str, ...]
    """The subject, the property and the object, each with `?`."""
    choices: list[_Choice]
    may_end_early: bool
    """Whether the query ends as soon as it has enough solutions."""

    @classmethod
    def of(cls, tokens: _Tokens, triple: _Tokens) -> "FilteredScan | None":
        """`tokens` spell the query, blanks included, and `triple` is all that it matches."""
        variables = tuple(f"?{each[1:]}" for each in triple if is_variable(each))
        words = [each.upper() for each in tokens]
        start = next((place for place, word in enumerate(words) if word in _FORMS), None)
        if start is None or "BIND" in words or not len(triple) == len(set(variables)) == 3:
            return None
        starts = [place for place, word in enumerate(words) if word == "FILTER"]
        constraints = (_constraint(tokens[a + 1 : b]) for a, b in pairwise([*starts, len(tokens)]))
        choices = [each for each in _of_all(constraints, _DEEPEST) if each.keys() <= {*variables}]
        choices.sort(key=lambda each: variables[1] in each)  # A property narrows least.
        may_end_early = ("ASK" in words or "LIMIT" in words) and _READING_ALL.isdisjoint(words)
        return cls("".join(tokens[:start]), variables, choices[:3], may_end_early)

    def ends_soon(self, sample: int, run: _Run) -> bool:
        """Whether it is quicker as it is, judged by a `sample` of that many stored triples."""
        if not (self.may_end_early and self.choices):
            return False
        triples = f"SELECT * {{ {' '.join(self.variables)} }} LIMIT {sample}"
        filters = " ".join(f"FILTER (({') || ('.join(each.values())}))" for each in self.choices)
        query = f"SELECT {self.variables[1]} {{ {{ {triples} }} {filters} }} LIMIT {_OFTEN}"
        return len(run(f"{self.prologue} {query}") or ()) == _OFTEN

    def narrowed(self, paths: Mapping[Term, str], most: int, run: _Run) -> str | None:
        """A pattern for the triples that may pass, if fewer than `most` terms lead to them."""
        for choice in self.choices:
            patterns = []
            for name, condition in choice.items():
                terms = run(self._probe(paths, name, condition, most))
                if terms is None or len(terms) >= most or not _can_list(terms):
                    break
                patterns.append(self._lookup(paths, name, terms))
            else:
                if len(patterns) == 1:
                    return patterns[0]
                union = " UNION ".join(patterns)
                return f"{{ SELECT DISTINCT {' '.join(self.variables)} {{ {union} }} }}"
        return None

    def _probe(self, paths: Mapping[Term, str], name: str, condition: str, most: int) -> str:
        subject, verb, value = self.variables
        # An inverse property makes a subject an object, and an object a subject.
        inverse, named = f"{value} {verb} {subject}", f"VALUES {verb} {{ {' '.join(paths)} }}"
        every = f"{{ {subject} {verb} {value} }} UNION {{ {named if name == verb else inverse} }}"
        # Without this LIMIT, Oxigraph would move the filter in front of DISTINCT.
        terms = f"SELECT DISTINCT {name} {{ {every} }} LIMIT {2**31}"
        return (
            f"{self.prologue} SELECT {name} {{ {{ {terms} }} FILTER ({condition}) }} LIMIT {most}"
        )

    def _lookup(self, paths: Mapping[Term, str], name: str, terms: Sequence[str]) -> str:
        """Matches the stored and inferred triples in which this variable is one of these terms."""
        subject, verb, value = self.variables
        if name != verb:
            union = matching(subject, verb, value, paths)
            return f"{{ VALUES {name} {{ {' '.join(terms)} }} LATERAL {{ {union} }} }}"
        listed = " ".join(each for each in terms if each not in paths)
        stored = f"{{ VALUES {verb} {{ {listed} }} LATERAL {{ {subject} {verb} {value} }} }}"
        inferred = inferring(subject, verb, value, {t: paths[t] for t in terms if t in paths})
        return " UNION ".join(filter(None, (stored, inferred)))


def _can_list(terms: Sequence[str]) -> bool:
    """VALUES takes no blank node, and a quoted triple may hold one."""
    return not any(each.startswith(("_:", "<<")) for each in terms)


def _choices(expression: _Tokens, depth: int) -> list[_Choice]:
    read = {f"?{each[1:]}" for each in expression if is_variable(each)}
    if len(read) == 1 and _VOLATILE.isdisjoint(map(str.upper, expression)):
        return [{read.pop(): "".join(expression)}]
    if not (read and depth):
        return []
    if len(operands := _operands(expression, "|")) > 1:
        found = [_choices(each, depth - 1) for each in operands]
        return [_joined((each[0] for each in found), "||")] if all(found) else []
    if len(operands := _operands(expression, "&")) > 1:
        return _of_all(operands, depth - 1)
    start = next(place for place, each in enumerate(expression) if each.strip())
    end = len(_constraint(expression))
    is_bracketed = expression[start] == "(" and end and not "".join(expression[end:]).strip()
    return _choices(expression[start + 1 : end - 1], depth - 1) if is_bracketed else []


def _of_all(expressions: Iterable[_Tokens], depth: int) -> list[_Choice]:
    """The choices of expressions that must all be true."""
    found = [choice for each in expressions for choice in _choices(each, depth)]
    single = _joined((each for each in found if len(each) == 1), "&&")
    return [{name: single[name]} for name in single] + [each for each in found if len(each) > 1]


def _joined(choices: Iterable[_Choice], operator: str) -> _Choice:
    conditions = defaultdict(list)
    for name, condition in (item for each in choices for item in each.items()):
        conditions[name].append(f"({condition})")
    return {name: operator.join(each) for name, each in conditions.items()}


def _depths(tokens: _Tokens) -> list[int]:
    return [*accumulate((each == "(") - (each == ")") for each in tokens)]


def _constraint(tokens: _Tokens) -> _Tokens:
    """The tokens up to where their first bracket closes."""
    depths = _depths(tokens)
    return tokens[: next((n + 1 for n, t in enumerate(tokens) if t == ")" and not depths[n]), 0)]


def _operands(tokens: _Tokens, mark: str) -> list[_Tokens]:
    """Splits at `&&` or `||`, which come as two marks, outside all brackets."""
    depths = _depths(tokens)
    cuts = [
        -1,
        *(n for n, each in enumerate(tokens) if each == mark and not depths[n]),
        len(tokens),
    ]
    return [tokens[left + 1 : right] for left, right in pairwise(cuts) if right > left + 1]
