"""A compiled shape gives the results that pySHACL does, or none at all."""

from contextlib import suppress

import pyshacl
import pytest
import rdflib
from hypothesis import given, settings
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse
from rdflib.namespace import SH

from kg import UsageError
from kg.model import terms
from kg.shacl import validator
from kg.shacl.compiled import CompiledShapes
from kg.shacl.graphs import PredicatePath, RepeatedPath, ShapesGraph, UndecidedError
from kg.shacl.reads import Reads
from kg.shacl.shapes import Compiler
from kg.write import shapes as write_shapes
from tests.builders import entity, shared, table

TEST = rdflib.Namespace("http://www.w3.org/ns/shacl-test#")
MANIFEST = rdflib.Namespace("http://www.w3.org/2001/sw/DataAccess/tests/test-manifest#")
PREFIXES = "@prefix sh: <http://www.w3.org/ns/shacl#> . @prefix : <urn:> . @prefix xsd: <http://www.w3.org/2001/XMLSchema#> ."


class WholeGraph:
    def __init__(self, triples):
        self.nodes = terms.index(triples)

    def about(self, node):
        return self.nodes.get(node, {})

    def values(self, node, predicate):
        return self.about(node).get(predicate, [])

    def subjects(self, predicate, value):
        if "^^" in value:
            raise UndecidedError  # Unlike a catalog, these graphs spell one number in several ways.
        return [node for node in self.nodes if value in self.values(node, predicate)]

    def classes(self, node):
        own = self.about(node).get(terms.TYPE, [])
        above = RepeatedPath(PredicatePath(terms.iri("rdfs:subClassOf")), "*")
        return {each for kind in own for each in above.follow(self, kind)}


def accepts(shapes, data):
    compiled, graph = CompiledShapes(shapes), WholeGraph(data)
    nodes = {
        n: graph.about(n) | {terms.TYPE: list(graph.classes(n))}
        if graph.classes(n)
        else graph.about(n)
        for n in (*graph.nodes, *compiled.target_nodes)
    }
    return compiled.passes(graph, nodes)


def w3c_cases():
    for path in sorted(shared("w3c-shacl").rglob("*.ttl")):
        graph = rdflib.Graph().parse(path)
        for case in graph.subjects(rdflib.RDF.type, TEST.Validate):
            action, result = graph.value(case, MANIFEST.action), graph.value(case, MANIFEST.result)
            files = [graph.value(action, role) for role in (TEST.shapesGraph, TEST.dataGraph)]
            read = {
                f: list(
                    parse(path=path.with_name(f.rpartition("/")[2]), base_iri=str(f), lenient=True)
                )
                for f in files
            }
            yield (
                path,
                read[files[0]],
                read[files[1]],
                graph.value(result, SH.conforms) == rdflib.Literal(True),
                set(graph.objects(None, SH.focusNode)),
            )


def without_violations(data, shapes, offenders):
    """The case without the nodes that it expects to fail, which mostly leaves it conforming."""
    gone = {node.n3() for node in offenders}

    def is_kept(quad):
        is_target = quad.predicate.value == str(SH.targetNode)
        return str(quad.object) not in gone if is_target else str(quad.subject) not in gone

    return [*filter(is_kept, shapes)], [*filter(is_kept, data)]


def pyshacl_accepts(shapes, data):
    """Whether pySHACL accepts the data, or `None` if it fails, as on ordering a blank node."""
    try:
        return (
            pyshacl.validate(validator.to_graph(data), shacl_graph=validator.to_graph(shapes))[0]
            is True
        )
    except Exception:
        return None


def test_compiled_shapes_accept_only_conforming_w3c_cases():
    """The counts are those in docs/performance.md."""
    counts = dict.fromkeys(
        ["cases", "conforming", "decided", "conforming once mended", "decided once mended"], 0
    )
    for path, shapes, data, conforms, offenders in w3c_cases():
        decided = accepts(shapes, data)
        assert conforms or not decided, path
        assert not decided or pyshacl_accepts(shapes, data), path
        better = without_violations(data, shapes, offenders)
        is_better, is_decided = (
            not conforms and check(*better) for check in (pyshacl_accepts, accepts)
        )
        assert is_better or not is_decided, path
        for name, count in zip(counts, (1, conforms, decided, is_better, is_decided), strict=True):
            counts[name] += bool(count)
    assert list(counts.values()) == [121, 4, 2, 100, 63]


