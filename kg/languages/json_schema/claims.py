"""The claim that a reader accepts all that a writer does, and what each keyword requires."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache
from typing import Any

from kg.languages.compatibility import PairStep
from kg.languages.encoding import shown
from kg.languages.json_schema.nodes import (
    KINDS,
    Budget,
    InconclusiveError,
    SchemaNode,
    Validation,
    kind_of,
    with_parts,
)
from kg.languages.schema import Conflict, SchemaSides, field_name

Writers = tuple[SchemaNode, ...]
"""The nodes that a written value satisfies all at once, with their parts."""

_FINITE: dict[str, list[Any]] = {"null": [None], "boolean": [True, False]}
_LOOK_AHEAD = 3


@dataclass(frozen=True)
class SubschemaClaim:
    reader: SchemaNode
    writers: Writers
    kind: str | None = None
    """Limits the claim to values of one kind."""


Findings = Iterator[Conflict | PairStep[SubschemaClaim]]


def step(
    reader: SchemaNode,
    writers: Iterable[SchemaNode],
    kind: str | None = None,
    path: tuple[str, ...] = (),
) -> PairStep[SubschemaClaim]:
    held = tuple(with_parts(writers))
    # Drop the references and choices that led here, so that a recursive claim repeats at once.
    if kind in kinds_of(held) and not open_choice(held):
        ruling = tuple(node for node in held if node.has_rules)
        held = held if open_choice(ruling) else ruling
    return PairStep(path, SubschemaClaim(reader, held, kind))


def open_choice(writers: Writers) -> list[SchemaNode] | None:
    """The branches of an `anyOf` or `oneOf` for which no branch has been chosen yet."""
    held = set(writers)
    choices = (branches for writer in writers for branches in (writer.any_of, writer.one_of))
    return next((branches for branches in choices if branches and held.isdisjoint(branches)), None)


def kinds_of(writers: Iterable[SchemaNode]) -> list[str]:
    common = frozenset(KINDS).intersection(*(writer.kinds for writer in writers))
    return [kind for kind in KINDS if kind in common]


def excluded(writers: Writers) -> Iterator[SchemaNode]:
    """Nodes under which no written value is valid."""
    for writer in writers:
        yield from writer.linked("not")
        if chosen := next((branch for branch in writer.one_of if branch in writers), None):
            yield from (branch for branch in writer.one_of if branch is not chosen)


class WritableValues:
    """Which values the writers allow. When unsure, it assumes that they allow more."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._validation = Validation(budget, formats=False)

    def values(self, writers: Writers, kind: str) -> list[Any] | None:
        """The allowed values of one kind, or None if they cannot be listed."""
        listed = [writer.checks["enum"] for writer in writers if "enum" in writer.checks]
        if (options := min(listed, key=len, default=_FINITE.get(kind))) is None:
            return None
        return [v for v in options if kind_of(v) == kind and self._may_accept(writers, v)]

    def is_empty(
        self, nodes: Iterable[SchemaNode], kind: str | None = None, depth: int = 0
    ) -> bool:
        writers = tuple(with_parts(nodes))
        self._budget.spend(1 + len(writers) // 4)
        kinds = [each for each in kinds_of(writers) if kind in (None, each)]
        return all(self._has_none(writers, each, depth) for each in kinds)

    def _has_none(self, writers: Writers, kind: str, depth: int) -> bool:
        if (values := self.values(writers, kind)) is not None:
            return not values
        for name in required(writers) if kind == "object" and depth < _LOOK_AHEAD else ():
            held = [node for writer in writers for node in writer.for_property(name)]
            if self.is_empty(held, None, depth + 1):
                return True
        return cross(writers, kind)

    def _may_accept(self, writers: Writers, value: Any) -> bool:
        try:
            return all(self._validation.accepts(writer, value) for writer in writers)
        except InconclusiveError:
            self._budget.spend()
            return True


_NUMBER = {"minimum": 1, "exclusiveMinimum": 1, "maximum": -1, "exclusiveMaximum": -1}
_BOUNDS = {
    "integer": _NUMBER,
    "fraction": _NUMBER,
    "string": {"minLength": 1, "maxLength": -1},
    "array": {"minItems": 1, "maxItems": -1},
    "object": {"minProperties": 1, "maxProperties": -1},
}
_EXACT = {
    "string": ("pattern", "format", "contentEncoding", "contentMediaType"),
    "array": ("uniqueItems",),
}

Bound = tuple[Fraction | float, bool]
"""A lower bound, and whether it is exclusive. An upper bound is negated, so higher is tighter."""


def required(nodes: Sequence[SchemaNode]) -> dict[str, None]:
    return dict.fromkeys(name for node in nodes for name in node.checks.get("required", ()))


def tightest(nodes: Sequence[SchemaNode], kind: str, sign: int) -> Bound:
    found: list[Bound] = [(-math.inf, False)]
    for keyword in (keyword for keyword, side in _BOUNDS.get(kind, {}).items() if side == sign):
        found += [_bound(n, keyword, kind) for n in nodes if keyword in n.checks]
    if sign == 1 and kind in ("string", "array", "object"):
        found.append((len(required(nodes)) if kind == "object" else 0, False))
    for node in nodes if sign == -1 and kind == "array" else ():
        if "items" in node.links and not node.links["items"].kinds:
            found.append((-len(node.prefix), False))
    return max(found)


def cross(nodes: Sequence[SchemaNode], kind: str) -> bool:
    """Whether the bounds leave no value."""
    (low, above), (high, below) = tightest(nodes, kind, 1), tightest(nodes, kind, -1)
    return low > -high or (low == -high and (above or below))


def narrowed(
    reader: SchemaNode, writers: Sequence[SchemaNode], kind: str, sides: SchemaSides
) -> Iterator[Conflict]:
    checks = reader.checks
    unmet = [
        keyword
        for keyword, sign in _BOUNDS.get(kind, {}).items()
        if keyword in checks and _bound(reader, keyword, kind) > tightest(writers, kind, sign)
    ]
    if kind in ("integer", "fraction") and "multipleOf" in checks:
        steps = [_exact(w.checks["multipleOf"]) for w in writers if "multipleOf" in w.checks]
        steps += [Fraction(1)] if kind == "integer" else []
        if all(step % _exact(checks["multipleOf"]) for step in steps):
            unmet.append("multipleOf")
    for keyword in _EXACT.get(kind, ()):
        written = [writer.checks[keyword] for writer in writers if keyword in writer.checks]
        if not checks.get(keyword) or checks[keyword] in written:
            continue
        if keyword == "pattern" and written:
            yield Conflict(
                (),
                f"The checker cannot decide whether the pattern {shown(checks[keyword])} of "
                f"{sides.reader} matches all that {shown(written[0])} of {sides.writer} does. "
                "Keep the pattern, or add a new field instead.",
            )
        else:
            unmet.append(keyword)
    for keyword in unmet:
        yield Conflict(
            (),
            f'The rule "{keyword}": {shown(checks[keyword])} of {sides.reader} refuses values '
            f"that {sides.writer} allows. Keep the rule the same in both.",
        )


def _bound(node: SchemaNode, keyword: str, kind: str) -> Bound:
    limit = _exact(node.checks[keyword]) * _BOUNDS[kind][keyword]
    exclusive = keyword.startswith("exclusive")
    if kind == "integer":
        return (math.floor(limit) + 1 if exclusive else math.ceil(limit)), False
    return limit, exclusive


def _exact(number: float) -> Fraction:
    return Fraction(str(number))


class ContainerRules:
    def __init__(
        self, holds: Callable[[SubschemaClaim], bool], budget: Budget, sides: SchemaSides
    ) -> None:
        self._holds = holds
        self._budget = budget
        self._sides = sides
        # The same choice has to be the same node, or a recursive claim would never repeat.
        self._either = cache(lambda *options: SchemaNode(any_of=list(options)))

    def of_object(self, reader: SchemaNode, writers: Writers) -> Findings:
        sides = self._sides
        promised = required(writers)
        for name in required([reader]):
            if name not in promised:
                yield Conflict(
                    (field_name(name),),
                    f"The field is required in {sides.reader} but may be missing in "
                    f"{sides.writer}. Make it optional, or keep it required in both.",
                )
        everyone = (reader, *writers)
        cost = 1 + sum(1 + len(node.patterns) for node in everyone) // 4
        for name in dict.fromkeys(name for node in everyone for name in node.properties):
            self._budget.spend(cost)
            yield from self._property(name, reader, writers)
        yield from self._other_properties(reader, writers)
        for names in reader.linked("propertyNames"):
            yield step(names, [n for w in writers for n in w.linked("propertyNames")], "string")

    def _property(self, name: str, reader: SchemaNode, writers: Writers) -> Findings:
        sides, path = self._sides, (field_name(name),)
        written = [node for writer in writers for node in writer.for_property(name)]
        is_declared = any(name in writer.properties for writer in writers)
        for reading in reader.for_property(name):
            following = step(reading, written, path=path)
            if not reading.kinds and kinds_of(written):
                yield Conflict(
                    path,
                    f"The field may be written under {sides.writer}, but {sides.reader} forbids "
                    "it. Keep it in both, as an optional property.",
                )
            elif is_declared or not all(self._holds(SubschemaClaim(node, ())) for node in written):
                yield following
            elif not self._holds(following.pair):
                yield Conflict(
                    path,
                    f"The field has a rule in {sides.reader} but is not declared in "
                    f"{sides.writer}, whose object is open: its data may already hold any value "
                    'under this name. Set "additionalProperties": false from the first version '
                    "on, and optional fields can be added under BACKWARD. To keep objects open, "
                    "add fields under FORWARD, or use NONE for this one change.",
                )

    def _other_properties(self, reader: SchemaNode, writers: Writers) -> Findings:
        rules: list[tuple[str | None, SchemaNode]] = list(reader.patterns.items())
        rules += [(None, node) for node in reader.linked("additionalProperties")]
        for pattern, reading in rules:
            written = []
            for writer in writers:
                self._budget.spend(1 + len(writer.patterns))
                if pattern is not None and pattern in writer.patterns:
                    written.append(writer.patterns[pattern])
                elif rest := writer.linked("additionalProperties"):
                    rest += [
                        node
                        for other, node in writer.patterns.items()
                        if pattern is not None or other not in reader.patterns
                    ]
                    written.append(rest[0] if len(rest) == 1 else self._either(*rest))
            if not reading.kinds and kinds_of(written) and not any(w.any_of for w in written):
                yield Conflict(
                    (),
                    f"The object may have undeclared properties in {self._sides.writer} that "
                    f'{self._sides.reader} forbids. Keep "additionalProperties" the same in both, '
                    "or use the level NONE for this one change.",
                )
            else:
                yield step(reading, written)

    def of_array(self, reader: SchemaNode, writers: Writers) -> Findings:
        longest = -tightest(writers, "array", -1)[0]
        for index in range(1 + max(len(node.prefix) for node in (reader, *writers))):
            self._budget.spend(1 + len(writers) // 4)
            for reading in reader.for_item(index) if index < longest else ():
                yield step(reading, [node for w in writers for node in w.for_item(index)])
        found = [each for writer in writers for each in writer.contained]
        for wanted, least, most in reader.contained:
            has_enough = least == 0 or any(
                fewest >= least and self._holds(step(wanted, [node]).pair)
                for node, fewest, _ in found
            )
            has_no_more = most >= longest or any(
                limit <= most and self._holds(step(node, [wanted]).pair) for node, _, limit in found
            )
            if not (has_enough and has_no_more):
                yield Conflict(
                    (),
                    f"The checker cannot decide whether each array of {self._sides.writer} has "
                    f'what "contains" asks for in {self._sides.reader}. Keep it the same in both.',
                )
