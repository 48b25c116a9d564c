"""Which of the catalog's users and teams an actor is."""

from collections.abc import Iterable

from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.actors import Actor
from kg.model.entities import Change, Entity

_UPWARD = {"user": "teams", "team": "parents"}
_DECISIVE = {"user": ("email", "teams", "expiresAt"), "team": ("users", "parents", "expiresAt")}


def users_of(ledger: Ledger, actor: Actor) -> list[Entity]:
    """Those with the actor's name, or with that as their email."""
    found, name = _named(ledger, "user", actor.name), actor.name.lower()
    if "@" in name:
        alike = ledger.mentioning("user", name)
        found += [each for each in alike if each.document.get("email", "").lower() == name]
    return found


def circle_of(ledger: Ledger, actor: Actor) -> set[str]:
    """The ids of their users, of their teams, and of the teams that those are part of."""
    teams = [team for name in actor.teams for team in _named(ledger, "team", name)]
    return _upward(ledger, [*users_of(ledger, actor), *teams])


def _named(ledger: Ledger, type_name: str, name: str) -> list[Entity]:
    found = ledger.named(names.quote(name))
    return [each for each in found if each.type.name == type_name and not each.deleted]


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


def regroups(ledger: Ledger, change: Change, holders: set[str]) -> bool:
    """Whether a change bears on who counts as one of these users and teams."""
    before, after = change.before, change.after
    if after.type.name not in _DECISIVE:
        return False
    if before and not change.erased and _standing(before) == _standing(after):
        return False
    return not holders.isdisjoint(_upward(ledger, filter(None, (before, after))))


def _standing(entity: Entity) -> tuple[object, ...]:
    return entity.full_name, entity.deleted, *map(entity.document.get, _DECISIVE[entity.type.name])
