"""Tells what a bot only reports, which needs no approval, from what it decides."""

from collections.abc import Collection, Iterator
from functools import cached_property

from kg.governance.membership import users_named
from kg.ledger.ledger import Ledger
from kg.model import samples
from kg.model.actors import MCP
from kg.model.addresses import is_address
from kg.model.documents import places, target
from kg.model.entities import EXPIRES_AT, Change, Entity
from kg.model.merging import merge
from kg.model.records import DEFAULT_SOURCE
from kg.model.statements import NOTES, PEOPLE, SYSTEM, Statement
from kg.model.structure import Document, Kind
from kg.write import scope
from kg.write.draft import Draft

_DECIDED = ("owners", "reviewers", "domains", EXPIRES_AT)
_OF_THE_LOCAL_USER = (DEFAULT_SOURCE, MCP)


class BotReport:
    """Judges the changes of one report, such as an ingestion."""

    def __init__(self, ledger: Ledger, name: str) -> None:
        self._ledger, self._name = ledger, name
        self._people: dict[str, bool] = {}
        self._made: set[str] = set()
        """What earlier batches of this write have made."""

    def decides(self, draft: Draft, change: Change) -> set[str]:
        """The places whose owners have a say in a change."""
        before, after = change.before, change.after
        now = scope.places(after, draft.__getitem__)
        if before is None:
            self._made.add(after.id)
            return scope.own_places(draft, change) - now
        old, new = (s(after.id).values() for s in (draft.stored_statements, draft.statements))
        everywhere = scope.own_places(draft, change).union(*scope.sides(draft, change))
        if change.erased:  # A placeholder leaves no trace when its tool's name is corrected.
            is_bare = all(s.is_stand_in or s.source == SYSTEM for s in old)
            return set() if is_bare and draft.identity_changes.names else everywhere
        if self._rewrites_a_person(draft, after.id):
            return everywhere
        left = everywhere.difference(now, *scope.lies(after, draft.__getitem__))
        if after.deleted and not before.deleted:  # A domain's assets would lose it.
            return everywhere if after.type.name == "domain" else left
        was, becomes = (merge(after.type.structure, each) for each in (old, new))
        changed = [name for name in _DECIDED if _value(was, name) != _value(becomes, name)]
        if changed and not (self._is_own(after, old) and not any(map(was.get, changed))):
            return everywhere
        if self._hides_a_person(after, old, was, becomes):
            return everywhere
        return left

    def _is_own(self, entity: Entity, said: Collection[Statement]) -> bool:
        """A tool may send an asset first, and its owners or its domain in a later call."""
        if entity.id in self._made:
            return True
        sources = {s.source for s in said if not s.is_placeholder} - {self._name, SYSTEM}
        return not sources

    def _rewrites_a_person(self, draft: Draft, entity_id: str) -> bool:
        """Whether the report changes what a person sent, by using the name of their source."""
        old, new = draft.stored_statements(entity_id), draft.statements(entity_id)
        return any(
            (s.source in _OF_THE_LOCAL_USER or self._is_person(s.source))
            and not (s.is_stand_in or s.retired or s.part in NOTES)
            and (key not in new or new[key].retired or _words(new[key]) != _words(s))
            for key, s in old.items()
        )

    def _hides_a_person(
        self, entity: Entity, said: Collection[Statement], was: Document, becomes: Document
    ) -> bool:
        """What a person sent as a record, unlike an edit, gives way to a later source."""
        theirs = [s for s in said if not (s.names or s.part in NOTES) and self._is_person(s.source)]
        if not theirs:
            return False
        written = {value for each in theirs for value in _curated(entity, each.body)}
        lost = written.intersection(_curated(entity, was)).difference(_curated(entity, becomes))
        remaining = {each.node for each in places(entity.type.structure, becomes, entity.iri)}
        return any(node in remaining for node, *_ in lost)

    def _is_person(self, source: str) -> bool:
        """Whether a source is another person's. Edits are left out: no report can change them."""
        name = source.removeprefix(f"{MCP}:")
        if name not in self._people:
            users = users_named(self._ledger, name)
            is_user = is_address(name) or any(not each.document.get("isBot") for each in users)
            is_other = name not in (self._name, PEOPLE, SYSTEM)
            self._people[name] = is_other and not self._bots.get(name, not is_user)
        return self._people[name]

    @cached_property
    def _bots(self) -> dict[str, bool]:
        """For each token's name, whether its latest token is a bot's."""
        return {each.name: each.bot for each in self._ledger.tokens.all()}


def _words(statement: Statement) -> Document:
    """Its body without the sample, which any write may change by adding a tag."""
    return statement.body | {samples.FIELD: None}


def _value(document: Document, name: str) -> object:
    held = document.get(name) or None
    return set(held) if isinstance(held, list) else held


def _curated(entity: Entity, body: Document) -> Iterator[tuple[str, str, str]]:
    """Each value that people look after, with its node and its field."""
    for place in places(entity.type.structure, body, entity.iri):
        for name, held in place.value.items():
            field = place.structure.fields.get(name)
            if not (field and field.curated and held):
                continue
            values = held.items() if field.kind is Kind.JSON else field.values(held)
            for value in values:
                yield place.node, name, target(field, value) if field.is_reference else repr(value)
