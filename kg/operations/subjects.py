"""The schema registry's reads that parse a schema. `View.subjects` has the others."""

from typing import Literal

from kg.model.subjects import SchemaRequest, SubjectVersion
from kg.operations.base import Read
from kg.operations.view import View
from kg.registry.dependants import Compatibility, compatibility_of
from kg.registry.registration import Registration
from kg.registry.subjects import Shown, among, no_schema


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
    """Whether a schema could be registered, and if not, who it would hit."""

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
