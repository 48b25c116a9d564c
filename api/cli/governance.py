"""Your own models and policies."""

from typing import get_args

import click

from api.cli import listings
from api.cli.session import AT_FAULT, data_option, json_option, opened, say, to_json, warn_of
from kg.ledger.definitions import Mode

commands = click.Group()

_SHOWN = 20
_history_option = click.option("--history", is_flag=True, help="List every version.")
_name_option = click.option("--name", help="[default: that of the file or folder]")
_limit_option = click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    help=f"List N results of each policy.  [default: {_SHOWN}, and all with --json]",
)


def _limit(given: int | None, *, as_json: bool) -> int | None:
    return given if as_json or given is not None else _SHOWN


@commands.group()
def model() -> None:
    """Add your own properties, relations and types.

    \b
    Example:
      catagraph model add examples/reporting/reporting
    """


@model.command("add")
@click.argument("folder", metavar="DIR")
@_name_option
@json_option
@data_option
def add_model(folder: str, name: str | None, as_json: bool) -> None:
    """Store a model, or its next version.

    DIR holds ontology/, contexts/, schemas/ and shapes/.

    \b
    Example:
      catagraph model add examples/reporting/reporting
    """
    with opened(create=True) as catalog:
        added = catalog.add_model(folder, name=name)
    warn_of(added.warnings)
    say(to_json(added.as_json()) if as_json else listings.addition(added))


@model.command("list")
@_history_option
@json_option
@data_option
def list_models(history: bool, as_json: bool) -> None:
    """List the models that have been added. With --json, their files too.

    \b
    Example:
      catagraph model list
    """
    with opened() as catalog:
        found = catalog.models(history=history)
    say(to_json([each.as_json() for each in found]) if as_json else listings.models(found))


@model.command("remove")
@click.argument("name")
@json_option
@data_option
def remove_model(name: str, as_json: bool) -> None:
    """Remove a model that no entity needs.

    \b
    Example:
      catagraph model remove reporting
    """
    with opened() as catalog:
        catalog.remove_model(name)
    say(to_json({"removed": name}) if as_json else f"Removed the model {name}.")


@commands.group()
def policy() -> None:
    """Hold every write against your own rules, written in SHACL.

    \b
    Example:
      catagraph policy add ownership --mode warn
    """


@policy.command("add")
@click.argument("file")
@_name_option
@click.option(
    "--mode",
    type=click.Choice(get_args(Mode)),
    default="enforce",
    show_default=True,
    help="Refuse a write that breaks it, warn of one, or only report.",
)
@_limit_option
@json_option
@data_option
def add_policy(file: str, name: str | None, mode: Mode, limit: int | None, as_json: bool) -> None:
    """Store a policy, or its next version, and list what already violates it.

    FILE holds SHACL shapes, or is the name of a ready-made policy: see policy list.

    \b
    Examples:
      catagraph policy add rules/dashboards.ttl
      catagraph policy add ownership --mode warn
    """
    with opened(create=True) as catalog:
        added = catalog.add_policy(file, name=name, mode=mode, limit=_limit(limit, as_json=as_json))
    warn_of(added.warnings)
    say(to_json(added.as_json()) if as_json else listings.addition(added))


@policy.command("list")
@_history_option
@json_option
@data_option
def list_policies(history: bool, as_json: bool) -> None:
    """List the policies. With --json, their shapes too.

    \b
    Example:
      catagraph policy list --history
    """
    with opened() as catalog:
        found = catalog.policies(history=history)
    say(to_json([each.as_json() for each in found]) if as_json else listings.policies(found))


@policy.command("remove")
@click.argument("name")
@json_option
@data_option
def remove_policy(name: str, as_json: bool) -> None:
    """Take a policy out of force. Its versions stay.

    \b
    Example:
      catagraph policy remove ownership
    """
    with opened() as catalog:
        catalog.remove_policy(name)
    say(to_json({"removed": name}) if as_json else f"Removed the policy {name}.")


@policy.command()
@click.argument("name", required=False)
@_limit_option
@json_option
@data_option
def report(name: str | None, limit: int | None, as_json: bool) -> None:
    """Score the whole catalog by policy, team and domain.

    \b
    Examples:
      catagraph policy report
      catagraph policy report ownership --json
    """
    with opened() as catalog:
        found = catalog.policy_report(name, limit=_limit(limit, as_json=as_json))
    warn_of(found.warnings)
    say(to_json(found.as_json()) if as_json else listings.policy_report(found))
    click.get_current_context().exit(AT_FAULT if found.conforms is False else 0)
