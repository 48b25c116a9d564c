"""Kafka's topics, settings and groups, against a fake admin client."""

import pytest
from confluent_kafka import KafkaError

from kg import UsageError
from kg.connectors.streams import kafka
from tests.builders import counts, dataset, described, entity, event, live, load, reached, urn
from tests.connectors.brokers import FAKE, FakeAdmin, consumers, problems, refusal
from tests.connectors.crawls import head, warnings
from tests.ledgers import ledger_bytes

ORDERS = {
    "retention.ms": "-1",
    "retention.bytes": "1024",
    "cleanup.policy": "delete, compact",
    "min.insync.replicas": "2",
    "max.message.bytes": "4096",
    "compression.type": "zstd",
    "tier.secret": "hunter2",
}


@pytest.fixture
def cluster(monkeypatch):
    topics = {"orders.v1": dict(ORDERS), "clicks": {}, "__consumer_offsets": {}, "_schemas": {}}
    fake = FakeAdmin(topics, billing=["orders.v1", "clicks"], mail=["orders.v1"])
    monkeypatch.setattr(kafka, "AdminClient", fake)
    return fake


def crawled(catalog, url=FAKE, **options):
    report = catalog.crawl(url, **options)
    assert report.refused == []
    return report


def test_topics_have_their_settings_and_a_repeat_writes_nothing(catalog, cluster):
    assert counts(crawled(catalog)) == (2, 0, 0, 0)
    assert live(catalog, "om:Topic") == ['kafka."orders.v1"', "kafka.clicks"]
    expected = {
        "partitions": 6,
        "replicationFactor": 3,
        "retentionTime": -1,
        "retentionSize": 1024,
        "minimumInSyncReplicas": 2,
        "maximumMessageSize": 4096,
        "cleanupPolicies": ["compact", "delete"],
        "topicConfig": {"compression.type": "zstd"},
    }
    assert catalog.get("orders.v1", secrets=True).items() >= expected.items()
    assert catalog.get("clicks")["retentionTime"] == 604_800_000
    assert catalog.get("messagingService:kafka")["serviceType"] == "Kafka"
    before = head(catalog)
    assert counts(crawled(catalog)) == (0, 0, 2, 0) and head(catalog) == before
    assert [each.name for each in catalog.sources()] == [f"crawl:{FAKE}/topics"]


def test_groups_are_applications_that_consume(catalog, cluster):
    odd = ["com.shop.fraud", "pipeline:x", "0b8f5c1e-7d3a-4f5b-9c1d-2e6a8b7c9d0f", "a@b"]
    cluster.assigned = dict.fromkeys([*odd, "console-consumer-1", "_confluent-x"], ("clicks",))
    cluster.committed["idle"] = ["_schemas"]
    crawled(catalog)
    assert consumers(catalog, "clicks") == sorted([*odd, "billing"])
    assert reached(catalog.impact("orders.v1")) == {"billing": 1, "mail": 1}
    assert len(live(catalog, "cg:Application")) == 6


def test_what_is_removed_from_the_cluster_is_retired_and_can_return(catalog, cluster):
    crawled(catalog)
    del cluster.settings_of["clicks"], cluster.committed["mail"]
    del cluster.settings_of["orders.v1"]["compression.type"]
    crawled(catalog)
    assert live(catalog, "om:Topic") == ['kafka."orders.v1"']
    assert live(catalog, "cg:Application") == consumers(catalog, "orders.v1") == ["billing"]
    assert "topicConfig" not in catalog.get("orders.v1")
    cluster.settings_of["clicks"] = {}
    crawled(catalog)
    assert reached(catalog.impact("clicks")) == {"billing": 1}


