"""Sorted lists and counts, read from the index so that they stay quick in a large catalog."""

from collections import Counter

from tantivy import Order, Query, Searcher

from kg.ledger.ledger import Ledger
from kg.model.filters import ListScope, Sort
from kg.search.index import TOP, commonest, schema
from kg.search.matching import all_of, among, any_of
from kg.search.queries import QueryBuilder

_MOST_VALUES = 10_000
_SORT_KEYS = {"name": "title", "changed": "changed"}


class IndexLister:
    def __init__(self, searcher: Searcher, ledger: Ledger) -> None:
        self._searcher, self._ledger = searcher, ledger

    def count(self, query: Query) -> int:
        return int(self._searcher.search(query, 1, count=True).count)  # type: ignore[attr-defined]

    def count_with(self, field: str, value: str) -> int:
        return self.count(Query.term_query(schema(), field, value, "basic"))

    def projects(self) -> dict[str, int]:
        in_any = Query.regex_query(schema(), "project", ".+")
        return commonest(self._searcher, in_any, ["project"], _MOST_VALUES)["project"]

    def within(self, scope: ListScope) -> Query:
        if scope.outermost:
            return all_of([among("type", [*scope.outermost]), among("under", [TOP])])
        if scope.search:
            return QueryBuilder(self._searcher, self._ledger, scope.search).matches()
        return among("project", [scope.project]) if scope.project else among("under", [scope.under])

    def named(self, query: Query, text: str) -> tuple[Query, list[str]]:
        """The matches whose names have a text, as search finds it, and the warnings of that."""
        builder = QueryBuilder(self._searcher, self._ledger, f"name:({text}")
        return all_of([query, builder.matches()]), builder.warnings

    def kinds(self, query: Query) -> dict[str, int]:
        """Counts tables by their kinds, and all else by its type."""
        found = commonest(self._searcher, query, ["type", "kind"], _MOST_VALUES)
        found["type"].pop("table", None)
        return Counter(found["type"]) + Counter(found["kind"])

    def of_kind(self, query: Query, kind: str) -> Query:
        fields = ["kind"] if kind == "table" else ["kind", "type"]
        return all_of([query, any_of(among(field, [kind]) for field in fields)])

    def ids(self, query: Query, sort: Sort, offset: int, limit: int) -> list[str]:
        key, order = _SORT_KEYS[sort.lstrip("-")], Order.Desc if sort[0] == "-" else Order.Asc
        found = self._searcher.search(query, limit, False, key, offset, order)
        return [self._searcher.doc(address)["id"][0] for _, address in found.hits]
