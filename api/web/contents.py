"""Lists that can be filtered and sorted, such as of what a container holds or a team owns."""

from dataclasses import dataclass
from functools import cached_property, partial

import msgspec

from kg import UsageError
from kg.model.entities import Entity
from kg.model.filters import ListScope, Sort
from kg.model.search_syntax import filter_for
from kg.operations.browsing import EntityList, GetEntityList, holder_types
from kg.operations.view import View

from ..http.calls import Call
from ..http.parameters import Whole, convert, parse_query
from . import links
from .links import Page

_ROWS = 50
USED_AS = dict.fromkeys(("tag", "glossaryTerm", "classification", "glossary"), "tag") | {
    "team": "owner",
    "user": "owner",
    "domain": "domain",
}
"""The types that other entities name, each with the search filter that finds those."""
_USES_TITLES = {"tag": "Used by", "owner": "Owns", "domain": "In this domain"}


class ListState(msgspec.Struct, frozen=True, omit_defaults=True):
    """The filters, order and page of one of a page's lists."""

    list: str = "contents"
    named: str = ""
    kind: str = ""
    sort: Sort = "name"
    start: Whole = 0


@dataclass(frozen=True)
class ListPlace:
    """The page that has some lists: its path, its own parameters, and the state in its URL."""

    path: str
    parameters: dict[str, str]
    state: ListState

    @classmethod
    def of(cls, call: Call, path: str, parameters: dict[str, str] | None = None) -> "ListPlace":
        given = dict(parse_query(call.scope["query_string"].decode("latin-1")))
        return cls(path, parameters or {}, convert(given, ListState, strict=False))


class FilteredList:
    """What the macro in `lists.html` shows. `search` is the filter that opens it in search."""

    def __init__(
        self, view: View, place: ListPlace, key: str, title: str, scope: ListScope, search: str = ""
    ) -> None:
        self.place, self.key, self.title, self.search = place, key, title, search
        self.shows_paths = key != "contents" or bool(scope.project)
        self.state = state = place.state if place.state.list == key else ListState(key)
        listed = partial(GetEntityList, scope, _ROWS, with_kinds=True)
        try:
            self.found = listed(state.start, state.named, state.kind, state.sort).run(view)
        except UsageError as error:  # What was typed is wrong.
            self.found = EntityList([], 0, 0, listed().run(view).total, {}, [str(error)])

    def address(self, **changes: object) -> str:
        """Of the list's first page, unless `start` is among the changes."""
        state = msgspec.structs.replace(self.state, **{"start": 0} | changes)
        query = self.place.parameters | msgspec.to_builtins(state)
        return f"{links.to(self.place.path, **query)}#{self.key}"

    @property
    def page(self) -> Page[object]:
        found, address = self.found, self.address
        return Page(
            found.rows, found.matching, found.offset, _ROWS, lambda n: address(start=n or 0)
        )


class Contents:
    """The lists of one entity: of what is in it, and of what names it."""

    def __init__(self, view: View, entity: Entity, place: ListPlace) -> None:
        self._entity, self._list = entity, partial(FilteredList, view, place)
        self._can_hold = entity.type.name in holder_types(view.model) and not entity.deleted

    @property
    def total(self) -> int:
        return self.inside.found.total if self.inside else 0

    @cached_property
    def inside(self) -> FilteredList | None:
        entity, scope = self._entity, ListScope(under=self._entity.id)
        if not self._can_hold:
            return None
        if entity.type.name == "dataProduct":
            found = self._list("assets", "In this product", scope)
        else:
            found = self._list("contents", "Contents", scope, filter_for("in", entity.id))
        return found if found.found.total else None

    @cached_property
    def uses(self) -> FilteredList | None:
        entity = self._entity
        if entity.deleted or not (facet := USED_AS.get(entity.type.name)):
            return None
        search = filter_for(facet, entity.id)
        return self._list("uses", _USES_TITLES[facet], ListScope(search=search), search)

    @property
    def lists(self) -> list[FilteredList]:
        return [each for each in (self.inside, self.uses) if each]
