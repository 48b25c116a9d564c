"""Approving, rejecting and withdrawing proposals."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from kg.errors import DeniedError, RefusedError, UsageError, Warn
from kg.findings import Finding
from kg.governance.effects import gist
from kg.governance.permissions import AccessRules, Permissions, users_named
from kg.governance.proposals import awaited, numbered
from kg.ledger.approvals import StoredProposal
from kg.ledger.entries import Entry
from kg.ledger.ledger import Ledger
from kg.model.actors import Actor
from kg.model.entities import ChangeKind
from kg.model.proposals import Decision, State, Verb
from kg.model.reports import IngestReport
from kg.model.times import now
from kg.operations import editing, ingestion, records
from kg.registry import operations as of_registry
from kg.registry.subjects import RegistryError
from kg.runtime.store import Store
from kg.write.authorizer import WriteContext
from kg.writing.performing import Operation

STORED: dict[str | int | None, type[Operation]] = {
    each.__struct_config__.tag: each
    for module in (editing, ingestion, records, of_registry)
    for each in vars(module).values()
    if isinstance(each, type) and issubclass(each, Operation) and each is not Operation
}


class _PendingError(Exception):
    """Undoes the write, and leaves the proposal open in this form."""

    def __init__(self, filed: StoredProposal) -> None:
        self.filed = filed


class _Replay(WriteContext):
    """The author's write once more, under today's policies and the author's limits of today."""

    def __init__(self, store: Store, filed: StoredProposal, approver: Actor, warn: Warn) -> None:
        super().__init__(store, filed.actor, warn)
        self._filed, self._approver = filed, approver
        self.is_concluded = False

    def _detail(self, entry: Entry) -> str:
        return f"proposal {self._filed.number}"

    def conclude(self, refused: Sequence[Finding] = ()) -> None:
        if refused:
            raise RefusedError([*refused])
        filed = replace(self._filed, guards=[each.key for each in self.guards])
        effects = self.effects() if self.guards else filed.effects
        if effects and gist(effects) != gist(filed.effects):
            raise _PendingError(replace(filed, effects=effects, decisions=[]))
        if awaited(filed):
            raise _PendingError(filed)
        if any(each.kind is ChangeKind.ERASED and each.id for each in effects):
            effects = []
        _record(self.ledger, replace(filed, state="approved", effects=effects), self._approver)
        self.is_concluded = True


def approve(store: Store, actor: Actor, number: int, comment: str, warn: Warn) -> None:
    """With the last approval that it needs, the write is made."""
    ledger = store.ledger
    with ledger.write_lock:
        filed = _open(ledger, number)
        filed = _decided(filed, actor, "approved", comment, _approvable(ledger, actor, filed))
        replay = _Replay(store, filed, actor, warn)
        try:
            outcome = _operation(ledger, number).run(replay)
        except RegistryError as error:
            raise RefusedError([Finding(str(error))]) from None
        except _PendingError as pending:
            _keep_open(ledger, pending.filed, actor)
            return
        if isinstance(outcome, IngestReport) and outcome.refused:
            raise RefusedError(outcome.refused)
        if not replay.is_concluded:  # Someone has written the same meanwhile.
            with ledger.transaction():
                _record(ledger, replace(filed, state="approved"), actor)


def _operation(ledger: Ledger, number: int) -> Operation:
    kept = msgspec.json.decode(ledger.proposals.operation(number))
    return msgspec.convert(kept, STORED[kept["operation"]])


def _keep_open(ledger: Ledger, filed: StoredProposal, actor: Actor) -> None:
    with ledger.transaction():
        if filed.decisions:
            _record(ledger, filed, actor)
            return
        ledger.proposals.update(filed)
    message = (
        f"The catalog has changed, so proposal {filed.number} would now do something else. "
        f"Look at it again, and then approve it: catagraph proposal show {filed.number}"
    )
    raise RefusedError([Finding(message)])


def reject(ledger: Ledger, actor: Actor, number: int, comment: str) -> None:
    with ledger.transaction():
        filed = _open(ledger, number)
        _owned(ledger, actor, filed)
        _record(
            ledger, replace(_decided(filed, actor, "rejected", comment), state="rejected"), actor
        )


