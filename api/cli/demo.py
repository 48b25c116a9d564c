"""A tour of the catalog on the bundled shop, in a folder that is thrown away."""

import contextlib
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

import click

from kg.model.model import EXAMPLES

from .session import say

commands = click.Group()

_TOUR = [
    (
        "Load a small shop: a topic, its consumers, a pipeline, tables, a dashboard and a model.",
        ["ingest", "shop/metadata"],
        0,
    ),
    (
        "Bad metadata is refused at the door, with the place, the cause and the cure.",
        ["ingest", "shop/mistakes.json"],
        1,
    ),
    ("Where does the sales dashboard come from?", ["lineage", "bi.sales"], 0),
    (
        "What breaks if the order service changes the field `amount`, and who has to know?",
        ["impact", "orders.created.amount"],
        0,
    ),
    (
        "It is all one graph, so ask it anything. Where does personal data end up?",
        ["sparql", "shop/personal_data.rq"],
        0,
    ),
    ("Take it all with you, as JSON-LD.", ["export", "-o", "shop.jsonld"], 0),
]
_ENDING = """
That catalog is gone again. To keep one, or to try your own dbt project:

  {command} ingest {metadata}
  {command} ingest path/to/dbt/target/manifest.json
  {command} impact NAME_OF_A_MODEL

To search it and see its lineage in a browser, run this and open http://127.0.0.1:8585

  {command} serve"""


@commands.command()
@click.pass_context
def demo(context: click.Context) -> None:
    """Tour the catalog on a bundled example. Nothing is kept.

    \b
    Example:
      catagraph demo
    """
    root = context.find_root().command
    with tempfile.TemporaryDirectory() as scratch, contextlib.chdir(scratch):
        shutil.copytree(EXAMPLES / "shop", "shop")
        for number, (story, arguments, expected) in enumerate(_TOUR, start=1):
            say(f"\n{number}. {story}\n\n$ catagraph {shlex.join(arguments)}")
            sys.stdout.flush()
            status = root.main(["--data", "catalog", *arguments], standalone_mode=False) or 0
            if status != expected:
                context.exit(status or 1)
        lines = Path("shop.jsonld").read_text("utf-8").splitlines()
        say(f"One of its {len(lines) - 3} nodes:")
        say(next(line for line in lines if '"om:Dashboard"' in line).rstrip(","))
    command = "catagraph" if shutil.which("catagraph") else _short(Path(sys.argv[0]))
    say(_ENDING.format(command=command, metadata=_short(EXAMPLES / "shop" / "metadata")))


def _short(path: Path) -> str:
    here = Path.cwd()
    return shlex.quote(str(path.relative_to(here) if path.is_relative_to(here) else path))
