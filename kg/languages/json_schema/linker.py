"""Builds the graph of a JSON Schema from its documents."""

from graphlib import CycleError, TopologicalSorter
from typing import Any

from kg.languages.errors import InvalidSchemaError, OversizedSchemaError, excerpt
from kg.languages.json_schema.documents import Document, Location
from kg.languages.json_schema.nodes import Node, kind_of, regex
from kg.languages.json_text import shown
from kg.languages.limits import MAX_PATTERNS
from kg.model.limits import MAX_NESTING, TOO_DEEP

_CHECKS = (
    *("enum", "multipleOf", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "pattern", "format", "contentEncoding", "contentMediaType"),
    *("minItems", "maxItems", "uniqueItems", "minProperties", "maxProperties", "required"),
)
_LINKS_SINCE = {"not": 4, "additionalProperties": 4, "contains": 6, "propertyNames": 6}
_LINKS_SINCE |= {"if": 7, "then": 7, "else": 7}
_LINKS_SINCE |= {"unevaluatedProperties": 2019, "unevaluatedItems": 2019}
_UNEVALUATED = {"unevaluatedProperties": "additionalProperties", "unevaluatedItems": "items"}


class Linker:
    def __init__(self, *, lenient: bool) -> None:
        self.guesses: list[str] = []
        self._lenient = lenient
        self._nodes: dict[tuple[Document, str], Node] = {}
        self._patterns: set[str] = set()
        self._pending: list[tuple[Node, Location]] = []

    def link(self, document: Document) -> Node:
        root = self._node(document.root)
        while self._pending:
            self._fill(*self._pending.pop())
        self._narrow_kinds()
        return root

    def _node(self, location: Location) -> Node:
        key = (location.document, location.pointer)
        if key not in self._nodes:
            self._nodes[key] = Node(place=location.place)
            self._pending.append((self._nodes[key], location))
        return self._nodes[key]

    def _listed(self, here: Location, key: str) -> list[Node]:
        return [self._node(here.child(key, i)) for i in range(len(here.value.get(key, ())))]

    def _named(self, here: Location, key: str) -> dict[str, Node]:
        return {name: self._node(here.child(key, name)) for name in here.value.get(key, ())}

    def _fill(self, node: Node, here: Location) -> None:
        value, draft = here.value, here.document.draft
        if isinstance(value, bool):
            node.kinds = node.kinds if value else frozenset()
            return
        node.description = value.get("description") or None
        node.deprecated = value.get("deprecated") is True
        for key in ("definitions", "$defs"):
            for name in value[key] if isinstance(value.get(key), dict) else ():
                here.document.check(here.child(key, name))
                self._node(here.child(key, name))
        if "$ref" in value:
            self._refer(node, here)
            if draft <= 7:  # These drafts ignore whatever stands beside a $ref.
                return
        _fill_checks(node, value, draft)
        node.parts += self._listed(here, "allOf")
        node.any_of, node.one_of = self._listed(here, "anyOf"), self._listed(here, "oneOf")
        node.properties = self._named(here, "properties")
        node.patterns = self._named(here, "patternProperties")
        for key, since in _LINKS_SINCE.items():
            if key in value and draft >= since:
                node.links[key] = self._node(here.child(key))
        self._fill_items(node, here)
        self._fill_dependencies(node, here)
        self._patterns.update(node.patterns, filter(None, [node.checks.get("pattern")]))
        if len(self._patterns) > MAX_PATTERNS:
            raise OversizedSchemaError(
                f"{node.place}: there are more than {MAX_PATTERNS} different patterns. Use fewer."
            )
        _check_patterns(node)
        if draft >= 2019:
            node.checks |= {k: value[k] for k in ("minContains", "maxContains") if k in value}
            _mark_opaque(node, value)

    def _fill_items(self, node: Node, here: Location) -> None:
        rest = "items"
        if here.document.draft == 2020:
            node.prefix = self._listed(here, "prefixItems")
        elif isinstance(here.value.get("items"), list):
            node.prefix, rest = self._listed(here, "items"), "additionalItems"
        if rest in here.value:
            node.links["items"] = self._node(here.child(rest))

    def _fill_dependencies(self, node: Node, here: Location) -> None:
        later = here.document.draft >= 2019
        for key in ("dependentRequired", "dependentSchemas") if later else ("dependencies",):
            for name, demand in here.value.get(key, {}).items():
                present = Node(kinds=frozenset(["object"]), checks={"required": [name]})
                if isinstance(demand, list):
                    then = Node(checks={"required": demand})
                else:
                    then = self._node(here.child(key, name))
                node.parts.append(Node(links={"if": present, "then": then}, place=node.place))

    def _refer(self, node: Node, here: Location) -> None:
        reference = here.value["$ref"]
        if not isinstance(reference, str):
            raise InvalidSchemaError(f"{here.place}: the $ref is not a string. Give a URI.")
        node.label = excerpt(reference.rstrip("#/").rpartition("/")[2].lstrip("#")) or None
        if target := here.document.resolve(reference, here.base):
            target.document.check(target)
            node.parts.append(self._node(target))
            return
        problem = (
            f"{here.place}: the $ref {shown(reference)} leads nowhere, and nothing is fetched. "
            "Correct it, or add a reference of that name."
        )
        if not self._lenient:
            raise InvalidSchemaError(problem)
        self.guesses.append(problem)
        node.opaque.add("$ref")
        node.checks["$comment"] = reference  # Two that lead nowhere are alike only by name.

    def _narrow_kinds(self) -> None:
        graph = {node: node.in_place for node in self._nodes.values()}
        graph |= {part: part.in_place for node in self._nodes.values() for part in node.parts}
        try:
            ordered = list(TopologicalSorter(graph).static_order())
        except CycleError as error:
            raise InvalidSchemaError(
                f"{error.args[1][0].place}: the schema refers to itself for the same value, so no "
                "check would end. Move the $ref into a property or an item."
            ) from None
        heights: dict[Node, int] = {}
        for node in ordered:
            heights[node] = 1 + max((heights[inner] for inner in node.in_place), default=0)
            if heights[node] > MAX_NESTING:
                raise OversizedSchemaError(f"{node.place}: its references are {TOO_DEEP}")
            node.kinds = node.kinds.intersection(*(part.kinds for part in node.parts))
            for branches in filter(None, (node.any_of, node.one_of)):
                node.kinds &= frozenset().union(*(branch.kinds for branch in branches))


