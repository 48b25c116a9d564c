"""A parsed JSON Schema, and its properties as fields."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Self

from kg.languages import encoding
from kg.languages.errors import MAX_STEPS, InvalidSchemaError, UndecodableError, excerpt
from kg.languages.json_schema.compatibility import prove
from kg.languages.json_schema.nodes import (
    KINDS,
    Budget,
    InconclusiveError,
    SchemaNode,
    Validation,
    type_names,
    with_parts,
)
from kg.languages.json_schema.parser import Linker, SchemaDocument
from kg.languages.schema import (
    Closure,
    Conflict,
    Outline,
    RecordMember,
    Schema,
    SchemaSides,
    SchemaSource,
    digest,
    field_name,
    unfold,
)

_TYPES = {"integer": "INT", "object": "RECORD"}
_FORMATS = {"date-time": "TIMESTAMP", "date": "DATE", "time": "TIME", "uuid": "UUID"}
_DEEPEST_ITEMS = 8
_CUT_SHORT = (
    "The schema's references are too intricate to follow them all, so some nested fields are "
    "left out. Simplify it to list them."
)


class _Outliner:
    def __init__(self) -> None:
        self._steps = 0

    def outline(self, root: SchemaNode) -> Outline:
        found = unfold(self._records(root), self._of)
        cut = (_CUT_SHORT,) if self._steps > 2 * MAX_STEPS else ()
        return Outline(found.fields, found.warnings + cut)

    def _of(self, record: SchemaNode) -> Iterator[RecordMember[SchemaNode]]:
        for name, node in record.properties.items():
            if not node.kinds:
                continue
            forms = self._reach(node, _forms)
            yield RecordMember(
                name,
                _data_type(node, forms),
                self._display(node, forms),
                next((form.description for form in forms if form.description), None),
                any(form.deprecated for form in self._reach(node, lambda n: n.parts)),
                self._records(node),
            )

    def _records(self, node: SchemaNode) -> tuple[SchemaNode, ...]:
        return tuple(found for found in self._reach(node, _contents) if found.properties)

    def _reach(
        self, start: SchemaNode, beyond: Callable[[SchemaNode], list[SchemaNode]]
    ) -> list[SchemaNode]:
        found, seen = [start], {start}
        for node in found:
            if self._steps > 2 * MAX_STEPS:
                break
            following = beyond(node)
            self._steps += len(following)
            found += [other for other in dict.fromkeys(following) if other not in seen]
            seen.update(following)
        return found

    def _display(self, node: SchemaNode, forms: list[SchemaNode], depth: int = 0) -> str:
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


def _forms(node: SchemaNode) -> list[SchemaNode]:
    return [*node.parts, *node.any_of, *node.one_of]


def _contents(node: SchemaNode) -> list[SchemaNode]:
    keywords = ("then", "else", "items", "additionalProperties")
    linked = [inner for keyword in keywords for inner in node.linked(keyword)]
    return [*_forms(node), *node.prefix, *node.patterns.values(), *linked]


def _format(forms: list[SchemaNode]) -> str | None:
    formats = {form.checks["format"] for form in forms if "format" in form.checks}
    return formats.pop() if len(formats) == 1 else None


def _data_type(node: SchemaNode, forms: list[SchemaNode]) -> str:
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


class JsonSchema(Schema):
    language = "JSON"

    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        documents: dict[tuple[str | None, SchemaSource], SchemaDocument] = {}
        identities: dict[SchemaSource, str] = {}
        for reference, source in sources:
            imports = {name: documents[name, held] for name, held in source.imports.items()}
            document = documents[reference, source] = SchemaDocument(
                reference, source.text, imports
            )
            self._normalized = encoding.compact_json(document.value, sort_keys=True)
            named = [part for name, i in source.imports.items() for part in (name, identities[i])]
            identities[source] = digest(self.language, self._normalized, *named)
        linker = Linker(lenient=lenient)
        self.root = linker.link(document)
        self.text = source.text
        self.identity = identities[source]
        self.name = document.value.get("title") if isinstance(document.value, dict) else None
        descriptions = (node.description for node in with_parts([self.root]))
        self.description = next(filter(None, descriptions), None)
        self.guesses = tuple(linker.guesses)

    @property
    def normalized(self) -> str:
        return self._normalized

    def outline(self) -> Outline:
        return _Outliner().outline(self.root)

    def decode(self, payload: bytes) -> object:
        try:
            value = encoding.load_json(payload.decode())
        except (UnicodeDecodeError, InvalidSchemaError):
            raise UndecodableError("it is not JSON in UTF-8, or is past a limit") from None
        # JSON can be read without a schema, so pass on a value that cannot be validated.
        with suppress(InconclusiveError, RecursionError):
            if fault := Validation(Budget(MAX_STEPS), formats=False).fault(self.root, value):
                place = excerpt(encoding.pointer(fault[0])) or "its top"
                raise UndecodableError(f"at {place}, {fault[1]}")
        return _with_field_names(value)

    def conflicts_with(self, writer: Self, sides: SchemaSides) -> list[Conflict]:
        return prove(self.root, writer.root, sides)


def _with_field_names(value: Any) -> object:
    if isinstance(value, dict):
        return {field_name(name): _with_field_names(held) for name, held in value.items()}
    return [_with_field_names(item) for item in value] if isinstance(value, list) else value
