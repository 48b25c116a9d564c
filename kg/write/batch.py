"""What an operation gives `write()`: a staged write, which is a series of batches."""

from collections.abc import Callable, Collection, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Generic, NamedTuple, TypeVar

from kg.errors import RefusedError, Warn
from kg.findings import Finding, describe
from kg.ledger.entries import LedgerEntry
from kg.ledger.ledger import Ledger
from kg.model.actors import Actor
from kg.model.entities import Change, Entity
from kg.model.model import Model
from kg.model.proposals import ApprovalRule, Effect
from kg.model.records import Snapshot
from kg.progress import Progress
from kg.runtime.store import Store
from kg.write.draft import Draft
from kg.write.schema import Submission
from kg.write.staging import NameIndex

if TYPE_CHECKING:
    from kg.governance.violations import ValidationResult
    from kg.write.expansion import Neighbourhood
    from kg.write.merging import Merger
    from kg.write.planning import Plan
    from kg.write.retirement import Retirement

R = TypeVar("R")


@dataclass(frozen=True, slots=True)
class WriteContext:
    """Where and for whom an operation writes."""

    store: Store
    actor: Actor
    warn: Warn
    _until_done: ExitStack
    own_progress: Progress | None = None
    """Is told of this write's progress, in place of the store's listener."""

    @property
    def progress(self) -> Progress:
        return self.own_progress or self.store.progress

    @property
    def ledger(self) -> Ledger:
        return self.store.ledger

    def draft(self) -> Draft:
        return Draft(self.ledger, self.actor.name)

    def lock(self) -> None:
        """Keeps other writers out until `write()` returns. Staging otherwise holds no lock."""
        self._until_done.enter_context(self.ledger.write_lock)

    def on_a_copy(self, work: int | None = None) -> "WriteContext":
        """The context for a trial, whose store may be a private copy until `write()` returns.

        `work` is about how many records the trial handles, if that is known.
        """
        from kg.governance.policies import in_force
        from kg.runtime.copies import for_a_dry_run, is_worth_a_copy

        if work is not None and not is_worth_a_copy(self.store, work):
            return self
        has_queries = any(each.queries for each in in_force(self.ledger))
        copying = for_a_dry_run(self.store, with_graph=has_queries)
        return replace(self, store=self._until_done.enter_context(copying))


class AuditNote(NamedTuple):
    action: str
    subject: str
    detail: str = ""


class SubjectChange(NamedTuple):
    """A change to a subject of the schema registry, which limits and approval rules cover too."""

    effect: Effect
    topic: Entity | None
    makes_topic: bool


@dataclass(eq=False)
class Batch:
    """Changes that go through the passes together, and are stored whole or not at all."""

    draft: Draft
    notes: Sequence[AuditNote] = ()
    """Extra entries for the audit log. Changes to entities are audited without them."""
    subject: SubjectChange | None = None
    checks_policies: bool = True
    may_need_approval: bool = True
    """False for tools' reports of runs and of writes. Write limits still hold."""

    # Set for and by the passes.
    store: Store = field(init=False)
    merger: "Merger" = field(init=False)
    graph: "Neighbourhood" = field(init=False)
    additions: list[str] = field(init=False, default_factory=list)
    """The N-Triples of each new entity, which spare the graph reading them back."""
    results: "list[ValidationResult]" = field(init=False, default_factory=list)
    """Violations and warnings, of the shapes and the policies."""

    # Set once the batch has passed.
    entry: LedgerEntry = field(init=False)
    warnings: list[Finding] = field(init=False, default_factory=list)

    @property
    def changes(self) -> Sequence[Change]:
        return self.entry.changes

    @property
    def has_failed(self) -> bool:
        return any(each.result.is_violation for each in self.results)

    def leave_out_faulty(self) -> bool:
        """Makes the draft again without what caused the violations. Returns whether it could."""
        return False


@dataclass(slots=True)
class WriteState:
    """What the batches of records of one write share."""

    model: Model
    """The model that the records' form was checked against."""
    names: NameIndex
    author: str | None
    tolerant: bool = False
    """Whether a reference to nothing is only a warning."""
    snapshots: Mapping[str, Snapshot] = field(default_factory=dict)
    local_ids: dict[str, str] = field(default_factory=dict)
    hints: dict[tuple[str, tuple[str, ...]], str] = field(default_factory=dict)
    """The suggestions made so far, by the name that was not found and its types."""


