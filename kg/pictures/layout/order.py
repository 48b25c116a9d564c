"""The order within each layer, for few crossings: sweeps by mean and median, and swaps."""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable
from itertools import cycle, islice
from statistics import fmean, median

from kg.pictures.layout.grid import Grid, Tie

_Centre = Callable[[list[float]], float]
_CENTRES: list[_Centre] = [fmean, median]
_ROUNDS, _SWAPPING_PASSES = 8, 4
_PORTS = 4096
"""No box is as tall, so a port is a fraction of a place."""


def untangle(grid: Grid) -> None:
    """Never ends with more crossings than it started with."""
    fewest, best = crossings(grid), [list(layer) for layer in grid.layers]
    places = _places(grid)
    for centre in islice(cycle(_CENTRES), grid.rounds(_ROUNDS)):
        for ties, layers in ((grid.left, grid.layers), (grid.right, grid.layers[::-1])):
            if not fewest:
                break
            for layer in layers:
                _sort(layer, ties, places, centre)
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
            for _, end in sorted((tie.own_port, _far(tie, places)) for tie in grid.right[cell]):
                count += len(passed) - bisect_right(passed, end)
                insort(passed, end)
    return count


def _places(grid: Grid) -> dict[int, int]:
    return {cell: place for layer in grid.layers for place, cell in enumerate(layer)}


def _far(tie: Tie, places: dict[int, int]) -> float:
    return places[tie.other] + tie.other_port / _PORTS


def _sort(layer: list[int], ties: list[list[Tie]], places: dict[int, int], centre: _Centre) -> None:
    """A cell with no tie on this side keeps its place."""
    centres = {
        cell: centre([_far(tie, places) for tie in ties[cell]]) for cell in layer if ties[cell]
    }
    moved = iter(sorted(centres, key=centres.__getitem__))
    layer[:] = [next(moved) if cell in centres else cell for cell in layer]
    places.update((cell, place) for place, cell in enumerate(layer))


def _swap(grid: Grid, layer: list[int], places: dict[int, int]) -> None:
    ends = {
        cell: [sorted(_far(tie, places) for tie in side[cell]) for side in (grid.left, grid.right)]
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
