"""What a running command uses: the open catalog, a progress bar, and the two output streams."""

import os
import re
import shutil
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO, NoReturn, TypeVar

import click
import msgspec

from kg import (
    Catalog,
    Finding,
    MetadataWarning,
    Progress,
    ProposedError,
    UnavailableError,
    UsageError,
    describe,
)

if TYPE_CHECKING:
    import rich.progress

AT_FAULT, WRONG_CALL, UNAVAILABLE = 1, 2, 3
DATA, JSON = "data", "json"
"""The keys of `--data` and `--json` in the context's `meta`."""

_BAR_DELAY = 0.5
"""Seconds. Shorter work shows no progress bar, and does not import Rich."""
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f]")

_T = TypeVar("_T")


def data_folder() -> Path:
    given = click.get_current_context().meta.get(DATA)
    folder = Path(given or os.environ.get("CATAGRAPH_DATA") or ".catagraph")
    if folder.exists() and not folder.is_dir():
        raise UnavailableError(f"{folder} is a file. Give a folder for the catalog.")
    return folder


def ledger_url() -> str | None:
    """The URL may hold a password, so it has no option: other users can read a command line."""
    return os.environ.get("CATAGRAPH_LEDGER") or None


def server_url() -> str | None:
    """CATAGRAPH_URL, unless `--data` is given."""
    return None if DATA in click.get_current_context().meta else os.environ.get("CATAGRAPH_URL")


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
        message = str(proposed)
        show({"proposal": proposed.number, "message": message, "stored": False}, message)
        exit_with(0)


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


class _Bar:
    """Shows progress, if standard error is a terminal."""

    def __init__(self) -> None:
        self._is_terminal = sys.stderr.isatty()
        self._start = time.monotonic()
        self._stage = ""
        self._display: rich.progress.Progress | None = None

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if self._display is None:
            if not self._is_terminal or time.monotonic() - self._start < _BAR_DELAY:
                return
            self._display = _display()
        if stage != self._stage:
            self._stage = stage
            for task in self._display.task_ids:
                self._display.remove_task(task)
            self._display.add_task(stage, total=total)
        self._display.update(self._display.task_ids[0], completed=done)

    def close(self) -> None:
        if self._display:
            self._display.stop()


def _display() -> "rich.progress.Progress":
    from rich import console, progress

    display = progress.Progress(
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(),
        console=console.Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )
    display.start()
    return display


@contextmanager
def progress_bar() -> Iterator[Progress]:
    with closing(_Bar()) as bar:
        yield bar


def _escaped(text: str) -> str:
    """Escapes control characters, so that users' text cannot drive the terminal."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def say(text: str) -> None:
    print(_escaped(text))


def say_marked(pieces: Iterable[tuple[str, bool]]) -> None:
    """Prints a line on a terminal, with the marked pieces in bold."""
    texts = ((_escaped(text), is_marked) for text, is_marked in pieces)
    print("".join(click.style(text, bold=True) if is_marked else text for text, is_marked in texts))


def warn(text: str) -> None:
    print(_escaped(text), file=sys.stderr)


def warn_of(findings: Sequence[Finding]) -> None:
    if findings:
        warn(f"Warnings:\n{describe(findings)}")


def wants_json() -> bool:
    """`--format json` means the same as `--json`."""
    context = click.get_current_context()
    return JSON in context.meta or context.params.get("style") == "json"


def show(result: _T, text: str | Callable[[_T], str]) -> None:
    """Prints a result as JSON if that was asked for, and otherwise as text."""
    if wants_json():
        encoded = msgspec.json.format(msgspec.json.encode(result)).decode()
        print(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", encoded))
    else:
        say(text if isinstance(text, str) else text(result))


def exit_with(status: int) -> NoReturn:
    click.get_current_context().exit(status)
