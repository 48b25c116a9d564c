"""The constraints that look at value nodes alone.

rdflib takes two spellings of one number or time for one term. So where that could matter, a
literal other than text, a plain integer or a plain boolean is a doubt.
"""

import operator
import re
from collections.abc import Callable, Collection

from kg.gate.compiled.graphs import UnknownError
from kg.model import terms
from kg.model.terms import BOOLEAN, INTEGER, STRING, Term

Test = Callable[[Collection[Term]], bool]
Comparison = Callable[[Collection[Term], Collection[Term]], bool]

_WHOLE = re.compile(rf'"(0|-?[1-9][0-9]{{0,30}})"\^\^{re.escape(INTEGER)}')
_FLAGS = (f'"true"^^{BOOLEAN}', f'"false"^^{BOOLEAN}')
_FIRST_CHARACTERS = {
    terms.iri(f"sh:{kind}"): characters
    for kind, characters in {
        "IRI": "<",
        "BlankNode": "_",
        "Literal": '"',
        "BlankNodeOrIRI": "_<",
        "BlankNodeOrLiteral": '_"',
        "IRIOrLiteral": '<"',
    }.items()
}
_ORDERS = {
    "minInclusive": operator.ge,
    "minExclusive": operator.gt,
    "maxInclusive": operator.le,
    "maxExclusive": operator.lt,
    "minLength": operator.ge,
    "maxLength": operator.le,
}


def _number(term: Term) -> float:
    """Anything but a plain integer is not a number, and so fails every comparison."""
    return int(match[1]) if (match := _WHOLE.fullmatch(term)) else float("nan")


def _has_one_spelling(term: Term) -> bool:
    return term[0] != '"' or term[-1] == '"' or term in _FLAGS or bool(_WHOLE.fullmatch(term))


def _string(term: Term) -> str | None:
    return term[1:-1] if term[0] == "<" else terms.lexical(term) if term[-1] == '"' else None


def _each(holds: Callable[[Term], object]) -> Test:
    return lambda values: all(map(holds, values))


def test(name: str, parameter: Term) -> Test:
    bound = _number(parameter)
    match name:
        case "maxCount":
            return lambda values: len(values) <= bound
        case "minCount":
            return lambda values: (
                len(values) >= bound and (bound <= 1 or all(map(_has_one_spelling, values)))
            )
        case "hasValue":
            return lambda values: parameter in values
        case "nodeKind" if parameter in _FIRST_CHARACTERS:
            return _each(lambda value: value[0] in _FIRST_CHARACTERS[parameter])
        case "datatype" if parameter in (STRING, INTEGER, BOOLEAN):
            return _each(lambda v: terms.datatype(v) == parameter and _has_one_spelling(v))
        case "minLength" | "maxLength":
            return _each(lambda v: (s := _string(v)) is not None and _ORDERS[name](len(s), bound))
        case _ if name in _ORDERS:
            return _each(lambda value: _ORDERS[name](_number(value), bound))
        case "pattern" if parameter[-1] == '"':
            return _matching(terms.lexical(parameter))
    raise UnknownError


def _matching(pattern: str) -> Test:
    try:
        search = re.compile(pattern).search
    except re.error:
        raise UnknownError from None
    return _each(lambda value: (text := _string(value)) is not None and search(text))


def _disjoint(values: Collection[Term], others: Collection[Term]) -> bool:
    return all(map(_has_one_spelling, [*values, *others])) and set(values).isdisjoint(others)


def _ordered(order: Callable[[float, float], bool]) -> Comparison:
    return lambda values, others: all(order(_number(v), _number(o)) for v in values for o in others)


COMPARISONS: dict[str, Comparison] = {
    "equals": lambda values, others: set(values) == set(others),
    "disjoint": _disjoint,
    "lessThan": _ordered(operator.lt),
    "lessThanOrEquals": _ordered(operator.le),
}
