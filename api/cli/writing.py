"""The commands that change the catalog, and the one that tries a change out."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from api.cli import text
from api.cli.session import (
    AT_FAULT,
    Data,
    Json,
    Paths,
    Ref,
    opened,
    say,
    say_json,
    warn,
    with_standard_input,
)
from kg.findings import Finding, describe

commands = typer.Typer()


class ReportFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    TURTLE = "turtle"


def _names(option: str, purpose: str) -> typer.models.OptionInfo:
    return typer.Option(option, metavar="REF", help=f"{purpose} May be repeated.")  # type: ignore[no-any-return]


def _warn_of(warnings: list[Finding]) -> None:
    if warnings:
        warn(f"Warnings:\n{describe(warnings)}")


@commands.command()
def ingest(
    context: typer.Context,
    paths: Paths,
    source: Annotated[
        str | None, typer.Option(help="Who says so. [default: files, or the dbt project]")
    ] = None,
    service: Annotated[
        str | None,
        typer.Option(help="The service of a dbt project's tables. [default: its adapter]"),
    ] = None,
    sync: Annotated[
        bool, typer.Option("--sync", help="Also retire what --source no longer lists.")
    ] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Allow retiring most of a source's assets.")
    ] = False,
    atomic: Annotated[
        bool, typer.Option("--atomic", help="Store nothing if anything is refused.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Report, and store nothing.")] = False,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Store each valid record, and list the others.

    Reads entity JSON, JSON Lines, YAML, JSON-LD, Turtle and dbt manifests, gzipped or not.

    \b
    Examples:
      catagraph ingest metadata/
      catagraph ingest target/manifest.json --service warehouse
      catagraph ingest tables.jsonl --source nightly --sync
    """
    with (
        with_standard_input(paths) as inputs,
        opened(context, data, create=not dry_run, quiet=True) as catalog,
    ):
        report = catalog.ingest(
            inputs,
            source=source,
            service=service,
            sync=sync,
            force=force,
            atomic=atomic,
            dry_run=dry_run,
        )
    _warn_of(report.warnings)
    if as_json:
        say_json(report.as_json())
    else:
        say(text.ingestion(report, dry_run=dry_run))
    raise typer.Exit(AT_FAULT if report.refused else 0)


@commands.command()
def validate(
    context: typer.Context,
    paths: Paths,
    shapes: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Your own SHACL shapes, as well. May be repeated."),
    ] = None,
    report_format: Annotated[
        ReportFormat, typer.Option("--format", help="turtle is a standard sh:ValidationReport.")
    ] = ReportFormat.TEXT,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Check files as ingest would, and store nothing.

    With no catalog, a reference to something beyond the files is only a warning.

    \b
    Examples:
      catagraph validate metadata/
      catagraph validate metadata/ --shapes rules.ttl --format turtle
    """
    with with_standard_input(paths) as inputs, opened(context, data, quiet=True) as catalog:
        report = catalog.validate(inputs, shapes=shapes or ())
    _warn_of(report.warnings)
    if as_json or report_format is ReportFormat.JSON:
        say_json(report.as_json())
    else:
        say(report.as_turtle() if report_format is ReportFormat.TURTLE else text.validation(report))
    raise typer.Exit(0 if report.conforms else AT_FAULT)


@commands.command()
def edit(
    context: typer.Context,
    ref: Ref,
    description: Annotated[str | None, typer.Option(help='The description; "" removes it.')] = None,
    tag: Annotated[list[str] | None, _names("--tag", "Add a tag or glossary term.")] = None,
    owner: Annotated[list[str] | None, _names("--owner", "Add a user or team.")] = None,
    remove_tag: Annotated[list[str] | None, _names("--remove-tag", "Remove a tag.")] = None,
    remove_owner: Annotated[list[str] | None, _names("--remove-owner", "Remove an owner.")] = None,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Change an entity or a column. No ingestion undoes it.

    \b
    Examples:
      catagraph edit fact_orders --description "One row per order" --owner analytics
      catagraph edit fact_orders.customer_email --tag PII.Sensitive
    """
    with opened(context, data) as catalog:
        entity = catalog.edit(
            ref,
            description=description,
            tags=tag or (),
            owners=owner or (),
            remove_tags=remove_tag or (),
            remove_owners=remove_owner or (),
        )
    say_json(entity) if as_json else say(text.written("Edited", entity))


@commands.command()
def rename(
    context: typer.Context,
    ref: Ref,
    name: Annotated[
        str, typer.Argument(metavar="NAME", help="The new name, within the same parent.")
    ],
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Rename an entity. The old name keeps working.

    \b
    Example:
      catagraph rename daily_revenue revenue_by_day
    """
    with opened(context, data) as catalog:
        entity = catalog.rename(ref, name)
    say_json(entity) if as_json else say(text.written("Renamed to", entity))


@commands.command()
def delete(
    context: typer.Context,
    ref: Ref,
    hard: Annotated[
        bool, typer.Option("--hard", help="Erase it and its history for good.")
    ] = False,
    recursive: Annotated[bool, typer.Option("--recursive", help="Also what it holds.")] = False,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Take an entity and its edges out of the graph.

    \b
    Examples:
      catagraph delete daily_revenue
      catagraph delete warehouse.shop.marts --recursive --hard
    """
    with opened(context, data) as catalog:
        count = catalog.delete(ref, hard=hard, recursive=recursive)
    if as_json:
        say_json({"deleted": count})
    else:
        cure = " for good." if hard else ". Undo this with: catagraph undelete"
        say(f"Deleted {text.counted(count, 'entity', 'entities')}{cure}")


@commands.command()
def undelete(context: typer.Context, ref: Ref, as_json: Json = False, data: Data = None) -> None:
    """Bring a deleted entity back, with its edges.

    \b
    Example:
      catagraph undelete daily_revenue
    """
    with opened(context, data) as catalog:
        entity = catalog.undelete(ref)
    say_json(entity) if as_json else say(text.written("Brought back", entity))
