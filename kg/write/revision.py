"""Checks and links some fields of an entity that exists, as a record's would be."""

from kg.errors import RefusedError
from kg.model.entities import Entity
from kg.model.records import Record
from kg.model.references import suggest
from kg.model.statements import IMPLIED, Statement
from kg.model.structure import Document
from kg.write import schema
from kg.write.draft import Cause, Draft
from kg.write.linking import Linker
from kg.write.placement import MissingError, Placement
from kg.write.spool import NameIndex
from kg.write.submissions import FaultError, Submission


def linked(draft: Draft, entity: Entity, fields: Document, source: str) -> Document:
    """The fields with an IRI for each reference."""
    named = {"entityType": entity.type.name, "fullyQualifiedName": entity.full_name}
    submission = schema.check(Record(fields | named), draft.model)
    if not isinstance(submission, Submission):
        raise RefusedError(submission)

    def stand_in(other: Entity, part: str, known: Document) -> None:
        draft.state(other, Statement(source, IMPLIED, known), Cause(entity.id, source))

    linker = Linker(draft, Placement(draft, NameIndex(), {}), submission, stand_in)
    body = linker.link(entity)
    faults = [*submission.unknown_fields, *((f.path, _told(draft, f)) for f in linker.faults)]
    if faults:
        raise RefusedError([submission.finding(*fault) for fault in faults])
    return body


def _told(draft: Draft, fault: FaultError) -> str:
    if not isinstance(fault, MissingError) or fault.reference.name is None:
        return fault.message
    hint = suggest(draft, fault.reference.name, draft.model.expand_targets(fault.types))
    return fault.message + (hint or " Create it first, or correct the name.")
