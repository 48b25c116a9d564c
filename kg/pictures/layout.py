"""A layered drawing of any directed graph, from left to right, by Sugiyama's method.

`lay_out` assigns layers, adds dummy cells for long wires, orders each layer, and sets heights.
"""

from bisect import bisect_left, bisect_right, insort
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, cycle, islice, pairwise
from statistics import fmean, median
from typing import NamedTuple

Point = tuple[int, int]
_LEAST_GAP, _MOST_GAP, _STEEPEST = 48, 140, 8
_Centre = Callable[[list[float]], float]
_CENTRES: list[_Centre] = [fmean, median]
_ORDERING_ROUNDS, _SWAPPING_PASSES = 8, 4
_PORTS = 4096
"""More than any box's height, so that a port adds only a fraction to a position."""
_PLACING_ROUNDS = 24
_BETWEEN_BOXES, _BESIDE_A_BOX, _BETWEEN_WIRES = 12, 10, 6


class Rectangle(NamedTuple):
    x: int
    y: int
    width: int
    height: int


@dataclass(frozen=True, slots=True)
class Drawing:
    frames: list[Rectangle]
    routes: list[list[Point]]
    """Each wire's points, from start to end. Its parts alternate between gaps and layers."""
    width: int
    height: int
    crossings: int


class BoxSize(NamedTuple):
    width: int
    height: int


class Wire(NamedTuple):
    """A port is a distance from the top of its box."""

    start: int
    end: int
    start_port: int
    end_port: int


class Segment(NamedTuple):
    """The part of a wire that leads to a cell of a neighbouring layer."""

    other: int
    own_port: int
    other_port: int


