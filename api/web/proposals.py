"""Proposals, and the decisions on them."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import msgspec
from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.http.errors import HttpError, status_of
from api.http.routing import Lane, Whole
from api.web import forms, links, rendering, schema_lines
from api.web.changes import Readable, readable
from api.web.paging import Page
from kg import CatagraphError, DeniedError
from kg.governance.effects import gist
from kg.model.proposals import STATES, SUBJECT, Effect, Proposal, State, Verb

routes = rendering.routes("/proposals")

_PAGE = 50
_MOST_DEPENDANTS = 200


class _Decision(msgspec.Struct):
    verb: Verb
    seen: str
    comment: str = ""


@dataclass(frozen=True, slots=True)
class _Shown:
    effect: Effect
    address: str | None
    changes: list[Readable]
    lines: list[schema_lines.Line]
    """Of a subject's schema."""
    values: str
    """As JSON, since a readable difference gives a new column by its name alone."""


@routes("GET", "reader", Lane.READ)
def listing(call: Call, state: Literal[State, "all"] = "open", offset: Whole = 0) -> Response:
    found = call.catalog.steward.proposals(None if state == "all" else state)
    return rendering.page(
        call,
        "governance/proposals.html",
        state=state,
        states=[*STATES, "all"],
        proposals=Page.of(
            found, offset, _PAGE, lambda n: links.to("/proposals", state=state, offset=n)
        ),
    )


@routes("GET /{number}", "reader", Lane.PROJECTED)
def one(call: Call, number: Whole, offset: Whole = 0, warned: bool = False) -> Response:
    return _page(call, number, offset=offset, warned=warned)


@routes("POST /{number}", "editor", Lane.BULK, takes=forms.TAKES)
def decide(call: Call, body: Body, number: Whole) -> Response:
    decision, steward = forms.read(body, _Decision), call.catalog.steward
    try:
        if decision.verb == "approve" and decision.seen != _digest(steward.proposal(number)):
            raise HttpError(409, "It has changed since you opened it. Look at it again.")
        steward.decide(number, decision.verb, decision.comment)
    except CatagraphError as error:
        if isinstance(error, DeniedError):
            call.note_denial(error, "POST /proposals/{number}")
        return _page(call, number, refusal=error, comment=decision.comment)
    warned = "true" if call.warnings else None
    return rendering.see_other(links.to(f"/proposals/{number}", warned=warned))


def _page(
    call: Call,
    number: int,
    *,
    offset: int = 0,
    warned: bool = False,
    refusal: CatagraphError | None = None,
    comment: str = "",
) -> Response:
    steward = call.catalog.steward
    proposal, obstacles = steward.proposal(number), steward.obstacles(number)
    if not call.caller.may("editor"):
        obstacles = dict.fromkeys(obstacles, "To decide on it needs the role editor.")
    effects = Page.of(
        proposal.effects, offset, _PAGE, lambda n: links.to(f"/proposals/{number}", offset=n)
    )
    live = {row[0] for row in call.ledger.labels([e.id for e in effects.items if e.id]) if row[2]}
    return rendering.page(
        call,
        "governance/proposal.html",
        status_of(refusal) if refusal else 200,
        proposal=proposal,
        effects=effects,
        shown=[_shown(call, each, live) for each in effects.items],
        dependants=(proposal.impacted or [])[:_MOST_DEPENDANTS],
        obstacles=obstacles,
        seen=_digest(proposal),
        refusal=refusal,
        comment=comment,
        warned=warned,
    )


def _digest(proposal: Proposal) -> str:
    """Another owner's try may bring a proposal up to date while this one reads it."""
    return hashlib.sha256(ascii(gist(proposal.effects)).encode()).hexdigest()[:16]


def _shown(call: Call, effect: Effect, live: set[str]) -> _Shown:
    address = links.entity(effect.id) if effect.id and effect.id in live else None
    if effect.type == SUBJECT and call.ledger.schemas.versions(effect.name):
        address = f"/subjects/{links.segment(effect.name)}"
    schemas = [c for c in effect.changes if (effect.type, c.field) == (SUBJECT, "schema")]
    lines = [line for each in schemas for line in schema_lines.compared(each.old, each.new)]
    others = readable(each for each in effect.changes if each not in schemas)
    values = msgspec.json.encode([each.as_json() for each in effect.changes])
    return _Shown(effect, address, others, lines, msgspec.json.format(values).decode())
