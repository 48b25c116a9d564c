"""What the commands share: their common options, the open catalog, and the two output streams."""

import os
import re
import shutil
import sys
import tempfile
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import click
import orjson

from api.cli.progress import progress_bar
from kg import Catalog, MetadataWarning, ProposedError, UnavailableError, UsageError
from kg.findings import Finding, describe

AT_FAULT, WRONG_CALL, UNAVAILABLE = 1, 2, 3

_FOLDER = "catagraph.folder"


def _note_folder(context: click.Context, _: click.Parameter, folder: str | None) -> None:
    if folder:
        context.meta[_FOLDER] = folder


data_option = click.option(
    "--data",
    metavar="FOLDER",
    expose_value=False,
    callback=_note_folder,
    help="The catalog's folder.  [default: $CATAGRAPH_DATA, or ./.catagraph]",
)
"""It may stand before the command or after it."""
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
paths_argument = click.argument("paths", metavar="PATH...", nargs=-1, required=True)

_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def data_folder() -> Path:
    given = click.get_current_context().meta.get(_FOLDER)
    folder = Path(given or os.environ.get("CATAGRAPH_DATA") or ".catagraph")
    if folder.exists() and not folder.is_dir():
        raise UnavailableError(f"{folder} is a file. Give a folder for the catalog.")
    return folder


def ledger_url() -> str | None:
    """It has no flag, since other users of a machine can read those."""
    return os.environ.get("CATAGRAPH_LEDGER") or None


def server_url() -> str | None:
    """`--data` overrides it."""
    return None if _FOLDER in click.get_current_context().meta else os.environ.get("CATAGRAPH_URL")


def no_catalog(folder: Path, ledger: str | None) -> UsageError:
    place, setting = (
        ("the database of CATAGRAPH_LEDGER", "that URL") if ledger else (folder, "--data")
    )
    return UsageError(
        f"There is no catalog in {place}. Check {setting}, or start one with: catagraph ingest PATH"
    )


@contextmanager
def opened(*, create: bool = False, optional: bool = False) -> Iterator[Catalog]:
    """A missing catalog is an error, unless it is to be created, or an empty one will do."""
    try:
        with showing_warnings(), _opened(create=create, optional=optional) as catalog:
            yield catalog
    except ProposedError as proposed:
        context = click.get_current_context()
        told = {"proposal": proposed.number, "message": str(proposed), "stored": False}
        say(to_json(told) if context.params.get("as_json") else str(proposed))
        context.exit()


@contextmanager
def showing_warnings() -> Iterator[None]:
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", MetadataWarning)
        yield
    for each in (each for each in caught if each.category is MetadataWarning):
        warn(f"Warnings:\n{each.message}")


@contextmanager
def _opened(*, create: bool, optional: bool) -> Iterator[Catalog]:
    if url := server_url():
        with Catalog.connect(url, os.environ.get("CATAGRAPH_TOKEN")) as catalog:
            yield catalog
        return
    folder, ledger = data_folder(), ledger_url()
    exists = create or Catalog.exists(folder, ledger=ledger)
    if not (exists or optional):
        raise no_catalog(folder, ledger)
    path, url = (folder, ledger) if exists else (None, None)
    with progress_bar() as progress, Catalog.open(path, ledger=url, progress=progress) as catalog:
        yield catalog


@contextmanager
def with_standard_input(paths: Sequence[str]) -> Iterator[list[str | BinaryIO]]:
    """Reads `-` to its end first, because what writes to it may be holding the catalog."""
    with ExitStack() as stack:
        inputs: list[str | BinaryIO] = list(paths)
        if "-" in paths:
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(sys.stdin.buffer, copy)
            copy.seek(0)
            inputs = [copy if path == "-" else path for path in dict.fromkeys(paths)]
        yield inputs


def _harmless(text: str) -> str:
    """Users' text may not drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str) -> None:
    print(_harmless(text))


def warn(text: str) -> None:
    print(_harmless(text), file=sys.stderr)


def warn_of(findings: Sequence[Finding]) -> None:
    if findings:
        warn(f"Warnings:\n{describe(findings)}")


def to_json(value: object) -> str:
    text = orjson.dumps(value, option=orjson.OPT_INDENT_2).decode()
    return _CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
