"""The lists on an entity's page of what it holds: a container's contents, and a label's uses."""

import sys
from functools import cached_property

from kg import SearchResult
from kg.model.entities import Entity
from kg.model.search_syntax import filter_for
from kg.operations.view import View

from . import links
from .links import Page

_CONTENTS, _USES = 100, 10
USED_AS = dict.fromkeys(("tag", "glossaryTerm", "classification", "glossary"), "tag") | {
    "team": "owner",
    "user": "owner",
    "domain": "domain",
}


class Contents:
    """What `entity/contents.html` shows."""

    def __init__(self, view: View, entity: Entity, offset: int | None) -> None:
        self._view, self._entity, self._offset = view, entity, offset

    @property
    def total(self) -> int:
        return self.inside.total

    @cached_property
    def inside(self) -> Page[Entity]:
        types = [name for name, each in self._view.model.types.items() if not each.is_attached]
        offset, size = (0, sys.maxsize) if self._offset is None else (self._offset, _CONTENTS)
        total, found = self._view.contents(self._entity.id, types, offset, size)
        return Page(found, total, offset, size, self._address)

    def _address(self, offset: int | None) -> str:
        return f"{links.entity(self._entity.id, offset=offset)}#contents"

    @cached_property
    def uses(self) -> tuple[str, SearchResult] | None:
        """The filter that finds what has this tag, term, owner or domain, and its first hits."""
        entity = self._entity
        if entity.deleted or not (facet := USED_AS.get(entity.type.name)):
            return None
        hits = self._view.search(filter_for(facet, entity.id), _USES, 0)
        return filter_for(facet, entity.full_name), hits
