"""The pass `resolve_names`: turns a batch's records into statements in a draft.

`placement.py` finds each record's own entity, and `linking.py` finds those that it refers to.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial

from kg.findings import Finding, Origin
from kg.model import amendments, identity, mappings, names
from kg.model.entities import ENDS, Entity
from kg.model.finder import Subject
from kg.model.foreign.names import KnownName
from kg.model.merging import merge
from kg.model.presentation import without_derived_tags
from kg.model.quality import STATUS
from kg.model.records import Record
from kg.model.references import Reference, locate, merged_behind
from kg.model.statements import DELETION, IMPLIED, MERGED, PATCHES, PEOPLE, PLACEHOLDER, Statement
from kg.model.structure import Document
from kg.model.types import USER
from kg.write import case_results, users
from kg.write.batch import Batch, RecordBatch
from kg.write.column_renames import follow_columns, free_column_names, keep_dates
from kg.write.deletion import demote_placeholders, only_annotates, revive, see_again
from kg.write.draft import Cause, Draft
from kg.write.edges import edge_between, omits_a_flow
from kg.write.linking import RecordLinker
from kg.write.masking import masked
from kg.write.placement import MissingError, Placement, correct_guessed_names
from kg.write.schema import FaultError, Submission
from kg.write.staging import StatementKey


def resolve_names(batch: Batch) -> None:
    """A batch without records, such as an edit, comes with its draft made."""
    if isinstance(batch, RecordBatch):
        batch.draft = Draft(batch.store.ledger, batch.state.author)
        if batch.retirement:
            batch.retirement.apply(batch.draft)
        batch.plan = Plan(batch)
        batch.plan.make([each for each in batch.records if each not in batch.refused])


@dataclass(frozen=True, slots=True)
class PlannedRecord:
    """A record whose names have been resolved."""

    submission: Submission
    entity_id: str
    body: Document
    needs: list[tuple[str, str, Reference]]
    columns: list[tuple[str, str]]
    """The IRI of each column that it names, with its place."""


class Plan:
    """One attempt at a batch. If any record has faults, the draft is of no further use."""

    def __init__(self, batch: RecordBatch) -> None:
        self.draft = batch.draft
        self.planned: list[PlannedRecord] = []
        self.faults: dict[Submission, list[FaultError]] = {}
        self.warnings: list[Finding] = []
        self.listed: dict[StatementKey, Origin | None] = {}
        """Where each statement was read. One that is only implied was read nowhere."""
        self.placed: dict[Submission, Entity] = {}
        self.deferred: list[Submission] = []
        """Changed edges, each under the names that its ends have in the catalog."""
        self.renamed: list[tuple[str, str]] = []
        """The old and the new full name of each column that it renames."""
        self._write_state = state = batch.state
        self._defers_edges = batch.defers_edges
        self._tolerant = state.tolerant and batch.is_last_try
        self._placement = Placement(self.draft, state.names, state.local_ids)
        self._statements: dict[StatementKey, Statement] = {}
        self._records: dict[StatementKey, Record] = {}

    @property
    def local_ids(self) -> dict[str, str]:
        return self._placement.local_ids

    def make(self, submissions: list[Submission]) -> None:
        # Everything is given its id first, so that records may refer to each other in any order.
        entities = [submission for submission in submissions if not submission.is_edge]
        for submission in entities:
            if renamed := self._placement.free_former_name(submission):
                message = f"this was a former name of the {renamed}. It now names a new one."
                self.warnings.append(submission.finding("", message))
            self.warnings += users.rename_namesake(self.draft, submission)
        self.warnings += correct_guessed_names(self.draft, entities)
        self._place(entities)
        for submission, fault in users.duplicate_faults(self.draft, self.placed).items():
            self.faults[submission] = [fault]
        for submission in submissions:
            if submission not in self.faults:
                self._link(submission)
            if unknown := [FaultError(*each) for each in submission.unknown_fields]:
                self.faults[submission] = unknown + self.faults.get(submission, [])
        if not self.faults:
            for key, statement in self._statements.items():
                self._state(self.draft[key[0]], statement, self._records[key])
            for planned in self.planned:
                if planned.submission.record.result:
                    case_results.note(self.draft, planned.entity_id, planned.submission.record)
                if why := case_results.outweighed(self.draft, planned.entity_id, planned.body):
                    self.warnings.append(planned.submission.finding(f"/{STATUS}", why))

    def _place(self, waiting: list[Submission]) -> None:
        """Retries the records whose parent is missing, until no more of them can be placed."""
        while waiting:
            for submission in waiting:
                try:
                    self._place_one(submission)
                except FaultError as fault:
                    self.faults[submission] = [fault]
            failed = (each for each in waiting if each in self.faults)
            missing = [each for each in failed if isinstance(self.faults[each][0], MissingError)]
            waiting = missing if len(missing) < len(waiting) else []

    def _place_one(self, submission: Submission) -> None:
        self.faults.pop(submission, None)
        tolerated: list[FaultError] = []
        entity = self._placement.place(submission, tolerated if self._tolerant else None)
        self._untolerated(submission, tolerated)
        self._placement.note_iri(entity, submission.record.body.get("iri"))
        self.placed[submission] = entity
        if submission.record.body.get("id", entity.id).lower() != entity.id:
            message = f"the catalog already has it with the id {entity.id}, which it keeps."
            self.warnings.append(submission.finding("/id", message))

    def _link(self, submission: Submission) -> None:
        record, entity = submission.record, self.placed.get(submission)
        stand_in = partial(self._stand_in, submission, entity)
        linker = RecordLinker(self.draft, self._placement, submission, stand_in)
        body = without_derived_tags(submission.type.structure, linker.link(entity))
        faults = self._untolerated(submission, linker.faults)
        if record.result:
            faults += case_results.faults(self.draft, record.result)
        if faults:
            self.faults[submission] = faults
            return
        if entity is None:
            if "fromEntity" not in body or "toEntity" not in body:
                return
            ends = identity.id_of(body["fromEntity"]), identity.id_of(body["toEntity"])
            if ends[0] == ends[1] and self._joins_merged(record, ends[0]):
                message = "its two ends have been merged, so it is left out. Remove it."
                self.warnings.append(submission.finding("", message))
                return
            entity = edge_between(self.draft, *ends)
        whole = self._with_curated(entity, record.source, body) if record.keeps_curated else body
        part = self._part(submission, entity)
        if record.part and record.body.get(PLACEHOLDER):
            whole = whole | {PLACEHOLDER: True}
        statement = Statement(
            *(record.source, part, whole, record.partial),
            names=self._names(record),
            observed=record.observed,
            stable_ids=_stable_ids(record, entity),
        )
        if entity.is_edge and self._defers_edges and self._changes(entity, statement):
            name = " -> ".join(self.draft[identity.id_of(body[end])].full_name for end in ENDS)
            self.deferred.append(replace(submission, name=name))
            return
        self._collect(submission, entity, statement)
        self.planned.append(
            PlannedRecord(submission, entity.id, body, linker.needs, linker.columns)
        )

    def _changes(self, edge: Entity, statement: Statement) -> bool:
        stored = self.draft.stored_statements(edge.id).get(statement.key)
        return stored is not None and stored.body != statement.body

    def _joins_merged(self, record: Record, entity_id: str) -> bool:
        is_written_so = record.body["fromEntity"] == record.body["toEntity"]
        return not is_written_so and bool(self.draft.identities.merged_into(entity_id))

    def _part(self, submission: Submission, entity: Entity) -> str:
        """A source that describes both of two merged entities has a statement for each."""
        record = submission.record
        if record.body.get(PLACEHOLDER):
            return record.part or PLACEHOLDER
        if entity.is_edge or entity.version == 0:
            return record.part
        said, prefix = self.draft.statements(entity.id), f"{record.part}{MERGED}"
        is_listed = self._first((entity.id, record.source, record.part)) is not None
        if not (is_listed or any(part.startswith(prefix) for _, part in said)):
            return record.part
        marks = [each.text for each in record.names if each.path == record.names[0].path] or [
            *merged_behind(self.draft, entity.type, names.split(submission.name)),
            submission.name,
        ]
        if own := next((m for m in marks if (record.source, prefix + m) in said), None):
            return prefix + own
        is_second = is_listed and self.draft.identities.merged_into(entity.id)
        return prefix + marks[0] if is_second else record.part

    def _names(self, record: Record) -> dict[str, str]:
        meant = {}
        for naming in record.names:
            entity_type = self.draft.model.types[naming.type]
            if entity := locate(self.draft, entity_type, names.split(naming.full_name)):
                meant[naming.text] = entity.id
                self._note_name(KnownName(*naming[:4], entity.id))
        return meant

    def _note_name(self, known: KnownName) -> None:
        earlier = self.draft.identities.known(known.text)
        if known not in earlier:
            changes = self.draft.identity_changes.names
            changes |= {each: False for each in earlier if known.replaces(each)}
            changes[known] = True

    def _with_curated(self, entity: Entity, source: str, body: Document) -> Document:
        structure, statements = entity.type.structure, self.draft.statements(entity.id)
        earlier = [s for s in statements.values() if s.key == (source, "")]
        if patches := statements.get((source, PATCHES)):
            earlier.append(replace(patches, body=amendments.removals(structure, patches.body)))
        return amendments.carry_over(structure, merge(structure, earlier), body)

    def _untolerated(self, submission: Submission, faults: list[FaultError]) -> list[FaultError]:
        tolerated = [f for f in faults if self._tolerant and isinstance(f, MissingError)]
        for fault in tolerated:
            message = f"{fault.message[:-1]} in these files. The catalog has to have it."
            self.warnings.append(submission.finding(fault.path, message))
        return [fault for fault in faults if fault not in tolerated]

    def _collect(self, submission: Submission, entity: Entity, statement: Statement) -> None:
        """Adds a statement. Two records of one edge add up, and two of one entity must agree."""
        key = (entity.id, *statement.key)
        first = self._first(key)
        if first is not None:
            earlier = self._statements.get(key) or self.draft.statements(entity.id)[statement.key]
            if entity.is_edge:
                both = [replace(earlier, since=0, changed={}), replace(statement, since=1)]
                body = merge(entity.type.structure, both)
                if omits_a_flow(self.draft, body, both):
                    body = mappings.as_partial(body)
                statement = replace(
                    statement, body=body, names={**earlier.names, **statement.names}
                )
            elif earlier.body != statement.body:
                where = f"at {first}" if str(first) else "earlier in this write"
                message = (
                    f"it is described differently {where}. Keep one record, or use two sources."
                )
                self.faults[submission] = [FaultError("", message)]
                return
        self._statements[key], self._records[key] = statement, submission.record
        self.listed[key] = first or submission.record.origin

    def _first(self, key: StatementKey) -> Origin | None:
        """Where this write has made the statement already."""
        return self.listed.get(key) or next(iter(self._earlier(key)), None)

    def _earlier(self, key: StatementKey) -> list[Origin | None]:
        """Where an earlier batch read the statement. Only a stored one needs looking up."""
        is_stored = key[1:] in self.draft.stored_statements(key[0])
        return self._write_state.names.stated(key) if is_stored else []

    def _state(self, entity: Entity, statement: Statement, record: Record) -> None:
        draft, cause = self.draft, Cause(entity.id, statement.source)
        earlier = draft.statements(entity.id).get(statement.key)
        is_new = earlier is None or earlier.retired
        statement = self._settle_existence(entity, statement, record, is_new=is_new)
        statement = masked(draft, entity, statement)
        if not draft.state(entity, statement, cause):
            return
        if earlier:
            free_column_names(draft, entity, earlier, cause)
        if earlier and not is_new:
            if earlier.body == statement.body:
                return
            for old, name in follow_columns(draft, entity, earlier, record, cause):
                was, now = Subject(entity, old), Subject(entity, (*old[:-1], name))
                self.renamed.append((was.full_name, now.full_name))
            keep_dates(draft, entity, earlier, cause)
        is_attached = entity.type.is_attached
        if not (statement.partial and (entity.is_edge or is_attached or statement.names)):
            offered = () if entity.is_edge else record.placeholders
            draft.claim(entity, statement.body, {each["fullyQualifiedName"] for each in offered})
        if statement.is_amendment:
            return
        if patches := draft.statements(entity.id).get((statement.source, PATCHES)):
            lasting = amendments.lasting(entity.type.structure, patches.body)
            draft.state(entity, replace(patches, body=lasting), cause)
        revive(draft, entity, cause)

    def _settle_existence(
        self, entity: Entity, statement: Statement, record: Record, *, is_new: bool
    ) -> Statement:
        """Decides whether the statement keeps the entity alive, and if it overrules a crawl."""
        draft, cause = self.draft, Cause(entity.id, statement.source)
        if self._annotates(entity, statement, record.defines):
            statement = replace(statement, annotates=True)
        else:
            self._imply_containers(entity, cause)
            is_own = statement.lists and not statement.is_stand_in
            if is_new and is_own and entity.type.name in self._assets:
                demote_placeholders(draft, entity, cause)
        snapshot = self._write_state.snapshots.get(record.source)
        if (snapshot and snapshot.observes) or (is_new and record.defines):
            see_again(draft, entity, cause)
        elif is_new and record.observed:
            see_again(draft, entity, cause, record.observed)
        return statement

    def _annotates(self, entity: Entity, statement: Statement, defines: bool = False) -> bool:
        """A container, or a placeholder for a tag or an owner, stays while anything needs it."""
        if defines or entity.is_edge or statement.is_amendment or statement.part == IMPLIED:
            return False
        said = self.draft.statements(entity.id).values()
        if not said or (statement.is_placeholder and entity.type.name not in self._assets):
            return False
        return only_annotates(said, statement.source)

    @cached_property
    def _assets(self) -> Collection[str]:
        return self.draft.model.expand_targets(("asset",))

    def _imply_containers(self, entity: Entity, cause: Cause) -> None:
        if entity.type.is_attached:
            return
        if entity.parent_id and (entity.parent_id, cause.author, IMPLIED) not in self.listed:
            self._imply(self.draft[entity.parent_id], Statement(cause.author, IMPLIED, {}), cause)

    def _stand_in(
        self, by: Submission, author: Entity | None, entity: Entity, part: str, known: Document
    ) -> None:
        cause = Cause((author or entity).id, by.record.source)
        is_first = (entity.id, cause.author, part) not in self.listed
        if entity.type.name == USER:
            if "email" in known and not (self.draft.addresses(entity) or users.has_record(entity)):
                self.draft.note_email(entity, known["email"])
            if earlier := self.draft.statements(entity.id).get((cause.author, part)):
                known = known | {k: v for k, v in earlier.body.items() if k in users.LASTING}
                if not is_first:
                    self.draft.state(entity, replace(earlier, body=known | earlier.body), cause)
        if is_first:
            self._imply(entity, Statement(cause.author, part, known), cause)

    def _imply(self, entity: Entity, statement: Statement, cause: Cause) -> None:
        """States an entity that a record only names. This does not undo a person's deletion."""
        key = (entity.id, *statement.key)
        earlier = self._earlier(key)
        self.listed[key] = next(iter(earlier), None)
        if self._annotates(entity, statement):
            statement = replace(statement, annotates=True)
        else:
            self._imply_containers(entity, cause)
        if not earlier and self.draft.state(entity, statement, cause):
            above = self.draft.statements(entity.parent_id) if entity.parent_id else {}
            if deletion := above.get((PEOPLE, DELETION)):
                self.draft.state(entity, deletion, cause)


def _stable_ids(record: Record, entity: Entity) -> Mapping[str, str]:
    """A record's stable ids. An imported id counts as one if the entity has another id."""
    brought = record.body.get("id", entity.id).lower()
    return record.stable_ids if brought == entity.id else {"": brought, **record.stable_ids}
