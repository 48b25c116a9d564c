"""The transactions of one write, and handing what they commit to the projections."""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from kg.errors import UnavailableError
from kg.graph.projection import MANY_CHANGES
from kg.graph.steps import Step
from kg.ledger.news import Span
from kg.model.times import now
from kg.runtime.store import Store
from kg.write.batch import Batch, StagedWrite

_USUAL_CHARACTERS = 1000
"""The assumed size of a change whose triples are not at hand."""


class Commits:
    """Commits an atomic write in one transaction, and any other batch by batch.

    Meanwhile the graph loads the earlier batches, on another core.
    """

    def __init__(self, store: Store, staged: StagedWrite[Any]) -> None:
        self._store, self._ledger = store, store.ledger
        self._staged = staged
        self._additions: list[str] = []
        """The triples of the open transaction's new entities."""
        self._through = self._changes = 0
        """The sequence of the last commit, and how many changes all have made."""
        self._waiting_characters = 0
        """The size of what has been committed since the last load began."""
        self._loader: ThreadPoolExecutor | None = None
        self._loading: Future[None] | None = None

    @contextmanager
    def open(self) -> Iterator[None]:
        """Every read sees what was committed, once this block has ended."""
        store, ledger = self._store, self._ledger
        if self._staged.is_dry_run:
            with ledger.transaction():
                yield
                ledger.roll_back()
        elif self._staged.changes_model:
            with ledger.write_lock, ledger.definitions.changing(self._staged.confirmed_model()):
                yield
            store.follow_model()
        else:
            try:
                with self._commit() if self._staged.is_atomic else nullcontext():
                    yield
            except Exception:
                self._end_span()
                raise
            finally:
                self._finish_loading()
            store.purger.discard_erased()

    def transaction(self) -> AbstractContextManager[None]:
        """The transaction for one batch. In an atomic write it is open already."""
        return nullcontext() if self._staged.is_atomic else self._commit()

    def add(self, batch: Batch) -> None:
        if not (self._staged.is_atomic and self._staged.is_bulk):
            self._additions += batch.additions

    @contextmanager
    def _commit(self) -> Iterator[None]:
        if self._waiting_characters >= self._store.load_characters:
            self._start_loading()
        with self._ledger.write_lock:
            with self._ledger.transaction():
                start = self._ledger.head
                yield
                end = self._ledger.head
                if self._staged.is_bulk and end > start:
                    self._note_span(start, end)
            additions, self._additions = self._additions, []
            text = "".join(additions) if len(additions) == end - start else ""
            if text:
                self._store.graph.offer(start, Step(end, text))
        self._through = end
        self._changes += end - start
        self._waiting_characters += len(text) or (end - start) * _USUAL_CHARACTERS

    def _note_span(self, start: int, end: int) -> None:
        """Notes which changes are one ingestion's, so that their news is told together."""
        staged = self._staged
        if staged.span_start is None:
            staged.span_start = start
        self._ledger.notifications.note_span(Span(staged.span_start, end, now(), staged.is_atomic))

    def _end_span(self) -> None:
        """Ends that of an ingestion that has failed. Any other ends its own, with its report."""
        if self._staged.span_start is not None and not self._staged.is_atomic:
            with suppress(UnavailableError), self._ledger.transaction():
                self._ledger.notifications.end_span(self._staged.span_start)

    def _start_loading(self) -> None:
        """Waits for the load before, so that no more than two are ever in memory."""
        if self._loading:
            self._loading.result()
        self._loader = self._loader or ThreadPoolExecutor(1, "loader")
        self._loading = self._loader.submit(self._store.publish, self._through, self._changes)
        self._waiting_characters = 0

    def _finish_loading(self) -> None:
        if self._loader:
            self._loader.shutdown()
        self._store.publish(self._through, self._changes)
        if self._changes > max(MANY_CHANGES, self._through / 2):
            self._store.graph.compact()
