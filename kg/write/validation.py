"""Validation: a dry run of an ingestion, with the user's own shapes on top."""

from collections.abc import Iterable, Iterator

from pyoxigraph import Quad

from kg.errors import UnreadableError
from kg.findings import Finding, Origin, reading_order
from kg.governance.violations import ValidationResult
from kg.model import identity
from kg.model.documents import references
from kg.model.entities import Entity
from kg.model.expansion import expand
from kg.model.model import Model
from kg.model.records import RawGraph
from kg.model.reports import ValidationReport
from kg.model.terms import shorten
from kg.write.batch import Batch, Batches, StagedWrite, WriteContext
from kg.write.draft import Draft
from kg.write.ingestion import Ingestion
from kg.write.staging import StagedInput

_NO_TARGETS = "nothing here is in the catalog's vocabulary, so no shape applied. Use --shapes."
_NO_FOCUS = "No shape targets anything in these files. Check the shapes' targets and prefixes."

_Results = Iterator[tuple[Finding, bool]]
"""Findings, each with whether it is a violation."""


class ValidationRun(StagedWrite[ValidationReport]):
    """A dry run. With a store in memory, a reference beyond the files is only a warning."""

    is_dry_run = is_bulk = has_records = True

    def __init__(self, context: WriteContext, staged: StagedInput, shapes: list[Quad]) -> None:
        if not (staged.types or staged.all_refused or _is_targeted(staged.graphs, shapes)):
            cause = (
                "These files hold nothing to validate. Give records, or RDF and --shapes for it."
            )
            raise UnreadableError(_NO_FOCUS if shapes and staged.graphs else cause)
        super().__init__(context)
        self._input, self._shapes = staged, shapes
        tolerant = context.store.folder is None
        self._ingestion = ingestion = Ingestion(
            context, staged, None, tolerant=tolerant, retires=False
        )
        self.author, self.warnings = None, ingestion.warnings
        self.listed_addresses = ingestion.listed_addresses
        self._results: list[tuple[Finding, bool]] = []

    def batches(self) -> Batches[None]:
        return self._ingestion.batches()

    def add(self, batch: Batch) -> None:
        self._ingestion.add(batch)

    def finish(self) -> None:
        self._ingestion.finish()
        staged, shapes = self._input, self._shapes
        if shapes:
            rdf_files = {graph.file for graph in staged.graphs}
            origins = {i: o for i, o in staged.buffer.origins().items() if o.file not in rdf_files}
            self._results += _on_records(Draft(self.context.ledger), origins, shapes)
            self._results += _on_graphs(staged.graphs, shapes, staged.model)

    def result(self) -> ValidationReport:
        report, results = self._ingestion.report(), self._results
        notes = [
            Finding(_NO_TARGETS, file=graph.file)
            for graph in self._input.graphs
            if not (graph.has_records or self._shapes)
        ]
        # Results of the user's shapes may read alike, and still each is one of its own.
        violations = [*report.refused, *(f for f, violates in results if violates)]
        warnings = [*report.warnings, *notes, *(f for f, violates in results if not violates)]
        return ValidationReport(
            sorted(violations, key=reading_order), sorted(warnings, key=reading_order)
        )


def _is_targeted(graphs: list[RawGraph], shapes: list[Quad]) -> bool:
    from kg.shacl import validator

    return validator.has_focus_nodes((q for graph in graphs for q in graph.triples), shapes)


def _on_records(draft: Draft, origins: dict[str, Origin], shapes: list[Quad]) -> _Results:
    """The shapes see the files' entities, their edges, and all that those refer to."""
    from kg.shacl import validator

    listed = [draft[entity_id] for entity_id in origins]
    if not listed:
        return
    referrers = (draft[i] for entity in listed for i in draft.ledger.referrers(entity.id))
    edges = [referrer for referrer in referrers if referrer.is_edge]
    data = [q for entity in _with_referred(draft, listed + edges) for q in expand(entity)]
    for result in validator.validate([*data, *draft.model.hierarchy], shapes):
        if origin := origins.get(identity.id_of(result.focus_node)):
            found = ValidationResult(draft[identity.id_of(result.focus_node)], result)
            yield found.finding(draft, origin), result.is_violation


def _with_referred(draft: Draft, entities: Iterable[Entity]) -> list[Entity]:
    found: dict[str, Entity] = {}
    waiting = list(entities)
    while waiting:
        entity = waiting.pop()
        if entity.id not in found and not entity.deleted:
            found[entity.id] = entity
            pointed_at = references(entity.type.structure, entity.document)
            waiting += (draft[identity.id_of(iri)] for _, iri in pointed_at)
    return list(found.values())


def _on_graphs(graphs: list[RawGraph], shapes: list[Quad], model: Model) -> _Results:
    """RDF is validated against the user's shapes as it was written."""
    from kg.shacl import validator

    if not graphs:
        return
    data = [quad for graph in graphs for quad in graph.triples]
    if any(graph.has_records for graph in graphs):
        data += model.hierarchy
    files = {getattr(q.subject, "value", ""): graph.file for graph in graphs for q in graph.triples}
    for result in validator.validate(data, shapes):
        origin = Origin(files.get(result.focus_node, graphs[0].file))
        path = shorten(result.path) if result.path else ""
        value = result.value or result.breach.value
        message = f"{result.message} ({value})" if value else result.message
        finding = Finding(message, path, result.focus_node).at(origin)
        yield finding.replace(shacl=result.rdf), result.is_violation
