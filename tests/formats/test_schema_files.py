"""`ingest FILE --topic REF`."""

import io
import json

import pytest

from kg import Catalog, NotFoundError, UnreadableError, UsageError
from tests.builders import counts, edge, entity, live, load, names, table
from tests.protocols.registry.calls import optional, record

SNIPPET = """// As people paste it.
message Order {
  // The key.
  string id = 1;
  Money total = 2;
}"""
FILES = {
    "order.avsc": record(optional("id", doc="The key."), "total:long"),
    "avro.json": record(optional("id", doc="The key."), "total:long"),
    "order.json": json.dumps({"properties": {"id": {"description": "The key."}, "total": {}}}),
    "order.proto": SNIPPET,
    "pasted.txt": SNIPPET,
}


@pytest.mark.parametrize("name", FILES)
def test_a_schema_file_gives_a_topic_its_fields_and_lineage_runs_from_them(catalog, tmp_path, name):
    (tmp_path / name).write_text(FILES[name])
    load(catalog, entity("topic", "events.orders", partitions=3), table("sales", "amount"))
    report = load(catalog, tmp_path / name, topic="orders")
    assert len(report.warnings) == (2 if FILES[name] == SNIPPET else 0)
    topic = catalog.get("orders")
    assert (topic["partitions"], names(topic["messageSchema"]["schemaFields"])) == (
        3,
        ["id", "total"],
    )
    assert catalog.get("orders.id")["description"] == "The key."
    load(catalog, edge("topic:events.orders", "sales", {"amount": ["total"]}))
    assert [node.full_name for node in catalog.impact("orders.total").nodes] == [
        "wh.db.public.sales.amount"
    ]
    assert counts(load(catalog, tmp_path / name, topic="orders")) == (0, 0, 1, 0)


def schema():
    return io.BytesIO(record("id:int").encode())


def test_a_topic_that_is_new_is_made(catalog):
    for ref in ("one", "topic:kafka.two", "events.shop.orders"):
        load(catalog, schema(), topic=ref)
    assert live(catalog, "om:Topic") == ['events."shop.orders"', "kafka.one", "kafka.two"]
    with pytest.raises(NotFoundError, match="name its service"):
        catalog.ingest(schema(), topic="three")


def test_a_server_accepts_a_schema_file(server, tmp_path):
    (tmp_path / "order.avsc").write_text(record("id:int"))
    with Catalog.open(server.folder) as catalog:
        load(catalog, tmp_path / "order.avsc", topic="kafka.orders")
        assert catalog.get("orders.id")["dataType"] == "INT"


@pytest.mark.parametrize(
    ("name", "text", "topic", "error", "says"),
    [
        ("a.avsc", record(), None, UnreadableError, "Add --topic"),
        ("a.avsc", '{\n"type": }', "k.t", UnreadableError, "a.avsc: line 2"),
        ("a.txt", "Some notes.", "k.t", UnreadableError, "no Avro, Protobuf or JSON Schema"),
        ("a.avsc", record(), "table:wh.db.public.t", UsageError, "Name a topic"),
        ("a.avsc", record(), "", UsageError, "topic"),
    ],
)
def test_a_mistake_is_named(catalog, tmp_path, name, text, topic, error, says):
    load(catalog, table("t"))
    (tmp_path / name).write_text(text)
    with pytest.raises(error, match=says):
        catalog.ingest(tmp_path / name, topic=topic)
    assert live(catalog, "om:Topic") == []


def test_one_topic_takes_one_file(catalog):
    with pytest.raises(UsageError, match="one schema file"):
        catalog.ingest(schema(), schema(), topic="k.t")


def text(written):
    return io.BytesIO(written.encode())


def test_a_schema_decides_which_fields_exist(catalog):
    listed = {"schemaFields": [{"name": "id", "description": "Told."}, {"name": "old"}]}
    load(catalog, entity("topic", "kafka.orders", messageSchema=listed), source="stewards")
    load(catalog, text(record("id:int", "total:long")), topic="orders")
    fields = catalog.get("orders")["messageSchema"]["schemaFields"]
    assert (names(fields), fields[0]["description"]) == (["id", "total"], "Told.")


def test_a_type_whose_definition_is_missing_keeps_its_fields(catalog):
    load(catalog, text(SNIPPET + "message Money { int64 cents = 1; }"), topic="orders")
    load(catalog, text(SNIPPET), topic="orders")
    assert catalog.get("orders.total.cents")["dataType"] == "LONG"
    load(catalog, text(SNIPPET.replace("Money", "int64")), topic="orders")
    assert "children" not in catalog.get("orders.total")
