"""Writes of whole sources: ingesting and validating files, tools' messages, and removal.

The commands that only read import this module too, so it imports readers where it reads.
"""

import io
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec

from kg.errors import DeniedError, RefusedError, UnreadableError, UsageError
from kg.findings import Finding
from kg.model import identity
from kg.model.actors import Actor
from kg.model.limits import MEBIBYTE
from kg.model.records import DEFAULT_SOURCE, Record
from kg.model.reports import IngestReport, ValidationReport
from kg.model.statements import SYSTEM
from kg.operations.base import ReadModifyWrite, Session, Upload, Write, operation
from kg.operations.fields import Database, Dialect, Doc, Inputs, Schema
from kg.operations.view import View

if TYPE_CHECKING:
    from kg.standards.conformance import Conformance
    from kg.write.batch import StagedWrite, WriteContext
    from kg.write.ingestion import Ingestion
    from kg.write.staging import StagedInput

_MOST_STORED = 32 * MEBIBYTE
_SLOWER_WITH_SHAPES = 10
_NO_RECORDS = "nothing here is in the catalog's vocabulary. Use om:Table, skos:Concept or such."


@operation("ingest", http="POST /ingest", role="editor", pool="bulk", takes_via=True)
class Ingest(Write[IngestReport], frozen=True):
    """Stores each valid record, and lists the others under `refused`."""

    inputs: Inputs
    source: Annotated[str | None, Doc("Who says so. By default, files or the tool.")] = None
    service: Annotated[str | None, Doc("The service of another tool's tables. See alias.")] = None
    sync: Annotated[bool, Doc("Retire what the source no longer lists.")] = False
    force: Annotated[bool, Doc("Allow retiring many assets or edges at once.")] = False
    atomic: Annotated[bool, Doc("Store all or nothing.")] = False
    dry_run: Annotated[bool, Doc("Report, and store nothing.")] = False
    topic: Annotated[str | None, Doc("The file is this topic's schema.")] = None
    moved: Annotated[bool, Doc("Move a dbt project's tables to where it builds them.")] = False
    standard: Annotated[str | None, Doc("Refuse what does not conform to this standard.")] = None
    dialect: Dialect = None
    database: Database = None
    schema: Schema = None

    is_report = True

    def upload(self) -> Upload:
        return Upload(self.inputs, reads_sql=bool(self.dialect))

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[IngestReport]]":
        from kg.formats.inputs import each_input
        from kg.write.repetition import are_files

        found = list(each_input(self.inputs, reads_sql=bool(self.dialect)))
        return self._stage(context, found, may_read_twice=are_files(found))

    @contextmanager
    def _stage(
        self, context: "WriteContext", found: list[Any], *, may_read_twice: bool
    ) -> "Iterator[StagedWrite[IngestReport]]":
        from kg.formats.base import ReaderCache
        from kg.formats.inputs import Reader
        from kg.write.batch import EmptyWrite
        from kg.write.ingestion import Ingestion
        from kg.write.repetition import Repetition
        from kg.write.snapshots import ReadingLock
        from kg.write.staging import StagedInput

        ledger = context.ledger
        fallback = context.actor.source or DEFAULT_SOURCE
        conformance = _conformance(context, self.standard)
        reader = Reader(
            self.source,
            self.service,
            self.sync,
            ledger,
            fallback,
            topic=self.topic,
            moved=self.moved,
            dialect=self.dialect,
            database=self.database,
            schema=self.schema,
            check=conformance,
            progress=context.progress,
            cache=ReaderCache(context.store.cache.get),
        )
        last_erasure = ledger.last_erasure
        is_held = conformance and conformance.may_refuse(self.source)
        hashed = found if self.topic is None and not (is_held or self.dialect) else []
        repetition = Repetition(ledger, hashed, self.source or fallback, (self.sync, self.service))
        if report := repetition.recall(dry_run=self.dry_run):
            yield EmptyWrite(context, report)
            return
        lock = ReadingLock(ledger, may_read_twice=may_read_twice)
        with closing(StagedInput(ledger.model)) as staged, lock:
            readings = reader.read(found)
            staged.take(readings if self.dry_run else lock.around(readings), context.progress)
            if not lock.confirms(staged):
                with self._stage(context, found, may_read_twice=False) as again:
                    lock.close()
                    yield again
                return
            if refused := _refused_after_reading(conformance, staged):
                yield EmptyWrite(context, IngestReport(refused=refused, stored=False))
                return
            for graph in (each for each in staged.graphs if not each.has_records):
                raise UnreadableError(f"{graph.file}: {_NO_RECORDS}")
            if self.dry_run:
                context = context.on_a_copy(staged.work(ledger))
            ingestion = Ingestion(
                context,
                staged,
                context.actor.signature,
                force=self.force,
                atomic=self.atomic,
                dry_run=self.dry_run,
            )
            ingestion.repetition = None if reader.has_other_inputs else repetition
            ingestion.has_literals = reader.has_literals
            ingestion.unlock = lock.close
            ingestion.allow_batches(partial(_try_on_a_copy, context))
            yield ingestion
        if not self.dry_run:
            context.store.cache.update(reader.cache.changed, last_erasure)

    def stored(self) -> "StoredIngest":
        """Only a request to a server becomes a proposal, and it brings its files or messages."""
        from kg.formats.file_system import FileLocation
        from kg.formats.inputs import each_input
        from kg.formats.messages import Message

        found = list(each_input(self.inputs))
        places = [each for each in found if isinstance(each, FileLocation)]
        files, room = {}, _MOST_STORED
        for path in places[0].file_system.sent if places else ():
            with places[0].file_system.open(path) as stream:
                files[str(path)] = stream.read(room + 1)
            if (room := room - len(files[str(path)])) < 0:
                raise DeniedError(
                    f"This needs approval, and a proposal holds {_MOST_STORED // MEBIBYTE} MiB at "
                    "most. Nothing was stored. Split it, or have an owner write it."
                )
        messages = [{"tool": m.tool, "data": m.data} for m in found if isinstance(m, Message)]
        options = msgspec.structs.asdict(self)
        del options["inputs"]
        scripts = {str(each.path): [*each.place] for each in places if each.place}
        return StoredIngest([str(each.path) for each in places], files, messages, options, scripts)


