"""Properties of the layout, on seeded graphs."""

import random
from itertools import combinations, pairwise

import pytest

from kg.pictures.layout import BoxSize, Wire, assign_layers, build_grid, crossings, lay_out


def graph(seed, *, cycles):
    chance = random.Random(seed)
    count = chance.randint(1, 30)
    sizes = [BoxSize(chance.randint(150, 380), chance.choice([48, 76, 300])) for _ in range(count)]
    ranks, wires = chance.sample(range(count), count), []
    for _ in range(chance.randint(0, 2 * count)):
        ends = chance.choices(range(count), k=2)
        if cycles or ends[0] != ends[1]:
            ends = ends if cycles else sorted(ends, key=ranks.__getitem__)
            wires.append(Wire(*ends, *(chance.randrange(24, sizes[e].height, 24) for e in ends)))
    return sizes, wires


def reachable(wires, start):
    found = {start}
    while more := {wire.end for wire in wires if wire.start in found} - found:
        found |= more
    return found


def drawn_crossings(layout):
    """Counts crossings from the drawn lines, independently of the layout's own count."""
    steps = {tuple(sorted(step)) for route in layout.routes for step in pairwise(route)}
    return sum(
        a[0] == c[0] != b[0] == d[0] and (a[1] - c[1]) * (b[1] - d[1]) < 0
        for (a, b), (c, d) in combinations(steps, 2)
    )


@pytest.mark.parametrize("cycles", [False, True])
def test_nothing_overlaps_and_only_what_closes_a_cycle_leads_back(cycles):
    for seed in range(40):
        sizes, wires = graph(seed, cycles=cycles)
        layout = lay_out(sizes, wires)
        frames = layout.frames
        for frame, size in zip(frames, sizes, strict=True):
            assert frame.width >= size.width
            assert 0 <= frame.x <= layout.width - frame.width
            assert 0 <= frame.y <= layout.height - frame.height
        for one, other in combinations(sorted(frames, key=lambda f: (f.x, f.y)), 2):
            assert one.x + one.width < other.x or one.y + one.height < other.y, seed
        for wire, route in zip(wires, layout.routes, strict=True):
            start, end = frames[wire.start], frames[wire.end]
            assert (route[0][1], route[-1][1]) == (start.y + wire.start_port, end.y + wire.end_port)
            if start.x < end.x:
                assert (route[0][0], route[-1][0]) == (start.x + start.width, end.x)
            else:
                assert wire.start in reachable(wires, wire.end), seed
            for (x, y), (next_x, _) in pairwise(sorted(route)):
                passed = [f for f in frames if x < f.x + f.width and f.x < next_x]
                assert not any(f.y <= y <= f.y + f.height for f in passed), seed


def test_crossings_are_a_fraction_of_those_in_the_given_order():
    ours = naive = 0
    for seed in range(40):
        sizes, wires = graph(seed, cycles=False)
        layers = assign_layers(len(sizes), [(wire.start, wire.end) for wire in wires])
        layout, given = lay_out(sizes, wires), crossings(build_grid(sizes, wires, layers))
        assert drawn_crossings(layout) == layout.crossings <= given
        ours, naive = ours + layout.crossings, naive + given
    assert ours < naive / 3


def test_trees_on_both_sides_of_the_root_have_no_crossing():
    for seed in range(20):
        chance, sides, wires = random.Random(seed), ([0], [0]), []
        for node in range(1, 40):
            is_down = chance.random() < 0.5
            ends = (node, chance.choice(sides[is_down]))
            wires.append(Wire(*(ends[::-1] if is_down else ends), 24, 24))
            sides[is_down].append(node)
        layout = lay_out([BoxSize(150, 48)] * 40, wires)
        assert drawn_crossings(layout) == 0
        assert {len(route) for route in layout.routes} == {2}


def test_a_long_chain_is_straight():
    sizes = [BoxSize(150, 48 + 24 * (n % 3)) for n in range(2000)]
    layout = lay_out(sizes, [Wire(n, n + 1, 24, 24) for n in range(1999)])
    assert max(abs(route[0][1] - route[1][1]) for route in layout.routes) <= 1
