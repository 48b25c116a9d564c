"""Validating only the affected focus nodes gives what pySHACL gives on the whole graph."""

import warnings
from collections import Counter

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pyoxigraph import RdfFormat, parse

from kg import Catalog, RefusedError, UsageError
from kg.governance import policies, report, violations
from kg.model import identity
from kg.model.model import BUILT_IN
from kg.model.terms import PREFIXES
from kg.shacl import validator
from kg.shacl.graphs import ShapesGraph
from kg.write import enforcement
from tests.builders import READY_MADE, SHACL_PREFIXES, edge, entity, exported, load, table
from tests.entailed import entailed_by_export

PATHS = [
    "om:hasOwner",
    "om:hasTag",
    "dct:description",
    "om:hasColumn",
    "prov:wasDerivedFrom",
    "[sh:inversePath prov:wasDerivedFrom]",
    "[sh:oneOrMorePath prov:wasDerivedFrom]",
    "([sh:zeroOrMorePath prov:wasDerivedFrom] om:hasOwner)",
    "([sh:zeroOrMorePath cg:parent] om:hasOwner rdfs:label)",
    "[sh:inversePath om:hasOwner]",
    "[sh:inversePath cg:parent]",
    "[sh:inversePath om:belongsToSchema]",
    "[sh:inversePath cg:upstream]",
    "(cg:fieldOf om:hasTag)",
    "(om:hasColumn prov:wasDerivedFrom om:hasTag)",
    "([sh:inversePath om:hasColumn] [sh:alternativePath (om:hasOwner om:hasTag)])",
    "(dct:description [sh:inversePath dct:description])",
    "(cg:downstream om:hasOwner)",
]
ON_PATHS = st.sampled_from(
    [
        "sh:minCount 1",
        "sh:maxCount 0",
        "sh:maxCount 1",
        "sh:equals om:hasOwner",
        'sh:hasValue "one"',
    ]
)
ON_NODES = st.sampled_from(
    [
        "sh:class om:Table",
        "sh:class cg:Entity",
        "sh:nodeKind sh:IRI",
        'sh:in ("one")',
        "sh:closed true ; sh:ignoredProperties (rdf:type)",
    ]
)


def on_path(constraints):
    return st.builds("sh:property [sh:path {} ; {}]".format, st.sampled_from(PATHS), constraints)


SHAPES = st.recursive(
    on_path(ON_PATHS) | on_path(ON_PATHS | ON_NODES),
    lambda inner: st.one_of(
        on_path(inner),
        on_path(st.builds("sh:node [{}]".format, inner)),
        on_path(st.builds("sh:qualifiedValueShape [{}] ; sh:qualifiedMinCount 1".format, inner)),
        st.builds("sh:{} ([{}] [{}])".format, st.sampled_from(["or", "xone"]), inner, inner),
        st.builds("sh:not [{}]".format, inner),
    ),
    max_leaves=3,
)
TARGETS = st.sampled_from(
    [
        *(
            f"sh:targetClass {c}"
            for c in ("om:Table", "om:Column", "om:Team", "cg:Entity", "om:LineageDetails")
        ),
        *(f"sh:targetSubjectsOf {p}" for p in ("om:hasTag", "prov:wasDerivedFrom")),
        *(
            f"sh:targetObjectsOf {p}"
            for p in ("om:hasOwner", "prov:wasDerivedFrom", "dct:description")
        ),
    ]
)
POLICIES = st.builds((SHACL_PREFIXES + ":shape a sh:NodeShape ; {} ; {} .").format, TARGETS, SHAPES)

NAMES, TEAMS = st.sampled_from(["a", "b", "c", "wh.db.other.D"]), st.sampled_from(["red", "blue"])
TAGS = st.lists(st.sampled_from(["PII.Sensitive", "Tier.Tier1"]), max_size=1)
COLUMNS = st.lists(
    st.fixed_dictionaries({"name": st.sampled_from(["x", "y"]), "tags": TAGS}),
    unique_by=lambda c: c["name"],
)
RECORDS = st.one_of(
    st.builds(
        table,
        NAMES,
        columns=COLUMNS,
        tags=TAGS,
        owners=st.lists(TEAMS, max_size=2),
        description=st.sampled_from(["", "one", "two"]),
    ),
    st.builds(edge, NAMES, NAMES, st.sampled_from([None, {"x": ["x"]}, {"y": ["x"]}])),
    st.builds(
        entity,
        st.just("databaseSchema"),
        st.just("wh.db.public"),
        owners=st.lists(TEAMS, max_size=1),
    ),
)
WRITES = st.one_of(
    st.tuples(st.just("ingest"), st.lists(RECORDS, min_size=1, max_size=3)),
    st.tuples(st.just("ingest"), RECORDS),
    st.tuples(st.sampled_from(["delete", "undelete", "erase"]), NAMES | TEAMS),
    st.tuples(st.just("rename"), NAMES | TEAMS, st.just("one")),
    st.tuples(st.just("remove_source"), st.just("files")),
)
START = [
    *(entity("team", name) for name in ("red", "blue")),
    entity("classification", "PII", propagates=False),
    table("a", {"name": "x", "tags": ["PII.Sensitive"]}, owners=["red"]),
    table("b", "x", "y", description="one"),
    table("c", "x"),
    edge("a", "b"),
]


