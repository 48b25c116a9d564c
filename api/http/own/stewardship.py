"""Approvals, proposals, write limits and the audit log."""

from typing import Literal

import msgspec

from api.http.bodies import Body
from api.http.calls import Call
from api.http.openapi import json_list_of, json_of
from api.http.responses import JSON, Opener, Stream
from api.http.routing import Lane, Routes, Whole, convert
from kg.formats import audit as audit_files
from kg.governance.auditing import MOST_ENTRIES
from kg.model.audit import AuditFilter, AuditPage, paged
from kg.model.proposals import ApprovalRule, Proposal, Verb, WriteLimit
from kg.model.times import parse_time

routes = Routes("/api/kg", "Stewardship")

_REMOVED = {JSON: {"type": "object"}}
_FILES = {media_type: {"type": "string"} for media_type in audit_files.MEDIA_TYPES.values()}


class _NewGuard(msgspec.Struct, forbid_unknown_fields=True):
    ref: str
    owners: tuple[str, ...] = ()


class _NewLimit(msgspec.Struct, forbid_unknown_fields=True):
    holder: str
    domains: tuple[str, ...] = ()
    services: tuple[str, ...] = ()
    subjects: tuple[str, ...] = ()


@routes("GET /approvals", "reader", Lane.READ, gives=json_list_of("ApprovalRule"))
def approvals(call: Call) -> list[ApprovalRule]:
    """What requires approval, and whose."""
    return call.catalog.steward.approvals()


@routes(
    "POST /approvals",
    "admin",
    Lane.WRITE,
    takes=json_of("NewApprovalRule"),
    gives=json_of("ApprovalRule"),
)
def require_approval(call: Call, body: Body) -> ApprovalRule:
    """Has a domain, a glossary or `subject:NAME` require approval."""
    new = convert(body.json(), _NewGuard)
    return call.catalog.steward.require_approval(new.ref, new.owners)


@routes("DELETE /approvals", "admin", Lane.WRITE, gives=_REMOVED)
def remove_approval(call: Call, ref: str) -> dict[str, str]:
    """Has it require none."""
    call.catalog.steward.remove_approval(ref)
    return {"removed": ref}


@routes("GET /proposals", "reader", Lane.READ, gives=json_list_of("Proposal"))
def proposals(
    call: Call, state: Literal["open", "approved", "rejected", "withdrawn", "all"] = "open"
) -> list[Proposal]:
    """Newest first, without their differences."""
    return call.catalog.steward.proposals(None if state == "all" else state)


@routes("GET /proposals/{number}", "reader", Lane.PROJECTED, gives=json_of("Proposal"))
def proposal(call: Call, number: Whole) -> Proposal:
    """With its differences, and what depends on it."""
    return call.catalog.steward.proposal(number)


@routes("POST /proposals/{number}/{verb}", "editor", Lane.BULK, gives=json_of("Proposal"))
def decide(call: Call, number: Whole, verb: Verb, comment: str = "") -> Proposal:
    """An owner approves or rejects it. Its author may withdraw it."""
    return call.catalog.steward.decide(number, verb, comment)


@routes("GET /limits", "reader", Lane.READ, gives=json_list_of("WriteLimit"))
def limits(call: Call) -> list[WriteLimit]:
    """Who may write only where."""
    return call.catalog.steward.limits()


@routes("POST /limits", "admin", Lane.WRITE, takes=json_of("NewLimit"), gives=json_of("WriteLimit"))
def set_limit(call: Call, body: Body) -> WriteLimit:
    """Sets the limit of `team:NAME`, or of the tokens of a name."""
    return call.catalog.steward.set_limit(*msgspec.structs.astuple(convert(body.json(), _NewLimit)))


@routes("DELETE /limits", "admin", Lane.WRITE, gives=_REMOVED)
def remove_limit(call: Call, holder: str) -> dict[str, str]:
    """Lifts one."""
    call.catalog.steward.remove_limit(holder)
    return {"removed": holder}


@routes("GET /audit", "admin", Lane.EXPORT, gives=json_of("AuditPage") | _FILES)
def audit(
    call: Call,
    since: str | None = None,
    until: str | None = None,
    actor: str | None = None,
    protocol: str | None = None,
    action: str | None = None,
    entity: str | None = None,
    before: Whole | None = None,
    limit: int = 100,
    format: audit_files.Format | None = None,
) -> AuditPage | Stream:
    """Who did what, newest first: a page, or with `format` a file of all that match."""
    call.state.denials.flush()
    start, end = (None if each is None else parse_time(each) for each in (since, until))
    wanted, steward = AuditFilter(start, end, actor, protocol, action, entity), call.catalog.steward
    if format is None:
        return steward.audit(wanted, before, limit)
    entries = paged(lambda cursor: steward.audit(wanted, cursor or before, MOST_ENTRIES))

    def produce(open_body: Opener) -> None:
        body = open_body({"content-type": audit_files.MEDIA_TYPES[format]})
        body.writelines(audit_files.lines(entries, format))

    return Stream(produce)
