"""Which entity a record is about: one that exists, or a new one with the containers it implies."""

from kg.model import addresses, identity, names
from kg.model.entities import ELSEWHERE, Alias, Entity
from kg.model.references import Reference, alias_behind, by_id, known_as, locate
from kg.model.statements import RENAMED
from kg.model.structure import Document
from kg.model.types import EntityType
from kg.write import naming
from kg.write.draft import Draft
from kg.write.renaming import tool_names
from kg.write.spool import NameIndex
from kg.write.submissions import FaultError, Submission


class MissingError(FaultError):
    """A reference to nothing. What it names may yet arrive."""

    def __init__(self, path: str, reference: Reference, types: tuple[str, ...]) -> None:
        kind = reference.type or " or ".join(types)
        by = "named" if reference.name and not reference.id else "with the name or id"
        super().__init__(path, f'no {kind} {by} "{reference.text}".')
        self.reference = reference
        self.types = (reference.type,) if reference.type else types


class Placement:
    def __init__(self, draft: Draft, roster: NameIndex, local_ids: dict[str, str]) -> None:
        self._draft = draft
        self._roster = roster
        self.local_ids = local_ids
        """For an import's ids that could not be kept, the ids of the entities they met."""

    def free_former_name(self, submission: Submission) -> Entity | None:
        """A write that lists an entity's old name and its new one means two entities.

        So does the source that renamed it, when it lists the old name again. Returns the entity
        that has lost a former name.
        """
        parts = names.split(submission.name)
        entity = locate(self._draft, submission.type, parts, exact=True)
        record = submission.record
        if entity is None or entity.full_name == submission.name:
            return None
        if record.names and not record.defines:
            return None
        lists_both = self._roster.lists(entity.type, entity.full_name)
        if not (lists_both or self._has_renamed(submission, entity)):
            return None
        if self._draft.identities.merged_into(entity.id):
            return None
        while locate(self._draft, entity.type, parts, exact=True) is entity and (
            alias := alias_behind(self._draft, entity.type, parts)
        ):
            self._draft.set_alias(alias, kept=False)
            for known in tool_names(self._draft, self._draft[alias.id], alias.name):
                self._draft.identity_changes.names[known] = False
        return entity

    def _has_renamed(self, submission: Submission, entity: Entity) -> bool:
        """Whether the record's source gave the entity its name, and now writes another."""
        record, own = submission.record, names.split(entity.full_name)[-1]
        if not record.defines or "id" in record.body or names.split(submission.name)[-1] == own:
            return False
        note = self._draft.statements(entity.id).get((record.source, RENAMED))
        return note is not None and note.note[1] == own

    def place(self, submission: Submission, tolerated: list[FaultError] | None) -> Entity:
        """With a list to note it in, a missing `parent` is implied."""
        entity_type, body = submission.type, submission.record.body
        parts = self._name(submission)
        if "parent" in body and locate(self._draft, entity_type, parts[:-1]) is None:
            missing = MissingError(
                "/parent", Reference.of(body["parent"], entity_type.model), (entity_type.name,)
            )
            if tolerated is None or self._roster.lists(entity_type, names.join(parts[:-1])):
                raise missing
            tolerated.append(missing)
        if entity_type.is_attached:
            self._require_holder(entity_type, parts, tolerated)
        brought = body.get("id", "").lower()
        existing = self._existing(entity_type, parts)
        if brought and entity_type.name == addresses.USER:  # An older export may have both users.
            existing = locate(self._draft, entity_type, parts, exact=True)
        holder = by_id(self._draft, brought) if brought else None
        if holder and holder is not existing:
            cure = "Leave the id out, or use rename."
            raise FaultError("/id", f"this is the id of the {str(holder).strip()}. {cure}")
        if existing and brought and not holder:
            self.local_ids[brought] = existing.id
        return existing or self._create(entity_type, parts, brought)

    def _require_holder(
        self, entity_type: EntityType, parts: list[str], tolerated: list[FaultError] | None
    ) -> None:
        above = entity_type.parent_of(parts)
        if above and locate(self._draft, *above) is None:
            kind, name = above[0], names.join(above[1])
            path = f"/{entity_type.container_field}"
            missing = MissingError(path, Reference(name, name), (kind.name,))
            if tolerated is None or self._roster.lists(kind, name):
                raise missing
            tolerated.append(missing)

    def _existing(self, entity_type: EntityType, parts: list[str]) -> Entity | None:
        """A write that lists a name in two letter cases means two entities."""
        entity = locate(self._draft, entity_type, parts)
        spelt = names.split(entity.full_name)[-1] if entity else parts[-1]
        if spelt != parts[-1] and self._roster.lists(entity_type, names.join([*parts[:-1], spelt])):
            return locate(self._draft, entity_type, parts, exact=True)
        return entity

    def note_iri(self, entity: Entity, iri: str | None) -> None:
        """From here on, the IRI that an entity has elsewhere is a reference to it."""
        if iri is None:
            return
        holder = known_as(self._draft, iri)
        if holder and holder.id != entity.id:
            raise FaultError("/iri", f"this is the IRI of the {holder}. Remove it there or here.")
        if holder is None:
            self._draft.set_alias(Alias(ELSEWHERE, iri, entity.type.name, entity.id), kept=True)

    def ensure(self, entity_type: EntityType, parts: list[str]) -> Entity:
        if entity := locate(self._draft, entity_type, parts):
            return entity
        listed = (self._roster.id_for(entity_type, names.join(parts)) or "").lower()
        return self._create(entity_type, parts, "" if self._draft.entity(listed) else listed)

    def _create(self, entity_type: EntityType, parts: list[str], entity_id: str) -> Entity:
        parent_id = None
        if above := entity_type.parent_of(parts):
            parent = self.ensure(*above)
            parent_id = parent.id
            parts = entity_type.name_under(names.split(parent.full_name), parts[-1])
        return self._draft.create(
            entity_id or identity.new_id(), entity_type, names.join(parts), parent_id
        )

    def _name(self, submission: Submission) -> list[str]:
        """The full name, which each parent field of the record has to agree with."""
        entity_type, body = submission.type, submission.record.body
        parents = {
            f: self._parent(entity_type, f, body) for f in entity_type.parent_fields if f in body
        }
        if "fullyQualifiedName" in body:
            parts = names.split(submission.name)
        else:
            name = naming.own_name(entity_type, body)
            parts = entity_type.name_under(next(iter(parents.values()), []), name)
            naming.name_parts(entity_type, names.join(parts), "/name")
        for field, stated in parents.items():
            expected = entity_type.container_with(len(parts) - 1) if field != "parent" else None
            expected = expected or naming.parent_types(entity_type, field)[0]
            implied = parts[:-1] if field == "parent" else parts[: len(expected.pattern)]
            if stated != implied and not self._are_one(expected, stated, implied):
                message = f'"{names.join(stated)}" does not hold "{names.join(parts)}". Drop one.'
                raise FaultError(f"/{field}", message)
        return parts

    def _are_one(self, entity_type: EntityType, first: list[str], second: list[str]) -> bool:
        entity = locate(self._draft, entity_type, first)
        return entity is not None and entity is locate(self._draft, entity_type, second)

    def _parent(self, entity_type: EntityType, field: str, body: Document) -> list[str]:
        reference, expected = (
            Reference.of(body[field], entity_type.model),
            naming.parent_types(entity_type, field),
        )
        if parts := naming.parent_name(entity_type, field, reference):
            return parts
        parent = by_id(self._draft, self.local_ids.get(reference.id or "", reference.id or ""))
        if parent is None:
            raise MissingError(f"/{field}", reference, tuple(each.name for each in expected))
        if parent.type not in expected:
            raise FaultError(f"/{field}", f"must be a {naming.either(expected)}, not the {parent}.")
        return names.split(parent.full_name)
