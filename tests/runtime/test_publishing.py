"""The real client, against librdkafka's mock cluster."""

import json
import signal
import sys
from contextlib import closing

import pytest
from confluent_kafka import KafkaError

from kg import Catalog, MetadataWarning
from kg.ledger.subscribers import Outboxes
from kg.model import times
from tests.builders import load, table
from tests.connectors.brokers import Broker
from tests.connectors.test_configuration import logged
from tests.ledgers import ledger_in
from tests.servers import Server, eventually

TOPIC = "catagraph.events"


@pytest.fixture
def broker():
    with closing(Broker(TOPIC)) as made:
        yield made


def published(broker, server):
    """Waits for every event, checks the form of the messages, and returns their values."""
    feed = server.http.ok("GET", "/api/kg/events", limit=1000)["events"]
    numbers = {str(event["sequence"]).encode() for event in feed}
    eventually(lambda: numbers <= {dict(each.headers())["sequence"] for each in broker.messages()})
    values, partitions, last = [], {}, {}
    for message in broker.messages():
        event, partition = json.loads(message.value()), message.partition()
        assert message.key().decode() == event["id"]
        assert message.headers() == [("sequence", str(event["sequence"]).encode())]
        assert partitions.setdefault(event["id"], partition) == partition
        assert event in values or event["sequence"] > last.get(partition, 0)
        last[partition] = max(event["sequence"], last.get(partition, 0))
        values.append(event)
    return sorted(values, key=lambda event: event["sequence"]), feed


def gauge(server, name):
    start = f'catagraph_kafka_{name}{{topic="{TOPIC}"}} '
    return float(server.http.get("/metrics").text.partition(start)[2].split()[0])


def test_every_event_is_published_once_across_an_outage_and_a_restart(broker, tmp_path):
    with Catalog.open(folder := tmp_path / "data") as catalog:
        load(catalog, *(table(f"t{number}") for number in range(300)))
    with Server(folder, "--kafka-url", broker.url) as server, Catalog.open(folder) as catalog:
        eventually(lambda: gauge(server, "lag") == 0)
        broker.stop()
        for text in "abc":
            catalog.edit("t0", description=text)
        eventually(lambda: gauge(server, "failures"))
        assert gauge(server, "lag") == 3 and logged(server, "publishing failed")
        broker.start()
        eventually(lambda: gauge(server, "lag") == gauge(server, "failures") == 0)
        catalog.edit("t1", description="Just before the stop.")
    with Catalog.open(folder) as catalog:
        catalog.delete("t2")
    with Server(folder, CATAGRAPH_KAFKA_URL=broker.url) as server:
        values, feed = published(broker, server)
    assert values == feed and len(feed) > 305


@pytest.mark.full
def test_nothing_is_lost_to_a_kill_while_the_broker_is_away(broker, tmp_path):
    broker.stop()
    with Server(folder := tmp_path / "data", "--kafka-url", broker.url) as server:
        with Catalog.open(folder) as catalog:
            load(catalog, table("a"), table("b"))
        eventually(lambda: logged(server, "publishing failed"))
        server.stop(signal.SIGKILL)
    broker.start()
    with Server(folder, "--kafka-url", broker.url) as server:
        values, feed = published(broker, server)
    assert values == feed


def test_a_refusal_is_tried_again_and_a_large_event_goes_without_its_content(broker, tmp_path):
    with (
        Server(tmp_path / "data", "--kafka-url", broker.url) as server,
        Catalog.open(server.folder) as catalog,
    ):
        load(catalog, table("a"))
        published(broker, server)
        broker.refuse(KafkaError.TOPIC_AUTHORIZATION_FAILED)
        catalog.edit("a", description="Refused at first.")
        [failure, *_] = eventually(lambda: logged(server, "publishing failed"))
        assert "authorization failed" in failure["error"]
        columns = [
            {"name": f"c{n}", "dataType": "INT", "description": "x" * 9000} for n in range(150)
        ]
        load(catalog, table("b"), table("large") | {"columns": columns}, table("z"))
        values, feed = published(broker, server)
    for event in feed:
        if event["fullyQualifiedName"].endswith(".large"):
            event |= {"entity": None, "changes": [], "truncated": True}
    assert [event for event in feed if event not in values] == []
    assert sum("truncated" in event for event in values) == 1


def test_a_topic_holds_versions_back_until_it_is_abandoned(tmp_path, monkeypatch):
    def after(days):
        later = real() + days * 86_400 * 10**9
        monkeypatch.setattr(times.time, "time_ns", lambda: later)

    real = times.time.time_ns
    with Catalog.open(folder := tmp_path / "data") as catalog:
        load(catalog, table("a"))
        catalog.set_retention("versions", "1d")
    with closing(ledger_in(folder)) as ledger:
        Outboxes(ledger.database).attend("t")
    with Catalog.open(folder) as catalog:
        after(6)
        assert catalog.apply_retention().expired["versions"] == 0
        assert catalog.retention().held_back_by == ["kafka:t"]
        after(8)
        with pytest.warns(MetadataWarning, match="expire unsent"):
            assert catalog.apply_retention().expired["versions"] > 0
        assert catalog.retention().held_back_by == []


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--kafka-url", "http://127.0.0.1:1"], "is as kafka://"),
        (["--kafka-url", "kafka://me:hunter2@127.0.0.1:1"], "Write ${NAME}"),
        (["--kafka-url", "kafka://127.0.0.1:1?sasl.nonsense=1"], "is wrong"),
        (["--kafka-url", "kafka://127.0.0.1:1", "--kafka-topic", "a b"], "letters, digits"),
        (["--kafka-topic", "t"], "needs --kafka-url"),
    ],
)
def test_a_mistake_stops_the_start(cli, monkeypatch, tmp_path, flags, says):
    monkeypatch.setattr("api.http.monitoring.configure_logs", lambda level: None)
    error = cli("serve", "--port", "0", *flags, code=2).err
    assert says in error and "hunter2" not in error and not (tmp_path / ".catagraph").exists()


def test_only_publishing_needs_the_package(tmp_path, cli, monkeypatch):
    (tmp_path / "confluent_kafka.py").write_text("raise ModuleNotFoundError('confluent_kafka')")
    with Server(tmp_path / "data", PYTHONPATH=str(tmp_path)) as server:
        assert "catagraph_kafka_lag{" not in server.http.get("/metrics").text
    monkeypatch.setattr("api.http.monitoring.configure_logs", lambda level: None)
    monkeypatch.setitem(sys.modules, "confluent_kafka", None)
    monkeypatch.delitem(sys.modules, "kg.connectors.streams.producing", raising=False)
    error = cli("serve", "--port", "0", "--kafka-url", "kafka://127.0.0.1:1", code=2).err
    assert "pip install 'catagraph[kafka]'" in error
