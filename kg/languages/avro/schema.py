"""An Avro schema with its references."""

from collections.abc import Iterator
from typing import Self

from kg.languages import json_text
from kg.languages.avro.compatibility import resolve
from kg.languages.avro.decoding import decode
from kg.languages.avro.parser import Parser
from kg.languages.avro.types import LOGICAL, UNDEFINED, Type, doc_of
from kg.languages.fields import Member, Outline, unfold
from kg.languages.schema import Conflict, Schema, Sides
from kg.languages.sources import Closure, Source, digest


class AvroSchema(Schema):
    language = "AVRO"

    def __init__(self, sources: Closure, *, lenient: bool) -> None:
        scopes: dict[Source, dict[str, Type]] = {}
        identities: dict[Source, str] = {}
        guesses = []
        for reference, source in sources:
            imports = source.imports.values()
            known = {name: named for i in imports for name, named in scopes[i].items()}
            # What a schema refers to directly wins over another version further down.
            known |= {n: scopes[i][n] for n, i in source.imports.items() if n in scopes[i]}
            parser = Parser(known, reference, lenient=lenient)
            self.root, self._normal = parser.read(json_text.load(source.text, reference))
            scopes[source] = parser.names
            identities[source] = digest(
                self.language,
                json_text.compact(self._normal, sort_keys=True),
                *(identities[i] for i in imports),
            )
            guesses += parser.guesses
        self.text = source.text
        self.identity = identities[source]
        self.name = self.root.name or None
        self.description = doc_of(self.root)
        self.guesses = tuple(guesses)

    @property
    def normalized(self) -> str:
        return json_text.compact(self._normal)

    def outline(self) -> Outline:
        return unfold(_records_in(self.root), _members)

    def decode(self, payload: bytes) -> object:
        return decode(self.root, payload)

    def conflicts_with(self, writer: Self, sides: Sides) -> list[Conflict]:
        return resolve(self.root, writer.root, sides)


def _members(record: Type) -> Iterator[Member[Type]]:
    for field in record.fields:
        present = [branch for branch in field.type.branches if branch.kind != "null"]
        only = present[0] if len(present) == 1 else field.type
        yield Member(
            field.name,
            _data_type(only),
            field.type.display,
            doc_of(field) or doc_of(only),
            field.attributes.get("deprecated") is True,
            tuple(_records_in(field.type)),
            aliases=field.aliases,
        )


def _records_in(held: Type) -> Iterator[Type]:
    if held.kind == "record":
        yield held
    for inner in held.inner:
        yield from _records_in(inner)


def _data_type(held: Type) -> str:
    if held.kind == UNDEFINED:
        return "UNKNOWN"
    if held.decimal:
        return "DECIMAL"
    return LOGICAL.get((held.kind, held.logical or ""), held.kind.upper())
