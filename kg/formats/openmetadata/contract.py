"""What the client knows of each type, read from `contract.yaml`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import jsonschema_rs
import yaml

from kg.model.model import BUILT_IN, Model
from kg.model.structure import Document, Structure
from kg.model.types import LINEAGE, EntityType

_USUAL = ("id", "name", "fullyQualifiedName", "displayName", "description")


@dataclass(eq=False, slots=True)
class Form:
    """One kind of object, as the client has it. The file explains the fields."""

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

    @property
    def holders(self) -> dict[str, EntityType]:
        """The types that hold this one, nearest first, by the key under which they are named."""
        found, inner = {}, self.type
        while inner.container and inner.container_field:
            found[inner.container_field] = inner.container
            inner = inner.container
        return found


@cache
def _contract() -> Document:
    text = Path(__file__).with_name("contract.yaml").read_text("utf-8")
    return yaml.load(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))  # type: ignore[no-any-return]


def is_theirs(entity_type: EntityType) -> bool:
    """Whether OpenMetadata has the type."""
    return entity_type.name == LINEAGE or entity_type.name in _contract()["collections"]


def _form(entity_type: EntityType, structure: Structure, row: Document, *usual: str) -> Form:
    """Of what the file does not mention, every field is answered."""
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
    """One for each type of entity, by the type's name."""
    found = {}
    for name, each in model.types.items():
        row = _contract()["collections"].get(name, {})
        form = _form(each, each.structure, row, *_USUAL, *each.parent_fields)
        found[name] = Collection(
            each, row.get("path", each.plural), form, frozenset(row.get("lacks", ()))
        )
    del found[LINEAGE]
    return found


@cache
def edge_details() -> Form:
    edge = BUILT_IN.types[LINEAGE]
    return _form(edge, edge.structure, {}).parts["lineageDetails"]
