"""The constraints that look only at value nodes. Each returns the values that fail it.

rdflib treats two spellings of one number or time as the same term. Where that could matter, any
literal other than a string, a plain integer or a plain boolean raises `UndecidedError`.
"""

import operator
import re
from collections.abc import Callable, Collection, Iterable
from datetime import date, datetime
from decimal import Decimal
from typing import Any

from kg.model import terms
from kg.model.terms import BOOLEAN, INTEGER, STRING, Term
from kg.shacl.graphs import UndecidedError

Offenders = Collection[Term | None]
"""`None` stands for a result that names no value."""
Test = Callable[[Collection[Term]], Offenders]
Comparison = Callable[[Collection[Term], Collection[Term]], Offenders]

_WHOLE = re.compile(rf'"(0|-?[1-9][0-9]{{0,30}})"\^\^{re.escape(INTEGER)}')
_FLAGS = (f'"true"^^{BOOLEAN}', f'"false"^^{BOOLEAN}')
_DAY, _DIGITS = r"[0-9]{4}-[0-9]{2}-[0-9]{2}", r"-?[0-9]{1,30}"
_ORDERED: dict[Term | None, tuple[str, str, Callable[[str], Any]]] = {
    INTEGER: ("number", _DIGITS, int),
    terms.iri("xsd:decimal"): ("number", rf"{_DIGITS}(\.[0-9]+)?", Decimal),
    terms.iri("xsd:double"): ("double", rf"{_DIGITS}(\.[0-9]+)?([eE][-+]?[0-9]{{1,2}})?", float),
    terms.iri("xsd:date"): ("date", _DAY, date.fromisoformat),
    terms.iri("xsd:dateTime"): ("time", rf"{_DAY}T[0-9:]{{8}}Z", datetime.fromisoformat),
}
"""For each datatype: what it can be compared with, its usual spelling, and its value."""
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


def whole(term: Term) -> int:
    if match := _WHOLE.fullmatch(term):
        return int(match[1])
    raise UndecidedError


def _ordered(term: Term) -> tuple[str, Any]:
    family, spelling, value_of = _ORDERED.get(terms.datatype(term), ("", "", str))
    try:
        if family and re.fullmatch(spelling, text := terms.lexical(term)):
            return family, value_of(text)
    except ValueError:
        pass
    raise UndecidedError


def _in_order(order: Callable[[Any, Any], bool], first: Term, second: Term) -> bool:
    (family, one), (other_family, other) = _ordered(first), _ordered(second)
    if family != other_family:
        raise UndecidedError
    return order(one, other)


def require_one_spelling(given: Iterable[Term | None]) -> None:
    for term in given:
        if term and term[0] == '"' and term[-1] != '"' and term not in _FLAGS:
            whole(term)


def _string(term: Term) -> str:
    if term[0] == "<":
        return term[1:-1]
    if term[-1] == '"':
        return terms.lexical(term)
    raise UndecidedError


def _each(holds: Callable[[Term], object]) -> Test:
    return lambda values: [value for value in values if not holds(value)]


def _has_datatype(value: Term, wanted: Term) -> bool:
    if terms.datatype(value) != wanted:
        return False
    if wanted != STRING and value not in _FLAGS:
        _ordered(value)
    return True


def counted(values: Collection[Term], least: float, most: float) -> Offenders:
    if len(values) > 1 and (least > 1 or len(values) > most):
        require_one_spelling(values)
    return () if least <= len(values) <= most else (None,)


def among(allowed: Collection[Term], values: Collection[Term]) -> Offenders:
    if offenders := [value for value in values if value not in allowed]:
        require_one_spelling([*offenders, *allowed])
    return offenders


def test(name: str, parameter: Term) -> Test:
    match name:
        case "minCount" | "maxCount":
            bound = whole(parameter)
            least, most = (bound, float("inf")) if name == "minCount" else (0, bound)
            return lambda values: counted(values, least, most)
        case "hasValue":
            return lambda values: (None,) if among(values, (parameter,)) else ()
        case "nodeKind" if parameter in _FIRST_CHARACTERS:
            return _each(lambda value: value[0] in _FIRST_CHARACTERS[parameter])
        case "datatype" if parameter in (STRING, BOOLEAN, *_ORDERED):
            return _each(lambda value: _has_datatype(value, parameter))
        case "minLength" | "maxLength":
            length = whole(parameter)
            return _each(lambda value: _ORDERS[name](len(_string(value)), length))
        case _ if name in _ORDERS:
            return _each(lambda value: _in_order(_ORDERS[name], value, parameter))
    raise UndecidedError


def matching(pattern: Term, flags: Collection[Term]) -> Test:
    letters = "".join(map(_string, flags)).lower()
    try:
        options = re.IGNORECASE * ("i" in letters) | re.MULTILINE * ("m" in letters)
        search = re.compile(_string(pattern), options).search
    except re.error:
        raise UndecidedError from None
    return _each(lambda value: search(_string(value)))


def _equal(values: Collection[Term], others: Collection[Term]) -> Offenders:
    return [*among(others, values), *among(values, others)]


def _disjoint(values: Collection[Term], others: Collection[Term]) -> Offenders:
    require_one_spelling([*values, *others])
    return set(values).intersection(others)


def _below(order: Callable[[Any, Any], bool]) -> Comparison:
    return lambda values, others: [v for v in values for o in others if not _in_order(order, v, o)]


COMPARISONS: dict[str, Comparison] = {
    "equals": _equal,
    "disjoint": _disjoint,
    "lessThan": _below(operator.lt),
    "lessThanOrEquals": _below(operator.le),
}
