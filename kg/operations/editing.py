"""People's changes: create, edit, rename, merge, alias, delete and undelete.

The commands that only read import this module too, so it imports `kg.write` where it writes.
"""

from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Annotated

import msgspec

from kg.errors import UsageError
from kg.model.entities import Entity
from kg.model.finder import Subject, find, find_entity
from kg.model.structure import Document
from kg.operations.base import Session, Write, operation
from kg.operations.entities import Get
from kg.operations.fields import Doc, Ref

if TYPE_CHECKING:
    from kg.write.batch import Batches, StagedWrite, WriteContext
    from kg.write.draft import Draft


class _EntityWrite(Write[Document], frozen=True):
    """A write of one draft. Its result is the entity that it is about, as `get` shows it."""

    def plan(self, draft: "Draft", author: str) -> Entity:
        raise NotImplementedError

    def stage(self, context: "WriteContext") -> "AbstractContextManager[StagedWrite[Document]]":
        from kg.write.editing import EntityEdit

        def shown(entity: Entity) -> Document:
            return Session(context.store, context.actor, context.warn).run(Get(entity.id))

        return nullcontext(EntityEdit(context, self.plan, shown))


@operation(
    "edit",
    http="POST /edit",
    role="editor",
    takes_via=True,
    body=(
        *("description", "tags", "owners", "remove_tags", "remove_owners", "reset", "terms"),
        *("remove_terms", "domains", "remove_domains", "members", "remove_members"),
        *("replace", "others"),
    ),
)
class Edit(_EntityWrite, frozen=True, tag="Edit"):
    """A person's change to an entity or a column, or the same change to several."""

    ref: Ref
    description: Annotated[
        str | None, Doc("The description, in Markdown. Empty text removes it.")
    ] = None
    tags: Annotated[tuple[Ref, ...], Doc("A tag or term to add.")] = ()
    owners: Annotated[tuple[Ref, ...], Doc("An owner to add.")] = ()
    remove_tags: Annotated[tuple[Ref, ...], Doc("A tag or term to remove.")] = ()
    remove_owners: Annotated[tuple[Ref, ...], Doc("An owner to remove.")] = ()
    reset: Annotated[tuple[str, ...], Doc("A field to hand back to its sources.")] = ()
    terms: Annotated[tuple[Ref, ...], Doc("A glossary term to add.")] = ()
    remove_terms: Annotated[tuple[Ref, ...], Doc("A glossary term to remove.")] = ()
    domains: Annotated[tuple[Ref, ...], Doc("The domain, in place of those that it has.")] = ()
    remove_domains: Annotated[tuple[Ref, ...], Doc("A domain to remove.")] = ()
    members: Annotated[
        tuple[Ref, ...], Doc("A user to add to a team, or an asset to a data product.")
    ] = ()
    remove_members: Annotated[tuple[Ref, ...], Doc("A member to remove.")] = ()
    replace: Annotated[bool, Doc("Remove the tags that an added one excludes.")] = False
    others: Annotated[tuple[Ref, ...], Doc("Another entity or column to change as well.")] = ()
    values: Document = msgspec.field(default_factory=dict)
    """Other fields of the entity or column, as a record has them. `None` removes a value."""

    states_unchecked = True

    def plan(self, draft: "Draft", author: str) -> Entity:
        from kg.write import editing, renames

        lists = (
            *(self.tags, self.terms, self.owners, self.domains, self.members, self.remove_tags),
            *(self.remove_terms, self.remove_owners, self.remove_domains, self.remove_members),
        )
        sets_any = self.description is not None or any(lists) or bool(self.values)
        finder = find if sets_any else renames.find_even_gone
        found = [finder(draft, each) for each in (self.ref, *self.others)]
        if not (sets_any or self.reset):
            raise UsageError(
                "Nothing to change. Give a description, a tag, a term, an owner, a domain "
                "or --reset."
            )
        for subject in {each.iri: each for each in found}.values():
            if self.reset:
                editing.reset(draft, subject, self.reset, author)
            if sets_any:
                self._change(draft, subject, author)
        return found[0].entity

    def _change(self, draft: "Draft", subject: Subject, author: str) -> None:
        from kg.write.curation import EntityEditor

        editor = EntityEditor(draft, subject, author)
        if self.description is not None:
            editor.describe(self.description)
        editor.change_labels(
            (self.tags, self.remove_tags), (self.terms, self.remove_terms), replace=self.replace
        )
        editor.change_list("owners", self.owners, self.remove_owners)
        editor.change_list("domains", self.domains, self.remove_domains, alone=True)
        editor.change_members(self.members, self.remove_members)
        editor.set_values(self.values)
        editor.save()


