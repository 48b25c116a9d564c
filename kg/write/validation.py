"""Validation: a dry run of an ingestion, with the user's own shapes on top."""

from collections.abc import Iterable, Iterator
from importlib import import_module

from pyoxigraph import Quad, Store

from kg.errors import UnreadableError, UsageError
from kg.findings import Finding, Origin, reading_order
from kg.formats.base import OriginalInput
from kg.formats.inputs import Given, Reader
from kg.governance import linting, policies
from kg.governance.violations import ValidationResult
from kg.ledger.ledger import Ledger
from kg.model import identity, labels
from kg.model.documents import references
from kg.model.entities import Entity
from kg.model.expansion import expand
from kg.model.model import Model
from kg.model.records import RawGraph, Reading, Rejection
from kg.model.reports import ValidationReport
from kg.model.terms import of, quads, shorten
from kg.shacl.graphs import ShapesGraph
from kg.write.batch import Batch, Batches, StagedWrite, WriteContext
from kg.write.draft import Draft
from kg.write.ingestion import Ingestion
from kg.write.staging import StagedInput

_NO_TARGETS = "nothing here is in the catalog's vocabulary, so no shape applied. Use --shapes."
_NOT_TARGETED = "no shape applied, because none targets anything here. Check the prefixes."
_NO_FOCUS = "No shape targets anything in these files. Check the shapes' targets and prefixes."

_Results = Iterator[tuple[Finding, bool]]
"""Findings, each with whether it is a violation."""


class ValidationRun(StagedWrite[ValidationReport]):
    """A dry run. With a store in memory, a reference beyond the files is only a warning."""

    is_dry_run = is_bulk = has_records = True

    def __init__(self, context: WriteContext, staged: StagedInput, shapes: list[Quad]) -> None:
        if shapes:  # Importing pySHACL takes a while, so it is done before the lock is taken.
            import_module("kg.shacl.validator")
        self._targeted = _targeted_files(staged, shapes)
        if not (staged.types or staged.rows or staged.all_refused or self._targeted):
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
            data = _data_of(draft := Draft(self.context.ledger), origins, shapes)
            self._results += _on_records(draft, data, origins, shapes)
            self._results += _on_graphs(staged.graphs, shapes, staged.model)
            if not (self._targeted or _focus_nodes(data, shapes)):
                # RDF is given for the shapes to check. Records may hold nothing of their kind.
                self._results.append((Finding(_NO_FOCUS), bool(staged.graphs)))

    def result(self) -> ValidationReport:
        report, results = self._ingestion.report(), self._results
        unchecked = [
            Finding(_NOT_TARGETED if self._shapes else _NO_TARGETS, file=graph.file)
            for graph in self._input.graphs
            if not (graph.has_records or graph.file in self._targeted)
        ]
        # Results of the user's shapes may read alike, and still each is one of its own.
        violations = [*report.refused, *unchecked, *(f for f, violates in results if violates)]
        warnings = [*report.warnings, *(f for f, violates in results if not violates)]
        return ValidationReport(
            sorted(violations, key=reading_order), sorted(warnings, key=reading_order)
        )


def against_standard(ledger: Ledger, given: Given, name: str) -> ValidationReport:
    """The verdict of a standard alone, on each file as it came."""
    from kg.standards.conformance import verdict_of

    ledger.standards.bundle(name)  # It raises for an unknown name, before anything is read.
    verdicts = []

    def check(original: OriginalInput) -> Iterable[Reading]:
        verdicts.append(verdict_of(ledger.standards, name, original))
        return ()

    readings = list(Reader(directory=ledger, check=check, only_checks=True).read(given))
    violations = [each.finding for each in readings if isinstance(each, Rejection)]
    warnings = [each for each in readings if isinstance(each, Finding)]
    if not (verdicts or violations):
        violations.append(Finding("No shape applied, because no file was read."))
    for verdict in verdicts:
        violations += verdict.violations
        warnings += verdict.warnings
    return ValidationReport(
        sorted(violations, key=reading_order), sorted(warnings, key=reading_order)
    )


def _focus_nodes(data: list[Quad], shapes: list[Quad]) -> set[str]:
    if not (data and shapes):
        return set()
    from kg.shacl import validator

    return validator.focus_nodes(data, shapes)


def _targeted_files(staged: StagedInput, shapes: list[Quad]) -> set[str]:
    """The RDF files that say something of a node which the shapes target, or which it refers to."""
    graphs = staged.graphs
    focus = _focus_nodes(_as_written(graphs, staged.model), shapes) if shapes else set()
    if len(graphs) == 1 or not focus:
        return {graph.file for graph in graphs if focus}
    focus |= {of(q.object) for g in graphs for q in g.triples if str(q.subject) in focus}
    return {graph.file for graph in graphs if any(str(q.subject) in focus for q in graph.triples)}


def _as_written(graphs: list[RawGraph], model: Model) -> list[Quad]:
    data = [quad for graph in graphs for quad in graph.triples]
    return data + model.hierarchy if any(graph.has_records for graph in graphs) else data


def _data_of(draft: Draft, origins: dict[str, Origin], shapes: list[Quad]) -> list[Quad]:
    """The shapes see the files' entities, their edges, and all that those refer to."""
    listed = [draft[entity_id] for entity_id in origins]
    if not listed:
        return []
    referrers = (draft[i] for entity in listed for i in draft.ledger.referrers(entity.id))
    edges = [referrer for referrer in referrers if referrer.is_edge]
    entities = _with_referred(draft, listed + edges)
    data = [*(quad for entity in entities for quad in expand(entity)), *draft.model.hierarchy]
    return data + _entailed(entities, data, shapes, draft.model)


def _entailed(
    entities: list[Entity], data: list[Quad], shapes: list[Quad], model: Model
) -> list[Quad]:
    """The labels and inferred triples that the shapes name. A closed shape would mind others."""
    named = policies.mentioned(ShapesGraph(shapes), model)
    for fault in linting.unseen(named):
        raise UsageError(fault)
    updates = model.entailment.updates(named)
    if not updates and named.isdisjoint(labels.PROPERTIES):
        return []
    store = Store()
    store.extend([*data, *model.ontology])
    stated = set(store)  # The store rewrites literals, so `data` would not compare equal.
    store.extend(quad for entity in entities for quad in quads(labels.labelled(entity)))
    for update in updates:
        store.update(update)
    return [quad for quad in store if quad not in stated and str(quad.predicate) in named]


def _on_records(
    draft: Draft, data: list[Quad], origins: dict[str, Origin], shapes: list[Quad]
) -> _Results:
    from kg.shacl import validator

    for result in validator.validate(data, shapes) if data else ():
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
    data = _as_written(graphs, model)
    files = {getattr(q.subject, "value", ""): graph.file for graph in graphs for q in graph.triples}
    for result in validator.validate(data, shapes):
        origin = Origin(files.get(result.focus_node, graphs[0].file))
        path = shorten(result.path) if result.path else ""
        value = result.value or result.breach.value
        message = f"{result.message} ({value})" if value else result.message
        finding = Finding(message, path, result.focus_node).at(origin)
        yield finding.replace(shacl=result.rdf), result.is_violation
