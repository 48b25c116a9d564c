"""Every write that a store takes, behind one import, which commands that only read are spared."""

import getpass
from collections.abc import Iterable
from contextlib import ExitStack, closing
from dataclasses import replace

from kg.errors import Warn
from kg.formats import inputs
from kg.formats.folders import spread
from kg.governance import administration
from kg.governance.answers import Addition
from kg.ledger.definitions import Mode
from kg.model.files import Files
from kg.model.finder import Ref, find, find_entity
from kg.model.records import DEFAULT_SOURCE, Reading
from kg.model.statements import PEOPLE
from kg.store import Store
from kg.writing import built_in, editing, identities, ingestion, lifecycle, retirement, validation
from kg.writing.commit import single_write, tell
from kg.writing.intake import Intake
from kg.writing.repetition import Repetition
from kg.writing.reports import IngestReport, ValidationReport
from kg.writing.requests import Edit, IngestOptions


class Writer:
    """A write that is about one entity returns its id. With no author, the user is it."""

    def __init__(self, store: Store, author: str | None, warn: Warn) -> None:
        self._store = store
        self._author = author
        self._person = author or _user()
        self._warn = warn

    def seed(self) -> None:
        self._ingest(built_in.records(), IngestOptions(atomic=True))

    def ingest(self, given: inputs.Given, options: IngestOptions) -> IngestReport:
        fallback, ledger = self._author or DEFAULT_SOURCE, self._store.ledger
        reader = inputs.Reader(options.source, options.service, options.sync, ledger, fallback)
        reader.topic = options.topic
        found = list(spread(given))
        repetition = Repetition(self._store.ledger, found, options.source or fallback, options)
        if report := repetition.recall():
            return report
        with ExitStack() as held:
            reader.take_turn = lambda: held.enter_context(ledger.turn)
            report = self._ingest(reader.read(found), replace(options, author=self._author))
        if not reader.looked_beside:
            repetition.remember(report)
        return report

    def _ingest(self, readings: Iterable[Reading], options: IngestOptions) -> IngestReport:
        with closing(Intake(self._store.ledger.model)) as intake:
            intake.take(readings, self._store.progress)
            return ingestion.ingest(self._store, intake, options)

    def validate(self, given: inputs.Given, shapes: inputs.Given) -> ValidationReport:
        own_shapes = inputs.shapes(shapes)
        with closing(Intake(self._store.ledger.model)) as intake:
            intake.take(
                inputs.Reader(directory=self._store.ledger).read(given),
                self._store.progress,
            )
            return validation.validate(self._store, intake, own_shapes)

    def edit(self, ref: Ref, change: Edit) -> str:
        with single_write(self._store, self._person, self._warn) as draft:
            subject = find(draft, ref)
            editing.edit(draft, subject, change, self._person)
        return subject.entity.id

    def rename(self, ref: Ref, name: str) -> str:
        with single_write(self._store, self._person, self._warn) as draft:
            entity = find_entity(draft, ref)
            lifecycle.rename(draft, entity, name, self._person)
        return entity.id

    def merge(self, ref: Ref, into: Ref) -> str:
        with single_write(self._store, self._person, self._warn) as draft:
            survivor = find_entity(draft, into)
            lost = identities.merge(draft, find_entity(draft, ref), survivor, self._person)
        tell(self._warn, lost)
        return survivor.id

    def alias(self, location: str, service: str) -> int:
        with single_write(self._store, self._person, self._warn) as draft:
            return identities.alias(draft, location, service, self._person)

    def undelete(self, ref: Ref) -> str:
        with single_write(self._store, self._person, self._warn) as draft:
            entity = find_entity(draft, ref, deleted=True)
            lifecycle.undelete(draft, entity, self._person)
        return entity.id

    def delete(self, ref: Ref, *, hard: bool, recursive: bool) -> int:
        with single_write(self._store, self._person, self._warn) as draft:
            entity = find_entity(draft, ref, deleted=hard)
            return lifecycle.delete(draft, entity, self._person, hard=hard, recursive=recursive)

    def remove_source(self, source: str) -> int:
        return retirement.remove_source(self._store, source, self._author, self._warn)

    def add_model(self, name: str, given: Files) -> Addition:
        return administration.add_model(self._store, name, given, self._person)

    def remove_model(self, name: str) -> None:
        tell(self._warn, administration.remove_model(self._store, name, self._person).warnings)

    def add_policy(self, name: str, text: str, mode: Mode, limit: int | None) -> Addition:
        return administration.add_policy(self._store, name, text, mode, limit, self._person)

    def remove_policy(self, name: str) -> None:
        administration.remove_policy(self._store, name, self._person)


def _user() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return PEOPLE
