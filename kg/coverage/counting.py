"""Counts the assets and columns at one place in the log, and moves the counts to another."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.coverage import TIER, Measure, counted_types, items_of
from kg.model.documents import Path
from kg.model.entities import Entity, encode, inherited
from kg.model.groups import GroupFilter, Groups, groups_of
from kg.progress import Progress, tracked

Figures = tuple[int, int, int, int]
"""How many there are, and how many have each of `MEASURES`."""


class OwnershipKey(NamedTuple):
    """All that decides the owners and groups of an asset. Many assets share one."""

    type: str
    parent_id: str | None
    owners: tuple[str, ...]
    domains: tuple[str, ...]

    @classmethod
    def of(cls, asset: Entity) -> "OwnershipKey":
        owners, domains = (tuple(asset.document.get(name, ())) for name in ("owners", "domains"))
        return cls(asset.type.name, asset.parent_id, owners, domains)


class Subtotal(NamedTuple):
    """The figures of the assets of one type that count for the same groups."""

    type: str
    groups: Groups
    assets: Figures
    columns: Figures


OwnCounts = dict[OwnershipKey, list[int]]
"""How many assets there are, are described and have a tier, and then the same for their columns.

Nothing here is inherited, so only a change to an asset itself changes its part of the counts.
"""


def added(figures: Iterable[Figures]) -> Figures:
    total, described, owned, tiered = map(sum, zip((0, 0, 0, 0), *figures, strict=True))
    return total, described, owned, tiered


class CoverageCounter:
    """Use it within one snapshot of the ledger."""

    def __init__(self, ledger: Ledger, progress: Progress) -> None:
        self._ledger, self._progress = ledger, progress
        self._types = counted_types(ledger.model)
        self.tiers = {identity.iri(each) for each in ledger.descendant_ids(TIER)}

    def count(self) -> OwnCounts:
        """Reads every asset of today."""
        counts: OwnCounts = {}
        for asset in tracked(self._ledger.live_entities(self._types), self._progress, "Counting"):
            self._add(counts, asset, 1)
        return counts

    def move(self, counts: OwnCounts, start: int, end: int) -> None:
        """Turns the counts at one sequence into those at another, by reading only what changed."""
        log = self._ledger.log
        changed = log.changed_ids(min(start, end), max(start, end))
        for entity_id in tracked(changed, self._progress, "Counting", len(changed)):
            for sequence, sign in ((start, -1), (end, 1)):
                version = log.version_at(entity_id, sequence)
                if version and version.type.name in self._types:
                    self._add(counts, version, sign)

    def _add(self, counts: OwnCounts, asset: Entity, sign: int) -> None:
        ownership = OwnershipKey.of(asset)
        own = counts.setdefault(ownership, [0] * 6)
        for path, is_described, has_tier in items_of(asset, self.tiers):
            first = 3 if path else 0
            own[first] += sign
            own[first + 1] += sign * is_described
            own[first + 2] += sign * has_tier
        if not own[0]:
            del counts[ownership]

    def subtotals(self, counts: OwnCounts, sequence: int) -> list[Subtotal]:
        """Adds what the assets inherited at that sequence."""
        inheritance = _Inheritance(self._ledger, sequence)
        found: dict[tuple[str, Groups], list[tuple[Figures, Figures]]] = defaultdict(list)
        for ownership, own in counts.items():
            groups, is_owned = inheritance.of(ownership)
            assets = own[0], own[1], own[0] * is_owned, own[2]
            columns = own[3], own[4], own[3] * is_owned, own[5]
            found[ownership.type, groups].append((assets, columns))
        return [
            Subtotal(kind, groups, added(a for a, _ in pairs), added(c for _, c in pairs))
            for (kind, groups), pairs in found.items()
        ]

    def lacking(
        self, measure: Measure, types: Iterable[str], wanted: GroupFilter, *, columns: bool
    ) -> Iterator[tuple[Entity, Path]]:
        """Today's assets, or their columns, that lack something."""
        inheritance = _Inheritance(self._ledger, self._ledger.head)
        for asset in self._ledger.live_entities([*types]):
            groups, is_owned = inheritance.of(OwnershipKey.of(asset))
            if not wanted.admits(groups):
                continue
            for path, is_described, has_tier in items_of(asset, self.tiers):
                if path and not columns:
                    break
                has = {"description": is_described, "owner": is_owned, "tier": has_tier}
                if bool(path) == columns and not has[measure]:
                    yield asset, path


class _Inheritance:
    """The owners and groups that assets had at one sequence."""

    def __init__(self, ledger: Ledger, sequence: int) -> None:
        self._types = ledger.model.types
        self._lookup = lru_cache(None)(lambda each: ledger.log.version_at(each, sequence))
        self._known: dict[OwnershipKey, tuple[Groups, bool]] = {}

    def of(self, ownership: OwnershipKey) -> tuple[Groups, bool]:
        """Their groups, and whether they have an owner."""
        if ownership not in self._known:
            stated = encode({"owners": ownership.owners, "domains": ownership.domains})
            one = Entity("", self._types[ownership.type], "", ownership.parent_id, encoded=stated)
            is_owned = bool(inherited(one, "owners", self._lookup))
            self._known[ownership] = groups_of(one, self._lookup), is_owned
        return self._known[ownership]
