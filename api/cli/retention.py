"""Time limits."""

import click

from api.cli.session import AT_FAULT, data_option, json_option, opened, say, to_json
from api.cli.text import moment, table
from kg.runtime.retention import RetentionStatus

commands = click.Group()


def _remarks(status: RetentionStatus) -> list[str]:
    lines = [
        f"Versions are held back, because {name} has yet to be sent their events."
        for name in status.held_back_by
    ]
    if status.earliest_time is not None:
        since = moment(status.earliest_time)
        lines.insert(0, f"History starts at {since}, and events after {status.earliest_cursor}.")
    if status.purging:
        lines.append("Removing erased text from this node's files is under way.")
    return lines + status.refused


def _show(status: RetentionStatus, *, as_json: bool) -> None:
    lines = table([("kind", "kept"), *status.limits.items()]) + _remarks(status)
    say(to_json(status.as_json()) if as_json else "\n".join(lines))


@commands.group(invoke_without_command=True)
@json_option
@data_option
def retention(as_json: bool) -> None:
    """Show how long each kind of thing is kept.

    \b
    Examples:
      catagraph retention
      catagraph retention set versions 90d
    """
    if click.get_current_context().invoked_subcommand is None:
        with opened() as catalog:
            status = catalog.retention()
        _show(status, as_json=as_json)


@retention.command("set")
@click.argument("kind")
@click.argument("limit")
@json_option
@data_option
def set_limit(kind: str, limit: str, as_json: bool) -> None:
    """Keep a kind of thing for a time such as 90d, or forever.

    A server starts on it at once, and what has expired does not come back.

    \b
    Example:
      catagraph retention set samples 30d
    """
    with opened() as catalog:
        status = catalog.set_retention(kind, limit)
    _show(status, as_json=as_json)


@retention.command()
@json_option
@data_option
def apply(as_json: bool) -> None:
    """Expire all that is due. A server does so by itself.

    \b
    Example:
      catagraph retention apply
    """
    with opened() as catalog:
        report = catalog.apply_retention()
    counts = ", ".join(f"{kind} {count:,}" for kind, count in report.expired.items())
    lines = [f"Expired: {counts}.", *_remarks(report.status)]
    say(to_json(report.as_json()) if as_json else "\n".join(lines))
    click.get_current_context().exit(AT_FAULT if report.status.refused else 0)
