"""Who owns an entity: those that it names, or else those of its nearest container or domain."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cache

from pyoxigraph import Store

from kg.graph.results import Owner
from kg.graph.walk import described, query
from kg.model.references import LedgerView


@dataclass(frozen=True, slots=True, eq=False)
class NearestOwners:
    """Entities that inherit from the same holders share one of these. Nodes are IRIs."""

    steps: int
    """How far up the owners were found. Equally near holders all count."""
    holders: dict[str, str]
    """For each owner, the entity that names it."""


def owners_of(store: Store, ledger: LedgerView, iri: str) -> tuple[Owner, ...]:
    return named_owners(store, ledger, [iri], ownership(store, {iri})).get(iri, ())


def ownership(store: Store, entities: Collection[str]) -> dict[str, NearestOwners]:
    """The ownership of each of these entities, and of their holders, that has an owner."""
    found: dict[str, NearestOwners] = {}
    above: dict[str, list[str]] = defaultdict(list)
    level = asked = set(entities)
    while level:
        for owner, owned in query("owners").inverted(store, [*level]):
            for entity in owned:
                found.setdefault(entity, NearestOwners(0, {})).holders[owner] = entity
        holders = set()
        for holder, held in query("holders").inverted(store, [*(level - found.keys())]):
            holders.add(holder)
            for entity in held:
                above[entity].append(holder)
        level = holders - asked
        asked = asked | level
    heirs = defaultdict(list)
    for entity, its_holders in above.items():
        heirs[frozenset(its_holders)].append(entity)
    steps = 1
    while inheriting := [each for each in heirs if not found.keys().isdisjoint(each)]:
        inherited = [_inherited(found, each, steps) for each in inheriting]
        for each, shared in zip(inheriting, inherited, strict=True):
            found |= dict.fromkeys(heirs.pop(each), shared)
        steps += 1
    return found


def _inherited(
    found: dict[str, NearestOwners], holders: Iterable[str], steps: int
) -> NearestOwners:
    nearest = [found[holder] for holder in sorted(holders) if holder in found]
    return NearestOwners(
        steps, {owner: by for each in nearest for owner, by in each.holders.items()}
    )


def named_owners(
    store: Store, ledger: LedgerView, entities: Iterable[str], owned: dict[str, NearestOwners]
) -> dict[str, tuple[Owner, ...]]:
    """The owners of each entity that has any, with how to reach them."""
    wanted = {entity: owned[entity] for entity in entities if entity in owned}
    distinct = set(wanted.values())
    people = {owner for each in distinct for owner in each.holders}
    containers = {by for each in distinct if each.steps for by in each.holders.values()}
    known = described(ledger, people | containers)
    details: dict[str, list[str]] = defaultdict(lambda: ["", "", ""])
    for iri, *values in query("contacts").run(store, people):
        details[iri] = [new or old for new, old in zip(values, details[iri], strict=True)]

    @cache
    def owner(iri: str, holder: str | None) -> Owner:
        who, (name, email, contact) = known[iri], details[iri]
        inherited_from = known[holder].full_name if holder else None
        return Owner(who.type, name, who.full_name, email or None, contact or None, inherited_from)

    named = {
        each: tuple(
            owner(iri, each.holders[iri] if each.steps else None)
            for iri in sorted(each.holders, key=lambda iri: known[iri].full_name)
        )
        for each in distinct
    }
    return {entity: named[each] for entity, each in wanted.items()}
