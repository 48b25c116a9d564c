"""Several real servers on one PostgreSQL."""

import signal
import threading
from contextlib import ExitStack, closing

import psycopg
import pytest

from kg import Catalog
from tests.builders import entity, load, table
from tests.connectors.brokers import Broker
from tests.connectors.crawls import file_database
from tests.connectors.test_configuration import configure, logged
from tests.runtime.test_messages import mailbox
from tests.runtime.test_publishing import TOPIC, published
from tests.runtime.test_webhooks import LOOPBACK, names_in, receiver
from tests.servers import Server, eventually


class Cluster(ExitStack):
    def __init__(self, postgres, folder):
        super().__init__()
        self.url, self._postgres, self._folder = postgres.database(), postgres, folder
        self.broker = self.enter_context(closing(Broker(TOPIC)))
        self.nodes = []

    def start(self, count, *flags):
        flags = (*flags, "--kafka-url", self.broker.url, "--log-level", "debug")
        for _ in range(count):
            folder = self._folder / f"node{len(self.nodes)}"
            self.nodes.append(self.enter_context(Server(folder, *flags, CATAGRAPH_LEDGER=self.url)))
            eventually(lambda: len(self.holders()) >= 5)  # So the first node holds every lease.
        return self.nodes[-count:]

    def on(self, node):
        return self.enter_context(Catalog.open(node.folder))

    def rows(self, sql):
        with psycopg.connect(self.url) as connection:
            return connection.execute(sql).fetchall()

    def holders(self):
        """The process id of each lease's holder."""
        return {name: int(who.split()[1]) for name, who, _ in self.rows("SELECT * FROM leases")}

    def has_noted_all(self):
        sql = "SELECT delivered FROM webhooks UNION SELECT delivered FROM outboxes"
        return self.rows(sql) == self.rows("SELECT max(sequence) FROM log")

    def admit(self, is_admitted):
        """Makes the database unreachable for the nodes, or reachable again."""
        server, _, name = self.url.rpartition("/")
        for sql in (
            f"ALTER DATABASE {name} ALLOW_CONNECTIONS {is_admitted}",
            f"""SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = '{name}' AND NOT {is_admitted}""",
        ):
            self._postgres.execute(f"{server}/postgres", sql)


@pytest.fixture
def cluster(postgres, tmp_path, key):
    with Cluster(postgres, tmp_path) as made:
        yield made


def write(catalogs, names):
    for number, name in enumerate(names):
        load(catalogs[number % len(catalogs)], table(name))


def test_work_is_done_once_and_is_handed_over_at_a_stop(cluster, tmp_path):
    source = file_database("sqlite", tmp_path / "a.db", "CREATE TABLE crawled (a)")
    broken = f"sqlite:///{tmp_path}/gone.db"
    file = configure(tmp_path, {"url": source, "service": "a"}, {"url": broken, "service": "b"})
    first, second = cluster.start(2, "--config", file)
    there, here = cluster.on(first), cluster.on(second)
    eventually(lambda: len(cluster.rows("SELECT * FROM polls")) == 2)
    assert [bool(each.errors) for each in here.sources()] == [False, True]
    assert here.get("crawled")
    with receiver() as (old_url, old), receiver() as (url, requests):
        here.add_webhook("hook", old_url, types="table", allow=LOOPBACK)
        write([here, there], "abcdef")
        eventually(lambda: len(old) >= 6)
        here.remove_webhook("hook")
        here.add_webhook("hook", url, types="table", kinds="created", allow=LOOPBACK)
        write([here, there], "ghi")
        load(here, table("brief", expiresAt="2001-01-01T00:00:00Z"))
        eventually(lambda: here.get("brief", deleted=True)["deleted"] and len(requests) >= 4)
        assert set(cluster.holders().values()) == {first.process.pid}
        assert (first.stop(), logged(second, "expired")) == (0, [])
        assert first.process.pid not in cluster.holders().values()
        write([here], "jk")
        load(here, table("later", expiresAt="2001-01-01T00:00:00Z"))
        eventually(lambda: logged(second, "expired") and cluster.has_noted_all())
    assert names_in(old) == [*"abcdef"]
    assert names_in(requests) == [*"ghi", "brief", *"jk", "later"]
    values, feed = published(cluster.broker, second)
    assert values == feed and len(cluster.holders()) == 7
    for node, polls in ((first, 1), (second, 0)):
        assert len(logged(node, "polled")) == len(logged(node, "poll failed")) == polls
        assert [(line["kind"], line["count"]) for line in logged(node, "expired")] == [
            ("entities", 1)
        ]


