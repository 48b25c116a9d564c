"""A crawl's tests of topics, with the real client and librdkafka's mock cluster."""

import io
import json

import fastavro
import pytest
from confluent_kafka import Producer
from confluent_kafka.admin import OffsetSpec

from kg import UsageError
from kg.connectors.streams import topic_tests
from kg.connectors.streams.sampling import Sampler
from tests.builders import exported
from tests.connectors.brokers import MockCluster
from tests.connectors.registries import FakeRegistry, avro
from tests.connectors.test_configuration import configure

ORDER = avro("Order", "email")
SENT = 1_700_000_000_000


def framed(schema_id):
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, json.loads(ORDER), {"email": "secret@shop.test"})
    return b"\0" + schema_id.to_bytes(4) + payload.getvalue()


@pytest.fixture(scope="module")
def cluster():
    made = MockCluster()
    made.send("good", framed(1), None, framed(1))
    made.send("bad", framed(1), framed(1)[:-3], framed(3), framed(9), b"secret")
    made.send("plain", b'{"n": 1}', b'{"n": "secret"}')
    made.send("busy", *[b"x"] * 150)
    return made


@pytest.fixture
def registry():
    with FakeRegistry() as running:
        for topic in ("good", "bad"):
            running.add(f"{topic}-value", ORDER)
        running.add("other-value", avro("Other", "email"))
        number = {"type": "object", "properties": {"n": {"type": "integer"}}}
        running.add("plain-value", json.dumps(number), schemaType="JSON")
        yield running


def outcomes(catalog):
    return {
        case.asset.removeprefix("kafka."): (
            case.status,
            *(r.details["result"] for r in case.results),
        )
        for case in catalog.tests().cases
    }


def test_recent_messages_are_checked_against_the_schema_and_never_quoted(
    catalog, cluster, registry
):
    assert catalog.crawl(cluster.url, registry=registry.url, tests=[{"schema": True}]).refused == []
    assert outcomes(catalog) == {
        "good": ("Success", "2 of the last 2 messages match."),
        "bad": (
            "Failed",
            "1 of the last 5 messages match, with 1 naming a schema that is not the topic's, 1 "
            "naming a schema that the registry lacks, 1 naming no schema, 1 not fitting the schema.",
        ),
        "plain": ("Failed", "1 of the last 2 messages match, with 1 not fitting the schema."),
        "busy": (None,),
    }
    assert "secret" not in json.dumps(catalog.tests().as_json()) + exported(catalog).decode()
    registry.answers["/subjects"] = registry.answers["/schemas"] = (403, {}, {})
    catalog.crawl(cluster.url, registry=registry.url, tests=[{"schema": True}])
    assert catalog.tests().counts == {"Aborted": 4}
    catalog.crawl(cluster.url)
    assert outcomes(catalog) == {}


def test_the_rate_is_checked_against_the_bounds_of_the_last_rule(
    cli, cluster, tmp_path, monkeypatch
):
    def crawl():
        warned = cli("crawl").err
        cases = cli("tests", "--json").json["cases"]
        return warned, {c["entity"][6:]: c["results"][0]["result"] for c in cases}

    monkeypatch.setattr(topic_tests, "now", lambda: SENT + 1000)
    rules = [{"minRate": 0.25, "window": "10s"}, {"topics": ["b*", "none"], "maxRate": 12}]
    configure(tmp_path, {"url": cluster.url, "tests": rules})
    warned, said = crawl()
    assert '"none" matches nothing' in warned
    assert said == {
        "good": "0.3 messages a second.",
        "bad": "0.5 messages a second.",
        "plain": "0.2 messages a second, fewer than 0.25.",
        "busy": "It could not be run: the broker does not find offsets by time",
    }

    asked, offsets = [], Sampler.offsets
    monkeypatch.setattr(OffsetSpec, "for_timestamp", asked.append)
    monkeypatch.setattr(
        Sampler,
        "offsets",
        lambda s, t, which: offsets(s, t, which) if which else {0: 5, 1: 5, 2: -1},
    )
    assert crawl()[1]["busy"] == "14 messages a second, more than 12." and asked == [SENT - 9000]


def test_commit_markers_do_not_count_as_messages(catalog, monkeypatch):
    def crawl(samples):
        catalog.crawl(cluster.url, samples=samples, tests=[{"minRate": 1, "window": "10s"}])
        return catalog.get("paid", secrets=True)["sampleData"]["messages"], outcomes(catalog)[
            "paid"
        ][1]

    def commit(numbers):
        for number in numbers:
            producer.begin_transaction()
            producer.produce("paid", b"%d" % number, partition=0, timestamp=SENT + number)
            producer.commit_transaction(20)

    cluster = MockCluster()
    settings = {"transactional.id": "till", "linger.ms": 0, "enable.metrics.push": False}
    producer = Producer(settings | {"bootstrap.servers": cluster.location[len("kafka://") :]})
    producer.init_transactions(20)
    producer.list_topics("paid", timeout=20)
    monkeypatch.setattr(topic_tests, "now", lambda: SENT + 1000)
    monkeypatch.setattr(topic_tests, "RECENT", 10)
    commit(range(9))
    assert crawl(1) == (["8"], "0.9 messages a second, fewer than 1.")

    commit(range(9, 20))
    offsets = Sampler.offsets  # The mock finds no offsets by time.
    monkeypatch.setattr(OffsetSpec, "for_timestamp", lambda _: None)
    monkeypatch.setattr(Sampler, "offsets", lambda s, t, at: offsets(s, t, at) if at else {0: 0})
    for counted in (5000, 12):
        monkeypatch.setattr(topic_tests, "COUNTED", counted)
        assert crawl(3) == (["17", "18", "19"], "2 messages a second.")


def test_a_topic_with_no_recent_messages_fails(cli, cluster):
    cli("crawl", cluster.url, "--include", "busy", "--min-rate", "1", "--rate-window", "1d")
    assert "0 messages a second, fewer than 1." in cli("tests", "--failing").out


@pytest.mark.parametrize(
    ("rule", "said"),
    [
        ({"minrate": 1}, 'Did you mean "minRate"'),
        ({"minRate": 2, "maxRate": 1}, "above the most"),
        ({"maxRate": float("nan")}, "a number of messages"),
        ({"minRate": 1, "window": 5}, "is a period"),
        ({"window": "5m"}, "tests nothing"),
        ({"topics": [], "minRate": 1}, "are patterns"),
        ({"schema": True}, "give a Confluent-compatible registry"),
        ("schema", "list of rules"),
    ],
)
def test_a_wrong_rule_is_explained(catalog, cluster, rule, said):
    with pytest.raises(UsageError, match=said):
        catalog.crawl(cluster.url, tests=[rule])
