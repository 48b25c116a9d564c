"""The command that tells what a change would break."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import click

from api.cli import breaks
from api.cli.session import (
    AT_FAULT,
    data_option,
    json_option,
    opened,
    paths_argument,
    say,
    to_json,
    warn_of,
    with_standard_input,
)
from kg import Catalog, RefusedError
from kg.model.records import DEFAULT_SOURCE

commands = click.Group()


@commands.command()
@paths_argument
@click.option("--subject", metavar="NAME", help="The file is a new schema for this subject.")
@click.option("--base", metavar="PATH", help="Compare with this manifest, and use no catalog.")
@click.option("--service", help="Which service, if a dbt project is in several.")
@click.option("--source", help="Whose entity files these are.  [default: files]")
@click.option("--sync", is_flag=True, help="What --source no longer lists is dropped.")
@click.option(
    "--waive",
    metavar="REF",
    multiple=True,
    help="An intended break, or a new subject or project. May be repeated.",
)
@click.option("--strict", is_flag=True, help="Fail also on warnings about the change.")
@click.option(
    "--format",
    "report_format",
    type=click.Choice(["text", "json", "markdown"]),
    default="text",
    help="markdown is for a review comment.",
)
@json_option
@data_option
def check(
    paths: Sequence[str],
    subject: str | None,
    base: str | None,
    service: str | None,
    source: str | None,
    sync: bool,
    waive: Sequence[str],
    strict: bool,
    report_format: str,
    as_json: bool,
) -> None:
    """Tell what these files would break, and whom to tell. Store nothing.

    Exits with 1 if a break has dependants or breaks a contract, if a registry would refuse the
    schema, or if a part of the change could not be checked.

    \b
    Examples:
      catagraph check target/manifest.json
      catagraph check target/manifest.json --base main/manifest.json --format markdown
      catagraph check order.avsc --subject orders-value
      catagraph check metadata/ --source files --sync --waive orders.coupon
    """
    if base and (subject or source):
        raise click.UsageError(
            "--subject and --source ask the catalog, so neither goes with --base."
        )
    if base:
        source, sync = DEFAULT_SOURCE, True
    with (
        with_standard_input(paths) as inputs,
        _holding(base, service) if base else opened() as catalog,
    ):
        report = catalog.check(
            inputs,
            source=source,
            service=service,
            sync=sync,
            subject=subject,
            waive=waive,
            strict=strict,
        )
    if as_json or report_format == "json":
        say(to_json(report.as_json()))
    elif report_format == "markdown":
        say(breaks.markdown(report))
    else:
        warn_of(breaks.other_warnings(report))
        say(breaks.plain(report))
    click.get_current_context().exit(0 if report.passed else AT_FAULT)


@contextmanager
def _holding(base: str, service: str | None) -> Iterator[Catalog]:
    """What a base refuses could hide a dependant."""
    with Catalog.open(None) as catalog:
        if refused := catalog.ingest(base, service=service).refused:
            raise RefusedError(refused)
        yield catalog
