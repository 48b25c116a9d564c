"""Works out the news after the writes that make it: from the log, from proposals and from health.

The news is stored in one transaction with the cursors that it was read up to, and only if no one
else has stored any meanwhile. So any process may do this work, and nothing is told twice.
"""

import hashlib
import sys
import threading
import time
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from weakref import WeakKeyDictionary

from kg.governance import proposals
from kg.governance.recipients import Audience
from kg.graph.results import Problem
from kg.ledger.approvals import ProposalEvents, Proposals
from kg.ledger.ledger import Ledger
from kg.ledger.news import Cursors, Recipients, Span, StoredNews
from kg.model import filters, identity, renames
from kg.model.actors import SCHEDULE, local_admin
from kg.model.contracts import CONTRACT
from kg.model.entities import Entity
from kg.model.news import OUTCOME, REQUEST, is_first_load, new_personal_data, news_of, person_key
from kg.model.quality import CASE, FAILING, STATUS
from kg.model.times import now
from kg.operations.base import Session
from kg.operations.diagnosis import Diagnosis
from kg.operations.upstream import UpstreamFacts
from kg.operations.view import View
from kg.runtime.store import Store

_SILENCE = 600_000
"""Milliseconds without a commit, after which an ingestion that never ended counts as crashed."""
_LONGEST_HOLD = 3_600_000
"""Ingestions that keep overlapping hold the news back for no longer than this."""
_UNSAVED_CHANGES = 1000
"""Until the cursors have passed this many changes with no news, they move only in memory."""
_MOST_NEW_ASSETS = 10
"""More new assets with personal data, in one write and one container, are told as a count."""
_QUICK, _REST = 0.05, 10
"""In a server, a look at health that is not quick is followed by a pause ten times as long."""

_Found = tuple[StoredNews, Recipients]
_ProblemKey = tuple[str, str]


@dataclass(slots=True)
class _Health:
    """The state for which the problems were last looked at."""

    edition: int = -1
    valid_until: int = 0
    begun: set[_ProblemKey] = field(default_factory=set)
    ended: set[_ProblemKey] = field(default_factory=set)


class _Collector:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self._cursors, self._health = Cursors(0, 0), _Health()
        self._rests_until = 0.0

    def collect(self, view: View, patience: float, *, saves: bool) -> None:
        is_served, ledger = view.store.follower.is_running, view.ledger
        base = _state(ledger)
        stored = ledger.notifications.cursors
        start = Cursors(
            max(stored.log, self._cursors.log, ledger.log.floor),
            max(stored.proposals, self._cursors.proposals),
        )
        spans = ledger.notifications.spans(start.log)
        end = Cursors(_settled(ledger, start.log, spans), ProposalEvents(ledger.database).head)
        audience = cache(lambda: Audience(ledger, start.log))
        found = [*_of_proposals(ledger, start.proposals, end.proposals)]
        if end.log > start.log and not audience().is_empty:
            found += _of_changes(ledger, audience(), start.log, end.log, spans)
        health = _Health(self._health.edition, self._health.valid_until)
        if ledger.log.has_changed((CASE, CONTRACT), start.log, end.log):
            health.valid_until = 0
        is_due = health.edition != ledger.runs.edition or now() >= health.valid_until
        is_resting = is_served and not (found or saves) and time.monotonic() < self._rests_until
        if is_due and not is_resting and end.log == ledger.head:
            began, health = time.thread_time(), _Health(ledger.runs.edition, sys.maxsize)
            found += _of_health(view, audience(), health)
            if (taken := time.thread_time() - began) > _QUICK:
                self._rests_until = time.monotonic() + _REST * taken
        view.close()
        found = sorted((each for each in found if each[1]), key=lambda each: each[0].time)
        is_far = end != stored and (saves or end.log - stored.log >= _UNSAVED_CHANGES)
        is_needed = found or health.begun or health.ended or is_far
        if not is_needed or _store(ledger, base, found, end, health, patience):
            self._cursors, self._health = end, health