def _fill_checks(node: Node, value: dict[str, Any], draft: int) -> None:
    checks = node.checks
    checks |= {key: value[key] for key in _CHECKS if key in value}
    if draft < 7:  # Before that, these are no keywords and may hold anything.
        checks.pop("contentEncoding", None)
        checks.pop("contentMediaType", None)
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(checks.get(exclusive), bool) and checks.pop(exclusive):
            checks[exclusive] = checks.pop(inclusive)
    if "const" in value and draft > 4:
        constant = Node(frozenset([kind_of(value["const"])]), {"enum": [value["const"]]})
        node.parts.append(constant)
    if "enum" in checks:
        node.kinds &= {kind_of(option) for option in checks["enum"]}
    if "type" in value:
        names = {value["type"]} if isinstance(value["type"], str) else set(value["type"])
        node.kinds &= names | ({"integer", "fraction"} if "number" in names else set())


def _check_patterns(node: Node) -> None:
    for pattern in (*node.patterns, node.checks.get("pattern", "")):
        try:
            regex(pattern)
        except ValueError:
            raise InvalidSchemaError(
                f"{node.place}: the pattern {shown(pattern)} is not a regular expression, or is "
                "too large. Write it as ECMA-262 does."
            ) from None


def _mark_opaque(node: Node, value: dict[str, Any]) -> None:
    node.opaque |= value.keys() & {"$dynamicRef", "$recursiveRef"}
    for keyword, plain in _UNEVALUATED.items():
        if keyword not in node.links:
            continue
        if node.in_place or node.opaque or "contains" in node.links:
            node.opaque.add(keyword)
        else:
            node.links.setdefault(plain, node.links.pop(keyword))
