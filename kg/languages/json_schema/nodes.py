"""A JSON Schema of any draft as a graph of nodes, with validation and a test of equality."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import inf
from typing import Any

import jsonschema_rs

from kg.languages.encoding import compact_json
from kg.languages.errors import excerpt

KINDS = ("null", "boolean", "integer", "fraction", "string", "array", "object")
"""The kinds of value. They do not overlap: the type `number` is `integer` and `fraction`."""

_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000, size_limit=1 << 22)


class InconclusiveError(Exception):
    """The work passed its limit, or met a keyword that is not modelled."""


@dataclass(eq=False, repr=False)
class SchemaNode:
    kinds: frozenset[str] = frozenset(KINDS)
    """The kinds that the node may accept, given its `type` and those of its parts and branches."""
    checks: dict[str, Any] = field(default_factory=dict)
    """The keywords that hold no schema, as draft 2020-12 spells them."""
    parts: list["SchemaNode"] = field(default_factory=list)
    """The schemas that also have to hold, from `allOf`, `$ref` and the dependencies."""
    any_of: list["SchemaNode"] = field(default_factory=list)
    one_of: list["SchemaNode"] = field(default_factory=list)
    prefix: list["SchemaNode"] = field(default_factory=list)
    properties: dict[str, "SchemaNode"] = field(default_factory=dict)
    patterns: dict[str, "SchemaNode"] = field(default_factory=dict)
    links: dict[str, "SchemaNode"] = field(default_factory=dict)
    """The keywords that hold one schema."""
    opaque: set[str] = field(default_factory=set)
    """The keywords whose effect is not modelled."""
    place: str = ""
    label: str | None = None
    """The name by which a `$ref` calls its target."""
    description: str | None = None
    deprecated: bool = False

    @property
    def in_place(self) -> list["SchemaNode"]:
        """The schemas that apply to the same value."""
        linked = [self.links[key] for key in ("not", "if", "then", "else") if key in self.links]
        return [*self.parts, *self.any_of, *self.one_of, *linked]

    @cached_property
    def has_rules(self) -> bool:
        """Whether the node constrains a value beyond its kinds, its parts and its branches."""
        kinds = [branch.kinds for branch in self.one_of]
        overlaps = sum(map(len, kinds)) > len(frozenset().union(*kinds))
        own = (self.checks, self.prefix, self.properties, self.patterns, self.links, self.opaque)
        return overlaps or any(own)

    @cached_property
    def negation(self) -> "SchemaNode":
        return SchemaNode(links={"not": self})

    @cached_property
    def validators(self) -> dict[bool, jsonschema_rs.Validator]:
        """The validators of `checks`, by whether they validate formats."""
        return {
            formats: jsonschema_rs.Draft202012Validator(
                self.checks, validate_formats=formats, pattern_options=_PATTERNS
            )
            for formats in (False, True)
        }

    def for_property(self, name: str) -> list["SchemaNode"]:
        found = [self.properties[name]] if name in self.properties else []
        found += [node for pattern, node in self.patterns.items() if regex(pattern).is_valid(name)]
        return found or self.linked("additionalProperties")

    def for_item(self, index: int) -> list["SchemaNode"]:
        return self.prefix[index : index + 1] or self.linked("items")

    @property
    def contained(self) -> list[tuple["SchemaNode", float, float]]:
        """What an array has to contain, with the least and the most number of such items."""
        counts = self.checks.get("minContains", 1), self.checks.get("maxContains", inf)
        return [(node, *counts) for node in self.linked("contains")]

    def linked(self, keyword: str) -> list["SchemaNode"]:
        return [self.links[keyword]] if keyword in self.links else []


class Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise InconclusiveError


@lru_cache(maxsize=1024)
def regex(pattern: str) -> jsonschema_rs.Validator:
    """Compiles a pattern. Unlike `re`, this reads ECMA-262 and limits its backtracking."""
    return jsonschema_rs.Draft202012Validator({"pattern": pattern}, pattern_options=_PATTERNS)


def kind_of(value: object) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "fraction"
    named = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return named.get(type(value), "null")


def type_names(kinds: Iterable[str]) -> list[str]:
    present = set(kinds)
    if "fraction" in present:
        present.discard("integer")
    return ["number" if kind == "fraction" else kind for kind in KINDS if kind in present]


def with_parts(nodes: Iterable[SchemaNode]) -> Iterator[SchemaNode]:
    """The nodes and all that must hold with them, each once, outermost first."""
    found = list(dict.fromkeys(nodes))
    seen = set(found)
    for node in found:
        yield node
        for part in node.parts:
            if part not in seen:
                seen.add(part)
                found.append(part)


Fault = tuple[tuple[str | int, ...], str]
"""Where in the value, and what is wrong there."""


class Validation:
    """Validates a value. The library checks each node, but we walk them, to limit the work."""

    def __init__(self, budget: Budget, *, formats: bool) -> None:
        self._budget = budget
        self._formats = formats

    def accepts(self, node: SchemaNode, value: Any) -> bool:
        return self.fault(node, value) is None

    def fault(self, node: SchemaNode, value: Any) -> Fault | None:
        self._budget.spend(1 + len(node.patterns))
        if kind_of(value) not in node.kinds:
            allowed = " or ".join(type_names(node.kinds)) or "nothing"
            return (), f"{allowed} is allowed, not {type_names([kind_of(value)])[0]}"
        if node.checks:
            self._budget.spend(len(node.checks.get("enum", ())) // 1000)
            # The library's message would quote the value, which may be personal data.
            for error in node.validators[self._formats].iter_errors(value):
                keyword = str(error.schema_path[-1])
                return (), f'"{keyword}": {excerpt(str(node.checks.get(keyword)))} is not met'
        for step, inner, held in self._demands(node, value):
            if fault := self.fault(inner, held):
                return step + fault[0], fault[1]
        if unmet := self._unmet(node, value):
            return (), f'"{unmet}" is not met'
        if node.opaque:
            raise InconclusiveError
        return None

    def _demands(
        self, node: SchemaNode, value: Any
    ) -> Iterator[tuple[tuple[str | int, ...], SchemaNode, Any]]:
        parts = list(node.parts)
        if "if" in node.links:
            parts += node.linked("then" if self.accepts(node.links["if"], value) else "else")
        yield from (((), part, value) for part in parts)
        if isinstance(value, dict):
            for name, held in value.items():
                yield from (((name,), inner, held) for inner in node.for_property(name))
                yield from (((name,), inner, name) for inner in node.linked("propertyNames"))
        elif isinstance(value, list):
            for index, held in enumerate(value):
                yield from (((index,), inner, held) for inner in node.for_item(index))

    def _unmet(self, node: SchemaNode, value: Any) -> str | None:
        if node.any_of and not any(self.accepts(branch, value) for branch in node.any_of):
            return "anyOf"
        if node.one_of and sum(self.accepts(branch, value) for branch in node.one_of) != 1:
            return "oneOf"
        if "not" in node.links and self.accepts(node.links["not"], value):
            return "not"
        for wanted, least, most in node.contained if isinstance(value, list) else ():
            if not least <= sum(self.accepts(wanted, item) for item in value) <= most:
                return "contains"
        return None


_DYNAMIC = {"$dynamicRef", "$recursiveRef"}


class NodeEquality:
    """Compares nodes.

    An unchanged schema needs no proof, even if the checker could not give one.
    """

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[tuple[SchemaNode, SchemaNode], bool] = {}
        self._shapes: dict[SchemaNode, tuple[str, list[SchemaNode]]] = {}

    def same(self, one: SchemaNode, other: SchemaNode) -> bool:
        if self._shape(one)[0] != self._shape(other)[0]:
            return False
        parents: dict[tuple[SchemaNode, SchemaNode], tuple[SchemaNode, SchemaNode] | None] = {
            (one, other): None
        }
        pending = [(one, other)]
        for pair in pending:
            if self._known.get(pair):
                continue
            (shape, inner), (other_shape, other_inner) = map(self._shape, pair)
            if pair in self._known or shape != other_shape or pair[0].opaque & _DYNAMIC:
                differing: tuple[SchemaNode, SchemaNode] | None = pair
                while differing:
                    self._known[differing] = False
                    differing = parents[differing]
                return False
            self._budget.spend(1 + len(inner) // 4)
            for below in zip(inner, other_inner, strict=True):
                if below not in parents:
                    parents[below] = pair
                    pending.append(below)
        self._known |= dict.fromkeys(parents, True)
        return True

    def _shape(self, node: SchemaNode) -> tuple[str, list[SchemaNode]]:
        if node not in self._shapes:
            lists = (node.parts, node.any_of, node.one_of, node.prefix)
            maps = (node.properties, node.patterns, node.links)
            shape: list[object] = [sorted(node.kinds), sorted(node.opaque), node.checks]
            shape += [[len(held) for held in lists], [sorted(held) for held in maps]]
            inner = [item for held in lists for item in held]
            inner += [held[key] for held in maps for key in sorted(held)]
            self._shapes[node] = compact_json(shape, sort_keys=True), inner
        return self._shapes[node]
