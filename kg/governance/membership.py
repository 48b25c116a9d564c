"""Which of the catalog's users and teams an actor is."""

from collections.abc import Iterable

from kg.ledger.entries import Entry
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.actors import Actor
from kg.model.entities import Change, Entity
from kg.model.references import locate

_UPWARD = {"user": "teams", "team": "parents"}
_DECISIVE = {"user": ("email", "teams", "expiresAt"), "team": ("users", "parents", "expiresAt")}


def users_of(ledger: Ledger, actor: Actor) -> list[Entity]:
    return users_named(ledger, actor.name)


def users_named(ledger: Ledger, name: str) -> list[Entity]:
    """Those with this name, or with it as their email."""
    found, name = _named(ledger, "user", name), name.lower()
    if "@" in name:
        alike = ledger.mentioning("user", name)
        found += [each for each in alike if each.document.get("email", "").lower() == name]
    return found


def circle_of(ledger: Ledger, actor: Actor) -> set[str]:
    """The ids of their users, of their teams, and of the teams that those are part of."""
    teams = [team for name in actor.teams for team in _named(ledger, "team", name)]
    return _upward(ledger, [*users_of(ledger, actor), *teams])


def _named(ledger: Ledger, type_name: str, name: str) -> list[Entity]:
    """A former name counts, since a token or a file of groups is not renamed with its holder."""
    found = locate(ledger, ledger.model.types[type_name], [name], exact=True)
    return [found] if found and not found.deleted else []


def _upward(ledger: Ledger, start: Iterable[Entity]) -> set[str]:
    found: set[str] = set()
    waiting = list(start)
    while waiting:
        entity = waiting.pop()
        above = map(identity.id_of, entity.document.get(_UPWARD[entity.type.name], ()))
        waiting += filter(None, (ledger.entity(each) for each in above if each not in found))
        if entity.type.name == "user":
            teams = ledger.referring(entity.id, ["team"], fields_only=False)
            waiting += (each for each in teams if entity.iri in each.document.get("users", ()))
        found.add(entity.id)
    return found


def regrouped(
    ledger: Ledger, entry: Entry, written: Iterable[Change], holders: set[str]
) -> Entity | None:
    """A user or a team by which a write bears on who counts as one of the holders."""
    stated = {entity_id for entity_id, *_ in entry.statements}  # Naming one may give an email.
    found = [*map(ledger.entity, entry.identities.merges.values())]
    for change in filter(
        _regroups, (*written, *(c for c in entry.changes if c.after.id in stated))
    ):
        after = change.after
        namesakes = _named(ledger, after.type.name, names.split(after.full_name)[0])
        found += (change.before, after, *namesakes)
    known = (each for each in found if each and each.type.name in _DECISIVE)
    return next((each for each in known if holders & _upward(ledger, [each])), None)


def _regroups(change: Change) -> bool:
    before, after = change.before, change.after
    if after.type.name not in _DECISIVE:
        return False
    return not before or change.erased or _standing(before) != _standing(after)


def _standing(entity: Entity) -> tuple[object, ...]:
    return entity.full_name, entity.deleted, *map(entity.document.get, _DECISIVE[entity.type.name])
