"""A dbt node's columns: those that its project documents, and those that the warehouse has."""

from collections.abc import Iterable

from kg.model.data_types import type_fields
from kg.model.names import printable as printable
from kg.model.structure import Document

_STRUCTS = ("STRUCT", "RECORD", "ARRAY")
_OF_SNAPSHOTS = ("dbt_scd_id", "dbt_updated_at", "dbt_valid_from", "dbt_valid_to")
_CONSTRAINTS = {"primary_key": "PRIMARY_KEY", "unique": "UNIQUE", "not_null": "NOT_NULL"}


def configured(node: Document, key: str) -> list[object]:
    """A setting from both places that versions of dbt put it in, the newer one last."""
    return [value for value in (node.get(key), (node.get("config") or {}).get(key)) if value]


def meta(node: Document) -> Document:
    layers = [node.get("source_meta") or {}, *configured(node, "meta")]
    return {key: _storable(value) for layer in layers for key, value in layer.items()}  # type: ignore[union-attr]


def _storable(value: object) -> object:
    """An integer of more than 64 bits is kept as text."""
    if isinstance(value, dict):
        return {key: _storable(held) for key, held in value.items()}
    if isinstance(value, list):
        return list(map(_storable, value))
    return str(value) if isinstance(value, int) and value.bit_length() > 63 else value


def tag_names(node: Document) -> list[str]:
    lists = (tags if isinstance(tags, list) else [tags] for tags in configured(node, "tags"))
    return list(dict.fromkeys(printable(str(tag)) for tags in lists for tag in tags if tag))


def unquoted(name: str) -> str:
    is_quoted = len(name) > 2 and name[0] + name[-1] in ('""', "``", "[]")
    return name[1:-1] if is_quoted else name


def declared(column: Document) -> Document:
    """What a project declares of a column's type and constraints."""
    kinds = {constraint.get("type") for constraint in column.get("constraints") or ()}
    constraint = next((name for kind, name in _CONSTRAINTS.items() if kind in kinds), None)
    typed = type_fields(column["data_type"]) if column.get("data_type") else {}
    return typed | {"constraint": constraint}


def of_snapshot(node: Document) -> list[str]:
    """The columns in which dbt keeps a snapshot's history. Other nodes have none."""
    if node.get("resource_type") != "snapshot":
        return []
    renamed = (node.get("config") or {}).get("snapshot_meta_column_names") or {}
    return [str(renamed.get(name) or name) for name in _OF_SNAPSHOTS]


def in_warehouse(entry: Document) -> list[Document]:
    """The columns of one entry of `catalog.json`, in their order."""
    columns = sorted(entry["columns"].values(), key=lambda column: column.get("index") or 0)
    return [
        {"name": printable(column["name"]), "description": column.get("comment")}
        | type_fields(column.get("type") or "")
        for column in columns
    ]


def nest(columns: Iterable[Document], adapter: str) -> list[Document]:
    """Puts `address.city` inside `address` if that is a struct.

    In BigQuery it always goes there, since a dot cannot be part of a column's name.
    """
    always = adapter == "bigquery"
    top: list[Document] = []
    by_path: dict[str, Document] = {}

    def add(path: str, column: Document) -> None:
        above, _, name = path.rpartition(".")
        if above and always and above not in by_path:
            add(above, {})
        holder = by_path.get(above)
        if holder is not None and (always or holder.get("dataType") in _STRUCTS):
            siblings = holder.setdefault("children", [])
        else:
            siblings, name = top, path
        if path not in by_path:
            by_path[path] = {}
            siblings.append(by_path[path])
        by_path[path] |= column | {"name": name}

    for column in columns:
        add(column["name"], column)
    return top
