"""The first step of `resolve_names`: finds or creates the entity that each record is about."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from kg.findings import Finding
from kg.model import identity, names
from kg.model.entities import ELSEWHERE, Alias, Entity
from kg.model.foreign import platforms, services
from kg.model.foreign.names import INEXACT_TOOLS
from kg.model.references import Reference, alias_behind, by_id, known_as, locate
from kg.model.statements import RENAMED, SYSTEM
from kg.model.structure import Document
from kg.model.types import USER, EntityType
from kg.write import schema
from kg.write.draft import Draft
from kg.write.schema import FaultError, Submission
from kg.write.staging import NameIndex


class MissingError(FaultError):
    """A reference that names no entity. A later batch may still bring it."""

    def __init__(self, path: str, reference: Reference, types: tuple[str, ...]) -> None:
        kind = reference.type or " or ".join(types)
        by = "named" if reference.name and not reference.id else "with the name or id"
        super().__init__(path, f'no {kind} {by} "{reference.text}".')
        self.reference = reference
        self.types = (reference.type,) if reference.type else types


class Placement:
    """Finds entities by name, and creates the missing ones with their containers."""

    def __init__(
        self,
        draft: Draft,
        listed: NameIndex | None = None,
        local_ids: Mapping[str, str] | None = None,
    ) -> None:
        self._draft = draft
        self._listed = listed or NameIndex()
        self.local_ids = dict(local_ids or {})
        """For each imported id that could not be kept, the id that the catalog has instead."""

    def free_former_name(self, submission: Submission) -> Entity | None:
        """Frees a former name that the record uses for a new entity. Returns the renamed entity.

        A name is new if the write also lists the current one, or comes from the source that renamed
        the entity.
        """
        parts = names.split(submission.name)
        entity = locate(self._draft, submission.type, parts, exact=True)
        record = submission.record
        if entity is None or entity.full_name == submission.name:
            return None
        if record.names and not record.defines:
            return None
        lists_both = self._listed.lists(entity.type, entity.full_name)
        if not (lists_both or self._has_renamed(submission, entity)):
            return None
        if self._draft.identities.merged_into(entity.id):
            return None
        while locate(self._draft, entity.type, parts, exact=True) is entity and (
            alias := alias_behind(self._draft, entity.type, parts)
        ):
            self._draft.set_alias(alias, kept=False)
            for known in self._draft.tool_names(self._draft[alias.id], alias.name):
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
        """Finds or creates a record's entity. With `tolerated`, a missing parent is implied."""
        entity_type, body = submission.type, submission.record.body
        parts = self._name(submission)
        field, nesting = entity_type.nesting_field, entity_type.nesting_type
        if nesting and field in body and locate(self._draft, nesting, parts[:-1]) is None:
            missing = MissingError(
                f"/{field}", Reference.of(body[field], entity_type.model), (nesting.name,)
            )
            if tolerated is None or self._listed.lists(nesting, names.join(parts[:-1])):
                raise missing
            tolerated.append(missing)
        if entity_type.is_attached:
            self._require_holder(entity_type, parts, tolerated)
        brought = body.get("id", "").lower()
        existing = self._existing(entity_type, parts)
        if brought and entity_type.name == USER:  # An older export may have both users.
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
            if tolerated is None or self._listed.lists(kind, name):
                raise missing
            tolerated.append(missing)

    def _existing(self, entity_type: EntityType, parts: list[str]) -> Entity | None:
        """A write that lists a name in two letter cases means two entities."""
        entity = locate(self._draft, entity_type, parts)
        spelt = names.split(entity.full_name)[-1] if entity else parts[-1]
        if spelt != parts[-1] and self._listed.lists(entity_type, names.join([*parts[:-1], spelt])):
            return locate(self._draft, entity_type, parts, exact=True)
        return entity

    def note_iri(self, entity: Entity, iri: str | None) -> None:
        """Makes the IRI that an entity has outside the catalog a reference to it."""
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
        listed = (self._listed.id_for(entity_type, names.join(parts)) or "").lower()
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
            name = schema.own_name(entity_type, body)
            parts = entity_type.name_under(next(iter(parents.values()), []), name)
            schema.name_parts(entity_type, names.join(parts), "/name")
        for field, stated in parents.items():
            is_nesting = field == entity_type.nesting_field
            expected = None if is_nesting else entity_type.container_with(len(parts) - 1)
            expected = expected or schema.parent_types(entity_type, field)[0]
            implied = parts[:-1] if is_nesting else entity_type.container_name(expected, parts)
            if stated != implied and not self._are_one(expected, stated, implied):
                message = f'"{names.join(stated)}" does not hold "{names.join(parts)}". Drop one.'
                raise FaultError(f"/{field}", message)
        return parts

    def _are_one(self, entity_type: EntityType, first: list[str], second: list[str]) -> bool:
        entity = locate(self._draft, entity_type, first)
        return entity is not None and entity is locate(self._draft, entity_type, second)

    def _parent(self, entity_type: EntityType, field: str, body: Document) -> list[str]:
        reference = Reference.of(body[field], entity_type.model)
        expected = schema.parent_types(entity_type, field)
        if parts := schema.parent_name(entity_type, field, reference):
            return parts
        parent = by_id(self._draft, self.local_ids.get(reference.id or "", reference.id or ""))
        if parent is None:
            raise MissingError(f"/{field}", reference, tuple(each.name for each in expected))
        if parent.type not in expected:
            raise FaultError(f"/{field}", f"must be a {schema.either(expected)}, not the {parent}.")
        return names.split(parent.full_name)


