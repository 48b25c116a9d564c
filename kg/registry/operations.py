"""The registry's writes, each in one commit with what it makes of its topic."""

from kg.ledger.schemas import Schemas
from kg.model.entities import ChangeKind
from kg.model.history import Difference
from kg.model.proposals import SUBJECT, Effect
from kg.model.structure import Document
from kg.model.subjects import SchemaRequest, Setting, SubjectVersion, topic_named_by
from kg.registry import deletion
from kg.registry.dependants import IncompatibleError, compatibility_of, topic_of
from kg.registry.publishing import publish
from kg.registry.registration import ConflictError, Registration
from kg.registry.subjects import EVERY_SUBJECT, Settings, Subjects, among
from kg.write.authorizer import WriteContext
from kg.writing.performing import Operation


class Register(Operation, frozen=True, tag="Register"):
    offer: SchemaRequest
    service: str | None

    def run(self, oversight: WriteContext) -> SubjectVersion:
        """It is tried outside the turn first, which also parses what it is compared with."""
        store, schemas = oversight.store, oversight.ledger.schemas
        oversight.expect_report()
        try:
            with store.ledger.snapshot():
                if version := Registration(schemas, self.offer).admit():
                    return version
            with store.writing():
                registration = Registration(schemas, self.offer)
                if not (version := registration.admit()):
                    version = self._store(oversight, registration)
        except ConflictError as error:  # The graph cannot be asked inside a transaction.
            verdict = compatibility_of(store, self.offer.subject, error.level, error.conflicts)
            raise IncompatibleError(verdict) from None
        return version

    def _store(self, oversight: WriteContext, registration: Registration) -> SubjectVersion:
        subject, schemas = self.offer.subject, oversight.ledger.schemas
        old = _latest_text(schemas, subject)
        version = registration.store(oversight.actor.name)
        change = Difference.of(("schema",), old, _latest_text(schemas, subject))
        kind = ChangeKind.UPDATED if old else ChangeKind.CREATED
        detail = f"version {version.version}, id {version.schema_id}"
        _report(oversight, Effect(SUBJECT, subject, kind, [change]), "registered", detail)
        publish(oversight, subject, self.service)
        oversight.conclude()
        return version


class DeleteVersions(Operation, frozen=True, tag="DeleteVersions"):
    """With no number, the latest. Returns the numbers of those that went."""

    subject: str
    number: int | None
    every: bool
    permanent: bool
    service: str | None

    def run(self, oversight: WriteContext) -> list[int]:
        subject, schemas, permanent = self.subject, oversight.ledger.schemas, self.permanent
        with oversight.store.writing():
            going = (
                deletion.of_subject(schemas, subject, permanent=permanent)
                if self.every
                else deletion.of_version(schemas, subject, self.number, permanent=permanent)
            )
            numbers = [each.version for each in going]
            kind = ChangeKind.ERASED if permanent else ChangeKind.DELETED
            effect = Effect(SUBJECT, subject, kind, [Difference.of(("versions",), numbers, None)])
            _report(oversight, effect, kind, f"version {', '.join(map(str, numbers))}")
            deletion.delete(schemas, going, permanent=permanent)
            if not permanent:
                publish(oversight, subject, self.service)
            oversight.conclude()
        return numbers


class Configure(Operation, frozen=True, tag="Configure"):
    """With nothing `given`, it resets the setting. Returns what the setting was."""

    subject: str
    kind: Setting
    given: Document | None
    force: bool = False

    def run(self, oversight: WriteContext) -> Document:
        subject, settings = self.subject, Settings(oversight.ledger.schemas)
        with oversight.ledger.transaction():
            old, stated = settings.effective(self.kind, subject), self._stated(oversight)
            if self.given is None:
                settings.reset(self.kind, subject)
            elif self.kind == "config":
                settings.configure(subject, self.given)
            else:
                settings.set_mode(subject, self.given.get("mode"), force=self.force)
            if self._stated(oversight) != stated:
                new = settings.effective(self.kind, subject)
                keys = (key for key in old | new if old.get(key) != new.get(key))
                changes = [Difference.of((key,), old.get(key), new.get(key)) for key in keys]
                detail = ", ".join(f"{each.field} {each.new}" for each in changes)
                effect = Effect(SUBJECT, subject, ChangeKind.UPDATED, changes)
                _report(oversight, effect, "configured", detail)
            oversight.conclude()
        return old

    def _stated(self, oversight: WriteContext) -> Document | None:
        return oversight.ledger.schemas.setting(self.kind, self.subject)


def _latest_text(schemas: Schemas, subject: str) -> str | None:
    live = among(schemas.versions(subject), "live")
    return Subjects(schemas).schema(live[-1].schema_id).content.text if live else None


def _report(oversight: WriteContext, effect: Effect, verb: str, detail: str) -> None:
    subject = effect.name
    topic = None if subject == EVERY_SUBJECT else topic_of(oversight.ledger, subject)
    makes_topic = verb == "registered" and topic_named_by(subject) is not None
    oversight.touch_subject(effect, topic, makes_topic=makes_topic)
    oversight.note(f"subject.{verb}", f"{SUBJECT}:{subject or '*'}", detail)
