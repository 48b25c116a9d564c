"""pySHACL: the authority on conformance, and the author of every result."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass

import pyshacl
import rdflib
from pyoxigraph import BlankNode, Literal, NamedNode, Quad
from pyshacl.errors import ValidationFailure
from rdflib.namespace import SH, XSD

from kg.errors import UsageError
from kg.findings import ShaclResult

# Both libraries log what they also raise or report.
for _name in ("pyshacl-validate", "rdflib.term"):
    logging.getLogger(_name).disabled = True


@dataclass(frozen=True, slots=True)
class Result:
    focus_node: str
    path: str | None
    """The property, where the path is a single one."""
    value: str | None
    """The offending value, where it is an IRI."""
    message: str
    is_violation: bool
    rdf: ShaclResult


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


def validate(data: Iterable[Quad], shapes: Iterable[Quad]) -> list[Result]:
    """Each call has graphs of its own, because pySHACL changes the shapes graph."""
    shapes_graph = to_graph(shapes)
    try:
        _, report, _ = pyshacl.validate(to_graph(data), shacl_graph=shapes_graph, inplace=True)
    except Exception as error:  # pySHACL passes on whatever a bad pattern or query raises.
        raise UsageError(f"The shapes cannot be run: {error}") from error
    if isinstance(report, ValidationFailure):
        raise UsageError(f"The shapes cannot be run: {report.message}")
    results = [_result(report, node) for node in report.objects(None, SH.result)]
    return sorted(results, key=lambda r: (r.focus_node, r.path or "", r.message, r.value or ""))


def _result(report: rdflib.Graph, node: rdflib.term.Node) -> Result:
    def iri(predicate: rdflib.URIRef) -> str | None:
        value = report.value(node, predicate)
        return str(value) if isinstance(value, rdflib.URIRef) else None

    messages = sorted(map(str, report.objects(node, SH.resultMessage)))
    component = str(report.value(node, SH.sourceConstraintComponent)).rpartition("#")[2]
    return Result(
        focus_node=str(report.value(node, SH.focusNode)),
        path=iri(SH.resultPath),
        value=iri(SH.value),
        message=messages[0] if messages else f"fails sh:{component}",
        is_violation=report.value(node, SH.resultSeverity) not in (SH.Warning, SH.Info),
        rdf=ShaclResult(node.n3(), report.cbd(node).serialize(format="nt")),
    )
