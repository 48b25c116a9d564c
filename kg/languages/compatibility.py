"""Compatibility levels, and the walk over two schemas that gives each conflict its paths."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, TypeVar, get_args

from kg.errors import UsageError
from kg.languages.errors import MAX_FIELD_DEPTH, MAX_FIELDS, MAX_STEPS
from kg.languages.schema import TITLES, Conflict, Schema, SchemaSides

Level = Literal[
    "NONE",
    "BACKWARD",
    "BACKWARD_TRANSITIVE",
    "FORWARD",
    "FORWARD_TRANSITIVE",
    "FULL",
    "FULL_TRANSITIVE",
]
LEVELS: tuple[Level, ...] = get_args(Level)

_NEW = "the new schema"


def conflicts(
    reader: Schema,
    writer: Schema,
    *,
    reader_name: str = "the reader",
    writer_name: str = "the writer",
) -> list[Conflict]:
    """Every reason why `reader` cannot read data that was written with `writer`."""
    if reader.language != writer.language:
        reason = (
            f"The language is {TITLES[reader.language]} in {reader_name} but "
            f"{TITLES[writer.language]} in {writer_name}. Keep the language, or use a new subject."
        )
        return [Conflict((), reason)]
    if reader.identity == writer.identity:
        return []
    return reader.conflicts_with(writer, SchemaSides(reader_name, writer_name))


def conflicts_at_level(
    level: Level, new: Schema, earlier: Sequence[tuple[str, Schema]]
) -> list[Conflict]:
    """The conflicts between a new schema and the earlier ones, at a compatibility level.

    `earlier` holds labels and schemas, oldest first. Conflicts with the latest come first.
    """
    if level not in LEVELS:
        raise UsageError(f'"{level}" is no compatibility level. Use one of {", ".join(LEVELS)}.')
    direction, _, transitive = level.partition("_")
    found = []
    for label, old in reversed(earlier if transitive else earlier[-1:]):
        if direction in ("BACKWARD", "FULL"):
            found += conflicts(new, old, reader_name=_NEW, writer_name=label)
        if direction == "FORWARD" or (direction == "FULL" and old.language == new.language):
            found += conflicts(old, new, reader_name=label, writer_name=_NEW)
    for label, latest in earlier[-1:] if level != "NONE" else ():
        if latest.language == new.language:
            found += new.reuses(latest, label)
    return list(dict.fromkeys(found))


Pair = TypeVar("Pair", bound=Hashable)

TOO_INTRICATE = Conflict(
    (),
    "The checker cannot decide: the schemas are too intricate to compare within its limits. "
    "Simplify them, or set the compatibility level to NONE for this change.",
)


@dataclass(frozen=True)
class PairStep(Generic[Pair]):
    """A further pair of types that have to agree, and the path to them."""

    path: tuple[str, ...]
    pair: Pair


def trace(
    roots: Iterable[Pair], compare: Callable[[Pair], Iterable[Conflict | PairStep[Pair]]]
) -> list[Conflict]:
    """Compares each pair once, and returns the conflicts with their paths.

    Only pairs that the first root leads to are fields, so conflicts elsewhere have no path.
    """
    roots = list(roots)
    found: dict[Pair, list[Conflict | PairStep[Pair]]] = {}
    pending, steps = list(roots), 0
    while pending:
        if (pair := pending.pop()) not in found:
            found[pair] = list(compare(pair))
            pending += [item.pair for item in found[pair] if isinstance(item, PairStep)]
            if (steps := steps + len(found[pair])) > MAX_STEPS:
                return [TOO_INTRICATE]
    faulty = _leading_to_faults(found)
    seen: set[Pair] = set()
    conflicts = []
    for root in roots:
        if root in faulty and root not in seen:
            reached = _with_paths(root, faulty, seen, MAX_FIELDS if root == roots[0] else -1)
            conflicts += reached if root == roots[0] else [Conflict((), c.reason) for c in reached]
    return list(dict.fromkeys(conflicts))


def _leading_to_faults(
    found: dict[Pair, list[Conflict | PairStep[Pair]]],
) -> dict[Pair, list[Conflict | PairStep[Pair]]]:
    users = defaultdict(list)
    pending = []
    for pair, items in found.items():
        for item in items:
            if isinstance(item, PairStep):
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


def _with_paths(
    root: Pair,
    faulty: dict[Pair, list[Conflict | PairStep[Pair]]],
    seen: set[Pair],
    max_repeats: int,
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
            if isinstance(item, PairStep):
                pending.append((item.pair, below, above))
            else:
                conflicts.append(Conflict(below, item.reason))
    return conflicts
