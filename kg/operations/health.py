"""Why an asset is stale or wrong. `get` shows it too, so the answers are cached."""

from typing import Annotated
from weakref import WeakKeyDictionary

import msgspec

from kg.errors import UsageError
from kg.graph.results import HealthReport
from kg.ledger.ledger import Ledger
from kg.model import identity
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity
from kg.model.limits import MEBIBYTE
from kg.model.quality import CASE
from kg.model.times import now
from kg.model.types import LINEAGE
from kg.operations.base import Read, operation
from kg.operations.diagnosis import Diagnosis
from kg.operations.fields import AsOf, Doc, Ref
from kg.operations.runs import recent_runs
from kg.operations.upstream import UpstreamFacts
from kg.operations.view import View
from kg.results import decode

_MOST_ASSETS, _MOST_BYTES = 20_000, 16 * MEBIBYTE
"""With more facts or more answers than this, the next read starts another cache."""
_FEW_UPSTREAM = 500
_MOST_CHANGES = 100
"""Beyond this, reading the facts again is quicker than asking which have changed."""


@operation("health", http="GET /health", role="reader")
class GetHealth(Read[HealthReport], frozen=True):
    """Why an asset is stale or wrong: what failed or is late, here and upstream."""

    ref: Ref
    runs: Annotated[int, Doc("How many of its recent runs to list.")] = 0
    as_of: AsOf = None

    def run(self, view: View) -> HealthReport:
        entity = view.find(self.ref).entity
        if not (asset := _asset_of(view, entity)):
            raise UsageError(f"The {entity} has no health. Name a table, a dashboard or such.")
        if self.runs < 0:
            raise UsageError("The number of runs is at least 0.")
        health = _health(view, asset)
        return health.replace(runs=recent_runs(view, asset, self.runs)) if self.runs else health


def health_of(view: View, entity: Entity | None, *, for_page: bool = False) -> HealthReport | None:
    """What `health` answers, for other answers to include. `None` if it has nothing to tell."""
    if not ((asset := _asset_of(view, entity)) and _has_evidence(view.present)):
        return None
    found = _health(view, asset, for_page=for_page)
    is_told = found.last_run or found.last_updated is not None or asset is not entity
    return found if found.status != "unknown" or is_told else None


def known_statuses(view: View, ids: list[str]) -> dict[str, str]:
    """Whether the assets of a list are healthy. One with very much upstream is left out."""
    if not _has_evidence(view.ledger):
        return {}
    cache, assets = _cache(view.ledger), {each: _asset_of(view, view.entity(each)) for each in ids}
    near = {
        key: each for key, each in assets.items() if each and cache.has_few_upstream(view, each)
    }
    found = {key: cache.health(view, each).status for key, each in near.items()}
    return {key: status for key, status in found.items() if status != "unknown"}


def _asset_of(view: View, entity: Entity | None) -> Entity | None:
    """A contract stands for its asset. Databases and schemas have no health."""
    if entity and entity.type.name == CONTRACT and not entity.deleted:
        entity = view.entity(identity.id_of(entity.document.get("entity", "")))
    if not entity or entity.deleted or entity.type.name in ("database", "databaseSchema"):
        return None
    return entity if "cg:Asset" in entity.type.classes else None


def _has_evidence(ledger: Ledger) -> bool:
    return ledger.runs.has_any() or any(map(ledger.listing.has_any, (CASE, CONTRACT)))


def _health(view: View, asset: Entity, *, for_page: bool = False) -> HealthReport:
    if view.time is not None:
        return Diagnosis(view, asset, UpstreamFacts(), view.time, for_page=for_page).health()
    return _cache(view.ledger).health(view, asset, for_page=for_page)


def _cache(ledger: Ledger) -> "_Cache":
    cache = _CACHES.get(ledger)
    if not (cache and cache.is_current(ledger)):
        cache = _CACHES[ledger] = _Cache(
            ledger, cache.still_true(ledger) if cache else UpstreamFacts()
        )
    return cache


class _Cache:
    """The facts and the answers of one state of the ledger. It is never stale.

    Each read compares that state with its own snapshot's, and an answer ends at its next deadline.
    """

    def __init__(self, ledger: Ledger, facts: UpstreamFacts) -> None:
        self._head, self._state, self._facts = ledger.head, _state(ledger), facts
        self._answers: dict[tuple[str, bool, bool], tuple[range, bytes]] = {}
        self._bytes = 0

    def is_current(self, ledger: Ledger) -> bool:
        has_room = self._bytes <= _MOST_BYTES and len(self._facts.edges) <= _MOST_ASSETS
        return has_room and self._state == _state(ledger)

    def still_true(self, ledger: Ledger) -> UpstreamFacts:
        """The facts that later writes have left alone, as far as that is quick to tell."""
        facts, (mark, edition) = self._facts, self._state
        is_near = 0 <= ledger.head - self._head <= _MOST_CHANGES
        if not (is_near and ledger.log.mark(self._head) == mark) or len(facts.edges) > _MOST_ASSETS:
            return UpstreamFacts()
        ids = ledger.log.ids_after(self._head)
        types = {each and each.type.name for each in map(ledger.entity, ids)}
        if not types.isdisjoint((LINEAGE, None)):
            return UpstreamFacts()
        if edition != ledger.runs.edition or not types.isdisjoint((CASE, CONTRACT)):
            return UpstreamFacts(facts.edges)
        assets = facts.assets.copy()
        for each in ids:
            assets.pop(each, None)
        return UpstreamFacts(facts.edges, assets)

    def has_few_upstream(self, view: View, asset: Entity) -> bool:
        seen, level = {asset.id}, {asset.id}
        while level and len(seen) <= _FEW_UPSTREAM:
            self._facts.read_edges(view, level)
            level = {each for end in level for each in self._facts.edges[end].inputs} - seen
            seen |= level
        return not level

    def health(self, view: View, asset: Entity, *, for_page: bool = False) -> HealthReport:
        """An answer is kept as JSON, so that no caller can change another's."""
        key, time = (asset.id, view.actor.is_admin, for_page), now()  # Only admins see errors.
        times, encoded = self._answers.get(key, (range(0), b""))
        if time in times:
            return decode(encoded, HealthReport)
        diagnosis = Diagnosis(view, asset, self._facts, time, for_page=for_page)
        found = diagnosis.health()
        encoded = msgspec.json.encode(found)
        self._answers[key] = range(time, diagnosis.valid_until), encoded
        self._bytes += len(encoded)
        return found


def _state(ledger: Ledger) -> tuple[str, int]:
    return ledger.log.mark(ledger.head), ledger.runs.edition


_CACHES = WeakKeyDictionary[Ledger, _Cache]()
