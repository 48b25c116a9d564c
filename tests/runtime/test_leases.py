import time
from contextlib import ExitStack, closing

import pytest

from kg.ledger.crawls import Crawls
from kg.ledger.leases import LeaseLostError, Leases
from kg.ledger.ledger import Ledger, open_database
from kg.ledger.subscribers import Outboxes, Webhook, Webhooks
from kg.model.actors import local_admin
from kg.model.events import EventFilter
from kg.progress import silent
from kg.runtime import polling
from kg.runtime.opening import open_store
from tests.connectors.crawls import file_database
from tests.connectors.test_configuration import configure
from tests.servers import eventually

HOOK = Webhook.of("hook", "http://127.0.0.1:1/", EventFilter(), (), "secret", 0)


@pytest.fixture
def url(postgres):
    return postgres.database()


@pytest.fixture
def node(url):
    """Makes the connections and the leases of one more node."""

    def make(term=600.0):
        database = stack.enter_context(closing(open_database(url)))
        stack.callback((leases := Leases(database, term)).close)
        return database, leases

    with ExitStack() as stack:
        yield make


def cursors(ledger):
    return Webhooks(ledger).all()[0].delivered, Outboxes(ledger.database).find("t").delivered


@pytest.mark.parametrize("is_shared", [False, True], ids=["sqlite", "postgres"])
def test_a_holder_moves_cursors_and_only_forward(request, tmp_path, is_shared):
    place = request.getfixturevalue("url") if is_shared else tmp_path / "ledger"
    with closing(Ledger(place)) as ledger:
        Webhooks(ledger).add(local_admin(), HOOK)
        Outboxes(ledger.database).attend("t")
        leases = Leases(ledger.database, 600)
        eventually((lease := leases.request("work")).is_held)
        for sequence in (5, 3):
            Webhooks(ledger).note(lease, HOOK.replace(delivered=sequence))
            Outboxes(ledger.database).note(lease, "t", sequence, 0)
            assert cursors(ledger) == (5, 5)
        leases.close()


def test_on_sqlite_a_server_that_was_killed_leaves_nothing_to_wait_for(tmp_path):
    for _ in range(2):
        with closing(Ledger(tmp_path / "ledger")) as ledger:
            assert Leases(ledger.database).request("work").is_held()


def test_one_node_has_a_lease_until_it_hands_it_over(node):
    rivals = {leases: leases.request("work") for _, leases in (node(), node(), node())}
    while rivals:
        eventually(lambda: any(lease.is_held() for lease in rivals.values()))
        for number, leases in enumerate(rivals):  # By then, each has tried for both.
            eventually(leases.request(f"own {len(rivals)} {number}").is_held)
        [holder] = [leases for leases, lease in rivals.items() if lease.is_held()]
        holder.close()
        assert not rivals.pop(holder).is_held()


def test_a_lease_is_renewed_and_runs_out_when_its_holder_is_cut_off(node):
    (database, first), (watcher, second) = node(term=2), node()
    eventually((lease := first.request("work")).is_held)
    rival, [(end,)] = second.request("work"), watcher.rows("SELECT expires FROM leases")
    eventually(lambda: watcher.rows(f"SELECT {watcher.dialect.clock} > ?", end + 1000)[0][0])
    assert not rival.is_held()
    database.close()
    eventually(rival.is_held)
    assert not lease.is_held()


@pytest.mark.parametrize("skew", [-86_400, 86_400])
def test_a_nodes_wall_clock_does_not_affect_leases(node, postgres, url, monkeypatch, skew):
    (database, first), (_, second), real = node(), node(), time.time
    eventually(first.request("work").is_held)
    monkeypatch.setattr(time, "time", lambda: real() + skew)
    monkeypatch.setattr(time, "time_ns", lambda: int(time.time() * 10**9))
    rival = second.request("work")
    eventually(second.request("other").is_held)
    assert not rival.is_held()
    left = database.rows(f"SELECT expires - {database.dialect.clock} FROM leases")
    assert [500_000 < each <= 600_000 for (each,) in left] == [True, True]
    postgres.execute(
        url, f"UPDATE leases SET expires = {database.dialect.clock} WHERE name = 'work'"
    )
    eventually(rival.is_held)


@pytest.mark.parametrize("cursor", ["webhook", "topic"])
def test_a_holder_that_has_not_noticed_its_loss_moves_no_cursor(postgres, url, cursor, monkeypatch):
    with closing(Ledger(url)) as ledger:
        Webhooks(ledger).add(local_admin(), HOOK)
        Outboxes(ledger.database).attend("t")
        leases = Leases(ledger.database, 600)
        eventually((lease := leases.request("work")).is_held)
        postgres.execute(url, "UPDATE leases SET holder = 'another'")
        assert lease.is_held()
        with pytest.raises(LeaseLostError):
            if cursor == "webhook":
                Webhooks(ledger).note(lease, HOOK.replace(delivered=5))
            else:
                Outboxes(ledger.database).note(lease, "t", 5, 0)
        assert cursors(ledger) == (0, 0) and not lease.is_held()
        leases.close()


def test_a_crawl_that_outlasts_its_lease_is_not_stored(
    postgres, url, tmp_path, monkeypatch, caplog
):
    def outlasting(*arguments):
        postgres.execute(url, "UPDATE leases SET holder = 'another', expires = expires * 2")
        return crawl(*arguments)

    crawl, source = polling.crawl, file_database("sqlite", tmp_path / "a.db", "CREATE TABLE t (a)")
    monkeypatch.setattr(polling, "crawl", outlasting)
    with closing(open_store(tmp_path / "data", silent, url=url)) as store:
        before, leases = store.ledger.head, Leases(store.ledger.database)
        with closing(polling.Poller(configure(tmp_path, {"url": source}))) as poller:
            poller.start(store, leases)
            [cause] = eventually(
                lambda: [r.cause for r in caplog.records if r.msg == "poll failed"]
            )
        leases.close()
        assert "lost the lease" in cause
        assert (store.ledger.head, Crawls(store.ledger.database).polls()) == (before, {})
