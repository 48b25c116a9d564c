"""The commands that ask the catalog something."""

import os
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import get_args

import click

from api.cli import exporting, listings, pictures, text
from api.cli.past import as_of_option
from api.cli.serving import setting_options
from api.cli.session import (
    data_option,
    json_option,
    opened,
    say,
    to_json,
    warn,
)
from kg import QueryLimits, UnreadableError
from kg.formats.text import Text
from kg.graph.results import Direction, Lineage

commands = click.Group(commands=[exporting.export])


_depth_option = click.option(
    "--depth", metavar="N", type=int, help="Stop N steps away.  [default: no limit]"
)
_picture_option = partial(
    click.option, "--format", "picture", default="tree", help="How to show it."
)
_PICTURES = ["tree", "json", "mermaid"]
_query_option = click.option(
    "--show-query", is_flag=True, help="Print SPARQL that selects the same assets."
)


@commands.command()
@click.argument("ref")
@click.option("--deleted", is_flag=True, help="Find a deleted entity too.")
@click.option("--secrets", is_flag=True, help="Show connection settings and sample data.")
@as_of_option
@json_option
@data_option
def get(ref: str, deleted: bool, secrets: bool, as_of: str | None, as_json: bool) -> None:
    """Show an entity or a column.

    \b
    Examples:
      catagraph get warehouse.shop.marts.fact_orders
      catagraph get team:analytics --json
    """
    with opened() as catalog:
        document = catalog.get(ref, deleted=deleted, secrets=secrets, as_of=as_of)
    say(to_json(document) if as_json else text.document(document))


@commands.command()
@click.argument("ref")
@json_option
@data_option
def history(ref: str, as_json: bool) -> None:
    """List an entity's versions, newest first.

    \b
    Example:
      catagraph history fact_orders
    """
    with opened() as catalog:
        versions = catalog.history(ref)
    say(to_json([v.as_json() for v in versions]) if as_json else text.history(versions))


def _show(answer: Lineage, picture: str, direction: Direction, *, show_query: bool) -> None:
    if show_query:
        say(answer.query)
    elif picture == "json":
        say(to_json(answer.as_json()))
    else:
        say(pictures.mermaid(answer) if picture == "mermaid" else pictures.tree(answer, direction))


@commands.command()
@click.argument("ref")
@click.option(
    "--direction",
    type=click.Choice(get_args(Direction)),
    default="up",
    show_default=True,
    help="Which way to look.",
)
@_depth_option
@as_of_option
@_picture_option(type=click.Choice([*_PICTURES, "svg"]))
@_query_option
@json_option
@data_option
def lineage(
    ref: str,
    direction: Direction,
    depth: int | None,
    as_of: str | None,
    picture: str,
    show_query: bool,
    as_json: bool,
) -> None:
    """Show where an asset or a column comes from, or goes.

    \b
    Examples:
      catagraph lineage daily_revenue
      catagraph lineage fact_orders.amount --direction both --format mermaid
      catagraph lineage fact_orders --direction both --format svg > lineage.svg
    """
    with opened() as catalog:
        if picture == "svg" and not (as_json or show_query):
            say(catalog.picture(ref, direction=direction, depth=depth, as_of=as_of))
            return
        edges = as_json or picture != "tree"
        answer = catalog.lineage(ref, direction=direction, depth=depth, edges=edges, as_of=as_of)
    _show(answer, "json" if as_json else picture, direction, show_query=show_query)


@commands.command()
@click.argument("ref")
@_depth_option
@click.option("--type", "type_name", metavar="TYPE", help="List only this type, such as dashboard.")
@click.option("--owner", metavar="REF", help="List only what this user or team owns.")
@click.option("--tag", metavar="REF", help="List only what has this tag, or one under it.")
@as_of_option
@_picture_option(type=click.Choice(_PICTURES))
@_query_option
@json_option
@data_option
def impact(
    ref: str,
    depth: int | None,
    type_name: str | None,
    owner: str | None,
    tag: str | None,
    as_of: str | None,
    picture: str,
    show_query: bool,
    as_json: bool,
) -> None:
    """Show what a change would break, and who to tell.

    \b
    Examples:
      catagraph impact fact_orders
      catagraph impact fact_orders.amount --type dashboard --json
    """
    with opened() as catalog:
        edges = as_json or picture != "tree"
        answer = catalog.impact(
            ref, depth=depth, type=type_name, owner=owner, tag=tag, edges=edges, as_of=as_of
        )
    _show(answer, "json" if as_json else picture, "down", show_query=show_query)


@commands.command(
    context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option("--limit", metavar="N", type=int, default=20, show_default=True, help="How many.")
@click.option("--offset", metavar="N", type=int, default=0, help="Pass over the first N.")
@json_option
@data_option
def search(words: Sequence[str], limit: int, offset: int, as_json: bool) -> None:
    """Find entities by their names, columns, descriptions, tags and terms.

    \b
    Examples:
      catagraph search customer id
      catagraph search 'type:table owner:analytics -tag:PII.Sensitive "per order"'
    """
    if mistyped := [word for word in words if word.startswith("--")]:
        raise click.NoSuchOption(mistyped[0])
    with opened() as catalog:
        result = catalog.search(" ".join(words), limit=limit, offset=offset)
    for warning in result.warnings:
        warn(warning)
    say(to_json(result.as_json()) if as_json else listings.search(result, offset))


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
@click.argument("query")
@setting_options("query_seconds", "query_mib", "query_rows")
@as_of_option
@json_option
@data_option
def sparql(
    query: str,
    query_seconds: float,
    query_mib: int,
    query_rows: int,
    as_of: str | None,
    as_json: bool,
) -> None:
    """Run a SPARQL query. Common prefixes are declared for you.

    QUERY is a query, a file, or - for standard input. CONSTRUCT and DESCRIBE print Turtle.

    \b
    Example:
      catagraph sparql 'SELECT ?name { ?t a om:Table ; om:fullyQualifiedName ?name }'
    """
    query = _query_text(query)
    with opened() as catalog:
        limits = QueryLimits(query_seconds, query_mib, query_rows)
        result = catalog.sparql(query, limits=limits, as_of=as_of)
    say(to_json(result.results) if as_json and result.results else text.query_result(result))
