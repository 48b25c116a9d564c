"""Reading OpenMetadata's entity JSON."""

import io
import json
import uuid

import pytest

from kg import Catalog
from kg.formats.openmetadata.entities import collections, is_known
from kg.model.model import BUILT_IN
from tests.builders import (
    EVERYTHING,
    FIXTURES,
    SHOP,
    edge,
    entity,
    exported,
    load,
    names,
    refusals,
    table,
)
from tests.protocols.openmetadata.test_client import SCRIPTS, Filler, run

HISTORY = ("version", "updatedAt", "updatedBy")


def reference(kind, full_name, **more):
    made = str(uuid.uuid5(uuid.NAMESPACE_URL, f"{kind}:{full_name}"))
    name = full_name.rpartition(".")[2]
    return {"id": made, "type": kind, "name": name, "fullyQualifiedName": full_name} | more


def answer(kind, path, full_name, **fields):
    found = {key: held for key, held in reference(kind, full_name).items() if key != "type"}
    return (
        found | {"version": 0.3, "href": f"http://om.example/api/v1/{path}/{found['id']}"} | fields
    )


ORDERS = answer(
    "table",
    "tables",
    "wh.db.public.orders",
    service=reference("databaseService", "wh"),
    database=reference("database", "wh.db"),
    databaseSchema=reference("databaseSchema", "wh.db.public"),
    serviceType="Postgres",
    owners=[reference("user", "olga", name="Olga"), reference("team", "gone", deleted=True)],
    domains=[reference("domain", "Retail", inherited=True)],
    tags=[{"tagFQN": "Words.Sale", "source": "Glossary", "appliedBy": "olga"}],
    columns=[{"name": "id", "dataType": "INT", "customMetrics": [{"name": "m"}]}],
    tableConstraints=[
        {"constraintType": "FOREIGN_KEY", "columns": ["id"], "referredColumns": ["wh.db.x.y.id"]}
    ],
    followers=[],
    votes={"upVotes": 2},
)


def without_history(text):
    return {
        name: [{k: v for k, v in each.items() if k not in HISTORY} for each in held]
        for name, held in json.loads(text).items()
    }


@pytest.mark.parametrize("given", [EVERYTHING, SHOP, FIXTURES / "dbt"], ids=lambda g: g.name)
def test_the_export_gives_the_same_export_in_another_catalog(catalog, given):
    load(catalog, given)
    text = exported(catalog, "openmetadata")
    with Catalog.open(None) as other:
        assert other.validate(io.BytesIO(text)).conforms
        assert load(other, io.BytesIO(text)).warnings == []
        if given is EVERYTHING:  # OpenMetadata has no such field, and a derived tag needs it.
            load(other, entity("classification", "Stage", propagates=True), source="stewards")
        before, after = without_history(text), without_history(exported(other, "openmetadata"))
        assert after.keys() == before.keys()
        for name in before.keys() - {"lineage"}:
            assert after[name] == before[name]
        assert len(after["lineage"]) == len(before["lineage"])
    assert load(catalog, io.BytesIO(text)).created == 0


def test_an_answer_is_read_with_placeholders_for_what_it_refers_to(catalog):
    load(catalog, ORDERS)
    found = catalog.get("orders")
    assert found["id"] == ORDERS["id"]
    assert [names(found[key]) for key in ("owners", "domains", "tags")] == [
        ["Olga"],
        ["Retail"],
        ["Words.Sale"],
    ]
    assert found["toolData"] == {
        "votes": {"upVotes": 2},
        "columns.id.customMetrics": [{"name": "m"}],
    }
    assert catalog.get("Olga")["placeholder"]
    assert load(catalog, answer("user", "users", "olga", name="Olga")).created == 0
    assert "placeholder" not in catalog.get("Olga")


@pytest.mark.parametrize("is_one_write", [True, False])
def test_a_foreign_key_waits_for_its_table(catalog, is_one_write):
    target = answer("table", "tables", "wh.db.x.y", columns=[{"name": "id"}])
    for given in [[ORDERS, target]] if is_one_write else [ORDERS, target]:
        load(catalog, given)
    [key] = catalog.get("orders")["tableConstraints"]
    assert key["referredColumns"] == ["wh.db.x.y.id"]


