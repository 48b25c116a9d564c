"""An asset's columns in its box: one page of them, and those on the traced path."""

from collections.abc import Collection
from typing import Literal

from kg.model import identity, names
from kg.model.documents import named_parts
from kg.model.entities import Entity
from kg.model.structure import Document
from kg.model.words import counted
from kg.pictures.scene import Bar, Column, Control, Line
from kg.pictures.tracing import Trace
from kg.pictures.viewpoint import Viewpoint, key

COLUMN_PAGE = 20
MOST_LIT = 5
"""Of those on the path that the page does not hold."""
REST = "rest"
"""The line at which the links of the other columns end."""


def columns_of(entity: Entity) -> dict[str, Document]:
    parts = named_parts(entity.type.structure, entity.document, entity.iri)
    return {iri: place.value for iri, place in parts.items() if place.structure.is_field}


def label(column: str) -> str:
    return names.join(identity.path_of(column))


class ColumnList:
    def __init__(self, entity: Entity, viewpoint: Viewpoint, trace: Trace, *, is_root: bool):
        self._entity, self._viewpoint, self._trace = entity, viewpoint, trace
        self._all = columns_of(entity)
        self._key = key(entity.iri, "columns")
        self._last = -(-len(self._all) // COLUMN_PAGE)
        is_open = is_root and not (viewpoint.is_fixed and viewpoint.column)
        self._page = min(viewpoint.pages.get(self._key, int(is_open)), self._last)

    @property
    def switch(self) -> Control | None:
        if not (count := len(self._all)):
            return None
        text = counted(count, "column" if "columns" in self._entity.document else "field")
        hint = f"{'Hide' if self._page else 'Show'} the {text} of {self._entity.document['name']}"
        return Control(self._key, text, hint, self._turned(int(not self._page)))

    def lines(self, failing: Collection[str | None], kept: tuple[str, ...]) -> list[Line]:
        ordered, page, trace = list(self._all), self._page, self._trace
        if self._viewpoint.find and self._last > 1:
            ordered.sort(key=lambda iri: not self._viewpoint.finds(label(iri)))
        listed = ordered[(page - 1) * COLUMN_PAGE : page * COLUMN_PAGE] if page else []
        lit = [iri for iri in ordered if iri in trace.columns and iri not in listed]
        lit.sort(key=lambda iri: (iri != self._viewpoint.column, iri not in trace.derived))
        lines: list[Line] = [self._column(iri, failing, kept) for iri in listed]
        lines += [self._pager()] if page and self._last > 1 else []
        lines += [self._column(iri, failing, kept) for iri in lit[:MOST_LIT]]
        if rest := len(lit[MOST_LIT:]):
            text, onward = f"{rest:,} more on the path", self._turned(page % self._last + 1)
            more = Control(f"{self._key}-rest", text, f"{text}: show more columns", onward, True)
            lines.append(Bar(REST, (None, more, None)))
        return lines

    def _turned(self, page: int) -> Viewpoint:
        return self._viewpoint.turning(self._key, page)

    def _pager(self) -> Bar:
        page, count = self._page, len(self._all)
        text = f"{(page - 1) * COLUMN_PAGE + 1:,} to {min(page * COLUMN_PAGE, count):,}"
        before = Control(f"{self._key}-back", "Back", "Back a page", self._turned(page - 1))
        after = Control(f"{self._key}-next", "Next", "Next columns", self._turned(page + 1))
        place = Control("", f"{text} of {count:,}", "", None)
        return Bar(
            "pages", (before if page > 1 else None, place, after if page < self._last else None)
        )

    def _column(self, iri: str, failing: Collection[str | None], kept: tuple[str, ...]) -> Column:
        column, name, light = self._all[iri], label(iri), self._light(iri)
        is_traced, is_deprecated = light == "traced", bool(column.get("deprecated"))
        states = (
            ("on the path", light == "derived"),
            ("on the path, by a filter or a join", light == "indirect"),
            ("failing a test", name in failing),
            ("deprecated", is_deprecated),
        )
        hint = f"{'Stop tracing' if is_traced else 'Trace'} {self._entity.document['name']}.{name}"
        hint += "".join(f" ({state})" for state, applies in states if applies)
        traced = self._viewpoint.tracing(None) if is_traced else self._viewpoint.tracing(iri, kept)
        return Column(
            iri,
            Control(key(iri), name, hint, traced),
            str(column.get("dataType", "")).lower().replace("unknown", ""),
            light,
            self._viewpoint.finds(name),
            name in failing,
            is_deprecated,
        )

    def _light(self, iri: str) -> Literal["traced", "derived", "indirect", ""]:
        if iri not in self._trace.columns:
            return ""
        if iri == self._viewpoint.column:
            return "traced"
        return "derived" if iri in self._trace.derived else "indirect"
