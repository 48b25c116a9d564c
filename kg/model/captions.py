"""How an entity is introduced to a person: its name, what it is, and where it lives."""

import re
from typing import NamedTuple

from kg.model.entities import Entity, Lookup, ancestors
from kg.model.foreign import platforms
from kg.model.names import words
from kg.results import JsonStruct

_HASH = re.compile(r"[0-9a-f]{32,}")
_QUERY_START = 48
_VIEWS = {
    "View": "view",
    "SecureView": "view",
    "SemanticView": "view",
    "MaterializedView": "materialized view",
}


class Caption(JsonStruct, frozen=True):
    id: str
    type: str
    name: str
    """Its display name, or else the last part of its full name."""
    kinds: tuple[str, ...]
    path: tuple[str, ...]
    """The names of its containers, the outermost first."""
    platform: str | None
    """The product that holds it, such as `Snowflake`, if its service says."""


class DbtNode(NamedTuple):
    kind: str | None
    project: str | None


def caption(entity: Entity, lookup: Lookup) -> Caption:
    outermost, *_ = line = [entity, *ancestors(entity, lookup)][::-1]
    is_service = "cg:Service" in outermost.type.classes
    return Caption(
        entity.id,
        entity.type.name,
        name_of(entity),
        kinds(entity),
        tuple(each.display_name for each in line[:-1]),
        _platform(outermost) if is_service else None,
    )


def name_of(entity: Entity) -> str:
    """Its display name. A query that is named by its hash is known by how it starts."""
    name = entity.display_name
    if entity.type.name != "query" or not _HASH.fullmatch(name):
        return name
    text = " ".join(entity.document.get("query", name)[:1000].split())
    return text if len(text) <= _QUERY_START else f"{text[:_QUERY_START].rstrip()}…"


def kinds(entity: Entity) -> tuple[str, ...]:
    """What an entity is. A table that dbt knows is two things, such as a `model` and a `view`."""
    if entity.type.name != "table":
        return (words(entity.type.name),)
    stored = _VIEWS.get(entity.document.get("tableType", ""), "table")
    node = dbt_node(entity).kind
    return (node, stored) if node else (stored,)


def dbt_node(entity: Entity) -> DbtNode:
    """A table that one project builds and another reads as a source belongs to the first."""
    document = entity.document if entity.type.name == "table" else {}
    built = document.get("dataModel", {})
    if "resourceType" not in built and "dbtSourceOf" in document:
        return DbtNode("source", document["dbtSourceOf"])
    return DbtNode(built.get("resourceType"), built.get("dbtSourceProject"))


def _platform(service: Entity) -> str | None:
    stated: str = service.document.get("serviceType", "")
    return platforms.of_service(service).service_type or (
        stated if stated and not stated.startswith("Custom") else None
    )