PATHS = [
    ":p",
    ":q",
    "(:p :q)",
    "[sh:alternativePath (:p :q)]",
    "[sh:oneOrMorePath :p]",
    "[sh:zeroOrMorePath :p]",
    "[sh:zeroOrOnePath :q]",
    "[sh:inversePath :p]",
    "[sh:inversePath [sh:oneOrMorePath :p]]",
    "(:p [sh:inversePath :q])",
]
VALUES = [
    ":a",
    ":b",
    ":C",
    "1",
    "2",
    '"01"^^xsd:integer',
    "1.0",
    "1.5",
    "1.5e0",
    '"2024-02-01"^^xsd:date',
    '"2024-02-30"^^xsd:date',
    "true",
    '"1"^^xsd:boolean',
    '"x"^^xsd:integer',
    '""',
    '"ab"',
    '"ab"@en',
    "_:n",
]
CONSTRAINTS = [
    *(
        f"sh:{name} {n}"
        for name in ("minLength", "maxLength", "minInclusive", "maxExclusive")
        for n in (1, 2)
    ),
    *(f"sh:{name} :q" for name in ("equals", "disjoint")),
    *(f"sh:datatype xsd:{name}" for name in ("string", "integer", "boolean", "decimal", "date")),
    *("sh:minExclusive 1.0", "sh:maxInclusive 1.5e0", 'sh:minInclusive "2024-02-01"^^xsd:date'),
    *(f"sh:nodeKind sh:{name}" for name in ("IRI", "Literal", "BlankNodeOrIRI")),
    *(
        "sh:class :C",
        "sh:hasValue 1",
        "sh:hasValue :a",
        'sh:in (:a 1 "ab")',
        'sh:pattern "^a"',
        'sh:pattern "^A" ; sh:flags "i"',
    ),
    *("sh:closed true", "sh:deactivated true"),
]
ON_PATHS = [
    "sh:minCount 1",
    "sh:minCount 2",
    "sh:maxCount 0",
    "sh:maxCount 1",
    "sh:lessThan :q",
    "sh:lessThanOrEquals :q",
    "sh:uniqueLang true",
]
SHAPES = st.recursive(
    st.sampled_from(CONSTRAINTS),
    lambda inner: st.one_of(
        st.builds(
            "sh:property [sh:path {} ; {}]".format,
            st.sampled_from(PATHS),
            inner | st.sampled_from(ON_PATHS),
        ),
        st.builds("sh:{} ([{}] [{}])".format, st.sampled_from(["or", "and", "xone"]), inner, inner),
        st.builds(
            "sh:or ([sh:path {} ; {}] [{}])".format,
            st.sampled_from(PATHS),
            st.sampled_from(ON_PATHS),
            inner,
        ),
        st.builds("sh:{} [{}]".format, st.sampled_from(["node", "not"]), inner),
        st.builds(
            "sh:property [sh:path {} ; sh:qualifiedValueShape [{}] ; sh:qualified{}Count 1]".format,
            st.sampled_from(PATHS),
            inner,
            st.sampled_from(["Min", "Max"]),
        ),
    ),
    max_leaves=3,
)
TRIPLES = st.builds(
    "{} {} {} .".format,
    st.sampled_from([":a", ":b"]),
    st.sampled_from([":p", ":q"]),
    st.sampled_from(VALUES),
) | st.just(":a a :C .")
TARGETS = [
    "sh:targetNode :a",
    "sh:targetClass :C",
    "sh:targetSubjectsOf :p",
    "sh:targetObjectsOf :p",
]


def triples(text):
    return list(parse(PREFIXES + text, RdfFormat.TURTLE))