def test_two_nodes_send_a_message_once(cluster):
    first, second = cluster.start(2)
    there, here = cluster.on(first), cluster.on(second)
    with mailbox() as (url, mails):
        load(here, entity("team", "etl"), *(table(name, owners=["etl"]) for name in "ab"))
        here.add_channel("mail", "team:etl", url, allow=LOOPBACK)
        load(here, table("a", deprecated=True), table("b", deprecated=True), source="x")
        assert there.inbox().news == here.inbox().news == []  # Each node works out the news.
        eventually(lambda: mails)
        assert first.stop() == 0
        here.rename("a", "c")
        eventually(lambda: cluster.rows("SELECT delivered FROM channels") == [(3,)])
    assert [mail["subject"] for mail in mails] == ["Catagraph: 2 updates", "Catagraph: 1 update"]


@pytest.mark.full
def test_work_goes_on_after_its_holder_is_killed(cluster, tmp_path):
    source = file_database("sqlite", tmp_path / "a.db", "CREATE TABLE crawled (a)")
    file = configure(tmp_path, {"url": source, "every": "1s"})
    first, *others = cluster.start(3, "--config", file)
    catalogs, released = [cluster.on(node) for node in others], threading.Event()
    with receiver(lambda count: (count != 5 or released.wait()) and 200) as (url, requests):
        try:
            catalogs[0].add_webhook("hook", url, types="table", allow=LOOPBACK)
            write([cluster.on(first), *catalogs], "abcd")
            eventually(cluster.has_noted_all)
            write(catalogs, "ef")
            eventually(lambda: len(requests) == 5)
            assert not any(logged(node, "polled") for node in others)
            first.stop(signal.SIGKILL)
        finally:
            released.set()
        write(catalogs, "ghi")
        eventually(cluster.has_noted_all)
    assert names_in(requests) == [*"abcde", *"efghi"]  # The delivery of e was never acknowledged.
    values, feed = published(cluster.broker, others[0])
    assert [event for event in feed if event not in values] == []
    eventually(lambda: sum(len(logged(node, "polled")) for node in others) >= 3)
    assert sorted(bool(logged(node, "polled")) for node in others) == [False, True]


@pytest.mark.full
def test_a_holder_that_wakes_from_a_freeze_does_no_more(cluster):
    first, second = cluster.start(2)
    here, released = cluster.on(second), threading.Event()
    with receiver(lambda count: (count != 1 or released.wait()) and 200) as (url, requests):
        here.add_webhook("hook", url, types="table", allow=LOOPBACK)
        load(here, *map(table, "abc"))
        eventually(lambda: requests)
        first.process.send_signal(signal.SIGSTOP)
        try:
            released.set()
            eventually(lambda: len(requests) == 4 and cluster.has_noted_all(), 60)
            eventually(lambda: set(cluster.holders().values()) == {second.process.pid})
        finally:
            first.process.send_signal(signal.SIGCONT)
        eventually(lambda: len(logged(first, "lease lost")) == len(cluster.holders()))
        write([cluster.on(first)], "d")
        eventually(cluster.has_noted_all)
        assert first.stop() == 0
    assert names_in(requests) == [*"aabcd"]
    assert set(cluster.holders().values()) == {second.process.pid}


@pytest.mark.full
def test_work_resumes_quietly_after_an_outage_of_the_database(cluster, tmp_path):
    source = file_database("sqlite", tmp_path / "a.db", "CREATE TABLE crawled (a)")
    nodes = cluster.start(2, "--config", configure(tmp_path, {"url": source, "every": "1s"}))
    catalogs = [cluster.on(node) for node in nodes]

    def polls():
        return sum(len(logged(node, "polled")) for node in nodes)

    with receiver() as (url, requests):
        catalogs[1].add_webhook("hook", url, types="table", kinds="created", allow=LOOPBACK)
        write(catalogs, "ab")
        eventually(cluster.has_noted_all)
        leases = len(cluster.holders())
        cluster.admit(False)
        eventually(lambda: len(logged(nodes[0], "lease lost")) == leases)
        before = polls()
        cluster.admit(True)
        write(catalogs, "cd")
        load(catalogs[0], table("brief", expiresAt="2001-01-01T00:00:00Z"))
        eventually(lambda: catalogs[1].get("brief", deleted=True)["deleted"])
        eventually(lambda: cluster.has_noted_all() and polls() > before)
    assert names_in(requests) == [*"abcd", "brief"]
    values, feed = published(cluster.broker, nodes[1])
    assert values == feed
    for node in nodes:
        warnings = [(e["message"], e.get("lease")) for e in node.log if e["level"] == "warning"]
        assert max(map(warnings.count, warnings)) <= 4, warnings
