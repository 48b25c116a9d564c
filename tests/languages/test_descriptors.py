import base64
from concurrent.futures import ThreadPoolExecutor

import pytest
from confluent_kafka.schema_registry.confluent import meta_pb2
from google.protobuf import descriptor_pb2, struct_pb2
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.type import datetime_pb2

from kg.languages import InvalidSchemaError, SchemaSource, parse
from tests.languages.texts import parsed, proto

TEXTS = {
    "proto2": r"""syntax = "proto2"; package a.b; import public "google/protobuf/descriptor.proto";
        option java_package = "q\"é"; option optimize_for = CODE_SIZE;
        message M {
          message First {} map<string, First> m = 1; message Second {}
          repeated group G = 2 { required bytes b = 1 [default = "\0\377\""]; }
          oneof o { int32 x = 3 [(scale) = -1.5, (marks) = 1, (marks) = 2]; group H = 4 {} }
          optional string s = 5 [default = "a\n\"é\\", json_name = "S"];
          optional double d = 6 [default = -inf]; optional E e = 7 [default = B];
          extensions 100 to max; reserved 8, 10 to 12; reserved "old"; message Last {}
          extend M { optional int32 inner = 101; }
        }
        enum E { option allow_alias = true; A = -1; B = -1 [deprecated = true]; reserved 5 to max; }
        extend google.protobuf.FieldOptions { optional float scale = 50000; repeated int32 marks = 50001; }
        service S { rpc One(M) returns (stream M); rpc Two(stream M) returns (M) {} }""",
    "proto3": """syntax = "proto3"; import "confluent/meta.proto"; import "google/type/money.proto";
        import "confluent/type/decimal.proto";
        message M {
          optional int32 a = 1 [(confluent.field_meta) = {doc: "The a.", params: [{key: "z", value: "1"}, {key: "k", value: "2"}]}];
          oneof o { google.type.Money b = 2; confluent.type.Decimal c = 3; } optional bool d = 4;
        }""",
    "edition": """edition = "2023"; option features.field_presence = IMPLICIT;
        message M { M m = 1 [features.message_encoding = DELIMITED]; reserved old; }""",
}


def spelled(descriptor):
    """The descriptor without its file name, or the JSON names that only some generators write."""
    lines = str(FileDescriptorProto.FromString(descriptor)).splitlines()
    return [line for line in lines[1:] if "json_name: " not in line]


def encoded(data):
    return base64.b64encode(data).decode()


@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_text_and_descriptor_are_one_schema(text):
    written = parsed(SchemaSource("PROTOBUF", text))
    sent = parse(SchemaSource("PROTOBUF", written.serialized))
    printed = parse(SchemaSource("PROTOBUF", sent.text))
    assert written.identity == sent.identity == printed.identity
    assert written.normalized == sent.text == printed.normalized
    assert written.fields() == sent.fields()


@pytest.mark.parametrize("module", [struct_pb2, datetime_pb2, meta_pb2, descriptor_pb2])
def test_a_generated_descriptor_compiles_back_from_its_text(module):
    sent = module.DESCRIPTOR.serialized_pb
    if module is descriptor_pb2:  # Its own package is taken by the copy that the library has.
        sent = sent.replace(b"google.protobuf", b"gaggle.protobuf")
    text = parse(SchemaSource("PROTOBUF", encoded(sent))).text
    compiled = base64.b64decode(parse(SchemaSource("PROTOBUF", text)).serialized)
    assert spelled(compiled) == spelled(sent)


def test_confluents_option_gives_a_field_its_doc():
    assert parsed(SchemaSource("PROTOBUF", TEXTS["proto3"])).fields()[0]["description"] == "The a."


def test_a_reference_may_come_in_either_form():
    money = proto("message Money { int64 cents = 1; }")
    order = proto('import "c/m.proto"; message Order { Money total = 1; }', {"c/m.proto": money})
    forms = [(order.text, parsed(money).serialized), (parsed(order).serialized, money.text)]
    for text, imported in forms:
        mixed = SchemaSource("PROTOBUF", text, {"c/m.proto": SchemaSource("PROTOBUF", imported)})
        assert parse(mixed).identity == parsed(order).identity
    alone = SchemaSource("PROTOBUF", parsed(order).serialized)
    with pytest.raises(InvalidSchemaError, match="not among the references"):
        parse(alone)
    assert parse(alone, lenient=True).fields()[0]["dataType"] == "UNKNOWN"


def test_a_broken_descriptor_is_refused():
    field = {"number": 1, "type": "TYPE_INT32", "label": "LABEL_OPTIONAL"}
    fields = [field | {"name": name} for name in "ab"]
    file = FileDescriptorProto(message_type=[{"name": "M", "field": fields}])
    with pytest.raises(InvalidSchemaError, match="duplicate field number"):
        parse(SchemaSource("PROTOBUF", encoded(file.SerializeToString())))


def test_threads_compile_apart_and_print_no_warning(capfd):
    sources = [proto(f'import "google/protobuf/any.proto"; message M{n} {{}}') for n in range(6)]
    with ThreadPoolExecutor(6) as pool:
        assert [schema.name for schema in pool.map(parse, sources)] == [f"M{n}" for n in range(6)]
    assert capfd.readouterr() == ("", "")


def written_out(field="repeated MarksEntry marks = 1;", entry="string key = 1; int32 value = 2;"):
    inner = f"message MarksEntry {{ option map_entry = true; {entry} }}"
    return proto(f"package p; message Box {{ {field} {inner} }}")


def test_a_map_may_be_written_as_its_entry_message():
    short = parsed(proto("package p; message Box { map<string, int32> marks = 1; }"))
    long = parsed(written_out())
    assert (long.identity, long.normalized) == (short.identity, short.normalized)
    assert (long.serialized, long.text) == (short.serialized, written_out().text)
    assert long.decode(b"\0\x0a\x05\x0a\x01a\x10\x07") == {"marks": {"a": 7}}
    outer = parsed(proto('import "b"; message M { p.Box box = 1; }', {"b": written_out()}))
    assert outer.fields()[0]["children"] == short.fields()


def test_an_entry_message_keeps_its_place_among_the_messages():
    schema = parsed(written_out("repeated MarksEntry marks = 1; message Lid { bool on = 1; }"))
    assert schema.decode(b"\x04\0\0\x08\x01") == {"on": True}


@pytest.mark.parametrize(
    "source",
    [
        written_out(field="MarksEntry marks = 1;"),
        written_out(field="repeated MarksEntry marks = 1; repeated MarksEntry more = 2;"),
        written_out(entry="string key = 1;"),
        written_out(entry="float key = 1; int32 value = 2;"),
    ],
)
def test_an_entry_message_that_is_no_map_is_refused(source):
    with pytest.raises(InvalidSchemaError, match=r"line 2: Box\.MarksEntry .* as map<"):
        parse(source)
