"""A JSON Schema with its references."""

from contextlib import suppress
from typing import Any, Self

from kg.languages import json_text
from kg.languages.errors import InvalidSchemaError, UndecodableError, excerpt
from kg.languages.fields import Outline, field_name
from kg.languages.json_schema.compatibility import prove
from kg.languages.json_schema.documents import Document
from kg.languages.json_schema.linker import Linker
from kg.languages.json_schema.members import Members, description_of
from kg.languages.json_schema.nodes import Budget, UndecidedError
from kg.languages.json_schema.values import Validation
from kg.languages.limits import MAX_STEPS
from kg.languages.schema import Conflict, Schema, Sides
from kg.languages.sources import Closure, Source, digest


class JsonSchema(Schema):
    language = "JSON"

    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        documents: dict[tuple[str | None, Source], Document] = {}
        identities: dict[Source, str] = {}
        for reference, source in sources:
            imports = {name: documents[name, held] for name, held in source.imports.items()}
            document = documents[reference, source] = Document(reference, source.text, imports)
            self._normalized = json_text.compact(document.value, sort_keys=True)
            named = [part for name, i in source.imports.items() for part in (name, identities[i])]
            identities[source] = digest(self.language, self._normalized, *named)
        linker = Linker(lenient=lenient)
        self.root = linker.link(document)
        self.text = source.text
        self.identity = identities[source]
        self.name = document.value.get("title") if isinstance(document.value, dict) else None
        self.description = description_of(self.root)
        self.guesses = tuple(linker.guesses)

    @property
    def normalized(self) -> str:
        return self._normalized

    def outline(self) -> Outline:
        return Members().outline(self.root)

    def decode(self, payload: bytes) -> object:
        try:
            value = json_text.load(payload.decode())
        except (UnicodeDecodeError, InvalidSchemaError):
            raise UndecodableError("it is not JSON in UTF-8, or is past a limit") from None
        # JSON needs no schema to be read, so a value that cannot be judged is passed on.
        with suppress(UndecidedError, RecursionError):
            if fault := Validation(Budget(MAX_STEPS), formats=False).fault(self.root, value):
                place = excerpt(json_text.pointer(fault[0])) or "its top"
                raise UndecodableError(f"at {place}, {fault[1]}")
        return _with_field_names(value)

    def conflicts_with(self, writer: Self, sides: Sides) -> list[Conflict]:
        return prove(self.root, writer.root, sides)


def _with_field_names(value: Any) -> object:
    if isinstance(value, dict):
        return {field_name(name): _with_field_names(held) for name, held in value.items()}
    return [_with_field_names(item) for item in value] if isinstance(value, list) else value
