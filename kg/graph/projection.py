"""Keeps Oxigraph equal to the ledger's live entities, plus the ontology, and verifies that."""

import gc
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store

from kg.cancellation import shielded
from kg.errors import ExpiredError, UnavailableError
from kg.graph import steps
from kg.graph.results import Verification
from kg.graph.steps import Step
from kg.ledger import model_changes
from kg.ledger.ledger import Ledger
from kg.model import kept
from kg.model.labels import labelled
from kg.model.limits import MEBIBYTE
from kg.model.model import Model
from kg.model.terms import quads, term
from kg.progress import Progress, tracked

BULK_CHARACTERS = 40_000_000
"""The most text to load at once: about 300,000 triples, which take 300 MB to load."""
MANY_CHANGES = 50_000
"""A load of fewer changes than this is not worth a compaction."""
_FEW_CHARACTERS = 1_000_000
"""Less text than this skips the bulk loader, which is slow to start."""
_ATOMIC_TRIPLES = 900_000
"""The bulk loader is atomic only for a batch of up to a million triples."""
_AT_A_TIME = 200
"""How many entities one update restates, after a change of the model."""
_LONGEST_CLOSING = 10
"""Seconds for which a store that is to be deleted may still be open."""
_MARK = NamedNode(term("cg:projection"))


@contextmanager
def _reporting(path: Path | None) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError) as error:
        raise UnavailableError(
            f"Cannot use the graph {path}: {error}. The ledger is unharmed. If the disk is full, "
            "free some space and try again; otherwise run: catagraph rebuild"
        ) from error


