"""Entities in the form that the client reads."""

from typing import Any

import orjson

from kg.formats.openmetadata.contract import Form, collections, edge_details
from kg.formats.openmetadata.quality import adapted
from kg.model import labels, names, quality
from kg.model.differences import Difference, differences
from kg.model.documents import Route
from kg.model.entities import Entity
from kg.model.presentation import Lookup, present, reference
from kg.model.structure import Document

_LABEL = {"labelType": "Manual", "state": "Confirmed"}


def version_of(number: int) -> float:
    return number / 10


def answer(entity: Entity, lookup: Lookup, *, secrets: bool = False) -> Document:
    return answer_from(present(entity, lookup, secrets=secrets), entity, lookup)


def answer_from(document: Document, entity: Entity, lookup: Lookup) -> Document:
    """From the entity as it is presented."""
    collection = collections(entity.type.model)[entity.type.name]
    result = shaped(collection.form, document, document.get("toolData", {}))
    result |= _containers(entity, lookup)
    result |= {
        "version": version_of(entity.version),
        "updatedAt": entity.updated_at,
        "updatedBy": entity.updated_by,
        "deleted": entity.deleted,
    }
    for key in collection.lacks:
        result.pop(key, None)
    return adapted(result, entity, lookup) if entity.type.name in quality.TYPES else result


def details_from(document: Document) -> Document:
    """From an edge as it is presented."""
    tool_data = document.get("toolData", {})
    details = shaped(edge_details(), document.get("lineageDetails", {}), tool_data)
    if "pipeline" in details:
        details["pipeline"] = details["pipeline"][0]
    details.setdefault("columnsLineage", tool_data.get("columnsLineage", []))
    return details


def shaped(form: Form, value: Document, tool_data: Document, route: Route = ()) -> Document:
    """What the client knows of a presented object, with what it needs besides."""
    if form.plain.issuperset(value):
        result = value
    else:
        result = {
            key: _shaped_value(form, key, held, tool_data, route)
            for key, held in value.items()
            if key in form.keys and (key not in form.fits or form.fits[key](held))
        }
    for key in form.extras.keys() - form.unanswered if tool_data else ():
        held = tool_data.get(names.join((*route, key)))
        if held is not None and form.fits[key](held):
            result[key] = held
    for key, default in form.defaults.items():
        result.setdefault(key, default)
    return result


def _shaped_value(form: Form, key: str, held: Any, tool_data: Document, route: Route) -> Any:
    if inner := form.parts.get(key):
        if isinstance(held, dict):
            return shaped(inner, held, tool_data, (*route, key))
        return [shaped(inner, p, tool_data, (*route, key, p.get("name", ""))) for p in held]
    if key == "tags":
        return [_LABEL | {k: v for k, v in label.items() if k != labels.ORIGINS} for label in held]
    return [{"term": term} for term in held] if key == "relatedTerms" else held


def _containers(entity: Entity, lookup: Lookup) -> Document:
    """The client wants to be told an asset's database and service, and the service's type."""
    found: Document = {}
    while entity.parent_id and (parent := lookup(entity.parent_id)):
        if parent.type is not entity.type:
            found[str(entity.type.container_field)] = reference(parent)
        entity = parent
    if "service" in found and "cg:Service" in entity.type.classes and not entity.type.is_added:
        form, stated = (
            collections(entity.type.model)[entity.type.name].form,
            entity.document.get("serviceType"),
        )
        found["serviceType"] = (
            stated if form.fits["serviceType"](stated) else form.defaults["serviceType"]
        )
    return found


def versioned(versions: list[Entity], lookup: Lookup) -> Document:
    """The first of some versions, with how it differs from the second."""
    newest, *older = versions
    result = answer(newest, lookup)
    if older:
        before, after = present(older[0], lookup), present(newest, lookup)
        changes = differences(newest.type.structure, before, after)
        result["changeDescription"] = change_description(changes, newest.version)
    return result


def change_description(changes: list[Difference], version: int) -> Document:
    described: Document = {"fieldsAdded": [], "fieldsUpdated": [], "fieldsDeleted": []}
    for change in changes:
        sides = {"oldValue": change.old, "newValue": change.new}
        known = {side: _flat(value) for side, value in sides.items() if value is not None}
        verb = "Added" if change.old is None else "Deleted" if change.new is None else "Updated"
        described[f"fields{verb}"].append({"name": change.field.removeprefix("toolData."), **known})
    return described | {"previousVersion": version_of(version - 1)}


def _flat(value: object) -> object:
    return orjson.dumps(value).decode() if isinstance(value, list | dict) else value
