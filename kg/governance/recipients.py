"""Who is told of an entity's news, and what a person has been told."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator, Mapping
from functools import cache, partial

from kg.errors import NotFoundError, UsageError
from kg.governance.permissions import memberships, users_named
from kg.ledger.approvals import Proposals
from kg.ledger.credentials import Tokens
from kg.ledger.ledger import Ledger
from kg.ledger.news import EXCEPT, Person, StoredFollow, names_of
from kg.model import filters, names
from kg.model.actors import SCHEDULE, Actor
from kg.model.entities import Entity, Lookup, inherited, makers_of
from kg.model.finder import find_entity
from kg.model.news import PERSON, News, person_key
from kg.model.proposals import summary_of
from kg.model.references import locate
from kg.model.types import USER


def person_of(ledger: Ledger, actor: Actor) -> Person:
    """An actor gets the news of their own name, of their users and of those users' teams."""
    known = {actor.name}.union(*map(names_of, users_named(ledger, actor.name)))
    return Person(
        frozenset({person_key(actor.name), *memberships(ledger, actor)}), frozenset(known)
    )


def recipient_key(ledger: Ledger, recipient: str) -> str:
    """The key of `team:NAME`, of `user:NAME`, or of the name that a token or a sign-on gives."""
    if recipient.startswith(("team:", "user:")):
        return find_entity(ledger, recipient).id
    if not (recipient.strip() and recipient.isprintable()):
        raise UsageError("Name the recipient as team:NAME or user:NAME, or by a token's name.")
    found = (locate(ledger, ledger.model.types[kind], [recipient]) for kind in (USER, "team"))
    if entity := next((each for each in found if each and not each.deleted), None):
        return entity.id
    key, tokens = person_key(recipient), [each.name for each in Tokens(ledger.database).all()]
    if recipient in tokens or names.is_address(recipient) or ledger.notifications.follows(key):
        return key
    known = [*tokens, *(each.full_name for each in ledger.live_entities([USER, "team"]))]
    hint = names.did_you_mean(recipient, known)
    raise NotFoundError(f'No team, user or token is named "{recipient}".{hint}')


def recipient_name(ledger: Ledger, key: str) -> str:
    entity = ledger.entity(key)
    return entity.typed_name if entity else key.removeprefix(PERSON)


def person_at(ledger: Ledger, key: str) -> Person:
    """Whose news a channel gets. A team's channel is told of its members' edits too."""
    entity = ledger.entity(key)
    name = names.split(entity.full_name)[0] if entity else key.removeprefix(PERSON)
    if entity and entity.type.name != USER:
        return Person(
            frozenset(memberships(ledger, Actor("", SCHEDULE, teams=(name,)))), frozenset()
        )
    person = person_of(ledger, Actor(name, SCHEDULE))
    return person._replace(keys=person.keys.union(map(person_key, person.names)))


def shown(ledger: Ledger, numbers: Mapping[int, str], read_through: int = 0) -> Iterator[News]:
    """The news of these numbers, with today's names."""

    def current(entity_id: str) -> Entity | None:
        return ledger.entity(ledger.identities.survivor(entity_id)) if entity_id else None

    for number, via_id in numbers.items():
        news = ledger.notifications.numbered(number)
        entity, via = current(news.entity_id), current(via_id)
        is_upstream = entity and via and not _is_nested(entity, via, ledger.entity)
        if entity:
            subject = f"{names.words(entity.type.name)} {entity.full_name}"
        else:
            stored = Proposals(ledger).numbered(news.proposal)
            subject = f"proposal {news.proposal}, {summary_of(stored.effects if stored else [])}"
        yield News(
            number,
            news.time,
            news.topic,
            subject,
            news.text,
            news.author or None,
            entity.id if entity else None,
            news.proposal or None,
            via.full_name if via and is_upstream else None,
            number > read_through,
        )


def _is_nested(one: Entity, other: Entity, lookup: Lookup) -> bool:
    return one.id in filters.containers(other, lookup) or other.id in filters.containers(
        one, lookup
    )


class Follows:
    """People's own choices. Each covers what lies in its entity, and the nearest one counts."""

    def __init__(self, follows: Iterable[StoredFollow], lookup: Lookup) -> None:
        self._lookup = lookup
        self._at: dict[str, list[StoredFollow]] = defaultdict(list)
        for follow in follows:
            self._at[follow.entity_id].append(follow)

    def covering(self, entity: Entity) -> list[StoredFollow]:
        """Each person's choice for the entity, or else for its containers or its domains."""
        nearest: dict[str, StoredFollow] = {}
        if self._at:
            domains = (each for each, _ in inherited(entity, "domains", self._lookup))
            for holder in (entity, *domains):
                for holder_id in filters.containers(holder, self._lookup):
                    for follow in self._at.get(holder_id, ()):
                        nearest.setdefault(follow.person, follow)
        return [*nearest.values()]

    def replaces_ownership(self, follow: StoredFollow, entity: Entity) -> bool:
        """A choice for a container does not silence an asset that has owners of its own."""
        chosen = self._lookup(follow.entity_id)
        return chosen is not None and self._owners(chosen) == self._owners(entity)

    def _owners(self, entity: Entity) -> set[tuple[str, str]]:
        return {(owner.id, at.id) for owner, at in inherited(entity, "owners", self._lookup)}


