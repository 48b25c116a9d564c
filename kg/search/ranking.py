"""Runs a search: ranks the matches, and describes a page of them."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice

from tantivy import Order, Query, Searcher

from kg.errors import UsageError
from kg.ledger.ledger import Ledger
from kg.model import names
from kg.model.captions import caption
from kg.model.documents import Route
from kg.model.entities import Entity, Lookup, inherited
from kg.model.search_syntax import MOST_HITS
from kg.model.structure import Document, Structure
from kg.model.usage import WINDOW, today
from kg.search.facets import FacetCounter
from kg.search.hits import Hit, HitLabel, SearchResult
from kg.search.index import joined, singular, words
from kg.search.matching import among, with_bonuses
from kg.search.queries import QueryBuilder

_DOUBLING_SCORE = 0.5
"""What an asset gains each time that its reads double."""
_MOST_RANKED = 300
_MOST_OFFSET, _MOST_FILTERS = 100_000, 100
_MOST_CHARACTERS, _MOST_COLUMNS, _MOST_TAGS = 1000, 50, 20
"""The most that a hit holds of its description, of its matching columns, and of its tags."""

_Sought = tuple[tuple[str, ...], ...]
"""Groups of words. A hit lists the columns that have all the words of any group."""


def search(
    searcher: Searcher,
    ledger: Ledger,
    text: str,
    limit: int,
    offset: int,
    chosen: Sequence[str],
    *,
    with_facets: bool,
) -> SearchResult:
    if not (0 <= limit <= MOST_HITS and 0 <= offset <= _MOST_OFFSET):
        raise UsageError(f"The limit is 0 to {MOST_HITS:,}, and the offset 0 to {_MOST_OFFSET:,}.")
    if len(chosen) > _MOST_FILTERS:
        raise UsageError(f"A search takes at most {_MOST_FILTERS} filters. Leave some out.")
    builder, lookup = QueryBuilder(searcher, ledger, text, chosen), cache(ledger.entity)
    order = None if builder.texts else "full_name"
    ranked = _by_use(builder.build(), searcher, ledger) if builder.texts else builder.build()
    found = searcher.search(ranked, max(limit, 1), True, order, offset, Order.Asc)
    sought, hits = _sought(builder), []
    for stored in (searcher.doc(address) for _, address in found.hits[:limit]):
        if (entity := lookup(stored["id"][0])) and not entity.deleted:
            hits.append(_hit(entity, stored.get_all("tag"), sought, lookup))
    facets = FacetCounter(searcher, ledger, lookup)
    total = found.count  # type: ignore[attr-defined]
    if with_facets:
        facets.count(builder, [hit.id for hit in hits] if total == len(hits) else None)
    taken = [spelling for each in builder.corrections for spelling in each.taken]
    forms = [(joined(each), singular(joined(each))) for each in (*builder.texts, *taken)]
    marked = (stem if stem + "s" == whole else f for whole, stem in forms for f in (whole, stem))
    return SearchResult(
        total,
        hits,
        facets.counts,
        builder.warnings,
        builder.corrections,
        facets.labels,
        [*dict.fromkeys(marked)],
    )


def _by_use(query: Query, searcher: Searcher, ledger: Ledger) -> Query:
    """Adds a bonus for reads. The index has no counts, since they change daily.

    Each id makes the query slower, so only the best matches and the most read assets get one.
    """
    if not (reads := ledger.usage.reads(today() - WINDOW)):
        return query
    best = searcher.search(query, _MOST_RANKED, count=False).hits
    ids = {searcher.doc(address)["id"][0] for _, address in best} & reads.keys()
    ids.update(islice(reads, _MOST_RANKED if len(best) == _MOST_RANKED else 0))
    alike = defaultdict(list)
    for asset_id in sorted(ids):
        alike[round(2 * math.log2(1 + reads[asset_id])) / 2].append(asset_id)
    bonuses = (among("id", each, doublings * _DOUBLING_SCORE) for doublings, each in alike.items())
    return with_bonuses(query, bonuses)


def _sought(builder: QueryBuilder) -> _Sought:
    typed = [singular(joined(each)) for each in builder.texts]
    found = [typed] if typed else []
    for each in builder.corrections:
        wrong = {singular(joined(word)) for word in each.typed.split()}
        parts = [w for text in builder.texts for w in words(text)]
        rest = [w for w in (typed if wrong.issubset(typed) else parts) if w not in wrong]
        found += ([singular(joined(spelling)), *rest] for spelling in each.taken)
    return tuple(map(tuple, found))


def _hit(entity: Entity, tag_ids: list[str], sought: _Sought, lookup: Lookup) -> Hit:
    body, about = entity.document, caption(entity, lookup)
    columns = [
        names.join(path)
        for path in (_paths(entity.type.structure, body, ()) if sought else ())
        if _has_words(path[-1], sought)
    ]
    description, own_tags = body.get("description"), str(body.get("tags"))
    tag_ids = sorted(dict.fromkeys(tag_ids), key=lambda each: each not in own_tags)[:_MOST_TAGS]
    return Hit(
        entity.id,
        entity.type.name,
        entity.full_name,
        body.get("displayName"),
        description and description[:_MOST_CHARACTERS],
        columns[:_MOST_COLUMNS],
        more_characters=max(len(description or "") - _MOST_CHARACTERS, 0),
        more_columns=max(len(columns) - _MOST_COLUMNS, 0),
        name=about.name,
        kinds=about.kinds,
        path=about.path,
        platform=about.platform,
        owners=_labels(owner for owner, _ in inherited(entity, "owners", lookup)),
        tags=_labels(map(lookup, tag_ids)),
    )


def _labels(entities: Iterable[Entity | None]) -> tuple[HitLabel, ...]:
    live = (each for each in entities if each and not each.deleted)
    return tuple(HitLabel(e.id, e.type.name, e.display_name, e.full_name) for e in live)


@lru_cache(8192)
def _has_words(name: str, sought: _Sought) -> bool:
    plain = f"{joined(name)} {singular(joined(name))}"
    return any(all(word in plain for word in some) for some in sought)


def _paths(structure: Structure, value: Document, above: Route) -> Iterator[Route]:
    """The names that lead to each column. Making their IRIs would cost more than the search."""
    for name, held in value.items():
        if (field := structure.fields[name]).is_nested:
            for part in field.values(held):
                path = (*above, part["name"]) if field.is_named_list else above
                yield from [path] * field.is_named_list
                yield from _paths(field.inner, part, path)
