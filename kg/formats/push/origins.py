"""Which parts of an entity came from the target of a push, and which did not."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from kg.ledger.ledger import Ledger
from kg.model.documents import target
from kg.model.entities import ENDS, Entity, encode
from kg.model.merging import merge
from kg.model.statements import DELETION, NOTES, PEOPLE, SYSTEM, Statement
from kg.model.structure import Document, Field, Structure


@dataclass(frozen=True)
class Origins:
    """An entity's statements, divided. Those of the catalog itself follow from the others."""

    entity: Entity
    ours: list[Statement]
    theirs: list[Statement]
    derived: list[Statement]

    @classmethod
    def of(cls, ledger: Ledger, entity: Entity, sources: Collection[str]) -> "Origins":
        said = [s for s in ledger.statements(entity.id) if not s.retired and s.part != DELETION]
        if any(s.source == PEOPLE for s in said) and _has_only_authors(ledger, entity, sources):
            sources = {*sources, PEOPLE}  # The target has written with a person's token.
        derived = [s for s in said if s.source == SYSTEM or s.part in NOTES]
        stated = [s for s in said if s.source != SYSTEM and s.part not in NOTES]
        theirs = [s for s in stated if s.source in sources]
        ours = [s for s in stated if s.source not in sources and not (theirs and s.is_stand_in)]
        return cls(entity, ours, theirs, derived)

    @property
    def is_own(self) -> bool:
        """Whether it would exist if the target had never written."""
        return not self.theirs or any(each.keeps_alive for each in self.ours)

    @property
    def is_defined_here(self) -> bool:
        """Whether a source of ours defines it. A stand-in may stand for the target's own entity."""
        if self.entity.is_edge:
            return self.is_own
        return any(each.keeps_alive and not each.is_stand_in for each in self.ours)

    @cached_property
    def own_view(self) -> Entity:
        """The entity with only the values that did not come from the target alone."""
        if not self.theirs:
            return self.entity
        structure, document = self.entity.type.structure, self.entity.document
        # An amendment adds no column, so the columns that it speaks of are listed for it.
        amended = (_outline(structure, each.body) for each in self.ours if each.is_amendment)
        outlines = [Statement(SYSTEM, str(n), body) for n, body in enumerate(amended)]
        own = _common(structure, document, merge(structure, [*outlines, *self.ours, *self.derived]))
        return replace(self.entity, encoded=encode(own | self._identity))

    @cached_property
    def their_view(self) -> Entity | None:
        """The entity as the target has described it, if it has."""
        if not self.theirs or (self.ours and all(each.is_stand_in for each in self.theirs)):
            return None
        if not self.ours:
            return self.entity
        merged = merge(self.entity.type.structure, [*self.theirs, *self.derived])
        return replace(self.entity, encoded=encode(self._identity | merged))

    @property
    def adds_nothing(self) -> bool:
        return self.their_view is not None and self.their_view.document == self.entity.document

    @property
    def _identity(self) -> Document:
        keys = ENDS if self.entity.is_edge else ("name", *self.entity.type.parent_fields)
        return {key: self.entity.document[key] for key in keys if key in self.entity.document}


def _has_only_authors(ledger: Ledger, entity: Entity, sources: Collection[str]) -> bool:
    return entity.updated_by in sources and all(
        each.updated_by in sources for each in ledger.versions(entity.id)
    )


def _outline(structure: Structure, body: Document) -> Document:
    """Only the names of the columns in a statement."""
    found = {"name": body["name"]} if structure.is_named and "name" in body else {}
    for name, held in body.items():
        field = structure.fields.get(name)
        if field and held and field.is_named_list:
            found[name] = [_outline(field.inner, each) for each in held]
        elif field and held and field.is_nested and not field.many:
            found[name] = _outline(field.inner, held)
    return found


def _common(structure: Structure, whole: Document, own: Document) -> Document:
    """The values of `own`, without what `whole` has lost, such as a deleted owner or column.

    A plain value that the target has overruled stays, since repeating it changes nothing there.
    """
    found = {}
    for name in whole.keys() & own.keys():
        if name in structure.plain and not isinstance(own[name], dict):
            found[name] = own[name]
        elif (kept := _common_value(structure.fields[name], whole[name], own[name])) is not None:
            found[name] = kept
    return found


def _common_value(field: Field, whole: Any, own: Any) -> Any:
    if whole == own:
        return whole
    if field.is_named_list:
        parts = {each["name"].casefold(): each for each in own}
        return [
            _common(field.inner, each, parts[each["name"].casefold()]) | {"name": each["name"]}
            for each in whole
            if each["name"].casefold() in parts
        ] or None
    if field.is_nested and not field.many:
        return _common(field.inner, whole, own) or None
    if field.label:
        labelled = {target(field, each) for each in whole}
        return [each for each in own if target(field, each) in labelled] or None
    if field.merge == "union":
        return [each for each in whole if each in own] or None
    if isinstance(whole, dict) and isinstance(own, dict):
        return {key: held for key, held in own.items() if key in whole} or None
    return None
