"""The commands that change the catalog, and the one that tries a change out."""

import shlex
from collections.abc import Sequence

import click

from api.cli import listings, text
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
from kg.model import names
from kg.model.names import counted
from kg.model.reports import IngestReport

commands = click.Group()


def end_ingestion(report: IngestReport, *, as_json: bool, dry_run: bool) -> None:
    warn_of(report.warnings)
    say(to_json(report.as_json()) if as_json else text.ingestion(report, dry_run=dry_run))
    click.get_current_context().exit(AT_FAULT if report.refused else 0)


@commands.command()
@paths_argument
@click.option("--source", help="Who says so.  [default: files, or the tool]")
@click.option("--service", help="The service of another tool's tables.  [default: see alias]")
@click.option("--topic", metavar="REF", help="The file is this topic's message schema.")
@click.option("--sync", is_flag=True, help="Also retire what --source no longer lists.")
@click.option("--force", is_flag=True, help="Allow retiring many assets or edges at once.")
@click.option("--moved", is_flag=True, help="A dbt project now builds production elsewhere.")
@click.option("--atomic", is_flag=True, help="Store nothing if anything is refused.")
@click.option("--dry-run", is_flag=True, help="Report, and store nothing.")
@json_option
@data_option
def ingest(
    paths: Sequence[str],
    source: str | None,
    service: str | None,
    topic: str | None,
    sync: bool,
    force: bool,
    moved: bool,
    atomic: bool,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Store each valid record, and list the others.

    Reads entity JSON, JSON Lines, YAML, JSON-LD, Turtle, SKOS, DCAT, dbt manifests, OpenLineage
    events and DataHub files, gzipped or not.
    PATH is a file, a folder, or - for standard input.

    \b
    Examples:
      catagraph ingest metadata/
      catagraph ingest target/manifest.json --service warehouse
      catagraph ingest tables.jsonl --source nightly --sync
      catagraph ingest order.avsc --topic kafka.orders
    """
    with (
        with_standard_input(paths) as inputs,
        opened(create=not dry_run, optional=True) as catalog,
    ):
        report = catalog.ingest(
            inputs,
            source=source,
            service=service,
            topic=topic,
            sync=sync,
            force=force,
            moved=moved,
            atomic=atomic,
            dry_run=dry_run,
        )
    end_ingestion(report, as_json=as_json, dry_run=dry_run)


@commands.command()
@paths_argument
@click.option(
    "--shapes", metavar="FILE", multiple=True, help="Your own SHACL shapes. May be repeated."
)
@click.option(
    "--format",
    "report_format",
    type=click.Choice(["text", "json", "turtle"]),
    default="text",
    help="turtle is a standard sh:ValidationReport.",
)
@json_option
@data_option
def validate(
    paths: Sequence[str], shapes: Sequence[str], report_format: str, as_json: bool
) -> None:
    """Check files as ingest would, and store nothing.

    With no catalog, a reference to something beyond the files is only a warning.

    \b
    Examples:
      catagraph validate metadata/
      catagraph validate metadata/ --shapes rules.ttl --format turtle
    """
    with with_standard_input(paths) as inputs, opened(optional=True) as catalog:
        report = catalog.validate(inputs, shapes=shapes)
    warn_of(report.warnings)
    if as_json or report_format == "json":
        say(to_json(report.as_json()))
    else:
        say(report.as_turtle() if report_format == "turtle" else text.validation(report))
    click.get_current_context().exit(0 if report.conforms else AT_FAULT)


@commands.command()
@click.argument("ref")
@click.option("--description", help='The description; "" removes it.')
@click.option("--tag", metavar="REF", multiple=True, help="Add a tag or term. May be repeated.")
@click.option("--owner", metavar="REF", multiple=True, help="Add a user or team. May be repeated.")
@click.option("--remove-tag", metavar="REF", multiple=True, help="Remove a tag. May be repeated.")
@click.option(
    "--remove-owner", metavar="REF", multiple=True, help="Remove an owner. May be repeated."
)
@click.option(
    "--reset",
    metavar="FIELD",
    multiple=True,
    help="Hand a field back to its sources. May be repeated.",
)
@json_option
@data_option
def edit(
    ref: str,
    description: str | None,
    tag: Sequence[str],
    owner: Sequence[str],
    remove_tag: Sequence[str],
    remove_owner: Sequence[str],
    reset: Sequence[str],
    as_json: bool,
) -> None:
    """Change an entity or a column. No ingestion undoes it.

    \b
    Examples:
      catagraph edit fact_orders --description "One row per order" --owner analytics
      catagraph edit fact_orders.customer_email --tag PII.Sensitive
      catagraph edit fact_orders --reset description
    """
    with opened() as catalog:
        entity = catalog.edit(
            ref,
            description=description,
            tags=tag,
            owners=owner,
            remove_tags=remove_tag,
            remove_owners=remove_owner,
            reset=reset,
        )
    say(to_json(entity) if as_json else text.written("Edited", entity))


@commands.command()
@click.argument("ref")
@click.argument("name")
@json_option
@data_option
def rename(ref: str, name: str, as_json: bool) -> None:
    """Rename an entity within its parent, or a column. Sources may go on using the old name.

    If REF has gone, what people wrote on it moves to the one called NAME.

    \b
    Examples:
      catagraph rename daily_revenue revenue_by_day
      catagraph rename fact_orders.amount total
    """
    with opened() as catalog:
        entity = catalog.rename(ref, name)
    is_entity = entity["name"] in (name, *names.split(name)[-1:])
    verb = "Renamed to" if is_entity else "Renamed a column of"
    say(to_json(entity) if as_json else text.written(verb, entity))


@commands.command()
@click.argument("ref")
@click.argument("into")
@json_option
@data_option
def merge(ref: str, into: str, as_json: bool) -> None:
    """Make REF part of INTO, with its lineage and history. This cannot be undone.

    \b
    Example:
      catagraph merge legacy.shop.public.orders warehouse.shop.public.orders
    """
    with opened() as catalog:
        entity = catalog.merge(ref, into)
    say(to_json(entity) if as_json else text.written("Merged into", entity))


@commands.command()
@click.argument("location", required=False)
@click.argument("service", required=False)
@json_option
@data_option
def alias(location: str | None, service: str | None, as_json: bool) -> None:
    """Bind a tool's location to a service, or list the bindings.

    What the location's tools have said so far moves to that service.

    \b
    Examples:
      catagraph alias
      catagraph alias postgres://replica.example:5432 warehouse
      catagraph alias datahub:postgres:DEV staging
    """
    if location is None:
        with opened() as catalog:
            found = catalog.aliases()
        say(to_json([each.as_json() for each in found]) if as_json else listings.bindings(found))
        return
    if service is None:
        raise click.UsageError("Give the SERVICE that the location belongs to.")
    with opened(create=True) as catalog:
        moved = catalog.alias(location, service)
    count = counted(moved, "entity", "entities")
    say(to_json({"moved": moved}) if as_json else f"Bound it to {service}, and moved {count}.")


@commands.command()
@click.argument("ref")
@click.option("--hard", is_flag=True, help="Erase it and its history for good.")
@click.option("--recursive", is_flag=True, help="Also delete what it holds.")
@json_option
@data_option
def delete(ref: str, hard: bool, recursive: bool, as_json: bool) -> None:
    """Take an entity and its edges out of the graph.

    \b
    Examples:
      catagraph delete daily_revenue
      catagraph delete warehouse.shop.marts --recursive --hard
    """
    with opened() as catalog:
        count = catalog.delete(ref, hard=hard, recursive=recursive)
        is_purged = hard and catalog.purge()
    deleted = f"Deleted {counted(count, 'entity', 'entities')}"
    if as_json:
        say(to_json({"deleted": count} | ({"purged": is_purged} if hard else {})))
    elif not hard:
        say(f"{deleted}. Undo this with: catagraph undelete {shlex.quote(ref)}")
    elif is_purged:
        say(f"{deleted} for good. The text has left the catalog's files.")
    else:
        say(
            f"{deleted} for good. Removing the text from each node's files is under way. "
            "Until a node is done, `catagraph retention` says so there."
        )


@commands.command()
@click.argument("ref")
@json_option
@data_option
def undelete(ref: str, as_json: bool) -> None:
    """Bring a deleted entity back, with its edges.

    \b
    Example:
      catagraph undelete daily_revenue
    """
    with opened() as catalog:
        entity = catalog.undelete(ref)
    say(to_json(entity) if as_json else text.written("Brought back", entity))
