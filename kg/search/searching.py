"""Runs a search, and describes what it found."""

from collections.abc import Iterator
from functools import lru_cache

from tantivy import Order, Query, Searcher

from kg.errors import UsageError
from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.documents import Route
from kg.model.entities import Entity
from kg.model.structure import Document, Structure
from kg.search.answers import Hit, SearchResult
from kg.search.documents import FACETS
from kg.search.queries import QueryBuilder
from kg.search.words import joined, singular

MOST_HITS = 1000
_FARTHEST = 100_000
_FACET_VALUES = 20
_MOST_CHARACTERS, _MOST_COLUMNS = 1000, 50
"""Of one hit's description, and of its columns."""


def search(searcher: Searcher, ledger: Ledger, text: str, limit: int, offset: int) -> SearchResult:
    if not (0 <= limit <= MOST_HITS and 0 <= offset <= _FARTHEST):
        raise UsageError(f"The limit is 0 to {MOST_HITS:,}, and the offset 0 to {_FARTHEST:,}.")
    builder = QueryBuilder(searcher, ledger)
    query = builder.build(text.encode(errors="replace").decode())
    order = None if builder.texts else "full_name"
    found = searcher.search(query, max(limit, 1), True, order, offset, Order.Asc)
    entities = (ledger.entity(searcher.doc(address)["id"][0]) for _, address in found.hits[:limit])
    sought = [singular(joined(each)) for each in builder.texts]
    hits = [_hit(entity, sought) for entity in entities if entity and not entity.deleted]
    total = found.count  # type: ignore[attr-defined]
    return SearchResult(total, hits, _facets(searcher, query, ledger), builder.warnings)


def _hit(entity: Entity, sought: list[str]) -> Hit:
    body = entity.document
    columns = [
        names.join(path)
        for path in (_paths(entity.type.structure, body, ()) if sought else ())
        if all(word in _plain(path[-1]) for word in sought)
    ]
    description = body.get("description")
    return Hit(
        entity.id,
        entity.type.name,
        entity.full_name,
        body.get("displayName"),
        description and description[:_MOST_CHARACTERS],
        columns[:_MOST_COLUMNS],
        more_characters=max(len(description or "") - _MOST_CHARACTERS, 0),
        more_columns=max(len(columns) - _MOST_COLUMNS, 0),
    )


@lru_cache(8192)
def _plain(name: str) -> str:
    return f"{joined(name)} {singular(joined(name))}"


def _paths(structure: Structure, value: Document, above: Route) -> Iterator[Route]:
    """The names that lead to each column. Making their IRIs would cost more than the search."""
    for name, held in value.items():
        if (field := structure.fields[name]).is_nested:
            for part in field.values(held):
                path = (*above, part["name"]) if field.is_named_list else above
                yield from [path] * field.is_named_list
                yield from _paths(field.inner, part, path)


def _facets(searcher: Searcher, query: Query, ledger: Ledger) -> dict[str, dict[str, int]]:
    wanted = {facet: {"terms": {"field": facet, "size": _FACET_VALUES}} for facet in FACETS}
    counted = searcher.aggregate(query, wanted)
    facets: dict[str, dict[str, int]] = {facet: {} for facet in FACETS}
    for facet, counts in facets.items():
        for bucket in counted[facet]["buckets"]:
            entity = None if facet == "type" else ledger.entity(bucket["key"])
            value = entity.full_name if entity else bucket["key"]
            counts[value] = counts.get(value, 0) + bucket["doc_count"]
    return facets
