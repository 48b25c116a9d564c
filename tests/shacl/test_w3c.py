"""`validate` gives the reports that the W3C SHACL test suite expects."""

import io
from collections import Counter

import pytest
import rdflib
from rdflib.namespace import RDF, SH

from kg import Catalog, UsageError
from tests.builders import shared

TEST = rdflib.Namespace("http://www.w3.org/ns/shacl-test#")
MANIFEST = rdflib.Namespace("http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#")
COMPARED = (
    SH.focusNode,
    SH.resultPath,
    SH.value,
    SH.sourceConstraintComponent,
    SH.resultSeverity,
    SH.sourceShape,
)

EXCEPTIONS = {
    "core/property/uniqueLang-002": 'It wants "1"^^xsd:boolean not to count as true. rdflib makes the two one term.',
    "sparql/pre-binding/shapesGraph-001": "$shapesGraph is optional in SHACL, and refused, as SHACL then asks.",
}
"""Each case that differs, with its reason."""


def summary(graph, report):
    """Blank nodes count as alike, since the two graphs label them differently."""

    def part(result, name):
        value = graph.value(result, name)
        return "blank" if isinstance(value, rdflib.BNode) else value

    results = graph.objects(report, SH.result)
    return graph.value(report, SH.conforms), Counter(
        tuple(part(r, n) for n in COMPARED) for r in results
    )


def outcome(catalog, data, shapes):
    """One case imports DASH and uses nothing of it, so it is given an empty ontology of that name."""
    if "owl:imports <http://datashapes.org/dash>" in shapes.read_text():
        shapes = [
            shapes,
            io.BytesIO(f"<http://datashapes.org/dash> a <{rdflib.OWL.Ontology}> .".encode()),
        ]
    try:
        text = catalog.validate(data, shapes=shapes).as_turtle()
    except UsageError:
        return TEST.Failure
    graph = rdflib.Graph().parse(data=text, format="turtle")
    return summary(graph, graph.value(None, RDF.type, SH.ValidationReport))


@pytest.mark.filterwarnings("ignore:Parsing weird boolean")
@pytest.mark.parametrize(("part", "cases"), [("core", 98), ("sparql", 23)])
def test_validate_gives_the_reports_of_the_w3c_suite(part, cases):
    folder, differing, seen = shared("w3c-shacl").resolve(), set(), 0
    with Catalog.open(None) as catalog:
        for path in sorted((folder / part).rglob("*.ttl")):
            graph = rdflib.Graph().parse(path)
            for case in graph.subjects(RDF.type, TEST.Validate):
                action, result = (
                    graph.value(case, MANIFEST.action),
                    graph.value(case, MANIFEST.result),
                )
                files = (
                    graph.value(action, role).rpartition("/")[2]
                    for role in (TEST.dataGraph, TEST.shapesGraph)
                )
                expected = result if result == TEST.Failure else summary(graph, result)
                seen += 1
                if outcome(catalog, *map(path.with_name, files)) != expected:
                    differing.add(path.relative_to(folder).with_suffix("").as_posix())
    assert (seen, differing) == (cases, {name for name in EXCEPTIONS if name.startswith(part)})
