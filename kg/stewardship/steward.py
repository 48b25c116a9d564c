"""Approvals, limits and the audit log of a store in this process. `Catalog` says what each does."""

from collections.abc import Sequence
from dataclasses import dataclass

from kg.errors import Warn
from kg.governance import access, auditing, proposals
from kg.governance.permissions import AccessRules
from kg.model.actors import Actor
from kg.model.audit import AuditFilter, AuditPage
from kg.model.finder import Ref
from kg.model.proposals import ApprovalRule, Proposal, State, Verb, WriteLimit
from kg.operations.approvals import DecideProposal
from kg.operations.base import Session
from kg.runtime.store import Store


@dataclass(frozen=True, slots=True)
class Steward:
    store: Store
    actor: Actor
    warn: Warn

    def require_approval(self, ref: Ref, owners: Sequence[Ref]) -> ApprovalRule:
        return access.require_approval(self.store.ledger, self.actor, ref, owners, self.warn)

    def approvals(self) -> list[ApprovalRule]:
        with self.store.ledger.snapshot():
            return sorted(AccessRules(self.store.ledger).guards, key=str)

    def remove_approval(self, ref: Ref) -> None:
        access.remove_approval(self.store.ledger, self.actor, ref)

    def set_limit(
        self, holder: str, domains: Sequence[Ref], services: Sequence[Ref], subjects: Sequence[str]
    ) -> WriteLimit:
        ledger = self.store.ledger
        return access.set_limit(ledger, self.actor, holder, domains, services, subjects, self.warn)

    def limits(self) -> list[WriteLimit]:
        with self.store.ledger.snapshot():
            return sorted(AccessRules(self.store.ledger).limits, key=lambda each: each.holder)

    def remove_limit(self, holder: str) -> None:
        access.remove_limit(self.store.ledger, self.actor, holder)

    def proposals(self, state: State | None) -> list[Proposal]:
        return proposals.listed(self.store.ledger, state)

    def proposal(self, number: int) -> Proposal:
        return proposals.shown(self.store, number)

    def obstacles(self, number: int) -> dict[Verb, str | None]:
        from kg.governance import proposals as review

        return review.obstacles(self.store.ledger, self.actor, number)

    def decide(self, number: int, verb: Verb, comment: str) -> Proposal:
        from kg.governance import proposals as review

        if verb == "approve":
            Session(self.store, self.actor, self.warn).run(DecideProposal(number, verb, comment))
        else:
            close = review.reject if verb == "reject" else review.withdraw
            close(self.store.ledger, self.actor, number, comment)
        return self.proposal(number)

    def audit(self, wanted: AuditFilter, before: int | None, limit: int) -> AuditPage:
        return auditing.read(self.store.ledger, wanted, before, limit)
