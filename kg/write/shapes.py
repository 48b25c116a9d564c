"""The pass `check_shapes`: validates by the compiled built-in shapes, and pySHACL in doubt."""

from functools import cache

from pyoxigraph import Quad, RdfFormat, parse

from kg.governance.violations import ValidationResult
from kg.model import identity, terms
from kg.model.entities import Entity
from kg.model.model import BUILT_IN
from kg.shacl.compiled import CompiledShapes
from kg.write.batch import Batch
from kg.write.expansion import Neighbourhood


def check_shapes(batch: Batch) -> None:
    graph = batch.graph
    if doubted := [each for each in batch.merger.to_check() if not surely_conforms(graph, each)]:
        batch.results += ask_pyshacl(graph, doubted)


@cache
def _shapes() -> list[Quad]:
    return list(parse(BUILT_IN.turtle("shapes"), RdfFormat.TURTLE))


@cache
def _compiled_shapes() -> CompiledShapes:
    return CompiledShapes(_shapes())


def surely_conforms(graph: Neighbourhood, entity: Entity) -> bool:
    return _compiled_shapes().passes(graph, graph.nodes(entity))


def ask_pyshacl(graph: Neighbourhood, entities: list[Entity]) -> list[ValidationResult]:
    from kg.shacl import validator

    pieces = [graph.of_fields(entity) for entity in entities]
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
