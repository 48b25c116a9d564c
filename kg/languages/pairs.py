"""Follows two schemas side by side, and gives each fault every path that leads to it."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Generic, TypeVar

from kg.languages.limits import MAX_FIELD_DEPTH, MAX_FIELDS, MAX_STEPS
from kg.languages.schema import Conflict

Pair = TypeVar("Pair", bound=Hashable)

TOO_INTRICATE = Conflict(
    (),
    "The checker cannot decide: the schemas are too intricate to compare within its limits. "
    "Simplify them, or set the compatibility level to NONE for this change.",
)


@dataclass(frozen=True)
class Step(Generic[Pair]):
    """Two types that have to agree too, and the path to them."""

    path: tuple[str, ...]
    pair: Pair


def trace(
    roots: Iterable[Pair], compare: Callable[[Pair], Iterable[Conflict | Step[Pair]]]
) -> list[Conflict]:
    """Compares each pair once. What the first root does not lead to is no field, so has no path."""
    roots = list(roots)
    found: dict[Pair, list[Conflict | Step[Pair]]] = {}
    pending, steps = list(roots), 0
    while pending:
        if (pair := pending.pop()) not in found:
            found[pair] = list(compare(pair))
            pending += [item.pair for item in found[pair] if isinstance(item, Step)]
            if (steps := steps + len(found[pair])) > MAX_STEPS:
                return [TOO_INTRICATE]
    faulty = _leading_to_faults(found)
    seen: set[Pair] = set()
    conflicts = []
    for root in roots:
        if root in faulty and root not in seen:
            spread = _spread(root, faulty, seen, MAX_FIELDS if root == roots[0] else -1)
            conflicts += spread if root == roots[0] else [Conflict((), c.reason) for c in spread]
    return list(dict.fromkeys(conflicts))


def _leading_to_faults(
    found: dict[Pair, list[Conflict | Step[Pair]]],
) -> dict[Pair, list[Conflict | Step[Pair]]]:
    users = defaultdict(list)
    pending = []
    for pair, items in found.items():
        for item in items:
            if isinstance(item, Step):
                users[item.pair].append(pair)
            else:
                pending.append(pair)
    faulty = set()
    while pending:
        if (pair := pending.pop()) not in faulty:
            faulty.add(pair)
            pending += users[pair]
    return {
        pair: [item for item in found[pair] if isinstance(item, Conflict) or item.pair in faulty]
        for pair in faulty
    }


def _spread(
    root: Pair, faulty: dict[Pair, list[Conflict | Step[Pair]]], seen: set[Pair], max_repeats: int
) -> list[Conflict]:
    conflicts = []
    repeats = 0
    pending: deque[tuple[Pair, tuple[str, ...], tuple[Pair, ...]]] = deque([(root, (), ())])
    while pending:
        pair, path, above = pending.popleft()
        if pair in seen:
            # Shared types can have exponentially many paths. Past the limit, each gets one.
            if pair in above or repeats > max_repeats or len(path) >= MAX_FIELD_DEPTH:
                continue
            repeats += len(faulty[pair])
        seen.add(pair)
        above = (*above, pair)[-4 * MAX_FIELD_DEPTH :]
        for item in faulty[pair]:
            below = (path + item.path)[:MAX_FIELD_DEPTH]
            if isinstance(item, Step):
                pending.append((item.pair, below, above))
            else:
                conflicts.append(Conflict(below, item.reason))
    return conflicts
