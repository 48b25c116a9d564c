"""A layer for each node, such that every edge leads right, but for some that close a cycle."""

from collections.abc import Iterable


def assign(count: int, edges: Iterable[tuple[int, int]]) -> list[int]:
    """Node 0 is the root. No layer is empty."""
    pairs = [(start, end) for start, end in dict.fromkeys(edges) if start != end]
    order = _sorted(count, pairs)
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


def _sorted(count: int, pairs: list[tuple[int, int]]) -> list[int]:
    """In the reverse of the order in which a depth-first search leaves them."""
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
