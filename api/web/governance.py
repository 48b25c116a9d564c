"""The pages of governance: policy scores, approval rules, proposals and the audit log."""

import hashlib
from dataclasses import dataclass
from typing import Literal

import msgspec
from starlette.responses import Response

from api.http.bodies import Body
from api.http.calls import Call
from api.http.errors import HttpError, status_of
from api.http.responses import Opener, Stream
from api.http.routing import Lane, Whole
from api.web import diffs, links, rendering
from api.web.diffs import FieldDiff, readable
from api.web.links import Page
from api.web.scorings import scoring
from kg import CatagraphError, DeniedError, LimitError, UsageError
from kg.formats import audit as audit_files
from kg.governance.auditing import MOST_ENTRIES
from kg.governance.effects import gist
from kg.model import files
from kg.model.audit import ACTIONS, AuditEntry, AuditFilter, AuditPage, paged
from kg.model.proposals import STATES, SUBJECT, Effect, Proposal, State, Verb
from kg.model.times import parse_time
from kg.model.types import LINEAGE

routes = rendering.routes()

_LISTED_OF_EACH, _LISTED_OF_ONE = 20, 1000
_PROPOSALS = 50
_MOST_DEPENDANTS = 200
_AUDIT_ENTRIES = 100


@routes("GET /policies", "reader", Lane.EXPORT)
def policy_scores(call: Call, policy: str = "", after: Whole = 0) -> Response:
    """One policy that is too slow leaves the others within reach."""
    catalog, limit = call.catalog, _LISTED_OF_ONE if policy else _LISTED_OF_EACH
    try:
        scored, error = scoring(catalog, call.ledger, policy or None, limit, after), None
    except LimitError as stopped:
        scored, error = None, str(stopped)
    defined = {each.name: each for each in catalog.definitions("policy", history=False)}
    defined |= {f"model:{each.name}": each for each in catalog.definitions("model", history=False)}
    return rendering.page(
        call,
        "governance/policies.html",
        policy=policy,
        scored=scored,
        head=call.ledger.head,
        error=error,
        limit=limit,
        defined=defined,
        ready_made=files.ready_made_policies(),
    )


@routes("GET /rules", "reader", Lane.READ)
def rules(call: Call) -> Response:
    steward = call.catalog.steward
    return rendering.page(
        call, "governance/rules.html", guards=steward.approvals(), limits=steward.limits()
    )


class _Decision(msgspec.Struct):
    verb: Verb
    seen: str
    comment: str = ""


@dataclass(frozen=True, slots=True)
class _ShownEffect:
    effect: Effect
    address: str | None
    changes: list[FieldDiff]
    lines: list[diffs.DiffLine]
    """Of a subject's schema."""
    values: str
    """As JSON, since a readable difference gives a new column by its name alone."""


@routes("GET /proposals", "reader", Lane.READ)
def proposals(call: Call, state: Literal[State, "all"] = "open", offset: Whole = 0) -> Response:
    found = call.catalog.steward.proposals(None if state == "all" else state)
    return rendering.page(
        call,
        "governance/proposals.html",
        state=state,
        states=[*STATES, "all"],
        proposals=Page.of(
            found, offset, _PROPOSALS, lambda n: links.to("/proposals", state=state, offset=n)
        ),
    )


@routes("GET /proposals/{number}", "reader", Lane.PROJECTED)
def proposal(call: Call, number: Whole, offset: Whole = 0, warned: bool = False) -> Response:
    return _proposal_page(call, number, offset=offset, warned=warned)


@routes("POST /proposals/{number}", "editor", Lane.BULK, takes=rendering.FORM)
def decide(call: Call, body: Body, number: Whole) -> Response:
    decision, steward = rendering.read_form(body, _Decision), call.catalog.steward
    try:
        if decision.verb == "approve" and decision.seen != _digest(steward.proposal(number)):
            raise HttpError(409, "It has changed since you opened it. Look at it again.")
        steward.decide(number, decision.verb, decision.comment)
    except CatagraphError as error:
        if isinstance(error, DeniedError):
            call.note_denial(error, "POST /proposals/{number}")
        return _proposal_page(call, number, refusal=error, comment=decision.comment)
    warned = "true" if call.warnings else None
    return rendering.see_other(links.to(f"/proposals/{number}", warned=warned))


def _proposal_page(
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
        proposal.effects, offset, _PROPOSALS, lambda n: links.to(f"/proposals/{number}", offset=n)
    )
    live = {row[0] for row in call.ledger.labels([e.id for e in effects.items if e.id]) if row[2]}
    return rendering.page(
        call,
        "governance/proposal.html",
        status_of(refusal) if refusal else 200,
        proposal=proposal,
        effects=effects,
        shown=[_shown_effect(call, each, live) for each in effects.items],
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


def _shown_effect(call: Call, effect: Effect, live: set[str]) -> _ShownEffect:
    address = links.entity(effect.id) if effect.id and effect.id in live else None
    if effect.type == SUBJECT and call.ledger.schemas.versions(effect.name):
        address = f"/subjects/{links.segment(effect.name)}"
    schemas = [c for c in effect.changes if (effect.type, c.field) == (SUBJECT, "schema")]
    lines = [line for each in schemas for line in diffs.line_diff(each.old, each.new)]
    others = readable(each for each in effect.changes if each not in schemas)
    values = msgspec.json.encode([each.as_json() for each in effect.changes])
    return _ShownEffect(effect, address, others, lines, msgspec.json.format(values).decode())


@routes("GET /audit", "admin", Lane.EXPORT)
def audit_log(
    call: Call,
    since: str = "",
    until: str = "",
    actor: str = "",
    protocol: str = "",
    action: str = "",
    entity: str = "",
    before: Whole | None = None,
    format: audit_files.Format | None = None,
) -> Response | Stream:
    """A page, or with `format` a file of all that match."""
    call.state.denials.flush()
    given = {"actor": actor, "protocol": protocol, "action": action, "entity": entity}
    status, error, found = 200, None, AuditPage([], None)
    try:
        start, end = (parse_time(each) if each.strip() else None for each in (since, until))
        wanted = AuditFilter(start, end, **{key: v.strip() or None for key, v in given.items()})
        if format:
            return _audit_file(call, wanted, format)
        found = call.catalog.steward.audit(wanted, before, _AUDIT_ENTRIES)
    except UsageError as wrong:
        status, error = status_of(wrong), str(wrong)
    return rendering.page(
        call,
        "governance/audit.html",
        status,
        given=given | {"since": since, "until": until},
        actions=ACTIONS,
        entries=[(each, _audit_url(call, each)) for each in found.entries],
        cursor=found.cursor,
        before=before,
        error=error,
    )


def _audit_file(call: Call, wanted: AuditFilter, form: audit_files.Format) -> Stream:
    entries = paged(lambda cursor: call.catalog.steward.audit(wanted, cursor, MOST_ENTRIES))

    def produce(open_body: Opener) -> None:
        body = open_body(rendering.download_headers(f"audit.{form}", audit_files.MEDIA_TYPES[form]))
        body.writelines(audit_files.lines(entries, form))

    return Stream(produce)


def _audit_url(call: Call, entry: AuditEntry) -> str | None:
    kind, _, name = (entry.subject or "").partition(":")
    if entry.entity_id:
        return links.entity(entry.entity_id) if name and kind != LINEAGE else None
    if kind == SUBJECT and not call.ledger.schemas.versions(name):
        return None
    pages = {"proposal": "/proposals/", SUBJECT: "/subjects/"}
    return pages[kind] + links.segment(name) if name and kind in pages else None
