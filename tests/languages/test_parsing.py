import json
import subprocess
import sys

import pytest

from kg.languages import InvalidSchemaError, OversizedSchemaError, SchemaSource, detect, parse
from tests.languages.texts import avro, flat, json_schema, opened, parsed, proto, record, ref

DRAFT_7 = "http://json-schema.org/draft-07/schema#"

INVALID = [
    (SchemaSource("AVRO", '{\n"type": }'), "line 2, column 9: this is not JSON", 2),
    (SchemaSource("AVRO", '\n"\ud800"'), "line 2: a lone surrogate", 2),
    (SchemaSource("JSON", '{"title": "\\ud800"}'), "lone surrogate", None),
    (SchemaSource("JSON", '{"maximum": 1e999}'), "out of the range", None),
    (SchemaSource("JSON", '{"maximum": NaN}'), "out of the range", None),
    (SchemaSource("XML", "<a/>"), "Use one of AVRO, JSON, PROTOBUF", None),
    (avro(record("R", a="strng")), '/fields/0/type: the type "strng" is not defined', None),
    (avro(record("R", a="strng")), 'Did you mean "string"?', None),
    (avro(record("R", a=("int", {"default": "x"}))), '/fields/0/default: "x" is not a value of int', None),
    (avro(record("R", a=record("R"))), '"R" is defined already', None),
    (avro(record("R", **{"a-b": "int"})), '"a-b" is not an Avro name', None),
    (avro(["int", "int"]), 'the branch "int" is repeated', None),
    (avro(["int", ["null"]]), "a union holds a union", None),
    (avro({"type": "fixed", "name": "F"}), '"size" is missing', None),
    (avro("M", {"M": avro({"type": "map"})}), 'reference "M", whole schema: "values" is missing', None),
    (avro("M", {"M": json_schema({})}), "it is not Avro", None),
    (json_schema(opened(a="text")), '/properties/a/type: "text" is not allowed here', None),
    (json_schema([]), "is not a schema", None),
    (json_schema({"$ref": "#"}), "refers to itself", None),
    (json_schema({"definitions": {"A": ref("B")}}), '/definitions/A: the $ref "#/definitions/B" leads nowhere', None),
    (json_schema({"patternProperties": {"(": {}}}), '"(" is not', None),
    (SchemaSource("PROTOBUF", "message M {}"), 'Begin with: syntax = "proto3";', 1),
    (SchemaSource("PROTOBUF", ""), "it is empty", None),
    (SchemaSource("PROTOBUF", "hello"), "neither .proto text nor", None),
    (proto("message M {\n Money m = 1; }"), 'line 3: the type "Money" is not defined. Define it, or import', 3),
    (proto("message M { int32 a = 1;\n int32 b = 1; }"), "Field number 1 has already been used", 3),
    (proto('import "a.proto";'), 'the import "a.proto" is not among the references', 2),
    (proto('import "../a";', {"../a": proto("")}), "is not a plain path", 2),
    (proto('import "a";', {"a": proto("message {")}), 'reference "a", line 2', None),
]  # fmt: skip


@pytest.mark.parametrize(("source", "message", "line"), INVALID, ids=[row[1] for row in INVALID])
def test_refusal_names_the_place_and_prints_nothing(source, message, line, capfd):
    with pytest.raises(InvalidSchemaError) as refusal:
        parse(source)
    assert message in str(refusal.value)
    assert refusal.value.line == line
    assert capfd.readouterr() == ("", "")


def chain_of_references(length):
    source = avro(record("T0"))
    for n in range(length):
        source = avro(record(f"T{n + 1}", a=f"T{n}"), {f"T{n}": source})
    return source


OVERSIZED = {
    "long": SchemaSource("AVRO", '"int"' + " " * (1 << 20)),
    "deep": SchemaSource("JSON", '{"not":' * 200 + "{}" + "}" * 200),
    "deeper than the stack": SchemaSource("AVRO", "[" * 100_000),
    "deep messages": proto("message M {" * 50 + "}" * 50),
    "deep options": proto("option (a) = " + "{a" * 5000),
    "many patterns": json_schema({"anyOf": [{"pattern": f"a{n}"} for n in range(501)]}),
    "many references": chain_of_references(2000),
    "a chain of $ref": json_schema({"definitions": {str(n): ref(n + 1) for n in range(999)} | {"999": {}}}),
}  # fmt: skip


@pytest.mark.parametrize("case", OVERSIZED)
def test_an_oversized_schema_is_refused(case):
    with pytest.raises(OversizedSchemaError):
        parse(OVERSIZED[case], lenient=True)


def test_a_reference_reads_no_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.json").write_text("{}")
    (tmp_path / "a.proto").write_text('syntax = "proto3";')
    for source in (
        json_schema({"$ref": "a.json"}),
        json_schema({"$ref": (tmp_path / "a.json").as_uri()}),
        proto('import "a.proto";'),
        proto(f'import public /* */ "{tmp_path}" "/a.proto";'),
    ):
        with pytest.raises(InvalidSchemaError, match=r"leads nowhere|the import"):
            parse(source)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("AVRO", lambda n, below: json.dumps(record(n, **{b.lower(): b for b in below}))),
        ("JSON", lambda n, below: json.dumps(opened(**{b.lower(): {"$ref": b} for b in below}))),
        ("PROTOBUF", lambda n, below: 'syntax = "proto3";' + "".join(f'import "{b}";' for b in below) + f"message {n} {{" + "".join(f"{b} {b.lower()} = {i + 1};" for i, b in enumerate(below)) + "}"),
    ],
)  # fmt: skip
def test_shared_references_are_read_once(language, text):
    level = {}
    for depth in range(60):
        level = {
            n: SchemaSource(language, text(n, level), level) for n in (f"A{depth}", f"B{depth}")
        }
    assert "b58.a57" in flat(parse(level["A59"]).fields())


