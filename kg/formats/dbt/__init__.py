"""dbt's `manifest.json`, with the `catalog.json`, `run_results.json` and `sources.json` there."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from kg.findings import Origin
from kg.formats import json_text
from kg.formats.base import Format, InputFile
from kg.formats.file_system import DISK
from kg.formats.text import unreadable
from kg.model.records import Reading, ReadsCatalog, UnreadFile
from kg.model.structure import Document

if TYPE_CHECKING:
    from kg.formats.dbt.artifacts import Projects

MANIFEST_FILE, CATALOG_FILE, RESULTS_FILE = "manifest.json", "catalog.json", "run_results.json"
RESULTS_KIND = "run-results"
SOURCES_FILE, SOURCES_KIND = "sources.json", "sources"


@dataclass(frozen=True, slots=True)
class UnreadManifest(UnreadFile):
    """A manifest and the catalog beside it, which `check` compares with production's."""

    catalog: Document | None
    leftovers: frozenset[str] = frozenset()
    """The nodes whose compiled SQL is from some earlier run."""


class DbtFormat(Format):
    keys = ("metadata",)
    accepts_nan = True
    _projects: "Projects | None" = None

    @classmethod
    def claims(cls, data: Document) -> bool:
        return bool(artifact_kind(data))

    @classmethod
    def files_in(cls, folder: Path) -> list[Path]:
        """A project's folder and its target folder both stand for the manifest."""
        if (folder / "dbt_project.yml").is_file():
            if found := DISK.beside(folder / "target" / MANIFEST_FILE, MANIFEST_FILE):
                return [found]
            message = "there is no target/manifest.json. Run dbt build."
            raise unreadable(Origin(str(folder)), message)
        found = DISK.beside(folder / MANIFEST_FILE, MANIFEST_FILE)
        return [found] if found and _is_manifest(found) else []

    @classmethod
    def files_beside(cls, path: Path, start: str) -> Iterable[Path]:
        if "dbt_schema_version" not in start:
            return ()
        is_results = any(f"/dbt/{kind}/" in start for kind in (RESULTS_KIND, SOURCES_KIND))
        wanted = [MANIFEST_FILE] if is_results else [CATALOG_FILE, RESULTS_FILE, SOURCES_FILE]
        return filter(None, (DISK.beside(path, name) for name in wanted))

    def source_of_records(self) -> str | None:
        return self.context.source

    def read_object(self, data: Document, origin: Origin, file: InputFile) -> Iterator[Reading]:
        from kg.formats.dbt.artifacts import Artifact, Projects

        context = self.context
        context.has_other_inputs = True
        if not context.is_for_check and self._projects is None:
            yield ReadsCatalog(is_slow=True)
            resolver, options = context.resolver, (context.source, context.service, context.moved)
            assert context.directory is not None
            self._projects = Projects(context.directory, resolver, *options, context.cache)
        artifact = Artifact(str(artifact_kind(data)), data, file.name, file.location)
        yield from artifact.readings(context.given_files, self._projects)


def artifact_kind(data: object) -> str | None:
    """`manifest`, `catalog` or another of dbt's files, if this is one."""
    metadata = data.get("metadata") if isinstance(data, dict) else None
    version = metadata.get("dbt_schema_version") if isinstance(metadata, dict) else None
    return [None, *version.split("/")][-2] if isinstance(version, str) else None


def _is_manifest(path: Path) -> bool:
    with DISK.text(path) as text:
        first = next(json_text.values(text), None)
    return first is not None and artifact_kind(first.data) == "manifest"
