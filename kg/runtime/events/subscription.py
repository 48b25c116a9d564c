"""Adding and listing webhooks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from kg.errors import UsageError
from kg.ledger.ledger import Ledger
from kg.ledger.webhooks import Webhook
from kg.model.actors import Actor
from kg.model.events import EventFilter
from kg.runtime.events import signing, targets


def add(
    ledger: Ledger, actor: Actor, name: str, url: str, wanted: EventFilter, allow: Sequence[str]
) -> Webhook:
    """It gets the events from now on."""
    if not (name and name.isprintable()):
        raise UsageError("A webhook needs a name of printable characters.")
    wanted = wanted.resolved(ledger)
    with suppress(OSError):  # The name may resolve later. Each delivery checks it again.
        targets.addresses(targets.parse(url), allow)
    secret, start = signing.new_secret(), ledger.high_water_mark.sequence
    webhook = Webhook(name, url, wanted, tuple(allow), secret, start)
    ledger.webhooks.add(actor, webhook)
    return webhook


def listed(ledger: Ledger) -> list[Webhook]:
    """Without their secrets, and with today's name of what each is within."""
    found = []
    for webhook in ledger.webhooks.all():
        wanted = webhook.filter
        if holders := wanted.holders(ledger):
            wanted = replace(wanted, within=holders[0].full_name)
        found.append(replace(webhook, filter=wanted, secret=None))
    return found
