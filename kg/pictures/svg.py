"""A scene as SVG: for a page, with links, or as a file of its own."""

from collections.abc import Iterator
from itertools import pairwise

from kg.pictures import cards, lettering
from kg.pictures.layout import Layout, Point, Wire, lay_out
from kg.pictures.pen import Addresses, Pen, dark_style
from kg.pictures.scene import Bar, Link, Scene
from kg.pictures.viewpoint import key

_MARGIN, _NOTE, _ARROW, _LOOP = 28, 18, 7, 26
_ASIDE = 12
"""A link that leads back ends this much lower, so that it hides none that leads on."""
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


def arrange(scene: Scene) -> Layout:
    places = {box.name: place for place, box in enumerate(scene.boxes)}
    ports = {box.name: cards.ports(box) for box in scene.boxes}
    wires = [
        Wire(
            places[link.start[0]],
            places[link.end[0]],
            *(ports[box].get(line, cards.HEAD // 2) for box, line in (link.start, link.end)),
        )
        for link in scene.links
    ]
    return lay_out([cards.size(box) for box in scene.boxes], wires)


def in_page(scene: Scene, addresses: Addresses) -> str:
    pen, layout = Pen(addresses), arrange(scene)
    drawing = _drawing(pen, scene, layout)
    return _svg(pen, layout.width, layout.height, *drawing, role="group", aria_label=scene.title)


def as_file(scene: Scene, as_of: str | None = None) -> str:
    """It has its own background, so it can be read on any."""
    pen, layout = Pen(None), arrange(scene)
    kinds = {link.kind for link in scene.links}
    meanings = [meaning for kind, meaning in _MEANINGS.items() if kind in kinds]
    notes = [" ".join([scene.summary, *meanings])] if scene.viewpoint.column else []
    notes += ["+N: so many neighbours are not shown."] * _has_closed_sides(scene)
    notes += [*scene.omissions, *([f"As of {as_of}."] if as_of else [])]
    wide = max([layout.width, *(lettering.width(note, 12) for note in notes)])
    tall = layout.height + _NOTE * (len(notes) + bool(notes))
    whole = {"x": -_MARGIN, "y": -_MARGIN, "width": "100%", "height": "100%"}
    drawn = _svg(
        pen,
        wide,
        tall,
        pen.hint(scene.title),
        dark_style(),
        pen("rect", **whole, rx=10, fill="page"),
        *_drawing(pen, scene, layout),
        *(
            pen.text(note, 0, layout.height + _NOTE * line, "quiet", font_size=12)
            for line, note in enumerate(notes, 2)
        ),
        xmlns="http://www.w3.org/2000/svg",
        role="img",
    )
    return drawn.encode("ascii", "xmlcharrefreplace").decode()  # No shell's encoding can spoil it.


def _has_closed_sides(scene: Scene) -> bool:
    bars = (line for box in scene.boxes for line in box.lines if isinstance(line, Bar))
    return any(each.label.startswith("+") for bar in bars for each in bar.controls if each)


def _svg(pen: Pen, wide: int, tall: int, *inner: str, **attributes: object) -> str:
    wide, tall = wide + 2 * _MARGIN, tall + 2 * _MARGIN
    frame = {"width": wide, "height": tall, "viewBox": f"{-_MARGIN} {-_MARGIN} {wide} {tall}"}
    lines = "\n".join(["", *inner, ""])
    return pen("svg", lines, **attributes, **frame, font_family=lettering.FONT, font_size=11)


def _drawing(pen: Pen, scene: Scene, layout: Layout) -> Iterator[str]:
    """The keyboard meets the root first, and then the boxes from left to right."""
    routed = list(zip(scene.links, layout.routes, strict=True))
    for kind in _STROKES:
        yield from (_link(pen, link, route) for link, route in routed if link.kind == kind)
    root, *others = zip(scene.boxes, layout.frames, strict=True)
    for box, frame in [root, *sorted(others, key=lambda each: (each[1].x, each[1].y))]:
        yield pen(
            "g",
            *cards.Card(pen, box, frame.width).draw(is_root=box is root[0]),
            transform=f"translate({frame.x} {frame.y})",
            data_box=pen.addresses and key(box.name),
            data_light=box.light or None,
        )


def _link(pen: Pen, link: Link, route: list[Point]) -> str:
    colour, thickness, dashes = _STROKES[link.kind]
    is_back = route[-1][0] <= route[0][0]
    if is_back:
        aside = _ASIDE if link.kind == "edge" else _ASIDE // 2
        is_loop = link.start[0] == link.end[0]
        start = (route[0][0], route[0][1] + (-aside if is_loop else aside))
        route = [start, *route[1:-1], (route[-1][0], route[-1][1] + aside)]
    (x, y), base = route[-1], _ARROW if is_back else -_ARROW
    line = _path([*route[:-1], (x + base, y)], is_loop=route[0][0] == x)
    return pen(
        "g",
        pen.hint(link.hint),
        pen("path", d=line, fill="none", stroke_dasharray=dashes),
        pen("path", d=f"M{x} {y}l{base} -4v8z", fill=colour, stroke="none"),
        stroke=colour,
        stroke_width=thickness,
        data_link=link.kind,
        data_ends=pen.addresses and f"{key(link.start[0])} {key(link.end[0])}",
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
