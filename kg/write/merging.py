"""From a draft's statements to new versions, and on to the entities that depend on them."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from kg.model import identity, mappings, names, renames
from kg.model.documents import (
    PartIndex,
    have_same_parts,
    map_references,
    named_parts,
    references,
    target,
)
from kg.model.entities import ELSEWHERE, ENDS, Alias, Change, Entity, encode
from kg.model.merging import merge
from kg.model.renames import RenamedParts
from kg.model.statements import DELETION, EDITS, PEOPLE, SYSTEM, Statement, is_listed
from kg.model.structure import Document, Field, Kind
from kg.model.types import LINEAGE
from kg.write.contracts import flag
from kg.write.draft import Cause, Draft
from kg.write.masking import follow_masks, mask_statements
from kg.write.propagation import propagate


@dataclass(frozen=True, slots=True)
class Derivation:
    changes: list[Change]
    to_check: list[Entity]
    """What has changed, and what has not but could be made invalid by the changes."""


def derive(draft: Draft) -> Derivation:
    """Brings every touched entity in the draft up to date."""
    return _Deriver(draft).run()


class _Deriver:
    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self._merged: dict[str, Document] = {}
        self._parts: dict[str, PartIndex] = {}
        self._changes: dict[str, Change] = {}
        self._to_check: set[str] = set(draft.claims)

    def run(self) -> Derivation:
        # An entity's existence and columns follow from its own statements alone. So one round
        # of ripples is enough, and edges, which depend on both their ends, can come last.
        # What is attached depends on its holder too, and so follows that.
        for attached in (False, True):
            for entity_id in self._touched(edges=False):
                if self._draft[entity_id].type.is_attached == attached:
                    self._merge(entity_id)
                    self._ripple(entity_id)
        for entity_id in self._touched(edges=False):
            if entity_id not in self._merged:
                self._merge(entity_id)
            self._imply_edges(entity_id)
            self._finish(entity_id)
        for edge_id in self._touched(edges=True):
            self._merge_edge(edge_id)
            self._finish(edge_id)
        draft = self._draft
        for entity_id in (*propagate(draft, list(self._changes.values())), *flag(draft)):
            self._merge(entity_id)
            self._finish(entity_id)
        to_check = [
            draft[i] for i in draft.touched if i in self._to_check and i not in draft.erased
        ]
        return Derivation(list(self._changes.values()), to_check)

    def _touched(self, *, edges: bool) -> list[str]:
        return [i for i in self._draft.touched if self._draft[i].is_edge == edges]

    def _merge(self, entity_id: str) -> None:
        entity, statements = self._draft[entity_id], self._draft.statements(entity_id)
        listing = [statement for statement in statements.values() if statement.lists]
        document = merge(entity.type.structure, statements.values())
        follow_masks(self._draft, entity, document)
        if mask_statements(self._draft, entity, document):
            document = merge(entity.type.structure, self._draft.statements(entity_id).values())
        if all(s.is_stand_in for s in listing) and any(s.is_placeholder for s in listing):
            document = document | {"placeholder": True}
        self._merged[entity_id] = document
        deleted = not is_listed(statements.values()) or (PEOPLE, DELETION) in statements
        if entity.type.is_attached:
            deleted = deleted or self._draft[str(entity.parent_id)].deleted
        if deleted != entity.deleted:
            self._draft.put(replace(entity, deleted=deleted))

    def _merge_edge(self, edge_id: str) -> None:
        draft, edge = self._draft, self._draft[edge_id]
        if is_added := _is_added(draft.statements(edge_id).get((PEOPLE, EDITS))):
            draft.withdraw(edge_id, (PEOPLE, DELETION), draft.touched[edge_id])
        statements = draft.statements(edge_id).values()
        document = merge(edge.type.structure, statements) or {e: edge.document[e] for e in ENDS}
        document = mappings.as_proven(document, statements)
        if omits_a_flow(draft, document, statements):
            document = mappings.as_partial(document)
        document = mappings.as_followed(document, (each.body for each in statements))
        ends = [draft.entity(identity.id_of(document[end])) for end in ENDS]
        if None in ends:
            draft.erase(edge_id, draft.touched[edge_id])
        self._merged[edge_id] = document
        is_removed = any(s.part == DELETION for s in statements)
        is_stated = is_added or (any(s.lists for s in statements) and not is_removed)
        deleted = not is_stated or any(end is None or end.deleted for end in ends)
        if deleted != edge.deleted:
            draft.put(replace(edge, deleted=deleted))

    def _ripple(self, entity_id: str) -> None:
        """Touches whatever points at something that came or went."""
        draft, before = self._draft, self._draft.stored(entity_id)
        merged = self._merged[entity_id]
        affected: list[str] = []
        if (
            before is None
            or entity_id in draft.erased
            or before.deleted != draft[entity_id].deleted
        ):
            affected = draft.ledger.referrers(entity_id)
            affected += draft.ledger.attached(entity_id) if before else []
        elif renames.of(draft.stored_statements(entity_id).values()) != renames.of(
            draft.statements(entity_id).values()
        ):
            affected = draft.ledger.referrers(entity_id, fields_only=True)
        elif not have_same_parts(before.type.structure, before.document, merged) and (
            readers := draft.ledger.referrers(entity_id, fields_only=True)
        ):
            had = named_parts(before.type.structure, before.document, before.iri)
            affected = readers if had.keys() != self._parts_of(before).iris else []
        exclusive = "mutuallyExclusive"
        if before and merged.get(exclusive) and not before.document.get(exclusive):
            children = draft.ledger.children(entity_id)
            tagged = [i for child in children for i in draft.ledger.referrers(child.id)]
            self._to_check.update(tagged)
            affected = [*affected, *tagged]
        for referrer in affected:
            draft.touch(referrer, draft.touched[entity_id])

    def _parts_of(self, entity: Entity) -> PartIndex:
        if entity.id not in self._parts:
            document = self._merged.get(entity.id, entity.document)
            statements = self._draft.statements(entity.id).values()
            self._parts[entity.id] = RenamedParts(entity, document, statements)
        return self._parts[entity.id]

    def _imply_edges(self, entity_id: str) -> None:
        """Keeps the edges that fields such as a topic's `consumers` stand for."""
        draft, entity = self._draft, self._draft[entity_id]
        if not entity.type.makes_edges:
            return
        cause, key = draft.touched[entity_id], (SYSTEM, entity_id)
        wanted = _implied_ends(entity, self._merged[entity_id])
        for statement in draft.stored_statements(entity_id).values():
            for ends in _implied_ends(entity, statement.body) - wanted:
                draft.withdraw(identity.edge_id(*ends), key, cause)
        for ends in sorted(wanted):
            if all(map(draft.entity, ends)):
                body = dict(zip(ENDS, map(identity.iri, ends), strict=True))
                draft.state(edge_between(draft, *ends), Statement(*key, body), cause)

    def _finish(self, entity_id: str) -> None:
        draft, entity, before = self._draft, self._draft[entity_id], self._draft.stored(entity_id)
        erased = entity_id in draft.erased
        encoded = entity.encoded if erased else encode(self._document(entity))
        outcome = (encoded, entity.deleted, entity.full_name)
        if not erased and before and outcome == (before.encoded, before.deleted, before.full_name):
            if self._changes.pop(entity_id, None):
                draft.put(before)
            return
        cause: Cause = draft.touched[entity_id]
        after = replace(
            entity,
            encoded=encoded,
            version=before.version + 1 if before else 1,
            updated_at=max(draft.time, entity.updated_at),
            updated_by=draft.author or cause.author,
        )
        self._changes[entity_id] = Change(before, draft.put(after), erased)
        if "iri" in entity.type.structure.fields:
            self._follow_iri(self._changes[entity_id])
        if not after.deleted:
            self._to_check.add(entity_id)

    def _follow_iri(self, change: Change) -> None:
        entity = change.after
        old = change.before.document.get("iri") if change.before else None
        new = None if change.erased else entity.document.get("iri")
        for iri, kept in ((old, False), (new, True)) if old != new else ():
            if iri:
                self._draft.set_alias(Alias(ELSEWHERE, iri, entity.type.name, entity.id), kept=kept)

    def _document(self, entity: Entity) -> Document:
        """The merged fields with their place in the hierarchy, less what points at nothing."""
        claimed = self._draft.claims.get(entity.id, ())

        def if_present(field: Field, value: Any, _: str) -> Any:
            iri = target(field, value)
            other = self._draft.entity(identity.id_of(iri))
            if other is None or (other.deleted and not entity.deleted):
                return None
            if field.kind is Kind.FIELD_REFERENCE:
                return self._parts_of(other).find(iri) or (iri if iri in claimed else None)
            return value

        merged = self._merged[entity.id]
        document = map_references(entity.type.structure, merged, if_present)
        if not entity.is_edge:
            return document | self._position(entity)
        is_doubtful = not entity.deleted and self._misses_columns(entity, merged, document)
        return mappings.as_partial(document) if is_doubtful else document

    def _misses_columns(self, edge: Entity, stated: Document, kept: Document) -> bool:
        """Whether a mapping no longer fits the columns that the edge's ends have."""
        draft = self._draft
        bodies = [s.body for s in draft.statements(edge.id).values() if mappings.traced(s.body)]
        if kept == stated and not bodies:
            return False

        def by_todays_name(field: Field, value: Any, _: str) -> Any:
            is_column = field.kind is Kind.FIELD_REFERENCE
            holder = draft.entity(identity.id_of(value)) if is_column else None
            return (holder and self._parts_of(holder).find(value)) or value

        stated = map_references(edge.type.structure, stated, by_todays_name)
        columns = self._parts_of(draft[identity.id_of(stated["toEntity"])]).iris
        return (
            mappings.may_be_outdated(stated, kept, columns)
            or any(mappings.leaves_out(body, columns) for body in bodies)
            or (mappings.has_lost_columns(stated, kept) and _has_merged_end(draft, stated))
        )

    def _position(self, entity: Entity) -> Document:
        position = {"name": names.split(entity.full_name)[-1]}
        for ancestor in self._draft.ancestors(entity):
            if ancestor.type is not entity.type:
                return position | {str(entity.type.container_field): ancestor.iri}
            position.setdefault("parent", ancestor.iri)
        return position


