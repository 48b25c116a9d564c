"""The pages of governance: approval rules, proposals and the audit log."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import msgspec
from starlette.responses import Response

from kg import AuditEntry, CatagraphError, DeniedError, UsageError
from kg.model.audit import PROTOCOLS
from kg.model.proposals import STATES, SUBJECT, Effect, State, Verb, fingerprint
from kg.operations.approvals import (
    DecideProposal,
    GetBareProposal,
    GetObstacles,
    GetProposal,
    ListApprovals,
    ListLimits,
    ListProposals,
    ReadAudit,
)
from kg.operations.view import View

from .. import csv_files
from ..http.bodies import Body
from ..http.calls import Call
from ..http.errors import HttpError, status_of
from ..http.parameters import Whole
from ..http.responses import Opener, Stream
from . import diffs, links, refusals, rendering
from .diffs import FieldDiff, readable
from .links import Page

router = rendering.router()

_PROPOSALS = 50
_DEPENDANTS = 200
_AUDIT_ENTRIES, _EFFECTS_OF_ENTRY = 100, 3


@router.get("/rules", role="reader")
def rules(call: Call) -> Response:
    approvals, limits = call.session.run(ListApprovals()), call.session.run(ListLimits())
    return rendering.page(call, "governance/rules.html", approvals=approvals, limits=limits)


class _Decision(msgspec.Struct):
    verb: Verb
    seen: str
    """The fingerprint of what the page showed. Another owner's attempt may update a proposal."""
    comment: str = ""


@dataclass(frozen=True, slots=True)
class _ShownEffect:
    effect: Effect
    address: str | None
    changes: list[FieldDiff]
    lines: list[diffs.DiffLine]
    """The difference in a subject's schema."""
    values: str
    """The changes as JSON, because `changes` shows only the name of a new column."""


@router.get("/proposals", role="reader")
def proposals(call: Call, state: Literal[State, "all"] = "open", offset: Whole = 0) -> Response:
    found = call.session.run(ListProposals(state))
    return rendering.page(
        call,
        "governance/proposals.html",
        state=state,
        states=[*STATES, "all"],
        proposals=Page.of(
            found, offset, _PROPOSALS, lambda n: links.to("/proposals", state=state, offset=n)
        ),
    )


@router.get("/proposals/{number}", role="reader", pool="projected")
def proposal(
    call: Call, number: Whole, offset: Whole = 0, impact: Whole = 0, warned: bool = False
) -> Response:
    """`offset` pages through the changes, and `impact` through the dependants."""
    return _proposal_page(call, number, offset=offset, impact=impact, warned=warned)


@router.post("/proposals/{number}", role="editor", pool="bulk")
def decide(call: Call, body: Body, number: Whole) -> Response:
    decision, run = rendering.read_form(body, _Decision), call.session.run
    try:
        approved = run(GetProposal(number)) if decision.verb == "approve" else None
        if approved and fingerprint(approved.effects) != decision.seen:
            raise HttpError(409, "It has changed since you opened it. Look at it again.")
        run(DecideProposal(number, decision.verb, decision.comment))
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
    impact: int = 0,
    warned: bool = False,
    refusal: CatagraphError | None = None,
    comment: str = "",
) -> Response:
    run = call.session.run
    proposal, obstacles = run(GetProposal(number)), run(GetObstacles(number))
    if not call.caller.may("editor"):
        obstacles = dict.fromkeys(obstacles, "To decide on it needs the role editor.")
    here, impacted = f"/proposals/{number}", proposal.impacted or []
    effects = Page.of(proposal.effects, offset, _PROPOSALS, lambda n: links.to(here, offset=n))
    with call.session.view() as view:
        shown = _shown_effects(view, effects.items)
    return rendering.page(
        call,
        "governance/proposal.html",
        status_of(refusal) if refusal else 200,
        proposal=proposal,
        effects=effects,
        shown=shown,
        dependants=Page.of(impacted, impact, _DEPENDANTS, lambda n: links.to(here, impact=n)),
        obstacles=obstacles,
        seen=fingerprint(proposal.effects),
        refusal=None if refusal is None else refusals.cause(refusal),
        comment=comment,
        warned=warned,
    )


