"""What entity files would change. Each record is compared with its source's last statement."""

from contextlib import suppress
from dataclasses import replace

from kg.check.changes import (
    ANY_COLUMN,
    BoundContract,
    ChangeSet,
    Columns,
    Loss,
    Revision,
    folded,
    is_whole_list,
)
from kg.errors import AmbiguousError, NotFoundError
from kg.findings import Finding
from kg.model import entities, identity, names
from kg.model.contracts import CONTRACT, Layout, columns_in
from kg.model.documents import references
from kg.model.entities import ENDS, Entity
from kg.model.finder import Subject, find
from kg.model.names import counted
from kg.model.records import Record, Snapshot
from kg.model.references import Reference, candidates, locate
from kg.model.statements import SYSTEM, Statement, is_listed
from kg.model.structure import Document
from kg.write import schema
from kg.write.schema import Submission

_UNKNOWN = (
    "the catalog does not have it, so nothing was compared. "
    "Check its name, or accept a new one with --waive."
)
_ONLY_NAMED = (
    "the record only names it, so nothing was compared. List the columns that it is to have."
)
_NAMING = {"entityType", "fullyQualifiedName", "name"}
_AS_WHOLE = (
    "The record was taken to list all the columns. If it only annotates some, give each of them "
    "a description or a tag, and no type."
)
_AS_ANNOTATION = (
    "the record was taken to keep {} that other sources list and it does not. To ask what "
    "dropping one would break, list the rest by name alone, with a new --source."
)


