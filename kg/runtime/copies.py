"""Private copies of a store and of its graph, on which long work keeps no writer waiting."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from kg.errors import ExpiredError, UnavailableError
from kg.graph.projection import bring_up_to_date, verify
from kg.graph.results import Verification
from kg.ledger import dump
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.sqlite import SqliteDatabase
from kg.runtime.folder import LEDGER_FILE
from kg.runtime.store import Store


def _may_delay_writers(store: Store) -> bool:
    """Whether others write to it: a server's clients, or other nodes."""
    is_contended = store.follower.is_running or store.ledger.is_shared
    return bool(store.scratch and is_contended and not store.ledger.write_lock.is_mine)


@contextmanager
def _scratch_folder(store: Store) -> Iterator[Path]:
    assert store.scratch
    store.scratch.mkdir(exist_ok=True)
    folder = Path(mkdtemp(prefix="copy-", dir=store.scratch))
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def for_a_dry_run(store: Store, *, with_graph: bool) -> Iterator[Store]:
    """A copy of the store. It is the store itself if no one could wait, or the disk has no room."""
    with ExitStack() as stack:
        if _may_delay_writers(store):
            with suppress(OSError, UnavailableError):
                store = stack.enter_context(_copy_of(store, with_graph=with_graph))
        yield store


@contextmanager
def _copy_of(store: Store, *, with_graph: bool) -> Iterator[Store]:
    with _scratch_folder(store) as folder:
        if with_graph:  # It comes first, so that it is not ahead of the ledger's copy.
            store.graph.fork(folder / "graph")
        if isinstance(database := store.ledger.database, SqliteDatabase):
            database.copy_to(folder / LEDGER_FILE)
        else:
            tables = dump.tables(FORMAT_VERSION)
            with database.snapshot():
                rows = ((table, row) for table in tables for row in dump.rows_of(database, table))
                dump.fill(folder / LEDGER_FILE, FORMAT_VERSION, rows)
        with closing(Store(folder, store.progress, original=store)) as copy:
            yield copy


def verified(store: Store) -> Verification:
    """Compares the graph and the search index with the ledger."""
    if _may_delay_writers(store):
        # The disk may be full, or history or a type may go meanwhile. The lock needs no copy.
        with suppress(OSError, UnavailableError, ExpiredError, KeyError):
            if found := _verified_on_a_snapshot(store):
                return found
    with store.ledger.write_lock, store.graph.frozen() as graph:
        found = verify(store.ledger, graph, store.progress)
        return found.replace(problems=found.problems + store.search.problems())


def _verified_on_a_snapshot(store: Store) -> Verification | None:
    """Returns `None` if the model changed meanwhile, so that the two could not be compared."""
    ledger = store.ledger
    store.catch_up()
    with _scratch_folder(store) as folder:
        graph, reached, model = store.graph.fork(folder / "graph")
        try:
            with ledger.snapshot():
                bring_up_to_date(graph, ledger, reached)
                found = verify(ledger, graph, store.progress)
        finally:
            del graph  # This closes it, before its folder is deleted.
    found = found.replace(problems=found.problems + store.search.problems())
    store.catch_up()
    return found if ledger.model.fingerprint == model.fingerprint else None