def withdraw(ledger: Ledger, actor: Actor, number: int, comment: str) -> None:
    with ledger.transaction():
        filed = _open(ledger, number)
        _require_withdrawer(ledger, actor, filed)
        filed = _decided(filed, actor, "withdrawn", comment)
        _record(ledger, replace(filed, state="withdrawn"), actor)


def obstacles(ledger: Ledger, actor: Actor, number: int) -> dict[Verb, str | None]:
    """For each decision, why it is not the actor's to make, or `None` if it is."""
    checks: dict[Verb, Callable[[Ledger, Actor, StoredProposal], object]] = {
        "approve": _approvable,
        "reject": _owned,
        "withdraw": _require_withdrawer,
    }
    found: dict[Verb, str | None] = dict.fromkeys(checks)
    with ledger.snapshot():
        for verb, check in checks.items():
            try:
                check(ledger, actor, _open(ledger, number))
            except UsageError as error:
                found[verb] = str(error)
    return found


def _open(ledger: Ledger, number: int) -> StoredProposal:
    filed = numbered(ledger, number)
    if filed.state != "open":
        raise UsageError(f"Proposal {number} has been {filed.state}. Make the change anew.")
    return filed


def _is_author(ledger: Ledger, actor: Actor, filed: StoredProposal) -> bool:
    """A token may have a user's name, and a sign-on their email."""
    mine, theirs = (
        {user.id for user in users_named(ledger, each.name)} for each in (actor, filed.actor)
    )
    return actor.name.casefold() == filed.actor.name.casefold() or not mine.isdisjoint(theirs)


def _in_force(ledger: Ledger, filed: StoredProposal) -> list[str]:
    return [guard.key for guard in AccessRules(ledger).guards if guard.key in filed.guards]


def _owned(ledger: Ledger, actor: Actor, filed: StoredProposal) -> tuple[str, ...]:
    """The guards that the actor may decide for. Raises unless the proposal is theirs to decide."""
    if actor.is_bot:
        raise _denial(filed, "A person decides on it, and this token is a bot's.")
    if _is_author(ledger, actor, filed):
        raise _denial(filed, "It is your own. Ask an owner, or withdraw it.")
    foreign, guards = (
        Permissions(ledger, actor, AccessRules(ledger)).foreign,
        _in_force(ledger, filed),
    )
    keys = tuple(key for key in guards if key not in foreign)
    if guards and not keys:
        owners = dict.fromkeys(owner for key in guards for owner in foreign[key].owners)
        raise _denial(filed, f"Only an owner decides on it: {', '.join(owners) or 'an admin'}.")
    return keys


def _approvable(ledger: Ledger, actor: Actor, filed: StoredProposal) -> tuple[str, ...]:
    keys = _owned(ledger, actor, filed)
    if awaited(filed) and not set(keys) & set(awaited(filed)) and _in_force(ledger, filed):
        raise UsageError(f"Your approval of proposal {filed.number} is in. It awaits other owners.")
    return keys


def _require_withdrawer(ledger: Ledger, actor: Actor, filed: StoredProposal) -> None:
    if not (actor.is_admin or _is_author(ledger, actor, filed)):
        raise _denial(filed, f"Only {filed.actor.name} or an admin withdraws it.")


def _denial(filed: StoredProposal, cause: str) -> DeniedError:
    return DeniedError(f"Proposal {filed.number}: {cause}", f"proposal:{filed.number}")


def _decided(
    filed: StoredProposal, actor: Actor, state: State, comment: str, keys: tuple[str, ...] = ()
) -> StoredProposal:
    if comment != comment.encode(errors="replace").decode():
        raise UsageError("The comment is not valid Unicode. Use UTF-8.")
    decision = Decision(actor.name, now(), state, comment, keys)
    return replace(filed, decisions=[*filed.decisions, decision])


def _record(ledger: Ledger, filed: StoredProposal, actor: Actor) -> None:
    ledger.proposals.update(filed)
    action = f"proposal.{filed.decisions[-1].state}"
    detail = f"by {filed.actor.name}" + ", and awaits other owners" * (filed.state == "open")
    ledger.audit.note(actor, action, f"proposal:{filed.number}", f"made {detail}")
