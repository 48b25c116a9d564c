"""Compares the keywords that hold no schema: ranges, lengths, patterns and formats."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction

from kg.languages.json_schema.nodes import Node
from kg.languages.json_text import shown
from kg.languages.schema import Conflict, Sides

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
"""A lower bound, and whether it is exclusive. An upper one is negated, so more is tighter."""


def required(nodes: Sequence[Node]) -> dict[str, None]:
    return dict.fromkeys(name for node in nodes for name in node.checks.get("required", ()))


def tightest(nodes: Sequence[Node], kind: str, sign: int) -> Bound:
    found: list[Bound] = [(-math.inf, False)]
    for keyword in (keyword for keyword, side in _BOUNDS.get(kind, {}).items() if side == sign):
        found += [_bound(n, keyword, kind) for n in nodes if keyword in n.checks]
    if sign == 1 and kind in ("string", "array", "object"):
        found.append((len(required(nodes)) if kind == "object" else 0, False))
    for node in nodes if sign == -1 and kind == "array" else ():
        if "items" in node.links and not node.links["items"].kinds:
            found.append((-len(node.prefix), False))
    return max(found)


def cross(nodes: Sequence[Node], kind: str) -> bool:
    """Whether the bounds leave no value."""
    (low, above), (high, below) = tightest(nodes, kind, 1), tightest(nodes, kind, -1)
    return low > -high or (low == -high and (above or below))


def narrowed(reader: Node, writers: Sequence[Node], kind: str, sides: Sides) -> Iterator[Conflict]:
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


def _bound(node: Node, keyword: str, kind: str) -> Bound:
    limit = _exact(node.checks[keyword]) * _BOUNDS[kind][keyword]
    exclusive = keyword.startswith("exclusive")
    if kind == "integer":
        return (math.floor(limit) + 1 if exclusive else math.ceil(limit)), False
    return limit, exclusive


def _exact(number: float) -> Fraction:
    return Fraction(str(number))
