"""Approvals, proposals, write limits and the audit log."""

import sys
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import click

from api.cli import stewardship_text as text
from api.cli.session import data_option, json_option, opened, say, to_json, warn
from kg import Catalog
from kg.formats import audit as audit_files
from kg.model.proposals import STATES, Proposal

commands = click.Group()

_USUALLY_SHOWN = 50
_number = click.argument("number", type=click.IntRange(1, 2**53))
_comment = click.option("--comment", default="", help="Why.")


def _list(found: Sequence[Any], as_text: Callable[[Any], str], as_json: bool) -> None:
    say(to_json([each.as_json() for each in found]) if as_json else as_text(found))


@commands.group()
def approval() -> None:
    """Have a domain, a glossary or a registry subject require its owners' approval.

    \b
    Example:
      catagraph approval require domain:finance
    """


@approval.command()
@click.argument("ref")
@click.option("--owner", metavar="REF", multiple=True, help="A subject's.  [default: its topic's]")
@json_option
@data_option
def require(ref: str, owner: Sequence[str], as_json: bool) -> None:
    """Make proposals of the changes that other people than the owners make there.

    \b
    Examples:
      catagraph approval require domain:finance
      catagraph approval require subject:orders-value --owner payments
    """
    with opened() as catalog:
        guard = catalog.require_approval(ref, owners=owner)
    told = f"The {guard} now requires approval by {text.approvers(guard)}."
    say(to_json(guard.as_json()) if as_json else told)


@approval.command("list")
@json_option
@data_option
def list_approvals(as_json: bool) -> None:
    """List what requires approval, and whose.

    \b
    Example:
      catagraph approval list
    """
    with opened() as catalog:
        _list(catalog.approvals(), text.guards, as_json)


@approval.command("remove")
@click.argument("ref")
@json_option
@data_option
def remove_approval(ref: str, as_json: bool) -> None:
    """Let every editor write there again.

    \b
    Example:
      catagraph approval remove domain:finance
    """
    with opened() as catalog:
        catalog.remove_approval(ref)
    say(to_json({"removed": ref}) if as_json else f"{ref} no longer requires approval.")


@commands.group()
def proposal() -> None:
    """Review the changes that wait for approval.

    \b
    Example:
      catagraph proposal show 3
    """


@proposal.command("list")
@click.option("--state", type=click.Choice([*STATES, "all"]), default="open", show_default=True)
@json_option
@data_option
def list_proposals(state: Any, as_json: bool) -> None:
    """List proposals, newest first.

    \b
    Example:
      catagraph proposal list --state all
    """
    with opened() as catalog:
        _list(catalog.proposals(None if state == "all" else state), text.proposals, as_json)


@proposal.command()
@_number
@json_option
@data_option
def show(number: int, as_json: bool) -> None:
    """Show what a proposal would change, and what depends on that.

    \b
    Example:
      catagraph proposal show 3
    """
    with opened() as catalog:
        found = catalog.proposal(number)
    say(to_json(found.as_json()) if as_json else text.proposal(found))


def _decision(verb: str, summary: str, decide: Callable[..., Proposal]) -> None:
    example = f'catagraph proposal {verb} 3 --comment "As agreed"'

    @proposal.command(verb, help=f"{summary}\n\n\b\nExample:\n  {example}")
    @_number
    @_comment
    @json_option
    @data_option
    def command(number: int, comment: str, as_json: bool) -> None:
        with opened() as catalog:
            found = decide(catalog, number, comment=comment)
        say(to_json(found.as_json()) if as_json else text.standing(found))


_decision("approve", "Approve, as an owner. It passes the gate again.", Catalog.approve_proposal)
_decision("reject", "Reject, as an owner.", Catalog.reject_proposal)
_decision("withdraw", "Take back your own.", Catalog.withdraw_proposal)


@commands.group()
def limit() -> None:
    """Limit a team or a bot to writing its own domains, services or subjects.

    \b
    Example:
      catagraph limit set team:payments --domain finance
    """


@limit.command("set")
@click.argument("holder")
@click.option("--domain", metavar="REF", multiple=True, help="May be repeated.")
@click.option("--service", metavar="REF", multiple=True, help="May be repeated.")
@click.option("--subject", metavar="PATTERN", multiple=True, help="Such as 'orders-*'.")
@json_option
@data_option
def set_limit(
    holder: str,
    domain: Sequence[str],
    service: Sequence[str],
    subject: Sequence[str],
    as_json: bool,
) -> None:
    """Say where HOLDER may write, in place of any earlier limit.

    HOLDER is team:NAME, or the name of a token or of one who signs on.

    \b
    Examples:
      catagraph limit set team:payments --domain finance
      catagraph limit set airflow --service warehouse --service airflow
    """
    with opened() as catalog:
        made = catalog.set_limit(holder, domains=domain, services=service, subjects=subject)
    say(to_json(made.as_json()) if as_json else f"{made.holder} may now write only: {made}.")


@limit.command("list")
@json_option
@data_option
def list_limits(as_json: bool) -> None:
    """List who may write only where.

    \b
    Example:
      catagraph limit list
    """
    with opened() as catalog:
        _list(catalog.limits(), text.limits, as_json)


@limit.command("remove")
@click.argument("holder")
@json_option
@data_option
def remove_limit(holder: str, as_json: bool) -> None:
    """Lift a limit.

    \b
    Example:
      catagraph limit remove airflow
    """
    with opened() as catalog:
        catalog.remove_limit(holder)
    say(to_json({"removed": holder}) if as_json else f"Lifted the limit of {holder}.")


@commands.command()
@click.option("--since", metavar="TIME", help="Such as 2026-03-01, or 7d.")
@click.option("--until", metavar="TIME", help="Likewise.")
@click.option("--actor", metavar="NAME", help="Who did it.")
@click.option("--protocol", help="Such as local, api, mcp, openmetadata or registry.")
@click.option("--action", help="Such as token.created, token, or denied.")
@click.option("--entity", metavar="REF", help="What it was done to.")
@click.option(
    "--limit", "most", type=click.IntRange(1), help=f"[default: {_USUALLY_SHOWN} as text, else all]"
)
@click.option("--format", "form", type=click.Choice(["text", "jsonl", "csv"]), default="text")
@json_option
@data_option
def audit(most: int | None, form: Any, as_json: bool, **wanted: str | None) -> None:
    """List who did what, when and through which protocol, newest first.

    \b
    Examples:
      catagraph audit --action denied --since 7d
      catagraph audit --since 2026-01-01 --format csv > audit.csv
    """
    with opened() as catalog:
        entries = catalog.audit(**wanted)
        if as_json:
            say(to_json([each.as_json() for each in islice(entries, most)]))
        elif form == "text":
            say(text.audit([*islice(entries, most or _USUALLY_SHOWN)]))
        else:
            sys.stdout.buffer.writelines(audit_files.lines(islice(entries, most), form))
        if next(entries, None):
            warn("There are older entries. To list them, raise --limit, or use --format csv.")
