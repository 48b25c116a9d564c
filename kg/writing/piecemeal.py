"""Writes that come an entity at a time and from a named author, as those of a REST API do."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from kg.errors import UsageError, Warn
from kg.gate.draft import Cause, Draft
from kg.model.entities import Entity, encode
from kg.model.records import Record
from kg.model.structure import Document
from kg.store import Store
from kg.writing import editing, lifecycle, retirement, upserts
from kg.writing.commit import single_write
from kg.writing.requests import Author
from kg.writing.upserts import Outcome


class Piecemeal:
    """Hold the ledger's `turn` from before reading an entity until after passing it in."""

    def __init__(self, store: Store, author: Author, warn: Warn) -> None:
        self.author = author
        self._store = store
        self._warn = warn

    def meant_by(self, record: Record) -> Entity | None:
        return upserts.meant_by(self._store.ledger, record)

    def as_stated(self, entity: Entity) -> Entity | None:
        """The entity with no fields but those that the author has stated."""
        statements = self._store.ledger.statements(entity.id)
        mine = next((s for s in statements if s.key == (self.author.name, "")), None)
        return replace(entity, encoded=encode(mine.body)) if mine else None

    def put(self, records: Sequence[Record], beside: Entity | None = None) -> list[Outcome]:
        """A record that has a former name of the entity `beside` is taken for a new one."""
        return upserts.put(self._store, records, self.author.name, beside, self._warn)

    def revise(self, entity: Entity, before: Document, after: Document, name: str | None) -> Entity:
        """Changes some fields, and with a `name` renames the entity too."""
        with single_write(self._store, self.author.name, self._warn) as draft:
            editing.revise(draft, entity, before, after, self.author)
            if name is not None:
                lifecycle.rename(draft, entity, name, self.author.name)
        return draft[entity.id]

    def restore(self, entity: Entity) -> Entity:
        with single_write(self._store, self.author.name, self._warn) as draft:
            lifecycle.undelete(draft, entity, self.author.name)
        return draft[entity.id]

    def delete(self, entity: Entity, *, hard: bool, recursive: bool) -> Entity:
        """A bot only stops listing the entity, and may bring it back by a write."""
        name = self.author.name
        with single_write(self._store, name, self._warn) as draft:
            inside = lifecycle.contents(draft, entity, hard=hard, recursive=recursive)
            if self.author.is_bot and not hard:
                self._require_own(draft, entity)
                retirement.unlist(draft, name, [entity, *inside])
            else:
                lifecycle.delete(draft, entity, name, hard=hard, recursive=recursive)
        return draft[entity.id]

    def _require_own(self, draft: Draft, entity: Entity) -> None:
        sources = sorted({s.source for s in draft.statements(entity.id).values() if s.lists})
        if self.author.name not in sources:
            raise UsageError(
                f"A bot deletes only what it lists, and this is listed by: {', '.join(sources)}. "
                "Use a token that was not made with --bot."
            )

    def retire(
        self, entities: Sequence[Entity], *, hard: bool, recursive: bool, dry_run: bool
    ) -> list[Entity]:
        """Stops listing entities, and returns those that this deletes: no one else lists them."""
        name = self.author.name
        with single_write(self._store, name, self._warn, dry_run=dry_run) as draft:
            listed = [entity for entity in entities if retirement.lists(draft, name, entity)]
            inside = [each for e in listed if recursive for each in draft.descendants(e)]
            retirement.unlist(draft, name, [*listed, *inside])
            gone = [e for e in listed if not any(s.lists for s in draft.statements(e.id).values())]
            for entity in gone if hard else ():
                lifecycle.delete(draft, entity, name, hard=True, recursive=True)
        return gone

    def unlink(self, edge: Entity) -> None:
        """A person's deletion also overrules the other sources of the edge."""
        name = self.author.name
        with single_write(self._store, name, self._warn) as draft:
            if self.author.is_bot:
                self._require_own(draft, edge)
            retirement.unlist(draft, name, [edge])
            is_listed = any(statement.lists for statement in draft.statements(edge.id).values())
            if is_listed and not self.author.is_bot:
                lifecycle.delete_edge(draft, edge, name)

    def retract_edges(self, entity: Entity, is_meant: Callable[[Document], bool]) -> None:
        """Withdraws those of the author's edges that name an entity, and whose body is meant."""
        key = (self.author.name, "")
        with single_write(self._store, self.author.name, self._warn) as draft:
            for other in map(draft.__getitem__, draft.ledger.referrers(entity.id)):
                mine = draft.statements(other.id).get(key)
                if other.is_edge and mine and is_meant(mine.body):
                    draft.withdraw(other.id, key, Cause(other.id, self.author.name))
