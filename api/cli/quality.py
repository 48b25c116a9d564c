"""The command that lists test cases and their results."""

import click

from api.cli.session import data_option, json_option, opened, say, to_json
from api.cli.text import moment, table
from kg.model.names import counted
from kg.operations.quality import Case, QualityReport

commands = click.Group()

_WORDS = {
    "Failed": "failed",
    "Aborted": "aborted",
    "Success": "passed",
    "Queued": "queued",
    "NotRun": "not run",
}


@commands.command()
@click.argument("ref", required=False)
@click.option("--failing", is_flag=True, help="List only those that failed or were aborted.")
@click.option(
    "--results",
    metavar="N",
    type=click.IntRange(0),
    help="Show the last N results of each.  [default: 1, and 20 of a single case]",
)
@click.option(
    "--limit",
    metavar="N",
    type=click.IntRange(0),
    default=1000,
    show_default=True,
    help="How many.",
)
@json_option
@data_option
def tests(ref: str | None, failing: bool, results: int | None, limit: int, as_json: bool) -> None:
    """List tests of data quality, with their latest results.

    REF is a table, a topic or a column; a service, database or schema; or a test suite, definition
    or case.

    \b
    Examples:
      catagraph tests --failing
      catagraph tests fact_orders
      catagraph tests not_null_fact_orders_order_id --results 50
    """
    with opened() as catalog:
        report = catalog.tests(ref, failing=failing, results=results, limit=limit)
    say(to_json(report.as_json()) if as_json else _text(report))


def _text(report: QualityReport) -> str:
    if not report.counts:
        return "No tests."
    counts = (
        f"{report.counts[key]:,} {word}" for key, word in _WORDS.items() if key in report.counts
    )
    summary = f"{counted(sum(report.counts.values()), 'test')}: {', '.join(counts)}."
    more = f" The first {len(report.cases):,} are shown. Raise --limit." * report.truncated
    return "\n".join(
        [*table([row for case in report.cases for row in _rows(case)]), summary + more]
    )


def _rows(case: Case) -> list[list[str]]:
    """The case with its latest run if that gave it its status, and then each other run."""
    subject = ".".join(filter(None, (case.asset, case.column)))
    runs = [
        [_WORDS[run.status], "", "", moment(run.timestamp), _line(run.details.get("result", ""))]
        for run in case.results
    ]
    word = _WORDS[case.status or "NotRun"]
    latest = runs.pop(0)[3:] if runs and runs[0][0] == word else ["", ""]
    return [[word, subject, case.name, *latest], *runs]


def _line(text: str) -> str:
    """Another tool wrote it, and a terminal must not obey it."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
