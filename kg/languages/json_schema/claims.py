"""The claim that a reader accepts whatever some schemas accept together."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kg.languages.json_schema import bounds
from kg.languages.json_schema.nodes import KINDS, Budget, Node, UndecidedError, kind_of, with_parts
from kg.languages.json_schema.values import Validation
from kg.languages.pairs import Step
from kg.languages.schema import Conflict

Writers = tuple[Node, ...]
"""Nodes that all hold, with their parts."""

_FINITE: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_LOOK_AHEAD = 3


@dataclass(frozen=True)
class Claim:
    reader: Node
    writers: Writers
    kind: str | None = None
    """Limits the claim to values of one kind."""


Findings = Iterator[Conflict | Step[Claim]]


def step(
    reader: Node, writers: Iterable[Node], kind: str | None = None, path: tuple[str, ...] = ()
) -> Step[Claim]:
    held = tuple(with_parts(writers))
    # Without the references and choices that led here, a recursive claim repeats at once.
    if kind in kinds_of(held) and not open_choice(held):
        ruling = tuple(node for node in held if node.has_rules)
        held = held if open_choice(ruling) else ruling
    return Step(path, Claim(reader, held, kind))


def open_choice(writers: Writers) -> list[Node] | None:
    """The branches of a choice that the writers have not made yet."""
    held = set(writers)
    choices = (branches for writer in writers for branches in (writer.any_of, writer.one_of))
    return next((branches for branches in choices if branches and held.isdisjoint(branches)), None)


def kinds_of(writers: Iterable[Node]) -> list[str]:
    common = frozenset(KINDS).intersection(*(writer.kinds for writer in writers))
    return [kind for kind in KINDS if kind in common]


def excluded(writers: Writers) -> Iterator[Node]:
    """Nodes under which no written value is valid."""
    for writer in writers:
        yield from writer.linked("not")
        if chosen := next((branch for branch in writer.one_of if branch in writers), None):
            yield from (branch for branch in writer.one_of if branch is not chosen)


class Extent:
    """What can be written. In doubt, it says that more can."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._validation = Validation(budget, formats=False)

    def values(self, writers: Writers, kind: str) -> list[Any] | None:
        """None if they cannot be listed."""
        listed = [writer.checks["enum"] for writer in writers if "enum" in writer.checks]
        if (options := min(listed, key=len, default=_FINITE.get(kind))) is None:
            return None
        return [v for v in options if kind_of(v) == kind and self._may_accept(writers, v)]

    def is_empty(self, nodes: Iterable[Node], kind: str | None = None, depth: int = 0) -> bool:
        writers = tuple(with_parts(nodes))
        self._budget.spend(1 + len(writers) // 4)
        kinds = [each for each in kinds_of(writers) if kind in (None, each)]
        return all(self._has_none(writers, each, depth) for each in kinds)

    def _has_none(self, writers: Writers, kind: str, depth: int) -> bool:
        if (values := self.values(writers, kind)) is not None:
            return not values
        for name in bounds.required(writers) if kind == "object" and depth < _LOOK_AHEAD else ():
            held = [node for writer in writers for node in writer.for_property(name)]
            if self.is_empty(held, None, depth + 1):
                return True
        return bounds.cross(writers, kind)

    def _may_accept(self, writers: Writers, value: Any) -> bool:
        try:
            return all(self._validation.accepts(writer, value) for writer in writers)
        except UndecidedError:
            self._budget.spend()
            return True