class Create(_EntityWrite, frozen=True, tag="Create"):
    """A person's new entity, such as a term or a team. Its values count as their edits."""

    type: str
    name: str
    parent: Ref | None
    values: Document

    states_unchecked = True

    def plan(self, draft: "Draft", author: str) -> Entity:
        from kg.write.curation import EntityEditor, create

        entity = create(draft, draft.model.types[self.type], self.name, self.parent, author)
        editor = EntityEditor(draft, Subject(entity), author)
        editor.set_values(self.values)
        editor.save()
        return entity


@operation("rename", http="POST /rename", role="editor")
class Rename(_EntityWrite, frozen=True, tag="Rename"):
    """Renames an entity within its parent, or a column."""

    ref: Ref
    name: Annotated[str, Doc("The new name.")]

    states_unchecked = True

    def plan(self, draft: "Draft", author: str) -> Entity:
        from kg.write import renames

        return renames.rename(draft, renames.find_even_gone(draft, self.ref), self.name, author)


@operation("merge", http="POST /merge", role="editor", pool="bulk")
class Merge(_EntityWrite, frozen=True, tag="Merge"):
    """Makes one entity part of another, with its lineage and history."""

    ref: Ref
    into: Annotated[Ref, Doc("The entity that stays.")]

    states_unchecked = True

    def plan(self, draft: "Draft", author: str) -> Entity:
        from kg.write import identities

        survivor = find_entity(draft, self.into)
        entity = find_entity(draft, self.ref, deleted=True)
        draft.warnings += identities.merge(draft, entity, survivor, author)
        return survivor


@operation("undelete", http="POST /undelete", role="editor")
class Undelete(_EntityWrite, frozen=True, tag="Undelete"):
    """Brings a deleted entity back."""

    ref: Ref

    def plan(self, draft: "Draft", author: str) -> Entity:
        from kg.write import deletion

        entity = find_entity(draft, self.ref, deleted=True)
        deletion.undelete(draft, entity, author)
        return entity


@operation("delete", http="DELETE /entity", role="editor", result_key="deleted")
class Delete(Write[int], frozen=True, tag="Delete"):
    """Takes an entity out of the graph, or erases it."""

    ref: Ref
    hard: Annotated[bool, Doc("Erase it, with its history.")] = False
    recursive: Annotated[bool, Doc("Also delete what it holds.")] = False

    def batches(self, context: "WriteContext") -> "Batches[int]":
        from kg.write import deletion
        from kg.write.batch import Batch

        draft, author = context.draft(), context.actor.name
        entity = find_entity(draft, self.ref, deleted=self.hard)
        count = deletion.delete(draft, entity, author, hard=self.hard, recursive=self.recursive)
        yield Batch(draft)
        return count


@operation("alias", http="POST /aliases", role="editor", pool="bulk", result_key="moved")
class Bind(Write[int], frozen=True, tag="Bind"):
    """Binds a location to a service, and moves there what its tools have said."""

    location: Annotated[str, Doc("Where a tool says that the assets are.")]
    service: Annotated[str, Doc("The service's name.")]

    needs_no_limit = True

    def batches(self, context: "WriteContext") -> "Batches[int]":
        from kg.write import identities
        from kg.write.batch import AuditNote, Batch

        draft = context.draft()
        moved = identities.alias(draft, self.location, self.service, context.actor.name)
        known = {(each.location, each.service) for each in draft.identities.bindings()}
        made = dict.fromkeys((e.location, e.service) for e in draft.identity_changes.bindings)
        notes = [
            AuditNote("alias.set", f"location:{location}", f"service {service}")
            for location, service in made
            if (location, service) not in known
        ]
        yield Batch(draft, notes)
        return moved
