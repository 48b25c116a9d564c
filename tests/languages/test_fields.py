import pytest

from kg.languages import parse
from kg.languages.errors import MAX_FIELD_DEPTH, MAX_FIELDS
from tests.builders import entity, load
from tests.languages.texts import (
    avro,
    doubling,
    flat,
    json_schema,
    opened,
    parsed,
    proto,
    record,
    ref,
)

MONEY = record("shop.Money", cents=("long", {"doc": "In cents."}))
ORDERS = [
    avro(
        record(
            "shop.Order",
            at=({"type": "long", "logicalType": "timestamp-millis"}, {"deprecated": True}),
            total=["null", "Money"],
            lines={"type": "array", "items": "Money"},
            fees={"type": "map", "values": "Money"},
            parent=["null", "Order"],
        )
        | {"doc": "An order."},
        {"shop.Money": avro(MONEY)},
    ),
    json_schema(
        opened(
            at={"type": "string", "format": "date-time", "deprecated": True},
            total={"oneOf": [{"type": "null"}, {"$ref": "money.json#/definitions/Money"}]},
            lines={"type": "array", "items": {"$ref": "money.json"}},
            fees={"type": "object", "additionalProperties": {"$ref": "https://shop.test/money.json"}},
            parent={"$ref": "#"},
        )
        | {"$id": "https://shop.test/order.json", "title": "shop.Order", "description": "An order."},
        {"money.json": json_schema(ref("Money") | {"definitions": {"Money": opened(cents={"type": "integer", "description": "In cents."})}})},
    ),
    proto(
        """package shop; import "google/protobuf/timestamp.proto"; import "shop/money.proto";
        /** An order. */
        message Order {
          google.protobuf.Timestamp at = 1 [deprecated = true];
          Money total = 2; repeated Money lines = 3; map<string, Money> fees = 4; Order parent = 5;
        }""",
        {"shop/money.proto": proto("package shop; message Money {\nint64 cents = 1; // In cents.\n}")},
    ),
]  # fmt: skip


@pytest.mark.parametrize("source", ORDERS, ids=lambda source: source.language)
def test_each_language_gives_the_same_tree(source):
    schema = parsed(source)
    fields = flat(schema.fields())
    assert (schema.name, schema.description, schema.warnings) == ("shop.Order", "An order.", ())
    assert {path: f["dataType"] for path, f in fields.items() if "." not in path} == {
        "at": "TIMESTAMP",
        "total": "RECORD",
        "lines": "ARRAY",
        "fees": "MAP",
        "parent": "RECORD",
    }
    assert {path: f["description"] for path, f in fields.items() if "." in path} == dict.fromkeys(
        ["total.cents", "lines.cents", "fees.cents"], "In cents."
    )
    assert [path for path, f in fields.items() if f.get("deprecated")] == ["at"]


def test_branches_of_a_union_share_their_fields():
    either = [record("Card", id="int", last="string"), record("Bank", id="string")]
    fields = flat(parse(avro(record("R", paid=either))).fields())
    assert {path: field["dataTypeDisplay"] for path, field in fields.items()} == {
        "paid": "Card | Bank",
        "paid.id": "int | string",
        "paid.last": "string",
    }


@pytest.mark.parametrize("language", ["AVRO", "JSON", "PROTOBUF"])
def test_exponential_unfolding_is_cut_with_a_warning(language):
    schema = parsed(doubling(language, 35, "string"))
    fields = flat(schema.fields())
    assert len(fields) == MAX_FIELDS
    assert "b.b.b.b.b" in fields
    assert "left out" in schema.warnings[0]


def test_the_catalog_takes_the_deepest_fields_and_the_oddest_names(catalog):
    odd = dict.fromkeys(
        ["", "a.b", "A.B", '"', "\t", "␉", "\x85", "x" * 2000, "x" * 2001], "string"
    )
    chain = {str(n): opened(next=ref(n + 1)) for n in range(99)} | {"99": {}}
    schema = parse(json_schema(opened(deep=ref(0), **odd) | {"definitions": chain}))
    fields = flat(schema.fields())
    assert max(path.count("next") for path in fields) == MAX_FIELD_DEPTH - 1
    assert f"more than {MAX_FIELD_DEPTH} levels" in schema.warnings[0]
    topic = entity("topic", "kafka.orders", messageSchema={"schemaFields": schema.fields()})
    load(catalog, topic)
    stored = catalog.get("topic:kafka.orders")["messageSchema"]["schemaFields"]
    assert flat(stored).keys() == fields.keys()


def test_every_message_of_a_protobuf_file_gives_its_fields():
    schema = parse(
        proto("""message Sale { Money total = 1; bool void = 2; message Undone { string why = 1; } }
        message Money { int64 cents = 1; }
        message Refund { Money total = 1; Line line = 2; message Line { int32 n = 1; } }
        message Void { string by = 1; }""")
    )
    assert " ".join(flat(schema.fields())) == (
        "total total.cents void Refund Refund.total Refund.total.cents Refund.line Refund.line.n "
        "Void_ Void_.by Undone Undone.why"
    )
    assert schema.decode(b"\x02\x06\x0a\x01a") == {"by": "a"}
    assert schema.decode(b"\x02\x02\x08\x07") == {"Money": {"cents": 7}}
