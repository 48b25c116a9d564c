"""The command that keeps another catalog in step."""

import os
from collections.abc import Sequence

import click

from kg import PushReport, describe
from kg.model.names import counted
from kg.model.pushes import TOKEN_VARIABLE, TOOLS

from .options import command
from .session import AT_FAULT, exit_with, opened, show, warn_of

commands = click.Group()


@command(commands)
@click.argument("url")
@click.option("--to", type=click.Choice(TOOLS), required=True, help="What the other catalog is.")
@click.option(
    "--source",
    "sources",
    metavar="NAME",
    multiple=True,
    help="A source that came from there, and is not sent back. May be repeated.",
)
@click.option("--full", is_flag=True, help="Send everything again.")
@click.option("--forget", is_flag=True, help="Send nothing, and forget what was sent there.")
def push(url: str, to: str, sources: Sequence[str], full: bool, forget: bool) -> None:
    """Send another catalog what has changed since the last push.

    The other catalog's token is read from CATAGRAPH_PUSH_TOKEN. To push on a schedule, list the
    target under "pushes:" in the server's catagraph.yaml.

    \b
    Examples:
      catagraph push http://datahub-gms:8080 --to datahub
      catagraph push http://openmetadata:8585 --to openmetadata --source om-bot
      catagraph push https://catalog.example.com --to catagraph
    """
    if forget and (sources or full):
        raise click.UsageError("--forget sends nothing. Leave out --source and --full.")
    with opened() as catalog:
        if forget:
            catalog.forget_push(url, to=to)
            show({"forgotten": True}, "Forgot that target. A push to it would start again.")
            return
        token = os.environ.get(TOKEN_VARIABLE)
        report = catalog.push(url, to=to, token=token, sources=sources, full=full)
    warn_of(report.warnings)
    show(report, _text)
    exit_with(AT_FAULT if report.refused else 0)


def _text(report: PushReport) -> str:
    lines = [
        describe(report.refused),
        f"{report.sent:,} sent, {report.renamed:,} renamed, {report.deleted:,} deleted, "
        f"{len(report.refused):,} refused.",
    ]
    if report.from_target:
        count = counted(report.from_target, "entity or edge", "entities and edges")
        lines.append(f"Not sent back: {count} that came from the target.")
    if report.left_out:
        listed = ", ".join(f"{count:,} {kind}" for kind, count in report.left_out.items())
        lines.append(f"Left out: {listed}.")
    return "\n".join(filter(None, lines))
