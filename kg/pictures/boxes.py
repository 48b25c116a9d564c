"""The boxes of a picture, with what can be opened in each."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from kg.graph.answers import FailingTest
from kg.model import names
from kg.model.entities import Entity
from kg.model.words import counted, words
from kg.pictures.columns import ColumnList
from kg.pictures.scene import Bar, Box, Control, Line, Maker, Marks
from kg.pictures.selection import FAN_PAGE, Selection, Side
from kg.pictures.tracing import Trace
from kg.pictures.viewpoint import Viewpoint, key

MOST_MAKERS = 3
_LONGEST_PLACE = 24
"""Of a container's name that is longer, the last part is shown."""


class Boxes:
    def __init__(
        self,
        selection: Selection,
        viewpoint: Viewpoint,
        trace: Trace,
        entities: Mapping[str, Entity],
    ) -> None:
        """`entities` has those that are shown, and their pipelines."""
        self._selection, self._viewpoint, self._trace = selection, viewpoint, trace
        self._entities = entities
        self._bringing = set(selection.shown.values())
        self._makers = defaultdict[str, set[str]](set)
        for (_, made), pipelines in selection.pipelines.items():
            self._makers[made] |= pipelines - {selection.root}

    def of_asset(self, iri: str, failing: Sequence[FailingTest]) -> Box:
        entity, is_root = self._entities[iri], iri == self._selection.root
        columns = ColumnList(entity, self._viewpoint, self._trace, is_root=is_root)
        marks = tuple(self._marks(entity, len(failing)))
        controls = (self._switch((iri, "up")), columns.switch, self._switch((iri, "down")))
        lines: list[Line] = [Marks("marks", marks)] if marks else []
        lines += self._made_by(iri)
        lines += [Bar("sides", controls)] if any(controls) else []
        lines += columns.lines({test.column for test in failing}, self._way_to(iri))
        above = names.split(entity.full_name)[:-1]
        container = names.join(above if len(names.join(above)) <= _LONGEST_PLACE else above[-1:])
        return Box(
            iri,
            str(entity.document.get("displayName") or entity.document["name"]),
            " · ".join(filter(None, (words(entity.type.name), container))),
            str(entity),
            tuple(lines),
            entity.id,
            entity.type.root.name,
            self._light(iri),
            self._viewpoint.finds(entity.full_name),
        )

    def of_fan(self, side: Side) -> Box | None:
        fan, name, turning = self._selection.fans[side], key(*side), self._viewpoint.turning
        rest = [asset for asset in fan.members if asset not in self._selection.shown]
        if not (rest or fan.page):
            return None
        where = f"{side[1]}stream of {self._entities[side[0]].document['name']}"
        controls = [
            Control(f"{name}-{step}", text, f"{text}: assets {where}", turning(name, page))
            if applies and not self._viewpoint.is_fixed
            else None
            for step, text, page, applies in (
                ("back", "Back", fan.page - 1, fan.page > 1),
                ("fold", *(("Fold", 0) if fan.page else ("Open", 1)), True),
                ("next", "Next", fan.page + 1, 0 < fan.page < fan.pages),
            )
        ]
        start, count = (fan.page - 1) * FAN_PAGE, len(fan.members)
        place = f"{start + 1:,} to {min(start + FAN_PAGE, count):,} of {count:,} are shown"
        lit = len(self._trace.assets.intersection(rest))
        lines: list[Line] = [Marks("marks", ((f"{lit:,} on the path", "accent"),))] if lit else []
        lines += [Bar("pages", (controls[0], controls[1], controls[2]))] if any(controls) else []
        title = f"{len(rest):,} more" if rest else f"All {count:,}"
        subtitle = place if fan.page and rest else where
        return Box(name, title, subtitle, f"{title} {where}", tuple(lines))

    def _light(self, iri: str) -> Literal["certain", "possible", ""]:
        if iri in self._trace.certain:
            return "certain"
        return "possible" if iri in self._trace.possible else ""

    def _marks(self, entity: Entity, failing: int) -> Iterator[tuple[str, str]]:
        if failing:
            yield counted(failing, "failing test"), "bad"
        if entity.document.get("deprecated"):
            yield "deprecated", "warn"
        if entity.iri in self._trace.whole:
            yield "affected", "accent"
        if entity.iri in self._trace.possible:
            yield "possibly affected", "warn"

    def _made_by(self, iri: str) -> list[Maker]:
        every = sorted((self._entities[each] for each in self._makers[iri]), key=str)
        lines = [Maker(p.iri, p.document["name"], str(p), p.id) for p in every[:MOST_MAKERS]]
        if rest := every[MOST_MAKERS:]:
            text = counted(len(rest), "more pipeline")
            lines.append(Maker("pipelines", text, text, None))
        return lines

    def _switch(self, side: Side) -> Control | None:
        selection, viewpoint, name = self._selection, self._viewpoint, key(*side)
        where = f"{side[1]}stream of {self._entities[side[0]].document['name']}"
        if side in selection.expanded and side in self._bringing:
            hide = Control(
                name, "\N{MINUS SIGN}", f"Hide what is {where}", viewpoint.shutting(name)
            )
            return None if viewpoint.is_fixed else hide
        if not (hidden := selection.hidden(side)):
            return None
        is_lit = side[0] in self._trace.assets and not hidden.isdisjoint(self._trace.assets)
        was_asked_for = side[1] in viewpoint.ways and (is_lit or not viewpoint.column)
        if viewpoint.is_fixed and not was_asked_for:
            return None
        hint = f"Show {counted(len(hidden), 'more asset')} {where}"
        return Control(name, f"+{len(hidden):,}", hint, viewpoint.opening(name), is_lit)

    def _way_to(self, iri: str) -> tuple[str, ...]:
        """Another trace might not bring these."""
        way = []
        while side := self._selection.shown[iri]:
            way.append(key(iri))
            iri = side[0]
        return tuple(way)
