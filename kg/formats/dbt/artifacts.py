"""Reads one of dbt's files together with those beside it."""

from collections.abc import Iterator, Set
from dataclasses import dataclass, field, replace
from pathlib import Path

from kg.findings import Finding, Origin
from kg.formats import json_text
from kg.formats.base import ReaderCache, StatementDirectory
from kg.formats.dbt import (
    CATALOG_FILE,
    MANIFEST_FILE,
    RESULTS_FILE,
    RESULTS_KIND,
    SOURCES_FILE,
    SOURCES_KIND,
    UnreadManifest,
    artifact_kind,
    builds,
    manifest,
    nodes,
    runs,
    targets,
)
from kg.formats.dbt.manifest import Project
from kg.formats.dbt.nodes import TablePath, folded
from kg.formats.dbt.runs import Cases
from kg.formats.dbt.stored import CATALOG_COMMAND, StoredNode
from kg.formats.file_system import FileLocation, printable
from kg.formats.json_text import Value
from kg.formats.text import unreadable
from kg.model import names
from kg.model.foreign.resolver import Resolver
from kg.model.records import Reading, Rejection
from kg.model.structure import Document
from kg.sql.traces import QueryTraces

_RESULTS = {RESULTS_KIND: RESULTS_FILE, SOURCES_KIND: SOURCES_FILE}
_COMMANDS = {"catalog": CATALOG_COMMAND, SOURCES_KIND: "dbt source freshness"}


@dataclass
class Projects:
    """Opens the manifests of one write."""

    directory: StatementDirectory
    resolver: Resolver
    source: str | None
    service: str | None
    has_moved: bool
    cache: ReaderCache
    _read: dict[str, dict[str, TablePath]] = field(default_factory=dict)
    """By project, where an earlier manifest of this write has its tables."""

    def open(self, data: Document, catalog: Document | None, file: str) -> Project | Rejection:
        """A manifest of another target than the stored one is refused as a whole."""
        project = manifest.project(data, catalog, file, self.source, self.service, self.resolver)
        try:
            earlier = project.continue_from(self.directory, has_moved=self.has_moved)
            source, before = _last_built(project, {} if self.has_moved else earlier)
            before = self._read.get(project.name, before)
            if targets.is_another(project.built, before):
                message = targets.refusal(project.name, source, project.built, before)
                message = message.encode(errors="replace").decode()
                return Rejection(Finding(message).at(project.origin), project.source)
        except nodes.MALFORMED as error:
            raise manifest.malformed(file, error) from error
        self._read[project.name] = {key: nodes.path(node) for key, node in project.built.items()}
        return project

    def readings(self, project: Project) -> Iterator[Reading]:
        """Traces only the models whose SQL or inputs have changed since the last ingestion."""
        name = f"traces of {project.name} from {project.source}"
        project.traces = QueryTraces(str(project.adapter), self.cache.get(name))
        yield from project.readings()
        if encoded := project.traces.encoded():
            self.cache.changed[name] = encoded


def _last_built(
    project: Project, earlier: dict[str, StoredNode]
) -> tuple[str, dict[str, TablePath]]:
    """The source that has the project, and its tables' paths. A person may have renamed those."""
    own = {
        key: node
        for key, node in earlier.items()
        if node.statement.lists
        and (node.model.get("dbtSourceProject"), node.model.get("uniqueId")) == (project.name, key)
    }
    sources = {node.statement.source for node in own.values()}
    source = project.source if project.source in sources or not sources else min(sources)
    paths = {}
    for key, node in own.items():
        named = tuple(names.split(node.table.full_name)[1:])
        given = nodes.path(project.built[key]) if key in project.built else ()
        if node.statement.source == source:
            paths[key] = named if folded(given) == folded(named) else node.path
    return source, paths


@dataclass(frozen=True, slots=True)
class Artifact:
    kind: str
    data: Document
    name: str
    place: FileLocation | None

    def readings(self, named: Set[Path], projects: Projects | None) -> Iterator[Reading]:
        """`named` are all given files. Without `projects`, a manifest is handed on as it is."""
        origin, other = Origin(self.name), self._beside(MANIFEST_FILE)
        is_named = other is not None and other.key in named
        is_run = self.kind in _RESULTS and projects is not None
        if self.kind == "manifest":
            yield from self._manifest(projects)
        elif is_run and other and projects:
            usual = self._beside(_RESULTS[self.kind])
            if not (is_named and usual and self.place and usual.key == self.place.key):
                data = _load(other, "manifest")
                project = projects.open(data, None, printable(other.path))
                if isinstance(project, Rejection):
                    yield project
                elif self.kind == SOURCES_KIND:
                    yield from builds.freshness(project, self.data, origin)
                else:
                    yield from _cases(project, data, self.data, origin, only_run=True)
        elif not is_named:
            cure = "Put its manifest.json beside it" if is_run else "Give its manifest.json instead"
            raise unreadable(origin, f"this is dbt's {self.kind} file. {cure}.")
        elif self.kind != "catalog":
            yield Finding(f"dbt's {self.kind} file is not read.").at(origin)

    def _manifest(self, projects: Projects | None) -> Iterator[Reading]:
        catalog = self._beside(CATALOG_FILE)
        entries = _load(catalog, "catalog") if catalog else None
        place = self._beside(RESULTS_FILE)
        run = _load(place, RESULTS_KIND) if place else {"results": []}
        leftovers = frozenset(runs.leftovers(run, self.data))
        if projects is None:
            yield UnreadManifest(self.name, self.data, entries, leftovers)
            return
        project = projects.open(self.data, entries, self.name)
        if isinstance(project, Rejection):
            yield project
            return
        origin = Origin(printable(place.path) if place else self.name)
        project.queries.leftovers = leftovers
        project.queries.failed = runs.failed(run, self.data)
        yield from _cases(project, self.data, run, origin, only_run=False)
        if place := self._beside(SOURCES_FILE):
            checks = _load(place, SOURCES_KIND)
            yield from builds.freshness(project, checks, Origin(printable(place.path)))
        yield from projects.readings(project)

    def _beside(self, name: str) -> FileLocation | None:
        found = self.place and self.place.file_system.beside(self.place.path, name)
        return replace(self.place, path=found) if self.place and found else None


def _cases(
    project: Project, data: Document, run: Document, origin: Origin, *, only_run: bool
) -> Iterator[Reading]:
    results = runs.results(run, origin)
    built = builds.of_nodes(run, origin)
    if (results or built) and runs.is_of_another_target(run, data, project.built):
        message = (
            "it ran on other tables than the manifest's, as in another target, so its "
            "results are left out. Give the manifest of the same run."
        )
        yield Finding(message).at(origin)
        results, built = {}, {}
    yield from Cases(project, results, built, origin).readings(only_run=only_run)
    yield from builds.reports(project, built)


def _load(place: FileLocation, kind: str) -> Document:
    with place.file_system.text(place.path) as text:
        value = next(json_text.values(text), Value(None, text.origin))
    if value.fault or artifact_kind(value.data) != kind:
        command = _COMMANDS.get(kind, "dbt build")
        message = value.fault or f"this is not dbt's {kind}. Move it away, or run {command}."
        raise unreadable(value.origin, message)
    return value.data  # type: ignore[no-any-return]
