"""Tests as the client has them. A case's name holds its column, and each asset has a suite."""

from urllib.parse import unquote

from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.model.quality import CASE, DEFINITION, SUITE, column_path
from kg.model.references import Directory, locate
from kg.model.structure import Document

_NO_DEFINITION = {"id": identity.fixed_id(DEFINITION), "type": DEFINITION, "name": "unknown"}
_COLUMNS = {"table": "columns", "topic": "schemaFields"}


def adapted(answer: Document, entity: Entity, lookup: Lookup) -> Document:
    """An answer about a definition, a case or a suite."""
    if entity.type.name == DEFINITION and "appliesTo" in answer:
        answer["entityType"] = answer.pop("appliesTo")
    elif entity.type.name == SUITE:
        answer["basic"] = False
        cases = (lookup(each["id"]) for each in answer.get("tests", ()))
        answer["tests"] = [case_reference(case) for case in cases if case]
    elif entity.type.name == CASE and (asset := lookup(str(entity.parent_id))):
        own, column = case_reference(entity), column_path(entity)
        within = [_COLUMNS[asset.type.name], ".".join(column)] if column else []
        answer.setdefault(DEFINITION, _NO_DEFINITION)
        answer |= {
            "name": own["name"],
            "fullyQualifiedName": own["fullyQualifiedName"],
            "entityLink": _link([asset.type.name, asset.full_name, *within]),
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


def case_named(directory: Directory, full_name: str) -> Entity | None:
    parts = names.split(full_name)
    for kind in directory.model.types[CASE].containers:
        length = len(kind.pattern)
        asset = locate(directory, kind, parts[:length]) if len(parts) > length else None
        if asset and (case := case_of(directory, asset, ".".join(parts[length:-1]), parts[-1])):
            return case
    return None


def _link(parts: list[str]) -> str:
    """The client refuses these characters in a link, and decodes a column's."""
    escapes = str.maketrans({c: f"%{ord(c):02X}" for c in ":<>|%"})
    return f"<#E::{'::'.join(part.translate(escapes) for part in parts)}>"


def parse_link(link: str) -> tuple[str, str, str] | None:
    """The type and the full name of an asset, and its column or else nothing."""
    if link.startswith("<#E::") and link.endswith(">"):
        match [unquote(part) for part in link[5:-1].split("::")]:
            case [kind, asset] if kind in _COLUMNS:
                return kind, asset, ""
            case [kind, asset, field, column] if field in ("columns", _COLUMNS.get(kind)):
                return (kind, asset, column) if kind in _COLUMNS else None
    return None
