"""Unfolds a schema's graph of types into a bounded tree of catalog fields."""

from collections import deque
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

from kg.languages.errors import excerpt
from kg.languages.limits import MAX_FIELD_CHARACTERS, MAX_FIELD_DEPTH, MAX_FIELDS, MAX_NAME_LENGTH
from kg.languages.sources import digest
from kg.model.names import join, printable

Record = TypeVar("Record", bound=Hashable)

_ESCAPES = {code: f"\\x{code:02x}" for code in range(0x7F, 0xA0)}
_MAX_DISPLAY = 256
_COST_OF_A_RECORD = 8  # Looking into a wide union is work, even if it yields no field.


@dataclass(frozen=True)
class Member(Generic[Record]):
    """A field of a record. `holds` has the records in it, through arrays, maps and unions."""

    name: str
    data_type: str
    display: str
    description: str | None = None
    deprecated: bool = False
    holds: tuple[Record, ...] = ()
    number: str = ""
    """In Protobuf, its message's name and its number, which a rename leaves as they are."""
    aliases: tuple[str, ...] = ()


@dataclass(frozen=True)
class Outline:
    fields: list[dict[str, Any]]
    warnings: tuple[str, ...]
    numbers: dict[str, str] = field(default_factory=dict)
    """By a field's path: its number, after those of the fields that hold it."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """By a field's path."""
    size: tuple[int, int] = (0, 0)
    """The fields and the characters that count towards the limits."""


def field_name(name: str) -> str:
    """A name that the catalog takes. JSON allows any string."""
    if not name.isprintable():
        name = printable(name).translate(_ESCAPES)
    if len(name) > MAX_NAME_LENGTH:
        return excerpt(name, MAX_NAME_LENGTH - 8) + digest(name)[:8]
    return name or "(empty)"


def unfold(
    roots: Iterable[Record],
    members_of: Callable[[Record], Iterable[Member[Record]]],
    after: Outline | None = None,
) -> Outline:
    """Goes level by level, so that a cut takes the deepest fields.

    The fields follow those of `after`, in the room that it has left.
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
    records: list[Record], members_of: Callable[[Record], Iterable[Member[Record]]]
) -> dict[str, list[Member[Record]]]:
    # The branches of a union share one level, so a new branch moves no field and loses no tag.
    named: dict[str, list[Member[Record]]] = {}
    for record in records:
        for member in members_of(record):
            named.setdefault(field_name(member.name), []).append(member)
    return named


def _document(name: str, alike: list[Member[Record]]) -> dict[str, Any]:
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
