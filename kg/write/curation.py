"""What people write: new entities, descriptions, labels, owners, members and other values.

All of it goes into the statement of people's edits, which outlives every ingestion.
"""

from collections.abc import Collection, Sequence
from contextlib import suppress

from kg.errors import AmbiguousError, NotFoundError, RefusedError, UsageError
from kg.findings import Finding
from kg.model import amendments, identity, names
from kg.model.documents import paths_in, same_place
from kg.model.entities import ORIGINS, Entity
from kg.model.finder import Ref, Subject, find, find_entity
from kg.model.references import Reference, candidates, locate
from kg.model.statements import EDITS, IMPLIED, PEOPLE, WEB, Statement
from kg.model.structure import Document, Field, Kind, Structure
from kg.model.types import MEMBERSHIPS, USER, EntityType
from kg.write import class_terms, schema
from kg.write.draft import Cause, Draft
from kg.write.editing import amend, linked
from kg.write.placement import Placement
from kg.write.schema import FaultError

Changes = tuple[Sequence[Ref], Sequence[Ref]]
"""What to add, and what to remove."""


def create(draft: Draft, kind: EntityType, name: str, parent: Ref | None, author: str) -> Entity:
    """Makes an entity that has only its name. `parent` is what holds it, if anything does."""
    holders = [each.name for each in (kind.container, kind.nesting_type) if each]
    try:
        schema.check_name(name, "/name")
        if not parent and kind.container:
            raise FaultError("/parent", f"choose the {kind.container.name} that it goes in.")
        above = find_entity(draft, parent, holders) if parent else None
        if above and above.type.name not in holders:
            raise FaultError("/parent", f"the {above.in_words} cannot hold it. Choose another.")
        parts = kind.name_under(names.split(above.full_name), name) if above else [name]
        schema.name_parts(kind, names.join(parts), "/name")
        _require_free(draft, kind, parts)
    except FaultError as fault:
        raise RefusedError([Finding(fault.message, fault.path)]) from None
    except (NotFoundError, AmbiguousError) as error:
        raise RefusedError([Finding(str(error), "/parent")]) from None
    entity = Placement(draft).ensure(kind, parts)
    draft.state(entity, Statement(WEB, "", {}), Cause(entity.id, author))
    return entity


def _require_free(draft: Draft, kind: EntityType, parts: list[str]) -> None:
    """A name that differs only in case is taken too, since people would confuse the two."""
    alike = (each for each in draft.in_any_case(names.join(parts)) if each.type is kind)
    if taken := locate(draft, kind, parts) or next(alike, None):
        cure = "is deleted. Restore it" if taken.deleted else "exists. Edit it"
        message = f"the {taken.in_words} {cure}, or choose another name."
        raise RefusedError([Finding(message, "/name", taken.full_name, kind.name)])


