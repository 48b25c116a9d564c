"""The command `coverage`."""

from collections.abc import Iterable
from typing import Any

import click

from kg import CoverageCounts, CoverageReport
from kg.model.coverage import MEASURES, Measure
from kg.model.names import counted
from kg.operations.coverage import GetCoverage

from .options import command
from .session import opened, show
from .text import table

commands = click.Group()

_MOST_DAYS_SHOWN = 8


@command(commands, GetCoverage)
@click.option("--missing", type=click.Choice(MEASURES), help="List the assets that lack this.")
def coverage(**fields: Any) -> None:
    """Show how many assets and columns have a description, an owner and a tier.

    \b
    Examples:
      catagraph coverage
      catagraph coverage --team analytics --missing description
      catagraph coverage --domain Sales --missing description --columns
    """
    with opened() as catalog:
        report = catalog.coverage(**fields)
    if fields["missing"]:
        show(report, _to_fix(report, fields["missing"], of_columns=fields["columns"]))
    else:
        show(report, _figures)


def _to_fix(report: CoverageReport, measure: Measure, *, of_columns: bool) -> str:
    covered, noun = (report.columns, "column") if of_columns else (report.assets, "asset")
    if not covered.total:
        return f"There are no {noun}s to count."
    summary = f"No {measure}: {covered.missing(measure):,} of {counted(covered.total, noun)}."
    more = " Raise --limit to list them all." * report.truncated
    return "\n".join(
        [*table([[e.type, e.full_name] for e in report.missing or ()]), summary + more]
    )


def _figures(report: CoverageReport) -> str:
    if not report.assets.total:
        return "There are no assets to count."
    groups = {"domain": report.domains, "team": report.teams, "service": report.services}
    blocks = [_block("", [("all", report.assets, report.columns)])]
    blocks += [
        _block(kind, ((each.name or f"(no {kind})", each.assets, each.columns) for each in found))
        for kind, found in groups.items()
    ]
    if len(report.trend) > 1:
        last, steps = len(report.trend) - 1, _MOST_DAYS_SHOWN - 1
        days = [report.trend[n] for n in sorted({last * n // steps for n in range(steps + 1)})]
        blocks.append(_block("day", ((each.day, each.assets, each.columns) for each in days)))
    lines = table([row for block in blocks for row in (*block, [""] * len(block[0]))])
    return "\n".join(lines).rstrip()


def _block(
    kind: str, rows: Iterable[tuple[str, CoverageCounts, CoverageCounts]]
) -> list[list[str]]:
    cells = [[name, *_shares(assets), *_shares(columns)] for name, assets, columns in rows]
    return [[kind, "assets", *MEASURES, "columns", *MEASURES], *cells]


def _shares(covered: CoverageCounts) -> list[str]:
    shares = (f"{covered.percent(each)}%" if covered.total else "-" for each in MEASURES)
    return [f"{covered.total:,}", *shares]
