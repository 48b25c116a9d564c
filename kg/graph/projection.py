"""Keeps Oxigraph equal to the ledger's live entities, plus the ontology."""

import gc
import shutil
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store, parse

from kg.errors import UnavailableError
from kg.graph.triples import owned_triples
from kg.ledger.ledger import Ledger
from kg.model import files
from kg.model.expansion import expand
from kg.model.vocabulary import term
from kg.progress import Progress, tracked

_REPLAY_ROWS = 2000
_MARK = NamedNode(term("cg:projection"))


def ontology() -> list[Quad]:
    return list(parse(files.turtle(files.ONTOLOGY), RdfFormat.TURTLE))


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
    """Threads read it while one of them updates it. With no path, it lives in memory."""

    def __init__(self, path: Path | None, ledger: Ledger, progress: Progress) -> None:
        self._path = path
        self._ledger = ledger
        self._progress = progress
        self._store: Store | None = None
        self._sequence: int | None = None
        self._writable = False
        self._updating = threading.RLock()
        self._lending = threading.Condition()
        self._readers = 0

    @property
    def sequence(self) -> int:
        """How far into the log the graph is right."""
        return self._sequence or 0

    def close(self) -> None:
        with self._updating:
            store = self._take_back()
            if store is not None and self._path and self._writable:
                # Otherwise the next opening has to replay Oxigraph's own log, which is slow.
                with _reporting(self._path):
                    store.flush()

    def _take_back(self) -> Store | None:
        """Lends the store no more, and waits for those who have it."""
        with self._lending:
            store, self._store, self._sequence = self._store, None, None
            self._lending.wait_for(lambda: not self._readers)
        return store

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """The graph, with every acknowledged write. Later ones may show while it is read."""
        wanted, store = self._ledger.horizon.sequence, None
        while store is None:
            self.follow(wanted)
            with self._lending:
                store = self._store
                self._readers += store is not None
        try:
            with _reporting(self._path):
                yield store
        finally:
            with self._lending:
                self._readers -= 1
                self._lending.notify_all()

    @contextmanager
    def still(self) -> Iterator[Store]:
        """The graph, with every committed write, and with no other until the block ends."""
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
            store.backup(target)  # Hard links, where the file system has them.
            return target

    def follow(self, wanted: int, expanded: Mapping[str, list[Quad]] | None = None) -> None:
        """Catches up at least this far. `expanded` holds triples as the gate made them then."""
        if self.sequence >= wanted:
            return
        with self._updating, _reporting(self._path), self._ledger.snapshot():
            head = self._ledger.head
            if self.sequence < wanted:
                self._catch_up(head, expanded if expanded and head == wanted else {})

    def open_for_writing(self) -> None:
        """Spares a process that stays the change from one way of opening to the other."""
        with self._updating, _reporting(self._path):
            self._take_back()
            self._adopt(self._writable_store())

    def _adopt(self, store: Store) -> None:
        reached = self._read_mark(store)
        self._store = store
        self._sequence = reached if reached and reached <= self._ledger.head else None

    def _catch_up(self, head: int, expanded: Mapping[str, list[Quad]]) -> None:
        if self._store is None and not expanded:
            self._open_for_reading()
        if self._store is None or (self._sequence != head and not self._writable):
            self._take_back()
            self._adopt(self._writable_store())
        if self._store is None or self._sequence is None:
            self.rebuild()
            return
        start = self._sequence
        while self._sequence < head:
            if not expanded:
                self._progress("Updating the graph", self._sequence - start, head - start)
            through = min(head, self._sequence + _REPLAY_ROWS)
            self._replay(self._store, through, expanded)
            self._sequence = through

    def _open_for_reading(self) -> None:
        """Four times as quick, and writes nothing, so it works on a full disk too."""
        if self._path and self._path.exists():
            with suppress(OSError, RuntimeError):  # Opening it for writing may yet mend it.
                self._writable = False
                self._adopt(Store.read_only(str(self._path)))

    def _writable_store(self) -> Store:
        for old_log in self._path.glob("LOG.old.*") if self._path else ():
            old_log.unlink()  # RocksDB leaves one at each opening.
        store, self._writable = Store(self._path), True
        return store

    def _replay(self, store: Store, through: int, expanded: Mapping[str, list[Quad]]) -> None:
        """Makes the triples of the changed records right. Doing so twice does no harm."""
        fresh: list[Quad] = []
        removed: list[Quad] = list(store.quads_for_pattern(_MARK, None, None, _MARK))
        added: list[Quad] = []
        for entity_id in self._ledger.changed_ids(self._sequence or 0, through):
            wanted = expanded[entity_id] if entity_id in expanded else self._expected(entity_id)
            if present := owned_triples(store, entity_id):
                removed += present.difference(wanted)
                added += set(wanted) - present
            else:
                fresh += wanted
        store.extend(fresh)
        # One transaction, so that a record is never half changed and the mark is never ahead.
        added.append(self._mark(through))
        store.update(f"DELETE DATA {{{_data(removed)}}}; INSERT DATA {{{_data(added)}}}")

    def _expected(self, entity_id: str) -> list[Quad]:
        entity = self._ledger.entity(entity_id)
        return expand(entity) if entity and not entity.deleted else []

    @property
    def _made_from(self) -> str:
        return f"{self._ledger.id} {files.fingerprint()}"

    def _mark(self, sequence: int) -> Quad:
        return Quad(_MARK, _MARK, Literal(f"{self._made_from} {sequence}"), _MARK)

    def _read_mark(self, store: Store) -> int | None:
        """The sequence reached, unless the graph is new or of another ledger or model."""
        for quad in store.quads_for_pattern(_MARK, _MARK, None, _MARK):
            assert isinstance(quad.object, Literal)
            made_from, _, sequence = quad.object.value.rpartition(" ")
            return int(sequence) if made_from == self._made_from else None
        return None

    def rebuild(self) -> None:
        """Starts from nothing. The mark comes last, so an interrupted rebuild starts again."""
        with self._updating, _reporting(self._path), self._ledger.snapshot():
            if self._take_back() is not None:
                gc.collect()  # Oxigraph has no `close`, and a traceback may still hold the store.
            if self._path and self._path.exists():
                # Deleting in place could be interrupted, and leave a store that does not open.
                discarded = self._path.with_suffix(".old")
                shutil.rmtree(discarded, ignore_errors=True)
                shutil.rmtree(self._path.rename(discarded))
            store, head = self._writable_store(), self._ledger.head
            total = self._ledger.count_live()
            entities = tracked(
                self._ledger.live_entities(), self._progress, "Building the graph", total
            )
            load = store.bulk_extend if total > _REPLAY_ROWS else store.extend
            load(quad for entity in entities for quad in expand(entity))
            store.extend([*ontology(), self._mark(head)])
            self._store, self._sequence = store, head


def _data(quads: Iterable[Quad]) -> str:
    return "\n".join(
        f"{quad} ."
        if isinstance(quad.graph_name, DefaultGraph)
        else f"GRAPH {quad.graph_name} {{{quad.triple}}}"
        for quad in quads
    )
