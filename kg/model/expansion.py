"""From an entity to its triples, by way of JSON-LD."""

from datetime import UTC, datetime
from functools import cache
from typing import Any

import orjson
from pyoxigraph import Quad, RdfFormat, parse

from kg.model import names
from kg.model.documents import part_iri, target
from kg.model.entities import Entity, encode
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.types import EntityType


def expand(entity: Entity) -> list[Quad]:
    """The triples that belong to an entity or edge."""
    text = b'{"@context":%b,"@graph":%b}' % (_context(entity.type), orjson.dumps(nodes(entity)))
    return list(parse(text, RdfFormat.JSON_LD))


@cache
def _context(entity_type: EntityType) -> bytes:
    return orjson.dumps(entity_type.context)


def nodes(entity: Entity) -> list[Document]:
    """The entity as JSON-LD nodes under its type's context, without document-only fields."""
    root = _node(entity.type.structure, entity.document, entity.iri, entity.full_name, entity.iri)
    root |= {"id": entity.iri, "@type": entity.type.class_iris}
    if entity.is_edge:
        return _with_derivations(root)
    modified = datetime.fromtimestamp(entity.updated_at // 1000, UTC)
    root |= {
        "entityType": entity.type.name,
        "fullyQualifiedName": entity.full_name,
        "version": str(entity.version),
        "updatedAt": modified.strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
    if parent := next(filter(None, map(root.get, entity.type.parent_fields)), None):
        root["containedIn"] = parent
    return [root]


def _node(structure: Structure, value: Document, iri: str, full_name: str, root: str) -> Document:
    node: Document = {}
    for name, held in value.items():
        field = structure.fields[name]
        if not field.in_graph:
            continue
        if field.is_nested:
            node[name] = [
                _part(field, part, position, iri, full_name, root)
                for position, part in enumerate(field.values(held))
            ]
        else:
            node[name] = _value(field, held)
    return node


def _value(field: Field, held: Any) -> Any:
    if field.label:
        return [target(field, value) for value in field.values(held)]
    return encode(held).decode() if field.kind is Kind.JSON else held


def _part(
    field: Field, part: Document, position: int, holder: str, holder_name: str, root: str
) -> Document:
    if field.kind is Kind.GROUP:
        return _node(field.inner, part, holder, holder_name, root)
    iri = part_iri(holder, field, part, position)
    full_name = f"{holder_name}.{names.quote(part['name'] if field.inner.is_named else field.name)}"
    # The id comes first, so that the parser need not hold the node back until it finds it.
    node: Document = {"id": iri, "@type": field.inner.rdf_class}
    node |= _node(field.inner, part, iri, full_name, root)
    if field.many:
        node["position"] = position
    if field.inner.is_named:
        node["fullyQualifiedName"] = full_name
    if field.inner.is_field:
        node["fieldOf"] = root
    return node


def _with_derivations(edge: Document) -> list[Document]:
    """Adds what an edge says about its ends, which is what lineage queries follow."""
    [details] = edge.get("lineageDetails", [{}])
    mappings = details.get("columnsLineage", [])
    if details.get("partial") or not mappings:
        edge["mayUseAnyColumnOf"] = edge["fromEntity"]
    return [
        edge,
        {"id": edge["toEntity"], "derivedFrom": edge["fromEntity"]},
        *({"id": m["toColumn"], "derivedFrom": m.get("fromColumns", [])} for m in mappings),
    ]
