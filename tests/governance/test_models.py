import io
import json
import os
import shutil
import subprocess

import pytest

from kg import Catalog, RefusedError, UnreadableError
from tests.builders import (
    REPORTING,
    edge,
    entity,
    exported,
    load,
    reached,
    refusals,
    table,
    triples,
)
from tests.servers import CATAGRAPH

MODEL = REPORTING / "reporting"
COSTING, REPORT, TYPES = "schemas/costing.json", "schemas/report.json", "schemas/types.json"
ONTOLOGY = "ontology/reporting.ttl"


@pytest.fixture
def altered(tmp_path):
    """The example's model, with each (file, old, new) replaced."""

    def make(*replacements):
        folder = tmp_path / "altered" / "reporting"
        shutil.rmtree(folder, ignore_errors=True)
        shutil.copytree(MODEL, folder)
        for file, old, new in replacements:
            text = (folder / file).read_text() if old else ""
            assert old in text
            (folder / file).write_text(text.replace(old, new, 1))
        return folder

    return make


@pytest.fixture
def reporting(shop):
    assert shop.add_model(MODEL).warnings == []
    load(shop, REPORTING / "metadata.yaml", source="finance")
    return shop


def found(catalog, text):
    return [hit.full_name.rpartition(".")[2] for hit in catalog.search(text).hits]


@pytest.mark.parametrize(
    ("keyword", "value", "says"),
    [
        ("anyOf", "x", '"x" does not match the pattern ^\\p{Lu}+-. Correct it.'),
        ("oneOf", "x", '"x" does not match the pattern ^\\p{Lu}+-. Correct it.'),
        ("oneOf", "É-1", None),
    ],
)
def test_a_value_that_fits_no_alternative_gets_the_error_of_the_nearest(
    catalog, altered, keyword, value, says
):
    options = json.dumps([{"type": "integer"}, {"type": "string", "pattern": r"^\p{Lu}+-"}])
    catalog.add_model(altered((COSTING, '"pattern": "^CC-[0-9]+$"', f'"{keyword}": {options}')))
    refused = refusals(catalog, table("a", extension={"costCentre": value}))
    assert refused == ([f"/extension/costCentre: {says}"] if says else [])


def test_the_example_runs():
    path = f"{CATAGRAPH.parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [REPORTING / "run.sh"], env=os.environ | {"PATH": path}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert "needs a costCentre" in done.stdout and "daily_revenue  CC-42" in done.stdout


def test_properties_and_types_reach_sparql_search_and_lineage(reporting):
    assert reporting.sparql((REPORTING / "costs.rq").read_text()).rows == [
        {
            "report": "bi.vat_return",
            "table": "warehouse.shop.marts.daily_revenue",
            "costCentre": "CC-42",
        }
    ]
    for text in ("CC-42", "costCentre:cc-42", "paidBy:finance"):
        assert found(reporting, text) == ["daily_revenue"], text
    for text in ("type:report", "tax office", 'regulator:"Tax office"', "frequency:Quarterly"):
        assert found(reporting, text) == ["vat_return"], text
    assert reached(reporting.impact("fact_orders", type="report")) == {"bi.vat_return": 2}
    assert [e.kind for e in reporting.events(types=["report"]).events] == ["created"]


def test_a_relation_follows_its_target(reporting):
    reporting.rename("team:finance", "accounts")
    assert reporting.get("daily_revenue")["extension"]["paidBy"]["name"] == "accounts"
    reporting.delete("team:accounts")
    assert reporting.get("daily_revenue")["extension"] == {"costCentre": "CC-42"}
    reporting.undelete("team:accounts")
    assert found(reporting, "paidBy:accounts") == ["daily_revenue"]