class Projection:
    """The graph. Many threads read it while one updates it. With no path, it is in memory.

    It stores a mark: the ledger and model that it was made from, and its place in the log.
    """

    def __init__(self, path: Path | None, ledger: Ledger, progress: Progress) -> None:
        self._path = path
        self._ledger = ledger
        self._progress = progress
        self._model = ledger.model
        self._store: Store | None = None
        self._sequence: int | None = None
        self._writable = self._has_failed = False
        self._updating = threading.RLock()
        self._readers_changed = threading.Condition()
        self._readers = 0
        self._marks: list[Quad] = []
        self._offered: dict[int, Step] = {}

    @property
    def sequence(self) -> int:
        """The last change that the graph has, or 0 if it was built for another model."""
        return (self._sequence or 0) if self._is_of(self._ledger.model) else 0

    @property
    def is_discarded(self) -> bool:
        """Whether an erasure has removed its files, and nothing has read it since."""
        is_absent = self._store is None and self._path and not self._path.exists()
        return bool(is_absent and self._ledger.last_erasure)

    def _is_of(self, model: Model) -> bool:
        return model is self._model or model.fingerprint == self._model.fingerprint

    def close(self) -> None:
        with self._updating:
            store = self._detach()
            if store is not None and self._path and self._writable:
                # Otherwise the next opening has to replay Oxigraph's own log, which is slow.
                with _reporting(self._path):
                    store.flush()

    def _detach(self) -> Store | None:
        """Stops handing the store to readers, and waits for those who have it."""
        with self._readers_changed:
            store, self._store, self._sequence = self._store, None, None
            self._readers_changed.wait_for(lambda: not self._readers)
        return store

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """The graph, with every acknowledged write. Later ones may show while it is read."""
        wanted, store = self._ledger.high_water_mark.sequence, None
        while store is None:
            self.follow(wanted)
            with self._readers_changed:
                store = self._store
                self._readers += store is not None
        try:
            with _reporting(self._path):
                yield store
        finally:
            with self._readers_changed:
                self._readers -= 1
                self._readers_changed.notify_all()

    @contextmanager
    def frozen(self) -> Iterator[Store]:
        """The graph with every committed write, unchanged until the block ends."""
        with self._updating:
            self.follow(self._ledger.head)
            with self.reading() as store:
                yield store

    def copy_to(self, target: Path) -> Path:
        """Makes a graph that another process may open, and that will not change. Returns it."""
        with self.reading() as store:
            if self._path is None:
                store.dump(target.with_suffix(".nq"), RdfFormat.N_QUADS)
                return target.with_suffix(".nq")
            if not self._writable:
                return self._path
            with self._changing():
                store.backup(target)  # Hard links, where the file system has them.
            return target

    def fork(self, target: Path) -> tuple[Store, int, Model]:
        """A copy that may be changed, with its place in the log and its model."""
        with self._updating:
            self.follow(self._ledger.high_water_mark.sequence)
            if not self._writable:  # Its backup would lack what a killed process had not flushed.
                self.open_for_writing()
            with self.reading() as store:
                reached, model = self.sequence, self._model
                if self._path is None:
                    copy = Store()
                    copy.extend(store)
                    return copy, reached, model
                with self._changing():
                    store.backup(target)
        with _reporting(target):
            return Store(target), reached, model

    def extend_to(self, target: Path, triples: str) -> Path:
        """As `copy_to`, plus these N-Triples."""
        fork, _, _ = self.fork(target)
        with _reporting(target):
            load(fork, triples)
            return self._for_a_worker(fork, target)

    def _for_a_worker(self, fork: Store, target: Path) -> Path:
        if self._path is None:
            fork.dump(target := target.with_suffix(".nq"), RdfFormat.N_QUADS)
        return target

    def fork_to(self, target: Path, pending: Iterable[Step], updates: Iterable[str] = ()) -> Path:
        """As `copy_to`, plus this thread's uncommitted changes, `pending`, and then `updates`."""
        with ThreadPoolExecutor(1) as other:  # This thread would see what is not yet committed.
            other.submit(self.follow, self._ledger.high_water_mark.sequence).result()
        fork, reached, _ = self.fork(target)
        with _reporting(target):
            bring_up_to_date(fork, self._ledger, reached)
            for step in pending:
                fork.update(step.as_update(fork))
            for update in updates:
                fork.update(update)
            return self._for_a_worker(fork, target)

    def offer(self, after: int, step: Step) -> None:
        """Hands over a writer's step that starts at `after`, so it need not be read again."""
        if not self.is_discarded:
            self._offered[after] = step

    def follow(self, wanted: int) -> None:
        """Catches up at least to `wanted`, which has to be the end of a commit."""
        if self._has_failed:
            self._reopen()
        if self.sequence >= wanted:
            return
        with self._updating, _reporting(self._path), shielded(), self._changing():
            if self.sequence < wanted:
                self._catch_up(wanted)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        try:
            yield
        except (OSError, RuntimeError):
            self._has_failed = self._writable
            raise

    def _reopen(self) -> None:
        """After a full disk, RocksDB may refuse every write until it is opened again."""
        with self._updating, suppress(OSError, RuntimeError):  # The next write reports it.
            if self._has_failed and self._path and shutil.disk_usage(self._path).free >= MEBIBYTE:
                self._has_failed = False
                self._detach()
                gc.collect()  # As in `rebuild`.
                self._adopt(self._writable_store())

    def compact(self) -> None:
        """Compacts the files. A large load leaves them overlapping, which slows every seek."""
        with self.reading() as store:
            if self._writable:
                store.optimize()

    def open_for_writing(self) -> None:
        """A server calls this at its start, to avoid opening for reading and then reopening."""
        with self._updating, _reporting(self._path):
            if self._store is None or not self._writable:
                self._detach()
                self._adopt(self._writable_store())

    def _adopt(self, store: Store) -> None:
        """Reads the store's mark. The sequence is unknown if that is missing or foreign."""
        self._model = self._ledger.model
        self._marks = list(store.quads_for_pattern(_MARK, _MARK, None, _MARK))
        marks = [str(getattr(quad.object, "value", "")).rpartition(" ") for quad in self._marks]
        places = [
            self._ledger.log.sequence_of(p) if m == self._made_from else None for m, _, p in marks
        ]
        self._store = store
        self._sequence = max(filter(None, places)) if places and all(places) else None

    def _follow_model(self, reached: int) -> None:
        """Replaces the triples that the new model changes, unless a rebuild is better.

        The model decides which of an entity's kept triples are asserted, so those need a rebuild.
        """
        ledger, old, new = self._ledger, self._model, self._ledger.model
        with ledger.snapshot():
            ids = model_changes.to_project(ledger, old, new, reached)
            if ids is None or len(ids) > max(_AT_A_TIME, ledger.count_live() // 10):
                return
            if self._store is None or steps.has_kept_triples(self._store):
                return
            store = self._detach()
            if store is None or not self._writable:
                store = self._writable_store()
            store.clear_graph(_MARK)  # If this is interrupted, the graph is rebuilt.
            for quad in set(old.ontology).difference(new.ontology):
                store.remove(quad)
            for start in range(0, len(ids), _AT_A_TIME):
                step = steps.restating(ledger, ids[start : start + _AT_A_TIME])
                store.update(step.as_update(store))
            self._model = new
            self._marks = [self._mark(ledger.head)]
            store.extend([*new.ontology, *self._marks])
            self._store, self._sequence = store, ledger.head

    def _catch_up(self, wanted: int) -> None:
        if self._sequence and not self._is_of(self._ledger.model):
            self._follow_model(self._sequence)
        if self._store is None and not (self._path and self._path.exists()):
            self.rebuild()
        if self._store is None and not self._offered:
            self._open_for_reading()
        if self._store is None or (self.sequence < wanted and not self._writable):
            self._detach()
            self._adopt(self._writable_store())
        if not self.sequence:
            self.rebuild()
        start = self.sequence
        while self.sequence < wanted:
            if self.sequence not in self._offered:
                self._progress("Updating the graph", self.sequence - start, wanted - start)
            try:
                self._take(self._next_step(wanted))
            except ExpiredError:  # The versions that it was made from are gone.
                self._sequence = None
            if not self.sequence:
                self.rebuild()
        for after in [after for after in list(self._offered) if after < self.sequence]:
            self._offered.pop(after, None)

    def _next_step(self, wanted: int) -> Step:
        """The next step. Those that only add are joined, since large bulk loads are quicker."""
        joined: list[str] = []
        through, size = self.sequence, 0
        while through < wanted and size < BULK_CHARACTERS:
            step = self._offered.pop(through, None) or self._read_step(through, wanted)
            if not step.only_adds or size + len(step.added) > 1.5 * BULK_CHARACTERS:
                if not joined:
                    return step
                self._offered[through] = step
                break
            joined.append(step.added)
            through, size = step.through, size + len(step.added)
        return Step(through, "".join(joined))

    def _read_step(self, after: int, wanted: int) -> Step:
        limit = min([wanted, *(start for start in list(self._offered) if start > after)])
        with self._ledger.snapshot():
            return steps.read(self._ledger.log, after, limit)

    def _take(self, step: Step) -> None:
        store, mark = self._store, self._mark(step.through)
        assert store is not None
        is_large = len(step.added) > _FEW_CHARACTERS
        if self._path and step.only_adds and is_large and step.added.count("\n") < _ATOMIC_TRIPLES:
            store.flush()  # A crash must not keep this load and lose earlier updates.
            load(store, f"{step.added}{mark} .\n")
            self._marks.append(mark)
        else:
            marks = "".join(f"{quad.triple} .\n" for quad in self._marks)
            store.update(
                f"{step.as_update(store)}; DELETE DATA {{GRAPH {_MARK} {{{marks}}}}};"
                f"INSERT DATA {{GRAPH {_MARK} {{{mark.triple}}}}}"
            )
            self._marks = [mark]
        self._sequence = step.through

    def _open_for_reading(self) -> None:
        """Opens read-only, which is four times as quick, and works on a full disk too."""
        if self._path and self._path.exists():
            with suppress(OSError, RuntimeError):  # Opening it for writing may repair it.
                self._writable = False
                self._adopt(Store.read_only(str(self._path)))

    def _writable_store(self) -> Store:
        # RocksDB leaves a log at each opening, and the bulk loader its files when it is killed.
        for pattern in ("LOG.old.*", "bulk-*.sst") if self._path else ():
            for leftover in Path(str(self._path)).glob(pattern):
                leftover.unlink()
        store, self._writable = Store(self._path), True
        return store

    @property
    def _made_from(self) -> str:
        return f"{self._ledger.id} {self._model.fingerprint}"

    def _mark(self, sequence: int) -> Quad:
        return Quad(
            _MARK, _MARK, Literal(f"{self._made_from} {self._ledger.log.mark(sequence)}"), _MARK
        )

    def discard(self) -> None:
        """Deletes the files, which keep erased text. The next read rebuilds them."""
        with self._updating, _reporting(self._path):
            was_writable = self._detach() is not None and self._writable
            if self._path and self._path.exists():
                if was_writable:
                    _wait_until_closed(self._path)
                # Deleting in place could be interrupted, and leave a store that does not open.
                discarded = self._path.with_suffix(".old")
                shutil.rmtree(discarded, ignore_errors=True)
                shutil.rmtree(self._path.rename(discarded))

    def rewrite(self) -> None:
        """Builds new files and swaps them in. Reads and writes use the old ones meanwhile."""
        assert self._path
        draft = self._path.with_suffix(".new")
        try:
            with closing(Projection(draft, self._ledger, self._progress)) as new:
                new.rebuild()
                new.follow(self.sequence)
                with self._updating, _reporting(self._path):
                    new.follow(self.sequence)  # No reader may find it behind the old one.
                    new.close()
                    _wait_until_closed(draft)
                    self.discard()
                    draft.rename(self._path)
                    self._adopt(self._writable_store())
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def rebuild(self) -> None:
        """Starts from nothing. The mark comes last, so an interrupted rebuild starts again."""
        with self._updating, _reporting(self._path), self._ledger.snapshot():
            self.discard()
            store, head, self._model = self._writable_store(), self._ledger.head, self._ledger.model
            total = self._ledger.count_live()
            entities = tracked(
                self._ledger.live_entities(), self._progress, "Building the graph", total
            )
            with ThreadPoolExecutor(1) as loader:
                loading = loader.submit(store.extend, self._model.ontology)
                for piece in steps.pieces(entities, BULK_CHARACTERS):
                    loading.result()
                    loading = loader.submit(load, store, piece)
                loading.result()
            self._marks = [self._mark(head)]
            store.extend(self._marks)
            if total > MANY_CHANGES:
                store.optimize()
            self._store, self._sequence = store, head


def _wait_until_closed(path: Path) -> None:
    """Oxigraph has no `close`. A store writes to its folder until the last reference has gone,
    which a reader or a traceback may still hold, and until then the folder is locked."""
    deadline = time.monotonic() + _LONGEST_CLOSING
    while True:
        try:
            Store(path)
            return
        except (OSError, RuntimeError) as error:
            if "LOCK" not in str(error):  # It is damaged, or the disk is full.
                return
            if time.monotonic() > deadline:
                raise
            gc.collect()
            time.sleep(0.01)


def load(store: Store, text: str) -> None:
    loader = store.bulk_load if len(text) > _FEW_CHARACTERS else store.load
    loader(text, RdfFormat.N_QUADS, lenient=True)


def bring_up_to_date(fork: Store, ledger: Ledger, reached: int) -> None:
    """Gives a fork the changes beyond `reached` that this thread sees."""
    while reached < ledger.head:
        step = steps.read(ledger.log, reached, ledger.head)
        fork.update(step.as_update(fork))
        reached = step.through


def verify(ledger: Ledger, store: Store, progress: Progress) -> Verification:
    """Compares the graph with the ledger, triple by triple."""
    problems = [f"ledger: {problem}" for problem in ledger.problems()]
    terms = set(ledger.model.ontology)
    accounted = sum(quad in store for quad in terms)
    if accounted < len(terms):
        problems.append(f"graph: {len(terms) - accounted} triples of the ontology are missing")
    total, shared = ledger.count_live(), set[Quad]()
    for entity in tracked(ledger.live_entities(), progress, "Verifying", total):
        wanted, present = set(quads(labelled(entity))), steps.owned_triples(store, entity.id)
        outside = {quad for quad in present if kept.is_foreign(str(quad.subject))}
        accounted += len(present) - len(outside & shared)
        shared |= outside
        if wanted != present and (wanted := _as_stored(wanted)) != present:
            name = f"edge {entity.id}" if entity.is_edge else str(entity)
            missing, extra = len(wanted - present), len(present - wanted)
            problems.append(f"graph: {name} has {missing} triples missing and {extra} too many")
    triples = sum(1 for _ in store.quads_for_pattern(None, None, None, DefaultGraph()))
    if triples != accounted:
        problems.append(f"graph: {triples - accounted} triples belong to nothing in the ledger")
    return Verification(total, triples, problems)


def _as_stored(given: set[Quad]) -> set[Quad]:
    """The quads as Oxigraph stores them: it normalizes numbers and times."""
    store = Store()
    store.extend(given)
    return set(store)
