"""A scene as SVG: for a page, with links, or as a file of its own."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import accumulate, pairwise

from kg.model import icons
from kg.model.scenes import (
    Badges,
    Box,
    ColumnLine,
    Control,
    ControlBar,
    Line,
    PageLinks,
    PipelineLine,
    Scene,
    SceneLink,
    key,
)
from kg.pictures.elements import FONT, SvgWriter, dark_style, fitted, width
from kg.pictures.layout import BoxSize, Drawing, Point, Rectangle, Wire, lay_out

_MARGIN, _NOTE, _ARROW, _LOOP = 28, 18, 7, 26
_BACKWARD_OFFSET = 12
"""A backward link ends this much lower, so that it hides no forward link."""
_STROKES = {
    "edge": ("edge", 1.2, None),
    "fan": ("edge", 3, None),
    "possible": ("warn", 1.5, "6 4"),
    "indirect": ("accent", 1.2, "2 3"),
    "whole": ("accent", 1.5, "8 3 2 3"),
    "derived": ("accent", 2, None),
}
"""Colour, width and dashes. The last are drawn on top."""
_MEANINGS = {
    "indirect": "Dotted: through a filter or a join.",
    "whole": "Dash-dotted: affects the whole asset.",
    "possible": "Dashed: not ruled out.",
}
_HEAD = 44
_LINE, _FOOT, _PADDING, _INDENT = 24, 3, 10, 32
_NARROWEST, _WIDEST = 170, 380
_TITLE, _TEXT, _SMALL = 13, 12, 11
_JOINT = re.compile(r"[_. /-]+")
_SHORT = 7
"""Shortening a prefix of so few characters gains nothing."""


def arrange(scene: Scene) -> Drawing:
    places = {box.name: place for place, box in enumerate(scene.boxes)}
    ports = {box.name: _ports(box) for box in scene.boxes}
    wires = [
        Wire(
            places[link.start[0]],
            places[link.end[0]],
            *(ports[box].get(line, _HEAD // 2) for box, line in (link.start, link.end)),
        )
        for link in scene.links
    ]
    return lay_out([_size(box) for box in scene.boxes], wires)


def in_page(scene: Scene, links: PageLinks) -> str:
    writer, layout = SvgWriter(links), arrange(scene)
    drawing = _drawing(writer, scene, layout)
    return _svg(writer, layout.width, layout.height, *drawing, role="group", aria_label=scene.title)


def as_file(scene: Scene, as_of: str | None = None) -> str:
    """A standalone SVG. It has its own background, so it is legible on any page."""
    writer, layout = SvgWriter(None), arrange(scene)
    kinds = {link.kind for link in scene.links}
    meanings = [meaning for kind, meaning in _MEANINGS.items() if kind in kinds]
    notes = [" ".join([scene.summary, *meanings])] if scene.options.column else []
    notes += ["+N: so many neighbours are not shown."] * _has_closed_sides(scene)
    notes += [*scene.omissions, *([f"As of {as_of}."] if as_of else [])]
    wide = max([layout.width, *(width(note, 12) for note in notes)])
    tall = layout.height + _NOTE * (len(notes) + bool(notes))
    whole = {"x": -_MARGIN, "y": -_MARGIN, "width": "100%", "height": "100%"}
    drawn = _svg(
        writer,
        wide,
        tall,
        writer.hint(scene.title),
        dark_style(),
        writer("rect", **whole, rx=10, fill="page"),
        *_drawing(writer, scene, layout),
        *(
            writer.text(note, 0, layout.height + _NOTE * line, "quiet", font_size=12)
            for line, note in enumerate(notes, 2)
        ),
        xmlns="http://www.w3.org/2000/svg",
        role="img",
    )
    return drawn.encode("ascii", "xmlcharrefreplace").decode()  # No shell's encoding can spoil it.


def _has_closed_sides(scene: Scene) -> bool:
    bars = (line for box in scene.boxes for line in box.lines if isinstance(line, ControlBar))
    return any(each.label.startswith("+") for bar in bars for each in bar.controls if each)


def _svg(writer: SvgWriter, wide: int, tall: int, *inner: str, **attributes: object) -> str:
    wide, tall = wide + 2 * _MARGIN, tall + 2 * _MARGIN
    frame = {"width": wide, "height": tall, "viewBox": f"{-_MARGIN} {-_MARGIN} {wide} {tall}"}
    lines = "\n".join(["", *inner, ""])
    return writer("svg", lines, **attributes, **frame, font_family=FONT, font_size=11)


def _drawing(writer: SvgWriter, scene: Scene, layout: Drawing) -> Iterator[str]:
    """The links and boxes. The tab order is the root, then the boxes from left to right."""
    routed = list(zip(scene.links, layout.routes, strict=True))
    for kind in _STROKES:
        yield from (_link(writer, link, route) for link, route in routed if link.kind == kind)
    prefixes = _shared_prefixes(box.title for box in scene.boxes if box.id)
    root, *others = placed = list(zip(scene.boxes, layout.frames, strict=True))
    in_layer = Counter((frame.x, start) for box, frame in placed for start in _starts(box.title))
    for box, frame in [root, *sorted(others, key=lambda each: (each[1].x, each[1].y))]:
        prefix = prefixes.get(box.title, "")
        shared = [start for start in _starts(box.title) if in_layer[frame.x, start] > 1]
        stem = max(shared, key=len, default="")[len(prefix) :]
        yield writer(
            "g",
            *_Card(writer, box, frame.width).draw(is_root=box is root[0]),
            transform=f"translate({frame.x} {frame.y})",
            data_box=writer.links and key(box.name),
            data_name=writer.links and box.title,
            data_prefix=writer.links and (prefix or None),
            data_stem=writer.links and (stem if stem[_SHORT:] else None),
            data_light=box.highlight or None,
        )


def _starts(title: str) -> list[str]:
    """A title's first word, its first two, and so on, each with the joint that follows it."""
    return [
        title[: joint.end()] for joint in _JOINT.finditer(title[: min(len(title) - 1, _WIDEST)])
    ]


