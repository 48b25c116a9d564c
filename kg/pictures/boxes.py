"""The boxes of a picture: each asset with its badges, controls and one page of its columns."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from kg.graph.results import FailingTest
from kg.model import identity
from kg.model.captions import Caption
from kg.model.documents import named_parts
from kg.model.entities import Entity
from kg.model.names import counted
from kg.model.scenes import (
    Badges,
    Box,
    ColumnLine,
    Control,
    ControlBar,
    Line,
    PictureOptions,
    PipelineLine,
    key,
    label,
)
from kg.model.structure import Document
from kg.pictures.selection import FAN_PAGE, AssetSelection, Side, Trace

COLUMN_PAGE = 20
_MOST_ON_PATH = 5
"""The columns on the path that are listed besides the page, unless more than that are derived."""
REST = "rest"
"""The line at which the links of the other columns end."""
_MOST_PIPELINES = 3


def columns_of(entity: Entity) -> dict[str, Document]:
    parts = named_parts(entity.type.structure, entity.document, entity.iri)
    return {iri: place.value for iri, place in parts.items() if place.structure.is_field}


def long_name(caption: Caption) -> str:
    return ".".join((*caption.path, caption.name))


def _subtitle(caption: Caption) -> str:
    """Its kind, its platform, and its container unless that is named after the platform."""
    platform = caption.platform or ""
    containers = [name for name in caption.path[-1:] if name.casefold() != platform.casefold()]
    return " · ".join(filter(None, (caption.kinds[0], platform, *containers)))


def _hint(caption: Caption) -> str:
    return f"{caption.kinds[0]} {long_name(caption)}"


class _ColumnList:
    def __init__(self, entity: Entity, options: PictureOptions, trace: Trace, *, is_root: bool):
        self._entity, self._options, self._trace = entity, options, trace
        self._all = columns_of(entity)
        self._key = key(entity.iri, "columns")
        self._last = -(-len(self._all) // COLUMN_PAGE)
        is_open = is_root and not (options.column and (options.is_static or options.only_path))
        self._page = min(options.pages.get(self._key, int(is_open)), self._last)

    @property
    def toggle(self) -> Control | None:
        if not (count := len(self._all)):
            return None
        text = counted(count, "column" if "columns" in self._entity.document else "field")
        hint = f"{'Hide' if self._page else 'Show'} the {text} of {self._entity.display_name}"
        return Control(self._key, text, hint, self._with_page(int(not self._page)))

    def lines(self, failing: Collection[str | None], kept: tuple[str, ...]) -> list[Line]:
        ordered, page, trace = list(self._all), self._page, self._trace
        if self._options.find and self._last > 1:
            ordered.sort(key=lambda iri: not self._options.finds(label(iri)))
        listed = ordered[(page - 1) * COLUMN_PAGE : page * COLUMN_PAGE] if page else []
        on_path = [iri for iri in ordered if iri in trace.columns and iri not in listed]
        on_path.sort(key=lambda iri: (iri != self._options.column, iri not in trace.derived))
        lines: list[Line] = [self._column(iri, failing, kept) for iri in listed]
        lines += [self._pager()] if page and self._last > 1 else []
        most = max(_MOST_ON_PATH, min(len(trace.derived.intersection(on_path)), COLUMN_PAGE))
        lines += [self._column(iri, failing, kept) for iri in on_path[:most]]
        if rest := len(on_path[most:]):
            text, onward = f"{rest:,} more on the path", self._with_page(page % self._last + 1)
            more = Control(f"{self._key}-rest", text, f"{text}: show more columns", onward, True)
            lines.append(ControlBar(REST, (None, more, None)))
        return lines

    def _with_page(self, page: int) -> PictureOptions:
        return self._options.with_page(self._key, page)

    def _pager(self) -> ControlBar:
        page, count = self._page, len(self._all)
        text = f"{(page - 1) * COLUMN_PAGE + 1:,} to {min(page * COLUMN_PAGE, count):,}"
        before = Control(f"{self._key}-back", "Back", "Back a page", self._with_page(page - 1))
        after = Control(f"{self._key}-next", "Next", "Next columns", self._with_page(page + 1))
        place = Control("", f"{text} of {count:,}", "", None)
        return ControlBar(
            "pages", (before if page > 1 else None, place, after if page < self._last else None)
        )

    def _column(
        self, iri: str, failing: Collection[str | None], kept: tuple[str, ...]
    ) -> ColumnLine:
        column, name, highlight = self._all[iri], label(iri), self._highlight(iri)
        is_traced, is_deprecated = highlight == "traced", bool(column.get("deprecated"))
        states = (
            ("on the path", highlight == "derived"),
            ("on the path, by a filter or a join", highlight == "indirect"),
            ("failing a test", name in failing),
            ("deprecated", is_deprecated),
        )
        hint = f"{'Stop tracing' if is_traced else 'Trace'} {self._entity.display_name}.{name}"
        hint += "".join(f" ({state})" for state, applies in states if applies)
        traced = self._options.tracing(None) if is_traced else self._options.tracing(iri, kept)
        return ColumnLine(
            iri,
            Control(key(iri), name, hint, traced),
            str(column.get("dataType", "")).lower().replace("unknown", ""),
            highlight,
            self._options.finds(name),
            name in failing,
            is_deprecated,
        )

    def _highlight(self, iri: str) -> Literal["traced", "derived", "indirect", ""]:
        if iri not in self._trace.columns:
            return ""
        if iri == self._options.column:
            return "traced"
        return "derived" if iri in self._trace.derived else "indirect"


class Boxes:
    def __init__(
        self,
        selection: AssetSelection,
        options: PictureOptions,
        trace: Trace,
        entities: Mapping[str, Entity],
        captions: Mapping[str, Caption],
        seen: Mapping[tuple[str, str], str],
    ) -> None:
        """`entities` and `captions` have the assets that are shown, and their pipelines.

        `seen` has the last day of each edge that is known only from query logs.
        """
        self._selection, self._options, self._trace = selection, options, trace
        self._entities, self._captions, self._seen = entities, captions, seen
        self._expanded_sides = {
            side for asset, side in selection.shown.items() if asset not in selection.reserved
        }
        self._pipelines = defaultdict[str, set[str]](set)
        for (_, made), pipelines in selection.pipelines.items():
            self._pipelines[made] |= pipelines - {selection.root}

    def of_asset(self, iri: str, failing: Sequence[FailingTest]) -> Box:
        entity, is_root = self._entities[iri], iri == self._selection.root
        columns = _ColumnList(entity, self._options, self._trace, is_root=is_root)
        badges = tuple(self._badges(entity, len(failing)))
        controls = (self._toggle((iri, "up")), columns.toggle, self._toggle((iri, "down")))
        lines: list[Line] = [Badges("badges", badges)] if badges else []
        lines += self._made_by(iri)
        lines += [ControlBar("sides", controls)] if any(controls) else []
        lines += columns.lines({test.column for test in failing}, self._way_to(iri))
        caption = self._captions[iri]
        return Box(
            iri,
            entity.display_name,
            _subtitle(caption),
            _hint(caption),
            tuple(lines),
            caption,
            self._highlight(iri),
            self._options.finds(entity.full_name) or self._options.finds(caption.name),
        )

    def of_fan(self, side: Side) -> Box | None:
        fan, name, with_page = self._selection.fans[side], key(*side), self._options.with_page
        rest = [asset for asset in fan.members if asset not in self._selection.shown]
        if not (rest or fan.page):
            return None
        where = f"{side[1]}stream of {self._entities[side[0]].display_name}"
        controls = [
            Control(f"{name}-{step}", text, f"{text}: assets {where}", with_page(name, page))
            if applies and not self._options.is_static
            else None
            for step, text, page, applies in (
                ("back", "Back", fan.page - 1, fan.page > 1),
                ("fold", *(("Fold", 0) if fan.page else ("Open", 1)), True),
                ("next", "Next", fan.page + 1, 0 < fan.page < fan.pages),
            )
        ]
        start, count = (fan.page - 1) * FAN_PAGE, len(fan.members)
        place = f"{start + 1:,} to {min(start + FAN_PAGE, count):,} of {count:,} are shown"
        on_path = len(self._trace.assets.intersection(rest))
        lines: list[Line] = []
        if on_path:
            lines.append(Badges("badges", ((f"{on_path:,} on the path", "accent"),)))
        if any(controls):
            lines.append(ControlBar("pages", (controls[0], controls[1], controls[2])))
        title = f"{len(rest):,} more" if rest else f"All {count:,}"
        subtitle = place if fan.page and rest else where
        return Box(name, title, subtitle, f"{title} {where}", tuple(lines))

    def _highlight(self, iri: str) -> Literal["certain", "possible", ""]:
        if iri in self._trace.certain:
            return "certain"
        return "possible" if iri in self._trace.possible else ""

    def _badges(self, entity: Entity, failing: int) -> Iterator[tuple[str, str]]:
        if failing:
            yield counted(failing, "failing test"), "bad"
        if entity.document.get("deprecated"):
            yield "deprecated", "warn"
        if entity.iri in self._trace.whole:
            yield "affected", "accent"
        if entity.iri in self._trace.possible:
            yield "possibly affected", "warn"
        if side := self._selection.shown[entity.iri]:
            ends = (side[0], entity.iri) if side[1] == "down" else (entity.iri, side[0])
            if day := self._seen.get(ends):
                yield f"edge last seen {day}", "accent"

    def _made_by(self, iri: str) -> list[PipelineLine]:
        every = sorted((self._captions[each] for each in self._pipelines[iri]), key=long_name)
        lines = [
            PipelineLine(identity.iri(p.id), p.name, _hint(p), p.id)
            for p in every[:_MOST_PIPELINES]
        ]
        if rest := every[_MOST_PIPELINES:]:
            text = counted(len(rest), "more pipeline")
            lines.append(PipelineLine("pipelines", text, text, None))
        return lines

    def _toggle(self, side: Side) -> Control | None:
        selection, options, name = self._selection, self._options, key(*side)
        if options.only_path:
            return None
        where = f"{side[1]}stream of {self._entities[side[0]].display_name}"
        if side in selection.expanded and side in self._expanded_sides:
            hide = Control(name, "\N{MINUS SIGN}", f"Hide what is {where}", options.closing(name))
            return None if options.is_static else hide
        if not (hidden := selection.hidden(side)):
            return None
        is_highlighted = side[0] in self._trace.assets and not hidden.isdisjoint(self._trace.assets)
        was_asked_for = side[1] in options.ways and (is_highlighted or not options.column)
        if options.is_static and not was_asked_for:
            return None
        hint = f"Show {counted(len(hidden), 'more asset')} {where}"
        return Control(name, f"+{len(hidden):,}", hint, options.opening(name), is_highlighted)

    def _way_to(self, iri: str) -> tuple[str, ...]:
        """The keys of the assets between this one and the root, which a new trace has to keep."""
        way = []
        while side := self._selection.shown[iri]:
            way.append(key(iri))
            iri = side[0]
        return tuple(way)