@settings(max_examples=800)
@given(st.sampled_from(TARGETS), SHAPES, st.lists(TRIPLES, min_size=2, max_size=6))
def test_compiled_shapes_accept_no_generated_graph_that_pyshacl_refuses(target, shape, data):
    shapes, data = triples(f":shape a sh:NodeShape ; {target} ; {shape} ."), triples(" ".join(data))
    assert not accepts(shapes, data) or pyshacl_accepts(shapes, data) is not False


def breaches(data, shapes):
    try:
        return {result.breach for result in validator.validate(data, shapes)}
    except UsageError:
        return None


@settings(max_examples=800)
@given(SHAPES, st.lists(TRIPLES, min_size=2, max_size=6))
def test_the_results_are_those_of_pyshacl_and_follow_from_what_a_shape_reads(shape, data):
    shapes, data = (
        triples(f":shape a sh:NodeShape ; sh:targetNode :a ; {shape} ."),
        triples(" ".join(data)),
    )
    indexed, graph, expected = ShapesGraph(shapes), WholeGraph(data), breaches(data, shapes)
    with suppress(UndecidedError):
        read = terms.quads(Reads(indexed, "<urn:shape>").triples(graph, "<urn:a>"))
        assert breaches(read, shapes) == expected
        found = Compiler(indexed).shape("<urn:shape>").breaches(graph, "<urn:a>")
        respelt = {
            each._replace(value=as_rdflib_spells(each.value), parameter=None) for each in found
        }
        assert expected in (respelt, None)


def as_rdflib_spells(term):
    if term is None or term[0] != '"':
        return term
    [value] = validator.to_graph(terms.quads({"<urn:a>": {"<urn:p>": [term]}})).objects()
    return f'"{value}"' + term[term.rindex('"') + 1 :]


@pytest.mark.parametrize(
    "constraint",
    [
        "sh:closed false",
        "sh:node :shape",
        'sh:sparql [ sh:select "PREFIX u: <urn:> SELECT $this WHERE { ?other u:q $this }" ]',
        'sh:sparql [ sh:select "SELECT $this WHERE { $this ?any 7 }" ]',
    ],
)
def test_an_unsupported_constraint_is_left_to_pyshacl(constraint):
    data = triples(":a :p :b .")
    assert accepts(triples(":shape sh:targetSubjectsOf :p ."), data)
    assert not accepts(triples(f":shape sh:targetSubjectsOf :p ; {constraint} ."), data)


@pytest.mark.parametrize(
    ("values", "is_decided"),
    [('"a"', True), ("false, true", False), ('1, "x"', False), ('"a"@en, "b"@fr', False)],
)
def test_a_sparql_filter_is_decided_only_for_plain_strings(values, is_decided):
    query = "PREFIX u: <urn:> SELECT $this WHERE { $this u:p ?a, ?b . FILTER (?a < ?b) }"
    shapes = triples(f':shape sh:targetSubjectsOf :p ; sh:sparql [ sh:select "{query}" ] .')
    assert (
        accepts(shapes, triples(f":a :p {values} .")),
        pyshacl_accepts(shapes, triples(f":a :p {values} .")),
    ) == (is_decided, is_decided)


def test_pyshacl_sees_all_that_an_unknown_shape_may_read(catalog, monkeypatch):
    shapes = triples(
        """:shape sh:targetSubjectsOf <https://open-metadata.org/ontology/hasOwner> ; sh:not [ sh:hasValue "banned" ;
        sh:path (<https://open-metadata.org/ontology/hasOwner> <http://www.w3.org/2000/01/rdf-schema#label>) ] ."""
    )
    monkeypatch.setattr(write_shapes, "_shapes", lambda: shapes)
    monkeypatch.setattr(write_shapes, "_compiled_shapes", lambda: CompiledShapes(shapes))
    report = catalog.ingest(
        [[entity("team", name), table(name, owners=[name])] for name in ("banned", "fine")]
    )
    assert [finding.entity for finding in report.refused] == ["wh.db.public.banned"]
