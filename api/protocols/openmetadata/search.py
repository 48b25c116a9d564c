"""The search routes that connectors use, and the part of Elasticsearch's query language they send.

Words are looked up in the search index. A filter on fields is a test of each entity's answer.
"""

import fnmatch
import heapq
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Any, Literal

import msgspec

from kg import UsageError
from kg.formats.openmetadata.entities import answer, collections
from kg.model import names
from kg.model.entities import Entity
from kg.model.filters import Selection
from kg.model.model import Model
from kg.model.search_syntax import FILTERS, MOST_HITS, TEXT_FIELDS, tokenize
from kg.model.structure import Document
from kg.operations.view import View

from ...http.bodies import parse_json
from ...http.calls import Call
from ...http.routing import Router
from .bodies import HitCount, Hits, SearchHit, described

router = Router(
    "/api/v1/search", "OpenMetadata: search", role="reader", is_lenient=True, gives=described(Hits)
)

_Test = Callable[[Document], bool]
_KNOWN = "bool, term, terms, match, prefix, wildcard, ids, exists, query_string and match_all"
_Count = Annotated[int, msgspec.Meta(ge=0, le=10_000)]
_COUNTED = 100
"""How far beyond a page the matches are counted."""
_OWN_FIELDS = ("schemaDefinition", "processedLineage", "aliases", "fullPath", "query")
"""An entity is answered with one of these only if its document has the key."""


def _index_of(type_name: str) -> str:
    snake = re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", type_name)
    return f"{'search_entity' if snake == 'search_index' else snake}_search_index"


@lru_cache(256)
def _types(index: str, model: Model) -> list[str]:
    known = {key: [name] for name in collections(model) for key in (name, _index_of(name))}
    known |= {
        "all": list(collections(model)),
        "dataAsset": sorted(model.expand_targets(("asset",))),
    }
    if (wrong := next((each for each in index.split(",") if each not in known), None)) is not None:
        raise UsageError(f'No index is named "{wrong}".{names.did_you_mean(wrong, known)}')
    return list(dict.fromkeys(name for each in index.split(",") for name in known[each]))


@router.get("/fieldQuery")
def by_field(
    call: Call,
    field_name: str,
    field_value: str,
    index: str = "table_search_index",
    from_: _Count = 0,
    size: _Count = 10,
    deleted: bool = False,
) -> Hits:
    """The entities whose field fits a pattern, in which `*` stands for anything."""
    field, types = field_name.removesuffix(".keyword"), _types(index, call.state.model)
    with call.session.view() as view:
        if field != "fullyQualifiedName":
            having = field if field in _OWN_FIELDS else None
            entities = _every(view, [Selection(t, None, deleted, having) for t in types])
            return _hits(view, entities, _like(field, field_value), from_, size)
        if "*" in names.last_word(field_value):
            entities = _every(view, [Selection(t, None, deleted) for t in types])
        else:
            entities = iter(sorted(view.ending_like(field_value), key=lambda e: e.full_name))
        fits = _like("name", names.loosen(field_value))
        found = (
            entity
            for entity in entities
            if entity.type.name in types and entity.deleted == deleted
            if fits({"name": names.loosen(entity.full_name)})
        )
        return _hits(view, found, lambda source: True, from_, size)


@router.get("/query", pool="projected")
def query(
    call: Call,
    q: str = "",
    index: str = "table_search_index",
    from_: _Count = 0,
    size: _Count = 10,
    deleted: bool = False,
    query_filter_: str = "",
    sort_order_: Literal["asc", "desc"] = "asc",
    search_after_: str | None = None,
) -> Hits:
    """Filters entities, in the order of their names. With words in `q`, the best come first."""
    given = parse_json(query_filter_, "query_filter") if query_filter_ else {"match_all": {}}
    clause = given.get("query", given) if isinstance(given, dict) else given
    passes, types = _compiled(clause), _types(index, call.state.model)
    field = re.match(r"([\w.]+):", q)
    is_foreign_field = field and field[1] not in (*FILTERS, *TEXT_FIELDS)
    # The index has no deleted entity.
    if not (deleted or is_foreign_field or q.strip() in ("", "*")):
        with call.session.view() as view:
            return _ranked(view, q, types, passes, from_, size)
    in_text, demanded = _query_string(q, []), dict(_demands(clause))
    having = next((field for field in _OWN_FIELDS if field in demanded), None)
    with call.session.view() as view:
        services = _services(view, demanded.get("service.name"))
        selections = [Selection(t, within, deleted, having) for t in types for within in services]
        entities = _every(view, selections, search_after_, backwards=sort_order_ == "desc")
        return _hits(
            view, entities, lambda s: passes(s) and in_text(s), from_, size, is_sorted=True
        )


def _services(view: View, name: object) -> Iterable[str | None]:
    if not isinstance(name, str):
        return [None]
    return {entity.full_name for entity in view.ending_like(name) if not entity.parent_id}


def _ranked(view: View, text: str, types: list[str], passes: _Test, start: int, size: int) -> Hits:
    of_types = (
        ""
        if len(types) == len(collections(view.model))
        else " OR ".join(f"type:{t}" for t in types)
    )
    found = view.search(f"({of_types}) ({text}" if of_types else text, MOST_HITS, 0)
    entities = filter(None, (view.entity(hit.id) for hit in found.hits if hit.type in types))
    result = _hits(view, entities, passes, start, size)
    if found.total > MOST_HITS:
        result["hits"]["total"]["relation"] = "gte"
    return result