@pytest.mark.parametrize(
    ("record", "said"),
    [
        (
            table("t", extension={"costCentre": 7}),
            "/extension/costCentre: must be text, not 7. Put it in quotes.",
        ),
        (
            table("t", extension={"costCentre": "7"}),
            '/extension/costCentre: "7" does not match the pattern ^CC-[0-9]+$. Correct it.',
        ),
        (
            table("t", extension={"paidBy": "finanse"}),
            '/extension/paidBy: no team named "finanse". Did you mean "finance"?',
        ),
        (
            table("t", extension={"paidBy": "Sales"}),
            "/extension/paidBy: must be a team, not the domain Sales.",
        ),
        (
            entity("report", "bi.r", frequency="monthly", regulater="x"),
            '/regulater: unknown field. Did you mean "regulator"?',
        ),
        (entity("report", "bi.r"), '/frequency: model "reporting": a report needs a frequency.'),
    ],
)
def test_a_record_is_validated_against_the_model(reporting, record, said):
    assert refusals(reporting, record) == [said]


def test_other_keys_and_other_types_stay_free(reporting, altered):
    load(reporting, table("t", extension={"costCentre": "CC-1", "note": [None], "description": 1}))
    load(reporting, entity("topic", "kafka.t", extension={"costCentre": 7}))
    assert reporting.sparql(
        'SELECT ?x { ?t rdfs:label "t" ; a om:Table ; cg:extension ?x }'
    ).rows == [{"x": '{"description":1,"note":[null]}'}]
    assert found(reporting, "costCentre:CC-1") == ["t"]
    with pytest.raises(RefusedError, match="/extension/note: unknown field"):
        reporting.add_model(altered((COSTING, "{", '{"additionalProperties": false,')))


@pytest.mark.parametrize("export_format", ["jsonld", "turtle", "jsonl"])
def test_an_export_comes_back_whole(reporting, export_format):
    load(reporting, table("t", extension={"costCentre": "CC-1", "note": 1}))
    with Catalog.open(None) as other:
        other.add_model(MODEL)
        assert load(other, io.BytesIO(exported(reporting, export_format))).warnings == []
        assert triples(other) == triples(reporting)


def test_a_model_is_kept_in_the_ledger_and_affects_no_other_catalog(tmp_path, catalog):
    with Catalog.open(tmp_path / "data") as first:
        assert [first.add_model(MODEL).definition.version for _ in range(2)] == [1, 1]
        load(first, entity("report", "bi.r", frequency="Yearly"))
    shutil.rmtree(tmp_path / "data" / "graph")
    with Catalog.open(tmp_path / "data") as again:
        assert again.sparql("SELECT ?f { ?r shop:frequency ?f }").rows == [{"f": "Yearly"}]
        assert again.verify().consistent
    assert "unknown field" in refusals(catalog, entity("report", "bi.r", frequency="Yearly"))[0]


def test_a_new_model_applies_to_entities_stored_before_it(shop):
    load(
        shop,
        table("t", extension={"costCentre": "CC-1", "paidBy": {"type": "team", "name": "finance"}}),
    )
    assert found(shop, "costCentre:CC-1") == []
    shop.add_model(MODEL)
    assert shop.sparql("SELECT ?n { ?t shop:paidBy/rdfs:label ?n }").rows == [{"n": "finance"}]
    assert found(shop, "costCentre:CC-1") == ["t"]
    assert shop.history("t")[-1].document["extension"]["paidBy"] == {
        "type": "team",
        "name": "finance",
    }
    assert (
        load(shop, table("t", extension={"costCentre": "CC-1", "paidBy": "finance"})).unchanged == 1
    )
    shop.delete("team:finance")
    assert shop.get("t")["extension"] == {"costCentre": "CC-1"}


