"""The commands for change events, and for the webhooks that they are sent to."""

from typing import Any

import click

from kg import ChangeKind, EventPage, Webhook
from kg.operations.administration import AddWebhook, ListWebhooks, RemoveWebhook
from kg.operations.entities import ListEvents

from .options import command
from .session import opened, show, wants_json, warn
from .text import difference, moment, table

commands = click.Group()

_kind_option = click.option(
    "--kind",
    "kinds",
    type=click.Choice([kind.value for kind in ChangeKind]),
    multiple=True,
    help="Only changes of this kind. May be repeated.",
)


@command(commands, ListEvents)
@_kind_option
def events(**fields: Any) -> None:
    """List the changes, oldest first, with who made them.

    \b
    Example:
      catagraph events --type table --kind deleted --after 120
    """
    with opened() as catalog:
        page = catalog.events(**fields)
    show(page, _events)


def _events(page: EventPage) -> str:
    lines = []
    for event in page.events:
        subject = f"{event.type} {event.full_name or event.id}"
        author = f" by {event.author}" if event.author else ""
        lines.append(f"{event.sequence}  {moment(event.time)}  {subject} {event.kind}{author}")
        lines += [f"  {c.field}: {difference(c)}" for c in event.changes if c.field != "deleted"]
    return "\n".join(
        [*lines, f"For {'more' if page.more else 'later ones'}, use --after {page.cursor}."]
    )


@commands.group()
def webhook() -> None:
    """Have the server send change events to a URL.

    \b
    Example:
      catagraph webhook add alerts https://hooks.example.com/catalog --kind deleted
    """


@command(webhook, AddWebhook, name="add")
@_kind_option
def add_webhook(**fields: Any) -> None:
    """Subscribe a URL to the events from now on, and show its signing secret this once.

    \b
    Example:
      catagraph webhook add alerts http://10.1.2.3/catalog --type table --allow 10.1.2.3
    """
    with opened(create=True) as catalog:
        made = catalog.add_webhook(**fields)
    if not wants_json():
        warn(f"Added the webhook {made.name}. Its signing secret is not shown again.")
    show(made, str(made.secret))


@command(webhook, ListWebhooks, name="list")
def list_webhooks() -> None:
    """List the webhooks, and how their deliveries go.

    \b
    Example:
      catagraph webhook list
    """
    with opened() as catalog:
        found = catalog.webhooks()
    show(found, _webhooks)


def _webhooks(found: list[Webhook]) -> str:
    if not found:
        return "There is no webhook."
    rows = [[w.name, w.url, str(w.delivered), str(w.failures), w.last_error or ""] for w in found]
    lines = table([["webhook", "URL", "served through", "failures", "last error"], *rows])
    lines += [
        f"Given up for {w.name}: {w.given_up:,} of the changes through {w.given_up_through}."
        for w in found
        if w.given_up
    ]
    return "\n".join(lines)


@command(webhook, RemoveWebhook, name="remove")
def remove_webhook(name: str) -> None:
    """End a subscription.

    \b
    Example:
      catagraph webhook remove alerts
    """
    with opened() as catalog:
        catalog.remove_webhook(name)
    show({"removed": name}, f"Removed the webhook {name}.")
