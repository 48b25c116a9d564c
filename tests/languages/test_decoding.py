import io
import json
from datetime import UTC, date, datetime
from decimal import Decimal

import fastavro
import pytest

from kg.languages import UndecodableError
from tests.builders import entity, load
from tests.languages.texts import avro, json_schema, opened, parsed, proto, record

MESSAGES = proto(
    """import "google/protobuf/timestamp.proto";
    message M {
      int64 big_number = 1; optional string note = 2; map<int32, N> by_id = 3; bytes raw = 4;
      google.protobuf.Timestamp at = 5; E e = 6; enum E { A = 0; B = 1; }
      message N { repeated sint32 xs = 1; }
    }
    message Second { string s = 1; }"""
)


def test_avro_from_a_real_library_is_decoded():
    schema = record(
        "R",
        price={"type": "bytes", "logicalType": "decimal", "precision": 9, "scale": 2},
        day={"type": "int", "logicalType": "date"},
        at={"type": "long", "logicalType": "timestamp-millis"},
        raw={"type": "fixed", "name": "F", "size": 2},
        odd="double",
        more={
            "type": "map",
            "values": {"type": "array", "items": ["null", record("S", on="boolean")]},
        },
    )
    more = {"k": [None, {"on": True}]}
    written = {"price": Decimal("-1.50"), "day": date(2024, 2, 29), "at": datetime(2024, 1, 1, tzinfo=UTC), "raw": b"\0\1", "odd": float("nan"), "more": more}  # fmt: skip
    fastavro.schemaless_writer(payload := io.BytesIO(), schema, written)
    assert parsed(avro(schema)).decode(payload.getvalue()) == {
        "price": "-1.50",
        "day": "2024-02-29",
        "at": "2024-01-01T00:00:00+00:00",
        "raw": "AAE=",
        "odd": "NaN",
        "more": more,
    }


@pytest.mark.parametrize(
    ("source", "payload", "expected"),
    [
        (json_schema(opened(**{"a\tb": "integer"})), b'{"a\\tb": 1}', {"a␉b": 1}),
        (
            MESSAGES,
            bytes.fromhex("00 0807 1a07080112030a0103 2201ff 2a020801 3001"),
            {"big_number": 7, "by_id": {"1": {"xs": [-2]}}, "raw": "/w==", "at": "1970-01-01T00:00:01Z", "e": "B"},
        ),
        (json_schema({"$schema": "http://json-schema.org/draft-04/schema#", "contentEncoding": 1}), b'"a"', "a"),
        (MESSAGES, bytes.fromhex("0202 0a0178"), {"s": "x"}),
        (MESSAGES, bytes.fromhex("040002 0a0102"), {"N": {"xs": [1]}}),
    ],
)  # fmt: skip
def test_a_message_becomes_json(source, payload, expected):
    assert json.loads(json.dumps(parsed(source).decode(payload))) == expected


@pytest.mark.parametrize(
    ("source", "payload", "cause"),
    [
        (avro("string"), b"\x0aab", "5 more are needed"),
        (avro("string"), b"\x02\xff", "not UTF-8"),
        (avro("int"), b"\x02\x02", "left over"),
        (avro("long"), b"\xff" * 11, "too long"),
        (avro(["null", "int"]), b"\x01", "no branch"),
        (avro({"type": "array", "items": "null"}), b"\xfe\xff\xff\xff\x7f", "1,000,000 values"),
        (avro(record("R", again="R")), b"", "100 levels"),
        (json_schema({}), b"{", "not JSON"),
        (json_schema(opened(a="integer")), b'{"a": "x"}', "at /a, integer is allowed, not string"),
        (json_schema({"required": ["a"]}), b"{}", '"required"'),
        (MESSAGES, b"", "1 more"),
        (MESSAGES, b"\x02\x08", "no message at the index 4"),
        (MESSAGES, b"\x00\x0a\x05", "not a M"),
        (MESSAGES, b"\x00\x10\x01", "M.note does not hold a string"),
    ],
)
def test_data_that_does_not_match_is_a_clear_error(source, payload, cause):
    with pytest.raises(UndecodableError, match=cause):
        parsed(source).decode(payload)


def test_a_tag_in_any_protobuf_message_masks_its_samples(catalog):
    source = proto("""message Sale { string to = 1; string by = 2; Clerk clerk = 3; }
        message Refund { string to = 1; } message Clerk { string by = 1; }""")
    catalog.ingest(io.BytesIO(source.text.encode()), topic="kafka.till")
    for field in ("Refund.to", "clerk.by"):
        catalog.edit(f"till.{field}", tags=["PII.Sensitive"])
    sent = [json.dumps(parsed(source).decode(bytes([2, i]) + b"\n\2jo")) for i in (2, 4)]
    load(catalog, entity("topic", "kafka.till", sampleData={"messages": sent}))
    shown = catalog.get("till", secrets=True)["sampleData"]["messages"]
    assert [*map(json.loads, shown)] == [{"to": "[masked]"}, {"Clerk": {"by": "[masked]"}}]
