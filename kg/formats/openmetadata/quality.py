"""Tests as the client has them. A case's name holds its column, and each asset has a suite."""

import re
from urllib.parse import unquote

from kg.model import identity, names
from kg.model.entities import Entity
from kg.model.presentation import Lookup
from kg.model.quality import CASE, DEFINITION, SUITE, column_path
from kg.model.references import Directory, locate
from kg.model.structure import Document

_NO_DEFINITION = {"id": identity.fixed_id(DEFINITION), "type": DEFINITION, "name": "unknown"}
_COLUMNS = {"table": "columns", "topic": "schemaFields"}
_LINK = re.compile(r"<#E::(table|topic)::((?:(?!::).)+)(?:::(?:columns|schemaFields)::(.+))?>")
# The client refuses a link with these characters, and it decodes only the column.
_NOT_IN_A_NAME, _NOT_IN_A_COLUMN = re.compile("[<>|]|:(?=:|$)|^:"), re.compile("[<>|:%+]")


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
        answer.setdefault(DEFINITION, _NO_DEFINITION)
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


def case_named(directory: Directory, full_name: str) -> Entity | None:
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
