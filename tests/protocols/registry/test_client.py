"""The real confluent-kafka client, its serializers and its deserializers."""

import json
import subprocess
import sys
from importlib import import_module, resources

import pytest
from confluent_kafka.schema_registry import (
    ConfigCompatibilityLevel,
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    ServerConfig,
    header_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.error import SchemaRegistryError
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from kg import Catalog
from tests.builders import names
from tests.connectors.brokers import MockCluster
from tests.protocols.registry.calls import optional, record

ORDER = {"id": 7, "total": {"cents": 250}}
MONEY = 'syntax = "proto3"; package trade; message Money { int64 cents = 1; }'
SALE = """syntax = "proto3"; package trade;
import "common/money.proto"; import "google/protobuf/timestamp.proto";
message Sale { int32 id = 1; Money total = 2; google.protobuf.Timestamp at = 3; }
message Refund { Money paid = 1; }"""


@pytest.fixture(scope="module")
def client(shared_server):
    """Makes a new client on each call, so that nothing comes from a client's caches."""
    token = shared_server.token("streams", "admin")
    settings = {"url": f"{shared_server.url}/registry", "basic.auth.user.info": f"user:{token}"}
    return lambda: SchemaRegistryClient(settings)


def value_of(topic):
    return SerializationContext(topic, MessageField.VALUE, [])


def total_of(server, topic):
    return names(server.owner().ok("GET", "/api/kg/entity", ref=f"{topic}.total")["children"])


def referring(client, language, name, inner, outer):
    client().register_schema(subject := f"money-{language}", Schema(inner, language))
    return Schema(outer, language, [SchemaReference(name, subject, 1)])


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"auto.register.schemas": False, "normalize.schemas": True},
        {"auto.register.schemas": False, "use.latest.version": True},
        {"schema.id.serializer": header_schema_id_serializer},
    ],
)
def test_avro_with_a_reference_round_trips(client, shared_server, settings):
    inner, outer = (
        record("cents:long", name="Money"),
        record("id:int", "total:Money", optional("note")),
    )
    schema, order = referring(client, "AVRO", "Money", inner, outer), ORDER | {"note": "Gift."}
    if "auto.register.schemas" in settings:
        client().register_schema("avro-value", schema)
    sent = AvroSerializer(client(), schema, conf=settings)(order, context := value_of("avro"))
    assert AvroDeserializer(client())(sent, context) == order
    assert client().get_versions("avro-value") == [1]
    assert total_of(shared_server, "avro") == ["cents"]


def test_json_schema_with_a_reference_round_trips(client, shared_server):
    inner = json.dumps({"type": "object", "properties": {"cents": {"type": "integer"}}})
    properties = {"id": {"type": "integer"}, "total": {"$ref": "money.json"}}
    outer = json.dumps({"title": "Order", "type": "object", "properties": properties})
    schema = referring(client, "JSON", "money.json", inner, outer)
    sent = JSONSerializer(schema, client())(ORDER, context := value_of("json"))
    assert JSONDeserializer(None, schema_registry_client=client())(sent, context) == ORDER
    assert total_of(shared_server, "json") == ["cents"]


