"""A write as a value, so that one which needs approval can be kept, and done later."""

from typing import Any, Protocol, TypeVar

import msgspec

from kg.errors import ProposedError, RefusedError
from kg.ledger.approvals import StoredProposal
from kg.model.times import now
from kg.write.authorizer import HeldError, WriteContext

_T_co = TypeVar("_T_co", covariant=True)


class Operation(msgspec.Struct, frozen=True, tag_field="operation"):
    """Open proposals hold these as JSON, so a change to a tag or a field needs a migration."""

    def run(self, oversight: WriteContext) -> Any:
        raise NotImplementedError

    def run_in(self, session: Any) -> Any:
        return perform(self, WriteContext(session.store, session.actor, session.warn))

    def kept(self) -> "Operation":
        """The same, with all that it needs inside it."""
        return self


class Performable(Protocol[_T_co]):
    def run(self, oversight: WriteContext) -> _T_co: ...
    def kept(self) -> Operation: ...


def perform(operation: Performable[_T_co], oversight: WriteContext) -> _T_co:
    """Call it outside any transaction."""
    try:
        return operation.run(oversight)
    except HeldError as held:
        raise _propose(operation.kept(), held, oversight) from None
    except RefusedError as error:
        if any(finding.policy for finding in error.findings):
            with oversight.ledger.transaction():
                oversight.note_refusals(error.findings)
        raise


def _propose(operation: Operation, held: HeldError, oversight: WriteContext) -> ProposedError:
    ledger, keys = oversight.ledger, [guard.key for guard in held.guards]
    filed = StoredProposal(0, "open", now(), oversight.actor, keys, [], held.effects)
    with ledger.transaction():
        filed, is_new = ledger.proposals.add(filed, msgspec.json.encode(operation))
        if is_new:
            oversight.note("proposal.made", f"proposal:{filed.number}")
    awaited = " and ".join(
        f"the {guard} ({', '.join(guard.owners) or 'an admin'})" for guard in held.guards
    )
    return ProposedError(
        f"Not stored yet: this is now proposal {filed.number}, and needs approval for {awaited}. "
        f"See it with: catagraph proposal show {filed.number}",
        filed.number,
    )
