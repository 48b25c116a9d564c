"""The registry of one store: its writes, each in one commit, and its schemas in memory."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from kg.errors import Warn
from kg.languages import Conflict, Level
from kg.ledger.schemas import Registered, Schemas, SubjectVersion
from kg.registry import deletion
from kg.registry.dependants import Verdict, carriers, dependants, topic_of
from kg.registry.errors import Code, RegistryError
from kg.registry.publishing import publish
from kg.registry.registration import ConflictError, Offer, Registration
from kg.registry.settings import Settings
from kg.registry.subjects import Shown, Subjects, among, no_schema
from kg.store import Store


class IncompatibleError(RegistryError):
    def __init__(self, verdict: Verdict) -> None:
        lead = f'The schema is not {verdict.level} compatible in the subject "{verdict.subject}".'
        super().__init__(Code.INCOMPATIBLE, "\n".join([lead, *verdict.lines()]))
        self.verdict = verdict


class Registry:
    """`service` takes the topics of subjects that find none of their name."""

    def __init__(self, store: Store, service: str | None) -> None:
        self._store, self._ledger, self._schemas = store, store.ledger, store.ledger.schemas
        self._service = service
        self._by_id = {each.id: each for each in self._schemas.all()}
        self._by_guid = {each.guid: each for each in self._by_id.values()}

    def remembered(self, key: int | str) -> Registered | None:
        """By id or guid, without the ledger. One that is being committed may be missing."""
        return self._by_id.get(key) if isinstance(key, int) else self._by_guid.get(key)

    @contextmanager
    def reading(self) -> Iterator[Subjects]:
        with self._ledger.snapshot():
            yield Subjects(self._schemas)

    @contextmanager
    def settings(self, *, to_change: bool = False) -> Iterator[Settings]:
        with self._ledger.transaction() if to_change else self._ledger.snapshot():
            yield Settings(self._schemas)

    def look_up(self, offer: Offer, shown: Shown) -> SubjectVersion:
        with self.reading() as subjects:
            subjects.versions(offer.subject, shown)
            if found := Registration(self._schemas, offer).existing(shown):
                return found
        raise no_schema(f'this text in the subject "{offer.subject}"')

    def test(self, offer: Offer) -> Verdict:
        """As `register` would."""
        with self._ledger.snapshot():
            registration = Registration(self._schemas, offer)
            conflicts = [] if registration.existing() else registration.conflicts()
        return self._verdict(offer.subject, registration.level, conflicts)

    def test_against(self, offer: Offer, number: int | None) -> Verdict:
        """`None` is the latest version, which a new subject may lack."""
        with self.reading() as subjects:
            registration = Registration(self._schemas, offer)
            has_versions = among(self._schemas.versions(offer.subject), "live")
            asked = (
                [subjects.version(offer.subject, number, "live")] if number or has_versions else []
            )
            conflicts = registration.conflicts(asked)
        return self._verdict(offer.subject, registration.level, conflicts)

    def _verdict(self, subject: str, level: Level, conflicts: list[Conflict]) -> Verdict:
        hit = carriers(self._ledger, subject, topic_of(self._ledger, subject)) if conflicts else []
        return Verdict(subject, level, conflicts, hit, dependants(self._store, hit, conflicts))

    def register(self, offer: Offer, author: str, warn: Warn) -> SubjectVersion:
        """It is tried outside the turn first, which also parses what it is compared with."""
        try:
            with self._ledger.snapshot():
                if version := Registration(self._schemas, offer).admit():
                    return version
            with self._writing() as changed:
                registration = Registration(self._schemas, offer)
                if not (version := registration.admit()):
                    version = registration.store(author)
                    changed.append(version.schema_id)
                    publish(self._store, offer.subject, self._service, author, warn)
        except ConflictError as error:  # The graph cannot be asked inside a transaction.
            verdict = self._verdict(offer.subject, error.level, error.conflicts)
            raise IncompatibleError(verdict) from None
        return version

    def delete(
        self,
        choose: Callable[[Schemas], list[SubjectVersion]],
        author: str,
        warn: Warn,
        *,
        permanent: bool,
    ) -> list[int]:
        """Returns the numbers of the versions."""
        with self._writing() as changed:
            going = choose(self._schemas)
            changed += deletion.delete(self._schemas, going, permanent=permanent)
            if not permanent:
                publish(self._store, going[0].subject, self._service, author, warn)
        return [each.version for each in going]

    @contextmanager
    def _writing(self) -> Iterator[list[int]]:
        """Takes the ids of the schemas that come or go. Memory follows once that is committed."""
        changed: list[int] = []
        with self._store.batches() as batches, self._ledger.turn:
            with batches.writing():
                yield changed
                after = {each: self._schemas.by_id(each) for each in changed}
            for schema_id, schema in after.items():
                if schema:
                    self._by_id[schema_id] = self._by_guid[schema.guid] = schema
                elif gone := self._by_id.pop(schema_id, None):
                    self._by_guid.pop(gone.guid, None)
