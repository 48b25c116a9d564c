"""The schema registry's writes, each in one commit with its topic, and the reads that parse.

`View.subjects` has the other reads.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext
from dataclasses import replace
from typing import Literal, TypeVar

from kg.errors import RefusedError
from kg.findings import NOWHERE, Finding
from kg.formats import json_text, topics
from kg.languages import Schema
from kg.ledger.schemas import StoredSchemas
from kg.model import names
from kg.model.entities import ChangeKind
from kg.model.foreign.names import REGISTRY
from kg.model.foreign.resolver import Resolver
from kg.model.history import Difference
from kg.model.proposals import SUBJECT, Effect
from kg.model.records import Reading, Record, Snapshot
from kg.model.structure import Document
from kg.model.subjects import SchemaRequest, Setting, SubjectVersion, topic_named_by
from kg.model.times import now
from kg.operations.base import Read, Session, Write
from kg.operations.view import View
from kg.registry import registration
from kg.registry.dependants import Compatibility, IncompatibleError, compatibility_of, topic_of
from kg.registry.registration import ConflictError, Registration
from kg.registry.subjects import (
    EVERY_SUBJECT,
    Code,
    RegistryError,
    Shown,
    Subjects,
    SubjectSettings,
    among,
    no_schema,
)
from kg.runtime.store import Store
from kg.write.batch import (
    AuditNote,
    Batch,
    Batches,
    EmptyWrite,
    SimpleWrite,
    StagedWrite,
    SubjectChange,
    WriteContext,
)
from kg.write.ingestion import Ingestion
from kg.write.staging import StagedInput

R = TypeVar("R")


class Register(Write[SubjectVersion], frozen=True, tag="Register"):
    offer: SchemaRequest
    service: str | None

    is_report = states_unchecked = True

    def run_in(self, session: Session) -> SubjectVersion:
        """A standard checks the schema itself, if that is JSON."""
        if session.store.ledger.standards.holds:
            parsed = json_text.parse(self.offer.content.text)
            session = session if parsed.fault else session.having_checked(parsed.data)
        return super().run_in(session)

    @contextmanager
    def stage(self, context: WriteContext) -> Iterator[StagedWrite[SubjectVersion]]:
        """Tries without the lock first, which also parses the schemas to compare with."""
        subject = self.offer.subject
        try:
            with context.ledger.snapshot():
                version = Registration(context.ledger.schemas, self.offer).admit()
            if version:
                yield EmptyWrite(context, version)
            else:
                yield _SubjectWrite(context, self.batches(context), subject, self.service)
        except ConflictError as error:  # The graph cannot be asked inside a transaction.
            found = compatibility_of(context.store, subject, error.level, error.conflicts)
            raise IncompatibleError(found) from None

    def batches(self, context: WriteContext) -> Batches[SubjectVersion]:
        subject, schemas = self.offer.subject, context.ledger.schemas
        pending = Registration(schemas, self.offer)
        if version := pending.admit():
            return version
        old = _latest_text(schemas, subject)
        version = pending.store(context.actor.name)
        change = Difference.of(("schema",), old, _latest_text(schemas, subject))
        kind = ChangeKind.UPDATED if old else ChangeKind.CREATED
        detail = f"version {version.version}, id {version.schema_id}"
        yield _batch(context, Effect(SUBJECT, subject, kind, [change]), "registered", detail)
        return version


class DeleteVersions(Write[list[int]], frozen=True, tag="DeleteVersions"):
    """Deletes `every` version, or one: by default the latest. Returns the deleted numbers."""

    subject: str
    number: int | None
    every: bool
    permanent: bool
    service: str | None

    def stage(self, context: WriteContext) -> AbstractContextManager[StagedWrite[list[int]]]:
        if self.permanent:  # The topic has changed already, with the soft deletion.
            return super().stage(context)
        return nullcontext(
            _SubjectWrite(context, self.batches(context), self.subject, self.service)
        )

    def batches(self, context: WriteContext) -> Batches[list[int]]:
        subject, schemas, permanent = self.subject, context.ledger.schemas, self.permanent
        going = (
            _versions_to_delete(schemas, subject, permanent=permanent)
            if self.every
            else _version_to_delete(schemas, subject, self.number, permanent=permanent)
        )
        numbers = [each.version for each in going]
        kind = ChangeKind.ERASED if permanent else ChangeKind.DELETED
        effect = Effect(SUBJECT, subject, kind, [Difference.of(("versions",), numbers, None)])
        yield _batch(context, effect, kind, f"version {', '.join(map(str, numbers))}")
        _delete(schemas, going, permanent=permanent)
        return numbers


class Configure(Write[Document], frozen=True, tag="Configure"):
    """Changes a setting, or resets it if nothing is `given`. Returns what it was."""

    subject: str
    kind: Setting
    given: Document | None
    force: bool = False

    def batches(self, context: WriteContext) -> Batches[Document]:
        subject, schemas = self.subject, context.ledger.schemas
        settings = SubjectSettings(schemas)
        old, stated = settings.effective(self.kind, subject), schemas.setting(self.kind, subject)
        if self.given is None:
            settings.reset(self.kind, subject)
        elif self.kind == "config":
            settings.configure(subject, self.given)
        else:
            settings.set_mode(subject, self.given.get("mode"), force=self.force)
        if schemas.setting(self.kind, subject) != stated:
            new = settings.effective(self.kind, subject)
            keys = (key for key in old | new if old.get(key) != new.get(key))
            changes = [Difference.of((key,), old.get(key), new.get(key)) for key in keys]
            detail = ", ".join(f"{each.field} {each.new}" for each in changes)
            effect = Effect(SUBJECT, subject, ChangeKind.UPDATED, changes)
            yield _batch(context, effect, "configured", detail)
        return old


def _latest_text(schemas: StoredSchemas, subject: str) -> str | None:
    live = among(schemas.versions(subject), "live")
    return Subjects(schemas).schema(live[-1].schema_id).content.text if live else None


def _batch(context: WriteContext, effect: Effect, verb: str, detail: str) -> Batch:
    """A batch that changes no entity, so that a subject's change is authorized and audited."""
    subject = effect.name
    topic = None if subject == EVERY_SUBJECT else topic_of(context.ledger, subject)
    makes_topic = verb == "registered" and topic_named_by(subject) is not None
    note = AuditNote(f"subject.{verb}", f"{SUBJECT}:{subject or '*'}", detail)
    return Batch(context.draft(), [note], SubjectChange(effect, topic, makes_topic))


