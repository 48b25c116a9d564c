"""Approvals, limits and the audit log as calls to `/api/kg/`. `Catalog` says what each does."""

from collections.abc import Sequence
from dataclasses import asdict

from kg.model.audit import AuditFilter, AuditPage
from kg.model.finder import Ref
from kg.model.proposals import ApprovalRule, Proposal, State, Verb, WriteLimit
from kg.model.times import iso
from kg.remote.connection import Connection
from kg.remote.references import as_text


class RemoteSteward:
    def __init__(self, connection: Connection) -> None:
        self._call = connection.call

    def require_approval(self, ref: Ref, owners: Sequence[Ref]) -> ApprovalRule:
        body = {"ref": as_text(ref), "owners": [*map(as_text, owners)]}
        return self._call(ApprovalRule, "POST", "/api/kg/approvals", body)

    def approvals(self) -> list[ApprovalRule]:
        return self._call(list[ApprovalRule], "GET", "/api/kg/approvals")

    def remove_approval(self, ref: Ref) -> None:
        self._call(dict, "DELETE", "/api/kg/approvals", ref=as_text(ref))

    def set_limit(
        self, holder: str, domains: Sequence[Ref], services: Sequence[Ref], subjects: Sequence[str]
    ) -> WriteLimit:
        places = {"domains": [*map(as_text, domains)], "services": [*map(as_text, services)]}
        body = {"holder": holder, "subjects": subjects, **places}
        return self._call(WriteLimit, "POST", "/api/kg/limits", body)

    def limits(self) -> list[WriteLimit]:
        return self._call(list[WriteLimit], "GET", "/api/kg/limits")

    def remove_limit(self, holder: str) -> None:
        self._call(dict, "DELETE", "/api/kg/limits", holder=holder)

    def proposals(self, state: State | None) -> list[Proposal]:
        return self._call(list[Proposal], "GET", "/api/kg/proposals", state=state or "all")

    def proposal(self, number: int) -> Proposal:
        return self._call(Proposal, "GET", f"/api/kg/proposals/{number}")

    def decide(self, number: int, verb: Verb, comment: str) -> Proposal:
        return self._call(Proposal, "POST", f"/api/kg/proposals/{number}/{verb}", comment=comment)

    def audit(self, wanted: AuditFilter, before: int | None, limit: int) -> AuditPage:
        times = {"since": wanted.since, "until": wanted.until}
        query = asdict(wanted) | {key: iso(t) for key, t in times.items() if t is not None}
        return self._call(AuditPage, "GET", "/api/kg/audit", before=before, limit=limit, **query)
