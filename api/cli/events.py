"""Change events, and the webhooks that they are sent to."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import click

from api.cli import listings
from api.cli.session import data_option, json_option, opened, say, to_json, warn
from kg.model.entities import ChangeKind

commands = click.Group()

_Command = TypeVar("_Command", bound=Callable[..., Any])


def _filter_options(command: _Command) -> _Command:
    kinds = click.Choice([kind.value for kind in ChangeKind])
    for option in (
        click.option("--within", metavar="REF", help="Only this entity, and what it holds."),
        click.option("--kind", "kinds", type=kinds, multiple=True, help="May be repeated."),
        click.option("--type", "types", metavar="TYPE", multiple=True, help="May be repeated."),
    ):
        command = option(command)
    return command


@commands.command()
@click.option("--after", metavar="CURSOR", type=int, default=0, help="Go on from here.")
@click.option("--limit", metavar="N", type=int, default=100, show_default=True, help="How many.")
@_filter_options
@json_option
@data_option
def events(
    after: int,
    limit: int,
    types: Sequence[str],
    kinds: Sequence[str],
    within: str | None,
    as_json: bool,
) -> None:
    """List the changes, oldest first, with who made them.

    \b
    Example:
      catagraph events --type table --kind deleted --after 120
    """
    with opened() as catalog:
        page = catalog.events(after, limit=limit, types=types, kinds=kinds, within=within)
    say(to_json(page.as_json()) if as_json else listings.events(page))


@commands.group()
def webhook() -> None:
    """Have the server send change events to a URL.

    \b
    Example:
      catagraph webhook add alerts https://hooks.example.com/catalog --kind deleted
    """


@webhook.command()
@click.argument("name")
@click.argument("url")
@_filter_options
@click.option(
    "--allow", metavar="NETWORK", multiple=True, help="A private address or network it may be in."
)
@json_option
@data_option
def add(
    name: str,
    url: str,
    types: Sequence[str],
    kinds: Sequence[str],
    within: str | None,
    allow: Sequence[str],
    as_json: bool,
) -> None:
    """Subscribe a URL to the events from now on, and show its signing secret this once.

    \b
    Example:
      catagraph webhook add alerts http://10.1.2.3/catalog --type table --allow 10.1.2.3
    """
    with opened(create=True) as catalog:
        made = catalog.add_webhook(name, url, types=types, kinds=kinds, within=within, allow=allow)
    if as_json:
        say(to_json(made.as_json()))
    else:
        warn(f"Added the webhook {name}. Its signing secret is not shown again.")
        say(str(made.secret))


@webhook.command("list")
@json_option
@data_option
def list_webhooks(as_json: bool) -> None:
    """List the webhooks, and how their deliveries go.

    \b
    Example:
      catagraph webhook list
    """
    with opened() as catalog:
        found = catalog.webhooks()
    say(to_json([each.as_json() for each in found]) if as_json else listings.webhooks(found))


@webhook.command()
@click.argument("name")
@json_option
@data_option
def remove(name: str, as_json: bool) -> None:
    """End a subscription.

    \b
    Example:
      catagraph webhook remove alerts
    """
    with opened() as catalog:
        catalog.remove_webhook(name)
    say(to_json({"removed": name}) if as_json else f"Removed the webhook {name}.")
