import copy
import io
import json
import random
import shutil

import pytest

from kg import CatagraphError, UnreadableError
from kg.model.data_types import type_fields
from tests.builders import FIXTURES, counts, edge, entity, load, names, reached, shared, table
from tests.write.test_shapes import slots

BAKERY = FIXTURES / "dbt"
SALES = "snowflake.shop.marts.fact_sales"
PROJECTS = [
    "jaffle_shop_bigquery_v1",
    "jaffle_shop_bigquery_v5",
    "jaffle_shop_duckdb_v12",
    "jaffle_shop_snowflake_v12",
    "metabase_postgres_v12",
    "pagila_postgres_v11",
    "quickbooks_postgres_v12",
    "versioned_postgres_v10",
]


@pytest.fixture
def manifest():
    return json.loads((BAKERY / "manifest.json").read_text())


def alone(manifest):
    return io.BytesIO(json.dumps(manifest).encode())


def tables_and_edges(catalog):
    tables = catalog.sparql("SELECT ?name { [] a om:Table ; om:fullyQualifiedName ?name }").rows
    edges = catalog.sparql(
        """SELECT ?a ?b { ?down a om:Table ; om:fullyQualifiedName ?b ; prov:wasDerivedFrom ?up .
            ?up om:fullyQualifiedName ?a }"""
    ).rows
    return sorted(r["name"].lower() for r in tables), sorted(
        [r["a"].lower(), r["b"].lower()] for r in edges
    )


@pytest.mark.parametrize("project", PROJECTS)
def test_a_real_project_gives_its_expected_tables_and_edges(catalog, project):
    folder = shared(f"dbt/{project}")
    first = load(catalog, folder / "manifest.json")
    expected = json.loads((folder / "expected.json").read_text())
    assert tables_and_edges(catalog) == (sorted(expected["tables"]), sorted(expected["edges"]))
    uncompiled = ["there is no compiled SQL for"] * (project == "jaffle_shop_bigquery_v1")
    assert [each.message[:28] for each in first.warnings] == uncompiled
    assert counts(load(catalog, folder)) == (0, 0, first.created, 0)
    parsed = json.loads((folder / "manifest.json").read_text())
    for node in parsed["nodes"].values():
        node |= {"compiled_code": None, "compiled_sql": None}
    again = load(catalog, alone(parsed))
    assert (counts(again), len(again.warnings)) == ((0, 0, first.created, 0), len(uncompiled))


def test_lineage_passes_through_ephemeral_models_and_by_metrics_to_exposures(catalog):
    load(catalog, BAKERY)
    assert reached(catalog.lineage("bakery.weekly")) == {
        '"bakery.turnover"': 1,
        "snowflake.default.marts.takings": 2,
        SALES: 3,
        "snowflake.shop.raw.prices": 4,
        "snowflake.shop.raw.till_sales": 4,
    }
    assert [(s.name) for s in catalog.sources()] == ["dbt:bakery:snowflake"]


def test_a_seed_and_a_source_of_one_table_are_one_in_any_case(catalog):
    load(catalog, BAKERY)
    prices = catalog.get("prices")
    assert (prices["description"], names(prices["columns"])) == (
        "What each product costs.",
        ["sku"],
    )
    assert len(catalog.impact("prices", depth=1).nodes) == 2


def test_the_catalog_decides_the_columns_and_the_manifest_annotates_them(catalog, manifest):
    load(catalog, BAKERY)
    sales = catalog.get(SALES)
    key, amount = sales["columns"]
    assert (key["name"], key["dataType"], key["description"]) == ("SALE_ID", "BIGINT", "The key.")
    assert (names(key["tags"]), key["extension"]) == (["dbtTags.key"], {"masked": False})
    assert (amount["description"], amount["precision"], amount["scale"]) == ("In euros.", 10, 2)
    assert (sales["description"], sales["extension"]) == ("One row per sale.", {"maturity": "high"})
    load(catalog, alone(manifest))
    assert names(catalog.get(SALES)["columns"]) == ["SALE_ID", "AMOUNT"]


def test_a_manifest_alone_adds_columns_only_while_none_are_observed(catalog, manifest):
    load(catalog, alone(manifest))
    assert names(catalog.get(SALES)["columns"]) == ["sale_id", "retired"]
    load(catalog, table(SALES, "sale_id", "other"))
    manifest["nodes"]["model.bakery.sales"]["columns"]["new"] = {"name": "new"}
    load(catalog, alone(manifest))
    assert names(catalog.get(SALES)["columns"]) == ["sale_id", "retired", "new", "other"]
    load(catalog, BAKERY)
    load(catalog, alone(manifest))
    assert names(catalog.get(SALES)["columns"]) == ["SALE_ID", "AMOUNT"]