def _every(
    view: View, selections: list[Selection], beyond: str | None = None, *, backwards: bool = False
) -> Iterator[Entity]:
    streams = (view.every(each, beyond, backwards=backwards) for each in selections)
    return iter(heapq.merge(*streams, key=lambda entity: entity.full_name, reverse=backwards))


def _hits(
    view: View,
    entities: Iterable[Entity],
    passes: _Test,
    start: int,
    size: int,
    *,
    is_sorted: bool = False,
) -> Hits:
    """A hit has `sort` only if `search_after` would be honoured, or the client pages for ever."""
    lookup, most = lru_cache(1024)(view.entity), start + size + _COUNTED
    sources = (answer(entity, lookup) | {"entityType": entity.type.name} for entity in entities)
    found = list(itertools.islice(filter(passes, sources), most))
    hits: list[SearchHit] = []
    for source in found[start : start + size]:
        hits.append(
            {"_index": _index_of(source["entityType"]), "_id": source["id"], "_source": source}
        )
        if is_sorted:
            hits[-1]["sort"] = [source["fullyQualifiedName"]]
    total: HitCount = {"value": len(found), "relation": "gte" if len(found) == most else "eq"}
    return {"hits": {"total": total, "hits": hits}}


def _compiled(clause: Any) -> _Test:
    """A clause that is not understood is an error, because ignoring it would match too much."""
    match next(iter(clause.items())) if isinstance(clause, dict) and len(clause) == 1 else None:
        case ("match_all", _):
            return lambda source: True
        case ("bool", dict(parts)):
            return _boolean(parts)
        case ("exists", {"field": str(field)}):
            return lambda source: any(True for _ in _values(source, field))
        case ("ids", {"values": list(ids)}):
            return lambda source: source["id"] in ids
        case ("query_string", {"query": str(text)} as options):
            return _query_string(text, [str(each) for each in _listed(options.get("fields", []))])
        case ("terms", dict(one)) if len(one) == 1:
            [(field, wanted)] = one.items()
            return _one_of(field, _listed(wanted))
        case ("term" | "match" | "prefix" | "wildcard" as kind, dict(one)) if len(one) == 1:
            [(field, wanted)] = one.items()
            if kind in ("term", "match"):
                return _one_of(field, [_bare(wanted)])
            return _like(field, f"{_bare(wanted)}{'*' * (kind == 'prefix')}")
    raise UsageError(f"query_filter has a clause that is not understood. It takes {_KNOWN}.")


def _boolean(parts: Document) -> _Test:
    must, narrowing, should, must_not = (
        [_compiled(each) for each in _listed(parts.get(key, []))]
        for key in ("must", "filter", "should", "must_not")
    )
    needs_one = bool(should) and bool(parts.get("minimum_should_match", not (must or narrowing)))
    return lambda source: (
        all(test(source) for test in (*must, *narrowing))
        and not any(test(source) for test in must_not)
        and (not needs_one or any(test(source) for test in should))
    )


def _demands(clause: Any) -> Iterator[tuple[str, Any]]:
    """The fields that a valid clause cannot match without, each with its value if it names one."""
    match clause:
        case {"term": dict(one)}:
            yield from ((field.removesuffix(".keyword"), _bare(v)) for field, v in one.items())
        case {"exists": {"field": str(field)}}:
            yield field.removesuffix(".keyword"), None
        case {"bool": dict(parts)}:
            only = _listed(parts["should"]) if parts.keys() == {"should"} else []
            for each in [*_listed(parts.get("must", [])), *(only if len(only) == 1 else [])]:
                yield from _demands(each)


def _query_string(text: str, fields: list[str]) -> _Test:
    """`field:value` and words, joined by AND."""
    tests = []
    for piece in text.split(" AND "):
        field, colon, value = piece.strip().partition(":")
        if colon and re.fullmatch(r"[\w.]+", field):
            tests.append(_like(field, value.strip('"')))
        elif sought := set(tokenize(piece)):
            tests.append(_has_words(fields or ["name", "displayName"], sought))
    return lambda source: all(test(source) for test in tests)


def _has_words(fields: list[str], sought: set[str]) -> _Test:
    return lambda source: any(
        sought.issubset(tokenize(str(value)))
        for field in fields
        for value in _values(source, field)
    )


def _like(field: str, pattern: str) -> _Test:
    """`*` stands for anything, and letter case does not count."""
    escaped = re.sub(r"[\[?]", r"[\g<0>]", pattern.casefold())
    fits = re.compile(fnmatch.translate(escaped)).match
    absent = pattern == "false"
    return lambda source: any(fits(_text(v)) for v in [*_values(source, field)] or [False] * absent)


def _one_of(field: str, wanted: list[Any]) -> _Test:
    texts = set(map(_text, wanted))
    return lambda source: not texts.isdisjoint(map(_text, _values(source, field)))


def _values(source: Any, field: str) -> Iterator[Any]:
    first, _, rest = field.removesuffix(".keyword").partition(".")
    for value in _listed(source.get(first, [])) if isinstance(source, dict) else ():
        yield from _values(value, rest) if rest else [value]


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _bare(value: Any) -> Any:
    return value.get("value", value.get("query")) if isinstance(value, dict) else value


def _text(value: Any) -> str:
    return str(value).casefold()
