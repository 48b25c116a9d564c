"""The last check: a draft's new versions are expanded and held against the shapes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

from pyoxigraph import Quad, RdfFormat, parse

from kg.findings import NOWHERE, Finding, Origin
from kg.governance import violations as explanation
from kg.ledger.entries import Entry
from kg.model import identity, terms
from kg.model.entities import Change, Entity
from kg.model.model import BUILT_IN
from kg.model.presentation import full_names
from kg.model.references import Directory
from kg.model.structure import Document
from kg.shacl.compiled import CompiledShapes
from kg.shacl.shapes import ShapeResult
from kg.write.draft import Draft
from kg.write.expansion import Neighbourhood
from kg.write.merging import derive


@dataclass(frozen=True, slots=True)
class ValidationResult:
    """A SHACL result about one entity: a violation or a warning."""

    entity: Entity
    result: ShapeResult
    policy: str | None = None
    """A policy's result comes with its whole message."""
    causes: tuple[str, ...] = ()
    """The ids whose changes led to it, where those are not the entity's own."""

    def finding(
        self, directory: Directory, origin: Origin = NOWHERE, written: Document | None = None
    ) -> Finding:
        """Points into `written`, the statement just made, if the fault is there."""
        entity, result = self.entity, self.result
        path = explanation.pointer(result, entity, written) if written is not None else None
        if path is None:
            path = explanation.pointer(result, entity, entity.document) or ""
        message = result.message if self.policy else explanation.message(result, directory)
        name = " -> ".join(full_names(entity, directory.entity))
        finding = Finding(message, path, name, entity.type.name, policy=self.policy)
        return finding.at(origin).replace(shacl=result.rdf)


Watch = Callable[[Neighbourhood, Sequence[Change]], list[ValidationResult]]
"""What the users' own rules hold against changes that the ledger has yet to take."""


@dataclass(frozen=True, slots=True)
class CheckedBatch:
    """With no violation, `entry` may go to the ledger and `additions` to the graph."""

    entry: Entry
    additions: list[str]
    """For each entity that is new, its N-Triples."""
    violations: list[ValidationResult]
    warnings: list[ValidationResult]


@cache
def _shapes() -> list[Quad]:
    return list(parse(BUILT_IN.turtle("shapes"), RdfFormat.TURTLE))


@cache
def _compiled_shapes() -> CompiledShapes:
    return CompiledShapes(_shapes())


def surely_conforms(graph: Neighbourhood, entity: Entity) -> bool:
    return _compiled_shapes().passes(graph, graph.nodes(entity))


def addition(graph: Neighbourhood, entity: Entity) -> str:
    return "" if entity.deleted else "".join(terms.lines(graph.triples(entity)))


def judge(draft: Draft, watch: Watch | None) -> CheckedBatch:
    derivation = derive(draft)
    graph = Neighbourhood(draft)
    doubted = [e for e in derivation.to_check if not surely_conforms(graph, e)]
    objections = ask_pyshacl(graph, doubted) if doubted else []
    if watch and not any(each.result.is_violation for each in objections):
        objections += watch(graph, derivation.changes)
    return CheckedBatch(
        entry=draft.entry(derivation.changes),
        additions=[
            addition(graph, c.after) for c in derivation.changes if not (c.before or c.erased)
        ],
        violations=[each for each in objections if each.result.is_violation],
        warnings=[each for each in objections if not each.result.is_violation],
    )


def ask_pyshacl(graph: Neighbourhood, entities: list[Entity]) -> list[ValidationResult]:
    from kg.shacl import validator

    pieces = [graph.triples(entity) for entity in entities]
    pieces += [
        read for each in entities for read in _compiled_shapes().context(graph, graph.nodes(each))
    ]
    results = validator.validate((q for piece in pieces for q in terms.quads(piece)), _shapes())
    by_id = {entity.id: entity for entity in entities}
    return [
        ValidationResult(by_id[identity.id_of(result.focus_node)], result)
        for result in results
        if identity.id_of(result.focus_node) in by_id
    ]