def _conformance(context: "WriteContext", named: str | None) -> "Conformance | None":
    if named is None and not context.ledger.standards.holds:
        return None
    from kg.standards.conformance import Conformance

    return Conformance(context.ledger.standards, context.actor, named)


def _refused_after_reading(
    conformance: "Conformance | None", staged: "StagedInput"
) -> list[Finding]:
    sources = [*staged.refused, *(each.source for each in staged.source_states)]
    return conformance.of_sources(sources) if conformance else []


def _try_on_a_copy(context: "WriteContext", staged: "StagedInput") -> "Ingestion | None":
    """Makes a dry run on a copy of the store. `None` if there is no call or no room for a copy."""
    from kg.write.pipeline import write

    made: list[Ingestion] = []
    write(context.store, context.actor, _Trial(staged, made))
    return next(iter(made), None)


class _Trial(Write[IngestReport], frozen=True):
    staged: "StagedInput"
    made: "list[Ingestion]"

    is_exempt = True

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[IngestReport]]":
        from kg.write.batch import EmptyWrite
        from kg.write.ingestion import Ingestion

        if (copy := context.on_a_copy()).store is context.store:
            return nullcontext(EmptyWrite(context, IngestReport(stored=False)))
        self.made.append(Ingestion(copy, self.staged, context.actor.signature, dry_run=True))
        return nullcontext(self.made[0])


class StoredIngest(Write[IngestReport], frozen=True, tag="Ingest"):
    """An `Ingest` with the content of its files in it, as a proposal holds it."""

    paths: list[str]
    files: dict[str, bytes]
    """The content of `paths`, and of the files that they refer to."""
    messages: list[dict[str, Any]]
    options: dict[str, Any]
    places: dict[str, list[Any]] = {}  # noqa: RUF012 - msgspec copies it.
    """The `ScriptLocation` of each path that is a script."""

    is_report = True

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[IngestReport]]":
        from kg.formats import bundles
        from kg.formats.file_system import FileLocation, ScriptLocation
        from kg.formats.messages import Message

        places = {path: ScriptLocation(*each) for path, each in self.places.items()}
        sent = bundles.sent({Path(p): partial(io.BytesIO, each) for p, each in self.files.items()})
        inputs: list[Any] = [
            FileLocation(Path(path), sent, places.get(path)) for path in self.paths
        ]
        inputs += (Message(**each) for each in self.messages)
        return Ingest(inputs, **self.options).stage(context)


