"""Data contracts: what one promises, what is known of its asset, and which promises are kept.

A check returns `None` when there is too little to decide on.
"""

import dataclasses
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import orjson

from kg.model import data_types, identity, names
from kg.model.data_types import SIZES, branches
from kg.model.documents import Path, named_parts
from kg.model.entities import Entity
from kg.model.statements import Statement
from kg.model.structure import Document

CONTRACT = "dataContract"
FLAG = "contractBreaches"
"""The field of an asset, and of its contract, in which the catalog lists broken promises."""

_VIEWS = ("View", "SecureView", "MaterializedView", "Dynamic")


def binds(contract: Document) -> bool:
    return contract.get("entityStatus", "Approved") in ("Approved", "Deprecated")


def columns_in(entity: Entity, document: Document) -> dict[Path, Document]:
    """The columns in a document of the entity's type. A column comes before its children."""
    parts = named_parts(entity.type.structure, document, entity.iri).items()
    return {tuple(identity.path_of(iri)): p.value for iri, p in parts if p.structure.is_field}


@dataclass(frozen=True)
class Layout:
    columns: Mapping[Path, Document]
    document: Document = dataclasses.field(default_factory=dict)
    """The asset's own fields, for its keys, its table type and its message schema."""
    is_message: bool = False
    is_complete: bool = True
    """Whether a column that is not listed is known not to exist."""
    is_constrained: bool = False
    """Whether the list of constraints is known to be complete, even if it is empty."""

    @classmethod
    def of(cls, entity: Entity, document: Document) -> "Layout":
        return cls(columns_in(entity, document), document, entity.type.name == "topic")

    @classmethod
    def stored(cls, entity: Entity, statements: Collection[Statement]) -> "Layout":
        """The layout of a stored asset. A crawl's constraints overrule those of other sources."""
        listing = [each for each in statements if each.lists]
        observed = [each for each in listing if each.observed is not None]
        own = [each for each in listing if not (each.partial or each.annotates)]
        complete = [cls.of(entity, each.body) for each in observed or own]
        merged = cls.of(entity, entity.document)
        crawled = next((each for each in complete if each.is_crawled), None)
        if crawled and len(statements) > 1:
            merged = merged.constrained_as(crawled)
        return replace(merged, is_complete=any(each.columns for each in complete))

    def upon(self, other: "Layout") -> "Layout":
        """Fills in what this layout omits about its columns from `other`."""
        columns = {}
        for path, column in self.columns.items():
            known = other.column(path) or {}
            is_retyped = column.get("dataType", known.get("dataType")) != known.get("dataType")
            is_retyped |= any(column.get(key, known.get(key)) != known.get(key) for key in SIZES)
            kept = ("constraint", "ordinalPosition") if is_retyped else known
            columns[path] = {key: known[key] for key in kept if key in known} | column
        return replace(self, columns=columns, document=other.document | self.document)

    def constrained_as(self, other: "Layout") -> "Layout":
        columns = {
            path: column | {"constraint": (other.column(path) or {}).get("constraint")}
            for path, column in self.columns.items()
        }
        told = {key: other.document.get(key) for key in ("tableConstraints", "tableType")}
        return replace(self, columns=columns, document=self.document | told)

    @cached_property
    def is_crawled(self) -> bool:
        """Whether the columns come from the database. Only such sources number them."""
        return any("ordinalPosition" in column for column in self.columns.values())

    @cached_property
    def tells_constraints(self) -> bool:
        if self.is_message or self.document.get("tableType") in _VIEWS:
            return False
        has_any = self._keys or any(each.get("constraint") for each in self.columns.values())
        return bool(self.is_constrained or self.is_crawled or has_any)

    def column(self, path: Path) -> Document | None:
        """Finds a column. For a table, the letter case of the path may differ."""
        if path in self.columns or self.is_message:
            return self.columns.get(path)
        listed = self._folded.get(tuple(map(str.casefold, path)))
        return listed or self._spelt_fields(path[:-1]).get(path[-1].casefold())

    def _spelt_fields(self, holder: Path) -> Mapping[str, Document]:
        """The fields in a struct's type text. Many sources give them nowhere else."""
        column = self.column(holder) if holder else None
        return data_types.fields_within(column) if column else {}

    def has(self, path: Path) -> bool | None:
        """Whether a column exists. Often unknown for a struct's field, which few sources list."""
        if self.column(path) is not None:
            return True
        if len(path) == 1:
            return False if self.is_complete and self.columns else None
        holder = self.column(path[:-1]) or {}
        is_open = self._spelt_fields(path[:-1]) or holder.get("children")
        is_open = is_open or (self.is_message and holder.get("dataType") == "RECORD")
        return False if is_open and self.is_complete else None

    def is_required(self, path: Path) -> bool | None:
        column = self.column(path) or {}
        if self.is_message:
            return self._is_in_every_message(path, column)
        constraint, own = column.get("constraint"), frozenset([path[0].casefold()])
        if constraint in ("NOT_NULL", "PRIMARY_KEY", "NULL"):
            return bool(constraint != "NULL")
        if len(path) > 1 or not self.tells_constraints:
            return None
        if any(own <= key for kind, key in self._keys if kind == "PRIMARY_KEY"):
            return True
        # A column has one `constraint`, so a UNIQUE column cannot also be marked NOT NULL.
        return None if constraint == "UNIQUE" and ("UNIQUE", own) not in self._keys else False

    def is_unique(self, columns: Collection[str]) -> bool | None:
        """Whether these top-level columns hold a key."""
        if not self.tells_constraints:
            return None
        keys = [key for _, key in self._keys] + [self._marked("PRIMARY_KEY")]
        keys += [frozenset([name]) for name in self._marked("UNIQUE")]
        return any(key and key <= {*map(str.casefold, columns)} for key in keys)

    @cached_property
    def _folded(self) -> dict[Path, Document]:
        return {tuple(map(str.casefold, path)): each for path, each in self.columns.items()}

    @cached_property
    def _keys(self) -> list[tuple[str, frozenset[str]]]:
        return [
            (each["constraintType"], frozenset(map(_column_name, each["columns"])))
            for each in self.document.get("tableConstraints") or ()
            if each["constraintType"] in ("PRIMARY_KEY", "UNIQUE")
        ]

    def _marked(self, constraint: str) -> frozenset[str]:
        marked = (p for p, each in self._folded.items() if each.get("constraint") == constraint)
        return frozenset(path[0] for path in marked if len(path) == 1)

    def _is_in_every_message(self, path: Path, column: Document) -> bool | None:
        if "null" in branches(column):
            return False
        language = self.document.get("messageSchema", {}).get("schemaType")
        if language == "JSON":
            return _is_required_in(self._json_schema, path)
        return True if language == "Avro" and branches(column) else None

    @cached_property
    def _json_schema(self) -> object:
        try:
            return orjson.loads(self.document["messageSchema"].get("schemaText", ""))
        except orjson.JSONDecodeError:
            return None


