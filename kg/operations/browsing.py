"""The lists and counts of the home page and of Browse. They have no route of their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import TYPE_CHECKING

from kg.model.captions import Caption, caption
from kg.model.entities import Entity, inherited
from kg.model.filters import ListScope, Sort
from kg.model.model import Model
from kg.operations.base import Read
from kg.operations.view import View

if TYPE_CHECKING:
    from kg.search.listing import IndexLister


@dataclass(frozen=True, slots=True)
class ListedEntity:
    entity: Entity
    caption: Caption
    owners: list[Entity]
    holds: int
    """How many entities are listed under it."""


@dataclass(frozen=True, slots=True)
class EntityList:
    rows: list[ListedEntity]
    offset: int
    matching: int
    """How many pass the filters."""
    total: int
    kinds: dict[str, int]
    """For each kind of table and each other type, how many would pass if it were chosen."""
    warnings: list[str]


@cache
def holder_types(model: Model) -> frozenset[str]:
    """The types that other entities can be listed under."""
    inner = (each for each in model.types.values() if not each.is_attached)
    holders = (holder for each in inner for holder in (*each.containers, each.nesting_type))
    return frozenset({"dataProduct", *(holder.name for holder in holders if holder)})


@contextmanager
def _listing(view: View) -> Iterator["IndexLister"]:
    from kg.search.listing import IndexLister

    with view.store.search.reading() as index:
        yield IndexLister(index.searcher(), view.ledger)


class GetEntityList(Read[EntityList], frozen=True):
    """One page of a list. A list may have shrunk, so a page past its end is the last."""

    scope: ListScope
    limit: int
    offset: int = 0
    name: str = ""
    """Words that a name must have, in the syntax of search."""
    kind: str = ""
    sort: Sort = "name"
    with_kinds: bool = False

    def run(self, view: View) -> EntityList:
        with _listing(view) as lister:
            whole = lister.within(self.scope)
            query, warnings = lister.named(whole, self.name) if self.name.strip() else (whole, [])
            kinds = lister.kinds(query) if self.with_kinds else {}
            query = lister.of_kind(query, self.kind) if self.kind else query
            total = lister.count(whole)
            found = total if query is whole else lister.count(query)
            offset = min(self.offset, max(0, found - 1) // self.limit * self.limit)
            rows = _listed(lister, view, lister.ids(query, self.sort, offset, self.limit))
        return EntityList(rows, offset, found, total, kinds, warnings)


class GetListedEntities(Read[list[ListedEntity]], frozen=True):
    """These entities, as a list would have them."""

    ids: list[str]

    def run(self, view: View) -> list[ListedEntity]:
        with _listing(view) as lister:
            return _listed(lister, view, self.ids)


def _listed(lister: "IndexLister", view: View, ids: list[str]) -> list[ListedEntity]:
    lookup, holders = lru_cache(None)(view.entity), holder_types(view.model)
    return [
        ListedEntity(
            each,
            caption(each, lookup),
            [owner for owner, _ in inherited(each, "owners", lookup)],
            lister.count_with("under", each.id) if each.type.name in holders else 0,
        )
        for each in map(lookup, ids)
        if each and not each.deleted
    ]


class CountTypes(Read[dict[str, int]], frozen=True):
    """How many entities there are of each type that has any."""

    def run(self, view: View) -> dict[str, int]:
        with _listing(view) as lister:
            counts = {name: lister.count_with("type", name) for name in view.model.types}
        return {name: found for name, found in counts.items() if found}


class CountDbtProjects(Read[dict[str, int]], frozen=True):
    """How many assets each dbt project defines, by the project's name."""

    def run(self, view: View) -> dict[str, int]:
        with _listing(view) as lister:
            found = lister.projects()
        return {name: found[name] for name in sorted(found, key=str.casefold)}
