"""The inbox, following, and the channels that send a recipient's news elsewhere."""

import sys
from collections.abc import Iterable
from typing import Annotated
from weakref import WeakKeyDictionary

from kg.errors import NotFoundError, UsageError
from kg.ledger.ledger import Ledger
from kg.ledger.news import StoredChannel, StoredFollow
from kg.model import filters, names
from kg.model.actors import Actor
from kg.model.entities import Entity, inherited
from kg.model.finder import find
from kg.model.news import TOPICS, Channel, Following, Inbox, can_be_followed, person_key
from kg.model.proposals import Proposal
from kg.operations.base import Admin, Read, Session, operation
from kg.operations.fields import Doc, Ref
from kg.operations.view import View
from kg.runtime.store import Store

MOST_COUNTED = 100
"""The count in the header goes no higher."""
_MOST_NEWS = 1000
_OWN_PROPOSALS = 20
_MOST_CACHED = 10_000
_PATIENCE = 0.5
"""Seconds for which a read waits to store the latest news. It then shows what is there."""

_ChannelName = Annotated[str, Doc("The channel's name.")]


def _catch_up(store: Store, *, saves: bool = False) -> None:
    """Works out the news, since no server may be running. With `saves`, it waits for writers."""
    from kg.operations.news import collect

    collect(store, patience=-1 if saves else _PATIENCE, saves=saves)


@operation("inbox", http="GET /inbox", role="reader", pool="projected")
class GetInbox(Read[Inbox], frozen=True):
    """The caller's proposals to decide, their own proposals, and news of what they follow."""

    unread: Annotated[bool, Doc("Only the news that has not been marked as read.")] = False
    before: Annotated[int | None, Doc("The cursor of the page before.")] = None
    limit: Annotated[int, Doc("How many pieces of news to list.")] = 50

    def run(self, view: View) -> Inbox:
        from kg.governance import proposals, recipients

        if not 1 <= self.limit <= _MOST_NEWS:
            raise UsageError(f"The limit is between 1 and {_MOST_NEWS}. Go on from the cursor.")
        _catch_up(view.store)
        ledger, actor = view.ledger, view.actor
        read = ledger.notifications.read_through(person_key(actor.name))
        before = sys.maxsize if self.before is None else max(0, min(self.before, sys.maxsize))
        numbers = ledger.notifications.numbers(
            recipients.person_of(ledger, actor), read if self.unread else 0, before, self.limit + 1
        )
        news = [*recipients.shown(ledger, numbers, read)]
        return Inbox(
            proposals.brief(ledger, proposals.awaiting(ledger, actor)),
            proposals.brief(ledger, proposals.made_by(ledger, actor)[:_OWN_PROPOSALS]),
            news[: self.limit],
            news[self.limit - 1].number if news[self.limit :] else None,
        )


_COUNTS = WeakKeyDictionary[Ledger, dict[Actor, tuple[object, int]]]()


class CountInbox(Read[int], frozen=True):
    """How many proposals and unread pieces of news wait. Until a write, that costs one query."""

    def run(self, view: View) -> int:
        from kg.governance import proposals, recipients

        ledger, actor, key = view.ledger, view.actor, person_key(view.actor.name)
        notifications, counts = ledger.notifications, _COUNTS.setdefault(ledger, {})
        edition, known = notifications.edition(key), counts.get(actor)
        if known and known[0] == edition:
            return known[1]
        person, read = recipients.person_of(ledger, actor), notifications.read_through(key)
        unread = notifications.numbers(person, read, sys.maxsize, MOST_COUNTED)
        count = min(MOST_COUNTED, len(unread) + len(proposals.awaiting(ledger, actor)))
        if len(counts) >= _MOST_CACHED:
            counts.clear()
        counts[actor] = edition, count
        return count


@operation("mark_read", http="POST /inbox/read", role="reader")
class MarkRead(Admin[None], frozen=True):
    """Marks the caller's news as read."""

    through: Annotated[int | None, Doc("Up to the news of this number. By default, all.")] = None

    def run(self, session: Session) -> None:
        ledger, through = session.store.ledger, self.through
        if through is None:
            _catch_up(session.store, saves=True)
        with ledger.transaction():
            key = person_key(session.actor.name)
            ledger.notifications.mark_read(key, sys.maxsize if through is None else through)


@operation("pending", http="GET /pending", role="reader")
class ListPending(Read[list[Proposal]], frozen=True):
    """The open proposals that would change an entity or its edges, with only those effects."""

    ref: Ref

    def run(self, view: View) -> list[Proposal]:
        from kg.governance import proposals

        return proposals.pending(view.ledger, view.find(self.ref, deleted=True).entity)


def _following(entity: Entity, upstream: bool, topics: tuple[str, ...]) -> Following:
    return Following(entity.id, entity.type.name, entity.full_name, upstream, topics)


def _how_followed(
    ledger: Ledger, actor: Actor, entity: Entity, follows: Iterable[StoredFollow]
) -> Following:
    """What the actor is told of an entity, by these choices of theirs or as its owner."""
    from kg.governance.permissions import memberships
    from kg.governance.recipients import Follows

    choices = Follows(follows, ledger.entity)
    chosen = next(iter(choices.covering(entity)), None)
    if not (chosen and choices.replaces_ownership(chosen, entity)):
        owners = {owner.id for owner, _ in inherited(entity, "owners", ledger.entity)}
        if owners and owners & memberships(ledger, actor):
            return _following(entity, True, TOPICS)
    if chosen:
        return _following(entity, chosen.upstream, chosen.topics)
    return _following(entity, False, ())


