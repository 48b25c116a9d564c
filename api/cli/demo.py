"""A tour of the commands, or the pages on a sample. Each has a folder that is thrown away."""

import contextlib
import os
import shlex
import shutil
import signal
import sys
import tempfile
import threading
from pathlib import Path

import click

from kg import Catalog, UnavailableError
from kg.model.model import EXAMPLES

from ..http.settings import Settings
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

  {command} serve

To see those pages on a larger sample:

  {command} demo --serve"""
_WELCOME = """The sample is at {url}

It is a made-up coffee roastery. Some places to start:

  {url}/entity/marts.orders
  {url}/entity/customer_value/lineage?column=email
  {url}/entity/stg_order_items/impact?column=revenue

Change what you like. Ctrl+C stops it, and nothing is kept."""


@commands.command()
@click.option("--serve", is_flag=True, help="Open the web pages on a larger sample instead.")
@click.option("--no-browser", is_flag=True, help="With --serve, only print the address.")
@click.pass_context
def demo(context: click.Context, serve: bool, no_browser: bool) -> None:
    """Tour the catalog on a bundled example. Nothing is kept.

    \b
    Examples:
      catagraph demo
      catagraph demo --serve
    """
    if serve:
        _serve(opens_browser=not no_browser)
        return
    ledger = os.environ.pop("CATAGRAPH_LEDGER", None)  # Or the shop would be stored there.
    try:
        _tour(context)
    finally:
        os.environ.update({} if ledger is None else {"CATAGRAPH_LEDGER": ledger})


def _serve(*, opens_browser: bool) -> None:
    """It runs in its own folder, so that it polls none of the sources in a `catagraph.yaml`."""
    import webbrowser

    from .. import server
    from . import sample

    for name in ("SIGINT", "SIGTERM", "SIGHUP"):  # Each cleans up, also in a background job.
        if number := getattr(signal, name, None):
            signal.signal(number, signal.default_int_handler)
    with (
        contextlib.suppress(KeyboardInterrupt),
        tempfile.TemporaryDirectory(prefix="catagraph-demo-") as scratch,
        contextlib.chdir(scratch),
        contextlib.ExitStack() as stack,
    ):
        say("Loading the sample...")
        folder = Path(scratch, "catalog")
        with Catalog.open(folder) as catalog:
            sample.fill(catalog, Path(scratch))
        try:
            running = stack.enter_context(server.opened(folder, None, Settings(drain_seconds=1)))
        except UnavailableError:  # The usual port is taken.
            settings = Settings(port=0, drain_seconds=1)
            running = stack.enter_context(server.opened(folder, None, settings))
        stack.enter_context(running.stopped_by_signals())
        say(_WELCOME.format(url=running.url))
        sys.stdout.flush()
        if opens_browser and _has_screen():
            threading.Thread(target=webbrowser.open, args=[running.url], daemon=True).start()
        running.run([running.listener])


def _has_screen() -> bool:
    """Without one, `webbrowser` would start a text browser in this terminal."""
    named = any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))
    return named or sys.platform in ("darwin", "win32")


def _tour(context: click.Context) -> None:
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
