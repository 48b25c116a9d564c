"""Entities in the form that OpenMetadata's client reads.

`contract.yaml` lists what the client knows of each type. Tests differ most: a case's name holds its
column, and each asset has a suite of its own.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import jsonschema_rs
import yaml

from kg.errors import UsageError
from kg.model import identity, names, quality
from kg.model.documents import Route
from kg.model.entities import ORIGINS, Entity, Lookup
from kg.model.model import BUILT_IN, Model
from kg.model.presentation import present, reference
from kg.model.quality import CASE, DEFINITION, SUITE, column_path
from kg.model.references import Directory, locate
from kg.model.structure import Document, Structure
from kg.model.types import LINEAGE, EntityType

ASSET_KEYS = ("basicEntityReference", "executableEntityReference")
"""In a request for a test suite, they name the table whose own suite it is."""
_USUAL = ("id", "name", "fullyQualifiedName", "displayName", "description")
_LABEL = {"labelType": "Manual", "state": "Confirmed"}
NO_DEFINITION = {"id": identity.fixed_id(DEFINITION), "type": DEFINITION, "name": "unknown"}
_COLUMNS = {"table": "columns", "topic": "schemaFields"}
LINK_HINT = "write <#E::table::NAME>, <#E::table::NAME::columns::COLUMN> or the same with topic."
_LINK = re.compile(r"<#E::(table|topic)::((?:(?!::).)+)(?:::(?:columns|schemaFields)::(.+))?>")
# The client refuses a link with these characters, and it decodes only the column.
_NOT_IN_A_NAME, _NOT_IN_A_COLUMN = re.compile("[<>|]|:(?=:|$)|^:"), re.compile("[<>|:%+]")


class OpenMetadataError(UsageError):
    """A refusal that the client tells from others by its HTTP status."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


@dataclass(eq=False, slots=True)
class Form:
    """One kind of object, as the client has it. `contract.yaml` explains the fields."""

    structure: Structure
    keys: frozenset[str]
    plain: frozenset[str]
    """The keys whose values are answered as they are."""
    defaults: Document
    choices: Mapping[str, list[str]]
    fits: Mapping[str, Callable[[Any], bool]]
    """For a key or an extra, whether the client would take a value."""
    extras: Mapping[str, Document]
    unanswered: frozenset[str]
    ignored: frozenset[str]
    parts: dict[str, "Form"] = field(default_factory=dict)


@dataclass(frozen=True, eq=False, slots=True)
class Collection:
    type: EntityType
    path: str
    form: Form
    lacks: frozenset[str]
    kept: frozenset[str]
    derived: frozenset[str]
    withheld: frozenset[str]
    known_keys: frozenset[str]
    """Every key that a request or an answer may have."""

    @property
    def holders(self) -> dict[str, EntityType]:
        """The types that hold this one, nearest first, by the key under which they are named."""
        return _holders(self.type)


def _holders(inner: EntityType) -> dict[str, EntityType]:
    found = {}
    while inner.container and inner.container_field:
        found[inner.container_field] = inner.container
        inner = inner.container
    return found


@cache
def _contract() -> Document:
    text = Path(__file__).with_name("contract.yaml").read_text("utf-8")
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))  # type: ignore[no-any-return]


def is_known(entity_type: EntityType) -> bool:
    """Whether OpenMetadata has the type."""
    return entity_type.name == LINEAGE or bool(_row(entity_type))


def _row(entity_type: EntityType) -> Document:
    """A user's type is not OpenMetadata's, even if it has the name of one."""
    return {} if entity_type.is_added else _contract()["collections"].get(entity_type.name, {})


