"""The commands that read many entities: `search`, `sparql`, `tests` and `export`."""

import os
import sys
import textwrap
from collections.abc import Sequence
from pathlib import Path
from typing import Any, BinaryIO

import click

from kg import Case, Hit, QualityReport, QueryLimits, SearchResult, UnreadableError
from kg.formats.text import Text
from kg.model.names import counted
from kg.model.search_marks import pieces
from kg.model.structure import Document
from kg.operations.entities import Search
from kg.operations.files import EXPORT_MEDIA_TYPES, Export
from kg.operations.lineage import Sparql
from kg.operations.quality import ListTests

from .options import command
from .serving import setting_options
from .session import opened, say, say_marked, show, wants_json, warn
from .text import brief, moment, one_line, table

commands = click.Group()

_STATUS_WORDS = {
    "Failed": "failed",
    "Aborted": "aborted",
    "Success": "passed",
    "Queued": "queued",
    "NotRun": "not run",
}


@command(
    commands,
    Search,
    omit=["filters", "health", "facets"],
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]},
)
@click.argument("text", nargs=-1, required=True)
def search(text: Sequence[str], limit: int, offset: int) -> None:
    """Find entities by their names, columns, descriptions, tags and terms.

    \b
    Examples:
      catagraph search customer id
      catagraph search 'type:table owner:analytics -tag:PII.Sensitive "per order"'
    """
    if mistyped := [word for word in text if word.startswith("--")]:
        raise click.NoSuchOption(mistyped[0])
    with opened() as catalog:
        result = catalog.search(" ".join(text), limit=limit, offset=offset, health=True)
    for warning in result.warnings:
        warn(warning)
    if wants_json() or not sys.stdout.isatty():
        rows = table([[hit.type, hit.full_name, _excerpt(hit)] for hit in result.hits])
        show(result, "\n".join([*rows, *_totals(result, offset, {})]))
        return
    for hit in result.hits:
        _introduce(hit, result.words)
    say("\n".join(_totals(result, offset, result.labels)))


def _introduce(hit: Hit, words: Sequence[str]) -> None:
    """For a person, its own name comes first. The full name is what other commands take."""
    kinds = (f"  {', '.join(hit.kinds)}  ", False)
    say_marked([*pieces(one_line(hit.name), words), kinds, *pieces(hit.full_name, words)])
    if about := "; ".join(filter(None, [_about(hit), *hit.notes])):
        say_marked(pieces(f"    {about}", words, is_name=False))


def _totals(result: SearchResult, offset: int, labels: dict[str, dict[str, str]]) -> list[str]:
    end = offset + len(result.hits)
    more = f" For more, use --offset {end}." if end < result.total else ""
    lines = [f"{counted(result.total, 'hit')}.{more}"]
    for facet, counts in result.facets.items() if more else ():
        called = labels.get(facet, {})
        if commonest := [f"{called.get(v, v)} ({n:,})" for v, n in counts.items()][:5]:
            lines.append(f"  by {facet}: {', '.join(commonest)}")
    return lines


def _excerpt(hit: Hit) -> str:
    called = hit.display_name and f'"{one_line(hit.display_name)}"'
    return "; ".join(filter(None, [called, _about(hit), hit.special_kinds, *hit.notes]))


def _about(hit: Hit) -> str:
    about = f"has {', '.join(hit.columns)}" if hit.columns else hit.description or ""
    return textwrap.shorten(about, 60, placeholder=" ...")


@command(commands, Sparql)
@setting_options("query_seconds", "query_mib", "query_rows")
def sparql(
    query: str, as_of: str | None, query_seconds: float, query_mib: int, query_rows: int
) -> None:
    """Run a SPARQL query. Common prefixes are declared for you.

    QUERY is a query, a file, or - for standard input. CONSTRUCT and DESCRIBE print Turtle.

    \b
    Example:
      catagraph sparql 'SELECT ?name { ?t a om:Table ; om:fullyQualifiedName ?name }'
    """
    query = _read_query(query)
    with opened() as catalog:
        limits = QueryLimits(query_seconds, query_mib, query_rows)
        result = catalog.sparql(query, limits=limits, as_of=as_of)
    if result.results is None:
        say(result.turtle or "")
    else:
        show(result.results, lambda results: _solutions(results, result.rows))