class _SubjectWrite(SimpleWrite[R]):
    """A change to a subject. Its topic gets the latest version's fields in the same commit."""

    def __init__(
        self, context: WriteContext, batches: Batches[R], subject: str, service: str | None
    ) -> None:
        super().__init__(context, batches)
        self._subject, self._service = subject, service
        self._is_changed = False
        self._topic: Ingestion | None = None

    def batches(self) -> Batches[None]:
        yield from super().batches()
        store = self.context.store
        if self._is_changed and (name := topic_named_by(self._subject)):
            with closing(StagedInput(store.ledger.model)) as staged:
                staged.take(_readings(store, self._subject, name, self._service), store.progress)
                self._topic = Ingestion(self.context, staged, self.author)
                yield from self._topic.batches()

    def add(self, batch: Batch) -> None:
        self._is_changed = True
        if self._topic:
            self._topic.add(batch)

    def finish(self) -> None:
        if self._topic:
            report = self._topic.report()
            if report.refused:
                raise RefusedError(report.refused)
            self.context.ledger.sources.note_run(REGISTRY, now(), [])
            self.warnings += report.warnings


def _readings(store: Store, subject: str, name: str, service: str | None) -> Iterator[Reading]:
    schemas, resolver = store.ledger.schemas, Resolver(store.ledger)
    live = [each.schema_id for each in schemas.versions(subject) if not each.deleted]
    if live:
        find = Subjects(schemas).schema
        schema = registration.stored(schemas, find(live[-1]).content)
        if schema.language == "PROTOBUF":  # The topic keeps to the first version's message.
            schema = schema.about(registration.stored(schemas, find(live[0]).content).name)
        naming = topics.bind(resolver, topics.OWN_REGISTRY, subject, name, service)
        record = topics.record(store.ledger, naming, schema, NOWHERE, (REGISTRY, subject))
        if schema.language == "PROTOBUF" and len(live) > 1:
            before = registration.stored(schemas, find(live[-2]).content).about(schema.name)
            record = _with_former_names(record, before)
        yield record
        yield from (Finding(each, "", naming.full_name, "topic") for each in schema.warnings)
        yield from resolver.readings(REGISTRY)
    yield Snapshot(REGISTRY, parts=frozenset([subject]))


