"""With one slip an asset is among the first five hits, and by any half of its name it is found."""

import pytest

from tests.builders import load, shared, table
from tests.search.relevance import measure

LEAST = 0.97
REAL = {
    "quickbooks": ["dbt/quickbooks_postgres_v12/manifest.json"],
    "pagila": ["dbt/pagila_postgres_v11/manifest.json"],
    "metabase": ["dbt/metabase_postgres_v12/manifest.json"],
    "versioned": ["dbt/versioned_postgres_v10/manifest.json"],
    "jaffle_duckdb": ["dbt/jaffle_shop_duckdb_v12/manifest.json"],
    "jaffle_snowflake": ["dbt/jaffle_shop_snowflake_v12/manifest.json"],
    "jaffle_bigquery_v1": ["dbt/jaffle_shop_bigquery_v1/manifest.json"],
    "jaffle_bigquery_v5": ["dbt/jaffle_shop_bigquery_v5/manifest.json"],
    "datahub_pagila": ["datahub/pagila_dbt_mcps.json"],
    "datahub_bootstrap": ["datahub/bootstrap_mce.json"],
    "datahub_showcase": [
        "datahub/showcase_ecommerce_definitions.json",
        "datahub/showcase_ecommerce_data.json",
    ],
    "mimic": ["sql/mimic-iv/create.sql", "sql/mimic-iv/concepts"],
    "marquez": ["openlineage/marquez_food_delivery.json"],
}
OURS = {
    "stg_harbour__vessel": "vessel_id imo_number flagState grosstonnage built_on",
    "stg_harbour__vessel_tmp": "vessel_id loaded_at",
    "stg_harbour__vessel_call": "call_id vessel_id berth_id arrivaltime departuretime",
    "stg_harbour__vessel_call_tmp": "call_id loaded_at",
    "stg_harbour__vessel_call_line": "call_id line_number container_count",
    "int_harbour__calls_by_berth": "berth_id call_count waiting_hours",
    "harbour__berth_occupancy": "berth_id occupancy_rate date",
    "harbour__berth_occupancy_2024": "berth_id occupancy_rate",
    "berth": "berth_id quay depth_metres",
    "tide": "time height",
    "pilotage": "pilot_name boardingtime",
    "craneevents": "crane_id eventtime liftweight",
    "gateevents": "gate_id eventtime plate",
    "events": "event_id payload",
    "CustomsDeclarations": "DeclarationID HSCode consigneeName",
    "Dangerous Goods": "un_number hazard_class",
    "liegeplätze": "größe gebühr",
}


def assert_it_forgives(catalog):
    tried, missed = measure(catalog)
    assert tried["table slip"] and tried["table half"]
    assert {
        case: missed[case] for case in tried if 1 - len(missed[case]) / tried[case] < LEAST
    } == {}


def test_search_forgives_in_names_of_every_style(catalog):
    load(catalog, [table(name, *columns.split()) for name, columns in OURS.items()])
    assert_it_forgives(catalog)


@pytest.mark.parametrize("name", REAL)
def test_search_forgives_in_a_real_catalog(catalog, name):
    catalog.ingest(*map(shared, REAL[name]), dialect="postgres" if name == "mimic" else None)
    assert_it_forgives(catalog)
