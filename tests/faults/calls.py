"""The kinds of write and the ways to read them, as calls over HTTP."""

import hashlib
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.faults.history import Event

_VALUE = re.compile(r"\bv\d{7}\b")
_SCHEMA = "warehouse.shop"
_TABLES = f"{_SCHEMA}.public"


def value_of(number):
    return f"v{number:07}"


def values_in(*texts):
    return tuple(value for text in texts for value in _VALUE.findall(text))


@dataclass(frozen=True)
class Call:
    method: str
    path: str
    options: dict = field(default_factory=dict)


@dataclass(frozen=True)
class Way:
    """`call` takes a key, a value, and the answer that acknowledged it. `texts` takes an answer."""

    name: str
    call: Callable
    texts: Callable
    is_whole: bool = True
    """Whether it reads the whole collection, or only asks for the one value."""


@dataclass(frozen=True)
class Kind:
    """`write` takes a key and a value. The first of its ways reads a whole collection."""

    name: str
    write: Callable
    ways: tuple[Way, ...]

    @property
    def keys(self):
        return [f"{self.name}{number}" for number in range(3)]


def _get(path, **params):
    return Call("GET", path, {"params": params})


def _table(name, **more):
    return {"entityType": "table", "fullyQualifiedName": name, **more}


def _create(key, value):
    table = {"name": value, "databaseSchema": f"{_SCHEMA}.{key}", "columns": []}
    return Call("POST", "/api/v1/tables", {"json": table})


def _append(key, value):
    """Appends to a list, so that a write that is applied twice shows twice."""
    patch = [{"op": "add", "path": "/extension/values/-", "value": value}]
    options = {"json": patch, "headers": {"content-type": "application/json-patch+json"}}
    return Call("PATCH", f"/api/v1/tables/name/{_TABLES}.{key}", options)


def _link(key, value):
    """A table and the edge to it, in one commit."""
    end = f"{_SCHEMA}.ends.{value}"
    edge = {"entityType": "lineage", "fromEntity": f"{_TABLES}.{key}", "toEntity": end}
    return Call("POST", "/api/kg/ingest", {"json": [_table(end), edge], "params": {"atomic": True}})


def _register(key, value):
    schema = {"type": "record", "name": "Row", "fields": [{"name": value, "type": "int", "default": 0}]}  # fmt: skip
    return Call("POST", f"/registry/subjects/{key}/versions", {"json": {"schema": json.dumps(schema)}})  # fmt: skip


def _sparql(pattern):
    def call(key, *_):
        return _get("/sparql", query=f"SELECT ?name {{ {pattern.format(key=key)} }}")

    return Way("sparql", call, lambda a: [row["name"]["value"] for row in a["results"]["bindings"]])


def _names(listed):
    return lambda answer: [each["fullyQualifiedName"] for each in answer[listed]]


CREATE = Kind(
    "create",
    _create,
    (
        _sparql(
            f'?table a om:Table ; om:fullyQualifiedName ?name FILTER STRSTARTS(?name, "{_SCHEMA}.{{key}}.")'
        ),
        Way(
            "get",
            lambda key, value, _: _get("/api/kg/entity", ref=f"table:{_SCHEMA}.{key}.{value}"),
            lambda answer: [answer["name"]],
            is_whole=False,
        ),
        Way(
            "search",
            lambda key, value, _: _get("/api/kg/search", q=f'"{value}" in:{_SCHEMA}.{key}'),
            _names("hits"),
            is_whole=False,
        ),
    ),
)
APPEND = Kind(
    "append",
    _append,
    (
        Way(
            "get",
            lambda key, *_: _get("/api/kg/entity", ref=f"table:{_TABLES}.{key}"),
            lambda answer: answer["extension"]["values"],
        ),
    ),
)
EDGE = Kind(
    "edge",
    _link,
    (
        Way(
            "lineage",
            lambda key, *_: _get(
                "/api/kg/lineage", ref=f"table:{_TABLES}.{key}", direction="down", edges=False
            ),
            _names("nodes"),
        ),
        _sparql(
            f'?start om:fullyQualifiedName "{_TABLES}.{{key}}" . ?end prov:wasDerivedFrom ?start ; rdfs:label ?name'
        ),
    ),
)
SCHEMA = Kind(
    "schema",
    _register,
    (
        Way(
            "subject",
            lambda key, *_: _get("/registry/schemas", subjectPrefix=key),
            lambda answer: [version["schema"] for version in answer],
        ),
        Way(
            "schema by id",
            lambda key, value, receipt: _get(f"/registry/schemas/ids/{receipt['id']}"),
            lambda answer: [answer["schema"]],
            is_whole=False,
        ),
    ),
)
KINDS = (CREATE, APPEND, EDGE, SCHEMA)

FOUNDATIONS = [
    *(
        {"entityType": "databaseSchema", "fullyQualifiedName": f"{_SCHEMA}.{key}"}
        for key in [*CREATE.keys, "ends"]
    ),
    *(_table(f"{_TABLES}.{key}", extension={"values": []}) for key in APPEND.keys),
    *(_table(f"{_TABLES}.{key}") for key in EDGE.keys),
]
"""The records that the writes build on."""


def event_of(event):
    name = event["fullyQualifiedName"]
    if event["kind"] != "created":
        added = [v for each in event["changes"] for v in each["new"][len(each["old"]) :]]
    elif event["entityType"] == "table" and ".ends." in name:
        added = []  # The event of the table's edge carries the value.
    else:
        added = [name]
    digest = hashlib.sha256(json.dumps(event, sort_keys=True).encode()).hexdigest()
    return Event(event["sequence"], values_in(*added), digest)
