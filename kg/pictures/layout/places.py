"""How high each cell stands: as level with its ties as its neighbours in the layer allow."""

from itertools import accumulate, pairwise

from kg.pictures.layout.grid import Grid

_ROUNDS = 24
_BETWEEN_BOXES, _BESIDE_A_BOX, _BETWEEN_WIRES = 18, 12, 7


def tops(grid: Grid) -> list[int]:
    y = [0.0] * len(grid.sizes)
    packed = [_packed(grid, layer) for layer in grid.layers]
    for layer, offsets in zip(grid.layers, packed, strict=True):
        middle = (offsets[-1] + grid.sizes[layer[-1]].height) / 2
        for cell, offset in zip(layer, offsets, strict=True):
            y[cell] = offset - middle
    sweep, rounds = list(zip(grid.layers, packed, strict=True)), grid.rounds(_ROUNDS)
    for done in range(2 * rounds):
        slack = 200 * 0.001 ** (done / (2 * rounds))
        for layer, offsets in sweep:
            _settle(layer, offsets, [_pull(grid, cell, y, slack) for cell in layer], y)
        sweep.reverse()
    least = min(y) - 0.1  # Symmetry gives halves, which should not round by the last bit.
    return [round(top - least) for top in y]


def _packed(grid: Grid, layer: list[int]) -> list[int]:
    """The tops of a layer's cells, were they as close as they may be."""
    gaps = (_BETWEEN_WIRES, _BESIDE_A_BOX, _BETWEEN_BOXES)
    heights = pairwise(grid.sizes[cell].height for cell in layer)
    return [0, *accumulate(upper + gaps[bool(upper) + bool(lower)] for upper, lower in heights)]


def _pull(grid: Grid, cell: int, y: list[float], slack: float) -> tuple[float, float]:
    """Where its ties would have it, and how hard.

    As the slack shrinks, a tie that is almost level pulls hardest, and so becomes straight.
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
