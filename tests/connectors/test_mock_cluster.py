"""The real Kafka client, against librdkafka's mock cluster."""

import io
import json
import socket
import ssl
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import fastavro
import pytest
import trustme
from confluent_kafka.admin import AdminClient

from kg import Catalog
from kg.connectors.options import TopicPatterns
from kg.connectors.streams import endpoints, kafka
from kg.model.samples import MASK, WITHHELD
from tests.builders import counts, live
from tests.connectors.brokers import FakeAdmin, MockCluster, consumers, fields, problems
from tests.connectors.crawls import file_database, head, warnings
from tests.connectors.registries import FakeRegistry, avro, kept
from tests.connectors.test_configuration import configure, logged
from tests.databases import free_port
from tests.servers import Server, eventually

ORDER = avro("Order", "sku", "email")


@pytest.fixture(scope="module")
def cluster():
    made = MockCluster()
    made.send("clicks", *(json.dumps({"n": n}) for n in range(9)))
    made.send("odd", b"plain", b"\xff\xfe", None, b"x" * 70_000)
    payload = io.BytesIO()
    fastavro.schemaless_writer(payload, json.loads(ORDER), {"sku": "A1", "email": "jo@shop.test"})
    framed = [b"\0" + schema_id.to_bytes(4) + payload.getvalue() for schema_id in (1, 9)]
    made.send("orders", *framed, framed[0][:-3])
    return made


@pytest.fixture
def registry():
    with FakeRegistry() as running:
        running.add("orders-value", ORDER)
        running.add("elsewhere-value", avro("Other", "x"))
        yield running


def samples(catalog, topic):
    return catalog.get(topic, secrets=True).get("sampleData", {}).get("messages")


def test_topics_are_stored_though_the_cluster_lacks_the_other_calls(cli, cluster):
    outcome = cli("crawl", f"{cluster.location}?timeout=1", "--json", code=1)
    assert outcome.json["created"] == 3 and outcome.err == ""
    said = "\n".join(each["message"] for each in outcome.json["refused"])
    assert "settings could not be read for clicks, odd, orders" in said
    assert "consumers could not be read (" in said
    topic = cli("get", f"{cluster.location}/clicks", "--secrets", "--json").json
    assert (topic["partitions"], topic["replicationFactor"]) == (4, 1) and "sampleData" not in topic


def test_the_real_client_takes_the_calls_about_a_group(catalog, cluster, monkeypatch):
    fake = FakeAdmin({}, billing=["clicks"])
    monkeypatch.setattr(AdminClient, "list_consumer_groups", fake.list_consumer_groups)
    url = f"{cluster.location}?skip=settings&timeout=2"
    assert "for billing (Local: Required feature" in problems(catalog.crawl(url))
    fake.assigned["billing"] = ["clicks"]
    monkeypatch.setattr(AdminClient, "describe_consumer_groups", fake.describe_consumer_groups)
    cluster.requests()
    catalog.crawl(url)
    assert "OffsetFetch" in cluster.requests() and consumers(catalog, "clicks") == ["billing"]


def test_sampling_takes_the_last_messages_and_leaves_no_trace(catalog, cluster):
    cluster.requests()
    assert catalog.crawl(cluster.url, samples=4, include=["clicks", "odd"]).refused == []
    reading = {"ApiVersion", "Metadata", "FindCoordinator", "ListOffsets", "Fetch"}
    assert {"Fetch"} <= cluster.requests() <= reading
    assert cluster.topics() == {"clicks", "odd", "orders"}
    assert [json.loads(each)["n"] for each in samples(catalog, "clicks")] == [5, 6, 7, 8]
    assert samples(catalog, "odd") == ["plain", "base64://4=", "null", "[left out: a message of 70,000 bytes]"]  # fmt: skip
    before = head(catalog)
    catalog.crawl(cluster.url, samples=4, include=["clicks", "odd"])
    assert head(catalog) == before
    catalog.crawl(cluster.url)
    assert samples(catalog, "clicks") is None


