"""The Python API. Each method is named as its command is, and delegates."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Self

from kg.errors import UsageError
from kg.formats import export
from kg.formats.export import ExportFormat
from kg.formats.output import Output, writing_to
from kg.graph import lineage, sparql, verification
from kg.graph.answers import Direction, Lineage
from kg.graph.sparql import QueryResult
from kg.graph.verification import Verification
from kg.graph.whole_query import Filters
from kg.ledger.sources import SourceStatus
from kg.model.finder import Ref, find, find_entity
from kg.model.history import Version, history
from kg.model.presentation import present_subject
from kg.model.records import Inputs
from kg.model.structure import Document
from kg.progress import Progress, silent, tracked
from kg.store import LEDGER_FILE, Store
from kg.writing.reports import IngestReport, ValidationReport
from kg.writing.requests import Edit, IngestOptions

if TYPE_CHECKING:
    from kg.writing.writer import Writer


class Catalog:
    """An open catalog. Use it from one thread at a time, and close it: it holds its folder."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._ledger = store.ledger

    @cached_property
    def _writer(self) -> "Writer":
        from kg.writing.writer import Writer

        return Writer(self._store)

    @classmethod
    def open(
        cls, path: str | os.PathLike[str] | None, *, wait: float = 5, progress: Progress = silent
    ) -> Self:
        """Opens or creates the catalog in a folder. With `None` it lives in memory.

        If another process holds the folder, this waits `wait` seconds for it.
        """
        catalog = cls(Store(None if path is None else Path(path), progress, wait))
        try:
            if catalog._ledger.head == 0:
                catalog._writer.seed()
        except BaseException:
            catalog.close()
            raise
        return catalog

    @staticmethod
    def exists(path: str | os.PathLike[str]) -> bool:
        """Whether a folder holds a catalog."""
        return os.path.lexists(Path(path) / LEDGER_FILE)

    def close(self) -> None:
        self._store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def ingest(
        self,
        *paths: Inputs,
        source: str | None = None,
        service: str | None = None,
        sync: bool = False,
        force: bool = False,
        atomic: bool = False,
        dry_run: bool = False,
    ) -> IngestReport:
        """Stores each valid record, and lists the others. An input may be a record itself."""
        options = IngestOptions(source, service, sync, force, atomic, dry_run)
        return self._writer.ingest(paths, options)

    def validate(self, *paths: Inputs, shapes: Inputs = ()) -> ValidationReport:
        """Checks as `ingest` would, and against the SHACL in `shapes`. Stores nothing."""
        return self._writer.validate(paths, shapes)

    def get(self, ref: Ref, *, deleted: bool = False, secrets: bool = False) -> Document:
        """An entity or a column. `secrets` adds connection settings and sample data."""
        subject = find(self._ledger, ref, deleted=deleted)
        return present_subject(subject, self._ledger.entity, secrets=secrets)

    def history(self, ref: Ref) -> list[Version]:
        """Newest first."""
        entity = find_entity(self._ledger, ref, deleted=True)
        return history(self._ledger.versions(entity.id), lru_cache(self._ledger.entity))

    def edit(
        self,
        ref: Ref,
        *,
        description: str | None = None,
        tags: Sequence[Ref] = (),
        owners: Sequence[Ref] = (),
        remove_tags: Sequence[Ref] = (),
        remove_owners: Sequence[Ref] = (),
    ) -> Document:
        """A person's change to an entity or a column. Returns the entity."""
        given = (tags, owners, remove_tags, remove_owners)
        lists = ((each,) if isinstance(each, str | dict) else tuple(each) for each in given)
        return self.get(self._writer.edit(ref, Edit(description, *lists)))

    def rename(self, ref: Ref, name: str) -> Document:
        """The old name keeps working, in reads and in ingestion."""
        return self.get(self._writer.rename(ref, name))

    def delete(self, ref: Ref, *, hard: bool = False, recursive: bool = False) -> int:
        """Returns how many entities were deleted."""
        return self._writer.delete(ref, hard=hard, recursive=recursive)

    def undelete(self, ref: Ref) -> Document:
        return self.get(self._writer.undelete(ref))

    def lineage(
        self, ref: Ref, *, direction: Direction = "up", depth: int | None = None
    ) -> Lineage:
        root = find(self._ledger, ref)
        with self._store.graph.reading() as graph:
            return lineage.lineage(graph, root, direction, depth)

    def impact(
        self,
        ref: Ref,
        *,
        depth: int | None = None,
        type: str | None = None,
        owner: Ref | None = None,
        tag: Ref | None = None,
    ) -> Lineage:
        """All that is downstream, with who to tell. The filters pick from it, and stop no path."""
        root = find(self._ledger, ref)
        filters = Filters.of(self._ledger, type, owner, tag)
        with self._store.graph.reading() as graph:
            return lineage.impact(graph, root, depth, filters)

    def sparql(self, query: str) -> QueryResult:
        with self._store.graph.reading() as graph:
            return sparql.run(graph, query)

    def export(self, output: Output, *, format: ExportFormat = "jsonld") -> int:
        """Streams the live catalog, and returns how many entities and edges that is."""
        if format not in export.WRITERS:
            raise UsageError(f'Unknown format "{format}". Use one of: {", ".join(export.WRITERS)}.')
        total = self._ledger.count_live()
        entities = tracked(self._ledger.live_entities(), self._store.progress, "Exporting", total)
        with writing_to(output) as stream:
            export.WRITERS[format](entities, lru_cache(4096)(self._ledger.entity), stream)
        return total

    def sources(self) -> list[SourceStatus]:
        return self._ledger.sources.all()

    def remove_source(self, source: str) -> int:
        """Retracts all that a source said. Returns how many entities and edges that deleted."""
        return self._writer.remove_source(source)

    def verify(self) -> Verification:
        with self._store.graph.reading() as graph:
            return verification.verify(self._ledger, graph, self._store.progress)

    def rebuild(self) -> Verification:
        """Makes the graph anew from the ledger, and verifies it."""
        self._store.graph.rebuild()
        return self.verify()
