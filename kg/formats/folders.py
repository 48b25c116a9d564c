"""Which files an input stands for."""

import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from kg.errors import UsageError
from kg.findings import Finding, Origin
from kg.formats import json_text, rdf_text
from kg.formats.dbt import manifest
from kg.formats.file_system import DISK, Located, printable
from kg.formats.json_text import Value
from kg.formats.text import unreadable

JSON_LINES = (".jsonl", ".ndjson")
YAML = (".yaml", ".yml")
_SUFFIXES = (".json", ".jsonld", *JSON_LINES, *YAML, *rdf_text.SYNTAXES)


def spread(given: Any) -> Iterator[Any]:
    """Each file as `Located`, each open file and record as it is, and warnings about the rest."""
    if isinstance(given, str | os.PathLike):
        path = Path(given)
        for found in files_in(path) if os.path.isdir(path) else [path]:  # noqa: PTH112
            yield Located(found) if isinstance(found, Path) else found
    elif isinstance(given, io.TextIOBase):
        raise UsageError('This file is open as text. Open it with "rb", or give its path.')
    elif (
        isinstance(given, bytes | dict) or hasattr(given, "read") or not isinstance(given, Iterable)
    ):
        yield given
    else:
        for each in given:
            yield from spread(each)


def known_suffix(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _SUFFIXES else None


def _is_manifest(path: Path) -> bool:
    with DISK.text(path) as text:
        return (
            manifest.artifact_kind(next(json_text.values(text), Value(None, Origin())).data)
            == "manifest"
        )


def files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path | Finding]:
    """A dbt project or its target folder stands for its manifest. Hidden files are passed over."""
    if folder.resolve() in above:
        return
    if (folder / "dbt_project.yml").is_file():
        found = DISK.beside(folder / "target" / "manifest.json", "manifest.json")
        if found is None:
            raise unreadable(
                Origin(str(folder)), "there is no target/manifest.json. Run dbt build."
            )
        yield found
        return
    if (found := DISK.beside(folder / "manifest.json", "manifest.json")) and _is_manifest(found):
        yield found
        return
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise unreadable(Origin(str(folder)), f"{error.strerror}.") from error
    if not entries and not above:
        yield Finding("the folder holds no files.", file=str(folder))
    for entry in entries:
        if entry.is_dir():
            yield from files_in(entry, above | {folder.resolve()})
        elif known_suffix(entry):
            yield entry
        else:
            message = "not read, because its suffix names no known format."
            yield Finding(message, file=printable(entry))
