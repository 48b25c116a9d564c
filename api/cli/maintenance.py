"""The commands that look after the store."""

import click

from api.cli import text
from api.cli.session import AT_FAULT, data_option, json_option, opened, say, to_json, warn_of
from kg.graph.results import Verification

commands = click.Group()


@commands.group(invoke_without_command=True)
@json_option
@data_option
def sources(as_json: bool) -> None:
    """List the sources, with their last success and errors.

    \b
    Examples:
      catagraph sources
      catagraph sources remove nightly
    """
    if click.get_current_context().invoked_subcommand is None:
        with opened() as catalog:
            found = catalog.sources()
        say(to_json([source.as_json() for source in found]) if as_json else text.sources(found))


@sources.command()
@click.argument("source")
@json_option
@data_option
def remove(source: str, as_json: bool) -> None:
    """Retract all that a source said.

    The catalog is left as if it had never written. What only it made is soft-deleted.

    \b
    Example:
      catagraph sources remove nightly
    """
    with opened() as catalog:
        report = catalog.retract(source)
    warn_of(report.warnings)
    summary = f"Removed the source {source}. Entities and edges deleted: {report.deleted:,}."
    say(to_json(report.as_json()) if as_json else "\n".join([summary, *report.removed.lines()]))


def _conclude(verification: Verification, *, as_json: bool) -> None:
    say(to_json(verification.as_json()) if as_json else text.verification(verification))
    click.get_current_context().exit(0 if verification.consistent else AT_FAULT)


@commands.command()
@json_option
@data_option
def verify(as_json: bool) -> None:
    """Compare the graph and the search index with the ledger.

    \b
    Example:
      catagraph verify
    """
    with opened() as catalog:
        verification = catalog.verify()
    _conclude(verification, as_json=as_json)


@commands.command()
@json_option
@data_option
def rebuild(as_json: bool) -> None:
    """Make the graph and the search index anew from the ledger.

    This also gives back the space of deleted text.

    \b
    Example:
      catagraph rebuild
    """
    with opened() as catalog:
        verification = catalog.rebuild()
    _conclude(verification, as_json=as_json)
