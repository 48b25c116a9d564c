"""The second step of `resolve_names`: replaces the names that a record refers to by IRIs."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

from kg.ledger.encryption import LockedError
from kg.model import connections, identity, names
from kg.model.documents import map_references, named_parts
from kg.model.entities import Entity
from kg.model.limits import MAX_NAME_PARTS
from kg.model.references import Reference, by_id, by_name, candidates
from kg.model.statements import IMPLIED, PLACEHOLDER
from kg.model.structure import Document, Field, Kind
from kg.model.types import USER
from kg.write import class_terms, schema, users
from kg.write.draft import Draft
from kg.write.placement import MissingError, Placement
from kg.write.schema import FaultError, Submission

_IDENTITY = ("entityType", "id", "name", "fullyQualifiedName", "placeholder")
_LABEL_TYPES = {"Classification": "tag", "Glossary": "glossaryTerm"}

StandIn = Callable[[Entity, str, Document], None]
"""Takes an entity that a record only names, the part to state it under, and what is known."""


class RecordLinker:
    """Links one record."""

    def __init__(
        self, draft: Draft, placement: Placement, submission: Submission, stand_in: StandIn
    ) -> None:
        self._draft = draft
        self._placement = placement
        self._submission = submission
        self._stand_in = stand_in
        self._scopes: dict[str, Entity] = {}
        self._names_fields = False
        self.faults: list[FaultError] = []
        self.needs: list[tuple[str, str, Reference]] = []
        """The id that each reference led to, with its place."""
        self.columns: list[tuple[str, str]] = []

    def link(self, entity: Entity | None) -> Document:
        """The record's statement. A reference that fails is left out, and noted in `faults`."""
        entity_type = self._submission.type
        skipped = (*_IDENTITY, *entity_type.parent_fields)
        body = {k: v for k, v in self._submission.record.body.items() if k not in skipped}
        if entity:
            self._scopes["self"] = entity
        if entity and connections.FIELD in body and connections.has_settings(entity_type):
            body |= self._encrypted(entity, body.pop(connections.FIELD))
        if entity and entity_type.is_attached:
            self._scopes[str(entity_type.container_field)] = self._draft[str(entity.parent_id)]
        # Entities come first, because a column's name may be relative to one of them.
        linked = map_references(entity_type.structure, body, self._guarded(Kind.REFERENCE))
        if not self._names_fields:
            return linked
        return map_references(entity_type.structure, linked, self._guarded(Kind.FIELD_REFERENCE))

    def _encrypted(self, entity: Entity, settings: Document) -> Document:
        encryption, stored = self._draft.ledger.encryption, self._draft.statements(entity.id)
        try:
            return {connections.FIELD: encryption.encrypted_settings(settings, stored.values())}
        except LockedError as error:
            self.faults.append(FaultError(f"/{connections.FIELD}", str(error)))
            return {}

    def _guarded(self, kind: Kind) -> Callable[[Field, Any, str], Any]:
        def convert(field: Field, value: Any, path: str) -> Any:
            if field.kind is not kind:
                self._names_fields = True
                return value
            try:
                if kind is Kind.FIELD_REFERENCE:
                    if iri := self._field(field, value, path):
                        self.columns.append((iri, path))
                    return iri
                if field.label:
                    return self._label(field, value, path)
                return self._entity(field, Reference.of(value, self._draft.model), path).iri
            except FaultError as fault:
                self.faults.append(fault)
                return None

        return convert

    def _label(self, field: Field, value: str | Document, path: str) -> Document:
        key = str(field.label)
        label = dict(value) if isinstance(value, dict) else {key: value}
        reference = Reference.of(label[key], self._draft.model)
        if source := label.pop("source", None):
            reference = replace(reference, type=_LABEL_TYPES[source])
        if named := class_terms.class_named(self._draft, label[key]):
            entity = class_terms.term_for(self._draft, self._placement, named)
            self._stand_in(entity, IMPLIED, {"iri": named.iri})
            reference = Reference(label[key], id=entity.id)
        return label | {key: self._entity(field, reference, path).iri}

    def _entity(self, field: Field, reference: Reference, path: str) -> Entity:
        if not reference.text:
            raise FaultError(path, 'a reference needs a "name" or an "id".')
        if reference.id in self._placement.local_ids:
            reference = replace(reference, id=self._placement.local_ids[str(reference.id)])
        wanted = self._draft.model.expand_targets(field.targets)
        found = candidates(self._draft, reference, wanted)
        entity = self._only(found, reference, path) if found else None
        entity = self._stand_in_for(field, reference, entity, path) or entity
        if entity is None and (others := candidates(self._draft, reference)):
            entity = others[0]  # It is of the wrong type, which the built-in shapes will explain.
        if entity is None:
            raise MissingError(path, reference, field.targets)
        if field.is_added and entity.type.name not in wanted:
            raise FaultError(path, f"must be a {' or '.join(field.targets)}, not the {entity}.")
        self._scopes.setdefault(field.name, entity)
        self.needs.append((entity.id, path, reference))
        return entity

    def _only(self, found: list[Entity], reference: Reference, path: str) -> Entity:
        if len(found) > 1:
            listed = " or ".join(sorted(entity.typed_name for entity in found))
            raise FaultError(path, f'"{reference.text}" is ambiguous. Write {listed}.')
        return found[0]

    def _stand_in_for(
        self, field: Field, reference: Reference, found: Entity | None, path: str
    ) -> Entity | None:
        """Creates and states a placeholder, where the field or the reader allows one."""
        for type_name, part, known in self._offers(field, reference):
            entity_type, name = self._draft.model.types[type_name], str(reference.name)
            if type_name == USER:
                found, name, known = users.meant_by(self._draft, name, found, known)
            if found is None:
                parts = schema.name_parts(entity_type, name, path)
                found = self._placement.ensure(entity_type, parts)
            if found.type is entity_type:
                self._stand_in(found, part, known)
                return found
        return None

    def _offers(self, field: Field, reference: Reference) -> Iterator[tuple[str, str, Document]]:
        if reference.name is None or (reference.id and reference.name.endswith(reference.id)):
            return
        if field.creates and reference.type in (None, field.creates):
            yield field.creates, IMPLIED, {}
        for record in self._submission.record.placeholders:
            wanted = (
                [reference.type]
                if reference.type
                else self._draft.model.expand_targets(field.targets)
            )
            if record["fullyQualifiedName"] == reference.name and record["entityType"] in wanted:
                known = {key: value for key, value in record.items() if key not in _IDENTITY}
                yield record["entityType"], PLACEHOLDER, known

    def _field(self, field: Field, text: str, path: str) -> str | None:
        """A column's IRI. Whether the column exists is for the shapes to say."""
        scope = self._scopes.get(str(field.scope))
        if scope is None and field.scope not in ("any", "pipeline"):
            return None  # The end of the edge has been reported.
        head, _, fragment = text.partition("#")
        if fragment and (entity_id := identity.parse_id(head)):
            holder = by_id(self._draft, self._placement.local_ids.get(entity_id, entity_id))
            if holder:
                return identity.iri(holder.id, identity.path_of(text))
        if scope and (inside := self._within(scope, text)):
            return identity.iri(scope.id, inside)
        parts = names.split(text)
        for holder, rest in self._holders(parts, None):
            self.needs.append((holder.id, path, Reference.of(holder.full_name, self._draft.model)))
            return identity.iri(holder.id, rest)
        if scope:
            return identity.iri(scope.id, parts)
        kind = "pipeline" if field.scope == "pipeline" else "table"
        missing = Reference.of(names.join(parts[:-1]) or text, self._draft.model)
        if holder := self._stand_in_for(field, replace(missing, type=kind), None, path):
            self.needs.append((holder.id, path, missing))
            return identity.iri(holder.id, parts[-1:])
        raise MissingError(path, missing, (kind,))

    def _within(self, scope: Entity, text: str) -> list[str] | None:
        """The path of a field of this entity, given by its full name or by its own name."""
        parts = names.split(text)
        if parts == [text]:
            return parts
        for holder, rest in self._holders(parts, [scope.type.name]):
            if holder.id == scope.id:
                return rest
        own = scope is self._scopes.get("self")
        document = self._submission.record.body if own else scope.document
        existing = named_parts(scope.type.structure, document, scope.iri)
        return next((p for p in ([text], parts) if identity.iri(scope.id, p) in existing), None)

    def _holders(
        self, parts: list[str], types: Collection[str] | None
    ) -> Iterator[tuple[Entity, list[str]]]:
        """The entities that a field's full name may start with, the longest name first."""
        for length in range(min(len(parts) - 1, MAX_NAME_PARTS), 1, -1):
            for entity in by_name(self._draft, names.join(parts[:length]), types):
                if entity.type.has_named_parts:
                    yield entity, parts[length:]
