from kg.model.model import BUILT_IN, Model
from kg.model.ontology import terms_of

OWN = """
@prefix x: <https://x.example/> . @prefix owl: <http://www.w3.org/2002/07/owl#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
x:Thing a owl:Class ; owl:equivalentClass <https://schema.org/Thing> ; rdfs:comment "Any." ;
    rdfs:subClassOf [ a owl:Restriction ] .
x:likes a owl:ObjectProperty ; rdfs:domain x:Thing ; rdfs:range x:Thing .
"""


def by_name(model):
    return {term.name: term for term in terms_of(model).values()}


def test_domains_and_ranges_come_from_the_schemas():
    terms = by_name(BUILT_IN)
    assert terms["om:hasColumn"].related == {
        "Domain": ["om:Container", "om:DashboardDataModel", "om:File", "om:Table", "om:Worksheet"],
        "Range": ["om:Column"],
    }
    assert terms["om:hasOwner"].related["Range"] == ["cg:Owner"]
    assert terms["om:Table"].related["Subclass of"] == ["cg:Asset", "dcat:Dataset"]
    assert "om:columnDataType" in terms["om:Column"].related["Properties"]
    named = {name for term in terms.values() for each in term.related.values() for name in each}
    assert {name.partition(":")[0] for name in named - terms.keys()} <= {
        "rdfs",
        "dct",
        "dcat",
        "prov",
    }


def test_what_a_users_ontology_states_is_kept():
    terms = by_name(Model({"mine": {"ontology/x.ttl": OWN}}))
    thing = terms["x:Thing"]
    assert (thing.model, thing.definition, thing.is_class) == ("mine", "Any.", True)
    assert thing.related == {
        "Equivalent to": ["https://schema.org/Thing"],
        "Properties": ["x:likes"],
    }
    assert terms["x:likes"].related == {"Domain": ["x:Thing"], "Range": ["x:Thing"]}
    assert terms["om:Table"].model is None
