"""Which of the catalog's users and teams an actor is."""

from collections.abc import Iterable

from kg.ledger.entries import Entry
from kg.ledger.ledger import Ledger
from kg.model import addresses, identity, names
from kg.model.actors import Actor
from kg.model.entities import Change, Entity
from kg.model.references import Directory, locate
from kg.write.draft import Draft

_UPWARD = {"user": "teams", "team": "parents"}
_DECISIVE = {"user": ("email", "teams", "expiresAt"), "team": ("users", "parents", "expiresAt")}


def users_named(directory: Directory, name: str) -> list[Entity]:
    """Those with this name, or with it as their address."""
    by_address = directory.users_at(name) if addresses.is_address(name) else []
    return [*_named(directory, "user", name), *by_address]


def _surely(directory: Directory, name: str) -> list[Entity]:
    """A placeholder with an email is whoever has that address. Any tool may have named it."""
    return [
        each
        for each in users_named(directory, name)
        if not (each.document.get("placeholder") and each.document.get("email"))
        or addresses.folded(each.document["email"]) == addresses.folded(name)
    ]


def claimed(draft: Draft, actor: Actor) -> set[str]:
    """The addresses that a write adds to its author's own users."""
    before, after = (
        {address for user in _surely(each, actor.name) for address in addresses.of(user)}
        for each in (draft.ledger, draft)
    )
    return after - before - addresses.among(actor.name)


def circle_of(ledger: Ledger, actor: Actor, *, for_rights: bool = False) -> set[str]:
    """The ids of their users, of their teams, and of the teams that those are part of."""
    teams = [team for name in actor.teams for team in _named(ledger, "team", name)]
    users = (_surely if for_rights else users_named)(ledger, actor.name)
    return _upward(ledger, [*users, *teams])


def _named(directory: Directory, type_name: str, name: str) -> list[Entity]:
    """A former name counts, since a token or a file of groups is not renamed with its holder."""
    found = locate(directory, directory.model.types[type_name], [name], exact=True)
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
        if after.type.name == addresses.USER:
            found += (user for each in addresses.of(after) for user in ledger.users_at(each))
    known = (each for each in found if each and each.type.name in _DECISIVE)
    return next((each for each in known if holders & _upward(ledger, [each])), None)


def is_of_people(change: Change) -> bool:
    """Whether it is of a user or a team, which admins look after."""
    return change.after.type.name in _DECISIVE


def _regroups(change: Change) -> bool:
    before, after = change.before, change.after
    if not is_of_people(change):
        return False
    return not before or change.erased or _standing(before) != _standing(after)


def _standing(entity: Entity) -> tuple[object, ...]:
    document = entity.document
    if entity.type.name == addresses.USER:  # To spell out an address that they have is no change.
        document = document | {"email": addresses.of(entity)}
    return entity.full_name, entity.deleted, *map(document.get, _DECISIVE[entity.type.name])
