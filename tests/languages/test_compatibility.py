import pytest

from kg.errors import UsageError
from kg.languages import LEVELS, Source, conflicts, judge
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
        {"a.x": "cannot read int32", "bb.x": "cannot read int32", "c": "Keep the number", "": "The field Z.z"},
    ),
    (
        Source("PROTOBUF", 'edition = "2023"; message M {}'),
        Source("PROTOBUF", 'edition = "2023"; message M { int32 a = 1 [features.field_presence = LEGACY_REQUIRED]; }'),
        {"a": "is required in v2"},
    ),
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
    found = judge(level, new, [("v1", one), ("v2", two)])
    assert [(c.path[0], "v1" if "v1" in c.reason else "v2") for c in found] == expected
    assert level in LEVELS
    assert judge(level, new, []) == []


def test_an_unknown_level_is_an_error():
    with pytest.raises(UsageError, match="Use one of NONE"):
        judge("BACKWARDS", parsed(avro("int")), [])
