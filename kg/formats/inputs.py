"""Finds the files to read, tells their formats apart, and hands each to its reader."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pyoxigraph import Quad

from kg.errors import UsageError
from kg.findings import Finding, Origin
from kg.formats import json_text, rdf, rdf_text
from kg.formats.dbt import manifest
from kg.formats.json_text import Value
from kg.formats.text import Text, unreadable
from kg.model.limits import MEBIBYTE
from kg.model.records import (
    DEFAULT_SOURCE,
    Input,
    Inputs,
    RawGraph,
    Reading,
    Record,
    Rejection,
    Snapshot,
)
from kg.model.spellings import Spellings
from kg.model.statements import PEOPLE, SYSTEM
from kg.model.structure import Document
from kg.model.vocabulary import PREFIXES

_JSON_LINES = (".jsonl", ".ndjson")
_YAML = (".yaml", ".yml")
_SUFFIXES = (".json", ".jsonld", *_JSON_LINES, *_YAML, *rdf_text.SYNTAXES)
_JSON_LD_KEYS = {"@context", "@graph", "@id", "@type"}
_OPENINGS = (
    (r"[{\[]", ".json"),
    (r"<\?xml|<rdf:RDF", ".rdf"),
    (r"(?i:@?prefix\s+\S*:|@?base\s+<)|<|_:", ".ttl"),
)


@dataclass(frozen=True, slots=True)
class _File:
    text: Text
    path: Path | None


@dataclass(frozen=True, slots=True)
class Reader:
    source: str | None = None
    """Overrides the source that a format would give its records."""
    service: str | None = None
    """The database service of a dbt project's tables."""
    sync: bool = False
    """Whether the inputs are all that the source has."""
    spellings: Spellings = field(default_factory=Spellings)

    def __post_init__(self) -> None:
        if self.sync and not self.source:
            raise UsageError(
                "--sync retires what its source no longer lists, so it needs --source."
            )
        if self.source in (PEOPLE, SYSTEM):
            raise UsageError(f'The source "{self.source}" is the catalog\'s own. Choose another.')
        for option, name in (("source", self.source), ("service", self.service)):
            if name is not None and not (name and name.isprintable()):
                raise UsageError(f"The {option} needs a name of printable characters.")

    def read(self, given: Inputs) -> Iterator[Reading]:
        has_project = False
        for reading in self._readings(given):
            has_project = has_project or isinstance(reading, Snapshot)
            yield reading
        if self.service and not has_project:
            yield Finding("--service has no effect here: it names the service of a dbt project.")
        if self.sync and self.source:
            yield Snapshot(self.source)

    def _readings(self, given: Inputs) -> Iterator[Reading]:
        inputs = list(_flattened(given))
        named = {Path(each).resolve() for each in inputs if isinstance(each, str | os.PathLike)}
        for each in inputs:
            if isinstance(each, str | os.PathLike):
                yield from self._path(Path(each), named)
            elif isinstance(each, io.TextIOBase):
                raise UsageError('This file is open as text. Open it with "rb", or give its path.')
            elif hasattr(each, "read"):
                yield from self._file(_File(Text(each, "<stdin>"), None), named)  # type: ignore[arg-type]
            else:
                yield Record(each, source=self.source or DEFAULT_SOURCE)

    def _path(self, path: Path, named: set[Path]) -> Iterator[Reading]:
        for found in _files_in(path) if os.path.isdir(path) else [path]:  # noqa: PTH112
            if isinstance(found, Finding):
                yield found
                continue
            with _open(found) as text:
                yield from self._file(_File(text, found), named)

    def _file(self, file: _File, named: set[Path]) -> Iterator[Reading]:
        text, source = file.text, self.source or DEFAULT_SOURCE
        suffix = _suffix(file)
        if syntax := rdf_text.SYNTAXES.get(suffix):
            yield from rdf.read(rdf_text.from_text(text, syntax, file.path), text.name, source)
            return
        linked: list[Any] = []
        is_empty = True
        for value in _values(text, suffix):
            is_empty = False
            if (kind := manifest.artifact_kind(value.data)) and value.is_python_json:
                yield from self._dbt(kind, value.data, file, named)
            elif value.fault:
                yield Rejection(Finding(value.fault, origin=value.origin), source)
            elif isinstance(value.data, dict) and value.data.keys() & _JSON_LD_KEYS:
                linked.append(value.data)
            else:
                yield Record(value.data, value.origin, source)
        if linked:
            yield from rdf.read(
                rdf_text.from_json_ld(linked, text.name, file.path), text.name, source
            )
        if is_empty and self.sync and not text.buffer.strip():
            raise unreadable(
                text.origin, "the file is empty. To retire everything, write [] in it."
            )
        if is_empty:
            yield Finding("the file holds no records.", origin=Origin(text.name))

    def _dbt(self, kind: str, data: Document, file: _File, named: set[Path]) -> Iterator[Reading]:
        origin = Origin(file.text.name)
        if kind == "manifest":
            catalog = _beside(file.path, "catalog.json")
            entries = _catalog(catalog) if catalog else None
            yield from manifest.read(
                data, entries, file.text.name, self.source, self.service, self.spellings
            )
        elif not ((sibling := _beside(file.path, "manifest.json")) and sibling.resolve() in named):
            raise unreadable(origin, f"this is dbt's {kind} file. Give its manifest.json instead.")
        elif kind != "catalog":
            yield Finding(f"dbt's {kind} file is not read.", origin=origin)


