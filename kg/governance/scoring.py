"""Makes the policy reports of the web pages in the background, and keeps the latest of each."""

import threading
from contextlib import suppress
from dataclasses import dataclass

from kg.cancellation import CancelledError, cancelled_when
from kg.errors import UsageError
from kg.governance import administration
from kg.governance.report import PolicyResults, survey
from kg.ledger.ledger import Ledger
from kg.model.times import now
from kg.runtime.store import Store
from kg.runtime.worker import Worker

LISTED_OF_EACH, LISTED_OF_ONE = 20, 1000
"""How many results of a policy are listed in the report on all policies, and in its own."""

_PATIENCE = 1.0
"""The seconds that a caller waits for a report."""
_FEWEST_IN_BACKGROUND = 200
"""A catalog with fewer entities than this is scored at once."""
_MOST_RESCORED = 1000
"""A report that checks no more entities than this is made again after each change."""
_KEPT_MILLISECONDS = 3_600_000


@dataclass(frozen=True, slots=True)
class ScoringAttempt:
    """A finished attempt at a report."""

    survey: PolicyResults | None
    error: str | None
    time: int
    sequence: int
    """The last change that it is sure to have seen."""
    validity: object
    """It is void once `_validity` gives another value."""
    is_costly: bool
    """Whether it is kept while the catalog changes."""


class Scorer:
    """Makes one report at a time, which all callers share. A name of `None` means all policies."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._done: dict[str | None, ScoringAttempt] = {}
        self._wanted: list[str | None] = []
        self._changed = threading.Condition()
        self._worker = Worker("policy scores", self._step)

    def close(self) -> None:
        self._worker.close()

    def latest(self, name: str | None, after: int) -> tuple[ScoringAttempt | None, bool]:
        """The latest report, if any, and whether a newer one is being made.

        A new one is begun unless the latest is recent, and was begun after the time `after`.
        """
        ledger = self._store.ledger
        policies = administration.chosen_policies(ledger, name)
        has_queries = any(each.queries for each in policies)
        if not policies or not (has_queries or ledger.count_live() >= _FEWEST_IN_BACKGROUND):
            return self._score(name), False
        kept = self._valid(name)
        is_recent = kept and kept.time > max(after, now() - _KEPT_MILLISECONDS)
        if kept and is_recent and (kept.is_costly or kept.sequence == ledger.head):
            return kept, name in self._wanted
        with self._changed:
            if name not in self._wanted:
                self._wanted.append(name)
            self._worker.start().wake()
            is_done = self._changed.wait_for(lambda: name not in self._wanted, _PATIENCE)
        kept = self._valid(name)
        return kept, not (is_done and kept)

    def _valid(self, name: str | None) -> ScoringAttempt | None:
        kept = self._done.get(name)
        return kept if kept and kept.validity == _validity(self._store.ledger) else None

    def _step(self) -> None:
        if not self._wanted:
            self._worker.idle()
            return
        name = self._wanted[0]
        try:
            with suppress(CancelledError), cancelled_when(lambda: self._worker.is_stopping):
                made = self._score(name)
                valid = {n: old for n, old in self._done.items() if old.validity == made.validity}
                self._done = valid | {name: made}
        except Exception:
            ledger, error = self._store.ledger, "The scoring failed. The server's log says why."
            self._done[name] = ScoringAttempt(
                None, error, now(), ledger.head, _validity(ledger), False
            )
            raise
        finally:
            with self._changed:
                self._wanted.remove(name)
                self._changed.notify_all()

    def _score(self, name: str | None) -> ScoringAttempt:
        ledger = self._store.ledger
        start, sequence, validity = now(), ledger.head, _validity(ledger)
        found, error = None, None
        try:
            policies = administration.chosen_policies(ledger, name)
            found = survey(self._store, policies, LISTED_OF_ONE if name else LISTED_OF_EACH)
        except UsageError as stopped:
            error = str(stopped)
        is_large = found is not None and found.entities > _MOST_RESCORED
        is_slow = now() - start > _PATIENCE * 1000
        return ScoringAttempt(found, error, start, sequence, validity, is_large or is_slow)


def _validity(ledger: Ledger) -> object:
    """A report names entities, so it must not outlast an erasure, nor a change of policies."""
    return ledger.last_erasure, [(d.kind, d.name, d.version) for d in ledger.definitions.current]


_scorers: dict[Store, Scorer] = {}
_making = threading.Lock()


def scorer_of(store: Store) -> Scorer:
    with _making:
        if store not in _scorers:
            _scorers[store] = Scorer(store)
            store.before_closing(lambda: _scorers.pop(store).close())
        return _scorers[store]
