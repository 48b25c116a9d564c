"""Compares the catalog with what a target has been told. Each tool has a subclass."""

import io
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

from kg.formats.export.exporter import without_secrets
from kg.formats.export.options import Job
from kg.formats.openmetadata.entities import collections
from kg.formats.push.origins import Origins
from kg.ledger.ledger import Ledger
from kg.ledger.pushes import PushState
from kg.model import identity, names
from kg.model.documents import map_references, target
from kg.model.entities import Entity, encode
from kg.model.presentation import full_names
from kg.model.pushes import Item, Items, PushBacklog, PushCursor, SentState, Step, digest_of
from kg.model.structure import Document, Field
from kg.model.types import LINEAGE


class Planner:
    """Works within one snapshot. This class suits a target that knows entities by full name."""

    def __init__(self, ledger: Ledger, pushed: PushState, cursor: PushCursor) -> None:
        self.ledger, self.pushed, self.cursor = ledger, pushed, cursor
        self.lookup, self.sent = lru_cache(4096)(ledger.entity), lru_cache(4096)(pushed.sent)
        self.origins = lru_cache(4096)(self._origins)
        self.from_target = 0
        self.left_out: Counter[str] = Counter()
        self._job = Job((), ledger, io.BytesIO())

    def carries(self, entity: Entity) -> bool:
        """Whether the target has a form for it."""
        return True

    def updates(self, entities: Sequence[Entity]) -> Iterator[Item]:
        """The items for those of these live entities that the target does not have as they are."""
        raise NotImplementedError

    def backlog(self) -> PushBacklog:
        removed, renamed, changed = [], [], []
        types = self.ledger.model.types
        for entity_id in self._ids():
            entity, sent = self.lookup(entity_id), self.sent(entity_id)
            if entity is None:
                if sent:  # An erasure may have been followed by the removal of its type.
                    rank = types[sent.type].rank if sent.type in types else 0
                    removed.append(
                        ((sent.type == LINEAGE, rank, self._depth(entity_id)), entity_id)
                    )
                continue
            place = ((entity.is_edge, entity.type.rank, self._depth(entity_id)), entity_id)
            if sent and self.is_leaving(entity, sent):
                removed.append(place)
            if not entity.deleted:
                changed.append(place)
                renamed += [place] if self.former(entity) else []
        ordered = (sorted(removed, reverse=True), sorted(renamed), sorted(changed))
        return PushBacklog(self.ledger.head, *([each for _, each in step] for step in ordered))

    def items(self, step: Step, ids: Sequence[str]) -> Items:
        found: Iterable[Item | None]
        if step == "remove":
            found = map(self._removal, ids)
        elif step == "rename":
            found = map(self._renaming, filter(None, map(self.lookup, ids)))
        else:
            live = [each for each in map(self.lookup, ids) if each and not each.deleted]
            self.left_out.update(each.type.name for each in live if not self.carries(each))
            found = self.updates([*filter(self.carries, live)])
        items = [*filter(None, found)]
        return Items(items, self.from_target, dict(self.left_out))

    def _ids(self) -> set[str]:
        """What has changed since the cursor, and what mentions a name that has."""
        log, after = self.ledger.log, self.cursor.sequence
        ids = {*log.ids_after(after), *self.cursor.pending}
        if after:
            for entity_id in log.moved_after(after) if after >= log.floor else [*ids]:
                ids.update(self.ledger.referrers(entity_id))
        return self.affected(ids) if after else ids

    def affected(self, ids: set[str]) -> set[str]:
        """These ids, with any others whose form at the target depends on them."""
        return ids

    def _depth(self, entity_id: str) -> int:
        entity = self.lookup(entity_id)
        holders = [entity.parent_id] if entity else self.ledger.log.former_holders(entity_id)
        return 1 + self._depth(holders[0]) if holders and holders[0] else 0

    def _origins(self, entity_id: str) -> Origins:
        entity = self.lookup(entity_id)
        assert entity is not None
        shown = without_secrets(entity, self._job, is_graph=False)
        return Origins.of(self.ledger, shown, self.cursor.sources)

    def is_theirs(self, entity: Entity) -> bool:
        """Whether all of it came from the target. An edge that a field implies goes by its ends."""
        origins = self.origins(entity.id)
        if entity.is_edge and not (origins.ours or origins.theirs):
            return not any(self.origins(each).ours for each in entity.end_ids)
        return bool(origins.theirs) and not origins.ours

    def is_built_in(self, entity: Entity) -> bool:
        origins = self.origins(entity.id)
        return not (entity.is_edge or origins.ours or origins.theirs)

    def current(self, entity_id: str) -> SentState | None:
        """What the target has of an entity, unless that is to be sent again."""
        sent = self.sent(entity_id)
        is_current = sent and sent.generation == self.cursor.generation and not sent.is_removed
        return sent if is_current and sent and not sent.erased else None

    def is_leaving(self, entity: Entity, sent: SentState) -> bool:
        """Whether what was sent has to be taken away, for good or to be sent under a new name."""
        return bool(sent.erased) or (
            not sent.is_removed and (entity.deleted or self.has_moved(entity))
        )

    def has_moved(self, entity: Entity | None) -> bool:
        """Whether it, its container or its end has a new name that no rename can give."""
        if entity is None:
            return False
        if entity.is_edge:
            return any(self.has_moved(self.lookup(each)) for each in entity.end_ids)
        sent = self.sent(entity.id)
        if sent and (sent.must_move or sent.parent_id != entity.parent_id):
            return True
        return bool(entity.parent_id) and self.has_moved(self.lookup(str(entity.parent_id)))

    def _removal(self, entity_id: str) -> Item | None:
        entity, sent = self.lookup(entity_id), self.sent(entity_id)
        if sent is None or (entity and not self.is_leaving(entity, sent)):
            return None
        if entity and not sent.erased:
            after = sent.replace(is_removed=True, must_move=False)
            if sent.must_move:  # What it holds is sent under its new name, even if it is not.
                after = after.replace(name=self.placed(entity).name)
            return self.item(entity, self.deletion(sent, is_final=not entity.deleted), after)
        sent = self.pushed.without_name(sent)
        is_hard = sent.is_own and self.ledger.identities.survivor(entity_id) == entity_id
        body = self.erasure(entity_id, sent, is_hard=is_hard)
        return Item(entity_id, sent.type, entity_id, body, None)

    def deletion(self, sent: SentState, *, is_final: bool) -> Document | None:
        """A final deletion leaves a name that the entity will not come back to."""
        if not sent.is_own:
            return None
        if sent.type == LINEAGE:
            return {"ends": self.ends(sent)} if self.ends(sent) else None
        return self.collection(sent.type) | {"name": self.pushed.address(sent)}

    def erasure(self, entity_id: str, sent: SentState, *, is_hard: bool) -> Document | None:
        """An entity that was merged into another is only deleted. Edges go with their ends."""
        if sent.type == LINEAGE or sent.type not in self.ledger.model.types or not sent.is_own:
            return None
        return self.collection(sent.type) | {"digest": sent.erased, "hard": is_hard}

    def ends(self, edge: SentState) -> list[Document]:
        """An edge's ends by their names at the target. It is empty if one has been erased."""
        ends = [*filter(None, map(self.lookup, edge.related))]
        return [
            self.collection(each.type.name) | {"name": self.pushed.address_of(each.id)}
            for each in (ends if len(ends) == len(edge.related) else ())
        ]

    def collection(self, type_name: str) -> Document:
        """A container is not deleted recursively, since the target may have put more in it."""
        model = self.ledger.model
        kind = model.types[type_name]
        inner = (each for each in model.types.values() if not each.is_attached)
        holds = "parent" in kind.parent_fields or any(each.container is kind for each in inner)
        path = collections(model)[type_name].path
        return {"type": type_name, "path": path, "recursive": not holds}

    def former(self, entity: Entity) -> SentState | None:
        """What the target has of an entity, if that has another name."""
        if entity.is_edge or entity.deleted or not self.carries(entity):
            return None
        now, sent = self.placed(entity), self.sent(entity.id)
        if sent is None:  # It may have come from the target, and have been renamed here.
            if entity.updated_by in self.cursor.sources or not (name := self._their_name(entity)):
                return None
            start = now.name.removesuffix(names.quote(names.split(entity.full_name)[-1]))
            sent = now.replace(name=start + names.quote(name))
            if sent.name == now.name or not (sent.is_own or self._holds_sent(entity.id)):
                return None
        is_there = not (sent.is_removed or sent.erased or self.has_moved(entity))
        return sent if is_there and sent.name != now.name else None

    def _their_name(self, entity: Entity) -> str | None:
        """The last part of the name under which the target has last written it."""
        if not self.origins(entity.id).theirs:
            return None
        written = (
            e for e in self.ledger.versions(entity.id) if e.updated_by in self.cursor.sources
        )
        return next((names.split(each.full_name)[-1] for each in written), None)

    def _holds_sent(self, entity_id: str) -> bool:
        children = self.ledger.children(entity_id)
        return any(self.sent(each.id) or self._holds_sent(each.id) for each in children)

    def _renaming(self, entity: Entity) -> Item | None:
        if (sent := self.former(entity)) is None:
            return None
        after = sent.replace(name=self.placed(entity).name)
        body = {"name": self.pushed.address(sent), "to": self.pushed.address(after)}
        return self.item(entity, self.collection(sent.type) | body | {"part": sent.name}, after)

    def placed(self, entity: Entity, content: object = None) -> SentState:
        """What to remember of an entity that is sent under its present name."""
        parent = self.lookup(entity.parent_id) if entity.parent_id else None
        name = entity.full_name[len(parent.full_name) + 1 :] if parent else entity.full_name
        ends = tuple(entity.end_ids) if entity.is_edge else ()
        return SentState(
            entity.type.name,
            self.cursor.generation,
            name,
            entity.parent_id,
            digest_of(content),
            related=ends,
            is_own=self.origins(entity.id).is_defined_here,
        )

    def within_reach(self, entity: Entity, coming: set[str]) -> tuple[Entity, bool]:
        """The entity without its references to what the target lacks, and whether more will come.

        `coming` has the ids that arrive before it, or with it.
        """
        is_incomplete = False
        needed = {entity.id, entity.parent_id, *(entity.end_ids if entity.is_edge else ())}

        def kept(field: Field, value: Any, _: str) -> Any:
            nonlocal is_incomplete
            other = self.lookup(identity.id_of(target(field, value)))
            if other is None or not self.carries(other):
                return None
            if other.id in needed or other.id in coming or self._is_there(other):
                return value
            is_incomplete = True
            return None

        document = map_references(entity.type.structure, entity.document, kept)
        return replace(entity, encoded=encode(document)), is_incomplete

    def _is_there(self, entity: Entity) -> bool:
        if self.current(entity.id):
            return True
        return bool(self.origins(entity.id).theirs) or self.is_built_in(entity)

    def item(
        self, entity: Entity, body: Document | None, sent: SentState, *, is_incomplete: bool = False
    ) -> Item:
        label = " -> ".join(full_names(entity, self.lookup))
        return Item(entity.id, entity.type.name, label, body, sent, is_incomplete)