_COLLECTORS = WeakKeyDictionary[Ledger, _Collector]()


def collect(store: Store, *, patience: float = -1, saves: bool = False) -> None:
    """Stores the news that is due. It gives up if a lock takes more than `patience` seconds.

    With `saves`, the cursors are stored even if there was no news.
    """
    collector = _COLLECTORS.setdefault(store.ledger, _Collector())
    if collector.lock.acquire(timeout=patience):
        try:
            with Session(store, local_admin(SCHEDULE)).view() as view:
                collector.collect(view, patience, saves=saves)
        finally:
            collector.lock.release()


def _state(ledger: Ledger) -> tuple[object, ...]:
    """Changes when another process stores news, and with an erasure, which news must not undo."""
    notifications = ledger.notifications
    return notifications.cursors, notifications.last, ledger.last_erasure


def _store(
    ledger: Ledger,
    base: tuple[object, ...],
    found: list[_Found],
    end: Cursors,
    health: _Health,
    patience: float,
) -> bool:
    lock = ledger.write_lock
    if not (lock.acquire() if patience < 0 else lock.acquire(timeout=patience)):
        return False
    try:
        with ledger.transaction():
            if _state(ledger) != base or health.begun & ledger.notifications.told_problems():
                return False
            ledger.notifications.add(found, end)
            ledger.notifications.note_problems(health.begun, health.ended)
    finally:
        lock.release()
    return True


def _settled(ledger: Ledger, after: int, spans: list[Span]) -> int:
    """The last sequence that lies inside no ingestion, so that each one's news comes together."""
    end = ledger.head
    if end > after and now() - ledger.log.rows(after, after + 1)[0].time < _LONGEST_HOLD:
        for span in reversed(spans):
            is_under_way = not span.ended and now() - span.time < _SILENCE
            if span.after < end and (is_under_way or end < span.through):
                end = span.after
    return max(after, end)


def _of_changes(
    ledger: Ledger, audience: Audience, after: int, through: int, spans: list[Span]
) -> Iterator[_Found]:
    """In an entity that an ingestion has just created, only personal data is news."""
    log, lookup, starts = ledger.log, cache(ledger.entity), [span.after for span in spans]
    first_loads: dict[tuple[int, int], dict[str, str]] = defaultdict(dict)
    for row in log.later_or_tagged_versions(after, through):
        new, entity = log.version_at(row.id, row.sequence), lookup(row.id)
        if not (new and entity) or ledger.identities.survivor(row.id) != row.id:
            continue
        earlier = reversed(spans[: bisect_left(starts, row.sequence)])
        span = next((each for each in earlier if row.sequence <= each.through), None)
        start, end = (span.after, span.through) if span else (row.sequence - 1, row.sequence)
        old, at_start = log.version_at(row.id, row.sequence - 1), log.version_at(row.id, start)
        if is_first := is_first_load(at_start, new):
            first_loads[start, end].setdefault(row.id, new.updated_by)
        if not (old and _is_known(at_start)):
            continue
        renamed = renames.of(ledger.statements(row.id))
        found = [*news_of(old, new, renamed)]
        if not is_first and (text := new_personal_data(old, new, renamed, lookup)):
            found.append(("personal-data", text))
        for topic, text in found:
            news = StoredNews(row.time, topic, text, new.updated_by, row.id)
            yield news, audience.of(entity, topic, end)
    for (start, end), authors in first_loads.items():
        yield from _of_first_load(ledger, audience, start, min(end, through), authors)


