"""The guards and limits in force, and what they leave one actor free to write."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from kg.governance.membership import circle_of
from kg.ledger.ledger import Ledger
from kg.ledger.rules import Rule
from kg.model import identity
from kg.model.actors import Actor
from kg.model.entities import Entity
from kg.model.proposals import SUBJECT, Guard, WriteLimit


def subject_key(subject: str) -> str:
    return f"{SUBJECT}:{subject}"


class Rulebook:
    """A rule follows its entities through merges, and lapses when its own is erased."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._rules = ledger.rules.all()

    def __bool__(self) -> bool:
        return bool(self._rules)

    def entities(self, ids: Iterable[str]) -> list[Entity]:
        found = (self._ledger.entity(self._ledger.identities.survivor(each)) for each in ids)
        return [*filter(None, found)]

    @cached_property
    def guards(self) -> dict[Guard, Rule]:
        return dict(self._guards())

    def _guards(self) -> Iterator[tuple[Guard, Rule]]:
        for rule in (each for each in self._rules if each.kind == "guard"):
            kind, _, subject = rule.key.partition(":")
            if kind == SUBJECT:
                yield Guard(rule.key, SUBJECT, subject, _typed(self.owners(rule))), rule
            for entity in self.entities([] if kind == SUBJECT else [rule.key]):
                owners = _typed(self.owners(rule))
                yield Guard(entity.id, entity.type.name, entity.full_name, owners), rule

    def owners(self, guard: Rule) -> list[Entity]:
        """A glossary's reviewers count. A domain with no owners has those of its parent."""
        ids, holders = [*guard.ids], self.entities([guard.key])
        while holders and not ids:
            [holder] = holders
            named = (*holder.document.get("owners", ()), *holder.document.get("reviewers", ()))
            ids = [*dict.fromkeys(map(identity.id_of, named))]
            holders = self.entities(filter(None, [holder.parent_id]))
        return [each for each in self.entities(ids) if not each.deleted]

    @cached_property
    def limits(self) -> dict[WriteLimit, Rule]:
        found: dict[WriteLimit, Rule] = {}
        for rule in (each for each in self._rules if each.kind != "guard"):
            places = self.entities(rule.ids)
            domains = tuple(each.full_name for each in places if each.type.name == "domain")
            services = tuple(each.full_name for each in places if each.type.name != "domain")
            holders = _typed(self.entities([rule.key])) if rule.kind == "team" else [rule.key]
            found |= {WriteLimit(each, domains, services, rule.subjects): rule for each in holders}
        return found

    def holders(self, limit: Rule) -> set[str]:
        return {each.id for each in self.entities([limit.key] if limit.kind == "team" else [])}

    @cached_property
    def keyholders(self) -> set[str]:
        """The users and teams that a rule turns on."""
        owners = {owner.id for rule in self.guards.values() for owner in self.owners(rule)}
        return owners.union(*map(self.holders, self.limits.values()))


def _typed(entities: Iterable[Entity]) -> tuple[str, ...]:
    return tuple(each.typed_name for each in entities)


class Mandate:
    """Make it before the write, which must not be able to widen it."""

    def __init__(self, ledger: Ledger, actor: Actor, rules: Rulebook) -> None:
        circle = circle_of(ledger, actor)

        def is_owner(rule: Rule) -> bool:
            owners = {each.id for each in rules.owners(rule)}
            return actor.is_keeper or (not owners.isdisjoint(circle) if owners else actor.is_admin)

        self.foreign = {g.key: g for g, rule in rules.guards.items() if not is_owner(rule)}
        """The guards that are not theirs."""
        self.limits = {
            limit: rule
            for limit, rule in rules.limits.items()
            if (rule.kind, rule.key) == ("name", actor.name) or rules.holders(rule) & circle
        }
        self.keyholders = set() if actor.is_admin else rules.keyholders
        """Whose members are not theirs to change."""
        self._places = {e.id for rule in self.limits.values() for e in rules.entities(rule.ids)}

    def covers(self, places: set[str]) -> bool:
        """Several limits add up."""
        return not self.limits or not self._places.isdisjoint(places)

    def covers_subject(self, subject: str) -> bool:
        patterns = (pattern for limit in self.limits for pattern in limit.subjects)
        return any(fnmatchcase(subject, pattern) for pattern in patterns)