def _form(entity_type: EntityType, structure: Structure, row: Document, *usual: str) -> Form:
    """An object that `contract.yaml` does not mention keeps all its fields."""
    choices, extras = row.get("choices", {}), row.get("extras", {})
    schemas = row.get("forms", {}) | extras
    fits: dict[str, Callable[[Any], bool]] = {
        key: jsonschema_rs.validator_for(schema, validate_formats=True).is_valid
        for key, schema in schemas.items()
    }
    keys = frozenset([*usual, *row.get("keys", structure.fields), *row.get("own", ())])
    form = Form(
        structure,
        keys,
        keys.difference(structure.composite, schemas, choices),
        row.get("defaults", {}) | ({"tags": []} if "tags" in keys else {}),
        choices,
        fits | {key: frozenset(values).__contains__ for key, values in choices.items()},
        extras,
        frozenset(row.get("unanswered", ())),
        frozenset(row.get("ignored", ())),
    )
    parts = _contract()["parts"]
    for name, each in structure.fields.items():
        if each.is_nested:
            inner = parts.get(f"{entity_type.name}.{name}") or parts.get(name, {})
            is_own_kind = each.inner is structure
            form.parts[name] = form if is_own_kind else _form(entity_type, each.inner, inner)
    return form


@cache
def collections(model: Model) -> dict[str, Collection]:
    """The collection of each type of entity, by the type's name."""
    return {name: _collection(each) for name, each in model.types.items() if not each.is_edge}


def _collection(entity_type: EntityType) -> Collection:
    row, fields = _row(entity_type), entity_type.structure.fields.keys()
    form = _form(entity_type, entity_type.structure, row, *_USUAL, *entity_type.parent_fields)
    own = fields | form.extras.keys()

    def only_answered(key: str) -> frozenset[str]:
        rows = (_contract()["answers"].get(name, {}) for name in ("all", entity_type.name) if row)
        return frozenset(name for each in rows for name in each.get(key, ())) - own

    kept, withheld = only_answered("kept") | form.unanswered, only_answered("withheld")
    above = _holders(entity_type).keys() - own if row else ()
    derived = only_answered("derived").union(above)
    link = ["entityLink"] if entity_type.name == CASE else []
    known = kept.union(derived, withheld, own, form.ignored, link)
    path, lacks = row.get("path", entity_type.plural), frozenset(row.get("lacks", ()))
    return Collection(entity_type, path, form, lacks, kept, derived, withheld, known)


@cache
def edge_details() -> Form:
    edge = BUILT_IN.types[LINEAGE]
    return _form(edge, edge.structure, {}).parts["lineageDetails"]


def version_of(number: int) -> float:
    return number / 10


def etag(entity: Entity) -> str:
    return f'W/"{version_of(entity.version)}"'


def answer(entity: Entity, lookup: Lookup, *, secrets: bool = False) -> Document:
    return answer_from(present(entity, lookup, secrets=secrets), entity, lookup)


def answer_from(document: Document, entity: Entity, lookup: Lookup) -> Document:
    """Like `answer`, from a document that `present` has made already."""
    collection = collections(entity.type.model)[entity.type.name]
    result = _shaped(collection.form, document, document.get("toolData", {}))
    result |= _containers(entity, lookup)
    result |= {
        "version": version_of(entity.version),
        "updatedAt": entity.updated_at,
        "updatedBy": entity.updated_by,
        "deleted": entity.deleted,
    }
    for key in collection.lacks:
        result.pop(key, None)
    return _as_test(result, entity, lookup) if entity.type.name in quality.TYPES else result


def details_from(document: Document) -> Document:
    """An edge's `lineageDetails`, from a document that `present` has made."""
    tool_data = document.get("toolData", {})
    details = _shaped(edge_details(), document.get("lineageDetails", {}), tool_data)
    if "pipeline" in details:
        details["pipeline"] = details["pipeline"][0]
    details.setdefault("columnsLineage", tool_data.get("columnsLineage", []))
    return details


def _shaped(form: Form, value: Document, tool_data: Document, route: Route = ()) -> Document:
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
            return _shaped(inner, held, tool_data, (*route, key))
        return [_shaped(inner, p, tool_data, (*route, key, p.get("name", ""))) for p in held]
    if key == "tags":
        return [_LABEL | {k: v for k, v in label.items() if k != ORIGINS} for label in held]
    return [{"term": term} for term in held] if key == "relatedTerms" else held


