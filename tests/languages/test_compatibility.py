import pytest

from kg.errors import UsageError
from kg.languages import LEVELS, SchemaSource, conflicts, conflicts_at_level
from tests.languages.texts import (
    avro,
    closed,
    doubling,
    json_schema,
    opened,
    parsed,
    proto,
    record,
)

LATEST = {"$schema": "https://json-schema.org/draft/2020-12/schema"}


def tagged(tag, **properties):
    return opened(kind={"const": tag}, **properties) | {"required": ["kind"]}


def tree(value):
    return json_schema(opened(value=value, next={"anyOf": [{"type": "null"}, {"$ref": "#"}]}))


def money(kind):
    return proto(
        'import "m"; message M { Money a = 1; }',
        {"m": proto(f"message Money {{ {kind} cents = 1; }}")},
    )


def stamped(kind, logical):
    return avro(record("R", at={"type": kind, "logicalType": logical, "precision": 4}))


def parcel(body, syntax="proto3"):
    return SchemaSource("PROTOBUF", f'syntax = "{syntax}"; message Parcel {{ {body} }}')


def imported(package, kind):
    inner = proto(f"package {package}; message Stamp {{ {kind} price = 1; }}")
    return proto(f'import "s"; message Parcel {{ {package}.Stamp stamp = 1; }}', {"s": inner})


def nulls(**counts):
    return json_schema(LATEST | {"contains": {"type": "null"}} | counts)


ROUTES = parcel("oneof by { bool air = 1; bool sea = 2; bool rail = 3; }")

# The writer, the reader, and a part of the reason for each path.
CASES = [
    (
        avro(record("R", home=record("A", zip="string"), work=["null", "A"], gone="int")),
        avro(record("R", home=record("A", zip="int"), work=["null", "A"], new="int")),
        {"home.zip": "is int in v2, which cannot read string from v1", "work.zip": "cannot read string", "new": "Give it a default"},
    ),
    (avro(record("R", a=["null", "int"])), avro(record("R", a="long")), {"a": "Allow null in both"}),
    (avro(record("R", a="long", n=["null", "R"])), avro(record("R", a="int", n=["null", "R"])), {"a": "cannot read long"}),
    (avro(record("R")), avro(record("S")), {"": 'list "R" in the "aliases" of S'}),
    (avro("string"), json_schema({}), {"": "The language is JSON Schema in v2 but Avro in v1"}),
    (json_schema(opened(a="string")), json_schema(opened(a="string", b="string")), {"b": 'Set "additionalProperties": false'}),
    (json_schema(opened(a="string")), json_schema(opened(a="string", b={"description": "Any."})), {}),
    (json_schema(closed(a="string", b="null")), json_schema(closed(a="integer") | {"required": ["c"]}), {"a": "cannot read string", "b": "forbids it", "c": "is required in v2"}),
    (json_schema(opened(a={"pattern": "^a"})), json_schema(opened(a={"pattern": "^a+"})), {"a": "cannot decide"}),
    (json_schema(opened(a={"enum": [1, True]})), json_schema(opened(a={"enum": [1.0]})), {"a": "cannot read boolean"}),
    (json_schema({"multipleOf": 0.3}), json_schema({"multipleOf": 0.1}), {}),
    (json_schema({"oneOf": [tagged("a")]}), json_schema({"oneOf": [tagged("b"), tagged("a")]}), {}),
    (json_schema({"oneOf": [tagged("a", x="number"), tagged("b")]}), json_schema({"oneOf": [tagged("b"), tagged("a", x="integer")]}), {"x": "cannot read number"}),
    (json_schema({"enum": [*map(str, range(5000))]}), json_schema({"enum": [*map(str, range(5001))]}), {}),
    (tree("integer"), tree("number"), {}),
    (tree("number"), tree("integer"), {"value": "cannot read number"}),
    (json_schema(LATEST | closed(a="null")), json_schema(LATEST | opened(a="null", b="null") | {"unevaluatedProperties": False}), {}),
    (json_schema(LATEST), json_schema(LATEST | {"allOf": [{}], "unevaluatedProperties": False}), {"": "cannot decide"}),
    (json_schema({"type": "array"}), json_schema({"prefixItems": [{"type": "null"}]}), {"": "The type is null in v2"}),
    (money("int64"), money("string"), {"a.cents": "is string in v2, which cannot read int64 from v1"}),
    (
        proto("message M { A a = 1; map<int32, A> b = 2; int32 c = 3; } message A { int32 x = 1; } message Z { int32 z = 1; }"),
        proto("message M { A a = 1; map<int32, A> bb = 2; int32 c = 4; } message A { float x = 1; } message Z { float z = 1; }"),
        {"a.x": "cannot read int32", "bb.x": "cannot read int32", "c": "Keep the number", "Z.z": "The field Z.z"},
    ),
    (
        SchemaSource("PROTOBUF", 'edition = "2023"; message M {}'),
        SchemaSource("PROTOBUF", 'edition = "2023"; message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED]; }'),
        {"a": "is required in v2"},
    ),
    (stamped("long", "timestamp-millis"), stamped("long", "timestamp-micros"), {"at": "Keep the logical type"}),
    (stamped("long", "timestamp-millis"), stamped("long", "local-timestamp-millis"), {"at": "misread"}),
    (stamped("int", "date"), stamped("long", "time-micros"), {"at": "misread"}),
    (stamped("bytes", "decimal"), avro(record("R", at="string")), {"at": "misread"}),
    (stamped("bytes", "decimal"), stamped("bytes", "big-decimal"), {"at": "misread"}),
    (avro(record("R", at="long")), stamped("long", "timestamp-nanos"), {}),
    (stamped("long", "ours"), stamped("long", "theirs"), {}),
    (nulls(minContains=3), nulls(minContains=2), {}),
    (nulls(minContains=2), nulls(minContains=3), {"": "contains"}),
    (json_schema({"enum": [[None]]}), nulls(minContains=2), {"": "A value may be"}),
    (nulls(minContains=0), nulls(), {"": "contains"}),
    (nulls(maxContains=2), nulls(maxContains=3), {}),
    (nulls(maxContains=3), nulls(maxContains=2), {"": "contains"}),
    (nulls(maxContains=2), nulls(maxContains=2, contains={}), {"": "contains"}),
    (parcel("repeated string notes = 1;"), parcel("string notes = 1;"), {"notes": "is repeated in v1 but single in v2"}),
    (parcel("repeated Parcel inner = 1;"), parcel("Parcel inner = 1;"), {"inner": "is repeated in v1"}),
    (parcel("string notes = 1;"), parcel("repeated string notes = 1;"), {}),
    (parcel("required bool paid = 1;", "proto2"), parcel("", "proto2"), {"paid": "is required in v1 but missing from v2"}),
    (ROUTES, parcel("oneof via { bool air = 1; bool sea = 2; }"), {"rail": "take the oneof for unset"}),
    (ROUTES, parcel("bool air = 1; bool sea = 2;"), {"rail": "take the oneof for unset"}),
    (ROUTES, parcel("oneof by { bool foot = 4; }"), dict.fromkeys(("air", "sea", "rail"), "unset")),
    (ROUTES, parcel("bool air = 1; oneof by { bool sea = 2; bool rail = 3; }"), {}),
    (ROUTES, parcel("oneof by { bool air = 1; } oneof or { bool sea = 2; bool rail = 3; }"), {}),
    (ROUTES, parcel(""), {}),
    (imported("post", "int32"), imported("mail", "int32"), {}),
    (imported("post", "int32"), imported("mail", "float"), {"stamp.price": "cannot read int32"}),
]  # fmt: skip


