"""A schema in any language: its text and references, and its fields as the catalog has them."""

import hashlib
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Generic, Self, TypeVar

from kg.languages.errors import (
    MAX_FIELD_CHARACTERS,
    MAX_FIELD_DEPTH,
    MAX_FIELDS,
    MAX_NAME_LENGTH,
    MAX_REFERENCES,
    MAX_SCHEMA_BYTES,
    MAX_TOTAL_BYTES,
    InvalidSchemaError,
    OversizedSchemaError,
    excerpt,
    in_reference,
)
from kg.model.limits import MEBIBYTE
from kg.model.names import join, printable
from kg.model.subjects import Language

TITLES: dict[Language, str] = {"AVRO": "Avro", "JSON": "JSON Schema", "PROTOBUF": "Protobuf"}


def digest(*parts: str | bytes) -> str:
    total = hashlib.sha256()
    for part in parts:
        data = part if isinstance(part, bytes) else part.encode(errors="surrogatepass")
        total.update(len(data).to_bytes(8) + data)
    return total.hexdigest()


@dataclass(frozen=True)
class SchemaSource:
    """`imports` holds the direct references, by Avro full name, `$ref` or import path."""

    language: Language
    text: str = field(compare=False)
    imports: Mapping[str, "SchemaSource"] = field(default_factory=dict, compare=False, repr=False)
    # Comparing the imports themselves would visit a shared one once for each path to it.
    fingerprint: str = field(init=False, repr=False)

    def __post_init__(self) -> None:
        imports = dict(sorted(self.imports.items()))
        named = [part for name, source in imports.items() for part in (name, source.fingerprint)]
        object.__setattr__(self, "imports", imports)
        object.__setattr__(self, "fingerprint", digest(self.language, self.text, *named))


Closure = list[tuple[str | None, SchemaSource]]
"""Every source, once for each of its names and after its imports. The unnamed root is last."""


def closure(root: SchemaSource) -> Closure:
    """A schema and all its references, checked against the limits."""
    ordered: Closure = []
    seen: set[tuple[str | None, SchemaSource]] = set()
    pending: list[tuple[str | None, SchemaSource, bool]] = [(None, root, False)]
    total = 0
    while pending:
        name, source, is_ready = pending.pop()
        if is_ready:
            ordered.append((name, source))
        elif (name, source) not in seen:
            seen.add((name, source))
            total += _checked_size(name, source, root.language)
            if total > MAX_TOTAL_BYTES or len(seen) > MAX_REFERENCES + 1:
                raise OversizedSchemaError(
                    f"references: a schema may have {MAX_REFERENCES} of them, direct or not, and "
                    f"{MAX_TOTAL_BYTES // MEBIBYTE} MiB in all. Refer to fewer schemas."
                )
            pending.append((name, source, True))
            pending += [(key, value, False) for key, value in source.imports.items()]
    return ordered


def _checked_size(name: str | None, source: SchemaSource, language: Language) -> int:
    if name is not None and not name.isprintable():
        raise InvalidSchemaError(
            f"reference {name[:120]!a}: the name has a character that cannot be printed. Remove it."
        )
    place = in_reference(name)
    if source.language != language:
        raise InvalidSchemaError(
            f"{place}whole schema: it is not {TITLES[language]}. "
            "Refer only to schemas of the same language."
        )
    try:
        size = len(source.text.encode())
    except UnicodeEncodeError as error:
        line = source.text.count("\n", 0, error.start) + 1
        raise InvalidSchemaError(
            f"{place}line {line}: a lone surrogate is not a character. Remove it.",
            None if place else line,
        ) from None
    if size > MAX_SCHEMA_BYTES:
        raise OversizedSchemaError(
            f"{place}whole schema: it is larger than {MAX_SCHEMA_BYTES // MEBIBYTE} MiB. "
            "Split it into schemas that refer to each other."
        )
    return size


Record = TypeVar("Record", bound=Hashable)

_ESCAPES = {code: f"\\x{code:02x}" for code in range(0x7F, 0xA0)}
_MAX_DISPLAY = 256
_COST_OF_A_RECORD = 8  # Looking into a wide union is work, even if it yields no field.


@dataclass(frozen=True)
class RecordMember(Generic[Record]):
    """A record's field. `holds` has the records inside it, also within arrays, maps and unions."""

    name: str
    data_type: str
    display: str
    description: str | None = None
    deprecated: bool = False
    holds: tuple[Record, ...] = ()
    number: str = ""
    """In Protobuf, the message's name and the field's number, which survive a rename."""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    fields: list[dict[str, Any]]
    warnings: tuple[str, ...]
    numbers: dict[str, str] = field(default_factory=dict)
    """Each field's number after those of the fields that hold it, by the field's path."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Each field's former names, by the field's path."""
    size: tuple[int, int] = (0, 0)
    """The fields and the characters that count towards the limits."""


def field_name(name: str) -> str:
    """Turns any name, as JSON allows, into one that the catalog accepts."""
    if not name.isprintable():
        name = printable(name).translate(_ESCAPES)
    if len(name) > MAX_NAME_LENGTH:
        return excerpt(name, MAX_NAME_LENGTH - 8) + digest(name)[:8]
    return name or "(empty)"


