"""`write()`: the only way in which the catalog's content changes."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from typing import Any, ClassVar, Protocol, TypeVar

import msgspec

from kg import errors
from kg.errors import DeniedError, RefusedError, UnavailableError
from kg.findings import Finding
from kg.governance.proposals import Approval, propose
from kg.model.actors import Actor
from kg.model.statements import PEOPLE, SYSTEM
from kg.model.types import USER
from kg.runtime.store import Store
from kg.write import plain_edges, users
from kg.write.admission import admit
from kg.write.authorizer import Authorizer, HeldError
from kg.write.batch import Batch, BatchGroup, RecordBatch, StagedWrite, WriteContext
from kg.write.commits import Commits
from kg.write.contracts import flag_contracts
from kg.write.draft import Draft
from kg.write.edges import derive_edges
from kg.write.enforcement import check_policies
from kg.write.expansion import expand_json_ld
from kg.write.merging import merge_statements
from kg.write.planning import resolve_names
from kg.write.propagation import propagate_tags
from kg.write.shapes import check_shapes

R = TypeVar("R")

_NOT_PROPOSED = (
    "This needs approval, and a proposal cannot keep a query log, whose literals are data. "
    "Nothing was stored. Have an owner ingest it, or use crawl --queries."
)

PASSES = (
    resolve_names,
    merge_statements,
    derive_edges,
    propagate_tags,
    flag_contracts,
    expand_json_ld,
    check_shapes,
    check_policies,
)
"""Each batch goes through these in order, until one finds it at fault."""


class Writable(Protocol[R]):
    """`kg.operations.base.Write` explains each member."""

    is_exempt: ClassVar[bool]
    needs_no_limit: ClassVar[bool]

    def is_report_by(self, actor: Actor) -> bool: ...
    def stage(self, context: WriteContext) -> AbstractContextManager[StagedWrite[R]]: ...
    def stored(self) -> msgspec.Struct: ...


def write(
    store: Store,
    actor: Actor,
    operation: Writable[R],
    warn: errors.Warn = errors.warn,
    approval: Approval | None = None,
) -> R:
    """Stores an operation's changes, or refuses them, or makes a proposal of them.

    With `approval`, the operation is that of a proposal, and `actor` is its author.
    """
    with ExitStack() as stack:
        staged = stack.enter_context(operation.stage(WriteContext(store, actor, warn, stack)))
        if staged.is_empty:
            return staged.result()
        store = staged.context.store  # A dry run may have moved to a copy.
        authorizer = Authorizer(store.ledger, actor, operation, approval, staged.has_edits)
        staged.is_atomic = staged.is_atomic or authorizer.may_undo(staged.types)
        commits = Commits(store, staged)
        steps = _Steps(operation, staged, authorizer, commits)
        try:
            with commits.open(), closing(staged.batches()) as batches:
                for batch in batches:
                    with commits.transaction():
                        steps.store(batch)  # PASSES, limits, the ledger, the audit log
                steps.join_duplicate_users()
                staged.finish()
                if staged.is_dry_run:
                    return staged.result_of_dry_run(authorizer.rules_met)
                authorizer.decide(staged.refused)
        except HeldError as held:
            if staged.has_literals:
                raise DeniedError(_NOT_PROPOSED) from None
            stored = msgspec.json.encode(operation.stored())
            raise propose(store.ledger, actor, stored, held.rules, held.effects) from None
        except RefusedError as error:
            steps.audit_refusals([*staged.refused, *error.findings])
            return staged.result_of_refusal(error)
        with _after_the_commit():
            steps.audit_refusals(staged.refused)
            return staged.result()


def try_on_copy(copy: Store, batches: Iterator[Batch]) -> None:
    """Stores batches in a private copy's open transaction, with no limits and no audit entries."""
    for batch in batches:
        admit(copy, batch, PASSES)
        copy.ledger.append(batch.entry)


class _Steps:
    """The steps of one call of `write()`."""

    def __init__(
        self,
        operation: Writable[Any],
        staged: StagedWrite[Any],
        authorizer: Authorizer,
        commits: Commits,
    ) -> None:
        self._operation, self._staged = operation, staged
        self._authorizer, self._commits = authorizer, commits
        self._store, self._actor = staged.context.store, staged.context.actor
        self._new_addresses: set[str] = set()

    def store(self, batch: Batch | BatchGroup) -> None:
        """Runs the passes over a batch, has it authorized, appends it and audits it."""
        if isinstance(batch, BatchGroup):
            with closing(batch.batches) as batches:
                for each in batches:
                    self.store(each)
            return
        if (
            isinstance(batch, RecordBatch)
            and batch.has_many_edges
            and not self._authorizer.reviews_new_edges
        ):
            self._append(plain_edges.take_out(self._store, batch))
        admit(self._store, batch, PASSES)
        self._append(batch)
        self._new_addresses |= users.new_addresses(batch.changes)
        self._staged.add(batch)

    def _append(self, batch: Batch) -> None:
        ledger = self._store.ledger
        self._authorizer.review(batch)
        for note in batch.notes:
            ledger.audit.note(self._actor, *note)
        start = ledger.head
        ledger.append(batch.entry)
        end = start + len(batch.changes)
        ledger.audit.note_changes(self._actor, start, end, self._audit_detail(batch))
        self._commits.add(batch)

    def _audit_detail(self, batch: Batch) -> str:
        if approval := self._authorizer.approval:
            return f"proposal {approval.number}"
        sources = {key[1] for key in batch.entry.statements} - {PEOPLE, SYSTEM, self._actor.name}
        return self._staged.audit_detail or (f"source {sources.pop()}" if len(sources) == 1 else "")

    def join_duplicate_users(self) -> None:
        """Joins users who share an address. Older duplicates need an unrestricted actor."""
        staged, ledger, addresses = self._staged, self._store.ledger, set(self._new_addresses)
        if staged.listed_addresses and not self._authorizer.may_undo({USER}):
            addresses |= staged.listed_addresses
        if not addresses:
            return
        with self._commits.transaction():
            if not staged.has_records:
                users.refuse_duplicates(Draft(ledger), addresses)
            draft = Draft(ledger, staged.author)
            staged.warnings += users.join(draft, addresses, staged.author or SYSTEM)
            if draft.touched:
                self.store(Batch(draft))

    def audit_refusals(self, findings: list[Finding]) -> None:
        """Only a policy's refusal is audited, and not a malformed record."""
        by_policies = [each for each in dict.fromkeys(findings) if each.policy]
        if not by_policies or self._staged.is_dry_run or self._operation.is_exempt:
            return
        ledger = self._store.ledger
        with ledger.transaction():
            for policy in dict.fromkeys(each.policy for each in by_policies):
                first, *others = (each for each in by_policies if each.policy == policy)
                subject = f"{first.entity_type}:{first.entity}"
                detail = f"policy {policy}" + f", and {len(others):,} more results" * bool(others)
                ledger.audit.note(self._actor, "attempt.refused", subject, detail)


@contextmanager
def _after_the_commit() -> Iterator[None]:
    try:
        yield
    except UnavailableError as error:
        raise type(error)(f"The records were stored, but noting that failed. {error}") from error
