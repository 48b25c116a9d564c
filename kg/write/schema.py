"""The first check: a record is tidied, then held against its type's JSON Schema."""

import json
from collections.abc import Iterator
from functools import cache
from typing import Any, NoReturn

import jsonschema_rs
import orjson

from kg.findings import Finding
from kg.model import limits, names
from kg.model.model import Model
from kg.model.records import Record
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.types import LINEAGE, EntityType
from kg.write.naming import written_name
from kg.write.submissions import FaultError, Submission, label

_BASE = "file:///schemas/"
_EMPTY: tuple[object, ...] = (None, "", [], {})
_KINDS = {
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
}
_MESSAGES = {
    "minimum": "must be at least {limit}, not {value}.",
    "maximum": "must be at most {limit}, not {value}.",
    "maxLength": "is longer than {limit} characters. Shorten it.",
    "pattern": "{value} does not match the pattern {pattern}. Correct it.",
    "format": "{value} is not a valid {format}. Correct it.",
}


def check(record: Record, model: Model) -> Submission | list[Finding]:
    """The record made ready for the catalog, or all that is wrong with its form."""
    name, type_name = label(record.body, model)
    faults: list[FaultError] = []
    unknown: tuple[tuple[str, str], ...] = ()
    try:
        entity_type = _type_of(record.body, model)
        body = _tidy(entity_type.structure, record.body, "", faults)
        body["entityType"] = entity_type.name
        unknown = tuple((fault.path, fault.message) for fault in faults)
        faults += violations(entity_type, body)
        if entity_type.name != LINEAGE and not _spoils_name(faults, entity_type):
            parts = written_name(entity_type, body)
            name = names.join(parts) if parts else name
    except FaultError as fault:
        faults.append(fault)
    if len(faults) > len(unknown):
        return [Finding(f.message, f.path, name, type_name, record.origin) for f in faults]
    return Submission(record.with_body(body), entity_type, name or "", unknown)


def _spoils_name(faults: list[FaultError], entity_type: EntityType) -> bool:
    naming = {"name", "fullyQualifiedName", entity_type.name_from, *entity_type.parent_fields}
    return any(fault.path[1:].partition("/")[0] in naming for fault in faults)


def _type_of(body: object, model: Model) -> EntityType:
    if not isinstance(body, dict):
        raise FaultError("", f"a record must be an object, not {_show(body)}.")
    _check_limits(body)
    stated = body.get("entityType")
    if entity_type := model.type_named(stated):
        return entity_type
    known = ", ".join(model.types)
    if stated is None:
        raise FaultError("/entityType", f"missing. Add one of: {known}.")
    cure = names.did_you_mean(str(stated)[:100], model.types) or f" Use one of: {known}."
    raise FaultError("/entityType", f"unknown type {_show(stated)}.{cure}")


def _check_limits(body: Document) -> None:
    try:
        encoded = orjson.dumps(body)
    except TypeError as error:
        if limits.is_too_deep(body):
            raise FaultError("", limits.TOO_DEEP) from None
        cure = "Use valid Unicode, text keys, and integers of at most 64 bits."
        raise FaultError("", f"this cannot be stored as JSON ({error}). {cure}") from None
    if len(encoded) > limits.MAX_RECORD_BYTES:
        raise FaultError("", limits.TOO_LARGE)
    if limits.may_be_too_deep(encoded) and limits.is_too_deep(body):
        raise FaultError("", limits.TOO_DEEP)


def _tidy(structure: Structure, value: Document, path: str, faults: list[FaultError]) -> Document:
    """Drops empty and server-managed fields, and spells each enumeration as its schema does."""
    tidy = {}
    for name, held in value.items():
        field = structure.fields.get(name)
        if field is None and structure.is_open:
            tidy[name] = held
        elif field is None:
            here = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
            cure = names.did_you_mean(name, structure.fields) or _elsewhere(structure)
            faults.append(FaultError(here, f"unknown field.{cure}"))
        elif field.is_verbatim and type(held) is str and held:
            tidy[name] = held
        elif field.kind is not Kind.MANAGED and held is not None:
            held = _tidy_field(field, held, path, faults)
            if held not in _EMPTY or (name == "name" and held == ""):
                tidy[name] = held
    return tidy