def test_owners_come_from_meta_groups_and_exposures(catalog):
    load(catalog, BAKERY)
    owners = {
        n.full_name.rpartition(".")[2]: [(o.type, o.name, o.email) for o in n.owners]
        for n in catalog.impact("till_sales").nodes
    }
    assert owners == {
        'turnover"': [],
        "fact_sales": [("user", "bakers", None)],
        "takings": [("team", "finance", "finance@bakery.example")],
        "weekly": [("user", "reporting", "reporting@bakery.example")],
        "demand": [("user", "ml@bakery.example", "ml@bakery.example")],
    }


def test_a_placeholder_is_marked_and_filled_in_when_it_arrives(catalog):
    load(catalog, BAKERY)
    placeholder = catalog.get("team:finance")
    load(catalog, entity("team", "finance", email="money@bakery.example"), entity("team", "bakers"))
    load(catalog, BAKERY)
    team = catalog.get("team:finance")
    assert (placeholder["placeholder"], "placeholder" in team) == (True, False)
    assert (team["id"], team["email"]) == (placeholder["id"], "money@bakery.example")
    assert [owner["type"] for owner in catalog.get(SALES)["owners"]] == ["team"]


def test_a_tag_that_a_person_uses_outlives_dbts_use_of_it(catalog, manifest):
    load(catalog, alone(manifest))
    catalog.edit("takings", tags=["daily"])
    manifest["nodes"]["model.bakery.sales"] |= {"tags": [], "columns": {}}
    assert load(catalog, alone(manifest)).deleted == 1
    assert names(catalog.get("takings")["tags"]) == ["dbtTags.daily"]


def test_a_model_that_stops_reading_a_table_loses_that_edge_alone(catalog, manifest):
    load(catalog, BAKERY)
    load(catalog, edge("snowflake.shop.raw.till_sales", SALES), source="airflow")
    manifest["nodes"]["model.bakery.sales"]["depends_on"]["nodes"] = []
    load(catalog, alone(manifest))
    assert reached(catalog.lineage(SALES)) == {"snowflake.shop.raw.till_sales": 1}


def test_a_dropped_model_is_soft_deleted_with_its_catalog_columns(catalog, manifest):
    load(catalog, BAKERY)
    del manifest["nodes"]["model.bakery.sales"]
    load(catalog, alone(manifest))
    assert catalog.get(SALES, deleted=True)["deleted"]


def test_a_projects_sources_are_found_as_such(catalog, manifest):
    load(catalog, alone(manifest))
    found = catalog.search("kind:source project:bakery").hits
    # Its other source is one of its own seeds.
    assert [each.full_name.rpartition(".")[2].lower() for each in found] == ["till_sales"]


def test_two_services_are_two_sources(catalog):
    load(catalog, BAKERY, service="prod")
    assert load(catalog, BAKERY, service="dev.eu").deleted == 0
    assert (
        catalog.get('"dev.eu".shop.marts.fact_sales')["id"]
        != catalog.get("prod.shop.marts.fact_sales")["id"]
    )


def test_bigquery_fields_nest(catalog, manifest):
    manifest["metadata"]["adapter_type"] = "bigquery"
    manifest["nodes"]["model.bakery.sales"]["columns"] = {
        "a": {"name": "buyer.address.city"},
        "b": {"name": "buyer", "description": "Who."},
    }
    load(catalog, alone(manifest))
    [buyer] = catalog.get("fact_sales")["columns"]
    assert (buyer["description"], buyer["children"][0]["children"][0]["name"]) == ("Who.", "city")


def test_a_project_folder_stands_for_its_manifest(catalog, tmp_path):
    (tmp_path / "dbt_project.yml").write_text("name: bakery")
    with pytest.raises(UnreadableError, match="Run dbt build"):
        catalog.ingest(tmp_path)
    target = shutil.copytree(BAKERY, tmp_path / "target")
    created = load(catalog, tmp_path).created
    assert counts(load(catalog, target / "catalog.json", target / "manifest.json")) == (
        0,
        0,
        created,
        0,
    )
    with pytest.raises(UnreadableError, match=r"Give its manifest\.json"):
        catalog.ingest(target / "catalog.json")


