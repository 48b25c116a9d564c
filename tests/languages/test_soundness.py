"""Random schemas that we call compatible are tested on data with third-party libraries."""

import copy
import io
import itertools
import random

import fastavro
import jsonschema

from kg.languages import InvalidSchemaError, conflicts, parse
from tests.languages.texts import avro, json_schema

VALUES = {"null": None, "boolean": True, "int": -7, "long": 1 << 40, "float": 0.5, "double": 1e300}
VALUES |= {"string": "é", "bytes": b"ab"}


def avro_type(rng, drift, path="T"):
    """The same seed gives the same type, but for the choices that `drift` takes over."""

    def pick(options):
        chosen = rng.choice(options)
        return drift.choice(options) if drift and drift.random() < 0.15 else chosen

    def inner(name):
        return avro_type(random.Random(rng.random()), drift, path + name)

    kinds = ["record", "record", "array", "map", "union"] if len(path) < 4 else []
    kind = pick([*kinds, "plain", "plain", "enum", "fixed"])
    named = {"type": kind, "name": path + pick(["", "", "_"]), "aliases": pick([[], [path]])}
    if kind == "record":
        fields = []
        for name in "abc":
            field = {"name": name + pick(["", "", "_"]), "aliases": pick([[], [name]]), "type": inner(name)}  # fmt: skip
            if pick([True, False]) and not isinstance(field["type"], list):
                field |= {"type": list(filter(None, ["null", field["type"] != "null" and field["type"]])), "default": None}  # fmt: skip
            fields += pick([[field], [field], []])
        return named | {"fields": fields}
    if kind == "union":
        branches = [inner(name) for name in "uv"]
        return [branch for branch in branches if not isinstance(branch, list)] or ["null"]
    return {
        "plain": lambda: pick(list(VALUES)),
        "enum": lambda: named | {"symbols": list(pick(["A", "AB", "BAC"]))} | pick([{}, {"default": "A"}]),
        "fixed": lambda: named | {"size": pick([1, 2])},
        "array": lambda: {"type": kind, "items": inner("i")},
        "map": lambda: {"type": kind, "values": inner("m")},
    }[kind]()  # fmt: skip


def datum(rng, schema):
    if isinstance(schema, list):
        return datum(rng, rng.choice(schema))
    if isinstance(schema, str):
        return VALUES[schema]
    return {
        "record": lambda: {f["name"]: datum(rng, f["type"]) for f in schema["fields"]},
        "enum": lambda: rng.choice(schema["symbols"]),
        "fixed": lambda: b"x" * schema["size"],
        "array": lambda: [datum(rng, schema["items"])],
        "map": lambda: {"key": datum(rng, schema["values"])},
    }[schema["type"]]()


def test_avro_data_is_readable_whenever_schemas_are_called_compatible():
    compatible = []
    for seed in range(3000):
        drift = random.Random(-seed)
        old, new = (avro_type(random.Random(seed), change) for change in (None, drift))
        try:
            writer, reader = parse(avro(old)), parse(avro(new))
        except InvalidSchemaError:
            continue
        if old != new:
            compatible.append(not conflicts(reader, writer))
            for _ in range(8 if compatible[-1] else 0):
                fastavro.schemaless_writer(data := io.BytesIO(), old, datum(drift, old))
                writer.decode(data.getvalue())
                fastavro.schemaless_reader(io.BytesIO(data.getvalue()), old, new)
    assert compatible.count(True) > 200 < compatible.count(False)


SCALARS = [None, True, 0, 1, 2, 3, 1.5, "", "a", "ab", "ba"]
FEW = [None, 1, 1.5, "a", [], {}, {"a": 1}, {"a": "a"}, [1]]
DOCUMENTS = [
    *SCALARS,
    [],
    {},
    *([v] for v in FEW),
    *({k: v} for k in ("a", "b", "ab", "c") for v in FEW),
]
for first, second in itertools.product(FEW[:4], repeat=2):
    DOCUMENTS += [[first, second], {"a": first, "b": second}]


def json_keyword(rng, depth):
    def inner():
        return json_type(rng, depth + 1)

    def below():
        return {"$ref": "#"} if rng.random() < 0.15 else inner()

    types = ["null", "integer", "number", "string", "array", "object"]
    sizes = ["minimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems"]
    makers = [
        lambda: {"type": rng.choice(types)},
        lambda: {"type": rng.sample(types, 2)},
        lambda: {"enum": rng.sample(FEW, 2)},
        lambda: {rng.choice([*sizes, "minProperties", "maxProperties"]): rng.randrange(3)},
        lambda: rng.choice([{"multipleOf": 2}, {"pattern": "^a"}, {"uniqueItems": True}]),
        lambda: {"required": [rng.choice("ab")]},
        lambda: {"properties": {name: below() for name in rng.sample("ab", rng.randint(1, 2))}},
        lambda: {"patternProperties": {rng.choice(["^a", "b"]): below()}},
        lambda: {rng.choice(["additionalProperties", "contains", "propertyNames"]): below()},
        lambda: {"items": [below()], "additionalItems": inner()},
        lambda: {rng.choice(["allOf", "anyOf", "oneOf", "oneOf"]): [inner(), inner()]},
        lambda: {"items": {"allOf": [below()]}},  # A bare boolean here crashes jsonschema.
        lambda: {"not": inner()},
        lambda: {"if": inner(), "then": inner(), "else": inner()},
        lambda: {"dependencies": {"a": rng.choice([["b"], inner()])}},
    ]
    return rng.choice(makers if depth < 2 else makers[:6])()


def json_type(rng, depth):
    if depth and rng.random() < 0.15:
        return rng.random() < 0.4
    return {k: v for _ in range(rng.randint(1, 2)) for k, v in json_keyword(rng, depth).items()}


def changed(rng, schema):
    place = schema = copy.deepcopy(schema)
    while rng.random() < 0.6:
        held = [v for k, v in place.items() if k not in ("enum", "dependencies")]
        held = [v.values() if v is place.get("properties") or v is place.get("patternProperties") else v if isinstance(v, list) else [v] for v in held]  # fmt: skip
        place = rng.choice([v for vs in held for v in vs if isinstance(v, dict) and "$ref" not in v] or [place])  # fmt: skip
    if place and rng.random() < 0.6:
        del place[rng.choice(list(place))]
    if rng.random() < 0.6:
        place |= json_keyword(rng, 1)
    return schema


def test_json_documents_are_valid_whenever_schemas_are_called_compatible():
    compatible = []
    for seed in range(500):
        rng = random.Random(seed)
        one = json_type(rng, 0)
        if (other := changed(rng, one)) == one:
            continue
        for old, new in ((one, other), (other, one)):
            compatible.append(not conflicts(parse(json_schema(new)), parse(json_schema(old))))
            if compatible[-1]:
                written, read = (jsonschema.Draft7Validator(s).is_valid for s in (old, new))
                assert [d for d in DOCUMENTS if not read(d) and written(d)] == [], (old, new)
    assert compatible.count(True) > 200 < compatible.count(False)
