"""What an entity's History and Sources tabs show. These operations have no route."""

from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from functools import cache
from typing import Literal

from kg.errors import NotFoundError
from kg.model import history, timeline
from kg.model.entities import ChangeKind, Entity
from kg.model.history import Difference, StatedValue, ValueDate, Version
from kg.model.presentation import present
from kg.model.statements import PEOPLE, SYSTEM, WEB
from kg.model.timeline import VersionStamp
from kg.operations.base import Read
from kg.operations.view import View

Outcome = Literal["removed", "changed", "added"]

_OUTCOMES: dict[str, Outcome] = {
    "deleted": "removed",
    "updated": "changed",
    "created": "added",
    "restored": "added",
}
_ORDER = {"removed": 0, "changed": 1, "added": 2}
_DATED_VERSIONS = 50
"""How far back Sources looks for the time of a value."""


@dataclass(frozen=True, slots=True)
class EdgeChange:
    outcome: Outcome
    side: Literal["upstream", "downstream"]
    other_id: str
    mapped: int
    """How many downstream columns the edge has a mapping for."""
    changes: list[Difference]


@dataclass(frozen=True, slots=True)
class TimelineStep:
    """What one edit or ingestion did to an entity and its edges."""

    sequence: int
    """That of its first change, which identifies it."""
    time: int
    author: str
    versions: list[Version]
    edge_counts: Counter[Outcome]
    edges: list[EdgeChange]
    """Some of those counted: the removed first, and the added last."""


@dataclass(frozen=True, slots=True)
class Timeline:
    steps: list[TimelineStep]
    """Newest first."""
    total: int
    skipped: int
    """How many steps are newer than these."""
    newer: int | None
    """The `before` of the page of newer steps, unless that is the first page."""


class GetTimeline(Read[Timeline], frozen=True):
    """The newest `limit` steps of an entity's history that began `before` a sequence."""

    entity: Entity
    limit: int
    most_edges: int
    before: int | None = None

    def run(self, view: View) -> Timeline:
        steps, reader = _steps(view, self.entity), _StepReader(view, self.entity)
        starts = [step[0].sequence for step in steps]
        end = len(steps) if self.before is None else bisect_left(starts, self.before)
        chosen = steps[max(0, end - self.limit) : end]
        return Timeline(
            [reader.read(step, slice(self.most_edges)) for step in reversed(chosen)],
            total=len(steps),
            skipped=len(steps) - end,
            newer=starts[end + self.limit] if end + self.limit < len(steps) else None,
        )


class GetTimelineStep(Read[TimelineStep], frozen=True):
    """The step that holds the change with this sequence, and one page of its edges."""

    entity: Entity
    sequence: int
    offset: int
    limit: int

    def run(self, view: View) -> TimelineStep:
        for step in _steps(view, self.entity):
            if step[0].sequence <= self.sequence <= step[-1].sequence:
                edges = slice(self.offset, self.offset + self.limit)
                return _StepReader(view, self.entity).read(step, edges)
        raise NotFoundError("Its history has no such change. It may have expired.")


def _steps(view: View, entity: Entity) -> list[list[VersionStamp]]:
    log = view.ledger.log
    revisions = log.revisions(entity.id)
    for merged_id in view.ledger.identities.merged_into(entity.id):
        # The last version of a merged entity only marks its place, unless the others have expired.
        kept = sorted(log.revisions(merged_id))
        revisions += kept[:-1] or kept
    if "cg:Asset" in entity.type.classes:
        revisions += log.edge_revisions(entity)
    return timeline.steps(revisions, cache(lambda name: bool(view.ledger.sources.last_run(name))))


class _StepReader:
    """Reads the content of those revisions that are shown."""

    def __init__(self, view: View, entity: Entity) -> None:
        self._log, self._entity, self._lookup = view.ledger.log, entity, cache(view.entity)
        self._present = cache(lambda version: present(version, self._lookup))

    def read(self, step: list[VersionStamp], shown: slice) -> TimelineStep:
        edges = sorted((r for r in step if r.is_edge), key=lambda r: _ORDER[_OUTCOMES[r.kind]])
        return TimelineStep(
            step[0].sequence,
            step[0].time,
            step[0].author,
            [self._version(each) for each in reversed(step) if not each.is_edge],
            Counter(_OUTCOMES[each.kind] for each in edges),
            [*map(self._edge, edges[shown])],
        )

    def _version(self, revision: VersionStamp) -> Version:
        after, *before = self._log.versions(revision)
        document, structure = self._present(after), after.type.structure
        changes = [
            c for b in before for c in history.differences(structure, self._present(b), document)
        ]
        has_expired = not before and after.version > 1
        return Version.of(document, ChangeKind(revision.kind), changes, has_expired)

    def _edge(self, revision: VersionStamp) -> EdgeChange:
        (edge, *before), outcome = self._log.versions(revision), _OUTCOMES[revision.kind]
        start, end = edge.end_ids
        is_upstream = end == self._entity.id
        is_changed = before and outcome == "changed"
        return EdgeChange(
            outcome,
            "upstream" if is_upstream else "downstream",
            start if is_upstream else end,
            len(timeline.mappings_of(edge)),
            timeline.edge_differences(before[0], edge, self._lookup) if is_changed else [],
        )


@dataclass(frozen=True, slots=True)
class SourceRole:
    source: str
    roles: list[str]
    """What it does to the entity, such as "lists it"."""
    last_run: int | None


@dataclass(frozen=True, slots=True)
class Provenance:
    sources: list[SourceRole]
    values: list[StatedValue]


class GetProvenance(Read[Provenance], frozen=True):
    """An entity's sources, and the values that they state: those of one `source`, or of all."""

    entity: Entity
    source: str = ""

    def run(self, view: View) -> Provenance:
        statements, runs = view.statements(self.entity.id), view.ledger.sources
        sources = [
            SourceRole(name, roles, None if name in (PEOPLE, SYSTEM, WEB) else runs.last_run(name))
            for name, roles in history.source_roles(statements).items()
        ]
        chosen = (each for each in statements if self.source in ("", each.source))
        return Provenance(sources, history.stated_values(self.entity, chosen))


class GetValueDates(Read[list[ValueDate | None]], frozen=True):
    """Since when each of an entity's stated values has been in force, or overruled."""

    entity: Entity
    values: list[StatedValue]

    def run(self, view: View) -> list[ValueDate | None]:
        return history.value_dates(
            self.values, view.ledger.versions(self.entity.id, _DATED_VERSIONS)
        )