@dataclass(eq=False, kw_only=True)
class RecordBatch(Batch):
    """A batch that is made from records. Those at fault are refused, and the others stored."""

    records: list[Submission]
    state: WriteState
    is_last_try: bool = True
    """If not, a refused record is tried again, since it may refer to one in a later batch."""
    retirement: "Retirement | None" = None
    defers_edges: bool = False
    """Whether a changed edge waits, since a later batch may have it under other names."""
    has_many_edges: bool = False
    """Whether to look for plain edges, which skip most of the passes."""

    plan: "Plan" = field(init=False)
    refused: dict[Submission, list[Finding]] = field(init=False, default_factory=dict)
    plain_created: int = field(init=False, default=0)
    plain_unchanged: int = field(init=False, default=0)
    """Counts of plain edges, which are taken out of `records`."""

    @property
    def has_failed(self) -> bool:
        return bool(self.plan.faults) or super().has_failed


@dataclass(frozen=True, slots=True)
class BatchGroup:
    """Batches that are made under the write lock, and are committed together."""

    batches: "Batches[None]"


Batches = Generator[Batch | BatchGroup, None, R]
"""Each batch has been stored by the time that the next is asked for."""


class StagedWrite(Generic[R]):
    """An operation whose input has been read. `write()` calls the methods in this order."""

    is_empty = False
    """Whether the result is known already, and there is nothing to store."""
    is_atomic = True
    """Whether all its batches are one transaction, within which `batches` runs."""
    is_dry_run = False
    is_bulk = False
    """Whether it may be too large to keep its triples in memory."""
    has_records = False
    """Whether it comes from records. Any other write is refused if two users share an address."""
    has_edits = False
    """Whether it holds a person's edits, which never pass as a bot's report."""
    on_stored: Callable[[Batch], None] | None = None
    """Is given each batch that has been stored, also in a dry run."""
    has_literals = False
    """Whether its input is a query log, which a proposal must not keep."""
    types: Collection[str] = ()
    """The entity types of its records."""
    changes_model = False
    audit_detail: str | None = None

    def __init__(self, context: WriteContext) -> None:
        self.context = context
        self.author: str | None = context.actor.name
        """The author of the new versions. With `None`, each is attributed to its source."""
        self.span_start: int | None = None
        """For a bulk write that has changed something, the sequence before its first change."""
        self.warnings: list[Finding] = []
        self.listed_addresses: set[str] = set()
        """The email addresses of the users that it lists, whether or not they change."""

    def confirmed_model(self) -> Model:
        """The new model, if it `changes_model`. It is asked for under the write lock."""
        raise NotImplementedError

    def batches(self) -> Batches[object]:
        raise NotImplementedError

    def add(self, batch: Batch) -> None:
        """Takes note of a batch that has been stored."""
        self.warnings += batch.warnings
        if self.on_stored:
            self.on_stored(batch)

    def finish(self) -> None:
        """The last step before an atomic write is committed. It can still refuse the write."""

    @property
    def refused(self) -> list[Finding]:
        """Why records were left out."""
        return []

    def result(self) -> R:
        raise NotImplementedError

    def result_of_dry_run(self, rules: Sequence[ApprovalRule]) -> R:
        """`rules` are those that would have made the write a proposal."""
        return self.result()

    def result_of_refusal(self, error: RefusedError) -> R:
        raise error

    def warn(self, warnings: list[Finding]) -> None:
        """Passes warnings to the caller, for a write whose result has no place for them."""
        if warnings:
            self.context.warn(describe(warnings))


class SimpleWrite(StagedWrite[R]):
    """An atomic write that is one generator: it yields its batches, and returns its result."""

    def __init__(self, context: WriteContext, batches: Batches[R]) -> None:
        super().__init__(context)
        self._batches = batches

    def batches(self) -> Batches[None]:
        self._result = yield from self._batches

    def result(self) -> R:
        self.warn(self.warnings)
        return self._result


class EmptyWrite(StagedWrite[R]):
    is_empty = True

    def __init__(self, context: WriteContext, result: R) -> None:
        super().__init__(context)
        self._result = result

    def result(self) -> R:
        return self._result