def _of_first_load(
    ledger: Ledger, audience: Audience, start: int, end: int, authors: Mapping[str, str]
) -> Iterator[_Found]:
    """The personal data in the entities that one write has brought, which `authors` has by id.

    They are grouped by their nearest container from before the write. A new service has none,
    and is no news. A large group is one piece of news, of that container.
    """
    log, lookup = ledger.log, cache(ledger.entity)
    existed = cache(lambda entity_id: log.version_at(entity_id, start) is not None)
    groups: dict[str, list[StoredNews]] = defaultdict(list)
    time = log.rows(end - 1, end)[0].time
    for entity_id, author in authors.items():
        entity = log.version_at(entity_id, end)
        if not entity or "cg:Asset" not in entity.type.classes:
            continue
        _, *containers = filters.containers(entity, lookup)
        if container_id := next(filter(existed, containers), None):
            before, renamed = log.version_at(entity_id, start), ledger.statements(entity_id)
            if text := new_personal_data(before, entity, renames.of(renamed), lookup):
                news = StoredNews(time, "personal-data", text, author, entity_id)
                groups[container_id].append(news)
    for container_id, group in groups.items():
        text = f"New personal data in {len(group):,} of its assets."
        summary = group[0]._replace(text=text, entity_id=container_id)
        for news in group if len(group) <= _MOST_NEW_ASSETS else [summary]:
            if subject := lookup(news.entity_id):
                yield news, audience.of(subject, news.topic, end)


def _is_known(entity: Entity | None) -> bool:
    return entity is not None and not entity.document.get("placeholder")


def _of_proposals(ledger: Ledger, after: int, through: int) -> Iterator[_Found]:
    for event in ProposalEvents(ledger.database).after(after, through - after):
        stored = Proposals(ledger).numbered(event.proposal)
        assert stored
        if event.state != "open":
            topic, text = OUTCOME, f"It was {event.state}."
            told = {person_key(stored.actor.name)}
        elif event.kind == "created" and stored.state == "open":
            topic, text = REQUEST, "It awaits your approval."
            told = proposals.deciders(ledger, stored)
        else:
            continue
        news = StoredNews(event.time, topic, text, event.author, proposal=event.proposal)
        yield news, [(each, "") for each in told]


def _of_health(view: View, audience: Audience, health: _Health) -> Iterator[_Found]:
    """Yields the problems that have not been told, and notes in `health` what began and ended.

    A test that has not run since its asset's last build has not recovered.
    """
    ledger, facts = view.ledger, UpstreamFacts()
    told, standing = ledger.notifications.told_problems(), set[_ProblemKey]()
    for asset in filter(None, map(ledger.entity, sorted(_suspects(ledger, told)))):
        if asset.deleted:
            continue
        diagnosis = Diagnosis(view, asset, facts, now())
        own = {_key(p): p for p in diagnosis.health().problems if p.asset.id == asset.id}
        health.valid_until = min(health.valid_until, diagnosis.valid_until)
        standing.update(own)
        statuses = {case.document.get(STATUS) for case in facts.assets[asset.id].cases}
        if statuses & {None, "Queued"}:
            standing.update(k for k in told if k[0] == asset.id and k[1].startswith("failingTest"))
        for problem in (each for key, each in own.items() if key not in told):
            text = problem.replace(caused_by=None).sentence
            news = StoredNews(now(), "health", text[0].upper() + text[1:], entity_id=asset.id)
            yield news, audience.of(asset, "health")
    health.begun, health.ended = standing - told, told - standing


def _suspects(ledger: Ledger, told: set[_ProblemKey]) -> set[str]:
    """The ids of the assets that can have a problem of their own, now or as time passes."""
    found = ledger.runs.troubled() | {asset_id for asset_id, _ in told}
    for status in FAILING:
        found.update(ledger.listing.parents_of(CASE, f'"{STATUS}":"{status}"'.encode()))
    contracts = (each.document for each in ledger.live_entities([CONTRACT]))
    return found | {identity.id_of(each["entity"]) for each in contracts if "entity" in each}


def _key(problem: Problem) -> _ProblemKey:
    """Other messages have times, which change while the problem stays the same."""
    detail = problem.message if problem.kind in ("failingTest", "brokenContract") else ""
    digest = hashlib.sha256(repr((problem.task, detail)).encode()).hexdigest()[:32]
    return problem.asset.id, f"{problem.kind} {digest}"