def _implied_ends(entity: Entity, document: Document) -> set[tuple[str, str]]:
    return {
        (identity.id_of(iri), entity.id) if field.edge == "in" else (entity.id, identity.id_of(iri))
        for field, iri in references(entity.type.structure, document)
        if field.edge
    }


def _is_added(edits: Statement | None) -> bool:
    """Whether a person has added the edge. To describe one is not to add it."""
    return bool(edits and edits.body.get("lineageDetails", {}).keys() - {"description"})


def _has_merged_end(draft: Draft, edge: Document) -> bool:
    ends, merges = [identity.id_of(edge[end]) for end in ENDS], draft.identity_changes.merges
    return any(end in merges.values() or draft.identities.merged_into(end) for end in ends)


def omits_a_flow(draft: Draft, edge: Document, statements: Collection[Statement]) -> bool:
    """Whether the edge is also that of a job, or of a merged entity, that has no mapping."""
    bodies = [each.body for each in statements if each.body]
    return mappings.is_mixed(bodies) and (
        mappings.omits_a_job(bodies) or _has_merged_end(draft, edge)
    )


def edge_between(draft: Draft, upstream_id: str, downstream_id: str) -> Entity:
    """There is one edge for each ordered pair of assets."""
    edge_id = identity.edge_id(upstream_id, downstream_id)
    return draft.entity(edge_id) or draft.create(edge_id, draft.model.types[LINEAGE])
