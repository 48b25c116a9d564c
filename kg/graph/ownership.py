"""Who to tell: an entity's own owners, or those of its nearest container or domain."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

from pyoxigraph import Store

from kg.graph.library import query


@dataclass(frozen=True, slots=True)
class Ownership:
    steps: int
    """How far up the owners were found. Equally near holders all count."""
    holders: dict[str, str]
    """For each owner, the entity that names it."""


def ownership(store: Store, entities: Collection[str]) -> dict[str, Ownership]:
    """For each of the entities that has an owner, and for some of their containers."""
    found: dict[str, Ownership] = {}
    above: dict[str, list[str]] = defaultdict(list)
    level = asked = set(entities)
    while level:
        for entity, owner in query("owners").run(store, level):
            found.setdefault(entity, Ownership(0, {})).holders[owner] = entity
        holders = set()
        for entity, holder in query("holders").run(store, level - found.keys()):
            above[entity].append(holder)
            holders.add(holder)
        level = holders - asked
        asked = asked | level
    steps = 0
    while inherited := _inherit(found, above, steps):
        found |= inherited
        steps += 1
    return found


def _inherit(
    found: dict[str, Ownership], above: dict[str, list[str]], steps: int
) -> dict[str, Ownership]:
    inherited = {}
    for entity in above.keys() - found.keys():
        nearest = [found[holder] for holder in sorted(above[entity]) if holder in found]
        if nearest:
            holders = {owner: by for each in nearest for owner, by in each.holders.items()}
            inherited[entity] = Ownership(steps + 1, holders)
    return inherited
