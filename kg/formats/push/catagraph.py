"""Records for another Catagraph. They hold only what this catalog has not heard from that one."""

from collections.abc import Iterator, Sequence
from typing import Any

from kg.formats.push.planning import Planner
from kg.model.documents import map_references
from kg.model.entities import ENDS, Entity
from kg.model.presentation import present
from kg.model.pushes import Item, SentState
from kg.model.structure import Document, Field, Kind
from kg.model.types import LINEAGE


class CatagraphPlanner(Planner):
    def _says_nothing(self, entity: Entity) -> bool:
        """The target derives the same tags and edges from the same records."""
        origins = self.origins(entity.id)
        if not origins.ours or origins.is_own:
            return not origins.ours
        return origins.own_view.document.keys() <= {"name", *ENDS, *entity.type.parent_fields}

    def is_leaving(self, entity: Entity, sent: SentState) -> bool:
        was_said = bool(sent.digest) and not sent.is_removed
        return super().is_leaving(entity, sent) or (was_said and self._says_nothing(entity))

    def deletion(self, sent: SentState, *, is_final: bool) -> Document | None:
        """It takes back only what was pushed, so it is safe for the target's own entities too."""
        return super().deletion(sent.replace(is_own=True), is_final=is_final)

    def erasure(self, entity_id: str, sent: SentState, *, is_hard: bool) -> Document | None:
        if sent.type == LINEAGE:
            return None
        return super().erasure(entity_id, sent.replace(is_own=True), is_hard=is_hard)

    def updates(self, entities: Sequence[Entity]) -> Iterator[Item]:
        said = [each for each in entities if not self._says_nothing(each)]
        coming = {each.id for each in said}
        self.from_target += sum(
            each.id not in coming and bool(self.origins(each.id).theirs) for each in entities
        )
        reused = self.ledger.log.former_names([each.full_name for each in said])
        for entity in said:
            own, is_incomplete = self.within_reach(self.origins(entity.id).own_view, coming)
            sent, before = self.placed(entity, own.document), self.current(entity.id)
            if before and before.digest == sent.digest:
                if is_incomplete or before != sent:
                    yield self.item(entity, None, sent, is_incomplete=is_incomplete)
                continue
            # The target frees a former name when one write lists it together with the new one.
            renamed = (i for name, i in reused if name == entity.full_name and i != entity.id)
            others = [self.origins(each).own_view for each in renamed if self.current(each)]
            beside = [self.within_reach(e, coming)[0] for e in others if not e.deleted]
            records = [self._record(each) for each in (own, *beside)]
            yield self.item(entity, {"records": records}, sent, is_incomplete=is_incomplete)

    def _record(self, entity: Entity) -> Document:
        """References go by name, because the target may know an entity under another id."""

        def by_name(field: Field, value: Any, _: str) -> Any:
            is_object = isinstance(value, dict) and not field.label
            return {k: value[k] for k in ("type", "fullyQualifiedName")} if is_object else value

        structure = entity.type.structure
        record = map_references(structure, present(entity, self.lookup), by_name)
        managed = {name for name, each in structure.fields.items() if each.kind is Kind.MANAGED}
        if entity.is_edge or not self.origins(entity.id).is_own:
            managed.add("id")
        return {key: held for key, held in record.items() if key not in managed}
