"""Reads of entities: one, its versions, what has changed, and search."""

from dataclasses import replace
from typing import Annotated

from kg.errors import UsageError
from kg.model import edits
from kg.model.presentation import present_subject, values_of
from kg.model.structure import Document
from kg.operations.base import Read, operation
from kg.operations.fields import AsOf, Doc, Ref
from kg.operations.view import View


@operation("get", http="GET /entity", role="reader", mcp=True)
class Get(Read[Document], frozen=True):
    """An entity or a column."""

    ref: Ref
    deleted: Annotated[bool, Doc("Find it even if it is deleted.")] = False
    secrets: Annotated[bool, Doc("Include connection settings and sample data.")] = False
    as_of: AsOf = None

    def run(self, view: View) -> Document:
        if self.secrets and view.time is not None:  # An old sample may hold what is masked today.
            raise UsageError("Secrets and samples are not shown as of a time. Ask for today's.")
        subject = view.find(self.ref, deleted=self.deleted)
        if self.secrets:
            revealed = view.ledger.encryption.revealed(subject.entity, view.warn)
            subject = replace(subject, entity=revealed)
        document = present_subject(subject, view.directory.entity, secrets=self.secrets)
        if subject.path or view.time is not None:
            return document
        entity = subject.entity
        if entity.type.has_named_parts:
            statements = {each.key: each for each in view.statements(entity.id)}
            document |= edits.shown(entity, statements, view.entity)
        if self.secrets:
            document |= values_of(entity, view.statements(entity.id), view.entity)
        if entity.type.name == "pipeline":
            from kg.formats.openlineage import status

            document |= status.of_pipeline(view.ledger, entity, is_admin=view.actor.is_admin)
        return document
