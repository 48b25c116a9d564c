"""Checks the documents of a JSON Schema, resolves each `$ref`, and builds the graph of nodes."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter
from typing import Any
from urllib.parse import unquote, urljoin

import jsonschema_rs

from kg.languages import encoding
from kg.languages.encoding import shown
from kg.languages.errors import (
    MAX_PATTERNS,
    InvalidSchemaError,
    OversizedSchemaError,
    excerpt,
    in_reference,
)
from kg.languages.json_schema.nodes import SchemaNode, kind_of, regex
from kg.model.limits import MAX_NESTING, TOO_DEEP

_DRAFTS = {
    4: "http://json-schema.org/draft-04/schema#",
    6: "http://json-schema.org/draft-06/schema#",
    7: "http://json-schema.org/draft-07/schema#",
    2019: "https://json-schema.org/draft/2019-09/schema",
    2020: "https://json-schema.org/draft/2020-12/schema",
}
_DECLARED = re.compile(r"json-schema\.org/draft[-/](04|06|07|2019|2020)")
_LATER = re.compile(
    r'"(prefixItems|unevaluated(Items|Properties)|dependent(Required|Schemas)|\$anchor)"\s*:'
)
_DEFS, _TUPLE = re.compile(r'"\$defs"\s*:'), re.compile(r'"items"\s*:\s*\[')
_BY_NAME = {"properties", "patternProperties", "definitions", "$defs"}
_BY_NAME |= {"dependencies", "dependentSchemas"}
_DATA = {"enum", "const", "default", "examples"}


@dataclass(frozen=True)
class SchemaLocation:
    document: "SchemaDocument"
    value: Any
    pointer: str
    base: str
    """The URI that a `$ref` here is relative to."""

    @property
    def place(self) -> str:
        return in_reference(self.document.name) + (excerpt(self.pointer, 300) or "whole schema")

    def child(self, *steps: str | int) -> "SchemaLocation":
        value = self.value
        for step in steps:
            value = value[step]
        base = self.document.bases.get(id(value), self.base)
        return SchemaLocation(self.document, value, self.pointer + encoding.pointer(steps), base)


class SchemaDocument:
    def __init__(self, name: str | None, text: str, imports: dict[str, "SchemaDocument"]) -> None:
        self.name = name
        self.value = encoding.load_json(text, name)
        self.imports = imports
        declared = self.value.get("$schema") if isinstance(self.value, dict) else None
        if match := _DECLARED.search(declared if isinstance(declared, str) else ""):
            self.draft = int(match[1])
        else:
            is_later = _LATER.search(text) or (_DEFS.search(text) and not _TUPLE.search(text))
            self.draft = 2020 if is_later else 7
        self.bases: dict[int, str] = {}
        self._targets: dict[str, SchemaLocation] = {}
        self._checked: set[int] = set()
        top = SchemaLocation(self, self.value, "", (name or "").partition("#")[0])
        self.check(top)
        self._index(top)
        self.root = top.child()
        self._targets.setdefault(self.root.base, self.root)
        for key, imported in imports.items():
            for uri in (_joined(self.root.base, key.partition("#")[0]), imported.root.base):
                self._targets.setdefault(uri, imported.root)

    def check(self, location: SchemaLocation) -> None:
        value = location.value
        if isinstance(value, bool) or id(value) in self._checked:
            return
        if not isinstance(value, dict):
            raise InvalidSchemaError(
                f"{location.place}: {shown(value)} is not a schema. Give an object."
            )
        try:
            jsonschema_rs.meta.validate(value | {"$schema": _DRAFTS[self.draft]})
        except jsonschema_rs.ValidationError as error:
            raise InvalidSchemaError(
                f"{location.child(*_steps(value, error.instance_path)).place}: "
                f"{shown(error.instance)} is not allowed here by draft {self.draft} "
                f"({excerpt(error.message, 200)}). Correct it, or name another draft in $schema."
            ) from None
        self._checked.add(id(value))

    def resolve(self, reference: str, base: str) -> SchemaLocation | None:
        """Resolves a `$ref`, looking only in this document and in its imports."""
        uri, _, fragment = reference.partition("#")
        imported = uri and (self.imports.get(reference) or self.imports.get(uri))
        found = imported.root if imported else self._targets.get(_joined(base, uri))
        return found and found.document.find(found, unquote(fragment))

    def find(self, resource: SchemaLocation, fragment: str) -> SchemaLocation | None:
        if fragment and not fragment.startswith("/"):
            return self._targets.get(f"{resource.base}#{fragment}")
        try:
            for token in fragment.split("/")[1:]:
                step = token.replace("~1", "/").replace("~0", "~")
                resource = resource.child(int(step) if isinstance(resource.value, list) else step)
        except (LookupError, TypeError, ValueError):
            return None
        return resource

    def _index(self, top: SchemaLocation) -> None:
        pending = [top]
        while pending:
            here = pending.pop()
            identifier = here.value.get("id" if self.draft == 4 else "$id") if _keyed(here) else 0
            anchors = [here.value.get(k) for k in ("$anchor", "$dynamicAnchor") if _keyed(here)]
            if isinstance(identifier, str):
                uri, _, anchor = identifier.partition("#")
                anchors.append(anchor)
                if uri:
                    self.bases[id(here.value)] = _joined(here.base, uri)
                    here = here.child()
                    self._targets.setdefault(here.base, here)
            for anchor in filter(None, anchors):
                self._targets.setdefault(f"{here.base}#{anchor}", here)
            pending += _below(here)


def _keyed(location: SchemaLocation) -> bool:
    return isinstance(location.value, dict)


def _below(here: SchemaLocation) -> Iterator[SchemaLocation]:
    for key, held in here.value.items() if _keyed(here) else ():
        if key in _DATA:
            continue
        if isinstance(held, list):
            yield from (here.child(key, i) for i, v in enumerate(held) if isinstance(v, dict))
        elif isinstance(held, dict) and key in _BY_NAME:
            yield from (here.child(key, name) for name in held)
        elif isinstance(held, dict):
            yield here.child(key)


def _steps(value: Any, path: list[str | int]) -> Iterator[str | int]:
    """The validator reports a key that looks like a number as an index."""
    for step in path:
        key = str(step) if isinstance(value, dict) else step
        if isinstance(value, dict) and key not in value:
            return
        yield key
        value = value[key]


def _joined(base: str, uri: str) -> str:
    try:
        return urljoin(base, uri) if uri else base
    except ValueError:
        return uri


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
        self._nodes: dict[tuple[SchemaDocument, str], SchemaNode] = {}
        self._patterns: set[str] = set()
        self._pending: list[tuple[SchemaNode, SchemaLocation]] = []

    def link(self, document: SchemaDocument) -> SchemaNode:
        root = self._node(document.root)
        while self._pending:
            self._fill(*self._pending.pop())
        self._narrow_kinds()
        return root

    def _node(self, location: SchemaLocation) -> SchemaNode:
        key = (location.document, location.pointer)
        if key not in self._nodes:
            self._nodes[key] = SchemaNode(place=location.place)
            self._pending.append((self._nodes[key], location))
        return self._nodes[key]

    def _listed(self, here: SchemaLocation, key: str) -> list[SchemaNode]:
        return [self._node(here.child(key, i)) for i in range(len(here.value.get(key, ())))]

    def _named(self, here: SchemaLocation, key: str) -> dict[str, SchemaNode]:
        return {name: self._node(here.child(key, name)) for name in here.value.get(key, ())}

    def _fill(self, node: SchemaNode, here: SchemaLocation) -> None:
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

    def _fill_items(self, node: SchemaNode, here: SchemaLocation) -> None:
        rest = "items"
        if here.document.draft == 2020:
            node.prefix = self._listed(here, "prefixItems")
        elif isinstance(here.value.get("items"), list):
            node.prefix, rest = self._listed(here, "items"), "additionalItems"
        if rest in here.value:
            node.links["items"] = self._node(here.child(rest))

    def _fill_dependencies(self, node: SchemaNode, here: SchemaLocation) -> None:
        later = here.document.draft >= 2019
        for key in ("dependentRequired", "dependentSchemas") if later else ("dependencies",):
            for name, demand in here.value.get(key, {}).items():
                present = SchemaNode(kinds=frozenset(["object"]), checks={"required": [name]})
                if isinstance(demand, list):
                    then = SchemaNode(checks={"required": demand})
                else:
                    then = self._node(here.child(key, name))
                node.parts.append(SchemaNode(links={"if": present, "then": then}, place=node.place))

    def _refer(self, node: SchemaNode, here: SchemaLocation) -> None:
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
        # Two unresolved references are equal only if their text is.
        node.checks["$comment"] = reference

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
        heights: dict[SchemaNode, int] = {}
        for node in ordered:
            heights[node] = 1 + max((heights[inner] for inner in node.in_place), default=0)
            if heights[node] > MAX_NESTING:
                raise OversizedSchemaError(f"{node.place}: its references are {TOO_DEEP}")
            node.kinds = node.kinds.intersection(*(part.kinds for part in node.parts))
            for branches in filter(None, (node.any_of, node.one_of)):
                node.kinds &= frozenset().union(*(branch.kinds for branch in branches))


def _fill_checks(node: SchemaNode, value: dict[str, Any], draft: int) -> None:
    checks = node.checks
    checks |= {key: value[key] for key in _CHECKS if key in value}
    if draft < 7:  # Before draft 7 these are not keywords, and may hold anything.
        checks.pop("contentEncoding", None)
        checks.pop("contentMediaType", None)
    for inclusive, exclusive in (("minimum", "exclusiveMinimum"), ("maximum", "exclusiveMaximum")):
        if isinstance(checks.get(exclusive), bool) and checks.pop(exclusive):
            checks[exclusive] = checks.pop(inclusive)
    if "const" in value and draft > 4:
        constant = SchemaNode(frozenset([kind_of(value["const"])]), {"enum": [value["const"]]})
        node.parts.append(constant)
    if "enum" in checks:
        node.kinds &= {kind_of(option) for option in checks["enum"]}
    if "type" in value:
        names = {value["type"]} if isinstance(value["type"], str) else set(value["type"])
        node.kinds &= names | ({"integer", "fraction"} if "number" in names else set())


def _check_patterns(node: SchemaNode) -> None:
    for pattern in (*node.patterns, node.checks.get("pattern", "")):
        try:
            regex(pattern)
        except ValueError:
            raise InvalidSchemaError(
                f"{node.place}: the pattern {shown(pattern)} is not a regular expression, or is "
                "too large. Write it as ECMA-262 does."
            ) from None


def _mark_opaque(node: SchemaNode, value: dict[str, Any]) -> None:
    node.opaque |= value.keys() & {"$dynamicRef", "$recursiveRef"}
    for keyword, plain in _UNEVALUATED.items():
        if keyword not in node.links:
            continue
        if node.in_place or node.opaque or "contains" in node.links:
            node.opaque.add(keyword)
        else:
            node.links.setdefault(plain, node.links.pop(keyword))
