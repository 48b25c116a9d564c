"""The approval rules and limits in force, and which users and teams an actor is."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from kg.ledger.approvals import Rules, StoredRule
from kg.ledger.entries import LedgerEntry
from kg.ledger.ledger import Ledger
from kg.model import identity, names
from kg.model.actors import Actor
from kg.model.entities import Change, Entity
from kg.model.proposals import SUBJECT, ApprovalRule, WriteLimit
from kg.model.references import Directory, locate
from kg.model.types import USER


def subject_key(subject: str) -> str:
    return f"{SUBJECT}:{subject}"


class AccessRules:
    """A rule follows its entities through merges, and lapses when its own is erased."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rules = Rules(ledger.database).all()

    def __bool__(self) -> bool:
        return bool(self._rules)

    def entities(self, ids: Iterable[str]) -> list[Entity]:
        found = (self._ledger.entity(self._ledger.identities.survivor(each)) for each in ids)
        return [*filter(None, found)]

    @cached_property
    def approval_rules(self) -> dict[ApprovalRule, StoredRule]:
        return dict(self._approval_rules())

    def _approval_rules(self) -> Iterator[tuple[ApprovalRule, StoredRule]]:
        for rule in (each for each in self._rules if each.kind == "guard"):
            kind, _, subject = rule.key.partition(":")
            if kind == SUBJECT:
                yield ApprovalRule(rule.key, SUBJECT, subject, _typed(self.owners(rule))), rule
            for entity in self.entities([] if kind == SUBJECT else [rule.key]):
                owners = _typed(self.owners(rule))
                yield ApprovalRule(entity.id, entity.type.name, entity.full_name, owners), rule

    def owners(self, approval: StoredRule) -> list[Entity]:
        """A glossary's reviewers count. A domain with no owners has those of its parent."""
        ids = approval.ids or [i for holder in self.consulted(approval) for i in _approvers(holder)]
        return [each for each in self.entities(ids) if not each.deleted]

    def consulted(self, approval: StoredRule) -> Iterator[Entity]:
        """The entity that a rule is on, and its parents up to the first that has owners."""
        ids = [approval.key]
        while found := self.entities(ids):
            yield (holder := found[0])
            ids = [holder.parent_id] if holder.parent_id and not _approvers(holder) else []

    @cached_property
    def limits(self) -> dict[WriteLimit, StoredRule]:
        found: dict[WriteLimit, StoredRule] = {}
        for rule in (each for each in self._rules if each.kind != "guard"):
            places = self.entities(rule.ids)
            domains = tuple(each.full_name for each in places if each.type.name == "domain")
            services = tuple(each.full_name for each in places if each.type.name != "domain")
            holders = _typed(self.entities([rule.key])) if rule.kind == "team" else [rule.key]
            found |= {WriteLimit(each, domains, services, rule.subjects): rule for each in holders}
        return found

    def holders(self, limit: StoredRule) -> set[str]:
        return {each.id for each in self.entities([limit.key] if limit.kind == "team" else [])}

    @cached_property
    def protected(self) -> set[str]:
        """The ids of the users and teams that own an approval rule or hold a limit."""
        owners = {owner.id for rule in self.approval_rules.values() for owner in self.owners(rule)}
        return owners.union(*map(self.holders, self.limits.values()))


def _approvers(entity: Entity) -> list[str]:
    named = (*entity.document.get("owners", ()), *entity.document.get("reviewers", ()))
    return [*dict.fromkeys(map(identity.id_of, named))]


def _typed(entities: Iterable[Entity]) -> tuple[str, ...]:
    return tuple(each.typed_name for each in entities)


def _is_named(limit: StoredRule, actor: Actor) -> bool:
    """In an email, letter case does not count."""
    is_alike = "@" in actor.name and limit.key.lower() == actor.name.lower()
    return limit.kind == "name" and (limit.key == actor.name or is_alike)


