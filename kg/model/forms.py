"""The fields of an entity or a column that a person can type, read from its JSON Schema."""

import hashlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import orjson

from kg.model import identity
from kg.model.documents import target
from kg.model.entities import Lookup
from kg.model.finder import Subject
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.types import EntityType

CREATED = (
    *("glossary", "glossaryTerm", "classification", "tag"),
    *("domain", "dataProduct", "team", "user"),
)
"""The types that people create. Tools report the others."""
OWN = "extension/"
"""Starts the key of one of the users' own properties."""

_DEPRECATION = ("deprecated", "deprecationNote", "replacedBy")
_NEVER_TYPED = (
    *("entityType", "id", "name", "fullyQualifiedName"),
    *("placeholder", "expiresAt", "rdfTriples", "tags"),
)
_PLAIN = {"string", "integer", "number", "boolean", "null"}


@dataclass(frozen=True, slots=True)
class Input:
    """One field of a form. Its value is a list of texts, which is empty if it has none."""

    key: str
    """Its JSON Pointer, without the first slash."""
    field: Field | None = None
    """An own property that no model defines has none."""
    texts: tuple[str, ...] = ()
    """What the entity has now."""
    is_text: bool = True
    """If not, a text is a number or a boolean in JSON."""

    @property
    def name(self) -> str:
        return self.key.removeprefix(OWN)

    @property
    def is_own(self) -> bool:
        return self.key.startswith(OWN)

    @property
    def many(self) -> bool:
        return bool(self.field and self.field.many)

    @property
    def targets(self) -> tuple[str, ...]:
        return self.field.targets if self.field else ()

    @property
    def form(self) -> Document:
        return self.field.form if self.field else {}

    @property
    def choices(self) -> list[str]:
        listed = [True, False] if self.form.get("type") == "boolean" else self.form.get("enum", ())
        return [_text(each) for each in listed if each is not None]

    @property
    def is_switch(self) -> bool:
        """Whether it is a boolean for which false and no value mean the same."""
        field = self.field
        is_plain = field is not None and not (field.is_added or field.curated)
        return is_plain and self.form.get("type") == "boolean"

    def tidy(self, texts: Iterable[str]) -> tuple[str, ...]:
        """Drops what a browser adds or changes. A list of plain values has one on each line."""
        whole = [text.replace("\r\n", "\n").replace("\r", "\n") for text in texts]
        lines = [line for text in whole for line in text.split("\n")] if self.many else whole
        return tuple(dict.fromkeys(filter(None, map(str.strip, lines))))

    def value(self, texts: tuple[str, ...]) -> Any:
        """What a record would have, or `None`."""
        values = [text if self.is_text else _parsed(text) for text in texts]
        return (values if self.many else values[0]) if values else None


def fingerprint(texts: Iterable[str]) -> str:
    """Lets a form tell which fields were changed in it, and which by someone else."""
    return hashlib.sha256(orjson.dumps([*texts])).hexdigest()[:16]


def inputs_of(subject: Subject, lookup: Lookup) -> list[Input]:
    structure, held, _, _ = subject.place
    return [*_inputs(subject.entity.type, structure, held, lookup, is_new=False)]


def inputs_for_new(kind: EntityType) -> list[Input]:
    return [*_inputs(kind, kind.structure, {}, lambda _: None, is_new=True)]


def _inputs(
    kind: EntityType, structure: Structure, held: Document, lookup: Lookup, *, is_new: bool
) -> Iterator[Input]:
    fields = structure.fields
    for name, field in fields.items():
        is_theirs = kind.name in CREATED or field.curated or field.is_added or name in _DEPRECATION
        # These lists are changed a member at a time, so that several people can do it at once.
        is_shared = not is_new and (field.merge == "union" or name in ("users", "teams"))
        is_left_out = is_shared or name in (*_NEVER_TYPED, *kind.parent_fields)
        if is_theirs and not is_left_out and _can_be_typed(field):
            yield _input(name, field, held.get(name), lookup)
    if extension := fields.get("extension"):
        own, typed = held.get("extension", {}), extension.inner.fields
        for name, field in typed.items():
            if _can_be_typed(field):
                yield _input(OWN + name, field, own.get(name), lookup)
        for name, value in own.items():
            if name not in typed and isinstance(value, str | int | float):
                yield _input(OWN + name, None, value, lookup)


def takes_other_properties(structure: Structure) -> bool:
    """Whether its `extension` may have keys that no model defines."""
    extension = structure.fields.get("extension")
    return extension is not None and (extension.inner.is_open or not extension.inner.is_extension)


def _types(field: Field) -> set[str]:
    stated = field.form.get("type", ())
    return {stated} if isinstance(stated, str) else set(stated)


def _can_be_typed(field: Field) -> bool:
    is_plain = field.kind is Kind.VALUE and _types(field) <= _PLAIN
    return not field.secret and (is_plain or field.is_reference)


def _input(key: str, field: Field | None, held: Any, lookup: Lookup) -> Input:
    values = [] if held is None else field.values(held) if field else [held]
    if field and field.kind is Kind.FIELD_REFERENCE:
        holders = ((lookup(identity.id_of(iri)), identity.path_of(iri)) for iri in values)
        columns = (Subject(entity, tuple(path)) for entity, path in holders if entity)
        return Input(key, field, tuple(each.full_name for each in columns))
    if field and field.is_reference:
        found = filter(None, (lookup(identity.id_of(target(field, each))) for each in values))
        is_of_one_type = field.targets != ("asset",) and len(field.targets) == 1
        texts = (each.full_name if is_of_one_type else each.typed_name for each in found)
        return Input(key, field, tuple(texts))
    types = _types(field) if field else set()
    examples = [*values, *(field.form.get("enum", ()) if field else ())]
    is_text = "string" in types if types else all(isinstance(each, str) for each in examples)
    empty = Input(key, field, (), is_text)
    return replace(empty, texts=empty.tidy(_text(v) for v in values if v or not empty.is_switch))


def _text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def _parsed(text: str) -> Any:
    """Any other text stays, so that the schema explains what it has to be."""
    with suppress(orjson.JSONDecodeError):
        if isinstance(value := orjson.loads(text), int | float):
            return value
    return text


def as_record(typed: Iterable[tuple[Input, tuple[str, ...]]]) -> Document:
    """The fields of a record, from inputs and their texts. `None` stands for an empty one."""
    record: Document = {}
    for each, texts in typed:
        holder = record.setdefault("extension", {}) if each.is_own else record
        holder[each.name] = each.value(texts)
    return record