def write(catalog, verb, *arguments):
    try:
        if verb == "erase":
            catalog.delete(*arguments, hard=True)
        else:
            getattr(catalog, verb)(*arguments)
    except (UsageError, RefusedError):
        pass


def as_exported(catalog):
    return [*parse(exported(catalog), RdfFormat.N_TRIPLES), *BUILT_IN.hierarchy]


def with_entailed(catalog):
    return [q for q in entailed_by_export(catalog) if q.subject.value.startswith(identity.SCHEME)]


def by_pyshacl(data, shapes):
    return Counter(result.breach for result in validator.validate(data, shapes))


def hold_equal(text, writes, folder, read=as_exported):
    """Compares with pySHACL after each commit, and again in the final report."""
    shapes, found = policies.triples_of(text), []
    result_of, validate = violations.result_of, enforcement._validate  # noqa: SLF001
    with (
        Catalog.open(None) as catalog,
        pytest.MonkeyPatch.context() as patch,
        warnings.catch_warnings(),
    ):
        warnings.simplefilter("ignore")
        patch.setattr(policies, "triples_of", lambda _: shapes)
        policies.compiled.cache_clear()
        load(catalog, START, source="start")
        (folder / "rule.ttl").write_text(text)
        catalog.add_policy(folder / "rule.ttl", mode="warn")
        for module in (violations, report):
            patch.setattr(
                module,
                "result_of",
                lambda b, *rest: found.append(b._replace(parameter=None)) or result_of(b, *rest),
            )
        every = ShapesGraph(shapes)
        is_nested = any({"path", "property"} <= every.parameters(n).keys() for n in every.nodes)
        states = [by_pyshacl(read(catalog), shapes)]

        def settle():
            states.append(by_pyshacl(read(catalog), shapes))
            new = states[-1] - states[-2]
            # A target may come to reach a nested result that another has, or has just lost.
            assert new.keys() <= set(found) <= (states[-1] if is_nested else new).keys(), text
            found.clear()

        patch.setattr(enforcement, "_validate", lambda *a: settle() or validate(*a))
        for each in writes:
            write(catalog, *each)
        settle()
        patch.setattr(report, "_AT_A_TIME", 3)
        catalog.policy_report()
        assert Counter(found) == states[-1], text


@settings(max_examples=50)
@given(POLICIES, st.lists(WRITES, min_size=3, max_size=6))
def test_generated_policies_agree_with_pyshacl(tmp_path_factory, text, writes):
    hold_equal(text, writes, tmp_path_factory.mktemp("policy"))


@pytest.mark.full
@settings(max_examples=500, phases=[Phase.generate])
@given(POLICIES, st.lists(WRITES, min_size=3, max_size=8))
def test_many_generated_policies_agree_with_pyshacl(tmp_path_factory, text, writes):
    hold_equal(text, writes, tmp_path_factory.mktemp("policy"))


@settings(max_examples=8)
@given(st.lists(WRITES, min_size=4, max_size=8))
def test_the_ready_made_policies_agree_with_pyshacl(tmp_path_factory, writes):
    text = "".join(path.read_text() for path in READY_MADE)
    hold_equal(text, writes, tmp_path_factory.mktemp("policy"))


STANDARD_PATHS = [
    "dct:title",
    "dct:hasPart",
    "dcat:keyword",
    "(dcat:keyword [sh:inversePath dcat:keyword])",
    "([sh:oneOrMorePath dct:isPartOf] prov:wasAttributedTo dct:title)",
    "(prov:wasGeneratedBy prov:used)",
    "om:owns",
    "om:downstream",
    "(dcat:theme skos:topConceptOf skos:hasTopConcept)",
]
STANDARD_TARGETS = [
    *(f"sh:targetClass {name}" for name in ("prov:Entity", "om:Entity", "prov:Agent")),
    *(
        f"sh:target{end}Of {name}"
        for end in ("Subjects", "Objects")
        for name in ("dcat:keyword", "dct:hasPart", "om:upstream", "dcat:contactPoint")
    ),
]
STANDARD_POLICIES = st.builds(
    (
        SHACL_PREFIXES
        + "".join(f"@prefix {name}: <{PREFIXES[name]}> ." for name in ("dcat", "skos"))
        + ":shape a sh:NodeShape ; {} ; sh:property [sh:path {} ; {}] ."
    ).format,
    st.sampled_from(STANDARD_TARGETS),
    st.sampled_from(STANDARD_PATHS),
    ON_PATHS | st.sampled_from(["sh:class prov:Entity", "sh:disjoint dct:hasPart"]),
)


@pytest.mark.integration
@settings(max_examples=30)
@given(STANDARD_POLICIES, st.lists(WRITES, min_size=3, max_size=6))
def test_policies_in_standard_words_agree_with_pyshacl(tmp_path_factory, text, writes):
    hold_equal(text, writes, tmp_path_factory.mktemp("policy"), with_entailed)
