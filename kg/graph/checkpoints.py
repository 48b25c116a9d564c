"""Copies of the graph that stand still, for other processes to read."""

import itertools
import shutil
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from kg.graph.projection import Projection
from kg.graph.steps import Step


@dataclass(slots=True)
class _Checkpoint:
    path: Path
    sequence: int
    users: int = 0


class Checkpoints:
    """Queries share the newest for as long as nothing is written."""

    def __init__(self, graph: Projection, folder: Path) -> None:
        self._graph = graph
        self._folder = folder
        self._numbers = itertools.count()
        self._lock = threading.Lock()
        self._newest: _Checkpoint | None = None

    @contextmanager
    def reaching(self, sequence: int) -> Iterator[Path]:
        with self._lock:
            if self._newest is None or self._newest.sequence < sequence:
                self._graph.follow(sequence)
                reached = self._graph.sequence
                path = self._graph.copy_to(self._folder / f"graph-{next(self._numbers)}")
                self._replace(_Checkpoint(path, reached))
            checkpoint = self._newest
            assert checkpoint is not None
            checkpoint.users += 1
        try:
            yield checkpoint.path
        finally:
            with self._lock:
                checkpoint.users -= 1
                self._discard_if_done(checkpoint)

    @contextmanager
    def altered(self, pending: Iterable[Step]) -> Iterator[Path]:
        """For a writer: the graph as its transaction would leave it, after these further steps."""
        path = self._folder / f"trial-{next(self._numbers)}"
        try:
            yield (path := self._graph.fork_to(path, pending))
        finally:
            _remove(path)

    def forget(self) -> None:
        with self._lock:
            self._replace(None)

    def _replace(self, checkpoint: _Checkpoint | None) -> None:
        former, self._newest = self._newest, checkpoint
        if former:
            self._discard_if_done(former)

    def _discard_if_done(self, checkpoint: _Checkpoint) -> None:
        is_done = not checkpoint.users and checkpoint is not self._newest
        if is_done and checkpoint.path.parent == self._folder:
            _remove(checkpoint.path)


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)
