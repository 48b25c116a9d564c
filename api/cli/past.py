"""The option that asks about an earlier time, and the command that compares two."""

from collections.abc import Iterator

import click

from api.cli import text
from api.cli.session import data_option, json_option, opened, say, to_json, warn
from kg.model.names import counted
from kg.operations.diff import Diff

commands = click.Group()

as_of_option = click.option(
    "--as-of", metavar="TIME", help="As it was then: 2026-03-01, 2026-03-01T09:30Z, or 7d ago."
)

_IN_A_RENAME = ("name", "fullyQualifiedName")


@commands.command()
@click.argument("start", metavar="FROM")
@click.argument("end", metavar="[TO]", default="now")
@click.option("--type", "types", metavar="TYPE", multiple=True, help="Only this type, or lineage.")
@click.option("--within", metavar="REF", help="Only this entity, what it holds, and their edges.")
@json_option
@data_option
def diff(start: str, end: str, types: tuple[str, ...], within: str | None, as_json: bool) -> None:
    """List what was added, removed, renamed and changed between two times.

    A time is an ISO date or time, or how long ago, such as 7d. TO is now unless it is given.

    \b
    Examples:
      catagraph diff 7d
      catagraph diff 2026-03-01 2026-04-01 --type table --within warehouse.shop.marts
    """
    with opened() as catalog:
        found = catalog.diff(start, end, types=types, within=within)
    say(to_json(found.as_json()) if as_json else "\n".join(_lines(found)))
    if found.erased:
        erased = counted(found.erased, "entity or edge", "entities and edges")
        warn(f"Not shown: {erased} that hard deletions have erased from the catalog since.")


def _lines(found: Diff) -> Iterator[str]:
    for entry in found.entries:
        formerly = f", from {entry.former_name}" if entry.former_name else ""
        yield f"{entry.kind} {entry.type} {' -> '.join(entry.names)}{formerly}"
        for change in (each for each in entry.changes if each.field not in _IN_A_RENAME):
            yield f"  {change.field}: {text.difference(change)}"
    counts = ", ".join(f"{count:,} {kind}" for kind, count in found.counts.items())
    yield f"{counts}, from {text.moment(found.start)} to {text.moment(found.end)}."