def _with_former_names(record: Record, before: Schema) -> Record:
    """A topic that was stored in format 1 has no field numbers, but the version before has."""
    was = {number: names.split(path)[-1] for path, number in before.outline().numbers.items()}
    former = {path: [was[number]] for path, number in record.stable_ids.items() if number in was}
    return replace(record, former_names={**record.former_names, **former})


_FIRST_SOFTLY = "is not soft-deleted. Delete it without ?permanent=true first."
_NOW_FOR_GOOD = "is soft-deleted already. To delete it for good, add ?permanent=true."


def _versions_to_delete(
    schemas: StoredSchemas, subject: str, *, permanent: bool
) -> list[SubjectVersion]:
    every = Subjects(schemas).versions(subject, "all")
    live = among(every, "live")
    if permanent and live:
        raise RegistryError(Code.SUBJECT_IS_LIVE, f'The subject "{subject}" {_FIRST_SOFTLY}')
    if not (permanent or live):
        raise RegistryError(Code.SUBJECT_IS_DELETED, f'The subject "{subject}" {_NOW_FOR_GOOD}')
    return every if permanent else live


def _version_to_delete(
    schemas: StoredSchemas, subject: str, number: int | None, *, permanent: bool
) -> list[SubjectVersion]:
    version = Subjects(schemas).version(subject, number, "all" if number or permanent else "live")
    which = f'Version {version.version} of "{subject}"'
    if permanent and not version.deleted:
        raise RegistryError(Code.VERSION_IS_LIVE, f"{which} {_FIRST_SOFTLY}")
    if version.deleted and not permanent:
        raise RegistryError(Code.VERSION_IS_DELETED, f"{which} {_NOW_FOR_GOOD}")
    return [version]


def _delete(schemas: StoredSchemas, going: list[SubjectVersion], *, permanent: bool) -> None:
    """The versions are of one subject."""
    subject = going[0].subject
    SubjectSettings(schemas).require_writable(subject)
    for version in going:
        # A soft-deleted schema is still served by its id, and so still needs its references.
        referrers = among(
            schemas.referrers(subject, version.version), "all" if permanent else "live"
        )
        if other := next((each for each in referrers if each not in going), None):
            raise RegistryError(
                Code.REFERENCED,
                f'Version {other.version} of "{other.subject}" refers to version {version.version} '
                f'of "{subject}". Delete that {"for good " * permanent}first.',
            )
    if not permanent:
        for version in going:
            schemas.hide(version)
        return
    for version in going:
        schemas.erase(version)
    if not schemas.versions(subject):
        schemas.set("config", subject, None)


class LookUpSchema(Read[SubjectVersion], frozen=True):
    """The version of a subject that holds a schema."""

    request: SchemaRequest
    shown: Shown

    def run(self, view: View) -> SubjectVersion:
        view.subjects.versions(self.request.subject, self.shown)
        if found := Registration(view.ledger.schemas, self.request).existing(self.shown):
            return found
        raise no_schema(f'this text in the subject "{self.request.subject}"')


class CheckCompatibility(Read[Compatibility], frozen=True):
    """Whether a schema could be registered, and if not, whom it would affect."""

    request: SchemaRequest
    against: int | Literal["latest"] | None = None
    """One version, in place of those that the level covers. A new subject may lack the latest."""

    def run(self, view: View) -> Compatibility:
        subject, schemas = self.request.subject, view.ledger.schemas
        registration = Registration(schemas, self.request)
        if self.against is None:
            conflicts = [] if registration.existing() else registration.conflicts()
        elif self.against == "latest":
            conflicts = registration.conflicts(among(schemas.versions(subject), "live")[-1:])
        else:
            version = view.subjects.version(subject, self.against, "live")
            conflicts = registration.conflicts([version])
        return compatibility_of(view.store, subject, registration.level, conflicts)
