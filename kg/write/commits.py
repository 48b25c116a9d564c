"""Commits in a row, with the graph loading the earlier ones on another core."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager

from kg.graph.projection import MANY_CHANGES, Projection
from kg.graph.steps import Step
from kg.ledger.ledger import Ledger

_USUAL_CHARACTERS = 1000
"""What a change is taken to weigh when its triples are not at hand."""


class Batches:
    """`publish` takes the sequence to be acknowledged, and how many changes these made."""

    def __init__(
        self, ledger: Ledger, graph: Projection, publish: Callable[[int, int], None], size: int
    ) -> None:
        self._ledger = ledger
        self._graph = graph
        self._publish = publish
        self._size = size
        self._through = self._weight = self._changes = 0
        self._loader: ThreadPoolExecutor | None = None
        self._loading: Future[None] | None = None

    @contextmanager
    def writing(self) -> Iterator[list[str]]:
        if self._weight >= self._size:
            self._hand_over()
        additions: list[str] = []
        with self._ledger.write_lock:
            with self._ledger.transaction():
                start = self._ledger.head
                yield additions
                end = self._ledger.head
            text = "".join(additions) if len(additions) == end - start else ""
            if text:
                self._graph.offer(start, Step(end, text))
        self._through = end
        self._changes += end - start
        self._weight += len(text) or (end - start) * _USUAL_CHARACTERS

    def _hand_over(self) -> None:
        """Waits for the load before, so that no more than two are ever held."""
        if self._loading:
            self._loading.result()
        self._loader = self._loader or ThreadPoolExecutor(1, "loader")
        self._loading = self._loader.submit(self._publish, self._through, self._changes)
        self._weight = 0

    def finish(self) -> None:
        if self._loader:
            self._loader.shutdown()
        self._publish(self._through, self._changes)
        if self._changes > max(MANY_CHANGES, self._through / 2):
            self._graph.compact()