class Permissions:
    """What one actor may write. Make it before the write, which must not be able to widen it."""

    def __init__(self, ledger: Ledger, actor: Actor, rules: AccessRules) -> None:
        member_of = memberships(ledger, actor)
        confirmed = memberships(ledger, actor, for_rights=True)

        def is_owner(rule: StoredRule) -> bool:
            owners = {each.id for each in rules.owners(rule)}
            return actor.is_local_admin or (
                not owners.isdisjoint(confirmed) if owners else actor.is_admin
            )

        self.unowned_rules = {
            rule.key: rule for rule, stored in rules.approval_rules.items() if not is_owner(stored)
        }
        """The approval rules that the actor does not own, by key."""
        self.limits = {
            limit: rule
            for limit, rule in rules.limits.items()
            if _is_named(rule, actor) or rules.holders(rule) & member_of
        }
        self.protected = set() if actor.is_admin else rules.protected
        """The users and teams whose members the actor may not change."""
        self._consulted = {
            approval.key: {each.id for each in rules.consulted(rules.approval_rules[approval])}
            for approval in self.unowned_rules.values()
        }
        self._places = {e.id for rule in self.limits.values() for e in rules.entities(rule.ids)}

    def reassigned_by(self, change: Change) -> set[str]:
        """The keys of the unowned rules whose owners a change would alter."""
        if change.before is None or _approvers(change.before) == _approvers(change.after):
            return set()
        return {key for key, ids in self._consulted.items() if change.after.id in ids}

    def covers(self, places: set[str]) -> bool:
        """Whether the limits allow one of these places. Several limits add up."""
        return not self.limits or not self._places.isdisjoint(places)

    def covers_subject(self, subject: str) -> bool:
        patterns = (pattern for limit in self.limits for pattern in limit.subjects)
        return any(fnmatchcase(subject, pattern) for pattern in patterns)


_UPWARD = {"user": "teams", "team": "parents"}
_MEMBERSHIP_FIELDS = {
    "user": ("email", "teams", "expiresAt"),
    "team": ("users", "parents", "expiresAt"),
}


def users_named(directory: Directory, name: str) -> list[Entity]:
    """The users with this name, or with it as their address."""
    by_address = directory.users_at(name) if names.is_address(name) else []
    return [*_named(directory, "user", name), *by_address]


def _confirmed_users(directory: Directory, name: str) -> list[Entity]:
    """As `users_named`, but a placeholder with an email counts only for that address.

    Any tool may have chosen its name.
    """
    return [
        each
        for each in users_named(directory, name)
        if not (each.document.get("placeholder") and each.document.get("email"))
        or names.fold_address(each.document["email"]) == names.fold_address(name)
    ]


def claimed_addresses(ledger: Ledger, draft: Directory, actor: Actor) -> set[str]:
    """The addresses that a write adds to its author's own users."""
    before, after = (
        {address for user in _confirmed_users(each, actor.name) for address in user.addresses}
        for each in (ledger, draft)
    )
    return after - before - names.addresses_among(actor.name)


def memberships(ledger: Ledger, actor: Actor, *, for_rights: bool = False) -> set[str]:
    """The ids of an actor's users, of their teams, and of the teams that those are part of."""
    teams = [team for name in actor.teams for team in _named(ledger, "team", name)]
    users = (_confirmed_users if for_rights else users_named)(ledger, actor.name)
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


def regrouped_through(
    ledger: Ledger, entry: LedgerEntry, written: Iterable[Change], holders: set[str]
) -> Entity | None:
    """The user or team through which a write would change who is one of the `holders`."""
    stated = {entity_id for entity_id, *_ in entry.statements}  # Naming one may give an email.
    found = [*map(ledger.entity, entry.identities.merges.values())]
    for change in filter(
        _regroups, (*written, *(c for c in entry.changes if c.after.id in stated))
    ):
        after = change.after
        namesakes = _named(ledger, after.type.name, names.split(after.full_name)[0])
        found += (change.before, after, *namesakes)
        if after.type.name == USER:
            found += (user for each in after.addresses for user in ledger.users_at(each))
    known = (each for each in found if each and each.type.name in _MEMBERSHIP_FIELDS)
    return next((each for each in known if holders & _upward(ledger, [each])), None)


def is_of_people(change: Change) -> bool:
    """Whether a change is to a user or a team, which admins look after."""
    return change.after.type.name in _MEMBERSHIP_FIELDS


def _regroups(change: Change) -> bool:
    before, after = change.before, change.after
    if not is_of_people(change):
        return False
    return not before or change.erased or _membership(before) != _membership(after)


def _membership(entity: Entity) -> tuple[object, ...]:
    document = entity.document
    if entity.type.name == USER:  # To spell out an address that they have is no change.
        document = document | {"email": entity.addresses}
    fields = _MEMBERSHIP_FIELDS[entity.type.name]
    return entity.full_name, entity.deleted, *map(document.get, fields)