def _containers(entity: Entity, lookup: Lookup) -> Document:
    """The client wants to be told an asset's database and service, and the service's type."""
    found: Document = {}
    while entity.parent_id and (parent := lookup(entity.parent_id)):
        if parent.type is not entity.type.nesting_type:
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


def _as_test(answer: Document, entity: Entity, lookup: Lookup) -> Document:
    """Adapts a test definition, case or suite to the client's model of tests."""
    if entity.type.name == DEFINITION and "appliesTo" in answer:
        answer["entityType"] = answer.pop("appliesTo")
    elif entity.type.name == SUITE:
        answer["basic"] = False
        cases = (lookup(each["id"]) for each in answer.get("tests", ()))
        answer["tests"] = [case_reference(case) for case in cases if case]
    elif entity.type.name == CASE and (asset := lookup(str(entity.parent_id))):
        own, column = case_reference(entity), column_path(entity)
        answer.setdefault(DEFINITION, NO_DEFINITION)
        answer |= {
            "name": own["name"],
            "fullyQualifiedName": own["fullyQualifiedName"],
            "entityLink": _link(asset, ".".join(column)),
            "entityFQN": names.join([*names.split(asset.full_name), *column]),
            SUITE: suite_reference(asset),
        }
    return answer


def case_reference(case: Entity) -> Document:
    *asset, name = names.split(case.full_name)
    column = column_path(case)
    name = name.removeprefix(qualified(".".join(column), ""))
    full_name = names.join([*asset, *column, name])
    return {"id": case.id, "type": CASE, "name": name, "fullyQualifiedName": full_name}


def suite_reference(asset: Entity) -> Document:
    """An asset's own suite is nothing but its cases. It is not stored, and has the asset's id."""
    name = f"{asset.full_name}.{SUITE}"
    return {"id": asset.id, "type": SUITE, "name": name, "fullyQualifiedName": name}


def qualified(column: str, name: str) -> str:
    """The name of a case when another column's case has taken the plain one."""
    return f"{column}.{name}"


def case_of(directory: Directory, asset: Entity, column: str, name: str) -> Entity | None:
    kind, holder = directory.model.types[CASE], names.split(asset.full_name)
    found = (locate(directory, kind, [*holder, own]) for own in (name, qualified(column, name)))
    wanted = column.casefold()
    return next((c for c in found if c and ".".join(column_path(c)).casefold() == wanted), None)


def located(directory: Directory, wanted: EntityType, full_name: str) -> Entity | None:
    """The entity that has, or had, a full name as the client writes it."""
    if wanted.name == CASE:
        return _case_named(directory, full_name)
    parts = wanted.fit(names.split(full_name))
    return locate(directory, wanted, parts) if parts else None


def _case_named(directory: Directory, full_name: str) -> Entity | None:
    parts = names.split(full_name)
    for kind in directory.model.types[CASE].containers:
        length = len(kind.pattern)
        asset = locate(directory, kind, parts[:length]) if len(parts) > length else None
        if asset and (case := case_of(directory, asset, ".".join(parts[length:-1]), parts[-1])):
            return case
    return None


def _link(asset: Entity, column: str) -> str:
    parts = [asset.type.name, _NOT_IN_A_NAME.sub(_escaped, asset.full_name)]
    if column:
        parts += [_COLUMNS[asset.type.name], _NOT_IN_A_COLUMN.sub(_escaped, column)]
    return f"<#E::{'::'.join(parts)}>"


def _escaped(character: re.Match[str]) -> str:
    return f"%{ord(character[0]):02X}"


def parse_link(link: str) -> tuple[str, str, str] | None:
    """The type and the full name of an asset, and its column or else nothing."""
    if not (match := _LINK.fullmatch(link)):
        return None
    asset = re.sub("%(3[ACE]|7C)", lambda escape: unquote(escape[0]), match[2])
    return match[1], asset, unquote(match[3] or "")
