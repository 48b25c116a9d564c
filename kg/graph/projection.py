"""Keeps Oxigraph equal to the ledger's live entities, plus the ontology."""

import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pyoxigraph import DefaultGraph, Literal, NamedNode, Quad, RdfFormat, Store, parse

from kg.errors import UnavailableError
from kg.ledger.ledger import Ledger
from kg.model import files, identity
from kg.model.expansion import expand
from kg.model.vocabulary import DERIVED_FROM, term
from kg.progress import Progress, tracked

_REPLAY_ROWS = 2000
_MARK = NamedNode(term("cg:projection"))
_DERIVED_FROM = NamedNode(DERIVED_FROM)
_DERIVATIONS = [
    (NamedNode(term(made)), NamedNode(term(source)))
    for made, source in (("cg:downstream", "cg:upstream"), ("om:toColumn", "om:fromColumn"))
]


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
    """With no path, the graph lives in memory."""

    def __init__(self, path: Path | None, ledger: Ledger, progress: Progress) -> None:
        self._path = path
        self._ledger = ledger
        self._progress = progress
        self._store: Store | None = None
        self._sequence: int | None = None
        self._writable = False

    def close(self) -> None:
        store, self._store, self._sequence = self._store, None, None
        if store is not None and self._path and self._writable:
            # Otherwise the next opening has to replay Oxigraph's own log, which is slow.
            with _reporting(self._path):
                store.flush()

    @contextmanager
    def reading(self) -> Iterator[Store]:
        """The graph, with every write that the ledger has."""
        with _reporting(self._path):
            yield self._caught_up({})

    def _caught_up(self, expanded: Mapping[str, list[Quad]]) -> Store:
        head = self._ledger.head
        if self._store is None and not expanded:
            self._open_for_reading()
        if self._store is None or (self._sequence != head and not self._writable):
            self._store = None
            self._store = self._open_for_writing()
            self._sequence = self._read_mark(self._store)
        if self._sequence is None or self._sequence > head:
            return self.rebuild()
        start = self._sequence
        while self._sequence < head:
            if not expanded:
                self._progress("Updating the graph", self._sequence - start, head - start)
            through = min(head, self._sequence + _REPLAY_ROWS)
            self._replay(self._store, through, expanded)
            self._sequence = through
        return self._store

    def _open_for_reading(self) -> None:
        """Four times as quick, and writes nothing, so it works on a full disk too."""
        if self._path and self._path.exists():
            with suppress(OSError, RuntimeError):  # Opening it for writing may yet mend it.
                self._store, self._writable = Store.read_only(str(self._path)), False
                self._sequence = self._read_mark(self._store)

    def _open_for_writing(self) -> Store:
        for old_log in self._path.glob("LOG.old.*") if self._path else ():
            old_log.unlink()  # RocksDB leaves one at each opening.
        store, self._writable = Store(self._path), True
        return store

    def follow(self, expanded: Mapping[str, list[Quad]]) -> None:
        """Catches up, using the triples that the gate made for the write just committed."""
        with _reporting(self._path):
            self._caught_up(expanded)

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

    def rebuild(self) -> Store:
        """Starts from nothing. The mark comes last, so an interrupted rebuild starts again."""
        self._store = self._sequence = None
        with _reporting(self._path):
            if self._path and self._path.exists():
                # Deleting in place could be interrupted, and leave a store that does not open.
                discarded = self._path.with_suffix(".old")
                shutil.rmtree(discarded, ignore_errors=True)
                shutil.rmtree(self._path.rename(discarded))
            store, head = self._open_for_writing(), self._ledger.head
            total = self._ledger.count_live()
            entities = tracked(
                self._ledger.live_entities(), self._progress, "Building the graph", total
            )
            load = store.bulk_extend if total > _REPLAY_ROWS else store.extend
            load(quad for entity in entities for quad in expand(entity))
            store.extend([*ontology(), self._mark(head)])
        self._store, self._sequence = store, head
        return store


def _data(quads: Iterable[Quad]) -> str:
    return "\n".join(
        f"{quad} ."
        if isinstance(quad.graph_name, DefaultGraph)
        else f"GRAPH {quad.graph_name} {{{quad.triple}}}"
        for quad in quads
    )


def owned_triples(store: Store, entity_id: str) -> set[Quad]:
    """The triples in the graph that belong to one record.

    They are those of its node and the nodes under it. `prov:wasDerivedFrom` is the exception:
    it is about an edge's ends, and belongs to the edge.
    """
    root = identity.iri(entity_id)
    owned: set[Quad] = set()
    waiting, seen = [NamedNode(root)], {root}
    while waiting:
        quads = [
            quad
            for quad in store.quads_for_pattern(waiting.pop(), None, None, DefaultGraph())
            if quad.predicate != _DERIVED_FROM
        ]
        owned.update(quads)
        owned.update(quad for quad in _derivations(quads) if quad in store)
        for quad in quads:
            node = quad.object
            if (
                isinstance(node, NamedNode)
                and node.value.startswith(root)
                and node.value not in seen
            ):
                seen.add(node.value)
                waiting.append(node)
    return owned


def _derivations(quads: list[Quad]) -> Iterator[Quad]:
    for made, source in _DERIVATIONS:
        for end in (quad.object for quad in quads if quad.predicate == made):
            for start in (quad.object for quad in quads if quad.predicate == source):
                assert isinstance(end, NamedNode)
                yield Quad(end, _DERIVED_FROM, start)