@pytest.mark.parametrize(
    ("call", "answer", "says"),
    [
        (("topic", "orders.v1"), refusal(KafkaError.LEADER_NOT_AVAILABLE), "Leader not available"),
        (("settings", "orders.v1"), refusal(), "settings could not be read for orders.v1 (Broker: Topic auth"),
        (("settings", "orders.v1"), "silence", "did not answer in time"),
        (("groups", None), refusal(KafkaError.CLUSTER_AUTHORIZATION_FAILED), "skip=consumers"),
        (("listed", "mail"), refusal(KafkaError.UNSUPPORTED_VERSION), "consumers could not be read ("),
        (("members", "mail"), refusal(KafkaError.GROUP_AUTHORIZATION_FAILED), "read for mail"),
        (("offsets", "mail"), refusal(KafkaError.GROUP_AUTHORIZATION_FAILED), "read for mail"),
    ],
)  # fmt: skip
def test_a_call_that_fails_is_reported_and_clears_nothing(
    catalog, cluster, monkeypatch, call, answer, says
):
    monkeypatch.setattr(kafka, "_GRACE", 0)
    crawled(catalog)
    before, cluster.refused[call] = catalog.get("orders.v1"), answer
    del cluster.settings_of["clicks"]
    assert says in problems(catalog.crawl(f"{FAKE}?timeout=0.1"))
    assert catalog.get("orders.v1") == before
    assert reached(catalog.impact("orders.v1")) == {"billing": 1, "mail": 1}
    assert live(catalog, "om:Topic") == ['kafka."orders.v1"']


def test_a_group_that_cannot_be_read_keeps_no_other(catalog, cluster):
    crawled(catalog)
    cluster.refused["offsets", "mail"], cluster.committed["billing"] = refusal(), ["clicks"]
    catalog.crawl(FAKE)
    assert consumers(catalog, "orders.v1") == ["mail"]


def test_a_cluster_that_stops_answering_gets_no_further_calls(catalog, cluster, monkeypatch):
    monkeypatch.setattr(kafka, "_BATCH", 1)
    cluster.refused["settings", "clicks"] = refusal(KafkaError.REQUEST_TIMED_OUT)
    assert "settings could not be read for clicks, orders.v1" in problems(catalog.crawl(FAKE))
    assert ("settings", "orders.v1") not in cluster.asked


def test_skipped_calls_are_not_made(catalog, cluster):
    crawled(catalog, f"{FAKE}?skip=settings,consumers")
    assert cluster.asked == [] and catalog.get("clicks")["partitions"] == 6


@pytest.mark.parametrize(
    ("include", "exclude", "taken"),
    [
        (["*"], [], ["clicks", "orders.v1"]),
        (["ORDERS.*", "_s*"], [], ["_schemas", "orders.v1"]),
        (["*s*"], ["*.v?"], ["clicks"]),
    ],
)
def test_patterns_choose_topics(catalog, cluster, include, exclude, taken):
    report = crawled(catalog, include=include, exclude=[*exclude, "typo"])
    assert sorted(catalog.get(each)["name"] for each in live(catalog, "om:Topic")) == taken
    assert ['"typo" matches nothing' in each for each in warnings(report)] == [True]
    with pytest.raises(UsageError, match='Nothing matches the included "typo"'):
        crawled(catalog, include=[*include, "typo"])


@pytest.mark.parametrize(("hidden", "exclude"), [({"clicks"}, []), (set(), ["clicks"])])
def test_a_topic_that_is_hidden_or_left_out_stays_until_force(catalog, cluster, hidden, exclude):
    crawled(catalog)
    before, cluster.hidden = head(catalog), hidden
    [warning] = warnings(crawled(catalog, exclude=exclude))
    assert "kafka.clicks" in warning and head(catalog) == before
    crawled(catalog, exclude=exclude, force=True)
    assert live(catalog, "om:Topic") == ['kafka."orders.v1"']


def test_a_cluster_that_shows_no_topic_needs_force(catalog, cluster):
    crawled(catalog)
    cluster.settings_of.clear()
    with pytest.raises(UsageError, match="found no topic"):
        crawled(catalog)
    crawled(catalog, force=True)
    assert live(catalog, "om:Topic") == []


