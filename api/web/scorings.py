"""Policy reports that are kept for a while, since each reads the whole catalog."""

import threading
from dataclasses import dataclass, field
from weakref import WeakKeyDictionary

from kg.governance.answers import PolicyReport
from kg.ledger.ledger import Ledger
from kg.local import LocalCatalog
from kg.model.times import now

_MANY = 1000
"""A report that has checked no more entities is quick enough to be made for each visit."""
_KEPT_FOR = 3_600_000


@dataclass(frozen=True, slots=True)
class Scoring:
    report: PolicyReport
    time: int
    sequence: int
    """The last change that it is sure to have seen."""
    grounds: object
    """It is void once these differ."""

    @property
    def is_kept(self) -> bool:
        return any(each.checked > _MANY for each in self.report.policies)


@dataclass(slots=True)
class _Shelf:
    lock: threading.Lock = field(default_factory=threading.Lock)
    kept: dict[tuple[str | None, int], Scoring] = field(default_factory=dict)


_shelves: WeakKeyDictionary[Ledger, _Shelf] = WeakKeyDictionary()


def scoring(
    catalog: LocalCatalog, ledger: Ledger, policy: str | None, limit: int, after: int = 0
) -> Scoring:
    """One that was begun after that time. Visitors who come together share it."""
    shelf, after = _shelves.setdefault(ledger, _Shelf()), max(after, now() - _KEPT_FOR)

    def kept() -> Scoring | None:
        found = shelf.kept.get((policy, limit))
        return found if found and found.time > after and found.grounds == _grounds(ledger) else None

    if found := kept():
        return found
    with shelf.lock:
        if found := kept():
            return found
        start = (now(), ledger.head, _grounds(ledger))
        made = Scoring(catalog.policy_report(policy, limit), *start)
        shelf.kept.pop((policy, limit), None)
        if made.is_kept:
            shelf.kept[policy, limit] = made
        return made


def _grounds(ledger: Ledger) -> object:
    """A report names entities, so it must not outlast an erasure."""
    return ledger.last_erasure, [(d.kind, d.name, d.version) for d in ledger.definitions.current]
