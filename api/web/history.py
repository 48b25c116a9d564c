"""An entity's history: its versions, and what each source states about it."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from markupsafe import Markup
from starlette.responses import Response

from api.http.calls import Call
from api.http.routing import Lane, Whole
from api.web import diffs, entities, links, rendering
from api.web.entities import EntityHeader
from api.web.links import Page
from kg.model import identity, names
from kg.model.documents import Route, flatten
from kg.model.entities import Entity
from kg.model.finder import find_entity
from kg.model.presentation import Lookup
from kg.model.statements import DELETION, MISSING, NOTES, PEOPLE, SYSTEM, Statement

routes = rendering.routes()

_VERSIONS, _CHANGES, _CLAIMS = 20, 200, 200
_WHO = {PEOPLE: "people's edits", SYSTEM: "the catalog"}


@routes("GET /entity/{ref}/history", "reader", Lane.READ)
def history(call: Call, ref: str, offset: Whole = 0) -> Response:
    entity = find_entity(call.ledger, ref, deleted=True)
    found = call.catalog.history(entity.id, offset + _VERSIONS + 1)[offset:]
    versions = [
        (each, diffs.readable(each.changes[:_CHANGES]), len(each.changes[_CHANGES:]))
        for each in found[:_VERSIONS]
    ]
    newer = links.entity(entity.id, "history", offset=max(0, offset - _VERSIONS) or None)
    older = links.entity(entity.id, "history", offset=offset + _VERSIONS)
    return rendering.page(
        call,
        "entity/history.html",
        header=EntityHeader.of(call.ledger, entity),
        tab="History",
        versions=versions,
        newer=newer if offset else None,
        older=older if len(found) > _VERSIONS else None,
    )


@dataclass(frozen=True, slots=True)
class Claim:
    """One source's word on one field."""

    route: Route
    source: str
    value: Any
    is_overruled: bool


@routes("GET /entity/{ref}/sources", "reader", Lane.READ)
def sources(call: Call, ref: str, source: str = "", offset: Whole = 0) -> Response:
    ledger = call.ledger
    with ledger.snapshot():
        entity = find_entity(ledger, ref, deleted=True)
        statements = ledger.statements(entity.id)
    roles: dict[str, dict[str, None]] = {}
    for each in statements:
        roles.setdefault(each.source, {})[_role(each)] = None
    claims = [*_claims(entity, [each for each in statements if source in ("", each.source)])]
    order = {route: n for n, route in enumerate(dict.fromkeys(each.route for each in claims))}
    claims.sort(key=lambda each: (len(each.route) > 2, order[each.route], each.is_overruled))
    lookup = lru_cache(None)(ledger.entity)
    return rendering.page(
        call,
        "entity/sources.html",
        header=EntityHeader.of(ledger, entity),
        tab="Sources",
        roles=roles,
        chosen=source,
        claims=Page.of(
            claims,
            offset,
            _CLAIMS,
            lambda n: links.entity(entity.id, "sources", source=source, offset=n),
        ),
        who=lambda name: _WHO.get(name, name),
        field=lambda claim: names.join(claim.route),
        said=lambda claim: _said(claim.value, lookup, entity.id),
    )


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


def _claims(entity: Entity, statements: list[Statement]) -> Iterator[Claim]:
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
                yield Claim(route, statement.source, value, _is_overruled(route, value, in_force))


def _is_overruled(route: Route, value: Any, in_force: dict[Route, Any]) -> bool:
    """Tags and owners add up, so of a list only a member that is missing counts."""
    held = in_force.get(route)
    if route[-1].startswith("-"):
        return False
    if isinstance(value, list):
        kept = {_key(each) for each in held or ()} if isinstance(held or [], list) else set()
        return not kept.issuperset(map(_key, value))
    return bool(value != held)


def _key(member: Any) -> str:
    return str(member.get("tagFQN", sorted(member.items())) if isinstance(member, dict) else member)


def _said(value: Any, lookup: Lookup, within: str) -> Markup:
    if value is None:
        return Markup('<span class="quiet">removed</span>')
    if isinstance(value, list):
        return Markup(", ").join(_said(each, lookup, within) for each in value)
    if isinstance(value, dict):
        if "tagFQN" in value:
            return _said(value["tagFQN"], lookup, within)
        pairs = (Markup("{}: {}").format(k, _said(v, lookup, within)) for k, v in value.items())
        return Markup("({})").format(Markup("; ").join(pairs))
    is_iri = isinstance(value, str) and value.startswith(identity.SCHEME)
    is_known = is_iri and lookup(identity.id_of(value))
    return entities.link(value, lookup, within=within) if is_known else entities.plain(value)
