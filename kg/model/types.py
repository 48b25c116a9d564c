"""The table of entity types, each with its schema, context and classes."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import orjson

from kg.model import files
from kg.model.limits import MAX_NAME_PARTS
from kg.model.structure import Document, Field, Kind, Structure, StructureReader
from kg.model.vocabulary import term

LINEAGE = "lineage"


@cache
def schemas() -> dict[str, Document]:
    """Every JSON Schema, by file name."""
    paths = (path for path in files.SCHEMAS.glob("*.json") if path.name != "types.json")
    return {path.name: orjson.loads(path.read_bytes()) for path in paths}


@cache
def _structures() -> StructureReader:
    return StructureReader(schemas())


def _context(file: str) -> Document:
    """A context with those that it imports, as one object. Nothing is fetched."""
    entries = orjson.loads((files.CONTEXTS / file).read_bytes())["@context"]
    merged: Document = {}
    for entry in entries if isinstance(entries, list) else [entries]:
        merged |= _context(entry) if isinstance(entry, str) else entry
    return merged


def _read_predicates(structure: Structure, context: Document, found: dict[Field, str]) -> None:
    for name, field in structure.fields.items():
        definition = context.get(name)
        if field in found or definition is None or field.kind is Kind.MANAGED or not field.in_graph:
            continue
        expanded = definition if isinstance(definition, dict) else {"@id": definition}
        found[field] = term(expanded["@id"])
        if field.is_nested:
            _read_predicates(field.inner, context | expanded.get("@context", {}), found)


@dataclass(frozen=True, eq=False)
class EntityType:
    """One row of `schemas/types.json`."""

    name: str
    rank: int
    """Types are written in this order, which puts most things before what refers to them."""
    classes: tuple[str, ...]
    model: str
    """The stem of its schema's and its context's file."""
    container_field: str | None
    nests: bool
    """Whether it may stand inside another of its type, named by `parent`."""
    infix: str | None
    """A fixed part between the container's name and its own."""
    name_from: str | None
    """The field whose MD5 is the name when a record gives none."""

    @cached_property
    def class_iris(self) -> tuple[str, ...]:
        return tuple(map(term, self.classes))

    @cached_property
    def structure(self) -> Structure:
        return _structures().read(f"{self.model}.json")

    @cached_property
    def context(self) -> Document:
        return _context(f"{self.model}.jsonld")

    @cached_property
    def container(self) -> "EntityType | None":
        if self.container_field is None:
            return None
        return entity_types()[self.structure.fields[self.container_field].targets[0]]

    @cached_property
    def pattern(self) -> tuple[str, ...]:
        """The parts of the shortest full name of this type, as in `<service>.<topic>`."""
        above = self.container.pattern if self.container else ()
        return (*above, *filter(None, [self.infix]), f"<{self.name}>")

    @cached_property
    def parent_fields(self) -> tuple[str, ...]:
        """The fields that say where the entity stands, the nearest parent's first."""
        return tuple(filter(None, ("parent" if self.nests else None, self.container_field)))

    @cached_property
    def predicates(self) -> dict[Field, str]:
        """The property that the context gives each field, nested ones too."""
        found: dict[Field, str] = {}
        _read_predicates(self.structure, self.context, found)
        return found

    @cached_property
    def makes_edges(self) -> bool:
        return any(field.edge for field in self.predicates)

    @cached_property
    def has_named_parts(self) -> bool:
        """Whether it can hold columns, fields or tasks."""
        return any(field.is_nested and field.inner.is_named for field in self.predicates)

    def fit(self, parts: list[str]) -> list[str] | None:
        """The parts of a full name as this type has them, if they can be one of its names."""
        expected = len(self.pattern)
        if self.infix and len(parts) == expected - 1:
            return [*parts[:-1], self.infix, parts[-1]]
        if self.nests:
            return parts if expected <= len(parts) <= MAX_NAME_PARTS else None
        if expected == 1:
            return [".".join(parts)]
        return parts if len(parts) == expected and self.infix in (None, parts[-2]) else None

    def parent_of(self, parts: list[str]) -> "tuple[EntityType, list[str]] | None":
        """The type and name of the entity that holds the one of this type with this name."""
        if self.nests and len(parts) > len(self.pattern):
            return self, parts[:-1]
        if self.container:
            return self.container, parts[: len(self.container.pattern)]
        return None

    def name_under(self, parent: list[str], name: str) -> list[str]:
        return [*parent, self.infix, name] if self.infix else [*parent, name]


def _entity_type(rank: int, row: dict[str, Any]) -> EntityType:
    return EntityType(
        name=row["name"],
        rank=rank,
        classes=tuple(row["classes"]),
        model=row.get("model", row["name"]),
        container_field=row.get("container"),
        nests=row.get("nests", False),
        infix=row.get("infix"),
        name_from=row.get("nameFrom"),
    )


@cache
def entity_types() -> dict[str, EntityType]:
    rows = orjson.loads((files.SCHEMAS / "types.json").read_bytes())
    return {row["name"]: _entity_type(rank, row) for rank, row in enumerate(rows)}


@cache
def _by_folded_name() -> dict[str, EntityType]:
    return {name.casefold(): entity_type for name, entity_type in entity_types().items()}


def type_named(name: object) -> EntityType | None:
    """The type with this name, in any letter case."""
    return _by_folded_name().get(name.casefold()) if isinstance(name, str) else None


@cache
def expand_targets(targets: tuple[str, ...]) -> frozenset[str]:
    """The names of the types that a reference field lists, with `asset` spelt out."""
    return frozenset(
        name
        for name, entity_type in entity_types().items()
        if name in targets or ("asset" in targets and "cg:Asset" in entity_type.classes)
    )
