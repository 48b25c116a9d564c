"""The command that writes the catalog out."""

import sys
from pathlib import Path
from typing import BinaryIO

import click

from api.cli.past import as_of_option
from api.cli.session import data_option, opened, warn
from kg.formats.export.options import FORMATS, PUBLISHER_VARIABLE

_FORMATS_BY_SUFFIX = {".ttl": "turtle", ".nt": "ntriples", ".jsonl": "jsonl"}


@click.command()
@click.option(
    "--format",
    "export_format",
    type=click.Choice(list(FORMATS)),
    help="[default: by the file's suffix, or jsonld]",
)
@click.option("-o", "--output", metavar="FILE", type=Path, help="[default: standard output]")
@click.option("--service", "services", metavar="REF", multiple=True, help="Only this service.")
@click.option("--domain", "domains", metavar="REF", multiple=True, help="Only this domain.")
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only this type.")
@click.option("--lineage", metavar="REF", help="Only this asset, its upstream and its downstream.")
@click.option("--base-iri", metavar="URL", help="Make identifiers links to the server there.")
@click.option(
    "--publisher",
    metavar="NAME",
    envvar=PUBLISHER_VARIABLE,
    show_envvar=True,
    help="Who publishes a DCAT catalog.",
)
@as_of_option
@data_option
def export(
    export_format: str | None,
    output: Path | None,
    services: tuple[str, ...],
    domains: tuple[str, ...],
    types: tuple[str, ...],
    lineage: str | None,
    base_iri: str | None,
    publisher: str | None,
    as_of: str | None,
) -> None:
    """Write the catalog out, or a part of it.

    --service, --domain and --type may be repeated. What is left out is counted on standard error.

    \b
    Examples:
      catagraph export -o catalog.jsonld
      catagraph export --format turtle --lineage fact_orders
      catagraph export --format dcat --publisher "Shop Ltd" --service warehouse
    """
    file = None if output == Path("-") else output
    target: Path | BinaryIO = file or sys.stdout.buffer
    suffix = Path(file.name.removesuffix(".gz")).suffix if file else ""
    with opened() as catalog:
        report = catalog.export(
            target,
            format=export_format or _FORMATS_BY_SUFFIX.get(suffix, "jsonld"),
            services=services,
            domains=domains,
            types=types,
            lineage=lineage,
            base_iri=base_iri,
            publisher=publisher,
            as_of=as_of,
        )
    sys.stdout.flush()
    if file:
        warn(f"Wrote {report.count:,} entities and edges to {file}.")
    if report.left_out:
        listed = "".join(f"\n{count:>9,} {kind}" for kind, count in report.left_out.items())
        warn(f"Left out:{listed}")
    for warning in report.warnings:
        warn(warning)
