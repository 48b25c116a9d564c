"""The commands for the inbox, for following, and for the channels that messages go to."""

import sys
from typing import Any

import click

from kg import Channel, Following, Inbox, Proposal
from kg.model.names import printable
from kg.operations.inbox import (
    AddChannel,
    Follow,
    GetInbox,
    ListChannels,
    ListFollowing,
    ListPending,
    RemoveChannel,
    Unfollow,
)

from .options import command
from .session import opened, show
from .text import difference, moment, table

commands = click.Group()


@command(commands, GetInbox)
@click.option("--mark-read", is_flag=True, help="Then mark the news as read.")
def inbox(mark_read: bool, **fields: Any) -> None:
    """Show your proposals to decide, your own proposals, and news of what you own or follow.

    \b
    Example:
      catagraph inbox --unread --mark-read
    """
    with opened() as catalog:
        found = catalog.inbox(**fields)
        if mark_read and found.news:
            catalog.mark_read(found.news[0].number)
    show(found, _inbox)


def _inbox(found: Inbox) -> str:
    def own(proposal: Proposal) -> str:
        last = proposal.decisions[-1] if proposal.decisions else None
        by = f" by {last.by}" if last and last.state == proposal.state else ""
        comment = f": {printable(last.comment)}" if last and last.comment else ""
        return f"{proposal.number}  {proposal.summary}  {proposal.state}{by}{comment}"

    sections = {
        "To decide": [f"{p.number}  {p.summary}  by {p.author}" for p in found.to_decide],
        "Your proposals": [*map(own, found.proposed)],
        "News": [f"{moment(n.time)}  {'new  ' * n.unread}{n.sentence}" for n in found.news],
    }
    lines = [
        line
        for title, rows in sections.items()
        if rows
        for line in (f"{title}:", *(f"  {row}" for row in rows))
    ]
    if found.cursor:
        lines.append(f"For older news, use --before {found.cursor}.")
    return "\n".join(lines) or "Your inbox is empty."


@command(commands, ListPending)
def pending(**fields: Any) -> None:
    """Show the changes to an entity that wait for approval.

    \b
    Example:
      catagraph pending fact_orders
    """
    with opened() as catalog:
        found = catalog.pending(**fields)
    lines = []
    for proposal in found:
        lines.append(f"Proposal {proposal.number} by {proposal.author}: {proposal.summary}")
        lines += [f"  {c.field}: {difference(c)}" for e in proposal.effects for c in e.changes]
    show(found, "\n".join(lines) or "No change to it is waiting.")


@command(commands, Follow)
def follow(**fields: Any) -> None:
    """Be told of an asset's schema changes, deprecation, failing health and new personal data.

    \b
    Examples:
      catagraph follow daily_revenue --upstream
      catagraph follow warehouse.shop.marts --topic personal-data
    """
    with opened() as catalog:
        made = catalog.follow(**fields)
    show(made, f"You follow the {_following(made)}.")


@command(commands, Unfollow)
def unfollow(**fields: Any) -> None:
    """Stop being told of an asset, even one that you own.

    \b
    Example:
      catagraph unfollow daily_revenue
    """
    with opened() as catalog:
        ended = catalog.unfollow(**fields)
    show(ended, f"You no longer follow the {ended.type} {ended.full_name}.")


@command(commands, ListFollowing)
def following() -> None:
    """List what you follow, besides what you own.

    \b
    Example:
      catagraph following
    """
    with opened() as catalog:
        found = catalog.following()
    show(found, "\n".join(map(_following, found)) or "You follow only what you own.")


def _following(each: Following) -> str:
    if not each.topics:
        return f"{each.type} {each.full_name}: not followed"
    upstream = " and all upstream of it" * each.upstream
    return f"{each.type} {each.full_name}{upstream}, for: {', '.join(each.topics)}"


@commands.group()
def channel() -> None:
    """Have the server send a team's or a person's news to Slack, Teams or email.

    \b
    Example:
      catagraph channel add analytics-slack team:analytics - < slack-url.txt
    """


@command(channel, AddChannel, name="add")
def add_channel(url: str, **fields: Any) -> None:
    """Send a recipient's news from now on to a URL. With - as the URL, it is read from the input.

    \b
    RECIPIENT is team:NAME, user:NAME, or the name that someone signs in with.

    \b
    Example:
      catagraph channel add analytics-slack team:analytics - < slack-url.txt
    """
    with opened() as catalog:
        made = catalog.add_channel(url=sys.stdin.readline() if url == "-" else url, **fields)
    show(made, f"Added the channel {made.name}. A server sends it the news of {made.recipient}.")


@command(channel, ListChannels, name="list")
def list_channels() -> None:
    """List the channels, and how their deliveries go.

    \b
    Example:
      catagraph channel list
    """
    with opened() as catalog:
        found = catalog.channels()
    show(found, _channels)


def _channels(found: list[Channel]) -> str:
    rows = [[c.name, c.recipient, c.service, str(c.failures), c.last_error or ""] for c in found]
    heading = ["channel", "recipient", "service", "failures", "last error"]
    return "\n".join(table([heading, *rows])) if rows else "There is no channel."


@command(channel, RemoveChannel, name="remove")
def remove_channel(name: str) -> None:
    """End a channel's messages.

    \b
    Example:
      catagraph channel remove analytics-slack
    """
    with opened() as catalog:
        catalog.remove_channel(name)
    show({"removed": name}, f"Removed the channel {name}.")