def _flattened(given: Any) -> Iterator[Input]:
    is_one = isinstance(given, str | bytes | dict | os.PathLike) or hasattr(given, "read")
    if is_one or not isinstance(given, Iterable):
        yield given
    else:
        for each in given:
            yield from _flattened(each)


def shapes(given: Inputs) -> list[Quad]:
    """The triples of the user's own SHACL files."""
    found: list[Quad] = []
    for each in _flattened(given):
        graphs = (r for r in Reader().read([each]) if isinstance(r, RawGraph))
        triples = [quad for graph in graphs for quad in graph.triples]
        if not any(quad.predicate.value.startswith(PREFIXES["sh"]) for quad in triples):
            raise unreadable(Origin(str(each)), "no SHACL shape is here. Write them in Turtle.")
        found += triples
    return found


@contextmanager
def _open(path: Path) -> Iterator[Text]:
    name = str(path).encode(errors="replace").decode()
    try:
        stream = path.open("rb")
    except OSError as error:
        raise unreadable(Origin(name), f"{error.strerror}.") from error
    with stream:
        yield Text(stream, name)


def _known_suffix(path: Path) -> str | None:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix in _SUFFIXES else None


def _suffix(file: _File) -> str:
    """The file's own suffix, or the one that its first line calls for."""
    if file.path and (suffix := _known_suffix(file.path)):
        return suffix
    file.text.fill(MEBIBYTE)
    lines = (line.strip() for line in file.text.buffer[:MEBIBYTE].splitlines())
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return next((suffix for opening, suffix in _OPENINGS if re.match(opening, first)), ".yaml")


def _values(text: Text, suffix: str) -> Iterator[Value]:
    if suffix not in _YAML:
        return json_text.values(text, by_line=suffix in _JSON_LINES)
    from kg.formats import yaml_text  # PyYAML is slow to import.

    return yaml_text.values(text)


def _beside(path: Path | None, name: str) -> Path | None:
    siblings = (path.with_name(name), path.with_name(f"{name}.gz")) if path else ()
    return next((sibling for sibling in siblings if sibling.is_file()), None)


def _catalog(path: Path) -> Document:
    with _open(path) as text:
        value = next(json_text.values(text), Value(None, text.origin))
    if value.fault or manifest.artifact_kind(value.data) != "catalog":
        message = value.fault or "this is not dbt's catalog. Run dbt docs generate, or move it."
        raise unreadable(value.origin, message)
    return value.data  # type: ignore[no-any-return]


def _is_manifest(path: Path) -> bool:
    with _open(path) as text:
        return (
            manifest.artifact_kind(next(json_text.values(text), Value(None, Origin())).data)
            == "manifest"
        )


def _files_in(folder: Path, above: frozenset[Path] = frozenset()) -> Iterator[Path | Finding]:
    """A dbt project or its target folder stands for its manifest. Hidden files are passed over."""
    if folder.resolve() in above:
        return
    if (folder / "dbt_project.yml").is_file():
        found = _beside(folder / "target" / "manifest.json", "manifest.json")
        if found is None:
            raise unreadable(
                Origin(str(folder)), "there is no target/manifest.json. Run dbt docs generate."
            )
        yield found
        return
    if (found := _beside(folder / "manifest.json", "manifest.json")) and _is_manifest(found):
        yield found
        return
    try:
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
    except OSError as error:
        raise unreadable(Origin(str(folder)), f"{error.strerror}.") from error
    if not entries and not above:
        yield Finding("the folder holds no files.", origin=Origin(str(folder)))
    for entry in entries:
        if entry.is_dir():
            yield from _files_in(entry, above | {folder.resolve()})
        elif _known_suffix(entry):
            yield entry
        else:
            name = str(entry).encode(errors="replace").decode()
            yield Finding(
                "not read, because its suffix names no known format.", origin=Origin(name)
            )