@operation("following", http="GET /follows", role="reader")
class ListFollowing(Read[list[Following]], frozen=True):
    """What the caller has chosen to follow, or not to. They follow what they own in any case."""

    def run(self, view: View) -> list[Following]:
        found = [
            _following(entity, each.upstream, each.topics)
            for each in view.ledger.notifications.follows(person_key(view.actor.name))
            if (entity := view.entity(each.entity_id))
        ]
        return sorted(found, key=lambda each: (each.full_name, each.type))


class GetFollowing(Read[Following], frozen=True):
    """How the caller follows an entity, by their own choice or as its owner."""

    entity: Entity

    def run(self, view: View) -> Following:
        follows = view.ledger.notifications.follows(person_key(view.actor.name))
        return _how_followed(view.ledger, view.actor, self.entity, follows)


@operation("follow", http="POST /follows", role="reader")
class Follow(Admin[Following], frozen=True):
    """Sends the caller the news of an entity and its contents. It replaces an earlier choice."""

    ref: Ref
    upstream: Annotated[bool, Doc("Follow all that is upstream of it too.")] = False
    topics: Annotated[
        tuple[str, ...], Doc(f"Only news of this topic: {', '.join(TOPICS)}.", name="topic")
    ] = ()

    def run(self, session: Session) -> Following:
        chosen = {filters.choice("topic", each, TOPICS) for each in self.topics}
        topics = tuple(each for each in TOPICS if each in chosen or not chosen)
        ledger, key = session.store.ledger, person_key(session.actor.name)
        _catch_up(session.store, saves=True)  # What happened before is not for a new follower.
        with ledger.transaction():
            entity = find(ledger, self.ref).entity
            if entity.is_edge:
                raise UsageError("An edge cannot be followed. Follow the asset at its end.")
            if not can_be_followed(entity):
                raise UsageError(
                    f"There is no news of the {entity}. "
                    "Follow an asset, a service, a domain, a glossary or a term."
                )
            ledger.notifications.follow(StoredFollow(key, entity.id, self.upstream, topics))
        return _following(entity, self.upstream, topics)


@operation("unfollow", http="DELETE /follows", role="reader")
class Unfollow(Admin[Following], frozen=True):
    """Ends the caller's news of an entity, even if they own it or follow its container."""

    ref: Ref

    def run(self, session: Session) -> Following:
        ledger, key = session.store.ledger, person_key(session.actor.name)
        _catch_up(session.store, saves=True)
        with ledger.transaction():
            entity = find(ledger, self.ref, deleted=True).entity
            follows = ledger.notifications.follows(key)
            others = [each for each in follows if each.entity_id != entity.id]
            if _how_followed(ledger, session.actor, entity, others).topics:
                ledger.notifications.follow(StoredFollow(key, entity.id, False, ()))
            elif others != follows:
                ledger.notifications.unfollow(key, entity.id)
            else:
                raise NotFoundError(f"You do not follow the {entity}. See: catagraph following")
        return _following(entity, False, ())


def _channel(ledger: Ledger, stored: StoredChannel) -> Channel:
    from kg.governance.recipients import recipient_name

    url = ledger.encryption.decrypted(stored.url)
    error = ledger.encryption.why_locked("Its messages wait, as it is", [url]) or stored.last_error
    recipient, allow = recipient_name(ledger, stored.recipient), (*stored.allow.split(),)
    return Channel(stored.name, recipient, stored.service, allow, stored.failures, error)


@operation("channels", http="GET /channels", role="admin")
class ListChannels(Read[list[Channel]], frozen=True):
    """The channels, without their URLs, and how their deliveries go."""

    def run(self, view: View) -> list[Channel]:
        return [_channel(view.ledger, each) for each in view.ledger.notifications.channels()]


@operation(
    "add_channel", http="POST /channels", role="admin", body=("name", "recipient", "url", "allow")
)
class AddChannel(Admin[Channel], frozen=True):
    """Has the server send a recipient's news from now on to Slack, Teams or email."""

    name: _ChannelName
    recipient: Annotated[str, Doc("team:NAME, user:NAME, or the name that someone signs in with.")]
    url: Annotated[str, Doc("An Apprise URL for Slack, Teams or email. It is never shown again.")]
    allow: Annotated[tuple[str, ...], Doc("A private network that its host may be in.")] = ()

    def run(self, session: Session) -> Channel:
        from kg.governance.recipients import recipient_key
        from kg.runtime import messages

        if not (self.name.strip() and self.name.isprintable()):
            raise UsageError("A channel needs a name of printable characters.")
        ledger, url = session.store.ledger, self.url.strip()
        service = messages.check(url, self.allow)
        _catch_up(session.store, saves=True)
        with ledger.transaction():
            notifications = ledger.notifications
            if any(each.name == self.name for each in notifications.channels()):
                raise UsageError(f'A channel is named "{self.name}" already. Remove it first.')
            key, secret = recipient_key(ledger, self.recipient), ledger.encryption.encrypted(url)
            allow = " ".join(self.allow)
            stored = StoredChannel(self.name, key, service, secret, allow, notifications.last)
            notifications.add_channel(stored)
            ledger.audit.note(session.actor, "channel.added", f"channel:{self.name}", service)
            return _channel(ledger, stored)


@operation("remove_channel", http="DELETE /channels/{name}", role="admin", result_key="removed")
class RemoveChannel(Admin[str], frozen=True):
    """Ends a channel's messages."""

    name: _ChannelName

    def run(self, session: Session) -> str:
        ledger = session.store.ledger
        with ledger.transaction():
            known = [each.name for each in ledger.notifications.channels()]
            if self.name not in known:
                hint = names.did_you_mean(self.name, known)
                raise NotFoundError(f"No channel named {self.name!r}.{hint}")
            ledger.notifications.remove_channel(self.name)
            ledger.audit.note(session.actor, "channel.removed", f"channel:{self.name}")
        return self.name
