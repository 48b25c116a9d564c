"""A JSON Schema as a graph, in which the drafts' spellings have become one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from math import inf
from typing import Any

import jsonschema_rs

KINDS = ("null", "boolean", "integer", "fraction", "string", "array", "object")
"""They do not overlap: the type `number` is `integer` and `fraction`."""

_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=10_000, size_limit=1 << 22)


class UndecidedError(Exception):
    """The work passed its limit, or met a keyword that is not modelled."""


@dataclass(eq=False, repr=False)
class Node:
    kinds: frozenset[str] = frozenset(KINDS)
    """What it may accept, given its `type` and those of its parts and choices."""
    checks: dict[str, Any] = field(default_factory=dict)
    """The keywords that hold no schema, as draft 2020-12 spells them."""
    parts: list["Node"] = field(default_factory=list)
    """From `allOf`, `$ref` and the dependencies."""
    any_of: list["Node"] = field(default_factory=list)
    one_of: list["Node"] = field(default_factory=list)
    prefix: list["Node"] = field(default_factory=list)
    properties: dict[str, "Node"] = field(default_factory=dict)
    patterns: dict[str, "Node"] = field(default_factory=dict)
    links: dict[str, "Node"] = field(default_factory=dict)
    """The keywords that hold one schema."""
    opaque: set[str] = field(default_factory=set)
    """The keywords whose effect is not modelled."""
    place: str = ""
    label: str | None = None
    """The name by which a `$ref` calls its target."""
    description: str | None = None
    deprecated: bool = False

    @property
    def in_place(self) -> list["Node"]:
        """The schemas that apply to the same value."""
        linked = [self.links[key] for key in ("not", "if", "then", "else") if key in self.links]
        return [*self.parts, *self.any_of, *self.one_of, *linked]

    @cached_property
    def has_rules(self) -> bool:
        """Whether it says more of a value than its kind, its parts and its branches do."""
        kinds = [branch.kinds for branch in self.one_of]
        overlaps = sum(map(len, kinds)) > len(frozenset().union(*kinds))
        own = (self.checks, self.prefix, self.properties, self.patterns, self.links, self.opaque)
        return overlaps or any(own)

    @cached_property
    def negation(self) -> "Node":
        return Node(links={"not": self})

    @cached_property
    def validators(self) -> dict[bool, jsonschema_rs.Validator]:
        """For `checks`, without and with formats."""
        return {
            formats: jsonschema_rs.Draft202012Validator(
                self.checks, validate_formats=formats, pattern_options=_PATTERNS
            )
            for formats in (False, True)
        }

    def for_property(self, name: str) -> list["Node"]:
        found = [self.properties[name]] if name in self.properties else []
        found += [node for pattern, node in self.patterns.items() if regex(pattern).is_valid(name)]
        return found or self.linked("additionalProperties")

    def for_item(self, index: int) -> list["Node"]:
        return self.prefix[index : index + 1] or self.linked("items")

    @property
    def contained(self) -> list[tuple["Node", float, float]]:
        """What an array has to contain, with the least and the most number of such items."""
        counts = self.checks.get("minContains", 1), self.checks.get("maxContains", inf)
        return [(node, *counts) for node in self.linked("contains")]

    def linked(self, keyword: str) -> list["Node"]:
        return [self.links[keyword]] if keyword in self.links else []


class Budget:
    def __init__(self, steps: int) -> None:
        self._left = steps

    def spend(self, steps: int = 1) -> None:
        self._left -= steps
        if self._left < 0:
            raise UndecidedError


@lru_cache(maxsize=1024)
def regex(pattern: str) -> jsonschema_rs.Validator:
    """Unlike `re`, it reads ECMA-262 and bounds its backtracking."""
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


def with_parts(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes and all that must hold with them, each once, outermost first."""
    found = list(dict.fromkeys(nodes))
    seen = set(found)
    for node in found:
        yield node
        for part in node.parts:
            if part not in seen:
                seen.add(part)
                found.append(part)
