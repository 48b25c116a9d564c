"""From the client's create requests to records."""

from typing import Any

from kg import RefusedError
from kg.findings import Finding
from kg.formats.openmetadata.entities import Collection, Form
from kg.model import names
from kg.model.structure import Document

_ONLY_IN_ANSWERS = ("serviceType", "service", "database")
_NOT_THEIRS = ("entityType", "placeholder", "toolData")
_LABEL_HISTORY = ("appliedAt", "appliedBy", "metadata")


def to_record(collection: Collection, request: Any) -> Document:
    if not isinstance(request, dict):
        raise RefusedError([Finding("a create request must be an object.")])
    return fields_of(collection.form, request) | {"entityType": collection.type.name}


def fields_of(form: Form, request: Document) -> Document:
    """The model's fields. What is malformed stays as it is, for the gate to explain."""
    if unknown := sorted(request.keys() & _NOT_THEIRS):
        raise RefusedError([Finding("unknown field. Remove it.", f"/{key}") for key in unknown])
    derived = {key for key in _ONLY_IN_ANSWERS if key not in form.structure.fields}
    tool_data: Document = {}
    given = {key: value for key, value in request.items() if key not in derived}
    body: Document = _object(form, given, (), "", tool_data)
    return body | {"toolData": tool_data} if tool_data else body


def _object(
    form: Form, given: Any, route: tuple[str, ...], pointer: str, tool_data: Document
) -> Any:
    """Extras go into `tool_data`, each under the names that lead to it."""
    if not isinstance(given, dict):
        return given
    body = {}
    for key, value in given.items():
        here, place = (*route, key), f"{pointer}/{key}"
        if key in form.ignored or value is None:
            continue
        if key in form.extras:
            if not form.fits[key](value):
                raise RefusedError(
                    [Finding("has another form in this API. See /openapi.json.", place)]
                )
            tool_data |= {names.join(here): value} if value != [] else {}
        elif key in form.parts and isinstance(value, list):
            body[key] = [
                _object(form.parts[key], each, (*here, _name(each)), f"{place}/{n}", tool_data)
                for n, each in enumerate(value)
            ]
        elif key in form.parts:
            body[key] = _object(form.parts[key], value, here, place, tool_data)
        elif key in ("tags", "relatedTerms") and isinstance(value, list):
            body[key] = [_link(each) for each in value]
        else:
            body[key] = value
    return body


def _name(part: Any) -> str:
    return str(part.get("name")) if isinstance(part, dict) else ""


def _link(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return value.get("term") or {k: v for k, v in value.items() if k not in _LABEL_HISTORY}