def _shared_prefixes(titles: Iterable[str]) -> dict[str, str]:
    """The start that each title shares with many others, such as `stg_shop__`.

    Where a page has no room for a whole name, it shortens this part first. Next goes the stem:
    the further words that the title shares with one above or below it.
    """
    starts = {title: _starts(title) for title in titles}
    counts = Counter(start for each in starts.values() for start in each)
    many = max(3, len(starts) // 8)
    common = {start for start, n in counts.items() if n >= many or start.endswith("__")}
    return {
        title: max(shared, key=lambda start: len(start) * (counts[start] - 1))
        for title, each in starts.items()
        if (shared := [start for start in each if start in common and start[_SHORT:]])
    }


def _link(writer: SvgWriter, link: SceneLink, route: list[Point]) -> str:
    colour, thickness, dashes = _STROKES[link.kind]
    is_back = route[-1][0] <= route[0][0]
    if is_back:
        offset = _BACKWARD_OFFSET if link.kind == "edge" else _BACKWARD_OFFSET // 2
        is_loop = link.start[0] == link.end[0]
        start = (route[0][0], route[0][1] + (-offset if is_loop else offset))
        route = [start, *route[1:-1], (route[-1][0], route[-1][1] + offset)]
    (x, y), base = route[-1], _ARROW if is_back else -_ARROW
    line = _path([*route[:-1], (x + base, y)], is_loop=route[0][0] == x)
    return writer(
        "g",
        writer.hint(link.hint),
        writer("path", d=line, fill="none", stroke_dasharray=dashes),
        writer("path", d=f"M{x} {y}l{base} -4v8z", fill=colour, stroke="none"),
        stroke=colour,
        stroke_width=thickness,
        data_link=link.kind,
        data_ends=writer.links and f"{key(link.start[0])} {key(link.end[0])}",
    )


def _path(points: list[Point], *, is_loop: bool) -> str:
    steps = [f"M{points[0][0]} {points[0][1]}"]
    for (x, y), (next_x, next_y) in pairwise(points):
        bend = x + _LOOP if is_loop else (x + next_x) // 2
        if y != next_y:
            steps.append(f"C{bend} {y} {bend} {next_y} {next_x} {next_y}")
        elif steps[-1].startswith("H"):
            steps[-1] = f"H{next_x}"
        else:
            steps.append(f"H{next_x}")
    return "".join(steps)


def _size(box: Box) -> BoxSize:
    head = max(width(box.title, _TITLE, bold=True), min(width(box.subtitle, _SMALL), 170))
    needed = max([head + _INDENT + _PADDING, _NARROWEST, *map(_width, box.lines)])
    return BoxSize(min(needed, _WIDEST), _HEAD + _LINE * len(box.lines) + _FOOT * bool(box.lines))


def _ports(box: Box) -> dict[str, int]:
    return {line.name: _HEAD + _LINE * n + _LINE // 2 for n, line in enumerate(box.lines)}


def _width(line: Line) -> int:
    match line:
        case ColumnLine():
            return width(line.control.label, _TEXT) + width(line.data_type, _SMALL) + 4 * _PADDING
        case PipelineLine():
            return width(f"by {line.label}", _SMALL) + _INDENT + _PADDING
        case Badges():
            return sum(_pill(text) + 4 for text, _ in line.badges) + _PADDING
        case ControlBar():
            left, middle, right = (_pill(each.label) if each else 0 for each in line.controls)
            return 2 * max(left, right) + middle + 2 * _PADDING


def _pill(text: str) -> int:
    return max(_LINE, width(text, _SMALL) + 12)


class _Card:
    def __init__(self, writer: SvgWriter, box: Box, wide: int) -> None:
        self._writer, self._box, self._wide = writer, box, wide

    def draw(self, *, is_root: bool) -> Iterator[str]:
        writer, box, room = self._writer, self._box, self._wide - _INDENT - _PADDING
        outline = {"certain": "accent", "possible": "warn"}.get(box.highlight)
        yield writer(
            "rect",
            width=self._wide,
            height=_size(box).height,
            rx=8,
            fill="surface" if box.id else "sunken",
            stroke=outline or ("text" if is_root else "edge"),
            stroke_width=2 if is_root else 1.5 if outline else 0.6,
            stroke_dasharray="6 4" if box.highlight == "possible" else None,
        )
        if box.is_found:
            yield writer(
                "rect",
                x=_INDENT - 3,
                y=5,
                width=room + 6,
                height=19,
                rx=4,
                fill="warn-soft",
                data_found="",
            )
        title = fitted(box.title, room, _TITLE, bold=True)
        kind, platform = (box.caption.kinds[0], box.caption.platform) if box.caption else ("", None)
        yield writer.to_entity(
            box.id,
            box.hint,
            Rectangle(3, 3, self._wide - 6, _HEAD - 6),
            writer.text(title, _INDENT, 19, "text", font_size=_TITLE, font_weight="bold"),
            writer.text(fitted(box.subtitle, room, _SMALL, is_name=False), _INDENT, 36, "quiet"),
            self._icon(kind or "menu", _PADDING - 1, 6, 16),
            self._monogram(platform) if platform else "",
        )
        for line, top in zip(box.lines, range(_HEAD, _size(box).height, _LINE), strict=False):
            yield from self._line(line, top)

    def _icon(self, kind: str, left: int, top: int, size: int) -> str:
        strokes = {"stroke_width": 1.4, "stroke_linejoin": "round", "stroke_linecap": "round"}
        shape = self._writer("path", d=icons.icon(kind), fill="none", stroke="quiet", **strokes)
        return self._square(left, top, size, shape)

    def _monogram(self, platform: str) -> str:
        writer, (letters, colour) = self._writer, icons.monogram(platform)
        tile = writer("rect", width=16, height=16, rx=4, fill=colour)
        text = writer.text(
            letters, 8, 11, "white", font_size=9, font_weight=700, text_anchor="middle"
        )
        return self._square(_PADDING - 1, 24, 16, tile, text)

    def _square(self, left: int, top: int, size: int, *inner: str) -> str:
        """An SVG of its own, which a page's script can copy."""
        frame = {"x": left, "y": top, "width": size, "height": size, "viewBox": "0 0 16 16"}
        return self._writer("svg", *inner, **frame, aria_hidden="true")

    def _line(self, line: Line, top: int) -> Iterator[str]:
        writer = self._writer
        match line:
            case ColumnLine():
                yield self._column(line, top)
            case PipelineLine():
                text = fitted(f"by {line.label}", self._wide - _INDENT - _PADDING, _SMALL)
                icon = self._icon("pipeline", _PADDING + 1, top + 6, 12)
                label = writer.text(text, _INDENT, top + 16, "quiet")
                area = Rectangle(3, top, self._wide - 6, _LINE)
                yield writer.to_entity(line.id, f"Made by {line.hint}", area, icon, label)
            case Badges():
                lefts = accumulate((_pill(text) + 4 for text, _ in line.badges), initial=6)
                for (text, tone), left in zip(line.badges, lefts, strict=False):
                    chip = self._chip(text, left, top, f"{tone}-soft", tone)
                    yield writer("g", *chip, data_badge=writer.links and tone)
            case ControlBar():
                for place, control in enumerate(line.controls):
                    if control and (writer.links or control.is_count):
                        left = 6 + (self._wide - 12 - _pill(control.label)) * place // 2
                        yield self._button(control, left, top)

    def _chip(self, text: str, left: int, top: int, fill: str, ink: str) -> tuple[str, str]:
        writer, wide = self._writer, _pill(text)
        return (
            writer("rect", x=left, y=top + 2, width=wide, height=20, rx=6, fill=fill),
            writer.text(text, left + wide // 2, top + 16, ink, text_anchor="middle"),
        )

    def _button(self, control: Control, left: int, top: int) -> str:
        fill, ink = ("accent-soft", "accent") if control.is_highlighted else ("sunken", "quiet")
        if not (control.leads_to and self._writer.links):
            fill = "none"
        elif not self._box.id:
            fill = "surface"
        return self._linked(control, *self._chip(control.label, left, top, fill, ink))

    def _column(self, column: ColumnLine, top: int) -> str:
        writer, wide = self._writer, self._wide
        fill, ink, quiet = {
            "traced": ("accent", "on-accent", "on-accent"),
            "derived": ("accent-soft", "accent", "quiet"),
            "indirect": ("sunken", "accent", "quiet"),
            "": ("warn-soft" if column.is_found else "surface", "text", "quiet"),
        }[column.highlight]
        detail = fitted("failing" if column.is_failing else column.data_type, wide // 3, _SMALL)
        room = wide - width(detail, _SMALL) - 3 * _PADDING
        name = fitted(column.control.label, room, _TEXT)
        struck = "line-through" if column.is_deprecated else None
        quiet = "bad" if column.is_failing and column.highlight != "traced" else quiet
        return self._linked(
            column.control,
            writer("rect", x=3, y=top + 1, width=wide - 6, height=_LINE - 2, rx=4, fill=fill),
            writer.text(name, _PADDING, top + 16, ink, font_size=_TEXT, text_decoration=struck),
            writer.text(detail, wide - _PADDING, top + 16, quiet, text_anchor="end")
            if detail
            else "",
            data_column=writer.links and "",
            data_light=column.highlight or None,
            data_found="" if column.is_found else None,
        )

    def _linked(self, control: Control, *inner: str, **attributes: object) -> str:
        writer = self._writer
        if not (writer.links and control.leads_to):
            is_cut = any("…" in each for each in inner)
            return writer("g", writer.hint(control.label) * is_cut, *inner, **attributes)
        address = writer.links.of_options(control.leads_to)
        hint = writer.hint(control.hint)
        return writer("a", hint, *inner, href=address, data_control=control.name, **attributes)
