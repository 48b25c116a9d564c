"""The pass `merge_statements`: merges each touched entity's statements into a new version.

To merge two entities into one, see `moves.py`.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from kg.model import identity, mappings, mirrors, names, renames
from kg.model.documents import PartIndex, have_same_parts, map_references, named_parts, target
from kg.model.entities import ELSEWHERE, ENDS, Alias, Change, Entity, encode
from kg.model.merging import merge
from kg.model.renames import RenamedParts
from kg.model.statements import DELETION, PEOPLE, is_listed
from kg.model.structure import Document, Field, Kind
from kg.write.batch import Batch
from kg.write.draft import Draft
from kg.write.masking import follow_masks, mask_statements


def merge_statements(batch: Batch) -> None:
    batch.merger = Merger(batch.draft)
    batch.merger.merge_entities()


class Merger:
    """Makes a draft's new versions. The later passes have it merge what they restate."""

    def __init__(self, draft: Draft) -> None:
        self._draft = draft
        self.merged: dict[str, Document] = {}
        """By id, the statements merged, with references to what has gone still in them."""
        self._parts: dict[str, PartIndex] = {}
        self._changes: dict[str, Change] = {}
        self._to_check: set[str] = set(draft.claims)

    def changes(self) -> list[Change]:
        return list(self._changes.values())

    def to_check(self) -> list[Entity]:
        """What has changed, and what has not but could be made invalid by the changes."""
        draft = self._draft
        return [draft[i] for i in draft.touched if i in self._to_check and i not in draft.erased]

    def merge_entities(self) -> None:
        """Merges all but the edges, which depend on both their ends."""
        # An entity's existence and columns follow from its own statements alone, so touching its
        # referrers once is enough. What is attached depends on its holder too, and so comes second.
        for attached in (False, True):
            for entity_id in self.touched(edges=False):
                if self._draft[entity_id].type.is_attached == attached:
                    self._merge(entity_id)
                    self._touch_referrers(entity_id)
        for entity_id in self.touched(edges=False):
            if entity_id not in self.merged:
                self._merge(entity_id)
            self.make_version(entity_id)

    def merge_again(self, ids: Iterable[str]) -> None:
        for entity_id in ids:
            self._merge(entity_id)
            self.make_version(entity_id)

    def touched(self, *, edges: bool) -> list[str]:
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
        self.merged[entity_id] = document
        deleted = not is_listed(statements.values()) or (PEOPLE, DELETION) in statements
        if entity.type.is_attached:
            deleted = deleted or self._draft[str(entity.parent_id)].deleted
        if deleted != entity.deleted:
            self._draft.put(replace(entity, deleted=deleted))

    def _touch_referrers(self, entity_id: str) -> None:
        """Touches whatever points at something that came or went."""
        draft, before = self._draft, self._draft.stored(entity_id)
        merged = self.merged[entity_id]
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
            document = self.merged.get(entity.id, entity.document)
            statements = self._draft.statements(entity.id).values()
            self._parts[entity.id] = RenamedParts(entity, document, statements)
        return self._parts[entity.id]

    def make_version(self, entity_id: str) -> None:
        draft, entity, before = self._draft, self._draft[entity_id], self._draft.stored(entity_id)
        erased = entity_id in draft.erased
        encoded = entity.encoded if erased else encode(self._document(entity))
        statements = draft.statements(entity_id).values()
        encoded = mirrors.without_overridden(draft, entity, encoded, statements)
        outcome = (encoded, entity.deleted, entity.full_name)
        if not erased and before and outcome == (before.encoded, before.deleted, before.full_name):
            if self._changes.pop(entity_id, None):
                draft.put(before)
            return
        cause = draft.touched[entity_id]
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
        """The merged fields and the entity's container, without references to what has gone."""
        claimed = self._draft.claims.get(entity.id, ())

        def if_present(field: Field, value: Any, _: str) -> Any:
            iri = target(field, value)
            other = self._draft.entity(identity.id_of(iri))
            if other is None or (other.deleted and not entity.deleted):
                return None
            if field.kind is Kind.FIELD_REFERENCE:
                return self._parts_of(other).find(iri) or (iri if iri in claimed else None)
            return value

        merged = self.merged[entity.id]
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
            or (mappings.has_lost_columns(stated, kept) and has_merged_end(draft, stated))
        )

    def _position(self, entity: Entity) -> Document:
        position = {"name": names.split(entity.full_name)[-1]}
        for ancestor in self._draft.ancestors(entity):
            if ancestor.type is not entity.type.nesting_type:
                return position | {str(entity.type.container_field): ancestor.iri}
            position.setdefault(str(entity.type.nesting_field), ancestor.iri)
        return position


def has_merged_end(draft: Draft, edge: Document) -> bool:
    ends, merges = [identity.id_of(edge[end]) for end in ENDS], draft.identity_changes.merges
    return any(end in merges.values() or draft.identities.merged_into(end) for end in ends)
