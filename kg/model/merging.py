"""An entity's fields as a pure function of its statements."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import orjson

from kg.model.documents import Route, target
from kg.model.statements import DELETION, PEOPLE, PLACEHOLDER, Statement
from kg.model.structure import Document, Field, Kind, Structure


class _Said(NamedTuple):
    """A value, who said it, and where it stands in their statement."""

    value: Any
    statement: Statement
    route: Route

    def into(self, key: str) -> "_Said":
        return _Said(self.value[key], self.statement, (*self.route, key))


def removal_key(field_name: str) -> str:
    """Where a person's statement lists the IRIs that they took out of a field."""
    return f"-{field_name}"


def merge(structure: Structure, statements: Iterable[Statement]) -> Document:
    """Tags, owners and mappings add up; elsewhere a person wins, then the latest change."""
    statements = list(statements)
    has_arrived = any(s.lists and not s.is_stand_in for s in statements)
    silent = (DELETION, PLACEHOLDER) if has_arrived else (DELETION,)
    speaking = [s for s in statements if s.body and s.part not in silent]
    if len(speaking) == 1 and speaking[0].source != PEOPLE:
        return speaking[0].body
    speaking.sort(key=lambda statement: statement.since)
    return _merge_objects(structure, [_Said(s.body, s, ()) for s in speaking])


def _merge_objects(structure: Structure, objects: list[_Said]) -> Document:
    merged = {}
    for name in _keys(objects):
        field = structure.fields.get(name)
        if field is None:
            continue
        said = [each.into(name) for each in objects if name in each.value]
        if field.merge == "union":
            removed = {iri for each in objects for iri in each.value.get(removal_key(name), ())}
            value = _union(field, said, removed)
        else:
            value = _merge_field(field, said)
        if value is not None:
            merged[name] = value
    return merged


def _merge_field(field: Field, said: list[_Said]) -> Any:
    if field.merge == "any":
        return any(each.value for each in said)
    if field.kind is Kind.JSON:
        return {k: _latest(e.into(k) for e in said if k in e.value).value for k in _keys(said)}
    if field.is_nested and not field.many:
        return _merge_objects(field.inner, said) or None
    if field.is_nested and field.inner.is_named:
        return _merge_named(field.inner, said)
    return _latest(said).value


def _keys(objects: list[_Said]) -> Iterable[str]:
    return dict.fromkeys(key for each in objects for key in each.value)


def _latest(said: Iterable[_Said]) -> _Said:
    return max(said, key=lambda each: each.statement.changed_at(each.route))


def _union(field: Field, said: list[_Said], removed: set[str]) -> list[Any] | None:
    values: dict[str | bytes, Any] = {}
    for each in sorted(said, key=lambda each: each.statement.source == PEOPLE):
        for value in each.value:
            if field.is_reference:
                values[target(field, value)] = value
            else:
                values[orjson.dumps(value, option=orjson.OPT_SORT_KEYS)] = value
    return [value for key, value in values.items() if key not in removed] or None


def _merge_named(structure: Structure, lists: list[_Said]) -> list[Document] | None:
    """Columns: one list decides which exist, and every list annotates them."""
    members = _members(lists)
    matches = [_match(members, each.value) for each in lists]
    merged = []
    for name in members:
        objects = [
            _Said(matched[name], each.statement, (*each.route, matched[name]["name"]))
            for each, matched in zip(lists, matches, strict=True)
            if name in matched
        ]
        merged.append(_merge_objects(structure, objects) | {"name": name})
    return merged or None


def _members(lists: list[_Said]) -> list[str]:
    """The names that exist. A name that one list repeats stays twice, for the shapes to see."""
    if complete := [each for each in lists if not each.statement.partial]:
        return [part["name"] for part in _latest(complete).value]
    members: list[str] = []
    for each in lists:
        if each.statement.source != PEOPLE:
            known = {part["name"] for part in _match(members, each.value).values()}
            members += [part["name"] for part in each.value if part["name"] not in known]
    return members


def _match(members: list[str], parts: list[Document]) -> dict[str, Document]:
    """Pairs parts with members by name, and the rest in any letter case where that is clear."""
    exact = set(members)
    matched = {part["name"]: part for part in parts if part["name"] in exact}
    unmatched: dict[str, list[str]] = {}
    for name in exact - matched.keys():
        unmatched.setdefault(name.casefold(), []).append(name)
    for part in parts:
        candidates = unmatched.get(part["name"].casefold(), [])
        if part["name"] not in exact and len(candidates) == 1:
            matched.setdefault(candidates[0], part)
    return matched
