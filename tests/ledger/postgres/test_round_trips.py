"""The round trips of a write on PostgreSQL, and that its caches are never stale."""

import select
import threading
from contextlib import closing

import pytest

from kg import Catalog
from kg.ledger.ledger import Ledger
from kg.ledger.postgres.connection import Connection
from kg.model.actors import local_admin
from kg.model.records import Record
from kg.operations.base import Session
from kg.operations.records import Put, Revise
from kg.progress import silent
from kg.runtime.store import Store
from tests.builders import full, load, table

CUT = """SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'catagraph'"""


@pytest.fixture
def other(url, tmp_path):
    with Catalog.open(tmp_path / "other", ledger=url) as catalog:
        load(catalog, *(table(name, "id") for name in "abc"))
        yield catalog


@pytest.fixture
def store(url, other, tmp_path):
    (tmp_path / "own").mkdir()
    with closing(Store(tmp_path / "own", silent, url=url)) as opened:
        opened.follower.start()
        yield opened


@pytest.fixture
def writer(store):
    return Session(store, local_admin("api"), pytest.fail)


@pytest.fixture
def waits(monkeypatch):
    """The first word of the last statement, for each round trip of this thread."""
    seen, execute, thread = [], Connection.execute, threading.current_thread()

    def counted(connection, *statements, **options):
        # A pool that has lent its connections to the followers sets up another.
        is_setting_up = statements[0][0].text.startswith((b"SET", b"SELECT pg_backend_pid"))
        if threading.current_thread() is thread and not is_setting_up:
            seen.append(statements[-1][0].text.split()[0].decode())
        return execute(connection, *statements, **options)

    monkeypatch.setattr(Connection, "execute", counted)
    return seen


def patch(writer, name, text):
    with (ledger := writer.store.ledger).write_lock:
        [entity] = ledger.named(full(name))
        return writer.run(Revise(entity.id, {}, {"description": text}))


def upsert(writer, name, text, *columns):
    with writer.store.ledger.write_lock:
        [outcome] = writer.run(Put([Record(table(name, "id", *columns, description=text))]))
        return outcome.entity


def add_column(writer, name, text):
    return upsert(writer, name, text, "more")


@pytest.mark.parametrize(("write", "reads"), [(patch, 2), (upsert, 2), (add_column, 3)])
def test_a_write_waits_only_for_the_lock_its_own_rows_and_the_commit(writer, waits, write, reads):
    """A write reads the entity, its statements, and what refers to its changed columns."""
    write(writer, "a", "one")
    write(writer, "b", "two")
    waits.clear()
    assert write(writer, "c", "three").document["description"] == "three"
    assert waits == ["SELECT", *["SELECT"] * reads, "COMMIT"]


def read(ledger, entity):
    """Reads everything that is cached from one holder of the lock to the next."""
    return (
        [(each.full_name, each.encoded) for each in filter(None, [ledger.entity(entity.id)])],
        [[each.version for each in ledger.named(full(name))] for name in "az"],
        ledger.statements(entity.id),
        ledger.listing.has_any("table"),
    )


@pytest.mark.parametrize("by", ["writer", "other"])
@pytest.mark.parametrize(
    "change",
    [
        lambda one: one.rename(full("a"), "z"),
        lambda one: one.delete(
            "databaseService:" + full("a").split(".")[0], hard=True, recursive=True
        ),
    ],
    ids=["rename", "erase"],
)
def test_the_next_lock_holder_sees_a_change_to_what_the_last_one_read(
    store, writer, other, by, change
):
    ledger = store.ledger
    with ledger.write_lock:
        [entity] = ledger.named(full("a"))
        before = read(ledger, entity)
    change(Catalog(writer) if by == "writer" else other)
    with ledger.write_lock:
        after = read(ledger, entity)
    assert before != after == read(ledger, entity)


def test_the_next_lock_holder_does_not_see_what_a_failed_write_read_of_itself(
    store, writer, monkeypatch
):
    ledger, append = store.ledger, store.ledger.append
    [entity] = ledger.named(full("a"))
    before = read(ledger, entity)

    def fail(entry):
        append(entry)
        assert read(ledger, entity) != before
        raise InterruptedError

    monkeypatch.setattr(ledger, "append", fail)
    with pytest.raises(InterruptedError):
        patch(writer, "a", "Lost.")
    with ledger.write_lock:
        assert read(ledger, entity) == before


def test_a_released_lock_is_free_though_its_node_sends_nothing_more(url, other):
    with closing(Ledger(url)) as one, closing(Ledger(url)) as two:
        with one.write_lock:
            assert not two.write_lock.acquire(timeout=0.01)
        assert two.write_lock.acquire(
            timeout=5
        )  # Before the database would end a silent transaction.
        two.write_lock.release()


@pytest.mark.parametrize("is_held", [True, False])
def test_a_connection_lost_around_the_release_of_the_lock_is_replaced(
    postgres, url, other, is_held
):
    with closing(Ledger(url)) as ledger:
        with ledger.write_lock:
            if is_held:
                postgres.execute(url, CUT)
        postgres.execute(url, CUT)
        with ledger.write_lock:
            assert len(ledger.named(full("a"))) == 1


def test_a_probe_finds_nothing_new_only_if_the_ledger_says_so(postgres, url, other):
    def is_current():
        if (socket := probe.ask()) is None:
            return False
        select.select([socket], [], [], 60)
        return probe.finds_nothing_new()

    with closing(Ledger(url)) as ledger, closing(ledger.database.probe()) as probe:
        assert not is_current()
        probe.prepare()
        assert is_current()
        other.create_token("job", "reader")
        assert not is_current()
        ledger.database.catch_up()
        assert is_current()
        postgres.execute(url, CUT)
        assert [is_current(), is_current()] == [False, False]
        probe.prepare()
        assert is_current()