@pytest.mark.parametrize("seed", range(3))
def test_no_damaged_manifest_ends_in_a_traceback(catalog, manifest, seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(100):
        damaged = copy.deepcopy(manifest)
        holder, key = rng.choice(list(slots(damaged)))
        holder[key] = rng.choice([None, 7, "", "text", [], [7], {}, {"a": 1}, "\ud800", True])
        try:
            report = catalog.ingest(alone(damaged), dry_run=True)
            assert json.dumps(report.as_json(), ensure_ascii=False).encode()
            outcomes.add(bool(report.refused))
        except CatagraphError:
            outcomes.add("unreadable")
    assert outcomes == {True, False, "unreadable"}


@pytest.mark.parametrize(
    ("spelling", "expected"),
    [
        ("character varying(50)", {"dataType": "VARCHAR", "dataLength": 50}),
        ("timestamp(3) with time zone", {"dataType": "TIMESTAMPZ"}),
        ("DECIMAL(16, 2)", {"dataType": "DECIMAL", "precision": 16, "scale": 2}),
        ("STRUCT<a NUMERIC(1,2)>", {"dataType": "STRUCT"}),
        ("varchar(9)[]", {"dataType": "ARRAY"}),
        ("INT64", {"dataType": "BIGINT"}),
        ("my_enum", {"dataType": "UNKNOWN"}),
    ],
)
def test_a_warehouses_type_is_mapped_and_its_spelling_kept(spelling, expected):
    assert type_fields(spelling) == expected | {"dataTypeDisplay": spelling}


def model(name, **fields):
    return {"resource_type": "model", "name": name, "database": "shop", "schema": "marts"} | fields


def test_the_catalogs_spelling_is_kept_where_the_warehouse_ignores_case(catalog, manifest):
    load(catalog, alone(manifest))
    manifest["nodes"]["model.bakery.aaa"] = model("aaa", database="SHOP", schema="MARTS")
    assert counts(load(catalog, alone(manifest)))[::3] == (1, 0)
    source = model("FACT_SALES", resource_type="source", database="SHOP", schema="MARTS")
    other = {
        "metadata": manifest["metadata"] | {"project_name": "other"},
        "sources": {"s": source},
        "nodes": {"m": model("report", depends_on={"nodes": ["s"]})},
    }
    load(catalog, alone(other))
    assert reached(catalog.lineage("snowflake.shop.marts.report", depth=1)) == {SALES: 1}


def test_quoted_names_and_columns_that_differ_in_case_stay_apart(catalog, manifest):
    columns = {name: {"name": name} for name in ("Id", "id")}
    manifest["nodes"] |= {
        "a": model("orders", columns=columns),
        "b": model('"Orders"'),
        "c": model('"orders"'),
        "d": model('"ORDERS"'),
    }
    load(catalog, alone(manifest))
    rows = catalog.sparql(
        'SELECT ?n { [] a om:Table ; rdfs:label ?n FILTER (LCASE(?n) = "orders") }'
    ).rows
    assert sorted(row["n"] for row in rows) == ["ORDERS", "Orders", "orders"]
    assert names(catalog.get("snowflake.shop.marts.ORDERS")["columns"]) == ["Id", "id"]
    assert counts(load(catalog, alone(manifest)))[::3] == (0, 0)


def test_what_dbt_allows_and_a_record_does_not_is_kept_as_text(catalog, manifest):
    meta = {"most": float("inf"), "seed": [2**70]}
    manifest["nodes"]["m"] = model("odd", meta=meta, tags=["a\tb"], columns={"c": {"name": "x\ny"}})
    load(catalog, alone(manifest))
    odd = catalog.get("odd")
    assert odd["extension"] == {"most": "Infinity", "seed": [str(2**70)]}
    assert (names(odd["tags"]), names(odd["columns"])) == (["dbtTags.a␉b"], ["x␊y"])


def test_a_parent_that_the_manifest_lacks_is_a_warning(catalog, manifest):
    manifest["nodes"]["m"] = model("odd", depends_on={"nodes": ["model.gone"]})
    [warning] = [each for each in load(catalog, alone(manifest)).warnings if each.entity]
    assert (warning.entity, "model.gone" in warning.message) == ("m", True)


def test_an_emptied_input_retires_nothing(catalog, manifest):
    del manifest["nodes"]
    with pytest.raises(UnreadableError, match='no "nodes"'):
        catalog.ingest(alone(manifest))
    load(catalog, table("a"), source="s")
    with pytest.raises(UnreadableError, match="the file is empty"):
        catalog.ingest(io.BytesIO(b"\n"), source="s", sync=True)
    assert load(catalog, io.BytesIO(b"[]"), source="s", sync=True).deleted == 4


def test_a_service_without_a_project_is_a_warning(catalog):
    [warning] = load(catalog, table("a"), service="prod").warnings
    assert "--service" in warning.message
    [warning] = load(catalog, BAKERY, service="prod").warnings
    assert "no compiled SQL" in warning.message