def test_a_model_that_stored_entities_would_violate_is_refused_with_them_listed(shop):
    load(
        shop,
        table("a", extension={"costCentre": 1}),
        table("b", extension={"paidBy": "no one"}),
        table("c", extension={"paidBy": "finance"}),
    )
    load(shop, table("a", extension={"costCentre": "CC-1"}), source="later")
    before = exported(shop)
    with pytest.raises(RefusedError) as refusal:
        shop.add_model(MODEL)
    assert [(f.entity[-1], f.path) for f in refusal.value.findings] == [
        ("a", "/extension/costCentre"),
        ("b", "/extension/paidBy"),
    ]
    assert (shop.models(history=True), exported(shop)) == ([], before)
    assert "unknown field" in refusals(shop, entity("report", "bi.r", frequency="Yearly"))[0]


@pytest.mark.parametrize(
    ("changes", "entity_name", "said"),
    [
        ([(REPORT, '"Quarterly", ', "")], "bi.vat_return", "is not allowed"),
        (
            [
                (REPORT, '"regulator": {"type": "string"},', ""),
                ("contexts/report.jsonld", '"regulator": "shop:regulator",', ""),
            ],
            "bi.vat_return",
            "unknown field",
        ),
        ([(REPORT, '"in"', '"out"')], "bi.vat_return", "no longer has this field as it was"),
        (
            [(TYPES, '"name": "report"', '"name": "filing", "model": "report"')],
            "bi.vat_return",
            "delete --hard report:bi.vat_return",
        ),
        (
            [(TYPES, '["table"]', '["topic"]')],
            "warehouse.shop.marts.daily_revenue",
            "no longer has this field",
        ),
        (
            [("shapes/reporting.ttl", "sh:minCount 1", "sh:minCount 2")],
            "bi.vat_return",
            "needs a frequency",
        ),
    ],
)
def test_a_new_version_that_stored_entities_would_violate_is_refused(
    reporting, altered, changes, entity_name, said
):
    with pytest.raises(RefusedError, match=said) as refusal:
        reporting.add_model(altered(*changes))
    assert [finding.entity for finding in refusal.value.findings] == [entity_name]
    assert [each.version for each in reporting.models()] == [1]


def test_a_new_version_that_would_break_a_policy_is_refused(reporting, altered):
    reporting.add_policy(REPORTING / "costed-reports.ttl")
    remapped = altered(("contexts/costing.jsonld", "shop:costCentre", "shop:regulator"))
    with pytest.raises(RefusedError, match="every table that feeds a report needs a costCentre"):
        reporting.add_model(remapped)
    reporting.add_policy(REPORTING / "costed-reports.ttl", mode="warn")
    assert "costed-reports" in [each.policy for each in reporting.add_model(remapped).warnings]


def test_history_and_events_outlive_a_change_of_a_fields_form(reporting, altered):
    load(reporting, entity("report", "bi.vat_return", frequency="Yearly"), source="finance")
    nested = {
        "type": "array",
        "items": {
            "type": "object",
            "x-class": "shop:Regulator",
            "properties": {"name": {"type": "string"}},
            "required": ["name"],
        },
    }
    reporting.add_model(
        altered(
            (REPORT, '{"type": "string"}', json.dumps(nested)),
            (
                ONTOLOGY,
                "shop:regulator a owl:DatatypeProperty",
                "shop:Regulator a owl:Class . shop:regulator a owl:ObjectProperty",
            ),
        )
    )
    load(
        reporting,
        entity("report", "bi.vat_return", frequency="Yearly", regulator=[{"name": "tax"}]),
        source="finance",
    )
    assert ["regulator" in each.document for each in reporting.history("vat_return")] == [
        True,
        False,
        False,
    ]
    assert len(reporting.events(types=["report"]).events) == 3


def test_a_model_is_removed_once_nothing_needs_it(reporting):
    reporting.add_policy(REPORTING / "costed-reports.ttl")
    with pytest.raises(RefusedError, match="vat_return"):
        reporting.remove_model("reporting")
    reporting.delete("vat_return", hard=True)
    reporting.remove_source("finance")
    with pytest.warns(UserWarning, match="costed-reports.*is not in the ontology"):
        reporting.remove_model("reporting")
    assert reporting.models() == []
    assert len(reporting.history("daily_revenue")) == 3


