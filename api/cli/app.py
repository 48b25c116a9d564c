"""Assembles the commands, and turns errors into messages and exit codes."""

import io
import os
import sys
from typing import Annotated

import typer

from api.cli import demo, maintenance, reading, writing
from api.cli.session import AT_FAULT, UNAVAILABLE, WRONG_CALL, Data, warn
from kg import CatagraphError, RefusedError, UnavailableError

app = typer.Typer(
    name="catagraph",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for commands in (writing.commands, reading.commands, maintenance.commands, demo.commands):
    app.add_typer(commands)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"catagraph {version('catagraph')}")
        raise typer.Exit


@app.callback()
def _root(
    context: typer.Context,
    data: Data = None,
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Print the version."),
    ] = False,
) -> None:
    """A metadata catalog whose store is a knowledge graph.

    \b
    Examples:
      catagraph demo
      catagraph ingest target/manifest.json
      catagraph impact orders.customer_id

    \b
    Exit status: 0 fine; 1 the metadata is at fault; 2 a wrong call, an
    unreadable file or an unknown asset; 3 the store is unavailable.
    """
    context.obj = data


def exit_code(error: CatagraphError) -> int:
    if isinstance(error, RefusedError):
        return AT_FAULT
    return UNAVAILABLE if isinstance(error, UnavailableError) else WRONG_CALL


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace")
    try:
        try:
            app(arguments, prog_name="catagraph")
        finally:
            sys.stdout.flush()
    except CatagraphError as error:
        warn(str(error))
        sys.exit(exit_code(error))
    except OSError as error:
        # Python would try the same output again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        if not isinstance(error, BrokenPipeError):
            warn(f"{error.filename or 'Cannot go on'}: {error.strerror or error}.")
        sys.exit(WRONG_CALL)