def _elsewhere(structure: Structure) -> str:
    if "extension" in structure.fields:
        return ' Put your own data under "extension".'
    return f" Use one of: {', '.join(structure.fields)}."


def _tidy_field(field: Field, held: Any, holder: str, faults: list[FaultError]) -> Any:
    if field.many and field.is_reference and held and isinstance(held, str | dict):
        held = [held]
    if field.many and isinstance(held, list | tuple):
        path = f"{holder}/{field.name}"
        return [_tidy_value(field, v, f"{path}/{i}", faults) for i, v in enumerate(held)]
    return _tidy_value(field, held, f"{holder}/{field.name}", faults)


def _tidy_value(field: Field, value: Any, path: str, faults: list[FaultError]) -> Any:
    if isinstance(value, str):
        if field.choices:
            return field.choices.get(value.upper(), value)
        return value.upper() if field.upper_case else value
    if isinstance(value, dict) and field.inner.fields:
        return _tidy(field.inner, value, path, faults)
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**63:
        return int(value)
    return value


@cache
def validator_of(model: Model, file: str) -> jsonschema_rs.Validator:
    """Nothing is fetched: a reference that leaves the model's own files is an error."""
    schemas = [(_BASE + name, schema) for name, schema in model.schemas.items()]
    registry = jsonschema_rs.Registry(schemas, retriever=_refuse_to_fetch)
    return jsonschema_rs.validator_for(
        {"$ref": _BASE + file}, registry=registry, retriever=_refuse_to_fetch, validate_formats=True
    )


def _refuse_to_fetch(uri: str) -> NoReturn:
    raise LookupError(f"no schema is named {uri.removeprefix(_BASE)}")


def violations(entity_type: EntityType, body: Document) -> Iterator[FaultError]:
    """What the schema holds against a tidy record."""
    validator = validator_of(entity_type.model, entity_type.schema_file)
    if validator.is_valid(body):
        return
    for error in validator.iter_errors(body):
        # Tidying has reported the unknown fields. What is left is an echo of other errors.
        if error.kind.name != "unevaluatedProperties":
            field = entity_type.structure.fields.get(str(next(iter(error.instance_path), "")))
            yield _explain(error, is_secret=bool(field and field.secret))


def _explain(error: jsonschema_rs.ValidationError, *, is_secret: bool) -> FaultError:
    path = "".join(f"/{step}" for step in error.instance_path)
    facts: dict[str, Any] = error.kind.as_dict()
    value = error.instance
    match error.kind.name:
        case "type" if is_secret:
            message = "must be an object."
        case "required":
            return FaultError(f"{path}/{facts['property']}", "missing. Add it.")
        case "type":
            kinds = " or ".join(_KINDS.get(kind, kind) for kind in facts["types"])
            scalar = "string" in facts["types"] and isinstance(value, int | float)
            message = f"must be {kinds}, not {_show(value)}.{' Put it in quotes.' * scalar}"
        case "enum":
            options = [*map(str, facts["options"])]
            cure = names.did_you_mean(str(value)[:100], options)
            listed = f" Use one of: {', '.join(options)}."
            message = f"{_show(value)} is not allowed.{cure or listed}"
        case "minLength" if facts["limit"] == 1:
            message = "must not be empty."
        case "not" if path.endswith("/name"):
            message = f"{_show(value)} holds a control character. Remove it."
        case "format" | "not" if path == "/expiresAt":
            message = f'{_show(value)} is not a time. Write one like "2030-01-31T12:00:00Z".'
        case "pattern" if path == "/id":
            message = f"{_show(value)} is not a UUID. Leave it out to be given one."
        case keyword:
            usual = _MESSAGES.get(keyword)
            message = usual.format(value=_show(value), **facts) if usual else f"{error.message}."
    return FaultError(path, message)


def _show(value: object) -> str:
    if isinstance(value, list | dict):
        return _KINDS["array" if isinstance(value, list) else "object"]
    text = json.dumps(value, ensure_ascii=False, default=repr).encode(errors="replace").decode()
    return text if len(text) <= 80 else f"{text[:76]}..."
