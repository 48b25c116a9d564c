"""The graph as it was: a fork of today's, with the changes since then undone."""

import shutil
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from pyoxigraph import RdfFormat, Store

from kg.errors import UnavailableError
from kg.graph import steps
from kg.graph.projection import BULK_CHARACTERS, Projection, load
from kg.graph.steps import Step
from kg.ledger.ledger import Ledger
from kg.ledger.past import PastLedger

MOST_KEPT = 4
_IDS_IN_A_STEP = 1000

_Key = tuple[int, str, frozenset[str]]


@dataclass(slots=True, eq=False)
class PastGraph:
    store: Store
    folder: Path
    checked: int
    """The sequence up to which the graph is known to hold nothing erased."""
    users: int = 0

    def for_a_worker(self) -> Path:
        """A path that a SPARQL worker can open. A graph in memory is written to a file first."""
        if (path := self.folder / "graph").exists():
            return path
        if not (path := self.folder / "graph.nq").exists():
            self.store.dump(path.with_suffix(".part"), RdfFormat.N_QUADS)
            path.with_suffix(".part").rename(path)
        return path


class PastGraphs:
    """A cache of the graphs last used. With no `scratch` folder, they live in memory."""

    def __init__(self, graph: Projection, ledger: Ledger, scratch: Path | None) -> None:
        self._graph = graph
        self._ledger = ledger
        self._scratch = scratch
        self._kept: dict[_Key, PastGraph] = {}
        self._lock = threading.Lock()
        self._making = threading.Lock()

    @contextmanager
    def at(self, time: int) -> Iterator[tuple[PastLedger, PastGraph]]:
        """The ledger and the graph of that time, in one snapshot of the ledger."""
        with ExitStack() as held:
            if not (found := self._find(time, held)):
                held.callback(self.forget_erased)  # Something may be erased while it is made.
                with self._making, _reporting():
                    found = self._find(time, held) or self._make(time, held)
            yield found

    def _find(self, time: int, held: ExitStack) -> tuple[PastLedger, PastGraph] | None:
        with ExitStack() as attempt:
            past = attempt.enter_context(self._ledger.as_of(time))
            key = _key(past)
            with self._lock:
                if key not in self._kept:
                    return None
                graph = self._acquire(key, self._kept.pop(key), attempt)
            held.push(attempt.pop_all())
        return past, graph

    def _make(self, time: int, held: ExitStack) -> tuple[PastLedger, PastGraph]:
        """Forks before it opens the snapshot, since a projection must not be used inside one."""
        if self._scratch:
            self._scratch.mkdir(exist_ok=True)
        folder = Path(tempfile.mkdtemp(prefix="catagraph-past-", dir=self._scratch))
        path = self._scratch and folder / "graph"
        try:
            store, reached, model = self._graph.fork(folder / "graph")
            past = held.enter_context(self._ledger.as_of(time))
            if model.fingerprint == past.model.fingerprint:
                _undo(store, past, reached)
            else:  # Any triple may differ.
                del store
                store = _rebuild(past, path)
            if path:  # A worker can read it only once nothing moves its files.
                store.flush()
                del store
                store = Store.read_only(str(path))
        except BaseException:
            shutil.rmtree(folder, ignore_errors=True)
            raise
        key = _key(past)
        with self._lock:
            self._drop([key] if key in self._kept else [])
            graph = self._acquire(key, PastGraph(store, folder, self._ledger.head), held)
            self._drop(list(self._kept)[:-MOST_KEPT])
        return past, graph

    def _acquire(self, key: _Key, graph: PastGraph, held: ExitStack) -> PastGraph:
        self._kept[key] = graph
        graph.users += 1
        held.callback(self._release, graph)
        return graph

    def _release(self, graph: PastGraph) -> None:
        with self._lock:
            graph.users -= 1
            self._discard_if_done(graph)

    def forget(self) -> None:
        with self._lock:
            self._drop(list(self._kept))

    def forget_all(self) -> None:
        """As `forget`, but first waits for the graph that is being made."""
        with self._making:
            self.forget()

    def forget_erased(self) -> None:
        """Deletes the cached graphs whose files still hold content that has been erased."""
        if not self._kept:
            return
        with self._lock:
            head = self._ledger.head
            for key, graph in list(self._kept.items()):
                if self._ledger.log.erased_after(graph.checked):
                    self._drop([key])
                graph.checked = max(graph.checked, head)

    def _drop(self, keys: list[_Key]) -> None:
        for key in keys:
            self._discard_if_done(self._kept.pop(key))

    def _discard_if_done(self, graph: PastGraph) -> None:
        if not graph.users and graph not in self._kept.values():
            shutil.rmtree(graph.folder, ignore_errors=True)


def _key(past: PastLedger) -> _Key:
    return past.sequence, past.model.fingerprint, past.erased


def _undo(store: Store, past: PastLedger, reached: int) -> None:
    """Brings the fork to the past state. It is at `reached`, which may be earlier or later."""
    rows = past.present.log.rows(min(reached, past.sequence), past.present.head)
    ids = list(dict.fromkeys(row.id for row in rows))
    redacted = past.present.log.redacted_after(reached)
    for start in range(0, len(ids), _IDS_IN_A_STEP):
        added, removed, unknown = list[str](), list[str](), []
        for entity_id in ids[start : start + _IDS_IN_A_STEP]:
            forked = None if entity_id in redacted else past.recorded(entity_id, reached)
            if forked is None:
                unknown.append(entity_id)
            old, new = set(steps.lines(forked)), set(steps.lines(past.entity(entity_id)))
            removed += old - new
            added += new - old
        step = Step(past.sequence, "".join(added), "".join(removed), unknown)
        store.update(step.as_update(store))


def _rebuild(past: PastLedger, path: Path | None) -> Store:
    if path:
        shutil.rmtree(path)
    store = Store(path)
    store.extend(past.model.ontology)
    for piece in steps.pieces(past.live_entities(), BULK_CHARACTERS):
        load(store, piece)
    return store


@contextmanager
def _reporting() -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise UnavailableError(
            f"Cannot make the graph of that time: {error}. Check that the disk has room."
        ) from error