@dataclass(slots=True)
class Grid:
    """Layers of cells. A wire has a dummy cell in each layer that it passes, to avoid boxes."""

    sizes: list[BoxSize]
    """The sizes of the boxes, and then of the dummy cells, which are zero."""
    layers: list[list[int]]
    left: list[list[Segment]]
    right: list[list[Segment]]
    dummies: list[list[int]]
    """Each wire's dummy cells, from left to right."""

    def rounds(self, most: int) -> int:
        """How many rounds to run. A large grid gets fewer, to bound the work."""
        return max(1, min(most, most * 1500 // (1 + sum(map(len, self.right)))))


def lay_out(sizes: Sequence[BoxSize], wires: Sequence[Wire]) -> Drawing:
    """Places boxes and routes wires. The first box is the root. Each is as wide as its layer."""
    layer_of = assign_layers(len(sizes), [(wire.start, wire.end) for wire in wires])
    grid = build_grid(sizes, wires, layer_of)
    _reduce_crossings(grid)
    y = _tops(grid)
    widths = [max(grid.sizes[cell].width for cell in layer) for layer in grid.layers]
    x = [0]
    for layer, width in zip(grid.layers, widths, strict=True):
        x.append(x[-1] + width + _gap(grid, layer, y))
    frames = [
        Rectangle(x[layer], y[box], widths[layer], sizes[box].height)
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

    routes = [route(wire, cells) for wire, cells in zip(wires, grid.dummies, strict=True)]
    height = max(top + size.height for top, size in zip(y, grid.sizes, strict=True))
    return Drawing(frames, routes, x[-2] + widths[-1], height, crossings(grid))


def _gap(grid: Grid, layer: list[int], y: list[int]) -> int:
    """The gap after a layer. Steep lines need more room to be told apart."""
    rises = (
        abs(y[cell] + segment.own_port - y[segment.other] - segment.other_port)
        for cell in layer
        for segment in grid.right[cell]
    )
    return min(_LEAST_GAP + max(rises, default=0) // _STEEPEST, _MOST_GAP)


def assign_layers(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """Each node's layer, such that every edge leads right unless it closes a cycle.

    Node 0 is the root. No layer is empty.
    """
    pairs = [(start, end) for start, end in dict.fromkeys(edges) if start != end]
    order = _topological_order(count, pairs)
    rank = {node: place for place, node in enumerate(order)}
    before: list[list[int]] = [[] for _ in order]
    after: list[list[int]] = [[] for _ in order]
    for pair in pairs:
        left, right = sorted(pair, key=rank.__getitem__)
        after[left].append(right)
        before[right].append(left)

    layers, upstream = [0] * count, {0}
    for node in order:
        layers[node] = max((layers[each] + 1 for each in before[node]), default=0)
    # That leaves every source at the far left. These two passes shorten the edges.
    for node in reversed(order):
        if not upstream.isdisjoint(after[node]):
            upstream.add(node)
        if after[node] and (node in upstream or len(after[node]) >= len(before[node])):
            layers[node] = min(layers[each] for each in after[node]) - 1
    for node in order:
        if node and len(before[node]) > len(after[node]):
            layers[node] = max(layers[each] for each in before[node]) + 1
    used = {layer: place for place, layer in enumerate(sorted(set(layers)))}
    return [used[layer] for layer in layers]


def _topological_order(count: int, pairs: list[tuple[int, int]]) -> list[int]:
    """The nodes in reverse postorder of a depth-first search."""
    onward: list[list[int]] = [[] for _ in range(count)]
    for start, end in reversed(pairs):
        onward[start].append(end)
    seen, left = set[int](), list[int]()
    for first in range(count):
        stack = [] if first in seen else [first]
        while stack:
            seen.add(node := stack[-1])
            if not onward[node]:
                left.append(stack.pop())
            elif (following := onward[node].pop()) not in seen:
                stack.append(following)
    return left[::-1]


def build_grid(sizes: Sequence[BoxSize], wires: Sequence[Wire], layer_of: Sequence[int]) -> Grid:
    """Long wires that share a port run as one. They fork or join, and so stay unambiguous."""
    cells: dict[object, int] = {}
    layers: list[list[int]] = [[] for _ in range(max(layer_of) + 1)]
    for box, layer in enumerate(layer_of):
        layers[layer].append(box)
    spans = [
        sorted([(w.start, w.start_port), (w.end, w.end_port)], key=lambda end: layer_of[end[0]])
        for w in wires
    ]
    long = [(left, right) for left, right in spans if layer_of[right[0]] - layer_of[left[0]] > 1]
    forks, joins = Counter(left for left, _ in long), Counter(right for _, right in long)
    dummies, steps = [], dict[tuple[tuple[int, int], tuple[int, int]], None]()
    for wire, (left, right) in zip(wires, spans, strict=True):
        shared = (left, "forks") if forks[left] >= joins[right] else (right, "joins")
        chain = []
        for layer in range(layer_of[left[0]] + 1, layer_of[right[0]]):
            name = (shared, layer, left[0] == wire.start)
            if name not in cells:
                cells[name] = len(sizes) + len(cells)
                layers[layer].append(cells[name])
            chain.append(cells[name])
        dummies.append(chain)
        if wire.start != wire.end:
            steps |= dict.fromkeys(pairwise([left, *((cell, 0) for cell in chain), right]))
    every = [*sizes, *[BoxSize(0, 0)] * len(cells)]
    grid = Grid(every, layers, [[] for _ in every], [[] for _ in every], dummies)
    for (one, its_port), (other, port) in steps:
        grid.right[one].append(Segment(other, its_port, port))
        grid.left[other].append(Segment(one, port, its_port))
    return grid


def _reduce_crossings(grid: Grid) -> None:
    """Orders each layer by sweeps of mean and median, and swaps. Keeps the best order found."""
    fewest, best = crossings(grid), [list(layer) for layer in grid.layers]
    places = _places(grid)
    for centre in islice(cycle(_CENTRES), grid.rounds(_ORDERING_ROUNDS)):
        for segments, layers in ((grid.left, grid.layers), (grid.right, grid.layers[::-1])):
            if not fewest:
                break
            for layer in layers:
                _sort(layer, segments, places, centre)
            for layer in layers:
                _swap(grid, layer, places)
            if (count := crossings(grid)) < fewest:
                fewest, best = count, [list(layer) for layer in grid.layers]
    grid.layers = best


def crossings(grid: Grid) -> int:
    places, count = _places(grid), 0
    for layer in grid.layers:
        passed: list[float] = []
        for cell in layer:
            for _, end in sorted(
                (segment.own_port, _far(segment, places)) for segment in grid.right[cell]
            ):
                count += len(passed) - bisect_right(passed, end)
                insort(passed, end)
    return count


def _places(grid: Grid) -> dict[int, int]:
    return {cell: place for layer in grid.layers for place, cell in enumerate(layer)}


def _far(segment: Segment, places: dict[int, int]) -> float:
    return places[segment.other] + segment.other_port / _PORTS


def _sort(
    layer: list[int], segments: list[list[Segment]], places: dict[int, int], centre: _Centre
) -> None:
    """Sorts a layer by its neighbours' centre. A cell with none on this side stays put."""
    centres = {
        cell: centre([_far(segment, places) for segment in segments[cell]])
        for cell in layer
        if segments[cell]
    }
    moved = iter(sorted(centres, key=centres.__getitem__))
    layer[:] = [next(moved) if cell in centres else cell for cell in layer]
    places.update((cell, place) for place, cell in enumerate(layer))


def _swap(grid: Grid, layer: list[int], places: dict[int, int]) -> None:
    ends = {
        cell: [
            sorted(_far(segment, places) for segment in side[cell])
            for side in (grid.left, grid.right)
        ]
        for cell in layer
    }

    def gain(upper: int, lower: int) -> int:
        return sum(
            bisect_left(below, end) - (len(below) - bisect_right(below, end))
            for above, below in zip(ends[upper], ends[lower], strict=True)
            for end in above
        )

    upper_places = list(range(len(layer) - 1))
    for _ in range(_SWAPPING_PASSES):
        before = list(layer)
        for place in upper_places:
            if gain(layer[place], layer[place + 1]) > 0:
                layer[place], layer[place + 1] = layer[place + 1], layer[place]
        if layer == before:
            break
        upper_places.reverse()
    places.update((cell, place) for place, cell in enumerate(layer))


def _tops(grid: Grid) -> list[int]:
    """Each cell's top: as level with its segments as its neighbours in the layer allow."""
    y = [0.0] * len(grid.sizes)
    packed = [_packed(grid, layer) for layer in grid.layers]
    for layer, offsets in zip(grid.layers, packed, strict=True):
        middle = (offsets[-1] + grid.sizes[layer[-1]].height) / 2
        for cell, offset in zip(layer, offsets, strict=True):
            y[cell] = offset - middle
    sweep, rounds = list(zip(grid.layers, packed, strict=True)), grid.rounds(_PLACING_ROUNDS)
    for done in range(2 * rounds):
        slack = 200 * 0.001 ** (done / (2 * rounds))
        for layer, offsets in sweep:
            _settle(layer, offsets, [_pull(grid, cell, y, slack) for cell in layer], y)
        sweep.reverse()
    least = min(y) - 0.1  # Symmetry gives halves, which should not round by the last bit.
    return [round(top - least) for top in y]


def _packed(grid: Grid, layer: list[int]) -> list[int]:
    """The tops of a layer's cells when they are packed as closely as allowed."""
    gaps = (_BETWEEN_WIRES, _BESIDE_A_BOX, _BETWEEN_BOXES)
    heights = pairwise(grid.sizes[cell].height for cell in layer)
    return [0, *accumulate(upper + gaps[bool(upper) + bool(lower)] for upper, lower in heights)]


def _pull(grid: Grid, cell: int, y: list[float], slack: float) -> tuple[float, float]:
    """The height to which a cell's segments pull it, and the strength of that pull.

    As the slack shrinks, a segment that is almost level pulls hardest, and so becomes straight.
    """
    total, weight = y[cell] * 1e-9, 1e-9
    for other, own_port, other_port in (*grid.left[cell], *grid.right[cell]):
        wanted = y[other] + other_port - own_port
        is_passing = not (grid.sizes[cell].height or grid.sizes[other].height)
        strength = (4 if is_passing else 1) / (slack + abs(wanted - y[cell]))
        total += wanted * strength
        weight += strength
    return total / weight, weight


def _settle(
    layer: list[int], offsets: list[int], pulls: list[tuple[float, float]], y: list[float]
) -> None:
    """Cells that would overlap move as one block: isotonic regression."""
    blocks: list[tuple[float, float, int]] = []
    for offset, (wanted, weight) in zip(offsets, pulls, strict=True):
        shift, count = wanted - offset, 1
        while blocks and blocks[-1][0] > shift:
            other, its_weight, its_count = blocks.pop()
            shift = (shift * weight + other * its_weight) / (weight + its_weight)
            weight, count = weight + its_weight, count + its_count
        blocks.append((shift, weight, count))
    shifts = (shift for shift, _, count in blocks for _ in range(count))
    for cell, offset, shift in zip(layer, offsets, shifts, strict=True):
        y[cell] = offset + shift