def test_a_registry_decodes_samples_and_a_later_tag_masks_them(catalog, cluster, registry):
    def crawl():
        return catalog.crawl(cluster.url, registry=registry.url, samples=3, include=["orders"])

    assert "The registry has no schema 9" in "".join(warnings(crawl()))
    assert live(catalog, "om:Topic") == ["kafka.orders"]
    assert fields(catalog, "orders") == ["sku", "email"]
    decoded, *others = samples(catalog, "orders")
    assert json.loads(decoded) == {"sku": "A1", "email": "jo@shop.test"}
    assert [each[:7] for each in others] == ["base64:"] * 2
    catalog.edit("kafka.orders.email", tags=["PII.Sensitive"])
    masked = [f'{{"sku":"A1","email":"{MASK}"}}', WITHHELD, WITHHELD]
    assert samples(catalog, "orders") == masked
    assert counts(crawl()) == (0, 0, 1, 0) and samples(catalog, "orders") == masked


@pytest.mark.full
def test_a_failing_registry_loses_neither_topics_nor_stored_schemas(catalog, cluster, registry):
    catalog.crawl(cluster.url, registry=registry.url, samples=3, include=["orders"])
    before = catalog.get("orders", secrets=True)
    down = f"http://127.0.0.1:{free_port()}"
    report = catalog.crawl(cluster.url, registry=down, samples=3, exclude=["odd"])
    assert "keeps the schemas" in problems(report) and "samples could not" in problems(report)
    assert catalog.get("orders", secrets=True) == before and len(samples(catalog, "clicks")) == 3


def test_a_missing_topic_stays_if_the_broker_does_not_say_that_it_has_gone(cluster):
    """The mock has no controller, so it never answers that question."""
    endpoint = endpoints.parse(f"{cluster.url}&timeout=2")
    assert kafka.read(endpoint, TopicPatterns((), ()), "any", ["gone"]).out_of_sight == ["gone"]


def test_a_topic_that_is_left_out_keeps_its_schema(catalog, cluster, registry):
    catalog.crawl(cluster.url, registry=registry.url)
    before = head(catalog)
    report = catalog.crawl(cluster.url, registry=registry.url, include=["odd"])
    assert "orders-value" in str(report.warnings) and head(catalog) == before
    catalog.crawl(cluster.url, registry=registry.url, include=["odd"], force=True)
    assert live(catalog, "om:Topic") == ["kafka.odd"]


def test_subjects_bind_to_the_brokers_topics_and_not_to_others_of_the_same_name(
    catalog, cluster, registry
):
    catalog.ingest({"entityType": "topic", "fullyQualifiedName": "rabbitmq.orders"})
    assert catalog.crawl(cluster.url, registry=registry.url).refused == []
    assert fields(catalog, "kafka.orders") and not fields(catalog, "rabbitmq.orders")


@pytest.mark.full
def test_the_server_polls_a_broker_with_its_registry(cluster, registry, tmp_path):
    registry.authorization = "Bearer hunter2"
    source = {"url": cluster.url, "registry": f"{registry.url}?token=${{TOKEN}}", "samples": 3}
    file = configure(tmp_path, source, bindings={cluster.location: "bus"})
    with (
        Server(tmp_path / "data", "--config", file, TOKEN="hunter2") as server,
        Catalog.open(server.folder) as catalog,
    ):
        eventually(lambda: logged(server, "polled"))
        assert fields(catalog, "bus.orders") and "A1" in samples(catalog, "bus.orders")[0]
        assert counts(catalog.crawl(cluster.url, samples=3, include=["clicks"]))[2:] == (1, 0)
    assert "hunter2" not in server.log_text


def test_a_cluster_that_is_down_is_unavailable(cli, monkeypatch):
    monkeypatch.setenv("PW", "hunter2")
    url = f"kafka://me:${{PW}}@127.0.0.1:{free_port()}?timeout=0.3"
    error = cli("crawl", url, code=3).err
    assert "Connection refused" in error and error.count("\n") == 1 and "hunter2" not in error


