"""The search routes that connectors use. Look-ups by field are answered from the ledger."""

import heapq
import itertools
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Annotated, Literal

import msgspec

from api.http.bodies import parse_json
from api.http.calls import Call
from api.http.openapi import json_of
from api.http.routing import Lane, Routes
from api.protocols.openmetadata import filters
from kg import UsageError
from kg.formats.openmetadata.entities import answer, collections
from kg.ledger.listing import Selection
from kg.model import names
from kg.model.entities import Entity
from kg.model.model import Model
from kg.model.search_syntax import FILTERS, TEXT_FIELDS
from kg.model.structure import Document
from kg.search.queries import MOST_HITS

routes = Routes("/api/v1/search", "OpenMetadata: search", protocol="openmetadata", is_lenient=True)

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


@routes("GET /fieldQuery", "reader", Lane.READ, gives=json_of("om.Hits"))
def by_field(
    call: Call,
    field_name: str,
    field_value: str,
    index: str = "table_search_index",
    from_: _Count = 0,
    size: _Count = 10,
    deleted: bool = False,
) -> Document:
    """The entities whose field fits a pattern, in which `*` stands for anything."""
    field, types = field_name.removesuffix(".keyword"), _types(index, call.ledger.model)
    with call.ledger.snapshot():
        if field != "fullyQualifiedName":
            having = field if field in _OWN_FIELDS else None
            entities = _every(call, [Selection(t, None, deleted, having) for t in types])
            return _hits(call, entities, filters.like(field, field_value), from_, size)
        if "*" in names.last_word(field_value):
            entities = _every(call, [Selection(t, None, deleted) for t in types])
        else:
            entities = iter(sorted(call.ledger.ending_like(field_value), key=lambda e: e.full_name))
        fits = filters.like("name", names.loosen(field_value))
        found = (
            entity
            for entity in entities
            if entity.type.name in types and entity.deleted == deleted
            if fits({"name": names.loosen(entity.full_name)})
        )
        return _hits(call, found, lambda source: True, from_, size)


@routes("GET /query", "reader", Lane.PROJECTED, gives=json_of("om.Hits"))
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
) -> Document:
    """Filters entities, in the order of their names. With words in `q`, the best come first."""
    given = parse_json(query_filter_, "query_filter") if query_filter_ else {"match_all": {}}
    clause = given.get("query", given) if isinstance(given, dict) else given
    passes, types = filters.compiled(clause), _types(index, call.ledger.model)
    field = re.match(r"([\w.]+):", q)
    is_theirs = field and field[1] not in (*FILTERS, *TEXT_FIELDS)
    if not (deleted or is_theirs or q.strip() in ("", "*")):  # The index has no deleted entity.
        return _ranked(call, q, types, passes, from_, size)
    in_text, demanded = filters.query_string(q, []), dict(filters.demands(clause))
    having = next((field for field in _OWN_FIELDS if field in demanded), None)
    with call.ledger.snapshot():
        services = _services(call, demanded.get("service.name"))
        selections = [Selection(t, within, deleted, having) for t in types for within in services]
        entities = _every(call, selections, search_after_, backwards=sort_order_ == "desc")
        return _hits(
            call, entities, lambda s: passes(s) and in_text(s), from_, size, is_sorted=True
        )


def _services(call: Call, name: object) -> Iterable[str | None]:
    if not isinstance(name, str):
        return [None]
    return {entity.full_name for entity in call.ledger.ending_like(name) if not entity.parent_id}


def _ranked(
    call: Call, text: str, types: list[str], passes: filters.Test, start: int, size: int
) -> Document:
    of_types = (
        ""
        if len(types) == len(collections(call.ledger.model))
        else " OR ".join(f"type:{t}" for t in types)
    )
    found = call.catalog.search(f"({of_types}) ({text}" if of_types else text, MOST_HITS, 0)
    entities = filter(None, (call.ledger.entity(hit.id) for hit in found.hits if hit.type in types))
    result = _hits(call, entities, passes, start, size)
    if found.total > MOST_HITS:
        result["hits"]["total"]["relation"] = "gte"
    return result


def _every(
    call: Call, selections: list[Selection], beyond: str | None = None, *, backwards: bool = False
) -> Iterator[Entity]:
    streams = (call.ledger.listing.every(each, beyond, backwards=backwards) for each in selections)
    return iter(heapq.merge(*streams, key=lambda entity: entity.full_name, reverse=backwards))


def _hits(
    call: Call,
    entities: Iterable[Entity],
    passes: filters.Test,
    start: int,
    size: int,
    *,
    is_sorted: bool = False,
) -> Document:
    """A hit has `sort` only if `search_after` would be honoured, or the client pages for ever."""
    lookup, most = lru_cache(1024)(call.ledger.entity), start + size + _COUNTED
    sources = (answer(entity, lookup) | {"entityType": entity.type.name} for entity in entities)
    found = list(itertools.islice(filter(passes, sources), most))
    hits = [
        {"_index": _index_of(source["entityType"]), "_id": source["id"], "_source": source}
        | ({"sort": [source["fullyQualifiedName"]]} if is_sorted else {})
        for source in found[start : start + size]
    ]
    total = {"value": len(found), "relation": "gte" if len(found) == most else "eq"}
    return {"hits": {"total": total, "hits": hits}}
