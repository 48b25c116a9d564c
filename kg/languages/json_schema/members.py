"""The properties of a JSON Schema, as the members of records."""

from collections.abc import Callable, Iterator

from kg.languages.errors import excerpt
from kg.languages.fields import Member, Outline, unfold
from kg.languages.json_schema.nodes import KINDS, Node, type_names, with_parts
from kg.languages.limits import MAX_STEPS

_TYPES = {"integer": "INT", "object": "RECORD"}
_FORMATS = {"date-time": "TIMESTAMP", "date": "DATE", "time": "TIME", "uuid": "UUID"}
_DEEPEST_ITEMS = 8
_CUT_SHORT = (
    "The schema's references are too intricate to follow them all, so some nested fields are "
    "left out. Simplify it to list them."
)


class Members:
    def __init__(self) -> None:
        self._steps = 0

    def outline(self, root: Node) -> Outline:
        found = unfold(self._records(root), self._of)
        cut = (_CUT_SHORT,) if self._steps > 2 * MAX_STEPS else ()
        return Outline(found.fields, found.warnings + cut)

    def _of(self, record: Node) -> Iterator[Member[Node]]:
        for name, node in record.properties.items():
            if not node.kinds:
                continue
            forms = self._reach(node, _forms)
            yield Member(
                name,
                _data_type(node, forms),
                self._display(node, forms),
                next((form.description for form in forms if form.description), None),
                any(form.deprecated for form in self._reach(node, lambda n: n.parts)),
                self._records(node),
            )

    def _records(self, node: Node) -> tuple[Node, ...]:
        return tuple(found for found in self._reach(node, _contents) if found.properties)

    def _reach(self, start: Node, beyond: Callable[[Node], list[Node]]) -> list[Node]:
        found, seen = [start], {start}
        for node in found:
            if self._steps > 2 * MAX_STEPS:
                break
            following = beyond(node)
            self._steps += len(following)
            found += [other for other in dict.fromkeys(following) if other not in seen]
            seen.update(following)
        return found

    def _display(self, node: Node, forms: list[Node], depth: int = 0) -> str:
        if node.label:
            return node.label
        if len(node.kinds) == len(KINDS):
            return "any"
        spelled = {name: name for name in type_names(node.kinds)}
        if "string" in spelled and (form := _format(forms)):
            spelled["string"] = f"string ({excerpt(form)})"
        items = next((item for form in forms for item in form.linked("items")), None)
        if "array" in spelled and items and items.kinds and depth < _DEEPEST_ITEMS:
            inner = self._display(items, self._reach(items, _forms), depth + 1)
            spelled["array"] = f"array<{inner}>"
        return " | ".join(spelled.values())


def description_of(root: Node) -> str | None:
    return next((node.description for node in with_parts([root]) if node.description), None)


def _forms(node: Node) -> list[Node]:
    return [*node.parts, *node.any_of, *node.one_of]


def _contents(node: Node) -> list[Node]:
    keywords = ("then", "else", "items", "additionalProperties")
    linked = [inner for keyword in keywords for inner in node.linked(keyword)]
    return [*_forms(node), *node.prefix, *node.patterns.values(), *linked]


def _format(forms: list[Node]) -> str | None:
    formats = {form.checks["format"] for form in forms if "format" in form.checks}
    return formats.pop() if len(formats) == 1 else None


def _data_type(node: Node, forms: list[Node]) -> str:
    has_properties = any(form.properties for form in forms)
    if len(node.kinds) == len(KINDS):
        return "RECORD" if has_properties else "UNKNOWN"
    names = type_names(node.kinds - {"null"}) or ["null"]
    if len(names) > 1:
        return "UNION"
    if names == ["string"]:
        is_listed = any(len(form.checks.get("enum", ())) > 1 for form in forms)
        return "ENUM" if is_listed else _FORMATS.get(_format(forms) or "", "STRING")
    if names == ["object"] and not has_properties:
        return "MAP"
    return _TYPES.get(names[0], names[0].upper())
