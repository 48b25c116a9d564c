"""The users' models and policies."""

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.responses import JSON
from api.http.routing import Lane, Routes, Whole, convert
from kg import UsageError
from kg.governance.answers import Addition, PolicyReport
from kg.ledger.definitions import Definition, Mode

routes = Routes("/api/kg", "Models and policies")

_TURTLE = "text/turtle"
_REMOVED = {JSON: {"type": "object"}}


class _NewModel(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    files: dict[str, str]


class _NewPolicy(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    shapes: str
    mode: Mode = "enforce"


@routes("GET /models", "reader", Lane.READ, gives=json_list_of("Definition"))
def models(call: Call, history: bool = False) -> list[Definition]:
    """The users' models, with their files. With `history`, every version."""
    return call.catalog.definitions("model", history=history)


@routes("POST /models", "admin", Lane.BULK, takes=json_of("NewModel"), gives=json_of("Addition"))
def add_model(call: Call, body: Body) -> Addition:
    """Stores a model, unless it has drift or stored entities would violate it."""
    new = convert(body.json(), _NewModel)
    return call.catalog.add_model(new.name, new.files)


@routes("DELETE /models/{name}", "admin", Lane.BULK, gives=_REMOVED)
def remove_model(call: Call, name: str) -> dict[str, str]:
    """Removes a model that no entity needs."""
    call.catalog.remove_model(name)
    return {"removed": name}


@routes("GET /policies", "reader", Lane.READ, gives=json_list_of("Definition"))
def policies(call: Call, history: bool = False) -> list[Definition]:
    """The policies, with their shapes. With `history`, every version."""
    return call.catalog.definitions("policy", history=history)


@routes(
    "POST /policies",
    "admin",
    Lane.BULK,
    takes=json_of("NewPolicy") | {_TURTLE: {"type": "string"}},
    gives=json_of("Addition"),
)
def add_policy(
    call: Call,
    body: Body,
    name: str | None = None,
    mode: Mode | None = None,
    limit: Whole | None = None,
) -> Addition:
    """Stores a policy, and reports what already violates it.

    With a body of Turtle, `name` and `mode` are parameters.
    """
    if body.media_type != _TURTLE:
        new = convert(body.json(), _NewPolicy)
    elif name is None:
        raise UsageError("Add the parameter `name`.")
    else:
        new = _NewPolicy(name, body.text())
    return call.catalog.add_policy(name or new.name, new.shapes, mode or new.mode, limit)


@routes("DELETE /policies/{name}", "admin", Lane.WRITE, gives=_REMOVED)
def remove_policy(call: Call, name: str) -> dict[str, str]:
    """Takes a policy out of force. Its versions stay."""
    call.catalog.remove_policy(name)
    return {"removed": name}


@routes("GET /policies/report", "reader", Lane.EXPORT, gives=json_of("PolicyReport"))
def report(call: Call, name: str | None = None, limit: Whole | None = None) -> PolicyReport:
    """Scores the catalog by policy, team and domain. `limit` bounds the results listed of each."""
    return call.catalog.policy_report(name, limit)