def test_columns_take_properties_and_numbers_and_dates_keep_their_types(catalog, altered):
    more = {
        "price": {"type": "number"},
        "ratio": {"type": "number"},
        "since": {"type": "string", "format": "date-time"},
    }
    terms = {
        "price": {"@id": "shop:price", "@type": "xsd:decimal"},
        "ratio": "shop:ratio",
        "since": {"@id": "shop:since", "@type": "xsd:dateTime"},
    }
    terms["xsd"] = "http://www.w3.org/2001/XMLSchema#"
    folder = altered(
        (TYPES, '["table"]', '["column"]'),
        (COSTING, '"costCentre"', json.dumps(more)[1:-1] + ', "costCentre"'),
        ("contexts/costing.jsonld", '"costCentre"', json.dumps(terms)[1:-1] + ', "costCentre"'),
        (
            ONTOLOGY,
            "shop:Report a",
            " ".join(f"shop:{name} a owl:DatatypeProperty ." for name in more) + "shop:Report a",
        ),
    )
    assert len(catalog.add_model(folder).warnings) == 6
    values = {"price": 0.0000001, "ratio": 1e300, "since": "2024-01-01T00:00:00.000+00:00"}
    load(catalog, table("t", {"name": "s", "children": [{"name": "c", "extension": values}]}))
    query = "SELECT ?n { ?c rdfs:label ?n ; shop:price ?p ; shop:ratio ?r ; shop:since ?s FILTER (?p < 1 && ?r > 1 && YEAR(?s) = 2024) }"
    assert catalog.sparql(query).rows == [{"n": "c"}]
    assert (
        "is not a valid date-time"
        in refusals(catalog, table("t", {"name": "c", "extension": {"since": "today"}}))[0]
    )


def test_a_new_type_may_have_columns_and_take_part_in_their_lineage(catalog, altered):
    catalog.add_model(
        altered(
            (
                REPORT,
                '"regulator"',
                '"columns": {"type": "array", "items": {"$ref": "fields.json#/$defs/column"}}, "regulator"',
            ),
            ("contexts/report.jsonld", "asset.jsonld", "table.jsonld"),
        )
    )
    load(
        catalog,
        table("t", "a"),
        entity("report", "bi.r", frequency="Yearly", columns=[{"name": "b"}]),
        edge("t", "report:bi.r", {"b": ["a"]}),
    )
    assert reached(catalog.impact("t.a")) == {"bi.r.b": 1}