def correct_guessed_names(draft: Draft, submissions: list[Submission]) -> Iterator[Finding]:
    """Gives these records' names to entities whose name or letter case was only a guess."""
    yield from _rename_guessed_services(draft, submissions)
    # Other readers' names have been through the resolver, and a connector's have not.
    seen = [each for each in submissions if each.record.defines and each.record.keeps_curated]
    listed = {each.name for each in seen}
    for each in seen:
        _respell(draft, each.type, names.split(each.name), each.record.source, listed)


def _respell(
    draft: Draft, kind: EntityType, parts: list[str], source: str, listed: set[str]
) -> Entity | None:
    """Gives the connector's spelling to the only entity that differs from it in case alone.

    Another table of the old spelling is then a new entity, and is not taken for this one.
    """
    if (found := locate(draft, kind, parts)) or not (above := kind.parent_of(parts)):
        return found
    if (parent := _respell(draft, *above, source, listed)) is None:
        return None
    full_name = names.join(kind.name_under(names.split(parent.full_name), parts[-1]))
    alike = [e for e in draft.in_any_case(full_name) if (e.type, e.parent_id) == (kind, parent.id)]
    if len(alike) != 1 or alike[0].full_name in listed or not _is_inexact(draft, alike[0], source):
        return None
    draft.rename_by_source(alike[0], full_name, source)
    return draft[alike[0].id]


def _is_inexact(draft: Draft, entity: Entity, source: str) -> bool:
    """Whether all that made it, or made what it holds, are tools that change letter case."""
    said = [each for each in draft.statements(entity.id).values() if not each.is_amendment]
    makers = {each.source for each in said if not each.annotates} - {SYSTEM}
    if not makers or any(each.source == source for each in said):
        return False
    for each in chain([entity], draft.descendants(entity)):
        known = draft.identities.names_of(each.id)
        if not all(name.tool in INEXACT_TOOLS for name in known):
            return False
        makers -= {s.source for s in draft.statements(each.id).values() if known and s.names}
        if not makers:
            return True
    return False


def _rename_guessed_services(draft: Draft, submissions: list[Submission]) -> Iterator[Finding]:
    """Renames a service that the catalog named, if it and the new one are alone on a platform."""
    new = defaultdict(list)
    for each in submissions:
        stated = each.record.body.get("serviceType")
        if stated and not locate(draft, each.type, names.split(each.name)):
            new[each.type, platforms.named(stated).name].append(each)
    for (service_type, platform), (submission, *others) in new.items():
        known = services.of_platform(draft, service_type.name, platform)
        bindings = [b for b in draft.identities.bindings() if b.service_type == service_type.name]
        if others or len(known) != 1 or not services.is_unclaimed(former := known.pop(), bindings):
            continue
        service = locate(draft, service_type, names.split(former))
        said = draft.statements(service.id).values() if service else ()
        if (
            service
            and "id" not in submission.record.body
            and all(s.is_stand_in for s in said if s.lists)
        ):
            draft.rename_by_source(service, submission.name, submission.record.source)
            yield submission.finding("", services.renaming(former, submission.name, platform))