class RecordComparison:
    def __init__(self, changes: ChangeSet) -> None:
        self._changes, self._ledger = changes, changes.ledger
        self._listed: set[str] = set()
        self._is_whole = True
        """Whether every record could be read."""
        self._uncompared: list[Finding] = []
        self._has_compared = False
        self.has_any = False

    def reject(self, findings: list[Finding]) -> None:
        self._changes.unchecked += findings
        self._is_whole, self.has_any = False, True

    def require_known(self) -> None:
        """Files that name nothing in the catalog may have the wrong names, or the wrong catalog."""
        if not self._has_compared:
            self._changes.unchecked += self._uncompared

    def _note_uncompared(self, record: Record, name: str, kind: str | None, why: str) -> None:
        self._uncompared.append(Finding(why, "", name, kind).at(record.origin))

    def compare(self, record: Record) -> None:
        checked = schema.check(record, self._ledger.model)
        if not isinstance(checked, Submission):
            self.reject(checked)
            return
        self.has_any = True
        faults = checked.unknown_fields
        self._changes.unchecked += [checked.finding(*each) for each in faults]
        if checked.is_edge:
            self._edge(checked.record)
            return
        entity = locate(self._ledger, checked.type, names.split(checked.name))
        entity = entity if entity and not entity.deleted else None
        statements = self._ledger.statements(entity.id) if entity else []
        own = next(
            (s for s in statements if s.key == (record.source, record.part) and s.lists), None
        )
        if entity:
            self._listed.add(entity.id)
            self._expiry(entity, checked.record.body)
        if "cg:Asset" in checked.type.classes:
            if not (entity and (own or checked.record.body.keys() - _NAMING)):
                why = _ONLY_NAMED if entity else _UNKNOWN
                self._note_uncompared(record, checked.name, checked.type.name, why)
            elif not self._ledger.contents(entity.id):
                self._has_compared = True
        if checked.type.name == CONTRACT:
            self._contract(checked, entity)
        if entity and (not faults or columns_in(entity, checked.record.body)):
            others = [
                s for s in statements if s is not own and s.lists and columns_in(entity, s.body)
            ]
            self._columns(entity, checked.record, own, others)
        if entity and own and not faults:
            self._foreign_keys(entity, checked.record.body, [s for s in statements if s is not own])
        if checked.type.makes_edges and not faults:
            self._edges_in_fields(checked, entity, own, statements)

    def _columns(
        self, entity: Entity, record: Record, own: Statement | None, others: list[Statement]
    ) -> None:
        """A record can drop the columns that its source listed. A full list drops others too."""
        new, stored = columns_in(entity, record.body), columns_in(entity, entity.document)
        old = columns_in(entity, own.body) if own else {}
        is_observed = record.observed is not None
        is_by_tool = bool(record.names or record.partial)
        if others and not (new and (is_observed or not is_by_tool)):
            return  # It may just not have looked at the columns that the others list.
        # A source whose list already lacked another's columns says nothing new about them.
        is_assumed = not is_by_tool and is_whole_list(new, stored) > is_whole_list(old, stored)
        decides = bool(new) and (is_observed or is_assumed)
        missing = _left_out(stored, new | old)
        added = {*map(folded, new)} - {*map(folded, old)}
        known = {path: column for path, column in stored.items() if folded(path) in added}
        self._changes.compare(entity, known | old, new)
        if decides:
            self._changes.compare(entity, missing, new, *([] if is_observed else [_AS_WHOLE]))
        elif new and missing and new.keys() != old.keys() and not is_by_tool:
            message = _AS_ANNOTATION.format(counted(len(missing), "column"))
            self._changes.unrelated_warnings.append(entity.finding(message).at(record.origin))
        is_restated = old and not is_assumed
        before = Layout.of(entity, own.body if own and is_restated else entity.document)
        after = Layout.of(entity, record.body)
        if not is_restated:  # What a first record leaves out stays as the others have it.
            after = after.upon(before)
            if not decides:
                unlisted = {p: c for p, c in stored.items() if after.column(p) is None}
                after = replace(after, columns={**unlisted, **after.columns})
        cure = "Keep its types and constraints in the record."
        self._changes.revisions.append(Revision(entity, before, after, cure, decides))

    def _foreign_keys(self, entity: Entity, body: Document, others: list[Statement]) -> None:
        if not any("tableConstraints" in each.body for each in others):
            keys = body.get("tableConstraints", ())
            with suppress(NotFoundError, AmbiguousError):
                self._changes.foreign_keys[entity.id] = [
                    find(self._ledger, name)
                    for key in keys
                    for name in key.get("referredColumns", ())
                ]

    def _expiry(self, entity: Entity, body: Document) -> None:
        """Setting an expiry, or making it earlier, counts as dropping the asset."""
        new, old = entities.expiry_of(body), entities.expiry_of(entity.document)
        if new is not None and (old is None or new < old) and "cg:Asset" in entity.type.classes:
            detail = f"It expires at {body[entities.EXPIRES_AT]}."
            self._changes.losses.append(Loss(Subject(entity), "dropped", (detail,)))

    def _contract(self, new: Submission, stored: Entity | None) -> None:
        body = new.record.body
        if "entity" in body and (asset := self._find(body["entity"])):
            self._has_compared = True
            self._changes.contracts.append(
                BoundContract(stored.id if stored else None, new.name, asset, body)
            )

    def _find(self, written: str | Document) -> Entity | None:
        model = self._ledger.model
        found = candidates(
            self._ledger, Reference.of(written, model), model.expand_targets(("asset",))
        )
        return found[0] if len(found) == 1 and not found[0].deleted else None

    def _edge(self, record: Record) -> None:
        start, end = (self._find(record.body[each]) for each in ENDS)
        self._has_compared |= bool(start or end)
        if start is None:
            written = Reference.of(record.body[ENDS[0]], self._ledger.model)
            self._note_uncompared(record, written.text, None, _UNKNOWN)
            return
        name = end.full_name if end else Reference.of(record.body[ENDS[1]], self._ledger.model).text
        use = self._changes.link(
            start, end, name, record.body.get("lineageDetails", {}), is_changed=True
        )
        if end:
            self._listed.add(edge_id := identity.edge_id(start.id, end.id))
            is_shared = self._changes.listing_sources(edge_id) - {record.source}
            self._changes.set_use(start, end, ANY_COLUMN if is_shared else use)

    def _edges_in_fields(
        self,
        new: Submission,
        entity: Entity | None,
        own: Statement | None,
        statements: list[Statement],
    ) -> None:
        """Compares the edges that fields state, such as a topic's `consumers`."""
        structure, body, kept = new.type.structure, new.record.body, set()
        for field in (each for each in structure.fields.values() if each.edge):
            for written in field.values(body[field.name]) if field.name in body else ():
                other = self._find(written)
                kept.add((field.edge, other.iri if other else ""))
                if field.edge == "in" and other:
                    self._changes.link(other, entity, new.name, {}, is_changed=False)
                elif field.edge == "out" and entity:
                    name = Reference.of(written, new.type.model).text
                    self._changes.link(entity, other, name, {}, is_changed=False)
        if entity is None or own is None:
            return
        named = {
            s.key: {
                (f.edge, iri)
                for f, iri in references(structure, s.body)
                if f.edge and f.name in structure.fields
            }
            for s in statements
        }
        for way, iri in named.pop(own.key).difference(kept, *named.values()):
            ends = (identity.id_of(iri), entity.id)
            edge_id = identity.edge_id(*(ends if way == "in" else ends[::-1]))
            if self._changes.listing_sources(edge_id) == {SYSTEM}:
                self._changes.unstated.add(edge_id)

    def retire(self, snapshot: Snapshot) -> None:
        """Records as dropped what only this source keeps alive, and no longer lists."""
        changes, stated = self._changes, [*self._changes.stated_by(snapshot.source)]
        if not self._is_whole:
            message = "Drops were not looked for, because a record could not be read. Mend it."
            changes.unchecked.append(Finding(message))
            return
        if not stated:
            message = (
                "the catalog has nothing from it, so drops were not looked for. "
                "Check its name, or accept a new one with --waive."
            )
            changes.unchecked.append(Finding(message, "", snapshot.source, "source"))
        self._has_compared |= bool(stated)
        for entity in stated:
            if entity.id in self._listed:
                continue
            if entity.is_edge:
                if changes.listing_sources(entity.id) == {snapshot.source}:
                    changes.unstated.add(entity.id)
            elif self._is_dropped(entity, snapshot):
                changes.losses.append(Loss(Subject(entity), "dropped"))

    def _is_dropped(self, entity: Entity, snapshot: Snapshot) -> bool:
        """A source that only annotates an asset neither drops it nor keeps it."""
        if "cg:Asset" not in entity.type.classes or self._ledger.contents(entity.id):
            return False
        statements = [each for each in self._ledger.statements(entity.id) if not each.is_stand_in]
        return snapshot.observes or not is_listed(
            [s for s in statements if s.source != snapshot.source]
        )


def _left_out(stored: Columns, listed: Columns) -> Columns:
    """A record that lists none of a struct's fields says nothing about them."""
    paths = {*map(folded, listed)}
    parents = {(), *(path[:-1] for path in paths)}
    return {
        path: column
        for path, column in stored.items()
        if folded(path) not in paths and folded(path[:-1]) in parents
    }