@pytest.mark.parametrize(("writer", "reader", "expected"), CASES)
def test_every_offending_field_is_named_with_its_reason(writer, reader, expected):
    found = conflicts(parsed(reader), parsed(writer), reader_name="v2", writer_name="v1")
    reasons = {".".join(conflict.path): conflict.reason for conflict in found}
    assert reasons.keys() == expected.keys()
    assert {path: reasons[path] for path in expected if expected[path] not in reasons[path]} == {}


@pytest.mark.parametrize(("language", "other"), [("AVRO", "int"), ("JSON", "null"), ("PROTOBUF", "bool")])  # fmt: skip
def test_a_fault_with_exponentially_many_paths_is_found(language, other):
    old, new = (parsed(doubling(language, 35, leaf)) for leaf in ("string", other))
    [conflict] = conflicts(new, old)
    assert "cannot read string" in conflict.reason


def test_exponential_choices_end_undecided():
    choices = [{"anyOf": [{"minimum": -n}, {"maximum": n}]} for n in range(40)]
    [conflict] = conflicts(
        parsed(json_schema({"multipleOf": 2})), parsed(json_schema({"allOf": choices}))
    )
    assert "cannot decide" in conflict.reason


@pytest.mark.parametrize(
    ("level", "expected"),
    [
        ("NONE", []),
        ("BACKWARD", [("new", "v2")]),
        ("BACKWARD_TRANSITIVE", [("new", "v2"), ("new", "v1")]),
        ("FORWARD", [("two", "v2")]),
        ("FORWARD_TRANSITIVE", [("two", "v2"), ("one", "v1")]),
        ("FULL", [("new", "v2"), ("two", "v2")]),
        ("FULL_TRANSITIVE", [("new", "v2"), ("two", "v2"), ("new", "v1"), ("one", "v1")]),
    ],
)
def test_a_level_picks_directions_and_versions(level, expected):
    one, two, new = (parsed(avro(record("R", **{name: "int"}))) for name in ("one", "two", "new"))
    found = conflicts_at_level(level, new, [("v1", one), ("v2", two)])
    assert [(c.path[0], "v1" if "v1" in c.reason else "v2") for c in found] == expected
    assert level in LEVELS
    assert conflicts_at_level(level, new, []) == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("reserved 2;", "bool nick = 2;", "Parcel.nick has the number 2, which v1 reserves"),
        ("reserved 2 to 4;", "reserved 2, 3;", 'Keep "reserved 2 to 4;"'),
        ("enum E { A = 0; reserved 1 to 2; }", "enum E { A = 0; B = 2; }", "Parcel.E.B has the number 2"),
        ("reserved 2 to 4;", "reserved 4, 2 to 3, 9; bool next = 5;", None),
        ("bool nick = 2;", "reserved 2;", None),
    ],
)  # fmt: skip
def test_a_reserved_number_stays_reserved_at_every_level_but_none(old, new, said):
    for level in LEVELS:
        found = conflicts_at_level(level, parsed(parcel(new)), [("v1", parsed(parcel(old)))])
        assert [said in each.reason for each in found] == [True] * bool(said and level != "NONE")


def test_an_unknown_level_is_an_error():
    with pytest.raises(UsageError, match="Use one of NONE"):
        conflicts_at_level("BACKWARDS", parsed(avro("int")), [])
