"""The writes that are one draft. Each returns the entity that it is about, or a count."""

from kg.errors import DeniedError, UsageError
from kg.model.entities import Entity
from kg.model.finder import Ref, Subject, find, find_entity
from kg.model.reports import IngestReport
from kg.model.statements import is_listed
from kg.model.structure import Document
from kg.write import deletion, editing, identities, renames, retirement, retraction
from kg.write.authorizer import WriteContext
from kg.write.draft import Cause, Draft
from kg.writing import requests
from kg.writing.commit import single_write, tell
from kg.writing.performing import Operation


class Edit(Operation, frozen=True, tag="Edit"):
    ref: Ref
    change: requests.Edit

    def run(self, oversight: WriteContext) -> Entity:
        with single_write(oversight) as draft:
            only_resets = self.change == requests.Edit(reset=self.change.reset)
            subject = (renames.find_even_gone if only_resets else find)(draft, self.ref)
            editing.edit(draft, subject, self.change, oversight.actor.name)
        return draft[subject.entity.id]


class Revise(Operation, frozen=True, tag="Revise"):
    """Changes some fields, and with a `name` renames the entity too."""

    id: str
    before: Document
    after: Document
    name: str | None

    def run(self, oversight: WriteContext) -> Entity:
        if self.name is None:
            oversight.expect_report()
        with single_write(oversight) as draft:
            entity = find_entity(draft, self.id)
            editing.revise(draft, entity, self.before, self.after, oversight.actor)
            if self.name is not None:
                renames.rename(draft, Subject(entity), self.name, oversight.actor.name)
        return draft[entity.id]


class Rename(Operation, frozen=True, tag="Rename"):
    ref: Ref
    name: str

    def run(self, oversight: WriteContext) -> Entity:
        with single_write(oversight) as draft:
            subject = renames.find_even_gone(draft, self.ref)
            entity = renames.rename(draft, subject, self.name, oversight.actor.name)
        return draft[entity.id]


class Merge(Operation, frozen=True, tag="Merge"):
    ref: Ref
    into: Ref

    def run(self, oversight: WriteContext) -> Entity:
        with single_write(oversight) as draft:
            survivor = find_entity(draft, self.into)
            entity = find_entity(draft, self.ref, deleted=True)
            lost = identities.merge(draft, entity, survivor, oversight.actor.name)
        tell(oversight.warn, lost)
        return draft[survivor.id]


class Bind(Operation, frozen=True, tag="Bind"):
    location: str
    service: str

    def run(self, oversight: WriteContext) -> int:
        with single_write(oversight) as draft:
            if oversight.is_limited:
                raise DeniedError(
                    f"A binding steers the writes of others, and {oversight.actor.name} has a "
                    "write limit. Ask an admin."
                )
            moved = identities.alias(draft, self.location, self.service, oversight.actor.name)
            known = {(each.location, each.service) for each in draft.identities.bindings()}
            for location, service in dict.fromkeys(
                (each.location, each.service) for each in draft.identity_changes.bindings
            ):
                if (location, service) not in known:
                    oversight.note("alias.set", f"location:{location}", f"service {service}")
        return moved


class Undelete(Operation, frozen=True, tag="Undelete"):
    ref: Ref

    def run(self, oversight: WriteContext) -> Entity:
        with single_write(oversight) as draft:
            entity = find_entity(draft, self.ref, deleted=True)
            deletion.undelete(draft, entity, oversight.actor.name)
        return draft[entity.id]


class Delete(Operation, frozen=True, tag="Delete"):
    """Returns how many entities went too."""

    ref: Ref
    hard: bool
    recursive: bool

    def run(self, oversight: WriteContext) -> tuple[Entity, int]:
        with single_write(oversight) as draft:
            entity, name = find_entity(draft, self.ref, deleted=self.hard), oversight.actor.name
            count = deletion.delete(draft, entity, name, hard=self.hard, recursive=self.recursive)
        return draft[entity.id], count


class Unlist(Operation, frozen=True, tag="Unlist"):
    """A bot's deletion: it stops listing the entity, and may bring it back by a write."""

    id: str
    recursive: bool

    def run(self, oversight: WriteContext) -> Entity:
        oversight.expect_report()
        with single_write(oversight) as draft:
            entity = find_entity(draft, self.id)
            inside = deletion.contents(draft, entity, hard=False, recursive=self.recursive)
            _require_own(draft, entity, oversight.actor.name)
            retirement.unlist(draft, oversight.actor.name, [entity, *inside])
        return draft[entity.id]


class Retire(Operation, frozen=True, tag="Retire"):
    """Stops listing stale entities, and returns those that this deletes."""

    ids: list[str]
    hard: bool
    recursive: bool
    dry_run: bool

    def run(self, oversight: WriteContext) -> list[Entity]:
        if not self.hard:
            oversight.expect_report()
        name = oversight.actor.name
        with single_write(oversight, dry_run=self.dry_run) as draft:
            entities = filter(None, map(draft.entity, self.ids))
            listed = [entity for entity in entities if retirement.lists(draft, name, entity)]
            inside = [each for e in listed if self.recursive for each in draft.descendants(e)]
            retirement.unlist(draft, name, [*listed, *inside], stale=True)
            gone = [e for e in listed if not is_listed(draft.statements(e.id).values())]
            for entity in gone if self.hard else ():
                deletion.delete(draft, entity, name, hard=True, recursive=True)
        return gone


class Unlink(Operation, frozen=True, tag="Unlink"):
    """A person's deletion of an edge also overrules its other sources."""

    id: str

    def run(self, oversight: WriteContext) -> None:
        oversight.expect_report()
        actor = oversight.actor
        with single_write(oversight) as draft:
            edge = draft[self.id]
            if actor.is_bot:
                _require_own(draft, edge, actor.name)
            retirement.unlist(draft, actor.name, [edge])
            if not actor.is_bot:
                deletion.delete_edge(draft, edge, actor.name)


class Withdraw(Operation, frozen=True, tag="Withdraw"):
    """Takes back what the actor has stated of these edges, or else the statement with `key`."""

    ids: list[str]
    key: tuple[str, str] | None = None

    def run(self, oversight: WriteContext) -> None:
        oversight.expect_report()
        name = oversight.actor.name
        with single_write(oversight) as draft:
            for edge_id in self.ids:
                draft.withdraw(edge_id, self.key or (name, ""), Cause(edge_id, name))


class RemoveSource(Operation, frozen=True, tag="RemoveSource"):
    source: str

    def run(self, oversight: WriteContext) -> IngestReport:
        if self.source == oversight.actor.name:
            oversight.expect_report()
        return retraction.remove_source(oversight, self.source)


def _require_own(draft: Draft, entity: Entity, bot: str) -> None:
    sources = sorted({s.source for s in draft.statements(entity.id).values() if s.lists})
    if bot not in sources:
        raise UsageError(
            f"A bot deletes only what it lists, and this is listed by: {', '.join(sources)}. "
            "Use a token that was not made with --bot."
        )