def _column_name(written: str) -> str:
    """The folded name of a key's column, from a statement's IRI or a record's name."""
    path = identity.path_of(written) if written.startswith(identity.SCHEME) else None
    return (path or names.split(written))[-1].casefold()


def _is_required_in(schema: object, path: Path) -> bool | None:
    """Whether a JSON Schema requires a field. `$ref`, `allOf` and the like are not followed."""
    if not isinstance(schema, dict):
        return None
    properties, required = schema.get("properties"), schema.get("required")
    if not isinstance(properties, dict):
        return _is_required_in(schema.get("items"), path)
    if len(path) > 1:
        return _is_required_in(properties.get(path[0]), path[1:])
    if isinstance(required, list) and path[0] in required:
        return True
    return False if schema.keys().isdisjoint(("$ref", "allOf", "anyOf", "oneOf")) else None


Aspect = Literal["presence", "type", "nulls", "key"]


@dataclass(frozen=True, slots=True)
class Promise:
    path: Path
    """The column's path. Empty for a key of several columns, which belongs to the asset."""
    aspect: Aspect
    is_kept: bool | None
    """`None` if too little is known to decide."""
    breach: str
    """The message to show if the promise is broken."""

    @property
    def key(self) -> tuple[Path, Aspect]:
        return self.path, self.aspect

    @property
    def is_broken(self) -> bool:
        return self.is_kept is False


def promises(contract: Document, layout: Layout) -> list[Promise]:
    """Checks each promise. A missing column breaks only the promise of its presence."""
    fields = contract.get("schema", [])
    found = [*_of_fields(fields, (), layout)]
    key = [each["name"] for each in fields if each.get("constraint") == "PRIMARY_KEY"]
    if len(key) > 1 and all(layout.has((name,)) for name in key):
        breach = f"({', '.join(map(names.quote, key))}) is not a key."
        found.append(Promise((), "key", layout.is_unique(key), breach))
    return found


def _of_fields(fields: list[Document], above: Path, layout: Layout) -> Iterator[Promise]:
    constraints = [each.get("constraint") for each in fields]
    unique = ("UNIQUE", "PRIMARY_KEY") if constraints.count("PRIMARY_KEY") == 1 else ("UNIQUE",)
    for field, constraint in zip(fields, constraints, strict=True):
        path = (*above, field["name"])
        name, column = names.join(path), layout.column(path)
        yield Promise(path, "presence", layout.has(path), f"{name} is missing.")
        if column is None:
            continue
        if data_types.has_type(field):
            fits = data_types.fits(field, column, is_message=layout.is_message)
            types = f"{data_types.spelt(column)}, not {data_types.spelt(field)}"
            yield Promise(path, "type", fits, f"{name} is {types}.")
        if field.get("required") or constraint in ("NOT_NULL", "PRIMARY_KEY"):
            yield Promise(path, "nulls", layout.is_required(path), f"{name} may be null.")
        if not above and (field.get("unique") or constraint in unique):
            yield Promise(path, "key", layout.is_unique(path), f"{name} is not a key.")
        yield from _of_fields(field.get("children", []), path, layout)
