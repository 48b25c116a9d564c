"""Tokens, webhooks, and the care of the store."""

from functools import partial

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.responses import JSON, Stream
from api.http.routing import Lane, Routes, convert
from kg.graph.verification import Verification
from kg.ledger.credentials import Role, Token
from kg.ledger.subscribers import Webhook
from kg.model.events import EventFilter
from kg.runtime.backup import archive

routes = Routes("/api/kg", "Administration")


class _NewToken(msgspec.Struct, rename="camel", forbid_unknown_fields=True):
    name: str
    role: Role
    bot: bool = False
    expires_in: float | None = None


class _NewWebhook(msgspec.Struct, forbid_unknown_fields=True):
    name: str
    url: str
    types: tuple[str, ...] = ()
    kinds: tuple[str, ...] = ()
    within: str | None = None
    allow: tuple[str, ...] = ()


@routes("GET /tokens", "admin", Lane.READ, gives=json_list_of("Token"))
def tokens(call: Call) -> list[Token]:
    """The tokens, without their secrets."""
    return call.catalog.tokens()


@routes("POST /tokens", "admin", Lane.WRITE, takes=json_of("NewToken"), gives=json_of("Token"))
def create_token(call: Call, body: Body) -> Token:
    """Makes a token, and shows it this once."""
    new = convert(body.json(), _NewToken)
    return call.catalog.create_token(new.name, new.role, bot=new.bot, expires_in=new.expires_in)


@routes("DELETE /tokens/{name}", "admin", Lane.READ, gives=json_of("Revoked"))
def revoke_token(call: Call, name: str) -> dict[str, int]:
    """Revokes the tokens of this name, or the one with this id. It holds at once."""
    return {"revoked": call.catalog.revoke_token(name)}


@routes("GET /webhooks", "admin", Lane.READ, gives=json_list_of("Webhook"))
def webhooks(call: Call) -> list[Webhook]:
    """The webhooks, and how their deliveries go."""
    return call.catalog.webhooks()


@routes(
    "POST /webhooks", "admin", Lane.WRITE, takes=json_of("NewWebhook"), gives=json_of("Webhook")
)
def add_webhook(call: Call, body: Body) -> Webhook:
    """Subscribes a URL to the events from now on, and shows its signing secret this once."""
    new = convert(body.json(), _NewWebhook)
    wanted = EventFilter(new.types, new.kinds, new.within)
    return call.catalog.add_webhook(new.name, new.url, wanted, new.allow)


@routes("DELETE /webhooks/{name}", "admin", Lane.WRITE, gives={JSON: {"type": "object"}})
def remove_webhook(call: Call, name: str) -> dict[str, str]:
    """Ends a subscription."""
    call.catalog.remove_webhook(name)
    return {"removed": name}


@routes("POST /verify", "admin", Lane.BULK, gives=json_of("Verification"))
def verify(call: Call) -> Verification:
    """Compares the graph and the search index with the ledger. Writes wait for it."""
    return call.catalog.verify()


@routes("POST /rebuild", "admin", Lane.BULK, gives=json_of("Verification"))
def rebuild(call: Call) -> Verification:
    """Makes the graph and the search index anew. Lineage, SPARQL and search wait for it."""
    return call.catalog.rebuild()


@routes("POST /backup", "admin", Lane.EXPORT, gives={archive.MEDIA_TYPE: {}})
def backup(call: Call) -> Stream:
    """Streams the whole ledger as it is at one moment, with its secrets. Writes go on."""
    headers = {"content-type": archive.MEDIA_TYPE}
    return Stream(lambda open_body: call.catalog.backup(partial(open_body, headers)))
