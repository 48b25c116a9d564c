"""A layered drawing of any directed graph, from left to right, after Sugiyama."""

from collections.abc import Sequence
from dataclasses import dataclass

from kg.pictures.layout.grid import Grid, Size, Wire, build
from kg.pictures.layout.layers import assign
from kg.pictures.layout.order import crossings, untangle
from kg.pictures.layout.places import tops

__all__ = ["Frame", "Layout", "Point", "Size", "Wire", "lay_out"]

Point = tuple[int, int]
_LEAST_GAP, _MOST_GAP, _STEEPEST = 56, 220, 6


@dataclass(frozen=True, slots=True)
class Frame:
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Layout:
    frames: list[Frame]
    routes: list[list[Point]]
    """From each wire's start to its end. Steps cross a gap and pass a layer by turns."""
    width: int
    height: int
    crossings: int


def lay_out(sizes: Sequence[Size], wires: Sequence[Wire]) -> Layout:
    """The first box is the root. Each is made as wide as its layer."""
    layer_of = assign(len(sizes), [(wire.start, wire.end) for wire in wires])
    grid = build(sizes, wires, layer_of)
    untangle(grid)
    y = tops(grid)
    widths = [max(grid.sizes[cell].width for cell in layer) for layer in grid.layers]
    x = [0]
    for layer, width in zip(grid.layers, widths, strict=True):
        x.append(x[-1] + width + _gap(grid, layer, y))
    frames = [
        Frame(x[layer], y[box], widths[layer], sizes[box].height)
        for box, layer in enumerate(layer_of)
    ]

    def route(wire: Wire, cells: list[int]) -> list[Point]:
        ends = [(wire.start, wire.start_port), (wire.end, wire.end_port)]
        is_back = layer_of[wire.start] > layer_of[wire.end]
        (left, left_port), (right, right_port) = reversed(ends) if is_back else ends
        points = [(frames[left].x + frames[left].width, y[left] + left_port)]
        for layer, cell in enumerate(cells, layer_of[left] + 1):
            points += [(x[layer], y[cell]), (x[layer] + widths[layer], y[cell])]
        points.append((points[0][0] if left == right else frames[right].x, y[right] + right_port))
        return points[::-1] if is_back else points

    routes = [route(wire, cells) for wire, cells in zip(wires, grid.passages, strict=True)]
    height = max(top + size.height for top, size in zip(y, grid.sizes, strict=True))
    return Layout(frames, routes, x[-2] + widths[-1], height, crossings(grid))


def _gap(grid: Grid, layer: list[int], y: list[int]) -> int:
    """Steep lines need more room to be told apart."""
    rises = (
        abs(y[cell] + tie.own_port - y[tie.other] - tie.other_port)
        for cell in layer
        for tie in grid.right[cell]
    )
    return min(_LEAST_GAP + max(rises, default=0) // _STEEPEST, _MOST_GAP)
