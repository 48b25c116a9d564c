"""Private copies of a store and of its graph, on which long work keeps no writer waiting."""

import shutil
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from kg.errors import ExpiredError, UnavailableError
from kg.graph.projection import bring_up_to_date, verify
from kg.graph.results import Verification
from kg.ledger import dump
from kg.ledger.database import Database
from kg.ledger.migrations import FORMAT_VERSION
from kg.ledger.sqlite import SqliteDatabase
from kg.model.limits import MEBIBYTE
from kg.runtime.folder import LEDGER_FILE
from kg.runtime.store import Store

_BRIEF_WORK = 200
"""So many records hold the write lock for about a tenth of a second."""
_COPIED_PER_RECORD = {"file": MEBIBYTE // 8, "rows": MEBIBYTE // 64}
"""About how many bytes of a ledger are copied in the time that one record takes."""
_MOST_SLOWDOWN = 4
"""A copy may take this many times as long as the work that it keeps off the lock."""
_SPARE_BYTES = 256 * MEBIBYTE
"""What a copy leaves free, for others' commits and for its own trial."""
_ROWS_BETWEEN_CHECKS = 1000


def _may_delay_writers(store: Store) -> bool:
    """Whether others write to it: a server's clients, or other nodes."""
    is_contended = store.follower.is_running or store.ledger.is_shared
    return bool(store.scratch and is_contended and not store.ledger.write_lock.is_mine)


def is_worth_a_copy(store: Store, work: int) -> bool:
    """Whether trying `work` records would hold the lock for long, and a copy not far longer."""
    if work <= _BRIEF_WORK:
        return False
    rate = _COPIED_PER_RECORD["rows" if store.ledger.is_shared else "file"]
    return store.ledger.database.size() <= work * rate * _MOST_SLOWDOWN


@contextmanager
def _scratch_folder(store: Store) -> Iterator[Path]:
    assert store.scratch
    store.scratch.mkdir(exist_ok=True)
    with store.purger.awaiting_a_copy():
        folder = Path(mkdtemp(prefix="copy-", dir=store.scratch))
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def _require_room(folder: Path, size: int = 0) -> None:
    if shutil.disk_usage(folder).free < size + _SPARE_BYTES:
        raise UnavailableError(f"There is no room for a copy in {folder}.")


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
        with store.copying:
            _require_room(folder, store.ledger.database.size())
            if with_graph:  # It comes first, so that it is not ahead of the ledger's copy.
                store.graph.fork(folder / "graph")
            if isinstance(database := store.ledger.database, SqliteDatabase):
                database.copy_to(folder / LEDGER_FILE)
            else:
                with database.snapshot(), closing(_rows_that_fit(database, folder)) as rows:
                    dump.fill(folder / LEDGER_FILE, FORMAT_VERSION, rows)
        with closing(Store(folder, store.progress, original=store)) as copy:
            yield copy


def _rows_that_fit(database: Database, folder: Path) -> Generator[tuple[dump.DumpTable, dump.Row]]:
    """PostgreSQL compresses long values, so a copy may outgrow the size that it reports."""
    for table in dump.tables(FORMAT_VERSION):
        for count, row in enumerate(dump.rows_of(database, table)):
            if count % _ROWS_BETWEEN_CHECKS == 0:
                _require_room(folder)
            yield table, row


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
        _require_room(folder)  # A fork shares the graph's files.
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
