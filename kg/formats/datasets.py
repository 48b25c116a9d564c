"""The records of datasets and edges, for tools that have one form for every kind of dataset."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from kg.model.foreign.names import Naming
from kg.model.structure import Document

_OF_ANY_FIELD = ("name", "description", "dataType", "dataTypeDisplay", "tags")


def identity(naming: Naming) -> Document:
    return {"entityType": naming.type, "fullyQualifiedName": naming.full_name}


def columns_field(type_name: str, columns: list[Document]) -> Document:
    """The columns, in the place and the form that a type has for them."""
    match type_name:
        case "topic":
            return {"messageSchema": {"schemaFields": _plain(columns)}}
        case "searchIndex":
            return {"fields": _plain(columns)}
        case "container":
            return {"dataModel": {"columns": columns}}
    return {"columns": columns}


def columns_of(document: Document) -> list[Document]:
    """The reverse of `columns_field`."""
    nested = document.get("messageSchema", {}).get("schemaFields")
    nested = nested or document.get("dataModel", {}).get("columns")
    return nested or document.get("columns") or document.get("fields") or []


def _plain(columns: list[Document]) -> list[Document]:
    return [
        {key: column.get(key) for key in _OF_ANY_FIELD}
        | {"children": _plain(column.get("children", []))}
        for column in columns
    ]


@dataclass(slots=True)
class Flow:
    """What a tool tells of the columns on one edge.

    The mapping is always partial: no tool lists the columns that are only read, and few list
    those that filter.
    """

    mapped: dict[str, set[str]] = field(default_factory=dict)
    """The upstream columns of each downstream one."""
    indirect: set[str] = field(default_factory=set)

    def details(self) -> Document:
        mappings = sorted(self.mapped.items())
        return {
            "columnsLineage": [{"toColumn": to, "fromColumns": sorted(f)} for to, f in mappings],
            "indirectColumns": sorted(self.indirect),
            "partial": bool(self.mapped or self.indirect) or None,
        }


def edge(start: Naming, end: Naming, details: Mapping[str, object]) -> Document:
    ends = {"fromEntity": start.reference, "toEntity": end.reference}
    return {"entityType": "lineage", **ends, "lineageDetails": dict(details)}
