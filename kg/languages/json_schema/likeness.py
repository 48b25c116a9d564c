"""Whether two nodes say the same in the same way, docs aside."""

from kg.languages.json_schema.nodes import Budget, Node
from kg.languages.json_text import compact

_DYNAMIC = {"$dynamicRef", "$recursiveRef"}


class Likeness:
    """What did not change needs no proof, even if it is beyond the checker."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._known: dict[tuple[Node, Node], bool] = {}
        self._shapes: dict[Node, tuple[str, list[Node]]] = {}

    def same(self, one: Node, other: Node) -> bool:
        if self._shape(one)[0] != self._shape(other)[0]:
            return False
        parents: dict[tuple[Node, Node], tuple[Node, Node] | None] = {(one, other): None}
        pending = [(one, other)]
        for pair in pending:
            if self._known.get(pair):
                continue
            (shape, inner), (other_shape, other_inner) = map(self._shape, pair)
            if pair in self._known or shape != other_shape or pair[0].opaque & _DYNAMIC:
                differing: tuple[Node, Node] | None = pair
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

    def _shape(self, node: Node) -> tuple[str, list[Node]]:
        if node not in self._shapes:
            lists = (node.parts, node.any_of, node.one_of, node.prefix)
            maps = (node.properties, node.patterns, node.links)
            shape: list[object] = [sorted(node.kinds), sorted(node.opaque), node.checks]
            shape += [[len(held) for held in lists], [sorted(held) for held in maps]]
            inner = [item for held in lists for item in held]
            inner += [held[key] for held in maps for key in sorted(held)]
            self._shapes[node] = compact(shape, sort_keys=True), inner
        return self._shapes[node]
