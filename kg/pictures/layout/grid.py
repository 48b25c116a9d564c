"""Layers of cells. A wire has a cell in each layer that it passes, so that it meets no box."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple


class Size(NamedTuple):
    width: int
    height: int


class Wire(NamedTuple):
    """A port is a distance from the top of its box."""

    start: int
    end: int
    start_port: int
    end_port: int


class Tie(NamedTuple):
    """To a cell of the next layer or of the last."""

    other: int
    own_port: int
    other_port: int


@dataclass(slots=True)
class Grid:
    sizes: list[Size]
    """Of the boxes, and then of the wires' cells, which have none."""
    layers: list[list[int]]
    left: list[list[Tie]]
    right: list[list[Tie]]
    passages: list[list[int]]
    """Each wire's cells, from left to right."""

    def rounds(self, most: int) -> int:
        """A large grid gets fewer, so that the work has a bound."""
        return max(1, min(most, most * 1500 // (1 + sum(map(len, self.right)))))


def build(sizes: Sequence[Size], wires: Sequence[Wire], layer_of: Sequence[int]) -> Grid:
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
    passages, steps = [], dict[tuple[tuple[int, int], tuple[int, int]], None]()
    for wire, (left, right) in zip(wires, spans, strict=True):
        shared = (left, "forks") if forks[left] >= joins[right] else (right, "joins")
        passage = []
        for layer in range(layer_of[left[0]] + 1, layer_of[right[0]]):
            name = (shared, layer, left[0] == wire.start)
            if name not in cells:
                cells[name] = len(sizes) + len(cells)
                layers[layer].append(cells[name])
            passage.append(cells[name])
        passages.append(passage)
        if wire.start != wire.end:
            steps |= dict.fromkeys(pairwise([left, *((cell, 0) for cell in passage), right]))
    every = [*sizes, *[Size(0, 0)] * len(cells)]
    grid = Grid(every, layers, [[] for _ in every], [[] for _ in every], passages)
    for (one, its_port), (other, port) in steps:
        grid.right[one].append(Tie(other, its_port, port))
        grid.left[other].append(Tie(one, port, its_port))
    return grid
