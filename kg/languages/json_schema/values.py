"""Whether one value is valid under a node."""

from collections.abc import Iterator
from typing import Any

from kg.languages.errors import excerpt
from kg.languages.json_schema.nodes import Budget, Node, UndecidedError, kind_of, type_names

Fault = tuple[tuple[str | int, ...], str]
"""Where in the value, and what is wrong there."""


class Validation:
    """The library checks each node. The walk is ours, because the library's has no bound."""

    def __init__(self, budget: Budget, *, formats: bool) -> None:
        self._budget = budget
        self._formats = formats

    def accepts(self, node: Node, value: Any) -> bool:
        return self.fault(node, value) is None

    def fault(self, node: Node, value: Any) -> Fault | None:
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
            raise UndecidedError
        return None

    def _demands(self, node: Node, value: Any) -> Iterator[tuple[tuple[str | int, ...], Node, Any]]:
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

    def _unmet(self, node: Node, value: Any) -> str | None:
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
