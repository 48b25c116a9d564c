"""The commands that ask the catalog something."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, BinaryIO

import typer

from api.cli import pictures, text
from api.cli.session import Data, Json, Ref, opened, say, say_json, warn
from kg import UnreadableError
from kg.formats.export import ExportFormat
from kg.formats.text import Text
from kg.graph.answers import Direction, Lineage

commands = typer.Typer()


class Picture(StrEnum):
    TREE = "tree"
    JSON = "json"
    MERMAID = "mermaid"


Depth = Annotated[
    int | None, typer.Option(metavar="N", help="Stop N steps away. [default: no limit]")
]
Format = Annotated[Picture, typer.Option("--format", help="How to show it.")]
ShowQuery = Annotated[
    bool, typer.Option("--show-query", help="Print SPARQL that selects the same assets.")
]


@commands.command()
def get(
    context: typer.Context,
    ref: Ref,
    deleted: Annotated[bool, typer.Option("--deleted", help="Find a deleted entity too.")] = False,
    secrets: Annotated[
        bool, typer.Option("--secrets", help="Show connection settings and sample data.")
    ] = False,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Show an entity or a column.

    \b
    Examples:
      catagraph get warehouse.shop.marts.fact_orders
      catagraph get team:analytics --json
    """
    with opened(context, data) as catalog:
        document = catalog.get(ref, deleted=deleted, secrets=secrets)
    say_json(document) if as_json else say(text.document(document))


@commands.command()
def history(context: typer.Context, ref: Ref, as_json: Json = False, data: Data = None) -> None:
    """List an entity's versions, newest first.

    \b
    Example:
      catagraph history fact_orders
    """
    with opened(context, data) as catalog:
        versions = catalog.history(ref)
    say_json([version.as_json() for version in versions]) if as_json else say(
        text.history(versions)
    )


def _show(answer: Lineage, picture: Picture, direction: Direction, *, show_query: bool) -> None:
    if show_query:
        say(answer.query)
    elif picture is Picture.JSON:
        say_json(answer.as_json())
    else:
        say(
            pictures.mermaid(answer)
            if picture is Picture.MERMAID
            else pictures.tree(answer, direction)
        )


@commands.command()
def lineage(
    context: typer.Context,
    ref: Ref,
    direction: Annotated[Direction, typer.Option(help="Upstream, downstream or both.")] = "up",
    depth: Depth = None,
    picture: Format = Picture.TREE,
    show_query: ShowQuery = False,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Show where an asset or a column comes from, or goes.

    \b
    Examples:
      catagraph lineage daily_revenue
      catagraph lineage fact_orders.amount --direction both --format mermaid
    """
    with opened(context, data) as catalog:
        answer = catalog.lineage(ref, direction=direction, depth=depth)
    _show(answer, Picture.JSON if as_json else picture, direction, show_query=show_query)


@commands.command()
def impact(
    context: typer.Context,
    ref: Ref,
    depth: Depth = None,
    type_name: Annotated[
        str | None,
        typer.Option("--type", metavar="TYPE", help="List only this type, such as dashboard."),
    ] = None,
    owner: Annotated[
        str | None, typer.Option(metavar="REF", help="List only what they own.")
    ] = None,
    tag: Annotated[
        str | None, typer.Option(metavar="REF", help="List only what has this tag.")
    ] = None,
    picture: Format = Picture.TREE,
    show_query: ShowQuery = False,
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Show what a change would break, and who to tell.

    \b
    Examples:
      catagraph impact fact_orders
      catagraph impact fact_orders.amount --type dashboard --json
    """
    with opened(context, data) as catalog:
        answer = catalog.impact(ref, depth=depth, type=type_name, owner=owner, tag=tag)
    _show(answer, Picture.JSON if as_json else picture, "down", show_query=show_query)


def _query_text(query: str) -> str:
    if query == "-":
        return Text(sys.stdin.buffer, "<stdin>").whole()
    if os.path.isfile(query):  # noqa: PTH113 - Path.is_file fails on a long query.
        with Path(query).open("rb") as stream:
            return Text(stream, query).whole()
    if query.endswith((".rq", ".sparql")):
        raise UnreadableError(f"{query}: No such file.")
    return query


@commands.command()
def sparql(
    context: typer.Context,
    query: Annotated[
        str, typer.Argument(metavar="QUERY", help="A query, a file, or - for standard input.")
    ],
    as_json: Json = False,
    data: Data = None,
) -> None:
    """Run a SPARQL query. Common prefixes are declared for you.

    CONSTRUCT and DESCRIBE print Turtle.

    \b
    Example:
      catagraph sparql 'SELECT ?name { ?t a om:Table ; om:fullyQualifiedName ?name }'
    """
    query = _query_text(query)
    with opened(context, data) as catalog:
        result = catalog.sparql(query)
    say_json(result.results) if as_json and result.results else say(text.query_result(result))


_FORMATS_BY_SUFFIX: dict[str, ExportFormat] = {
    ".ttl": "turtle",
    ".nt": "ntriples",
    ".jsonl": "jsonl",
}


@commands.command()
def export(
    context: typer.Context,
    export_format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="[default: by the file's suffix, or jsonld]"),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("-o", "--output", metavar="FILE", help="[default: standard output]"),
    ] = None,
    data: Data = None,
) -> None:
    """Write the whole catalog out.

    \b
    Examples:
      catagraph export -o catalog.jsonld
      catagraph export --format turtle
    """
    file = None if output == Path("-") else output
    target: Path | BinaryIO = file or sys.stdout.buffer
    chosen = export_format or _FORMATS_BY_SUFFIX.get(file.suffix if file else "", "jsonld")
    with opened(context, data) as catalog:
        count = catalog.export(target, format=chosen)
    if file:
        warn(f"Wrote {count:,} entities and edges to {file}.")