@operation("validate", http="POST /validate", role="editor", pool="bulk")
class Validate(Write[ValidationReport], frozen=True):
    """Checks as `ingest` would, and stores nothing."""

    inputs: Inputs
    shapes: Inputs = ()
    standard: Annotated[str | None, Doc("Give only this standard's verdict on the files.")] = None

    is_exempt = True

    def upload(self) -> Upload:
        return Upload(self.inputs, self.shapes)

    @contextmanager
    def stage(self, context: "WriteContext") -> "Iterator[StagedWrite[ValidationReport]]":
        from kg.formats import inputs
        from kg.write.batch import EmptyWrite
        from kg.write.staging import StagedInput
        from kg.write.validation import ValidationRun, against_standard

        ledger = context.ledger
        shapes = inputs.shapes(self.shapes, ledger)
        if self.standard is not None:
            if shapes:
                raise UsageError("Give --shapes or --standard. A standard can hold your shapes.")
            yield EmptyWrite(context, against_standard(ledger, self.inputs, self.standard))
            return
        conformance = _conformance(context, None)
        reader = inputs.Reader(directory=ledger, check=conformance, is_strict=True)
        if conformance and context.actor.source:  # The holds are those of this caller's ingestion.
            reader.fallback = context.actor.source
        with closing(StagedInput(ledger.model)) as staged:
            staged.take(reader.read(self.inputs), context.progress)
            if refused := _refused_after_reading(conformance, staged):
                yield EmptyWrite(context, ValidationReport(refused, []))
                return
            work = staged.work(ledger, retires=False)
            if shapes:
                work = work * _SLOWER_WITH_SHAPES + sum(len(each.triples) for each in staged.graphs)
            yield ValidationRun(context.on_a_copy(work), staged, shapes)


@operation("remove_source", http="DELETE /sources/{name}", role="editor", pool="bulk")
class RemoveSource(Write[IngestReport], frozen=True, tag="RemoveSource"):
    """Retracts all that a source said."""

    name: Annotated[str, Doc("The source's name.")] = msgspec.field(name="source")
    dry_run: bool = False

    def is_report_by(self, actor: Actor) -> bool:
        return self.name == actor.name

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[IngestReport]]":
        from kg.write.source_removal import SourceRemoval

        if self.dry_run:
            context = context.on_a_copy(context.ledger.sources.count_statements(self.name))
        return nullcontext(SourceRemoval(context, self.name, dry_run=self.dry_run))


class AddBuiltInTags(Write[IngestReport], frozen=True):
    """The classifications that every catalog starts with."""

    is_exempt = True

    @contextmanager
    def stage(self, context: "WriteContext") -> "Iterator[StagedWrite[IngestReport]]":
        from kg.write.ingestion import Ingestion
        from kg.write.staging import StagedInput

        with closing(StagedInput(context.ledger.model)) as staged:
            staged.take(_built_in_tags(), context.progress)
            yield Ingestion(context, staged, None, atomic=True)


_DESCRIPTIONS = {
    "PII": "Whether data can identify a person.",
    "PII.Sensitive": "Identifies a person, who could be harmed if it got out.",
    "PII.NonSensitive": "Is about a person, but is public or harmless by itself.",
    "PII.None": "Was checked, and identifies no one.",
    "PersonalData": "How privacy law treats data.",
    "PersonalData.Personal": "Relates to a person who can be identified.",
    "PersonalData.SpecialCategory": "Personal data with extra protection, such as health records.",
    "Tier": "How much the business depends on an asset.",
    "Tier.Tier1": "Critical: the business stops or misreports without it.",
    "Tier.Tier2": "Important to the whole company.",
    "Tier.Tier3": "Important to one department.",
    "Tier.Tier4": "Used by one team.",
    "Tier.Tier5": "Private or unused.",
}
_PROPAGATING = ("PII.Sensitive", "PersonalData")
"""Not all of `PII`: what is made from a harmless column and another need not be harmless."""


def _built_in_tags() -> Iterator[Record]:
    for name, description in _DESCRIPTIONS.items():
        entity_type = "tag" if "." in name else "classification"
        body: dict[str, object] = {
            "entityType": entity_type,
            "id": identity.fixed_id(entity_type, name),
            "fullyQualifiedName": name,
            "description": description,
        }
        if entity_type == "classification":
            body["mutuallyExclusive"] = True
        if name in _PROPAGATING:
            body["propagates"] = True
        yield Record(body, source=SYSTEM)


class StoreMessages(ReadModifyWrite[tuple[IngestReport, list[Finding]]], frozen=True):
    """Adds OpenLineage's events or DataHub's proposals to what their source has sent before.

    It stores all or none. Returns the report, and those of its warnings that are not routine.
    """

    tool: str
    messages: Sequence[object]

    def run(self, view: View, session: Session) -> tuple[IngestReport, list[Finding]]:
        from kg.formats.messages import Message
        from kg.formats.source_state import PASSED_OVER

        inputs = [Message(self.tool, each) for each in self.messages]
        report = session.run(Ingest(inputs, atomic=True))
        if report.refused:
            raise RefusedError(report.refused)
        return report, [w for w in report.warnings if not w.message.startswith(PASSED_OVER)]