@pytest.fixture(scope="module")
def sales(tmp_path_factory):
    folder = tmp_path_factory.mktemp("protos")
    (folder / "common").mkdir()
    (folder / "common" / "money.proto").write_text(MONEY)
    (folder / "sale.proto").write_text(SALE)
    known = resources.files("grpc_tools") / "_proto"
    options = ["-I.", f"-I{known}", "--python_out=.", "sale.proto", "common/money.proto"]
    subprocess.run([sys.executable, "-m", "grpc_tools.protoc", *options], cwd=folder, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return import_module("sale_pb2")


@pytest.mark.parametrize("message", ["Sale", "Refund"])
def test_protobuf_with_imports_round_trips(client, shared_server, sales, message):
    sale = sales.Sale(**ORDER, at={"seconds": 1})
    value, kind = (
        sale if message == "Sale" else sales.Refund(paid=sale.total),
        getattr(sales, message),
    )
    sent = ProtobufSerializer(kind, client())(value, context := value_of("proto"))
    assert ProtobufDeserializer(kind, schema_registry_client=client())(sent, context) == value
    assert total_of(shared_server, "proto") == ["cents"]

    latest = client().get_latest_version("proto-value")
    assert "message Sale" in latest.schema.schema_str
    as_text = Schema(SALE, "PROTOBUF", latest.schema.references)
    assert client().lookup_schema("proto-value", as_text).schema_id == latest.schema_id


def test_a_crawl_finds_the_schema_that_a_header_names(client, shared_server, sales, catalog):
    cluster, conf = MockCluster(), {"schema.id.serializer": header_schema_id_serializer}
    counted = json.dumps({"title": "Count", "properties": {"n": {"type": "integer"}}})
    for topic, serializer, value in [
        ("named-avro", AvroSerializer(client(), record("n:int"), conf=conf), {"n": 0}),
        ("named-json", JSONSerializer(counted, client(), conf=conf), {"n": 0}),
        ("named-proto", ProtobufSerializer(sales.Refund, client(), conf), sales.Refund(paid={"cents": 5})),
    ]:  # fmt: skip
        cluster.send(topic, serializer(value, context := value_of(topic)), headers=context.headers)
    by_id = client().get_latest_version("named-avro-value").schema_id.to_bytes(5)
    cluster.send("named-avro", b"\x02", headers={"__value_schema_id": by_id})
    cluster.send("named-json", b'{"n": 1}', headers={"__value_schema_id": b"\1" * 17})

    url = f"{shared_server.url}/registry?token={shared_server.token('crawler', 'reader')}"
    catalog.crawl(cluster.url, registry=url, samples=2, tests=[{"schema": True}])
    found = {
        case.asset: (
            [*map(json.loads, catalog.get(case.asset, secrets=True)["sampleData"]["messages"])],
            case.results[0].details["result"],
        )
        for case in catalog.tests().cases
    }
    assert found == {
        "kafka.named-avro": ([{"n": 0}, {"n": 1}], "2 of the last 2 messages match."),
        "kafka.named-json": (
            [{"n": 0}, {"n": 1}],
            "1 of the last 2 messages match, with 1 naming a schema that the registry lacks.",
        ),
        "kafka.named-proto": ([{"paid": {"cents": 5}}], "1 of the last 1 messages match."),
    }


def test_the_clients_other_calls_work(client):
    first, second = (Schema(record(f"admin:{kind}"), "AVRO") for kind in ("long", "int"))
    schema_id = client().register_schema("admin", first)
    assert not client().test_compatibility("admin", second)
    assert not client().test_compatibility_all_versions("admin", second)
    with pytest.raises(SchemaRegistryError, match="admin: ") as refusal:
        client().register_schema("admin", second)
    assert (refusal.value.http_status_code, refusal.value.error_code) == (409, 409)
    client().set_compatibility("admin", "FORWARD")
    assert client().get_compatibility("admin") == "FORWARD"
    client().set_config("admin", ServerConfig(compatibility_level=ConfigCompatibilityLevel.NONE))
    assert client().delete_config("admin").compatibility_level == "NONE"
    assert client().update_mode("admin", "READONLY") == client().delete_mode("admin") == "READONLY"
    assert (client().get_global_mode(), client().get_contexts()) == ("READWRITE", ["."])
    assert client().get_schema_types() == ["AVRO", "JSON", "PROTOBUF"]
    assert client().get_subjects_by_schema_id(schema_id) == ["admin"]
    assert [each.version for each in client().get_schema_versions(schema_id)] == [1]
    assert client().get_referenced_by("admin", 1) == []
    assert client().delete_version("admin", 1) == 1
    assert client().get_subjects(subject_prefix="adm", deleted_only=True) == ["admin"]
    assert client().delete_subject("admin", permanent=True) == [1]


def avro_with(outer, inner, **more):
    held = json.loads(record(optional(inner, **more), name="Person"))
    aliases = {"aliases": ["buyer"]} if more else {}
    return Schema(record({"name": outer, "type": held, **aliases}), "AVRO")


def protobuf_with(outer, inner):
    held = f"message Person {{ string {inner} = 1; }}"
    order = f"message Order {{ Person {outer} = 1; Person seller = 2; }}"
    return Schema(f'syntax = "proto3"; {order} {held}', "PROTOBUF")


@pytest.mark.parametrize(
    ("topic", "before", "after"),
    [
        ("aliased", avro_with("buyer", "mail"), avro_with("payer", "email", aliases=["mail"])),
        ("numbered", protobuf_with("buyer", "mail"), protobuf_with("payer", "email")),
    ],
    ids=["avro", "protobuf"],
)
def test_a_renamed_field_keeps_peoples_tags(client, shared_server, topic, before, after):
    client().register_schema(f"{topic}-value", before)
    with Catalog.open(shared_server.folder) as catalog:
        catalog.edit(f"{topic}.buyer", description="Who pays.")
        catalog.edit(f"{topic}.buyer.mail", tags="PII.Sensitive")
        client().register_schema(f"{topic}-value", after)
        payer, *others = catalog.get(topic)["messageSchema"]["schemaFields"]
    [email] = payer["children"]
    assert (payer["description"], email["name"]) == ("Who pays.", "email")
    assert names(email["tags"]) == ["PII.Sensitive"]
    assert "PII" not in json.dumps(others)