@pytest.mark.parametrize(
    ("file", "old", "new", "said"),
    [
        (
            "contexts/costing.jsonld",
            '"costCentre":',
            '"costCenter":',
            "missing, so its values would be lost",
        ),
        (
            "contexts/costing.jsonld",
            '"shop:costCentre"',
            '"shop:costCenter"',
            'not in the ontology. Did you mean "shop:costCentre"',
        ),
        ("contexts/costing.jsonld", ', "@type": "@id"', "", "exactly where x-refers"),
        (
            "contexts/costing.jsonld",
            '"shop:costCentre"',
            '{"@id": "shop:costCentre", "@type": "@id"}',
            "exactly where x-refers",
        ),
        (
            "contexts/costing.jsonld",
            '"shop:costCentre"',
            '{"@id": "shop:costCentre", "@type": "http://www.w3.org/2001/XMLSchema#integer"}',
            "does not fit",
        ),
        (
            "contexts/costing.jsonld",
            '"shop:costCentre"',
            '{"@id": "shop:costCentre", "@container": "@list"}',
            "is not understood",
        ),
        (
            "contexts/costing.jsonld",
            '"shop:paidBy"',
            '"http://www.w3.org/ns/prov#wasDerivedFrom"',
            "the catalog writes itself",
        ),
        (
            "contexts/report.jsonld",
            '"frequency"',
            '"colour": "shop:frequency", "frequency"',
            "the schema has no such field",
        ),
        (
            "contexts/report.jsonld",
            "asset.jsonld",
            "https://shop.example/context",
            "None is fetched",
        ),
        ("contexts/report.jsonld", "asset.jsonld", "report.jsonld", "not another context"),
        ("contexts/report.jsonld", '"asset.jsonld",', "", "missing or changed"),
        (COSTING, '"string"', '"text"', "/properties/costCentre/type"),
        (COSTING, '"type": "string"', '"type": "object"', "needs a plain"),
        (COSTING, "{", '{"required": ["costCentre"],', "use a shape with sh:minCount"),
        (COSTING, '["team"]', '["teem"]', 'no type is named "teem"'),
        (COSTING, '["team"]', '["team"], "x-edge": "in"', "assets at both ends"),
        (COSTING, "common.json#", "https://shop.example/common.json#", "no schema is named"),
        (COSTING, "/reference", "/referense", "referense"),
        (REPORT, '"$ref": "common.json#/$defs/asset",', "", "lacks what all entities have"),
        (REPORT, '["dashboardService"]', '["report"]', "one type that comes before it"),
        (TYPES, '["table"]', '["tabel"]', 'Did you mean "table"'),
        (TYPES, '"name": "report"', '"name": "table", "model": "report"', "is taken"),
        (
            TYPES,
            '"name": "report"',
            '"name": "querie", "model": "report"',
            'the collection "queries"',
        ),
        (REPORT, '"regulator"', '"parent"', "this names what holds it"),
        (REPORT, '"regulator"', '"version"', "writes a field of this name itself"),
        (REPORT, '"regulator"', '"synonyms"', "in another form"),
        (
            "contexts/costing.jsonld",
            "shop:costCentre",
            "https://open-metadata.org/ontology/hasOwner",
            "as an owl:ObjectProperty",
        ),
        (TYPES, '"costing"', '"costs"', "schemas/costs.json is missing"),
        (TYPES, '"container"', '"contaner"', "unknown field"),
        (TYPES, "shop:Report", "shop:Reprot", 'Did you mean "shop:Report"'),
        (ONTOLOGY, "rdfs:subClassOf cg:Asset ;", "", "does not put shop:Report below cg:Asset"),
        (ONTOLOGY, "subClassOf cg:Asset", "subClassOf cg:Asset, <urn:uuid:1>", "no entities"),
        (
            ONTOLOGY,
            "shop:Report a",
            'cg:Asset rdfs:label "thing" . shop:Report a',
            "is defined already",
        ),
        (ONTOLOGY, "@prefix owl:", "@prefix om: <urn:other:> . @prefix owl:", 'the prefix "om"'),
        (COSTING, '"string"', '"strng"', "/properties/costCentre/type: 'strng' is not one of"),
        ("schemas/table.json", "", "{}", "another file of this name"),
        ("shapes/reporting.ttl", "shop:frequency", "shop:frequensy", "Did you mean shop:frequency"),
        (
            "shapes/reporting.ttl",
            "sh:minCount 1",
            'sh:sparql [ sh:select "SELECT $this {}" ]',
            "Add SPARQL as a policy",
        ),
    ],
)
def test_a_model_whose_files_disagree_is_refused(catalog, altered, file, old, new, said):
    with pytest.raises(RefusedError, match=said) as refusal:
        catalog.add_model(altered((file, old, new)))
    assert refusal.value.findings[0].origin.file.startswith("reporting/")
    assert catalog.models() == []


@pytest.mark.parametrize(
    ("file", "text", "said"),
    [
        (COSTING, "{\n,", "costing.json:2: broken"),
        (ONTOLOGY, "x", "reporting.ttl:1: broken"),
        ("schemas/notes.txt", "", "a model's files are"),
    ],
)
def test_a_broken_file_is_named(catalog, altered, file, text, said):
    with pytest.raises(UnreadableError, match=said):
        catalog.add_model(altered((file, "", text)))
