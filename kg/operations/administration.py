"""Tokens, webhooks, retention, and the care of the store."""

from contextlib import suppress
from typing import Annotated

from kg.errors import UnavailableError
from kg.graph.results import Verification
from kg.ledger.credentials import Token, Tokens
from kg.ledger.subscribers import Webhook, Webhooks
from kg.model.actors import Role
from kg.model.events import EventFilter
from kg.operations.base import Admin, Read, Session, operation
from kg.operations.fields import Doc, Kinds, OpenOutput, Types, Within
from kg.operations.retention import Retention, RetentionReport, RetentionStatus
from kg.operations.view import View

_WebhookName = Annotated[str, Doc("The webhook's name.")]


@operation("tokens", http="GET /tokens", role="admin")
class ListTokens(Read[list[Token]], frozen=True):
    """The tokens, without their secrets."""

    def run(self, view: View) -> list[Token]:
        return Tokens(view.ledger.database).all()


@operation(
    "create_token", http="POST /tokens", role="admin", body=("name", "role", "bot", "expires_in")
)
class CreateToken(Admin[Token], frozen=True):
    """Makes a token, and shows it this once."""

    name: Annotated[str, Doc("Who holds it. Their writes are signed with this name.")]
    role: Annotated[Role, Doc("What it may do.")]
    bot: Annotated[bool, Doc("Its patches count as a source's, not a person's.")] = False
    expires_in: Annotated[float | None, Doc("Seconds until it expires. By default, never.")] = None

    def run(self, session: Session) -> Token:
        return session.store.tokens.create(
            session.actor, self.name, self.role, bot=self.bot, expires_in=self.expires_in
        )


# It runs with the reads, so that it does not queue behind the writes of the token that it revokes.
@operation(
    "revoke_token", http="DELETE /tokens/{name}", role="admin", pool="read", result_key="revoked"
)
class RevokeToken(Admin[int], frozen=True):
    """Revokes the tokens of this name, or the one with this id. It holds at once."""

    name: Annotated[str, Doc("A token's name or id.")]

    def run(self, session: Session) -> int:
        return session.store.tokens.revoke(session.actor, self.name)


@operation("webhooks", http="GET /webhooks", role="admin")
class ListWebhooks(Read[list[Webhook]], frozen=True):
    """The webhooks, and how their deliveries go."""

    def run(self, view: View) -> list[Webhook]:
        from kg.runtime import webhooks

        return webhooks.listed(view.ledger)


@operation(
    "add_webhook",
    http="POST /webhooks",
    role="admin",
    body=("name", "url", "types", "kinds", "within", "allow"),
)
class AddWebhook(Admin[Webhook], frozen=True):
    """Subscribes a URL to the events from now on, and shows its signing secret this once."""

    name: _WebhookName
    url: Annotated[str, Doc("Where the events are posted.")]
    types: Annotated[Types, Doc("Only entities of this type.")] = ()
    kinds: Annotated[Kinds, Doc("Only changes of this kind.")] = ()
    within: Within = None
    allow: Annotated[tuple[str, ...], Doc("A private network that the URL may be in.")] = ()

    def run(self, session: Session) -> Webhook:
        from kg.runtime import webhooks

        wanted = EventFilter(self.types, self.kinds, self.within)
        return webhooks.add(
            session.store.ledger, session.actor, self.name, self.url, wanted, self.allow
        )


@operation("remove_webhook", http="DELETE /webhooks/{name}", role="admin", result_key="removed")
class RemoveWebhook(Admin[str], frozen=True):
    """Ends a subscription."""

    name: _WebhookName

    def run(self, session: Session) -> str:
        Webhooks(session.store.ledger).remove(session.actor, self.name)
        return self.name


@operation("retention", http="GET /retention", role="admin")
class GetRetention(Read[RetentionStatus], frozen=True):
    """How long each kind of thing is kept, and how far back the history goes."""

    def run(self, view: View) -> RetentionStatus:
        return Retention(view.store, view.warn).status()


@operation("set_retention", http="POST /retention", role="admin", body=("kind", "limit"))
class SetRetention(Admin[RetentionStatus], frozen=True):
    """Sets how long one kind of thing is kept. A server starts on it at once."""

    kind: Annotated[str, Doc("The kind of thing.")]
    limit: Annotated[str, Doc("A time such as 90d, or forever.")]

    def run(self, session: Session) -> RetentionStatus:
        retention = Retention(session.store, session.warn)
        return retention.set_limit(session.actor, self.kind, self.limit)


@operation("apply_retention", http="POST /retention/apply", role="admin", pool="bulk")
class ApplyRetention(Admin[RetentionReport], frozen=True):
    """Expires all that is due, and counts it in `expired`."""

    def run(self, session: Session) -> RetentionReport:
        return Retention(session.store, session.warn).apply()


@operation("verify", http="POST /verify", role="admin", pool="bulk")
class Verify(Admin[Verification], frozen=True):
    """Compares the graph and the search index with the ledger. Writes go on."""

    def run(self, session: Session) -> Verification:
        from kg.runtime.copies import verified

        return verified(session.store)


@operation("rebuild", http="POST /rebuild", role="admin", pool="bulk")
class Rebuild(Admin[Verification], frozen=True):
    """Makes the graph and the search index anew. Lineage, SPARQL and search wait for it."""

    def run(self, session: Session) -> Verification:
        session.store.rebuild()
        return session.run(Verify())


@operation("backup", http="POST /backup", role="admin", pool="export")
class MakeBackup(Admin[None], frozen=True):
    """Streams the whole ledger as it is at one moment, with its secrets. Writes go on."""

    output: OpenOutput

    def run(self, session: Session) -> None:
        from kg.runtime.backups import send

        send(session.store, session.actor, self.output, session.warn)


class Purge(Admin[bool], frozen=True):
    """Rids the data folder of erased text, and says whether none is left anywhere."""

    def run(self, session: Session) -> bool:
        store = session.store
        with suppress(UnavailableError):  # The erasure stands, and the next opening tries again.
            store.purger.purge()
        return not (store.ledger.is_shared or store.purger.is_due)
