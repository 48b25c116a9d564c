"""Runs pySHACL, which has the last word on conformance and writes the reports on records."""

import logging
from collections.abc import Iterable
from importlib.resources import files

import pyshacl
import rdflib
from pyoxigraph import BlankNode, Literal, NamedNode, Quad, RdfFormat, parse
from pyshacl.errors import ReportableRuntimeError, ValidationFailure
from pyshacl.shapes_graph import ShapesGraph
from rdflib.namespace import OWL, SH, XSD
from rdflib.paths import MulPath

from kg.errors import UsageError
from kg.findings import ShaclResult
from kg.model import terms
from kg.model.terms import Term, shorten
from kg.shacl.shapes import Breach, ShapeResult

_DEEPEST = 60
"""The deepest nesting of shapes. SHACL's own shapes need more than pySHACL's default of 15."""

# Both libraries log what they also raise or report.
for _name in ("pyshacl-validate", "rdflib.term"):
    logging.getLogger(_name).disabled = True


def to_graph(triples: Iterable[Quad]) -> rdflib.Graph:
    graph = rdflib.Graph()
    for quad in triples:
        graph.add((_node(quad.subject), _node(quad.predicate), _node(quad.object)))
    return graph


def _node(node: object) -> rdflib.term.Node:
    if isinstance(node, NamedNode):
        return rdflib.URIRef(node.value)
    if isinstance(node, BlankNode):
        return rdflib.BNode(node.value)
    if not isinstance(node, Literal):
        raise UsageError("SHACL cannot check RDF 1.2 triple terms. Remove them.")
    datatype = rdflib.URIRef(node.datatype.value)
    if node.language or datatype == XSD.string:
        return rdflib.Literal(node.value, lang=node.language)
    return rdflib.Literal(node.value, datatype=datatype)


def _term(node: rdflib.term.Node | None) -> Term | None:
    if isinstance(node, rdflib.Literal):
        datatype = NamedNode(node.datatype) if node.datatype else None
        return terms.of(Literal(str(node), datatype=datatype, language=node.language))
    return None if node is None else f"_:{node}" if isinstance(node, rdflib.BNode) else f"<{node}>"


def validate(data: Iterable[Quad], shapes: Iterable[Quad]) -> list[ShapeResult]:
    """Validates data. Each call builds new graphs, because pySHACL changes the shapes graph."""
    shapes_graph = to_graph(shapes)
    imported = MulPath(OWL.imports, "+") / SH.declare
    for holder, declared in list(shapes_graph.subject_objects(imported)):
        shapes_graph.add((holder, SH.declare, declared))  # pySHACL does not follow the imports.
    try:
        _, report, _ = pyshacl.validate(
            to_graph(data), shacl_graph=shapes_graph, inplace=True, max_validation_depth=_DEEPEST
        )
    except Exception as error:  # pySHACL passes on whatever a bad pattern or query raises.
        raise UsageError(f"The shapes cannot be run: {error}") from error
    if isinstance(report, ValidationFailure):
        raise UsageError(f"The shapes cannot be run: {report.message}")
    return results(report)


def focus_nodes(
    data: Iterable[Quad], shapes: Iterable[Quad], *, only_active: bool = False
) -> set[Term]:
    """The nodes that the shapes target. With `only_active`, a deactivated shape targets none."""
    graph = to_graph(data)
    try:
        found = ShapesGraph(to_graph(shapes)).shapes
        active = (each for each in found if not (only_active and each.deactivated))
        return {str(_term(node)) for each in active for node in each.focus_nodes(graph)}
    except ReportableRuntimeError as error:
        raise UsageError(f"The shapes cannot be run: {error}") from error


def check_shapes(shapes: Iterable[Quad]) -> None:
    """Validates shapes against SHACL's own shapes for shapes."""
    own = (files("pyshacl") / "assets" / "shacl-shacl.ttl").read_bytes()
    for result in validate(shapes, parse(own, RdfFormat.TURTLE)):
        subject = " ".join(
            filter(None, (result.path and shorten(result.path), result.breach.value))
        )
        raise UsageError(f"this is not well-formed SHACL. {subject}: {result.message}".strip())


def results(report: rdflib.Graph) -> list[ShapeResult]:
    found = [_result(report, node) for node in report.objects(None, SH.result)]
    return sorted(found, key=lambda r: (r.focus_node, r.path or "", r.message, r.value or ""))


def _result(report: rdflib.Graph, node: rdflib.term.Node) -> ShapeResult:
    source = report.value(node, SH.sourceConstraint) or report.value(node, SH.sourceShape)
    component = str(report.value(node, SH.sourceConstraintComponent)).rpartition("#")[2]
    parameter = component[0].lower() + component[1:].removesuffix("ConstraintComponent")
    focus, value, path = (report.value(node, p) for p in (SH.focusNode, SH.value, SH.resultPath))
    messages = sorted(map(str, report.objects(node, SH.resultMessage)))
    return ShapeResult(
        Breach(str(_term(source)), parameter, str(_term(focus)), _term(value)),
        path=str(path) if isinstance(path, rdflib.URIRef) else None,
        message=messages[0] if messages else f"fails sh:{component}",
        is_violation=report.value(node, SH.resultSeverity) not in (SH.Warning, SH.Info),
        rdf=ShaclResult(node.n3(), report.cbd(node).serialize(format="nt")),
    )
