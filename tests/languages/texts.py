"""Helpers that build schemas."""

import json
from functools import cache

from kg.languages import SchemaSource, parse

PROTO3 = 'syntax = "proto3";\n'


def avro(value, imports=None):
    return SchemaSource("AVRO", json.dumps(value), imports or {})


def json_schema(value, imports=None):
    return SchemaSource("JSON", json.dumps(value), imports or {})


def proto(body, imports=None):
    return SchemaSource("PROTOBUF", PROTO3 + body, imports or {})


def record(record_name, /, **fields):
    """A field is its type, or a pair of its type and its other attributes."""
    pairs = {k: v if isinstance(v, tuple) else (v, {}) for k, v in fields.items()}
    listed = [{"name": k, "type": held, **more} for k, (held, more) in pairs.items()]
    return {"type": "record", "name": record_name, "fields": listed}


def opened(**properties):
    typed = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": typed}


def closed(**properties):
    return opened(**properties) | {"additionalProperties": False}


def ref(name):
    return {"$ref": f"#/definitions/{name}"}


@cache
def parsed(source, lenient=False):
    return parse(source, lenient=lenient)


def flat(fields, above=""):
    found = {}
    for field in fields:
        found[above + field["name"]] = field
        found |= flat(field.get("children", []), f"{above}{field['name']}.")
    return found


def doubling(language, levels, leaf):
    """Each type holds the next one twice."""
    if language == "AVRO":
        value = record(f"T{levels}", leaf=leaf)
        for n in reversed(range(levels)):
            value = record(f"T{n}", a=value, b=f"T{n + 1}")
        return avro(value)
    if language == "JSON":
        types = {f"T{n}": opened(a=ref(f"T{n + 1}"), b=ref(f"T{n + 1}")) for n in range(levels)}
        return json_schema(ref("T0") | {"definitions": types | {f"T{levels}": opened(leaf=leaf)}})
    body = "".join(f"message T{n} {{ T{n + 1} a = 1; T{n + 1} b = 2; }}" for n in range(levels))
    return proto(f"{body} message T{levels} {{ {leaf} leaf = 1; }}")
