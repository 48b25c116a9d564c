"""Every write that a store takes, behind one import, which commands that only read are spared."""

from contextlib import closing
from dataclasses import dataclass
from typing import TypeVar

from kg.errors import Warn
from kg.formats import inputs
from kg.formats.inputs import spread
from kg.model.actors import Actor
from kg.model.entities import Entity
from kg.model.finder import Ref
from kg.model.reports import IngestReport, ValidationReport
from kg.operations import editing, ingestion
from kg.runtime.store import Store
from kg.write import validation
from kg.write.authorizer import WriteContext
from kg.write.staging import StagedInput
from kg.writing import built_in
from kg.writing.performing import Performable, perform
from kg.writing.requests import Edit, IngestOptions

_T = TypeVar("_T")


@dataclass(frozen=True, slots=True)
class Writer:
    store: Store
    actor: Actor
    warn: Warn

    def perform(self, operation: Performable[_T]) -> _T:
        return perform(operation, self._context())

    def _context(self) -> WriteContext:
        return WriteContext(self.store, self.actor, self.warn)

    def seed(self) -> None:
        ingestion.ingest(self._context(), built_in.records(), IngestOptions(atomic=True))

    def ingest(self, given: inputs.Given, options: IngestOptions) -> IngestReport:
        return self.perform(ingestion.Upload(list(spread(given)), options))

    def validate(self, given: inputs.Given, shapes: inputs.Given) -> ValidationReport:
        own_shapes, ledger = inputs.shapes(shapes), self.store.ledger
        with closing(StagedInput(ledger.model)) as intake:
            intake.take(inputs.Reader(directory=ledger).read(given), self.store.progress)
            return validation.validate(self.store, intake, own_shapes)

    def edit(self, ref: Ref, change: Edit) -> Entity:
        return self.perform(editing.Edit(ref, change))

    def rename(self, ref: Ref, name: str) -> Entity:
        return self.perform(editing.Rename(ref, name))

    def merge(self, ref: Ref, into: Ref) -> Entity:
        return self.perform(editing.Merge(ref, into))

    def alias(self, location: str, service: str) -> int:
        return self.perform(editing.Bind(location, service))

    def undelete(self, ref: Ref) -> Entity:
        return self.perform(editing.Undelete(ref))

    def delete(self, ref: Ref, *, hard: bool, recursive: bool) -> int:
        return self.perform(editing.Delete(ref, hard, recursive))[1]

    def remove_source(self, source: str) -> IngestReport:
        return self.perform(editing.RemoveSource(source))