def _read_query(query: str) -> str:
    if query == "-":
        return Text(sys.stdin.buffer, "<stdin>").whole()
    if os.path.isfile(query):  # noqa: PTH113 - Path.is_file fails on a long query.
        with Path(query).open("rb") as stream:
            return Text(stream, query).whole()
    if query.endswith((".rq", ".sparql")):
        raise UnreadableError(f"{query}: No such file.")
    return query


def _solutions(results: Document, solutions: list[dict[str, str]]) -> str:
    if "boolean" in results:
        return brief(results["boolean"])
    variables = results["head"]["vars"]
    rows = [[brief(row.get(name, "")) for name in variables] for row in solutions]
    return "\n".join([*table([variables, *rows]), f"({counted(len(rows), 'row')})"])


@command(commands, ListTests, arguments=["ref"])
def tests(**fields: Any) -> None:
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
        report = catalog.tests(**fields)
    show(report, _cases)


def _cases(report: QualityReport) -> str:
    if not report.counts:
        return "No tests."
    counts = (
        f"{report.counts[key]:,} {word}"
        for key, word in _STATUS_WORDS.items()
        if key in report.counts
    )
    summary = f"{counted(sum(report.counts.values()), 'test')}: {', '.join(counts)}."
    more = f" The first {len(report.cases):,} are shown. Raise --limit." * report.truncated
    return "\n".join(
        [*table([row for case in report.cases for row in _case_rows(case)]), summary + more]
    )


def _case_rows(case: Case) -> list[list[str]]:
    """The case with its latest run if that gave it its status, and then each other run."""
    subject = ".".join(filter(None, (case.asset, case.column)))
    runs = [
        [
            _STATUS_WORDS[run.status],
            "",
            "",
            moment(run.timestamp),
            one_line(run.details.get("result", "")),
        ]
        for run in case.results
    ]
    word = _STATUS_WORDS[case.status or "NotRun"]
    latest = runs.pop(0)[3:] if runs and runs[0][0] == word else ["", ""]
    return [[word, subject, case.name, *latest], *runs]


@command(commands, Export, json=False)
@click.option(
    "--format",
    type=click.Choice(list(EXPORT_MEDIA_TYPES)),
    help="[default: by the file's suffix, or jsonld]",
)
@click.option(
    "--publisher",
    metavar="NAME",
    envvar="CATAGRAPH_PUBLISHER",
    show_envvar=True,
    help="Who publishes a DCAT catalog.",
)
@click.option("--frame", metavar="FILE", type=Path, help="A JSON-LD frame that shapes the output.")
@click.option("-o", "--output", metavar="FILE", type=Path, help="[default: standard output]")
def export(format: str | None, output: Path | None, **fields: Any) -> None:
    """Write the catalog out, or a part of it.

    What is left out is counted on standard error.

    \b
    Examples:
      catagraph export -o catalog.jsonld
      catagraph export -o dictionary.xlsx --service warehouse
      catagraph export --format turtle --lineage fact_orders
      catagraph export --format dcat --publisher "Shop Ltd" --service warehouse
    """
    file = None if output == Path("-") else output
    target: Path | BinaryIO = file or sys.stdout.buffer
    with opened() as catalog:
        report = catalog.export(target, format=format, **fields)
    sys.stdout.flush()
    if file:
        warn(f"Wrote {report.count:,} entities and edges to {file}.")
    if report.left_out:
        listed = "".join(f"\n{count:>9,} {kind}" for kind, count in report.left_out.items())
        warn(f"Left out:{listed}")
    for warning in report.warnings:
        warn(warning)