class Audience:
    """Finds those who follow or own an entity, or anything downstream of it."""

    def __init__(self, ledger: Ledger, after: int) -> None:
        """An asset or an edge that was deleted beyond the sequence `after` still counts."""
        self._ledger, self._after = ledger, after
        self._lookup = cache(ledger.entity)
        follows = ledger.notifications.follows()
        self._follows = Follows(follows, self._lookup)
        self.is_empty = not (follows or any(map(ledger.listing.has_any, (USER, "team"))))
        self._edges, self._at = cache(self._edges_at), cache(self._attention_to)

    def of(self, entity: Entity, topic: str, sequence: int | None = None) -> set[tuple[str, str]]:
        """Each recipient, with the nearest asset that makes them one.

        A member of a team may have silenced that asset, so an owner may have further ones.
        With a `sequence`, those who became owners only later are left out.
        """
        found, settled = set(), set()
        for asset_id, is_direct in self._reached(entity, topic):
            owners, follows, excepted = self._at(asset_id)
            for follow in follows:
                is_wanted = topic in follow.topics and (is_direct or follow.upstream)
                if is_wanted and follow.person not in settled:
                    found.add((follow.person, asset_id))
                    settled.add(follow.person)
            owners = owners - settled
            if owners and sequence is not None:
                owners &= self._owners_then(asset_id, sequence)
            found.update((owner, asset_id) for owner in owners)
            found.update((EXCEPT + person, asset_id) for person in excepted if owners)
            if not excepted:
                settled |= owners
        return found

    def _reached(self, entity: Entity, topic: str) -> Iterator[tuple[str, bool]]:
        """The entity and all downstream, nearest first, each with whether the news is its own.

        A failed pipeline is a problem of what it writes. A pipeline that reads an asset is
        downstream of it, but the other assets that the pipeline writes are not. A container
        that is renamed or deprecated takes its contents with it.
        """
        written = [end for _, end, makers in self._edges(entity.id) if entity.id in makers]
        own = {entity.id, *written} if topic == "health" else {entity.id}
        is_shared = topic in ("schema", "deprecation") and not entity.deleted
        inside = [*self._inside(entity.id)] if is_shared else []
        own.update(inside)
        waiting = deque(dict.fromkeys([entity.id, *inside, *written]))
        seen = set(waiting)
        while waiting:
            yield (current := waiting.popleft()), current in own
            for start, end, makers in self._edges(current):
                if start == current:
                    yield from ((each, False) for each in makers)
                    if end not in seen:
                        seen.add(end)
                        waiting.append(end)

    def _inside(self, entity_id: str) -> Iterator[str]:
        for child in self._ledger.contents(entity_id):
            if not child.deleted:
                yield child.id
                yield from self._inside(child.id)

    def _edges_at(self, entity_id: str) -> list[tuple[str, str, set[str]]]:
        """The start, the end and the pipelines of each edge that names an entity."""
        return [
            (edge.end_ids[0], edge.end_ids[1], {maker for maker, _ in makers_of(edge.document)})
            for edge in self._ledger.edges_since(entity_id, self._after)
        ]

    def _owners_then(self, entity_id: str, sequence: int) -> set[str]:
        lookup = partial(self._ledger.log.version_at, sequence=sequence)
        owners = inherited(entity, "owners", lookup) if (entity := lookup(entity_id)) else []
        return {self._ledger.identities.survivor(each.id) for each, _ in owners}

    def _was_deleted(self, entity_id: str) -> bool:
        earlier = self._ledger.log.version_at(entity_id, self._after)
        return earlier is not None and earlier.deleted

    def _attention_to(self, entity_id: str) -> tuple[set[str], list[StoredFollow], set[str]]:
        """An asset's owners' ids, its follows, and the people whose follows replace ownership."""
        entity = self._lookup(entity_id)
        if entity is None or (entity.deleted and self._was_deleted(entity_id)):
            return set(), [], set()
        owners = {each.id for each, _ in inherited(entity, "owners", self._lookup)}
        follows = self._follows.covering(entity)
        excepted = {f.person for f in follows if self._follows.replaces_ownership(f, entity)}
        return owners, follows, excepted
