"""The commands that look after the store."""

from typing import Annotated

import typer

from api.cli import text
from api.cli.session import AT_FAULT, Data, Json, opened, say, say_json
from kg.graph.verification import Verification

commands = typer.Typer()
sources = typer.Typer()
commands.add_typer(sources, name="sources")


@sources.callback(invoke_without_command=True)
def list_sources(context: typer.Context, as_json: Json = False, data: Data = None) -> None:
    """List the sources, with their last success and errors.

    \b
    Examples:
      catagraph sources
      catagraph sources remove nightly
    """
    context.obj = data or context.obj
    if context.invoked_subcommand is None:
        with opened(context, data) as catalog:
            found = catalog.sources()
        say_json([source.as_json() for source in found]) if as_json else say(text.sources(found))


@sources.command()
def remove(
    context: typer.Context,
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="As `catagraph sources` lists it.")
    ],
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Retract all that a source said.

    What no other source lists is soft-deleted.

    \b
    Example:
      catagraph sources remove nightly
    """
    with opened(context, data) as catalog:
        deleted = catalog.remove_source(source)
    if as_json:
        say_json({"deleted": deleted})
    else:
        say(f"Removed the source {source}. Entities and edges deleted: {deleted:,}.")


def _conclude(verification: Verification, *, as_json: bool) -> None:
    say_json(verification.as_json()) if as_json else say(text.verification(verification))
    raise typer.Exit(0 if verification.consistent else AT_FAULT)


@commands.command()
def verify(context: typer.Context, as_json: Json = False, data: Data = None) -> None:
    """Compare the graph with the ledger.

    \b
    Example:
      catagraph verify
    """
    with opened(context, data) as catalog:
        verification = catalog.verify()
    _conclude(verification, as_json=as_json)


@commands.command()
def rebuild(context: typer.Context, as_json: Json = False, data: Data = None) -> None:
    """Make the graph anew from the ledger.

    This also gives back the space of deleted text.

    \b
    Example:
      catagraph rebuild
    """
    with opened(context, data) as catalog:
        verification = catalog.rebuild()
    _conclude(verification, as_json=as_json)
