"""The part of Elasticsearch's query language that connectors use, as tests of an answer."""

import fnmatch
import re
from collections.abc import Callable, Iterator
from typing import Any

from kg import UsageError
from kg.model.structure import Document
from kg.search.index import tokenize

Test = Callable[[Document], bool]

_KNOWN = "bool, term, terms, match, prefix, wildcard, ids, exists, query_string and match_all"


def compiled(clause: Any) -> Test:
    """A clause that is not understood is an error, for ignoring it would match too much."""
    match next(iter(clause.items())) if isinstance(clause, dict) and len(clause) == 1 else None:
        case ("match_all", _):
            return lambda source: True
        case ("bool", dict(parts)):
            return _boolean(parts)
        case ("exists", {"field": str(field)}):
            return lambda source: any(True for _ in values(source, field))
        case ("ids", {"values": list(ids)}):
            return lambda source: source["id"] in ids
        case ("query_string", {"query": str(text)} as options):
            return query_string(text, [str(each) for each in _listed(options.get("fields", []))])
        case ("terms", dict(one)) if len(one) == 1:
            [(field, wanted)] = one.items()
            return _one_of(field, _listed(wanted))
        case ("term" | "match" | "prefix" | "wildcard" as kind, dict(one)) if len(one) == 1:
            [(field, wanted)] = one.items()
            if kind in ("term", "match"):
                return _one_of(field, [_bare(wanted)])
            return like(field, f"{_bare(wanted)}{'*' * (kind == 'prefix')}")
    raise UsageError(f"query_filter has a clause that is not understood. It takes {_KNOWN}.")


def _boolean(parts: Document) -> Test:
    must, narrowing, should, must_not = (
        [compiled(each) for each in _listed(parts.get(key, []))]
        for key in ("must", "filter", "should", "must_not")
    )
    needs_one = bool(should) and bool(parts.get("minimum_should_match", not (must or narrowing)))
    return lambda source: (
        all(test(source) for test in (*must, *narrowing))
        and not any(test(source) for test in must_not)
        and (not needs_one or any(test(source) for test in should))
    )


def demands(clause: Any) -> Iterator[tuple[str, Any]]:
    """The fields that a valid clause cannot match without, each with its value if it names one."""
    match clause:
        case {"term": dict(one)}:
            yield from ((field.removesuffix(".keyword"), _bare(v)) for field, v in one.items())
        case {"exists": {"field": str(field)}}:
            yield field.removesuffix(".keyword"), None
        case {"bool": dict(parts)}:
            only = _listed(parts["should"]) if parts.keys() == {"should"} else []
            for each in [*_listed(parts.get("must", [])), *(only if len(only) == 1 else [])]:
                yield from demands(each)


def query_string(text: str, fields: list[str]) -> Test:
    """`field:value` and words, joined by AND."""
    tests = []
    for piece in text.split(" AND "):
        field, colon, value = piece.strip().partition(":")
        if colon and re.fullmatch(r"[\w.]+", field):
            tests.append(like(field, value.strip('"')))
        elif sought := set(tokenize(piece)):
            tests.append(_has_words(fields or ["name", "displayName"], sought))
    return lambda source: all(test(source) for test in tests)


def _has_words(fields: list[str], sought: set[str]) -> Test:
    return lambda source: any(
        sought.issubset(tokenize(str(value))) for field in fields for value in values(source, field)
    )


def like(field: str, pattern: str) -> Test:
    """`*` stands for anything, and letter case does not count."""
    escaped = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    fits = re.compile(fnmatch.translate(escaped)).match
    absent = pattern == "false"
    return lambda source: any(fits(_text(v)) for v in [*values(source, field)] or [False] * absent)


def _one_of(field: str, wanted: list[Any]) -> Test:
    texts = set(map(_text, wanted))
    return lambda source: not texts.isdisjoint(map(_text, values(source, field)))


def values(source: Any, field: str) -> Iterator[Any]:
    first, _, rest = field.removesuffix(".keyword").partition(".")
    for value in _listed(source.get(first, [])) if isinstance(source, dict) else ():
        yield from values(value, rest) if rest else [value]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _bare(value: Any) -> Any:
    return value.get("value", value.get("query")) if isinstance(value, dict) else value


def _text(value: Any) -> str:
    return str(value).casefold()