@pytest.mark.parametrize("is_trusted", [True, False])
@pytest.mark.full
def test_a_brokers_certificate_is_checked(cli, tmp_path, is_trusted):
    ca, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    ca.issue_cert("127.0.0.1").configure_cert(context)
    (ca if is_trusted else trustme.CA()).cert_pem.write_to_path(tmp_path / "ca.pem")

    def first_request():
        with context.wrap_socket(listener.accept()[0], server_side=True) as connection:
            return connection.recv(1024)

    with socket.create_server(("127.0.0.1", 0)) as listener, ThreadPoolExecutor() as pool:
        listener.settimeout(20)
        received, port = pool.submit(first_request), listener.getsockname()[1]
        error = cli(
            "crawl", f"kafka://127.0.0.1:{port}?ssl.ca.location=ca.pem&timeout=1", code=3
        ).err
    if is_trusted:
        assert b"catagraph" in received.result()
    else:
        assert "certificate verify failed" in error and received.exception()


@pytest.mark.full
def test_each_kind_of_crawl_loads_only_its_own_libraries(cluster, tmp_path):
    file_database("sqlite", tmp_path / "a.db", "CREATE TABLE t (a)")
    script = "import sys, kg; kg.Catalog.open(None).crawl(sys.argv[1]); print(*sys.modules)"
    heavy = {"sqlalchemy", "confluent_kafka", "boto3"}
    for url, own in (
        (cluster.url, "confluent_kafka"),
        (f"sqlite:///{tmp_path}/a.db", "sqlalchemy"),
    ):
        loaded = subprocess.check_output([sys.executable, "-c", script, url], text=True).split()
        assert heavy.intersection(loaded) == {own}


@pytest.mark.full
def test_our_own_registry_gives_fields_and_decodes_each_language(server, tmp_path):
    money = {"name": "money.proto", "subject": "shop/money.proto", "version": 1}
    proto = 'syntax = "proto3"; import "money.proto"; message Order { string sku = 1; Money total = 2; }'
    written = {
        "shop%2Fmoney.proto": ("PROTOBUF", 'syntax = "proto3"; message Money { string unit = 1; }', [], None),
        "p-value": ("PROTOBUF", proto, [money], b"\0\x0a\x02A1\x12\x03\x0a\x01E"),
        "a-value": ("AVRO", avro("Order", "sku"), [], b"\x04A1"),
        "j-value": ("JSON", '{"type": "object", "properties": {"sku": {}}}', [], b'{"sku": "A1"}'),
    }  # fmt: skip
    cluster = MockCluster()
    for subject, (language, text, references, payload) in written.items():
        body = {"schemaType": language, "schema": text, "references": references}
        schema_id = server.http.ok("POST", f"/registry/subjects/{subject}/versions", body)["id"]
        if payload:
            cluster.send(subject[0], b"\0" + schema_id.to_bytes(4) + payload)
    server.http.ok("PUT", "/registry/config/a-value", {"compatibility": "FULL"})
    url = f"{server.url}/registry?token={server.token('crawler', 'reader')}"
    with Catalog.open(tmp_path / "own") as catalog:
        assert counts(catalog.crawl(url)) == (3, 0, 0, 0)
        assert catalog.get("kafka.p.total.unit") and fields(catalog, "j") == ["sku"]
        assert catalog.crawl(cluster.url, registry=url, samples=1).refused == []
        assert live(catalog, "om:Topic") == ["kafka.a", "kafka.j", "kafka.p"]
        assert [json.loads(samples(catalog, f"kafka.{each}")[0]) for each in "ajp"] == [
            {"sku": "A1"},
            {"sku": "A1"},
            {"sku": "A1", "total": {"unit": "E"}},
        ]
    levels = [kept(tmp_path / "own", each)["level"] for each in ("a-value", "j-value")]
    assert levels == ["FULL", "BACKWARD"]
