"""Writes that come an entity at a time and from a named author, as those of a REST API do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kg.model.entities import Entity, encode
from kg.model.records import Record
from kg.model.statements import Key
from kg.model.structure import Document
from kg.operations import editing
from kg.operations import records as upserts
from kg.operations.records import Outcome
from kg.writing.writer import Writer


class Piecemeal:
    """Hold the ledger's `turn` from before reading an entity until after passing it in."""

    def __init__(self, writer: Writer) -> None:
        self.author = writer.actor
        self._ledger = writer.store.ledger
        self._perform = writer.perform

    def meant_by(self, record: Record) -> Entity | None:
        return upserts.meant_by(self._ledger, record)

    def as_stated(self, entity: Entity, key: Key | None = None) -> Entity | None:
        """The entity with the fields of one statement alone: by default, the author's."""
        mine = self._stated(entity.id, key)
        return None if mine is None else replace(entity, encoded=encode(mine))

    def _stated(self, entity_id: str, key: Key | None = None) -> Document | None:
        key = key or (self.author.name, "")
        return next((s.body for s in self._ledger.statements(entity_id) if s.key == key), None)

    def put(self, records: Sequence[Record], beside: Entity | None = None) -> list[Outcome]:
        """A record that has a former name of the entity `beside` is taken for a new one."""
        return self._perform(upserts.Put(list(records), beside.id if beside else None))

    def revise(self, entity: Entity, before: Document, after: Document, name: str | None) -> Entity:
        return self._perform(upserts.Revise(entity.id, before, after, name))

    def restore(self, entity: Entity) -> Entity:
        self._perform(editing.Undelete(entity.id))
        return self._ledger.entity(entity.id) or entity

    def delete(self, entity: Entity, *, hard: bool, recursive: bool) -> Entity:
        if self.author.is_bot and not hard:
            return self._perform(upserts.Unlist(entity.id, recursive))
        self._perform(editing.Delete(entity.id, hard, recursive))
        return self._ledger.entity(entity.id) or entity

    def retire(
        self, entities: Sequence[Entity], *, hard: bool, recursive: bool, dry_run: bool
    ) -> list[Entity]:
        return self._perform(upserts.Retire([e.id for e in entities], hard, recursive, dry_run))

    def unlink(self, edge: Entity) -> None:
        self._perform(upserts.Unlink(edge.id))

    def retract_edges(
        self, entity: Entity, is_meant: Callable[[Document], bool], key: Key | None = None
    ) -> None:
        """Withdraws those of the author's edges that name an entity, and whose body is meant."""
        others = filter(None, map(self._ledger.entity, self._ledger.referrers(entity.id)))
        stated = {each.id: self._stated(each.id, key) for each in others if each.is_edge}
        self._perform(upserts.Withdraw([i for i, s in stated.items() if s and is_meant(s)], key))
