"""One box as SVG, and how much room it needs."""

from collections.abc import Iterator
from itertools import accumulate

from kg.pictures.layout import Size
from kg.pictures.lettering import fitted, width
from kg.pictures.pen import Area, Pen
from kg.pictures.scene import Bar, Box, Column, Control, Line, Maker, Marks

HEAD = 48
_LINE, _FOOT, _MARGIN, _INDENT = 24, 4, 10, 36
_NARROWEST, _WIDEST = 150, 380
_TITLE, _TEXT, _SMALL = 13, 12, 11

_ICONS = {
    "databaseService": "M1 2h14v12H1zM1 6h14M6 6v8",
    "messagingService": "M1 3h9M4 8h11M1 13h9M12 5l3 3-3 3",
    "pipelineService": "M1 1h5v5H1zM10 10h5v5h-5zM6 3.5h6.5V10",
    "dashboardService": "M1 15h14M3 12V7M8 12V1M13 12V4",
    "mlmodelService": "M8 1l2 5 5 2-5 2-2 5-2-5-5-2 5-2z",
    "": "M4 1h11v11M1 4h11v11H1z",
}
_ANY_ICON = "M8 1l6 3.5v7L8 15l-6-3.5v-7zM2 4.5L8 8l6-3.5M8 8v7"


def size(box: Box) -> Size:
    head = max(width(box.title, _TITLE, bold=True), min(width(box.subtitle, _SMALL), 170))
    needed = max([head + _INDENT + _MARGIN, _NARROWEST, *map(_width, box.lines)])
    return Size(min(needed, _WIDEST), HEAD + _LINE * len(box.lines) + _FOOT * bool(box.lines))