def unfold(
    roots: Iterable[Record],
    members_of: Callable[[Record], Iterable[RecordMember[Record]]],
    after: Outline | None = None,
) -> Outline:
    """Lists the fields of records breadth first, so that a limit cuts off the deepest fields.

    The fields are appended to those of `after`, and share its limits.
    """
    after = after or Outline([], ())
    top: dict[str, Any] = {"children": [*after.fields]}
    warnings: dict[str, str] = {}
    numbers, aliases = dict(after.numbers), dict(after.aliases)
    count, characters = after.size
    pending: deque[tuple[dict[str, Any], tuple[str, ...], list[Record], frozenset[Record]]]
    pending = deque([(top, (), list(roots), frozenset())])
    while pending:
        parent, path, records, above = pending.popleft()
        if len(path) == MAX_FIELD_DEPTH:
            warnings.setdefault("depth", _too_deep(path))
            continue
        above = above.union(records)
        for name, alike in _by_name(records, members_of).items():
            document = _document(name, alike)
            count += len(alike)
            characters += sum(map(len, path)) + sum(len(str(v)) for v in document.values())
            characters += sum(len(member.holds) for member in alike) * _COST_OF_A_RECORD
            if count > MAX_FIELDS or characters > MAX_FIELD_CHARACTERS:
                warnings["size"] = _too_many(path, name)
                pending.clear()
                break
            if alike[0].number:
                numbers[join((*path, name))] = f"{numbers.get(join(path), '')}/{alike[0].number}"
            if former := sorted({field_name(each) for m in alike for each in m.aliases}):
                aliases[join((*path, name))] = former
            parent.setdefault("children", []).append(document)
            held = dict.fromkeys(record for member in alike for record in member.holds)
            if inside := [record for record in held if record not in above]:
                pending.append((document, (*path, name), inside, above))
    said = (*after.warnings, *warnings.values())
    return Outline(top["children"], said, numbers, aliases, (count, characters))


def _by_name(
    records: list[Record], members_of: Callable[[Record], Iterable[RecordMember[Record]]]
) -> dict[str, list[RecordMember[Record]]]:
    # The branches of a union share one level, so a new branch moves no field and loses no tag.
    named: dict[str, list[RecordMember[Record]]] = {}
    for record in records:
        for member in members_of(record):
            named.setdefault(field_name(member.name), []).append(member)
    return named


def _document(name: str, alike: list[RecordMember[Record]]) -> dict[str, Any]:
    typed = [member for member in alike if member.data_type != "UNKNOWN"] or alike
    data_types = {member.data_type for member in typed}
    display = " | ".join(dict.fromkeys(member.display for member in typed))
    document: dict[str, Any] = {
        "name": name,
        "dataType": data_types.pop() if len(data_types) == 1 else "UNION",
        "dataTypeDisplay": printable(excerpt(display, _MAX_DISPLAY)),
    }
    if description := next((member.description for member in alike if member.description), None):
        document["description"] = description
    if any(member.deprecated for member in alike):
        document["deprecated"] = True
    return document


def _too_deep(path: tuple[str, ...]) -> str:
    return (
        f"Fields more than {MAX_FIELD_DEPTH} levels deep are left out, first under "
        f"{excerpt(join(path))}. Flatten the schema to list them."
    )


def _too_many(path: tuple[str, ...], name: str) -> str:
    return (
        f"The schema unfolds to more than a topic can hold, so the fields from "
        f"{excerpt(join((*path, name)))} on, and deeper ones, are left out. Split it to list them."
    )


@dataclass(frozen=True)
class Conflict:
    """An incompatibility. `path` uses the names of `Schema.fields`, and is empty for the whole."""

    path: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class SchemaSides:
    """The names of the two schemas in a conflict's reason."""

    reader: str
    writer: str


class Schema(ABC):
    """A parsed schema. It is immutable, so threads may share it."""

    language: Language
    text: str
    """What a client is served by default."""
    identity: str
    """A digest of the meaning and its references, whatever the layout of the texts."""
    name: str | None
    description: str | None
    guesses: tuple[str, ...]
    """What lenient parsing had to assume."""

    @property
    def serialized(self) -> str:
        """What a client is served under `format=serialized`."""
        return self.text

    @property
    @abstractmethod
    def normalized(self) -> str:
        """One text for all the ways to write this schema."""

    @cached_property
    def warnings(self) -> tuple[str, ...]:
        return self.guesses + self.outline().warnings

    def about(self, name: str | None) -> Self:
        """The schema with the named message as its root, if the file has such a message."""
        return self

    def reuses(self, latest: Self, label: str) -> list[Conflict]:
        """Conflicts over numbers that `latest` reserves and this schema does not, at any level."""
        return []

    def fields(self) -> list[dict[str, Any]]:
        """New `schemaField` documents, which the caller may change."""
        return self.outline().fields

    @abstractmethod
    def outline(self) -> Outline:
        """The fields, and what was left out of them."""

    @abstractmethod
    def decode(self, payload: bytes) -> object:
        """A JSON value for what follows the five framing bytes. Raises `UndecodableError`."""

    @abstractmethod
    def conflicts_with(self, writer: Self, sides: SchemaSides) -> list[Conflict]:
        """Why this schema cannot read data written with another of its language."""
