"""The registry of one store: what can be asked of it, with its schemas in memory."""

from collections.abc import Iterator
from contextlib import contextmanager

from kg.ledger.schemas import Registered, SubjectVersion
from kg.registry.dependants import Compatibility, compatibility_of
from kg.registry.registration import Registration, SchemaRequest
from kg.registry.subjects import Settings, Shown, Subjects, among, no_schema
from kg.runtime.store import Store


class Registry:
    """`service` takes the topics of subjects that find none of their name."""

    def __init__(self, store: Store, service: str | None) -> None:
        self._store, self._ledger, self._schemas = store, store.ledger, store.ledger.schemas
        self.service = service
        self._schemas.remember()

    def remembered(self, key: int | str) -> Registered | None:
        return self._schemas.remembered(key)

    @contextmanager
    def reading(self) -> Iterator[Subjects]:
        with self._ledger.snapshot():
            yield Subjects(self._schemas)

    @contextmanager
    def settings(self) -> Iterator[Settings]:
        with self._ledger.snapshot():
            yield Settings(self._schemas)

    def look_up(self, offer: SchemaRequest, shown: Shown) -> SubjectVersion:
        with self.reading() as subjects:
            subjects.versions(offer.subject, shown)
            if found := Registration(self._schemas, offer).existing(shown):
                return found
        raise no_schema(f'this text in the subject "{offer.subject}"')

    def test(self, offer: SchemaRequest) -> Compatibility:
        """As `register` would."""
        with self._ledger.snapshot():
            registration = Registration(self._schemas, offer)
            conflicts = [] if registration.existing() else registration.conflicts()
        return compatibility_of(self._store, offer.subject, registration.level, conflicts)

    def test_against(self, offer: SchemaRequest, number: int | None) -> Compatibility:
        """`None` is the latest version, which a new subject may lack."""
        with self.reading() as subjects:
            registration = Registration(self._schemas, offer)
            has_versions = among(self._schemas.versions(offer.subject), "live")
            asked = (
                [subjects.version(offer.subject, number, "live")] if number or has_versions else []
            )
            conflicts = registration.conflicts(asked)
        return compatibility_of(self._store, offer.subject, registration.level, conflicts)
