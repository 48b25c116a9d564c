"""What each source states about an entity, and which of its values have been overruled."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from kg.model.documents import Route, flatten
from kg.model.entities import Entity
from kg.model.statements import DELETION, MISSING, NOTES, Statement


@dataclass(frozen=True, slots=True)
class StatedValue:
    """One source's value for one field."""

    route: Route
    source: str
    value: Any
    is_overruled: bool


def roles(statements: Iterable[Statement]) -> dict[str, list[str]]:
    """For each source, what it does to the entity, such as "lists it"."""
    found: dict[str, list[str]] = {}
    for source, role in dict.fromkeys((each.source, _role(each)) for each in statements):
        found.setdefault(source, []).append(role)
    return found


def _role(statement: Statement) -> str:
    if statement.part == MISSING:
        return "no longer sees it"
    if statement.retired:
        return "no longer lists it"
    if statement.part == DELETION:
        return "deleted it"
    if statement.is_amendment or (statement.annotates and not statement.is_stand_in):
        return "adds to it"
    return "only names it" if statement.is_stand_in else "lists it"


def stated_values(entity: Entity, statements: Iterable[Statement]) -> list[StatedValue]:
    """Grouped by field, with the entity's own fields before its columns'. Secrets are left out."""
    found = [*_stated_values(entity, statements)]
    order = {route: n for n, route in enumerate(dict.fromkeys(each.route for each in found))}
    return sorted(found, key=lambda v: (len(v.route) > 2, order[v.route], v.is_overruled))


def _stated_values(entity: Entity, statements: Iterable[Statement]) -> Iterator[StatedValue]:
    structure = entity.type.structure
    hidden = {"toolData", "placeholder", *(n for n, f in structure.fields.items() if f.secret)}
    in_force = dict(flatten(structure, entity.document))
    lists = {route[:-2] for route in in_force if route[-1] == "name"}
    for statement in (each for each in statements if each.part not in (DELETION, *NOTES)):
        body = {name: held for name, held in statement.body.items() if name not in hidden}
        for route, value in flatten(structure, body):
            # A column's name is in its route, and only an observer's list of names decides.
            is_path = route[-1] == "name" or (statement.observed is None and route in lists)
            if not is_path:
                is_overruled = _is_overruled(route, value, in_force)
                yield StatedValue(route, statement.source, value, is_overruled)


def _is_overruled(route: Route, value: Any, in_force: dict[Route, Any]) -> bool:
    """Tags and owners add up, so a list is overruled only if one of its members is missing."""
    held = in_force.get(route)
    if route[-1].startswith("-"):
        return False
    if isinstance(value, list):
        kept = {_key(each) for each in held or ()} if isinstance(held or [], list) else set()
        return not kept.issuperset(map(_key, value))
    return bool(value != held)


def _key(member: Any) -> str:
    return str(member.get("tagFQN", sorted(member.items())) if isinstance(member, dict) else member)