def ports(box: Box) -> dict[str, int]:
    return {line.name: HEAD + _LINE * n + _LINE // 2 for n, line in enumerate(box.lines)}


def _width(line: Line) -> int:
    match line:
        case Column():
            return width(line.control.label, _TEXT) + width(line.data_type, _SMALL) + 4 * _MARGIN
        case Maker():
            return width(f"by {line.label}", _SMALL) + _INDENT + _MARGIN
        case Marks():
            return sum(_pill(text) + 4 for text, _ in line.marks) + _MARGIN
        case Bar():
            left, middle, right = (_pill(each.label) if each else 0 for each in line.controls)
            return 2 * max(left, right) + middle + 2 * _MARGIN


def _pill(text: str) -> int:
    return max(_LINE, width(text, _SMALL) + 12)


class Card:
    def __init__(self, pen: Pen, box: Box, wide: int) -> None:
        self._pen, self._box, self._wide = pen, box, wide

    def draw(self, *, is_root: bool) -> Iterator[str]:
        pen, box, room = self._pen, self._box, self._wide - _INDENT - _MARGIN
        outline = {"certain": "accent", "possible": "warn"}.get(box.light)
        yield pen(
            "rect",
            width=self._wide,
            height=size(box).height,
            rx=8,
            fill="surface" if box.id else "sunken",
            stroke=outline or ("text" if is_root else "edge"),
            stroke_width=2 if is_root else 1.5 if outline else 0.6,
            stroke_dasharray="6 4" if box.light == "possible" else None,
        )
        if box.is_found:
            yield pen(
                "rect",
                x=_INDENT - 3,
                y=7,
                width=room + 6,
                height=19,
                rx=4,
                fill="warn-soft",
                data_found="",
            )
        title = fitted(box.title, room, _TITLE, bold=True)
        yield pen.to_entity(
            box.id,
            box.hint,
            Area(3, 3, self._wide - 6, HEAD - 6),
            self._icon(box.family, "translate(11 15)"),
            pen.text(title, _INDENT, 21, "text", font_size=_TITLE, font_weight="bold"),
            pen.text(fitted(box.subtitle, room, _SMALL), _INDENT, 38, "quiet"),
        )
        for line, top in zip(box.lines, range(HEAD, size(box).height, _LINE), strict=False):
            yield from self._line(line, top)

    def _icon(self, family: str, transform: str) -> str:
        shape = _ICONS.get(family, _ANY_ICON)
        strokes = {"stroke": "accent", "stroke_width": 1.4, "stroke_linejoin": "round"}
        return self._pen("path", d=shape, transform=transform, fill="none", **strokes)

    def _line(self, line: Line, top: int) -> Iterator[str]:
        pen = self._pen
        match line:
            case Column():
                yield self._column(line, top)
            case Maker():
                text = fitted(f"by {line.label}", self._wide - _INDENT - _MARGIN, _SMALL)
                icon = self._icon("pipelineService", f"translate(13 {top + 6}) scale(.75)")
                label = pen.text(text, _INDENT, top + 16, "quiet")
                area = Area(3, top, self._wide - 6, _LINE)
                yield pen.to_entity(line.id, f"Made by {line.hint}", area, icon, label)
            case Marks():
                lefts = accumulate((_pill(text) + 4 for text, _ in line.marks), initial=6)
                for (text, tone), left in zip(line.marks, lefts, strict=False):
                    yield from self._chip(text, left, top, f"{tone}-soft", tone)
            case Bar():
                for place, control in enumerate(line.controls):
                    if control and (pen.addresses or control.is_a_count):
                        left = 6 + (self._wide - 12 - _pill(control.label)) * place // 2
                        yield self._button(control, left, top)

    def _chip(self, text: str, left: int, top: int, fill: str, ink: str) -> tuple[str, str]:
        pen, wide = self._pen, _pill(text)
        return (
            pen("rect", x=left, y=top + 2, width=wide, height=20, rx=6, fill=fill),
            pen.text(text, left + wide // 2, top + 16, ink, text_anchor="middle"),
        )

    def _button(self, control: Control, left: int, top: int) -> str:
        fill, ink = ("accent-soft", "accent") if control.is_lit else ("sunken", "quiet")
        if not (control.leads_to and self._pen.addresses):
            fill = "none"
        elif not self._box.id:
            fill = "surface"
        return self._linked(control, *self._chip(control.label, left, top, fill, ink))

    def _column(self, column: Column, top: int) -> str:
        pen, wide = self._pen, self._wide
        fill, ink, quiet = {
            "traced": ("accent", "on-accent", "on-accent"),
            "derived": ("accent-soft", "accent", "quiet"),
            "indirect": ("sunken", "accent", "quiet"),
            "": ("warn-soft" if column.is_found else "surface", "text", "quiet"),
        }[column.light]
        detail = fitted("failing" if column.is_failing else column.data_type, wide // 3, _SMALL)
        room = wide - width(detail, _SMALL) - 3 * _MARGIN
        name = fitted(column.control.label, room, _TEXT)
        struck = "line-through" if column.is_deprecated else None
        quiet = "bad" if column.is_failing and column.light != "traced" else quiet
        return self._linked(
            column.control,
            pen("rect", x=3, y=top + 1, width=wide - 6, height=_LINE - 2, rx=4, fill=fill),
            pen.text(name, _MARGIN, top + 16, ink, font_size=_TEXT, text_decoration=struck),
            pen.text(detail, wide - _MARGIN, top + 16, quiet, text_anchor="end") if detail else "",
            data_light=column.light or None,
            data_found="" if column.is_found else None,
        )

    def _linked(self, control: Control, *inner: str, **attributes: object) -> str:
        pen = self._pen
        if not (pen.addresses and control.leads_to):
            is_cut = any("…" in each for each in inner)
            return pen("g", pen.hint(control.label) * is_cut, *inner, **attributes)
        address = pen.addresses.of_viewpoint(control.leads_to)
        hint = pen.hint(control.hint)
        return pen("a", hint, *inner, href=address, data_control=control.name, **attributes)
