"""JSON Schemas of the client's requests and of their answers, made from the model."""

from kg.formats.openmetadata.entities import Collection, Form, collections
from kg.model.model import Model
from kg.model.quality import CASE, DEFINITION, SUITE
from kg.model.structure import Document, Field, Kind

from ...http.openapi import named
from .. import schemas_of
from . import bodies

_TEXT = {"type": "string"}
_NOT_ASKED = ("entityType", "id", "placeholder", "toolData")


def title(collection: Collection) -> str:
    return collection.type.name[0].upper() + collection.type.name[1:]


def of_model(model: Model) -> Document:
    found = schemas_of("om", bodies.TYPES)
    for collection in collections(model).values():
        name, entity_type = title(collection), collection.type
        request = _object(collection.form, f"om.Create{name}", found, is_answer=False)
        request["required"] = [entity_type.name_from or "name"]
        request["required"] += filter(None, [entity_type.container_field])
        answer = _object(collection.form, f"om.{name}", found, is_answer=True)
        answer["required"] += ["id", "name", "fullyQualifiedName", "version"]
        answer["properties"] |= _added(collection)
        _amend_for_tests(entity_type.name, request, answer)
        found[f"om.{name}Page"] = {
            "type": "object",
            "required": ["data", "paging"],
            "properties": {
                "data": {"type": "array", "items": named(f"om.{name}")},
                "paging": named("om.Paging"),
            },
        }
    return found


def _amend_for_tests(type_name: str, request: Document, answer: Document) -> None:
    asked, answered = request["properties"], answer["properties"]
    if type_name == DEFINITION:
        asked["entityType"] = asked.pop("appliesTo")
        answered["entityType"] = answered.pop("appliesTo")
    elif type_name == CASE:
        del asked["entity"], asked["column"], answered["entity"], answered["column"]
        request["required"] = ["name", "entityLink"]
        asked["entityLink"] = answered["entityLink"] = answered["entityFQN"] = _TEXT
        answered |= {SUITE: named("om.Reference"), "testCaseResult": named("om.TestCaseResult")}
    elif type_name == SUITE:
        answered |= {"basic": {"type": "boolean"}, "basicEntityReference": named("om.Reference")}
    elif type_name == "table":
        answered[SUITE] = named("om.Reference")


def _added(collection: Collection) -> Document:
    added: Document = dict.fromkeys(collection.holders, named("om.Reference"))
    added |= {"serviceType": _TEXT} if "service" in added else {}
    added |= {"sampleData": {}} if "sampleData" in collection.type.structure.fields else {}
    added |= {
        "version": {"type": "number"},
        "updatedAt": {"type": "integer"},
        "updatedBy": _TEXT,
        "deleted": {"type": "boolean"},
        "changeDescription": named("om.ChangeDescription"),
    }
    return {key: schema for key, schema in added.items() if key not in collection.lacks}


def _object(form: Form, name: str, found: Document, *, is_answer: bool) -> Document:
    """Adds the schema of a form to `found`, with those of its parts."""
    properties: Document = {}
    for key, field in form.structure.fields.items():
        is_asked = field.kind is not Kind.MANAGED and key not in _NOT_ASKED
        if not (key in form.keys if is_answer else is_asked):
            continue
        if part := form.parts.get(key):
            inner = name if part is form else f"{name}.{key}"
            if part is not form:
                _object(part, inner, found, is_answer=is_answer)
            one = named(inner)
        else:
            one = _value(form, field, is_answer=is_answer)
        whole = {"type": "array", "items": one} if field.many else one
        properties[key] = whole | ({"description": field.description} if field.description else {})
    properties |= {k: v for k, v in form.extras.items() if not (is_answer and k in form.unanswered)}
    if not is_answer:
        properties |= {key: {"description": "Not kept."} for key in sorted(form.ignored)}
    required = sorted({*form.structure.required, *(form.defaults if is_answer else ())})
    found[name] = {"type": "object", "properties": properties, "required": required}
    found[name]["additionalProperties"] = False
    return found[name]  # type: ignore[no-any-return]


def _value(form: Form, field: Field, *, is_answer: bool) -> Document:
    if field.label:
        return named("om.TagLabel")
    if field.kind is Kind.REFERENCE and is_answer:
        return named("om.TermRelation" if field.name == "relatedTerms" else "om.Reference")
    if field.kind is Kind.REFERENCE:
        return {"anyOf": [_TEXT, named("om.Reference")]}
    if is_answer and field.name in form.choices:
        return {"enum": form.choices[field.name]}
    return field.form