def _shown_effects(view: View, effects: Sequence[Effect]) -> list[_ShownEffect]:
    live = {row[0] for row in view.labels([each.id for each in effects if each.id]) if row[2]}
    return [_shown_effect(view, each, live) for each in effects]


def _shown_effect(view: View, effect: Effect, live: set[str]) -> _ShownEffect:
    address = links.entity(effect.id) if effect.id and effect.id in live else None
    if effect.type == SUBJECT and view.has_subject(effect.name):
        address = f"/subjects/{links.segment(effect.name)}"
    schemas = [c for c in effect.changes if (effect.type, c.field) == (SUBJECT, "schema")]
    lines = [line for each in schemas for line in diffs.line_diff(each.old, each.new)]
    others = readable((each for each in effect.changes if each not in schemas), effect.type)
    values = msgspec.json.encode([each.as_json() for each in effect.changes])
    return _ShownEffect(effect, address, others, lines, msgspec.json.format(values).decode())


@router.get("/audit", role="admin", pool="export")
def audit_log(
    call: Call,
    since: str = "",
    until: str = "",
    actor: str = "",
    protocol: str = "",
    action: str = "",
    entity: str = "",
    before: Whole | None = None,
    format: csv_files.AuditFormat | None = None,
) -> Response | Stream:
    """A page, or with `format` a file of all that match."""
    call.state.runtime.denials.flush()
    given = {"actor": actor, "protocol": protocol, "action": action, "entity": entity}
    given |= {"since": since, "until": until}
    filters: dict[str, Any] = {name: text.strip() or None for name, text in given.items()}
    status, error, found = 200, None, None
    try:
        if format:
            return _audit_file(call, ReadAudit(**filters), format)
        found = call.session.run(ReadAudit(**filters, before=before, limit=_AUDIT_ENTRIES))
    except UsageError as wrong:
        status, error = status_of(wrong), str(wrong)
    with call.session.view() as view:
        listed = found.entries if found else []
        entries = [_shown_entry(view, each) for each in listed]
    return rendering.page(
        call,
        "governance/audit.html",
        status,
        given=given,
        actions=ReadAudit.actions,
        protocols=PROTOCOLS,
        entries=entries,
        cursor=found and found.cursor,
        before=before,
        error=error,
    )


def _audit_file(call: Call, wanted: ReadAudit, form: csv_files.AuditFormat) -> Stream:
    entries = wanted.entries(call.session.run)

    def produce(open_body: Opener) -> None:
        body = open_body(
            rendering.download_headers(f"audit.{form}", csv_files.AUDIT_MEDIA_TYPES[form])
        )
        body.writelines(csv_files.audit_lines(entries, form))

    return Stream(produce)


class _ShownEntry(NamedTuple):
    entry: AuditEntry
    address: str | None
    proposed: list[Effect]
    declined: list[_ShownEffect]
    """What a rejected or withdrawn proposal would have changed, which no other entry shows."""


def _shown_entry(view: View, entry: AuditEntry) -> _ShownEntry:
    number = entry.proposed and (entry.subject or "").removeprefix("proposal:")
    effects = GetBareProposal(int(number)).run(view).effects if number else []
    is_declined = entry.action in ("proposal.rejected", "proposal.withdrawn")
    declined = _shown_effects(view, effects[:_EFFECTS_OF_ENTRY]) if is_declined else []
    return _ShownEntry(entry, _audit_url(view, entry), effects, declined)


def _audit_url(view: View, entry: AuditEntry) -> str | None:
    kind, _, name = (entry.subject or "").partition(":")
    if entry.entity_id:
        is_edge = kind == "lineage"
        return links.entity(entry.entity_id) if name and not is_edge else None
    if kind == SUBJECT and not view.has_subject(name):
        return None
    pages = {"proposal": "/proposals/", SUBJECT: "/subjects/"}
    return pages[kind] + links.segment(name) if name and kind in pages else None
