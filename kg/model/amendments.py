"""Amendments: statement bodies that hold only the changes to a document.

In an amendment, `None` removes a value, and `removal_key` and `membership_key` change lists.
"""

from collections.abc import Callable
from typing import Any

from kg.model.documents import Path, target
from kg.model.merging import membership_key, removal_key
from kg.model.structure import Document, Field, Kind, Structure


def between(structure: Structure, before: Document, after: Document) -> Document:
    """The amendment that turns one linked document into another."""
    change: Document = {}
    for name, field in structure.fields.items():
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        if field.merge == "union":
            change |= _members_between(field, old or [], new or [])
        elif field.is_named_list:
            change |= _parts_between(field, old or [], new or [])
        elif field.is_nested and not field.many:
            change[name] = between(field.inner, old or {}, new or {})
        elif field.kind is Kind.JSON:
            old, new = old or {}, new or {}
            change[name] = {key: new.get(key) for key in old | new if old.get(key) != new.get(key)}
        else:
            change[name] = new
    return change


def _members_between(field: Field, old: list[Document], new: list[Document]) -> Document:
    gone = {target(field, value) for value in old} - {target(field, value) for value in new}
    return members(field, [value for value in new if value not in old], sorted(gone))


def members(field: Field, added: list[Any], removed: list[str]) -> Document:
    """The amendment that changes tags or owners. `removed` holds IRIs."""
    both = {field.name: added, removal_key(field.name): removed}
    return {key: values for key, values in both.items() if values}


def _parts_between(field: Field, old: list[Document], new: list[Document]) -> Document:
    earlier = _by_name(old)
    changed = [
        change | {"name": part["name"]}
        for part in new
        if (change := between(field.inner, earlier.get(part["name"], {}), part))
    ]
    names = [part["name"] for part in new]
    if names == list(earlier):
        return {field.name: changed}
    return {field.name: changed, membership_key(field.name): names}


def _by_name(parts: list[Document]) -> dict[str, Document]:
    return {part["name"]: part for part in parts}


def combine(structure: Structure, earlier: Document, later: Document) -> Document:
    """One amendment with the effect of `earlier` followed by `later`."""
    both = earlier | later
    for name, field in structure.fields.items():
        if field.merge == "union" and later.keys() & {name, removal_key(name)}:
            both = {key: held for key, held in both.items() if key not in (name, removal_key(name))}
            both |= _combine_members(field, earlier, later)
        elif name not in earlier or name not in later:
            continue
        elif field.is_named_list:
            old, new = _by_name(earlier[name]), _by_name(later[name])
            both[name] = [combine(field.inner, old.get(n, {}), new.get(n, {})) for n in old | new]
        elif field.is_nested and not field.many:
            both[name] = combine(field.inner, earlier[name], later[name])
        elif field.kind is Kind.JSON:
            both[name] = earlier[name] | later[name]
    return both


def _combine_members(field: Field, earlier: Document, later: Document) -> Document:
    old, new = (
        {target(field, v): v for v in each.get(field.name, ())} for each in (earlier, later)
    )
    key = removal_key(field.name)
    removed = {*earlier.get(key, ()), *later.get(key, ())} - new.keys()
    kept = [value for iri, value in (old | new).items() if iri not in removed]
    return members(field, kept, sorted(removed))


def split(structure: Structure, body: Document, path: Path) -> tuple[Document, Document]:
    """Splits an amendment into what it says about one column, and the rest."""
    of_column: Document = {}
    rest = dict(body)
    for key, held in body.items():
        field = structure.fields.get(key)
        if field and field.is_nested and not field.many:
            inner, rest[key] = split(field.inner, held, path)
            of_column |= {key: inner} if inner else {}
        elif field and field.is_named_list and (part := _by_name(held).get(path[0])):
            inner, other = split(field.inner, part, path[1:]) if path[1:] else (part, {})
            of_column |= {key: [inner | {"name": path[0]}]} if inner else {}
            rest[key] = [*filter(None, (other if each is part else each for each in held))]
    return of_column, rest


def pruned(structure: Structure, body: Document) -> Document:
    """Drops the columns that the body says nothing about."""
    return _select(structure, body, lambda key, field: True)


def curated(structure: Structure, body: Document) -> Document:
    """Keeps only the fields that people maintain, such as descriptions and tags."""
    return _select(structure, body, lambda key, field: bool(field and field.curated))


def uncurated(structure: Structure, body: Document) -> Document:
    return _select(structure, body, lambda key, field: not (field and field.curated))


def lasting(structure: Structure, patches: Document) -> Document:
    """The part of a source's patches that remains when it states the whole entity again."""
    return _select(structure, patches, lambda key, f: bool(f and f.curated and f.name == key))


def removals(structure: Structure, body: Document) -> Document:
    return _select(structure, body, lambda key, f: bool(f and key == removal_key(f.name)))


def _select(
    structure: Structure, body: Document, keeps: Callable[[str, Field | None], bool]
) -> Document:
    kept: Document = {}
    for key, held in body.items():
        field = structure.fields.get(key)
        if field and field.is_named_list:
            inner = ((part["name"], _select(field.inner, part, keeps)) for part in held)
            if parts := [p | {"name": name} for name, p in inner if p.keys() - {"name"}]:
                kept[key] = parts
        elif field and field.is_nested and not field.many:
            if group := _select(field.inner, held, keeps):
                kept[key] = group
        elif keeps(key, field or structure.fields.get(key[1:])):
            kept[key] = held
    return kept


def carry_over(structure: Structure, earlier: Document, new: Document) -> Document:
    """Adds to `new` the curated and secret values that it omits, and the earlier tags."""
    result = dict(new)
    for name, old in earlier.items():
        field = structure.fields[name]
        if name not in new:
            result |= {name: old} if field.curated or field.secret else {}
        elif field.label:
            result[name] = list({target(field, v): v for v in (*old, *new[name])}.values())
        elif field.is_named_list:
            parts = _by_name(old)
            result[name] = [carry_over(field.inner, parts.get(p["name"], {}), p) for p in new[name]]
        elif field.is_nested and not field.many:
            result[name] = carry_over(field.inner, old, new[name])
    return result
