"""Reads one of dbt's files together with those beside it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from kg.findings import Finding, Origin
from kg.formats import json_text
from kg.formats.dbt import manifest, runs
from kg.formats.dbt.cases import Cases
from kg.formats.json_text import Value
from kg.formats.surroundings import Located, printable
from kg.formats.text import unreadable
from kg.model.records import Reading, UnreadManifest
from kg.model.structure import Document

ReadProject = Callable[[Document, Document | None, str], manifest.Project]
"""From a manifest, its catalog and its file's name."""


@dataclass(frozen=True, slots=True)
class Artifact:
    kind: str
    data: Document
    name: str
    place: Located | None

    def readings(self, named: set[Path], read_project: ReadProject | None) -> Iterator[Reading]:
        """`named` are all the files given. Without a reader, a manifest is handed on as it is."""
        origin, other = Origin(self.name), self._beside("manifest.json")
        is_named = other is not None and other.key in named
        is_run = self.kind == runs.KIND and read_project is not None
        if self.kind == "manifest":
            yield from self._manifest(read_project)
        elif is_run and other and read_project:
            usual = self._beside(runs.FILE)
            if not (is_named and usual and self.place and usual.key == self.place.key):
                project = read_project(_load(other, "manifest"), None, printable(other.path))
                cases = Cases(project, runs.results(self.data, origin), origin)
                yield from cases.readings(only_run=True)
        elif not is_named:
            cure = "Put its manifest.json beside it" if is_run else "Give its manifest.json instead"
            raise unreadable(origin, f"this is dbt's {self.kind} file. {cure}.")
        elif self.kind != "catalog":
            yield Finding(f"dbt's {self.kind} file is not read.", origin=origin)

    def _manifest(self, read_project: ReadProject | None) -> Iterator[Reading]:
        catalog = self._beside("catalog.json")
        entries = _load(catalog, "catalog") if catalog else None
        if read_project is None:
            yield UnreadManifest(self.name, self.data, entries)
            return
        project, run = read_project(self.data, entries, self.name), self._beside(runs.FILE)
        origin = Origin(printable(run.path) if run else self.name)
        results = runs.results(_load(run, runs.KIND), origin) if run else {}
        yield from Cases(project, results, origin).readings()
        yield from project.readings()

    def _beside(self, name: str) -> Located | None:
        found = self.place and self.place.surroundings.beside(self.place.path, name)
        return replace(self.place, path=found) if self.place and found else None


def _load(place: Located, kind: str) -> Document:
    with place.surroundings.text(place.path) as text:
        value = next(json_text.values(text), Value(None, text.origin))
    if value.fault or manifest.artifact_kind(value.data) != kind:
        command = "test" if kind == runs.KIND else "docs generate"
        message = value.fault or f"this is not dbt's {kind}. Run dbt {command}, or move it."
        raise unreadable(value.origin, message)
    return value.data  # type: ignore[no-any-return]
