"""Holds an asset's layout against each promise of a contract."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from kg.model import names
from kg.model.contracts import data_types
from kg.model.contracts.layouts import Layout, Path
from kg.model.structure import Document

Aspect = Literal["presence", "type", "nulls", "key"]


@dataclass(frozen=True, slots=True)
class Promise:
    path: Path
    """Of a column. A key of several columns is the asset's, and so has none."""
    aspect: Aspect
    is_kept: bool | None
    """`None` if that cannot be told."""
    breach: str
    """What to say if it is not."""

    @property
    def key(self) -> tuple[Path, Aspect]:
        return self.path, self.aspect

    @property
    def is_broken(self) -> bool:
        return self.is_kept is False


def promises(contract: Document, layout: Layout) -> list[Promise]:
    """Of a column that is not there, nothing else is told."""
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
