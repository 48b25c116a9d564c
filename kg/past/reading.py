"""The catalog's reads, as of a time. Nothing that keeps no history is part of them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING, BinaryIO

from kg.errors import UsageError
from kg.formats.export.options import ExportOptions, ExportReport
from kg.graph import lineage
from kg.graph.results import Direction, Lineage
from kg.graph.whole_query import Filters
from kg.ledger.past import PastLedger
from kg.model import filters
from kg.model.finder import Ref
from kg.model.presentation import present_subject
from kg.model.sparql import QueryLimits, ResultFile
from kg.model.structure import Document
from kg.model.times import Moment, parse_time
from kg.past.finder import find_then
from kg.runtime.store import Store

if TYPE_CHECKING:
    from kg.model.scenes import PictureOptions, Scene


class Past:
    """`Catalog` says what each method does."""

    def __init__(self, store: Store, moment: Moment) -> None:
        self._store = store
        self._time = parse_time(moment)

    def get(self, ref: Ref, *, deleted: bool, secrets: bool) -> Document:
        if secrets:  # An old sample may hold what today's tags would mask.
            raise UsageError("Secrets and samples are not shown as of a time. Ask for today's.")
        with self._store.ledger.as_of(self._time) as past:
            subject = find_then(past, ref, deleted=deleted)
            return present_subject(subject, past.entity, secrets=False)

    def lineage(self, ref: Ref, direction: Direction, depth: int | None, *, edges: bool) -> Lineage:
        with self._store.past.at(self._time) as (past, graph):
            root = find_then(past, ref)
            return lineage.lineage(graph.store, past, root, direction, depth, with_edges=edges)

    def scene(self, ref: Ref, viewpoint: "PictureOptions") -> "Scene":
        from kg.pictures.composition import compose

        with self._store.past.at(self._time) as (past, graph):
            return compose(graph.store, past, find_then(past, ref), viewpoint)

    def impact(
        self,
        ref: Ref,
        depth: int | None,
        type_name: str | None,
        owner: Ref | None,
        tag: Ref | None,
        *,
        edges: bool,
    ) -> Lineage:
        with self._store.past.at(self._time) as (past, graph):
            wanted, root = Filters.of(past, type_name, owner, tag, find_then), find_then(past, ref)
            return lineage.impact(
                graph.store, past, root, depth, wanted, with_edges=edges, with_warnings=True
            )

    def sparql(
        self,
        query: str,
        limits: QueryLimits,
        solutions_as: str,
        graphs_as: str,
    ) -> ResultFile:
        with self._store.past.at(self._time) as (past, graph):
            sandbox, formats = self._store.sandbox, (solutions_as, graphs_as)
            return sandbox.run(query, limits, *formats, (graph, past.model))

    def export(self, open_output: Callable[[], BinaryIO], options: ExportOptions) -> ExportReport:
        from kg.formats.export.exporter import export

        with self._related(options.lineage) as (past, related):
            options = replace(
                options,
                services=tuple(_iri(past, "service", each) for each in options.services),
                domains=tuple(_iri(past, "domain", each) for each in options.domains),
            )
            return export(past, options, related, open_output, self._store.progress)

    @contextmanager
    def _related(self, ref: Ref | None) -> Iterator[tuple[PastLedger, set[str] | None]]:
        """Only an export that is limited to an asset's lineage needs the graph."""
        if ref is None:
            with self._store.ledger.as_of(self._time) as past:
                yield past, None
            return
        with self._store.past.at(self._time) as (past, graph):
            root = find_then(past, ref)
            answer = lineage.lineage(graph.store, past, root, "both", None, with_edges=False)
            yield past, {asset.id.partition("#")[0] for asset in (answer.root, *answer.nodes)}


def _iri(past: PastLedger, kind: filters.Kind, ref: Ref) -> str:
    return filters.entity(past, kind, ref, finder=find_then).iri