@pytest.mark.parametrize(
    "given",
    [
        {"data": [ORDERS], "paging": {"total": 1}},
        ORDERS | {"href": None},
        ORDERS | {"href": None, "entityType": "table"},
        table("orders", votes={"upVotes": 2}),
    ],
)
def test_the_type_is_told_by_the_address_the_fields_or_the_record(catalog, given):
    load(catalog, given)
    assert catalog.get("table:orders")["toolData"]["votes"] == {"upVotes": 2}


@pytest.mark.parametrize(
    ("given", "said"),
    [
        (ORDERS | {"colums": []}, '/colums: unknown field. Did you mean "columns"?'),
        (ORDERS | {"lifeCycle": 1}, "/lifeCycle: has another form"),
        (ORDERS | {"columns": 1}, "/columns: must be a list"),
        (answer("bot", "bots", "b"), '/entityType: missing, and neither "href"'),
        (answer("team", "teams", "t", href=None), '/entityType: missing, and neither "href"'),
        (answer("testCase", "dataQuality/testCases", "c", entityLink=1), "/entityLink: write"),
        ({"table": [1]}, "must be an object"),
        ({"edge": 1}, "must be objects"),
    ],
)
def test_a_mistake_is_refused_with_its_place(catalog, given, said):
    assert said in refusals(catalog, given)[0]


def test_deleted_entities_and_values_of_data_are_left_out_with_a_warning(catalog):
    file = answer("file", "drives/files", "drive.a.f", sampleData={"rows": [["top-secret"]]})
    report = load(catalog, {"data": [file, ORDERS | {"deleted": True}], "paging": {}})
    assert [each.message for each in report.warnings] == [
        "a deleted table was left out once.",
        "file.sampleData was left out once.",
    ]
    assert (report.created, b"top-secret" in exported(catalog, "jsonl")) == (1, False)


def test_stand_ins_are_not_taken_for_values(catalog):
    load(catalog, entity("user", "a"), entity("user", "b"), table("t", columns=[{"name": "x"}]))
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, "openmetadata")))
        assert "email" not in other.get("user:b")
        assert "serviceType" not in other.get("databaseService:wh")
        assert "dataType" not in other.get("t.x")


def test_an_imported_mapping_rules_no_column_out(catalog):
    load(catalog, table("a", "x", "w"), table("b", "y"), edge("a", "b", {"y": ["x"]}))
    with Catalog.open(None) as other:
        load(other, io.BytesIO(exported(catalog, "openmetadata")))
        assert [n.certainty for n in other.impact("a.w").nodes] == ["possible"]
        assert "wh.db.public.b.y" in [n.full_name for n in other.impact("a.x").nodes]


def test_a_lineage_answer_gives_its_edges(catalog):
    start, end = reference("table", "wh.db.public.a"), reference("dashboard", "bi.d")
    found = {"fromEntity": start["id"], "toEntity": end["id"], "description": "Feeds."}
    load(catalog, {"entity": start, "nodes": [end], "downstreamEdges": [found]})
    assert [node.full_name for node in catalog.impact("a").nodes] == ["bi.d"]


def test_cases_of_two_columns_may_have_one_name(catalog):
    cases = [
        answer(
            "testCase",
            "dataQuality/testCases",
            f"wh.db.public.t.{column}.filled",
            entityLink=f"<#E::table::wh.db.public.t::columns::{column}>",
        )
        for column in "xy"
    ]
    load(catalog, table("t", "x", "y"), cases)
    assert [catalog.get(each["id"])["column"][-1] for each in cases] == ["x", "y"]


def test_no_field_of_the_real_clients_answers_is_unknown(catalog):
    theirs = {name: each for name, each in collections(BUILT_IN).items() if is_known(each.type)}
    schemas = json.loads(run("python", SCRIPTS / "answers.py", *theirs).stdout)
    for name, schema in schemas.items():
        filled = Filler(schema["$defs"], lambda route: None).fill(schema)
        filled |= {"fullyQualifiedName": ".".join(["x"] * len(theirs[name].type.pattern))}
        filled |= {"deleted": False} | dict.fromkeys(filled.keys() & {"basicEntityReference"})
        filled |= dict.fromkeys(filled.keys() & {"executableEntityReference"})
        report = catalog.ingest({name: [filled]}, dry_run=True)
        said = [str(each) for each in report.refused]
        assert [each for each in said if "unknown field" in each or "another form" in each] == []
        assert said or report.created, name
