"""The command that reads databases, brokers and schema registries."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import click

from api.cli import text
from api.cli.session import (
    AT_FAULT,
    UNAVAILABLE,
    WRONG_CALL,
    data_option,
    json_option,
    opened,
    say,
    to_json,
    warn,
    warn_of,
)
from api.cli.writing import end_ingestion
from api.http.settings import CONFIG_FILE
from kg import UnavailableError, UsageError
from kg.findings import Finding
from kg.model.reports import IngestReport

commands = click.Group()


@commands.command()
@click.argument("url", required=False)
@click.option("--service", help="The service of its assets.  [default: as its location is bound]")
@click.option(
    "--include", metavar="PATTERN", multiple=True, help="Only this schema, schema.table or topic."
)
@click.option(
    "--exclude", metavar="PATTERN", multiple=True, help="Not this one. Both may be repeated."
)
@click.option("--registry", metavar="URL", help="With a broker, the registry of its schemas.")
@click.option(
    "--samples", metavar="N", type=int, default=0, help="Keep each Kafka topic's last N messages."
)
@click.option("--test-schema", is_flag=True, help="Test that recent Kafka messages fit the schema.")
@click.option("--min-rate", metavar="N", type=float, help="Test for at least N messages a second.")
@click.option("--max-rate", metavar="N", type=float, help="Test for at most N.")
@click.option("--rate-window", metavar="TIME", help="Measure the rate over this.  [default: 15m]")
@click.option(
    "--config",
    metavar="FILE",
    envvar="CATAGRAPH_CONFIG",
    default=CONFIG_FILE,
    show_default=True,
    help="With no URL, the sources to crawl.",
)
@click.option("--source", metavar="NAME", help="With no URL, only this one of those sources.")
@click.option("--full", is_flag=True, help="Also read what Snowflake says has not changed.")
@click.option(
    "--force", is_flag=True, help="Retire all that is not found or not included, however much."
)
@click.option("--dry-run", is_flag=True, help="Report, and store nothing.")
@json_option
@data_option
def crawl(
    url: str | None,
    service: str | None,
    include: Sequence[str],
    exclude: Sequence[str],
    registry: str | None,
    samples: int,
    test_schema: bool,
    min_rate: float | None,
    max_rate: float | None,
    rate_window: str | None,
    config: str,
    source: str | None,
    as_json: bool,
    **how: bool,
) -> None:
    """Read a database, a broker or a schema registry, and store what has changed.

    Reads schemas, tables, views, columns, keys, comments and the lineage of views from PostgreSQL,
    SQLite, DuckDB and Snowflake; topics and their consumers from Kafka and Kinesis; and schemas
    from a Confluent-compatible registry or AWS Glue. ${NAME} in a URL stands for that environment
    variable.

    \b
    Examples:
      catagraph crawl sqlite:///shop.db
      catagraph crawl 'postgresql://reader:${PASSWORD}@db/shop' --service warehouse
      catagraph crawl duckdb:///lake.duckdb --include marts --exclude '*.tmp_*'
      catagraph crawl kafka://broker:9092 --registry http://registry:8081
      catagraph crawl kinesis://eu-west-1 --registry glue://eu-west-1/events
      catagraph crawl
    """
    context = click.get_current_context()
    asked = {"schema": test_schema or None, "minRate": min_rate, "maxRate": max_rate}
    rule = {k: v for k, v in (asked | {"window": rate_window}).items() if v is not None}
    if url is None:
        if service or include or exclude or registry or samples or rule:
            flags = "--service, --include, --exclude, --registry, --samples and tests"
            raise UsageError(f"{flags} need a URL. Or edit {config}.")
        context.exit(_crawl_configured(Path(config), source, how, as_json=as_json))
    if source or context.get_parameter_source("config") is click.core.ParameterSource.COMMANDLINE:
        raise UsageError(f"Give a URL or {'--source' if source else '--config'}, and not both.")
    with opened(create=not how["dry_run"], optional=True) as catalog:
        report = catalog.crawl(
            url,
            service=service,
            include=include,
            exclude=exclude,
            registry=registry,
            samples=samples,
            tests=[rule] if rule else [],
            command=None,
            **how,
        )
    end_ingestion(report, as_json=as_json, dry_run=how["dry_run"])


def _crawl_configured(file: Path, only: str | None, how: dict[str, Any], *, as_json: bool) -> int:
    """One source that fails stops no other. Returns the worst exit status."""
    from kg.connectors import configuration  # PyYAML is slow to import.

    configured, reports, status = configuration.load(file), {}, 0
    if not (configured.sources or configured.bindings):
        raise UsageError(f'{file} lists no sources. Add them under "sources:", or give a URL.')
    if not (sources := [each for each in configured.sources if only in (None, each.name)]) and only:
        listed = ", ".join(each.name for each in configured.sources)
        raise UsageError(f'{file} has no source "{only}". Use one of: {listed}')
    with opened(create=not how["dry_run"], optional=True) as catalog:
        for location, service in () if how["dry_run"] else configured.bindings.items():
            catalog.alias(location, service)
        for source in sources:
            try:
                report = catalog.crawl(source.url, **asdict(replace(source.options, **how)))
            except (UnavailableError, UsageError) as error:
                warn(f"{source.name}: {error}")
                failure = Finding(str(error), file=source.name)
                report = IngestReport(refused=[failure], stored=False)
                status = max(status, WRONG_CALL if isinstance(error, UsageError) else UNAVAILABLE)
            else:
                warn_of(report.warnings)
                if not as_json:
                    say(f"{source.name}\n{text.ingestion(report, dry_run=how['dry_run'])}")
            reports[source.name] = report
    total = _sum(list(reports.values()))
    if as_json:
        each = {name: report.as_json() for name, report in reports.items()}
        say(to_json(total.as_json() | {"sources": each}))
    return max(status, AT_FAULT if total.refused else 0)


def _sum(reports: list[IngestReport]) -> IngestReport:
    total = IngestReport(stored=any(report.stored for report in reports))
    added = ("created", "updated", "unchanged", "deleted", "implied", "refused", "warnings")
    for report in reports:
        total = total.replace(**{k: getattr(total, k) + getattr(report, k) for k in added})
    return total
