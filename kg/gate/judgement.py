"""The last check: a draft's new versions are expanded and held against the shapes."""

from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from pyoxigraph import Quad, RdfFormat, parse

from kg.findings import Finding, Origin
from kg.gate import explanation
from kg.gate.compiled.graphs import around
from kg.gate.compiled.shapes import CompiledShapes
from kg.gate.derivation import derive
from kg.gate.draft import Draft
from kg.gate.neighbourhood import Neighbourhood
from kg.ledger.ledger import Entry
from kg.model import files, identity, terms
from kg.model.entities import Entity
from kg.model.presentation import full_names
from kg.model.references import Directory
from kg.model.structure import Document

if TYPE_CHECKING:
    from kg.gate.shacl import Result


@dataclass(frozen=True, slots=True)
class Objection:
    """A SHACL result about one entity: a violation or a warning."""

    entity: Entity
    result: "Result"

    def finding(
        self, directory: Directory, origin: Origin | None = None, written: Document | None = None
    ) -> Finding:
        """Points into `written`, the statement just made, if the fault is there."""
        entity, result = self.entity, self.result
        path = explanation.pointer(result, entity, written) if written is not None else None
        if path is None:
            path = explanation.pointer(result, entity, entity.document) or ""
        message = explanation.message(result, directory)
        name = " -> ".join(full_names(entity, directory.entity))
        return Finding(message, path, name, entity.type.name, origin or Origin(), result.rdf)


@dataclass(frozen=True, slots=True)
class Verdict:
    """With no violation, `entry` may go to the ledger and `additions` to the graph."""

    entry: Entry
    additions: list[str]
    """For each entity that is new, its N-Triples."""
    violations: list[Objection]
    warnings: list[Objection]


@cache
def _shapes() -> list[Quad]:
    return list(parse(files.turtle(files.SHAPES), RdfFormat.TURTLE))


@cache
def _compiled() -> CompiledShapes:
    return CompiledShapes(_shapes())


def surely_conforms(graph: Neighbourhood, entity: Entity) -> bool:
    return _compiled().conforms(graph, graph.nodes(entity))


def addition(graph: Neighbourhood, entity: Entity) -> str:
    return "" if entity.deleted else "".join(terms.lines(graph.triples(entity)))


def judge(draft: Draft) -> Verdict:
    derivation = derive(draft)
    graph = Neighbourhood(draft)
    doubted = [e for e in derivation.to_check if not surely_conforms(graph, e)]
    objections = ask_pyshacl(graph, doubted) if doubted else []
    return Verdict(
        entry=draft.entry(derivation.changes),
        additions=[
            addition(graph, c.after) for c in derivation.changes if not (c.before or c.erased)
        ],
        violations=[each for each in objections if each.result.is_violation],
        warnings=[each for each in objections if not each.result.is_violation],
    )


def ask_pyshacl(graph: Neighbourhood, entities: list[Entity]) -> list[Objection]:
    from kg.gate import shacl  # Slow to import, and most writes do not need it.

    own = [quad for entity in entities for quad in terms.quads(graph.triples(entity))]
    pointed_at = {
        value
        for entity in entities
        for description in graph.nodes(entity).values()
        for values in description.values()
        for value in values
    }
    data = [*own, *terms.quads(around(graph, pointed_at, _compiled().reach))]
    results = shacl.validate(data, _shapes())
    by_id = {entity.id: entity for entity in entities}
    return [
        Objection(by_id[identity.id_of(result.focus_node)], result)
        for result in results
        if identity.id_of(result.focus_node) in by_id
    ]