class EntityEditor:
    """Gathers one person's changes to an entity or a column, until `save`."""

    def __init__(self, draft: Draft, subject: Subject, author: str) -> None:
        self._draft, self._subject, self._author = draft, subject, author
        self._place = subject.place
        self._changes: Document = {}

    def save(self) -> None:
        if self._changes:
            entity = self._subject.entity
            amendment: Document = {}
            same_place(amendment, entity.document, self._place.pointer).update(self._changes)
            amend(self._draft, entity, (PEOPLE, EDITS), amendment, self._author)

    def describe(self, description: str) -> None:
        if description != description.encode(errors="replace").decode():
            raise UsageError("The description is not valid Unicode. Use UTF-8.")
        self._changes["description"] = description or None

    def change_labels(self, tags: Changes, terms: Changes, *, replace: bool) -> None:
        """With `replace`, an added label takes the place of those that it excludes."""
        if not any((*tags, *terms)):
            return
        field = self._field("tags")
        for ref in (*tags[0], *terms[0]):
            if isinstance(ref, str) and class_terms.class_named(self._draft, ref):
                # Linking it makes the class's term.
                linked(self._draft, self._subject.entity, {"tags": [ref]}, self._author)
        added, removed = (
            self._iris("tags", either, field.targets) + self._iris("tags", term, ("glossaryTerm",))
            for either, term in zip(tags, terms, strict=True)
        )
        rivals = [iri for iri in self._rivals(added) if iri not in removed]
        if rivals and not replace:
            old = self._draft[identity.id_of(rivals[0])]
            labels = (self._draft[identity.id_of(iri)] for iri in added)
            new = next(each for each in labels if each.parent_id == old.parent_id)
            raise self._refusal(
                "tags",
                f"{new.full_name} and {old.full_name} exclude each other. "
                f"To put it in the place of {old.full_name}, give --replace.",
            )
        self._change(field, added, removed + rivals)

    def _rivals(self, added: list[str]) -> list[str]:
        """Its own labels that one of these excludes. One that comes by lineage gives way anyway."""
        draft = self._draft

        def family(iri: str) -> str:
            return str(draft[identity.id_of(iri)].parent_id)

        parents = filter(None, (draft.entity(family(iri)) for iri in added))
        exclusive = {each.id for each in parents if each.document.get("mutuallyExclusive")}
        own = (each["tagFQN"] for each in self._place.value.get("tags", ()) if ORIGINS not in each)
        return [iri for iri in own if iri not in added and family(iri) in exclusive]

    def change_list(
        self, name: str, added: Sequence[Ref], removed: Sequence[Ref], *, alone: bool = False
    ) -> None:
        """Changes a list of references. With `alone`, the added ones replace all others."""
        if added or removed:
            field = self._field(name)
            new, gone = (self._iris(name, refs, field.targets) for refs in (added, removed))
            self._change(field, new, gone, alone=alone and bool(new))

    def _change(
        self, field: Field, added: list[str], removed: list[str], *, alone: bool = False
    ) -> None:
        if set(added) & set(removed):
            raise UsageError(f"One of the {field.name} is both added and removed. Choose one.")
        if field.merge == "union":
            values = [{field.label: iri} if field.label else iri for iri in added]
            self._changes |= amendments.members(field, values, removed)
            return
        held = self._place.value.get(field.name, [])
        kept = [] if alone else [iri for iri in held if iri not in removed]
        if added or kept != held:
            self._changes[field.name] = [*dict.fromkeys(kept + added)] or None

    def change_members(self, added: Sequence[Ref], removed: Sequence[Ref]) -> None:
        """A new member names the group, so that sources can still add and remove the others."""
        if not (added or removed):
            return
        group = self._subject.entity
        if group.type.name not in MEMBERSHIPS:
            raise self._lacks("members")
        target, name = MEMBERSHIPS[group.type.name]
        new, gone = (self._iris("members", refs, (target,)) for refs in (added, removed))
        for iri in dict.fromkeys(new + gone):
            member = EntityEditor(
                self._draft, Subject(self._draft[identity.id_of(iri)]), self._author
            )
            member.change_list(name, [group.iri] * (iri in new), [group.iri] * (iri in gone))
            member.save()
        if "users" in self._place.structure.fields:
            self.change_list("users", (), gone)

    def set_values(self, values: Document) -> None:
        """Sets other fields, given as in a record. `None` removes one."""
        if not values:
            return
        entity, (structure, _, _, pointer) = self._subject.entity, self._place
        record: Document = {}
        same_place(record, entity.document, pointer).update(self._resolved(structure, values))
        record = linked(self._draft, entity, record, self._author)
        changes = amendments.between(structure, {}, same_place(record, entity.document, pointer))
        if extension := values.get("extension"):
            changes["extension"] = dict.fromkeys(extension) | changes.get("extension", {})
        self._changes |= {name: None for name, held in values.items() if held is None} | changes

    def _resolved(self, structure: Structure, values: Document, path: str = "") -> Document:
        """The values that are not removed, with an IRI for each name that a person typed."""
        found: Document = {}
        for name, held in values.items():
            field, value = structure.fields.get(name), held
            if held is None:
                continue
            if field and field.kind is Kind.REFERENCE:
                iris = self._iris(path + name, field.values(held), field.targets)
                value = iris if field.many else iris[0]
            elif field and field.kind is Kind.FIELD_REFERENCE:
                value = self._column(path + name, held).full_name
            elif field and field.kind is Kind.JSON:
                value = self._resolved(field.inner, held, f"{name}/")
            found[name] = value
        return found

    def _column(self, path: str, name: str) -> Subject:
        """A column of this entity, or one that is named in full."""
        for ref in (f"{self._subject.entity.typed_name}.{name}", name):
            with suppress(NotFoundError):
                if (found := find(self._draft, ref)).path:
                    return found
        entity = self._subject.entity
        known = map(names.join, paths_in(entity.type.structure, entity.document))
        hint = names.did_you_mean(name, sorted(known))
        raise self._refusal(path, f'No column named "{name}".{hint}')

    def _field(self, name: str) -> Field:
        if name not in self._place.structure.fields:
            raise self._lacks(name)
        return self._place.structure.fields[name]

    def _lacks(self, name: str) -> UsageError:
        kind = "column" if self._subject.path else names.words(self._subject.entity.type.name)
        return UsageError(f"{self._subject.full_name} is a {kind}, which has no {name}.")

    def _iris(self, path: str, refs: Sequence[Ref], targets: tuple[str, ...]) -> list[str]:
        types = self._draft.model.expand_targets(targets)
        try:
            return [self._named(ref, types).iri for ref in refs]
        except NotFoundError as error:
            raise self._refusal(path, str(error)) from error

    def _refusal(self, path: str, message: str) -> RefusedError:
        name, entity_type = self._subject.full_name, self._subject.entity.type.name
        return RefusedError([Finding(message, f"/{path}", name, entity_type)])

    def _named(self, ref: Ref, types: Collection[str]) -> Entity:
        draft = self._draft
        if isinstance(ref, str):
            if named := class_terms.class_named(draft, ref):
                return find_entity(draft, named.iri, types)
            if user := newcomer(draft, ref, types, self._author):
                return user
        return find_entity(draft, ref, types)


def newcomer(draft: Draft, ref: str, types: Collection[str], author: str) -> Entity | None:
    """Makes a user for someone who has signed in, unless something has that name already."""
    reference = Reference.of(ref, draft.model)
    if USER not in types or reference.type not in (None, USER) or reference.id:
        return None
    sought = names.fold(reference.name or "")
    alike = [name for name in draft.ledger.audit.signed_in() if names.fold(name) == sought]
    if not alike or candidates(draft, reference, types):
        return None
    name = reference.name if reference.name in alike else min(alike)
    if name != reference.name and draft.in_any_case(names.quote(name)):
        return None
    user = Placement(draft).ensure(draft.model.types[USER], [name])
    if draft.stored(user.id) is None:
        draft.state(user, Statement(WEB, IMPLIED, {}), Cause(user.id, author))
    return user