def test_a_second_cluster_retires_nothing_and_brokers_may_come_in_any_order(catalog, cluster):
    crawled(catalog, service="bus")
    cluster.settings_of = {"other": {}}
    crawled(catalog, "kafka://127.0.0.1:2", service="bus")
    assert len(live(catalog, "om:Topic")) == 3
    cluster.settings_of = {"clicks": {}}
    crawled(catalog, "kafka://127.0.0.1:3,127.0.0.1:1", service="bus")
    assert live(catalog, "om:Topic") == ["bus.clicks", "bus.other"]


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("me:${PW}@127.0.0.1:1", {"security.protocol": "SASL_SSL", "sasl.mechanism": "PLAIN", "sasl.password": "p@s+s/&"}),
        ("me:${PW}@127.0.0.1:1?security.protocol=SASL_PLAINTEXT&sasl.mechanism=SCRAM-SHA-512", {"security.protocol": "SASL_PLAINTEXT", "sasl.mechanism": "SCRAM-SHA-512", "sasl.username": "me"}),
        ("127.0.0.1:1,127.0.0.1:2?ssl.key.password=${PW}", {"security.protocol": "SSL", "ssl.key.password": "p@s+s/&", "bootstrap.servers": "127.0.0.1:1,127.0.0.1:2"}),
    ],
)  # fmt: skip
def test_the_login_reaches_the_client_and_not_the_catalog(
    cli, cluster, monkeypatch, tmp_path, rest, expected
):
    monkeypatch.setenv("PW", "p@s+s/&")
    cluster.refused["groups", None] = kafka.KafkaException(KafkaError(58, "p@s+s/& is wrong"))
    outcome = cli("crawl", f"kafka://{rest}", code=1)
    assert cluster.configuration.items() >= (expected | {"allow.auto.create.topics": False}).items()
    assert "*** is wrong" in outcome.out and "s+s" not in outcome.out + outcome.err
    stored = ledger_bytes(tmp_path / ".catagraph")
    assert FAKE.encode() in stored and b"s+s/" not in stored and b"s%2Bs" not in stored


@pytest.mark.parametrize("service_type", ["Kafka", "Confluent", "MSK", "Redpanda"])
def test_every_tools_name_for_a_topic_is_one_topic(catalog, cluster, service_type):
    load(catalog, entity("messagingService", "bus", serviceType=service_type))
    load(catalog, event("load", [dataset("orders.v1", namespace=FAKE)], ["orders"]))
    crawled(catalog, f"{FAKE},127.0.0.1:2")
    load(catalog, described(urn("orders.v1", "kafka")))
    assert live(catalog, "om:Topic") == ['bus."orders.v1"', "bus.clicks"]
    assert (
        catalog.get(f"{FAKE}/orders.v1").items()
        >= {"partitions": 6, "description": "Told."}.items()
    )


def test_impact_runs_from_a_service_through_a_topic_and_a_pipeline_to_a_dashboard(catalog, cluster):
    crawled(catalog)
    load(
        catalog,
        entity("topic", "kafka.clicks", producers=["web"], consumers=["pipeline:flink.load"]),
        entity("pipeline", "flink.load"),
        entity("table", "wh.db.raw.clicks"),
        entity("dashboard", "bi.traffic"),
        {"entityType": "lineage", "fromEntity": "flink.load", "toEntity": "wh.db.raw.clicks"},
        {"entityType": "lineage", "fromEntity": "wh.db.raw.clicks", "toEntity": "bi.traffic"},
    )
    crawled(catalog)
    assert reached(catalog.impact("application:web")) == {
        "kafka.clicks": 1,
        "billing": 2,
        "flink.load": 2,
        "wh.db.raw.clicks": 3,
        "bi.traffic": 4,
    }


@pytest.mark.parametrize(
    "service_type", ["Kinesis", "Pulsar", "PubSub", "RabbitMQ", "ActiveMQ", "SQS", "EventHubs"]
)
def test_a_service_of_each_other_kind_takes_its_platforms_topics(catalog, service_type):
    load(catalog, entity("messagingService", "bus", serviceType=service_type))
    load(catalog, event("load", [dataset("orders", namespace=f"{service_type.lower()}://hub")]))
    assert live(catalog, "om:Topic") == ["bus.orders"]


def test_a_topic_moves_whole_with_its_location_and_keeps_a_new_name(catalog, cluster):
    crawled(catalog)
    catalog.alias(FAKE, "bus")
    catalog.rename("bus.clicks", "taps")
    assert counts(crawled(catalog)) == (0, 0, 2, 0)
    assert live(catalog, "om:Topic") == ['bus."orders.v1"', "bus.taps"]
    assert catalog.get("taps")["retentionTime"] and consumers(catalog, "taps") == ["billing"]
    catalog.remove_source(f"crawl:{FAKE}/topics")
    assert live(catalog, "om:Topic") == live(catalog, "cg:Application") == []