SNIPPETS = [
    (avro(record("R", a="x.Money")), {"a": ("UNKNOWN", "x.Money")}, ['"x.Money" is not defined']),
    (json_schema(opened(a={"$ref": "money.json"})), {"a": ("UNKNOWN", "money.json")}, ["leads nowhere"]),
    (
        SchemaSource("PROTOBUF", "message M { required int32 a = 1; string b = 2; oneof o { bool c = 3; } map<string, int32> d = 4; }"),
        {"a": ("INT", "int32"), "b": ("STRING", "string"), "c": ("BOOLEAN", "bool"), "d": ("MAP", "map<string, int32>")},
        ["no syntax line", "read as proto2"],
    ),
    (
        proto('package p; import "x/money.proto";\nmessage M { option (x.kind) = {a: 1}; x.Money a = 1 [(x.rule).min = 1, deprecated = true];\n map<string, Tag> b = 2; google.protobuf.Timestamp c = 3; }'),
        {"a": ("UNKNOWN", "x.Money"), "b": ("MAP", "map<string, Tag>"), "c": ("TIMESTAMP", "google.protobuf.Timestamp")},
        ['line 2: the import "x/money.proto"', 'line 3: the type "x.Money"', 'the type "Tag"', 'the option "x.rule"'],
    ),
]  # fmt: skip


@pytest.mark.parametrize(("source", "types", "warnings"), SNIPPETS)
def test_a_snippet_is_read_with_warnings(source, types, warnings):
    schema = parse(source, lenient=True)
    assert {f["name"]: (f["dataType"], f["dataTypeDisplay"]) for f in schema.fields()} == types
    assert [w for w in warnings if w not in " ".join(schema.warnings)] == []


NESTED = record("Order", a="int", b=record("Line")) | {"namespace": "shop"}
SPELLED_OUT = record(
    "shop.Order", a=({"type": "int"}, {"order": "ascending"}), b=record("shop.Line")
)
IDENTITIES = [
    (avro("string"), SchemaSource("AVRO", '{ "type":\n"string" }'), True),
    (avro(NESTED), avro(SPELLED_OUT), True),
    (avro(NESTED), avro(NESTED | {"doc": "An order."}), False),
    (avro(NESTED), avro(record("shop.Order", a="int", b=record("Line") | {"namespace": ""})), False),
    (avro("int"), avro({"type": "int", "logicalType": "date"}), False),
    (avro(record("R", a="int")), avro(record("R", a=("int", {"default": 1}))), False),
    (avro("M", {"M": avro(record("M"))}), avro("M", {"M": avro(record("M", a="int"))}), False),
    (json_schema(opened(a="string", b="null")), json_schema(opened(b="null", a="string")), True),
    (json_schema({}), json_schema({"description": "All."}), False),
    (proto("package p; message M { M a = 1; }"), proto("package p;\n// Doc.\nmessage M {\n.p.M a=1;}"), True),
    (proto("package p; message M { M a = 1; }"), proto('package p; message M { M a = 1 [json_name = "x"]; }'), False),
]  # fmt: skip


@pytest.mark.parametrize(("one", "other", "is_same"), IDENTITIES)
def test_identity_follows_meaning_and_survives_normalizing(one, other, is_same):
    assert (parsed(one).identity == parsed(other).identity) is is_same
    normal = parse(SchemaSource(other.language, parsed(other).normalized, other.imports))
    assert (normal.identity, normal.normalized) == (parsed(other).identity, normal.text)
    assert parsed(other).text == other.text


@pytest.mark.parametrize(
    ("name", "text", "language"),
    [
        ("a.AVSC", "", "AVRO"),
        ("a.proto", "", "PROTOBUF"),
        ("a.json", json.dumps(NESTED), "AVRO"),
        ("a.json", '["null", "string"]', "AVRO"),
        ("a.json", '{"type": "array", "items": "long"}', "AVRO"),
        ("a.json", '{"type": "array", "items": {"type": "integer"}}', "JSON"),
        ("a", json.dumps({"$schema": DRAFT_7}), "JSON"),
        ("a", '{"type": "record", oops', "AVRO"),
        ("a.txt", "// An order.\nmessage Order {}", "PROTOBUF"),
        ("a.json", '{"entityType": "table"}', None),
        ("a.txt", "a message to you", None),
    ],
)
def test_language_is_detected_by_suffix_or_content(name, text, language):
    assert detect(name, text) == language


def test_protobuf_is_loaded_only_when_used():
    program = (
        "import sys; from kg.languages import *; parse(SchemaSource('AVRO', '\"int\"'));"
        "parse(SchemaSource('JSON', '{}'));"
        "print({'google.protobuf', 'grpc_tools'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "set()\n"
