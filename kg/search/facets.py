"""Counts the facets of a search. A value's count is the number of hits that choosing it gives."""

from collections import Counter
from collections.abc import Collection

from tantivy import Query, Searcher

from kg.ledger.ledger import Ledger
from kg.model import filters, names
from kg.model.captions import caption
from kg.model.entities import Entity, Lookup
from kg.search.index import FACETS, NAMED_FACETS, commonest
from kg.search.matching import all_of, among
from kg.search.queries import FILTER_KINDS, QueryBuilder

_MOST_VALUES = 20


class FacetCounter:
    """`counts` and `labels` have, for each facet, values that its filter takes."""

    def __init__(self, searcher: Searcher, ledger: Ledger, lookup: Lookup) -> None:
        self._searcher, self._ledger, self._lookup = searcher, ledger, lookup
        self.counts: dict[str, dict[str, int]] = {}
        self.labels: dict[str, dict[str, str]] = {}

    def count(self, builder: QueryBuilder, hit_ids: list[str] | None) -> None:
        """A facet is counted without its own choices, so that a second value can be added.

        Given the ids of all the hits, it spares running the search again.
        """
        self.counts = {facet: {} for facet in FACETS}
        open_facets = [each for each in builder.facets if each not in builder.chosen]
        for facets in (open_facets, *([each] for each in builder.chosen)):
            if hit_ids is not None and facets is open_facets:
                query = among("id", hit_ids)
            else:
                query = builder.matches(without=facets)
            for facet, counts in commonest(self._searcher, query, facets, _MOST_VALUES).items():
                chosen = builder.chosen.get(facet, {})
                counts |= {k: self._hits(query, facet, [k]) for k in chosen if k not in counts}
                if facet in NAMED_FACETS:
                    self.counts[facet] = {chosen.get(key, key): n for key, n in counts.items()}
                elif counts:
                    self._add_entities(query, facet, counts, chosen)

    def _add_entities(
        self, query: Query, facet: str, counts: dict[str, int], chosen: dict[str, str]
    ) -> None:
        entities = [each for each in map(self._lookup, counts) if each and not each.deleted]
        for entity in entities if facet in ("tag", "domain") else ():
            if inside := [*self._ledger.descendant_ids(entity.id)]:
                counts[entity.id] = self._hits(query, facet, [entity.id, *inside])
        entities.sort(key=lambda each: (-counts[each.id], each.full_name))
        values = [chosen.get(each.id) or self._value(facet, each) for each in entities]
        self.counts[facet] = {v: counts[e.id] for v, e in zip(values, entities, strict=True)}
        self.labels[facet] = dict(zip(values, self._labels(entities), strict=True))

    def _hits(self, query: Query, facet: str, keys: list[str]) -> int:
        found = self._searcher.search(all_of([query, among(facet, keys)]), 1)
        return int(found.count)  # type: ignore[attr-defined]

    def _value(self, facet: str, entity: Entity) -> str:
        """Its full name, with its type if the filter could mean another entity of that name."""
        types = filters.types_of(self._ledger, FILTER_KINDS[facet]) or ()
        named = self._ledger.named(entity.full_name) if len(types) > 1 else ()
        is_shared = sum(each.type.name in types and not each.deleted for each in named) > 1
        return entity.typed_name if is_shared else entity.full_name

    def _labels(self, entities: Collection[Entity]) -> list[str]:
        """Display names. Those that are alike also get their containers, or else their types."""
        labels = plain = [self._name(each) for each in entities]
        for detail in (self._path, lambda each: names.words(each.type.name), str):
            uses = Counter(labels)
            labels = [
                f"{name} ({detail(each)})" if uses[old] > 1 and detail(each) else old
                for each, name, old in zip(entities, plain, labels, strict=True)
            ]
        return labels

    def _name(self, entity: Entity) -> str:
        """A tag says little without its classification."""
        above = caption(entity, self._lookup).path if entity.type.name == "tag" else ()
        return ".".join((*above, entity.display_name))

    def _path(self, entity: Entity) -> str:
        return " / ".join(caption(entity, self._lookup).path)
