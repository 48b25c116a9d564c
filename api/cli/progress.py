"""A progress bar on standard error, for work that turns out to be long."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from kg.progress import Progress, silent

if TYPE_CHECKING:
    import rich.progress

_PATIENCE = 0.5
"""Seconds. Shorter work shows no bar, and is spared importing Rich."""


class _Bar:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._stage = ""
        self._display: rich.progress.Progress | None = None

    def __call__(self, stage: str, done: int, total: int | None) -> None:
        if self._display is None:
            if time.monotonic() - self._start < _PATIENCE:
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
    if not sys.stderr.isatty():
        yield silent
        return
    bar = _Bar()
    try:
        yield bar
    finally:
        bar.close()
