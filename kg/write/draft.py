"""The catalog as it would be: the ledger, with pending names and statements on top."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import Any

from kg.findings import Finding
from kg.ledger.entries import LedgerEntry, Link
from kg.ledger.identities import IdentityChanges
from kg.ledger.ledger import Ledger
from kg.ledger.results import SourcedResult
from kg.ledger.usage import UsageChanges
from kg.model import identity, names
from kg.model.documents import Route, references
from kg.model.entities import Alias, Change, Entity
from kg.model.foreign.names import KnownName
from kg.model.renames import RenamedParts
from kg.model.runs import SourcedRun
from kg.model.statements import KEPT_TAGS, RENAMED, SYSTEM, Key, Statement, is_listed, stamp
from kg.model.structure import Document, Kind
from kg.model.times import now
from kg.model.types import USER, EntityType

_Statements = dict[Key, Statement]
_MOST_SEARCHES = 20
"""After this many searches for a user by address, it is cheaper to read all users once."""


@dataclass(frozen=True, slots=True)
class Cause:
    """The entity that a write was about, and who wrote it."""

    entity_id: str
    author: str


class Draft:
    """Holds a batch while it is planned and validated. It writes nothing to the ledger."""

    def __init__(self, ledger: Ledger, author: str | None = None) -> None:
        self.ledger = ledger
        self.model = ledger.model
        self.identities = ledger.identities
        self.identity_changes = IdentityChanges()
        """The changes that `identities` does not show yet."""
        self.author = author
        """Who writes, if that is known. Otherwise each version is attributed to its cause."""
        self.time = now()
        self.touched: dict[str, Cause] = {}
        """The entities whose documents may have changed."""
        self.erased: set[str] = set()
        self.keeps_tags = True
        """Whether derived tags outlive their origin. They do not in a move or a source removal."""
        self.claims: dict[str, set[str]] = {}
        """The columns that an entity's new statements name, and which so have to exist."""
        self.results: dict[str, dict[int, SourcedResult]] = {}
        """The new results of test cases, by the case's id and then by their time."""
        self.usage = UsageChanges()
        self.runs: dict[str, list[SourcedRun]] = {}
        """All the runs of each entity whose runs change."""
        self.reported: set[str] = set()
        """The entities of which the author reports a run, or takes one back."""
        self.described: set[str] = set()
        """The users for whom the write has a record."""
        self.warnings: list[Finding] = []
        """Warnings for the author, besides those of the shapes and policies."""
        self._emails: dict[str, str] = {}
        self._addressed: dict[str, set[str]] = {}
        self._searched: set[str] = set()
        self._stored: dict[str, Entity | None] = {}
        self._pending: dict[str, Entity] = {}
        self._endings: dict[str, set[str]] | None = None
        self._folded: dict[str, set[str]] = {}
        self._named: dict[str, list[str]] = {}
        self._stored_statements: dict[str, _Statements] = {}
        self._stored_runs: dict[str, list[SourcedRun]] = {}
        self._statements: dict[str, _Statements] = {}
        self._converted: dict[tuple[str, str, str], Statement | None] = {}
        self._converted_links: dict[Link, bool] = {}
        self._aliases: dict[Alias, bool] = {}
        self._new_aliases: dict[tuple[str, str], Alias] = {}

    def stored(self, entity_id: str) -> Entity | None:
        """The entity as it was before this write."""
        if entity_id not in self._stored:
            self._stored[entity_id] = self.ledger.entity(entity_id)
        return self._stored[entity_id]

    def entity(self, entity_id: str) -> Entity | None:
        if entity_id in self.erased:
            return None
        return self._pending.get(entity_id) or self.stored(entity_id)

    def __getitem__(self, entity_id: str) -> Entity:
        entity = self._pending.get(entity_id) or self.stored(entity_id)
        if entity is None:
            raise KeyError(entity_id)
        return entity

    def named(self, full_name: str) -> list[Entity]:
        found = map(self.entity, self._ids_named(full_name))
        return [entity for entity in found if entity and entity.full_name == full_name]

    def _ids_named(self, full_name: str) -> list[str]:
        if full_name not in self._named:
            stored = self.ledger.named(full_name)
            self._named[full_name] = [entity.id for entity in stored]
            for entity in stored:
                self._stored.setdefault(entity.id, entity)
        return self._named[full_name]

    def aliases(self, scope: str, name: str) -> list[Alias]:
        new = filter(None, [self._new_aliases.get((scope, name))])
        return [a for a in (*new, *self.ledger.aliases(scope, name)) if self._aliases.get(a, True)]

    def ending_like(self, name: str) -> list[Entity]:
        if self._endings is None:
            self._endings = {}
            for entity in self._pending.values():
                self._endings.setdefault(names.last_word(entity.full_name), set()).add(entity.id)
        word = names.last_word(name)
        stored = (e for e in self.ledger.ending_like(name) if e.id not in self._pending)
        pending = (self._pending[each] for each in self._endings.get(word, ()))
        return [*stored, *(e for e in pending if names.last_word(e.full_name) == word)]

    def in_any_case(self, full_name: str) -> list[Entity]:
        folded = full_name.casefold()
        stored = (e for e in self.ledger.in_any_case(full_name) if e.id not in self._pending)
        pending = (self._pending[each] for each in self._folded.get(folded, ()))
        return [*stored, *(e for e in pending if e.full_name.casefold() == folded)]

    def users_at(self, address: str) -> list[Entity]:
        address = names.fold_address(address)
        if address not in self._searched and len(self._searched) <= _MOST_SEARCHES:
            self._searched.add(address)
            is_last = len(self._searched) > _MOST_SEARCHES
            every = self.ledger.live_entities([USER]) if is_last else None
            for user in every or self.ledger.users_at(address):
                self._stored.setdefault(user.id, user)
                self._index(user)
        found = filter(None, map(self.entity, sorted(self._addressed.get(address, ()))))
        return [each for each in found if not each.deleted and address in self.addresses(each)]

    def addresses(self, user: Entity) -> set[str]:
        """A user's addresses, with the email that this write gives them."""
        email = self._emails.get(user.id, user.document.get("email"))
        return names.addresses_among(email, names.split(user.full_name)[0])

    def note_email(self, user: Entity, email: str) -> None:
        self._emails[user.id] = email
        self._index(user)

    def _index(self, user: Entity) -> None:
        for address in self.addresses(user):
            self._addressed.setdefault(address, set()).add(user.id)

    def names_near(self, type_name: str, full_name: str, each_side: int) -> list[str]:
        pending = (e.full_name for e in self._pending.values() if e.type.name == type_name)
        return [*self.ledger.names_near(type_name, full_name, each_side), *pending]

    def endings_near(self, name: str, each_side: int) -> list[str]:
        return self.ledger.endings_near(name, each_side)

    def ancestors(self, entity: Entity) -> Iterator[Entity]:
        """An entity's containers, the nearest first."""
        while entity.parent_id:
            entity = self[entity.parent_id]
            yield entity

    def descendants(self, entity: Entity) -> Iterator[Entity]:
        """The stored entities inside an entity, each after its parent."""
        for child in self.ledger.children(entity.id):
            self._stored.setdefault(child.id, child)
            yield self[child.id]
            yield from self.descendants(child)

    def create(
        self,
        entity_id: str,
        entity_type: EntityType,
        full_name: str = "",
        parent: str | None = None,
    ) -> Entity:
        """Gives a new entity its place. It gets its content from statements."""
        self._stored[entity_id] = None
        self._stored_statements[entity_id] = {}
        return self.put(Entity(entity_id, entity_type, full_name, parent))

    def put(self, entity: Entity) -> Entity:
        self._pending[entity.id] = entity
        if entity.type.name == USER:
            self._index(entity)
        if entity.full_name:
            stored = self._stored.get(entity.id)
            is_new_name = not stored or stored.full_name != entity.full_name
            if is_new_name and entity.id not in (ids := self._ids_named(entity.full_name)):
                ids.append(entity.id)
            self._folded.setdefault(entity.full_name.casefold(), set()).add(entity.id)
        if self._endings is not None:
            self._endings.setdefault(names.last_word(entity.full_name), set()).add(entity.id)
        return entity

    def rename(self, entity: Entity, full_name: str, cause: Cause) -> None:
        self.put(replace(entity, full_name=full_name))
        self.touch(entity.id, cause)

    def rename_whole(self, entity: Entity, full_name: str, cause: Cause) -> None:
        """Renames an entity with all that it holds. The old name keeps working."""
        for each in [entity, *self.descendants(entity)]:
            self.rename(each, full_name + each.full_name[len(entity.full_name) :], cause)
        self.set_former_name(entity, names.split(full_name)[-1], kept=False)
        self.set_former_name(entity, names.split(entity.full_name)[-1], kept=True)

    def rename_by_source(self, entity: Entity, full_name: str, source: str) -> None:
        """As `rename_whole`, with a note that lets `sources remove` undo the rename."""
        cause, earlier = Cause(entity.id, source), self.statements(entity.id).get((source, RENAMED))
        former = earlier.note[0] if earlier else names.split(entity.full_name)[-1]
        self.rename_whole(entity, full_name, cause)
        self.note(entity.id, (source, RENAMED), [former, names.split(full_name)[-1]], cause)

    def tool_names(self, entity: Entity, name: str) -> Iterator[KnownName]:
        """The tools' names for an entity, or for its contents, in which the entity is `name`."""
        depth = len(names.split(entity.full_name))
        for each in (entity, *self.descendants(entity)):
            below = len(names.split(each.full_name)) - depth
            for known in self.identities.names_of(each.id):
                written = names.split(known.path.partition(":")[2])[-1 - below :]
                if written[0].casefold() == name.casefold():
                    yield known

    def set_former_name(self, entity: Entity, name: str, *, kept: bool) -> None:
        """Makes a name within the entity's container mean the entity, or frees that name."""
        self.set_alias(Alias(entity.parent_id or "", name, entity.type.name, entity.id), kept=kept)

    def set_alias(self, alias: Alias, *, kept: bool) -> None:
        self._aliases[alias] = kept
        if kept:
            self._new_aliases[alias.scope, alias.name] = alias

    def touch(self, entity_id: str, cause: Cause) -> None:
        if cause.entity_id == entity_id or entity_id not in self.touched:
            self.touched[entity_id] = cause

    def stored_statements(self, entity_id: str) -> _Statements:
        if entity_id not in self._stored_statements:
            stored = self.ledger.statements(entity_id)
            self._stored_statements[entity_id] = {s.key: s for s in stored}
        return self._stored_statements[entity_id]

    def statements(self, entity_id: str) -> _Statements:
        if entity_id in self._statements:
            return self._statements[entity_id]
        return self.stored_statements(entity_id)

    def runs_of(self, entity_id: str) -> list[SourcedRun]:
        if entity_id not in self._stored_runs:
            self._stored_runs[entity_id] = self.ledger.runs.of(entity_id)
        return self.runs.get(entity_id, self._stored_runs[entity_id])

    def parts(self, entity_id: str) -> RenamedParts:
        """An entity's columns, which can be found by their former names too."""
        entity = self[entity_id]
        return RenamedParts(entity, entity.document, self.statements(entity_id).values())

    def state(
        self, entity: Entity, statement: Statement, cause: Cause, renewed: Collection[Route] = ()
    ) -> bool:
        """Replaces one statement, and says whether it differs from the one before.

        The values at `renewed` count as said just now, even if they were said before.
        """
        existing = self.statements(entity.id)
        earlier = existing.get(statement.key)
        if earlier and not renewed and statement.says_the_same(earlier):
            return False
        dated = stamp(entity.type.structure, statement, existing.values(), renewed)
        after = existing | {dated.key: dated}
        if is_listed(after.values()):  # Retired statements only stand in until then.
            after = {key: each for key, each in after.items() if not each.retired}
        self._statements[entity.id] = after
        self.touch(entity.id, cause)
        return True

    def note(self, entity_id: str, key: Key, held: list[Any], cause: Cause) -> None:
        """Replaces one of the `NOTES`. An empty one is withdrawn."""
        existing, note = self.statements(entity_id), Statement(*key, {key[1]: held})
        if not held:
            self.withdraw(entity_id, key, cause)
        elif existing.get(key) != note:
            self.restate(entity_id, existing | {key: note}, cause)

    def restate(self, entity_id: str, statements: _Statements, cause: Cause) -> None:
        """Replaces all of an entity's statements, dates and all."""
        self.stored_statements(entity_id)
        self._statements[entity_id] = statements
        self.touch(entity_id, cause)

    def convert(self, entity: Entity, former: EntityType, statements: _Statements) -> None:
        """Replaces the stored statements, which were written when the type was `former`."""
        before = {each.key: each for each in self.ledger.statements(entity.id)}
        old, new = links_of(replace(entity, type=former), before), links_of(entity, statements)
        self._converted_links |= {link: link in new for link in old ^ new}
        self._converted |= {(entity.id, *k): s for k, s in statements.items() if s != before[k]}
        self._stored_statements[entity.id] = statements

    def claim(self, entity: Entity, body: Document, but: Collection[str] = ()) -> None:
        """Requires the columns that a body names to exist, except in the assets named in `but`."""

        def is_excepted(iri: str) -> bool:
            holder = self.entity(identity.id_of(iri)) if but else None
            return holder is not None and holder.full_name in but

        self.claims.setdefault(entity.id, set()).update(
            iri
            for field, iri in references(entity.type.structure, body)
            if field.kind is Kind.FIELD_REFERENCE and not is_excepted(iri)
        )

    def retire(self, entity_id: str, key: Key, cause: Cause, *, retired: bool) -> None:
        """Sets a statement aside, or takes it up again, without changing its dates."""
        existing = self.statements(entity_id)
        self._statements[entity_id] = existing | {key: replace(existing[key], retired=retired)}
        self.touch(entity_id, cause)

    def withdraw(self, entity_id: str, key: Key, cause: Cause) -> bool:
        """Removes one statement, and says whether there was one."""
        existing = self.statements(entity_id)
        if key in existing:
            self._statements[entity_id] = {k: s for k, s in existing.items() if k != key}
            self.touch(entity_id, cause)
        return key in existing

    def erase(self, entity_id: str, cause: Cause) -> None:
        self.erased.add(entity_id)
        self._statements[entity_id] = {}
        self.touch(entity_id, cause)

    def entry(self, changes: list[Change]) -> LedgerEntry:
        """What the ledger has to take for this draft to become the catalog."""
        statements, links = dict(self._converted), dict(self._converted_links)
        for entity_id, after in self._statements.items():
            before = self.stored_statements(entity_id)
            for key in before.keys() | after.keys():
                if before.get(key) is not after.get(key):
                    statements[entity_id, *key] = after.get(key)
            old = links_of(self.stored(entity_id), before)
            new = links_of(self.entity(entity_id), after)
            links |= {link: link in new for link in old ^ new}
        return LedgerEntry(
            *(changes, statements, links, self._aliases, self.identity_changes, self.results),
            usage=self.usage,
            runs=self.runs,
        )


def links_of(entity: Entity | None, statements: _Statements) -> set[Link]:
    if entity is None:
        return set()
    bodies = [statement.body for statement in statements.values()]
    # An edge that no source states any more still has to be erased with its ends.
    kept = statements.get((SYSTEM, KEPT_TAGS))
    origins = [origin for _, _, origin in kept.note] if kept else []
    return {Link(identity.id_of(iri), True, entity.id) for iri in origins} | {
        Link(identity.id_of(iri), field.kind is Kind.FIELD_REFERENCE, entity.id)
        for body in bodies or [entity.document]
        for field, iri in references(entity.type.structure, body)
    }
